"""Physical memory and the page tables.

Real page tables give faults their exact address, make stores to data fast (Unicorn takes a slow
path on any page that might hold code), and keep the dirty bits that make snapshots cheap.
"""

from __future__ import annotations

import mmap
from array import array
from collections.abc import Iterator
from typing import NamedTuple

from harness.binary.elf import EXECUTE, PAGE, WRITE
from harness.machine.engine import CTL_TLB_FLUSH, Engine

CHUNK_SHIFT = 21  # what one page table covers
CHUNK = 1 << CHUNK_SHIFT
PRESENT, WRITABLE, USER, ACCESSED, DIRTY, NO_EXECUTE = 1, 2, 4, 0x20, 0x40, 1 << 63
ADDRESS_BITS = 0x000F_FFFF_FFFF_F000
FIRST_SLAB = 16 * CHUNK

_IS_DIRTY = bytes(bool(byte & DIRTY) for byte in range(256))


class Chunk(NamedTuple):
    """2 MiB of addresses, which lie in one piece in physical memory too."""

    data: memoryview
    physical: int
    table: memoryview  # 512 entries
    flags: memoryview  # the low byte of each


class Paging:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._top = 0
        self._slab = memoryview(b"")
        self._spare_tables: list[tuple[int, memoryview]] = []
        self._tables: dict[int, memoryview] = {}
        self.chunks: dict[int, Chunk] = {}
        self.virtual: dict[int, int] = {}  # physical chunk number: its virtual address
        self.root = self._new_table()

    def _allocate(self) -> tuple[int, memoryview]:
        if not self._slab:  # Unicorn slows down with each mapping, so slabs double.
            size = min(max(self._top, FIRST_SLAB), 256 * CHUNK)
            self._slab = memoryview(mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
            self._engine.add_memory(self._top, self._slab)
        data, self._slab = self._slab[:CHUNK], self._slab[CHUNK:]
        self._top += CHUNK
        return self._top - CHUNK, data

    def _new_table(self) -> int:
        if not self._spare_tables:
            start, data = self._allocate()
            offsets = range(CHUNK - PAGE, -1, -PAGE)
            self._spare_tables = [(start + at, data[at : at + PAGE]) for at in offsets]
        physical, data = self._spare_tables.pop()
        self._tables[physical] = data.cast("Q")
        return physical

    def chunk(self, address: int) -> Chunk:
        number = address >> CHUNK_SHIFT
        if number not in self.chunks:
            table = self._tables[self.root]
            for shift in (39, 30, 21):
                index = address >> shift & 511
                if not table[index]:
                    table[index] = self._new_table() | PRESENT | WRITABLE | USER | ACCESSED
                table = self._tables[table[index] & ADDRESS_BITS]
            physical, data = self._allocate()
            self.chunks[number] = Chunk(data, physical, table, table.cast("B")[::8])
            self.virtual[physical >> CHUNK_SHIFT] = number << CHUNK_SHIFT
        return self.chunks[number]

    def set_access(self, start: int, end: int, access: int, user: bool = True) -> None:
        """Rewrite the entries of these pages. Their dirty bits are lost."""
        bits = PRESENT | ACCESSED | USER * user
        bits |= (WRITABLE if access & WRITE else 0) | (0 if access & EXECUTE else NO_EXECUTE)
        if access:
            spans: Iterator[tuple[int, int, int]] = pieces(start, end)
        else:
            spans = self._existing(start, end)
        for address, offset, size in spans:
            chunk, first, count = self.chunk(address), offset // PAGE, size // PAGE
            entry = chunk.physical + offset | bits
            entries = range(entry, entry + size, PAGE) if access else [0] * count
            chunk.table[first : first + count] = array("Q", entries)
        self.flush()

    def _existing(self, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        for number in list(self.chunks):
            yield from pieces(max(start, number * CHUNK), min(end, (number + 1) * CHUNK))

    def take_dirty(self, start: int, end: int) -> list[int]:
        """The pages that the CPU has written since this was last asked."""
        pages = []
        for address, offset, size in self._existing(start, end):
            flags = self.chunks[address >> CHUNK_SHIFT].flags[offset // PAGE :][: size // PAGE]
            dirty = flags.tobytes().translate(_IS_DIRTY)
            index = dirty.find(1)
            while index >= 0:
                flags[index] &= ~DIRTY
                pages.append(address + index * PAGE)
                index = dirty.find(1, index + 1)
        if pages:
            self.flush()
        return pages

    def flush(self) -> None:
        self._engine.control(CTL_TLB_FLUSH)

    def blind(self) -> bytes:
        """Make every access fault, until the result is given to `unblind`."""
        root = self._tables[self.root].cast("B")
        saved = root.tobytes()
        root[:] = bytes(PAGE)
        self.flush()
        return saved

    def unblind(self, saved: bytes) -> None:
        self._tables[self.root].cast("B")[:] = saved
        self.flush()


def pieces(start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Cut a range at the chunks' edges: (address, offset in its chunk, size)."""
    while start < end:
        offset = start & CHUNK - 1
        size = min(end - start, CHUNK - offset)
        yield start, offset, size
        start += size
