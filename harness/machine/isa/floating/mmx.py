"""What MMX instructions do to the x87, whose registers they share.

Until `emms`, the x87 finds all its registers full, mostly of unusual values. So the first MMX
instruction turns on the mode "mmx", in which x87 replacements look out for that.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.machine import private
from harness.machine.isa.floating.window import X87_STRIDE
from harness.machine.isa.floating.writing import fields, is_c1_deferred, run_inner
from harness.machine.isa.history import just_run
from harness.machine.operands import MMX, Register

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Replacement
    from harness.machine.rewrite.code import Code

_REGISTER = private.scratch(16)


def shared_with_x87(inner: Replacement | None, modes: frozenset[str]) -> Replacement:
    """An MMX instruction's replacement (`inner`, or None), with its effects on the x87 added."""

    def surrounded(code: Code, instruction: Instruction) -> None:
        if "mmx" not in modes:
            code.python(lambda machine, _instruction: machine.set_mode("mmx"))
        if not _has_entered_mmx(code):
            _settle_c1(code)
            if instruction.memory:
                _touch_operand(code, instruction)
            code.emit("movq mm0, mm0")  # Unicorn leaves this step out for some instructions.
        run_inner(code, instruction, inner)
        for written in instruction.registers_written:
            if written.kind == MMX and not _was_written(code, written):
                _set_exponent(code, written.number)

    return surrounded


def _settle_c1(code: Code) -> None:
    """If C1 is still to be worked out, do that now, before MMX changes the registers."""
    with code.borrow("rcx"):
        code.emit(is_c1_deferred())
        code.python_unless_zero("rcx", lambda machine, _instruction: machine.floating.settle_c1())


def _since_x87(code: Code) -> list[Instruction]:
    """The instructions that have run in this block since the last that may have used the x87."""
    found = []
    for instruction in just_run(code):
        if instruction.mnemonic.startswith(("f", "xrstor", "emms")):
            break
        found.append(instruction)
    return found


def _has_entered_mmx(code: Code) -> bool:
    """Whether an earlier MMX instruction has made register 0 the top of the stack, and all the
    registers full."""
    return any(name.startswith("mm") for each in _since_x87(code) for name in each.uses)


def _was_written(code: Code, register: Register) -> bool:
    return any(register in each.registers_written for each in _since_x87(code))


def _touch_operand(code: Code, instruction: Instruction) -> None:
    """Fault now, if at all: Unicorn changes the x87's tags before it looks at the operand."""
    operand = instruction.memory
    assert operand
    if instruction.mnemonic == "maskmovq":
        return
    with code.borrow("vector") as (copy,):
        move = "movd" if operand.size == 4 else "movq"
        if operand.size == 2:
            code.emit(f"pinsrw {copy}, {operand}, 0")
        else:
            code.emit(f"{move} {copy}, {operand.part(0, min(8, operand.size))}")
        if instruction.operands[0] == operand:  # It is a store.
            code.emit(f"{move} {operand}, {copy}")


def _set_exponent(code: Code, number: int) -> None:
    """A register that MMX writes gets all ones as its sign and exponent."""
    code.wants_repeat = True
    with code.borrow("rcx"):
        code.emit(f"""
            movsx ecx, word [{fields().registers + X87_STRIDE * number + 8}]
            lea ecx, [rcx + 1]
            jrcxz .all_ones
            fxch st0, st{number}
            fstp tword [{_REGISTER}]
            mov word [{_REGISTER + 8}], 0xFFFF
            fld tword [{_REGISTER}]
            fxch st0, st{number}
            .all_ones:
        """)
