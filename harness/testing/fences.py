"""Tells strict mode which accesses near a call's buffers and the allocated blocks are allowed."""

from __future__ import annotations

from collections.abc import Iterator

from harness.testing.addresses import BUFFERS_START, FENCED_END, HEAP_START
from harness.testing.buffers import Buffers
from harness.testing.heap import Heap

WORD = 8  # bytes


class Fences:
    """The fences of the current call's buffers, and those of the heap."""

    START, END = BUFFERS_START, FENCED_END

    def __init__(self, heap: Heap, buffers: Buffers) -> None:
        self.heap = heap
        self.buffers = buffers  # those of the current call
        # What `take_changes` has reported so far: the start and end of each of the last call's
        # blocks, and the heap up to this address.
        self._reported_blocks: list[tuple[int, int]] = []
        self._heap_reported_to = HEAP_START

    def describe(self, address: int) -> str | None:
        """Where an address lies, such as "4 bytes before the start of argument 1"."""
        if address >= HEAP_START:
            return self.heap.describe(address)
        block = self.buffers.nearest(address)
        return block.describe(address) if block else None

    def forbidden(self, address: int, size: int, writes: bool) -> str | None:
        """None if an access is allowed. Otherwise the words that follow the routine's name."""
        if address >= HEAP_START:
            is_allowed, may_be_scanned = self.heap.holds, True
        elif block := self.buffers.nearest(address):
            is_allowed = block.may_write if writes else block.may_read
            may_be_scanned = block.may_be_scanned
        else:
            return None
        bad = [each for each in range(address, address + size) if not is_allowed(each)]
        if not bad:
            return None
        # String routines load whole aligned words or vectors, which can never cross into another
        # page. Such a load is sound if it holds at least one byte of the buffer.
        is_aligned_load = not writes and size >= WORD and address % size == 0
        if is_aligned_load and len(bad) < size and may_be_scanned:
            return None
        verb = "writes" if writes else "reads"
        amount = "1 byte" if size == 1 else f"{size} bytes"
        return f"{verb} {amount}, reaching {self.describe(bad[0])}"

    def take_changes(self) -> Iterator[tuple[int, int, bool | bytes | bytearray]]:
        """Yield (start, end, allowed) for each range that has changed since the last time.

        `allowed` is a bool for the whole range, or has a 1 or a 0 for each byte. Strict mode asks
        `forbidden` about each access to a byte that is not allowed.
        """
        for start, end in self._reported_blocks:
            yield start, end, True
        self._reported_blocks = [(block.start, block.end) for block in self.buffers.blocks]
        for block in self.buffers.blocks:
            yield block.start, block.end, block.mask
        heap = self.heap
        end_of_last_block = heap.ends[-1] if heap.ends else HEAP_START
        if end_of_last_block != self._heap_reported_to:
            yield self._heap_reported_to, heap.top, True
            for start, end in heap.fences(self._heap_reported_to, heap.top):
                yield start, end, False
            self._heap_reported_to = end_of_last_block

    def report_heap_again(self) -> None:
        """Have `take_changes` report the whole heap: after a restore, or to a new observer."""
        self._heap_reported_to = HEAP_START
