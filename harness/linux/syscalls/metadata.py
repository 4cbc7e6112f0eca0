"""What is known about a file, and what a folder holds. Every file seems to be the guest's own."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable

from harness.console.base import SECOND
from harness.linux import layouts
from harness.linux.calls import syscall
from harness.linux.disk import DiskFile, Named, kind_of
from harness.linux.files import O_ACCMODE, O_WRONLY, S_IFDIR, S_IFLNK, S_IFREG, Status
from harness.linux.kernel import Kernel
from harness.linux.names import (
    AT_FDCWD,
    AT_SYMLINK_NOFOLLOW,
    listing,
    locate,
    on_disk,
    read_name,
    status_at,
)
from harness.linux.numbers import Errno
from harness.linux.sandbox import LOOK, READ, WRITE, is_made_up
from harness.linux.start import USER_ID
from harness.machine.registers import signed

X_OK, W_OK, R_OK = 1, 2, 4
UTIME_NOW, UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2
HARMLESS_MODE = 0o1777  # without set-uid and set-gid


@syscall
def sys_newfstatat(kernel: Kernel, folder: int, address: int, buffer: int, flags: int) -> int:
    kernel.memory.write(buffer, layouts.stat(status_at(kernel, folder, address, flags)))
    return 0


@syscall
def sys_stat(kernel: Kernel, address: int, buffer: int) -> int:
    return sys_newfstatat(kernel, AT_FDCWD, address, buffer, 0)


@syscall
def sys_lstat(kernel: Kernel, address: int, buffer: int) -> int:
    return sys_newfstatat(kernel, AT_FDCWD, address, buffer, AT_SYMLINK_NOFOLLOW)


@syscall
def sys_fstat(kernel: Kernel, descriptor: int, buffer: int) -> int:
    kernel.memory.write(buffer, layouts.stat(kernel.files[descriptor].status()))
    return 0


@syscall
def sys_statx(kernel: Kernel, folder: int, address: int, flags: int, _: int, buffer: int) -> int:
    kernel.memory.write(buffer, layouts.statx(status_at(kernel, folder, address, flags)))
    return 0


@syscall
def sys_faccessat2(kernel: Kernel, folder: int, address: int, mode: int, flags: int) -> int:
    if signed(mode, 32) & ~(R_OK | W_OK | X_OK):
        raise Errno("EINVAL")
    status_at(kernel, folder, address, flags)
    want = WRITE if mode & W_OK else READ if mode & R_OK else LOOK
    path = locate(kernel, folder, read_name(kernel, address), want, not flags & AT_SYMLINK_NOFOLLOW)
    if is_made_up(path) or kind_of(path) == S_IFLNK:
        return 0
    rights = {R_OK: os.R_OK, W_OK: os.W_OK, X_OK: os.X_OK}
    if not os.access(path, sum(host for guest, host in rights.items() if mode & guest)):
        raise Errno("EACCES")
    return 0


@syscall
def sys_faccessat(kernel: Kernel, folder: int, address: int, mode: int) -> int:
    return sys_faccessat2(kernel, folder, address, mode, 0)


@syscall
def sys_access(kernel: Kernel, address: int, mode: int) -> int:
    return sys_faccessat(kernel, AT_FDCWD, address, mode)


def _changeable(kernel: Kernel, descriptor: int) -> str | None:
    """The path of an open file, if it still has one. Being open for reading gives no right."""
    file = kernel.files[descriptor]
    if not isinstance(file, Named):
        return None
    path = locate(kernel, AT_FDCWD, file.path, WRITE, follow=False)
    there = not is_made_up(path) and kind_of(path) in (S_IFREG, S_IFDIR)
    return path if there and os.lstat(path).st_ino % (1 << 64) == file.status().inode else None


@syscall
def sys_fchmodat(kernel: Kernel, folder: int, address: int, mode: int) -> int:
    os.chmod(on_disk(kernel, folder, address, WRITE), mode & HARMLESS_MODE)
    return 0


@syscall
def sys_chmod(kernel: Kernel, address: int, mode: int) -> int:
    return sys_fchmodat(kernel, AT_FDCWD, address, mode)


@syscall
def sys_fchmod(kernel: Kernel, descriptor: int, mode: int) -> int:
    if path := _changeable(kernel, descriptor):
        os.chmod(path, mode & HARMLESS_MODE)
    return 0


def _keep_owner(user: int, group: int) -> int:
    if not {signed(user, 32), signed(group, 32)} <= {-1, USER_ID}:
        raise Errno("EPERM")
    return 0


@syscall
def sys_fchownat(
    kernel: Kernel, folder: int, address: int, user: int, group: int, flags: int
) -> int:
    status_at(kernel, folder, address, flags)
    return _keep_owner(user, group)


@syscall
def sys_chown(kernel: Kernel, address: int, user: int, group: int) -> int:
    return sys_fchownat(kernel, AT_FDCWD, address, user, group, 0)


@syscall
def sys_lchown(kernel: Kernel, address: int, user: int, group: int) -> int:
    return sys_fchownat(kernel, AT_FDCWD, address, user, group, AT_SYMLINK_NOFOLLOW)


@syscall
def sys_fchown(kernel: Kernel, descriptor: int, user: int, group: int) -> int:
    kernel.files[descriptor]
    return _keep_owner(user, group)


def _set_times(kernel: Kernel, path: str | None, times: tuple[int, ...]) -> int:
    """`times` is two timespecs, or empty for now. A link's own times are left alone."""
    if path is None or kind_of(path) == S_IFLNK:
        return 0
    old, now, new = os.lstat(path), kernel.console.epoch + kernel.now(), []
    seconds, fractions = times[::2] or (0, 0), times[1::2] or (UTIME_NOW, UTIME_NOW)
    for kept, whole, part in zip(
        (old.st_atime_ns, old.st_mtime_ns), seconds, fractions, strict=True
    ):
        if part not in (UTIME_NOW, UTIME_OMIT) and not 0 <= part < SECOND:
            raise Errno("EINVAL")
        new.append({UTIME_NOW: now, UTIME_OMIT: kept}.get(part, whole * SECOND + part))
    os.utime(path, ns=(new[0], new[1]))
    return 0


