"""The cap on what a guest may add to the host's disk."""

from __future__ import annotations

from harness.linux.files import Status
from harness.linux.numbers import Errno

NAME_BYTES = 4096  # the charge for each new file, folder or link


class Quota:
    """Counts how much longer the guest has made each file, holes included.

    Space that the guest frees again is given back, so it may save one file any number of times.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._used = 0
        self._new_names = 0
        self._growth: dict[tuple[int, int], int] = {}  # by `Status.identity`

    def resize(self, file: Status, new_size: int) -> None:
        """Call this before a file changes its size. It raises ENOSPC if that is over the cap."""
        old_growth = self._growth.get(file.identity, 0)
        new_growth = max(0, min(old_growth + new_size - file.size, new_size))
        self._charge(new_growth - old_growth)
        self._growth[file.identity] = new_growth

    def add_name(self) -> None:
        self._charge(NAME_BYTES)
        self._new_names += 1

    def remove_name(self, file: Status, *, is_open: bool) -> None:
        """The file's own space is given back only if it is closed and has no other name."""
        if self._new_names:
            self._new_names -= 1
            self._used -= NAME_BYTES
        if file.links == 1 and not is_open:
            self._used -= self._growth.pop(file.identity, 0)

    def _charge(self, size: int) -> None:
        if size > 0 and self._used + size > self._limit:
            limit = f"{self._limit / (1 << 20):g} MiB"
            note = f"the program may not write more than {limit} to disk; see --disk"
            raise Errno("ENOSPC", note)
        self._used += size
