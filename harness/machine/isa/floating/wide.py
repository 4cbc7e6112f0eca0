"""Arithmetic on 128-bit floating-point numbers, written as the guest's integer instructions.

The x87's transcendental functions are built from it, with some 75 good bits before they are
rounded to 64. The number being worked on lies in registers, and the other operand in memory:

    rsi:rdi   the significand, a fraction from 1/2 up to 1
    r8        the exponent
    r9        the sign, 0 or 1

There is no zero. Code that meets a rare case jumps to `.give_up`.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from fractions import Fraction

from harness.machine import private
from harness.machine.isa.floating.arithmetic import EXTENDED, Value
from harness.machine.isa.floating.writing import (
    fields,
    load_environment,
    store_environment,
    x87_offset,
)

REGISTERS = ("rax", "rcx", "rdx", "rbx", "rsi", "rdi", "r8", "r9", "r10")
HIGH, LOW, EXPONENT, SIGN, SIZE = 0, 8, 16, 24, 32  # of a number in memory
RESULT, SECOND_RESULT = private.scratch(16), private.scratch(16)  # 80 bits each

_ENVIRONMENT = private.scratch(32)
_EXTENDED_BIAS = EXTENDED.bias - 1  # for a significand below 1
_WORD = (1 << 64) - 1
#: A term of a series needs only 64 bits if it is _SMALL, and is left out if it is _NEGLIGIBLE.
_SMALL, _NEGLIGIBLE = Fraction(1, 1 << 14), Fraction(1, 1 << 78)


def constant(*values: Value) -> int:
    """The address at which the guest can read these numbers, one after another."""
    return private.constant(b"".join(map(_packed, values)))


def _packed(value: Value) -> bytes:
    length = value.significand.bit_length()
    significand = value.significand << 128 >> length
    words = (significand >> 64, significand & _WORD, value.exponent + length, value.negative)
    return struct.pack("<QQqQ", *words)


class Routine:
    """The text of a routine, while it is being written. Operands are addresses."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._labels = 0

    @property
    def text(self) -> str:
        return "\n".join(self._parts)

    def emit(self, text: str) -> None:
        """Add instructions. A label that begins with two dots is known only in this text."""
        self._labels += 1
        self._parts.append(text.replace("..", f".{self._labels}_"))

    # The x87

    def locate(self, place: int) -> str:
        """Write code that changes rcx, and return the address of st(place) in terms of that."""
        self.emit(x87_offset(place))
        return f"rcx + {fields().registers}"

    def load_register(self, place: int) -> None:
        """Take st(place), or give up unless it is a normal number."""
        self.load_extended(self.locate(place))

    def set_condition(self, changed: int, value: str) -> None:
        """Give the condition codes in the mask `changed` the bits of the operand `value`. Only
        `fldenv` can do that, and it is slow, so it is skipped if they are right already."""
        self.emit(f"""
            movzx eax, word [{fields().status}]
            xor eax, {value}
            and eax, {changed}
            jz ..right
            {store_environment(_ENVIRONMENT)}
            xor [{_ENVIRONMENT + 4}], eax
            {load_environment(_ENVIRONMENT)}
            ..right:
        """)

    # Wide numbers

    def load(self, number: int) -> None:
        self.emit(f"""
            mov rsi, [{number + HIGH}]
            mov rdi, [{number + LOW}]
            mov r8, [{number + EXPONENT}]
            mov r9, [{number + SIGN}]
        """)

    def store(self, number: int) -> None:
        self.emit(f"""
            mov [{number + HIGH}], rsi
            mov [{number + LOW}], rdi
            mov [{number + EXPONENT}], r8
            mov [{number + SIGN}], r9
        """)

    def load_extended(self, address: str) -> None:
        """Take an 80-bit number, or give up unless it is a normal one."""
        self.emit(f"""
            mov rsi, [{address}]
            movzx r8d, word [{address} + 8]
            xor edi, edi
            mov r9d, r8d
            shr r9d, 15
            and r8d, {EXTENDED.top_exponent}
            lea eax, [r8 - 1]
            cmp eax, {EXTENDED.top_exponent - 1}
            jae .give_up
            test rsi, rsi
            jns .give_up
            sub r8, {_EXTENDED_BIAS}
        """)

    def store_extended(self, address: int) -> None:
        """Round to the nearest 80-bit number. edi becomes 1 if that is away from zero, else 0."""
        self.emit(f"""
            shr rdi, 63
            add rsi, rdi
            adc r8, {_EXTENDED_BIAS}
            bts rsi, 63
            lea rax, [r8 - 1]
            cmp rax, {EXTENDED.top_exponent - 1}
            jae .give_up
            shl r9d, 15
            or r8d, r9d
            mov [{address}], rsi
            mov [{address + 8}], r8d
        """)

    def normalize(self) -> None:
        """Shift the significand until its top bit is set. Zero becomes a very small number."""
        self.emit("""
            test rsi, rsi
            jnz ..high_word
            xchg rsi, rdi
            sub r8, 64
            test rsi, rsi
            jnz ..high_word
            inc esi
            sub r8, 64
            ..high_word:
        """)
        self._normalize_within_word()

    def _normalize_within_word(self) -> None:
        self.emit("""
            bsr rdx, rsi
            mov ecx, edx
            xor ecx, 63
            shrx rax, rdi, rdx
            shr rax, 1
            shlx rsi, rsi, rcx
            or rsi, rax
            shlx rdi, rdi, rcx
            sub r8, rcx
        """)

    def _times(self, high: str, low: str) -> None:
        """rsi:rdi becomes the upper half of its product with two words, less 2 at most."""
        self.emit(f"""
            mov rax, {low}
            mul rsi
            mov rcx, rdx
            mov rax, {high}
            mul rdi
            mov rdi, rdx
            mov rax, {high}
            mul rsi
            add rax, rcx
            adc rdx, 0
            add rdi, rax
            adc rdx, 0
            mov rsi, rdx
        """)

    def multiply(self, number: int) -> None:
        self._times(f"[{number + HIGH}]", f"[{number + LOW}]")
        self.emit(f"add r8, [{number + EXPONENT}]\nxor r9, [{number + SIGN}]")
        self._normalize_within_word()

    def divide(self, number: int) -> None:
        """Unicorn's 128-bit `div` goes bit by bit, so this multiplies by a reciprocal."""
        self.emit(f"""
            mov rcx, [{number + HIGH}]          ; r10: 2 ** 127 / the high word, from below
            mov rbx, rcx
            shr rbx, 32
            inc rbx
            mov rax, -1
            xor edx, edx
            div rbx
            shl rax, 31
            mov r10, rax                        ; to 30 bits
            mul rcx
            not rdx
            lea rax, [rdx + rdx]
            mul r10
            lea r10, [r10 + rdx - 4]            ; to 58 bits

            mov rax, [{number + LOW}]           ; rbx: by how much it is too small, times 2 ** 119
            mul r10
            mov rbx, rdx
            mov rax, rcx
            mul r10
            add rbx, rax
            adc rdx, 0
            shrd rbx, rdx, 8
            not rbx

            mov rax, rdi
            mul r10
            mov rdi, rdx
            mov rax, rsi
            mul r10
            add rdi, rax
            adc rdx, 0
            mov rsi, rdx
            mov rax, rbx
            mul rsi
            shrd rax, rdx, 55
            shr rdx, 55
            add rdi, rax
            adc rsi, rdx
            sub r8, [{number + EXPONENT}]
            inc r8
            xor r9, [{number + SIGN}]
        """)
        self._normalize_within_word()

    def _shift_right(self, high: str, low: str) -> None:
        """Shift two registers right by rcx, however large that is."""
        self.emit(f"""
            cmp rcx, 64
            jb ..within_word
            mov {low}, {high}
            xor {high}, {high}
            cmp rcx, 128
            cmovae {low}, {high}
            ..within_word:
            shrd {low}, {high}, cl
            shrx {high}, {high}, rcx
        """)

    def add(self, number: int, negated: bool = False) -> None:
        self.emit(f"""
            mov rdx, [{number + HIGH}]
            mov rax, [{number + LOW}]
            mov rbx, [{number + EXPONENT}]
            mov r10, [{number + SIGN}]
            xor r10d, {int(negated)}
            cmp rdi, rax                        ; Have the larger magnitude in rsi:rdi.
            mov rcx, rsi
            sbb rcx, rdx
            mov rcx, r8
            sbb rcx, rbx
            jge ..ordered
            xchg rsi, rdx
            xchg rdi, rax
            xchg r8, rbx
            xchg r9, r10
            ..ordered:
            shrd rdi, rsi, 1                    ; room for a carry
            shr rsi, 1
            inc r8
            mov rcx, r8
            sub rcx, rbx
        """)
        self._shift_right("rdx", "rax")
        self.emit("""
            xor r10, r9                         ; Negate the smaller if the signs differ.
            neg r10
            xor rax, r10
            xor rdx, r10
            bt r10, 0
            adc rdi, rax
            adc rsi, rdx
        """)
        self.normalize()

    def series(self, coefficients: Sequence[Fraction], largest: Fraction) -> None:
        """Replace x by the sum of coefficients[n] * x ** n. The magnitude of x is below 1 and at
        most `largest`, and each sum from some n on is positive and below 2."""
        bounds = [each * largest**power for power, each in enumerate(coefficients)]
        first_small, end = (
            next(power for power, bound in enumerate(bounds) if bound < limit)
            for limit in (_SMALL, _NEGLIGIBLE)
        )
        # The small terms are summed in one word, scaled up to fill it.
        scale = int(1 / coefficients[first_small]).bit_length() - 1
        *small, last = (int(each * 2 ** (63 + scale)) for each in coefficients[first_small:end])
        self.emit("mov rcx, r8\nneg rcx")
        self._shift_right("rsi", "rdi")
        self.emit(f"""
            mov r10, rsi                        ; r10:rbx: x in fixed point
            mov rbx, rdi
            neg r9                              ; all ones if it is negative
            mov rax, {last}
        """)
        for coefficient in reversed(small):
            self.emit(f"mul r10\nxor rdx, r9\nmov rax, {coefficient}\nadd rax, rdx")
        self.emit(f"mov rsi, rax\nshr rsi, {scale}\nmov rdi, rax\nshl rdi, {64 - scale}")
        for fraction in reversed(coefficients[:first_small]):
            high, low = divmod(int(fraction * 2**127), 1 << 64)
            self._times("r10", "rbx")
            self.emit(f"""
                xor rdi, r9
                xor rsi, r9
                mov rax, {low}
                mov rdx, {high}
                add rdi, rax
                adc rsi, rdx
            """)
        self.emit("mov r8d, 1\nxor r9d, r9d")
        self._normalize_within_word()
