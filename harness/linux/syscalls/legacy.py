"""The 32-bit system calls (`int 0x80`) that need a handler of their own.

All the others differ from their 64-bit forms only in the size of a `long`, and share a handler.
"""

from __future__ import annotations

import struct
from collections.abc import Callable

from harness.binary.elf import PAGE
from harness.linux import stat_layouts
from harness.linux.calls import AnyHandler, Blocking, Entry, entry_for, signed_int
from harness.linux.files import Status
from harness.linux.kernel import Kernel
from harness.linux.names import AT_FDCWD, AT_SYMLINK_NOFOLLOW, status_at
from harness.linux.numbers import Errno
from harness.linux.signals import LAST_SIGNAL, SIG_DFL, SIG_IGN, UNBLOCKABLE, Action, signal_bit
from harness.linux.syscalls import descriptors, families, io, memory, metadata, waiting

_NAMES_IN_64_BITS = {"_newselect": "select", "fcntl64": "fcntl", "fadvise64_64": "fadvise64"}
_UNSUPPORTED = (
    # A signal handler that is installed with `int 0x80` would run as 32-bit code.
    *("rt_sigaction", "rt_sigreturn", "sigaltstack", "rt_sigqueueinfo", "arch_prctl"),
    # These write 16-bit ids. Their successors, whose names end in 32, work.
    *("getresuid", "getresgid"),
)
_HANDLERS: dict[str, Entry] = {}


def find(name: str) -> Entry | None:
    if name in _HANDLERS:
        return _HANDLERS[name]
    if name in _UNSUPPORTED:
        return None
    return families.find(_NAMES_IN_64_BITS.get(name) or name.removesuffix("32"))


def _legacy(name: str) -> Callable[[AnyHandler], AnyHandler]:
    def register(handler: AnyHandler) -> AnyHandler:
        _HANDLERS[name] = entry_for(handler)
        return handler

    return register


def _joined(low: int, high: int) -> int:
    """A 64-bit argument that was passed in two registers."""
    return high << 32 | low


def _register_stat_calls(suffix: str, pack: Callable[[Status], bytes]) -> None:
    @_legacy(f"fstatat{suffix}")
    def fstatat(kernel: Kernel, folder: int, name: int, result: int, flags: int) -> int:
        kernel.memory.write(result, pack(status_at(kernel, folder, name, flags)))
        return 0

    @_legacy(f"stat{suffix}")
    def stat(kernel: Kernel, name: int, result: int) -> int:
        return fstatat(kernel, AT_FDCWD, name, result, flags=0)

    @_legacy(f"lstat{suffix}")
    def lstat(kernel: Kernel, name: int, result: int) -> int:
        return fstatat(kernel, AT_FDCWD, name, result, AT_SYMLINK_NOFOLLOW)

    @_legacy(f"fstat{suffix}")
    def fstat(kernel: Kernel, descriptor: int, result: int) -> int:
        kernel.memory.write(result, pack(kernel.files[descriptor].status()))
        return 0


_register_stat_calls("", stat_layouts.legacy_stat)
_register_stat_calls("64", stat_layouts.legacy_stat64)


@_legacy("lseek")
def _lseek(kernel: Kernel, descriptor: int, offset: int, whence: int) -> int:
    return descriptors.sys_lseek(kernel, descriptor, signed_int(offset), whence)


@_legacy("_llseek")
def _llseek(kernel: Kernel, descriptor: int, high: int, low: int, result: int, whence: int) -> int:
    position = descriptors.sys_lseek(kernel, descriptor, _joined(low, high), whence)
    kernel.memory.write(result, position.to_bytes(8, "little"))
    return 0


@_legacy("pread64")
def _pread64(
    kernel: Kernel, descriptor: int, buffer: int, size: int, low: int, high: int
) -> Blocking:
    return io.sys_pread64(kernel, descriptor, buffer, size, _joined(low, high))


@_legacy("pwrite64")
def _pwrite64(
    kernel: Kernel, descriptor: int, buffer: int, size: int, low: int, high: int
) -> Blocking:
    return io.sys_pwrite64(kernel, descriptor, buffer, size, _joined(low, high))


@_legacy("truncate")
def _truncate(kernel: Kernel, name: int, size: int) -> int:
    return metadata.sys_truncate(kernel, name, signed_int(size))


@_legacy("ftruncate")
def _ftruncate(kernel: Kernel, descriptor: int, size: int) -> int:
    return metadata.sys_ftruncate(kernel, descriptor, signed_int(size))


@_legacy("truncate64")
def _truncate64(kernel: Kernel, name: int, low: int, high: int) -> int:
    return metadata.sys_truncate(kernel, name, _joined(low, high))


@_legacy("ftruncate64")
def _ftruncate64(kernel: Kernel, descriptor: int, low: int, high: int) -> int:
    return metadata.sys_ftruncate(kernel, descriptor, _joined(low, high))


@_legacy("mmap")
def _mmap(kernel: Kernel, arguments: int) -> int:
    """This oldest form takes the address of its six arguments."""
    return memory.sys_mmap(kernel, *struct.unpack("<6I", kernel.memory.read(arguments, 24)))


@_legacy("mmap2")
def _mmap2(
    kernel: Kernel, hint: int, size: int, protection: int, flags: int, descriptor: int, page: int
) -> int:
    return memory.sys_mmap(kernel, hint, size, protection, flags, descriptor, page * PAGE)


@_legacy("select")
def _select(kernel: Kernel, arguments: int) -> Blocking:
    """This oldest form takes the address of its five arguments."""
    return waiting.sys_select(kernel, *struct.unpack("<5I", kernel.memory.read(arguments, 20)))


@_legacy("signal")
def _signal(kernel: Kernel, number: int, handler: int) -> int:
    if not 0 < number <= LAST_SIGNAL or signal_bit(number) & UNBLOCKABLE:
        raise Errno("EINVAL")
    if handler not in (SIG_DFL, SIG_IGN):
        raise Errno("ENOSYS", "a signal handler cannot be set with int 0x80 (ENOSYS)")
    return kernel.signals.set_action(number, Action(handler)).handler
