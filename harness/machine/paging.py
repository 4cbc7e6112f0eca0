"""Physical memory and the page tables.

Real page tables give faults their exact address, make stores to data fast (Unicorn takes a slow
path on any page that might hold code), and keep the dirty bits that make snapshots cheap.
"""

import mmap
from array import array
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harness.binary.elf import EXECUTE, PAGE, READ, WRITE
from harness.machine.engine import PROT_READ, Engine
from harness.machine.private import round_up
from harness.machine.tlb import Tlb

CHUNK_SHIFT = 21  # what one page table covers
CHUNK = 1 << CHUNK_SHIFT
PRESENT, WRITABLE, USER, ACCESSED, DIRTY, NO_EXECUTE = 1, 2, 4, 0x20, 0x40, 1 << 63
ADDRESS_BITS = 0x000F_FFFF_FFFF_F000
FIRST_SLAB = 16 * CHUNK

_ENTRIES = 512  # in each table
_LEVEL_SHIFTS = (39, 30, 21)  # the bits of an address that index the tables above the last
_LARGEST_SLAB = 256 * CHUNK
#: For `bytes.translate`: 1 for each low byte of an entry that has the dirty bit.
_IS_DIRTY = (bytes(DIRTY) + b"\1" * DIRTY) * 2


class Chunk(NamedTuple):
    """2 MiB of virtual addresses, which are contiguous in physical memory too."""

    data: memoryview
    physical: int
    table: memoryview  # its page table
    flags: memoryview  # the low byte of each entry of that


