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
from harness.testing.blocks import first_difference, outside
from harness.testing.buffers import FENCE_BYTES, REGION_NAME
from harness.testing.interrupts import InterruptsHeld
from harness.testing.junk import Junk

#: The first blocks, and all large ones, end at a page's edge with unmapped memory after it.
#: Each such block slows every later change of the address space, so the others are packed.
GUARDED_BLOCKS, LARGE_BLOCK = 256, 1 << 20
SMALLEST_GAP, LARGEST_GAP = 4 * PAGE, 16 << 20  # unmapped, around a guarded block
PACKED_FENCE = 32  # bytes, at least, between two packed blocks
PACKED_ALIGNMENT = 16  # at least
GROWTH = 256 << 10  # how much is mapped for packed blocks at a time


class HeapState(NamedTuple):
    starts: array[int]
    ends: array[int]
    top: int
    packing: bool


class Heap:
    """Every mapped byte that is in no block is a fence, and holds the junk for its address."""

    def __init__(self, memory: Memory, junk: Junk) -> None:
        self._memory, self._junk = memory, junk
        self.starts, self.ends = array("Q"), array("Q")  # of the blocks, in ascending order
        self.top = HEAP_START  # the end of what is mapped
        self._packing = False  # whether the last block is a packed one
        self._written: set[int] = set()  # pages whose fences have not been checked since
        self._allocating = False

    def save(self) -> HeapState:
        return HeapState(self.starts[:], self.ends[:], self.top, self._packing)

    def restore(self, state: HeapState) -> None:
        self.starts, self.ends = state.starts[:], state.ends[:]
        self.top, self._packing = state.top, state.packing
        self._written.clear()

    def allocate(self, data: bytes, align: int | None) -> int:
        if self._on_dirty not in self._memory.dirty_listeners:
            self._memory.dirty_listeners.append(self._on_dirty)
            self._memory.write_listeners.append(self._on_store)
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
        del self.ends[len(self.starts) :]  # in case Ctrl-C came between these two lines last time
        self.ends.append(end)
        self.starts.append(start)

    def _make_guarded_room(self, size: int, align: int) -> int:
        gap = min(max(page_up(size), SMALLEST_GAP), LARGEST_GAP)
        mapped = page_up(size + align + FENCE_BYTES)
        self._map(self.top + gap, mapped)
        start = self.top - size & -align
        self.top += gap
        self._packing = False
        return start

    def _make_packed_room(self, size: int, align: int | None) -> int:
        """A packed block is aligned as far as a guarded one would be, up to a cache line."""
        align = max(align or min(size & -size, 64), PACKED_ALIGNMENT)
        after = self.ends[-1] if self._packing else self.top
        start = after + PACKED_FENCE + align - 1 & -align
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

    def _on_dirty(self, pages: list[int]) -> None:
        self._written.update(page for page in pages if HEAP_START <= page < FENCED_END)

    def _on_store(self, address: int, size: int) -> None:
        if HEAP_START <= address < FENCED_END and not self._allocating:
            self._written.update(range(address & -PAGE, address + size, PAGE))

    def first_bad_write(self) -> int | None:
        """An address in a fence that has been written since this was last asked."""
        self._memory.collect_dirty(HEAP_START, self.top)
        for page in sorted(self._written):
            if damaged := next(self._damage(page), None):
                return damaged
        self._written.clear()
        return None

    def mend(self) -> None:
        """Put the junk back in broken fences, so that the next call is not blamed for them."""
        self._memory.collect_dirty(HEAP_START, self.top)
        for page in list(self._written):
            if any(self._damage(page)):
                for start, end in self.fences(page, page + PAGE):
                    self._memory.store(start, self._junk.at(start, end - start))
        self._written.clear()

    def _damage(self, page: int) -> Iterator[int]:
        if not self._memory.reach(page, 1):
            return
        actual, junk = self._memory.read(page, PAGE), self._junk.at(page, PAGE)
        for start, end in self.fences(page, page + PAGE):
            span = slice(start - page, end - page)
            if actual[span] != junk[span]:
                yield start + first_difference(actual[span], junk[span])

    def fences(self, low: int, high: int) -> Iterator[tuple[int, int]]:
        """The parts of this range that are in no block."""
        index = bisect_right(self.ends, low)
        while low < high:
            start = min(self.starts[index], high) if index < len(self.starts) else high
            if low < start:
                yield low, start
            low = self.ends[index] if start < high else high
            index += 1

    def holds(self, address: int) -> bool:
        index = bisect_right(self.starts, address) - 1
        return index >= 0 and address < self.ends[index]

    def describe(self, address: int) -> str | None:
        """Where an address outside every block lies, in words."""
        if not self.starts or not HEAP_START <= address < self.top + LARGEST_GAP:
            return None
        after = bisect_right(self.starts, address)
        index = min(
            range(max(after - 1, 0), min(after + 1, len(self.starts))),
            key=lambda i: max(self.starts[i] - address, address - self.ends[i] + 1),
        )
        start, end = self.starts[index], self.ends[index]
        return outside(address - start, end - start, f"block {index + 1:,} from allocate()")
