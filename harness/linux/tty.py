"""The terminal, as a Linux tty presents it."""

from __future__ import annotations

import contextlib
import struct

from harness.console.base import SECOND, STDERR, STDIN, STDOUT
from harness.linux.calls import Wait
from harness.linux.discipline import (
    CAPACITY,
    ECHO,
    ICANON,
    ICRNL,
    IGNCR,
    INLCR,
    ISIG,
    ISTRIP,
    IXON,
    OPOST_ONLCR,
    TERMIOS,
    VMIN,
    VTIME,
    Discipline,
    Termios,
)
from harness.linux.files import O_NONBLOCK, POLLERR, POLLHUP, POLLIN, POLLOUT, S_IFCHR, File, Status
from harness.linux.numbers import Errno
from harness.linux.services import Services
from harness.linux.signals import SI_KERNEL, Signal, Signals
from harness.linux.start import PROCESS_ID

TCGETS, TCSETS, TCSETSW, TCSETSF = range(0x5401, 0x5405)
TCSBRK, TCXONC, TCFLSH = 0x5409, 0x540A, 0x540B
TIOCGPGRP, TIOCSPGRP, TIOCOUTQ, TIOCGWINSZ, TIOCSWINSZ = 0x540F, 0x5410, 0x5411, 0x5413, 0x5414
TIOCGSID = 0x5429
TCGETS2, TCSETS2, TCSETSW2, TCSETSF2 = 0x802C_542A, 0x402C_542B, 0x402C_542C, 0x402C_542D
TCOFLUSH, TCIOFLUSH = 1, 2
SPEEDS = struct.pack("<II", 38400, 38400)
DECISECOND = SECOND // 10


class Tty(Discipline):
    def __init__(self, services: Services, signals: Signals) -> None:
        super().__init__()
        self._services, self._signals = services, signals
        self.hung_up = False
        self.size = (0, 0)
        self.arrived = 0  # when the last key did
        screens = [stream for stream in (STDOUT, STDERR) if services.console.terminals[stream]]
        self.stream = screens[0] if screens else STDIN  # where the echo goes

    @property
    def listening(self) -> bool:
        console = self._services.console
        there = console.keyboard_taken and console.terminals[STDIN] and not self.hung_up
        return there and (self.available() + len(self.lines)) < CAPACITY

    def measure(self) -> None:
        self.size = self._services.console.size()
        self._services.effects.append(("size", *self.size))

    def receive(self) -> None:
        console = self._services.console
        if console.typed_ahead:  # The host has echoed it.
            self._type(console.typed_ahead)
            console.typed_ahead = b""
        if self.listening and (data := console.read(self.room())) is not None:
            self.hung_up = not data
            if echo := self._type(data):
                with contextlib.suppress(OSError):
                    self._services.output(self.stream, echo)

    def _type(self, data: bytes) -> bytes:
        self.arrived = self._services.now()
        flags, local = self.termios.input, self.termios.local
        if not (flags & (ISTRIP | INLCR | IGNCR | ICRNL | IXON) or local & (ISIG | ICANON | ECHO)):
            self.typed += data
            return b""
        echoes = []
        for byte in data:
            echo, signal = self.take(byte)
            self.shown(echo)
            echoes.append(echo)
            if signal:
                self._signals.send(Signal.named(signal, SI_KERNEL, 0))
        return b"".join(echoes)

    def look(self) -> None:
        if not self._services.console.keyboard_taken:
            self._services.console.take_keyboard()
        self.receive()

    def configure(self, termios: Termios) -> None:
        super().configure(termios)
        self._services.console.take_keyboard()
        self._services.perform("newlines", termios.output & OPOST_ONLCR == OPOST_ONLCR)

    def discard(self) -> None:
        self.flush()
        self._services.console.typed_ahead = b""

    def readable(self) -> bool:
        keys = self.termios.keys
        if self.termios.local & ICANON:
            return bool(self.lines)
        return len(self.typed) >= (1 if keys[VTIME] else max(1, keys[VMIN]))

    def read(self, size: int, since: int) -> bytes | Wait:
        if self.termios.local & ICANON:
            if not self.lines:
                return b"" if self.hung_up else Wait(restartable=True)
            line = self.lines.pop(0)
            if len(line) > size:
                self.lines.insert(0, line[size:])
            return line[:size]
        least, patience = self.termios.keys[VMIN], self.termios.keys[VTIME] * DECISECOND
        if len(self.typed) < min(size, least or 1) and not self.hung_up:
            if least and not (patience and self.typed):
                return Wait(restartable=True)
            deadline = (max(since, self.arrived) if least else since) + patience
            if self._services.now() < deadline:
                return Wait(deadline, restartable=True)
        return self.pop(size)

    def pop(self, size: int) -> bytes:
        data = bytes(self.typed[:size])
        del self.typed[:size]
        return data


