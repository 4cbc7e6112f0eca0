"""The SSE instructions that Unicorn gets wrong even under the default MXCSR."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING

from harness.machine.isa.floating import lanes, window
from harness.machine.isa.floating.arithmetic import (
    DOUBLE,
    EQUAL,
    GREATER,
    LESS,
    SINGLE,
    UNORDERED,
    Format,
)
from harness.machine.isa.floating.immediates import NEVER_INEXACT, ROUND_BY_MXCSR, predicate
from harness.machine.isa.floating.words import DENORMALS_ARE_ZERO, INEXACT, NEAREST, ROUNDING_AT, UP
from harness.machine.isa.floating.writing import dwords, fields, python_unless_rcx_is_zero
from harness.machine.operands import Immediate

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Processor, Replacement
    from harness.machine.rewrite.code import Code

_SIZES = {"ss": 4, "sd": 8, "ps": 16, "pd": 16}  # of the operand, by the mnemonic's suffix
_ONE, _INFINITY, _SIGN = 0x3F80_0000, 0x7F80_0000, 0x8000_0000  # as singles
_ALL_ONES = 0xFFFF_FFFF


def replacement(instruction: Instruction) -> Replacement | None:
    mnemonic, last = instruction.mnemonic, instruction.operands[-1]
    if instruction.is_string:  # `cmpsd` is also the name of a string instruction.
        return None
    if mnemonic.startswith("cvt") and not instruction.memory:
        return None
    if mnemonic.startswith("cmp") and isinstance(last, Immediate) and last.value < 8:
        return None
    return _replace


def _replace(code: Code, instruction: Instruction) -> None:
    target, source, *rest = map(str, instruction.operands)
    immediate = int(rest[0]) if rest else None
    if immediate and instruction.mnemonic.startswith("cmp"):
        immediate %= 8
    emit(code, instruction.mnemonic, target, source, immediate)


def emit(code: Code, mnemonic: str, target: str, source: str, immediate: int | None) -> None:
    """Write the repaired form of one of these instructions. Operands are NASM text."""
    name, suffix = mnemonic[:-2], mnemonic[-2:]
    if mnemonic.startswith("cvt"):
        _convert(code, mnemonic, target, source)
    elif immediate is None:
        _reciprocal(code, name, suffix, target, source)
    else:
        writer = {"cmp": _compare, "round": _round, "dp": _dot_product}[name]
        writer(code, suffix, target, source, immediate)


def _convert(code: Code, mnemonic: str, target: str, source: str) -> None:
    """These conversions have a memory operand of 8 bytes. Unicorn reads 16, or switches to MMX
    although no MMX register is used."""
    if "[" not in source:
        code.emit(f"{mnemonic} {target}, {source}")
        return
    with code.borrow("vector") as (copy,):
        lanes.load(code, copy, source, 8)
        if mnemonic == "cvtpi2ps":
            code.emit(f"cvtdq2ps {copy}, {copy}\nmovsd {target}, {copy}")
        else:
            code.emit(f"{mnemonic.replace('pi2', 'dq2')} {target}, {copy}")


def _merge(code: Code, suffix: str, target: str, result: str) -> None:
    """Move a result to the target. For a scalar instruction, only the lowest lane is moved."""
    code.emit(f"{'movaps' if suffix[0] == 'p' else 'mov' + suffix} {target}, {result}")


# Comparisons

_LESS_THAN, _ORDERED = 1, 7
#: By the ordered outcomes that are to be true: a legacy predicate, and whether to swap operands.
_ORDERED_TESTS = {
    frozenset({LESS}): (1, False),
    frozenset({LESS, EQUAL}): (2, False),
    frozenset({GREATER}): (1, True),
    frozenset({GREATER, EQUAL}): (2, True),
    frozenset({EQUAL}): (0, False),
    frozenset({LESS, GREATER}): (4, False),
    frozenset(): (3, False),
    frozenset({LESS, EQUAL, GREATER}): (7, False),
}
#: AVX's predicates that are a legacy one with the operands swapped, as "greater" is "less".
_SWAPPED = {9: 6, 10: 5, 13: 2, 14: 1}


def _compare(code: Code, suffix: str, target: str, source: str, number: int) -> None:
    number, compare = number % 32, f"cmp{suffix}"
    if number < 8:
        code.emit(f"{compare} {target}, {source}, {number}")
        return
    if number in _SWAPPED:
        with code.borrow("vector") as (result,):
            lanes.load(code, result, source, _SIZES[suffix])
            code.emit(f"{compare} {result}, {target}, {_SWAPPED[number]}")
            _merge(code, suffix, target, result)
        return
    # Compare with the unordered lanes made zero, and then fill those in.
    true_for, quiet = predicate(number)
    test, swapped = _ORDERED_TESTS[true_for - {UNORDERED}]
    with code.borrow("vector", "vector", "vector") as (first, second, ordered):
        lanes.load(code, second, source, _SIZES[suffix])
        if not quiet:  # This comparison only raises the invalid flag for a quiet NaN.
            code.emit(f"movaps {first}, {target}\n{compare} {first}, {second}, {_LESS_THAN}")
        code.emit(f"""
            movaps {ordered}, {target}
            {compare} {ordered}, {second}, {_ORDERED}
            movaps {first}, {target}
            andps {first}, {ordered}
            andps {second}, {ordered}
        """)
        result, other = (second, first) if swapped else (first, second)
        code.emit(f"{compare} {result}, {other}, {test}\nandps {result}, {ordered}")
        if UNORDERED in true_for:
            code.emit(f"xorps {ordered}, {dwords(_ALL_ONES)}\norps {result}, {ordered}")
        _merge(code, suffix, target, result)


def _dot_product(code: Code, suffix: str, target: str, source: str, mask: int) -> None:
    """Unicorn adds the products from left to right, and a real CPU in pairs."""

    def selected(bits: int) -> str:
        lane_numbers = (0, 1, 2, 3) if suffix == "ps" else (0, 0, 1, 1)
        return dwords(*(_ALL_ONES if bits >> lane & 1 else 0 for lane in lane_numbers))

    with code.borrow("vector") as (factors,):
        lanes.load(code, factors, source, 16)
        code.emit(f"""
            andps {factors}, {selected(mask >> 4)}
            andps {target}, {selected(mask >> 4)}
            mul{suffix} {target}, {factors}
        """)
        code.emit(f"hadd{suffix} {target}, {target}\n" * (2 if suffix == "ps" else 1))
        code.emit(f"andps {target}, {selected(mask)}")


def _inexact_is_clear() -> str:
    """Code that leaves zero in ecx if Unicorn's inexact flag is set already. No flag changes."""
    to_bit_7 = 32 + (INEXACT.bit_length() - 1) - 7
    return f"""
        movzx ecx, byte [{fields().sse + window.FLAGS}]
        not ecx
        rorx ecx, ecx, {to_bit_7}
        movsx ecx, cl                           ; Spread that bit over the top byte,
        bswap ecx
        movzx ecx, cl                           ; and keep that byte alone.
    """


