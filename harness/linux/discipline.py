"""What becomes of typed bytes: Linux's line editing, and its echo."""

from __future__ import annotations

import struct
from typing import NamedTuple

ISTRIP, INLCR, IGNCR, ICRNL, IXON, IXANY, IUTF8 = 0x20, 0x40, 0x80, 0x100, 0x400, 0x800, 0x4000
OPOST_ONLCR = 5
ISIG, ICANON, ECHO, ECHOE, ECHOK, ECHONL, NOFLSH = 1, 2, 8, 0x10, 0x20, 0x40, 0x80
ECHOCTL, ECHOKE, IEXTEN = 0x200, 0x800, 0x8000
VINTR, VQUIT, VERASE, VKILL, VEOF, VTIME, VMIN, _, VSTART, VSTOP, VSUSP, VEOL = range(12)
VREPRINT, _, VWERASE, VLNEXT, VEOL2 = range(12, 17)
TAB, LF, CR = b"\t\n\r"
CAPACITY = 4095
TERMIOS = struct.Struct("<IIIIB19s")
_SIGNAL_KEYS = {VINTR: "INT", VQUIT: "QUIT", VSUSP: "TSTP"}


class Termios(NamedTuple):
    input: int = ICRNL | IXON | IUTF8
    output: int = OPOST_ONLCR
    control: int = 0xBF
    local: int = ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN
    line: int = 0
    keys: bytes = b"\3\x1c\x7f\x15\4\0\1\0\x11\x13\x1a\0\x12\x0f\x17\x16\0\0\0"


def _is_control(byte: int) -> bool:
    return byte < 0x20 or byte == 0x7F


