"""Turns the key events of a Windows console into what a Linux terminal would send.

Windows reports releases, so a program that asks for them by the kitty keyboard protocol gets them,
once they are known to be real. Nothing here calls Windows.
"""

import codecs
import re
from typing import NamedTuple

# Bits of a key event's state.
RIGHT_ALT, LEFT_ALT, RIGHT_CTRL, LEFT_CTRL, SHIFT = 1, 2, 4, 8, 16
CAPS_LOCK, ENHANCED = 0x80, 0x100
ALT, CTRL, ALT_GR = LEFT_ALT | RIGHT_ALT, LEFT_CTRL | RIGHT_CTRL, RIGHT_ALT | LEFT_CTRL

VK_BACK, VK_TAB, VK_RETURN, VK_MENU, VK_ESCAPE, VK_SPACE = 0x08, 0x09, 0x0D, 0x12, 0x1B, 0x20
VK_PRIOR, VK_INSERT, VK_F1 = 0x21, 0x2D, 0x70
CONTROL_KEYS = {VK_BACK: "\x7f", VK_TAB: "\t", VK_RETURN: "\r", VK_ESCAPE: "\x1b", VK_SPACE: " "}

# The number and the final letter of each key that types nothing.
FUNCTION_KEYS = {
    **dict(enumerate(["5~", "6~", "1F", "1H", "1D", "1A", "1C", "1B"], VK_PRIOR)),
    **dict(enumerate(["2~", "3~"], VK_INSERT)),
    **dict(enumerate(["1P", "1Q", "13~", "1S", "15~", "17~", "18~", "19~"], VK_F1)),
    **dict(enumerate(["20~", "21~", "23~", "24~"], VK_F1 + 8)),
}

# What each scan code types on a US keyboard.
US_LAYOUT = {
    **dict(enumerate("1234567890-=", 0x02)),
    **dict(enumerate("qwertyuiop[]", 0x10)),
    **dict(enumerate("asdfghjkl;'`", 0x1E)),
    **dict(enumerate("\\zxcvbnm,./", 0x2B)),
}

# The kitty protocol: its flags, the kinds of event, and the bit for Caps Lock.
EVENT_KINDS, ALTERNATE_KEYS, ALL_KEYS = 2, 4, 8
PRESS, REPEAT, RELEASE = 1, 2, 3
KITTY_CAPS_LOCK = 64
DEEPEST_STACK = 16

REQUEST = re.compile(rb"\x1b\[(?:([<>?])(\d{0,4})u|5n)")
UNFINISHED_REQUEST = re.compile(rb"\x1b(\[[<>?]?\d{0,4})?\Z")


class KeyEvent(NamedTuple):
    down: bool
    virtual_key: int
    scan_code: int
    unit: int  # of UTF-16; 0 if the key types nothing
    state: int


