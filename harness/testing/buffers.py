"""The buffers of one call: gathering them, placing them in the guest, and taking them back."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from harness.binary.elf import PAGE, READ, WRITE
from harness.errors import UsageError
from harness.machine.memory import Memory
from harness.observe.variables import Array, Struct
from harness.testing.addresses import BUFFERS_START
from harness.testing.blocks import (
    PLAIN_BUFFERS,
    Block,
    PlacedBlock,
    Pointer,
    SharedBlock,
    TableBlock,
)
from harness.testing.interrupts import InterruptsHeld
from harness.testing.junk import Junk
from harness.testing.strided import owner_of
from harness.testing.values import Element, buffer, view_of

if TYPE_CHECKING:
    from harness.testing.structs import HeldPointers

FENCE_BYTES = 64  # at least, before each block
#: So many blocks of a call have unmapped memory on both sides. Any others share one mapping.
SLOTS = 32
SLOT_SPACING = (1 << 32) + 17 * PAGE  # not a power of two: those collide in the TLB
REGION_NAME = "buffer"
_PLAIN_TYPES = frozenset((int, *PLAIN_BUFFERS))


class Buffers:
    def __init__(self, memory: Memory, junk: Junk) -> None:
        self._memory, self._junk = memory, junk
        self.blocks: list[Block] = []  # in the order of their addresses
        self._owners: dict[int, SharedBlock] = {}  # by the id of their source
        self._given: dict[int, tuple[Any, Pointer]] = {}  # by id
        self.held: HeldPointers | None = None  # if a ctypes object among them holds pointers

    def add(self, value: Any, name: str) -> Pointer:
        """Have a buffer, a string or a list of them copied in. `name` is for messages."""
        if id(value) not in self._given:
            self._given[id(value)] = value, self._pointer_to(value, name)
        return self._given[id(value)][1]

    def add_plain(self, arguments: Sequence[Any]) -> list[Any] | None:
        """The short way through `add` and `place`, for a call with only ints, str, bytes and
        bytearrays. Returns the arguments with addresses in place of those, or None."""
        if len(arguments) > SLOTS or not _PLAIN_TYPES.issuperset(map(type, arguments)):
            return None
        values, junk = list(arguments), self._junk
        for index, value in enumerate(arguments):
            if type(value) is int:
                continue
            if id(value) not in self._given:
                block = SharedBlock(value, f"argument {index + 1}")
                block.writable, block.high = None, len(block.data)
                self.blocks.append(block)
                self._given[id(value)] = value, Pointer(block)
                self._place_in_slot(block, len(self.blocks))
                block.image = junk.at(block.start, block.origin - block.start) + block.data
                self._memory.store(block.start, block.image)
            values[index] = self._given[id(value)][1].block.origin
        return values

    def _pointer_to(self, value: Any, name: str) -> Pointer:
        if isinstance(value, PLAIN_BUFFERS):
            return self._view_of(value, value, name)
        if isinstance(value, buffer):
            return Pointer(self._append(PlacedBlock(value, name)))
        if isinstance(value, Element):
            return Pointer(self.add(value.buffer, name).block, value.distance)
        if isinstance(value, list | tuple):
            items = [self._item(item, f"item {n} of {name}") for n, item in enumerate(value)]
            return Pointer(self._append(TableBlock(value, items, name)))
        view_of(value)  # Refuse it now, if it is no buffer.
        pointer = self._view_of(owner_of(value), value, name)
        if is_ctypes(value):
            self.hold(value, name, pointer)
        return pointer

    def _view_of(self, owner: Any, value: Any, name: str) -> Pointer:
        block = self._owners.get(id(owner))
        if block is None:
            block = self._owners[id(owner)] = SharedBlock(owner, name)
            self.blocks.append(block)
        return Pointer(block, block.add_view(value))

    def _item(self, item: Any, name: str) -> Pointer | int:
        if isinstance(item, int | float):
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

    def hold(self, value: Any, name: str, pointer: Pointer | None) -> HeldPointers:
        """Have what a ctypes object points to copied in too. `pointer` is where it lies itself."""
        from harness.testing.structs import HeldPointers

        self.held = self.held or HeldPointers(self._memory, self.add)
        self.held.add(value, name, pointer)
        return self.held

    def address_of(self, value: Any) -> int:
        if id(value) not in self._given:
            raise UsageError("that object was not a buffer of this call")
        return self._given[id(value)][1].address

    def place(self) -> None:
        """Give each block its address, and then store them, as they may point to each other."""
        if self.held:
            self.held.follow([*self._given.values()])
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
        block.start = block.origin + block.low - FENCE_BYTES & -PAGE
        self._map(block.start, block.end)

    def _pack(self, blocks: list[Block]) -> None:
        end = top = BUFFERS_START + (SLOTS + 1) * SLOT_SPACING
        for block in reversed(blocks):
            block.measure()
            block.end = end
            block.origin = _origin_below(block, end - FENCE_BYTES)
            block.start = end = block.origin + block.low - FENCE_BYTES & -FENCE_BYTES
        self._map(end & -PAGE, top)

    def _map(self, start: int, end: int) -> None:
        """Map exactly this. An earlier call has usually done so already."""
        old = self._memory.region(end - 1)
        if old and old.start == start:
            return
        with InterruptsHeld():
            if old and old.start < start:
                self._memory.unmap(old.start, start)
            else:
                self._memory.map(start, old.start if old else end, READ | WRITE, REGION_NAME)

    def images(self, memory: Memory) -> list[bytes]:
        """Each block with its fences, as it is now in this memory."""
        return [memory.read(block.start, block.end - block.start) for block in self.blocks]

    def first_bad_write(self, images: list[bytes]) -> int | None:
        for block, image in zip(self.blocks, images, strict=True):
            if image != block.image and (address := block.first_bad_write(image)):
                return address
        return None

    def copy_back(self) -> int | None:
        """Update the Python objects. Returns an address that was written and may not be."""
        bad_write = None
        for block in self.blocks:
            image = self._memory.read(block.start, block.end - block.start)
            if image != block.image:
                bad_write = bad_write or block.first_bad_write(image)
                block.copy_back(self.held.for_host(block, image, self) if self.held else image)
        return bad_write

    def nearest(self, address: int) -> Block | None:
        """The block to which an address belongs, with its fences and the unmapped memory around."""
        index = bisect_right(self.blocks, address, key=lambda block: block.start)
        block = min(
            self.blocks[max(index - 1, 0) : index + 1],
            key=lambda block: max(block.start - address, address - block.end + 1),
            default=None,
        )
        near = block and abs(address - block.origin) < SLOT_SPACING // 2
        return block if near else None


def _origin_below(block: Block, limit: int) -> int:
    """The highest origin that has the block's alignment, with the content ending by `limit`."""
    origin = limit - block.high
    return origin - (origin - block.offset) % block.align if block.align else origin


def is_ctypes(value: Any) -> bool:
    return hasattr(type(value), "_b_base_")
