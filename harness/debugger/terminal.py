"""The console of a program under the debugger.

Its clock stands still while the program is stopped. What is written to it is dropped here: the
debugger takes the output from the run's events, and shows it through the transcript.
"""

from __future__ import annotations

import threading
import time
from collections import deque

from harness.console.base import SECOND, Console

LONGEST_WAIT = 0.05  # seconds, so that the user can pause a program that is waiting


class Terminal(Console):
    """A console that one thread runs the program on, while another may `type` and `resize`.

    With `given`, standard input is a pipe that holds those bytes, and not the keyboard.
    """

    hosted = False

    def __init__(self, size: tuple[int, int], given: bytes | None = None) -> None:
        super().__init__()
        self.terminals = (given is None, True, True)
        self.epoch = time.time_ns()
        self._has_waited = False  # or polled, since the clock was started
        self._size, self._given = size, given
        self.input_position = 0  # in the given bytes
        self._typed: deque[int] = deque()
        self._woken = threading.Event()
        self._elapsed = 0  # nanoseconds, up to the last `stop_clock`
        self._started: int | None = None  # the host's time at `start_clock`; None while stopped

    # For the debugger

    @property
    def wants_keys(self) -> bool:
        """Whether the program reads the keyboard, and is not just computing."""
        return self.keyboard_taken and self._has_waited

    def start_clock(self) -> None:
        self._started, self._has_waited = time.monotonic_ns(), False

    def stop_clock(self) -> None:
        self._elapsed, self._started = self.now(), None

    def type(self, data: bytes) -> None:
        self._typed.extend(data)
        self._woken.set()

    def resize(self, size: tuple[int, int]) -> None:
        if size != self._size:
            self._size = size
            self.signals.append("WINCH")

    # For the kernel

    def now(self) -> int:
        started = self._started
        return self._elapsed + (0 if started is None else time.monotonic_ns() - started)

    def size(self) -> tuple[int, int]:
        return self._size

    def readable(self) -> bool:
        return self._given is not None or bool(self._typed)

    def read(self, limit: int) -> bytes | None:
        if self._given is None:
            count = min(limit, len(self._typed))
            return bytes(self._typed.popleft() for _ in range(count)) if count else None
        data = self._given[self.input_position : self.input_position + limit]
        self.input_position += len(data)
        return data

    def write(self, stream: int, data: bytes, block: bool = True) -> int:
        return len(data)

    def wait(self, deadline: int | None, reading: bool, writing: int | None) -> None:
        self._has_waited = True
        self._woken.clear()
        is_ready = self.signals or writing is not None or (reading and self.readable())
        if not is_ready:
            left = LONGEST_WAIT if deadline is None else (deadline - self.now()) / SECOND
            self._woken.wait(min(left, LONGEST_WAIT))

    def polled(self) -> None:
        self._has_waited = True

    def suspend(self) -> None:
        """There is no shell to return to, so the program goes on."""
        self.signals.append("CONT")
