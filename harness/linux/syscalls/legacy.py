"""The calls of `int 0x80` that differ by more than the size of a `long`."""

from __future__ import annotations

import struct
from collections.abc import Callable

from harness.binary.elf import PAGE
from harness.linux import layouts
from harness.linux.calls import Blocking, Handler
from harness.linux.files import Status
from harness.linux.kernel import Kernel
from harness.linux.names import AT_FDCWD, AT_SYMLINK_NOFOLLOW, status_at
from harness.linux.numbers import Errno
from harness.linux.signals import LAST_SIGNAL, SIG_IGN, UNBLOCKABLE, Action, bit
from harness.linux.syscalls import descriptors, families, io, memory, metadata, waiting
from harness.machine.registers import signed

_RENAMED = {"_newselect": "select", "fcntl64": "fcntl", "fadvise64_64": "fadvise64"}
#: A handler installed this way would run as 32-bit code, and old identities have 16 bits.
_UNSUPPORTED = ("rt_sigaction", "rt_sigreturn", "sigaltstack", "rt_sigqueueinfo", "arch_prctl")
_UNSUPPORTED_OLD = ("getresuid", "getresgid")


def _stat_calls(suffix: str, pack: Callable[[Status], bytes]) -> dict[str, Handler]:
    def put(kernel: Kernel, buffer: int, status: Status) -> int:
        kernel.memory.write(buffer, pack(status))
        return 0

    def at(kernel: Kernel, folder: int, name: int, buffer: int, flags: int) -> int:
        return put(kernel, buffer, status_at(kernel, folder, name, flags))

    return {
        f"stat{suffix}": lambda k, name, to: at(k, AT_FDCWD, name, to, 0),
        f"lstat{suffix}": lambda k, name, to: at(k, AT_FDCWD, name, to, AT_SYMLINK_NOFOLLOW),
        f"fstat{suffix}": lambda k, fd, to: put(k, to, k.files[fd].status()),
        f"fstatat{suffix}": at,
    }


def _llseek(kernel: Kernel, descriptor: int, high: int, low: int, result: int, whence: int) -> int:
    position = descriptors.sys_lseek(kernel, descriptor, high << 32 | low, whence)
    kernel.memory.write(result, position.to_bytes(8, "little"))
    return 0


def _mmap(kernel: Kernel, address: int) -> int:
    return memory.sys_mmap(kernel, *struct.unpack("<6I", kernel.memory.read(address, 24)))


def _select(kernel: Kernel, address: int) -> Blocking:
    return waiting.sys_select(kernel, *struct.unpack("<5I", kernel.memory.read(address, 20)))


def _signal(kernel: Kernel, number: int, handler: int) -> int:
    if not 0 < number <= LAST_SIGNAL or bit(number) & UNBLOCKABLE:
        raise Errno("EINVAL")
    if handler > SIG_IGN:
        raise Errno("ENOSYS", "a signal handler cannot be set with int 0x80 (ENOSYS)")
    return kernel.signals.set_action(number, Action(handler)).handler


_OWN: dict[str, Handler] = {
    **_stat_calls("", layouts.legacy_stat),
    **_stat_calls("64", layouts.legacy_stat64),
    "_llseek": _llseek,
    "mmap": _mmap,
    "select": _select,
    "signal": _signal,
    "lseek": lambda k, fd, offset, whence: descriptors.sys_lseek(k, fd, signed(offset, 32), whence),
    "mmap2": lambda k, at, size, access, flags, fd, page: memory.sys_mmap(
        k, at, size, access, flags, fd, page * PAGE
    ),
    "pread64": lambda k, fd, at, size, low, high: io.sys_pread64(k, fd, at, size, high << 32 | low),
    "pwrite64": lambda k, fd, at, n, low, high: io.sys_pwrite64(k, fd, at, n, high << 32 | low),
    "truncate": lambda k, name, size: metadata.sys_truncate(k, name, signed(size, 32)),
    "ftruncate": lambda k, fd, size: metadata.sys_ftruncate(k, fd, signed(size, 32)),
    "truncate64": lambda k, name, low, high: metadata.sys_truncate(k, name, high << 32 | low),
    "ftruncate64": lambda k, fd, low, high: metadata.sys_ftruncate(k, fd, high << 32 | low),
}


def find(name: str) -> tuple[Handler, int] | None:
    if name in _OWN:
        return _OWN[name], _OWN[name].__code__.co_argcount - 1
    if name in _UNSUPPORTED + _UNSUPPORTED_OLD:
        return None
    return families.find(_RENAMED.get(name) or name.removesuffix("32"))
