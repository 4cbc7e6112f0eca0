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
from harness.explain.lanes import Lanes
from harness.explain.numbers import X87_BYTES, real
from harness.machine.memory import Memory
from harness.machine.operands import register

STYLES = ("auto", "hex", "signed", "unsigned", "text", "float", "binary")
LARGEST_DECIMAL = 10**13  # Beyond this, a register more likely holds an address or bits.
LOWEST_ADDRESS = 1 << 16  # Linux maps nothing below this.
NEAR_RSP = 1 << 16  # An address within this distance is named by its offset from rsp.
SMALL_NEGATIVE_DWORDS = range(0xFFF0_0000, 1 << 32)
POINTEE_BYTES = 64  # that are read to see whether a pointer leads to text
SHOWN_ELEMENTS = 64
SHOWN_CHARACTERS = 120

PRINTABLE = range(ord(" "), ord("~") + 1)
_ESCAPES = {
    "\0": r"\0",
    "\t": r"\t",
    "\n": r"\n",
    "\r": r"\r",
    "\x1b": r"\e",
    '"': r"\"",
    "\\": r"\\",
}
_X87_SIGN, _X87_BIAS, _X87_INFINITE_EXPONENT = 0x8000, 16383, 0x7FFF
_X87_INFINITY, _X87_NAN = 1 << 63, 3 << 62  # their significands
_TEXT = re.compile(rb"[\t\n\r\x1b -~][\0\t\n\r\x1b -~]*")
_ZERO_ENDED_TEXT = re.compile(rb"[\t\n\r\x1b -~]{2,}(?=\0|\Z)")


class Field(NamedTuple):
    """One field of a struc."""

    name: str
    offset: int
    shape: Shape


class Value(NamedTuple):
    """Some bytes, their shape, and where they are. A computed number has no address or register."""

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
        """The number of elements."""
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
        """Whether the two share memory, or are parts of one register."""
        if self.address is not None and other.address is not None:
            return (
                self.address < other.address + other.size
                and other.address < self.address + self.size
            )
        if self.register is None or other.register is None:
            return False
        return register(self.register).whole == register(other.register).whole

    def part(self, index: int) -> Value:
        """One element of an array, or one lane of a vector."""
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
    """How the user wants a value shown."""

    style: str = "auto"  # one of STYLES
    lane: int = 0  # the bytes in each element; 0 leaves them as they were declared

    def apply(self, value: Value) -> Value:
        """The value, cut into the elements that this format shows."""
        lane = self.lane if 0 < self.lane <= len(value.data) else value.element
        is_real = value.real and lane == value.element and self.style == "auto"
        if self.style == "float":
            lane = lane if lane in (4, 8, X87_BYTES) else 4
            is_real = lane <= len(value.data)
        return value._replace(element=min(lane, len(value.data)) or 1, real=is_real)

    def type_name(self, value: Value) -> str:
        """The type of the value's elements in this format, such as f32 or u8."""
        is_signed = self.style == "signed" or (self.style == "auto" and value.element > 1)
        letter = "i" if is_signed else "u"
        return f"{'f' if value.real else letter}{8 * value.element}"


AUTO = Format()


def lane_format(lanes: Lanes | None) -> Format:
    """The format for a vector's lanes, or doublewords if they are not known."""
    if lanes is None:
        return Format("auto", 4)
    return Format("float" if lanes.is_real else "auto", lanes.size)


def computed(name: str, number: int | float) -> Value:
    """A value that is only a number, such as the result of an operator."""
    if isinstance(number, float):
        return Value(name, struct.pack("<d", number), 8, real=True)
    return Value(name, (number % (1 << 64)).to_bytes(8, "little"), 8)


def from_float(number: float, size: int) -> bytes:
    """A number in the format of 4, 8 or 10 bytes. Raises OverflowError if it does not fit."""
    if size != X87_BYTES:
        return struct.pack("<f" if size == 4 else "<d", number)
    if math.isnan(number):
        significand, exponent = _X87_NAN, _X87_INFINITE_EXPONENT
    elif math.isinf(number):
        significand, exponent = _X87_INFINITY, _X87_INFINITE_EXPONENT
    elif number == 0:
        significand, exponent = 0, 0
    else:
        fraction, power = math.frexp(abs(number))  # The fraction is from 0.5 up to 1.
        significand, exponent = int(fraction * 2**64), power - 1 + _X87_BIAS
    sign = _X87_SIGN if math.copysign(1, number) < 0 else 0
    return struct.pack("<QH", significand, sign | exponent)


