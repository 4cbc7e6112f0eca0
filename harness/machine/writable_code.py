"""Notices writes to code that has been translated.

A page that is both writable and executable is write-protected once code on it has run. Most such
pages are never written again. One that is becomes *volatile*: it is writable once more, and from
then on each of its blocks checks its own bytes before it runs.
"""

from __future__ import annotations

from collections.abc import Iterable

from harness.binary.elf import PAGE
from harness.machine.paging import Paging


class WritableCode:
    def __init__(self, paging: Paging) -> None:
        self._paging = paging
        self.protected: set[int] = set()
        self.volatile: set[int] = set()
        self.unprotected: set[int] = set()  # pages whose code is being translated

    def protect(self) -> None:
        """Call when Unicorn has finished translating."""
        self._paging.set_writable(self.unprotected, False)
        self.protected |= self.unprotected
        self.unprotected = set()

    def written(self, pages: Iterable[int]) -> bool:
        """Whether these pages held translated code, which is now stale."""
        hit = self.protected.intersection(pages)
        if hit:
            self._paging.set_writable(hit, True)
            self.protected -= hit
            self.volatile |= hit
        return bool(hit)

    def forget(self) -> None:
        """Call before executable memory is rearranged."""
        self.written(self.protected)
        self.volatile, self.unprotected = set(), set()


def pages_of(address: int, size: int) -> range:
    return range(address & -PAGE, address + max(size, 1), PAGE)
