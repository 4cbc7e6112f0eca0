"""Comparisons of the routines of asm/lib: arithmetic, numbers as text, strings and checksums."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator

from harness.check.comparison import Comparisons, Trial
from harness.model import maths

comparisons = Comparisons("baremetal")

SECOND = 10**9


def numbers(trial: Trial, bits: int, usual: int) -> Iterator[int]:
    """Signed numbers under 2**bits: those beside each power of two, then random ones."""
    for power in range(bits):
        yield from (sign * (2**power + off) for sign in (1, -1) for off in (-1, 0, 1))
    for _ in trial.rounds(usual):
        yield any_size(trial, bits)


def any_size(trial: Trial, bits: int) -> int:
    """A signed number under 2**bits, in which each count of bits is as likely as any other."""
    return trial.random.choice((1, -1)) * trial.random.getrandbits(trial.random.randint(1, bits))


def decimals(trial: Trial) -> Iterator[int]:
    """Unsigned numbers: the small ones, those where the count of digits changes, and random."""
    yield from range(1100)
    yield from (10**power + off for power in range(20) for off in (-1, 0))
    yield from map(abs, numbers(trial, 64, 300))
    yield 2**64 - 1


@comparisons.of("init_trig", "both tables, whole")
def init_trig(trial: Trial) -> None:
    trial.program.call("init_trig")
    sines, cosines = (list(trial.program.array(name, "i64")) for name in ("sin_table", "cos_table"))
    for angle in range(360):
        trial.expect(
            {"sin_table": sines[angle], "cos_table": cosines[angle]},
            {"sin_table": maths.SIN[angle], "cos_table": maths.COS[angle]},
            angle=angle,
        )


@comparisons.of("lut_mul", "every table value; edges and random to 53 bits")
def lut_mul(trial: Trial) -> None:
    pairs = [(any_size(trial, 14), factor) for factor in range(-maths.ONE, maths.ONE + 1)]
    pairs += [(value, trial.random.choice(maths.SIN)) for value in numbers(trial, 53, 500)]
    for value, factor in pairs:
        product = trial.program.call("lut_mul", value, factor).signed.rax
        trial.expect(product, maths.lut_mul(value, factor), rdi=value, rsi=factor)


@comparisons.of("fp_div", "edges and random to 55 bits, either sign")
def fp_div(trial: Trial) -> None:
    for dividend in numbers(trial, 55, 1500):
        divisor = any_size(trial, 55) or 1
        quotient = trial.program.call("fp_div", dividend, divisor).signed.rax
        trial.expect(quotient, maths.fp_div(dividend, divisor), rdi=dividend, rsi=divisor)


@comparisons.of("abs_val", "edges and random to 63 bits")
def abs_val(trial: Trial) -> None:
    for value in numbers(trial, 63, 300):
        trial.expect(trial.program.call("abs_val", value).rax, abs(value), rdi=value)


@comparisons.of("elapsed_ns", "random times, with and without a borrow")
def elapsed_ns(trial: Trial) -> None:
    for _ in trial.rounds(500):
        start, elapsed = abs(any_size(trial, 61)), abs(any_size(trial, 61))
        times = [divmod(time, SECOND) for time in (start, start + elapsed)]
        result = trial.program.call("elapsed_ns", *(struct.pack("<2q", *time) for time in times))
        trial.expect(result.rax, elapsed, start=times[0], end=times[1])


def _expect_digits(trial: Trial, routine: str, digits: str, **registers: int) -> None:
    text = bytearray(len(digits))
    result = trial.program.call(routine, text, **registers)
    trial.expect(
        (text.decode("latin-1"), result.rax, result.rdi - result.address_of(text)),
        (digits, len(digits), len(digits)),
        **registers,
    )


@comparisons.of("int_to_ascii", "0 to 1,099, each change of length, random")
def int_to_ascii(trial: Trial) -> None:
    for value in decimals(trial):
        _expect_digits(trial, "int_to_ascii", str(value), rax=value)


@comparisons.of("int_to_padded", "as for int_to_ascii, at random widths")
def int_to_padded(trial: Trial) -> None:
    for value in decimals(trial):
        width = trial.random.randint(1, 22)
        _expect_digits(trial, "int_to_padded", str(value).zfill(width), rax=value, esi=width)


@comparisons.of("hex_append", "edges and random to 64 bits")
def hex_append(trial: Trial) -> None:
    for value in map(abs, numbers(trial, 64, 100)):
        digits = f"{value:x}\0".encode()
        text = bytearray(b"?" * len(digits))
        end = trial.program.call("hex_append", text, value)
        trial.expect((text, end.rdi - end.address_of(text)), (digits, len(digits) - 1), rsi=value)


@comparisons.of("colour_mix", "every share, of random colours")
def colour_mix(trial: Trial) -> None:
    for share in range(257):
        one, other = trial.random.randbytes(3), trial.random.randbytes(3)
        mixed = bytes(a + (b - a) * share // 256 for a, b in zip(one, other, strict=True))
        result = trial.program.call("colour_mix", int.from_bytes(one), int.from_bytes(other), share)
        trial.expect(result.eax, int.from_bytes(mixed), one=one, other=other, share=share)


def _strings(trial: Trial) -> Iterator[tuple[bytes, bytes]]:
    """Pairs of short strings, which are often equal, or of which one begins the other."""
    for _ in trial.rounds(300):
        one = bytes(trial.random.choices(b"ab\xff", k=trial.random.randrange(20)))
        yield one, trial.random.choice((one, one[:-1], one + b"a", one[::-1]))


@comparisons.of("string_length", "short strings")
def string_length(trial: Trial) -> None:
    for text, _ in _strings(trial):
        trial.expect(trial.program.call("string_length", text + b"\0").rax, len(text), text=text)


@comparisons.of("string_equal", "equal, unequal, and one the start of the other")
def string_equal(trial: Trial) -> None:
    for one, other in _strings(trial):
        same = trial.program.call("string_equal", one + b"\0", other + b"\0").eax
        trial.expect(same, one == other, one=one, other=other)


@comparisons.of("string_append", "short strings")
def string_append(trial: Trial) -> None:
    for text, _ in _strings(trial):
        copy = bytearray(b"?" * (len(text) + 1))
        end = trial.program.call("string_append", copy, text + b"\0")
        trial.expect((copy, end.rdi - end.address_of(copy)), (text + b"\0", len(text)), text=text)


@comparisons.of("checksum", "random bytes, against zlib's CRC-32")
def checksum(trial: Trial) -> None:
    for length in trial.rounds(60):
        data = trial.random.randbytes(length)
        summed = trial.program.call("checksum", rsi=data + b"\0", edx=length).eax
        trial.expect(summed, zlib.crc32(data), data=data)
