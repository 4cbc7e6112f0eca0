"""Key scripts, such as `enter w*30 wait*10 'some text' ctrl-c`."""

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
    **{f"ctrl-{chr(code).lower()}": chr(code - 64) for code in range(64, 96)},
}
KITTY_EVENTS = {"hold": 1, "release": 3}
_WORD = re.compile(r"""(?:'([^']+)'|"([^"]+)"|(\S+?))(?:\*(\d{1,12}))?(?=\s|$)""")


def parse(script: str) -> list[bytes]:
    """What a terminal would send in each frame."""
    frames: list[bytes] = []
    for single, double, name, times in _WORD.findall(script):
        keys = [key.encode() for key in (single or double or [_key(name)])]
        if len(frames) + len(keys) * int(times or 1) > MAX_KEYS:
            raise UsageError(f"a key script may be {MAX_KEYS:,} frames long at most")
        frames += keys * int(times or 1)
    return frames


def _key(name: str) -> str:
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
    raise UsageError(
        f"{name!r} is not a key. Give one character, 'text in quotes', ctrl-KEY, hold-KEY, "
        f"release-KEY, or one of: {names}; then *N to repeat it"
    )
