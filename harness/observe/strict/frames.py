"""The shadow call stack: a frame in private memory for each call that has not returned."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from harness.machine.conventions import STACK_ALIGNMENT
from harness.machine.cpu import Machine
from harness.observe.strict.cells import Cells, Words

# A frame's fields.
SLOT = 0  # where the return address is
ENTRY = 8  # of the routine
SITE = 16  # the address of the `call` in six bytes, then the flags below
FLAGS, FLAGS_SHIFT = SITE + 6, 48
KEPT = 24  # with PROMISED: a bit for each register that the routine must not change
REGISTERS = 32  # as they were at the call; only those that will be compared
VECTORS = REGISTERS + 8 * 16  # the convention's callee-saved xmm registers
FRAME_BYTES = VECTORS + 16 * 10

FROM_ASSEMBLY = 1  # the caller is the user's assembly
FROM_OUTSIDE = 2  # the caller is Python or the kernel, which do their own checks
PROMISED = 4  # the routine has declared which registers it changes
WATCHED = 8  # Python wants to see the return
NO_RDX, NO_XMM = 16, 32  # the routine is known to return nothing in rdx; in xmm0 and xmm1
FROM_USER = 64  # the caller is the user's assembly or C

MOST_FRAMES = 1 << 16  # Past this depth, the outer half is forgotten.
_NEVER_REACHED = 1 << 63  # the slot of the frame at the bottom, which stands for no call


class Frame(NamedTuple):
    """A frame's first fields, as Python reads them."""

    address: int  # of the frame itself
    slot: int
    entry: int
    site: int
    flags: int

    @property
    def misalignment(self) -> int:
        """How far past a multiple of 16 rsp was at the call."""
        return (self.slot + 8) % STACK_ALIGNMENT


class Frames(Words):
    """The frames lie one after another. The cell `top` has the address of the innermost."""

    def __init__(self, machine: Machine, cells: Cells) -> None:
        super().__init__(machine, (MOST_FRAMES + 3) * FRAME_BYTES, colour=0x42)
        self._cells = cells
        self.bottom, self.limit = self.address, self.address + MOST_FRAMES * FRAME_BYTES
        #: Code that must store to some frame, and has nothing to say, stores to this one.
        self.unread = self.limit + 2 * FRAME_BYTES

    def clear(self) -> None:
        self[self.bottom + SLOT] = _NEVER_REACHED
        self._cells[self._cells.top] = self.bottom

    def at(self, address: int) -> Frame:
        flags, site = divmod(self[address + SITE], 1 << FLAGS_SHIFT)
        return Frame(address, self[address + SLOT], self[address + ENTRY], site, flags)

    def __iter__(self) -> Iterator[Frame]:
        """From the innermost outwards."""
        return map(self.at, range(self._cells[self._cells.top], self.bottom, -FRAME_BYTES))

    @property
    def top(self) -> Frame | None:
        return next(iter(self), None)

    @property
    def just_left(self) -> Frame:
        """The frame that a return has just taken off."""
        return self.at(self._cells[self._cells.top] + FRAME_BYTES)

    def push(self, slot: int, entry: int, flags: int) -> None:
        self.make_room()
        frame = self._cells[self._cells.top] = self._cells[self._cells.top] + FRAME_BYTES
        self[frame + SLOT], self[frame + ENTRY] = slot, entry
        self[frame + SITE] = flags << FLAGS_SHIFT

    def drop(self, frame: Frame) -> None:
        """Take off this frame, and all inside it."""
        self._cells[self._cells.top] = frame.address - FRAME_BYTES

    def add_flags(self, frame: Frame, flags: int) -> None:
        self[frame.address + SITE] |= flags << FLAGS_SHIFT

    def register(self, frame: Frame, number: int) -> int:
        return self[frame.address + REGISTERS + 8 * number]

    def make_room(self) -> None:
        """If the stack is full, forget its outer half."""
        top, half = self._cells[self._cells.top], MOST_FRAMES // 2 * FRAME_BYTES
        if top >= self.limit:
            inner = self.read(top + FRAME_BYTES - half, half)
            self.write(self.bottom + FRAME_BYTES, inner.tobytes())
            self._cells[self._cells.top] = self.bottom + half
