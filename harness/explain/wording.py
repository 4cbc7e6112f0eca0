"""Instructions, values and steps as text."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

from harness.binary.declarations import recorded_shape
from harness.binary.elf import Image, printable
from harness.binary.lines import Line
from harness.explain import numbers
from harness.explain.numbers import SMALL, Reading
from harness.machine.instruction import TRAP, Instruction
from harness.machine.registers import FLAGS, NAMES, RFLAGS, RIP, RSP, flag_names, signed
from harness.observe.handlers import signal_name
from harness.observe.log import EMPTY_X87, Layout
from harness.observe.steps import Delivery, Step, as_number
from harness.observe.strace import quoted

_LARGE_NUMBER = re.compile(r"(?<!-)\b0x[0-9a-f]{5,}\b")
_SMALL_NUMBER = re.compile(r"\b0x[0-9a-f]{1,4}\b")
_BITWISE = ("and", "or", "xor", "test", "int")
_TEXT = re.compile(rb"[\t\n\r -~]+")
_ALL_FLAGS = sum(FLAGS.values())
_MOST_REMEMBERED = 100_000

DIM, BOLD, GREEN, YELLOW, CYAN, PLAIN = (f"\x1b[{n}m" for n in (2, 1, 32, 33, 36, 0))

Key = TypeVar("Key")
Value = TypeVar("Value")


class _Memo(dict[Key, Value], Generic[Key, Value]):
    """A function's results. Looking one up is quicker than any call."""

    def __init__(self, function: Callable[[Key], Value]) -> None:
        self._function = function

    def __missing__(self, key: Key) -> Value:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        self[key] = value = self._function(key)
        return value


