"""The terminal as a Linux program sees it: a tty, with its reads, writes and ioctls."""

from __future__ import annotations

import contextlib
import struct

from harness.console.base import SECOND, STDERR, STDIN, STDOUT
from harness.linux.calls import Wait, unsigned_int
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
    TERMIOS,
    VMIN,
    VTIME,
    Discipline,
    Termios,
)
from harness.linux.files import (
    O_NONBLOCK,
    POLLERR,
    POLLHUP,
    POLLIN,
    POLLOUT,
    S_IFCHR,
    File,
    Status,
    device_number,
)
from harness.linux.numbers import Errno
from harness.linux.services import Services
from harness.linux.signals import Signal, Signals
from harness.linux.start import PROCESS_ID

# The requests of ioctl_tty(2).
TCGETS, TCSETS, TCSETSW, TCSETSF = range(0x5401, 0x5405)
TCSBRK, TCXONC, TCFLSH = 0x5409, 0x540A, 0x540B
TIOCGPGRP, TIOCSPGRP, TIOCOUTQ, TIOCGWINSZ, TIOCSWINSZ = 0x540F, 0x5410, 0x5411, 0x5413, 0x5414
TIOCGSID = 0x5429
TCGETS2, TCSETS2, TCSETSW2, TCSETSF2 = 0x802C_542A, 0x402C_542B, 0x402C_542C, 0x402C_542D
TCIFLUSH, TCOFLUSH, TCIOFLUSH = range(3)

BAUD_RATES = struct.pack("<II", 38400, 38400)  # They follow the termios in a `struct termios2`.
DECISECOND = SECOND // 10  # the unit of VTIME
_PTS_MAJOR = 136


class Tty(Discipline):
    """The one terminal of the process. It feeds the console's keys to the line discipline."""

    def __init__(self, services: Services, signals: Signals) -> None:
        super().__init__()
        self._services = services
        self._signals = signals
        self.hung_up = False
        self.size = (0, 0)  # in columns and rows
        self._last_key_time = 0
        screens = [stream for stream in (STDOUT, STDERR) if services.console.terminals[stream]]
        self.echo_stream = screens[0] if screens else STDIN

    @property
    def accepts_keys(self) -> bool:
        """Whether the guest has the keyboard, and there is room for more input."""
        console = self._services.console
        if not console.keyboard_taken or not console.terminals[STDIN] or self.hung_up:
            return False
        return self.available() + len(self.lines) < CAPACITY  # An empty line takes room too.

    def update_size(self) -> None:
        self.size = self._services.console.size()
        self._services.effects.append(("size", *self.size))

    def receive_keys(self) -> None:
        """Take in whatever has been typed, and echo it."""
        console = self._services.console
        if console.typed_ahead:
            self._take_all(console.typed_ahead)  # The host has echoed these already.
            console.typed_ahead = b""
        data = console.read(self.room()) if self.accepts_keys else None
        if data is None:
            return
        self.hung_up = not data
        if echo := self._take_all(data):
            with contextlib.suppress(OSError):
                self._services.output(self.echo_stream, echo)

    def _take_all(self, data: bytes) -> bytes:
        """Pass typed bytes through the line discipline. Returns their echo."""
        self._last_key_time = self._services.now()
        is_raw = not (
            self.termios.input & (ISTRIP | INLCR | IGNCR | ICRNL | IXON)
            or self.termios.local & (ISIG | ICANON | ECHO)
        )
        if is_raw:
            self.typed += data
            return b""
        echoes = []
        for byte in data:
            echo, signal = self.take(byte)
            self.track_cursor(echo)
            echoes.append(echo)
            if signal:
                self._signals.send(Signal.from_kernel(signal))
        return b"".join(echoes)

    def claim_keyboard(self) -> None:
        """The guest wants input: take the keyboard from the host, and receive what is there."""
        if not self._services.console.keyboard_taken:
            self._services.console.take_keyboard()
        self.receive_keys()

    def configure(self, termios: Termios) -> None:
        super().configure(termios)
        self._services.console.take_keyboard()
        self._services.perform("newlines", termios.translates_newlines)

    def discard_input(self) -> None:
        self.flush()
        self._services.console.typed_ahead = b""

    def readable(self) -> bool:
        """Whether `poll` reports input."""
        if self.termios.local & ICANON:
            return bool(self.lines)
        keys = self.termios.keys
        needed = 1 if keys[VTIME] else max(1, keys[VMIN])
        return len(self.typed) >= needed

    def read(self, size: int, call_started: int) -> bytes | Wait:
        if self.termios.local & ICANON:
            return self._read_line(size)
        return self._read_keys(size, call_started)

    def _read_line(self, size: int) -> bytes | Wait:
        if not self.lines:
            return b"" if self.hung_up else Wait(restartable=True)
        line = self.lines.pop(0)
        if len(line) > size:
            self.lines.insert(0, line[size:])
        return line[:size]

    def _read_keys(self, size: int, call_started: int) -> bytes | Wait:
        """Read without ICANON, by the rules for VMIN and VTIME in termios(3)."""
        minimum, timeout = self.termios.keys[VMIN], self.termios.keys[VTIME] * DECISECOND
        has_enough = len(self.typed) >= min(size, max(minimum, 1))
        if has_enough or self.hung_up:
            return self.pop_typed(size)
        if minimum == 0:
            deadline = call_started + timeout
        elif timeout and self.typed:  # The timeout is between keys, so it needs a first key.
            deadline = max(call_started, self._last_key_time) + timeout
        else:
            return Wait(restartable=True)
        if self._services.now() < deadline:
            return Wait(deadline, restartable=True)
        return self.pop_typed(size)

    def pop_typed(self, size: int) -> bytes:
        data = bytes(self.typed[:size])
        del self.typed[:size]
        return data


