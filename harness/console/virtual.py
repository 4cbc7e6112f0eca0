"""Consoles on a virtual clock, which moves only when the guest waits, so every run is the same."""

from __future__ import annotations

import re
import sys
from collections import deque
from typing import TYPE_CHECKING

from harness.console.base import FRAME, SECOND, STDERR, STDOUT, Console
from harness.errors import UsageError

if TYPE_CHECKING:
    from harness.console.screen import Screen

POLL_COST = 10_000  # nanoseconds; without it, a guest that spins on the clock would never end
EPOCH = 946_684_800 * SECOND  # 2000-01-01
MAX_COLUMNS, MAX_ROWS = 4096, 1024
MAX_UNDRAWN = 1 << 20

#: What a program may ask a terminal: its status, the cursor's position, or its kind.
_QUERY = re.compile(rb"\x1b\[(?:5n|6n|0?c)")
_STATUS_QUERY, _STATUS_OK = b"\x1b[5n", b"\x1b[0n"
_LONGEST_QUERY = len(_STATUS_QUERY)


class VirtualConsole(Console):
    """Pipes: standard input is given beforehand, and what is written is kept."""

    hosted = real_time = False
    epoch = EPOCH

    def __init__(self) -> None:
        super().__init__()
        self.time = 0
        self.input = bytearray()
        self.written = {STDOUT: bytearray(), STDERR: bytearray()}

    def now(self) -> int:
        return self.time

    def advance(self, nanoseconds: int) -> None:
        self.time += nanoseconds

    def polled(self) -> None:
        self.time += POLL_COST

    def size(self) -> tuple[int, int]:
        return 0, 0

    def readable(self) -> bool:
        return True

    def read(self, limit: int) -> bytes | None:
        data = bytes(self.input[:limit])
        del self.input[:limit]
        return data

    def write(self, stream: int, data: bytes, block: bool = True) -> int:
        self.written[stream] += data
        return len(data)

    def wait(self, deadline: int | None, reading: bool, writing: int | None) -> None:
        self.time = self.time + FRAME if deadline is None else max(self.time, deadline)


class ScriptConsole(VirtualConsole):
    """A terminal in memory, at which a script types one key a frame."""

    terminals = (True, True, True)

    def __init__(self, size: tuple[int, int], keep_output: bool = True) -> None:
        super().__init__()
        self._size = _checked_size(size)
        self.script: deque[bytes] = deque()
        self.output = bytearray()
        self.notes: list[str] = []
        self.keyboard_taken = True
        self._keep_output = keep_output
        self._next_key_frame = 0
        self._screen: Screen | None = None
        self._undrawn = bytearray()  # output that is fed to the screen when someone looks
        self._tail = b""  # the last output, in which a query may have begun

    @property
    def screen(self) -> Screen:
        if self._screen is None:
            from harness.console.screen import Screen

            self._screen = Screen(*self._size)
        self._screen.feed(bytes(self._undrawn))
        self._undrawn.clear()
        return self._screen

    def size(self) -> tuple[int, int]:
        return self._size

    def resized(self, columns: int, rows: int) -> None:
        if columns and rows:  # A run that was recorded between pipes has the size 0x0.
            self.resize(columns, rows)

    def resize(self, columns: int, rows: int) -> None:
        if (columns, rows) != self._size:
            self.screen.resize(*_checked_size((columns, rows)))
            self._size = columns, rows

    def readable(self) -> bool:
        """A frame's key arrives when the guest first polls or waits, and so after its set-up."""
        frame = self.time // FRAME
        if self.script and frame >= self._next_key_frame:
            self.input += self.script.popleft()
            self._next_key_frame = frame + 1
        return bool(self.input)

    def read(self, limit: int) -> bytes | None:
        return super().read(limit) if self.readable() else None

    def write(self, stream: int, data: bytes, block: bool = True) -> int:
        shown = data.replace(b"\n", b"\r\n") if self.newlines else data
        if self._keep_output:
            self.output += shown
        self._answer_queries(shown)
        if len(self._undrawn) > MAX_UNDRAWN:
            self.screen.replies()  # This draws it, and drops the answers that were given.
        return len(data)

    def _answer_queries(self, data: bytes) -> None:
        """Keep output for the screen, and put the answer to each query in it into the input."""
        text, start = self._tail + data, len(self._tail)
        for query in _QUERY.finditer(text):
            if query.end() <= start:
                continue
            if query[0] == _STATUS_QUERY:  # Games ask this in every frame, and it needs no screen.
                self.input += _STATUS_OK
                continue
            self._undrawn += text[start : query.end()]
            start = query.end()
            self.input += self.screen.replies().replace(_STATUS_OK, b"")
        self._undrawn += text[start:]
        self._tail = text[1 - _LONGEST_QUERY :]

    def note(self, text: str) -> None:
        self.notes.append(text)
        print(f"harness: {text}", file=sys.stderr)

    def wait(self, deadline: int | None, reading: bool, writing: int | None) -> None:
        if not (self.signals or (reading and self.readable())):
            frame_end = (self.time // FRAME + 1) * FRAME
            self.time = max(self.time, frame_end if deadline is None else min(deadline, frame_end))


def _checked_size(size: tuple[int, int]) -> tuple[int, int]:
    columns, rows = size
    if not (0 < columns <= MAX_COLUMNS and 0 < rows <= MAX_ROWS):
        raise UsageError(f"a terminal is 1x1 to {MAX_COLUMNS}x{MAX_ROWS}, not {columns}x{rows}")
    return columns, rows
