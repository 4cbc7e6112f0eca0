"""A file's status, mode, owner, times and size, and the names in a folder.

To the guest, every file seems to be its own.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Sequence

from harness.console.base import SECOND
from harness.linux import stat_layouts
from harness.linux.calls import signed_int, syscall, unsigned_int
from harness.linux.disk import DiskFile, NamedFile, file_type, guest_status
from harness.linux.files import O_WRONLY, S_IFDIR, S_IFLNK, S_IFREG, File, Status
from harness.linux.kernel import Kernel
from harness.linux.layouts import MICROSECOND, read_longs, truncated
from harness.linux.names import (
    AT_FDCWD,
    AT_SYMLINK_NOFOLLOW,
    disk_path,
    folder_to_list,
    locate,
    read_name,
    status_at,
)
from harness.linux.numbers import Errno
from harness.linux.sandbox import Access, is_virtual
from harness.linux.start import USER_ID
from harness.machine.registers import signed

X_OK, W_OK, R_OK = 1, 2, 4
UTIME_NOW, UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2
HARMLESS_MODE_BITS = 0o1777  # all but set-uid and set-gid
UNCHANGED_ID = -1

Timespec = tuple[int, int]  # seconds and nanoseconds
BOTH_NOW: Sequence[Timespec] = [(0, UTIME_NOW), (0, UTIME_NOW)]


# Status


@syscall
def sys_newfstatat(kernel: Kernel, folder: int, name: int, result: int, flags: int) -> int:
    kernel.memory.write(result, stat_layouts.stat(status_at(kernel, folder, name, flags)))
    return 0


@syscall
def sys_stat(kernel: Kernel, name: int, result: int) -> int:
    return sys_newfstatat(kernel, AT_FDCWD, name, result, flags=0)


@syscall
def sys_lstat(kernel: Kernel, name: int, result: int) -> int:
    return sys_newfstatat(kernel, AT_FDCWD, name, result, AT_SYMLINK_NOFOLLOW)


@syscall
def sys_fstat(kernel: Kernel, descriptor: int, result: int) -> int:
    kernel.memory.write(result, stat_layouts.stat(kernel.files[descriptor].status()))
    return 0


@syscall
def sys_statx(kernel: Kernel, folder: int, name: int, flags: int, _mask: int, result: int) -> int:
    kernel.memory.write(result, stat_layouts.statx(status_at(kernel, folder, name, flags)))
    return 0


@syscall
def sys_faccessat2(kernel: Kernel, folder: int, name: int, mode: int, flags: int) -> int:
    """Both the sandbox and the host's permissions must allow the access."""
    if signed_int(mode) & ~(R_OK | W_OK | X_OK):
        raise Errno("EINVAL")
    status_at(kernel, folder, name, flags)  # This fails if the file does not exist.
    if mode & W_OK:
        access = Access.WRITE
    elif mode & R_OK:
        access = Access.READ
    else:
        access = Access.STAT
    follow = not flags & AT_SYMLINK_NOFOLLOW
    path = locate(kernel, folder, read_name(kernel, name), access, follow=follow)
    if is_virtual(path) or file_type(path) == S_IFLNK:
        return 0
    host_bits = {R_OK: os.R_OK, W_OK: os.W_OK, X_OK: os.X_OK}
    if not os.access(path, sum(host for guest, host in host_bits.items() if mode & guest)):
        raise Errno("EACCES")
    return 0


@syscall
def sys_faccessat(kernel: Kernel, folder: int, name: int, mode: int) -> int:
    return sys_faccessat2(kernel, folder, name, mode, flags=0)


@syscall
def sys_access(kernel: Kernel, name: int, mode: int) -> int:
    return sys_faccessat(kernel, AT_FDCWD, name, mode)


# Mode and owner