class TtyFile(File):
    unit = 2048

    def __init__(self, services: Services, tty: Tty, stream: int) -> None:
        self._services, self._tty, self._stream = services, tty, stream or tty.stream

    def read(self, size: int, since: int) -> bytes | Wait:
        tty = self._tty
        if not self._services.console.terminals[STDIN]:
            raise Errno("EIO", "the keyboard can be read only when it is standard input (EIO)")
        tty.look()
        if self.flags & O_NONBLOCK and tty.typed and not tty.termios.local & ICANON:
            return tty.pop(size)
        return tty.read(size, since)

    def write(self, data: bytes) -> int | Wait:
        tty = self._tty
        if tty.halted and not tty.hung_up:
            return Wait(restartable=True)
        taken = self._services.output(self._stream, data, not self.flags & O_NONBLOCK)
        if tty.termios.local & ECHO:
            tty.shown(data[:taken])
        return taken or self.waits_for(POLLOUT)

    def available(self) -> int:
        self._tty.look()
        self._services.console.polled()
        return self._tty.available()

    def poll(self, wanted: int) -> int:
        tty = self._tty
        if wanted & POLLIN:
            tty.look()
        if tty.hung_up:
            return wanted & (POLLIN | POLLOUT) | POLLERR | POLLHUP
        room = wanted & POLLOUT and not tty.halted and self._services.console.writable(self._stream)
        return (wanted & POLLIN if tty.readable() else 0) | (POLLOUT if room else 0)

    def waits_for(self, wanted: int) -> Wait:
        writing = wanted & POLLOUT and not self._tty.halted
        return Wait(writing=self._stream if writing else None, restartable=True)

    def status(self) -> Status:
        return Status(S_IFCHR | 0o620, inode=3, device=24, special=136 << 8, block_size=1024)

    def ioctl(self, request: int, argument: int) -> int:
        tty, memory = self._tty, self._services.memory
        if tty.hung_up:
            raise Errno("EIO")
        if request in (TCGETS, TCGETS2):
            speeds = SPEEDS if request == TCGETS2 else b""
            memory.write(argument, TERMIOS.pack(*tty.termios) + speeds)
        elif request in (TCSETS, TCSETSW, TCSETSF, TCSETS2, TCSETSW2, TCSETSF2):
            tty.configure(Termios(*TERMIOS.unpack(memory.read(argument, TERMIOS.size))))
            if request in (TCSETSF, TCSETSF2):
                tty.discard()
        elif request == TCFLSH:
            if argument & 0xFFFF_FFFF > TCIOFLUSH:
                raise Errno("EINVAL")
            if argument & 0xFFFF_FFFF != TCOFLUSH:
                tty.discard()
        elif request == TIOCGWINSZ:
            tty.measure()
            memory.write(argument, struct.pack("<HH4x", *reversed(tty.size)))
        elif request in (TIOCGPGRP, TIOCGSID, TIOCOUTQ):
            memory.write(argument, struct.pack("<I", 0 if request == TIOCOUTQ else PROCESS_ID))
        elif request not in (TCSBRK, TCXONC, TIOCSPGRP, TIOCSWINSZ):
            raise Errno("ENOTTY")
        return 0
