"""Open files and folders on the host's disk. The sandbox has already allowed their paths."""

from __future__ import annotations

import contextlib
import os
import stat
from typing import Any

from harness.console.base import STDIN
from harness.linux.calls import Wait
from harness.linux.files import (
    O_ACCMODE,
    O_APPEND,
    O_CREAT,
    O_EXCL,
    O_LARGEFILE,
    O_RDONLY,
    O_RDWR,
    O_TRUNC,
    O_WRONLY,
    S_IFBLK,
    S_IFCHR,
    S_IFDIR,
    S_IFIFO,
    S_IFLNK,
    S_IFREG,
    S_IFSOCK,
    SEEK_CUR,
    SEEK_DATA,
    SEEK_END,
    SEEK_HOLE,
    SEEK_SET,
    File,
    Status,
)
from harness.linux.numbers import Errno
from harness.linux.quota import Quota
from harness.linux.services import Services

MAX_OFFSET = (1 << 63) - 1
BLOCK_BYTES = 512  # the unit of st_blocks

# The host's constants may have other values than Linux's.
_GUEST_FILE_TYPES = {
    stat.S_IFREG: S_IFREG,
    stat.S_IFDIR: S_IFDIR,
    stat.S_IFLNK: S_IFLNK,
    stat.S_IFCHR: S_IFCHR,
    stat.S_IFBLK: S_IFBLK,
    stat.S_IFSOCK: S_IFSOCK,
}
_HOST_ACCESS_MODES = {
    O_RDONLY: os.O_RDONLY,
    O_WRONLY: os.O_WRONLY,
    O_RDWR: os.O_RDWR,
    O_ACCMODE: os.O_RDWR,
}
_HOST_FLAGS = {O_CREAT: os.O_CREAT, O_EXCL: os.O_EXCL, O_TRUNC: os.O_TRUNC, O_APPEND: os.O_APPEND}
#: Added to every open, where the host has them. O_BINARY keeps Windows from changing line ends.
#: The others are for a link or a FIFO that takes the file's place after the sandbox's check.
_SAFE_FLAGS = sum(getattr(os, name, 0) for name in ("O_BINARY", "O_NOFOLLOW", "O_NONBLOCK"))