def _path_to_change(kernel: Kernel, descriptor: int) -> str | None:
    """The path of an open file whose mode or times are to change, or None if it has no path now.

    The sandbox must allow writing to that path. That the file is open gives no such right.
    """
    file = kernel.files[descriptor]
    if not isinstance(file, NamedFile):
        return None
    path = locate(kernel, AT_FDCWD, file.path, Access.WRITE, follow=False)
    if is_virtual(path) or file_type(path) not in (S_IFREG, S_IFDIR):
        return None
    is_same_file = guest_status(os.lstat(path)).inode == file.status().inode
    return path if is_same_file else None


@syscall
def sys_fchmodat(kernel: Kernel, folder: int, name: int, mode: int) -> int:
    os.chmod(disk_path(kernel, folder, name, Access.WRITE), mode & HARMLESS_MODE_BITS)
    return 0


@syscall
def sys_chmod(kernel: Kernel, name: int, mode: int) -> int:
    return sys_fchmodat(kernel, AT_FDCWD, name, mode)


@syscall
def sys_fchmod(kernel: Kernel, descriptor: int, mode: int) -> int:
    if path := _path_to_change(kernel, descriptor):
        os.chmod(path, mode & HARMLESS_MODE_BITS)
    return 0


def _require_same_owner(user: int, group: int) -> None:
    """An ordinary user cannot give a file away, so a `chown` that succeeds changes nothing."""
    if any(signed_int(each) not in (UNCHANGED_ID, USER_ID) for each in (user, group)):
        raise Errno("EPERM")


@syscall
def sys_fchownat(kernel: Kernel, folder: int, name: int, user: int, group: int, flags: int) -> int:
    status_at(kernel, folder, name, flags)  # This fails if the file does not exist.
    _require_same_owner(user, group)
    return 0


@syscall
def sys_chown(kernel: Kernel, name: int, user: int, group: int) -> int:
    return sys_fchownat(kernel, AT_FDCWD, name, user, group, flags=0)


@syscall
def sys_lchown(kernel: Kernel, name: int, user: int, group: int) -> int:
    return sys_fchownat(kernel, AT_FDCWD, name, user, group, AT_SYMLINK_NOFOLLOW)


@syscall
def sys_fchown(kernel: Kernel, descriptor: int, user: int, group: int) -> int:
    kernel.files.require_open(descriptor)
    _require_same_owner(user, group)
    return 0


# Times


def _new_time(kernel: Kernel, given: Timespec, old: int) -> int:
    seconds, nanoseconds = given
    if nanoseconds == UTIME_NOW:
        return kernel.console.epoch + kernel.now()
    if nanoseconds == UTIME_OMIT:
        return old
    if not 0 <= nanoseconds < SECOND:
        raise Errno("EINVAL")
    return seconds * SECOND + nanoseconds


def _set_times(kernel: Kernel, path: str | None, times: Sequence[Timespec]) -> int:
    """`times` are those of the last access and the last change. A link's own are left alone."""
    if path is None or file_type(path) == S_IFLNK:
        return 0
    old, (accessed, modified) = os.lstat(path), times
    new = _new_time(kernel, accessed, old.st_atime_ns), _new_time(kernel, modified, old.st_mtime_ns)
    os.utime(path, ns=new)
    return 0


def _read_two_times(kernel: Kernel, address: int, unit: int = 1) -> Sequence[Timespec]:
    if not address:
        return BOTH_NOW
    first_seconds, first_fraction, second_seconds, second_fraction = read_longs(kernel, address, 4)
    return [(first_seconds, first_fraction * unit), (second_seconds, second_fraction * unit)]


@syscall
def sys_utimensat(kernel: Kernel, folder: int, name: int, times: int, flags: int) -> int:
    """With no name, `folder` is the descriptor of the file itself."""
    path: str | None
    if name:
        path = disk_path(kernel, folder, name, Access.WRITE, follow=not flags & AT_SYMLINK_NOFOLLOW)
    else:
        path = _path_to_change(kernel, folder)
    return _set_times(kernel, path, _read_two_times(kernel, times))


