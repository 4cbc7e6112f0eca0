"""What the kernel's parts (signals, timers, the tty, the streams) need from the kernel."""

from __future__ import annotations

import contextlib
import os

from harness.console.base import SECOND, Console
from harness.linux.events import System
from harness.machine.cpu import Machine
from harness.machine.memory import Effect

MAX_NOTES = 20  # different messages in one run
UPTIME_AT_START = 1000 * SECOND


class Services(System):
    """The clock, random bytes and output. `effects` gathers what goes into the next event."""

    def __init__(self, machine: Machine, console: Console) -> None:
        super().__init__(machine, console)
        self.memory = machine.memory
        self.effects: list[Effect] = []
        self._notes_shown: set[str] = set()
        self._random_calls = 0
        self._counting = False

    def now(self) -> int:
        return self.console.now()

    def uptime(self) -> int:
        return UPTIME_AT_START + self.console.now()

    def random(self, size: int) -> bytes:
        """Random bytes. On a virtual clock they are the same in every run."""
        if self.console.real_time:
            return os.urandom(size)
        from random import Random

        self._random_calls += 1
        return Random(self._random_calls).randbytes(size)

    def count_instructions(self) -> None:
        """On a virtual clock, count from now on, so that a timer always ends at the same place."""
        if not (self._counting or self.console.real_time):
            self._counting = True
            self.machine.count_instructions(True)

    def perform(self, *effect: object) -> None:
        """Carry out an effect and add it to the event. Changes to memory add themselves."""
        self.effects.append(effect)
        self.apply(effect)

    def output(self, stream: int, data: bytes, block: bool = True) -> int:
        """Write to a standard stream, and return how many bytes were written."""
        written = self.console.write(stream, data, block)
        self.effects.append(("write", stream, data[:written]))
        return written

    def note(self, text: str) -> None:
        """Show the user a message from the harness, unless it has been shown before."""
        if text not in self._notes_shown and len(self._notes_shown) <= MAX_NOTES:
            self._notes_shown.add(text)
            if len(self._notes_shown) > MAX_NOTES:
                text = "further refusals are not shown"
            with contextlib.suppress(OSError):
                self.perform("note", text)

    def exit(self, status: int, signal: int = 0) -> None:
        self.perform("exit", status, signal)
