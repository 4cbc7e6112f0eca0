"""Strict mode's own variables in the guest, which its added code and Python both use."""

from __future__ import annotations

from harness.binary.elf import PAGE
from harness.machine.cpu import Machine
from harness.machine.registers import MASK

APPROVED_KEYS = 1 << 16


class Words:
    """An area of private memory, read and written by address. Snapshots notice each write."""

    def __init__(self, machine: Machine, size: int, colour: int, saved: bool = True) -> None:
        """The area begins `colour` pages past a multiple of 256 pages.

        Unicorn's TLB has one entry for all pages of a colour, so those that are used together
        must differ in it. The program's own data and stack lie near 0.
        """
        skipped = colour * PAGE
        self._area = area = machine.allocate(skipped + size, saved)
        self.address, self._data = area.address + skipped, area.data[skipped:]
        self._words = self._data.cast("Q")

    def __getitem__(self, address: int) -> int:
        return self._words[address - self.address >> 3]

    def __setitem__(self, address: int, value: int) -> None:
        self._words[address - self.address >> 3] = value & MASK
        self._area.touch(address - self._area.address, 8)

    def read(self, address: int, size: int) -> memoryview:
        return self._data[address - self.address : address - self.address + size]

    def write(self, address: int, data: bytes | memoryview) -> None:
        self._data[address - self.address : address - self.address + len(data)] = data
        self._area.touch(address - self._area.address, len(data))


class Cells(Words):
    """Each attribute is the address of one variable."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, PAGE + 8 * APPROVED_KEYS, colour=0x40)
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
        self.approved = base + PAGE

    def forget_registers(self) -> None:
        """Nothing is known of the registers any more, as when the kernel has changed them."""
        self.write(self.tags, bytes(self.stale + 32 - self.tags))

    def approve(self, key: int, hashed: int) -> None:
        self[self.approved + 8 * (hashed % APPROVED_KEYS)] = key

    def forget_approvals(self) -> None:
        self.write(self.approved, bytes(8 * APPROVED_KEYS))