@syscall
def sys_utimes(kernel: Kernel, name: int, times: int) -> int:
    timespecs = _read_two_times(kernel, times, MICROSECOND)
    return _set_times(kernel, disk_path(kernel, AT_FDCWD, name, Access.WRITE), timespecs)


@syscall
def sys_utime(kernel: Kernel, name: int, times: int) -> int:
    timespecs = [(seconds, 0) for seconds in read_longs(kernel, times, 2)] if times else BOTH_NOW
    return _set_times(kernel, disk_path(kernel, AT_FDCWD, name, Access.WRITE), timespecs)


# Size


def _resize(kernel: Kernel, file: File, size: int) -> int:
    old_size = file.status().size
    with kernel.shared.while_changing(file, min(size, old_size), abs(size - old_size)):
        file.truncate(size)
    return 0


@syscall
def sys_truncate(kernel: Kernel, name: int, size: int) -> int:
    if signed(size) < 0:
        raise Errno("EINVAL")
    path = disk_path(kernel, AT_FDCWD, name, Access.WRITE)
    found_type = file_type(path)
    if found_type is None:
        raise Errno("ENOENT")
    if found_type != S_IFREG:
        raise Errno("EISDIR" if found_type == S_IFDIR else "EINVAL")
    return _resize(kernel, DiskFile(path, O_WRONLY, quota=kernel.quota), size)


@syscall
def sys_ftruncate(kernel: Kernel, descriptor: int, size: int) -> int:
    if signed(size) < 0 or not kernel.files[descriptor].is_writable:
        raise Errno("EINVAL")
    return _resize(kernel, kernel.files[descriptor], size)


# The names in a folder

#: Makes one directory entry from a name, its file's status, and the offset of the next entry.
PackEntry = Callable[[bytes, Status, int], bytes]


def _list_folder(kernel: Kernel, descriptor: int, buffer: int, size: int, pack: PackEntry) -> int:
    folder, records = folder_to_list(kernel, descriptor), bytearray()
    while entry := folder.peek_entry():
        name, status = entry
        record = pack(name, status, folder.next_index + 1)
        if len(records) + len(record) > unsigned_int(size):
            if not records:
                raise Errno("EINVAL")
            break
        records += record
        folder.next_index += 1
    kernel.memory.write(buffer, bytes(records))
    return len(records)


def _d_type(status: Status) -> int:
    """DT_REG, DT_DIR and so on are the type bits of the mode, shifted down."""
    return status.file_type >> 12


def _round_up(size: int, multiple: int) -> int:
    return size + -size % multiple


@syscall
def sys_getdents64(kernel: Kernel, descriptor: int, buffer: int, size: int) -> int:
    header = struct.Struct("<QQHB")  # d_ino, d_off, d_reclen, d_type

    def pack(name: bytes, status: Status, next_offset: int) -> bytes:
        length = _round_up(header.size + len(name) + 1, 8)
        record = header.pack(status.inode, next_offset, length, _d_type(status)) + name
        return record.ljust(length, b"\0")

    return _list_folder(kernel, descriptor, buffer, size, pack)


@syscall
def sys_getdents(kernel: Kernel, descriptor: int, buffer: int, size: int) -> int:
    """In this older form, the type is the last byte of each entry."""
    long_size = kernel.long_size

    def pack(name: bytes, status: Status, next_offset: int) -> bytes:
        numbers = truncated(status.inode, long_size) + truncated(next_offset, long_size)
        # After the numbers come d_reclen (2 bytes), the name, its zero, and the type.
        length = _round_up(len(numbers) + 2 + len(name) + 2, long_size)
        record = numbers + length.to_bytes(2, "little") + name
        return record.ljust(length - 1, b"\0") + bytes([_d_type(status)])

    return _list_folder(kernel, descriptor, buffer, size, pack)
