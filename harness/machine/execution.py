"""The run loop: runs Unicorn until the program needs something from outside the CPU.

Unicorn also stops for reasons that are the machine's own: a copy calls Python, the count runs out,
or code has changed. Those stops are handled here. For any other, the program's own registers are
put back first, so that the caller never sees that a copy was running.
"""

from __future__ import annotations

import struct
import sys
from _thread import get_ident
from ctypes import c_uint64
from functools import partial
from typing import Any, cast

from harness.machine import engine as uc
from harness.machine import private, watchdog
from harness.machine.boot import enter_user_mode
from harness.machine.faults import (
    BREAKPOINT,
    DEBUG,
    ESCALATING,
    GENERAL_PROTECTION,
    INVALID_OPCODE,
    PAGE_FAULT,
    Fault,
    GuestFault,
    classify,
)
from harness.machine.instruction import Instruction
from harness.machine.internals import Internals
from harness.machine.isa.floating.state import RECORD, RECORD_BYTES, FloatingState
from harness.machine.memory import BadAddress, Memory
from harness.machine.registers import (
    ALIGNMENT_FLAG,
    INITIAL_FLAGS,
    MASK,
    NAMES,
    R11,
    RFLAGS,
    RIP,
    TRAP_FLAG,
    is_canonical,
)
from harness.machine.rewrite import counting
from harness.machine.rewrite.additions import Additions
from harness.machine.rewrite.counting import SLICE
from harness.machine.rewrite.loans import Lender
from harness.machine.rewrite.sites import AFTER, BEFORE, COMBINED, DURING, ENTERING, Handler, Place
from harness.machine.rewrite.translation import Translator

# Why a run stopped. Inside this module, a smaller number is an exception's vector.
SYSCALL = 256  # rip is past the instruction
FAULT = 257  # see `Machine.fault`
PAUSE = 258  # its count ran out, or it had run for a while
HALT = 259  # a probe or an instrument called `halt`

# The caller of `run` never sees these two.
_RESTART = 260  # go on from the program's rip, with new copies if they are stale
_LAST_PART = 261  # the same, but the block there is longer than the count that is left

_UNUSUAL_FLAGS = TRAP_FLAG | ALIGNMENT_FLAG

# Indices into `Execution._hook_words`.
_INTERRUPT_VECTOR, _SYSCALL_STATUS = 1, 3
_NO_SYSCALL = 1  # in place of that status

# Indices into `PrivateMemory.words`.
_SAVED_R11 = private.word_index(counting.SAVED)
_COUNT_ORIGIN = private.word_index(counting.ORIGIN)
_PAUSE_WAITING = private.word_index(private.PAUSE_WAITING)
_COUNT_HOME = private.word_index(counting.HOME)


