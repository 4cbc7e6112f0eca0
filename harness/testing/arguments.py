"""Turns a call's Python arguments into numbers, copying buffers into the guest on the way."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from harness.machine.conventions import Convention
from harness.machine.registers import PARTS
from harness.observe.variables import Array
from harness.testing.blocks import PLAIN_BUFFERS, Pointer
from harness.testing.buffers import Buffers
from harness.testing.frame import Eightbytes, OnStack
from harness.testing.strided import is_byref, is_ctypes
from harness.testing.values import buffer, by_value, f32, vector

STRUCT_ALIGNMENT = 16  # of a structure that is passed or returned through a hidden pointer
_NUMBERS = (int, float)
_TOO_LARGE_FOR_A_GENERAL_REGISTER = (by_value, vector)


class Arguments:
    """The arguments of one call. After `convert`, `values` and `keywords` suit `Frame.build`.

    Conversion takes two passes. The first collects the buffers, and leaves a `Pointer` in place of
    each. When all the buffers have been given addresses, the second pass puts those in.
    """

    def __init__(
        self,
        buffers: Buffers,
        convention: Convention,
        add_callback: Callable[[Callable[..., Any]], int],
    ) -> None:
        """`add_callback` makes a Python function callable by the guest, and returns its address."""
        self._buffers = buffers
        self._convention = convention
        self._add_callback = add_callback
        self.values: list[Any] = []
        self.keywords: dict[str, Any] = {}
        #: Where the routine is to put its result, if that is a structure too large for registers.
        self.result: Pointer | None = None

    def prepare_struct_result(self, kind: Any) -> None:
        """Make room for a returned structure, if it does not fit in registers.

        Call this before `convert`, since the address of that room is the first argument.
        """
        from ctypes import sizeof

        from harness.testing.structs import classify

        if classify(kind, self._convention) is None:
            room = buffer(bytearray(sizeof(kind)), align=STRUCT_ALIGNMENT)
            self.result = self._buffers.add(room, "the result")
            self.values.append(self.result)

    def convert(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        """Fill in `values` and `keywords`, and copy the buffers into the guest."""
        for number, value in enumerate(arguments, 1):
            if not isinstance(value, _NUMBERS):
                value = self._collect(value, f"argument {number}")
            self.values.append(value)
        for name, value in keywords.items():
            if name in PARTS and not isinstance(value, _TOO_LARGE_FOR_A_GENERAL_REGISTER):
                value = self._collect(value, f"argument {name}")
            self.keywords[name] = value
        if self._buffers.blocks or self._buffers.inner_pointers:
            self._buffers.place()
            self.values = [self._resolve(value) for value in self.values]
            for name, value in self.keywords.items():
                self.keywords[name] = self._resolve(value)

    def _collect(self, value: Any, name: str) -> Any:
        """The first pass. Returns a number, a vector, or something for `_resolve` to finish."""
        if isinstance(value, _NUMBERS):
            return value
        if isinstance(value, vector):
            if self._convention.by_position:  # win64 passes a pointer to a copy.
                return self._buffers.add(buffer(bytes(value), align=len(value)), name)
            return value
        if isinstance(value, PLAIN_BUFFERS):
            return self._buffers.add(value, name)
        if isinstance(value, by_value):
            return self._collect_struct(value, name)
        if is_ctypes(value) or is_byref(value):
            from harness.testing.structs import referent

            value = referent(value)
            return 0 if value is None else self._buffers.add(value, name)
        if (number := _as_number(value)) is not None:
            return number
        if callable(value):
            return self._add_callback(value)
        return self._buffers.add(value, name)

    def _collect_struct(self, argument: by_value, name: str) -> Pointer | by_value:
        from harness.testing.structs import classify, copy_of

        fits_in_registers = classify(argument.kind, self._convention) is not None
        if not fits_in_registers and self._convention.by_position:
            # win64 passes a pointer to a copy.
            pointer = self._buffers.add(copy_of(argument.value), name)
            pointer.block.align = STRUCT_ALIGNMENT
            return pointer
        self._buffers.add_inner_pointers(argument.value, name, location=None)
        return argument

    def _resolve(self, value: Any) -> Any:
        """The second pass: a pointer becomes its address, and a structure becomes its bytes."""
        if isinstance(value, Pointer):
            return value.address
        if not isinstance(value, by_value) or self._buffers.inner_pointers is None:
            return value
        from harness.testing.structs import INTEGER, classify

        content = self._buffers.inner_pointers.for_guest(value.value)
        classes = classify(value.kind, self._convention)
        if classes is None:
            return OnStack(content)
        parts = (content[at : at + 8].ljust(8, b"\0") for at in range(0, len(content), 8))
        return Eightbytes(
            int.from_bytes(part, "little") if kind == INTEGER else part
            for kind, part in zip(classes, parts, strict=True)
        )


def _as_number(value: Any) -> int | float | None:
    """The number that stands for None, a live array or struc, or a NumPy scalar. Otherwise None."""
    if value is None:
        return 0
    if isinstance(value, Array):
        return value.address
    if hasattr(value, "__len__"):  # A NumPy array has __index__ too, but is no number.
        return None
    if hasattr(value, "__index__"):
        return int(value.__index__())
    numpy_type = getattr(getattr(value, "dtype", None), "char", None)
    if numpy_type == "f":  # numpy.float32
        return f32(value)
    if numpy_type == "?":  # numpy.bool_
        return int(value)
    return None
