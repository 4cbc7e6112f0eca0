"""The cap on what a guest may add to the host's disk."""

from __future__ import annotations

from harness.linux.files import Status
from harness.linux.numbers import Errno

NAME_BYTES = 4096  # what each new file, folder or link counts for


class Quota:
    """Counts how much longer the guest has made each file, holes included.

    What it removes or cuts short again is given back, so saving one file many times is no burden.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._used = 0
        self._names = 0
        self._grown: dict[tuple[int, int], int] = {}  # by device and inode

    def resize(self, file: Status, size: int) -> None:
        """Call this before a file gets a new size. It raises ENOSPC if that is too much."""
        key = file.device, file.inode
        old = self._grown.get(key, 0)
        new = min(max(old + size - file.size, 0), size)
        self._take(new - old)
        self._grown[key] = new

    def add_name(self) -> None:
        self._take(NAME_BYTES)
        self._names += 1

    def remove_name(self, file: Status, is_open: bool) -> None:
        """An open file keeps its space, and so does one that has another name."""
        if self._names:
            self._names -= 1
            self._used -= NAME_BYTES
        if file.links == 1 and not is_open:
            self._used -= self._grown.pop((file.device, file.inode), 0)

    def _take(self, size: int) -> None:
        if size > 0 and self._used + size > self._limit:
            limit = f"{self._limit / (1 << 20):g} MiB"
            raise Errno(
                "ENOSPC", f"the program may not write more than {limit} to disk; see --disk"
            )
        self._used += size
