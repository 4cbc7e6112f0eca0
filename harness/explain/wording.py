"""Instructions, values and steps as text."""

from __future__ import annotations

import math
import re
import struct

from harness.binary.elf import Image, printable
from harness.machine.decode import Instruction
from harness.machine.registers import FLAGS, NAMES, RFLAGS, RIP, RSP, flag_names, signed
from harness.observe.handlers import signal_name
from harness.observe.steps import Step
from harness.observe.strace import quoted

_RELATIVE = re.compile(r"rip(?: [+-] \w+)?")
_NUMBER = re.compile(r"\b0x[0-9a-f]{5,}\b")
_SMALL = re.compile(r"\b0x[0-9a-f]{1,4}\b")
_SPELLING = {" ptr ": " ", "movabs": "mov", "xmmword": "oword", "xword": "tword", "tbyte": "tword"}
_BITWISE = ("and", "or", "xor", "test", "int")
_TEXT = re.compile(rb"[\t\n\r -~]+")
_SCALAR = re.compile(r"(?!p).*s([sd])")
_ALL_FLAGS = sum(FLAGS.values())

DIM, BOLD, GREEN, YELLOW, CYAN, PLAIN = (f"\x1b[{n}m" for n in (2, 1, 32, 33, 36, 0))


def _float(mnemonic: str, register: str, bits: int) -> str | None:
    """The number in an x87 register, or in an SSE register that holds just one."""
    if register == "st0":
        sign, exponent, digits = bits >> 79, bits >> 64 & 0x7FFF, bits & (1 << 64) - 1
        if exponent == 0x7FFF:
            return "nan" if digits != 1 << 63 else "-inf" if sign else "inf"
        if exponent and abs(exponent - 16383) > 1022:  # beyond a double
            return None
        return repr(math.ldexp(digits, exponent - 16383 - 63) * (1 - 2 * sign))
    scalar, data = _SCALAR.fullmatch(mnemonic), bits.to_bytes(16, "little")
    if scalar and scalar[1] == "s":
        return repr(float(f"{struct.unpack_from('<f', data)[0]:.7g}"))
    return repr(struct.unpack_from("<d", data)[0]) if scalar else None


class Wording:
    def __init__(self, image: Image, colour: bool = False) -> None:
        self._image, self._symbols, self._colour = image, image.symbols, colour
        self._heads: dict[Instruction, str] = {}
        self._flag_changes: dict[tuple[int, int], str] = {}
        self._named = range(
            min(segment.address for segment in image.segments),
            max(segment.address + segment.size for segment in image.segments),
        )

    def paint(self, colour: str, text: str) -> str:
        return f"{colour}{text}{PLAIN}" if self._colour and text else text

    def disassembly(self, instruction: Instruction) -> str:
        """Much as NASM takes it: addresses as names, and small numbers in decimal."""
        text = re.sub(r"st\((\d)\)", r"st\1", instruction.text)
        for theirs, ours in _SPELLING.items():
            text = text.replace(theirs, ours)
        if "rip" in text:
            text = _RELATIVE.sub(hex(instruction.addresses[0].displacement % (1 << 64)), text)
        if instruction.mnemonic not in _BITWISE:
            text = _SMALL.sub(lambda number: str(int(number[0], 16)), text)
        return _NUMBER.sub(lambda number: self._symbols.label(int(number[0], 16)), text)

    def value(self, value: int) -> str:
        """Small numbers in decimal, addresses in the program by name, and the rest in hex."""
        if value < 0x10000:
            return str(value)
        if value in self._named:
            return self._symbols.name(value)
        return (
            str(signed(value)) if -0x10000 < signed(value) < 0 and value >> 63 == 1 else hex(value)
        )

    def address(self, address: int, rsp: int) -> str:
        if address in self._named:
            return self._symbols.name(address)
        offset = address - rsp
        return hex(address) if abs(offset) > 0x10000 else f"rsp{offset:+}" if offset else "rsp"

    def head(self, instruction: Instruction) -> str:
        if instruction not in self._heads:
            line = self._image.lines.at(instruction.address)
            source = f"{line.path.name}:{line.number}" if line else ""
            self._heads[instruction] = " ".join(
                (
                    self.paint(CYAN, f"{self._symbols.name(instruction.address):<22}"),
                    self.paint(DIM, f"{printable(source):<16}"),
                    self.paint(BOLD, f"{self.disassembly(instruction):<34}"),
                )
            )
        return self._heads[instruction]

    def _flags(self, old: int, new: int) -> str:
        key = old & _ALL_FLAGS, new & _ALL_FLAGS
        if key not in self._flag_changes:
            self._flag_changes[key] = " ".join(
                f"{'+' if new & bit else '-'}{name.upper()}"
                for name, bit in FLAGS.items()
                if (old ^ new) & bit
            )
        return self._flag_changes[key]

    def _register(self, step: Step, name: str, new: int) -> str:
        if name == "rflags":
            return self._flags(step.before[RFLAGS], new)
        if name[0] == "r":
            return f"{name}={self.value(new)}"
        number = _float(step.instruction.mnemonic, name, new)
        return f"{name}={self.value(new) if number is None else number}"

    def _stored(self, instruction: Instruction, size: int, value: int) -> str:
        if instruction.mnemonic in ("syscall", "int"):
            text = value.to_bytes(8, "little")[:size]
            if _TEXT.fullmatch(text):
                return quoted(text, 8) + f"... ({size} bytes)" * (size > 8)
        return self.value(value) if size <= 8 else f"{size} bytes"

    def step(self, step: Step) -> str:
        """One line, and another if a signal came next."""
        instruction, _, before, changes, accesses, delivery = step
        registers = " ".join([self._register(step, name, new) for name, new in changes.items()])
        memory = " ".join(
            [
                f"[{self.address(address, before[RSP])}]{'<-' if writes else '->'}"
                + self._stored(instruction, size, data)
                for writes, address, size, data in accesses
            ]
        )
        if self._colour:
            registers, memory = self.paint(GREEN, registers), self.paint(YELLOW, memory)
        line = f"{self.head(instruction)} {registers}{' ' * bool(registers)}{memory}".rstrip()
        if delivery:
            line += "\n" + self.paint(DIM, f"-- {signal_name(delivery.signal)}")
        return line

    def registers(self, values: list[int]) -> list[str]:
        order = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", *NAMES[8:16])
        cells = [f"{name:>3} {values[NAMES.index(name)]:016x}" for name in order]
        rows = ["  ".join(cells[index : index + 4]) for index in range(0, 16, 4)]
        return [*rows, f"rip {values[RIP]:016x}  flags {flag_names(values[RFLAGS]) or 'none'}"]
