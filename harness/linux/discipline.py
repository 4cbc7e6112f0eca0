"""Linux's line discipline: how a tty edits and echoes the bytes that are typed.

The names in capitals are those of termios(3).
"""

import struct
from typing import NamedTuple

# Input flags.
ISTRIP, INLCR, IGNCR, ICRNL = 0x20, 0x40, 0x80, 0x100
IXON, IXANY, IUTF8 = 0x400, 0x800, 0x4000
# Output flags.
OPOST, ONLCR = 1, 4
# Local flags.
ISIG, ICANON, NOFLSH, IEXTEN = 1, 2, 0x80, 0x8000
ECHO, ECHOE, ECHOK, ECHONL, ECHOCTL, ECHOKE = 8, 0x10, 0x20, 0x40, 0x200, 0x800
# Indices into the table of special keys.
VINTR, VQUIT, VERASE, VKILL, VEOF, VTIME, VMIN = range(7)
VSTART, VSTOP, VSUSP, VEOL, VREPRINT = range(8, 13)
VWERASE, VLNEXT, VEOL2 = range(14, 17)

BACKSPACE, TAB, LF, CR, DELETE = b"\b\t\n\r\x7f"
TAB_WIDTH = 8
CAPACITY = 4095  # the most bytes that a tty holds unread
TERMIOS = struct.Struct("<IIIIB19s")

_SIGNAL_KEYS = {VINTR: "INT", VQUIT: "QUIT", VSUSP: "TSTP"}
_MAX_BYTES_TRACKED = 256  # of one line of output, when following the cursor


class Termios(NamedTuple):
    """The kernel's `struct termios`. The defaults are those of a new pty."""

    input: int = ICRNL | IXON | IUTF8
    output: int = OPOST | ONLCR
    control: int = 0xBF  # B38400 | CS8 | CREAD
    local: int = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN
    line: int = 0
    keys: bytes = b"\3\x1c\x7f\x15\4\0\1\0\x11\x13\x1a\0\x12\x0f\x17\x16\0\0\0"

    @property
    def translates_newlines(self) -> bool:
        """Whether a line feed is written as a carriage return and a line feed."""
        return bool(self.output & OPOST and self.output & ONLCR)


def _is_control(byte: int) -> bool:
    return byte < ord(" ") or byte == DELETE


