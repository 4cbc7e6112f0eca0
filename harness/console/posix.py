"""The host's own streams and terminal, on Linux and macOS."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import stat
import termios
import time
from collections.abc import Callable
from typing import Any

from harness.console.base import SECOND, STDERR, STDIN, STDOUT, Console
from harness.console.modes import Modes

# Signals sent to the harness that are meant for the guest. Those of a fault (SEGV and the like)
# are left out: a handler that only takes note would return to the faulting instruction for ever.
# ABRT is safe, since abort() ends the process even when the handler returns.
FORWARDED = (
    *("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "WINCH", "TSTP", "CONT"),
    *("ABRT", "XCPU", "VTALRM", "PROF"),
)
LONGEST_WAIT = 0.1  # seconds
NO_WAIT: int = getattr(os, "RWF_NOWAIT", 0)  # only on Linux
MAX_TYPED_AHEAD = 4096
END_OF_FILE = b"\4"  # Ctrl-D


def _is_pipe(stream: int) -> bool:
    try:
        mode = os.fstat(stream).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


class PosixConsole(Console):
    """The host's terminal keeps its settings until the guest reads keys or changes line ends."""

    def __init__(self) -> None:
        super().__init__()
        # Fill any closed standard stream, or a file that the harness opens would get its number.
        while (spare := os.open(os.devnull, os.O_RDWR)) <= STDERR:
            self.closed += (spare,)
        os.close(spare)
        self.terminals = (os.isatty(STDIN), os.isatty(STDOUT), os.isatty(STDERR))
        self.epoch = time.time_ns()
        self._start = time.perf_counter_ns()
        self._terminal = self.terminals.index(True) if any(self.terminals) else None
        self._original: list[Any] | None = None
        self._modes = Modes()
        self._writers = [self._writer_for(stream) for stream in (STDIN, STDOUT, STDERR)]
        # Python writes a byte to this pipe at each signal, which ends the `select` in `wait`.
        self._wakeup_reader, self._wakeup_writer = os.pipe()
        os.set_blocking(self._wakeup_writer, False)
        self._old_wakeup = signal.set_wakeup_fd(self._wakeup_writer, warn_on_full_buffer=False)
        numbers = (getattr(signal, f"SIG{name}") for name in FORWARDED)
        self._handlers = {
            number: signal.signal(number, self._on_signal)
            for number in numbers
            if signal.getsignal(number) != signal.SIG_IGN  # as under nohup
        }

    def _on_signal(self, number: int, _frame: object) -> None:
        self.signals.append(signal.Signals(number).name.removeprefix("SIG"))
        if number == signal.SIGCONT and self._original is not None:
            self._configure()  # The shell may have changed the terminal's settings.

    def now(self) -> int:
        return time.perf_counter_ns() - self._start

    def size(self) -> tuple[int, int]:
        with contextlib.suppress(OSError):
            if self._terminal is not None:
                columns, rows = os.get_terminal_size(self._terminal)
                return columns, rows
        return 0, 0

    def readable(self) -> bool:
        return bool(select.select([STDIN], [], [], 0)[0])

    def writable(self, stream: int) -> bool:
        return bool(select.select([], [stream], [], 0)[1])

    def read(self, limit: int) -> bytes | None:
        try:
            return os.read(STDIN, limit) if self.readable() else None
        except BlockingIOError:
            return None
        except OSError:
            if self.terminals[STDIN]:  # It has hung up.
                return b""
            raise

    def write(self, stream: int, data: bytes, block: bool = True) -> int:
        """A write never blocks for long, so signals, timers and limits survive a stalled reader."""
        write_some = self._writers[stream]
        taken = write_some(stream, data)
        while block and taken < len(data) and not self.signals:
            self.wait(None, reading=False, writing=stream)
            more = write_some(stream, memoryview(data)[taken:])
            if not more:
                break
            taken += more
        return taken

    def _writer_for(self, stream: int) -> Callable[[int, bytes | memoryview], int]:
        """The function that writes to this kind of stream without blocking."""
        if self.terminals[stream]:
            return self._write_terminal
        if not _is_pipe(stream):
            return os.write
        return self._write_pipe if NO_WAIT else self._write_pieces

    def _write_pipe(self, stream: int, data: bytes | memoryview) -> int:
        """Write without blocking or setting O_NONBLOCK, which other processes would see too."""
        try:
            return os.pwritev(stream, (data,), -1, NO_WAIT)  # -1 is the current position.
        except BlockingIOError:
            return 0
        except BrokenPipeError:
            raise
        except OSError:  # An older Linux, or a named pipe.
            self._writers[stream] = self._write_pieces
            return self._write_pieces(stream, data)

    def _write_pieces(self, stream: int, data: bytes | memoryview) -> int:
        """Write PIPE_BUF bytes at a time: a pipe that is ready has room for that many."""
        taken = 0
        try:
            while taken < len(data) and select.select((), (stream,), (), 0)[1]:
                taken += os.write(stream, data[taken : taken + select.PIPE_BUF])
        except BlockingIOError:
            pass
        return taken

    def _write_terminal(self, stream: int, data: bytes | memoryview) -> int:
        blocking = os.get_blocking(stream)
        os.set_blocking(stream, False)
        try:
            taken = os.write(stream, data)
        except BlockingIOError:
            return 0
        finally:
            os.set_blocking(stream, blocking)
        self._modes.watch(bytes(data[:taken]))
        return taken

    def wait(self, deadline: int | None, reading: bool, writing: int | None) -> None:
        seconds = LONGEST_WAIT
        if deadline is not None:
            seconds = max(0, min(seconds, (deadline - self.now()) / SECOND))
        readers = [self._wakeup_reader, STDIN] if reading else [self._wakeup_reader]
        writers = [] if writing is None else [writing]
        if self.signals:
            return
        ready, _, _ = select.select(readers, writers, [], seconds)
        if self._wakeup_reader in ready:
            os.read(self._wakeup_reader, 4096)

    def is_mid_line(self) -> bool:
        return self._modes.is_mid_line

    def take_keyboard(self) -> None:
        enters_raw_mode = self.terminals[STDIN] and not self.keyboard_taken
        super().take_keyboard()
        if enters_raw_mode:
            self._read_finished_lines()
        self._configure()
        if enters_raw_mode:  # An unfinished line can be read only now.
            self.typed_ahead += self.read(MAX_TYPED_AHEAD) or b""

    def _read_finished_lines(self) -> None:
        """Read the lines that were typed ahead. In raw mode, an end of file would not show."""
        while len(self.typed_ahead) < MAX_TYPED_AHEAD:
            line = self.read(MAX_TYPED_AHEAD)
            if line is None:
                return
            self.typed_ahead += line if line.endswith(b"\n") else line + END_OF_FILE

    def set_newlines(self, newlines: bool) -> None:
        super().set_newlines(newlines)
        self._configure()

    def _configure(self) -> None:
        """Turn off as much of the host terminal's processing as the emulated tty has taken over."""
        if self._terminal is None:
            return
        with contextlib.suppress(termios.error):
            self._original = self._original or termios.tcgetattr(self._terminal)
            input_flags, output, control, local, *speeds, characters = self._original
            characters = list(characters)
            if self.keyboard_taken and self.terminals[STDIN]:
                input_flags &= ~(termios.ICRNL | termios.INLCR | termios.IGNCR | termios.IXON)
                local &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
                characters[termios.VMIN], characters[termios.VTIME] = 1, 0
            if not self.newlines:
                output &= ~termios.OPOST
            settings = [input_flags, output, control, local, *speeds, characters]
            termios.tcsetattr(self._terminal, termios.TCSANOW, settings)

    def _restore(self) -> None:
        with contextlib.suppress(termios.error):
            if self._terminal is not None and self._original is not None:
                termios.tcsetattr(self._terminal, termios.TCSANOW, self._original)

    def suspend(self) -> None:
        self._restore()
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        # Stop the whole job, as the terminal would. `make` may be a part of it.
        os.kill(0, signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        if self._original is not None:
            self._configure()
        if "CONT" not in self.signals:  # Without a shell's job control, nothing was stopped.
            self.signals.append("CONT")

    def close(self) -> None:
        screens = [stream for stream in (STDOUT, STDERR) if self.terminals[stream]]
        undo = self._modes.undo()
        with contextlib.suppress(OSError):
            if undo and select.select([], screens[:1], [], 1)[1]:  # Give a stalled one a second.
                self.write(screens[0], undo)
        self._restore()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(self._old_wakeup)
        os.close(self._wakeup_reader)
        os.close(self._wakeup_writer)
