"""Watches a range of memory. The copies compare each address, and call Python only for a hit."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from harness.machine import private
from harness.machine.instruction import Instruction, MemoryAccess
from harness.machine.registers import MASK, signed
from harness.machine.rewrite.code import Code
from harness.machine.rewrite.instrument import Instrument

#: Gets the instruction, whether it wrote, and the address and size of its access.
AccessCallback = Callable[[Instruction, bool, int, int], None]

_MOST_ACCESSES = 64  # of one instruction: `enter` has that many
_ADDRESSES = private.scratch(8 * _MOST_ACCESSES)


def note_addresses(code: Code, instruction: Instruction, wanted: list[MemoryAccess]) -> None:
    """In `before`: keep the addresses of these accesses, for `noted_address` to give in `after`."""
    if wanted:
        with code.borrow("general") as (spare,):
            for access in wanted:
                code.load_address(spare, access.operand)
                code.emit(f"mov [{noted_address(instruction, access)}], {spare}")


def noted_address(instruction: Instruction, access: MemoryAccess) -> int:
    """The private quadword in which `note_addresses` keeps the address of this access."""
    return _ADDRESSES + 8 * instruction.accesses.index(access)


class Watch(Instrument):
    """A watchpoint on reads, writes or both."""

    def __init__(self, watched: range, reads: bool, writes: bool, callback: AccessCallback) -> None:
        self._watched, self._reads, self._writes = watched, reads, writes
        self._callback = callback

    def _suspects(self, instruction: Instruction) -> list[MemoryAccess]:
        return [access for access in instruction.accesses if self._may_hit(access)]

    def _may_hit(self, access: MemoryAccess) -> bool:
        operand = access.operand
        if not ((access.reads and self._reads) or (access.writes and self._writes)):
            return False
        if not operand.is_fixed:
            return True
        return self._overlaps(operand.displacement & MASK, operand.size)

    def _overlaps(self, address: int, size: int) -> bool:
        return address < self._watched.stop and address + size > self._watched.start

    def before(self, code: Code, instruction: Instruction) -> None:
        note_addresses(code, instruction, self._suspects(instruction))

    def after(self, code: Code, instruction: Instruction) -> None:
        for access in self._suspects(instruction):
            # An access overlaps the range only from `lowest` on. Its distance from there, shifted
            # right by `bits`, is 0 for each hit and for a few near misses. No flag changes.
            lowest = self._watched.start - access.operand.size + 1
            bits = (self._watched.stop - lowest - 1).bit_length()
            with code.borrow("rcx", "rax"):
                code.emit(f"mov rcx, [{noted_address(instruction, access)}]")
                code.emit(f"mov rax, {signed(-lowest)}\nlea rcx, [rcx + rax]")
                code.emit(f"mov eax, {bits}\nshrx rcx, rcx, rax\njrcxz .near\njmp .far\n.near:")
                code.python(partial(self._check, access))
                code.emit(".far:")

    def _check(self, access: MemoryAccess, machine: Any, instruction: Instruction) -> None:
        address = machine.memory.private.word(noted_address(instruction, access))
        if self._overlaps(address, access.operand.size):
            self._callback(instruction, access.writes, address, access.operand.size)
