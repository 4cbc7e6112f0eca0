"""Files that the kernel makes up: those in /dev, and pipes."""

from __future__ import annotations

from harness.linux.calls import Wait
from harness.linux.files import (
    O_RDONLY,
    O_WRONLY,
    POLLERR,
    POLLHUP,
    POLLIN,
    POLLOUT,
    S_IFCHR,
    S_IFIFO,
    File,
    Status,
)
from harness.linux.kernel import Kernel
from harness.linux.numbers import Errno
from harness.linux.signals import Signal
from harness.linux.tty import TtyFile

PIPE_SIZE, PIPE_BUF = 65536, 4096
_MINORS = {"null": 3, "zero": 5, "full": 7, "random": 8, "urandom": 9}
_STREAMS = {"stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}


class Device(File):
    def __init__(self, kernel: Kernel, name: str, flags: int) -> None:
        self._kernel, self.name, self.flags = kernel, name, flags

    def read(self, size: int, since: int) -> bytes | Wait:
        if self.name.endswith("random"):
            return self._kernel.random(size)
        return b"" if self.name == "null" else bytes(size)

    def write(self, data: bytes) -> int | Wait:
        if self.name == "full":
            raise Errno("ENOSPC")
        return len(data)

    def seek(self, offset: int, whence: int) -> int:
        return 0

    def status(self) -> Status:
        minor = _MINORS[self.name]
        return Status(S_IFCHR | 0o666, inode=minor, device=5, special=1 << 8 | minor)


def open_device(kernel: Kernel, path: str, flags: int) -> File:
    """A name that the sandbox has found to be the kernel's own."""
    name = path.removeprefix("/dev/").removeprefix("/proc/self/")
    folder, _, number = _STREAMS.get(name, name).partition("/")
    if name in _MINORS:
        return Device(kernel, name, flags)
    if folder == "fd" and number.isdecimal() and int(number[:9]) in kernel.files.table:
        return kernel.files[int(number[:9])]
    if name not in ("tty", "pts/0"):
        raise Errno("ENOENT")
    if not any(kernel.console.terminals):
        raise Errno("ENXIO")
    terminal = TtyFile(kernel, kernel.tty, kernel.tty.stream)
    terminal.flags = flags
    return terminal


class ReadEnd(File):
    """Of a pipe within the process. An end is open while some descriptor has it."""

    def __init__(self, kernel: Kernel, flags: int) -> None:
        self._kernel, self.flags = kernel, O_RDONLY | flags
        self.data = bytearray()

    def _has_writer(self) -> bool:
        files = self._kernel.files.table.values()
        return any(isinstance(file, WriteEnd) and file.reader is self for file in files)

    def read(self, size: int, since: int) -> bytes | Wait:
        data = bytes(self.data[:size])
        del self.data[:size]
        return data if data or not self._has_writer() else self.waits_for(POLLIN)

    def available(self) -> int:
        return len(self.data)

    def poll(self, wanted: int) -> int:
        ready = wanted & POLLIN if self.data else 0
        return ready if self._has_writer() else ready | POLLHUP

    def status(self) -> Status:
        return Status(S_IFIFO | 0o600, inode=4)


class WriteEnd(File):
    unit = PIPE_BUF

    def __init__(self, kernel: Kernel, reader: ReadEnd, flags: int) -> None:
        self._kernel, self.reader, self.flags = kernel, reader, O_WRONLY | flags

    def _has_reader(self) -> bool:
        return self.reader in self._kernel.files.table.values()

    def write(self, data: bytes) -> int | Wait:
        if not self._has_reader():
            self._kernel.signals.send(Signal.named("PIPE"))
            raise Errno("EPIPE")
        room = PIPE_SIZE - self.available()
        if not room or room < len(data) <= PIPE_BUF:
            return self.waits_for(POLLOUT)
        self.reader.data += data[:room]
        return min(room, len(data))

    def available(self) -> int:
        return self.reader.available()

    def poll(self, wanted: int) -> int:
        room = PIPE_SIZE - self.available() >= PIPE_BUF
        ready = wanted & POLLOUT if room else 0
        return ready if self._has_reader() else ready | POLLERR

    def status(self) -> Status:
        return self.reader.status()
