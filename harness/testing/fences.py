"""What a routine may do around its buffers and the allocated blocks, for strict mode."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harness.testing.addresses import BUFFERS_START, FENCED_END, HEAP_START
from harness.testing.buffers import Buffers
from harness.testing.heap import Heap

_FORBIDDEN_RUN = re.compile(b"\0+")
WORD = 8  # bytes


class Fences:
    START, END = BUFFERS_START, FENCED_END

    def __init__(self, heap: Heap, buffers: Buffers) -> None:
        self.heap = heap
        self.buffers = buffers  # those of the current call
        self._painted: list[tuple[int, int]] = []  # the last call's blocks, as strict mode has them
        self._heap_painted = HEAP_START  # strict mode knows the heap's fences up to here

    def describe(self, address: int) -> str | None:
        """Where a forbidden address lies, such as "4 bytes before the start of argument 1"."""
        if address >= HEAP_START:
            return self.heap.describe(address)
        block = self.buffers.nearest(address)
        return block.describe(address) if block else None

    def forbidden(self, address: int, size: int, writes: bool) -> str | None:
        """What is wrong with an access, as words that follow the routine's name."""
        addresses, rows = range(address, address + size), False
        if address >= HEAP_START:
            allowed = self.heap.holds
        elif block := self.buffers.nearest(address):
            allowed, rows = block.may_write if writes else block.may_read, block.has_gaps
        else:
            return None
        bad = [each for each in addresses if not allowed(each)]
        # String routines load whole aligned words or vectors, which can never cross into another
        # page. Such a load is sound if it holds at least one byte of the buffer.
        aligned = size >= WORD and address % size == 0 and len(bad) < size
        if not bad or (aligned and not writes and not rows):
            return None
        what = f"{'writes' if writes else 'reads'} {size} byte{'s' if size > 1 else ''}"
        return f"{what}, reaching {self.describe(bad[0])}"

    def take_changes(self) -> Iterator[tuple[int, int, bool]]:
        """(start, end, allowed) for each range whose state is new since this was last asked.
        Where a range is not allowed, `forbidden` has the last word."""
        for start, end in self._painted:
            yield start, end, True
        self._painted = [(block.start, block.end) for block in self.buffers.blocks]
        for block in self.buffers.blocks:
            for run in _FORBIDDEN_RUN.finditer(block.mask):
                yield block.start + run.start(), block.start + run.end(), False
        heap = self.heap
        newest = heap.ends[-1] if heap.ends else HEAP_START
        if newest != self._heap_painted:
            yield self._heap_painted, heap.top, True
            yield from ((*fence, False) for fence in heap.fences(self._heap_painted, heap.top))
            self._heap_painted = newest

    def forget_painted_heap(self) -> None:
        """Have `take_changes` give all of the heap again: it is restored, or has a new reader."""
        self._heap_painted = HEAP_START
