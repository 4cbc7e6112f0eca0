"""The guest's copy of one Python buffer, with a fence of junk on each side."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from harness.binary.elf import PAGE
from harness.testing import strided
from harness.testing.junk import Junk
from harness.testing.strided import Layout
from harness.testing.values import buffer

PLAIN_BUFFERS = (str, bytes, bytearray)  # each owns its memory, and has no gaps
SURROUNDINGS = 16 << 20  # how much of a view's owner is copied on each side of the view


class Block(ABC):
    """In the guest, `start` to `end` holds a fence, the content, and perhaps another fence."""

    #: If `align` is set, `origin` is `offset` past a multiple of it. Otherwise the content ends
    #: at the edge of a page.
    align: int | None = None
    offset = 0
    #: The content, in bytes from `origin`.
    low = high = 0
    #: The parts of the content that the routine may write, or None for all of it.
    writable: list[Layout] | None = None
    #: Whether the other parts are fences, rather than bytes that it may read.
    has_gaps = False

    # Set when the block is placed.
    origin = start = end = 0
    image = b""  # from `start` to `end`, as the routine first finds it

    def __init__(self, source: Any, name: str) -> None:
        self.source = source
        self.name = name
        self._mask: bytearray | None = None

    @abstractmethod
    def content(self, junk: Junk) -> bytes:
        """The bytes from `low` to `high`."""

    @abstractmethod
    def copy_back(self, image: bytes) -> None:
        """Give the Python object what the routine wrote."""

    def measure(self) -> None:
        """Set `low` and `high`, now that all the arguments are known."""
        return

    @property
    def mask(self) -> bytearray:
        """For each byte of the image, 1 if the routine may write it."""
        if self._mask is None:
            whole = [Layout(self.low, (self.high - self.low,), (1,))]
            parts = whole if self.writable is None else self.writable
            shift = self.origin - self.start
            self._mask = strided.mask(len(self.image), [part.moved(shift) for part in parts])
        return self._mask

    def may_read(self, address: int) -> bool:
        if not self.low <= address - self.origin < self.high:
            return False
        return not self.has_gaps or bool(self.mask[address - self.start])

    def may_write(self, address: int) -> bool:
        return self.start <= address < self.end and bool(self.mask[address - self.start])

    def first_bad_write(self, image: bytes) -> int | None:
        """The lowest address that has changed although the routine may not write it."""
        shift = self.origin - self.start
        if self.writable is None:
            low, high = shift + self.low, shift + self.high
            expected: bytes | bytearray = self.image[:low] + image[low:high] + self.image[high:]
        else:
            expected = bytearray(self.image)
            for part in self.writable:
                moved = part.moved(shift)
                strided.copy(memoryview(expected), moved, memoryview(image), moved)
        return None if expected == image else self.start + first_difference(expected, image)

    def describe(self, address: int) -> str:
        """Where a forbidden address lies, in words."""
        distance = address - self.origin
        if not self.low <= distance < self.high:
            return outside(distance - self.low, self.high - self.low, self.name)
        return self._describe_inside(distance)

    @abstractmethod
    def _describe_inside(self, distance: int) -> str: ...


class SharedBlock(Block):
    """An object's memory. All the arguments that are views of it point into this one copy."""

    def __init__(self, owner: Any, name: str) -> None:
        super().__init__(owner, name)
        self.writable = []
        self._is_plain = isinstance(owner, PLAIN_BUFFERS)
        #: The owner, or for text its bytes.
        self.data = owner.encode() + b"\0" if isinstance(owner, str) else owner
        self._views: list[tuple[Layout, bool]] = []  # each, and whether Python lets it be written
        #: By their distance from `origin`: pointers in the content, which differ in the guest.
        self.pointers: dict[int, Pointer] = {}

    def add_view(self, value: Any) -> int:
        """Allow the routine to write this part. Returns its first item's distance from `origin`."""
        if value is self.source and (self._is_plain or memoryview(value).contiguous):
            self.writable = None
            return 0
        view = memoryview(value)
        layout = strided.layout_of(view).moved(-self.host_extent()[0])
        self._views.append((layout, not view.readonly))
        if self.writable is not None:
            self.writable.append(layout)
        return layout.offset

    def host_extent(self) -> tuple[int, int]:
        return strided.layout_of(memoryview(self.source)).extent

    def _host_bytes(self) -> memoryview:
        view = memoryview(self.data)
        if self._is_plain:
            return view
        if view.c_contiguous and view.nbytes:
            return view.cast("B")
        return strided.host_bytes(*self.host_extent()) if view.nbytes else memoryview(b"")

    def measure(self) -> None:
        self.high = len(self._host_bytes())
        if self.writable:  # Leave out whole pages of a huge owner that are far from every view.
            lows, highs = zip(*(layout.extent for layout in self.writable), strict=True)
            self.low = max(0, min(lows) - SURROUNDINGS) // PAGE * PAGE
            self.high -= max(0, self.high - max(highs) - SURROUNDINGS) // PAGE * PAGE

    def content(self, junk: Junk) -> bytes:
        content = self._host_bytes()[self.low : self.high].tobytes()
        if not self.pointers:
            return content
        patched = bytearray(content)
        for distance, pointer in self.pointers.items():
            at = distance - self.low
            patched[at : at + 8] = pointer.address.to_bytes(8, "little")
        return bytes(patched)

    def copy_back(self, image: bytes) -> None:
        if isinstance(self.data, bytes):
            return
        shift = self.origin - self.start
        if self.writable is None and self.high and not memoryview(self.source).readonly:
            self._host_bytes()[:] = image[shift : shift + self.high]
            return
        for layout, writable in self._views:
            if writable:
                host = strided.host_bytes(*self.host_extent())
                strided.copy(host, layout, memoryview(image), layout.moved(shift))

    def _describe_inside(self, distance: int) -> str:
        layout = min((layout for layout, _ in self._views), key=lambda v: abs(v.offset - distance))
        low, high = layout.extent
        if low <= distance < high:
            return f"a gap in the view of {self.name}, at offset {distance - layout.offset:,}"
        return outside(distance - low, high - low, f"the view of {self.name}")


