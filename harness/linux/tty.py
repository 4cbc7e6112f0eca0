"""The terminal, as Linux's line discipline presents it."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from harness.console.base import STDIN, STDOUT
from harness.linux.calls import Wait
from harness.linux.files import O_NONBLOCK, POLLERR, POLLHUP, POLLIN, POLLOUT, File
from harness.linux.numbers import Errno

if TYPE_CHECKING:
    from harness.linux.kernel import Kernel

TCGETS, TCSETS, TCSETSW, TCSETSF, TCFLSH, TIOCGWINSZ = (
    0x5401,
    0x5402,
    0x5403,
    0x5404,
    0x540B,
    0x5413,
)
OPOST_ONLCR = 5
VMIN = 6
TERMIOS = struct.Struct("<IIIIB19s")
DEFAULT = TERMIOS.pack(
    0x500, 5, 0xBF, 0x8A3B, 0, b"\3\x1c\x7f\x15\4\0\1\0\x11\x13\x1a\0\x12\x0f\x17\x16"
)


class Tty:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.termios = DEFAULT
        self.input = bytearray()
        self.hung_up = False
        self.size = (0, 0)
        self.stream = STDOUT

    @property
    def listening(self) -> bool:
        console = self._kernel.console
        return console.keyboard_taken and console.terminals[STDIN] and not self.hung_up

    def measure(self) -> None:
        self.size = self._kernel.console.size()
        self._kernel.effects.append(("size", *self.size))

    def receive(self) -> None:
        if self.listening:
            data = self._kernel.console.read(4096)
            self.hung_up = data == b""
            self.input += data or b""

    def look(self) -> None:
        if not self._kernel.console.keyboard_taken:
            self._kernel.console.take_keyboard()
        self.receive()

    def configure(self, termios: bytes) -> None:
        self.termios = termios
        self._kernel.console.take_keyboard()
        self._kernel.perform("newlines", TERMIOS.unpack(termios)[1] & OPOST_ONLCR == OPOST_ONLCR)


class TtyFile(File):
    def __init__(self, kernel: Kernel, stream: int) -> None:
        self._kernel, self._tty, self._stream = kernel, kernel.tty, stream or STDOUT

    def read(self, size: int, since: int) -> bytes | Wait:
        tty = self._tty
        tty.look()
        if not tty.input and TERMIOS.unpack(tty.termios)[5][VMIN] and not tty.hung_up:
            return self.waits_for(POLLIN)
        data = bytes(tty.input[:size])
        del tty.input[:size]
        return data

    def write(self, data: bytes) -> int | Wait:
        taken = self._kernel.output(self._stream, data, not self.flags & O_NONBLOCK)
        return taken or self.waits_for(POLLOUT)

    def poll(self, wanted: int) -> int:
        if wanted & POLLIN:
            self._tty.look()
        if self._tty.hung_up:
            return wanted & (POLLIN | POLLOUT) | POLLERR | POLLHUP
        room = wanted & POLLOUT and self._kernel.console.writable(self._stream)
        return wanted & POLLIN * bool(self._tty.input) | POLLOUT * bool(room)

    def waits_for(self, wanted: int) -> Wait:
        return Wait(writing=self._stream if wanted & POLLOUT else None, restartable=True)

    def ioctl(self, request: int, argument: int) -> int:
        tty, memory = self._tty, self._kernel.memory
        if request == TCGETS:
            memory.write(argument, tty.termios)
        elif request in (TCSETS, TCSETSW, TCSETSF):
            tty.configure(memory.read(argument, TERMIOS.size))
        elif request == TIOCGWINSZ:
            tty.measure()
            memory.write(argument, struct.pack("<HH4x", *reversed(tty.size)))
        elif request != TCFLSH:
            raise Errno("ENOTTY")
        if request in (TCSETSF, TCFLSH):
            tty.input.clear()
        return 0
