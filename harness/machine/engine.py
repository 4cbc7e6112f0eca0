"""Unicorn's C interface.

The library is called directly, because its Python binding takes as long to import as all the
rest of a start, and moves registers one at a time.
"""

from __future__ import annotations

import ctypes
import os
import sys
import weakref
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, byref, c_bool, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from functools import partial
from importlib.machinery import PathFinder
from typing import Any

from harness.errors import Error

# The numbers of unicorn.h and x86.h.
ARCH_X86, MODE_64, CPU_X86_BROADWELL = 4, 8, 20
PROT_READ, PROT_WRITE = 1, 2
ERR_INSN_INVALID = 10
HOOK_INTR, HOOK_INSN, HOOK_MEM_FETCH_PROT, HOOK_EDGE_GENERATED = 1, 2, 1 << 9, 1 << 15
INS_SYSCALL = 699
CTL_USE_EXITS, CTL_CPU_MODEL, CTL_TB_REMOVE_CACHE, CTL_TB_FLUSH = 4, 7, 9, 10
CTL_TLB_FLUSH, CTL_TCG_BUFFER_SIZE = 11, 13
REG_GENERAL = (35, 38, 40, 37, 44, 36, 43, 39, *range(106, 114))
REG_RFLAGS, REG_RIP = 253, 41
REG_CR0, REG_CR2, REG_CR3, REG_CR4, REG_MSR, REG_GDTR = 50, 52, 53, 54, 248, 243
REG_FS_BASE, REG_GS_BASE = 250, 251
REG_MXCSR, REG_FPCW, REG_FPSW, REG_FPTAG, REG_FP0, REG_XMM0 = 249, 246, 31, 247, 82, 122

CODE_BUFFER_BYTES = 256 << 20
_CTL_WRITE, _CTL_COUNT_SHIFT = 1 << 30, 26  # a request says its direction and number of arguments
_LARGEST_REGISTER = 32  # in bytes

# A hook's first argument is the engine, and its last is the `word` that was given to `hook`.
FetchCallback = CFUNCTYPE(c_bool, c_size_t, c_int, c_uint64, c_int, c_int64, c_size_t)
InterruptHook = CFUNCTYPE(None, c_size_t, c_uint32, c_size_t)
SyscallHook = CFUNCTYPE(None)  # This one ignores them all.
#: A C function that returns 1 whatever its arguments, and needs no interpreter lock.
ALLOW_FETCH = ctypes.pythonapi.Py_IsInitialized


class TranslatedBlock(ctypes.Structure):
    _fields_ = (("address", c_uint64), ("count", ctypes.c_uint16), ("size", ctypes.c_uint16))


TranslationHook = CFUNCTYPE(None, c_size_t, ctypes.POINTER(TranslatedBlock), c_size_t, c_size_t)


def _find_library() -> str:
    if sys.maxsize < 1 << 32:
        raise Error("the harness needs a 64-bit Python; on Windows, install the x64 one")
    package = PathFinder.find_spec("unicorn")
    if package is None or package.origin is None:
        raise Error(
            "unicorn is not installed: pip install unicorn==2.1.4. On Windows on Arm that needs "
            "the x64 Python, as Unicorn has no wheel for Arm there."
        )
    names = {"win32": "unicorn.dll", "darwin": "libunicorn.2.dylib"}
    name = names.get(sys.platform, "libunicorn.so.2")
    return os.path.join(os.path.dirname(package.origin), "lib", name)


_path = _find_library()
if sys.platform == "linux":
    # ctypes alone would resolve all of the library's 8,000 functions now, which slows each start.
    ctypes.pythonapi.dlopen(os.fsencode(_path), os.RTLD_LAZY)
library = ctypes.PyDLL(_path)  # Short calls keep the interpreter lock,
_emu_start = ctypes.CDLL(_path).uc_emu_start  # but a run releases it.
library.uc_strerror.restype = ctypes.c_char_p
library.uc_context_size.restype = c_size_t
library.uc_mem_map_ptr.argtypes = (c_void_p, c_uint64, c_uint64, c_uint32, c_void_p)
# Only the fixed arguments of these two, which is how ctypes learns that the rest are variadic.
library.uc_ctl.argtypes = (c_void_p, c_int)
library.uc_hook_add.argtypes = (c_void_p, c_void_p, c_int, c_void_p, c_void_p, c_uint64, c_uint64)


def check(status: int) -> None:
    if status:
        raise Error(f"Unicorn failed: {library.uc_strerror(status).decode()}")