class Keyboard:
    """Input collects in `pending`."""

    def __init__(self) -> None:
        self.pending = bytearray()
        #: Set when a key has been seen to stay down. Some terminals tell Windows only what is
        #: typed, and it then makes up a release for each press.
        self.releases_are_real = False
        self._flags: list[int] = []
        self._held: dict[int, tuple[str, str]] = {}  # how each key's press was reported
        self._unfinished = b""
        self._decode = codecs.getincrementaldecoder("utf-16-le")("replace").decode

    @property
    def reports_releases(self) -> bool:
        return self.wants_releases and self.releases_are_real

    @property
    def wants_releases(self) -> bool:
        needed = EVENT_KINDS | ALL_KEYS
        return bool(self._flags) and self._flags[-1] & needed == needed

    def take_requests(self, output: bytes) -> bytes:
        """Act on the sequences that are for the keyboard, and return the rest of the output."""
        output = self._unfinished + output
        tail = UNFINISHED_REQUEST.search(output, max(0, output.rfind(b"\x1b")))
        self._unfinished = tail[0] if tail else b""
        return REQUEST.sub(self._obey, output.removesuffix(self._unfinished))

    def _obey(self, request: re.Match[bytes]) -> bytes:
        kind, number = request.groups()
        if kind == b">":
            self._flags = [*self._flags, int(number or 0)][-DEEPEST_STACK:]
        elif kind == b"<":
            del self._flags[-(int(number or 0) or 1) :]
            self._held.clear()
        elif kind == b"?":
            self.send(f"\x1b[?{self._flags[-1] if self.reports_releases else 0}u")
        else:  # a console has drawn what it was given by the time that a write returns
            self.send("\x1b[0n")
        return b""

    def take_event(self, event: KeyEvent) -> None:
        # Alt with digits on the keypad types its character when Alt comes up.
        types = event.unit and (event.down or event.virtual_key == VK_MENU)
        text = self._decode(event.unit.to_bytes(2, "little")) if types else ""
        if event.state & ALT_GR == ALT_GR and text:
            event = event._replace(state=event.state & ~ALT_GR)
        if self.reports_releases and event.virtual_key not in (0, VK_MENU):
            self._report(event, text)
        elif event.down or text:
            self.send(_classic(event, text))

    def take_paste(self, presses: list[KeyEvent]) -> None:
        text = self._decode(b"".join(press.unit.to_bytes(2, "little") for press in presses))
        self.send("\x1b[200~" + text.replace("\x1b", "") + "\x1b[201~")

    def lose_focus(self) -> None:
        """The releases would go to another window, so let go of every key."""
        while self._held:
            key, final = self._held.popitem()[1]
            self.send(f"\x1b[{key};1:{RELEASE}{final}")

    def _report(self, event: KeyEvent, text: str) -> None:
        if event.down:
            kind = REPEAT if event.virtual_key in self._held else PRESS
            named = _kitty_name(event, text, bool(self._flags[-1] & ALTERNATE_KEYS))
            if named:
                self._held[event.virtual_key] = named
        else:
            kind, named = RELEASE, self._held.pop(event.virtual_key, None)
        if named:
            modifiers = _modifiers(event) + KITTY_CAPS_LOCK * bool(event.state & CAPS_LOCK)
            self.send(f"\x1b[{named[0]};{modifiers}:{kind}{named[1]}")

    def send(self, text: str) -> None:
        self.pending += text.encode()


def _modifiers(event: KeyEvent) -> int:
    return 1 + sum(1 << place for place, bit in enumerate((SHIFT, ALT, CTRL)) if event.state & bit)


def _classic(event: KeyEvent, text: str) -> str:
    key, modifiers = event.virtual_key, _modifiers(event)
    if not text and key in FUNCTION_KEYS:
        number, final = FUNCTION_KEYS[key][:-1], FUNCTION_KEYS[key][-1]
        if modifiers > 1:
            return f"\x1b[{number};{modifiers}{final}"
        return f"\x1b[{number}~" if final == "~" else f"\x1b{'O' if final > 'O' else '['}{final}"
    if key == VK_TAB and event.state & SHIFT:
        return "\x1b[Z"
    if key == VK_BACK:
        text = CONTROL_KEYS[key]
    elif key == VK_SPACE and event.state & CTRL:
        text = "\0"
    return "\x1b" + text if text and event.state & ALT and key != VK_MENU else text


def _kitty_name(event: KeyEvent, text: str, alternates: bool) -> tuple[str, str] | None:
    """A key's codes and final letter, or None for Shift and the like."""
    key = event.virtual_key
    if key in FUNCTION_KEYS and not text:
        return FUNCTION_KEYS[key][:-1], FUNCTION_KEYS[key][-1]
    if key in CONTROL_KEYS:
        return str(ord(CONTROL_KEYS[key])), "u"
    printed = text[-1] if text >= " " else ""
    base = "" if event.state & ENHANCED else US_LAYOUT.get(event.scan_code, "")
    label = chr(key) if key < 0x60 and chr(key).isalnum() else base
    shifted = printed if event.state & SHIFT else ""
    plain = label if shifted and not shifted.isalpha() else printed
    plain = (plain or label or printed).lower()[:1]
    if not plain:
        return None
    codes = [plain, shifted, base if base != plain else ""] if alternates else [plain]
    return ":".join(code and str(ord(code)) for code in codes).rstrip(":"), "u"
