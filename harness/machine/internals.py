"""The private fields of Unicorn 2.1.4 that the machine needs, and its API does not offer.

Each field is found by the known values around it, never by a fixed offset, so that another build
of Unicorn is refused instead of corrupted.
"""

from __future__ import annotations

import ctypes
import struct
from typing import Any

from harness.errors import Error
from harness.machine.engine import ALLOW_FETCH, HOOK_MEM_FETCH_PROT, REG_GENERAL, Engine

_SEARCHED_BYTES = 4096  # struct uc_struct is over twice as long
_PAGE_FIELDS = struct.pack("<II", 4096, 4095)  # target_page_size, target_page_align
_NO_EXIT_REQUEST, _INIT_DONE = 50, 51  # from target_page_size
_NO_EXCEPTION = -1
_MARK = 0x5EED_0F_F10A7_BA5E  # a value that nothing holds by chance
_FROM_CPU_TO_STATE = range(0x8000, 0x1_0000)  # a cache of 32 KiB lies between the two
_HOOK_BYTES = 56  # of struct hook, up to its last field


def require_layout(is_as_expected: object) -> None:
    if not is_as_expected:
        raise Error("this build of Unicorn is not laid out as 2.1.4: pip install unicorn==2.1.4")


def _find(memory: bytes, mark: bytes) -> int:
    """The offset of a mark that must occur exactly once."""
    require_layout(memory.count(mark) == 1)
    return memory.index(mark)


def _quadwords(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}Q", ctypes.string_at(address, 8 * count))


def find_cpu_state(engine: Engine) -> int:
    """The address of `CPUX86State`, which begins with rax."""
    # The pointer to the CPU follows a long table of functions, whose last three x86 leaves out.
    # So the pattern is: many words that are set, three zeros, the pointer, more words that are set.
    words = _quadwords(engine.handle.value or 0, 80)
    before_pointer = b"\1" * 30 + b"\0" * 3
    start = bytes(map(bool, words)).find(before_pointer + b"\1" * 5)
    require_layout(start >= 0)
    cpu = words[start + len(before_pointer)]

    rax = engine.get(REG_GENERAL[0])
    engine.set(REG_GENERAL[0], _MARK)
    nearby = (word for word in _quadwords(cpu, 128) if word - cpu in _FROM_CPU_TO_STATE)
    state = next((word for word in nearby if _quadwords(word, 1) == (_MARK,)), 0)
    engine.set(REG_GENERAL[0], rax)
    require_layout(state)
    return state


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Internals:
    """The private fields of one engine."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        start = engine.handle.value or 0
        fields = ctypes.string_at(start, _SEARCHED_BYTES)
        pages = _find(fields, _PAGE_FIELDS)
        _find(fields[pages + _NO_EXIT_REQUEST : pages + _INIT_DONE + 1], b"\0\1")
        # By default Unicorn polls for a stop after each load and store. That is slow, and a stop
        # taken there makes the instruction run twice. With this set, it polls between blocks.
        ctypes.c_bool.from_address(start + pages + _NO_EXIT_REQUEST).value = True
        self._clean = engine.save()  # a context with no exception in progress
        self._exception_index: int | None = None  # of the field `old_exception`, in 32-bit words

    def forget_exception(self, vector: int) -> None:
        """Clear the exception in progress, or the next one would be a double fault."""
        context = bytearray(self._engine.save())
        words = memoryview(context).cast("i")
        if (
            self._exception_index is None
        ):  # It is the last word that went from "none" to the vector.
            clean = memoryview(self._clean).cast("i")
            candidates = (index for index, word in enumerate(clean) if word == _NO_EXCEPTION)
            changed = (index for index in candidates if words[index] == vector)
            self._exception_index = max(changed, default=None)
        if self._exception_index is not None:
            words[self._exception_index] = _NO_EXCEPTION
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
        # The hook's first address, its last address and its callback lie side by side.
        bounds = _find(fields, struct.pack("<QQQ", start, end - 1, self._python))
        self._callback = ctypes.c_size_t.from_address(self._handle + bounds + 16)

    def silence(self) -> None:
        """Allow each fetch without calling Python, until `listen`."""
        self._callback.value = _ALLOW_FETCH

    def listen(self) -> None:
        self._callback.value = self._python

    def remove(self) -> None:
        self._engine.unhook(self._handle)


_ALLOW_FETCH = _address(ALLOW_FETCH)
