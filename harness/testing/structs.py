"""ctypes objects as arguments: the pointers inside them, and how they are passed by value."""

from __future__ import annotations

import ctypes
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple, Protocol

from harness.errors import UsageError
from harness.machine.conventions import Convention
from harness.machine.memory import Memory
from harness.testing.blocks import Block, Pointer, SharedBlock
from harness.testing.strided import layout_of

INTEGER, SSE = "integer", "sse"  # the System V classes of an eightbyte
_KEPT = "_harness_targets"  # an attribute that keeps alive what a routine made an object point to


class Field(NamedTuple):
    offset: int
    kind: Any  # a ctypes type that is no structure, union or array
    in_union: bool


class Target(NamedTuple):
    """A Python object to which a pointer may lead."""

    low: int
    high: int
    value: Any


class Placed(Protocol):
    def nearest(self, address: int) -> Block | None: ...


def _fields(kind: Any, offset: int = 0, in_union: bool = False) -> Iterator[Field]:
    if issubclass(kind, ctypes.Array):
        for index in range(kind._length_):
            yield from _fields(kind._type_, offset + index * ctypes.sizeof(kind._type_), in_union)
    elif issubclass(kind, ctypes.Structure | ctypes.Union):
        in_union = in_union or issubclass(kind, ctypes.Union)
        for base in kind.__mro__:
            for name, member, *_ in vars(base).get("_fields_", ()):
                yield from _fields(member, offset + getattr(kind, name).offset, in_union)
    elif issubclass(kind, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        raise UsageError(
            "a ctypes function pointer cannot be passed. Give the Python function itself; "
            "in a structure, make the field a c_void_p and set it to program.callback(function)"
        )
    else:
        yield Field(offset, kind, in_union)


def _pointer_fields(value: object) -> list[Field]:
    kind: Any = type(value)
    return _pointer_fields_of(kind)


@cache
def _pointer_fields_of(kind: Any) -> list[Field]:
    item = kind
    while issubclass(item, ctypes.Array):
        item = item._type_
    if item is not kind and not _pointer_fields_of(item):  # Do not walk a large array of numbers.
        return []
    pointers = (ctypes._Pointer, ctypes.c_char_p, ctypes.c_void_p)
    return [field for field in _fields(kind) if issubclass(field.kind, pointers)]


def _is_typed(field: Field) -> bool:
    """Whether it surely holds a pointer, which Python would follow if the field were read."""
    return not field.in_union and not issubclass(field.kind, ctypes.c_void_p)


def referent(value: Any) -> Any:
    """For `byref(x)`, `pointer(x)` and the like, the object that is meant. Otherwise `value`."""
    if type(value).__name__ == "CArgObject":
        if ctypes.cast(value, ctypes.c_void_p).value != ctypes.addressof(value._obj):
            raise UsageError("byref with an offset cannot be passed: give a slice of a memoryview")
        return value._obj
    if not isinstance(value, ctypes._Pointer | ctypes.c_char_p):
        return value
    address = int.from_bytes(value, "little")
    if not address:
        return None
    target = _Targets([value]).find(address)
    if target is None or target.low != address:
        raise _unknown_target("the argument")
    return _terminated(target.value)


def _terminated(value: Any) -> Any:
    """ctypes relies on the zero byte that Python keeps after a `bytes`."""
    return value + b"\0" if isinstance(value, bytes) else value


def _unknown_target(name: str) -> UsageError:
    return UsageError(
        f"a pointer in {name} leads to memory whose size is unknown. Point it at a ctypes object, "
        "such as (c_uint8 * n).from_buffer(data), or use an address from allocate()"
    )


class _Targets:
    """All that some ctypes objects keep alive, by its address in the host."""

    def __init__(self, roots: list[Any]) -> None:
        found = sorted(self._walk(roots), key=lambda target: (target.low, -target.high))
        self._outermost: list[Target] = []
        for target in found:
            if not self._outermost or target.high > self._outermost[-1].high:
                self._outermost.append(target)

    @staticmethod
    def _walk(pending: list[Any]) -> Iterator[Target]:
        seen: dict[int, Any] = {}
        while pending:
            value = pending.pop()
            if id(value) in seen or isinstance(value, str | None):
                continue
            seen[id(value)] = value
            if isinstance(value, dict | list | tuple):
                pending += value.values() if isinstance(value, dict) else value
                continue
            if hasattr(type(value), "_b_base_"):
                pending += (value._objects, value._b_base_, getattr(value, "__dict__", None))
            try:
                yield Target(*layout_of(memoryview(value)).extent, value)
            except (TypeError, ValueError):
                continue

    def find(self, address: int) -> Target | None:
        """A pointer may also lead just past the end of an object."""
        index = bisect_right(self._outermost, address, key=lambda target: target.low) - 1
        inside = index >= 0 and address <= self._outermost[index].high
        return self._outermost[index] if inside else None


class _Holder(NamedTuple):
    value: Any
    name: str
    place: Pointer | None  # None if it is passed by value
    pointers: dict[int, Pointer]  # by their offset in `value`


class HeldPointers:
    """Translates the pointers in a call's ctypes objects, to the guest's addresses and back."""

    def __init__(self, memory: Memory, add_buffer: Callable[[Any, str], Pointer]) -> None:
        self._memory, self._add_buffer = memory, add_buffer
        self._holders: list[_Holder] = []
        self._by_block: dict[Block | None, list[_Holder]] = {}
        self._strings: dict[int, bytes] = {}  # terminated copies, by the id of the original

    def add(self, value: Any, name: str, place: Pointer | None) -> None:
        if _pointer_fields(value):
            holder = _Holder(value, name, place, {})
            self._holders.append(holder)
            self._by_block.setdefault(place.block if place else None, []).append(holder)

    def follow(self, given: list[tuple[Any, Pointer]]) -> None:
        """Make a buffer of each object that is pointed to. That may add more holders."""
        if not self._holders:
            return
        targets = _Targets([each[0] for each in (*given, *self._holders)])
        for value, name, place, pointers in self._holders:
            content = bytes(value)
            for field in _pointer_fields(value):
                address = int.from_bytes(content[field.offset : field.offset + 8], "little")
                if target := targets.find(address):
                    start = self._add_target(target.value, name)
                    distance = start.distance + address - layout_of(memoryview(target.value)).offset
                    pointers[field.offset] = Pointer(start.block, distance)
                elif address and _is_typed(field) and not self._memory.region(address):
                    raise _unknown_target(name)
            if place and isinstance(place.block, SharedBlock):
                for offset, pointer in pointers.items():
                    place.block.pointers[place.distance + offset] = pointer

    def _add_target(self, value: Any, holder_name: str) -> Pointer:
        if isinstance(value, bytes):
            value = self._strings.setdefault(id(value), _terminated(value))
        prefix = "a buffer reached through "
        return self._add_buffer(value, prefix + holder_name.removeprefix(prefix))

    def for_guest(self, value: Any) -> bytes:
        """The bytes of an object that is passed by value."""
        content = bytearray(value)
        for holder in self._by_block.get(None, ()):
            if holder.value is value:
                for offset, pointer in holder.pointers.items():
                    content[offset : offset + 8] = pointer.address.to_bytes(8, "little")
        return bytes(content)

    def for_host(self, block: Block, image: bytes, placed: Placed) -> bytes:
        """A block's image after the call, with each pointer in it leading to a Python object."""
        result = bytearray(image)
        for value, name, place, _ in self._by_block.get(block, ()):
            assert place is not None
            span = slice(start := place.address - block.start, start + ctypes.sizeof(value))
            result[span] = _translated(value, image[span], block.image[span], name, placed)
        return bytes(result)


def _translated(value: Any, content: bytes, before: bytes, name: str, placed: Placed) -> bytes:
    """The guest's `content` for `value`, with its pointers changed to the host's addresses."""
    result, original = bytearray(content), bytes(value)
    for field in _pointer_fields(value):
        span = slice(field.offset, field.offset + 8)
        address = int.from_bytes(content[span], "little")
        block = placed.nearest(address)
        if content[span] == before[span]:
            result[span] = original[span]
        elif isinstance(block, SharedBlock) and block.low <= address - block.origin <= block.high:
            target = block.source.encode() if isinstance(block.source, str) else block.source
            vars(value).setdefault(_KEPT, {})[field.offset] = target
            host = layout_of(memoryview(target)).extent[0] + address - block.origin
            result[span] = host.to_bytes(8, "little")
        elif address and _is_typed(field):
            raise UsageError(
                f"a pointer in {name} now holds {address:#x}, which Python cannot follow. Make "
                "that field a c_void_p, and give the address to program.read or program.string"
            )
    return bytes(result)


def rebuilt(kind: Any, content: bytes, placed: Placed) -> Any:
    """The ctypes object for what a routine returned."""
    size = ctypes.sizeof(kind)
    value = kind()
    content = _translated(value, content[:size], bytes(size), "the result", placed)
    ctypes.memmove(ctypes.byref(value), content, size)
    return value


@cache
def classify(kind: Any, convention: Convention) -> tuple[str, ...] | None:
    """The class of each eightbyte of a structure, or None if it does not travel in registers."""
    if not (isinstance(kind, type) and issubclass(kind, ctypes.Structure | ctypes.Union)):
        name = getattr(kind, "__name__", kind)
        raise UsageError(f"by_value and returns= take a ctypes Structure or Union, not {name}")
    size, fields = ctypes.sizeof(kind), list(_fields(kind))
    if any(getattr(field.kind, "_type_", "") == "g" for field in fields):
        raise UsageError("a structure with a long double cannot be passed by value")
    if convention.by_position:
        return (INTEGER,) if size in (1, 2, 4, 8) else None
    if size > 16 or any(field.offset % ctypes.alignment(field.kind) for field in fields):
        return None
    reals = (ctypes.c_float, ctypes.c_double)
    integers = {field.offset // 8 for field in fields if not issubclass(field.kind, reals)}
    return tuple(INTEGER if index in integers else SSE for index in range((size + 7) // 8))


def copy_of(value: Any) -> Any:
    """A shallow copy of a ctypes object, which keeps alive what the original points to."""
    copy = type(value).from_buffer_copy(value)
    vars(copy)[_KEPT] = {"original": value}
    return copy


def returned(kind: Any, convention: Convention, integers: list[int], vectors: list[bytes]) -> bytes:
    """The bytes of a structure that came back in rax and rdx, and in xmm0 and xmm1."""
    general, floating = iter(integers), iter(vectors)
    return b"".join(
        next(general).to_bytes(8, "little") if each == INTEGER else next(floating)[:8]
        for each in classify(kind, convention) or ()
    )
