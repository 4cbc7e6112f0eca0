"""Strict mode's own variables in the guest, which its added code and Python both use."""

from __future__ import annotations

from harness.binary.elf import PAGE
from harness.machine.cpu import Machine
from harness.machine.registers import MASK

_COLOURS = 256  # the usual number of entries in the TLB
APPROVED_KEYS = 1 << 16
STALE_XMM0, STALE_BYTES = 16, 32  # The marks of the xmm registers follow those of the general ones.
NOTHING_NOTED = 1 << 48  # as the value of the cell `lowest`: above every address


class Words:
    """An area of private memory, read and written by address. Snapshots notice each write."""

    def __init__(self, machine: Machine, size: int, colour: int, saved: bool = True) -> None:
        """A page's *colour* is its number modulo the size of Unicorn's TLB, which has one entry for
        all pages of a colour. Pages that are used together should therefore differ in it. The area
        begins with a page of this colour.
        """
        self._area = area = machine.allocate(_COLOURS * PAGE + size, saved)
        skipped = (colour - area.address // PAGE) % _COLOURS * PAGE
        self.address, self._data = area.address + skipped, area.data[skipped:]
        self._words = self._data.cast("Q")

    def __getitem__(self, address: int) -> int:
        return self._words[(address - self.address) // 8]

    def __setitem__(self, address: int, value: int) -> None:
        self._words[(address - self.address) // 8] = value & MASK
        self._area.touch(address - self._area.address, 8)

    def read(self, address: int, size: int) -> memoryview:
        return self._data[address - self.address : address - self.address + size]

    def write(self, address: int, data: bytes | memoryview) -> None:
        self._data[address - self.address : address - self.address + len(data)] = data
        self._area.touch(address - self._area.address, len(data))

    def update(self, address: int, data: bytes) -> None:
        """As `write`, but pages that stay the same are not touched, so no snapshot copies them."""
        if self.read(address, len(data)).tobytes() != data:
            for offset in range(0, len(data), PAGE):
                part = data[offset : offset + PAGE]
                if self.read(address + offset, len(part)).tobytes() != part:
                    self.write(address + offset, part)


class Cells(Words):
    """Each attribute is the address of one variable."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, PAGE + 8 * APPROVED_KEYS, colour=0x40)
        base = self.address
        #: Not zero once everything is set up. A snapshot from before that clears it again.
        self.ready = base
        #: The innermost frame of the shadow call stack.
        self.top = base + 8
        #: For the routines of call_routines.py: bytes below rsp that the block has just released.
        self.just_released = base + 16
        #: The call that made registers stale.
        self.stale_site = base + 24
        #: The frame of the allocator's routine that is running, or 0.
        self.allocating = base + 32
        #: Two values that the added code passes to Python or keeps for a moment.
        self.first, self.second = base + 40, base + 48
        #: The `syscall` that made rcx and r11 stale.
        self.system_call_site = base + 56
        #: A doubleword for each general register: the variable that it points into.
        self.tags = base + 64
        #: A byte for each general register, then for each xmm: not 0 if its value is undefined.
        self.stale = base + 128
        #: While `scanf` runs: for each of its destinations that is in a register, the address if
        #: it takes a string, and the least result which says that it was stored. See scans.py.
        self.scanned = base + 256
        #: A byte that is 1 if `scanned` is in use.
        self.is_scanning = base + 192
        #: A byte that is 1 if written stack may lie below rsp. The 255 before it are not read: see
        #: `stack.set_dirty_if_just_below_rsp`.
        self.dirty = base + 1024
        #: A byte that is 1 if the direction flag may be set.
        self.direction = self.dirty + 1
        #: A quadword that is not zero if either of those two bytes is set.
        self.attention = self.dirty
        #: 256 quadwords, of which only the last is read: see `stack.write_note`.
        self.depths = base + 2048
        #: The lowest value that rsp has risen from since the stack was last marked as unwritten.
        self.lowest = self.depths + 8 * 255
        #: A hash table of what Python has looked at and found right, so that it is not asked again.
        self.approved = base + PAGE

    def tag(self, register: int) -> int:
        """The address of a general register's tag."""
        return self.tags + 4 * register

    def set_flag(self, address: int, value: bool) -> None:
        """For the cells that are one byte."""
        if self._data[address - self.address] != value:
            self.write(address, bytes([value]))

    def note_depth(self, address: int) -> None:
        """The stack may have been written down to this address."""
        if 0 <= address < self[self.lowest]:
            self[self.lowest] = address

    def forget_registers(self) -> None:
        """Nothing is known of the registers any more, as when the kernel has changed them."""
        self.write(self.tags, bytes(self.stale + STALE_BYTES - self.tags))

    def approve(self, key: int, hashed: int) -> None:
        """The low bits of `hashed` choose the place in the table."""
        self[self.approved + 8 * (hashed % APPROVED_KEYS)] = key

    def withdraw_approval(self, hashed: int) -> None:
        self.approve(0, hashed)

    def forget_approvals(self) -> None:
        self.update(self.approved, bytes(8 * APPROVED_KEYS))
