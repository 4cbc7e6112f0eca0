"""The classes and tables of the `iced_x86` package, made from `members.json` and `constants.json`.

Each object holds the address of its value in the module's memory. The module follows
wasm-bindgen's conventions: text and bytes are passed as an address and a length, a result that is
large or may be an error is written to memory, and lists are built by calls to the host.
"""

from __future__ import annotations

import json
import struct
import threading
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from harness.machine.portable.runtime import Import, Instance
from harness.machine.registers import signed

FOLDER = Path(__file__).parent
_RESULT = struct.Struct("<4I")
#: Converts the 64 bits of a function's result, by the result's type.
_NUMBERS: dict[str, Callable[[int], object]] = {
    "none": lambda bits: None,
    "bool": lambda bits: bool(bits & 0xFFFF_FFFF),
    "u32": lambda bits: bits & 0xFFFF_FFFF,
    "i32": lambda bits: signed(bits, 32),
    "u64": int,
}


class _Call(NamedTuple):
    """How to call one of the module's functions: an entry of `members.json`."""

    function: str
    result: str  # a key of _NUMBERS, "text", "bytes", "numbers", "objects", or a class's name
    in_memory: bool  # The first argument then says where the result goes.
    error_word: int  # which word of that result says that it failed; 0 if it cannot


class _Module:
    """The running module, and the conversion of values on their way in and out."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listed: list[tuple[str, int]] = []  # the class and address of each object in a list
        self._error = ""
        #: Python may drop an object in the middle of a call, so it is freed at the next one.
        self.dropped: list[tuple[str, int]] = []
        self._instance = Instance(FOLDER / "iced.wasm", self._import)
        self._function = cache(self._instance.function)
        self._result = self._function("__wbindgen_malloc")(_RESULT.size, 8) & 0xFFFF_FFFF

    def _import(self, name: str) -> Import:
        """Our stand-in for one of the JavaScript functions that the module imports."""

        def note_error(address: int, size: int) -> int:
            self._error = self._instance.read(address, size).decode()
            return 0

        def throw(address: int, size: int) -> int:
            raise ValueError(self._instance.read(address, size).decode())

        def add_to_list(address: int, _: int) -> int:
            self._listed.append((listed[0], address))
            return 0

        listed = [each for each in _members() if name == f"__wbg_{each.lower()}_new"]
        if listed:
            return add_to_list
        if name == "__wbindgen_throw":
            return throw
        # `new Error(text)`. `new Array()` has no arguments, and so only clears the text.
        return note_error if name.startswith("__wbg_new_") else lambda first, second: 0

    def bind(self, call: _Call) -> Callable[..., Any]:
        """A function that takes and gives Python's values."""

        def invoke(*arguments: Any) -> Any:
            with self._lock:
                while self.dropped:
                    free, address = self.dropped.pop()
                    self._function(free)(address)
                return self._call(call, [n for each in arguments for n in self._passed(each)])

        return invoke

    def bind_getter(self, call: _Call) -> Callable[[_Object], Any]:
        """Like `bind` but quicker, since most calls only read a number from an object."""
        if call.in_memory or call.result not in _NUMBERS:
            return self.bind(call)
        lock, function, convert = self._lock, self._function, _NUMBERS[call.result]

        def get(value: _Object) -> Any:
            with lock:
                return convert(function(call.function)(value.address))

        return get

    def _passed(self, argument: Any) -> tuple[int, ...]:
        """The numbers that stand for an argument."""
        if isinstance(argument, int):
            return (argument,)
        if isinstance(argument, _Object):
            return (argument.address,)
        data = argument.encode() if isinstance(argument, str) else bytes(argument)
        address = self._function("__wbindgen_malloc")(len(data), 1) & 0xFFFF_FFFF
        self._instance.write(address, data)  # The function takes it over.
        return address, len(data)

    def _call(self, call: _Call, arguments: list[int]) -> Any:
        self._listed.clear()
        if call.in_memory:
            self._function(call.function)(self._result, *arguments)
            words = _RESULT.unpack(self._instance.read(self._result, _RESULT.size))
            if call.error_word and words[call.error_word]:
                raise ValueError(self._error)
            bits = words[0] | words[1] << 32
        else:
            bits = self._function(call.function)(*arguments)
        if call.result in _NUMBERS:
            return _NUMBERS[call.result](bits)
        if call.result == "objects":
            return [make_class(name).at(address) for name, address in self._listed]
        if call.result in ("text", "bytes", "numbers"):
            return self._take(call.result, bits & 0xFFFF_FFFF, bits >> 32)
        return make_class(call.result).at(bits & 0xFFFF_FFFF)

    def _take(self, kind: str, address: int, count: int) -> object:
        """Read a result from the module's memory, and free it there."""
        unit = 4 if kind == "numbers" else 1
        data = self._instance.read(address, count * unit)
        self._function("__wbindgen_free")(address, len(data), unit)
        if kind == "numbers":
            return list(struct.unpack(f"<{count}i", data))
        return data.decode() if kind == "text" else data


