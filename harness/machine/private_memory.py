"""The harness's own memory in one machine. `private.py` has the map."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from harness.binary.elf import EXECUTE, PAGE, READ, WRITE
from harness.errors import Error
from harness.machine import private
from harness.machine.paging import CHUNK, Paging, zeros

__all__ = ["Area", "PrivateMemory", "zeros"]

_CODE_STEP = 64 * PAGE
_PAGES_APART = 13


class Area(NamedTuple):
    """Memory of an instrument's own, which copies reach at `address` and Python through `data`."""

    address: int
    data: memoryview
    changed: Callable[[range], None]

    def touch(self, offset: int, size: int) -> None:
        """Tell snapshots that Python has written here."""
        self.changed(range(self.address + offset & -PAGE, self.address + offset + size, PAGE))


class PrivateMemory:
    def __init__(self, paging: Paging) -> None:
        self._paging = paging
        paging.add_pages(private.STATE, private.SCRATCH_END, READ | WRITE)
        paging.add_pages(private.ALARM + 1 - PAGE, private.ALARM + 1, READ | WRITE)
        self._first = paging.chunk(private.START).data
        #: State and scratch as quadwords, from `private.START` on.
        self.words = self._first.cast("Q")
        self.state = self.view(private.STATE, private.STATE_SIZE)
        #: Where the copies lie.
        self.code = paging.contiguous(private.CODE, private.CODE_END - private.CODE)
        self._code_end = private.CODE
        self._constants = 0
        self._next_area, self._first_page = private.AREAS, 0x85
        self.saved: list[range] = []  # the areas that snapshots hold

    def view(self, address: int, size: int) -> memoryview:
        """State, scratch or constants."""
        return self._first[address - private.START : address - private.START + size]

    def word(self, address: int) -> int:
        return self.words[address - private.START >> 3]

    def slot(self, address: int) -> int:
        """The quadword at an address among the copies."""
        return int.from_bytes(self.code[address - private.CODE :][:8], "little")

    def map_code(self, end: int) -> None:
        """Make the copies executable up to here."""
        if end > self._code_end:
            start, self._code_end = self._code_end, end + _CODE_STEP - 1 & -_CODE_STEP
            self._paging.add_pages(start, self._code_end, READ | EXECUTE)

    def update_constants(self) -> None:
        known, pool = self._constants, private.constant_pool
        if known < len(pool):
            self._constants = size = len(pool)
            self.view(private.CONSTANTS + known, size - known)[:] = pool[known:size]
            end = private.CONSTANTS + size + PAGE - 1 & -PAGE
            self._paging.add_pages(private.CONSTANTS, end, READ)

    def _place(self, size: int) -> int:
        address = self._next_area
        if address + size >= private.AREAS_END:
            raise Error("the checks on this program need more memory than the harness has for them")
        self._next_area += size + CHUNK & -CHUNK  # with a gap, at which an overrun faults
        return address

    def share(self, memory: memoryview) -> int:
        address = self._place(len(memory))
        self._paging.contiguous(address, len(memory), memory)
        self._paging.add_pages(address, address + len(memory), READ | WRITE)
        return address

    def allocate(self, size: int, saved: bool, changed: Callable[[range], None]) -> Area:
        size = size + PAGE - 1 & -PAGE
        # Each begins at another page of its chunk: see `private.py`.
        self._first_page = (self._first_page + _PAGES_APART) % 256
        offset = self._first_page * PAGE
        address = self._place(offset + size) + offset
        data = self._paging.contiguous(address - offset, offset + size)[offset:]
        self._paging.add_pages(address, address + size, READ | WRITE)
        if saved:
            self.saved.append(range(address, address + size))
        return Area(address, data, changed if saved else _not_saved)


def _not_saved(_pages: range) -> None:
    pass
