"""The CPU: run it until it needs the outside, and say why it stopped.

It runs in one of two ways. Free, it is fastest, and can pause only between blocks. Counted, it
knows how many instructions it has run and can stop before any one; observers need that.
"""

from __future__ import annotations

import struct
import sys
from _thread import get_ident
from collections.abc import Callable
from ctypes import c_size_t, c_uint64
from functools import partial
from typing import Any, NamedTuple

from harness.binary.elf import EXECUTE
from harness.machine import engine as uc
from harness.machine import watchdog
from harness.machine.boot import enter_user_mode
from harness.machine.faults import (
    ESCALATING,
    GENERAL_PROTECTION,
    INVALID_OPCODE,
    PAGE_FAULT,
    Fault,
    classify,
)
from harness.machine.guards import Guards
from harness.machine.internals import Internals
from harness.machine.memory import DEFAULT_LIMIT, Memory, MemorySnapshot
from harness.machine.registers import INITIAL_FLAGS, NAMES, RFLAGS, RIP

# Why a run stopped.
SYSCALL = 256  # rip is past the instruction
FAULT = 257  # see `Machine.fault`
PAUSE = 258  # its count ran out, or it had run for a while
HALT = 259  # a hook called `halt`

SLICE = 200_000  # a counted run pauses this often

Probe = Callable[[int], None]


class Snapshot(NamedTuple):
    context: bytes
    registers: bytes
    memory: MemorySnapshot
    executed: int


class _Halt(NamedTuple):
    context: bytes
    registers: bytes
    executed: int
    fault: Fault | None
    root: bytes


