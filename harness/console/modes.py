"""Follows the terminal modes that a guest sets, so that those it leaves on can be undone."""

from __future__ import annotations

import re

# These are compiled on first use, since a run between pipes needs none of them.
#: `CSI ? modes h` or `l`. The search is for the `?`, since a picture is full of other escapes.
_SET_OR_RESET = rb"\?(?<=\x1b\[\?)([\d;]+)([hl])"
#: In the kitty keyboard protocol, `CSI > flags u` pushes settings and `CSI < u` pops them.
_KEYBOARD_PUSH_OR_POP = rb"\x1b\[([<>])\d*u"
_WHOLE_SEQUENCE = rb"\x1b\[[0-?]*[@-~]"

_ON_BY_DEFAULT = (7, 25)  # autowrap, and the cursor
#: In the order in which they are turned off.
_OFF_BY_DEFAULT = (
    2026,  # synchronized output
    1,  # application cursor keys
    *(1000, 1002, 1003, 1004, 1006),  # reports of the mouse and the focus
    2004,  # bracketed paste
    *(47, 1047, 1049),  # the alternate screen
)
_LONGEST_SEQUENCE = 32
_MAX_MODE_DIGITS = 9
_MAX_KEYBOARD_POPS = 16


class Modes:
    """Give it all that the guest writes to the terminal, in pieces of any size."""

    def __init__(self) -> None:
        self._is_on: dict[int, bool] = {}
        self._keyboard_pushes = 0
        self._unfinished = b""  # an escape sequence that the last piece broke off
        self._saw_escapes = False
        self.is_mid_line = False  # whether the output ends in text, with no line feed after it

    def watch(self, data: bytes) -> None:
        data, self._unfinished = self._unfinished + data, b""
        last_escape = data.rfind(b"\x1b")
        if last_escape < 0:
            self.is_mid_line = not data.endswith(b"\n") if data else self.is_mid_line
            return
        self._saw_escapes = True
        tail = data[last_escape:]
        if not re.fullmatch(_WHOLE_SEQUENCE, tail):
            self.is_mid_line = not tail.endswith(b"\n")
        if len(tail) < _LONGEST_SEQUENCE and not re.match(_WHOLE_SEQUENCE, tail):
            self._unfinished = tail
        if b">" in data or b"<" in data:  # This test is much quicker than the search.
            for sign in re.findall(_KEYBOARD_PUSH_OR_POP, data):
                self._keyboard_pushes = max(0, self._keyboard_pushes + (1 if sign == b">" else -1))
        for numbers, letter in re.findall(_SET_OR_RESET, data):
            for number in filter(None, numbers.split(b";")):
                self._is_on[int(number[:_MAX_MODE_DIGITS])] = letter == b"h"

    def is_on(self, mode: int) -> bool:
        """Whether the guest has turned on this private mode, by `CSI ? mode h`."""
        return self._is_on.get(mode, False)

    def undo(self) -> bytes:
        """The sequences that put the terminal back to its defaults."""
        parts = [b"\x1b[<u"] * min(self._keyboard_pushes, _MAX_KEYBOARD_POPS)
        parts += [b"\x1b[?%dh" % mode for mode in _ON_BY_DEFAULT if self._is_on.get(mode) is False]
        parts += [b"\x1b[?%dl" % mode for mode in _OFF_BY_DEFAULT if self.is_on(mode)]
        if self._saw_escapes:
            parts.append(b"\x1b[m")  # Any of them may have set a colour.
        return b"".join(parts)
