"""Fused multiply-add, in the guest's integer instructions.

The exact sum is cut to 63 bits, of which the lowest stands for all that was lost. Converting that
integer to floating point rounds it as MXCSR says and raises the inexact flag. Denormals,
infinities, NaNs and results out of range are left to Python.
"""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

from harness.machine.isa.floating import lanes, window
from harness.machine.isa.floating.arithmetic import DOUBLE, DOWN, SINGLE, Format
from harness.machine.isa.floating.writing import exact_sse, fields, or_python
from harness.machine.operands import MemoryOperand, Register

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.floating import Replacement
    from harness.machine.rewrite.code import Code

_MNEMONIC = re.compile(r"vf(n?)m([a-z]+)(\d+)([ps])([sd])")
_OPERANDS = ("rax", "rdx", "rsi")  # the two factors and the addend
_WORKING = ("rcx", "rdi", "r8")


def replacement(_instruction: Instruction) -> Replacement:
    return _replace


def _replace(code: Code, instruction: Instruction) -> None:
    match = _MNEMONIC.fullmatch(instruction.mnemonic)
    assert match
    negated, name, order, shape, precision = match.groups()
    format = SINGLE if precision == "s" else DOUBLE
    operands = [instruction.operands[int(digit) - 1] for digit in order]
    target = instruction.operands[0]
    assert isinstance(target, Register)

    if shape == "p":
        with or_python(code, exact_sse, *_OPERANDS, *_WORKING, "rbx", "vector"):
            spare = code.loans[-1].register
            for address, operand in zip(
                (lanes.FIRST, lanes.SECOND, lanes.THIRD), operands, strict=True
            ):
                lanes.copy_in(code, address, operand, spare)
            code.emit(f"mov ebx, {target.size - format.size}")
            code.call(_packed_routine(format, bool(negated), name, spare))
            code.emit("test ebx, ebx\njns .python")
            lanes.copy_out(code, target, target.size, spare)
        return

    with or_python(code, exact_sse, *_OPERANDS, *_WORKING, "vector"):
        spare = code.loans[-1].register
        # A memory operand goes first, while the registers of its address are intact.
        loads = sorted(
            zip(_OPERANDS, operands, strict=True), key=lambda load: isinstance(load[1], Register)
        )
        for register, operand in loads:
            move = "mov" if isinstance(operand, MemoryOperand) else f"mov{'qd'[format is SINGLE]}"
            code.emit(f"{move} {_sized(register, format)}, {operand}")
        code.emit(_one_lane(format, bool(negated), name, spare, ".python"))
        code.emit(f"pinsr{'qd'[format is SINGLE]} {target}, {_sized('rax', format)}, 0")
        lanes.zero_upper_half(code, target.number)


def _sized(register: str, format: Format) -> str:
    return f"e{register[1:]}" if format is SINGLE else register


@cache
def _packed_routine(format: Format, negated: bool, name: str, spare: str) -> str:
    """Work from the lane at offset rbx down. rbx ends negative unless a lane needs Python."""
    return f"""
        .lane:
        mov {_sized("rax", format)}, [rbx + {lanes.FIRST}]
        mov {_sized("rdx", format)}, [rbx + {lanes.SECOND}]
        mov {_sized("rsi", format)}, [rbx + {lanes.THIRD}]
        {_one_lane(format, negated, name, spare, ".leave")}
        mov [rbx + {lanes.RESULT}], {_sized("rax", format)}
        sub ebx, {format.size}
        jns .lane
        .leave:
        ret
    """


def _signs(format: Format, negated: bool, name: str) -> str:
    """Code that turns each kind of instruction into a plain rax * rdx + rsi."""
    sign = format.bits - 1
    lines = [f"btc rax, {sign}"] if negated else []
    if name.startswith("sub") if len(name) == 3 else name == "addsub":
        lines.append(f"btc rsi, {sign}")
    if len(name) > 3:  # Odd lanes do the opposite.
        odd_lane = f"mov ecx, ebx\nand ecx, {format.size}"
        lines.append(f"{odd_lane}\nshl rcx, {sign - format.size.bit_length() + 1}\nxor rsi, rcx")
    return "\n".join(lines)


