"""The arithmetic of fused multiply-add, a lane at a time in the guest's integer instructions.

A C library's mathematics is full of it, so there are three ways, from the fastest:

1. `quick_lane` has no branch. It takes moderate exponents, when rounding is to nearest and the
   inexact flag is set already. For a scalar instruction it is written in place.
2. `_general_lane` takes all zeros and normal numbers, and any rounding.
   `_infinite_lane` takes infinities and NaNs that raise no exception.
3. Python takes the rest: denormals, invalid operations and results out of range.

The first two put each significand's integer bit at bit 61, multiply into rdx:rax, and add with
the smaller term shifted right. Whatever a shift loses is kept as some bit below the rounding.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from harness.machine.isa.floating import lanes, window
from harness.machine.isa.floating.arithmetic import DOUBLE, SINGLE, Format
from harness.machine.isa.floating.words import DOWN, INEXACT
from harness.machine.isa.floating.writing import fields

OPERANDS = ("rax", "rdx", "rsi")  # the two factors and the addend
REGISTERS = (*OPERANDS, "rcx", "rdi", "r8", "r9")
COPIES = (lanes.FIRST, lanes.SECOND, lanes.THIRD)


class Kind(NamedTuple):
    """What an FMA instruction computes in each lane."""

    format: Format
    negates_product: bool
    name: str  # "add", "sub", "addsub" or "subadd"

    def sized(self, register: str) -> str:
        """The part of a 64-bit register, such as rax, that holds one lane."""
        return f"e{register[1:]}" if self.format is SINGLE else register

    @property
    def letter(self) -> str:
        """As in `movd` and `movq`."""
        return "d" if self.format is SINGLE else "q"


@cache
def routine(kind: Kind, spare: str) -> str:
    """A guest routine that computes RESULT from the COPIES, from the lane at offset rbx down to
    the first. rbx ends negative unless a lane needs Python. `spare` is a borrowed xmm register."""
    copies = zip(map(kind.sized, OPERANDS), COPIES, strict=True)
    load = "\n".join(f"mov {register}, [rbx + {address}]" for register, address in copies)
    return f"""
        .lane:
        {load}
        {quick_lane(kind, spare)}
        test r8d, r8d
        jnz .general
        .store:
        mov [rbx + {lanes.RESULT}], {kind.sized("rax")}
        sub ebx, {kind.format.size}
        jns .lane
        ret
        .general:
        movzx ecx, byte [{fields().sse + window.FLAGS}]
        or ecx, {INEXACT}
        cmp byte [rcx + {fields().redo_table}], 0   ; Would an inexact result need Python?
        jne .give_up
        {load}
        {_general_lane(kind, spare)}
        jmp .store
        .not_finite:
        {_infinite_lane(kind)}
        .give_up:
        ret
    """


def _signs(kind: Kind) -> str:
    """Code that turns each kind of instruction into a plain rax * rdx + rsi."""
    size, sign = kind.format.size, kind.format.bits - 1
    lines = [f"mov rcx, {1 << sign}"]
    if kind.negates_product:
        lines.append("xor rax, rcx")
    if kind.name.endswith("sub"):
        lines.append("xor rsi, rcx")
    if kind.name in ("addsub", "subadd"):  # Odd lanes do the opposite.
        odd_lane = f"mov ecx, ebx\nand ecx, {size}"
        lines.append(f"{odd_lane}\nshl rcx, {sign - size.bit_length() + 1}\nxor rsi, rcx")
    return "\n".join(lines)


@cache
def quick_lane(kind: Kind, spare: str) -> str:
    """Code for rax = rax * rdx + rsi, which is right if it leaves r8d zero. It uses the last
    dword of the spare register."""
    format = kind.format
    fraction_bits, top = format.precision - 1, format.top_exponent
    quarter, half = (top + 1) // 4, (top + 1) // 2
    excess = 62 - fraction_bits  # the bits of a sum that rounding drops
    most_shift = 63 if format is DOUBLE else 31  # With more, the result could overflow.

    def significand(rotated: str) -> str:
        return f"and {rotated}, {-2 * (top + 1)}\nor {rotated}, 1\nrorx {rotated}, {rotated}, 3"

    return f"""
        {_signs(kind)}
        mov r9, rax                             ; r9: all ones if the terms differ in sign
        xor r9, rdx
        xor r9, rsi
        shl r9, {64 - format.bits}
        sar r9, 63
        rorx rax, rax, {fraction_bits}
        rorx rdx, rdx, {fraction_bits}
        rorx rsi, rsi, {fraction_bits}

        lea edi, [rax - {quarter}]              ; Each exponent must be in the middle half.
        lea ecx, [rdx - {quarter}]
        mov r8d, edi
        or r8d, ecx
        add edi, ecx
        lea ecx, [rsi - {quarter}]
        or r8d, ecx
        and r8d, {half}
        and edi, {top}
        and ecx, {top}
        sub ecx, edi
        add ecx, {format.bias - 3 - quarter}    ; by how much the addend is the larger

        {significand("rax")}
        {significand("rdx")}
        xor rax, r9
        sub rax, r9
        imul rdx

        mov edi, ecx                            ; ecx: the product's shift; edi: the addend's
        sar edi, 31
        and edi, ecx
        sub ecx, edi
        neg edi
        cmp edi, {most_shift}
        cmova r8d, edi
        mov r9d, 63
        cmp ecx, r9d
        cmova ecx, r9d
        lea r9d, [rsi + rdi]                    ; the sum's sign and exponent, so far
        pinsrd {spare}, r9d, 3

        lea r9, [rdx + rdx]
        sarx rdx, rdx, rcx
        not ecx
        shlx r9, r9, rcx
        or rax, r9
        {significand("rsi")}
        lea r9, [rsi + rsi]
        shrx rsi, rsi, rdi
        not edi
        shlx r9, r9, rdi
        add rax, r9
        adc rdx, rsi

        lea rdi, [rdx + rdx]                    ; Shift the magnitude's top bit to bit 62.
        xor rdi, rdx
        mov r9d, 1
        cmp rdi, 3
        cmovbe r8d, r9d                         ; All of rdx has cancelled.
        or rdi, r9
        bsr rdi, rdi
        mov ecx, edi
        not ecx
        shlx rdx, rdx, rcx
        shlx rsi, rax, rcx
        shr rax, 1
        shrx rax, rax, rdi
        or rdx, rax
        test rsi, rsi
        cmovz r9d, esi
        or rdx, r9

        mov rax, rdx                            ; Round to nearest, and a tie to even.
        sar rax, {excess}
        mov ecx, eax
        and ecx, 1
        mov rsi, {(1 << excess) - 1}
        and rdx, rsi
        shr rsi, 1
        add rdx, rcx
        add rdx, rsi
        shr rdx, {excess}
        add rax, rdx

        cqo
        xor rax, rdx
        sub rax, rdx
        and edx, {top + 1}
        pextrd ecx, {spare}, 3
        xor ecx, edx
        lea ecx, [rcx + rdi - 63]
        shl rcx, {fraction_bits}
        add rax, rcx

        movzx ecx, word [{fields().sse + window.ROUNDING}]
        and ecx, {INEXACT << 8 | 0xFF}
        xor ecx, {INEXACT << 8}
        or r8d, ecx
    """


def _general_lane(kind: Kind, spare: str) -> str:
    """Code for rax = rax * rdx + rsi, which may jump to `.not_finite` or `.give_up`. Converting
    the sum from an integer rounds it as MXCSR says, and raises the inexact flag."""
    format = kind.format
    sign, fraction_bits, top = format.bits - 1, format.precision - 1, format.top_exponent

    def sign_mask(source: str) -> str:
        return f"rorx rcx, {source}, {format.bits % 64}\nsar rcx, 63"

    def significand(register: str) -> str:
        return f"shl {register}, {63 - fraction_bits}\nbts {register}, 63\nshr {register}, 2"

    def require_normal_or_zero(register: str) -> str:
        return f"""
            rorx rcx, {register}, {fraction_bits}
            inc ecx
            test ecx, {top - 1}
            jnz .{register}_is_fine
            mov rcx, {register}
            shl rcx, {65 - format.bits}
            jnz .not_finite
            .{register}_is_fine:
        """

    def test_for_zero(register: str) -> str:
        return f"mov rcx, {register}\nshl rcx, {65 - format.bits}"

    return f"""
        {"".join(map(require_normal_or_zero, OPERANDS))}
        {_signs(kind)}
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
        ja .give_up
        mov rcx, rax
        neg rcx
        or rax, rcx
        shr rax, 63
        or rdx, rax
        cvtsi2s{"s" if format is SINGLE else "d"} {spare}, rdx
        mov{kind.letter} {kind.sized("rax")}, {spare}
        sub r8, {format.bias + 61}
        shl r8, {fraction_bits}
        add rax, r8
        .fused:
    """


@cache
def _infinite_lane(kind: Kind) -> str:
    """Code that jumps to `.store` with the result in rax, or else to `.give_up`."""
    format = kind.format
    sign, fraction_bits = format.bits - 1, format.precision - 1
    magnitudes = list(zip(OPERANDS, ("rdi", "r8", "r9"), strict=True))

    def require_no_exception(operand: str, magnitude: str) -> str:
        """Neither a denormal nor a signaling NaN."""
        return f"""
            mov {magnitude}, {operand}
            btr {magnitude}, {sign}
            lea rcx, [{magnitude} - 1]
            shr rcx, {fraction_bits - 1}
            cmp rcx, 2
            jb .give_up
            cmp rcx, {2 * format.top_exponent}
            jne .{operand}_is_quiet
            bt {magnitude}, {fraction_bits - 1}
            jnc .give_up
            .{operand}_is_quiet:
        """

    def keep_if_nan(operand: str, magnitude: str) -> str:
        return f"cmp {magnitude}, rcx\ncmova rax, {operand}\nja .store\n"

    infinity = format.top_exponent << fraction_bits
    return f"""
        {"".join(require_no_exception(*each) for each in magnitudes)}
        mov rcx, {infinity}
        {"".join(keep_if_nan(*each) for each in magnitudes)}
        {_signs(kind)}
        xor rdx, rax                            ; the product's sign
        mov rax, rsi
        mov rcx, {infinity}
        cmp rdi, rcx
        je .infinite_product
        cmp r8, rcx
        je .infinite_product
        cmp r9, rcx
        je .store
        jmp .give_up
        .infinite_product:
        test rdi, rdi
        jz .give_up
        test r8, r8
        jz .give_up
        shr rdx, {sign}
        shl rdx, {sign}
        lea rax, [rdx + rcx]
        cmp r9, rcx
        jne .store
        cmp rax, rsi
        je .store
    """
