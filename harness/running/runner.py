"""Drives a process: its limits, and the crash report if it comes to one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from time import perf_counter, thread_time
from typing import NamedTuple

from harness.console.base import FRAME
from harness.errors import Error, LimitReached
from harness.linux.events import WAIT
from harness.linux.numbers import SIGNALS, SYSCALLS
from harness.linux.process import Process
from harness.linux.traps import is_crash, signal_for
from harness.machine.cpu import FAULT, SLICE, SYSCALL
from harness.machine.faults import LEGACY_SYSCALL, Fault
from harness.machine.registers import RAX, RIP
from harness.running.history import History, Past


class Limits(NamedTuple):
    frames: int | None = None  # the run just ends there
    seconds: float | None = None  # of real time
    instructions: int | None = None
    stall: float | None = None  # seconds of computing in which no frame passes


class Runner:
    def __init__(self, process: Process, limits: Limits) -> None:
        self.process = process
        self.limits = limits
        self.history = History(process)
        self.before_serving: Callable[[], None] | None = None
        self._started = perf_counter()
        self._stalled = (-1, 0.0)  # in this frame, since this time
        self._fault: Past | None = None
        self._signal = 0  # that it became
        self._escaped = False  # whether its handler seems to have left by siglongjmp
        self._limited = any(limit is not None for limit in limits[1:])
        #: Runs to the next stop, or for so many instructions if they are being counted.
        self.execute: Callable[..., int] = process.execute
        if limits.instructions is not None:
            process.machine.count_instructions(True)
            self.execute = partial(self._execute_within, limits.instructions)

    @property
    def running(self) -> bool:
        system, frames = self.process.system, self.limits.frames
        return not system.finished and (frames is None or system.now() < frames * FRAME)

    def _execute_within(self, most: int, limit: int = SLICE) -> int:
        if not self.process.system.waiting:
            limit = min(limit, most - self.process.machine.count)
            if limit <= 0:
                raise self._too_much(f"reached its limit of {most:,} instructions")
        return self.process.execute(limit)

    def serve(self, stop: int) -> None:
        process = self.process
        if self.before_serving:
            self.before_serving()
        if stop == FAULT and is_crash(process.machine):
            self._fault, self._escaped = self.history.freeze(), False
            self._signal = signal_for(process.machine).number
        elif self._fault and stop == SYSCALL:
            name = SYSCALLS.get(process.machine.registers[RAX])
            self._escaped |= name == "rt_sigprocmask"
            if name == "rt_sigreturn":  # Its handler has dealt with it.
                self._fault = None
        process.serve(stop)
        if self._limited:
            self._check_time(stop)

    def run(self) -> None:
        while self.running:
            self.serve(self.execute())

    def _check_time(self, stop: int) -> None:
        _, seconds, _, stall = self.limits
        if self.process.system.finished:
            return
        if seconds is not None and perf_counter() - self._started > seconds:
            raise self._too_much(f"was still running after {seconds:g} s")
        if stall is not None and stop != WAIT:
            frame = self.process.frame
            if frame != self._stalled[0]:
                self._stalled = frame, thread_time()
            elif thread_time() - self._stalled[1] > stall:
                raise self._too_much(f"computed for {stall:g} s without waiting: an endless loop?")

    def _too_much(self, what: str) -> LimitReached:
        image, rip = self.process.image, self.process.machine.registers[RIP]
        return LimitReached(f"{image.name} {what}, at {image.place(rip)}")

    def crash(self) -> Error | None:
        """The report, if a fault or an abort killed it, or a handler gave up and exited."""
        status, signal = self.process.system.status, self.process.system.fatal_signal
        faulted = signal == self._signal if signal else not self._escaped
        fault = self._fault if faulted else None
        if not status or not (fault or signal == SIGNALS["ABRT"]):
            return None
        from harness.explain import crash

        if fault:
            sequel = f" A handler caught the signal, and later it exited with status {status}."
            return crash.explain(fault, sequel="" if signal else sequel)
        past, registers = self.history.freeze(), self.process.machine.registers
        if [event.stop for event in past.events[-1:]] != [SYSCALL]:
            return None  # Somebody else sent it.
        trap = Fault(LEGACY_SYSCALL, registers[RIP])  # as for any instruction that has completed
        return crash.explain_abort(past._replace(events=past.events[:-1], fault=trap))
