"""The x87's functions beyond the four operations, before rounding.

The transcendental ones give more bits than a register holds. Their lowest bit is always set, to
stand for the endless digits that follow. mpmath is imported only when one of them needs it.
"""

from __future__ import annotations

from typing import Any

from harness.machine.isa.floating.arithmetic import (
    EXTENDED,
    FINITE,
    INFINITE,
    ONE,
    Arithmetic,
    Value,
    from_integer,
)
from harness.machine.isa.floating.words import INEXACT, TOWARD_ZERO, UNDERFLOW, ZERO_DIVIDE

#: What `fld1`, `fldz`, `fldpi` and so on load, by the end of the mnemonic.
CONSTANTS = {
    "1": ONE,
    "z": Value(FINITE, False),
    "pi": Value(FINITE, False, 0xC90FDAA22168C234_C4C6628B80DC1CD1, -126),
    "l2e": Value(FINITE, False, 0xB8AA3B295C17F0BB_BE87FED0691D3E89, -127),
    "l2t": Value(FINITE, False, 0xD49A784BCD1B8AFE_492BF6FF4DAFDB4D, -126),
    "lg2": Value(FINITE, False, 0x9A209A84FBCFF798_8F8959AC0B7C9179, -129),
    "ln2": Value(FINITE, False, 0xB17217F7D1CF79AB_C9E3B39803F2F6AF, -128),
}

#: The x87 reduces angles by this, times 2 ** -65: a right angle to 66 bits. So near a multiple
#: of pi its sine differs from the true one, and ours must too.
RIGHT_ANGLE = CONSTANTS["pi"].significand >> 62

_PRECISION = 128
_LARGEST_SCALE = 1 << 17  # Any larger power of two overflows or underflows just the same.


def scale(arithmetic: Arithmetic, value: Value, power: Value) -> Value:
    """value * 2 ** power, with the power cut to an integer."""
    if nan := arithmetic.propagate(value, power):
        return nan
    if power.kind == INFINITE:
        factor = Value(FINITE if power.negative else INFINITE, False)
        return arithmetic.multiply(value, factor)
    arithmetic.note_denormals(value, power)
    amount = Arithmetic(0).to_integer(power, -_LARGEST_SCALE, _LARGEST_SCALE, TOWARD_ZERO)
    if amount is None:
        amount = -_LARGEST_SCALE if power.negative else _LARGEST_SCALE
    return value._replace(exponent=value.exponent + amount)


def extract(arithmetic: Arithmetic, value: Value) -> tuple[Value, Value]:
    """The exponent and the significand."""
    if nan := arithmetic.propagate(value):
        return nan, nan
    if value.kind == INFINITE:
        return Value(INFINITE, False), value
    if value.is_zero:
        arithmetic.flags |= ZERO_DIVIDE
        return Value(INFINITE, True), value
    arithmetic.note_denormals(value)
    return from_integer(value.scale), value._replace(exponent=value.exponent - value.scale)


def remainder(
    arithmetic: Arithmetic, dividend: Value, divisor: Value, to_nearest: bool
) -> tuple[Value, int | None]:
    """The remainder, and the magnitude of the quotient. Where the exponents differ by 64 or more,
    the x87 does only a part of the work, and there is no quotient yet."""
    if nan := arithmetic.propagate(dividend, divisor):
        return nan, 0
    if dividend.kind == INFINITE or divisor.is_zero:
        return arithmetic.invalid(), 0
    arithmetic.note_denormals(dividend, divisor)
    if divisor.kind == INFINITE or dividend.is_zero:
        return dividend, 0
    gap = dividend.scale - divisor.scale
    left_for_later = gap - (32 + gap % 32) if gap >= 64 else 0
    exponent = min(dividend.exponent, divisor.exponent + left_for_later)
    modulus = divisor.significand << divisor.exponent + left_for_later - exponent
    quotient, rest = divmod(dividend.significand << dividend.exponent - exponent, modulus)
    if left_for_later:
        return Value(FINITE, dividend.negative, rest, exponent), None
    if to_nearest and 2 * rest + quotient % 2 > modulus:
        return Value(FINITE, not dividend.negative, modulus - rest, exponent), quotient + 1
    return Value(FINITE, dividend.negative, rest, exponent), quotient


def _evaluate(function: str, *arguments: Value) -> Value:
    """One of mpmath's functions, where its value is irrational."""
    import mpmath

    context: Any = mpmath.mp
    with context.workprec(_PRECISION):
        signed = ((-x.significand if x.negative else x.significand, x.exponent) for x in arguments)
        result = getattr(context, function)(*map(context.mpf, signed))
    significand, exponent = int(result.man), int(result.exp)
    padding = _PRECISION + 1 - significand.bit_length()
    # For a tiny x the result is x or 1 to all these bits. The true tangent is a little larger than
    # that and the other functions a little smaller, which matters for directed rounding.
    nudge = 1 if function == "tan" else -1
    return Value(FINITE, result < 0, (significand << padding) + nudge, exponent - padding)


