"""The integer arithmetic that both games use."""

import math

ONE = 1024  # 1.0 in the tables of sines and cosines
SIN = tuple(round(ONE * math.sin(math.radians(degrees))) for degrees in range(360))
COS = tuple(round(ONE * math.cos(math.radians(degrees))) for degrees in range(360))


def toward_zero(dividend: int, divisor: int) -> int:
    """Divide as the CPU does, rounding toward zero. Python's `//` rounds down."""
    quotient = abs(dividend) // abs(divisor)
    return quotient if (dividend < 0) == (divisor < 0) else -quotient


def to_nearest(dividend: int, divisor: int) -> int:
    """Divide by a positive number and round to the nearest, with halves going away from zero."""
    return toward_zero(2 * dividend + (divisor if dividend > 0 else -divisor), 2 * divisor)


def clamp(value: int, low: int, high: int) -> int:
    return max(low, min(high, value))


def lut_mul(value: int, table_value: int) -> int:
    """Multiply by a sine or a cosine from the tables, rounding down."""
    return value * table_value // ONE


def fp_div(dividend: int, divisor: int) -> int:
    """Divide, keeping eight bits of fraction."""
    return toward_zero(dividend * 256, divisor)
