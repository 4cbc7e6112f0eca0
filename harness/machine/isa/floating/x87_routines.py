"""Guest routines for the x87 instructions that Unicorn does in doubles, or otherwise wrongly.

Each works out its result in integers, and then puts it on the stack. It returns in ecx the note
on C1 for the record, or -1 if it has changed nothing and Python must do the work. They take
normal numbers. The transcendental ones are in transcendental.py.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from harness.machine import private
from harness.machine.isa.floating import record, transcendental, wide, window
from harness.machine.isa.floating.arithmetic import EXTENDED
from harness.machine.isa.floating.wide import RESULT, SECOND_RESULT, Routine
from harness.machine.isa.floating.words import C2, CONDITION, NEAREST, quotient_codes
from harness.machine.isa.floating.writing import (
    fields,
)

_TOP, _BIAS = EXTENDED.top_exponent, EXTENDED.bias


def registers(mnemonic: str) -> tuple[str, ...]:
    """The general registers that an instruction's routine changes."""
    return ("rax", "rcx", "rdx", "rsi") if mnemonic in _SIMPLE else wide.REGISTERS


@cache
def text(mnemonic: str) -> str:
    """The assembly of an instruction's routine."""
    routine = Routine()
    if mnemonic in transcendental.WRITERS:
        routine.emit(f"cmp byte [{fields().x87 + window.ROUNDING}], {NEAREST}\njne .give_up")
    (_SIMPLE | _REMAINDERS | transcendental.WRITERS)[mnemonic](routine)
    routine.emit("jmp .return\n.give_up:\nmov ecx, -1\n.return:\nret")
    return routine.text


def _round_to_whole(routine: Routine) -> None:
    """Unicorn does the work. C1 is found at once, since C libraries read the status word next."""
    st0 = routine.locate(0)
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


def _read_st0(routine: Routine) -> None:
    """rsi becomes the significand of st0, edx its sign and exponent, and ecx its exponent."""
    st0 = routine.locate(0)
    routine.emit(f"""
        mov rsi, [{st0}]
        movzx edx, word [{st0} + 8]
        mov ecx, edx
        and ecx, {_TOP}
    """)


def _require_normal_exponent(routine: Routine, exponent: str) -> None:
    """Give up unless this sum is the exponent of a normal number. ecx becomes the sum less 1."""
    routine.emit(f"lea ecx, [{exponent} - 1]\ncmp ecx, {_TOP - 1}\njae .give_up")


def _replace_st0(routine: Routine, earlier: str = "") -> None:
    """Pop st0, run the code `earlier`, and push the number that rsi and edx hold."""
    routine.emit(f"""
        mov [{RESULT}], rsi
        mov [{RESULT + 8}], edx
        fstp st0
        {earlier}
        fld tword [{RESULT}]
    """)


def _scale(routine: Routine) -> None:
    st1 = routine.locate(1)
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
    _read_st0(routine)
    routine.emit(f"""
        or rcx, rsi
        jz .scaled                              ; Zero stays as it is.
        mov ecx, edx
        and ecx, {_TOP}
    """)
    _require_normal_exponent(routine, "rcx")
    _require_normal_exponent(routine, "rcx + rax + 1")
    routine.emit("add edx, eax")
    _replace_st0(routine)
    routine.emit(f".scaled: mov ecx, {record.C1_CLEAR}")


def _extract(routine: Routine) -> None:
    _read_st0(routine)
    routine.emit(f"lea eax, [rcx - {_BIAS}]")
    _require_normal_exponent(routine, "rcx")
    routine.emit(f"sub edx, eax\nmov [{SECOND_RESULT}], eax")
    _replace_st0(routine, earlier=f"fild dword [{SECOND_RESULT}]")
    routine.emit(f"mov ecx, {record.C1_CLEAR}")


def _remainder(routine: Routine, to_nearest: bool) -> None:
    """As `functions.remainder`. rbx is the divisor, and r10d ends as the condition codes."""
    routine.load_register(1)
    routine.emit("mov rbx, rsi\nmov r10, r8")
    routine.load_register(0)
    table = private.constant(bytes(quotient_codes(quotient) >> 8 for quotient in range(8)))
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
        mov [{RESULT}], rsi
        mov [{RESULT + 8}], r9d
        jmp .have_result
        ..not_zero:
    """)
    routine.normalize()
    routine.store_extended(RESULT)
    routine.emit(f".have_result:\nfstp st0\nfld tword [{RESULT}]")
    routine.set_condition(CONDITION, "r10d")
    routine.emit(f"mov ecx, {record.C1_IN_STATUS}")


#: For `fprem1`: a remainder of more than half the divisor becomes a negative one.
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
#: The same for a dividend that is smaller than the divisor.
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


_Writer = Callable[[Routine], None]
_SIMPLE: dict[str, _Writer] = {"frndint": _round_to_whole, "fscale": _scale, "fxtract": _extract}
_REMAINDERS: dict[str, _Writer] = {
    "fprem": partial(_remainder, to_nearest=False),
    "fprem1": partial(_remainder, to_nearest=True),
}
