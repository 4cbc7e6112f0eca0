"""Reading and changing the stopped program: registers, variables, memory and expressions."""

from __future__ import annotations

import re
import sys
from collections import deque
from collections.abc import Sequence
from functools import cached_property, partial

from harness.binary.declarations import Shape, field_shape, variable_shape
from harness.binary.elf import EXECUTE, PAGE
from harness.binary.symbols import Symbol
from harness.debugger import expressions
from harness.debugger.buffers import Buffer
from harness.debugger.execution import Execution
from harness.debugger.expressions import Expression
from harness.debugger.sources import Sources
from harness.debugger.values import Field, Formatter, Value, computed, from_float
from harness.errors import Error, UsageError
from harness.explain.lanes import Lanes
from harness.explain.numbers import X87_BYTES
from harness.machine.registers import FLAGS, NAMES, PARTS

GENERAL = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", *NAMES[8:16])
MAX_READ = 16 << 20  # bytes in one value
LISTED_BYTES = 1 << 20  # that are read of each variable for a list
REMEMBERED_PAGES = 64  # that were shown recently, and in which changes are marked

_X87 = [f"st{number}" for number in range(8)]
_YMM = [f"ymm{number}" for number in range(16)]
#: The size in bytes of each register and flag, other than the general registers.
_OTHER_REGISTERS = {
    **dict.fromkeys(("rip", "rflags", "fs_base", "gs_base"), 8),
    "mxcsr": 4,
    **dict.fromkeys(FLAGS, 1),
    **dict.fromkeys(_X87, X87_BYTES),
    **{f"mm{number}": 8 for number in range(8)},
    **{f"xmm{number}": 16 for number in range(16)},
    **dict.fromkeys(_YMM, 32),
}
_REMEMBERED = [*GENERAL, *FLAGS, *_X87, *_YMM]
_STRUC_VARIABLE = re.compile(
    r"^[ \t]*(?P<name>[\w.]+):?\s+(?:istruc +(?P<istruc>\w+)|resb +(?P<resb>\w+)_size\b)", re.M
)
#: Text up to the next comma that is not inside quotes.
_LIST_ITEM = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"])*"|[^,])+""")


class Inspector:
    """Gives the program's registers and memory as `Value`s, and knows which have just changed."""

    def __init__(self, execution: Execution, sources: Sources, buffers: Sequence[Buffer]) -> None:
        self._buffers = {each.symbol.name: each.symbol for each in buffers}
        self._sources = sources
        self._execution, self._memory = execution, execution.memory
        self._symbols = execution.image.symbols
        self._shapes: dict[int, Shape] = {each.symbol.address: each.shape for each in buffers}
        self._recently_shown_pages: deque[int] = deque(maxlen=REMEMBERED_PAGES)
        self._old_pages: dict[int, bytes] = {}
        self._old_registers: dict[str, int] = {}

    @property
    def formatter(self) -> Formatter:
        execution, buffers = self._execution, [*self._buffers.values()]
        return Formatter(execution.image, self._memory, execution.rsp, buffers)

    # Values

    def register(self, name: str) -> Value:
        """A register or a flag. A vector has lanes of four bytes, which a `Format` can change."""
        if name in PARTS:
            _, _, bits = PARTS[name]
            size = bits // 8
        else:
            size = _OTHER_REGISTERS[name]
        data = self._execution.register(name).to_bytes(size, "little")
        return Value(name, data, 4 if size >= 16 else size, real=size == X87_BYTES, register=name)

    @cached_property
    def variables(self) -> list[Symbol]:
        """A test's buffers, and the program's own variables without those of the C library."""
        return [*self._buffers.values(), *self._symbols.variables]

    def _shape(self, symbol: Symbol) -> Shape:
        if symbol.address not in self._shapes:
            self._shapes[symbol.address] = variable_shape(self._execution.image, symbol)
        return self._shapes[symbol.address]

    def variable(self, symbol: Symbol, most: int = sys.maxsize) -> Value:
        """A variable in its declared shape. No more than `most` of its bytes are read."""
        shape = self._shape(symbol)
        data = self._memory.peek(symbol.address, min(shape.size, most))
        struc = self._struc_of_variable.get(symbol.name, "")
        if self.is_struc(struc) and self._symbols.constant(f"{struc}_size") == len(data):
            return self.struc_at(struc, symbol.address)._replace(name=symbol.name)
        unread = max(0, shape.size - most)
        return Value(symbol.name, data, shape.element, shape.real, symbol.address, unread=unread)

    def listed(self, symbol: Symbol) -> Value:
        """As much of a variable as a list can show."""
        return self.variable(symbol, LISTED_BYTES)

    @cached_property
    def _struc_of_variable(self) -> dict[str, str]:
        """The struc of each variable that is declared with `istruc`, or as `resb NAME_size`."""
        texts = ("\n".join(self._sources.text(path)) for path in self._sources.files)
        matches = (match for text in texts for match in _STRUC_VARIABLE.finditer(text))
        return {match["name"]: match["istruc"] or match["resb"] for match in matches}

    def is_struc(self, name: str) -> bool:
        return name in self._symbols.constants and f"{name}_size" in self._symbols.constants

    def struc_at(self, name: str, address: int) -> Value:
        fields = (
            Field(field, offset, field_shape(self._execution.image, name, field, room))
            for field, (offset, room) in self._symbols.fields(name).items()
        )
        data = self._memory.read(address, self._symbols.constant(f"{name}_size"))
        in_order = tuple(sorted(fields, key=lambda field: field.offset))
        return Value(f"{name}({address:#x})", data, element=1, address=address, fields=in_order)

    def memory_at(
        self, address: int, count: int = 1, element: int = 0, real: bool = False
    ) -> Value:
        """`count` elements of `element` bytes each.

        If no size is given, it is that of the variable at the address, or else 8 bytes.
        """
        name = f"[{self.formatter.place(address)}]"
        if symbol := self._variable_at(address):
            shape = self._shape(symbol)
            index, misaligned = divmod(address - symbol.address, shape.element)
            if element in (0, shape.element) and not misaligned:
                element, real = shape.element, real or shape.real
                if count == 1 and index * element < shape.size:
                    name = symbol.name if shape.size == element else f"{symbol.name}[{index}]"
        size = count * (element or 8)
        if not 0 < size <= MAX_READ:
            raise UsageError(f"from 1 byte to {MAX_READ >> 20} MiB can be shown at a time")
        return Value(name, self._memory.read(address, size), element or 8, real, address)

    def lanes_at(self, address: int) -> Lanes | None:
        """The elements of the variable at an address, as the lanes of a vector."""
        symbol = self._variable_at(address)
        shape = self._shape(symbol) if symbol else None
        return Lanes(shape.element, shape.real) if shape and shape.element in (1, 2, 4, 8) else None

    def _variable_at(self, address: int) -> Symbol | None:
        buffers = (each for each in self._buffers.values() if each.address <= address < each.end)
        symbol = next(buffers, None) or self._symbols.around(address)
        return symbol if symbol and not symbol.code else None

    def read_again(self, value: Value) -> Value:
        """What the same register or memory holds now."""
        if value.address is not None:
            return value._replace(data=self._memory.peek(value.address, len(value.data)))
        if value.register is None:
            return value
        data = self.register(value.register).data
        return value._replace(data=data[value.offset : value.offset + len(value.data)])

    # Expressions

    def parse(self, text: str, as_address: bool = False) -> Expression:
        return expressions.parse(text, self, as_address)

    def evaluate(self, text: str) -> Value:
        return self.parse(text)()

    def address(self, text: str) -> int:
        """The address that an expression gives, in which a label stands for its address."""
        value = self.parse(text, as_address=True)()
        if value.real or value.length != 1:
            raise UsageError(f"{text} is not an address")
        return value.bits

    def may_be_code(self, address: int) -> bool:
        return bool(self._memory.reach(address, 1, EXECUTE))

    def lookup(self, name: str, as_address: bool) -> Expression:
        """What a name in an expression stands for. A label hides a register of the same name."""
        if name in self._buffers:
            if as_address:
                return partial(computed, name, self._buffers[name].address)
            return partial(self.variable, self._buffers[name])
        lower = name.lower()
        if name not in self._symbols and (lower in PARTS or lower in _OTHER_REGISTERS):
            return partial(self.register, lower)
        routine = self._symbols.around(self._execution.rip)
        if routine and name.startswith(".") and routine.name + name in self._symbols:
            name = routine.name + name  # a local label of the current routine
        variable, _, field = name.rpartition(".")
        if name not in self._symbols and variable in self._struc_of_variable:
            return partial(expressions.member, self.lookup(variable, as_address=False), field)
        if not self._symbols.is_label(name):
            return partial(computed, name, self._symbols.constant(name))
        symbol = self._symbols[name]
        # Data among the code has a size that NASM gave it by itself.
        is_routine = symbol.code and (symbol.declared or not symbol.size)
        if as_address or is_routine:
            return partial(computed, name, symbol.address)
        return partial(self.variable, symbol)

    # Edits

    def assign(self, target: Value, text: str) -> None:
        """Store an expression, text in quotes, or a list of those with commas between."""
        if target.address is None and target.register is None:
            raise UsageError(f"{target.name} is neither a register nor in memory")
        data = b"".join(self._encode(item, target) for item in _LIST_ITEM.findall(text))
        if not data:
            raise UsageError("no value was given")
        if text.rstrip().endswith('"') and len(data) < len(target.data):
            data += b"\0"  # as in C
        if len(data) > len(target.data):
            room = len(target.data)
            raise UsageError(f"{len(data)} bytes do not fit in {target.name}, which has {room}")
        if target.address is not None:
            self._execution.store(target.address, data)
        elif target.register:
            whole = bytearray(self.register(target.register).data)
            whole[target.offset : target.offset + len(data)] = data
            self._execution.set_register(target.register, int.from_bytes(whole, "little"))

    def _encode(self, text: str, target: Value) -> bytes:
        """The bytes for one item of an assignment to `target`."""
        value, size = self.evaluate(text), target.element
        if value.length != 1:  # Text or an array is padded to whole elements.
            return value.data + bytes(-len(value.data) % size)
        number = value.number
        if target.register in FLAGS and number not in (0, 1):
            raise UsageError(f"{text.strip()} does not fit in a flag, which is 0 or 1")
        try:
            if isinstance(number, int) and not target.real:
                return number.to_bytes(size, "little", signed=number < 0)
            if target.real or (target.register or "").startswith(("xmm", "ymm")):
                return from_float(number, size)
        except OverflowError:
            pass
        raise UsageError(f"{text.strip()} does not fit in {target.name}")

    # What has changed

    def remember_state(self) -> None:
        """Save the registers and the memory that may be on show, to tell later what has changed."""
        self._old_registers = {name: self._execution.register(name) for name in _REMEMBERED}
        stack = self._execution.rsp & -PAGE
        pages = {
            *self._recently_shown_pages,
            stack - PAGE,
            stack,
            stack + PAGE,
            *self._variable_pages,
        }
        self._old_pages = {page: self._memory.peek(page, PAGE) for page in pages if page >= 0}

    @cached_property
    def _variable_pages(self) -> set[int]:
        return {symbol.address & -PAGE for symbol in self.variables}

    def previous_bytes(self, value: Value) -> bytes:
        """Up to a page of the value as it was at `remember_state`; or if unknown, as it is now."""
        if value.address is not None:
            size, first_page = min(len(value.data), PAGE), value.address & -PAGE
            old = b""
            for page in range(first_page, value.address + size, PAGE):
                if page not in self._recently_shown_pages:
                    self._recently_shown_pages.append(page)
                old += self._old_pages.get(page) or self._memory.peek(page, PAGE)
            offset = value.address - first_page
            return old[offset : offset + size]
        bits = self._old_registers.get((value.register or "").replace("xmm", "ymm"))
        if bits is None:
            return value.data
        return bits.to_bytes(32, "little")[value.offset : value.offset + len(value.data)]

    def has_changed(self, value: Value) -> bool:
        return self.previous_bytes(value) != value.data[:PAGE]

    def changed_variables(self) -> set[Symbol]:
        peek = self._memory.peek
        pages = {page for page, old in self._old_pages.items() if peek(page, PAGE) != old}
        near = (symbol for symbol in self.variables if symbol.address & -PAGE in pages)
        return {symbol for symbol in near if self.has_changed(self.listed(symbol))}

    def try_evaluate(self, expression: Expression) -> Value | str:
        """The value, or why there is none at this moment."""
        try:
            return expression()
        except Error as error:
            return str(error)