# Rounding to whole numbers


def _round(code: Code, suffix: str, target: str, source: str, mode: int) -> None:
    """Unicorn reads 16 bytes for a scalar, and raises the inexact flag when told not to."""
    if source.startswith("xmm") and not mode & NEVER_INEXACT:
        code.emit(f"round{suffix} {target}, {source}, {mode}")
        return
    with code.borrow("vector") as (copy,):
        lanes.load(code, copy, source, _SIZES[suffix])
        if mode & NEVER_INEXACT:
            with code.borrow("rcx"):
                code.emit(f"{_inexact_is_clear()}\njrcxz .harmless\njmp .clear")
                code.emit(".harmless: jmp .rounded\n.clear:")
                _round_beforehand(code, suffix, copy, mode)
                code.emit(".rounded:")
        code.emit(f"round{suffix} {target}, {copy}, {mode}")


def _round_beforehand(code: Code, suffix: str, copy: str, mode: int) -> None:
    """Round the finite lanes in integers, so that Unicorn finds nothing inexact."""
    format = SINGLE if suffix[1] == "s" else DOUBLE
    with code.borrow("flags", "rax", "rdx", "rbx", "rsi", "rdi", "r8"):
        code.emit(f"movdqu [{lanes.FIRST}], {copy}\nmov ebx, {_SIZES[suffix] - format.size}")
        if mode & ROUND_BY_MXCSR:
            code.emit(f"movzx edi, byte [{fields().sse + window.ROUNDING}]")
        else:
            code.emit(f"mov edi, {mode & 3}")
        code.call(_rounding_routine(format))
        code.emit(f"movdqu {copy}, [{lanes.FIRST}]")


