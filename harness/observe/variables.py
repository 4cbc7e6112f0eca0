"""A program's variables, arrays, strucs and constants, by name."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from harness.binary.elf import Image
from harness.errors import UnknownSymbol, UsageError
from harness.machine.memory import BadAddress, Memory

if TYPE_CHECKING:
    from harness.binary.declarations import Shape

Where = str | int  # a name or an address

TYPES = {
    name: struct.Struct(f"<{code}")
    for name, code in zip(
        ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64"),
        "bBhHiIqQfd",
        strict=True,
    )
}
TYPE_BY_SIZE = {1: "u8", 2: "i16", 4: "i32", 8: "i64"}  # for integer variables
MAX_STRING = 1 << 20


class Variables:
    """Reading and writing by name, for a loaded program and for a running one alike."""

    def __init__(self, image: Image, memory: Memory) -> None:
        self.image = image
        self._memory = memory
        self._layouts: dict[str, tuple[int, Shape]] = {}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.image.name}>"

    def address(self, where: Where) -> int:
        if isinstance(where, str):
            return self.image.symbols[where].address
        if not hasattr(where, "__index__"):
            raise UsageError(f"{where!r} is neither a name nor an address")
        return where.__index__()

    def _layout(self, name: str) -> tuple[int, Shape]:
        """A variable's address and shape."""
        if name not in self._layouts:
            self._layouts[name] = _variable(self.image, name)
        return self._layouts[name]

    def _size(self, name: str) -> int:
        _, shape = self._layout(name)
        return shape.size

    def __contains__(self, name: str) -> bool:
        return name in self.image.symbols

    def __getitem__(self, name: str) -> Any:
        """A constant, one number, an `Array` of numbers, or bytes."""
        if name not in self._layouts and not self.image.symbols.is_label(name):
            return self.image.symbols.constant(name)
        return self._get(*self._layout(name))

    def __setitem__(self, name: str, value: Any) -> None:
        self._set(*self._layout(name), value, name)

    def _get(self, address: int, shape: Shape) -> Any:
        size, element, real = shape
        kind = f"f{8 * element}" if real else TYPE_BY_SIZE[element]
        if size == element:
            return TYPES[kind].unpack(self._memory.read(address, size))[0]
        if element == 1:
            return self._memory.read(address, size)
        return Array(self, address, kind, element, size // element)

    def _set(self, address: int, shape: Shape, value: Any, what: str) -> None:
        size, element, real = shape
        if isinstance(value, bytes | bytearray | str):
            data = as_bytes(value)
        elif isinstance(value, Iterable):
            data = b"".join(encode(item, element, what, real) for item in value)
        elif size == element:
            data = encode(value, size, what, real)
        else:
            raise UsageError(f"{what} is {size} bytes long: give bytes or a list, or use array()")
        _check_fit(data, size, what)
        self.write(address, data)

    def read(self, where: Where, size: int | None = None) -> bytes:
        """The bytes at a name or an address. Without `size`, the whole variable."""
        if size is None:
            if not isinstance(where, str):
                raise UsageError("reading at an address needs a size")
            size = self._size(where)
        return self._memory.read(self.address(where), size)

    def write(self, where: Where, data: bytes | bytearray | str) -> None:
        """A str is written as UTF-8 with a zero byte after it. Read-only data can be written."""
        data = as_bytes(data)
        if isinstance(where, str):
            _check_fit(data, self._size(where), where)
        address = self.address(where)
        if (reach := self._memory.reach(address, len(data))) < len(data):
            raise BadAddress(address + reach)
        self._memory.store(address, data)

    def string(self, where: Where) -> str:
        """The UTF-8 text there, up to its zero byte."""
        return self._memory.string(self.address(where), MAX_STRING).decode(errors="replace")

    def array(self, where: Where, element: str, count: int | None = None) -> Array:
        """A live view. `element` is a type such as "i32" or "f64", or the name of a struc."""
        stride = TYPES[element].size if element in TYPES else self._struc_size(element)
        if count is None:
            if not isinstance(where, str):
                raise UsageError("an array at an address needs a count")
            count = self._size(where) // stride
        return Array(self, self.address(where), element, stride, count)

    def struct(self, where: Where, struc: str) -> Struct:
        """A live view, whose attributes are the struc's fields."""
        self._struc_size(struc)
        return Struct(self, self.address(where), struc)

    def _struc_size(self, name: str) -> int:
        if f"{name}_size" not in self.image.symbols.constants:
            raise UnknownSymbol(f"{name} is neither a struc nor one of {', '.join(TYPES)}")
        return self.image.symbols.constant(f"{name}_size")


@cache
def _variable(image: Image, name: str) -> tuple[int, Shape]:
    from harness.binary.declarations import variable_shape

    symbol = image.symbols[name]
    return symbol.address, variable_shape(image, symbol)


@cache
def _fields(image: Image, struc: str) -> dict[str, tuple[int, Shape]]:
    from harness.binary.declarations import field_shape

    return {
        name: (offset, field_shape(image, struc, name, room))
        for name, (offset, room) in image.symbols.fields(struc).items()
    }


def as_bytes(data: bytes | bytearray | str) -> bytes:
    """Text as UTF-8 with a zero byte after it."""
    if isinstance(data, int | float | Struct | None):
        raise UsageError(f"{data!r} is not bytes or text; to store a number, program[name] = ...")
    return data.encode() + b"\0" if isinstance(data, str) else bytes(data)


def _check_fit(data: bytes, size: int, what: str) -> None:
    if len(data) > size:
        raise UsageError(f"{len(data)} bytes do not fit in {what}, which has {size}")


def encode(value: object, size: int, what: str, real: bool = False) -> bytes:
    """The `size` bytes for a number, signed or unsigned. A struc or None is a pointer. With `real`,
    an int is stored as floating point. `what` names the place, for an error."""
    if value is None or isinstance(value, Struct):
        value = 0 if value is None else value.__index__()
    if real and isinstance(value, int):
        value = float(value)
    if isinstance(value, float) and size in (4, 8):
        with suppress(OverflowError):
            return TYPES[f"f{8 * size}"].pack(value)
    modulus = 1 << (8 * size)
    if not isinstance(value, int) or not -modulus // 2 <= value < modulus:
        raise UsageError(f"{value!r} does not fit in {what}, which has {8 * size} bits")
    return (value % modulus).to_bytes(size, "little")


class Array:
    """An array in the program's memory. It is indexed, sliced and compared like a list."""

    def __init__(self, owner: Variables, address: int, element: str, stride: int, count: int):
        self.address = address
        self._owner, self._element = owner, element
        self._addresses = range(address, address + stride * count, stride)

    def __len__(self) -> int:
        return len(self._addresses)

    def __iter__(self) -> Iterator[Any]:
        if self._element not in TYPES:
            return (Struct(self._owner, at, self._element) for at in self._addresses)
        data = self._owner.read(self.address, len(self) * self._addresses.step)
        return (value for (value,) in TYPES[self._element].iter_unpack(data))

    def _at(self, index: int) -> int:
        try:
            return self._addresses[index]
        except IndexError:
            raise IndexError(f"there is no element {index} in an array of {len(self)}") from None

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        address = self._at(index)
        if self._element not in TYPES:
            return Struct(self._owner, address, self._element)
        return TYPES[self._element].unpack(self._owner.read(address, self._addresses.step))[0]

    def __setitem__(self, index: int | slice, value: Any) -> None:
        if isinstance(index, slice):
            indices, values = range(len(self))[index], list(value)
            if len(indices) != len(values):
                raise UsageError(f"{len(values)} values cannot replace {len(indices)}")
            for each, item in zip(indices, values, strict=True):
                self[each] = item
        elif self._element not in TYPES:
            self[index].update(value)
        else:
            real = self._element.startswith("f")
            if isinstance(value, float) and not real:
                raise UsageError(f"{value!r} is not a value of type {self._element}")
            data = encode(value, self._addresses.step, "an element", real)
            self._owner.write(self._at(index), data)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Iterable) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


class Struct:
    """A NASM struc in memory, whose fields are attributes. As an argument, it is a pointer."""

    _owner: Variables
    _address: int
    _struc: str

    def __init__(self, owner: Variables, address: int, struc: str) -> None:
        vars(self).update(_owner=owner, _address=address, _struc=struc)

    def __index__(self) -> int:
        return self._address

    def _field(self, name: str) -> tuple[int, Shape]:
        fields = _fields(self._owner.image, self._struc)
        if name not in fields:
            raise AttributeError(f"{self._struc} has no field {name}, only {', '.join(fields)}")
        offset, shape = fields[name]
        return self._address + offset, shape

    def __getattr__(self, name: str) -> Any:
        return self._owner._get(*self._field(name))

    def __setattr__(self, name: str, value: Any) -> None:
        self._owner._set(*self._field(name), value, f"{self._struc}.{name}")

    def update(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            setattr(self, name, value)

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _fields(self._owner.image, self._struc)}

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.as_dict().items())
        return f"{self._struc}({fields})"