class Paging:
    """Gives the guest memory a chunk at a time, cut from larger *slabs* of the host's memory."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.tlb = Tlb(engine)
        self._top = 0  # the first physical address that is not in use
        self._slab = memoryview(b"")  # what is left of the last slab
        self._slab_start = self._slab_bytes = 0
        self._spare_start, self._spare_tables = 0, memoryview(b"")
        self._tables: dict[int, memoryview] = {}
        self.chunks: dict[int, Chunk] = {}
        self.virtual: dict[int, int] = {}  # the address of each chunk, by its physical number
        self.root = self._new_table()

    def _allocate(self, size: int = CHUNK) -> tuple[int, memoryview]:
        """A chunk or more of physical memory: its address, and its bytes."""
        if size > CHUNK:
            return self._add_slab(zeros(size))
        if not self._slab:  # Unicorn slows down with each mapping, so each slab doubles the total.
            doubled = min(max(self._slab_bytes, FIRST_SLAB), _LARGEST_SLAB)
            self._slab_bytes += doubled
            self._slab_start, self._slab = self._add_slab(zeros(doubled))
        data, self._slab = self._slab[:CHUNK], self._slab[CHUNK:]
        self._slab_start += CHUNK
        return self._slab_start - CHUNK, data

    def _add_slab(self, slab: memoryview) -> tuple[int, memoryview]:
        self._engine.add_memory(self._top, slab)
        self._top += len(slab)
        return self._top - len(slab), slab

    def _new_table(self) -> int:
        if not self._spare_tables:
            self._spare_start, self._spare_tables = self._allocate()
        physical, data = self._spare_start, self._spare_tables[:PAGE]
        self._spare_start, self._spare_tables = physical + PAGE, self._spare_tables[PAGE:]
        self._tables[physical] = data.cast("Q")
        return physical

    def chunk(self, address: int) -> Chunk:
        """The chunk that holds an address, which is made if there is none yet."""
        if address >> CHUNK_SHIFT not in self.chunks:
            self._add_chunk(address, *self._allocate())
        return self.chunks[address >> CHUNK_SHIFT]

    def contiguous(self, address: int, size: int, given: memoryview | None = None) -> memoryview:
        """Make chunks from this multiple of CHUNK on, all in one piece of the host's memory: the
        piece that is `given`, or a new one. Returns that piece."""
        whole = round_up(size, CHUNK)
        physical, data = self._add_slab(given) if given else self._allocate(whole)
        for offset in range(0, size, CHUNK):
            self._add_chunk(address + offset, physical + offset, data[offset : offset + CHUNK])
        return data[:size]

    def _add_chunk(self, address: int, physical: int, data: memoryview) -> None:
        table = self._tables[self.root]
        for shift in _LEVEL_SHIFTS:
            index = (address >> shift) % _ENTRIES
            if not table[index]:
                table[index] = self._new_table() | PRESENT | WRITABLE | USER | ACCESSED
            table = self._tables[table[index] & ADDRESS_BITS]
        self.chunks[address >> CHUNK_SHIFT] = Chunk(data, physical, table, table.cast("B")[::8])
        self.virtual[physical >> CHUNK_SHIFT] = address & -CHUNK

    def set_access(self, start: int, end: int, access: int, user: bool = True) -> None:
        """Rewrite the entries of these pages. Their dirty bits are lost."""
        if access:
            self.add_pages(start, end, access, user)
        else:
            for address, offset, size in self._existing(start, end):
                first, count = offset // PAGE, size // PAGE
                self.chunk(address).table[first : first + count] = array("Q", bytes(8 * count))
        self.tlb.flush()

    def add_pages(self, start: int, end: int, access: int, user: bool = True) -> None:
        """Like `set_access`, for missing pages. It needs no flush, so a hook may call it."""
        bits = _entry_bits(access) | (USER if user else 0)
        for address, offset, size in pieces(start, end):
            chunk, first, count = self.chunk(address), offset // PAGE, size // PAGE
            entry = chunk.physical + offset | bits
            chunk.table[first : first + count] = array("Q", range(entry, entry + size, PAGE))

    def change_bit(self, pages: Iterable[int], bit: int, is_set: bool) -> None:
        """Set or clear one bit in the entries of these pages."""
        for page in pages:
            table, index = self.chunk(page).table, page % CHUNK // PAGE
            table[index] = table[index] | bit if is_set else table[index] & ~bit
        self.tlb.flush()

    def add_repeated_page(self, pages: range) -> None:
        """Writable pages within one chunk that all show the same memory."""
        chunk, offset = self.chunk(pages.start), pages.start % CHUNK
        entry = chunk.physical + offset | _entry_bits(WRITE) | USER | DIRTY
        chunk.table[offset // PAGE : offset // PAGE + len(pages)] = array("Q", [entry] * len(pages))

    def show_host_page(self, address: int, host: int) -> None:
        """Let the guest read 4 KiB of the host's memory."""
        self._engine.add_host_memory(self._top, PAGE, host, PROT_READ)
        entry = self._top | _entry_bits(READ) | USER
        self.chunk(address).table[address % CHUNK // PAGE] = entry
        self._top += CHUNK

    def _existing(self, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        """Like `pieces`, but only those that lie in existing chunks. The range may be huge."""
        spanned = range(start // CHUNK, round_up(end, CHUNK) // CHUNK)
        candidates = spanned if len(spanned) < len(self.chunks) else list(self.chunks)
        for number in candidates:
            if number in self.chunks and number in spanned:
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
            self.tlb.flush()
        return pages


def zeros(size: int) -> memoryview:
    """Memory that the host commits only as it is used."""
    return memoryview(mmap.mmap(-1, size, access=mmap.ACCESS_COPY))


def _entry_bits(access: int) -> int:
    writable = WRITABLE if access & WRITE else 0
    return PRESENT | ACCESSED | writable | (0 if access & EXECUTE else NO_EXECUTE)


def pages_of(address: int, size: int) -> range:
    """The pages that these bytes lie on."""
    return range(address - address % PAGE, address + max(size, 1), PAGE)


def pieces(start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Cut a range at the chunks' edges: (address, offset in its chunk, size)."""
    while start < end:
        offset = start % CHUNK
        size = min(end - start, CHUNK - offset)
        yield start, offset, size
        start += size