class PlacedBlock(Block):
    """A `harness.buffer`: its items alone, at the alignment and the stride that it asks for."""

    def __init__(self, source: buffer, name: str) -> None:
        super().__init__(source, name)
        self.align, self.offset = source.align, source.offset
        self.low, self.high = source.layout.extent
        self.has_gaps = self.high - self.low > source.view.nbytes
        self.writable = [source.layout] if self.has_gaps else None

    def _host(self) -> tuple[memoryview, Layout]:
        layout = strided.layout_of(self.source.view)
        low, high = layout.extent
        return strided.host_bytes(low, high), layout.moved(-low)

    def content(self, junk: Junk) -> bytes:
        content = bytearray(junk.at(self.origin + self.low, self.high - self.low))
        strided.copy(memoryview(content), self.source.layout.moved(-self.low), *self._host())
        return bytes(content)

    def copy_back(self, image: bytes) -> None:
        if not self.source.view.readonly:
            layout = self.source.layout.moved(self.origin - self.start)
            strided.copy(*self._host(), memoryview(image), layout)

    def _describe_inside(self, distance: int) -> str:
        address = self.origin + distance
        row_end = self.start + self.mask.rfind(1, 0, address - self.start) + 1
        row = (row_end - 1 - self.origin) // abs(self.source.stride)
        row = -row if self.source.stride < 0 else row
        return f"{_past(address - row_end)} the end of row {row} of {self.name}"


class TableBlock(Block):
    """A list of buffers or strings, as an array of pointers that ends with a null one."""

    def __init__(self, source: Any, pointers: list[Pointer | int], name: str) -> None:
        super().__init__(source, name)
        self._pointers = pointers
        self.high = 8 * (len(pointers) + 1)

    def content(self, junk: Junk) -> bytes:
        return b"".join(int(each).to_bytes(8, "little") for each in (*self._pointers, 0))

    def copy_back(self, image: bytes) -> None:
        """If the routine has moved the pointers about, as a sort does, move the list's items."""
        if isinstance(self.source, list):
            items = dict(zip(map(int, self._pointers), self.source, strict=True))
            table = memoryview(image)[self.origin - self.start :][: self.high - 8].cast("Q")
            if table.tolist() != [*map(int, self._pointers)] and items.keys() >= set(table):
                self.source[:] = [items[address] for address in table]

    def _describe_inside(self, distance: int) -> str:
        return self.name


class Pointer:
    """A place in a block. Its address is known once the block has been placed."""

    __slots__ = ("block", "distance")

    def __init__(self, block: Block, distance: int = 0) -> None:
        self.block, self.distance = block, distance

    @property
    def address(self) -> int:
        return self.block.origin + self.distance

    def __index__(self) -> int:
        return self.block.origin + self.distance


def outside(offset: int, size: int, name: str) -> str:
    """Words for the byte at `offset` from the start of something that has `size` bytes."""
    if offset < 0:
        return f"{_bytes(-offset)} before the start of {name}"
    return f"{_past(offset - size)} the end of {name}, which has {_bytes(size)}"


def _past(distance: int) -> str:
    return f"{_bytes(distance)} past" if distance else "the first byte past"


def _bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count:,} bytes"


def first_difference(a: bytes | bytearray, b: bytes | bytearray) -> int:
    """The index of the first byte in which they differ. They must be of one length, and differ."""
    difference = int.from_bytes(a, "big") ^ int.from_bytes(b, "big")
    return len(a) - (difference.bit_length() + 7) // 8
