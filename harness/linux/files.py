"""Open files, and the table of descriptors."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.console.base import STDIN
from harness.linux.calls import Wait
from harness.linux.numbers import Errno
from harness.linux.signals import Signal

if TYPE_CHECKING:
    from harness.linux.kernel import Kernel

O_RDONLY, O_WRONLY, O_RDWR, O_NONBLOCK = 0, 1, 2, 0o4000
POLLIN, POLLOUT, POLLERR, POLLHUP, POLLNVAL = 1, 4, 8, 0x10, 0x20


class File:
    """An open file description. None of its methods blocks."""

    flags = O_RDWR

    def read(self, size: int, since: int) -> bytes | Wait:
        """`since` is when the call began."""
        raise Errno("EBADF")

    def write(self, data: bytes) -> int | Wait:
        raise Errno("EBADF")

    def poll(self, wanted: int) -> int:
        return wanted & (POLLIN | POLLOUT)

    def waits_for(self, wanted: int) -> Wait:
        return Wait()

    def ioctl(self, request: int, argument: int) -> int:
        raise Errno("ENOTTY")


class Stream(File):
    """A standard stream that is not the terminal."""

    def __init__(self, kernel: Kernel, stream: int) -> None:
        self._kernel, self._stream = kernel, stream
        self.flags = O_RDONLY if stream == STDIN else O_WRONLY

    def read(self, size: int, since: int) -> bytes | Wait:
        if self._stream != STDIN:
            raise Errno("EBADF")
        data = self._kernel.console.read(size)
        return self.waits_for(POLLIN) if data is None else data

    def write(self, data: bytes) -> int | Wait:
        if self._stream == STDIN:
            raise Errno("EBADF")
        try:
            taken = self._kernel.output(self._stream, data, not self.flags & O_NONBLOCK)
        except BrokenPipeError:
            self._kernel.signals.send(Signal.named("PIPE"))
            raise
        return taken or self.waits_for(POLLOUT)

    def poll(self, wanted: int) -> int:
        console = self._kernel.console
        if self._stream == STDIN:
            return POLLIN if wanted & POLLIN and console.readable() else 0
        return POLLOUT if wanted & POLLOUT and console.writable(self._stream) else 0

    def waits_for(self, wanted: int) -> Wait:
        if self._stream == STDIN:
            return Wait(reading=True, restartable=True)
        return Wait(writing=self._stream, restartable=True)


class Files:
    def __init__(self, kernel: Kernel) -> None:
        from harness.linux.tty import TtyFile

        self.table: dict[int, File] = {
            stream: (TtyFile if terminal else Stream)(kernel, stream)
            for stream, terminal in enumerate(kernel.console.terminals)
        }

    def __getitem__(self, descriptor: int) -> File:
        try:
            return self.table[descriptor & 0xFFFF_FFFF]
        except KeyError:
            raise Errno("EBADF") from None
