"""Copies vector operands to and from private memory, for routines that work lane by lane."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.machine import private
from harness.machine.isa import uppers
from harness.machine.operands import MemoryOperand, Operand, Register

if TYPE_CHECKING:
    from harness.machine.rewrite.code import Code

#: Where such a routine finds its operands and leaves its result.
FIRST, SECOND, THIRD, RESULT = (private.scratch(32) for _ in range(4))


def load(code: Code, register: str, source: str, size: int) -> None:
    """Put 4, 8 or 16 bytes of memory or of an xmm register in an xmm register."""
    if source.startswith("xmm"):
        code.emit(f"movdqu {register}, {source}")
    else:
        mnemonic = {4: "movd", 8: "movq", 16: "movdqu"}[size]
        code.emit(f"{mnemonic} {register}, {source[source.index('[') :]}")


def copy_in(code: Code, address: int, operand: Operand, spare: str, size: int) -> None:
    """Copy `size` bytes of an operand to FIRST, SECOND or THIRD. `spare` is a borrowed xmm."""
    if isinstance(operand, MemoryOperand):
        halves = [str(operand.part(offset, 0)) for offset in range(0, size, 16)]
    else:
        assert isinstance(operand, Register)
        halves = [operand.whole]
        if size > 16:
            halves.append(uppers.place(code, operand.number))
    for index, half in enumerate(halves):
        if not half.startswith("xmm"):
            load(code, spare, half, min(16, size))
            half = spare
        code.emit(f"movdqu [{address + 16 * index}], {half}")


def copy_out(code: Code, target: Register, size: int, spare: str) -> None:
    """Give a register the first 8, 16 or 32 bytes of RESULT, and zeros above them."""
    load(code, target.whole, f"[{RESULT}]", min(16, size))
    if size < 32:
        uppers.zero(code, target.number)
    else:
        upper = uppers.place(code, target.number)
        code.emit(f"movdqu {spare}, [{RESULT + 16}]\nmovdqu {upper}, {spare}")
