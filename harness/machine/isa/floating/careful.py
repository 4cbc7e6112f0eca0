"""SSE and AVX arithmetic when exceptions are unmasked or denormals are flushed.

Unicorn tries the instruction first. If that raises any flag that was not set before, or meets a
denormal that matters, the destination is put back and Python does the instruction exactly. Flags
stay set, so in a loop that is rare.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.machine import private
from harness.machine.isa import uppers
from harness.machine.isa.floating import exact_sse, window
from harness.machine.isa.floating.writing import fields, run_inner
from harness.machine.operands import GENERAL, Register
from harness.machine.registers import ARITHMETIC_FLAGS, FLAGS, RFLAGS

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Processor, Replacement
    from harness.machine.rewrite.code import Code

_OLD_DESTINATION = private.scratch(32)


def watched(instruction: Instruction, inner: Replacement | None) -> Replacement | None:
    """An instruction's replacement (`inner`, or None), with the check for new flags after it."""
    mnemonic = instruction.mnemonic
    if not exact_sse.may_raise_exception(instruction):
        return inner
    if mnemonic.startswith("vf") or "ph" in mnemonic:  # FMA and F16C do their own watching.
        return inner
    if "pi" in mnemonic:  # Conversions to and from MMX registers are too rare to be worth more.
        return lambda code, _instruction: code.python(exact_sse.carry_out)

    def attempt(code: Code, instruction: Instruction) -> None:
        _save_destination(code, instruction)
        run_inner(code, instruction, inner)
        at = fields()
        with code.borrow("rcx"):
            code.emit(f"""
                movzx ecx, byte [{at.sse + window.FLAGS}]
                movzx ecx, byte [rcx + {at.redo_table}]
            """)
            code.python_unless_zero("rcx", _redo)

    return attempt


def _save_destination(code: Code, instruction: Instruction) -> None:
    target = instruction.operands[0]
    assert isinstance(target, Register)
    if instruction.flags_written:
        with code.borrow("rax"):
            code.emit(f"lahf\nseto al\nmov [{_OLD_DESTINATION}], ax")
    elif target.kind == GENERAL:
        code.emit(f"mov [{_OLD_DESTINATION}], {target.whole}")
    else:
        code.emit(f"movdqu [{_OLD_DESTINATION}], {target.whole}")
        if instruction.mnemonic.startswith("v"):
            _save_upper_half(code, uppers.place(code, target.number))


def _save_upper_half(code: Code, place: str) -> None:
    if place.startswith("xmm"):
        code.emit(f"movdqu [{_OLD_DESTINATION + 16}], {place}")
        return
    with code.borrow("rcx"):
        for offset in (0, 8):
            code.emit(f"mov rcx, {place[:-1]} + {offset}]")
            code.emit(f"mov [{_OLD_DESTINATION + 16 + offset}], rcx")


def _redo(machine: Processor, instruction: Instruction) -> None:
    """Put back what `_save_destination` saved, and carry out the instruction exactly."""
    old = int.from_bytes(machine.private(_OLD_DESTINATION, 32), "little")
    target, registers = instruction.operands[0], machine.registers
    assert isinstance(target, Register)
    if instruction.flags_written:
        flags = old >> 8 & 0xFF  # from `lahf`
        if old & 1:  # from `seto`
            flags |= FLAGS["of"]
        registers[RFLAGS] = registers[RFLAGS] & ~ARITHMETIC_FLAGS | flags & ARITHMETIC_FLAGS
    elif target.kind == GENERAL:
        registers[target.number] = old % (1 << 64)
    elif instruction.mnemonic.startswith("v"):
        machine.floating.set_ymm(target.number, old)
    else:
        machine.floating.set_xmm(target.number, old % (1 << 128))
    exact_sse.carry_out(machine, instruction)
