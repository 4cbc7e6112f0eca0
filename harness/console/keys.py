"""Key scripts, such as `enter w*30 wait*10 'some text' click@10,5 ctrl-c`."""

from __future__ import annotations

import re

from harness.errors import UsageError

MAX_KEYS = 10_000_000

ARROWS = {"up": "A", "down": "B", "right": "C", "left": "D"}
NAMED = {
    "wait": "",
    "enter": "\r",
    "space": " ",
    "tab": "\t",
    "esc": "\x1b",
    "escape": "\x1b",
    "backspace": "\x7f",
    "delete": "\x1b[3~",
    "home": "\x1b[H",
    "end": "\x1b[F",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
    "shift-tab": "\x1b[Z",
    **{name: f"\x1b[{letter}" for name, letter in ARROWS.items()},
    **{f"shift-{name}": f"\x1b[1;2{letter}" for name, letter in ARROWS.items()},
    **{f"ctrl-{chr(code).lower()}": chr(code - ord("@")) for code in range(ord("@"), ord("_") + 1)},
}
#: The numbers for a press and a release in the kitty keyboard protocol.
KITTY_EVENTS = {"hold": 1, "release": 3}

# The first number of a terminal's report of the mouse, in xterm's SGR form.
BUTTONS = {"click": 0, "middle-click": 1, "right-click": 2}
MOUSE_MOVES = {"mouse": 35, "drag": 32, "right-drag": 34, "wheel-up": 64, "wheel-down": 65}
#: A report ends in M for a press and in m for a release. A plain click sends both.
_REPORT_ENDINGS = {"hold": "M", "release": "m", None: "Mm"}
_MOUSE = re.compile(r"(?:(hold|release)-)?([a-z-]+)(?:@(\d{1,4}),(\d{1,4}))?")
#: Text in either kind of quotes, or a key's name; and then perhaps `*N`.
_WORD = re.compile(r"""(?:'([^']+)'|"([^"]+)"|(\S+?))(?:\*(\d{1,12}))?(?=\s|$)""")


def parse(script: str) -> list[bytes]:
    """What a terminal would send in each frame."""
    frames: list[bytes] = []
    pointer = _Pointer()
    for single_quoted, double_quoted, name, times in _WORD.findall(script):
        if text := single_quoted or double_quoted:
            keys = [character.encode() for character in text]
        else:
            keys = [(pointer.report(name) or _key(name)).encode()]
        if len(frames) + len(keys) * int(times or 1) > MAX_KEYS:
            raise UsageError(f"a key script may be {MAX_KEYS:,} frames long at most")
        frames += keys * int(times or 1)
    return frames


class _Pointer:
    """The mouse. A word with no `@COLUMN,ROW` leaves it where the script last put it."""

    def __init__(self) -> None:
        self._column = self._row = 0

    def report(self, word: str) -> str | None:
        """What a terminal sends for a word, or None if the word is not about the mouse."""
        match = _MOUSE.fullmatch(word.lower())
        if not match:
            return None
        action, name, column, row = match.groups()
        if name in BUTTONS:
            code, endings = BUTTONS[name], _REPORT_ENDINGS[action]
        elif name in MOUSE_MOVES and not action:
            code, endings = MOUSE_MOVES[name], "M"
        else:
            return None
        if column:
            self._column, self._row = int(column), int(row)
        return "".join(f"\x1b[<{code};{self._column + 1};{self._row + 1}{end}" for end in endings)


def _key(name: str) -> str:
    """What a terminal sends for a key."""
    if len(name) == 1:
        return name
    if name.lower() in NAMED:
        return NAMED[name.lower()]
    action, _, key = name.lower().partition("-")
    if action in KITTY_EVENTS and key in ARROWS:
        return f"\x1b[1;1:{KITTY_EVENTS[action]}{ARROWS[key]}"
    if action in KITTY_EVENTS and len(NAMED.get(key, key)) == 1:
        return f"\x1b[{ord(NAMED.get(key, key))};1:{KITTY_EVENTS[action]}u"
    names = ", ".join(name for name in NAMED if "-" not in name)
    mouse = ", ".join([*BUTTONS, *MOUSE_MOVES])
    raise UsageError(
        f"{name!r} is not a key. Give one character, 'text in quotes', ctrl-KEY, hold-KEY, "
        f"release-KEY, or one of: {names}; for the mouse, one of: {mouse}, each with "
        "@COLUMN,ROW if it moves; then *N to repeat it"
    )
