"""Whole-number arithmetic that both games use."""

import math

ONE = 1024  # in the tables of sines and cosines
SIN = tuple(round(ONE * math.sin(math.radians(degrees))) for degrees in range(360))
COS = tuple(round(ONE * math.cos(math.radians(degrees))) for degrees in range(360))


def toward_zero(dividend: int, divisor: int) -> int:
    """Division as the CPU does it. Python's own rounds down."""
    quotient = abs(dividend) // abs(divisor)
    return quotient if (dividend < 0) == (divisor < 0) else -quotient


def to_nearest(dividend: int, divisor: int) -> int:
    """Division by a positive number, with halves going away from zero."""
    return toward_zero(2 * dividend + (divisor if dividend > 0 else -divisor), 2 * divisor)


def clamp(value: int, low: int, high: int) -> int:
    return max(low, min(high, value))


def lut_mul(value: int, table_value: int) -> int:
    return value * table_value // ONE


def fp_div(dividend: int, divisor: int) -> int:
    return toward_zero(dividend * 256, divisor)