@syscall
def sys_utimensat(kernel: Kernel, folder: int, address: int, times: int, flags: int) -> int:
    follow = not flags & AT_SYMLINK_NOFOLLOW
    path = (
        on_disk(kernel, folder, address, WRITE, follow) if address else _changeable(kernel, folder)
    )
    return _set_times(kernel, path, layouts.read_longs(kernel, times, 4) if times else ())


@syscall
def sys_utimes(kernel: Kernel, address: int, times: int) -> int:
    given = layouts.read_longs(kernel, times, 4) if times else ()
    scaled = tuple(value * layouts.MICROSECOND if i % 2 else value for i, value in enumerate(given))
    return _set_times(kernel, on_disk(kernel, AT_FDCWD, address, WRITE), scaled)


@syscall
def sys_utime(kernel: Kernel, address: int, times: int) -> int:
    given = layouts.read_longs(kernel, times, 2) if times else ()
    spread = tuple(part for seconds in given for part in (seconds, 0))
    return _set_times(kernel, on_disk(kernel, AT_FDCWD, address, WRITE), spread)


@syscall
def sys_truncate(kernel: Kernel, address: int, size: int) -> int:
    if signed(size) < 0:
        raise Errno("EINVAL")
    path = on_disk(kernel, AT_FDCWD, address, WRITE)
    if (kind := kind_of(path)) != S_IFREG:
        raise Errno({0: "ENOENT", S_IFDIR: "EISDIR"}.get(kind, "EINVAL"))
    DiskFile(path, O_WRONLY, 0, kernel.quota).truncate(size)
    return 0


@syscall
def sys_ftruncate(kernel: Kernel, descriptor: int, size: int) -> int:
    if signed(size) < 0 or not kernel.files[descriptor].flags & O_ACCMODE:
        raise Errno("EINVAL")
    kernel.files[descriptor].truncate(size)
    return 0


def _list(
    kernel: Kernel,
    descriptor: int,
    buffer: int,
    size: int,
    pack: Callable[[bytes, Status, int], bytes],
) -> int:
    folder, data = listing(kernel, descriptor), bytearray()
    while entry := folder.entry():
        record = pack(*entry, folder.position + 1)
        if len(data) + len(record) > size & 0xFFFF_FFFF:
            if not data:
                raise Errno("EINVAL")
            break
        data += record
        folder.position += 1
    kernel.memory.write(buffer, bytes(data))
    return len(data)


@syscall
def sys_getdents64(kernel: Kernel, descriptor: int, buffer: int, size: int) -> int:
    def pack(name: bytes, status: Status, following: int) -> bytes:
        length = 19 + len(name) + 1 + 7 & -8
        head = struct.pack("<QQHB", status.inode, following, length, status.mode >> 12)
        return (head + name).ljust(length, b"\0")

    return _list(kernel, descriptor, buffer, size, pack)


@syscall
def sys_getdents(kernel: Kernel, descriptor: int, buffer: int, size: int) -> int:
    def pack(name: bytes, status: Status, following: int) -> bytes:
        long = kernel.long
        length = 2 * long + 2 + len(name) + 2 + long - 1 & -long
        head = b"".join(n.to_bytes(8, "little")[:long] for n in (status.inode, following))
        record = head + length.to_bytes(2, "little") + name
        return record.ljust(length - 1, b"\0") + bytes([status.mode >> 12])

    return _list(kernel, descriptor, buffer, size, pack)
