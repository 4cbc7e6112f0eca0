"""Repairs of the MMX and SSE integer instructions that Unicorn gets wrong."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.machine import private
from harness.machine.isa.integer import general_protection
from harness.machine.operands import MMX, Register, register

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Replacement
    from harness.machine.rewrite.code import Code

#: For these, Unicorn writes the first half of the result before it reads the second operand.
HORIZONTAL = ("phadd", "phsub")
_OPERAND = private.scratch(8)


def replacement(instruction: Instruction) -> Replacement | None:
    mnemonic = instruction.mnemonic
    if mnemonic.startswith(("pcmpestr", "pcmpistr")):
        from harness.machine.isa import strings

        return strings.compare if strings.needs_repair(instruction) else None
    if mnemonic.startswith("sha"):
        from harness.machine.isa import sha

        return sha.carry_out
    if mnemonic == "xgetbv":
        return _xgetbv
    if mnemonic == "xsetbv":
        return general_protection
    if mnemonic.startswith(HORIZONTAL) and instruction.operands[0] == instruction.operands[1]:
        return _horizontal_with_itself
    if mnemonic.startswith("punpckl") and instruction.memory and instruction.memory.size == 4:
        return _unpack_from_dword
    return None


def _xgetbv(code: Code, _instruction: Instruction) -> None:
    from harness.machine.isa import identity

    code.python(identity.xgetbv)


def _horizontal_with_itself(code: Code, instruction: Instruction) -> None:
    """With one register twice, both halves of the result are equal. Unicorn has the first right."""
    target = instruction.operands[0]
    assert isinstance(target, Register)
    code.original()
    code.emit(f"{'punpckldq' if target.kind == MMX else 'movlhps'} {target}, {target}")


def _unpack_from_dword(code: Code, instruction: Instruction) -> None:
    """With an MMX register, Unicorn reads 8 bytes where the operand has 4."""
    with code.borrow("general") as (name,):
        value = register(name).resized(4)
        code.emit(f"mov {value}, {instruction.memory}\nmov [{_OPERAND}], {value}")
        code.emit(f"{instruction.mnemonic} {instruction.operands[0]}, [{_OPERAND}]")