class Engine:
    """One Unicorn instance."""

    def __init__(self) -> None:
        self.handle = c_void_p()
        check(library.uc_open(ARCH_X86, MODE_64, byref(self.handle)))
        weakref.finalize(self, library.uc_close, self.handle).atexit = False
        # `from_param` converts an argument now, to spare that at each of many calls.
        self._ready_handle = c_void_p.from_param(self.handle.value)
        #: Asks a run to stop, and returns 0. No Python runs in a call, so a hook may use it.
        self.stop: Callable[[], int] = partial(library.uc_emu_stop, self._ready_handle)
        self._kept: dict[object, object] = {}  # what Unicorn holds pointers to
        self.control(CTL_CPU_MODEL, c_int(CPU_X86_BROADWELL))
        self.control(CTL_TCG_BUFFER_SIZE, c_uint32(CODE_BUFFER_BYTES))
        self.control(CTL_USE_EXITS, c_int(1))  # and set none: a run has no end address
        # A context in Python's own memory, for `save` and `restore`.
        context = c_void_p()
        check(library.uc_context_alloc(self.handle, byref(context)))
        size = library.uc_context_size(self.handle)
        self.context = ctypes.create_string_buffer(ctypes.string_at(context, size), size)
        library.uc_context_free(context)

    def control(self, request: int, *arguments: object) -> None:
        """Call `uc_ctl` with one of the CTL_ requests."""
        encoded = request | _CTL_WRITE | (len(arguments) << _CTL_COUNT_SHIFT)
        check(library.uc_ctl(self.handle, encoded, *arguments))

    def starter(self, address: c_uint64) -> Callable[[], int]:
        """A function that runs from `address`, which is read at each call."""
        no_end = no_timeout = no_count = c_uint64.from_param(0)
        return partial(_emu_start, self._ready_handle, address, no_end, no_timeout, no_count)

    def add_memory(self, address: int, memory: memoryview) -> None:
        """Add physical memory. Unicorn is told that it is not executable: `rewrite/translation.py`
        says why."""
        start = ctypes.c_char.from_buffer(memory)
        self._kept[("memory", address)] = start
        self.add_host_memory(address, len(memory), ctypes.addressof(start), PROT_READ | PROT_WRITE)

    def add_host_memory(self, address: int, size: int, host: int, access: int) -> None:
        check(library.uc_mem_map_ptr(self.handle, address, size, access, host))

    def get(self, register: int, size: int = 8) -> int:
        value = ctypes.create_string_buffer(_LARGEST_REGISTER)
        check(library.uc_reg_read(self.handle, register, value))
        return int.from_bytes(value.raw[:size], "little")

    def set(self, register: int, value: int) -> None:
        check(
            library.uc_reg_write(self.handle, register, value.to_bytes(_LARGEST_REGISTER, "little"))
        )

    def batch(
        self, registers: Sequence[int], values: memoryview, offset: int = 0, stride: int = 8
    ) -> tuple[Callable[[], int], Callable[[], int]]:
        """Two functions, which read these registers into `values` and write them from it."""
        start = ctypes.addressof(ctypes.c_char.from_buffer(values)) + offset
        count = len(registers)
        pointers = (c_void_p * count)(*range(start, start + count * stride, stride))
        arguments = self._ready_handle, byref((c_int * count)(*registers)), byref(pointers), count
        self._kept[("batch", start)] = values
        return (
            partial(library.uc_reg_read_batch, *arguments),
            partial(library.uc_reg_write_batch, *arguments),
        )

    def hook(
        self, kind: int, callback: Any, begin: int = 1, end: int = 0, word: int = 0, opcode: int = 0
    ) -> int:
        """Add a hook for the addresses from `begin` to `end` inclusive; by default, for all."""
        handle = c_size_t()
        pointer = ctypes.cast(callback, c_void_p)
        arguments = (byref(handle), kind, pointer, word, begin, end, c_int(opcode))
        check(library.uc_hook_add(self.handle, *arguments))
        self._kept[handle.value] = callback
        return handle.value

    def unhook(self, handle: int) -> None:
        check(library.uc_hook_del(self.handle, c_size_t(handle)))
        del self._kept[handle]

    def save(self) -> bytes:
        check(library.uc_context_save(self.handle, self.context))
        return self.context.raw

    def restore(self, context: bytes) -> None:
        check(library.uc_context_restore(self.handle, context))
