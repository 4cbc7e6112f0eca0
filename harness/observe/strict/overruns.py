"""Accesses that run from one static variable into another.

An access is wrong if it straddles two variables, or lands outside the one that its address was
made from. That one is found by walking back through the last instructions, to a source line that
names it or to this same instruction's last access. Where the trail is lost, nothing is said.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from harness.binary.declarations import NAME, has_data
from harness.binary.symbols import Symbol
from harness.errors import VariableOverrun
from harness.machine.decode import Instruction
from harness.machine.registers import PARTS, RDI, RSI, RSP

if TYPE_CHECKING:
    from harness.observe.strict.strict import Strict

_NAME = re.compile(rf"(?<![\w.]){NAME}")
_LARGEST_OFFSET = 0x10000  # a number above this is taken for an address
_NOWHERE = Symbol("", 0, 0, 0, False, False)


class Overruns:
    def __init__(self, strict: Strict) -> None:
        self._strict = strict
        self._symbols = strict.image.symbols
        self._last: dict[int, Symbol] = {}  # the variable that each instruction last used
        self._named: dict[int, Symbol | None] = {}
        variables = self._symbols.variables
        self._data = range(variables[0].address, variables[-1].end) if variables else range(0)

    def forget(self) -> None:
        self._last.clear()

    def check(self, rip: int, writes: bool, address: int, size: int) -> None:
        key = ~rip if writes else rip  # movs has one of each
        last = self._last.get(key, _NOWHERE)
        if last.address <= address <= last.end - size or address not in self._data:
            return
        variable = self._symbols.around(address)
        if variable is None or variable.code:
            return
        verb = "writes" if writes else "reads"
        if address + size > variable.end:
            self.check_span(rip, verb, address, size)
        origin = self._origin(rip, address, last)
        if origin and origin != variable:
            what = f"{verb} {origin.name}{address - origin.address:+}, which is outside"
            raise self._error(rip, f"{what} {_sized(origin)} and in {variable.name}")
        self._last[key] = variable

    def check_span(self, rip: int, verb: str, address: int, size: int) -> None:
        """That these bytes do not begin in one variable and reach another."""
        variable = self._symbols.around(address)
        if variable is None or variable.code:
            return
        others = filter(None, map(self._symbols.around, range(variable.end, address + size)))
        if after := next(others, None):
            what = f"{verb} {size} bytes at {self._symbols.name(address)}, which runs out of"
            raise self._error(rip, f"{what} {_sized(variable)} into {after.name}")

    def _error(self, rip: int, what: str) -> Exception:
        return self._strict.violation(VariableOverrun, rip, what)

    def _origin(self, rip: int, address: int, last: Symbol) -> Symbol | None:
        trail = self._backwards(rip)
        instruction = next(trail, None)
        if instruction is None or not instruction.addresses:
            return None
        machine = self._strict.machine
        machine.refresh()
        operands = [
            operand
            for which, operand in enumerate(instruction.addresses)
            if 0 <= address - instruction.operand_address(machine, which) < 16
        ]
        if len(operands) != 1 or instruction.mnemonic.startswith("cmps"):
            return None
        if operands[0].displacement >= _LARGEST_OFFSET:
            return self._name_in(instruction)
        near = range(self._data.start - _LARGEST_OFFSET, self._data.stop + _LARGEST_OFFSET)
        held = {operands[0].base, operands[0].scaled if operands[0].scale == 1 else None}
        pointers = [r for r in held if r is not None and machine.registers[r] in near]
        if len(pointers) != 1 or pointers[0] == RSP:
            return None
        return self._follow(pointers[0], trail, instruction, last)

    def _follow(
        self, register: int, trail: Iterator[Instruction], access: Instruction, last: Symbol
    ) -> Symbol | None:
        """Where the pointer in this register came from."""
        pointer = register
        for earlier in trail:
            again = earlier.address == access.address and register == pointer and last.name
            if again and (register not in earlier.written or _steps(earlier, register)):
                return last
            if register not in earlier.written:
                continue
            operands, mnemonic = earlier.operands, earlier.mnemonic
            if mnemonic == "lea" and earlier.addresses[0].displacement >= _LARGEST_OFFSET:
                return self._name_in(earlier)
            if mnemonic in ("mov", "movabs") and operands[1][0].isdigit():
                return self._name_in(earlier)
            if mnemonic == "mov" and operands[1] in PARTS:
                register = PARTS[operands[1]][0]
            elif mnemonic == "lea" and earlier.addresses[0].scaled is None:
                register = earlier.addresses[0].base or 0
            elif not _steps(earlier, register):
                return None
        return None

    def _backwards(self, rip: int) -> Iterator[Instruction]:
        blocks = reversed(self._strict.recent)
        yield from (each for each in reversed(next(blocks).instructions) if each.address <= rip)
        for block in blocks:
            yield from reversed(block.instructions)

    def _name_in(self, instruction: Instruction) -> Symbol | None:
        """The one variable that its source line names. The address alone will not do:
        `[table - 8 + rax*8]` lies in the variable before."""
        if instruction.address not in self._named:
            symbols, line = self._symbols, self._strict.image.lines.at(instruction.address)
            words = _NAME.findall(line.text.partition(";")[0]) if line else []
            labels = [symbols[word] for word in words if symbols.is_unique_label(word)]
            labels = [label for label in labels if not label.code]
            self._named[instruction.address] = (
                self._variable(labels[0]) if len(labels) == 1 else None
            )
        return self._named[instruction.address]

    def _variable(self, label: Symbol) -> Symbol | None:
        """A label with no data of its own may mark the end of the variable before."""
        variable = self._symbols.around(label.address)
        if variable is None or variable.name != label.name:
            return None
        owns = has_data(self._strict.image, label.name)
        if owns is None:
            owns = label.address not in self._symbols.shared
        return variable if owns else None


def _steps(instruction: Instruction, register: int) -> bool:
    """Whether it moves a pointer without bringing in another."""
    mnemonic, operands = instruction.mnemonic, instruction.operands
    if mnemonic in ("add", "sub"):
        return operands[1].lstrip("-")[0].isdigit() and abs(int(operands[1], 0)) < _LARGEST_OFFSET
    return mnemonic in ("inc", "dec") or (instruction.is_string and register in (RSI, RDI))


def _sized(variable: Symbol) -> str:
    return f"{variable.name} ({variable.end - variable.address} bytes)"