class Discipline:
    """The input that has been typed and not yet read, and the rules for editing it."""

    def __init__(self) -> None:
        self.termios = Termios()
        #: The finished lines. An empty one stands for an end of file.
        self.lines: list[bytes] = []
        #: The line that is being edited or, without ICANON, all of the input.
        self.typed = bytearray()
        self.output_stopped = False  # by Ctrl-S
        self._cursor_column = 0
        self._line_start_column = 0
        self._next_is_literal = False  # after Ctrl-V

    def configure(self, termios: Termios) -> None:
        if termios.local & ICANON != self.termios.local & ICANON:
            unread = b"".join(self.lines) + self.typed
            self.flush()
            if not termios.local & ICANON:
                self.typed += unread
            elif unread:
                self.lines.append(unread)
        self.termios = termios
        if not termios.input & IXON:
            self.output_stopped = False

    def flush(self) -> None:
        """Throw away all unread input."""
        self.lines = []
        self.typed = bytearray()
        self._next_is_literal = False

    def available(self) -> int:
        """How many bytes the program could read now."""
        return sum(map(len, self.lines)) if self.termios.local & ICANON else len(self.typed)

    def room(self) -> int:
        """How many more typed bytes can be taken."""
        free = CAPACITY - sum(map(len, self.lines)) - len(self.typed)
        # A line that fills the whole buffer must still accept the keys that edit and end it.
        return max(free, 0 if self.lines else 1)

    def track_cursor(self, output: bytes) -> None:
        """Keep count of the cursor's column, which decides how far erasing a tab moves back."""
        last_return = output.rfind(b"\r")
        if self.termios.translates_newlines:
            last_return = max(last_return, output.rfind(b"\n"))
        column = 0 if last_return >= 0 else self._cursor_column
        for byte in output[last_return + 1 :][-_MAX_BYTES_TRACKED:]:
            if byte == TAB:
                column += TAB_WIDTH - column % TAB_WIDTH
            elif byte == BACKSPACE:
                column = max(0, column - 1)
            elif not (_is_control(byte) or self._is_utf8_continuation(byte)):
                column += 1
        self._cursor_column = column

    def _is_utf8_continuation(self, byte: int) -> bool:
        return bool(self.termios.input & IUTF8) and 0x80 <= byte < 0xC0

    def _echo(self, byte: int) -> bytes:
        local = self.termios.local
        if not local & ECHO:
            return b""
        if local & ECHOCTL and _is_control(byte) and byte != TAB:
            return bytes((ord("^"), byte ^ 0x40))  # 3 is shown as ^C, and 127 as ^?
        return bytes((byte,))

    def _is_key(self, byte: int, key: int) -> bool:
        """Whether a byte is the special key at this index. A key that is set to 0 is disabled."""
        return byte != 0 and byte == self.termios.keys[key]

    def take(self, byte: int) -> tuple[bytes, str | None]:
        """Process one typed byte. Returns its echo, and the name of any signal that it sends."""
        flags, local = self.termios.input, self.termios.local
        if flags & ISTRIP:
            byte &= 0x7F
        if self._next_is_literal:
            self._next_is_literal = False
            return self._append(byte), None
        if flags & IXON and (self._is_key(byte, VSTART) or self._is_key(byte, VSTOP)):
            self.output_stopped = not self._is_key(byte, VSTART)
            return b"", None
        for key, signal in _SIGNAL_KEYS.items():
            if local & ISIG and self._is_key(byte, key):
                self.output_stopped = False
                if not local & NOFLSH:
                    self.flush()
                return self._echo(byte), signal
        if flags & IXANY:
            self.output_stopped = False
        return self._take_ordinary(byte), None

    def _take_ordinary(self, byte: int) -> bytes:
        """Process a byte that controls neither the flow nor a signal. Returns its echo."""
        flags = self.termios.input
        if byte == CR and flags & IGNCR:
            return b""
        is_enter = byte == CR and flags & ICRNL
        if is_enter:
            byte = LF
        elif byte == LF and flags & INLCR:
            byte = CR
        if self.termios.local & ICANON:
            return self._edit_line(byte)
        echo = self._append(byte)
        return b"\n" if is_enter and echo else echo  # Enter starts a new line, and is not ^J.

    def _append(self, byte: int) -> bytes:
        if not self.typed:
            self._line_start_column = self._cursor_column
        if len(self.typed) < CAPACITY:
            self.typed.append(byte)
        return self._echo(byte)

    # Line editing, with ICANON. Each of these methods returns the echo.

    def _edit_line(self, byte: int) -> bytes:
        local = self.termios.local
        extended, echoing = local & IEXTEN, local & ECHO
        if self._is_key(byte, VERASE):
            echoes_the_key = self.typed and not local & ECHOE
            rubbing_out = self._erase_character()
            return self._echo(byte) if echoes_the_key else rubbing_out
        if self._is_key(byte, VKILL):
            return self._erase_line(byte)
        if extended and self._is_key(byte, VWERASE):
            return self._erase_word()
        if extended and self._is_key(byte, VLNEXT):
            self._next_is_literal = True
            return b"^\b" if echoing and local & ECHOCTL else b""
        if extended and echoing and self._is_key(byte, VREPRINT):
            self._line_start_column = 0
            return self._echo(byte) + b"\n" + b"".join(map(self._echo, self.typed))
        if byte == LF:
            self._finish_line(ending=b"\n")
            return b"\n" if local & (ECHO | ECHONL) else b""
        if self._is_key(byte, VEOF):
            self._finish_line(ending=b"")
            return b""
        if self._is_key(byte, VEOL) or (extended and self._is_key(byte, VEOL2)):
            self._finish_line(ending=bytes((byte,)))
            return self._echo(byte)
        return self._append(byte)

    def _finish_line(self, ending: bytes) -> None:
        self.lines.append(bytes(self.typed) + ending)
        self.typed.clear()

    def _last_character_start(self) -> int:
        index = len(self.typed) - 1
        while index > 0 and self._is_utf8_continuation(self.typed[index]):
            index -= 1
        return index

    def _echo_width(self, byte: int) -> int:
        if not _is_control(byte):
            return 1
        return len("^C") if self.termios.local & ECHOCTL else 0

    def _erase_character(self) -> bytes:
        if not self.typed:
            return b""
        start = self._last_character_start()
        byte = self.typed[start]
        del self.typed[start:]
        if not self.termios.local & ECHO:
            return b""
        if byte != TAB:
            return b"\b \b" * self._echo_width(byte)
        # The tab's width depends on what lies between it and the tab before, or the line's start.
        _, earlier_tab, between = self.typed.rpartition(b"\t")
        column = 0 if earlier_tab else self._line_start_column
        for each in between:
            if not self._is_utf8_continuation(each):
                column += self._echo_width(each)
        return b"\b" * (TAB_WIDTH - column % TAB_WIDTH)

    def _erase_word(self) -> bytes:
        """Erase the last word, and the spaces and punctuation after it."""
        echo, in_word = b"", False
        while self.typed:
            character = chr(self.typed[self._last_character_start()])
            is_letter = character.isalnum() or character == "_"
            if in_word and not is_letter:
                break
            echo += self._erase_character()
            in_word = is_letter
        return echo

    def _erase_line(self, key: int) -> bytes:
        local = self.termios.local
        rubs_out = local & ECHOK and local & ECHOKE and local & ECHOE
        if self.typed and not rubs_out:
            self.typed.clear()
            return self._echo(key) + (b"\n" if local & ECHO and local & ECHOK else b"")
        echo = b""
        while self.typed:
            echo += self._erase_character()
        return echo
