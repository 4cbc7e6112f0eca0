"""Fixed-point arithmetic and the tables, against Python's own."""

import math
import struct
from fractions import Fraction

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import harness

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def signed(bits):
    return st.integers(-(1 << bits - 1), (1 << bits - 1) - 1)


@pytest.fixture(scope="module")
def lib():
    return harness.load("baremetal", strict=True)


@quick
@given(signed(48), st.integers(-1024, 1024))
@example(-1, 1)
def test_lut_mul_rounds_down(lib, value, factor):
    assert lib.call("lut_mul", value, factor).signed.rax == value * factor // 1024


@quick
@given(signed(55), signed(64).filter(bool))
@example(-1, 3)
@example(1, -3)
def test_fp_div_rounds_toward_zero(lib, dividend, divisor):
    expected = math.trunc(Fraction(dividend * 256, divisor))
    assert lib.call("fp_div", dividend, divisor).signed.rax == expected


@pytest.mark.parametrize("value", [0, 1, -1, 1 << 40, -(1 << 40), (1 << 63) - 1, 1 - (1 << 63)])
def test_abs_val(lib, value):
    assert lib.call("abs_val", value).rax == abs(value)


@quick
@given(st.integers(0, 1 << 62), st.integers(0, 1 << 62))
@example(999_999_999, 1_000_000_000)
def test_elapsed_ns(lib, start, end):
    readings = (struct.pack("<qq", *divmod(time, 10**9)) for time in (start, end))
    assert lib.call("elapsed_ns", *readings).signed.rax == end - start


@pytest.mark.parametrize(("name", "function"), [("sin_table", math.sin), ("cos_table", math.cos)])
def test_every_entry_of_a_table_is_rounded_exactly(lib, name, function):
    lib.call("init_trig")
    expected = [round(1024 * function(math.radians(angle))) for angle in range(360)]
    assert list(lib.array(name, "i64")) == expected
