"""The buffers of one call: collecting them, copying them into the guest, and copying them back."""

from __future__ import annotations

from bisect import bisect_right
from numbers import Number
from typing import TYPE_CHECKING, Any

from harness.binary.elf import PAGE, READ, WRITE
from harness.errors import UsageError
from harness.machine.memory import Memory, Region
from harness.observe.variables import Array, Struct
from harness.testing.addresses import BUFFERS_START
from harness.testing.blocks import (
    PLAIN_BUFFERS,
    Block,
    PlacedBlock,
    PlainBlock,
    Pointer,
    SharedBlock,
    TableBlock,
    round_down,
)
from harness.testing.interrupts import InterruptsHeld
from harness.testing.junk import Junk
from harness.testing.strided import is_ctypes, owner_of
from harness.testing.values import Element, buffer, view_of

if TYPE_CHECKING:
    from harness.testing.structs import InnerPointers

FENCE_BYTES = 64  # the shortest fence before a block
#: Each of a call's first blocks gets a slot of its own, with unmapped memory on both sides. Any
#: further blocks are packed into one mapping.
SLOTS = 32
SLOT_SPACING = (1 << 32) + 17 * PAGE  # not a power of two: those collide in the TLB
REGION_NAME = "buffer"


class OnePageSlots:
    """For the fast path: writes a block that fits in one page straight into the guest's memory."""

    def __init__(self, memory: Memory, junk: Junk) -> None:
        self._memory, self._junk = memory, junk
        # For the address of each slot's page that is known to be mapped: a live view of the
        # page, and its junk. That knowledge holds for as long as `memory.regions` is this list.
        self._pages: dict[int, tuple[memoryview, bytes]] = {}
        self._regions = memory.regions

    def try_store(self, block: PlainBlock, slot: int) -> bool:
        """Place and store the block. Returns False if it is too large, or the page not mapped."""
        memory, fence_bytes = self._memory, PAGE - block.high
        if fence_bytes < FENCE_BYTES:
            return False
        if memory.regions is not self._regions:
            self._pages.clear()
            self._regions = memory.regions
        end = BUFFERS_START + slot * SLOT_SPACING
        start = end - PAGE
        if start not in self._pages:
            if memory.region(start) != Region(start, end, READ | WRITE, REGION_NAME):
                return False
            self._pages[start] = memory.view(start, PAGE), self._junk.at(start, PAGE)
        view, junk = self._pages[start]
        block.start, block.origin, block.end = start, start + fence_bytes, end
        view[:] = block.image = junk[:fence_bytes] + block.data
        memory.note_changed(range(start, end, PAGE))
        if memory.journal is not None:
            memory.journal.append(("store", start, block.image))
        return True