class _Object:
    """The base of iced's classes: a value in the module's memory."""

    address = 0
    _new: Any
    _free: str
    _dropped: list[tuple[str, int]]

    def __init__(self, *arguments: Any) -> None:
        self.address = self._new(*arguments)

    @classmethod
    def at(cls, address: int) -> _Object:
        made = cls.__new__(cls)
        made.address = address
        return made

    def __del__(self) -> None:
        if self.address:
            self._dropped.append((self._free, self.address))


# What the Python package has, and the JavaScript one spells differently or not at all.


class _Decoder(_Object):
    def __init__(self, bitness: int, data: bytes, options: int = 0, ip: int = 0) -> None:
        super().__init__(bitness, data, options)
        self.ip = ip

    def __iter__(self: Any) -> Iterator[Any]:
        while self.can_decode:
            yield self.decode()


class _BlockEncoder(_Object):
    def __init__(self, bitness: int, fix_branches: bool = True) -> None:
        super().__init__(bitness, not fix_branches)


class _FpuStackIncrementInfo(NamedTuple):
    increment: int
    conditional: bool
    writes_top: bool


class _Instruction(_Object):
    def __eq__(self: Any, other: object) -> bool:
        return isinstance(other, _Instruction) and bool(self.equals(other))

    def __hash__(self: Any) -> int:
        return int(self.code)

    def fpu_stack_increment_info(self: Any) -> _FpuStackIncrementInfo:
        return _FpuStackIncrementInfo(
            self.fpu_top_increment(), self.fpu_cond_writes_top(), self.fpu_writes_top()
        )


class _OpCodeInfo(_Object):
    def op_kinds(self: Any) -> list[int]:
        return [self.op_kind(index) for index in range(self.op_count)]


_BASES: dict[str, type[_Object]] = {
    base.__name__[1:]: base for base in (_Decoder, _BlockEncoder, _Instruction, _OpCodeInfo)
}


@cache
def _members() -> dict[str, dict[str, list[Any]]]:
    return dict(json.loads((FOLDER / "members.json").read_bytes()))


@cache
def _constants() -> dict[str, dict[str, int]]:
    return dict(json.loads((FOLDER / "constants.json").read_bytes()))


_module = _Module()


@cache
def make_class(name: str) -> type[_Object]:
    """One of iced's classes, such as `Decoder`."""
    calls = {member: _Call(*call) for member, call in _members()[name].items()}
    body: dict[str, object] = {"_free": calls.pop("free").function, "_dropped": _module.dropped}
    if new := calls.pop("new", None):
        body["_new"] = staticmethod(_module.bind(new._replace(result="u32")))
    for member, call in calls.items():
        kind, key = member.split()
        if kind == "get":
            setter = calls.get(f"set {key}")
            body[key] = property(_module.bind_getter(call), setter and _module.bind(setter))
        elif kind == "static":
            body[key] = staticmethod(_module.bind(call))
        elif kind == "method":
            body[key] = _module.bind(call)
    return type(name, (_BASES.get(name, _Object),), body)


@cache
def table(name: str) -> ModuleType | None:
    """A table of constants, such as `Register`."""
    if name not in _constants():
        return None
    module = ModuleType(name)
    vars(module).update(_constants()[name])
    return module
