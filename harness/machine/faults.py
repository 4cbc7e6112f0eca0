"""CPU exceptions."""

from typing import NamedTuple

from harness.binary.elf import EXECUTE
from harness.machine.instruction import MAX_LENGTH, decode
from harness.machine.memory import Memory
from harness.machine.registers import RBP, RIP, RSP, is_canonical

DIVIDE, DEBUG, BREAKPOINT, OVERFLOW, INVALID_OPCODE = 0, 1, 3, 4, 6
STACK_SEGMENT, GENERAL_PROTECTION, PAGE_FAULT = 12, 13, 14
X87, ALIGNMENT_CHECK, SIMD = 16, 17, 19
_INVALID_TSS, _SEGMENT_NOT_PRESENT = 10, 11
LEGACY_SYSCALL = 0x80

# Values of `Fault.guard`, which says why the harness's own code made an instruction fault.
MISALIGNED, UNSUPPORTED = "misaligned", "unsupported"

#: Two of these in a row make a double fault.
ESCALATING = (
    DIVIDE,
    _INVALID_TSS,
    _SEGMENT_NOT_PRESENT,
    STACK_SEGMENT,
    GENERAL_PROTECTION,
    PAGE_FAULT,
)
#: These are raised once their instruction is complete.
_TRAPS = (DEBUG, BREAKPOINT, OVERFLOW, LEGACY_SYSCALL)


class Fault(NamedTuple):
    """An exception that the program caused."""

    vector: int
    rip: int
    address: int = 0  # of the access that failed
    guard: str = ""
    fetching: bool = False  # whether it was the instruction itself that could not be read

    @property
    def completed(self) -> bool:
        """Whether rip is already past the instruction."""
        return self.vector in _TRAPS


class GuestFault(Exception):
    """Raised by Python that carries out an instruction, to make that instruction fault."""

    def __init__(self, vector: int, address: int = 0, guard: str = "") -> None:
        self.vector, self.address, self.guard = vector, address, guard


def classify(memory: Memory, registers: memoryview, vector: int, address: int) -> Fault:
    """The fault that a real CPU reports where Unicorn has raised this vector."""
    rip = registers[RIP]
    if vector in _TRAPS:
        return Fault(vector, rip)
    if vector == GENERAL_PROTECTION and _has_wild_stack_address(memory, registers):
        return Fault(STACK_SEGMENT, rip)
    executable = memory.reach(rip, MAX_LENGTH, EXECUTE)
    is_cut_off = vector == PAGE_FAULT and executable < MAX_LENGTH and address == rip + executable
    return Fault(vector, rip, address, fetching=executable == 0 or is_cut_off)


def _has_wild_stack_address(memory: Memory, registers: memoryview) -> bool:
    """Whether the instruction uses an address that is not canonical, by way of rsp or rbp."""
    instruction = decode(memory, registers[RIP])
    if instruction is None:
        return False
    for operand, _reads, _writes in instruction.accesses:
        if not is_canonical(operand.address(registers)):
            is_on_stack = operand.base is not None and operand.base.number in (RSP, RBP)
            return is_on_stack and not operand.segment
    return False
