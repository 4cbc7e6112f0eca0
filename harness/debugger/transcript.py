"""All that the program has written to its terminal, and the screen at any moment of that."""

from __future__ import annotations

import pickle
import threading
import zlib
from bisect import bisect_right
from operator import attrgetter
from typing import NamedTuple

from harness.console.screen import Screen

SCROLLBACK = 2000  # lines
CHAPTER_BYTES = 64 << 10  # the most output that going back has to draw again


class _Change(NamedTuple):
    moment: int
    what: bytes | tuple[int, int]  # output, or a new size


class _Chapter(NamedTuple):
    """A stretch of the transcript that has been put away."""

    moment: int  # of its first change
    packed: bytes  # the screen before it, and its changes


_moment = attrgetter("moment")


class Transcript:
    """The thread that runs the program adds to it. Another may read `screen` under `lock`."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.lock = threading.RLock()
        self.screen = Screen(*size, scrollback=SCROLLBACK)
        self.version = 0  # changes whenever the screen does
        self.has_output = False
        self._chapters: list[_Chapter] = []
        self._before = self.screen.save()  # the changes that follow
        self._changes: list[_Change] = []
        self._bytes = 0
        self._shown = (0, 0)  # a chapter, and how many of its changes

    def add(self, moment: int, what: bytes | tuple[int, int]) -> bytes:
        """Add output or a new size. Returns the terminal's answers to any questions in it."""
        with self.lock:
            if self._shown != (len(self._chapters), len(self._changes)):
                self.show(moment)
            if self._bytes >= CHAPTER_BYTES:
                packed = zlib.compress(pickle.dumps((self._before, self._changes)), 1)
                self._chapters.append(_Chapter(self._changes[0].moment, packed))
                self._before, self._changes, self._bytes = self.screen.save(), [], 0
            self._changes.append(_Change(moment, what))
            self._bytes += len(what) + 64  # A change costs time, however short it is.
            self._shown = len(self._chapters), len(self._changes)
            self.has_output |= isinstance(what, bytes)
            return self._draw(self._changes[-1:])

    def _draw(self, changes: list[_Change]) -> bytes:
        for _, what in changes:
            if isinstance(what, bytes):
                self.screen.feed(what)
            else:
                self.screen.resize(*what)
        self.version += 1
        return self.screen.replies()

    def _open(self, chapter: int) -> tuple[bytes, list[_Change]]:
        if chapter == len(self._chapters):
            return self._before, self._changes
        before, changes = pickle.loads(zlib.decompress(self._chapters[chapter].packed))
        return before, changes

    def show(self, moment: int) -> None:
        """Make the screen what it was at that moment."""
        with self.lock:
            chapter = len(self._chapters)
            if chapter and not (self._changes and self._changes[0].moment <= moment):
                chapter = max(0, bisect_right(self._chapters, moment, key=_moment) - 1)
            before, changes = self._open(chapter)
            count, drawn = bisect_right(changes, moment, key=_moment), self._shown[1]
            if (chapter, count) == self._shown:
                return
            if chapter != self._shown[0] or count < drawn:
                self.screen.restore(before)
                drawn = 0
            self._draw(changes[drawn:count])
            self._shown = chapter, count

    def forget_after(self, moment: int) -> None:
        with self.lock:
            self.show(moment)
            chapter, count = self._shown
            self._before, changes = self._open(chapter)
            self._changes = changes[:count]
            self._bytes = sum(len(change.what) for change in self._changes)
            del self._chapters[chapter:]
