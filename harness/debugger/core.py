"""Running forwards and backwards, to breakpoints and watchpoints."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from harness.linux.events import WAIT
from harness.linux.kernel import Kernel
from harness.linux.numbers import SIGNAL_NAMES, SIGNALS
from harness.linux.traps import is_crash, signal_for
from harness.machine.cpu import FAULT, HALT, PAUSE, SLICE
from harness.machine.decode import decode
from harness.machine.observers import Observer
from harness.machine.registers import RCX, RIP
from harness.running.runner import Runner
from harness.running.timeline import Timeline

MARK_SPACING = 5_000_000  # instructions: the most that a step backwards has to run again
TRAP, INTERRUPT = SIGNALS["TRAP"], SIGNALS["INT"]


class Watchpoint(NamedTuple):
    start: int
    size: int
    reads: bool
    writes: bool


class Stop(NamedTuple):
    """`kind` is one of: step, breakpoint, watchpoint, signal, begin, end, exited."""

    kind: str
    signal: int = TRAP
    watchpoint: Watchpoint | None = None


class Debugger:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.process, self.machine = runner.process, runner.process.machine
        self.process.event_listeners.remove(runner.history.add)
        self._live = isinstance(self.process.system, Kernel)
        self.timeline = Timeline(self.process, MARK_SPACING)
        self.timeline.ignores_int3 = self._live
        self.breakpoints: set[int] = set()
        self.watchpoints: set[Watchpoint] = set()
        self._hits: list[tuple[int, Stop]] = []  # each with the moment before its instruction
        self._unserved = False  # a fault that has been reported, and not yet become a signal
        self._reported = 0  # the signal of the last stop

    @property
    def can_edit(self) -> bool:
        """The past cannot be changed, and neither can a recording."""
        return self._live and not self.timeline.in_the_past and not self.process.system.waiting

    @contextmanager
    def _armed(self, on_breakpoint: Callable[[int], None]) -> Iterator[None]:
        """Watchpoints only note their hits: the moment is found afterwards, by seeking."""
        machine, observer = self.machine, Observer(self.machine)
        self._hits = []
        for address in self.breakpoints:
            machine.add_probe(address, on_breakpoint)
        for each in self.watchpoints:
            within = range(each.start, each.start + each.size)
            observer.accesses(partial(self._on_access, each), each.reads, each.writes, within)
        machine.memory.write_listeners.append(self._on_kernel_write)
        try:
            yield
        finally:
            machine.memory.write_listeners.remove(self._on_kernel_write)
            observer.close()
            for address in self.breakpoints:
                machine.remove_probe(address, on_breakpoint)

    def _on_access(
        self, watched: Watchpoint, _rip: int, _writes: bool, at: int, size: int, value: int
    ) -> None:
        """GDB passes over a write that changes nothing, so it need not hear of one."""
        old = int.from_bytes(self.machine.memory.peek(at, size), "little")
        matters = watched.reads or old != value & (1 << 8 * size) - 1
        if matters and -size < at - watched.start < watched.size:
            self._hits.append((self.machine.position, Stop("watchpoint", TRAP, watched)))

    def _on_kernel_write(self, at: int, size: int) -> None:
        for watched in self.watchpoints:
            if watched.writes and -size < at - watched.start < watched.size:
                self._hits.append((self.machine.count - 1, Stop("watchpoint", TRAP, watched)))

    def _send(self, signal: int) -> None:
        """A signal of the user's own, which only the present can take."""
        process = self.process
        if self._live and not self.timeline.in_the_past and not process.system.finished:
            process.console.signals.append(SIGNAL_NAMES[signal])
            if not process.system.waiting:
                process.serve(PAUSE)

    def forwards(self, step: bool, signal: int, interrupted: Callable[[], bool]) -> Stop:
        """The program gets `signal`, unless that is 0. It may be that of the last stop."""
        timeline, machine = self.timeline, self.machine
        start, rip = timeline.now, machine.registers[RIP]
        if self._unserved and (signal == self._reported or machine.fault.completed):
            timeline.serve(FAULT)
        elif signal:
            self._send(signal)
        self._unserved, self._reported = False, signal or self._reported

        def on_breakpoint(address: int) -> None:
            if (machine.position, address) != (start, rip):
                machine.halt()

        with self._armed(on_breakpoint):
            stop = self._run(start + 1 if step else None, interrupted)
        if self._hits:
            moment, stop = self._hits[0]
            self._seek(moment + 1)
        self._reported = stop.signal if stop.kind == "signal" else 0
        return stop

    def finish(self) -> None:
        """Let it run to its end."""
        self.breakpoints.clear()
        self.watchpoints.clear()
        while self.forwards(False, self._reported * self._unserved, bool).kind == "signal":
            pass

    def _run(self, until: int | None, interrupted: Callable[[], bool]) -> Stop:
        timeline, machine = self.timeline, self.machine
        while not self._hits or self.process.system.waiting:
            system = self.process.system
            if system.status is not None:
                if system.fatal_signal not in (0, self._reported):  # as from abort: a last look
                    return Stop("signal", system.fatal_signal)
                return Stop("exited", system.fatal_signal)
            if not timeline.in_the_past and not self._runner.running:
                return Stop("end")
            if until is not None and timeline.now >= until and not system.waiting:
                return Stop("step")
            if interrupted():
                return Stop("signal", INTERRUPT)
            before = machine.registers.tobytes()
            stop = timeline.execute(SLICE if until is None else max(1, until - timeline.now))
            if self._hits and stop != WAIT:
                break
            if stop == FAULT and is_crash(machine):
                self._unserved = True
                return Stop("signal", signal_for(machine).number)
            timeline.serve(stop)
            if stop == HALT:
                return Stop("breakpoint")
            if until is not None and stop == PAUSE:
                until += self._rest_of_step(before)
        return Stop("step")

    def _rest_of_step(self, before: bytes) -> int:
        """Unicorn comes back to a `rep` once more than a real CPU does, and to an instruction
        that writes to its own block of code."""
        registers = self.machine.registers
        instruction = decode(self.machine.memory, registers[RIP])
        if instruction is None or instruction.mnemonic.startswith("j"):
            return 0
        if instruction.repeats:
            return int(not registers[RCX])
        again = registers.tobytes() == before and bool(instruction.addresses)
        self.machine.count -= again  # Its two passes must be in one run.
        return int(again)

    def _seek(self, moment: int) -> None:
        self._unserved, self._reported = False, 0
        self.timeline.seek(moment)
        if not self.process.system.waiting:
            self.timeline.mark()

    def backwards(self, step: bool, interrupted: Callable[[], bool]) -> Stop:
        timeline, end = self.timeline, self.timeline.now
        if end == timeline.start:
            return Stop("begin")
        if step:
            hits = self._scan(end - 1, end) if self.watchpoints else []
            self._seek(end - 1)
            return next((stop for _, stop in hits if stop.watchpoint), Stop("step"))
        while end > timeline.start:
            start = timeline.previous_mark(end)
            if hits := self._scan(start, end):
                self._seek(hits[-1][0])
                return hits[-1][1]
            end = start
            if interrupted():
                break
        self._seek(end)
        return Stop("begin") if end == timeline.start else Stop("signal", INTERRUPT)

    def _scan(self, start: int, end: int) -> list[tuple[int, Stop]]:
        if not self.breakpoints and not self.watchpoints:
            return []
        self.timeline.seek(start)
        machine, stop = self.machine, Stop("breakpoint")
        with self._armed(lambda _address: self._hits.append((machine.position, stop))):
            self.timeline.run_to(end)
        return [hit for hit in self._hits if hit[0] < end]
