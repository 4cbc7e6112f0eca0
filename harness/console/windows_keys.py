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
MODIFIER_CODES = {SHIFT: 1, ALT: 2, CTRL: 4}  # what each adds to the number that a terminal sends

VK_BACK, VK_TAB, VK_RETURN, VK_MENU, VK_ESCAPE, VK_SPACE = 0x08, 0x09, 0x0D, 0x12, 0x1B, 0x20
VK_PRIOR, VK_INSERT, VK_NUMPAD0, VK_F1 = 0x21, 0x2D, 0x60, 0x70
CONTROL_KEYS = {VK_BACK: "\x7f", VK_TAB: "\t", VK_RETURN: "\r", VK_ESCAPE: "\x1b", VK_SPACE: " "}

# The number and the final character of the sequence for each key that types nothing.
_NAVIGATION = ["5~", "6~", "1F", "1H", "1D", "1A", "1C", "1B"]  # Page Up, Down, End, Home, arrows
_F_KEYS = ["1P", "1Q", "13~", "1S", "15~", "17~", "18~", "19~", "20~", "21~", "23~", "24~"]
FUNCTION_KEYS = {
    key: (sequence[:-1], sequence[-1])
    for first_key, sequences in [
        (VK_PRIOR, _NAVIGATION),
        (VK_INSERT, ["2~", "3~"]),
        (VK_F1, _F_KEYS),
    ]
    for key, sequence in enumerate(sequences, first_key)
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
MAX_STACK_DEPTH = 16

#: Output meant for the keyboard: a push, pop or query of the kitty flags, or a status query.
REQUEST = re.compile(rb"\x1b\[(?:([<>?])(\d{0,4})u|5n)")
UNFINISHED_REQUEST = re.compile(rb"\x1b(\[[<>?]?\d{0,4})?\Z")


class KeyEvent(NamedTuple):
    down: bool
    virtual_key: int
    scan_code: int
    unit: int  # the UTF-16 code unit that it types; 0 if the key types nothing
    state: int  # the modifiers that are down


class Keyboard:
    """Takes key events. The bytes for the guest collect in `pending`."""

    def __init__(self) -> None:
        self.pending = bytearray()
        #: Set when a key has been seen to stay down. Some terminals tell Windows only what is
        #: typed, and it then makes up a release for each press.
        self.releases_are_real = False
        self._flag_stack: list[int] = []
        self._held: dict[int, tuple[str, str]] = {}  # how each key's press was reported
        self._unfinished = b""
        self._decode = codecs.getincrementaldecoder("utf-16-le")("replace").decode

    @property
    def reports_releases(self) -> bool:
        return self.wants_releases and self.releases_are_real

    @property
    def wants_releases(self) -> bool:
        needed = EVENT_KINDS | ALL_KEYS
        return bool(self._flag_stack) and self._flag_stack[-1] & needed == needed

    def take_requests(self, output: bytes) -> bytes:
        """Act on the sequences that are for the keyboard, and return the rest of the output."""
        output = self._unfinished + output
        tail = UNFINISHED_REQUEST.search(output, max(0, output.rfind(b"\x1b")))
        self._unfinished = tail[0] if tail else b""
        return REQUEST.sub(self._obey, output.removesuffix(self._unfinished))

    def _obey(self, request: re.Match[bytes]) -> bytes:
        kind, number = request.groups()
        if kind == b">":
            self._flag_stack = [*self._flag_stack, int(number or 0)][-MAX_STACK_DEPTH:]
        elif kind == b"<":
            count = max(1, int(number or 0))
            del self._flag_stack[-count:]
            self._held.clear()
        elif kind == b"?":
            self.send(f"\x1b[?{self._flag_stack[-1] if self.reports_releases else 0}u")
        else:  # The status is always "ready": when a write returns, the console has drawn it.
            self.send("\x1b[0n")
        return b""

    def take_event(self, event: KeyEvent) -> None:
        # Alt with digits on the keypad types its character when Alt comes up.
        types_text = event.unit and (event.down or event.virtual_key == VK_MENU)
        text = self._decode(event.unit.to_bytes(2, "little")) if types_text else ""
        if event.state & ALT_GR == ALT_GR and text:  # AltGr only chooses the character.
            event = event._replace(state=event.state & ~ALT_GR)
        if self.reports_releases and event.virtual_key not in (0, VK_MENU):
            self._send_kitty_event(event, text)
        elif event.down or text:
            self.send(_classic_sequence(event, text))

    def take_paste(self, presses: list[KeyEvent]) -> None:
        text = self._decode(b"".join(press.unit.to_bytes(2, "little") for press in presses))
        self.send("\x1b[200~" + text.replace("\x1b", "") + "\x1b[201~")

    def lose_focus(self) -> None:
        """Report every held key as released, since the real releases will go to another window."""
        while self._held:
            _, (codes, final) = self._held.popitem()
            self.send(f"\x1b[{codes};1:{RELEASE}{final}")

    def _send_kitty_event(self, event: KeyEvent, text: str) -> None:
        if event.down:
            kind = REPEAT if event.virtual_key in self._held else PRESS
            named = _kitty_name(event, text, alternates=bool(self._flag_stack[-1] & ALTERNATE_KEYS))
            if named:
                self._held[event.virtual_key] = named
        else:
            kind, named = RELEASE, self._held.pop(event.virtual_key, None)
        if named:
            codes, final = named
            modifiers = _modifier_code(event) + (KITTY_CAPS_LOCK if event.state & CAPS_LOCK else 0)
            self.send(f"\x1b[{codes};{modifiers}:{kind}{final}")

    def send(self, text: str) -> None:
        self.pending += text.encode()


def _modifier_code(event: KeyEvent) -> int:
    """The number that a terminal sends for the modifiers that are down. It is 1 for none."""
    return 1 + sum(code for bits, code in MODIFIER_CODES.items() if event.state & bits)


def _classic_sequence(event: KeyEvent, text: str) -> str:
    """What xterm sends for a key's press."""
    key, modifiers = event.virtual_key, _modifier_code(event)
    if not text and key in FUNCTION_KEYS:
        number, final = FUNCTION_KEYS[key]
        if modifiers > 1:
            return f"\x1b[{number};{modifiers}{final}"
        if final == "~":
            return f"\x1b[{number}~"
        is_f_key = final in "PQS"
        return f"\x1bO{final}" if is_f_key else f"\x1b[{final}"
    if key == VK_TAB and event.state & SHIFT:
        return "\x1b[Z"
    if key == VK_BACK:
        text = CONTROL_KEYS[key]
    elif key == VK_SPACE and event.state & CTRL:
        text = "\0"
    if text and event.state & ALT and key != VK_MENU:
        return "\x1b" + text
    return text


def _kitty_name(event: KeyEvent, text: str, *, alternates: bool) -> tuple[str, str] | None:
    """The codes and the final character for a key in the kitty protocol. None for a modifier.

    The first code is what the key types without Shift. With `alternates` there follow what it has
    typed with Shift, and what it would type on a US keyboard.
    """
    key = event.virtual_key
    if key in FUNCTION_KEYS and not text:
        return FUNCTION_KEYS[key]
    if key in CONTROL_KEYS:
        return str(ord(CONTROL_KEYS[key])), "u"
    typed = text[-1] if text >= " " else ""
    on_us_keyboard = "" if event.state & ENHANCED else US_LAYOUT.get(event.scan_code, "")
    # The virtual key of a letter or a digit is its ASCII code.
    key_cap = chr(key) if key < VK_NUMPAD0 and chr(key).isalnum() else on_us_keyboard
    shifted = typed if event.state & SHIFT else ""
    # Lower case undoes Shift only for a letter. For `!` it takes the key's cap, which says `1`.
    unshifted = key_cap if shifted and not shifted.isalpha() else typed
    unshifted = (unshifted or key_cap or typed).lower()[:1]
    if not unshifted:
        return None
    characters = [unshifted]
    if alternates:
        characters += [shifted, "" if on_us_keyboard == unshifted else on_us_keyboard]
    codes = [str(ord(character)) if character else "" for character in characters]
    return ":".join(codes).rstrip(":"), "u"