def quoted(data: bytes) -> str:
    """Bytes as text in quotes, with escapes for all that a terminal might act on."""
    text = "".join(map(_escaped, data[:SHOWN_CHARACTERS]))
    return f'"{text}"…' if len(data) > SHOWN_CHARACTERS else f'"{text}"'


def _escaped(byte: int) -> str:
    if chr(byte) in _ESCAPES:
        return _ESCAPES[chr(byte)]
    return chr(byte) if byte in PRINTABLE else f"\\x{byte:02x}"


class Formatter:
    """Writes out values as they are at one moment, since a pointer's name depends on rsp."""

    def __init__(self, image: Image, memory: Memory, rsp: int, buffers: Sequence[Symbol]) -> None:
        self._buffers = buffers
        self._symbols, self._memory, self._rsp = image.symbols, memory, rsp

    def address(self, address: int) -> str | None:
        """`name+offset` or `rsp+offset`, if the address has such a name."""
        if address < LOWEST_ADDRESS:
            return None
        for buffer in self._buffers:
            if buffer.address <= address <= buffer.end:
                offset = address - buffer.address
                return f"{buffer.name}+{offset}" if offset else buffer.name
        if self._symbols.around(address):
            return self._symbols.label(address)
        if (last := self._symbols.around(address - 1)) and not last.code:  # just past its end
            return f"{last.name}+{address - last.address}"
        offset = address - self._rsp
        if abs(offset) < NEAR_RSP and self._memory.region(address):
            return f"rsp{offset:+}" if offset else "rsp"
        return None

    def place(self, address: int) -> str:
        """An address by its name if it has one, and otherwise in hex."""
        return self.address(address) or hex(address)

    def is_text(self, value: Value, form: Format = AUTO) -> bool:
        """Whether the value is to be shown as a string."""
        if form != AUTO:
            return form.style == "text"
        is_bytes = value.element == 1 and value.length > 1 and value.address is not None
        return is_bytes and bool(_TEXT.fullmatch(value.data[: 4 * SHOWN_CHARACTERS]))

    def text(self, value: Value, form: Format = AUTO) -> str:
        """All of a value, on one line."""
        if value.fields:
            fields = (f"{name}={self.text(each, form)}" for name, each in value.members().items())
            return "{" + "; ".join(fields) + "}"
        if self.is_text(value, form):
            text = value.data.rstrip(b"\0")
            zeros = len(value.data) - len(text)
            if value.address is None or not zeros:
                return quoted(text)
            return quoted(text) + (", 0" if zeros == 1 else f", 0 ×{zeros}")
        value = form.apply(value)
        shown = range(min(value.length, SHOWN_ELEMENTS))
        elements = [self.element(value, index, form.style) for index in shown]
        if value.length > SHOWN_ELEMENTS:
            elements.append("…")
        return ", ".join(elements)

    def element(self, value: Value, index: int, style: str = "auto") -> str:
        """One element of a value, in one of the STYLES."""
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
        """An integer in the "auto" style. `alone` means that it is not an element of an array."""
        bits, is_quadword = value.bits, value.element == 8
        is_general_register = alone and value.register is not None
        if value.register == "rsp":
            return hex(bits)
        if (is_quadword or is_general_register) and (name := self.address(bits)):
            return name
        if is_quadword and bits >= LOWEST_ADDRESS and self._memory.region(bits):
            return hex(bits)
        if is_general_register and is_quadword and bits in SMALL_NEGATIVE_DWORDS:
            return f"{bits - (1 << 32)} (dword)"
        return str(value.number) if abs(value.number) < LARGEST_DECIMAL else hex(bits)

    def hint(self, value: Value) -> str:
        """What else a single integer may mean: a character, or the text that it points to."""
        if value.length != 1 or value.real or value.element > 8:
            return ""
        if value.bits in PRINTABLE:
            return f"'{chr(value.bits)}'"
        text = value.element >= 4 and _ZERO_ENDED_TEXT.match(self._pointee(value.bits))
        return quoted(text[0]) if text else ""

    def _pointee(self, address: int) -> bytes:
        symbol = self._symbols.around(address)
        if symbol and symbol.code:
            return b""
        size = min(symbol.end - address, POINTEE_BYTES) if symbol else POINTEE_BYTES
        return self._memory.peek(address, size)
