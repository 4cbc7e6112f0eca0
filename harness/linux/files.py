"""What every open file can be asked, and the table of descriptors."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.linux.calls import Wait
from harness.linux.numbers import Errno
from harness.machine.registers import signed

if TYPE_CHECKING:
    from harness.linux.sandbox import Sandbox
    from harness.linux.settings import Settings

O_RDONLY, O_WRONLY, O_RDWR, O_ACCMODE = 0, 1, 2, 3
O_CREAT, O_EXCL, O_NOCTTY, O_TRUNC, O_APPEND, O_NONBLOCK = (0o100 << n for n in range(6))
O_LARGEFILE, O_DIRECTORY, O_NOFOLLOW = 0o100_000, 0o200_000, 0o400_000
O_CLOEXEC, O_PATH, O_TMPFILE = 0o2_000_000, 0o10_000_000, 0o20_000_000
S_IFMT, S_IFIFO, S_IFCHR, S_IFDIR = 0o170_000, 0o10_000, 0o20_000, 0o40_000
S_IFREG, S_IFLNK = 0o100_000, 0o120_000
SEEK_SET, SEEK_CUR, SEEK_END, SEEK_DATA, SEEK_HOLE = range(5)
POLLIN, POLLPRI, POLLOUT, POLLERR, POLLHUP, POLLNVAL = (1 << n for n in range(6))
MAX_DESCRIPTORS = 1024


class Status(NamedTuple):
    """What `stat` tells. Times are in nanoseconds since 1970."""

    mode: int
    inode: int = 1
    device: int = 0
    links: int = 1
    special: int = 0  # st_rdev
    size: int = 0
    block_size: int = 4096
    blocks: int = 0
    accessed: int = 0
    modified: int = 0
    changed: int = 0


class File:
    """An open file description. None of its methods blocks."""

    flags = O_RDWR
    #: A write whose buffer runs into unmapped memory takes a multiple of this many bytes.
    unit = 1

    def read(self, size: int, since: int) -> bytes | Wait:
        """`since` is when the call began."""
        raise Errno("EINVAL")

    def write(self, data: bytes) -> int | Wait:
        raise Errno("EINVAL")

    def seek(self, offset: int, whence: int) -> int:
        raise Errno("ESPIPE")

    def available(self) -> int:
        """How many bytes wait to be read."""
        raise Errno("ENOTTY")

    def poll(self, wanted: int) -> int:
        return wanted & (POLLIN | POLLOUT)

    def waits_for(self, wanted: int) -> Wait:
        return Wait(restartable=True)

    def ioctl(self, request: int, argument: int) -> int:
        raise Errno("ENOTTY")

    def status(self) -> Status:
        return Status(S_IFIFO | 0o600)

    def truncate(self, size: int) -> None:
        raise Errno("EINVAL")

    def sync(self) -> None:
        raise Errno("EINVAL")

    def save(self) -> Any:
        return copy_of(self)

    def restore(self, saved: Any) -> None:
        put_back(self, saved)


def _copied(state: dict[str, Any]) -> dict[str, Any]:
    containers = (dict, list, set, bytearray)
    return {name: v.copy() if isinstance(v, containers) else v for name, v in state.items()}


def copy_of(part: object) -> dict[str, Any]:
    return _copied(vars(part))


def put_back(part: object, state: dict[str, Any]) -> None:
    part.__dict__ = _copied(state)


class Files:
    """A host's file is closed when the last descriptor and the last snapshot let go of it."""

    def __init__(self, settings: Settings, standard: dict[int, File]) -> None:
        self.table = standard
        self.close_on_exec: set[int] = set()
        self.limit = MAX_DESCRIPTORS
        self.umask: int | None = None  # None: the host's
        try:
            self.folder = os.fspath(settings.cwd or os.getcwd())
        except FileNotFoundError:
            self.folder = os.path.abspath("/deleted/folder")
        self._origin = self.folder, settings

    @cached_property
    def sandbox(self) -> Sandbox:
        """Made when a name is first used, and so before the guest can have changed any."""
        from harness.linux.sandbox import Sandbox

        return Sandbox(*self._origin)

    def __getitem__(self, descriptor: int) -> File:
        try:
            return self.table[descriptor & 0xFFFF_FFFF]
        except KeyError:
            raise Errno("EBADF") from None

    def reader(self, descriptor: int) -> File:
        file = self[descriptor]
        if file.flags & (O_WRONLY | O_PATH):
            raise Errno("EBADF")
        return file

    def writer(self, descriptor: int) -> File:
        file = self.table.get(descriptor & 0xFFFF_FFFF)
        if file is None or not file.flags & O_ACCMODE:
            raise Errno("EBADF")
        return file

    def free(self, lowest: int = 0) -> int:
        for descriptor in range(lowest, self.limit):
            if descriptor not in self.table:
                return descriptor
        raise Errno("EMFILE")

    def install(self, descriptor: int, file: File, close_on_exec: int) -> int:
        self.table[descriptor] = file
        (self.close_on_exec.add if close_on_exec else self.close_on_exec.discard)(descriptor)
        return descriptor


@contextmanager
def positioned(file: File, offset: int) -> Iterator[File]:
    """The file at this offset; afterwards, where it was."""
    if signed(offset) < 0:
        raise Errno("EINVAL")
    position = file.seek(0, SEEK_CUR)
    file.seek(offset, SEEK_SET)
    try:
        yield file
    finally:
        file.seek(position, SEEK_SET)
