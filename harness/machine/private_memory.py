"""The harness's own memory in one machine. `private.py` has the map."""

from collections.abc import Callable
from typing import NamedTuple

from harness.binary.elf import EXECUTE, PAGE, READ, WRITE
from harness.errors import Error
from harness.machine import private, tlb
from harness.machine.paging import CHUNK, Paging, pages_of, zeros
from harness.machine.private import round_up

__all__ = ["Area", "PrivateMemory", "zeros"]

_CODE_STEP = 64 * PAGE  # how much more of the copies' memory is mapped at a time

# Each area begins at a different page of its chunk, so that their first pages, which are the
# busiest, do not share an index in Unicorn's TLB.
_FIRST_PAGE, _PAGES_APART = 0x85, 13


class Area(NamedTuple):
    """Memory of an instrument's own, which copies reach at `address` and Python through `data`."""

    address: int
    data: memoryview
    changed: Callable[[range], None]

    def touch(self, offset: int, size: int) -> None:
        """Tell snapshots that Python has written here."""
        self.changed(pages_of(self.address + offset, size))


class PrivateMemory:
    """The memory that copies use and the program does not know of."""

    def __init__(self, paging: Paging) -> None:
        self._paging = paging
        paging.add_pages(private.STATE, private.SCRATCH_END, READ | WRITE)
        paging.add_pages(private.ALARM + 1 - PAGE, private.ALARM + 1, READ | WRITE)
        self._first_chunk = paging.chunk(private.START).data
        #: State and scratch as quadwords, from `private.START` on.
        self.words = self._first_chunk.cast("Q")
        self.state = self.view(private.STATE, private.STATE_SIZE)
        #: Where the copies lie.
        self.code = paging.contiguous(private.CODE, private.CODE_END - private.CODE)
        self._code_end = private.CODE
        self._constants = 0  # how many bytes of the pool have been copied in
        self._next_area, self._first_page = private.AREAS, _FIRST_PAGE
        self.saved: list[range] = []  # the areas that snapshots hold

    def view(self, address: int, size: int) -> memoryview:
        """Bytes of the state, the scratch memory or the constants."""
        return self._first_chunk[address - private.START : address - private.START + size]

    def word(self, address: int) -> int:
        return self.words[(address - private.START) // 8]

    def slot(self, address: int) -> int:
        """The quadword at an address among the copies."""
        return int.from_bytes(self.code[address - private.CODE :][:8], "little")

    def map_code(self, end: int) -> None:
        """Make the copies executable up to here."""
        if end > self._code_end:
            start, self._code_end = self._code_end, round_up(end, _CODE_STEP)
            self._paging.add_pages(start, self._code_end, READ | EXECUTE)

    def update_constants(self) -> None:
        """Copy in the constants that have been made since the last call."""
        known, pool = self._constants, private.constant_pool
        if known < len(pool):
            self._constants = size = len(pool)
            self.view(private.CONSTANTS + known, size - known)[:] = pool[known:size]
            end = private.CONSTANTS + round_up(size, PAGE)
            self._paging.add_pages(private.CONSTANTS, end, READ)

    def _place(self, size: int) -> int:
        """Reserve addresses for an area, from the start of a chunk."""
        address = self._next_area
        if address + size >= private.AREAS_END:
            raise Error("the checks on this program need more memory than the harness has for them")
        self._next_area += round_up(size + 1, CHUNK)  # with a gap, at which an overrun faults
        return address

    def share(self, memory: memoryview) -> int:
        address = self._place(len(memory))
        self._paging.contiguous(address, len(memory), memory)
        self._paging.add_pages(address, address + len(memory), READ | WRITE)
        return address

    def allocate(self, size: int, saved: bool, changed: Callable[[range], None]) -> Area:
        size = round_up(size, PAGE)
        self._first_page = (self._first_page + _PAGES_APART) % tlb.ENTRIES
        offset = self._first_page * PAGE
        address = self._place(offset + size) + offset
        data = self._paging.contiguous(address - offset, offset + size)[offset:]
        self._paging.add_pages(address, address + size, READ | WRITE)
        if saved:
            self.saved.append(range(address, address + size))
        return Area(address, data, changed if saved else _not_saved)


def _not_saved(_pages: range) -> None:
    pass
