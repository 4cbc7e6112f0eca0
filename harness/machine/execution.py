"""Runs Unicorn until the program needs the outside, and hides from it that copies ran."""

from __future__ import annotations

import struct
import sys
from _thread import get_ident
from ctypes import c_uint64
from functools import partial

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
from harness.machine.internals import Internals
from harness.machine.isa.floating.state import RECORD, RECORD_BYTES, FloatingState
from harness.machine.memory import BadAddress, Memory
from harness.machine.registers import (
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
from harness.machine.rewrite.additions import (
    AFTER,
    BEFORE,
    COMBINED,
    DURING,
    ENTERING,
    Additions,
    Handler,
    Place,
)
from harness.machine.rewrite.counting import SLICE
from harness.machine.rewrite.loans import Lender
from harness.machine.rewrite.translation import Translator

# Why a run stopped. Inside this module, a smaller number is an exception's vector.
SYSCALL = 256  # rip is past the instruction
FAULT = 257  # see `Machine.fault`
PAUSE = 258  # its count ran out, or it had run for a while
HALT = 259  # a probe or an instrument called `halt`

_AGAIN = 260  # the run goes on from the program's rip, with new copies if they are stale
_LAST_PART = 261  # the same, but the block there is longer than the count that is left

_CALL, _VECTOR = 1, 3  # where the two hooks note the cause of a stop
_SAVED_R11 = counting.SAVED - private.START >> 3
_ORIGIN = counting.ORIGIN - private.START >> 3
_PAUSE_WAITING = private.PAUSE_WAITING - private.START >> 3
_COUNT_HOME = counting.HOME - private.START >> 3


class Execution:
    """The base of `Machine`."""

    def __init__(self, memory_limit: int, additions: Additions) -> None:
        self._engine = engine = uc.Engine()
        self.memory = memory = Memory(engine, memory_limit)
        #: Indexed as in `registers.py`. Change them freely between runs.
        self.registers = memoryview(bytearray(8 * len(NAMES))).cast("Q")
        self.general = self.registers[:RFLAGS]
        self._bytes = self.registers.cast("B")
        numbers = (*uc.REG_GENERAL, uc.REG_RFLAGS, uc.REG_RIP)
        self._read_registers, _ = engine.batch(numbers, self.registers)
        _, self._write_registers = engine.batch(numbers[:RIP], self.registers)
        self._start = engine.starter(c_uint64.from_buffer(self._bytes, 8 * RIP))
        self.fault = Fault(0, 0)
        self.count = 0  # instructions completed in counted runs
        self.position = 0  # in a handler: the count before its instruction
        self.counting = 0  # how many have asked for counted runs
        self.runs = 0
        self._full = 0  # what r11 was at the start of this counted run
        self._shortened_at = 0
        self._is_halting = False
        self._is_overdue = False  # whether a counted run should pause at its next call to Python
        self._finishing = 0  # while an instruction is being finished: why the run then stops
        self._error: BaseException | None = None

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
        """Note the cause and stop, with no Python frame in which a signal could be raised."""
        engine, stop = self._engine, uc.library.uc_emu_stop
        self._cause = memoryview(bytearray(40)).cast("Q")
        note = uc.SyscallHook(partial(struct.Struct("QQ").pack_into, self._cause, 0))
        for callback in (note, stop):
            engine.hook(uc.HOOK_INSN, callback, word=SYSCALL, opcode=uc.INS_SYSCALL)
        note = uc.InterruptHook(partial(struct.Struct("QQQ").pack_into, self._cause, 16))
        for callback in (note, stop):
            engine.hook(uc.HOOK_INTR, callback)

    def halt(self) -> None:
        """From a probe or another handler: have `run` return HALT."""
        self._is_halting = True

    def fail(self, error: BaseException) -> None:
        """Stop, and have `run` raise this, which interrupted a translation."""
        self._error = self._error or error
        self._translator.make_stale()
        self._engine.stop()

    def pause(self) -> None:
        """From any thread: have `run` return PAUSE soon. A counted run ends soon enough by itself,
        unless it keeps calling Python; and Unicorn forgets a stop that comes during such a call."""
        self._is_overdue = True
        if not self.counting:
            self._engine.stop()

    def run(self, limit: int = SLICE) -> int:
        """Run from rip, and return why it stopped.

        A counted run completes at most `limit` instructions. If that is less than SLICE, it
        completes exactly so many unless something else stops it.
        """
        if sys.unraisablehook is not watchdog.catch_unraisable:
            watchdog.install()
        instruments = self._translator.additions.instruments
        for instrument in instruments:
            limit = min(limit, instrument.slice)
            instrument.resumed()
        thread, running = get_ident(), watchdog.running
        self.runs, self._is_overdue, running[thread] = self.runs + 1, False, self
        try:
            stop = self._run(limit)
        finally:
            running.pop(thread, None)
        for instrument in instruments:
            instrument.stopped(stop)
        if self._error:
            error, self._error = self._error, None
            raise error
        return stop

    def _run(self, limit: int) -> int:
        registers, translator = self.registers, self._translator
        is_exact, stop = limit < SLICE, _AGAIN
        end = self.count + (limit if is_exact else SLICE)
        while True:
            is_traced = registers[RFLAGS] & TRAP_FLAG
            if is_traced:
                self.set_mode("in order")
            if translator.is_stale:
                translator.start_afresh()
            if self.counting:
                self._begin_count(end - self.count, stop == _LAST_PART)
            stop = self._go()
            if stop != SYSCALL or registers[RIP] >= private.START:
                stop = self._resolve(stop, bool(is_traced))
                if stop == PAUSE or self.count - self._shortened_at > SLICE:
                    self._shortened_at = self.count
                    translator.shorten_jumps()
            if stop < _AGAIN:
                return stop
            is_used_up = self.count >= end or (stop == _LAST_PART and not is_exact)
            if self._error or (self.counting and is_used_up) or (self._is_overdue and not is_exact):
                return PAUSE

    def _go(self) -> int:
        """Run Unicorn once."""
        cause = self._cause
        self._write_registers()
        cause[_CALL], cause[_VECTOR] = 0, PAUSE
        status = self._start()
        self._read_registers()
        stop: int = cause[_CALL] or cause[_VECTOR]  # In single steps, a `syscall` sets both.
        if stop != SYSCALL:
            self._translator.finish()
            if status == uc.ERR_INSN_INVALID:
                return INVALID_OPCODE
            if stop in ESCALATING:
                self._internals.forget_exception(stop)
            elif not self._error:
                uc.check(status)
        return stop

    def _begin_count(self, limit: int, is_last_part: bool) -> None:
        registers, words = self.registers, self.memory.private.words
        words[_SAVED_R11] = registers[R11]
        registers[R11] = self._full = counting.EMPTY + limit
        words[_ORIGIN] = -(self.count + self._full) & MASK
        if is_last_part:
            registers[RIP] = self._translator.need_copies().part(registers[RIP], limit)

    def _resolve(self, stop: int, is_traced: bool) -> int:
        """Deal with the stops that the copies cause, until there is one for the caller.

        `is_traced` says that the program itself has set the trap flag. Unicorn then stops after
        each instruction of a copy, and the first stop is only for the jump into it.
        """
        registers, translator = self.registers, self._translator
        is_first_step = is_traced
        self._finishing = 0
        while True:
            rip, copies = registers[RIP], translator.copies
            if stop in (PAGE_FAULT, GENERAL_PROTECTION) and copies and rip in copies.alarms:
                stop = SYSCALL
                rip = registers[RIP] = copies.alarms[rip]
            if stop == SYSCALL and copies and rip in copies.traps:
                handler, place = copies.traps[rip]
                outcome = self._call(handler, place)
                if outcome == FAULT or (outcome and place.site.phase <= BEFORE):
                    self._leave(place)
                    return self._end_steps(outcome)
                self._finishing = outcome or self._finishing
                if self._finishing or is_traced:
                    stop = DEBUG  # The instruction may end right here.
                    continue
            elif stop == BREAKPOINT and rip - 1 in translator.detours:
                registers[RIP] = self.memory.private.slot(translator.detours[rip - 1])
            else:
                found = copies.place(rip) if copies else None
                if stop == DEBUG and (is_traced or self._finishing or rip >= private.CODE):
                    is_entering = is_first_step and rip >= private.CODE
                    outcome = 0 if is_entering else self._after_step(found, is_traced)
                elif stop == PAUSE and found and not found.is_boundary and not self._error:
                    outcome = self._after_pause(found)
                else:
                    outcome = self._conclude(stop, found)
                if outcome:
                    return self._end_steps(outcome)
            is_first_step = False
            if self._finishing:
                registers[RFLAGS] |= TRAP_FLAG
            stop = self._go()

    # To finish an instruction that is half done, Unicorn goes on in single steps. Each of these
    # returns why the run stops, or 0 to go on.

    def _after_pause(self, place: Place) -> int:
        if place.site.phase == COMBINED:  # That would take thousands of steps.
            self.memory.private.words[_PAUSE_WAITING] = 1
            return 0
        outcome = self._finishing or (_AGAIN if self._translator.is_stale else PAUSE)
        instruction = place.instructions[place.site.position]
        # `pushf` must not be run in steps, or it would store the trap flag.
        can_begin_again = not self.counting or instruction.mnemonic.startswith("pushf")
        if place.site.phase <= BEFORE and can_begin_again:
            self._leave(place)
            return outcome
        self._finishing = outcome
        return 0

    def _after_step(self, place: Place | None, is_traced: bool) -> int:
        if place and not place.is_boundary:
            if is_traced and not self.registers[RFLAGS] & TRAP_FLAG:  # `popf` has cleared it.
                self._finishing = FAULT
            return 0
        self._leave(place)
        if is_traced and self._finishing in (0, FAULT):
            return self._raise(DEBUG)
        return self._finishing or _AGAIN  # With neither, `popf` has just set the trap flag.

    def _end_steps(self, stop: int) -> int:
        if self._finishing:
            self.registers[RFLAGS] &= ~TRAP_FLAG
        return stop

    def _conclude(self, stop: int, place: Place | None) -> int:
        address = self._engine.get(uc.REG_CR2) if stop == PAGE_FAULT else 0
        if place and place.site.phase == ENTERING and address in counting.USED_UP:
            self.registers[R11] += len(place.instructions)
            self._leave(place)
            return _LAST_PART
        self._leave(place)
        if place and place.site.phase == ENTERING and address == private.CODE_CHANGED:
            self._translator.copy_changed_block(self.registers[RIP])
            return _AGAIN
        if stop == PAGE_FAULT and self._translator.resolve_page_fault(address):
            return _AGAIN
        if stop == PAUSE and self._translator.is_stale:
            return _AGAIN
        return stop if stop >= SYSCALL else self._raise(stop, address)

    def _raise(self, vector: int, address: int = 0, guard: str = "") -> int:
        self.fault = classify(self.memory, self.registers, vector, address)._replace(guard=guard)
        return FAULT

    def _leave(self, place: Place | None) -> None:
        """Put the program's own state in the registers, and bring the count up to date."""
        registers, words = self.registers, self.memory.private.words
        if place is None:
            if copies := self._translator.copies:
                registers[RIP] = copies.landings.get(registers[RIP], registers[RIP])
            if self.counting:
                self.count += self._full - registers[R11]
                registers[R11] = words[_SAVED_R11]
            return
        instructions, (position, phase, loans, _), _ = place
        self._lender.undo(loans)
        registers[RIP] = instructions[position].address
        if self.counting:
            self.count += self._full - words[_COUNT_HOME]
            self.count -= 0 if phase == ENTERING else len(instructions) - position
        if phase != ENTERING:
            for instrument in self._translator.additions.instruments:
                if instrument.wants(instructions):
                    instrument.interrupted(instructions, position)

    def _call(self, handler: Handler, place: Place) -> int:
        """Run a copy's call to Python. Returns why the copy should not just go on, or 0."""
        instructions, (position, phase, loans, _), _ = place
        registers, memory, instruction = self.registers, self.memory, instructions[position]
        resume, count, journal = registers[RIP], self.count, memory.journal
        held = self._lender.undo(loans)
        registers[RIP] = instruction.end if phase == AFTER else instruction.address
        if self.counting:
            begun = self._full - memory.private.words[_COUNT_HOME]
            self.position = count + begun - len(instructions) + position
            self.count = self.position + (phase == AFTER)
        listeners = memory.write_listeners
        if phase == DURING:  # What it writes is the instruction's doing, and not the kernel's.
            memory.journal, memory.write_listeners = None, []
        self._is_halting, outcome = False, 0
        try:
            handler(self, instruction)
        except GuestFault as fault:
            outcome = self._raise(fault.vector, fault.address, fault.guard)
        except BadAddress as bad:
            if is_canonical(bad.address):
                outcome = self._raise(PAGE_FAULT, bad.address)
            else:
                outcome = self._raise(GENERAL_PROTECTION)
        except BaseException as error:
            self._error, outcome = error, HALT
        memory.journal, memory.write_listeners = journal, listeners
        self._lender.redo(loans, held)
        registers[RIP], self.count = resume, count
        if outcome or self._is_halting:
            return outcome or HALT
        if self._is_overdue and phase != BEFORE:
            return PAUSE
        return _AGAIN if self._translator.is_stale else 0
