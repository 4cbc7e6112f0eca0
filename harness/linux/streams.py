"""The three standard streams. Each is the terminal, a regular file, or else taken for a pipe."""

from __future__ import annotations

import contextlib
import os
import stat

from harness.console.base import STDIN
from harness.linux.calls import Wait
from harness.linux.files import (
    O_NONBLOCK,
    O_RDONLY,
    O_WRONLY,
    POLLIN,
    POLLOUT,
    S_IFIFO,
    File,
    Status,
)
from harness.linux.services import Services
from harness.linux.signals import Signal, Signals
from harness.linux.tty import Tty, TtyFile

LONGEST_READ = 1 << 20


class PipedStream(File):
    """A standard stream that is a pipe, or anything else of the host's that cannot seek."""

    copy_unit = 4096

    def __init__(self, services: Services, signals: Signals, stream: int) -> None:
        self._services = services
        self._signals = signals
        self._stream = stream
        self.flags = O_RDONLY if stream == STDIN else O_WRONLY

    def read(self, size: int, call_started: int) -> bytes | Wait:
        data = self._services.console.read(min(size, LONGEST_READ))
        return self.wait_for(POLLIN) if data is None else data

    def write(self, data: bytes) -> int | Wait:
        try:
            written = self._services.output(self._stream, data, not self.flags & O_NONBLOCK)
        except BrokenPipeError:
            self._signals.send(Signal.named("PIPE"))
            raise
        return written or self.wait_for(POLLOUT)

    def poll(self, wanted: int) -> int:
        console = self._services.console
        if self._stream == STDIN:
            return POLLIN if wanted & POLLIN and console.readable() else 0
        return POLLOUT if wanted & POLLOUT and console.writable(self._stream) else 0

    def wait_for(self, wanted: int) -> Wait:
        if self._stream == STDIN:
            return Wait(reading=bool(wanted & POLLIN), restartable=True)
        return Wait(writing=self._stream if wanted & POLLOUT else None, restartable=True)

    def status(self) -> Status:
        return Status(S_IFIFO | 0o600, inode=1 + self._stream)


def standard_stream(services: Services, signals: Signals, tty: Tty, stream: int) -> File:
    """The open file for descriptor 0, 1 or 2."""
    if services.console.terminals[stream]:
        return TtyFile(services, tty, stream)
    with contextlib.suppress(OSError):
        if services.console.hosted and stat.S_ISREG(os.fstat(stream).st_mode):
            from harness.linux.disk import RedirectedStream

            return RedirectedStream(services, stream)
    return PipedStream(services, signals, stream)
