"""Numbers as text: negative or floating-point where an instruction or a declaration says so."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable
from functools import partial

from harness.machine import iced
from harness.machine.instruction import Instruction
from harness.machine.operands import GENERAL
from harness.machine.registers import signed

#: Gives a value's text, or None if it is best shown in the ordinary way.
Reading = Callable[[int], str | None]

SMALL = 0x10000  # Numbers nearer to 0 than this are shown in decimal.

_SIGNED = re.compile(r"neg|imul|idiv|sar|movsx|cbw|cwd|cdq|cqo|v?cvtt?s[sd]2si|fi[a-z]+")
_BITWISE = re.compile(r"and|or|xor|not|test|sh[lr]|r[co][lr]|bs|bt|movzx|mul|div|crc|p(dep|ext)")
_FLOAT_RESULT = re.compile(r"v?(?!p|mov[auhln]|andn?p|orp|xorp|cmp|shuf|unpck).*([sp])([sd])")
_INTEGER_LANES = re.compile(r"v?p(?:add|sub|hadd|hsub|mull|min|max|abs|sign|sra)[su]*([wdq])")
_LARGEST_SINGLE = 3.4028234e38
_FLOAT_FORMATS = {4: "f", 8: "d"}


def real(size: int, bits: int) -> str | None:
    """A floating-point number of 4, 8 or 10 bytes."""
    if size == 10:
        sign, exponent, digits = bits >> 79 & 1, bits >> 64 & 0x7FFF, bits & (1 << 64) - 1
        if exponent == 0x7FFF:
            return "nan" if digits != 1 << 63 else "-inf" if sign else "inf"
        if exponent and abs(exponent - 16383) > 1022:  # beyond a double
            return None
        return repr(math.ldexp(digits, exponent - 16383 - 63) * (1 - 2 * sign))
    data = (bits % (1 << 8 * size)).to_bytes(size, "little")
    (number,) = struct.unpack(f"<{_FLOAT_FORMATS[size]}", data)
    if size == 4 and abs(number) < _LARGEST_SINGLE:  # the fewest digits that give these bits
        roundings = (float(f"{number:.{digits}g}") for digits in range(1, 10))
        fitting = (each for each in roundings if abs(each) <= _LARGEST_SINGLE)
        number = next((each for each in fitting if struct.pack("<f", each) == data), number)
    return repr(number)


def negative(size: int, lowest: int, bits: int) -> str | None:
    value = signed(bits, 8 * size)
    return str(value) if lowest < value < 0 else None


def lanes(total: int, size: int, is_real: bool, bits: int) -> str:
    """The lowest lane first."""
    parts = [bits >> 8 * offset & (1 << 8 * size) - 1 for offset in range(0, total, size)]
    texts = [real(size, part) if is_real else str(signed(part, 8 * size)) for part in parts]
    return f"[{', '.join(map(str, texts))}]"


def _integer_reading(instruction: Instruction, size: int) -> Reading | None:
    if _SIGNED.match(instruction.mnemonic):
        return partial(negative, size, -(1 << 64))
    if size == 4 and not _BITWISE.match(instruction.mnemonic):
        return partial(negative, size, -SMALL)
    return None


def general_reading(instruction: Instruction, whole: str) -> tuple[str, Reading] | None:
    """The part of a general register that an instruction computes, if that may be negative."""
    named = [each for each in instruction.operands[:1] if getattr(each, "kind", "") == GENERAL]
    for part in (*named, *instruction.registers_read, *instruction.registers_written):
        if getattr(part, "whole", "") == whole and not str(part).endswith("h"):
            reading = _integer_reading(instruction, part.size)
            return (str(part), reading) if reading else None
    return None


def vector_reading(instruction: Instruction, name: str) -> Reading | None:
    total, mnemonic = 32 if name[0] == "y" else 16, instruction.mnemonic
    if name == "st0":
        return partial(real, 10)
    if match := _FLOAT_RESULT.fullmatch(mnemonic):
        size = 4 if match[2] == "s" else 8
        return partial(real, size) if match[1] == "s" else partial(lanes, total, size, True)
    if match := _INTEGER_LANES.fullmatch(mnemonic):
        return partial(lanes, total, {"w": 2, "d": 4, "q": 8}[match[1]], False)
    return None


def memory_reading(instruction: Instruction, size: int) -> Reading | None:
    if instruction.memory is None or instruction.memory.size != size:
        return None
    kind = iced.names("MemorySize")[instruction.raw.memory_size]
    if kind in ("FLOAT32", "FLOAT64", "FLOAT80"):
        return partial(real, size)
    if kind.endswith(("_FLOAT32", "_FLOAT64")) and _FLOAT_RESULT.fullmatch(instruction.mnemonic):
        return partial(lanes, size, int(kind[-2:]) // 8, True)
    return _integer_reading(instruction, size) if size <= 8 else None


def declared_reading(element: int, is_real: bool, size: int) -> Reading | None:
    """For an access to a variable with elements of this size. As in `program[name]`, integers are
    signed unless they are bytes."""
    if size == element:
        return (
            partial(real, size)
            if is_real
            else partial(negative, size, -SMALL)
            if size > 1
            else None
        )
    if element > 1 and size >= 16:
        return partial(lanes, size, element, is_real)
    return None
