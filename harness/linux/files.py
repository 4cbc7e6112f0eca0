"""The interface of an open file, and the process's table of descriptors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.linux.calls import UNSIGNED_INT_MAX, Wait
from harness.linux.numbers import Errno
from harness.linux.settings import Settings
from harness.machine.registers import signed

if TYPE_CHECKING:
    from harness.linux.sandbox import Sandbox

# The flags of open(2).
O_RDONLY, O_WRONLY, O_RDWR, O_ACCMODE = 0, 1, 2, 3
O_CREAT, O_EXCL, O_NOCTTY = 0o100, 0o200, 0o400
O_TRUNC, O_APPEND, O_NONBLOCK = 0o1000, 0o2000, 0o4000
O_LARGEFILE, O_DIRECTORY, O_NOFOLLOW = 0o100_000, 0o200_000, 0o400_000
O_CLOEXEC, O_PATH, O_TMPFILE = 0o2_000_000, 0o10_000_000, 0o20_000_000

# The types of file, in st_mode.
S_IFMT = 0o170_000
S_IFIFO, S_IFCHR, S_IFDIR, S_IFBLK = 0o10_000, 0o20_000, 0o40_000, 0o60_000
S_IFREG, S_IFLNK, S_IFSOCK = 0o100_000, 0o120_000, 0o140_000

SEEK_SET, SEEK_CUR, SEEK_END, SEEK_DATA, SEEK_HOLE = range(5)
POLLIN, POLLPRI, POLLOUT, POLLERR, POLLHUP, POLLNVAL = 1, 2, 4, 8, 0x10, 0x20
MAX_DESCRIPTORS = 1024
MINORS_PER_MAJOR = 256


def device_number(major: int, minor: int) -> int:
    return major * MINORS_PER_MAJOR + minor


class Status(NamedTuple):
    """What `stat` tells about a file. Times are in nanoseconds since 1970."""

    mode: int
    inode: int = 1
    device: int = 0
    links: int = 1
    special_device: int = 0  # st_rdev
    size: int = 0
    block_size: int = 4096
    blocks: int = 0
    accessed: int = 0
    modified: int = 0
    changed: int = 0

    @property
    def file_type(self) -> int:
        return self.mode & S_IFMT

    @property
    def identity(self) -> tuple[int, int]:
        """A value that is equal for all the names and descriptors of one file."""
        return self.device, self.inode


class File:
    """An open file. A method that cannot go on never blocks, but returns a `Wait`."""

    flags = O_RDWR
    #: Linux copies a write's buffer in pieces of this size. If the buffer runs into unmapped
    #: memory, only the whole pieces are written.
    copy_unit = 1

    @property
    def is_writable(self) -> bool:
        return self.flags & O_ACCMODE != O_RDONLY

    def read(self, size: int, call_started: int) -> bytes | Wait:
        """`call_started` is the time at which the system call began, for a tty's timeout."""
        raise Errno("EINVAL")

    def write(self, data: bytes) -> int | Wait:
        """Returns how many bytes were written."""
        raise Errno("EINVAL")

    def seek(self, offset: int, whence: int) -> int:
        raise Errno("ESPIPE")

    def position(self) -> int:
        return self.seek(0, SEEK_CUR)

    def write_position(self) -> int:
        """The offset at which the next write will begin."""
        return self.status().size if self.flags & O_APPEND else self.position()

    def available(self) -> int:
        """How many bytes are waiting to be read."""
        raise Errno("ENOTTY")

    def poll(self, wanted: int) -> int:
        """The events that are ready now, as the POLL bits."""
        return wanted & (POLLIN | POLLOUT)

    def wait_for(self, wanted: int) -> Wait:
        """What to wait for, until one of these POLL events may be ready."""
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
        """The file's state, for a snapshot."""
        return save_attributes(self)

    def restore(self, saved: Any) -> None:
        restore_attributes(self, saved)


def _copy_containers(attributes: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.copy() if isinstance(value, dict | list | set | bytearray) else value
        for name, value in attributes.items()
    }


def save_attributes(owner: object) -> dict[str, Any]:
    """An object's attributes, for a snapshot. Containers are copied, but not what is in them."""
    return _copy_containers(vars(owner))


def restore_attributes(owner: object, saved: dict[str, Any]) -> None:
    owner.__dict__ = _copy_containers(saved)


class Files:
    """The process's descriptors, current folder and umask, and the sandbox for its paths."""

    def __init__(self, settings: Settings, standard_streams: dict[int, File]) -> None:
        self.table = standard_streams
        self.close_on_exec: set[int] = set()
        self.limit = MAX_DESCRIPTORS
        self.umask: int | None = None  # The host's applies until the guest sets its own.
        try:
            self.current_folder = os.fspath(settings.cwd or os.getcwd())
        except FileNotFoundError:
            self.current_folder = os.path.abspath("/deleted/folder")
        self._first_folder = self.current_folder
        self._settings = settings

    @cached_property
    def sandbox(self) -> "Sandbox":
        """Made at the guest's first use of a path, which is before it can have moved any file."""
        from harness.linux.sandbox import Sandbox

        return Sandbox(self._first_folder, self._settings)

    def __getitem__(self, descriptor: int) -> File:
        try:
            return self.table[descriptor & UNSIGNED_INT_MAX]
        except KeyError:
            raise Errno("EBADF") from None

    def require_open(self, descriptor: int) -> None:
        if descriptor & UNSIGNED_INT_MAX not in self.table:
            raise Errno("EBADF")

    def for_reading(self, descriptor: int) -> File:
        file = self[descriptor]
        if file.flags & (O_WRONLY | O_PATH):
            raise Errno("EBADF")
        return file

    def for_writing(self, descriptor: int) -> File:
        file = self.table.get(descriptor & UNSIGNED_INT_MAX)
        if file is None or file.flags & O_ACCMODE == O_RDONLY:
            raise Errno("EBADF")
        return file

    def lowest_free(self, at_least: int = 0) -> int:
        for descriptor in range(at_least, self.limit):
            if descriptor not in self.table:
                return descriptor
        raise Errno("EMFILE")

    def install(self, descriptor: int, file: File, *, close_on_exec: bool) -> int:
        """Make the descriptor refer to the file, and return the descriptor."""
        self.table[descriptor] = file
        if close_on_exec:
            self.close_on_exec.add(descriptor)
        else:
            self.close_on_exec.discard(descriptor)
        return descriptor


@contextmanager
def at_offset(file: File, offset: int) -> Iterator[None]:
    """Move the file's position to an offset, and back again afterwards."""
    if signed(offset) < 0:
        raise Errno("EINVAL")
    position = file.position()
    file.seek(offset, SEEK_SET)
    try:
        yield
    finally:
        file.seek(position, SEEK_SET)
