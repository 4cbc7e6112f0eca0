"""Events: all that reaches a guest from outside, in a form that can be kept and applied again.

An event holds what the kernel did, not what it was asked. So a replay needs no kernel, touches
no file, and stays valid when the kernel's code changes.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from harness.console.base import SECOND, STDIN, STDOUT, Console
from harness.errors import RecordingError
from harness.linux.numbers import SIGNALS, status_after_signal
from harness.machine.cpu import PAUSE, Machine
from harness.machine.memory import Effect

# Two more causes of a stop. Their numbers are above those that `Machine.run` returns.
START = 300  # nothing has run yet
WAIT = 301  # the guest is blocked, and time passes

#: Ctrl-C as a terminal usually sends it, and as it begins in the kitty keyboard protocol.
CTRL_C = (b"\3", b"\x1b[99;5")
#: How long a replay waits at its end for the terminal to answer the last replayed queries.
LAST_ANSWERS_WAIT = SECOND // 20
#: How many instructions a replay runs past its last event, unless it comes to a stop first. The
#: recorded run may have ended in that stretch, and an endless loop there must not be followed.
TAIL = 200_000
#: The effects that reach the console, and leave the guest as it is.
_CONSOLE_EFFECTS = ("write", "newlines", "size", "note")


class Event(NamedTuple):
    """What the kernel did at one stop."""

    stop: int  # the cause of the stop
    after: int  # the instructions since the last event, if they were counted; locates a PAUSE
    check: int  # the `fingerprint` at the stop, by which a replay notices that it has diverged
    time: int  # in nanoseconds since the start
    waiting: bool  # whether the guest is blocked afterwards
    registers: bytes  # as they are afterwards
    effects: list[Effect]


def fingerprint(machine: Machine) -> int:
    """A checksum of the general registers."""
    return crc32(machine.general)


class System(ABC):
    """What answers the machine's stops: the kernel, or a replay of what the kernel once did."""

    def __init__(self, machine: Machine, console: Console) -> None:
        self.machine = machine
        self.console = console
        self.waiting = False  # whether the guest is blocked
        self.status: int | None = None  # the exit status as a shell gives it: 128 + n for a signal
        self.fatal_signal = 0
        self.finished = False

    @abstractmethod
    def serve(self, stop: int) -> Event | None:
        """Answer a stop; for WAIT, let some time pass first. Returns None if nothing happened."""

    @abstractmethod
    def now(self) -> int:
        """Nanoseconds since the start."""

    def limit(self, wanted: int) -> int:
        """In a counted run, how many of the `wanted` instructions may run before `serve`."""
        return wanted

    def close(self) -> None:
        """Release what is held on the host, such as open files."""
        return

    def apply(self, effect: Effect) -> None:
        """Carry out one of an event's effects."""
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
    """Applies recorded events in the kernel's place. A `quiet` replay leaves the console alone."""

    def __init__(
        self, machine: Machine, console: Console, events: Iterator[Event], quiet: bool = False
    ) -> None:
        super().__init__(machine, console)
        self.applied = 0  # how many events have been
        self.time = 0
        self.last_count = machine.count  # the instruction count at the last event
        self._events = events
        self._quiet = quiet
        self._fetch_next_event()

    def _fetch_next_event(self) -> None:
        self.next = next(self._events, None)
        if self.next is None and self.waiting:  # Nothing will ever wake the guest.
            self.finished = True
        if self._distance_to_pause() is not None and not self.machine.counting:
            self.machine.count_instructions(True)

    def _distance_to_pause(self) -> int | None:
        """How many instructions after the last event the replay has to pause the CPU.

        None if the CPU will stop by itself for the next event, as at a system call.
        """
        if self.next is None:
            return None if self.finished else TAIL
        return self.next.after if self.next.stop == PAUSE else None

    def now(self) -> int:
        return self.time

    def limit(self, wanted: int) -> int:
        distance = self._distance_to_pause()
        if distance is None:
            return wanted
        return min(wanted, self.last_count + distance - self.machine.count)

    def _discard_input(self) -> None:
        """Throw away what the terminal sends, but act on Ctrl-C and on a hang-up.

        The terminal answers the queries in the replayed output, and those answers must not be
        left for the shell.
        """
        console = self.console
        if not (console.terminals[STDIN] and console.terminals[STDOUT]):
            return
        if not console.keyboard_taken:
            console.take_keyboard()
        typed = console.read(4096)
        if typed == b"":
            console.signals.append("HUP")
        elif typed and any(key in typed for key in CTRL_C):
            console.signals.append("INT")

    def close(self) -> None:
        console = self.console
        if console.real_time and console.keyboard_taken:
            deadline = console.now() + LAST_ANSWERS_WAIT
            while console.now() < deadline:
                console.wait(deadline, reading=True, writing=None)
                self._discard_input()

    def _wait_until(self, time: int) -> None:
        """On a terminal, keep the pace of the recorded run. A signal may end the replay here."""
        console = self.console
        if self._quiet or not console.real_time:
            return
        self._discard_input()
        while console.terminals[STDOUT] and console.now() < time and not console.signals:
            console.wait(time, reading=console.keyboard_taken, writing=None)
            self._discard_input()
        while console.signals:
            name = console.signals.pop()
            if name not in ("WINCH", "CONT", "TSTP"):
                self.apply(("exit", status_after_signal(SIGNALS[name]), SIGNALS[name]))

    def serve(self, stop: int) -> Event | None:
        event, machine = self.next, self.machine
        if stop == PAUSE and self.limit(1):  # The next event is further on.
            self._wait_until(self.time)
            return None
        if event is None:
            self.finished = True
            return None
        was_finished = self.finished
        self._wait_until(event.time)
        if self.finished and not was_finished:
            return None
        has_fingerprint = stop not in (START, WAIT)
        if event.stop != stop or (has_fingerprint and event.check != fingerprint(machine)):
            raise RecordingError(f"the run departs from its recording at event {self.applied}")
        for effect in event.effects:
            if not (self._quiet and effect[0] in _CONSOLE_EFFECTS):
                self.apply(effect)
        machine.registers.cast("B")[:] = event.registers
        self.time = event.time
        self.waiting = event.waiting
        self.last_count = machine.count
        self.applied += 1
        self._fetch_next_event()
        return event
