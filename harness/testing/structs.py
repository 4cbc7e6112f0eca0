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
from harness.testing.strided import is_byref, is_ctypes, layout_of

INTEGER, SSE = "integer", "sse"  # the System V classes of an eightbyte
MAX_IN_REGISTERS = 16  # the bytes of a structure that System V passes in registers
_KEEP_ALIVE = "_harness_targets"  # an attribute for what a ctypes object must keep alive


class Field(NamedTuple):
    """A number or a pointer inside a ctypes object."""

    offset: int
    kind: Any  # a ctypes type that is no structure, union or array
    in_union: bool


class Target(NamedTuple):
    """A Python object to which a pointer may lead."""

    low: int  # its first address in the host
    high: int  # the address after its last byte
    value: Any


class BlockFinder(Protocol):
    """The part of `Buffers` that is needed here."""

    def nearest(self, address: int) -> Block | None: ...


def _fields(kind: Any, offset: int = 0, in_union: bool = False) -> Iterator[Field]:
    """Each number and pointer in a ctypes type, through any depth of arrays and structures."""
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


def _is_surely_a_pointer(field: Field) -> bool:
    """Whether Python would follow the field as a pointer on reading it.

    A `c_void_p` is only a number to Python, and a member of a union may hold anything.
    """
    return not field.in_union and not issubclass(field.kind, ctypes.c_void_p)


def referent(value: Any) -> Any:
    """For `byref(x)`, `pointer(x)` and the like, the object that is meant. Otherwise `value`."""
    if is_byref(value):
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
    return _with_terminator(target.value)


def _with_terminator(value: Any) -> Any:
    """A `c_char_p` relies on the zero byte that Python keeps after a `bytes`, so copy that too."""
    return value + b"\0" if isinstance(value, bytes) else value


def _unknown_target(name: str) -> UsageError:
    return UsageError(
        f"a pointer in {name} leads to memory whose size is unknown. Point it at a ctypes object, "
        "such as (c_uint8 * n).from_buffer(data), or use an address from allocate()"
    )


class _Targets:
    """Every buffer that some ctypes objects keep alive, to be looked up by its address in the
    host.
    """

    def __init__(self, roots: list[Any]) -> None:
        found = sorted(self._walk(roots), key=lambda target: (target.low, -target.high))
        self._outermost: list[Target] = []  # those that are not part of another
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
            if is_ctypes(value):
                pending += (value._objects, value._b_base_, getattr(value, "__dict__", None))
            try:
                yield Target(*layout_of(memoryview(value)).extent, value)
            except (TypeError, ValueError):  # It is not a buffer.
                continue

    def find(self, address: int) -> Target | None:
        """The target that holds the address. A pointer may also lead just past a target's end."""
        index = bisect_right(self._outermost, address, key=lambda target: target.low) - 1
        inside = index >= 0 and address <= self._outermost[index].high
        return self._outermost[index] if inside else None


class _Holder(NamedTuple):
    """A ctypes object that has pointers in it."""

    value: Any
    name: str  # for messages
    place: Pointer | None  # where its copy is, or None if it is passed by value
    pointers: dict[int, Pointer]  # by their offset in `value`


class InnerPointers:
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

    def follow(self, buffers: list[Any]) -> None:
        """Add each object that is pointed to as a buffer. `buffers` are those that the call has.

        A new buffer may have pointers in it too, so `_holders` grows during the loop.
        """
        if not self._holders:
            return
        targets = _Targets([*buffers, *(holder.value for holder in self._holders)])
        for value, name, place, pointers in self._holders:
            content = bytes(value)
            for field in _pointer_fields(value):
                address = int.from_bytes(content[field.offset : field.offset + 8], "little")
                if target := targets.find(address):
                    start = self._add_target(target.value, name)
                    offset_in_target = address - layout_of(memoryview(target.value)).offset
                    pointers[field.offset] = Pointer(start.block, start.offset + offset_in_target)
                elif address and _is_surely_a_pointer(field) and not self._memory.region(address):
                    raise _unknown_target(name)
            if place and isinstance(place.block, SharedBlock):
                for offset, pointer in pointers.items():
                    place.block.pointers[place.offset + offset] = pointer

    def _add_target(self, value: Any, holder_name: str) -> Pointer:
        if isinstance(value, bytes):
            value = self._strings.setdefault(id(value), _with_terminator(value))
        prefix = "a buffer reached through "
        return self._add_buffer(value, prefix + holder_name.removeprefix(prefix))

    def for_guest(self, value: Any) -> bytes:
        """The bytes of an object that is passed by value, with the guest's addresses in it."""
        content = bytearray(value)
        for holder in self._by_block.get(None, ()):
            if holder.value is value:
                for offset, pointer in holder.pointers.items():
                    content[offset : offset + 8] = pointer.address.to_bytes(8, "little")
        return bytes(content)

    def for_host(self, block: Block, image: bytes, blocks: BlockFinder) -> bytes:
        """A block's image after the call, with each pointer in it leading to a Python object."""
        result = bytearray(image)
        for value, name, place, _ in self._by_block.get(block, ()):
            assert place is not None
            start = place.address - block.start
            span = slice(start, start + ctypes.sizeof(value))
            result[span] = _translated(value, image[span], block.image[span], name, blocks)
        return bytes(result)


