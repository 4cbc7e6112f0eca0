"""Chooses how to show a value: as a negative or floating-point number, or in lanes, where the
instruction or the variable's declaration shows that it is one."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable
from functools import partial

from harness.explain.lanes import Lanes, lanes_of
from harness.machine import iced
from harness.machine.instruction import Instruction
from harness.machine.operands import GENERAL, Register
from harness.machine.registers import signed

#: One way to read a value's bits. It returns the text, or None if the ordinary way is better.
Reading = Callable[[int], str | None]

SMALL = 0x10000  # Numbers nearer to 0 than this are shown in decimal.
X87_BYTES = 10
VECTOR_BYTES = (16, 32)

# Mnemonics whose results are signed integers, and those whose results are bits or unsigned.
_SIGNED = re.compile(r"neg|imul|idiv|sar|movsx|cbw|cwd|cdq|cqo|v?cvtt?s[sd]2si|fi[a-z]+")
_BITWISE = re.compile(r"and|or|xor|not|test|sh[lr]|r[co][lr]|bs|bt|movzx|mul|div|crc|p(dep|ext)")
_HIGH_BYTES = ("ah", "bh", "ch", "dh")

_LARGEST_SINGLE = 3.4028234e38
_X87_BIAS, _X87_INFINITE_EXPONENT = 16383, 0x7FFF
_LARGEST_DOUBLE_EXPONENT = 1022


def real(size: int, bits: int) -> str | None:
    """The text of a floating-point number of 4, 8 or 10 bytes. None if no double can hold it."""
    if size == X87_BYTES:
        return _extended(bits)
    data = (bits % (1 << (8 * size))).to_bytes(size, "little")
    if size == 4:
        return repr(_shortest_single(data))
    return repr(struct.unpack("<d", data)[0])


def _extended(bits: int) -> str | None:
    """The x87's format: a sign bit, 15 bits of exponent, and 64 bits of significand."""
    sign_and_exponent, significand = divmod(bits % (1 << 80), 1 << 64)
    is_negative, exponent = divmod(sign_and_exponent, 1 << 15)
    if exponent == _X87_INFINITE_EXPONENT:
        if significand != 1 << 63:
            return "nan"
        return "-inf" if is_negative else "inf"
    if exponent and abs(exponent - _X87_BIAS) > _LARGEST_DOUBLE_EXPONENT:
        return None
    magnitude = math.ldexp(significand, exponent - _X87_BIAS - 63)
    return repr(-magnitude if is_negative else magnitude)


def _shortest_single(data: bytes) -> float:
    """The number with the fewest digits that has these bits: 0.1, and not 0.10000000149."""
    number: float = struct.unpack("<f", data)[0]
    if abs(number) < _LARGEST_SINGLE:
        for digits in range(1, 10):
            rounded = float(f"{number:.{digits}g}")
            if abs(rounded) <= _LARGEST_SINGLE and struct.pack("<f", rounded) == data:
                return rounded
    return number


def _negative(bits: int, *, size: int, above: int) -> str | None:
    """The text of a signed integer, if it is negative but greater than `above`."""
    value = signed(bits, 8 * size)
    return str(value) if above < value < 0 else None


def _vector(bits: int, *, size: int, lanes: Lanes | None) -> str:
    """A vector of `size` bytes as a list of its lanes, the lowest first.

    If the lanes are not known, it is a list of doublewords, with the large ones in hex.
    """
    if lanes is None and bits == 0:
        return "0"
    lane, is_real, is_scalar = lanes or Lanes(4)
    parts = [(bits >> (8 * offset)) % (1 << (8 * lane)) for offset in range(0, size, lane)]

    def text(part: int) -> str:
        if is_real:
            return str(real(lane, part))
        number = signed(part, 8 * lane) if lane > 1 else part
        may_be_bits = lanes is None or is_scalar
        return hex(part) if may_be_bits and abs(number) >= SMALL else str(number)

    return text(parts[0]) if is_scalar else f"[{', '.join(map(text, parts))}]"


def lanes_reading(size: int, lanes: Lanes | None) -> Reading:
    """The reading for a vector of `size` bytes."""
    return partial(_vector, size=size, lanes=lanes)


def _integer_reading(instruction: Instruction, size: int) -> Reading | None:
    if _SIGNED.match(instruction.mnemonic):
        return partial(_negative, size=size, above=-(1 << 64))
    if size == 4 and not _BITWISE.match(instruction.mnemonic):
        return partial(_negative, size=size, above=-SMALL)
    return None


def general_reading(instruction: Instruction, whole: str) -> tuple[str, Reading] | None:
    """If an instruction may leave a negative number in a part of the general register `whole`:
    that part's name, and the reading."""
    destinations = [
        operand
        for operand in instruction.operands[:1]
        if isinstance(operand, Register) and operand.kind == GENERAL
    ]
    for part in (*destinations, *instruction.registers_read, *instruction.registers_written):
        if part.whole == whole and part.name not in _HIGH_BYTES:
            reading = _integer_reading(instruction, part.size)
            return (part.name, reading) if reading else None
    return None


def vector_reading(instruction: Instruction, name: str) -> Reading:
    """The reading for st0, or for the xmm or ymm register that an instruction has written."""
    if name == "st0":
        return partial(real, X87_BYTES)
    size = 32 if name.startswith("ymm") else 16
    return lanes_reading(size, lanes_of(instruction, written=True))


def memory_reading(instruction: Instruction, size: int) -> Reading | None:
    """The reading for an access of `size` bytes, going by the instruction."""
    if instruction.memory is None or instruction.memory.size != size:
        return None
    kind = iced.names("MemorySize")[instruction.raw.memory_size]
    if kind in ("FLOAT32", "FLOAT64", "FLOAT80"):
        return partial(real, size)
    if size <= 8:
        return _integer_reading(instruction, size)
    lanes = lanes_of(instruction, written=any(each.writes for each in instruction.accesses))
    return lanes_reading(size, lanes) if lanes and size in VECTOR_BYTES else None


def declared_reading(element: int, is_real: bool, size: int) -> Reading | None:
    """The reading for an access of `size` bytes to a variable whose elements have `element` bytes.

    As in `program[name]`, integers are signed unless they are bytes.
    """
    if size == element and is_real:
        return partial(real, size)
    if size == element and size > 1:
        return partial(_negative, size=size, above=-SMALL)
    if 0 < element <= 8 and size in VECTOR_BYTES:
        return lanes_reading(size, Lanes(element, is_real))
    return None
