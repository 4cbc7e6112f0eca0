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

from collections.abc import Iterator

from harness.binary.elf import PAGE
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

#: Room for the stack and two more pages. The rest gives each plane and table another colour.
_PLANE_BYTES = 132 * PAGE_BYTES + 7 * PAGE
READABLE, GUARDED, ENDS, NOTES = (plane * _PLANE_BYTES for plane in range(4))

#: A page's shadow is followed by suspect bytes, so that Python judges an access across its end.
_STRIDE = PAGE_BYTES + 2 * WIDEST
_TABLE_BYTES = (4 << 16) + 3 * PAGE
_TABLES_AT_ONCE = 32
_STACK_START = STACK_BOTTOM & -PAGE_BYTES
_STACK_PAGES = range(_STACK_START >> 16, STACK_TOP + PAGE_BYTES - 1 >> 16)
_ONES, _ZEROS = memoryview(b"\1" * _STRIDE), memoryview(bytes(_STRIDE))
#: The plane ENDS for the last bytes of a variable.
_END = bytes(sum(1 << n for n in range(5) if left < 2 << n) for left in range(WIDEST - 1, 0, -1))

Place = tuple[Words, int]  # the address of a page's shadow or of a table, and the area it is in


class Shadow:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._first = self._slab = Words(machine, 4 * _PLANE_BYTES, colour=0x30)
        self.plain = self._first.address  # the shadow that allows everything
        self._stack = self.plain + 2 * PAGE_BYTES
        self._free_page = self.plain + _PLANE_BYTES
        #: Added to an address in the stack, this gives its shadow.
        self.stack_offset = signed(self._stack - _STACK_START)
        # A table's entries are distances from the plain table and the plain shadow, so that a table
        # of zeros leads there. A library's stores use tables of their own, which hold only the
        # stack: the allocator writes to memory that is forbidden to the user.
        self._roots = self._table_area = self._more_tables()
        start = self._roots.address
        self._plain_table, self._root, self._library_root, self._library_table = range(
            start, start + 4 * _TABLE_BYTES, _TABLE_BYTES
        )
        self._free_table = start + 4 * _TABLE_BYTES
        # These keep their memory even while a restored snapshot has no entry for them.
        self._pages: dict[int, Place] = {}
        self._tables: dict[int, Place] = {}

    def reset(self) -> None:
        """Allow everything but the stack, whose state stays as it is."""
        self._first.write(self.plain + READABLE, _ONES)
        for number in self._tables:
            _set_entry((self._roots, self._root), number, 0)
        library_table = self._roots, self._library_table
        top = _STACK_PAGES[0] >> 16
        _set_entry((self._roots, self._library_root), top, library_table[1] - self._plain_table)
        first = self._stack - self.plain
        distances = range(first, first + len(_STACK_PAGES) * PAGE_BYTES, PAGE_BYTES)
        entries = b"".join(distance.to_bytes(4, "little") for distance in distances)
        for area, table in (self._table(top), library_table):
            area.write(table + 4 * (_STACK_PAGES[0] & 0xFFFF), entries)

    def look_up(self, operand: str, result: Spare, work: Spare, library: bool = False) -> str:
        """Code that puts in `result` the address of a memory operand's shadow. The operand must
        use neither of the two registers. No flag changes."""
        root = self._library_root if library else self._root
        return f"""
            lea     {result}, {operand}
            rorx    {work}, {result}, 32
            movzx   {work.dword}, {work.word}
            movsxd  {work}, dword [{root} + {work}*4]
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
            self._tables[number] = self._table_area, self._free_table
            self._free_table += _TABLE_BYTES
        elif not _entry((self._roots, self._root), number):
            area, table = self._tables[number]
            area.write(table, bytes(_TABLE_BYTES))
        _set_entry((self._roots, self._root), number, self._tables[number][1] - self._plain_table)
        return self._tables[number]

    def find(self, page: int) -> Place | None:
        """A page's shadow, if it has one of its own."""
        if page in _STACK_PAGES:
            return self._first, self._stack + (page - _STACK_PAGES[0]) * PAGE_BYTES
        place = self._pages.get(page)
        if place is None or not _entry((self._roots, self._root), page >> 16):
            return None
        return place if _entry(self._tables[page >> 16], page & 0xFFFF) else None

    def make(self, page: int) -> Place:
        """A page's own shadow. A new one allows everything."""
        if found := self.find(page):
            return found
        if page in self._pages:
            area, shadow = self._pages[page]
            for plane in (GUARDED, ENDS, NOTES):
                area.write(shadow + plane, _ZEROS)
        else:
            if self._free_page + _STRIDE > self._slab.address + _PLANE_BYTES:
                self._slab = Words(self._machine, 4 * _PLANE_BYTES, colour=0x20)
                self._free_page = self._slab.address
            area, shadow = self._pages[page] = self._slab, self._free_page
            self._free_page += _STRIDE
        area.write(shadow + READABLE, _ONES[:PAGE_BYTES])
        area.write(shadow + GUARDED + PAGE_BYTES, _ONES[:WIDEST])
        _set_entry(self._table(page >> 16), page & 0xFFFF, shadow - self.plain)
        return area, shadow

    def _pieces(self, start: int, end: int, make: bool) -> Iterator[tuple[Words, int, int]]:
        """The shadow of a range, as (area, address, size). Without `make`, only where it exists."""
        pages: range | list[int] = range(start >> 16, end + PAGE_BYTES - 1 >> 16)
        if not make and len(pages) > 256:
            pages = [page for page in (*self._pages, *_STACK_PAGES) if page in pages]
        for page in pages:
            if place := self.make(page) if make else self.find(page):
                low, high = max(start, page << 16), min(end, page + 1 << 16)
                yield place[0], place[1] + low % PAGE_BYTES, high - low

    # Reading and painting

    def read(self, plane: int, address: int, size: int) -> bytes:
        parts = []
        for page in range(address >> 16, address + size + PAGE_BYTES - 1 >> 16):
            low, high = max(address, page << 16), min(address + size, page + 1 << 16)
            area, shadow = self.find(page) or (self._first, self.plain)
            parts.append(area.read(shadow + plane + low % PAGE_BYTES, high - low))
        return b"".join(parts)

    def fill(self, plane: int, start: int, end: int, value: bool) -> None:
        """Set one plane, in the pages that have a shadow of their own."""
        for area, shadow, size in self._pieces(start, end, make=False):
            area.write(shadow + plane, (_ONES if value else _ZEROS)[:size])

    def allow(self, start: int, end: int) -> None:
        for area, shadow, size in self._pieces(start, end, make=False):
            area.write(shadow + READABLE, _ONES[:size])
            area.write(shadow + GUARDED, _ZEROS[:size])

    def forbid(self, start: int, end: int) -> None:
        if start % PAGE_BYTES < WIDEST <= start:  # An access may reach it from the page before.
            self.make(start - WIDEST >> 16)
        for area, shadow, size in self._pieces(start, end, make=True):
            area.write(shadow + READABLE, _ZEROS[:size])
            area.write(shadow + GUARDED, _ONES[:size])

    def mark_end(self, start: int, end: int) -> None:
        """Make every access suspect that begins in this variable and runs past its end."""
        at = max(start, end - len(_END))
        for area, shadow, size in self._pieces(at, end, make=True):
            area.write(shadow + ENDS, _END[at - end :][:size])
            at += size


def on_stack(address: int) -> bool:
    return STACK_BOTTOM <= address < STACK_TOP


def _entry(table: Place, index: int) -> int:
    return int.from_bytes(table[0].read(table[1] + 4 * index, 4), "little")


def _set_entry(table: Place, index: int, distance: int) -> None:
    table[0].write(table[1] + 4 * index, distance.to_bytes(4, "little", signed=True))
