"""An instruction's operands. `str` of each is its text in NASM's syntax."""

from functools import cache
from typing import Any, NamedTuple

from harness.machine import iced
from harness.machine.registers import MASK, PARTS

GENERAL, VECTOR, MMX, X87, OTHER = "general", "vector", "mmx", "x87", "other"
SIZE_WORDS = {1: "byte", 2: "word", 4: "dword", 8: "qword", 10: "tword", 16: "oword", 32: "yword"}

#: The kind and size of each family of numbered registers.
_NUMBERED = {"xmm": (VECTOR, 16), "ymm": (VECTOR, 32), "zmm": (VECTOR, 64)}
_NUMBERED |= {"mm": (MMX, 8), "st": (X87, 10)}
#: By a general register's index and a size: the name of its low part.
_GENERAL_NAMES = {
    (index, bits // 8): name for name, (index, shift, bits) in PARTS.items() if shift == 0
}


class Register(NamedTuple):
    name: str
    kind: str
    number: int  # for a general register, its index in `Machine.registers`
    size: int  # in bytes

    def __str__(self) -> str:
        return self.name

    def resized(self, size: int) -> "Register":
        """The same register at another width: eax for rax, xmm1 for ymm1."""
        if self.kind == GENERAL:
            return register(_GENERAL_NAMES[self.number, size])
        return register(f"{'xmm' if size == 16 else 'ymm'}{self.number}")

    @property
    def whole(self) -> str:
        """One name for all parts of a register: rax for ah, xmm1 for ymm1."""
        if self.kind == GENERAL:
            return _GENERAL_NAMES[self.number, 8]
        return f"xmm{self.number}" if self.kind == VECTOR else self.name


class MemoryOperand(NamedTuple):
    base: Register | None = None
    scaled: Register | None = None  # the index register
    scale: int = 1
    displacement: int = 0  # signed; for an operand relative to rip, the absolute address
    segment: str = ""  # "fs" or "gs"; the others have no effect
    size: int = 0  # of the access, in bytes

    def __str__(self) -> str:
        return f"{SIZE_WORDS.get(self.size, '')} [{self.expression}]".lstrip()

    @property
    def expression(self) -> str:
        """What stands between the brackets."""
        terms = [self.base.name] if self.base else []
        terms += [f"{self.scaled}*{self.scale}"] if self.scaled else []
        text = "+".join(terms) + f"{self.displacement:+}"
        return f"{self.segment}:{text}" if self.segment else text

    @property
    def is_fixed(self) -> bool:
        """Whether its address depends on no register."""
        return not (self.base or self.scaled or self.segment)

    def part(self, offset: int, size: int) -> "MemoryOperand":
        """The operand for some of its bytes."""
        return self._replace(displacement=self.displacement + offset, size=size)

    def address(self, registers: Any, segment_base: int = 0) -> int:
        """Where it points, given the values of the general registers."""
        address, mask = self.displacement, MASK
        for term, factor in ((self.base, 1), (self.scaled, self.scale)):
            if term and term.kind == GENERAL:
                address += registers[term.number] % (1 << 8 * term.size) * factor
                if term.size == 4:  # as in [eax], where the sum wraps at 32 bits
                    mask = 0xFFFF_FFFF
        return ((address & mask) + segment_base) & MASK


class Immediate(NamedTuple):
    """A constant, or the target of a direct jump or call."""

    value: int  # unsigned, after extension to the operand's size
    size: int

    def __str__(self) -> str:
        return str(self.value)


Operand = Register | MemoryOperand | Immediate


@cache
def register(name: str) -> Register:
    """The register of this name, as NASM spells it."""
    if name in PARTS:
        number, _, bits = PARTS[name]
        return Register(name, GENERAL, number, bits // 8)
    stem = name.rstrip("0123456789")
    if stem in _NUMBERED and stem != name:
        kind, size = _NUMBERED[stem]
        return Register(name, kind, int(name[len(stem) :]), size)
    is_segment = name.endswith("s")
    return Register(name, OTHER, 0, 2 if is_segment else 8)


@cache
def from_iced(number: int) -> Register:
    name = iced.names("Register")[number].lower()
    if name.startswith("r") and name.endswith("l"):  # iced's r8l is NASM's r8b.
        name = name.removesuffix("l") + "b"
    return register(name)


@cache
def to_iced(name: str) -> Any:
    """iced's number for a register, or None if no register has that name."""
    if name in PARTS and name.endswith("b"):
        name = name.removesuffix("b") + "l"
    return getattr(iced.Register, name.upper(), None)