class Buffers:
    """The blocks of guest memory that hold one call's buffers."""

    #: Set if there is a ctypes object among the arguments.
    inner_pointers: InnerPointers | None = None

    def __init__(self, memory: Memory, junk: Junk) -> None:
        self._memory, self._junk = memory, junk
        self.blocks: list[Block] = []  # in the order of their addresses
        self._owners: dict[int, SharedBlock] = {}  # by the id of their source
        # For the id of each object that was added: the object, which keeps its id from being
        # reused, and the pointer to its copy.
        self._given: dict[int, tuple[Any, Pointer]] = {}

    def add(self, value: Any, name: str) -> Pointer:
        """Add a buffer, a string or a list of them, for `place` to copy. `name` is for messages."""
        if id(value) not in self._given:
            self._given[id(value)] = value, self._pointer_to(value, name)
        _, pointer = self._given[id(value)]
        return pointer

    def place_plain(self, value: Any, name: str, pages: OnePageSlots) -> int:
        """The fast path's `add` and `place` in one step, for the types of `PlainBlock`.

        Returns the address of the copy. Do not use it with `add`, or more than SLOTS times.
        """
        if id(value) in self._given:
            return self.address_of(value)
        block = PlainBlock(value, name)
        self.blocks.append(block)
        self._given[id(value)] = value, Pointer(block)
        slot = len(self.blocks)
        if not pages.try_store(block, slot):
            self._place_in_slot(block, slot)
            block.image = self._junk.at(block.start, block.origin - block.start) + block.data
            self._memory.store(block.start, block.image)
        return block.origin

    def _pointer_to(self, value: Any, name: str) -> Pointer:
        if isinstance(value, PLAIN_BUFFERS):
            return self._view_of(value, value, name)
        if isinstance(value, buffer):
            return Pointer(self._append(PlacedBlock(value, name)))
        if isinstance(value, Element):
            return Pointer(self.add(value.buffer, name).block, value.offset)
        if isinstance(value, list | tuple):
            items = [self._item(item, f"item {n} of {name}") for n, item in enumerate(value)]
            return Pointer(self._append(TableBlock(value, items, name)))
        view_of(value)  # This raises an error if the value is not a buffer.
        pointer = self._view_of(owner_of(value), value, name)
        if is_ctypes(value):
            self.add_inner_pointers(value, name, pointer)
        return pointer

    def _view_of(self, owner: Any, value: Any, name: str) -> Pointer:
        """A pointer to `value` inside the block that holds its owner."""
        block = self._owners.get(id(owner))
        if block is None:
            block = self._owners[id(owner)] = SharedBlock(owner, name)
            self.blocks.append(block)
        return Pointer(block, block.add_view(value))

    def _item(self, item: Any, name: str) -> Pointer | int:
        """The pointer or address for one item of a list."""
        # A NumPy scalar is a buffer too, but nobody means a pointer to it.
        if isinstance(item, Number):
            raise UsageError(
                "a list of numbers cannot be an argument, as their size is unknown: "
                'give array.array("q", [1, 2]) or a NumPy array'
            )
        if isinstance(item, Array):
            return item.address
        if isinstance(item, Struct):
            return item.__index__()
        return 0 if item is None else self.add(item, name)

    def _append(self, block: Block) -> Block:
        self.blocks.append(block)
        return block

    def add_inner_pointers(self, value: Any, name: str, location: Pointer | None) -> None:
        """Have the objects that a ctypes object points to copied as well.

        `location` is where the object itself lies in the guest, or None if it is passed by value.
        """
        from harness.testing.structs import InnerPointers

        if self.inner_pointers is None:
            self.inner_pointers = InnerPointers(self._memory, self.add)
        self.inner_pointers.add(value, name, location)

    def address_of(self, value: Any) -> int:
        if id(value) not in self._given:
            raise UsageError("that object was not a buffer of this call")
        _, pointer = self._given[id(value)]
        return pointer.address

    def place(self) -> None:
        """Copy the blocks into the guest. All get their addresses first, as they may hold pointers
        to each other.
        """
        if self.inner_pointers:
            self.inner_pointers.follow([value for value, _ in self._given.values()])
        for slot, block in enumerate(self.blocks[:SLOTS], 1):
            block.measure()
            self._place_in_slot(block, slot)
        if len(self.blocks) > SLOTS:
            self._pack(self.blocks[SLOTS:])
        junk = self._junk
        for block in self.blocks:
            low, high = block.origin + block.low, block.origin + block.high
            before, after = junk.at(block.start, low - block.start), junk.at(high, block.end - high)
            block.image = before + block.content(junk) + after
            self._memory.store(block.start, block.image)

    def _place_in_slot(self, block: Block, slot: int) -> None:
        block.end = BUFFERS_START + slot * SLOT_SPACING
        block.origin = _origin_below(block, block.end)
        block.start = (block.origin + block.low - FENCE_BYTES) & -PAGE
        self._map(block.start, block.end)

    def _pack(self, blocks: list[Block]) -> None:
        """Place these blocks in one mapping, from its top downwards, with fences between them."""
        top = BUFFERS_START + (SLOTS + 1) * SLOT_SPACING
        bottom = top
        for block in reversed(blocks):
            block.measure()
            block.end = bottom
            block.origin = _origin_below(block, bottom - FENCE_BYTES)
            block.start = round_down(block.origin + block.low - FENCE_BYTES, FENCE_BYTES)
            bottom = block.start
        self._map(round_down(bottom, PAGE), top)

    def _map(self, start: int, end: int) -> None:
        """Make the mapping that ends at `end` begin at `start`. After an earlier call, it usually
        does already.
        """
        old = self._memory.region(end - 1)
        if old and old.start == start:
            return
        with InterruptsHeld():
            if old and old.start < start:
                self._memory.unmap(old.start, start)
            else:
                self._memory.map(start, old.start if old else end, READ | WRITE, REGION_NAME)

    def images(self, memory: Memory) -> list[bytes]:
        """The image of each block, as it is now in `memory`."""
        return [memory.read(block.start, block.end - block.start) for block in self.blocks]

    def first_bad_write(self, images: list[bytes]) -> int | None:
        """The first address at which these images show a forbidden write, if there is one."""
        for block, image in zip(self.blocks, images, strict=True):
            if image != block.image and (address := block.first_bad_write(image)):
                return address
        return None

    def copy_back(self) -> int | None:
        """Update the Python objects. Returns the address of a forbidden write, if there was one."""
        bad_write = None
        for block in self.blocks:
            image = self._memory.read(block.start, block.end - block.start)
            if image == block.image:
                continue
            bad_write = bad_write or block.first_bad_write(image)
            if self.inner_pointers:
                image = self.inner_pointers.for_host(block, image, self)
            block.copy_back(image)
        return bad_write

    def nearest(self, address: int) -> Block | None:
        """The block that an address is in or near, counting the unmapped memory around it."""

        def distance_to(block: Block) -> int:
            return max(block.start - address, address - block.end + 1)

        index = bisect_right(self.blocks, address, key=lambda block: block.start)
        neighbours = self.blocks[max(index - 1, 0) : index + 1]
        block = min(neighbours, key=distance_to, default=None)
        if block and abs(address - block.origin) < SLOT_SPACING // 2:
            return block
        return None


def _origin_below(block: Block, limit: int) -> int:
    """The highest origin that has the block's alignment, with the content ending by `limit`."""
    origin = limit - block.high
    return origin - (origin - block.offset) % block.align if block.align else origin