class Execution:
    """The base class of `Machine`: its parts, and `run`."""

    def __init__(self, memory_limit: int, additions: Additions) -> None:
        self._engine = engine = uc.Engine()
        self.memory = memory = Memory(engine, memory_limit)
        #: Indexed as in `registers.py`. Change them freely between runs.
        self.registers = memoryview(bytearray(8 * len(NAMES))).cast("Q")
        self.general = self.registers[:RFLAGS]
        self._register_bytes = self.registers.cast("B")
        numbers = (*uc.REG_GENERAL, uc.REG_RFLAGS, uc.REG_RIP)
        self._read_registers, _ = engine.batch(numbers, self.registers)
        _, self._write_registers = engine.batch(numbers[:RIP], self.registers)
        self._start = engine.starter(c_uint64.from_buffer(self._register_bytes, 8 * RIP))

        self.fault = Fault(0, 0)  # why the last run returned FAULT
        self.count = 0  # instructions completed in counted runs
        self.position = 0  # in a handler: the count before the handler's instruction
        self.counting = 0  # how many callers have asked for counted runs
        self.runs = 0  # calls of `run`, by which the watchdog tells one run from the next
        self.is_tuning_due = False  # set once the program has run for a while
        self._countdown_start = 0  # what r11 was at the start of this counted run
        self._count_at_tuning = 0
        self._is_halt_requested = False
        self._is_pause_requested = False
        #: While a half-done instruction is finished in single steps: why the run will then stop.
        self._pending_stop: int | None = None
        self._is_trap_flag_borrowed = False  # for those steps, from a program that has it clear
        self._error: BaseException | None = None  # for `run` to raise

        self._hook_stops()
        enter_user_mode(engine, memory.paging)
        self._internals = Internals(engine)
        self.registers[RFLAGS] = INITIAL_FLAGS
        upper_halves = memory.private.view(private.UPPER_HALVES, 16 * 16)
        record = memory.private.view(RECORD, RECORD_BYTES)
        #: The x87, SSE and AVX registers.
        self.floating = FloatingState(engine, upper_halves, record)
        memory.paging.show_host_page(private.WINDOWS, self.floating.window)
        memory.paging.add_repeated_page(counting.PAGES)
        self._lender = Lender(self.registers, self.floating, memory.private)
        self._translator = Translator(engine, memory, additions)

    def _hook_stops(self) -> None:
        """Have Unicorn stop at `syscall` and at exceptions.

        No hook is written in Python, so Ctrl-C cannot be raised inside one.
        """
        engine = self._engine
        # The three arguments of the interrupt hook, then what the syscall hook stores.
        self._hook_words = words = memoryview(bytearray(4 * 8)).cast("Q")
        store = uc.InterruptHook(partial(struct.Struct("QQQ").pack_into, words, 0))
        for callback in (store, uc.library.uc_emu_stop):
            engine.hook(uc.HOOK_INTR, callback)
        # `syscall` cannot have two hooks like those. Unicorn would skip the second after a pause,
        # even one that it has otherwise forgotten, and so run on. Each step of this iterator
        # calls `stop`, and stores its status, which is 0.
        stops = map(partial(words.__setitem__, _SYSCALL_STATUS), iter(engine.stop, None))
        engine.hook(uc.HOOK_INSN, uc.SyscallHook(stops.__next__), opcode=uc.INS_SYSCALL)

    def _change_additions(self, **changes: Any) -> None:
        """Change what is added to copies. The blocks are then copied again."""
        translator = self._translator
        additions = translator.additions._replace(**changes)
        if additions != translator.additions:
            translator.additions = additions
            translator.make_stale()

    def set_mode(self, mode: str) -> None:
        """Permanently change how some instructions are carried out.

        "careful" is for unusual floating-point settings, "released" for recordings of format 1,
        and "in order" for a program that sets the trap flag, and so sees each instruction's result.
        """
        if mode not in self._translator.additions.modes:
            self._change_additions(modes=self._translator.additions.modes | {mode})

    def halt(self) -> None:
        """From a probe or another handler: have `run` return HALT."""
        self._is_halt_requested = True

    def fail(self, error: BaseException) -> None:
        """From inside a hook: stop, and have `run` raise this error."""
        self._error = self._error or error
        self._translator.make_stale()  # The error may have interrupted a translation.
        self._engine.stop()

    def pause(self) -> None:
        """From any thread: have `run` return PAUSE soon.

        A counted run ends soon enough by itself, unless it keeps calling Python. It then pauses at
        the next call, and so does a free run: Unicorn forgets a stop that comes during a call.
        """
        self._is_pause_requested = True
        if not self.counting:
            self._engine.stop()

    def run(self, limit: int = SLICE) -> int:
        """Run from rip, and return why it stopped: SYSCALL, FAULT, PAUSE or HALT.

        A counted run completes at most `limit` instructions. If that is less than SLICE, it
        completes exactly so many unless something else stops it.
        """
        if sys.unraisablehook is not watchdog.catch_unraisable:
            watchdog.install()
        instruments = self._translator.additions.instruments
        for instrument in instruments:
            limit = min(limit, instrument.slice)
            instrument.resumed()
        self.runs += 1
        self._is_pause_requested = False
        thread = get_ident()
        watchdog.running[thread] = self
        try:
            stop = self._run(limit)
        finally:
            watchdog.running.pop(thread, None)
        for instrument in instruments:
            instrument.stopped(stop)
        if self._error:
            error, self._error = self._error, None
            raise error
        return stop

    def _run(self, limit: int) -> int:
        """Start from the program's own state, as often as it takes to get a stop for the caller."""
        registers, translator = self.registers, self._translator
        is_exact = limit < SLICE
        final_count = self.count + (limit if is_exact else SLICE)
        stop = _RESTART
        while True:
            unusual_flags = registers[RFLAGS] & _UNUSUAL_FLAGS
            if unusual_flags:
                self._prepare_for_flags(unusual_flags)
            if self.is_tuning_due:
                self._tune()
            if translator.is_stale:
                translator.start_afresh()
            if self.counting:
                self._begin_count(final_count - self.count, is_last_part=stop == _LAST_PART)
            stop = self._run_unicorn()
            if stop == SYSCALL and registers[RIP] < private.START:
                return SYSCALL  # the usual case: a system call, and not from a copy
            stop = self._handle_stops(stop, is_traced=bool(unusual_flags & TRAP_FLAG))
            if self.count - self._count_at_tuning > SLICE:
                self.is_tuning_due = True
            if stop not in (_RESTART, _LAST_PART):
                return stop
            is_used_up = self.count >= final_count or (stop == _LAST_PART and not is_exact)
            may_pause = self._is_pause_requested and not is_exact
            if self._error or may_pause or (self.counting and is_used_up):
                return PAUSE

    def _prepare_for_flags(self, flags: int) -> None:
        """The program is about to run with the trap flag or the alignment-check flag set."""
        if flags & TRAP_FLAG:
            self.set_mode("in order")
        if flags & ALIGNMENT_FLAG:
            from harness.machine.isa.alignment_flag import start_checking

            start_checking(cast(Any, self))  # It is a `Machine`.

    def _tune(self) -> None:
        """Do what takes time now, and makes a long run faster."""
        self.is_tuning_due, self._count_at_tuning = False, self.count
        if not self._translator.is_stale:
            self._translator.shorten_jumps()
        self.memory.paging.tlb.grow_if_full()

    def _run_unicorn(self) -> int:
        """Run until Unicorn stops. Returns SYSCALL, PAUSE or an exception's vector."""
        words = self._hook_words
        self._write_registers()
        words[_SYSCALL_STATUS], words[_INTERRUPT_VECTOR] = _NO_SYSCALL, PAUSE
        status = self._start()
        self._read_registers()
        if words[_SYSCALL_STATUS] != _NO_SYSCALL:
            return SYSCALL  # In single steps, the interrupt hook has been called too.
        self._translator.finish()
        if status == uc.ERR_INSN_INVALID:
            return INVALID_OPCODE
        stop: int = words[_INTERRUPT_VECTOR]
        if stop in ESCALATING:
            self._internals.forget_exception(stop)
        elif not self._error:
            uc.check(status)
        return stop

    def _begin_count(self, limit: int, is_last_part: bool) -> None:
        """Borrow r11 for the countdown: see `rewrite/counting.py`."""
        registers, words = self.registers, self.memory.private.words
        words[_SAVED_R11] = registers[R11]
        registers[R11] = self._countdown_start = counting.EMPTY + limit
        words[_COUNT_ORIGIN] = -(self.count + self._countdown_start) & MASK
        if is_last_part:
            registers[RIP] = self._translator.need_copies().part(registers[RIP], limit)

    def _handle_stops(self, stop: int, is_traced: bool) -> int:
        """Handle stops that copies cause and go on, until the program's own state is needed.

        `is_traced` says that the program itself has set the trap flag. Unicorn then stops after
        each instruction of a copy, and the first stop is only for the jump into it.
        """
        registers, translator = self.registers, self._translator
        is_first_step = is_traced
        self._pending_stop, self._is_trap_flag_borrowed = None, False
        while True:
            rip, copies = registers[RIP], translator.copies
            if stop in (PAGE_FAULT, GENERAL_PROTECTION) and copies and rip in copies.alarms:
                stop = SYSCALL  # Both are calls to Python.
                rip = registers[RIP] = copies.alarms[rip]
            if stop == SYSCALL and copies and rip in copies.traps:
                handler, place = copies.traps[rip]
                outcome = self._call_handler(handler, place)
                if outcome == FAULT or (outcome and place.site.phase <= BEFORE):
                    self._leave_copy(place)
                    return self._end_single_steps(outcome)
                if not is_traced:  # If it is, the trap after this instruction is the stop.
                    self._pending_stop = outcome or self._pending_stop
                if self._pending_stop or is_traced:
                    stop = DEBUG  # as after a single step, since the instruction may end right here
                    continue
            elif stop == BREAKPOINT and rip - 1 in translator.detours:
                registers[RIP] = self.memory.private.slot(translator.detours[rip - 1])
            else:
                found = copies.place(rip) if copies else None
                if stop == DEBUG and is_first_step and rip >= private.CODE:
                    outcome = None
                elif stop == DEBUG and (is_traced or self._pending_stop or rip >= private.CODE):
                    outcome = self._after_single_step(found, is_traced)
                elif stop == PAUSE and found and not found.is_boundary and not self._error:
                    outcome = None if is_traced else self._after_pause(found)
                else:
                    outcome = self._after_other_stop(stop, found)
                if outcome:
                    return self._end_single_steps(outcome)
            is_first_step = False
            if self._pending_stop and not registers[RFLAGS] & TRAP_FLAG:
                registers[RFLAGS] |= TRAP_FLAG
                self._is_trap_flag_borrowed = True
            stop = self._run_unicorn()

    # To finish an instruction that is half done, Unicorn goes on in single steps. The next two
    # methods return why the run stops, or None to go on.

    def _after_pause(self, place: Place) -> int | None:
        """Unicorn has paused in the middle of an instruction's replacement."""
        if place.site.phase == COMBINED:  # To finish these would take thousands of single steps.
            self.memory.private.words[_PAUSE_WAITING] = 1
            return None
        outcome = self._pending_stop or (_RESTART if self._translator.is_stale else PAUSE)
        instruction = place.instructions[place.site.position]
        # These must not run with a borrowed trap flag, which they would store or replace.
        can_begin_again = not self.counting or instruction.mnemonic.startswith(("pushf", "popf"))
        if place.site.phase <= BEFORE and can_begin_again:
            self._leave_copy(place)
            return outcome
        self._pending_stop = outcome
        return None

    def _after_single_step(self, place: Place | None, is_traced: bool) -> int | None:
        if place and not place.is_boundary:
            if is_traced and not self.registers[RFLAGS] & TRAP_FLAG:  # `popf` has cleared it.
                self._pending_stop = FAULT
            return None
        self._leave_copy(place)
        if is_traced:
            return self._set_fault(DEBUG)
        return self._pending_stop or _RESTART  # With no stop pending, `popf` has set the trap flag.

    def _end_single_steps(self, stop: int) -> int:
        if self._is_trap_flag_borrowed:
            self.registers[RFLAGS] &= ~TRAP_FLAG
        return stop

    def _after_other_stop(self, stop: int, place: Place | None) -> int:
        """A system call, a pause between instructions, or an exception."""
        address = self._engine.get(uc.REG_CR2) if stop == PAGE_FAULT else 0
        is_entering = place is not None and place.site.phase == ENTERING
        if place and is_entering and address in counting.USED_UP:
            self.registers[R11] += len(place.instructions)  # which the block has subtracted
            self._leave_copy(place)
            return _LAST_PART
        self._leave_copy(place)
        if is_entering and address == private.CODE_CHANGED:
            self._translator.copy_changed_block(self.registers[RIP])
            return _RESTART
        if stop == PAGE_FAULT and self._translator.resolve_page_fault(address):
            return _RESTART
        if stop == PAUSE and self._translator.is_stale:
            return _RESTART
        return stop if stop in (SYSCALL, PAUSE) else self._set_fault(stop, address)

    def _set_fault(self, vector: int, address: int = 0, guard: str = "") -> int:
        self.fault = classify(self.memory, self.registers, vector, address)._replace(guard=guard)
        return FAULT

    def _leave_copy(self, place: Place | None) -> None:
        """Put the program's own state in the registers, and bring the count up to date.

        With no place, the CPU is between two blocks.
        """
        registers, words = self.registers, self.memory.private.words
        if place is None:
            if copies := self._translator.copies:
                registers[RIP] = copies.landings.get(registers[RIP], registers[RIP])
            if registers[RIP] in self._translator.tripwires.laid:
                registers[RIP] = self._translator.tripwires.trip(registers[RIP])
            if self.counting:
                self.count += self._countdown_start - registers[R11]
                registers[R11] = words[_SAVED_R11]
            return
        instructions, site = place.instructions, place.site
        self._lender.undo(site.loans)
        registers[RIP] = instructions[site.position].address
        if self.counting:
            self.count += self._countdown_start - words[_COUNT_HOME]
        if site.phase == ENTERING:
            return
        if self.counting:  # The whole block was counted when it was entered.
            self.count -= len(instructions) - site.position
        for instrument in self._translator.additions.instruments:
            if instrument.wants(instructions):
                instrument.interrupted(instructions, site.position)

    def _call_handler(self, handler: Handler, place: Place) -> int | None:
        """Run a copy's call to Python, with the program's own state showing.

        Returns why the run must stop, or None if the copy can go on.
        """
        registers, memory = self.registers, self.memory
        instructions, site = place.instructions, place.site
        instruction = instructions[site.position]
        rip_in_copy, count = registers[RIP], self.count
        journal, write_listeners = memory.journal, memory.write_listeners

        held = self._lender.undo(site.loans)
        registers[RIP] = instruction.end if site.phase == AFTER else instruction.address
        if self.counting:
            at_end_of_block = count + self._countdown_start - memory.private.words[_COUNT_HOME]
            self.position = at_end_of_block - len(instructions) + site.position
            self.count = self.position + 1 if site.phase == AFTER else self.position
        if site.phase == DURING:  # What the handler writes is the instruction's doing: no event.
            memory.journal, memory.write_listeners = None, []

        self._is_halt_requested = False
        outcome = self._catch_faults(handler, instruction)

        memory.journal, memory.write_listeners = journal, write_listeners
        self._lender.redo(site.loans, held)
        registers[RIP], self.count = rip_in_copy, count
        if outcome or self._is_halt_requested:
            return outcome or HALT
        if self._is_pause_requested and site.phase != BEFORE:
            return PAUSE
        return _RESTART if self._translator.is_stale else None

    def _catch_faults(self, handler: Handler, instruction: Instruction) -> int | None:
        """Call the handler. Returns FAULT or HALT if it raised an exception."""
        try:
            handler(self, instruction)
        except GuestFault as fault:
            return self._set_fault(fault.vector, fault.address, fault.guard)
        except BadAddress as bad:
            if is_canonical(bad.address):
                return self._set_fault(PAGE_FAULT, bad.address)
            return self._set_fault(GENERAL_PROTECTION)
        except BaseException as error:
            self._error = error
            return HALT
        return None
