"""Guest routines for the x87 instructions that Unicorn does in doubles, or otherwise wrongly.

Each works out its result in integers, and then puts it on the stack. It returns in ecx the note
on C1 for the record, or -1 if it has changed nothing and Python must do the work. They take
normal numbers, and the transcendental ones take only rounding to nearest.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from math import factorial

from harness.machine import private
from harness.machine.isa.floating import record, wide, window
from harness.machine.isa.floating.arithmetic import EXTENDED, INEXACT, NEAREST, ONE
from harness.machine.isa.floating.functions import CONSTANTS, RIGHT_ANGLE
from harness.machine.isa.floating.state import C0, C1, C2, C3, CONDITION
from harness.machine.isa.floating.wide import Routine
from harness.machine.isa.floating.writing import (
    fields,
    load_environment,
    store_environment,
    x87_offset,
)

_RESULT, _SECOND_RESULT, _ENVIRONMENT, _QUADRANT = (private.scratch(32) for _ in range(4))
_A, _B, _C, _D = (private.scratch(wide.SIZE) for _ in range(4))
_TOP, _BIAS = EXTENDED.top_exponent, EXTENDED.bias
_WORD = (1 << 64) - 1
_TERMS = 36  # more than any series needs


def registers(mnemonic: str) -> tuple[str, ...]:
    """Those that the routine changes."""
    return ("rax", "rcx", "rdx", "rsi") if mnemonic in _SIMPLE else wide.REGISTERS


@cache
def text(mnemonic: str) -> str:
    routine = Routine()
    if mnemonic in _TRANSCENDENTAL:
        routine.emit(f"cmp byte [{fields().x87 + window.ROUNDING}], {NEAREST}\njne .give_up")
    (_SIMPLE | _REMAINDERS | _TRANSCENDENTAL)[mnemonic](routine)
    routine.emit("jmp .return\n.give_up:\nmov ecx, -1\n.return:\nret")
    return routine.text


def _locate(routine: Routine, place: int) -> str:
    """Write code that changes rcx, and return the address of st(place) in terms of that."""
    routine.emit(x87_offset(place))
    return f"rcx + {fields().registers}"


def _load(routine: Routine, place: int) -> None:
    routine.load_extended(_locate(routine, place))


def _set_condition(routine: Routine, changed: int, value: str) -> None:
    """Change some condition codes, if they are not as wanted. Only `fldenv` can do that."""
    routine.emit(f"""
        movzx eax, word [{fields().status}]
        xor eax, {value}
        and eax, {changed}
        jz ..right
        {store_environment(_ENVIRONMENT)}
        xor [{_ENVIRONMENT + 4}], eax
        {load_environment(_ENVIRONMENT)}
        ..right:
    """)


# Exact instructions


def _round_to_whole(routine: Routine) -> None:
    """Unicorn does the work. C1 is found at once, since C libraries read the status word next."""
    st0 = _locate(routine, 0)
    routine.emit(f"""
        mov rax, [{st0}]
        movzx edx, word [{st0} + 8]
        frndint
        movzx esi, word [{st0} + 8]
        cmp rax, [{st0}]
        sbb edx, esi
        mov ecx, {record.C1_CLEAR}
        adc ecx, 0
    """)


def _scale(routine: Routine) -> None:
    st1 = _locate(routine, 1)
    routine.emit(f"""
        mov rax, [{st1}]                        ; eax: st1, cut to an integer
        movsx edx, word [{st1} + 8]
        mov esi, edx
        and esi, {_TOP}
        mov ecx, {_BIAS + 63}
        sub ecx, esi
        cmp ecx, {63 - 15}
        jl .give_up
        shrx rax, rax, rcx
        xor esi, esi
        cmp ecx, 64
        cmovae eax, esi
        sar edx, 31
        xor eax, edx
        sub eax, edx
    """)
    st0 = _locate(routine, 0)
    routine.emit(f"""
        mov rsi, [{st0}]
        movzx edx, word [{st0} + 8]
        mov ecx, edx
        and ecx, {_TOP}
        jnz ..not_small
        test rsi, rsi
        jnz .give_up
        jmp ..scaled
        ..not_small:
        cmp ecx, {_TOP}
        je .give_up
        lea ecx, [rcx + rax - 1]
        cmp ecx, {_TOP - 1}
        jae .give_up
        add edx, eax
        mov [{_RESULT}], rsi
        mov [{_RESULT + 8}], edx
        fstp st0
        fld tword [{_RESULT}]
        ..scaled:
        mov ecx, {record.C1_CLEAR}
    """)


def _extract(routine: Routine) -> None:
    st0 = _locate(routine, 0)
    routine.emit(f"""
        mov rsi, [{st0}]
        movzx edx, word [{st0} + 8]
        mov eax, edx
        and eax, {_TOP}
        lea ecx, [rax - 1]
        cmp ecx, {_TOP - 1}
        jae .give_up
        sub eax, {_BIAS}
        sub edx, eax
        mov [{_SECOND_RESULT}], eax
        mov [{_RESULT}], rsi
        mov [{_RESULT + 8}], edx
        fstp st0
        fild dword [{_SECOND_RESULT}]
        fld tword [{_RESULT}]
        mov ecx, {record.C1_CLEAR}
    """)


def _remainder(to_nearest: bool, routine: Routine) -> None:
    """As `functions.remainder`. ebx gathers the quotient, and r10d the condition codes."""
    _load(routine, 1)
    routine.emit("mov rbx, rsi\nmov r10, r8")
    _load(routine, 0)
    codes = [C0 * (q >> 2 & 1) | C3 * (q >> 1 & 1) | C1 * (q & 1) for q in range(8)]
    table = private.constant(bytes(code >> 8 for code in codes))
    routine.emit(f"""
        mov rcx, r8
        sub rcx, r10                            ; the gap between the exponents
        xor eax, eax                            ; the quotient
        test rcx, rcx
        js ..smaller
        mov r10, rcx
        cmp ecx, 64
        jb ..divide
        and ecx, 31
        add ecx, 32
        ..divide:
        sub r8, rcx
        mov rax, rsi
        xor edx, edx
        shld rdx, rax, cl
        shlx rax, rax, rcx
        div rbx
        mov rsi, rdx
        cmp r10, 64
        mov r10d, {C2}
        jae ..have_rest
        {_NEARER_REMAINDER if to_nearest else ""}
        jmp ..complete
        ..smaller:
        {_NEARER_THAN_DIVIDEND if to_nearest else ""}
        ..complete:
        and eax, 7
        movzx r10d, byte [rax + {table}]
        shl r10d, 8
        ..have_rest:
        test rsi, rsi
        jnz ..not_zero
        shl r9d, 15
        mov [{_RESULT}], rsi
        mov [{_RESULT + 8}], r9d
        jmp .have_result
        ..not_zero:
    """)
    routine.normalize()
    routine.store_extended(_RESULT)
    routine.emit(f".have_result:\nfstp st0\nfld tword [{_RESULT}]")
    _set_condition(routine, CONDITION, "r10d")
    routine.emit(f"mov ecx, {record.C1_IN_STATUS}")


_NEARER_REMAINDER = """
    sub rbx, rsi
    bt eax, 0
    mov rdx, rbx
    sbb rdx, rsi
    jnc ..complete
    mov rsi, rbx
    xor r9d, 1
    inc eax
