"""The guest's copy of one Python buffer, with a fence of junk on each side.

    start            origin + low        origin        origin + high            end
      |     fence     |               content               |       fence        |

The *origin* is the address that offsets are counted from. It is normally the first byte of the
content; with a negative stride, some of the content lies below it. The *image* is all the bytes
from `start` to `end`.
"""

from __future__ import annotations

import struct
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from harness.binary.elf import PAGE
from harness.testing import strided
from harness.testing.junk import Junk
from harness.testing.strided import Layout
from harness.testing.values import buffer

PLAIN_BUFFERS = (str, bytes, bytearray)  # each owns its memory, and has no gaps
SURROUNDINGS = 16 << 20  # how much of a view's owner is copied on each side of the view


class Block(ABC):
    """A stretch of guest memory that holds the content of one buffer, and the fences around it."""

    #: If `align` is set, `origin` is `offset` past a multiple of it. Otherwise the content ends
    #: at the edge of a page.
    align: int | None = None
    offset = 0
    #: Where the content begins and ends, as offsets from `origin`.
    low = high = 0
    #: The parts of the content that the routine may write, or None for all of it.
    writable: list[Layout] | None = None
    #: Whether the other parts of the content are fences. If not, the routine may read them.
    has_gaps = False
    #: Whether an aligned load may reach past the content, as that of a string routine does.
    may_be_scanned = True

    # Set when the block is placed.
    origin = start = end = 0
    image = b""  # from `start` to `end`, as the routine first finds it

    _mask: bytearray | None = None

    def __init__(self, source: Any, name: str) -> None:
        self.source = source  # the Python object
        self.name = name  # for messages, such as "argument 1"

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
        # What the image should be: as it was at first, but with the writable parts as they are now.
        shift = self.origin - self.start
        if self.writable is None:
            low, high = shift + self.low, shift + self.high
            if image.startswith(self.image[:low]) and image.endswith(self.image[high:]):
                return None  # This is the usual case, so it is found without building `expected`.
            expected: bytes | bytearray = self.image[:low] + image[low:high] + self.image[high:]
        else:
            expected = bytearray(self.image)
            for part in self.writable:
                moved = part.moved(shift)
                strided.copy(memoryview(expected), moved, memoryview(image), moved)
        return None if expected == image else self.start + first_difference(expected, image)

    def describe(self, address: int) -> str:
        """Where an address lies, in words."""
        offset = address - self.origin
        if not self.low <= offset < self.high:
            return describe_outside(offset - self.low, self.high - self.low, self.name)
        return self.name if self.may_write(address) else self._describe_inside(offset)

    def _describe_inside(self, offset: int) -> str:
        """The same for a byte of the content that the routine may not write."""
        return self.name


class PlainBlock(Block):
    """The whole of a str, bytes, bytearray or array.array, in a call that takes the fast path."""

    def __init__(self, source: Any, name: str) -> None:
        self.source = source
        self.name = name
        self.data = source.encode() + b"\0" if type(source) is str else bytes(source)
        self.high = len(self.data)

    def content(self, junk: Junk) -> bytes:
        return self.data

    def copy_back(self, image: bytes) -> None:
        if self.high and not isinstance(self.source, str | bytes):
            memoryview(self.source).cast("B")[:] = image[-self.high :]


class _View(NamedTuple):
    layout: Layout
    is_writable: bool  # in Python


