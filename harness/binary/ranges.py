"""Sets of addresses."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator

Extent = tuple[int, int]  # a start address, and the address after the end


class Ranges:
    """A set of addresses, given as extents. Extents that touch or overlap become one range."""

    def __init__(self, extents: Iterable[Extent]) -> None:
        self.ranges: list[range] = []
        for start, end in sorted(extents):
            if self.ranges and start <= self.ranges[-1].stop:
                previous = self.ranges.pop()
                start, end = previous.start, max(previous.stop, end)
            self.ranges.append(range(start, end))
        self._starts = [each.start for each in self.ranges]

    def around(self, address: int) -> range | None:
        """The range that holds an address."""
        index = bisect_right(self._starts, address) - 1
        return self.ranges[index] if index >= 0 and address < self.ranges[index].stop else None

    def __contains__(self, address: int) -> bool:
        return self.around(address) is not None

    def gaps(self, start: int, end: int) -> Iterator[Extent]:
        """The parts of an extent that are not in this set."""
        for each in self.ranges:
            if each.start < end and start < each.stop:
                if start < each.start:
                    yield start, each.start
                start = each.stop
        if start < end:
            yield start, end
