"""A value of the program, such as a register or a variable, and the ways to write it out."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from harness.binary.declarations import Shape
from harness.binary.elf import Image
from harness.binary.symbols import Symbol
from harness.explain.numbers import real
from harness.machine.memory import Memory
from harness.machine.operands import register

STYLES = ("auto", "hex", "signed", "unsigned", "text", "float", "binary")
X87_BYTES = 10
LARGEST_DECIMAL = 10**13  # Beyond this, a register more likely holds an address or bits.
NEAR_RSP = 1 << 16
SHOWN_ELEMENTS = 64
SHOWN_CHARACTERS = 120

_ESCAPES = {0: "\\0", 9: "\\t", 10: "\\n", 13: "\\r", 27: "\\e", 34: '\\"', 92: "\\\\"}
_TEXT = re.compile(rb"[\t\n\r\x1b -~][\0\t\n\r\x1b -~]*")
_ZERO_ENDED_TEXT = re.compile(rb"[\t\n\r\x1b -~]{2,}(?=\0|\Z)")


class Field(NamedTuple):
    name: str
    offset: int
    shape: Shape


class Value(NamedTuple):
    """Some bytes and their shape. A computed number has neither an address nor a register."""

    name: str
    data: bytes
    element: int  # the bytes in each of its numbers
    real: bool = False  # floating point
    address: int | None = None
    register: str | None = None  # or a flag
    offset: int = 0  # of a lane, in its register
    unread: int = 0  # the bytes of a large variable that come after `data`
    fields: tuple[Field, ...] = ()  # if it is a struc

    @property
    def size(self) -> int:
        return len(self.data) + self.unread

    @property
    def length(self) -> int:
        return len(self.data) // self.element

    @property
    def bits(self) -> int:
        return int.from_bytes(self.data, "little")

    @property
    def number(self) -> int | float:
        """The first element. As in `program[name]`, a byte is unsigned and the rest are signed."""
        data = self.data[: self.element]
        if self.real:
            return float(real(self.element, int.from_bytes(data, "little")) or "nan")
        return int.from_bytes(data, "little", signed=self.element > 1)

    def overlaps(self, other: Value) -> bool:
        if self.address is not None and other.address is not None:
            return -other.size < other.address - self.address < self.size
        names = self.register, other.register
        return None not in names and len({register(str(name)).whole for name in names}) == 1

    def part(self, index: int) -> Value:
        """One element. That of a vector keeps the name of its register."""
        start = index * self.element
        return self._replace(
            name=f"{self.name}[{index}]",
            data=self.data[start : start + self.element],
            address=None if self.address is None else self.address + start,
            offset=self.offset + start,
            unread=0,
            fields=(),
        )

    def members(self) -> dict[str, Value]:
        """The fields of a struc."""
        return {
            name: Value(
                f"{self.name}.{name}",
                self.data[at : at + shape.size],
                shape.element,
                shape.real,
                (self.address or 0) + at,
            )
            for name, at, shape in self.fields
        }


class Format(NamedTuple):
    style: str = "auto"
    lane: int = 0  # the bytes in each element; 0 leaves them as they were declared

    def apply(self, value: Value) -> Value:
        """The value, cut into the elements that this format shows."""
        lane = self.lane if 0 < self.lane <= len(value.data) else value.element
        is_real = value.real and lane == value.element and self.style == "auto"
        if self.style == "float":
            lane = lane if lane in (4, 8, X87_BYTES) else 4
            is_real = lane <= len(value.data)
        return value._replace(element=min(lane, len(value.data)) or 1, real=is_real)


AUTO = Format()


def computed(name: str, number: int | float) -> Value:
    if isinstance(number, float):
        return Value(name, struct.pack("<d", number), 8, real=True)
    return Value(name, (number % (1 << 64)).to_bytes(8, "little"), 8)


def from_float(number: float, size: int) -> bytes:
    """Raises OverflowError if it does not fit."""
    if size != X87_BYTES:
        return struct.pack("<f" if size == 4 else "<d", number)
    sign = 0x8000 if math.copysign(1, number) < 0 else 0
    if not math.isfinite(number):
        return struct.pack("<QH", 3 << 62 if math.isnan(number) else 1 << 63, sign | 0x7FFF)
    fraction, exponent = math.frexp(abs(number))
    return struct.pack("<QH", int(fraction * 2**64), sign | (exponent + 16382 if number else 0))


def quoted(data: bytes) -> str:
    """Bytes as text that no terminal acts on."""
    characters = (
        _ESCAPES.get(byte) or (chr(byte) if 32 <= byte < 127 else f"\\x{byte:02x}")
        for byte in data[:SHOWN_CHARACTERS]
    )
    return '"' + "".join(characters) + ('"…' if len(data) > SHOWN_CHARACTERS else '"')


class Formatter:
    """Writes out values as they are at one moment, since a pointer's name depends on rsp."""

    def __init__(self, image: Image, memory: Memory, rsp: int, buffers: Sequence[Symbol]) -> None:
        self._buffers = buffers
        self._symbols, self._memory, self._rsp = image.symbols, memory, rsp

    def address(self, address: int) -> str | None:
        """`name+offset` or `rsp+offset`, if the address has such a name."""
        if address < NEAR_RSP:
            return None
        for name, start, _, end, *_ in self._buffers:
            if start <= address <= end:
                return f"{name}+{address - start}" if address > start else name
        if self._symbols.around(address):
            return self._symbols.label(address)
        if (last := self._symbols.around(address - 1)) and not last.code:  # just past its end
            return f"{last.name}+{address - last.address}"
        offset = address - self._rsp
        if abs(offset) < NEAR_RSP and self._memory.region(address):
            return f"rsp{offset:+}" if offset else "rsp"
        return None

    def place(self, address: int) -> str:
        return self.address(address) or hex(address)

    def is_text(self, value: Value, form: Format = AUTO) -> bool:
        if form != AUTO:
            return form.style == "text"
        is_bytes = value.element == 1 and value.length > 1 and value.address is not None
        return is_bytes and bool(_TEXT.fullmatch(value.data[: 4 * SHOWN_CHARACTERS]))

    def text(self, value: Value, form: Format = AUTO) -> str:
        """All of a value, on one line."""
        if value.fields:
            members = value.members().items()
            return (
                "{" + "; ".join(f"{name}={self.text(each, form)}" for name, each in members) + "}"
            )
        if self.is_text(value, form):
            text = value.data.rstrip(b"\0")
            zeros = len(value.data) - len(text)
            if value.address is None or not zeros:
                return quoted(text)
            return quoted(text) + (", 0" if zeros == 1 else f", 0 ×{zeros}")
        value = form.apply(value)
        shown = range(min(value.length, SHOWN_ELEMENTS))
        return ", ".join(self.element(value, index, form.style) for index in shown) + (
            ", …" if value.length > SHOWN_ELEMENTS else ""
        )

    def element(self, value: Value, index: int, style: str = "auto") -> str:
        part = value.part(index) if value.length > 1 else value
        match style:
            case "hex":
                return hex(part.bits)
            case "binary":
                return f"0b{part.bits:_b}"
            case "signed" | "unsigned":
                return str(int.from_bytes(part.data, "little", signed=style == "signed"))
            case "text":
                return quoted(part.data)
        if part.real:
            return real(part.element, part.bits) or hex(part.bits)
        if part.element > 8:
            return hex(part.bits)
        return self._integer(part, alone=value.length == 1)

    def _integer(self, value: Value, alone: bool) -> str:
        bits, in_register = value.bits, alone and value.register is not None
        if value.register == "rsp":
            return hex(bits)
        if (value.element == 8 or in_register) and (name := self.address(bits)):
            return name
        if value.element == 8 and bits >= NEAR_RSP and self._memory.region(bits):
            return hex(bits)
        if in_register and value.element == 8 and 0xFFF0_0000 <= bits <= 0xFFFF_FFFF:
            return f"{bits - (1 << 32)} (dword)"
        return str(value.number) if abs(value.number) < LARGEST_DECIMAL else hex(bits)

    def hint(self, value: Value) -> str:
        """What else a single integer may mean: a character, or the text that it points to."""
        if value.length != 1 or value.real or value.element > 8:
            return ""
        if 32 <= value.bits < 127:
            return f"'{chr(value.bits)}'"
        text = value.element >= 4 and _ZERO_ENDED_TEXT.match(self._pointee(value.bits))
        return quoted(text[0]) if text else ""

    def _pointee(self, address: int) -> bytes:
        symbol = self._symbols.around(address)
        if symbol and symbol.code:
            return b""
        return self._memory.peek(address, min(symbol.end - address, 64) if symbol else 64)