def guest_status(host: os.stat_result) -> Status:
    return Status(
        mode=_GUEST_FILE_TYPES.get(stat.S_IFMT(host.st_mode), S_IFIFO) | stat.S_IMODE(host.st_mode),
        inode=host.st_ino % (1 << 64),  # Windows has wider numbers.
        device=host.st_dev % (1 << 32),
        links=host.st_nlink,
        size=host.st_size,
        blocks=getattr(host, "st_blocks", (host.st_size + BLOCK_BYTES - 1) // BLOCK_BYTES),
        accessed=host.st_atime_ns,
        modified=host.st_mtime_ns,
        changed=host.st_ctime_ns,
    )


def file_type(path: str) -> int | None:
    """S_IFREG, S_IFDIR and so on, or None if the path does not exist. A link is not followed."""
    try:
        return guest_status(os.lstat(path)).file_type
    except FileNotFoundError:
        return None


class HostFile(File):
    """A regular file for which the host has an open descriptor."""

    def __init__(self, host_descriptor: int, flags: int) -> None:
        self.host_descriptor = host_descriptor
        self.flags = flags

    def read(self, size: int, call_started: int) -> bytes | Wait:
        return os.read(self.host_descriptor, size)

    def write(self, data: bytes) -> int | Wait:
        if self.flags & O_APPEND:  # The host does not know of the flag if `fcntl` set it.
            os.lseek(self.host_descriptor, 0, os.SEEK_END)
        return os.write(self.host_descriptor, data)

    def seek(self, offset: int, whence: int) -> int:
        if whence == SEEK_CUR:
            offset += os.lseek(self.host_descriptor, 0, os.SEEK_CUR)
        elif whence == SEEK_END:
            offset += self.status().size
        elif whence in (SEEK_DATA, SEEK_HOLE):  # Answer as a file system without holes does.
            size = self.status().size
            if not 0 <= offset < size:
                raise Errno("ENXIO")
            if whence == SEEK_HOLE:
                offset = size
        if not 0 <= offset <= MAX_OFFSET:
            raise Errno("EINVAL")
        return os.lseek(self.host_descriptor, offset, os.SEEK_SET)

    def available(self) -> int:
        return self.status().size - self.position()

    def status(self) -> Status:
        return guest_status(os.fstat(self.host_descriptor))

    def truncate(self, size: int) -> None:
        os.ftruncate(self.host_descriptor, size)

    def sync(self) -> None:
        if self.is_writable:  # Windows refuses to sync a file that is open only for reading.
            os.fsync(self.host_descriptor)


class RedirectedStream(HostFile):
    """A standard stream that is a regular file. It shares its position with the user's shell."""

    def __init__(self, services: Services, stream: int) -> None:
        super().__init__(stream, O_LARGEFILE | (O_RDONLY if stream == STDIN else O_WRONLY))
        self._services = services

    def write(self, data: bytes) -> int | Wait:
        return self._services.output(self.host_descriptor, data)


class NamedFile(File):
    """Anything that was opened by its path. This class itself is a file opened with O_PATH."""

    def __init__(self, path: str, flags: int) -> None:
        self.path = path
        self.flags = flags
        self._status = guest_status(os.lstat(path))

    def status(self) -> Status:
        """If the path no longer leads to this file, this is the last status that was seen."""
        with contextlib.suppress(OSError):
            current = guest_status(os.lstat(self.path))
            if current.identity == self._status.identity:
                self._status = current
        return self._status


class DiskFile(HostFile, NamedFile):
    """A regular file that the guest has opened."""

    host_descriptor = -1  # until the host has opened it

    def __init__(self, path: str, flags: int, mode: int = 0, quota: Quota | None = None) -> None:
        """A file that is opened for writing needs a `quota`. `mode` is for a new file."""
        host_flags = _HOST_ACCESS_MODES[flags & O_ACCMODE] | _SAFE_FLAGS
        for guest_flag, host_flag in _HOST_FLAGS.items():
            if flags & guest_flag:
                host_flags |= host_flag
        super().__init__(os.open(path, host_flags, mode), flags)
        self.path = path
        self._quota = quota
        if quota and flags & O_TRUNC:
            quota.resize(self.status(), 0)

    def write(self, data: bytes) -> int | Wait:
        status, end = self.status(), self.write_position() + len(data)
        if self._quota and end > status.size:
            self._quota.resize(status, end)
        return super().write(data)

    def truncate(self, size: int) -> None:
        if self._quota:
            self._quota.resize(self.status(), size)
        super().truncate(size)

    def __del__(self) -> None:
        """The host's descriptor stays open while any guest descriptor or snapshot refers to it."""
        if self.host_descriptor >= 0:
            with contextlib.suppress(OSError):
                os.close(self.host_descriptor)

    def save(self) -> Any:
        return self.flags, self.position()

    def restore(self, saved: Any) -> None:
        self.flags, position = saved
        self.seek(position, SEEK_SET)


class Folder(NamedFile):
    """An open directory. It lists its names in sorted order, so that every run sees the same."""

    next_index = 0
    _names: tuple[str, ...] = ()

    def read(self, size: int, call_started: int) -> bytes | Wait:
        raise Errno("EISDIR")

    def seek(self, offset: int, whence: int) -> int:
        index = self.next_index + offset if whence == SEEK_CUR else offset
        if index < 0:
            raise Errno("EINVAL")
        self.next_index = index
        return index

    def sync(self) -> None:
        return

    def peek_entry(self) -> tuple[bytes, Status] | None:
        """The next entry's name and status, or None at the end. Deleted entries are skipped."""
        if self.next_index == 0 or not self._names:
            self._names = (".", "..", *sorted(os.listdir(self.path)))
        while self.next_index < len(self._names):
            name = self._names[self.next_index]
            try:
                return os.fsencode(name), guest_status(os.lstat(os.path.join(self.path, name)))
            except FileNotFoundError:
                self.next_index += 1
        return None
