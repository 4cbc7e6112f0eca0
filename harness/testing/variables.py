"""A program's variables, arrays, strucs and constants, by name."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from harness.binary.elf import Image
from harness.errors import UnknownSymbol, UsageError
from harness.machine.memory import BadAddress, Memory

Where = str | int  # a name or an address

TYPES = {
    name: struct.Struct(f"<{code}")
    for name, code in zip(
        ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64"),
        "bBhHiIqQfd",
        strict=True,
    )
}
NATURAL = {1: "u8", 2: "i16", 4: "i32", 8: "i64"}  # the type of a variable of this size
MAX_STRING = 1 << 20


class Variables:
    """Reading and writing by name, for a loaded program and for a running one alike."""

    def __init__(self, image: Image, memory: Memory) -> None:
        self.image = image
        self._memory = memory
        self._layouts: dict[str, tuple[int, int, int]] = {}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.image.name}>"

    def address(self, where: Where) -> int:
        return self.image.symbols[where].address if isinstance(where, str) else where

    def _layout(self, name: str) -> tuple[int, int, int]:
        """Its address, its size, and the size of an element."""
        if name not in self._layouts:
            from harness.binary.declarations import true_size

            symbol = self.image.symbols[name]
            size = true_size(self.image, symbol)
            element = symbol.size if symbol.size in NATURAL and size % symbol.size == 0 else 1
            self._layouts[name] = symbol.address, size, element
        return self._layouts[name]

    def __contains__(self, name: str) -> bool:
        return name in self.image.symbols

    def __getitem__(self, name: str) -> Any:
        """A constant or a number as an int, an array of words as an `Array`, the rest as bytes."""
        if name not in self._layouts and not self.image.symbols.is_label(name):
            return self.image.symbols.constant(name)
        address, size, element = self._layout(name)
        if size == element:
            return TYPES[NATURAL[size]].unpack(self._memory.read(address, size))[0]
        return self.read(name) if element == 1 else self.array(name, NATURAL[element])

    def __setitem__(
        self, name: str, value: float | bytes | bytearray | str | Iterable[Any]
    ) -> None:
        address, size, element = self._layout(name)
        if isinstance(value, int | float):
            if size != element:
                raise UsageError(f"{name} is {size} bytes long: use array({name!r}, TYPE)[INDEX]")
            self.write(address, encode(value, size, name))
        elif isinstance(value, bytes | bytearray | str):
            self.write(name, value)
        else:
            self.write(name, b"".join(encode(item, element, name) for item in value))

    def read(self, where: Where, size: int | None = None) -> bytes:
        """By default, all of a variable."""
        if size is None:
            if not isinstance(where, str):
                raise UsageError("reading at an address needs a size")
            size = self._layout(where)[1]
        return self._memory.read(self.address(where), size)

    def write(self, where: Where, data: bytes | bytearray | str) -> None:
        """A str is written as UTF-8 with a zero byte after it. Read-only data can be written."""
        data = data.encode() + b"\0" if isinstance(data, str) else bytes(data)
        if isinstance(where, str) and len(data) > (size := self._layout(where)[1]):
            raise UsageError(f"{len(data)} bytes do not fit in {where}, which has {size}")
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
            count = self._layout(where)[1] // stride
        return Array(self, self.address(where), element, stride, count)

    def struct(self, where: Where, struc: str) -> Struct:
        """A live view, whose attributes are the struc's fields."""
        self._struc_size(struc)
        return Struct(self, self.address(where), struc)

    def _struc_size(self, name: str) -> int:
        if f"{name}_size" not in self.image.symbols.constants:
            raise UnknownSymbol(f"{name} is neither a struc nor one of {', '.join(TYPES)}")
        return self.image.symbols.constant(f"{name}_size")


def encode(value: object, size: int, what: str) -> bytes:
    """An integer may be signed or unsigned, so long as it fits."""
    if isinstance(value, float) and size in (4, 8):
        return TYPES[f"f{8 * size}"].pack(value)
    if not isinstance(value, int) or not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
        raise UsageError(f"{value!r} does not fit in {what}, which has {8 * size} bits")
    return (value % (1 << 8 * size)).to_bytes(size, "little")


class Array:
    """Indexed and sliced like a list, and equal to a list of its elements."""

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

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        address = self._addresses[index]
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
            if self._element[0] == "f":
                value = float(value)
            elif isinstance(value, float):
                raise UsageError(f"{value!r} is not a value of type {self._element}")
            data = encode(value, self._addresses.step, "an element")
            self._owner.write(self._addresses[index], data)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Iterable) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


@cache
def _fields(image: Image, struc: str) -> dict[str, tuple[int, int]]:
    return image.symbols.fields(struc)


class Struct:
    """Fields of 1, 2, 4 or 8 bytes are ints, and others bytes. As an argument, it is a pointer."""

    _owner: Variables
    _address: int
    _struc: str

    def __init__(self, owner: Variables, address: int, struc: str) -> None:
        vars(self).update(_owner=owner, _address=address, _struc=struc)

    def __index__(self) -> int:
        return self._address

    def _field(self, name: str) -> tuple[int, int]:
        fields = _fields(self._owner.image, self._struc)
        if name not in fields:
            raise AttributeError(f"{self._struc} has no field {name}, only {', '.join(fields)}")
        return self._address + fields[name][0], fields[name][1]

    def __getattr__(self, name: str) -> Any:
        data = self._owner.read(*self._field(name))
        return TYPES[NATURAL[len(data)]].unpack(data)[0] if len(data) in NATURAL else data

    def __setattr__(self, name: str, value: Any) -> None:
        address, size = self._field(name)
        what = f"{self._struc}.{name}"
        data = value if isinstance(value, bytes | bytearray) else encode(value, size, what)
        if len(data) > size:
            raise UsageError(f"{len(data)} bytes do not fit in {what}, which has {size}")
        self._owner.write(address, data)

    def update(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            setattr(self, name, value)

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _fields(self._owner.image, self._struc)}

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.as_dict().items())
        return f"{self._struc}({fields})"
