"""Python's buffers as they lie in the host's memory: their owners, shapes and strides.

This works through the buffer protocol alone, so NumPy is supported without being imported.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

_PYBUF_STRIDES, _PYBUF_WRITE = 0x18, 0x200  # flags of Python's C API
_LONG_RUN = 16  # `copy` takes at least this many adjacent bytes as one slice
_CTYPES_BUFFER_KEY = "ffffffff"  # where an object from `from_buffer` keeps that buffer


class _PyBuffer(ctypes.Structure):
    """The C API's `Py_buffer`. Only its first field is needed here."""

    _fields_ = (("address", ctypes.c_size_t), ("rest", ctypes.c_size_t * 9))


def _python_function(name: str, result: Any, *parameters: Any) -> Any:
    """A function of Python's C API."""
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
        low = high = self.offset
        for count, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                low += (count - 1) * stride
            else:
                high += (count - 1) * stride
        return low, high + 1

    def moved(self, distance: int) -> Layout:
        return Layout(self.offset + distance, self.shape, self.strides)


def layout_of(view: memoryview) -> Layout:
    """The layout of a buffer in the host's memory. Its offset is the address of the first item."""
    shape, strides = view.shape or (), view.strides or ()
    return Layout(host_address(view), (*shape, view.itemsize), (*strides, 1))


def host_address(view: memoryview) -> int:
    buffer = _PyBuffer()
    _get_buffer(view, ctypes.byref(buffer), _PYBUF_STRIDES)
    address: int = buffer.address
    _release_buffer(ctypes.byref(buffer))
    return address


def host_bytes(start: int, end: int) -> memoryview:
    """A view of the host's memory. The caller must keep its owner alive while using it."""
    if end <= start:
        return memoryview(b"")
    view: memoryview = _from_memory(start, end - start, _PYBUF_WRITE)
    return view


def is_ctypes(value: Any) -> bool:
    return hasattr(type(value), "_b_base_")


def is_byref(value: Any) -> bool:
    """Whether it is a result of `ctypes.byref`, whose type has no public name."""
    return type(value).__name__ == "CArgObject"


def owner_of(value: Any) -> Any:
    """The object whose memory a slice or a view is part of, or else `value` itself."""
    owner = parent = value
    while (parent := _parent(parent)) is not None:
        try:
            parent_low, parent_high = layout_of(memoryview(parent)).extent
        except (TypeError, ValueError):  # NumPy's stride tricks put a plain object in between.
            continue
        low, high = layout_of(memoryview(owner)).extent
        if not parent_low <= low <= high <= parent_high:
            break  # ctypes gives a pointer as the parent of the object that it points to.
        owner = parent
    return owner


def _parent(value: Any) -> Any:
    """The object that `value` was made from, if it is a view."""
    if isinstance(value, memoryview):
        return value.obj
    if not is_ctypes(value):
        return getattr(value, "base", None)  # NumPy
    if value._b_base_ is not None:  # a field of a structure, or an item of an array
        return value._b_base_
    kept = value._objects  # what it keeps alive
    if isinstance(kept, dict):
        kept = kept.get(_CTYPES_BUFFER_KEY)
    return kept if isinstance(kept, memoryview) else None


class _Axis(NamedTuple):
    """One dimension of a copy."""

    length: int
    target_stride: int
    source_stride: int


_SINGLE_BYTE = _Axis(1, 1, 1)


def copy(
    target: memoryview, target_layout: Layout, source: memoryview, source_layout: Layout
) -> None:
    """Copy an array between two layouts of the same shape, in as few slices as possible."""
    if 0 in target_layout.shape:
        return
    axes = _merged(target_layout, source_layout)
    # One axis is copied by slicing, and Python loops over the others.
    sliced = _axis_to_slice(axes)
    if sliced in axes:
        axes.remove(sliced)
    targets = _offsets(target_layout.offset, [(each.length, each.target_stride) for each in axes])
    sources = _offsets(source_layout.offset, [(each.length, each.source_stride) for each in axes])
    length, target_stride, source_stride = sliced
    if target_stride == source_stride == 1:
        for to, at in zip(targets, sources, strict=True):
            target[to : to + length] = source[at : at + length]
    else:
        for to, at in zip(targets, sources, strict=True):
            target[to::target_stride][:length] = source[at::source_stride][:length]


def _axis_to_slice(axes: list[_Axis]) -> _Axis:
    """The innermost axis if it is long, and otherwise the longest. A slice cannot have stride 0."""
    innermost = axes[-1]
    if innermost.length >= _LONG_RUN and innermost.target_stride and innermost.source_stride:
        return innermost
    candidates = (axis for axis in axes if axis.target_stride and axis.source_stride)
    return max(candidates, default=_SINGLE_BYTE)


def _merged(target: Layout, source: Layout) -> list[_Axis]:
    """The axes, outermost first. Two become one where both layouts leave no gap between them."""
    axes = zip(target.shape, target.strides, source.strides, strict=True)
    merged = [_SINGLE_BYTE]
    for length, target_stride, source_stride in sorted(axes, key=_absolute_target_stride):
        inner = merged[0]
        continues_inner = (
            target_stride == inner.length * inner.target_stride
            and source_stride == inner.length * inner.source_stride
        )
        if continues_inner:
            merged[0] = _Axis(length * inner.length, inner.target_stride, inner.source_stride)
        elif length > 1:
            merged.insert(0, _Axis(length, target_stride, source_stride))
    return merged


def _absolute_target_stride(axis: tuple[int, int, int]) -> int:
    _, target_stride, _ = axis
    return abs(target_stride)


def _offsets(start: int, axes: Sequence[tuple[int, int]]) -> list[int]:
    """The offset of each item of an array whose axes have these lengths and strides."""
    offsets = [start]
    for length, stride in axes:
        offsets = [offset + index * stride for offset in offsets for index in range(length)]
    return offsets


def mask(size: int, layouts: Sequence[Layout]) -> bytearray:
    """1 for each of `size` bytes that one of the layouts takes, and 0 for the others."""
    taken, ones = bytearray(size), memoryview(b"\1" * size)
    for layout in layouts:
        copy(memoryview(taken), layout, ones, layout)
    return taken