class Discipline:
    def __init__(self) -> None:
        self.termios = Termios()
        self.lines: list[bytes] = []  # finished; an empty one is an end of file
        self.typed = bytearray()  # the line being edited or, without ICANON, all the input
        self.halted = False  # by Ctrl-S
        self.column = 0  # of the cursor
        self._margin = 0  # where the line began
        self._literal = False

    def configure(self, termios: Termios) -> None:
        if (termios.local ^ self.termios.local) & ICANON:
            data = b"".join(self.lines) + self.typed
            self.flush()
            if not termios.local & ICANON:
                self.typed += data
            elif data:
                self.lines.append(data)
        self.termios = termios
        self.halted = self.halted and bool(termios.input & IXON)

    def flush(self) -> None:
        self.lines, self.typed, self._literal = [], bytearray(), False

    def available(self) -> int:
        return sum(map(len, self.lines)) if self.termios.local & ICANON else len(self.typed)

    def room(self) -> int:
        """A line that is too long can still be edited and ended."""
        return max(int(not self.lines), CAPACITY - sum(map(len, self.lines)) - len(self.typed))

    def shown(self, data: bytes) -> None:
        """Follow the cursor, which decides how far the erasing of a tab goes back."""
        returns = self.termios.output & OPOST_ONLCR == OPOST_ONLCR
        start = max(data.rfind(b"\r"), data.rfind(b"\n") if returns else -1) + 1
        column = 0 if start else self.column
        for byte in data[start:][-256:]:
            if byte == TAB:
                column += 8 - column % 8
            elif byte == 8:
                column = max(0, column - 1)
            elif not (_is_control(byte) or self._continues(byte)):
                column += 1
        self.column = column

    def _continues(self, byte: int) -> bool:
        return bool(self.termios.input & IUTF8) and byte & 0xC0 == 0x80

    def _echo(self, byte: int) -> bytes:
        local = self.termios.local
        if local & ECHOCTL and _is_control(byte) and byte != TAB:
            return bytes((ord("^"), byte ^ 0x40)) if local & ECHO else b""
        return bytes((byte,)) if local & ECHO else b""

    def _is(self, byte: int, key: int) -> bool:
        return byte != 0 and byte == self.termios.keys[key]

    def take(self, byte: int) -> tuple[bytes, str | None]:
        """One typed byte gives its echo, and perhaps a signal."""
        flags, local = self.termios.input, self.termios.local
        byte &= 0x7F if flags & ISTRIP else 0xFF
        if self._literal:
            self._literal = False
            return self._append(byte), None
        if flags & IXON and (self._is(byte, VSTART) or self._is(byte, VSTOP)):
            self.halted = not self._is(byte, VSTART)
            return b"", None
        for key, name in _SIGNAL_KEYS.items():
            if local & ISIG and self._is(byte, key):
                self.halted = False
                if not local & NOFLSH:
                    self.flush()
                return self._echo(byte), name
        self.halted = self.halted and not flags & IXANY
        if byte == CR and flags & IGNCR:
            return b"", None
        returned = byte == CR and flags & ICRNL
        byte = LF if returned else CR if byte == LF and flags & INLCR else byte
        if local & ICANON:
            return self._edit(byte), None
        echo = self._append(byte)
        return (b"\n" if returned and echo else echo), None

    def _append(self, byte: int) -> bytes:
        if not self.typed:
            self._margin = self.column
        if len(self.typed) < CAPACITY:
            self.typed.append(byte)
        return self._echo(byte)

    def _edit(self, byte: int) -> bytes:
        local = self.termios.local
        extended, echoing = local & IEXTEN, bool(local & ECHO)
        if self._is(byte, VERASE):
            plain = self.typed and not local & ECHOE
            erased = self._erase()
            return self._echo(byte) if plain else erased
        if self._is(byte, VKILL):
            return self._kill(byte)
        if extended and self._is(byte, VWERASE):
            return self._erase_word()
        if extended and self._is(byte, VLNEXT):
            self._literal = True
            return b"^\b" if echoing and local & ECHOCTL else b""
        if extended and echoing and self._is(byte, VREPRINT):
            self._margin = 0
            return self._echo(byte) + b"\n" + b"".join(map(self._echo, self.typed))
        if byte == LF:
            return self._finish(b"\n", b"\n" if local & (ECHO | ECHONL) else b"")
        if self._is(byte, VEOF):
            return self._finish(b"", b"")
        if self._is(byte, VEOL) or (extended and self._is(byte, VEOL2)):
            return self._finish(bytes((byte,)), self._echo(byte))
        return self._append(byte)

    def _finish(self, end: bytes, echo: bytes) -> bytes:
        self.lines.append(bytes(self.typed) + end)
        self.typed.clear()
        return echo

    def _last(self) -> int:
        """Where the last character begins."""
        at = len(self.typed) - 1
        while at > 0 and self._continues(self.typed[at]):
            at -= 1
        return at

    def _width(self, byte: int) -> int:
        if not _is_control(byte):
            return 1
        return 2 if self.termios.local & ECHOCTL else 0  # as in ^C

    def _erase(self) -> bytes:
        if not self.typed:
            return b""
        byte = self.typed[at := self._last()]
        del self.typed[at:]
        if not self.termios.local & ECHO:
            return b""
        if byte != TAB:
            return b"\b \b" * self._width(byte)
        _, tab, since = self.typed.rpartition(b"\t")
        column = sum(self._width(each) for each in since if not self._continues(each))
        return b"\b" * (8 - (column + (0 if tab else self._margin)) % 8)

    def _erase_word(self) -> bytes:
        echo, in_word = b"", False
        while self.typed:
            letter = chr(self.typed[self._last()]).isalnum() or self.typed[-1] == ord("_")
            if in_word and not letter:
                break
            echo, in_word = echo + self._erase(), letter
        return echo

    def _kill(self, byte: int) -> bytes:
        local, visual = self.termios.local, ECHOK | ECHOKE | ECHOE
        if self.typed and local & visual != visual:
            self.typed.clear()
            return self._echo(byte) + (b"\n" if local & ECHO and local & ECHOK else b"")
        return b"".join([self._erase() for _ in range(len(self.typed))])
