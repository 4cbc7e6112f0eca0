"""CPU exceptions."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from harness.binary.elf import EXECUTE
from harness.machine.instruction import decode
from harness.machine.registers import RBP, RIP, RSP, is_canonical

if TYPE_CHECKING:
    from harness.machine.memory import Memory

DIVIDE, DEBUG, BREAKPOINT, OVERFLOW, INVALID_OPCODE = 0, 1, 3, 4, 6
STACK_SEGMENT, GENERAL_PROTECTION, PAGE_FAULT, X87, SIMD = 12, 13, 14, 16, 19
LEGACY_SYSCALL = 0x80

# What a guard found, where it was a guard that stopped the instruction.
MISALIGNED, UNSUPPORTED = "misaligned", "unsupported"

#: Two of these in a row make a double fault.
ESCALATING = (DIVIDE, 10, 11, STACK_SEGMENT, GENERAL_PROTECTION, PAGE_FAULT)
_TRAPS = (DEBUG, BREAKPOINT, OVERFLOW, LEGACY_SYSCALL)


class Fault(NamedTuple):
    vector: int
    rip: int
    address: int = 0
    guard: str = ""
    fetching: bool = False  # rip does not point at code

    @property
    def completed(self) -> bool:
        """Whether rip is already past the instruction."""
        return self.vector in _TRAPS


class GuestFault(Exception):
    """Raised by Python that carries out an instruction, to make that instruction fault."""

    def __init__(self, vector: int, address: int = 0, guard: str = "") -> None:
        self.vector, self.address, self.guard = vector, address, guard


def classify(memory: Memory, registers: memoryview, vector: int, address: int) -> Fault:
    rip = registers[RIP]
    if vector in _TRAPS:
        return Fault(vector, rip)
    if vector == GENERAL_PROTECTION and _has_wild_stack_address(memory, registers):
        return Fault(STACK_SEGMENT, rip)
    code = memory.reach(rip, 15, EXECUTE)
    fetching = code == 0 or (vector == PAGE_FAULT and code < 15 and address == rip + code)
    return Fault(vector, rip, address, fetching=fetching)


def _has_wild_stack_address(memory: Memory, registers: memoryview) -> bool:
    """Whether the instruction uses an address that is not canonical, by way of rsp or rbp."""
    instruction = decode(memory, registers[RIP])
    for operand, _, _ in instruction.accesses if instruction else ():
        if not is_canonical(operand.address(registers)):
            is_on_stack = operand.base is not None and operand.base.number in (RSP, RBP)
            return is_on_stack and not operand.segment
    return False
