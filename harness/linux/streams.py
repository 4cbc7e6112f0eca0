"""The standard streams, where they are not the terminal."""

from __future__ import annotations

import contextlib
import os
import stat

from harness.console.base import STDIN
from harness.linux.calls import Wait
from harness.linux.disk import HostFile
from harness.linux.files import (
    O_LARGEFILE,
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


class Stream(File):
    """A pipe, or anything else of the host's that cannot seek."""

    unit = 4096

    def __init__(self, services: Services, signals: Signals, stream: int) -> None:
        self._services, self._signals, self._stream = services, signals, stream
        self.flags = O_RDONLY if stream == STDIN else O_WRONLY

    def read(self, size: int, since: int) -> bytes | Wait:
        data = self._services.console.read(min(size, LONGEST_READ))
        return self.waits_for(POLLIN) if data is None else data

    def write(self, data: bytes) -> int | Wait:
        try:
            taken = self._services.output(self._stream, data, not self.flags & O_NONBLOCK)
        except BrokenPipeError:
            self._signals.send(Signal.named("PIPE"))
            raise
        return taken or self.waits_for(POLLOUT)

    def poll(self, wanted: int) -> int:
        console = self._services.console
        if self._stream == STDIN:
            return POLLIN if wanted & POLLIN and console.readable() else 0
        return POLLOUT if wanted & POLLOUT and console.writable(self._stream) else 0

    def waits_for(self, wanted: int) -> Wait:
        if self._stream == STDIN:
            return Wait(reading=bool(wanted & POLLIN), restartable=True)
        return Wait(writing=self._stream if wanted & POLLOUT else None, restartable=True)

    def status(self) -> Status:
        return Status(S_IFIFO | 0o600, inode=1 + self._stream)


class Redirected(HostFile):
    """A regular file. Its position is the host's, which the shell shares."""

    def __init__(self, services: Services, stream: int) -> None:
        super().__init__(stream, O_LARGEFILE | (O_RDONLY if stream == STDIN else O_WRONLY))
        self._services = services

    def write(self, data: bytes) -> int | Wait:
        return self._services.output(self.handle, data)


def standard(services: Services, signals: Signals, tty: Tty, stream: int) -> File:
    if services.console.terminals[stream]:
        return TtyFile(services, tty, stream)
    with contextlib.suppress(OSError):
        if services.console.hosted and stat.S_ISREG(os.fstat(stream).st_mode):
            return Redirected(services, stream)
    return Stream(services, signals, stream)
