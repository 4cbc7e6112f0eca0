"""All that reaches a guest from outside, as events that can be kept and applied again.

An event holds what the kernel did, not what it was asked. So a replay needs no kernel, touches
no file, and stays valid when the kernel's code changes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from harness.console.base import SECOND, STDIN, STDOUT, Console
from harness.errors import RecordingError
from harness.linux.numbers import SIGNALS
from harness.machine.cpu import PAUSE, Machine
from harness.machine.memory import Effect

# Beside the machine's own stops:
START = 300  # nothing has run yet
WAIT = 301  # the guest is blocked, and time passes

CTRL_C = (b"\3", b"\x1b[99;5")  # also in the kitty keyboard protocol
LAST_ANSWERS = SECOND // 20
#: How many instructions a replay runs past its last event, unless it comes to a stop first. The
#: recorded run may have ended in that stretch, and an endless loop there must not be followed.
TAIL = 200_000


class Event(NamedTuple):
    stop: int  # which stop it answers
    after: int  # for a PAUSE: the instructions since the last event, if they were counted
    check: int  # of the registers at the stop, to notice a replay that goes astray
    time: int
    waiting: bool  # whether the guest is blocked afterwards
    registers: bytes  # afterwards
    effects: list[Effect]


def fingerprint(machine: Machine) -> int:
    return crc32(machine.general)


class System(ABC):
    """Whatever answers the machine's stops: the kernel, or a replay of what it once did."""

    def __init__(self, machine: Machine, console: Console) -> None:
        self.machine = machine
        self.console = console
        self.waiting = False
        self.status: int | None = None  # as a shell gives it: 128 + n for a signal
        self.fatal_signal = 0
        self.finished = False

    @abstractmethod
    def serve(self, stop: int) -> Event | None:
        """Answer a stop. For WAIT, let some time pass first."""

    @abstractmethod
    def now(self) -> int:
        """Nanoseconds since the start."""

    def limit(self, wanted: int) -> int:
        """In a counted run, how many instructions may run before the next `serve`."""
        return wanted

    def close(self) -> None:
        """Let go of the host's files."""
        return

    def apply(self, effect: Effect) -> None:
        match effect:
            case ("store" | "map" | "unmap" | "protect" as name, *arguments):
                getattr(self.machine.memory, name)(*arguments)
            case ("register", register, value):
                self.machine.set(register, value)
            case ("fpu", image):
                self.machine.floating.load(image)
            case ("exit", status, signal):
                self.status, self.fatal_signal, self.finished = status, signal, True
            case ("write", stream, data):
                while data and not self.console.signals:
                    data = data[self.console.write(stream, data) :]
            case ("newlines", newlines):
                self.console.set_newlines(newlines)
            case ("size", columns, rows):
                self.console.resized(columns, rows)
            case ("note", text):
                self.console.note(text)
            case _:
                raise RecordingError(f"the recording holds an unknown effect, {effect[0]!r}")


class Replay(System):
    """Applies events again. With `quiet`, nothing is shown."""

    def __init__(
        self, machine: Machine, console: Console, events: Iterator[Event], quiet: bool = False
    ) -> None:
        super().__init__(machine, console)
        self.applied = 0
        self.time = 0
        self._events = events
        self._hidden = ("write", "newlines", "size", "note") if quiet else ()
        self.last_count = machine.count
        self._fetch()

    def _fetch(self) -> None:
        self.next = next(self._events, None)
        if self.next is None:
            self.finished = self.finished or self.waiting
        if self._next_pause() is not None and not self.machine.counting:
            self.machine.count_instructions(True)

    def _next_pause(self) -> int | None:
        """The instructions from the last event to the next, if no stop marks that place."""
        if self.next is None:
            return None if self.finished else TAIL
        return self.next.after if self.next.stop == PAUSE else None

    def now(self) -> int:
        return self.time

    def limit(self, wanted: int) -> int:
        after = self._next_pause()
        if after is None:
            return wanted
        return min(wanted, self.last_count + after - self.machine.count)

    def _drop_input(self) -> None:
        """The terminal answers the questions that are replayed to it. Only Ctrl-C counts."""
        console = self.console
        if console.terminals[STDIN] and console.terminals[STDOUT]:
            if not console.keyboard_taken:
                console.take_keyboard()
            typed = console.read(4096)
            if typed is not None and (not typed or any(key in typed for key in CTRL_C)):
                console.signals.append("INT" if typed else "HUP")

    def close(self) -> None:
        console = self.console
        if console.real_time and console.keyboard_taken:
            deadline = console.now() + LAST_ANSWERS
            while console.now() < deadline:
                console.wait(deadline, True, None)
                self._drop_input()

    def _keep_pace(self, time: int) -> bool:
        """On a terminal, take as long as the run did. A signal, such as Ctrl-C's, ends a replay."""
        console = self.console
        if self._hidden or not console.real_time:
            return True
        self._drop_input()
        while console.terminals[STDOUT] and console.now() < time and not console.signals:
            console.wait(time, console.keyboard_taken, None)
            self._drop_input()
        while console.signals:
            name = console.signals.pop()
            if name not in ("WINCH", "CONT", "TSTP"):
                self.apply(("exit", 128 + SIGNALS[name], SIGNALS[name]))
        return not self.finished

    def serve(self, stop: int) -> Event | None:
        event, machine = self.next, self.machine
        if stop == PAUSE and self.limit(1):
            self._keep_pace(self.time)
            return None
        if event is None:
            self.finished = True
            return None
        if not self._keep_pace(event.time):
            return None
        if event.stop != stop or (stop < START and event.check != fingerprint(machine)):
            raise RecordingError(f"the run departs from its recording at event {self.applied}")
        for effect in event.effects:
            if effect[0] not in self._hidden:
                self.apply(effect)
        machine.registers.cast("B")[:] = event.registers
        self.time, self.waiting, self.last_count = event.time, event.waiting, machine.count
        self.applied += 1
        self._fetch()
        return event
