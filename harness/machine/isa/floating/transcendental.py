"""Guest routines for the x87's transcendental instructions. See x87_routines.py for their rules.

They take only rounding to nearest, and round correctly in more than 999 cases of 1,000.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from math import factorial

from harness.machine import private
from harness.machine.isa.floating import record, wide, window
from harness.machine.isa.floating.arithmetic import EXTENDED, FINITE, ONE, Value
from harness.machine.isa.floating.functions import CONSTANTS, RIGHT_ANGLE
from harness.machine.isa.floating.wide import RESULT, SECOND_RESULT, Routine
from harness.machine.isa.floating.words import C2, INEXACT
from harness.machine.isa.floating.writing import (
    fields,
)

# Variables, for what a function finds out at its start and needs at its end.
_QUADRANT, _WHOLE_PART, _X_SIGN, _Y_SIGN, _SWAPPED, _REDUCED = (
    private.scratch(8) for _ in range(6)
)
_A, _B, _C, _D = (private.scratch(wide.SIZE) for _ in range(4))  # wide numbers
_DISCARDED = private.scratch(4)
_TOP, _BIAS = EXTENDED.top_exponent, EXTENDED.bias
_WORD = (1 << 64) - 1
_TERMS = 36  # more than any series needs


def _deliver(routine: Routine, pops: int, earlier: str = "") -> None:
    """Round the number, pop some registers, and push it, after the code `earlier` if there is any.

    The guest cannot set the inexact flag directly. If the flag is clear, storing about 4/3 as a
    single raises it.
    """
    routine.store_extended(RESULT)
    inexact = private.constant(EXTENDED.pack(False, _BIAS, _WORD // 3 * 2).to_bytes(10, "little"))
    routine.emit("fstp st0\n" * pops)
    routine.emit(f"""
        test byte [{fields().x87 + window.FLAGS}], {INEXACT}
        jnz ..raised
        fld tword [{inexact}]
        fstp dword [{_DISCARDED}]
        ..raised:
    """)
    routine.emit(f"{earlier}\nfld tword [{RESULT}]")
    routine.emit(f"lea ecx, [rdi + {record.C1_CLEAR}]")


def _odd_series(routine: Routine, largest: str, alternating: bool) -> None:
    """x + x**3/3 + x**5/5 + ..., which is artanh(x), or with alternating signs arctan(x).
    `largest` is the most that the magnitude of x can be, as a decimal."""
    routine.store(_D)
    routine.multiply(_D)
    routine.emit(f"mov r9d, {int(alternating)}")
    routine.series([Fraction(1, 2 * n + 1) for n in range(_TERMS)], Fraction(largest) ** 2)
    routine.multiply(_D)


def _reduce_angle(routine: Routine) -> None:
    """Take the nearest number of right angles away from st0. That number goes to _QUADRANT, the
    rest to _A, and minus the square of the rest to _B."""
    inverse = (1 << 65 + 64) // RIGHT_ANGLE
    routine.load_register(0)
    routine.emit(f"""
        xor ebx, ebx
        test r8, r8
        js .reduced
        cmp r8, 32
        jg .give_up
        mov rax, {inverse}                      ; rbx: the nearest number of right angles
        mul rsi
        mov ecx, 63
        sub ecx, r8d
        shrx rbx, rdx, rcx
        inc rbx
        shr rbx, 1
        lea ecx, [r8 + 1]                       ; rsi:rdi: the angle times 2 ** 65
        mov rdi, rsi
        xor esi, esi
        shld rsi, rdi, cl
        shlx rdi, rdi, rcx
        mov rax, {RIGHT_ANGLE & _WORD}
        mul rbx
        imul rcx, rbx, {RIGHT_ANGLE >> 64}
        add rdx, rcx
        sub rdi, rax
        sbb rsi, rdx
        mov rax, r9                             ; A negative angle has a negative quadrant.
        neg rax
        xor rbx, rax
        sub rbx, rax
        mov rax, rsi                            ; Take the magnitude of what is left.
        sar rax, 63
        xor rdi, rax
        xor rsi, rax
        sub rdi, rax
        sbb rsi, rax
        and eax, 1
        xor r9d, eax
        mov r8d, {128 - 65}
    """)
    routine.normalize()
    routine.emit(f".reduced:\nmov [{_QUADRANT}], ebx")
    routine.store(_A)
    routine.multiply(_A)
    routine.emit("mov r9d, 1")
    routine.store(_B)


def _sine(routine: Routine, turn: int) -> None:
    """The sine of the angle plus `turn` right angles: 0 gives its sine, and 1 its cosine."""
    largest = Fraction("0.7855") ** 2
    routine.load(_B)
    routine.emit(f"test byte [{_QUADRANT}], 1\nj{'z' if turn else 'nz'} .cosine_{turn}")
    routine.series([Fraction(1, factorial(2 * n + 1)) for n in range(_TERMS)], largest)
    routine.multiply(_A)
    routine.emit(f"jmp .either_{turn}\n.cosine_{turn}:")
    routine.series([Fraction(1, factorial(2 * n)) for n in range(_TERMS)], largest)
    routine.emit(f"""
        .either_{turn}:
        mov eax, [{_QUADRANT}]
        add eax, {turn}
        shr eax, 1
        and eax, 1
        xor r9d, eax
    """)


def _test_for_zero(routine: Routine) -> None:
    """Set ZF if st0 is zero."""
    st0 = routine.locate(0)
    routine.emit(f"movzx eax, word [{st0} + 8]\nand eax, {_TOP}\nor rax, [{st0}]")


def _trigonometric(name: str, routine: Routine) -> None:
    """`name` is "sin", "cos", "sincos" or "tan"."""
    _reduce_angle(routine)
    earlier = ""
    if name == "sincos":
        _sine(routine, 0)
        routine.store_extended(SECOND_RESULT)
        earlier = f"fld tword [{SECOND_RESULT}]"
    _sine(routine, 0 if name == "sin" else 1)
    if name == "tan":
        routine.store(_C)
        _sine(routine, 0)
        routine.divide(_C)
    _deliver(routine, pops=1, earlier=earlier)
    if name == "tan":
        routine.emit("fld1")
    routine.set_condition(C2, "0")


def _power_minus_one(routine: Routine) -> None:
    """2 ** x - 1, as the series for exp(x * ln 2) - 1."""
    _test_for_zero(routine)  # C libraries pass zero for each whole power.
    routine.emit(f"mov ecx, {record.C1_CLEAR}\njz .return")
    routine.load_register(0)
    routine.emit("test r8, r8\njg .give_up")
    routine.multiply(wide.constant(CONSTANTS["ln2"]))
    routine.store(_A)
    routine.series([Fraction(1, factorial(n + 1)) for n in range(_TERMS)], Fraction("0.694"))
    routine.multiply(_A)
    _deliver(routine, pops=1)


def _logarithm_of_one_plus(routine: Routine) -> None:
    """log2(1 + x) is 2 / ln(2) * artanh(x / (x + 2)). x is from -0.293 to 0.415."""
    routine.store(_A)
    routine.add(wide.constant(ONE._replace(exponent=1)))
    routine.store(_B)
    routine.load(_A)
    routine.divide(_B)
    _odd_series(routine, "0.172", alternating=False)
    routine.multiply(wide.constant(CONSTANTS["l2e"]._replace(exponent=-126)))


def _times_st1(routine: Routine) -> None:
    routine.store(_A)
    routine.load_register(1)
    routine.multiply(_A)
    _deliver(routine, pops=2)


def _times_logarithm(routine: Routine) -> None:
    """st1 * log2(st0). st0 is split into a power of two and a factor from 0.707 to 1.414."""
    routine.load_register(0)
    routine.emit(f"""
        test r9d, r9d
        jnz .give_up
        mov rax, 0xB504F333F9DE6484             ; the root of 1/2
        mov rbx, r8
        xor r8d, r8d
        cmp rsi, rax
        adc r8d, 0
        sub rbx, r8
        lea rax, [rsi + rsi]
        or rax, rbx
        jz .give_up                             ; The logarithm of 1 is exact.
        mov [{_WHOLE_PART}], rbx                ; of the logarithm
    """)
    routine.add(wide.constant(ONE), negated=True)
    _logarithm_of_one_plus(routine)
    routine.emit(f"cmp qword [{_WHOLE_PART}], 0\nje .have_logarithm")
    routine.store(_A)
    routine.emit(f"""
        mov rsi, [{_WHOLE_PART}]
        mov r9, rsi
        sar r9, 63
        xor rsi, r9
        sub rsi, r9
        neg r9
        xor edi, edi
        mov r8d, 64
    """)
    routine.normalize()
    routine.add(_A)
    routine.emit(".have_logarithm:")
    _times_st1(routine)


def _times_logarithm_of_one_plus(routine: Routine) -> None:
    """st1 * log2(1 + st0). If st0 is zero, as it is for `logl(1)`, that is st1 * st0."""
    _test_for_zero(routine)
    routine.emit("jnz .not_zero")
    routine.load_register(1)  # only to give up unless it is a normal number
    routine.emit(f"fmulp st1, st0\nmov ecx, {record.C1_CLEAR}\njmp .return\n.not_zero:")
    routine.load_register(0)
    routine.emit(f"""
        cmp r8, -1
        jl ..small
        jg .give_up
        mov rax, {int(0.586 * (1 << 64))}       ; 0.293, the limit that the manuals set
        cmp rsi, rax
        ja .give_up
        ..small:
    """)
    _logarithm_of_one_plus(routine)
    _times_st1(routine)


def _multiples_of_quarter_pi() -> int:
    """The address of a table of the wide numbers n * pi / 4, for n from 0 to 4."""
    pi = CONSTANTS["pi"]
    multiples = (Value(FINITE, False, n * pi.significand, pi.exponent - 2) for n in range(5))
    return wide.constant(*multiples)


def _arctangent(routine: Routine) -> None:
    """With t the ratio of the smaller magnitude to the larger, the angle is a multiple of pi/4,
    plus or minus arctan(t) or, for t above 0.414, arctan((t - 1) / (t + 1))."""
    for place, number, sign in ((1, _A, _Y_SIGN), (0, _B, _X_SIGN)):
        routine.load_register(place)
        routine.emit(f"mov [{sign}], r9\nxor r9d, r9d")
        routine.store(number)
    routine.emit(f"""
        mov byte [{_SWAPPED}], 0
        cmp rsi, [{_A + wide.HIGH}]
        mov rax, r8
        sbb rax, [{_A + wide.EXPONENT}]
        jge ..x_is_larger
        xchg [{_A + wide.HIGH}], rsi
        xchg [{_A + wide.EXPONENT}], r8
        mov byte [{_SWAPPED}], 1
        ..x_is_larger:
    """)
    routine.store(_B)
    routine.emit(f"""
        mov rax, {int(0.4142 * (1 << 64))}      ; rdx: 0.4142 times the larger
        mul rsi
        mov rcx, r8
    """)
    routine.load(_A)
    routine.emit(f"""
        sub rcx, r8                             ; rax: the smaller, with the larger's exponent
        mov eax, 63
        cmp rcx, rax
        cmova ecx, eax
        shrx rax, rsi, rcx
        cmp rax, rdx
        setae [{_REDUCED}]
        jb .divide
    """)
    routine.add(_B)
    routine.store(_C)
    routine.load(_A)
    routine.add(_B, negated=True)
    for field in (wide.HIGH, wide.LOW, wide.EXPONENT):
        routine.emit(f"mov rax, [{_C + field}]\nmov [{_B + field}], rax")
    routine.emit(".divide:")
    routine.divide(_B)
    _odd_series(routine, "0.4143", alternating=True)
    routine.emit(f"""
        movzx ebx, byte [{_REDUCED}]            ; the multiple of pi/4
        cmp byte [{_SWAPPED}], 0
        je ..not_swapped
        xor r9d, 1
        neg ebx
        add ebx, 2
        ..not_swapped:
        cmp byte [{_X_SIGN}], 0
        je ..to_the_right
        xor r9d, 1
        neg ebx
        add ebx, 4
        ..to_the_right:
        test ebx, ebx
        jz .have_angle
    """)
    routine.emit(f"imul ebx, ebx, {wide.SIZE}")
    for field in (wide.HIGH, wide.LOW, wide.EXPONENT):
        routine.emit(f"mov rax, [rbx + {_multiples_of_quarter_pi() + field}]")
        routine.emit(f"mov [{_A + field}], rax")
    routine.add(_A)
    routine.emit(f".have_angle:\nmov r9, [{_Y_SIGN}]")
    _deliver(routine, pops=2)


WRITERS: dict[str, Callable[[Routine], None]] = {
    "fsin": partial(_trigonometric, "sin"),
    "fcos": partial(_trigonometric, "cos"),
    "fsincos": partial(_trigonometric, "sincos"),
    "fptan": partial(_trigonometric, "tan"),
    "f2xm1": _power_minus_one,
    "fyl2x": _times_logarithm,
    "fyl2xp1": _times_logarithm_of_one_plus,
    "fpatan": _arctangent,
}
