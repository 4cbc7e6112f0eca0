"""Python's buffers as they lie in the host's memory: their owners, shapes and strides.

This works through the buffer protocol alone, so NumPy is supported without being imported.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

_STRIDED, _WRITABLE = 0x18, 0x200  # PyBUF_STRIDES, PyBUF_WRITE
_LONG_RUN = 16  # adjacent bytes; from this many on, a copy takes them as one slice


class _PyBuffer(ctypes.Structure):
    _fields_ = (("address", ctypes.c_size_t), ("rest", ctypes.c_size_t * 9))


def _python_function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_get_buffer = _python_function(
    "PyObject_GetBuffer", ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int
)
_release_buffer = _python_function("PyBuffer_Release", None, ctypes.c_void_p)
_from_memory = _python_function(
    "PyMemoryView_FromMemory", ctypes.py_object, ctypes.c_size_t, ctypes.c_ssize_t, ctypes.c_int
)


class Layout(NamedTuple):
    """Which bytes of some memory an array takes. The last dimension is the bytes of one item."""

    offset: int  # of the first item
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def extent(self) -> tuple[int, int]:
        """The offset of its lowest byte, and the one after its highest."""
        if 0 in self.shape:
            return self.offset, self.offset
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low = sum(reach for reach in reaches if reach < 0)
        return self.offset + low, self.offset + sum(reaches) - low + 1

    def moved(self, distance: int) -> Layout:
        return Layout(self.offset + distance, self.shape, self.strides)


def layout_of(view: memoryview) -> Layout:
    """The offset in the result is the host's address of the first item."""
    shape, strides = view.shape or (), view.strides or ()
    return Layout(host_address(view), (*shape, view.itemsize), (*strides, 1))


def host_address(view: memoryview) -> int:
    buffer = _PyBuffer()
    _get_buffer(view, ctypes.byref(buffer), _STRIDED)
    address: int = buffer.address
    _release_buffer(ctypes.byref(buffer))
    return address


def host_bytes(start: int, end: int) -> memoryview:
    """The host's memory itself. The caller must keep its owner alive while using this."""
    view: memoryview = (
        _from_memory(start, end - start, _WRITABLE) if end > start else memoryview(b"")
    )
    return view


def owner_of(value: Any) -> Any:
    """The object whose memory a slice or a view is part of, or else `value` itself."""
    owner = parent = value
    while (parent := _parent(parent)) is not None:
        try:
            outer = layout_of(memoryview(parent)).extent
        except (TypeError, ValueError):  # NumPy's stride tricks put a plain object in between.
            continue
        inner = layout_of(memoryview(owner)).extent
        if not outer[0] <= inner[0] <= inner[1] <= outer[1]:
            break  # The "parent" of what a ctypes pointer points to is the pointer.
        owner = parent
    return owner


def _parent(value: Any) -> Any:
    if isinstance(value, memoryview):
        return value.obj
    if not hasattr(type(value), "_b_base_"):
        return getattr(value, "base", None)  # NumPy
    if value._b_base_ is not None:  # ctypes: a field or an item
        return value._b_base_
    kept = value._objects  # ctypes: made by from_buffer
    kept = kept.get("ffffffff") if isinstance(kept, dict) else kept
    return kept if isinstance(kept, memoryview) else None


def copy(target: memoryview, to: Layout, source: memoryview, at: Layout) -> None:
    """Copy an array between two layouts of the same shape, in as few slices as possible."""
    if 0 in to.shape:
        return
    dimensions = _merged(list(zip(to.shape, to.strides, at.strides, strict=True)))
    inner = dimensions[-1]
    if inner[0] < _LONG_RUN or not (inner[1] and inner[2]):
        inner = max((each for each in dimensions if each[1] and each[2]), default=(1, 1, 1))
    if inner in dimensions:
        dimensions.remove(inner)
    count, to_step, from_step = inner
    targets = _offsets(to.offset, [(n, stride) for n, stride, _ in dimensions])
    sources = _offsets(at.offset, [(n, stride) for n, _, stride in dimensions])
    if to_step == from_step == 1:
        for a, b in zip(targets, sources, strict=True):
            target[a : a + count] = source[b : b + count]
    else:
        for a, b in zip(targets, sources, strict=True):
            target[a::to_step][:count] = source[b::from_step][:count]


def _merged(dimensions: list[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    """Join each dimension to the next where both layouts leave no gap between them."""
    dimensions.sort(key=lambda each: abs(each[1]))
    merged = [(1, 1, 1)]
    for count, to_stride, from_stride in dimensions:
        inner, inner_to, inner_from = merged[0]
        if (to_stride, from_stride) == (inner * inner_to, inner * inner_from):
            merged[0] = (count * inner, inner_to, inner_from)
        elif count > 1:
            merged.insert(0, (count, to_stride, from_stride))
    return merged


def _offsets(start: int, dimensions: Sequence[tuple[int, int]]) -> list[int]:
    steps = ([index * stride for index in range(count)] for count, stride in dimensions)
    return [start + sum(each) for each in product(*steps)]


def mask(size: int, layouts: Sequence[Layout]) -> bytearray:
    """1 for each of `size` bytes that one of the layouts takes, and 0 for the others."""
    taken, ones = bytearray(size), memoryview(b"\1" * size)
    for layout in layouts:
        copy(memoryview(taken), layout, ones, layout)
    return taken
