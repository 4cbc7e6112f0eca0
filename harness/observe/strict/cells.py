"""Strict mode's own variables in the guest, which its added code and Python both use."""

from __future__ import annotations

from harness.machine.cpu import Machine
from harness.machine.private_memory import Area
from harness.machine.registers import MASK

APPROVED_KEYS = 1 << 16


class Words:
    """An area of private memory, read and written by address. Snapshots notice each write."""

    def __init__(self, area: Area) -> None:
        self.address, self._data, self._touch = area.address, area.data, area.touch
        self._words = area.data.cast("Q")

    def __getitem__(self, address: int) -> int:
        return self._words[address - self.address >> 3]

    def __setitem__(self, address: int, value: int) -> None:
        self._words[address - self.address >> 3] = value & MASK
        self._touch(address - self.address, 8)

    def read(self, address: int, size: int) -> memoryview:
        return self._data[address - self.address : address - self.address + size]

    def write(self, address: int, data: bytes | memoryview) -> None:
        self._data[address - self.address : address - self.address + len(data)] = data
        self._touch(address - self.address, len(data))


class Cells(Words):
    """Each attribute is the address of one variable."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine.allocate(4096 + 8 * APPROVED_KEYS, saved=True))
        base = self.address
        #: Not zero once everything is set up. A snapshot from before that clears it again.
        self.ready = base
        #: The innermost frame of the shadow call stack.
        self.top = base + 8
        #: Not zero if the direction flag may be set.
        self.direction = base + 16
        #: The call that made registers stale.
        self.stale_site = base + 24
        #: The frame of the allocator's routine that is running, or 0.
        self.allocating = base + 32
        #: Two values that the added code passes to Python or keeps for a moment.
        self.first, self.second = base + 40, base + 48
        #: A doubleword for each general register: the variable that it points into.
        self.tags = base + 64
        #: A byte for each general register, then for each xmm: 1 if a library call left junk there.
        self.stale = base + 128
        #: 256 quadwords, of which only the last matters: see `Stack.note_depth`.
        self.depths = base + 2048
        #: The lowest that rsp has been since the stack below it was last marked as unwritten.
        self.lowest = self.depths + 8 * 255
        #: A hash table of what Python has looked at and found right, so that it is not asked again.
        self.approved = base + 4096

    def forget_registers(self) -> None:
        """Nothing is known of the registers any more, as when the kernel has changed them."""
        self.write(self.tags, bytes(self.stale + 32 - self.tags))

    def approve(self, key: int, hashed: int) -> None:
        self[self.approved + 8 * (hashed % APPROVED_KEYS)] = key

    def forget_approvals(self) -> None:
        self.write(self.approved, bytes(8 * APPROVED_KEYS))
