"""The private fields of Unicorn 2.1.4 that the machine needs, and no interface offers.

Each is found by values that must stand around it, never by a fixed offset, so that another
build is refused instead of corrupted.
"""

from __future__ import annotations

import ctypes
import struct
from typing import Any

from harness.errors import Error
from harness.machine.engine import ALLOW_FETCH, HOOK_MEM_FETCH_PROT, Engine

_SEARCHED_BYTES = 4096  # struct uc_struct is over twice as long
_PAGE_FIELDS = struct.pack("<II", 4096, 4095)  # target_page_size, target_page_align
_NO_EXIT_REQUEST, _INIT_DONE = 50, 51  # from target_page_size
_HOOK_BYTES = 56  # of struct hook, up to its last field


def _find(memory: bytes, mark: bytes) -> int:
    if memory.count(mark) != 1:
        raise Error("this build of Unicorn is not laid out as 2.1.4: pip install unicorn==2.1.4")
    return memory.index(mark)


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Internals:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        start = engine.handle.value or 0
        fields = ctypes.string_at(start, _SEARCHED_BYTES)
        pages = _find(fields, _PAGE_FIELDS)
        _find(fields[pages + _NO_EXIT_REQUEST : pages + _INIT_DONE + 1], b"\0\1")
        # By default Unicorn polls for a stop after each load and store. That is slow, and a stop
        # taken there makes the instruction run twice. With this set, it polls between blocks.
        ctypes.c_bool.from_address(start + pages + _NO_EXIT_REQUEST).value = True
        self._clean = engine.save()
        self._exception: int | None = None

    def forget_exception(self, vector: int) -> None:
        """Clear the exception in progress, or the next one would be a double fault."""
        context = bytearray(self._engine.save())
        words = memoryview(context).cast("i")
        if self._exception is None:
            clean = memoryview(self._clean).cast("i")
            changed = (i for i, was in enumerate(clean) if was == -1 and words[i] == vector)
            self._exception = max(changed, default=None)
        if self._exception is not None:
            words[self._exception] = -1
            self._engine.restore(bytes(context))


class FetchHook:
    """A hook on the reading of code in a range of physical memory.

    Unicorn calls it for nearly every byte, and only a block's first is of interest. So for the
    rest of the block, its callback is swapped for a C function that just says yes.
    """

    def __init__(self, engine: Engine, callback: Any, start: int, end: int, number: int) -> None:
        self._engine, self._python = engine, _address(callback)
        self._handle = engine.hook(HOOK_MEM_FETCH_PROT, callback, start, end - 1, number)
        fields = ctypes.string_at(self._handle, _HOOK_BYTES)
        bounds = _find(fields, struct.pack("<QQQ", start, end - 1, self._python))
        self._callback = ctypes.c_size_t.from_address(self._handle + bounds + 16)

    def silence(self) -> None:
        self._callback.value = _ALLOW_FETCH

    def listen(self) -> None:
        self._callback.value = self._python

    def remove(self) -> None:
        self._engine.unhook(self._handle)


_ALLOW_FETCH = _address(ALLOW_FETCH)