@cache
def _one_lane(format: Format, negated: bool, name: str, spare: str, give_up: str) -> str:
    """Code for rax = rax * rdx + rsi."""
    sign, fraction_bits, top = format.bits - 1, format.precision - 1, format.top_exponent
    to_bit_63 = f"{63 - fraction_bits}"
    suffix, move = ("ss", "movd") if format is SINGLE else ("sd", "movq")

    def sign_mask(source: str) -> str:
        return f"rorx rcx, {source}, {format.bits % 64}\nsar rcx, 63"

    def significand(register: str) -> str:
        """With the integer bit at bit 61."""
        return f"shl {register}, {to_bit_63}\nbts {register}, 63\nshr {register}, 2"

    def require_normal_or_zero(register: str) -> str:
        return f"""
            rorx rcx, {register}, {fraction_bits}
            inc ecx
            test ecx, {top - 1}
            jnz .{register}_is_fine
            mov rcx, {register}
            shl rcx, {65 - format.bits}
            jnz {give_up}
            .{register}_is_fine:
        """

    def test_for_zero(register: str) -> str:
        return f"mov rcx, {register}\nshl rcx, {65 - format.bits}"

    return f"""
        {_signs(format, negated, name)}
        ; One test passes three exponents in the middle half of their range.
        rorx rcx, rax, {sign - 2}
        rorx rdi, rdx, {sign - 2}
        rorx r8, rsi, {sign - 2}
        inc ecx
        inc edi
        inc r8d
        and ecx, edi
        and ecx, r8d
        test ecx, 2
        jnz .addend

        {"".join(map(require_normal_or_zero, _OPERANDS))}
        {test_for_zero("rax")}
        jz .no_product
        {test_for_zero("rdx")}
        jz .no_product
        {test_for_zero("rsi")}
        jnz .addend
        xor esi, esi
        mov r8d, {-4 * top}
        jmp .product
        .no_product:
        xor rdx, rax
        mov rax, rsi
        {test_for_zero("rsi")}
        jnz .fused
        xor rdx, rsi
        bt rdx, {sign}
        jnc .fused
        .cancelled:
        xor eax, eax
        cmp byte [{fields().sse + window.ROUNDING}], {DOWN}
        sete al
        shl rax, {sign}
        jmp .fused

        .addend:                                ; rsi: its signed significand; r8d: its exponent
        rorx r8, rsi, {fraction_bits}
        and r8d, {top}
        {sign_mask("rsi")}
        {significand("rsi")}
        xor rsi, rcx
        sub rsi, rcx
        .product:                               ; rdx:rax, and edi for the exponent of rdx
        rorx rdi, rax, {fraction_bits}
        rorx rcx, rdx, {fraction_bits}
        and edi, {top}
        and ecx, {top}
        lea edi, [rdi + rcx + {3 - format.bias}]
        mov rcx, rax
        xor rcx, rdx
        {sign_mask("rcx")}
        {significand("rax")}
        {significand("rdx")}
        xor rax, rcx
        sub rax, rcx
        imul rdx
        mov ecx, r8d
        sub ecx, edi
        jns .addend_is_larger

        mov r8d, edi
        neg ecx
        cmp ecx, 63
        jbe .align_addend
        sub ecx, 63                             ; so small that it can only tip the rounding
        mov edi, 63
        cmp ecx, edi
        cmova ecx, edi
        sarx rdi, rsi, rcx
        shlx rcx, rdi, rcx
        cmp rcx, rsi
        setne cl
        movzx esi, cl
        or rsi, rdi
        mov ecx, 63
        .align_addend:
        sarx rdi, rsi, rcx
        neg ecx
        shlx rsi, rsi, rcx
        add rax, rsi
        adc rdx, rdi
        mov rcx, rdx
        or rcx, rax
        jz .cancelled
        .normalize:
        lea rcx, [rdx + rdx]
        xor rcx, rdx
        or rcx, 2
        bsr rcx, rcx
        xor ecx, 63
        shld rdx, rax, cl
        shlx rax, rax, rcx
        sub r8d, ecx
        cmp ecx, 62
        je .normalize
        jmp .round

        .addend_is_larger:
        mov edi, 63
        cmp ecx, edi
        cmova ecx, edi
        sarx rdi, rdx, rcx
        shlx rcx, rdi, rcx
        xor rcx, rdx
        or rax, rcx
        lea rdx, [rsi + rdi]

        .round:                                 ; rdx, and in rax what is lost
        lea ecx, [r8 - 2]
        cmp ecx, {top - 5}
        ja {give_up}
        mov rcx, rax
        neg rcx
        or rax, rcx
        shr rax, 63
        or rdx, rax
        cvtsi2{suffix} {spare}, rdx
        {move} {_sized("rax", format)}, {spare}
        sub r8, {format.bias + 61}
        shl r8, {fraction_bits}
        add rax, r8
        .fused:
    """
