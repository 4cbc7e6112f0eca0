"""IEEE 754 arithmetic as x86 does it, on Python's integers.

An operation has three steps: `read` unpacks the operands, a method such as `add` gives the exact
result, and `write` rounds it to a format. Each step notes the exceptions that it meets.
"""

from __future__ import annotations

from collections.abc import Callable
from math import isqrt
from typing import NamedTuple

from harness.machine.isa.floating.words import (
    DENORMAL,
    DOWN,
    EXCEPTIONS,
    INEXACT,
    INVALID,
    NEAREST,
    OVERFLOW,
    UNDERFLOW,
    UP,
    ZERO_DIVIDE,
)

# Kinds of value. UNSUPPORTED is an 80-bit pattern whose integer bit contradicts its exponent.
FINITE, INFINITE, NAN, UNSUPPORTED = range(4)
# Outcomes of a comparison.
LESS, EQUAL, GREATER, UNORDERED = range(4)
RFLAGS_OF_ORDER = (0x01, 0x40, 0x00, 0x45)  # as `comisd` and `fcomi` set CF, ZF and PF

INTEGER_BIT, QUIET_BIT = 1 << 63, 1 << 62
_GUARD_BITS = 70  # a quotient or a root has this many bits, which is more than any format keeps
_WRAPPED_EXPONENT = 24576  # how far the x87 moves a result that overflows or underflows unmasked


class Value(NamedTuple):
    """A finite value is significand * 2 ** exponent. A NaN has its payload as 80 bits hold it."""

    kind: int
    negative: bool
    significand: int = 0
    exponent: int = 0
    denormal: bool = False  # in the format that it was read from

    @property
    def is_zero(self) -> bool:
        return self.kind == FINITE and not self.significand

    @property
    def is_signaling(self) -> bool:
        return self.kind == NAN and not self.significand & QUIET_BIT

    @property
    def scale(self) -> int:
        """The exponent of the highest set bit."""
        return self.exponent + self.significand.bit_length() - 1

    def negated(self) -> Value:
        """A NaN keeps its sign, as it does when it is subtracted."""
        return self if self.kind == NAN else self._replace(negative=not self.negative)


DEFAULT_NAN = Value(NAN, True, INTEGER_BIT | QUIET_BIT)
ZERO, ONE = Value(FINITE, False), Value(FINITE, False, 1)


def from_integer(number: int) -> Value:
    return Value(FINITE, number < 0, abs(number))


class Format:
    """A layout of sign, exponent and significand in bits."""

    def __init__(self, bits: int, exponent_bits: int, precision: int) -> None:
        self.bits = bits
        self.size = bits // 8
        self.precision = precision  # with the integer bit
        self.exponent_at = bits - 1 - exponent_bits
        self.top_exponent = (1 << exponent_bits) - 1  # that of infinities and NaNs
        self.bias = self.top_exponent >> 1

    def pack(self, negative: bool, exponent: int, significand: int) -> int:
        """The bits of a number. Only the 80-bit format stores the significand's integer bit."""
        stored = significand & (1 << self.exponent_at) - 1
        return negative << self.bits - 1 | exponent << self.exponent_at | stored

    def unpack(self, bits: int) -> Value:
        negative = bool(bits >> self.bits - 1 & 1)
        exponent = bits >> self.exponent_at & self.top_exponent
        significand = bits & (1 << self.exponent_at) - 1
        fraction_bits = self.precision - 1
        if not exponent:
            lowest = 1 - self.bias - fraction_bits
            return Value(FINITE, negative, significand, lowest, significand != 0)
        if self is not EXTENDED:
            significand |= 1 << fraction_bits
        elif not significand & INTEGER_BIT:
            return Value(UNSUPPORTED, negative)
        if exponent != self.top_exponent:
            return Value(FINITE, negative, significand, exponent - self.bias - fraction_bits)
        if significand == 1 << fraction_bits:
            return Value(INFINITE, negative)
        return Value(NAN, negative, significand << 64 - self.precision)


HALF, SINGLE, DOUBLE = Format(16, 5, 11), Format(32, 8, 24), Format(64, 11, 53)
EXTENDED = Format(80, 15, 64)


