"""Turns a call's Python arguments into numbers, copying buffers into the guest on the way."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from harness.machine.conventions import Convention
from harness.machine.registers import PARTS
from harness.observe.variables import Array
from harness.testing.blocks import PLAIN_BUFFERS, Pointer
from harness.testing.buffers import Buffers, is_ctypes
from harness.testing.frame import Eightbytes, OnStack
from harness.testing.values import buffer, by_value, f32, vector

STRUCT_ALIGNMENT = 16  # of a structure that is passed or returned through a hidden pointer
_NUMBERS, _NOT_FOR_ONE_REGISTER = (int, float), (by_value, vector)


class Arguments:
    """`values` and `keywords` end up as `Frame.build` takes them."""

    def __init__(
        self,
        buffers: Buffers,
        convention: Convention,
        callback: Callable[[Callable[..., Any]], int],
    ) -> None:
        self._buffers, self._convention, self._callback = buffers, convention, callback
        self.values: list[Any] = []
        self.keywords: dict[str, Any] = {}
        #: Where the routine is to put its result, if that is a structure too large for registers.
        self.result: Pointer | None = None

    def expect(self, kind: Any) -> None:
        """Prepare for a structure as the result. Call this first: its address is an argument."""
        from ctypes import sizeof

        from harness.testing.structs import classify

        if classify(kind, self._convention) is None:
            room = buffer(bytearray(sizeof(kind)), align=STRUCT_ALIGNMENT)
            self.result = self._buffers.add(room, "the result")
            self.values.append(self.result)

    def convert(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        values = self.values
        for number, value in enumerate(arguments, 1):
            is_number = isinstance(value, _NUMBERS)
            values.append(value if is_number else self._gather(value, f"argument {number}"))
        for name, value in keywords.items():
            general = name in PARTS and not isinstance(value, _NOT_FOR_ONE_REGISTER)
            self.keywords[name] = self._gather(value, f"argument {name}") if general else value
        if self._buffers.blocks or self._buffers.held:
            self._buffers.place()
            self.values = [self._resolve(value) for value in values]
            for name, value in self.keywords.items():
                self.keywords[name] = self._resolve(value)

    def _gather(self, value: Any, name: str) -> Any:
        """A number, or something that becomes one once the buffers have their addresses."""
        if isinstance(value, _NUMBERS):
            return value
        if isinstance(value, vector):
            if self._convention.by_position:  # win64 passes a pointer to a copy.
                return self._buffers.add(buffer(bytes(value), align=len(value)), name)
            return value
        if isinstance(value, PLAIN_BUFFERS):
            return self._buffers.add(value, name)
        if isinstance(value, by_value):
            return self._gather_struct(value, name)
        if is_ctypes(value) or type(value).__name__ == "CArgObject":
            from harness.testing.structs import referent

            value = referent(value)
            return 0 if value is None else self._buffers.add(value, name)
        if (number := _as_number(value)) is not None:
            return number
        return self._callback(value) if callable(value) else self._buffers.add(value, name)

    def _gather_struct(self, argument: by_value, name: str) -> Any:
        from harness.testing.structs import classify, copy_of

        if classify(argument.kind, self._convention) is None and self._convention.by_position:
            pointer = self._buffers.add(copy_of(argument.value), name)
            pointer.block.align = STRUCT_ALIGNMENT
            return pointer
        self._buffers.hold(argument.value, name, None)
        return argument

    def _resolve(self, value: Any) -> Any:
        if isinstance(value, Pointer):
            return value.address
        if not isinstance(value, by_value) or self._buffers.held is None:
            return value
        from harness.testing.structs import INTEGER, classify

        content = self._buffers.held.for_guest(value.value)
        classes = classify(value.kind, self._convention)
        if classes is None:
            return OnStack(content)
        parts = (content[at : at + 8].ljust(8, b"\0") for at in range(0, len(content), 8))
        return Eightbytes(
            int.from_bytes(part, "little") if kind == INTEGER else part
            for kind, part in zip(classes, parts, strict=True)
        )


def _as_number(value: Any) -> int | float | None:
    """For None, a live array or struc, or a NumPy scalar: the number that it stands for."""
    if value is None:
        return 0
    if isinstance(value, Array):
        return value.address
    if hasattr(value, "__len__"):  # A NumPy array has __index__ too, but is no number.
        return None
    if hasattr(value, "__index__"):
        return int(value.__index__())
    kind = getattr(getattr(value, "dtype", None), "char", None)
    return f32(value) if kind == "f" else int(value) if kind == "?" else None
