"""CPU exceptions."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from harness.binary.elf import EXECUTE
from harness.machine.registers import RIP

if TYPE_CHECKING:
    from harness.machine.cpu import Machine

DIVIDE, DEBUG, BREAKPOINT, OVERFLOW, INVALID_OPCODE = 0, 1, 3, 4, 6
STACK_SEGMENT, GENERAL_PROTECTION, PAGE_FAULT, X87, SIMD = 12, 13, 14, 16, 19
LEGACY_SYSCALL = 0x80

# What a guard found, where it was a guard that stopped the instruction.
MISALIGNED, UNSUPPORTED = "misaligned", "unsupported"

#: Two of these in a row make a double fault.
ESCALATING = (DIVIDE, 10, 11, STACK_SEGMENT, GENERAL_PROTECTION, PAGE_FAULT)
_RAISED_BY_CPU = (*ESCALATING, INVALID_OPCODE)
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


def classify(machine: Machine, vector: int, address: int) -> Fault:
    memory, rip = machine.memory, machine.registers[RIP]
    if vector in _TRAPS:
        return Fault(vector, rip)
    if vector not in _RAISED_BY_CPU and memory.peek(rip - 2, 2) == bytes((0xCD, vector)):
        # Linux has no gate that ring 3 may use for this `int`.
        machine.registers[RIP] = rip - 2
        return Fault(GENERAL_PROTECTION, rip - 2)
    code = memory.reach(rip, 15, EXECUTE)
    fetching = code == 0 or (vector == PAGE_FAULT and code < 15 and address == rip + code)
    return Fault(vector, rip, address, fetching=fetching)
