"""Replacements for the FMA instructions. fma_lanes.py has the arithmetic."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from harness.machine.isa import uppers
from harness.machine.isa.floating import lanes
from harness.machine.isa.floating.arithmetic import DOUBLE, SINGLE
from harness.machine.isa.floating.fma_lanes import (
    COPIES,
    OPERANDS,
    REGISTERS,
    Kind,
    quick_lane,
    routine,
)
from harness.machine.isa.floating.writing import exact_sse, or_python
from harness.machine.operands import MemoryOperand, Operand, Register

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Replacement
    from harness.machine.rewrite.code import Code

_MNEMONIC = re.compile(r"vf(n?)m([a-z]+)(\d+)([ps])([sd])")


def replacement(_instruction: Instruction) -> Replacement:
    return _replace


def _replace(code: Code, instruction: Instruction) -> None:
    match = _MNEMONIC.fullmatch(instruction.mnemonic)
    assert match
    negated, name, order, shape, precision = match.groups()
    kind = Kind(SINGLE if precision == "s" else DOUBLE, bool(negated), name)
    operands = [instruction.operands[int(digit) - 1] for digit in order]
    target = instruction.operands[0]
    assert isinstance(target, Register)
    if shape == "p":
        _by_routine(code, kind, target, operands, target.size)
        return
    # These are the registers that AVX replacements work in, so they cost little to have.
    stashes = [code.keep(("temporary", number)) for number in range(4)]
    if all(stashes):
        _in_place(code, kind, target, operands, [str(stash) for stash in stashes])
    else:
        _by_routine(code, kind, target, operands, kind.format.size)
    uppers.zero(code, target.number)


def _in_place(
    code: Code, kind: Kind, target: Register, operands: list[Operand], stashes: list[str]
) -> None:
    """Write a scalar instruction without calling a routine.

    Borrowing through memory would take longer than the arithmetic, so the program's general
    registers and flags wait in `stashes`, which are xmm registers. Only the first load can fault,
    and nothing has changed by then.
    """
    places = [(stashes[index // 2], index % 2) for index in range(len(REGISTERS))]
    stashed = list(zip(REGISTERS, places, strict=True))
    save = "\n".join(f"pinsrq {xmm}, {name}, {half}" for name, (xmm, half) in stashed)
    restore = "\n".join(f"pextrq {name}, {xmm}, {half}" for name, (xmm, half) in stashed)
    flags = stashes[-1]
    loads = list(zip(map(kind.sized, OPERANDS), operands, strict=True))

    code.emit(save)
    for register, operand in loads:
        if isinstance(operand, MemoryOperand):  # It is never the first factor, which has rax.
            code.emit(f"mov {register}, {operand}")
    code.emit(f"lahf\nseto al\npinsrd {flags}, eax, 2")
    for register, operand in loads:
        if isinstance(operand, Register):
            code.emit(f"mov{kind.letter} {register}, {operand}")
    code.emit(quick_lane(kind, flags))
    # The program's flags are far cheaper to restore if its OF is clear. So the quick result is
    # taken only then, and otherwise the routine starts again.
    code.emit(f"""
        pextrb ecx, {flags}, 8
        or r8d, ecx
        jz .quick
        pextrd eax, {flags}, 2
        add al, 0x7F
        sahf
    """)
    code.emit(restore)
    _by_routine(code, kind, target, operands, kind.format.size)
    code.emit(f"jmp .done\n.quick:\npinsr{kind.letter} {target}, {kind.sized('rax')}, 0")
    code.emit(f"xor eax, eax\npextrd eax, {flags}, 2\nsahf\n{restore}\n.done:")


def _by_routine(
    code: Code, kind: Kind, target: Register, operands: list[Operand], size: int
) -> None:
    """Write an instruction of `size` bytes as a call of the guest routine."""
    with or_python(code, exact_sse, *REGISTERS, "rbx", "vector"):
        spare = code.loans[-1].register
        for address, operand in zip(COPIES, operands, strict=True):
            lanes.copy_in(code, address, operand, spare, size)
        code.emit(f"mov ebx, {size - kind.format.size}")
        code.call(routine(kind, spare))
        code.emit("test ebx, ebx\njns .python")
        if size < 16:
            code.emit(f"pinsr{kind.letter} {target}, [{lanes.RESULT}], 0")
        else:
            lanes.copy_out(code, target, size, spare)
