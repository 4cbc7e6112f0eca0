"""The blocks that `Program.allocate` hands out, and the fences between them."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from harness.binary.elf import PAGE, READ, WRITE
from harness.linux.start import page_up
from harness.machine.memory import Memory
from harness.testing.addresses import FENCED_END, HEAP_START
from harness.testing.blocks import describe_outside, first_difference, round_down
from harness.testing.buffers import FENCE_BYTES, REGION_NAME
from harness.testing.interrupts import InterruptsHeld
from harness.testing.junk import Junk

#: The first blocks, and all large ones, are *guarded*: each ends at a page's edge, with unmapped
#: memory after it. A guarded block slows every later change of the address space, so the other
#: blocks are *packed* side by side, with only a fence between them.
GUARDED_BLOCKS = 256
LARGE_BLOCK = 1 << 20  # bytes
#: With up to this many blocks, comparing all the fences is quicker than finding the written pages.
FEW_BLOCKS = 16
CACHE_LINE = 64
SMALLEST_GAP, LARGEST_GAP = 4 * PAGE, 16 << 20  # unmapped, around a guarded block
PACKED_FENCE = 32  # bytes, at least, between two packed blocks
PACKED_ALIGNMENT = 16  # at least
GROWTH = 256 << 10  # how much is mapped for packed blocks at a time


class HeapState(NamedTuple):
    """What a snapshot keeps of the heap, apart from its memory."""

    starts: array[int]
    ends: array[int]
    top: int
    packing: bool


class Heap:
    """The allocated blocks. Every mapped byte that is in no block is a fence, and holds junk."""

    def __init__(self, memory: Memory, junk: Junk) -> None:
        self._memory, self._junk = memory, junk
        self.starts, self.ends = array("Q"), array("Q")  # of the blocks, in ascending order
        self.top = HEAP_START  # the end of what is mapped
        self._packing = False  # whether the last block is a packed one
        self._unchecked_pages: set[int] = set()  # written since their fences were checked
        # While there are few blocks: a live view of each fence, and the junk that it should hold.
        self._fence_views: list[tuple[memoryview, bytes]] | None = None
        self._allocating = False

    def save(self) -> HeapState:
        return HeapState(self.starts[:], self.ends[:], self.top, self._packing)

    def restore(self, state: HeapState) -> None:
        self.starts, self.ends = state.starts[:], state.ends[:]
        self.top, self._packing = state.top, state.packing
        self._fence_views = None
        self._unchecked_pages.clear()

    def allocate(self, data: bytes, align: int | None) -> int:
        """Make a block that holds `data`, and return its address."""
        if self._on_guest_write not in self._memory.dirty_listeners:
            self._memory.dirty_listeners.append(self._on_guest_write)
            self._memory.write_listeners.append(self._on_python_write)
        self._fence_views = None
        self._allocating = True
        try:
            if len(self.starts) < GUARDED_BLOCKS or len(data) >= LARGE_BLOCK:
                start = self._make_guarded_room(len(data), align or 1)
            else:
                start = self._make_packed_room(len(data), align)
            self._record(start, start + len(data))
            self._memory.store(start, data)
        finally:
            self._allocating = False
        return start

    def _record(self, start: int, end: int) -> None:
        # If Ctrl-C came between the two appends last time, `ends` has an entry too many.
        del self.ends[len(self.starts) :]
        self.ends.append(end)
        self.starts.append(start)

    def _make_guarded_room(self, size: int, align: int) -> int:
        gap = min(max(page_up(size), SMALLEST_GAP), LARGEST_GAP)
        mapped = page_up(size + align + FENCE_BYTES)
        self._map(self.top + gap, mapped)
        start = round_down(self.top - size, align)
        self.top += gap
        self._packing = False
        return start

    def _make_packed_room(self, size: int, align: int | None) -> int:
        if align is None:
            # As for a guarded block, it is the largest power of two that divides the size.
            align = min(size & -size, CACHE_LINE)
        align = max(align, PACKED_ALIGNMENT)
        previous_end = self.ends[-1] if self._packing else self.top
        start = round_down(previous_end + PACKED_FENCE + align - 1, align)
        if start + size + PACKED_FENCE > self.top:
            self._map(self.top, page_up(size) + GROWTH)
        self._packing = True
        return start

    def _map(self, start: int, size: int) -> None:
        with InterruptsHeld():
            self._memory.map(start, start + size, READ | WRITE, REGION_NAME)
            self._memory.store(start, self._junk.at(start, size))
            self.top = start + size

    # Checking the fences

    def _on_guest_write(self, pages: list[int]) -> None:
        self._unchecked_pages.update(page for page in pages if HEAP_START <= page < FENCED_END)

    def _on_python_write(self, address: int, size: int) -> None:
        if HEAP_START <= address < FENCED_END and not self._allocating:
            self._unchecked_pages.update(range(address & -PAGE, address + size, PAGE))

    def first_bad_write(self) -> int | None:
        """The address of a byte in a fence that has been changed, if there is one."""
        if len(self.starts) <= FEW_BLOCKS and self._all_fences_are_intact():
            return None
        self._memory.collect_dirty(HEAP_START, self.top)
        for page in sorted(self._unchecked_pages):
            if damaged := next(self._damaged_addresses(page), None):
                return damaged
        self._unchecked_pages.clear()
        return None

    def _all_fences_are_intact(self) -> bool:
        if self._fence_views is None:
            self._fence_views = list(self._view_fences())
        for view, junk in self._fence_views:  # noqa: SIM110 - `all` is slower, and this is per call
            if view.tobytes() != junk:
                return False
        return True

    def _view_fences(self) -> Iterator[tuple[memoryview, bytes]]:
        """The fences, a page at a time, since a view may not be able to span two pages."""
        for region in self._memory.overlapping(HEAP_START, self.top):
            for start, end in self.fences(region.start, region.end):
                for page in range(round_down(start, PAGE), end, PAGE):
                    low, high = max(start, page), min(end, page + PAGE)
                    yield self._memory.view(low, high - low), self._junk.at(low, high - low)

    def repair_fences(self) -> None:
        """Put the junk back in broken fences, so that the next call is not blamed for them."""
        self._memory.collect_dirty(HEAP_START, self.top)
        for page in list(self._unchecked_pages):
            if any(self._damaged_addresses(page)):
                for start, end in self.fences(page, page + PAGE):
                    self._memory.store(start, self._junk.at(start, end - start))
        self._unchecked_pages.clear()

    def _damaged_addresses(self, page: int) -> Iterator[int]:
        """For each fence in this page that has been changed, its first changed byte."""
        if not self._memory.reach(page, 1):
            return
        actual, junk = self._memory.read(page, PAGE), self._junk.at(page, PAGE)
        for start, end in self.fences(page, page + PAGE):
            span = slice(start - page, end - page)
            if actual[span] != junk[span]:
                yield start + first_difference(actual[span], junk[span])

    def fences(self, low: int, high: int) -> Iterator[tuple[int, int]]:
        """The start and end of each part of this range that is in no block."""
        index = bisect_right(self.ends, low)
        while low < high:
            start = min(self.starts[index], high) if index < len(self.starts) else high
            if low < start:
                yield low, start
            low = self.ends[index] if start < high else high
            index += 1

    def holds(self, address: int) -> bool:
        """Whether the address is in a block."""
        index = bisect_right(self.starts, address) - 1
        return index >= 0 and address < self.ends[index]

    def describe(self, address: int) -> str | None:
        """Where an address describe_outside every block lies, in words."""
        if not self.starts or not HEAP_START <= address < self.top + LARGEST_GAP:
            return None
        after = bisect_right(self.starts, address)
        neighbours = range(max(after - 1, 0), min(after + 1, len(self.starts)))

        def distance_to(index: int) -> int:
            return max(self.starts[index] - address, address - self.ends[index] + 1)

        index = min(neighbours, key=distance_to)
        start, end = self.starts[index], self.ends[index]
        return describe_outside(
            address - start, end - start, f"block {index + 1:,} from allocate()"
        )