def _translated(value: Any, content: bytes, before: bytes, name: str, blocks: BlockFinder) -> bytes:
    """The guest's `content` for `value`, with its pointers changed to the host's addresses.

    `before` is what the guest held before the call.
    """
    result, original = bytearray(content), bytes(value)
    for field in _pointer_fields(value):
        span = slice(field.offset, field.offset + 8)
        address = int.from_bytes(content[span], "little")
        block = blocks.nearest(address)
        if content[span] == before[span]:
            result[span] = original[span]
        elif isinstance(block, SharedBlock) and block.low <= address - block.origin <= block.high:
            target = block.source.encode() if isinstance(block.source, str) else block.source
            vars(value).setdefault(_KEEP_ALIVE, {})[field.offset] = target
            host_origin, _ = layout_of(memoryview(target)).extent
            result[span] = (host_origin + address - block.origin).to_bytes(8, "little")
        elif address and _is_surely_a_pointer(field):
            raise UsageError(
                f"a pointer in {name} now holds {address:#x}, which Python cannot follow. Make "
                "that field a c_void_p, and give the address to program.read or program.string"
            )
    return bytes(result)


def returned_struct(
    kind: Any,
    convention: Convention,
    in_memory: Pointer | None,
    registers: Any,
    blocks: BlockFinder,
) -> Any:
    """The structure of type `kind` that a routine has returned, as a ctypes object.

    It is at `in_memory`, or if that is None, in `registers`, which is the call's `Result`.
    """
    if in_memory:
        content = in_memory.block.source.view.tobytes()
    else:
        general = iter((registers.rax.to_bytes(8, "little"), registers.rdx.to_bytes(8, "little")))
        vector = iter((registers.xmm0[:8], registers.xmm1[:8]))
        classes = classify(kind, convention) or ()
        content = b"".join(next(general if each == INTEGER else vector) for each in classes)
    size = ctypes.sizeof(kind)
    value = kind()
    content = _translated(value, content[:size], bytes(size), "the result", blocks)
    ctypes.memmove(ctypes.byref(value), content, size)
    return value


@cache
def classify(kind: Any, convention: Convention) -> tuple[str, ...] | None:
    """The ABI's class for each eightbyte of a structure, or None if it is passed in memory."""
    if not (isinstance(kind, type) and issubclass(kind, ctypes.Structure | ctypes.Union)):
        name = getattr(kind, "__name__", kind)
        raise UsageError(f"by_value and returns= take a ctypes Structure or Union, not {name}")
    size, fields = ctypes.sizeof(kind), list(_fields(kind))
    if any(getattr(field.kind, "_type_", "") == "g" for field in fields):  # c_longdouble
        raise UsageError("a structure with a long double cannot be passed by value")
    if convention.by_position:  # win64
        return (INTEGER,) if size in (1, 2, 4, 8) else None
    has_unaligned_field = any(field.offset % ctypes.alignment(field.kind) for field in fields)
    if size > MAX_IN_REGISTERS or has_unaligned_field:
        return None
    reals = (ctypes.c_float, ctypes.c_double)
    integers = {field.offset // 8 for field in fields if not issubclass(field.kind, reals)}
    return tuple(INTEGER if index in integers else SSE for index in range((size + 7) // 8))


def copy_of(value: Any) -> Any:
    """A shallow copy of a ctypes object, which keeps alive what the original points to."""
    copy = type(value).from_buffer_copy(value)
    vars(copy)[_KEEP_ALIVE] = {"original": value}
    return copy
