"""Instructions, values and steps as text."""

from __future__ import annotations

import re

from harness.binary.elf import Image, printable
from harness.debug.steps import Step
from harness.machine.decode import Instruction
from harness.machine.registers import FLAGS, NAMES, RFLAGS, RIP, RSP, flag_names, signed

_RELATIVE = re.compile(r"rip(?: [+-] \w+)?")
_NUMBER = re.compile(r"\b0x[0-9a-f]{5,}\b")
_ALL_FLAGS = sum(FLAGS.values())

DIM, BOLD, GREEN, YELLOW, CYAN, PLAIN = (f"\x1b[{n}m" for n in (2, 1, 32, 33, 36, 0))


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
        """With addresses shown as names."""
        text = instruction.text.replace(" ptr ", " ")
        if "rip" in text:
            text = _RELATIVE.sub(hex(instruction.addresses[0].displacement % (1 << 64)), text)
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

    def step(self, step: Step) -> str:
        instruction, _, before, changes, accesses = step
        value = self.value
        registers = " ".join(
            [
                self._flags(before[RFLAGS], new) if name == "rflags" else f"{name}={value(new)}"
                for name, new in changes.items()
            ]
        )
        memory = " ".join(
            [
                f"[{self.address(address, before[RSP])}]{'<-' if writes else '->'}"
                + (value(data) if size <= 8 else f"{size} bytes")
                for writes, address, size, data in accesses
            ]
        )
        if self._colour:
            registers, memory = self.paint(GREEN, registers), self.paint(YELLOW, memory)
        return f"{self.head(instruction)} {registers}{' ' * bool(registers)}{memory}".rstrip()

    def registers(self, values: list[int]) -> list[str]:
        order = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", *NAMES[8:16])
        cells = [f"{name:>3} {values[NAMES.index(name)]:016x}" for name in order]
        rows = ["  ".join(cells[index : index + 4]) for index in range(0, 16, 4)]
        return [*rows, f"rip {values[RIP]:016x}  flags {flag_names(values[RFLAGS]) or 'none'}"]
