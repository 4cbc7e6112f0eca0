"""Wrappers that say how a Python value is to be passed to a routine."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from harness.errors import UsageError
from harness.testing.strided import Layout

MAX_ALIGNMENT = 4096
DEFAULT_ALIGNMENT = 64  # a cache line, and a multiple of every vector's size
_FIELD_NAME = re.compile(r":[^:]*:")  # in the format of a buffer of structures


class _ShownByName(type):
    """A failed `assert` shows such a class as `i32`, and not as `<class 'harness...i32'>`."""

    def __repr__(cls) -> str:
        return cls.__name__


class i32(int, metaclass=_ShownByName):
    """A 32-bit argument: the upper half of its register is junk, as the ABI allows."""


class u32(i32):
    """An unsigned 32-bit argument, with junk in the upper half of its register."""


class f32(float, metaclass=_ShownByName):
    """A single-precision argument."""


class vector(bytes, metaclass=_ShownByName):
    """An `__m128` or `__m256` argument, made of 16 or 32 bytes from any buffer."""

    def __new__(cls, data: Any) -> vector:
        content = view_of(data).tobytes()
        if len(content) not in (16, 32):
            raise UsageError(f"a vector has 16 or 32 bytes, not {len(content)}")
        return super().__new__(cls, content)


class by_value(metaclass=_ShownByName):
    """A ctypes structure or union that is passed as C passes one, and not as a pointer."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.kind: Any = type(value)

    def __repr__(self) -> str:
        return f"by_value({self.kind.__name__})"


class buffer(metaclass=_ShownByName):
    """A buffer argument with a chosen place in memory, and a fence between its rows.

    Its address is `offset` past a multiple of `align`. `stride` is the bytes from one row to the
    next; for more than two dimensions it may be a tuple, the outermost first.
    """

    def __init__(
        self,
        data: Any,
        *,
        stride: int | Sequence[int] | None = None,
        align: int | None = None,
        offset: int = 0,
    ) -> None:
        self.data = data
        self.view = view_of(data)
        if offset and not align:
            align = DEFAULT_ALIGNMENT
        self.align = check_alignment(align) if align else None
        self.offset = _whole_number(offset, "offset")
        self.layout = _padded_layout(self.view, stride)

    @property
    def stride(self) -> int:
        """The bytes from one row to the next."""
        return self.layout.strides[0]

    def at(self, *index: int) -> Element:
        """A pointer to one item, as an argument. The routine may use the whole buffer."""
        shape = self.layout.shape[:-1]  # without the dimension for an item's bytes
        # An index may be one past the end, as a pointer may in C.
        in_range = all(0 <= i <= length for i, length in zip(index, shape, strict=False))
        if len(index) > len(shape) or not in_range:
            raise UsageError(f"there is no item {index} in a buffer of shape {shape}")
        steps = zip(index, self.layout.strides, strict=False)
        return Element(self, sum(int(i) * stride for i, stride in steps))

    def __repr__(self) -> str:
        rows = f", stride={self.stride}" if self.view.ndim > 1 else ""
        place = f", align={self.align}, offset={self.offset}" if self.align else ""
        return f"buffer(shape={self.view.shape}{rows}{place})"


class Element:
    """A pointer into a `buffer`."""

    def __init__(self, whole: buffer, offset: int) -> None:
        self.buffer = whole
        self.offset = offset  # in bytes, from the first item

    def __repr__(self) -> str:
        return f"{self.buffer!r} + {self.offset} bytes"


def alignments(
    data: Any, *, align: int = DEFAULT_ALIGNMENT, step: int | None = None, stride: int | None = None
) -> Iterator[buffer]:
    """Yield the same data at each offset from a multiple of `align`.

    The offsets are `step` bytes apart, or by default the size of one item.
    """
    for offset in range(0, check_alignment(align), step or view_of(data).itemsize):
        yield buffer(data, stride=stride, align=align, offset=offset)


def check_alignment(align: int) -> int:
    align = _whole_number(align, "align")
    if not 0 < align <= MAX_ALIGNMENT or align.bit_count() != 1:
        raise UsageError(f"align is a power of two up to {MAX_ALIGNMENT}, not {align}")
    return align


def _whole_number(value: Any, what: str) -> int:
    if not hasattr(value, "__index__"):
        raise UsageError(f"{what} is a whole number of bytes, not {value!r}")
    return int(value)


def _padded_layout(view: memoryview, stride: int | Sequence[int] | None) -> Layout:
    """The layout of a buffer in the guest. Dimensions with no given stride have no padding."""
    shape = (*(view.shape or ()), view.itemsize)
    given: Sequence[int] = []
    if stride is not None:
        given = stride if isinstance(stride, Sequence) else [stride]
    if len(given) >= len(shape):
        raise UsageError(f"{len(given)} strides are too many for a buffer of shape {view.shape}")
    strides = [1]
    row_bytes = view.itemsize  # the bytes that the dimensions inside `axis` cover
    for axis in reversed(range(len(shape) - 1)):
        step = _whole_number(given[axis], "stride") if axis < len(given) else row_bytes
        if abs(step) < row_bytes:
            raise UsageError(f"a stride of {step} bytes is too small for rows of {row_bytes} bytes")
        strides.insert(0, step)
        if shape[axis] == 0:
            row_bytes = 0
        else:
            row_bytes += (shape[axis] - 1) * abs(step)
    return Layout(0, shape, tuple(strides))


def view_of(value: Any) -> memoryview:
    """The memory of a buffer. Text is UTF-8 with a zero byte after it."""
    if isinstance(value, str):
        return memoryview(value.encode() + b"\0")
    try:
        view = memoryview(value)
    except (TypeError, ValueError):
        raise UsageError(
            f"a {type(value).__name__} cannot be an argument: give an int, a float, str, "
            'bytes, a bytearray, or numbers of a known size, as array.array("q", [1, 2])'
        ) from None
    # "O" is the format of a Python object, unless it is part of a field's name.
    if "O" in view.format and "O" in _FIELD_NAME.sub("", view.format):
        raise UsageError("a buffer of Python objects cannot be an argument: give it a number type")
    return view


def as_input(data: bytes | bytearray | str) -> bytes:
    """The bytes to give a program as its standard input."""
    if not isinstance(data, bytes | bytearray | str):
        raise UsageError(f"input is text or bytes, not {data!r}")
    return data.encode() if isinstance(data, str) else bytes(data)
