"""The host's own streams and console, on Windows."""

import _thread
import codecs
import contextlib
import errno
import msvcrt
import os
import sys
import time

from harness.console import win32
from harness.console.base import SECOND, STDERR, STDIN, STDOUT, Console
from harness.console.modes import Modes
from harness.console.windows_input import Event, FocusEvent, Input, MouseEvent
from harness.console.windows_keys import KeyEvent

assert sys.platform == "win32"

kernel32 = win32.kernel32

LONGEST_WAIT = SECOND // 10
PIPE_POLL = SECOND // 1000  # an anonymous pipe cannot be waited on
SIZE_POLL = SECOND // 20  # the console reports changes of its buffer, not always of its window
SECONDS_TO_HANG_UP = 4  # Windows allows five after the window is closed
SIGNALS = {win32.CTRL_C_EVENT: "INT", win32.CTRL_BREAK_EVENT: "TERM"}
COOKED = win32.PROCESSED_INPUT | win32.LINE_INPUT | win32.ECHO_INPUT


class WindowsConsole(Console):
    """The console's input mode is left alone until the guest takes the keyboard."""

    def __init__(self) -> None:
        super().__init__()
        self._handles = [msvcrt.get_osfhandle(stream) for stream in (STDIN, STDOUT, STDERR)]
        modes = enumerate(map(win32.console_mode, self._handles))
        self._original_modes = {stream: mode for stream, mode in modes if mode is not None}
        self.terminals = (
            STDIN in self._original_modes,
            STDOUT in self._original_modes,
            STDERR in self._original_modes,
        )
        self._screens = [stream for stream in (STDOUT, STDERR) if self.terminals[stream]]
        self.epoch = time.time_ns()
        self._start = time.perf_counter_ns()
        self._hung_up = False
        self._modes = Modes()
        self._input = Input(self._modes)
        self._keyboard = self._input.keyboard
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._size, self._next_size_check = self.size(), 0
        self._timer = win32.create_timer()
        self._signal_event = kernel32.CreateEventW(None, False, False, None)
        self._held_until_closed = _thread.allocate_lock()
        self._held_until_closed.acquire()
        self._handler = win32.ControlHandler(self._on_control)
        kernel32.SetConsoleCtrlHandler(self._handler, True)
        self._configure()

    def _on_control(self, event: int) -> bool:
        """Windows calls this on a new thread, for Ctrl-C, Ctrl-Break or the closing of the window.

        If the window is closing, Windows ends the process when this returns. So it first gives the
        guest time to save its work.
        """
        self.signals.append(SIGNALS.get(event, "HUP"))
        kernel32.SetEvent(self._signal_event)
        if event not in SIGNALS:
            self._held_until_closed.acquire(timeout=SECONDS_TO_HANG_UP)
        return True

    def now(self) -> int:
        return time.perf_counter_ns() - self._start

    def size(self) -> tuple[int, int]:
        return win32.window_size(self._handles[self._screens[0]]) if self._screens else (0, 0)

    def _watch_size(self) -> None:
        if self._screens and self.now() >= self._next_size_check:
            self._next_size_check = self.now() + SIZE_POLL
            before, self._size = self._size, self.size()
            if self._size != before:
                self.signals.append("WINCH")

    def readable(self) -> bool:
        if not self.terminals[STDIN]:
            return not win32.would_block(self._handles[STDIN])
        self._watch_size()
        records = win32.read_records(self._handles[STDIN])
        self._hung_up = records is None
        events = [event for record in records or () for event in self._events(record)]
        self._input.take(events, self.now())
        return self._hung_up or bool(self._keyboard.pending)

    def _events(self, record: win32.InputRecord) -> list[Event]:
        if record.kind == win32.KEY_EVENT:
            key = record.event.key
            event = KeyEvent(bool(key.down), key.virtual_key, key.scan_code, key.unit, key.state)
            return [event] * max(1, key.repeats)
        if record.kind == win32.MOUSE_EVENT and self._screens:
            mouse = record.event.mouse
            left, top = win32.window_corner(self._handles[self._screens[0]])
            column, row = mouse.position[0] - left, mouse.position[1] - top
            return [MouseEvent(column, row, mouse.buttons, mouse.state, mouse.flags)]
        if record.kind == win32.FOCUS_EVENT:
            return [FocusEvent(bool(record.event.focused))]
        return []

    def read(self, limit: int) -> bytes | None:
        if not self.readable():
            return None
        if not self.terminals[STDIN]:
            return os.read(STDIN, limit)
        data = bytes(self._keyboard.pending[:limit])
        del self._keyboard.pending[:limit]
        return data

    def write(self, stream: int, data: bytes, block: bool = True) -> int:
        """Windows cannot tell whether there is room, so every write blocks."""
        if not self.terminals[stream]:
            try:
                return os.write(stream, data)
            except OSError as error:
                if error.errno == errno.EINVAL:  # how Windows says that the reader has gone
                    raise OSError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
                raise
        input_mode = self._input_mode()
        self._modes.watch(data)
        shown = self._keyboard.take_requests(data)
        if self._input_mode() != input_mode:
            self._configure()
        if not win32.write_text(self._handles[stream], self._decode(shown)):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return len(data)

    def wait(self, deadline: int | None, reading: bool, writing: int | None) -> None:
        self._watch_size()
        if self.signals or writing is not None or (reading and self.readable()):
            return
        longest, handles = LONGEST_WAIT, [self._signal_event]
        if reading and self.terminals[STDIN]:
            handles.append(self._handles[STDIN])
        elif reading:
            longest = PIPE_POLL
        duration = longest if deadline is None else min(longest, deadline - self.now())
        if duration > 0:
            win32.wait_for_any(handles, self._timer, duration)

    def is_mid_line(self) -> bool:
        return self._modes.is_mid_line

    def take_keyboard(self) -> None:
        super().take_keyboard()
        self._configure()

    def set_newlines(self, newlines: bool) -> None:
        super().set_newlines(newlines)
        self._configure()

    def _configure(self) -> None:
        for stream in self._screens:
            mode = self._original_modes[stream] & ~win32.NO_AUTO_RETURN
            mode |= win32.PROCESSED_OUTPUT | win32.VT_OUTPUT
            if not self.newlines:
                mode |= win32.NO_AUTO_RETURN
            kernel32.SetConsoleMode(self._handles[stream], mode)
        if self.keyboard_taken and self.terminals[STDIN]:
            kernel32.SetConsoleMode(self._handles[STDIN], self._input_mode())

    def _input_mode(self) -> int:
        """The console's mode for input, while the guest has the keyboard."""
        mode = self._original_modes.get(STDIN, 0) & ~(COOKED | win32.VT_INPUT)
        mode |= win32.WINDOW_INPUT
        if not self._keyboard.wants_releases:  # the console's own sequences leave releases out
            mode |= win32.VT_INPUT
        if self._input.wants_mouse:  # Quick Edit would take the mouse for selecting text
            mode &= ~win32.QUICK_EDIT
            mode |= win32.MOUSE_INPUT | win32.EXTENDED_FLAGS
        return mode

    def suspend(self) -> None:
        self.signals.append("CONT")  # there is no job control

    def close(self) -> None:
        with contextlib.suppress(OSError):
            if self._screens:
                self.write(self._screens[0], self._modes.undo())
        for stream, mode in self._original_modes.items():
            kernel32.SetConsoleMode(self._handles[stream], mode)
        self._held_until_closed.release()
        kernel32.SetConsoleCtrlHandler(self._handler, False)
        kernel32.CloseHandle(self._timer)
        kernel32.CloseHandle(self._signal_event)