class Arithmetic:
    """The settings under which one instruction computes, and the exceptions that it has met."""

    def __init__(self, rounding: int, unmasked: int = 0) -> None:
        self.rounding = rounding
        self.unmasked = unmasked
        self.flush_to_zero = False
        self.denormals_are_zero = False
        self.flags = 0
        self.rounded_up = False  # whether the last rounding made the magnitude larger

    # Operands

    def read(self, format: Format, bits: int) -> Value:
        value = format.unpack(bits)
        if value.denormal and self.denormals_are_zero:
            return Value(FINITE, value.negative)
        return value

    def invalid(self) -> Value:
        self.flags |= INVALID
        return DEFAULT_NAN

    def propagate(self, *operands: Value) -> Value | None:
        """The result if an operand is not a number, else None."""
        nans = [value for value in operands if value.kind >= NAN]
        if not nans:
            return None
        if any(value.kind == UNSUPPORTED for value in nans):
            return self.invalid()
        if any(value.is_signaling for value in nans):
            self.flags |= INVALID
        kept = self.choose_nan(nans)
        return kept._replace(significand=kept.significand | QUIET_BIT)

    def choose_nan(self, nans: list[Value]) -> Value:
        return nans[0]

    def note_denormals(self, *operands: Value) -> None:
        """Raise the denormal-operand flag, but only if it is unmasked. Unicorn never raises it,
        and the flag must not depend on whether Unicorn or this model did the arithmetic."""
        if self.unmasked & DENORMAL and any(value.denormal for value in operands):
            self.flags |= DENORMAL

    # Exact results

    def add(self, a: Value, b: Value) -> Value:
        if nan := self.propagate(a, b):
            return nan
        if a.kind == b.kind == INFINITE and a.negative != b.negative:
            return self.invalid()
        self.note_denormals(a, b)
        if INFINITE in (a.kind, b.kind):
            return a if a.kind == INFINITE else b
        total, exponent = _signed_sum(a, b)
        if total:
            return Value(FINITE, total < 0, abs(total), exponent)
        return Value(FINITE, a.negative if a.negative == b.negative else self.rounding == DOWN)

    def subtract(self, a: Value, b: Value) -> Value:
        return self.add(a, b.negated())

    def multiply(self, a: Value, b: Value) -> Value:
        if nan := self.propagate(a, b):
            return nan
        negative = a.negative != b.negative
        infinite = INFINITE in (a.kind, b.kind)
        if infinite and (a.is_zero or b.is_zero):
            return self.invalid()
        self.note_denormals(a, b)
        if infinite:
            return Value(INFINITE, negative)
        return Value(FINITE, negative, a.significand * b.significand, a.exponent + b.exponent)

    def multiply_add(self, a: Value, b: Value, c: Value) -> Value:
        if nan := self.propagate(a, b, c):
            return nan
        before = self.flags
        result = self.add(self.multiply(a, b), c)
        if result.kind == NAN:  # An invalid operation hides a denormal operand.
            self.flags = before | INVALID
        return result

    def divide(self, a: Value, b: Value) -> Value:
        if nan := self.propagate(a, b):
            return nan
        negative = a.negative != b.negative
        if a.kind == b.kind == INFINITE or (a.is_zero and b.is_zero):
            return self.invalid()
        if b.is_zero and a.kind == FINITE:
            self.flags |= ZERO_DIVIDE
            return Value(INFINITE, negative)
        self.note_denormals(a, b)
        if INFINITE in (a.kind, b.kind):
            return Value(a.kind, negative)
        shift = _GUARD_BITS + b.significand.bit_length()
        quotient, rest = divmod(a.significand << shift, b.significand)
        return Value(FINITE, negative, quotient | bool(rest), a.exponent - b.exponent - shift)

    def square_root(self, a: Value) -> Value:
        if nan := self.propagate(a):
            return nan
        if a.negative and not a.is_zero:
            return self.invalid()
        self.note_denormals(a)
        if a.kind == INFINITE:
            return a
        shift = 2 * _GUARD_BITS + a.exponent % 2
        square = a.significand << shift
        root = isqrt(square)
        return Value(FINITE, a.negative, root | (root * root != square), (a.exponent - shift) // 2)

    def convert(self, a: Value) -> Value:
        """The operand of a conversion to another floating-point format."""
        self.note_denormals(a)
        return self.propagate(a) or a

    def compare(self, a: Value, b: Value, quiet: bool) -> int:
        """A quiet comparison lets quiet NaNs pass without the invalid exception."""
        if self.propagate(a, b):
            if not quiet:
                self.flags |= INVALID
            return UNORDERED
        self.note_denormals(a, b)
        if INFINITE in (a.kind, b.kind):
            difference = _infinite_side(a) - _infinite_side(b)
        else:
            difference, _ = _signed_sum(a, b.negated())
        if difference == 0:
            return EQUAL
        return LESS if difference < 0 else GREATER

    # Rounding

    def round_to_whole(self, a: Value, rounding: int) -> Value:
        if nan := self.propagate(a):
            return nan
        if a.kind == INFINITE or a.exponent >= 0:
            return a
        whole, inexact = self._shorten(a, -a.exponent, rounding)
        if inexact:
            self.flags |= INEXACT
        return Value(FINITE, a.negative, whole)

    def to_integer(self, a: Value, low: int, high: int, rounding: int) -> int | None:
        """The rounded value, or None if it is not from `low` to `high`."""
        before = self.flags
        if a.kind == FINITE and a.scale < 64:
            whole = self.round_to_whole(a, rounding)
            magnitude = whole.significand << whole.exponent
            number = -magnitude if a.negative else magnitude
            if low <= number <= high:
                return number
        self.flags, self.rounded_up = before | INVALID, False
        return None

    def write(self, format: Format, value: Value, precision: int = 0) -> int:
        """The value's bits. The x87 may ask for less precision than its format has."""
        negative, integer_bit = value.negative, 1 << format.precision - 1
        if value.kind == NAN:
            payload = value.significand >> 64 - format.precision
            return format.pack(negative, format.top_exponent, payload)
        if value.kind == INFINITE:
            return format.pack(negative, format.top_exponent, integer_bit)
        if not value.significand:
            return format.pack(negative, 0, 0)

        precision = precision or format.precision
        excess = value.significand.bit_length() - precision
        rounded, inexact = self._shorten(value, excess, self.rounding)
        carry = rounded >> precision
        exponent = value.scale + carry + format.bias
        if not 0 < exponent < format.top_exponent:
            exception = OVERFLOW if exponent > 0 else UNDERFLOW
            if not self.unmasked & exception:
                masked_result = self._overflow if exception == OVERFLOW else self._underflow
                return masked_result(format, value, precision)
            # With the exception unmasked, the x87 keeps the result with its exponent wrapped.
            exponent += -_WRAPPED_EXPONENT if exception == OVERFLOW else _WRAPPED_EXPONENT
            self.flags |= exception
            if format is EXTENDED and not 0 < exponent < format.top_exponent:
                self.flags |= INEXACT
                self.rounded_up = exception == OVERFLOW
                limit = Value(INFINITE if exception == OVERFLOW else FINITE, negative)
                return self.write(format, limit)
            exponent &= format.top_exponent  # Only the x87's registers take such a result.
        if inexact:
            self.flags |= INEXACT
        return format.pack(negative, exponent, rounded >> carry << format.precision - precision)

    def _overflow(self, format: Format, value: Value, precision: int) -> int:
        self.flags |= OVERFLOW | INEXACT
        self.rounded_up = self.rounding in (NEAREST, DOWN if value.negative else UP)
        if self.rounded_up:
            return self.write(format, Value(INFINITE, value.negative))
        largest = (1 << precision) - 1 << format.precision - precision
        return format.pack(value.negative, format.top_exponent - 1, largest)

    def _underflow(self, format: Format, value: Value, precision: int) -> int:
        if self.flush_to_zero:
            self.flags |= UNDERFLOW | INEXACT
            return format.pack(value.negative, 0, 0)
        lowest = 2 - format.bias - precision
        rounded, inexact = self._shorten(value, lowest - value.exponent, self.rounding)
        if inexact:
            self.flags |= UNDERFLOW | INEXACT
        exponent = rounded >> precision - 1  # 1 if it was rounded up to a normal number
        return format.pack(value.negative, exponent, rounded << format.precision - precision)

    def _shorten(self, value: Value, bits: int, rounding: int) -> tuple[int, bool]:
        """The significand rounded to be `bits` shorter, and whether that lost anything."""
        self.rounded_up = False
        if bits <= 0:
            return value.significand << -bits, False
        bits = min(bits, value.significand.bit_length() + 1)
        kept, lost = value.significand >> bits, value.significand & (1 << bits) - 1
        if rounding == NEAREST:
            self.rounded_up = lost + (kept & 1) > 1 << bits - 1
        elif lost:
            self.rounded_up = rounding == (DOWN if value.negative else UP)
        return kept + self.rounded_up, lost != 0


class X87Arithmetic(Arithmetic):
    """Arithmetic under an x87 control word."""

    def __init__(self, control: int) -> None:
        super().__init__(control >> 10 & 3, ~control & EXCEPTIONS)
        #: Of sums, differences, products, quotients and square roots.
        self.precision = (24, 64, 53, 64)[control >> 8 & 3]

    def choose_nan(self, nans: list[Value]) -> Value:
        return max(nans, key=lambda nan: (nan.significand, not nan.negative))


#: The basic operations, by the names that they have in mnemonics. An `r` reverses the operands.
OPERATIONS: dict[str, Callable[[Arithmetic, Value, Value], Value]] = {
    "add": Arithmetic.add,
    "mul": Arithmetic.multiply,
    "sub": Arithmetic.subtract,
    "subr": lambda arithmetic, a, b: arithmetic.subtract(b, a),
    "div": Arithmetic.divide,
    "divr": lambda arithmetic, a, b: arithmetic.divide(b, a),
}


def _infinite_side(value: Value) -> int:
    """-1 for minus infinity, 1 for plus infinity, and 0 for any finite value."""
    if value.kind != INFINITE:
        return 0
    return -1 if value.negative else 1


def _signed_sum(a: Value, b: Value) -> tuple[int, int]:
    """The sum of two finite values, as a signed significand and its exponent."""
    exponent = min(a.exponent, b.exponent)
    first, second = a.significand << a.exponent - exponent, b.significand << b.exponent - exponent
    return (-first if a.negative else first) + (-second if b.negative else second), exponent
