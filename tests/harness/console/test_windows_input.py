"""Windows input records as they arrive in batches: releases, pastes, the mouse and the focus."""

import pytest

from harness.console.base import FRAME, SECOND
from harness.console.modes import Modes
from harness.console.windows_input import MOVED, WHEELED, FocusEvent, Input, MouseEvent
from harness.console.windows_keys import LEFT_CTRL, SHIFT, KeyEvent

GAME = b"\x1b[?2004h\x1b[?1004h\x1b[>15u\x1b[?1003h\x1b[?1006h"
W_DOWN, W_UP = (KeyEvent(down, ord("W"), 0x11, ord("w"), 0) for down in (True, False))


def made_up(text):
    """The records that Windows makes from text."""
    events = []
    for letter in text:
        state = SHIFT if letter.isupper() else 0
        pair = [
            KeyEvent(down, ord(letter.upper()), 0, ord(letter), state) for down in (True, False)
        ]
        shift = [KeyEvent(down, 0x10, 0x2A, 0, state) for down in (True, False) if state]
        events += shift[:1] + pair + shift[1:]
    return events


def sent(*batches, after=GAME, apart=FRAME):
    modes = Modes()
    modes.watch(after)
    reader = Input(modes)
    reader.keyboard.take_requests(after)
    for number, batch in enumerate(batches, 1):
        reader.take(batch, number * apart)
    return reader.keyboard.pending.decode().replace("\x1b", "^")


def test_made_up_releases_are_not_reported():
    assert sent(made_up("w"), made_up("ww"), made_up("W"), after=GAME + b"\x1b[?u") == "^[?0uwwwW"


def test_releases_are_reported_once_a_key_has_stayed_down():
    assert sent([W_UP], made_up("w")) == "w"  # the release of a key from before the start
    assert sent([W_DOWN], [W_UP], [W_DOWN, W_UP]) == "^[119;1:1u^[119;1:3u" * 2


def test_a_paste_is_bracketed_with_all_of_its_pieces():
    assert sent(made_up("Quit\r\x1b"), made_up("q")) == "^[200~Quit\r^[201~^[200~q^[201~"
    assert sent(made_up("quit"), [], [], [], made_up("q")) == "^[200~quit^[201~q"
    assert sent([W_DOWN], made_up("quit")) == "^[119;1:1u^[200~quit^[201~"


def test_what_a_person_could_have_typed_is_no_paste():
    assert sent(made_up("wd")) == "wd"
    assert sent(made_up("w" * 9)) == "w" * 9
    assert sent(made_up("quit"), apart=SECOND // 2) == "quit"
    assert sent(made_up("quit"), after=b"\x1b[>15u") == "quit"


MOUSE = [
    MouseEvent(4, 2, 0, 0, MOVED),
    MouseEvent(4, 2, 0, 0, MOVED),  # within the cell
    MouseEvent(4, 2, 1, 0, 0),
    MouseEvent(5, 2, 1, 0, MOVED),
    MouseEvent(5, 2, 2, LEFT_CTRL, 0),
    MouseEvent(5, 2, 120 << 16 | 2, 0, WHEELED),
    MouseEvent(5, 2, 0xFF88 << 16 | 2, 0, WHEELED),
]
MOVE, PRESS, DRAG = "^[<35;5;3M", "^[<0;5;3M", "^[<32;6;3M"
REST = "^[<16;6;3m^[<18;6;3M^[<64;6;3M^[<65;6;3M"


@pytest.mark.parametrize(
    ("modes", "reports"),
    [
        ("1003;1006", MOVE + PRESS + DRAG + REST),
        ("1002;1006", PRESS + DRAG + REST),
        ("1000;1006", PRESS + REST),
        ("1006", ""),
    ],
)
def test_the_mouse_is_reported_as_far_as_it_is_asked_for(modes, reports):
    assert sent(MOUSE, after=f"\x1b[?{modes}h".encode()) == reports


def test_events_keep_their_order_and_losing_the_focus_is_reported():
    events = [W_DOWN, MOUSE[2], FocusEvent(False)]
    assert sent(events) == "^[119;1:1u" + PRESS + "^[119;1:3u^[O"
