"""The host's files and folders, once the sandbox has let them through."""

from __future__ import annotations

import contextlib
import os
import stat
from typing import Any

from harness.linux.calls import Wait
from harness.linux.files import (
    O_ACCMODE,
    O_APPEND,
    O_CREAT,
    O_EXCL,
    O_TRUNC,
    S_IFDIR,
    S_IFMT,
    S_IFREG,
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

MAX_OFFSET = (1 << 63) - 1
_KINDS = {
    stat.S_IFREG: S_IFREG,
    stat.S_IFDIR: S_IFDIR,
    stat.S_IFLNK: 0o120_000,
    stat.S_IFCHR: 0o20_000,
    stat.S_IFBLK: 0o60_000,
    stat.S_IFSOCK: 0o140_000,
}
_ACCESS = (os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_RDWR)
_FLAGS = {O_CREAT: os.O_CREAT, O_EXCL: os.O_EXCL, O_TRUNC: os.O_TRUNC, O_APPEND: os.O_APPEND}
#: Where the host has them: no translated line ends, and no link or FIFO slipped in after the check.
_ALWAYS = sum(getattr(os, name, 0) for name in ("O_BINARY", "O_NOFOLLOW", "O_NONBLOCK"))


def status_of(found: os.stat_result) -> Status:
    return Status(
        _KINDS.get(stat.S_IFMT(found.st_mode), 0o10_000) | stat.S_IMODE(found.st_mode),
        found.st_ino % (1 << 64),
        found.st_dev % (1 << 32),
        found.st_nlink,
        size=found.st_size,
        blocks=getattr(found, "st_blocks", (found.st_size + 511) // 512),
        accessed=found.st_atime_ns,
        modified=found.st_mtime_ns,
        changed=found.st_ctime_ns,
    )


def kind_of(path: str) -> int:
    """Of the name itself, even if it is a link; 0 if there is none."""
    try:
        return status_of(os.lstat(path)).mode & S_IFMT
    except FileNotFoundError:
        return 0


class HostFile(File):
    """A regular file that the host has open."""

    def __init__(self, handle: int, flags: int) -> None:
        self.handle, self.flags = handle, flags

    def read(self, size: int, since: int) -> bytes | Wait:
        return os.read(self.handle, size)

    def write(self, data: bytes) -> int | Wait:
        if self.flags & O_APPEND:  # `fcntl` may have set it since
            os.lseek(self.handle, 0, os.SEEK_END)
        return os.write(self.handle, data)

    def seek(self, offset: int, whence: int) -> int:
        if whence == SEEK_CUR:
            offset += os.lseek(self.handle, 0, os.SEEK_CUR)
        elif whence == SEEK_END:
            offset += self.status().size
        elif whence in (SEEK_DATA, SEEK_HOLE):  # as on a file system that has no holes
            if not 0 <= offset < self.status().size:
                raise Errno("ENXIO")
            offset = offset if whence == SEEK_DATA else self.status().size
        if not 0 <= offset <= MAX_OFFSET:
            raise Errno("EINVAL")
        return os.lseek(self.handle, offset, os.SEEK_SET)

    def available(self) -> int:
        return self.status().size - self.seek(0, SEEK_CUR)

    def status(self) -> Status:
        return status_of(os.fstat(self.handle))

    def truncate(self, size: int) -> None:
        os.ftruncate(self.handle, size)

    def sync(self) -> None:
        if self.flags & O_ACCMODE:  # Windows refuses it otherwise.
            os.fsync(self.handle)


class Named(File):
    """Opened by name. By itself, a file opened with O_PATH."""

    def __init__(self, path: str, flags: int) -> None:
        self.path, self.flags = path, flags
        self._status = status_of(os.lstat(path))

    def status(self) -> Status:
        """As last seen, if the path has since come to lead to something else, or nothing."""
        with contextlib.suppress(OSError):
            found = status_of(os.lstat(self.path))
            if (found.device, found.inode) == (self._status.device, self._status.inode):
                self._status = found
        return self._status


class DiskFile(HostFile, Named):
    handle = -1

    def __init__(self, path: str, flags: int, mode: int, quota: Quota | None = None) -> None:
        """One that is open for writing needs a `quota`."""
        wanted = sum(host for guest, host in _FLAGS.items() if flags & guest)
        super().__init__(os.open(path, _ACCESS[flags & O_ACCMODE] | wanted | _ALWAYS, mode), flags)
        self.path, self._quota = path, quota
        if quota and flags & O_TRUNC:
            quota.resize(self.status(), 0)

    def write(self, data: bytes) -> int | Wait:
        status = self.status()
        position = status.size if self.flags & O_APPEND else self.seek(0, SEEK_CUR)
        if self._quota and position + len(data) > status.size:
            self._quota.resize(status, position + len(data))
        return super().write(data)

    def truncate(self, size: int) -> None:
        if self._quota:
            self._quota.resize(self.status(), size)
        super().truncate(size)

    def __del__(self) -> None:
        if self.handle >= 0:
            with contextlib.suppress(OSError):
                os.close(self.handle)

    def save(self) -> Any:
        return self.flags, self.seek(0, SEEK_CUR)

    def restore(self, saved: Any) -> None:
        self.flags, position = saved
        self.seek(position, SEEK_SET)


class Folder(Named):
    """Its names are read when they are first asked for, and sorted, so that runs are alike."""

    position = 0
    _names: tuple[str, ...] = ()

    def read(self, size: int, since: int) -> bytes | Wait:
        raise Errno("EISDIR")

    def seek(self, offset: int, whence: int) -> int:
        position = self.position + offset if whence == SEEK_CUR else offset
        if position < 0:
            raise Errno("EINVAL")
        self.position = position
        return position

    def sync(self) -> None:
        return

    def entry(self) -> tuple[bytes, Status] | None:
        """The one at the current position, or after it if that has gone."""
        if not (self.position and self._names):
            self._names = (".", "..", *sorted(os.listdir(self.path)))
        while self.position < len(self._names):
            name = self._names[self.position]
            try:
                return os.fsencode(name), status_of(os.lstat(os.path.join(self.path, name)))
            except FileNotFoundError:
                self.position += 1
        return None