"""
#: A dividend of more than half the divisor.
_NEARER_THAN_DIVIDEND = """
    cmp rcx, -1
    jne ..complete
    cmp rsi, rbx
    jbe ..complete
    neg rsi
    lea rsi, [rsi + rbx*2]
    xor r9d, 1
    inc eax
"""


# Transcendental instructions


def _deliver(routine: Routine, pops: int, *earlier: str) -> None:
    """Round the number, and put it in place of some registers, above any `earlier` loads."""
    routine.store_extended(_RESULT)
    third = private.constant(EXTENDED.pack(False, _BIAS, _WORD // 3 * 2).to_bytes(10, "little"))
    routine.emit("fstp st0\n" * pops)
    routine.emit(f"""
        test byte [{fields().x87 + window.FLAGS}], {INEXACT}
        jnz ..raised
        fld tword [{third}]
        fstp dword [{_ENVIRONMENT}]
        ..raised:
    """)
    routine.emit("\n".join((*earlier, f"fld tword [{_RESULT}]")))
    routine.emit(f"lea ecx, [rdi + {record.C1_CLEAR}]")


def _odd_series(routine: Routine, largest: str, alternating: bool) -> None:
    """x + x**3/3 + x**5/5 + ..., which is artanh(x), or with alternating signs arctan(x)."""
    routine.store(_D)
    routine.multiply(_D)
    routine.emit(f"mov r9d, {int(alternating)}")
    routine.series([Fraction(1, 2 * n + 1) for n in range(_TERMS)], Fraction(largest) ** 2)
    routine.multiply(_D)


def _reduce_angle(routine: Routine) -> None:
    """Leave in A the angle less a number of right angles, which is in QUADRANT, and in B minus
    its square."""
    inverse = (1 << 65 + 64) // RIGHT_ANGLE
    _load(routine, 0)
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
    """The sine of the reduced angle and so many more right angles. With 1, it is the cosine."""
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


def _unless_zero(routine: Routine) -> None:
    """For a function that maps zero to itself: return at once if st0 is zero."""
    st0 = _locate(routine, 0)
    routine.emit(f"""
        movzx eax, word [{st0} + 8]
        and eax, {_TOP}
        or rax, [{st0}]
        mov ecx, {record.C1_CLEAR}
        jz .return
    """)


def _trigonometric(name: str, routine: Routine) -> None:
    _reduce_angle(routine)
    earlier: tuple[str, ...] = ()
    if name == "sincos":
        _sine(routine, 0)
        routine.store_extended(_SECOND_RESULT)
        earlier = (f"fld tword [{_SECOND_RESULT}]",)
    _sine(routine, 0 if name == "sin" else 1)
    if name == "tan":
        routine.store(_C)
        _sine(routine, 0)
        routine.divide(_C)
    _deliver(routine, 1, *earlier)
    if name == "tan":
        routine.emit("fld1")
    _set_condition(routine, C2, "0")


def _power_minus_one(routine: Routine) -> None:
    _unless_zero(routine)  # as it is for each whole power
    _load(routine, 0)
    routine.emit("test r8, r8\njg .give_up")
    routine.multiply(wide.constant(CONSTANTS["ln2"]))
    routine.store(_A)
    routine.series([Fraction(1, factorial(n + 1)) for n in range(_TERMS)], Fraction("0.694"))
    routine.multiply(_A)
    _deliver(routine, 1)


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
    _load(routine, 1)
    routine.multiply(_A)
    _deliver(routine, 2)


def _times_logarithm(routine: Routine) -> None:
    _load(routine, 0)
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
        mov [{_QUADRANT}], rbx                  ; the whole part of the logarithm
    """)
    routine.add(wide.constant(ONE), negated=True)
    _logarithm_of_one_plus(routine)
    routine.emit(f"cmp qword [{_QUADRANT}], 0\nje .have_logarithm")
    routine.store(_A)
    routine.emit(f"""
        mov rsi, [{_QUADRANT}]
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
    _load(routine, 0)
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


def _arctangent(routine: Routine) -> None:
    """With t the ratio of the smaller magnitude to the larger, the angle is a multiple of pi/4,
    plus or minus arctan(t) or, for t above 0.414, arctan((t - 1) / (t + 1))."""
    for place, number in ((1, _A), (0, _B)):
        _load(routine, place)
        routine.emit(f"mov [{_QUADRANT + 8 * (place + 1)}], r9\nxor r9d, r9d")
        routine.store(number)
    x_is_negative, y_is_negative = f"byte [{_QUADRANT + 8}]", f"[{_QUADRANT + 16}]"
    routine.emit(f"""
        mov qword [{_QUADRANT}], 0              ; the multiple of pi/4
        cmp rsi, [{_A + wide.HIGH}]
        mov rax, r8
        sbb rax, [{_A + wide.EXPONENT}]
        jge ..x_is_larger
        xchg [{_A + wide.HIGH}], rsi
        xchg [{_A + wide.EXPONENT}], r8
        mov byte [{_QUADRANT}], 2
        ..x_is_larger:
    """)
    routine.store(_B)
    routine.load(_A)
    routine.divide(_B)
    routine.emit(f"""
        mov dword [{_QUADRANT + 24}], 0
        mov rax, {int(0.8284 * (1 << 64))}
        cmp rsi, rax
        mov rax, r8
        sbb rax, -1
        jl .is_small
        mov dword [{_QUADRANT + 24}], 1
    """)
    routine.load(_A)
    routine.add(_B)
    routine.store(_C)
    routine.load(_A)
    routine.add(_B, negated=True)
    routine.divide(_C)
    routine.emit(".is_small:")
    _odd_series(routine, "0.4143", alternating=True)
    routine.emit(f"""
        mov ebx, [{_QUADRANT + 24}]
        cmp byte [{_QUADRANT}], 0
        je ..not_swapped
        xor r9d, 1
        neg ebx
        add ebx, 2
        ..not_swapped:
        cmp {x_is_negative}, 0
        je ..to_the_right
        xor r9d, 1
        neg ebx
        add ebx, 4
        ..to_the_right:
        test ebx, ebx
        jz .have_angle
        mov [{_QUADRANT}], rbx
    """)
    pi = CONSTANTS["pi"]
    for eighths in range(1, 5):
        angle = pi._replace(significand=eighths * pi.significand, exponent=pi.exponent - 2)
        routine.emit(f"cmp ebx, {eighths}\nmov rax, {wide.constant(angle)}\ncmove r10, rax")
    routine.emit("\n".join(f"mov rax, [r10 + {at}]\nmov [{_A + at}], rax" for at in (0, 8, 16)))
    routine.add(_A)
    routine.emit(f".have_angle:\nmov r9, {y_is_negative}")
    _deliver(routine, 2)


_Writer = Callable[[Routine], None]
_SIMPLE: dict[str, _Writer] = {"frndint": _round_to_whole, "fscale": _scale, "fxtract": _extract}
_REMAINDERS: dict[str, _Writer] = {
    "fprem": partial(_remainder, False),
    "fprem1": partial(_remainder, True),
}
_TRANSCENDENTAL: dict[str, _Writer] = {
    "fsin": partial(_trigonometric, "sin"),
    "fcos": partial(_trigonometric, "cos"),
    "fsincos": partial(_trigonometric, "sincos"),
    "fptan": partial(_trigonometric, "tan"),
    "f2xm1": _power_minus_one,
    "fyl2x": _times_logarithm,
    "fyl2xp1": _times_logarithm_of_one_plus,
    "fpatan": _arctangent,
}
