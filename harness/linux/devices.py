"""The files in /dev. The kernel provides them itself, and never opens the host's."""

from __future__ import annotations

from harness.linux.calls import Wait
from harness.linux.files import S_IFCHR, File, Status, device_number
from harness.linux.kernel import Kernel
from harness.linux.numbers import Errno
from harness.linux.services import Services
from harness.linux.tty import TtyFile

_MEMORY_DEVICE_MAJOR = 1
_MINOR_NUMBERS = {"null": 3, "zero": 5, "full": 7, "random": 8, "urandom": 9}
_STREAM_LINKS = {"stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}
_TERMINAL_NAMES = ("tty", "pts/0")
_MAX_DESCRIPTOR_DIGITS = 9


class Device(File):
    """/dev/null, /dev/zero, /dev/full, /dev/random or /dev/urandom."""

    def __init__(self, services: Services, name: str, flags: int) -> None:
        self._services = services
        self.name = name
        self.flags = flags

    def read(self, size: int, call_started: int) -> bytes | Wait:
        if self.name in ("random", "urandom"):
            return self._services.random(size)
        return b"" if self.name == "null" else bytes(size)

    def write(self, data: bytes) -> int | Wait:
        if self.name == "full":
            raise Errno("ENOSPC")
        return len(data)

    def seek(self, offset: int, whence: int) -> int:
        return 0

    def status(self) -> Status:
        minor = _MINOR_NUMBERS[self.name]
        number = device_number(_MEMORY_DEVICE_MAJOR, minor)
        return Status(S_IFCHR | 0o666, inode=minor, device=5, special_device=number)


def open_device(kernel: Kernel, path: str, flags: int) -> File:
    """Open a path for which `sandbox.is_virtual` is true."""
    name = path.removeprefix("/dev/").removeprefix("/proc/self/")
    if name in _MINOR_NUMBERS:
        return Device(kernel, name, flags)
    folder, _, digits = _STREAM_LINKS.get(name, name).partition("/")
    if folder == "fd" and digits.isdecimal():
        descriptor = int(digits[:_MAX_DESCRIPTOR_DIGITS])
        if descriptor in kernel.files.table:
            return kernel.files[descriptor]
    if name not in _TERMINAL_NAMES:
        raise Errno("ENOENT")
    if not any(kernel.console.terminals):
        raise Errno("ENXIO")
    terminal = TtyFile(kernel, kernel.tty, kernel.tty.echo_stream)
    terminal.flags = flags
    return terminal
