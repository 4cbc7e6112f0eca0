"""Writes instructions, values and steps as text, for traces and crash reports."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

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
_HEX_MNEMONICS = ("and", "or", "xor", "test", "int")  # whose small operands stay in hex
_TEXT = re.compile(rb"[\t\n\r -~]+")
_ALL_FLAGS = sum(FLAGS.values())
_MOST_REMEMBERED = 100_000  # results, in each _Memo
_ABOVE_PROGRAM = 1 << 32  # The stack lies above this address.
_NEVER_NEGATIVE = 0x8000  # A value below this is not negative as a word, or as anything wider.

DIM, BOLD, GREEN, YELLOW, CYAN, PLAIN = (f"\x1b[{n}m" for n in (2, 1, 32, 33, 36, 0))

Key = TypeVar("Key")
Value = TypeVar("Value")


class _Memo(dict[Key, Value], Generic[Key, Value]):
    """A cache of a function's results. A look-up in it is quicker than `functools.cache`."""

    def __init__(self, function: Callable[[Key], Value]) -> None:
        self._function = function

    def __missing__(self, key: Key) -> Value:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        self[key] = value = self._function(key)
        return value


class _Variable(NamedTuple):
    """What is declared at an address."""

    name: str  # such as "table+8", or "" if there is nothing
    element: int  # the size of its elements, or 0 if that is not known
    is_real: bool


