"""Turns the input records of a Windows console into what a Linux terminal would send.

To report releases of keys, the console has to be read as records and not as a terminal's
sequences. The records do not mark a paste, and some terminals make up the releases. Both are
recognised here by how the records arrive. Nothing here calls Windows.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from harness.console.base import SECOND
from harness.console.modes import Modes
from harness.console.windows_keys import ALT, CTRL, SHIFT, Keyboard, KeyEvent

# The terminal modes that ask for each kind of report.
CLICKS, DRAGS, MOVES, FOCUS, SGR_MOUSE, BRACKETED_PASTE = 1000, 1002, 1003, 1004, 1006, 2004

MOVED, WHEELED, WHEELED_SIDEWAYS = 1, 4, 8  # a mouse record's flags
BUTTON_BITS = (1, 4, 2)  # its bits for the left, middle and right button: xterm's 0, 1 and 2
WHEEL_IS_NEGATIVE = 1 << 31

# What xterm adds to a button's number.
MODIFIER_CODES = {SHIFT: 4, ALT: 8, CTRL: 16}
NO_BUTTON, MOTION, WHEEL_UP, WHEEL_DOWN = 3, 32, 64, 65

MODIFIER_KEYS = (0x10, 0x11, 0x12)  # Shift, Ctrl and Alt
FASTEST_TYPING = 20  # keys a second
KEYS_AT_ONCE = 2  # Fingers may land on this many keys together.
PASTE_PAUSE = SECOND // 20  # a long paste comes in pieces, no further apart than this


class MouseEvent(NamedTuple):
    column: int  # in the window, from 0
    row: int
    buttons: int  # a bit for each that is down; the upper half is the wheel's signed movement
    state: int  # as in a KeyEvent
    flags: int


class FocusEvent(NamedTuple):
    focused: bool


Event = KeyEvent | MouseEvent | FocusEvent


class Input:
    """Takes the console's events. The bytes for the guest collect in `keyboard.pending`."""

    def __init__(self, modes: Modes) -> None:
        self.keyboard = Keyboard()
        self._modes = modes
        self._buttons = 0
        self._place: tuple[int, int] | None = None
        self._last_read = 0
        self._paste_ends = 0

    @property
    def wants_mouse(self) -> bool:
        return any(map(self._modes.is_on, (CLICKS, DRAGS, MOVES)))

    def take(self, events: Sequence[Event], now: int) -> None:
        """Take all the events that one read of the console gave. `now` is in nanoseconds."""
        for _, alike in groupby(events, type):
            group = list(alike)
            self._take_keys([event for event in group if isinstance(event, KeyEvent)], now)
            for event in group:
                if isinstance(event, MouseEvent):
                    self._take_mouse(event)
                elif isinstance(event, FocusEvent):
                    self._take_focus(event.focused)
        self._last_read = now

    def _take_keys(self, events: list[KeyEvent], now: int) -> None:
        keyboard = self.keyboard
        keys = [event for event in events if event.virtual_key not in MODIFIER_KEYS]
        presses = [key for key in keys if key.down]
        if keyboard.wants_releases and keys:
            if not _are_made_from_text(keys):
                keyboard.releases_are_real |= bool(presses)
            elif self._is_paste(presses, now):
                self._paste_ends = now + PASTE_PAUSE
                keyboard.take_paste(presses)
                return
        for event in events:
            keyboard.take_event(event)

    def _is_paste(self, presses: list[KeyEvent], now: int) -> bool:
        """Whether this is more text than anyone types between two reads of the console."""
        if not (self._modes.is_on(BRACKETED_PASTE) and all(press.unit for press in presses)):
            return False
        different = len(list(groupby(press.unit for press in presses)))  # A repeat is one key.
        typeable = KEYS_AT_ONCE + (now - self._last_read) * FASTEST_TYPING // SECOND
        return different > typeable or now < self._paste_ends

    def _take_mouse(self, event: MouseEvent) -> None:
        if event.flags & WHEELED_SIDEWAYS:
            return
        if event.flags & WHEELED:
            self._report(event, WHEEL_DOWN if event.buttons & WHEEL_IS_NEGATIVE else WHEEL_UP)
            return
        changed, self._buttons = self._buttons ^ event.buttons, event.buttons
        before, self._place = self._place, (event.column, event.row)
        for number, bit in enumerate(BUTTON_BITS):
            if changed & bit:
                self._report(event, number, released=not event.buttons & bit)
        if event.flags & MOVED and self._place != before:
            down = [number for number, bit in enumerate(BUTTON_BITS) if event.buttons & bit]
            if self._modes.is_on(MOVES) or (down and self._modes.is_on(DRAGS)):
                self._report(event, MOTION + (down[0] if down else NO_BUTTON))

    def _report(self, event: MouseEvent, code: int, released: bool = False) -> None:
        if self.wants_mouse and self._modes.is_on(SGR_MOUSE):
            code += sum(added for bit, added in MODIFIER_CODES.items() if event.state & bit)
            column, row = max(event.column, 0) + 1, max(event.row, 0) + 1
            self.keyboard.send(f"\x1b[<{code};{column};{row}{'m' if released else 'M'}")

    def _take_focus(self, focused: bool) -> None:
        if not focused:
            self.keyboard.lose_focus()
        # Unless releases are wanted, the console is in its VT mode and reports the focus itself.
        if self.keyboard.wants_releases and self._modes.is_on(FOCUS):
            self.keyboard.send("\x1b[I" if focused else "\x1b[O")


def _are_made_from_text(keys: list[KeyEvent]) -> bool:
    """Whether each key comes up straight after it goes down.

    Windows makes such records from a paste, and from a terminal that sends only characters.
    """
    presses, releases = keys[::2], keys[1::2]
    return len(presses) == len(releases) and all(
        press.down and not release.down and press.virtual_key == release.virtual_key
        for press, release in zip(presses, releases, strict=True)
    )
