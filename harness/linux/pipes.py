"""Pipes that the guest makes. Both ends stay within the one process.

An end counts as open while some descriptor refers to it.
"""

from __future__ import annotations

from harness.linux.calls import Wait
from harness.linux.files import (
    O_RDONLY,
    O_WRONLY,
    POLLERR,
    POLLHUP,
    POLLIN,
    POLLOUT,
    S_IFIFO,
    File,
    Files,
    Status,
)
from harness.linux.numbers import Errno
from harness.linux.signals import Signal, Signals

PIPE_CAPACITY = 65536
PIPE_BUF = 4096  # A write of up to this many bytes is never split.


class ReadEnd(File):
    """The end of a pipe that is read. It holds the pipe's contents."""

    def __init__(self, files: Files, flags: int) -> None:
        self._files = files
        self.flags = O_RDONLY | flags
        self.data = bytearray()

    def _has_writer(self) -> bool:
        open_files = self._files.table.values()
        return any(isinstance(file, WriteEnd) and file.reader is self for file in open_files)

    def read(self, size: int, call_started: int) -> bytes | Wait:
        data = bytes(self.data[:size])
        del self.data[:size]
        if not data and self._has_writer():
            return self.wait_for(POLLIN)
        return data

    def available(self) -> int:
        return len(self.data)

    def poll(self, wanted: int) -> int:
        ready = wanted & POLLIN if self.data else 0
        return ready if self._has_writer() else ready | POLLHUP

    def status(self) -> Status:
        return Status(S_IFIFO | 0o600, inode=4)


class WriteEnd(File):
    """The end of a pipe that is written."""

    copy_unit = PIPE_BUF

    def __init__(self, files: Files, signals: Signals, reader: ReadEnd, flags: int) -> None:
        self._files = files
        self._signals = signals
        self.reader = reader
        self.flags = O_WRONLY | flags

    def _has_reader(self) -> bool:
        return self.reader in self._files.table.values()

    def write(self, data: bytes) -> int | Wait:
        if not self._has_reader():
            self._signals.send(Signal.named("PIPE"))
            raise Errno("EPIPE")
        room = PIPE_CAPACITY - self.available()
        is_atomic = len(data) <= PIPE_BUF
        if room == 0 or (is_atomic and room < len(data)):
            return self.wait_for(POLLOUT)
        self.reader.data += data[:room]
        return min(room, len(data))

    def available(self) -> int:
        return self.reader.available()

    def poll(self, wanted: int) -> int:
        has_room = PIPE_CAPACITY - self.available() >= PIPE_BUF
        ready = wanted & POLLOUT if has_room else 0
        return ready if self._has_reader() else ready | POLLERR

    def status(self) -> Status:
        return self.reader.status()