class Wording:
    """Writes the instructions and values of one program, with its names for addresses."""

    def __init__(self, image: Image, colour: bool = False) -> None:
        self._image, self._symbols, self._colour = image, image.symbols, colour
        self._writers: dict[Layout, Callable[..., str]] = {}
        self._values = _Memo(self.value)
        self._flag_changes = _Memo(_flag_changes)
        self._variables = _Memo(self._variable)

    def paint(self, colour: str, text: str) -> str:
        return f"{colour}{text}{PLAIN}" if self._colour and text else text

    def _is_in_program(self, address: int) -> bool:
        images = (self._image, *self._image.libraries)
        return any(address in range(*image.extent) for image in images)

    def disassembly(self, instruction: Instruction) -> str:
        """The instruction in NASM's syntax, with names for addresses and small numbers in
        decimal.
        """
        text = instruction.text
        if instruction.mnemonic not in _HEX_MNEMONICS:
            text = _SMALL_NUMBER.sub(lambda number: str(int(number[0], 16)), text)
        return _LARGE_NUMBER.sub(lambda number: self.label(int(number[0], 16)), text)

    def label(self, address: int) -> str:
        return self._image.library_name(address) or self._symbols.label(address)

    def value(self, value: int) -> str:
        """Small numbers in decimal, addresses in the program by name, and the rest in hex."""
        if value < SMALL:
            return str(value)
        if self._is_in_program(value):
            return self._symbols.name(value)
        is_small_negative = (1 << 64) - SMALL < value < (1 << 64)
        return str(signed(value)) if is_small_negative else hex(value)

    def address(self, address: int, rsp: int) -> str:
        """An address by its name, or as an offset from rsp, or else in hex."""
        offset = address - rsp
        if abs(offset) <= SMALL and not self._is_in_program(address):
            return f"rsp{offset:+}" if offset else "rsp"
        return self._symbols.name(address) if self._is_in_program(address) else hex(address)

    def head(self, instruction: Instruction) -> str:
        """The first three columns of a step's line: its place, its source line and its text."""
        lines, address = self._image.lines, instruction.address
        source, macro = _file_and_line(lines.at(address)), _file_and_line(lines.macro_at(address))
        source = f"{source} ({macro})" if macro else source
        return " ".join(
            (
                self.paint(CYAN, f"{self._symbols.name(address):<22}"),
                self.paint(DIM, f"{source:<16}"),
                self.paint(BOLD, f"{self.disassembly(instruction):<34}"),
            )
        )

    def registers(self, values: list[int]) -> list[str]:
        """The general registers as a table."""
        order = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", *NAMES[8:16])
        cells = [f"{name:>3} {values[NAMES.index(name)]:016x}" for name in order]
        rows = ["  ".join(cells[index : index + 4]) for index in range(0, 16, 4)]
        return [*rows, f"rip {values[RIP]:016x}  flags {flag_names(values[RFLAGS]) or 'none'}"]

    def delivery(self, delivery: Delivery) -> str:
        """The line for a signal that was delivered."""
        return self.paint(DIM, f"-- {signal_name(delivery.signal)}")

    def step(self, step: Step) -> str:
        """One line, and another if a signal came next."""
        # Put the step in the form of a record from the trace's log, for `line_writer`.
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
        """A function that takes the fields of a record in the trace's log, and returns its line.

        A trace has millions of lines, so the function is compiled for this one instruction. For
        `inc rbx`, it is much like this:

            def line(old_rbx, new_rbx, old_rflags, new_rflags):
                text = ''
                if new_rbx != old_rbx: text += rbx_is[new_rbx]
                text += flags[(old_rflags & ALL) << 16 | new_rflags & ALL]
                return head + text if text else bare

        No text from the user's program is in that source. It all comes in through `namespace`.
        """
        instruction, head = layout.instruction, self.head(layout.instruction)
        namespace: dict[str, Any] = {
            "head": head,
            "bare": head.rstrip(),
            "flags": self._flag_changes,
        }
        body = ["text = ''"]
        for name in layout.registers:
            old, new = f"old_{name}", f"new_{name}"
            if name == "rflags":
                body.append(f"text += flags[({old} & {_ALL_FLAGS}) << 16 | {new} & {_ALL_FLAGS}]")
            else:
                reading = numbers.general_reading(instruction, name)
                namespace[f"{name}_is"] = _Memo(partial(self._general_change, name, reading))
                body.append(f"if {new} != {old}: text += {name}_is[{new}]")
        if layout.vector:
            vector_reading = numbers.vector_reading(instruction, layout.vector)
            namespace["vector_is"] = partial(self._vector_change, layout.vector, vector_reading)
            body.append("text += vector_is(vector)")
        if self._colour:
            body.append(f"if text: text = {GREEN!r} + text + {PLAIN!r}")
        for number, (writes, size) in enumerate(layout.accesses):
            namespace[f"access{number}"] = self._access_writer(instruction, writes, size)
            access = f"access{number}(address{number}, rsp, value{number})"
            if self._colour:
                access = f"{YELLOW!r} + {access} + {PLAIN!r}"
            body.append(f"text += {access}")
        body.append("return head + text if text else bare")
        exec(_compiled[", ".join(layout.fields), "\n ".join(body)], namespace)
        writer: Callable[..., str] = namespace["line"]
        return writer

    def _general_change(self, name: str, part: tuple[str, Reading] | None, value: int) -> str:
        if part:
            part_name, reading = part
            if text := reading(value):
                return f" {part_name}={text}"
        return f" {name}={value if value < SMALL else self._values[value]}"

    def _vector_change(self, name: str, reading: Reading, value: int | bytes) -> str:
        if name == "st0" and value == EMPTY_X87:
            return ""
        bits = as_number(value)
        return f" {name}={reading(bits) or self.value(bits)}"

    def _variable(self, address: int) -> _Variable:
        if not self._is_in_program(address):
            return _Variable("", element=0, is_real=False)
        name, symbol = self._symbols.name(address), self._symbols.around(address)
        shape = recorded_shape(self._image, symbol) if symbol and not symbol.code else None
        if shape is None:
            return _Variable(name, element=0, is_real=False)
        return _Variable(name, shape.element, shape.real)

    def _access_writer(
        self, instruction: Instruction, writes: bool, size: int
    ) -> Callable[..., str]:
        """A function that gives the text for one memory access, such as " [rsp+8]<-5"."""
        arrow = "]<-" if writes else "]->"
        values, variables = self._values, self._variables
        implied = numbers.memory_reading(instruction, size)
        is_plain = size <= 8 and instruction.flow != TRAP and implied is None
        on_stack = _Memo[int, str](
            lambda offset: f" [rsp{offset:+}{arrow}" if offset else f" [rsp{arrow}"
        )

        def write(address: int, rsp: int, value: Any) -> str:
            if address >= _ABOVE_PROGRAM and -SMALL <= address - rsp <= SMALL:
                place = on_stack[address - rsp]
                if is_plain:
                    return f"{place}{values[value]}"
                return place + self._memory_value(instruction, size, value, implied)
            name, element, is_real = variables[address]
            if is_plain and not is_real and (element < 2 or value < _NEVER_NEGATIVE):
                return f" [{name or hex(address)}{arrow}{values[value]}"
            # A floating-point declaration counts for more than the instruction; any other for less.
            declared = numbers.declared_reading(element, is_real, size)
            reading = (declared or implied) if is_real else (implied or declared)
            text = self._memory_value(instruction, size, value, reading)
            return f" [{name or hex(address)}{arrow}{text}"

        return write

    def _memory_value(
        self, instruction: Instruction, size: int, value: int | bytes, reading: Reading | None
    ) -> str:
        bits = as_number(value)
        largest_shown = 32
        if instruction.flow == TRAP:  # The kernel wrote it, and only the first 8 bytes are kept.
            largest_shown = 8
            text = bits.to_bytes(8, "little")[:size]
            if _TEXT.fullmatch(text):
                return quoted(text, 8) + (f"... ({size} bytes)" if size > 8 else "")
        if size > largest_shown:
            return f"{size} bytes"
        if reading is None and size in numbers.VECTOR_BYTES:
            reading = numbers.lanes_reading(size, lanes=None)
        return (reading and reading(bits)) or self._values[bits]


def _file_and_line(line: Line | None) -> str:
    return printable(f"{line.path.name}:{line.number}") if line else ""


def _flag_changes(old_and_new: int) -> str:
    """Text such as " +ZF -CF". The old flags are in the upper 16 bits, and the new in the lower."""
    old, new = divmod(old_and_new, 1 << 16)
    changed = [(name, new & bit) for name, bit in FLAGS.items() if (old ^ new) & bit]
    return "".join(f" {'+' if is_set else '-'}{name.upper()}" for name, is_set in changed)


def _compile(source: tuple[str, str]) -> Any:
    parameters, body = source
    return compile(f"def line({parameters}):\n {body}", "<trace line>", "exec")


_compiled = _Memo(_compile)
