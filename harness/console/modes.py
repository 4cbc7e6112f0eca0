"""The terminal modes that a guest has set, and undoing those that it left on when it ended."""

from __future__ import annotations

import re

# This begins with its rarest byte, since a picture is full of other sequences.
_SWITCH = re.compile(rb"\?(?<=\x1b\[\?)([\d;]+)([hl])")
_KEYBOARD = re.compile(rb"\x1b\[([<>])\d*u")
_FINISHED = re.compile(rb"\x1b\[[0-?]*[@-~]")
_ON_BY_DEFAULT = (7, 25)  # autowrap, the cursor
_OFF_BY_DEFAULT = (2026, 1, 1000, 1002, 1003, 1004, 1006, 2004, 47, 1047, 1049)
_LONGEST = 32


class Modes:
    def __init__(self) -> None:
        self._on: dict[int, bool] = {}
        self._keyboards = 0  # pushes of the kitty keyboard protocol
        self._unfinished = b""
        self._coloured = False

    def watch(self, data: bytes) -> None:
        data, self._unfinished = self._unfinished + data, b""
        last = data.rfind(b"\x1b")
        if last < 0:
            return
        self._coloured = True
        if len(data) - last < _LONGEST and not _FINISHED.match(data, last):
            self._unfinished = data[last:]
        for keyboard in _KEYBOARD.findall(data) if b">" in data or b"<" in data else ():
            self._keyboards = max(0, self._keyboards + (1 if keyboard == b">" else -1))
        for numbers, state in _SWITCH.findall(data):
            for number in filter(None, numbers.split(b";")):
                self._on[int(number[:9])] = state == b"h"

    def is_on(self, mode: int) -> bool:
        """Whether the guest has turned on this private mode, by `CSI ? mode h`."""
        return self._on.get(mode, False)

    def undo(self) -> bytes:
        on = self._on
        parts = [b"\x1b[<u"] * min(self._keyboards, 16)
        parts += [b"\x1b[?%dh" % mode for mode in _ON_BY_DEFAULT if not on.get(mode, True)]
        parts += [b"\x1b[?%dl" % mode for mode in _OFF_BY_DEFAULT if on.get(mode)]
        return b"".join(parts) + b"\x1b[m" * self._coloured
