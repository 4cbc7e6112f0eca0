"""Instructions that Unicorn gets wrong. They are made to trap, and carried out here."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.machine.registers import ARITHMETIC_FLAGS, FLAGS, PARTS, RFLAGS

if TYPE_CHECKING:
    from harness.machine.cpu import Machine
    from harness.machine.decode import Instruction

REPAIRED = ("blsi", "bzhi", "pdep")


def _deposit(source: int, mask: int) -> int:
    result = 0
    while mask:
        result |= (mask & -mask) * (source & 1)
        source, mask = source >> 1, mask & mask - 1
    return result


def carry_out(machine: Machine, instruction: Instruction) -> None:
    """Raises `BadAddress` if its operand is not there."""
    registers = machine.registers
    target, _, bits = PARTS[instruction.operands[0]]

    def value(operand: str) -> int:
        if operand in PARTS:
            return registers[PARTS[operand][0]] % (1 << bits)
        data = machine.memory.read(instruction.operand_address(machine), bits // 8)
        return int.from_bytes(data, "little")

    source, *rest = map(value, instruction.operands[1:])
    if instruction.mnemonic == "pdep":
        registers[target] = _deposit(source, rest[0])
        return
    if instruction.mnemonic == "blsi":
        result, carry = source & -source, source != 0
    else:
        result, carry = source % (1 << (rest[0] & 255)), rest[0] & 255 >= bits
    flags = FLAGS["cf"] * carry | FLAGS["zf"] * (not result) | FLAGS["sf"] * (result >> bits - 1)
    registers[target], registers[RFLAGS] = result, registers[RFLAGS] & ~ARITHMETIC_FLAGS | flags
