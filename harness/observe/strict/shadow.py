"""Shadow memory: what strict mode knows about each byte of the program's memory.

The address space is cut into pages of 64 KiB, and two levels of tables lead from an address to its
page's shadow. Nearly all pages share one shadow that allows everything. A shadow has four planes,
each with one byte for each byte of the page:

| Plane | Holds |
|---|---|
| READABLE | 1, or 0 for stack that is unwritten and for memory that is forbidden |
| GUARDED | 1 for a return address and for memory that is forbidden |
| ENDS | bit n is set where an access of 2 << n bytes would run past the end of a variable |
| NOTES | the records of heap blocks; see heap.py |

The added code only asks whether an access is suspect. Python then judges it exactly.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harness.binary.elf import PAGE
from harness.binary.symbols import Symbol
from harness.linux.start import STACK_BOTTOM, STACK_TOP
from harness.machine.cpu import Machine
from harness.machine.registers import signed
from harness.observe.strict.cells import Words
from harness.observe.strict.spares import Spare

PAGE_BYTES = 1 << 16
WIDEST = 32  # bytes in one access
EIGHT_ONES = 0x0101_0101_0101_0101  # what a plane holds for eight bytes that are all marked
#: The stack's shadow is one piece, with at least so many unused bytes at each end.
STACK_MARGIN = PAGE_BYTES - PAGE

#: Room for the plain shadow, the stack and its margins. The odd pages, here and in a table, give
#: each plane and table another colour: see `Words`.
_PLANE_BYTES = 132 * PAGE_BYTES + 7 * PAGE
READABLE, GUARDED, ENDS, NOTES = (plane * _PLANE_BYTES for plane in range(4))

#: A page's shadow is followed by suspect bytes, so that Python judges an access across its end.
_STRIDE = PAGE_BYTES + 2 * WIDEST
_TABLES_AT_ONCE = 32
_MANY_PAGES = 256  # In a longer range, it is quicker to go through the pages that have a shadow.
_PAGES_IN_TABLE, _ENTRY_BYTES = 1 << 16, 4
_TABLE_BYTES = _ENTRY_BYTES * _PAGES_IN_TABLE + 3 * PAGE
_STACK_PAGES = range(STACK_BOTTOM // PAGE_BYTES, STACK_TOP // PAGE_BYTES + 1)
_INVERTED = bytes.maketrans(b"\0\1", b"\1\0")
_ONES, _ZEROS = memoryview(b"\1" * _STRIDE), memoryview(bytes(_STRIDE))
#: The plane ENDS for the last bytes of a variable.
_END = bytes(sum(1 << n for n in range(5) if left < 2 << n) for left in range(WIDEST - 1, 0, -1))


class Place(NamedTuple):
    """Where a table, or the shadow of a page, lies."""

    area: Words
    address: int

    def entry(self, index: int) -> int:
        """Of a table."""
        at = self.address + _ENTRY_BYTES * index
        return int.from_bytes(self.area.read(at, _ENTRY_BYTES), "little", signed=True)

    def set_entries(self, index: int, *distances: int) -> None:
        entries = struct.pack(f"<{len(distances)}i", *distances)
        self.area.write(self.address + _ENTRY_BYTES * index, entries)


class Shadow:
    """The shadow memory of one machine."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._first = self._slab = Words(machine, 4 * _PLANE_BYTES, colour=0x30)
        self.plain = self._first.address  # the shadow that allows everything
        self._stack = self.plain + 2 * PAGE_BYTES
        self._free_page = self.plain + _PLANE_BYTES
        #: Added to an address in the stack, this gives its shadow.
        self.stack_offset = signed(self._stack - _STACK_PAGES[0] * PAGE_BYTES)
        # A table's entries are distances from the plain table and the plain shadow, so that a table
        # of zeros leads there. A library's stores use tables of their own, which hold only the
        # stack: the allocator writes to memory that is forbidden to the user.
        self._table_area = area = self._more_tables()
        self._plain_table = area.address
        self._root, self._library_root, self._library_table = (
            Place(area, area.address + number * _TABLE_BYTES) for number in (1, 2, 3)
        )
        self._free_table = area.address + 4 * _TABLE_BYTES
        # These keep their memory even while a restored snapshot has no entry for them.
        self._pages: dict[int, Place] = {}
        self._tables: dict[int, Place] = {}

    def reset(self) -> None:
        """Allow everything but the stack, whose state stays as it is."""
        self._first.write(self.plain + READABLE, _ONES)
        for number in self._tables:
            self._root.set_entries(number, 0)
        number, index = divmod(_STACK_PAGES[0], _PAGES_IN_TABLE)
        self._library_root.set_entries(number, self._library_table.address - self._plain_table)
        first = self._stack - self.plain
        distances = range(first, first + len(_STACK_PAGES) * PAGE_BYTES, PAGE_BYTES)
        for table in (self._table(number), self._library_table):
            table.set_entries(index, *distances)

    def look_up(self, operand: str, result: Spare, work: Spare, library: bool = False) -> str:
        """Code that puts in `result` the address of a memory operand's shadow. The operand must
        use neither of the two registers. No flag changes."""
        root = self._library_root if library else self._root
        return f"""
            lea     {result}, {operand}
            rorx    {work}, {result}, 32
            movzx   {work.dword}, {work.word}
            movsxd  {work}, dword [{root.address} + {work}*4]
            rorx    {result.dword}, {result.dword}, 16
            movzx   {result.dword}, {result.word}
            movsxd  {work}, dword [{self._plain_table} + {work} + {result}*4]
            lea     {result}, {operand}
            movzx   {result.dword}, {result.word}
            lea     {result}, [{self.plain} + {work} + {result}]
        """

    # Finding and making a page's shadow

    def _more_tables(self) -> Words:
        return Words(self._machine, _TABLES_AT_ONCE * _TABLE_BYTES, colour=0x4C)

    def _table(self, number: int) -> Place:
        """The table for 4 GiB of addresses, made if need be."""
        if number not in self._tables:
            if self._free_table == self._table_area.address + _TABLES_AT_ONCE * _TABLE_BYTES:
                self._table_area = self._more_tables()
                self._free_table = self._table_area.address
            self._tables[number] = Place(self._table_area, self._free_table)
            self._free_table += _TABLE_BYTES
        elif not self._root.entry(number):
            area, table = self._tables[number]
            area.update(table, bytes(_TABLE_BYTES))
        self._root.set_entries(number, self._tables[number].address - self._plain_table)
        return self._tables[number]

    def find(self, page: int) -> Place | None:
        """A page's shadow, if it has one of its own."""
        if page in _STACK_PAGES:
            return Place(self._first, self._stack + (page - _STACK_PAGES[0]) * PAGE_BYTES)
        number, index = divmod(page, _PAGES_IN_TABLE)
        if page in self._pages and self._root.entry(number) and self._tables[number].entry(index):
            return self._pages[page]
        return None

    def make(self, page: int) -> Place:
        """A page's own shadow. A new one allows everything."""
        if found := self.find(page):
            return found
        if page in self._pages:
            area, shadow = self._pages[page]
            for plane in (GUARDED, ENDS, NOTES):
                area.update(shadow + plane, bytes(_STRIDE))
        else:
            if self._free_page + _STRIDE > self._slab.address + _PLANE_BYTES:
                self._slab = Words(self._machine, 4 * _PLANE_BYTES, colour=0x20)
                self._free_page = self._slab.address
            area, shadow = self._pages[page] = Place(self._slab, self._free_page)
            self._free_page += _STRIDE
        area.write(shadow + READABLE, _ONES[:PAGE_BYTES])
        area.write(shadow + GUARDED + PAGE_BYTES, _ONES[:WIDEST])
        number, index = divmod(page, _PAGES_IN_TABLE)
        self._table(number).set_entries(index, shadow - self.plain)
        return self._pages[page]

    def _pieces(self, start: int, end: int, make: bool) -> Iterator[tuple[Words, int, int]]:
        """The shadow of a range, as (area, address, size). Without `make`, only where it exists."""
        pages: range | list[int] = _pages(start, end)
        if not make and len(pages) > _MANY_PAGES:
            pages = [page for page in (*self._pages, *_STACK_PAGES) if page in pages]
        for page in pages:
            place = self.make(page) if make else self.find(page)
            if place:
                low, high = max(start, page * PAGE_BYTES), min(end, (page + 1) * PAGE_BYTES)
                yield place.area, place.address + low % PAGE_BYTES, high - low

    # Reading and painting

    def read(self, plane: int, address: int, size: int) -> bytes:
        parts = []
        for page in _pages(address, address + size):
            low = max(address, page * PAGE_BYTES)
            high = min(address + size, (page + 1) * PAGE_BYTES)
            area, shadow = self.find(page) or (self._first, self.plain)
            parts.append(area.read(shadow + plane + low % PAGE_BYTES, high - low))
        return b"".join(parts)

    def fill(self, plane: int, start: int, end: int, *, value: bool) -> None:
        """Set one plane, in the pages that have a shadow of their own."""
        for area, shadow, size in self._pieces(start, end, make=False):
            area.write(shadow + plane, (_ONES if value else _ZEROS)[:size])

    def allow(self, start: int, end: int) -> None:
        for area, shadow, size in self._pieces(start, end, make=False):
            area.write(shadow + READABLE, _ONES[:size])
            area.write(shadow + GUARDED, _ZEROS[:size])

    def _watch_edge_before(self, forbidden: int) -> None:
        """An access may reach this address from the page before, which then needs a shadow."""
        if forbidden % PAGE_BYTES < WIDEST and forbidden >= PAGE_BYTES:
            self.make(forbidden // PAGE_BYTES - 1)

    def forbid(self, start: int, end: int) -> None:
        self._watch_edge_before(start)
        for area, shadow, size in self._pieces(start, end, make=True):
            area.write(shadow + READABLE, _ZEROS[:size])
            area.write(shadow + GUARDED, _ONES[:size])

    def paint(self, start: int, mask: bytes | bytearray) -> None:
        """Allow the bytes for which the mask has 1, and forbid those for which it has 0."""
        for page in _pages(start, start + len(mask)):
            low = max(start, page * PAGE_BYTES)
            part = bytes(mask[low - start : (page + 1) * PAGE_BYTES - start])
            if 0 not in part:
                self.allow(low, low + len(part))
                continue
            self._watch_edge_before(low + part.index(0))
            area, shadow = self.make(page)
            area.write(shadow + READABLE + low % PAGE_BYTES, part)
            area.write(shadow + GUARDED + low % PAGE_BYTES, part.translate(_INVERTED))

    def mark_ends(self, ends: dict[int, bytes]) -> None:
        """Set the plane ENDS of some pages, from the result of `ends_of`."""
        for page, plane in ends.items():
            area, shadow = self.make(page)
            area.update(shadow + ENDS, plane)


def ends_of(variables: Iterable[Symbol]) -> dict[int, bytes]:
    """By page: the plane that makes every access suspect which runs past a variable's end."""
    planes: dict[int, bytearray] = defaultdict(lambda: bytearray(PAGE_BYTES))
    for variable in variables:
        address = max(variable.address, variable.end - len(_END))
        for page in _pages(address, variable.end):
            marks = _END[address - variable.end :][: (page + 1) * PAGE_BYTES - address]
            offset = address % PAGE_BYTES
            planes[page][offset : offset + len(marks)] = marks
            address += len(marks)
    return {page: bytes(plane) for page, plane in planes.items()}


def _pages(start: int, end: int) -> range:
    """The numbers of the pages that a range of addresses touches."""
    return range(start // PAGE_BYTES, (end - 1) // PAGE_BYTES + 1) if start < end else range(0)


def on_stack(address: int) -> bool:
    return STACK_BOTTOM <= address < STACK_TOP
