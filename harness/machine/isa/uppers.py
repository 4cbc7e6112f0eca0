"""The upper halves of the ymm registers, for the replacements that use them.

Each has its home in private memory. A block may keep one in an xmm register instead.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.machine import private
from harness.machine.isa.history import just_run
from harness.machine.operands import VECTOR

if TYPE_CHECKING:
    from harness.machine.rewrite.code import Code


def home(number: int) -> int:
    """The address of a ymm register's upper half."""
    return private.UPPER_HALVES + 16 * number


def place(code: Code, number: int) -> str:
    """Where an upper half is at this point in the copy: an xmm register, or memory in brackets."""
    return code.kept(home(number)) or f"[{home(number)}]"


def zero(code: Code, number: int) -> None:
    """Clear an upper half, as every VEX instruction does that writes the xmm register."""
    if _is_already_zero(code, number):
        return
    if kept := code.kept(home(number)):
        code.emit(f"pxor {kept}, {kept}")
    else:
        code.emit(f"mov qword [{home(number)}], 0\nmov qword [{home(number) + 8}], 0")


def _is_already_zero(code: Code, number: int) -> bool:
    """Whether the block's last write to the register, if there is one, cleared its upper half."""
    for instruction in just_run(code):
        if instruction.raw.is_save_restore_instruction:
            return False
        if instruction.mnemonic.startswith("v"):
            for written in instruction.registers_written:
                if written.kind == VECTOR and written.number == number:
                    # `vzeroupper` and `vzeroall` have no operands.
                    return not instruction.operands or instruction.operands[0].size == 16
    return False
