"""A line on the terminal that shows that a long run is making progress."""

from __future__ import annotations

from time import perf_counter
from typing import TextIO

from harness.console.base import STDERR, STDOUT
from harness.linux.events import Event
from harness.machine.registers import RDI, RIP
from harness.running.observer import Observer, Stop
from harness.running.run import Run

DELAY, PERIOD = 1.0, 0.25  # seconds before the line first appears, and between updates
WIDTH = 79


class Progress(Observer):
    """Shows the line while it is attached. The line is gone for good once the program itself uses
    the terminal.

    Only carriage returns and spaces are used, which every console understands.
    """

    def __init__(self, run: Run, terminal: TextIO) -> None:
        self._run, self._terminal = run, terminal
        self._console = run.process.console
        self._started = perf_counter()
        self._due = self._started + DELAY
        self._shown = 0  # the length of the line that is on the screen

    def detach(self) -> None:
        self._show("")

    def on_stop(self, stop: Stop) -> None:
        if self._shown and self._console.real_time and self._may_print(stop):
            self._show("")

    def _may_print(self, stop: Stop) -> bool:
        if stop is Stop.SYSCALL:
            descriptor = self._run.machine.registers[RDI]
            return descriptor in (STDOUT, STDERR) and self._console.terminals[descriptor]
        return stop is not Stop.PAUSE

    def on_event(self, event: Event | None) -> None:
        if self._console.real_time and (self._console.keyboard_taken or self._printed(event)):
            self._due = float("inf")
            self._show("")
        elif perf_counter() >= self._due and not self._run.process.system.waiting:
            self._due = perf_counter() + PERIOD
            self._show(self._line())

    def _printed(self, event: Event | None) -> bool:
        effects = event.effects if event else ()
        descriptors = (fields[0] for kind, *fields in effects if kind == "write")
        return any(self._console.terminals[descriptor] for descriptor in descriptors)

    def _line(self) -> str:
        run, parts = self._run, [f"{perf_counter() - self._started:.0f} s"]
        if not self._console.real_time:
            last = f" of {run.limits.frames:,}" if run.limits.frames else ""
            parts.append(f"frame {run.process.frame:,}{last}")
        if run.machine.counting:
            parts.append(f"{run.machine.count:,} instructions")
        if routine := run.image.symbols.around(run.machine.registers[RIP]):
            parts.append(f"in {routine.name}")
        return f"harness: {', '.join(parts)}"[:WIDTH]

    def _show(self, line: str) -> None:
        if line or self._shown:
            self._terminal.write(f"\r{line:<{self._shown}}\r")
            self._terminal.flush()
            self._shown = len(line)