class SharedBlock(Block):
    """The memory of one Python object, the *owner*.

    Every argument that is a view of the owner, such as a slice, points into this one copy.
    """

    def __init__(self, owner: Any, name: str) -> None:
        super().__init__(owner, name)
        self.writable = []
        self._is_plain = isinstance(owner, PLAIN_BUFFERS)
        #: The owner; or if that is a str, its UTF-8 with a terminator.
        self.data = owner.encode() + b"\0" if isinstance(owner, str) else owner
        self._views: list[_View] = []
        #: The pointers in a ctypes object, by their offset. The copy gets the guest's addresses.
        self.pointers: dict[int, Pointer] = {}

    def add_view(self, value: Any) -> int:
        """Allow the routine to write this view. Returns the offset of the view's first item."""
        if value is self.source and (self._is_plain or memoryview(value).contiguous):
            self.writable = None
            return 0
        view = memoryview(value)
        owner_address, _ = self._host_extent()
        layout = strided.layout_of(view).moved(-owner_address)
        self._views.append(_View(layout, is_writable=not view.readonly))
        if self.writable is not None:
            self.writable.append(layout)
        return layout.offset

    def _host_extent(self) -> tuple[int, int]:
        """The host's addresses of the owner's lowest byte, and of the one after its highest."""
        return strided.layout_of(memoryview(self.source)).extent

    def _host_bytes(self) -> memoryview:
        """All of the owner's memory, as a flat view of bytes."""
        view = memoryview(self.data)
        if self._is_plain:
            return view
        if view.c_contiguous and view.nbytes:
            return view.cast("B")
        return strided.host_bytes(*self._host_extent()) if view.nbytes else memoryview(b"")

    def measure(self) -> None:
        self.high = len(self._host_bytes())
        if self.writable:  # Leave out whole pages of a huge owner that are far from every view.
            lows, highs = zip(*(layout.extent for layout in self.writable), strict=True)
            far_below = max(0, min(lows) - SURROUNDINGS)
            far_above = max(0, self.high - max(highs) - SURROUNDINGS)
            self.low = round_down(far_below, PAGE)
            self.high -= round_down(far_above, PAGE)

    def content(self, junk: Junk) -> bytes:
        content = self._host_bytes()[self.low : self.high].tobytes()
        if not self.pointers:
            return content
        patched = bytearray(content)
        for offset, pointer in self.pointers.items():
            at = offset - self.low
            patched[at : at + 8] = pointer.address.to_bytes(8, "little")
        return bytes(patched)

    def copy_back(self, image: bytes) -> None:
        if isinstance(self.data, bytes):
            return
        shift = self.origin - self.start
        if self.writable is None and self.high and not memoryview(self.source).readonly:
            self._host_bytes()[:] = image[shift : shift + self.high]
            return
        for layout, is_writable in self._views:
            if is_writable:
                host = strided.host_bytes(*self._host_extent())
                strided.copy(host, layout, memoryview(image), layout.moved(shift))

    def _describe_inside(self, offset: int) -> str:
        nearest = min(self._views, key=lambda view: abs(view.layout.offset - offset))
        layout = nearest.layout
        low, high = layout.extent
        if low <= offset < high:
            return f"a gap in the view of {self.name}, at offset {offset - layout.offset:,}"
        return describe_outside(offset - low, high - low, f"the view of {self.name}")


class PlacedBlock(Block):
    """A `harness.buffer`: only its items are copied, at the alignment and stride that it gives."""

    def __init__(self, source: buffer, name: str) -> None:
        super().__init__(source, name)
        self.align, self.offset = source.align, source.offset
        self.low, self.high = source.layout.extent
        self.has_gaps = self.high - self.low > source.view.nbytes
        self.writable = [source.layout] if self.has_gaps else None
        self.may_be_scanned = isinstance(source.data, PLAIN_BUFFERS) and not self.has_gaps

    def _host(self) -> tuple[memoryview, Layout]:
        """The host's memory that holds the items, and their layout in it."""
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

    def _describe_inside(self, offset: int) -> str:
        address = self.origin + offset
        last_item_byte = self.start + self.mask.rfind(1, 0, address - self.start)
        row = (last_item_byte - self.origin) // abs(self.source.stride)
        if self.source.stride < 0:
            row = -row
        return f"{_bytes_past(address - last_item_byte - 1)} the end of row {row} of {self.name}"


class TableBlock(Block):
    """A list of buffers or strings, as an array of pointers that ends with a null one."""

    def __init__(self, source: Any, pointers: list[Pointer | int], name: str) -> None:
        super().__init__(source, name)
        self._pointers = pointers
        self.high = 8 * (len(pointers) + 1)

    def content(self, junk: Junk) -> bytes:
        return b"".join(int(each).to_bytes(8, "little") for each in (*self._pointers, 0))

    def copy_back(self, image: bytes) -> None:
        """If the routine has reordered the pointers, as a sort does, reorder the list's items."""
        if not isinstance(self.source, list):
            return
        before = [int(pointer) for pointer in self._pointers]
        after = list(struct.unpack_from(f"<{len(before)}Q", image, self.origin - self.start))
        item_at = dict(zip(before, self.source, strict=True))
        if after != before and all(address in item_at for address in after):
            self.source[:] = [item_at[address] for address in after]


class Pointer:
    """A place in a block. Its address is known once the block has been placed."""

    __slots__ = ("block", "offset")

    def __init__(self, block: Block, offset: int = 0) -> None:
        self.block, self.offset = block, offset

    @property
    def address(self) -> int:
        return self.block.origin + self.offset

    def __index__(self) -> int:
        return self.block.origin + self.offset


def round_down(number: int, multiple: int) -> int:
    return number - number % multiple


def describe_outside(offset: int, size: int, name: str) -> str:
    """Describe the byte at `offset` from the start of `name`, which has `size` bytes."""
    if offset < 0:
        return f"{_byte_count(-offset)} before the start of {name}"
    return f"{_bytes_past(offset - size)} the end of {name}, which has {_byte_count(size)}"


def _bytes_past(offset: int) -> str:
    return f"{_byte_count(offset)} past" if offset else "the first byte past"


def _byte_count(count: int) -> str:
    return "1 byte" if count == 1 else f"{count:,} bytes"


def first_difference(a: bytes | bytearray, b: bytes | bytearray) -> int:
    """The index of the first byte in which they differ. They must be of one length, and differ."""
    # As big-endian numbers, the first byte that differs holds the highest bit of their XOR.
    difference = int.from_bytes(a, "big") ^ int.from_bytes(b, "big")
    return len(a) - (difference.bit_length() + 7) // 8
