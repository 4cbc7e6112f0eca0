"""Instructions that load a segment register.

The machine has only Linux's 64-bit code and data segments, and Unicorn rightly faults on most other
selectors. But Linux has two more that a program may load, so those are refused by name.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.machine.faults import INVALID_OPCODE, UNSUPPORTED, GuestFault
from harness.machine.operands import MemoryOperand, Register
from harness.machine.registers import RSP

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Processor
    from harness.machine.rewrite.code import Code

MISSING = "32-bit segments"
_CODE_32, _CPU_NUMBER = 0x20, 0x78  # The second segment's limit tells which CPU runs the thread.
_PRIVILEGE_BITS = 3
_RETURNS = ("retf", "iretq")


def loads_selector(instruction: Instruction) -> bool:
    """Whether it loads cs, ds, es, fs or gs. Linux lets neither of the two segments into ss."""
    if instruction.mnemonic in ("mov", "pop"):
        target = instruction.operands[0]
        return isinstance(target, Register) and target.name in ("ds", "es", "fs", "gs")
    return instruction.mnemonic in (*_RETURNS, "lfs", "lgs")


def load_unless_refused(code: Code, _instruction: Instruction) -> None:
    code.release()  # A return leaves the copy at once.
    code.python(_refuse_missing_segment)
    code.original()


def _refuse_missing_segment(machine: Processor, instruction: Instruction) -> None:
    segment = _selector(machine, instruction) & 0xFFFF & ~_PRIVILEGE_BITS
    if segment == _CODE_32 or (segment == _CPU_NUMBER and instruction.mnemonic not in _RETURNS):
        raise GuestFault(INVALID_OPCODE, guard=UNSUPPORTED)


def _selector(machine: Processor, instruction: Instruction) -> int:
    """The selector that an instruction loads, or 0 if it lies in memory that cannot be read."""
    if instruction.mnemonic in _RETURNS:
        address = machine.registers[RSP] + 8
    elif instruction.mnemonic == "pop":
        address = machine.registers[RSP]
    else:
        source = instruction.operands[1]
        if isinstance(source, Register):
            return machine.registers[source.number]
        assert isinstance(source, MemoryOperand)
        address = machine.address_of(source) + source.size - 2  # A far pointer ends with it.
    return int.from_bytes(machine.memory.peek(address, 2), "little")
