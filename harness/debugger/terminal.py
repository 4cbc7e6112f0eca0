"""The console of a program under the debugger. Its clock stands still while the program is
stopped. What is written to it is shown from the transcript, and never reaches a real terminal."""

from __future__ import annotations

import threading
import time
from collections import deque

from harness.console.base import SECOND, Console

LONGEST_WAIT = 0.05  # seconds


class Terminal(Console):
    """The program runs in one thread, and another may `type` and `resize`.

    With `given`, standard input is a pipe that holds those bytes, and not the keyboard.
    """

    hosted = False

    def __init__(self, size: tuple[int, int], given: bytes | None = None) -> None:
        super().__init__()
        self.terminals = (given is None, True, True)
        self.epoch = time.time_ns()
        self._has_looked = False  # for a key or at the time, since the clock was started
        self._size, self._given = size, given
        self.position = 0  # in the given bytes
        self._typed: deque[int] = deque()
        self._woken = threading.Event()
        self._elapsed = 0
        self._started: int | None = None

    # For the debugger

    @property
    def wants_keys(self) -> bool:
        """Whether the program reads the keyboard, and is not just computing."""
        return self.keyboard_taken and self._has_looked

    def start_clock(self) -> None:
        self._started, self._has_looked = time.monotonic_ns(), False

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
            return bytes(self._typed.popleft() for _ in range(min(limit, len(self._typed)))) or None
        data = self._given[self.position : self.position + limit]
        self.position += len(data)
        return data

    def write(self, stream: int, data: bytes, block: bool = True) -> int:
        return len(data)

    def wait(self, deadline: int | None, reading: bool, writing: int | None) -> None:
        self._has_looked = True
        self._woken.clear()
        if not (self.signals or writing is not None or (reading and self.readable())):
            left = LONGEST_WAIT if deadline is None else (deadline - self.now()) / SECOND
            self._woken.wait(min(left, LONGEST_WAIT))

    def polled(self) -> None:
        self._has_looked = True

    def suspend(self) -> None:
        """There is no shell to return to, so the program goes on."""
        self.signals.append("CONT")
