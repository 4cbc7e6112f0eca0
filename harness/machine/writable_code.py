"""Notices writes to code that has been translated.

A page that is both writable and executable passes through up to three states:

1. Until code on it is run, the page tables call it data. Unicorn's stores to an executable page
   are slow, and with `ld -N` all of a program's data is executable.
2. Once code on it has run, it is *protected* from writing. Most are never written again.
3. A write to it makes it *volatile*. It is writable once more, and from then on each of its blocks
   checks its own bytes before it runs (`rewrite/volatile.py`).
"""

from __future__ import annotations

from collections.abc import Iterable

from harness.binary.elf import PAGE
from harness.machine.paging import CHUNK_SHIFT, NO_EXECUTE, WRITABLE, Paging


class WritableCode:
    def __init__(self, paging: Paging) -> None:
        self._paging = paging
        self.executable: set[int] = set()  # the pages that have left the first state
        #: By the number of a chunk: the addresses from its first such page to its last.
        self.spans: dict[int, range] = {}
        self.being_translated: set[int] = set()  # to be protected when that is done
        self.protected: set[int] = set()
        self.volatile: set[int] = set()

    def make_executable(self, page: int) -> None:
        self._paging.change_bit([page], NO_EXECUTE, is_set=False)
        self.executable.add(page)
        span = self.spans.get(page >> CHUNK_SHIFT, range(page, page))
        self.spans[page >> CHUNK_SHIFT] = range(min(span.start, page), max(span.stop, page + PAGE))

    def protect(self) -> None:
        """Call this when Unicorn has finished translating."""
        self._paging.change_bit(self.being_translated, WRITABLE, is_set=False)
        self.protected |= self.being_translated
        self.being_translated = set()

    def note_write(self, pages: Iterable[int]) -> bool:
        """Returns whether any of these pages was protected. Its translations are then stale."""
        hit = self.protected.intersection(pages)
        if hit:
            self._paging.change_bit(hit, WRITABLE, is_set=True)
            self.protected -= hit
            self.volatile |= hit
        return bool(hit)

    def forget(self) -> None:
        """Put every page back in the first state, before executable memory is rearranged."""
        self.note_write(self.protected)
        if self.executable:
            self._paging.change_bit(self.executable, NO_EXECUTE, is_set=True)
        self.executable, self.spans = set(), {}
        self.volatile, self.being_translated = set(), set()