class Wording:
    def __init__(self, image: Image, colour: bool = False) -> None:
        self._image, self._symbols, self._colour = image, image.symbols, colour
        self._writers: dict[Layout, Callable[..., str]] = {}
        self._values = _Memo(self.value)
        self._flag_changes = _Memo(_flag_changes)
        self._variables = _Memo(self._variable)

    def paint(self, colour: str, text: str) -> str:
        return f"{colour}{text}{PLAIN}" if self._colour and text else text

    def _is_named(self, address: int) -> bool:
        images = (self._image, *self._image.libraries)
        return any(address in range(*image.extent) for image in images)

    def disassembly(self, instruction: Instruction) -> str:
        """Much as NASM takes it: addresses as names, and small numbers in decimal."""
        text = instruction.text
        if instruction.mnemonic not in _BITWISE:
            text = _SMALL_NUMBER.sub(lambda number: str(int(number[0], 16)), text)
        return _LARGE_NUMBER.sub(lambda number: self.label(int(number[0], 16)), text)

    def label(self, address: int) -> str:
        return self._image.library_name(address) or self._symbols.label(address)

    def value(self, value: int) -> str:
        """Small numbers in decimal, addresses in the program by name, and the rest in hex."""
        if value < SMALL:
            return str(value)
        if self._is_named(value):
            return self._symbols.name(value)
        return str(signed(value)) if value >> 63 == 1 and signed(value) > -SMALL else hex(value)

    def address(self, address: int, rsp: int) -> str:
        offset = address - rsp
        if abs(offset) <= SMALL and not self._is_named(address):
            return f"rsp{offset:+}" if offset else "rsp"
        return self._symbols.name(address) if self._is_named(address) else hex(address)

    def head(self, instruction: Instruction) -> str:
        lines, address = self._image.lines, instruction.address
        source, macro = _short(lines.at(address)), _short(lines.macro_at(address))
        source = f"{source} ({macro})" if macro else source
        return " ".join(
            (
                self.paint(CYAN, f"{self._symbols.name(address):<22}"),
                self.paint(DIM, f"{source:<16}"),
                self.paint(BOLD, f"{self.disassembly(instruction):<34}"),
            )
        )

    def registers(self, values: list[int]) -> list[str]:
        order = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", *NAMES[8:16])
        cells = [f"{name:>3} {values[NAMES.index(name)]:016x}" for name in order]
        rows = ["  ".join(cells[index : index + 4]) for index in range(0, 16, 4)]
        return [*rows, f"rip {values[RIP]:016x}  flags {flag_names(values[RFLAGS]) or 'none'}"]

    def delivery(self, delivery: Delivery) -> str:
        return self.paint(DIM, f"-- {signal_name(delivery.signal)}")

    def step(self, step: Step) -> str:
        """One line, and another if a signal came next."""
        values: dict[str, int] = {"rsp": step.before[RSP]}
        vector = next((name for name in step.changes if name not in NAMES), "")
        for name, new in step.changes.items():
            if name == vector:
                values["vector"] = new
            else:
                values[f"old_{name}"], values[f"new_{name}"] = step.before[NAMES.index(name)], new
        for number, access in enumerate(step.accesses):
            values[f"address{number}"], values[f"value{number}"] = access.address, access.value
        registers = tuple(name for name in step.changes if name != vector)
        accesses = tuple((access.writes, access.size) for access in step.accesses)
        layout = Layout(step.instruction, registers, vector, accesses, tuple(values))
        if layout not in self._writers:
            self._writers[layout] = self.line_writer(layout)
        line = self._writers[layout](*values.values())
        return f"{line}\n{self.delivery(step.delivery)}" if step.delivery else line

    def line_writer(self, layout: Layout) -> Callable[..., str]:
        """A function from the values of a record to its line.

        A trace has millions of lines, so the function is compiled for this one instruction. Its
        source holds only our own words: all of the program's text goes in through `names`.
        """
        instruction, head = layout.instruction, self.head(layout.instruction)
        names: dict[str, Any] = {"head": head, "bare": head.rstrip(), "values": self._values}
        names["flags"] = self._flag_changes
        green, yellow, plain = (GREEN, YELLOW, PLAIN) if self._colour else ("", "", "")
        body = ["text = ''"]
        for name in layout.registers:
            old, new = f"old_{name}", f"new_{name}"
            if name == "rflags":
                body += [f"text += flags[({old} & {_ALL_FLAGS}) << 16 | {new} & {_ALL_FLAGS}]"]
            else:
                reading = numbers.general_reading(instruction, name)
                names[name + "_is"] = _Memo(partial(self._general, name, reading))
                body += [f"if {new} != {old}: text += {name}_is[{new}]"]
        if layout.vector:
            reading_of_vector = numbers.vector_reading(instruction, layout.vector)
            names["vector_is"] = partial(self._vector, layout.vector, reading_of_vector)
            body += ["text += vector_is(vector)"]
        body += [f"if text: text = {green!r} + text + {plain!r}"] if self._colour else []
        for number, (writes, size) in enumerate(layout.accesses):
            names[f"access{number}"] = self._access_writer(instruction, writes, size)
            shown = f"access{number}(address{number}, rsp, value{number})"
            body += [f"text += {yellow!r} + {shown} + {plain!r}" if yellow else f"text += {shown}"]
        body += ["return head + text if text else bare"]
        exec(_compiled[", ".join(layout.fields), "\n ".join(body)], names)
        writer: Callable[..., str] = names["line"]
        return writer

    def _general(self, name: str, reading: tuple[str, Reading] | None, value: int) -> str:
        if reading and (text := reading[1](value)):
            return f" {reading[0]}={text}"
        return f" {name}={value if value < SMALL else self._values[value]}"

    def _vector(self, name: str, reading: Reading | None, value: int | bytes) -> str:
        if name == "st0" and value == EMPTY_X87:
            return ""
        bits = as_number(value)
        return f" {name}={(reading and reading(bits)) or self.value(bits)}"

    def _variable(self, address: int) -> tuple[str, int, bool]:
        """An address's name, and the size and kind of the elements that are declared there."""
        if not self._is_named(address):
            return "", 0, False
        symbol = self._symbols.around(address)
        shape = recorded_shape(self._image, symbol) if symbol and not symbol.code else None
        element, is_real = (shape.element, shape.real) if shape else (0, False)
        return self._symbols.name(address), element, is_real

    def _access_writer(
        self, instruction: Instruction, writes: bool, size: int
    ) -> Callable[..., str]:
        arrow, values, variables = "]<-" if writes else "]->", self._values, self._variables
        own_reading = numbers.memory_reading(instruction, size)
        is_plain = size <= 8 and instruction.flow != TRAP and own_reading is None
        on_stack = _Memo[int, str](
            lambda offset: f" [rsp{offset:+}{arrow}" if offset else f" [rsp{arrow}"
        )

        def write(address: int, rsp: int, value: Any) -> str:
            if address >> 32 and -SMALL <= address - rsp <= SMALL:
                if is_plain:
                    return f"{on_stack[address - rsp]}{values[value]}"
                return on_stack[address - rsp] + self._stored(instruction, size, value, own_reading)
            name, element, is_real = variables[address]
            if is_plain and not is_real and (element < 2 or value < 0x8000):
                return f" [{name or hex(address)}{arrow}{values[value]}"
            declared = numbers.declared_reading(element, is_real, size)
            reading = (declared if is_real else own_reading) or own_reading or declared
            return (
                f" [{name or hex(address)}{arrow}{self._stored(instruction, size, value, reading)}"
            )

        return write

    def _stored(
        self, instruction: Instruction, size: int, value: int | bytes, reading: Reading | None
    ) -> str:
        bits = as_number(value)
        if instruction.flow == TRAP:  # what the kernel wrote, of which `bits` is the start
            text = bits.to_bytes(8, "little")[:size]
            if _TEXT.fullmatch(text):
                return quoted(text, 8) + (f"... ({size} bytes)" if size > 8 else "")
        if size > (8 if instruction.flow == TRAP else 32):
            return f"{size} bytes"
        return (reading and reading(bits)) or self._values[bits]


def _short(line: Line | None) -> str:
    return printable(f"{line.path.name}:{line.number}") if line else ""


def _flag_changes(old_and_new: int) -> str:
    old, new = divmod(old_and_new, 1 << 16)
    changed = [(name, new & bit) for name, bit in FLAGS.items() if (old ^ new) & bit]
    return "".join(f" {'+' if is_set else '-'}{name.upper()}" for name, is_set in changed)


def _compile(source: tuple[str, str]) -> Any:
    parameters, body = source
    return compile(f"def line({parameters}):\n {body}", "<trace line>", "exec")


_compiled = _Memo(_compile)
