"""All that the program has written to its terminal, and the screen at any moment of that."""

from __future__ import annotations

import math
import pickle
import threading
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, cast

from harness.console.screen import Screen

SCROLLBACK = 2000  # lines
CHAPTER_BYTES = 64 << 10  # the most output that going back has to draw again


ESCAPE, TAIL = b"\x1b", 8  # A question to the terminal may be split over writes, and is short.
COST_OF_CHANGE = 8  # beside its bytes

_Change = tuple[int, bytes | tuple[int, int]]  # a moment, and output or a new size


class _Chapter(NamedTuple):
    """A stretch of the transcript that has been put away."""

    moment: int  # of its first change
    packed: bytes  # the screen before it, and its changes


_moment = itemgetter(0)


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
        self._tail = b""  # of the output
        self._shown = (0, 0)  # a chapter, and how many of its changes

    def add(self, moment: int, what: bytes | tuple[int, int]) -> bytes:
        """Add output or a new size. Returns the terminal's answers to any questions in it.

        Plain text is not drawn until the screen is asked to `show` it.
        """
        with self.lock:
            if self._bytes >= CHAPTER_BYTES:
                self.show()
                packed = zlib.compress(pickle.dumps((self._before, self._changes)), 1)
                self._chapters.append(_Chapter(self._changes[0][0], packed))
                self._before, self._changes, self._bytes = self.screen.save(), [], 0
                self._shown = len(self._chapters), 0
            may_ask = False
            if isinstance(what, bytes):
                may_ask = ESCAPE in what or ESCAPE in self._tail
                self.has_output, self._tail = True, (self._tail + what[-TAIL:])[-TAIL:]
            if may_ask:
                self.show()
            self._changes.append((moment, what))
            self._bytes += len(what) + COST_OF_CHANGE
            return self.show() if may_ask else b""

    def _draw(self, changes: list[_Change]) -> bytes:
        for kind, run in groupby((what for _, what in changes), key=type):
            if kind is bytes:
                self.screen.feed(b"".join(cast("Iterator[bytes]", run)))
            else:
                self.screen.resize(*[*run][-1])
        self.version += 1
        return self.screen.replies()

    def _open(self, chapter: int) -> tuple[bytes, list[_Change]]:
        if chapter == len(self._chapters):
            return self._before, self._changes
        before, changes = pickle.loads(zlib.decompress(self._chapters[chapter].packed))
        return before, changes

    def show(self, moment: float = math.inf) -> bytes:
        """Make the screen what it was at a moment, by default the latest. Returns its answers."""
        with self.lock:
            chapter = len(self._chapters)
            if chapter and not (self._changes and self._changes[0][0] <= moment):
                chapter = max(0, bisect_right(self._chapters, moment, key=_moment) - 1)
            before, changes = self._open(chapter)
            count, drawn = bisect_right(changes, moment, key=_moment), self._shown[1]
            if (chapter, count) == self._shown:
                return b""
            if chapter != self._shown[0] or count < drawn:
                self.screen.restore(before)
                drawn = 0
            self._shown = chapter, count
            return self._draw(changes[drawn:count])

    def forget_after(self, moment: int) -> None:
        with self.lock:
            self.show(moment)
            chapter, count = self._shown
            self._before, changes = self._open(chapter)
            self._changes = changes[:count]
            self._bytes = sum(len(what) for _, what in self._changes)
            del self._chapters[chapter:]
