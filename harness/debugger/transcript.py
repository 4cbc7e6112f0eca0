"""All that the program has written to its terminal, and the screen at any moment of that.

The transcript is a list of changes, each with its moment. It is cut into *chapters*, which begin
with a saved screen. To show an earlier moment, only that moment's chapter has to be drawn again.
"""

from __future__ import annotations

import math
import pickle
import threading
import zlib
from bisect import bisect_right
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from harness.console.screen import Screen

SCROLLBACK = 2000  # lines
CHAPTER_BYTES = 64 << 10  # the most output that going back has to draw again
BYTES_PER_CHANGE = 8  # A change counts as this many bytes of a chapter, beside its output.
ESCAPE = 0x1B
LONGEST_QUERY = 8  # bytes after the ESC of a sequence that the terminal must answer

Size = tuple[int, int]  # columns and rows
_Change = tuple[int, bytes | Size]  # a moment, and output or a new size

_moment_of = itemgetter(0)  # for a change or a chapter


class _Chapter(NamedTuple):
    """A finished chapter, compressed."""

    moment: int  # of its first change
    packed: bytes  # the screen before it, and its changes


class _Position(NamedTuple):
    chapter: int
    changes: int  # how many of that chapter's changes


class Transcript:
    """The thread that runs the program adds to it. Another may use `show`, and may read `screen`
    while it holds `lock`."""

    def __init__(self, size: Size) -> None:
        self.lock = threading.RLock()
        self.screen = Screen(*size, scrollback=SCROLLBACK)
        self.version = 0  # changes whenever the screen does
        self.has_output = False
        self._chapters: list[_Chapter] = []
        # The chapter that is still being written: the screen before it, its changes and its size.
        self._screen_before = self.screen.save()
        self._changes: list[_Change] = []
        self._bytes = 0
        self._query_bytes_left = 0  # how many more bytes may belong to the last escape sequence
        self._shown = _Position(0, 0)

    def add_output(self, moment: int, data: bytes) -> bytes:
        """Add what the program wrote. Returns the terminal's answers to any queries in it.

        Plain text is not drawn until `show` is called. Adding it needs no lock, since it is only
        an append to a list.
        """
        if self._bytes >= CHAPTER_BYTES:
            self._finish_chapter()
        self.has_output = True
        self._bytes += len(data) + BYTES_PER_CHANGE
        if ESCAPE not in data and self._query_bytes_left <= 0:
            self._changes.append((moment, data))
            return b""
        # A query may be split over several writes.
        if ESCAPE in data:
            self._query_bytes_left = LONGEST_QUERY + data.rindex(ESCAPE)
        self._query_bytes_left -= len(data)
        with self.lock:
            self.show()  # Any answers up to here have been given already.
            self._changes.append((moment, data))
            return self.show()

    def add_resize(self, moment: int, size: Size) -> None:
        self._changes.append((moment, size))
        self._bytes += BYTES_PER_CHANGE

    def _finish_chapter(self) -> None:
        with self.lock:
            self.show()
            packed = zlib.compress(pickle.dumps((self._screen_before, self._changes)), level=1)
            self._chapters.append(_Chapter(_moment_of(self._changes[0]), packed))
            self._screen_before, self._changes, self._bytes = self.screen.save(), [], 0
            self._shown = _Position(len(self._chapters), 0)

    def _open_chapter(self, chapter: int) -> tuple[bytes, list[_Change]]:
        """The screen before a chapter, and its changes."""
        if chapter == len(self._chapters):
            return self._screen_before, self._changes
        screen_before, changes = pickle.loads(zlib.decompress(self._chapters[chapter].packed))
        return screen_before, changes

    def _chapter_at(self, moment: float) -> int:
        if not self._chapters or (self._changes and _moment_of(self._changes[0]) <= moment):
            return len(self._chapters)
        return max(0, bisect_right(self._chapters, moment, key=_moment_of) - 1)

    def show(self, moment: float = math.inf) -> bytes:
        """Make the screen what it was at a moment, by default the latest.

        Returns the terminal's answers to any queries in what had to be drawn.
        """
        with self.lock:
            chapter = self._chapter_at(moment)
            screen_before, changes = self._open_chapter(chapter)
            wanted = _Position(chapter, bisect_right(changes, moment, key=_moment_of))
            if wanted == self._shown:
                return b""
            drawn = self._shown.changes
            if chapter != self._shown.chapter or wanted.changes < drawn:
                self.screen.restore(screen_before)
                drawn = 0
            self._shown = wanted
            self._draw([what for _, what in changes[drawn : wanted.changes]])
            return self.screen.replies()

    def _draw(self, changes: list[Any]) -> None:
        """Adjacent pieces of output are drawn in one go. Of adjacent sizes, the last counts."""
        for kind, adjacent in groupby(changes, key=type):
            if kind is bytes:
                self.screen.feed(b"".join(adjacent))
            else:
                *_, size = adjacent
                self.screen.resize(*size)
        self.version += 1

    def forget_after(self, moment: int) -> None:
        """Drop what came later, since an edit has changed the course of the run."""
        with self.lock:
            self.show(moment)
            self._screen_before, changes = self._open_chapter(self._shown.chapter)
            self._changes = changes[: self._shown.changes]
            self._bytes = sum(len(what) + BYTES_PER_CHANGE for _, what in self._changes)
            del self._chapters[self._shown.chapter :]