class Machine:
    def __init__(self, memory_limit: int = DEFAULT_LIMIT) -> None:
        self.engine = engine = uc.Engine()
        self.memory = Memory(engine, memory_limit)
        #: Indexed as in `registers.py`. Change them freely between runs.
        self.registers = memoryview(bytearray(8 * len(NAMES))).cast("Q")
        self._bytes = self.registers.cast("B")
        numbers = (*uc.REG_GENERAL, uc.REG_RFLAGS, uc.REG_RIP)
        #: In a hook, `refresh()` brings `registers` up to date.
        self.refresh, _ = engine.batch(numbers, self.registers)
        _, self._write_registers = engine.batch(numbers[:RIP], self.registers)
        self.general = self.registers[:RFLAGS]
        self._limit = c_size_t()
        self._start = engine.starter(c_uint64.from_buffer(self._bytes, 8 * RIP), self._limit)
        self.fault = Fault(0, 0)
        self.count = 0  # instructions completed in counted runs
        self.runs = 0
        self.translation_listeners: list[Callable[[int, int], None]] = []
        #: Each is told, at every stop, whether the last block entered was left unfinished at rip.
        self.stop_listeners: list[Callable[[bool], None]] = []
        self.counting = 0  # how many have asked for counted runs
        self._halt: _Halt | None = None
        self._error: BaseException | None = None
        self._probes: dict[int, list[Probe]] = {}
        self._probe_hooks: dict[int, int] = {}
        self._stale: set[int] = set()  # addresses whose probes have changed
        self._retranslate = False
        self._probe_hook = uc.CodeHook(self._on_probe)

        self._hook_stops()
        enter_user_mode(engine, self.memory.paging)
        self.internals = Internals(engine)
        self._set_mode()
        self.registers[RFLAGS] = INITIAL_FLAGS
        engine.hook(uc.HOOK_EDGE_GENERATED, uc.TranslationHook(self._on_translation))
        self.translation_listeners.append(Guards(self).inspect)

    def _hook_stops(self) -> None:
        """Note the cause and stop, with no Python frame in which a signal could be raised."""
        engine, stop = self.engine, uc.library.uc_emu_stop
        self._cause = memoryview(bytearray(24)).cast("Q")
        note = uc.SyscallHook(partial(struct.Struct("QQ").pack_into, self._cause, 0))
        for callback in (note, stop):
            engine.hook(uc.HOOK_INSN, callback, word=SYSCALL, opcode=uc.INS_SYSCALL)
        note = uc.InterruptHook(partial(struct.Struct("QQQ").pack_into, self._cause, 0))
        for callback in (note, stop):
            engine.hook(uc.HOOK_INTR, callback)
        for opcode in (uc.INS_IN, uc.INS_OUT):
            engine.hook(uc.HOOK_INSN, uc.PortHook(self._on_port), opcode=opcode)

    def run(self, limit: int = SLICE) -> int:
        """Run from rip, and return why it stopped. `limit` applies to a counted run."""
        if sys.unraisablehook is not watchdog.catch_unraisable:
            watchdog.install()
        limit = min(limit, SLICE) if self.counting else 0
        cause, thread, running = self._cause, get_ident(), watchdog.running
        while True:
            if self._stale:
                self._update_probes()
            self._write_registers()
            cause[1], self._limit.value = PAUSE, limit
            self.runs += 1
            running[thread] = self
            try:
                status = self._start()
            finally:
                del running[thread]
            self.refresh()
            stop = cause[1]
            if limit:
                done = min(self.internals.counter.value, limit)
                self.count, limit = self.count + done, limit - done
            if stop != SYSCALL or self._halt or self._error:
                stop = self._settle(stop, status)
            between_blocks, self._retranslate = self._retranslate, False
            if between_blocks and stop == PAUSE and (limit or not self.counting):
                continue
            for listener in self.stop_listeners:
                whole = stop == FAULT and (self.fault.completed or self.fault.fetching)
                listener(not (whole or between_blocks or stop == SYSCALL))
            return stop

    def _settle(self, stop: int, status: int) -> int:
        """Turn what Unicorn says of a stop into what a real CPU would have done."""
        if status == uc.ERR_INSN_INVALID:
            stop = INVALID_OPCODE
        elif stop in ESCALATING:
            self.internals.forget_exception(stop)
        else:
            uc.check(status)
        halt, self._halt = self._halt, None
        if halt:
            self.memory.paging.unblind(halt.root)
            self.engine.restore(halt.context)
            self._bytes[:] = halt.registers
            self.count = halt.executed
            self.fault = halt.fault or self.fault
            stop = FAULT if halt.fault else HALT
        elif stop < SYSCALL:
            self._take_fault(stop)
            stop = FAULT
        error, self._error = self._error, None
        if error:
            raise error
        return stop

    def _take_fault(self, vector: int) -> None:
        registers = self.registers
        address = self.engine.get(uc.REG_CR2) if vector == PAGE_FAULT else 0
        self.fault = fault = classify(self, vector, address)
        if fault.completed or fault.fetching:
            return
        if self.counting or registers[RIP] in self._probes:
            registers[RFLAGS] = self.internals.true_flags(registers[RFLAGS])
        if self.counting:
            self.count -= 1

    # From hooks

    @property
    def position(self) -> int:
        """In a hook of a counted run: the instructions completed before the current one."""
        return self.count + self.internals.counter.value - 1 if self.counting else self.count

    def halt(self, fault: Fault | None = None) -> None:
        """From a probe or a code hook: stop before this instruction, or make it fault.

        A free run goes on to the end of its block. So memory is hidden from it until then, and
        the registers are put back afterwards.
        """
        if self._halt is None:
            self.refresh()
            context, root = self.engine.save(), self.memory.paging.blind()
            self._halt = _Halt(context, self._bytes.tobytes(), self.position, fault, root)
            self.engine.stop()

    def fail(self, error: BaseException) -> None:
        """Stop, and have `run` raise this. A hook may also just raise it."""
        self._error = self._error or error
        self.engine.stop()

    def pause(self) -> None:
        """From any thread: have a free run return PAUSE soon."""
        if not self.counting:
            self.engine.stop()

    def _on_port(self) -> int:
        """Unicorn lets ring 3 use `in` and `out`."""
        self.refresh()
        self.halt(Fault(GENERAL_PROTECTION, self.registers[RIP]))
        return 0

    def _on_translation(self, _engine: int, block: Any, _previous: int, _word: int) -> None:
        address, size = block[0].address, block[0].size
        for listener in self.translation_listeners:
            listener(address, size)
        if any(address <= stale < address + size for stale in self._stale):
            self._retranslate = True
            self.engine.stop()

    # Probes: callbacks before single instructions, which leave the rest at full speed

    def add_probe(self, address: int, probe: Probe) -> None:
        """Between runs, or from a translation listener."""
        self._probes.setdefault(address, []).append(probe)
        self._stale.add(address)

    def remove_probe(self, address: int, probe: Probe) -> None:
        self._probes[address] = [other for other in self._probes[address] if other != probe]
        self._stale.add(address)

    def _on_probe(self, _engine: int, address: int, _size: int, _word: int) -> None:
        if self._halt is None:
            for probe in self._probes.get(address, ()):
                probe(address)

    def _update_probes(self) -> None:
        engine, hooks = self.engine, self._probe_hooks
        for address in self._stale:
            if not self._probes[address]:
                del self._probes[address]
                if address in hooks:
                    engine.unhook(hooks.pop(address))
            elif address not in hooks:
                hooks[address] = engine.hook(uc.HOOK_CODE, self._probe_hook, address, address)
            if self.memory.reach(address, 1, EXECUTE):
                engine.control(uc.CTL_TB_REMOVE_CACHE, c_uint64(address), c_uint64(address + 1))
        self._stale.clear()

    # Between runs

    def count_instructions(self, wanted: bool) -> None:
        """Ask for counted runs, or withdraw one such request. Hooks added or removed since the
        last run take effect."""
        self.counting += 1 if wanted else -1
        self._set_mode()

    def _set_mode(self) -> None:
        if not self.counting:
            self.engine.unhook_counter()
        self.internals.stop_between_blocks.value = not self.counting
        self.engine.control(uc.CTL_TB_FLUSH)

    def snapshot(self) -> Snapshot:
        memory = self.memory.snapshot()
        return Snapshot(self.engine.save(), self._bytes.tobytes(), memory, self.count)

    def restore(self, snapshot: Snapshot) -> None:
        """The snapshot may be another machine's."""
        self.engine.restore(snapshot.context)
        self._bytes[:] = snapshot.registers
        self.memory.restore(snapshot.memory)
        self.count = snapshot.executed