@cache
def _rounding_routine(format: Format) -> str:
    """Round the lanes of FIRST from the one at rbx down, in the direction that edi names."""
    fraction_bits, value = format.precision - 1, "eax" if format is SINGLE else "rax"
    return f"""
        .lane:
        mov {value}, [rbx + {lanes.FIRST}]
        mov rsi, rax
        btr rax, {format.bits - 1}              ; rax: the magnitude
        setc dl
        xor rsi, rax                            ; rsi: the sign
        movzx r8d, dl
        neg r8d
        add r8d, {UP}                           ; r8d: UP or DOWN, whichever leads away from zero
        mov rdx, rax
        shr rdx, {fraction_bits}
        mov ecx, {format.bias + fraction_bits}
        sub ecx, edx                            ; ecx: the bits below the binary point
        jle .next
        cmp ecx, {fraction_bits}
        ja .below_one

        mov edx, 1
        shl rdx, cl
        dec rdx
        cmp edi, r8d
        jne .not_away
        add rax, rdx
        .not_away:
        cmp edi, {NEAREST}
        jne .cut
        shr rdx, 1
        bt rax, rcx
        adc rax, rdx
        .cut:
        shr rax, cl
        shl rax, cl
        jmp .store

        .below_one:                             ; rcx: the largest magnitude that gives zero
        mov rcx, {format.bias - 1 << fraction_bits}
        cmp edi, {NEAREST}
        je .zero_or_one
        mov rcx, -1
        cmp edi, r8d
        jne .zero_or_one
        xor ecx, ecx
        test byte [{fields().mxcsr}], {DENORMALS_ARE_ZERO}
        jz .zero_or_one
        mov rcx, {(1 << fraction_bits) - 1}
        .zero_or_one:
        cmp rcx, rax
        sbb rax, rax
        mov rcx, {format.bias << fraction_bits}
        and rax, rcx

        .store:
        or rax, rsi
        mov [rbx + {lanes.FIRST}], {value}
        .next:
        sub ebx, {format.size}
        jns .lane
        ret
    """


# Approximate reciprocals


def _reciprocal(code: Code, name: str, suffix: str, target: str, source: str) -> None:
    """`rcpps` and `rsqrtps` raise no flag and take denormals for zero, but Unicorn really divides.
    So it does the work only if its inexact flag is set already and no lane can raise another.
    `odd` gets the sign bit set in each lane that could."""
    largest_exponent = 252 if name == "rcp" else 254
    with code.borrow("vector", "vector", "vector", "rax", "rcx") as (value, zeros, odd, _, _):
        lanes.load(code, value, source, _SIZES[suffix])
        if suffix == "ss":
            code.emit(f"pshufd {value}, {value}, 0")
        code.emit(f"""
            movdqu [{lanes.FIRST}], {value}
            movaps {odd}, {value}
            andps {odd}, {dwords(_INFINITY)}
            pxor {zeros}, {zeros}
            pcmpeqd {zeros}, {odd}
            pcmpgtd {odd}, {dwords(largest_exponent << 23)}
            orps {value}, {zeros}
            xorps {value}, {zeros}
        """)
        if name == "rsqrt":
            code.emit(f"orps {odd}, {value}")
        code.emit(f"movmskps eax, {odd}\n{_inexact_is_clear()}\nlea ecx, [rcx + rax]")
        with python_unless_rcx_is_zero(code, partial(_reciprocals, of_root=name == "rsqrt")):
            # A zero or a denormal is taken as 1, and its result is then made an infinity.
            code.emit(f"""
                movaps {odd}, {dwords(_ONE)}
                andps {odd}, {zeros}
                orps {value}, {odd}
                {name}{suffix} {value}, {value}
                movdqu {odd}, [{lanes.FIRST}]
                andps {odd}, {dwords(_SIGN)}
                orps {odd}, {dwords(_INFINITY)}
                andps {odd}, {zeros}
                orps {value}, {odd}
                movdqu [{lanes.FIRST}], {value}
            """)
        code.emit(f"movdqu {value}, [{lanes.FIRST}]")
        _merge(code, suffix, target, value)


def _reciprocals(machine: Processor, _instruction: Instruction, of_root: bool) -> None:
    """Replace each lane of FIRST by its reciprocal, or by that of its root."""
    from harness.machine.isa.floating.exact_sse import reciprocal

    values, rounding = machine.private(lanes.FIRST, 16), machine.floating.mxcsr >> ROUNDING_AT & 3
    singles = values.cast("I")
    for lane, bits in enumerate(singles):
        singles[lane] = reciprocal(bits, of_root, rounding)