def trigonometric(arithmetic: Arithmetic, name: str, angle: Value) -> Value:
    """The "sin", "cos" or "tan" of an angle below 2 ** 63."""
    if nan := arithmetic.propagate(angle):
        return nan
    if angle.kind == INFINITE:
        return arithmetic.invalid()
    if angle.is_zero:
        return ONE if name == "cos" else angle
    arithmetic.note_denormals(angle)
    quadrant, rest = 0, angle._replace(negative=False)
    if angle.scale >= -1:
        whole = angle.significand << angle.exponent + 65
        quadrant = (2 * whole + RIGHT_ANGLE) // (2 * RIGHT_ANGLE)
        rest = from_integer(whole - quadrant * RIGHT_ANGLE)._replace(exponent=-65)
    if name == "cos":
        quadrant += 1  # The cosine is the sine of a right angle more.
    if name == "tan":
        result = _evaluate("cot" if quadrant % 2 else "tan", rest)
        flipped = quadrant % 2 == 1
    else:
        result = _evaluate("cos" if quadrant % 2 else "sin", rest)
        flipped = quadrant % 4 >= 2
    return result.negated() if flipped != (angle.negative and name != "cos") else result


def power_minus_one(arithmetic: Arithmetic, power: Value) -> Value:
    """2 ** power - 1. Beyond -1 and 1 the result is undefined: CPUs give back the operand."""
    if nan := arithmetic.propagate(power):
        return nan
    if power.kind == INFINITE:
        return ONE.negated() if power.negative else power
    if power.is_zero:
        return power
    arithmetic.note_denormals(power)
    arithmetic.flags |= INEXACT
    if power.scale < 0:
        return _evaluate("expm1", Arithmetic(0).multiply(power, CONSTANTS["ln2"]))
    is_minus_one = power.negative and power.scale == 0 and power.significand.bit_count() == 1
    return Value(FINITE, True, 1, -1) if is_minus_one else power


def times_logarithm(arithmetic: Arithmetic, factor: Value, number: Value) -> Value:
    """factor * log2(number)"""
    if nan := arithmetic.propagate(factor, number):
        return nan
    if number.is_zero:
        if factor.kind == FINITE and not factor.is_zero:
            arithmetic.flags |= ZERO_DIVIDE
            return Value(INFINITE, not factor.negative)
        return arithmetic.multiply(factor, Value(INFINITE, True))
    if number.negative:
        return arithmetic.invalid()
    if number.kind == INFINITE:
        return arithmetic.multiply(factor, number)
    exact = Arithmetic(0)
    if number.significand.bit_count() == 1:
        logarithm = from_integer(number.scale)
    else:
        near_one = number.scale in (-1, 0)
        argument = exact.subtract(number, ONE) if near_one else number
        natural = _evaluate("log1p" if near_one else "ln", argument)
        logarithm = exact.multiply(natural, CONSTANTS["l2e"])
    result = arithmetic.multiply(factor, logarithm._replace(denormal=number.denormal))
    if result.kind == FINITE and not result.is_zero:
        arithmetic.flags |= INEXACT  # even where the result is exact, as on real CPUs
        if result.scale <= -EXTENDED.bias:
            arithmetic.flags |= UNDERFLOW
    return result


def times_logarithm_of_one_plus(arithmetic: Arithmetic, factor: Value, number: Value) -> Value:
    """factor * log2(1 + number). The result is undefined unless the number is small."""
    if nan := arithmetic.propagate(factor, number):
        return nan
    if number.is_zero:
        return arithmetic.multiply(factor, number)
    total = Arithmetic(0).add(ONE, number)._replace(denormal=number.denormal)
    return times_logarithm(arithmetic, factor, total)


def arctangent(arithmetic: Arithmetic, y: Value, x: Value) -> Value:
    """The angle of the point (x, y)."""
    if nan := arithmetic.propagate(y, x):
        return nan
    arithmetic.note_denormals(y, x)
    # On an axis or at infinity, the angle is a number of eighths of a circle.
    if y.is_zero or (y.kind == FINITE and x.kind == INFINITE):
        eighths = 4 if x.negative else 0
    elif y.kind == x.kind == INFINITE:
        eighths = 3 if x.negative else 1
    elif y.kind == INFINITE or x.is_zero:
        eighths = 2
    else:
        return _evaluate("atan2", y, x)
    pi = CONSTANTS["pi"]
    return Value(FINITE, y.negative, eighths * pi.significand, pi.exponent - 2)


#: The functions of two operands, by mnemonic. Each takes st1 and st0.
OF_TWO = {"fyl2x": times_logarithm, "fyl2xp1": times_logarithm_of_one_plus, "fpatan": arctangent}