class TtyFile(File):
    """An open file that refers to the terminal."""

    copy_unit = 2048

    def __init__(self, services: Services, tty: Tty, stream: int) -> None:
        self._services = services
        self._tty = tty
        self._output_stream = tty.echo_stream if stream == STDIN else stream

    def read(self, size: int, call_started: int) -> bytes | Wait:
        tty = self._tty
        if not self._services.console.terminals[STDIN]:
            raise Errno("EIO", "the keyboard can be read only when it is standard input (EIO)")
        tty.claim_keyboard()
        if self.flags & O_NONBLOCK and tty.typed and not tty.termios.local & ICANON:
            return tty.pop_typed(size)  # even if that is less than VMIN
        return tty.read(size, call_started)

    def write(self, data: bytes) -> int | Wait:
        tty = self._tty
        if tty.output_stopped and not tty.hung_up:
            return Wait(restartable=True)
        may_block = not self.flags & O_NONBLOCK
        written = self._services.output(self._output_stream, data, may_block)
        if tty.termios.local & ECHO:
            tty.track_cursor(data[:written])
        return written or self.wait_for(POLLOUT)

    def available(self) -> int:
        self._tty.claim_keyboard()
        self._services.console.polled()
        return self._tty.available()

    def poll(self, wanted: int) -> int:
        tty, console = self._tty, self._services.console
        if wanted & POLLIN:
            tty.claim_keyboard()
        if tty.hung_up:
            return (wanted & (POLLIN | POLLOUT)) | POLLERR | POLLHUP
        ready = 0
        if wanted & POLLIN and tty.readable():
            ready |= POLLIN
        if wanted & POLLOUT and not tty.output_stopped and console.writable(self._output_stream):
            ready |= POLLOUT
        return ready

    def wait_for(self, wanted: int) -> Wait:
        """The kernel always waits for keys, so only a wait for room has to be asked for."""
        wants_room = wanted & POLLOUT and not self._tty.output_stopped
        return Wait(writing=self._output_stream if wants_room else None, restartable=True)

    def status(self) -> Status:
        number = device_number(_PTS_MAJOR, 0)
        return Status(S_IFCHR | 0o620, inode=3, device=24, special_device=number, block_size=1024)

    def ioctl(self, request: int, argument: int) -> int:
        tty, memory = self._tty, self._services.memory
        if tty.hung_up:
            raise Errno("EIO")
        if request == TCGETS:
            memory.write(argument, TERMIOS.pack(*tty.termios))
        elif request == TCGETS2:
            memory.write(argument, TERMIOS.pack(*tty.termios) + BAUD_RATES)
        elif request in (TCSETS, TCSETSW, TCSETSF, TCSETS2, TCSETSW2, TCSETSF2):
            tty.configure(Termios(*TERMIOS.unpack(memory.read(argument, TERMIOS.size))))
            if request in (TCSETSF, TCSETSF2):
                tty.discard_input()
        elif request == TCFLSH:
            if unsigned_int(argument) in (TCIFLUSH, TCIOFLUSH):
                tty.discard_input()
            elif unsigned_int(argument) != TCOFLUSH:
                raise Errno("EINVAL")
        elif request == TIOCGWINSZ:
            tty.update_size()
            columns, rows = tty.size
            memory.write(argument, struct.pack("<HH4x", rows, columns))
        elif request in (TIOCGPGRP, TIOCGSID):
            memory.write(argument, struct.pack("<I", PROCESS_ID))
        elif request == TIOCOUTQ:
            memory.write(argument, struct.pack("<I", 0))  # No output is ever left waiting.
        elif request not in (TCSBRK, TCXONC, TIOCSPGRP, TIOCSWINSZ):  # These do nothing here.
            raise Errno("ENOTTY")
        return 0
