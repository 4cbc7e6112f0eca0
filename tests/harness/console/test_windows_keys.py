"""Windows key events, against what xterm and the kitty keyboard protocol send for the same keys."""

import pytest

from harness.console.windows_keys import (
    ALT_GR,
    CAPS_LOCK,
    LEFT_ALT,
    LEFT_CTRL,
    SHIFT,
    Keyboard,
    KeyEvent,
)


def key(virtual_key, scan_code=0, text="\0", state=0):
    virtual_key = ord(virtual_key) if isinstance(virtual_key, str) else virtual_key
    return KeyEvent(True, virtual_key, scan_code, ord(text), state)


def up(event):
    return event._replace(down=False)


def real_keyboard():
    keyboard = Keyboard()
    keyboard.releases_are_real = True
    return keyboard


def sent(*events, after=b""):
    keyboard = real_keyboard()
    assert keyboard.take_requests(after) == b""
    for event in events:
        keyboard.take_event(event)
    return keyboard.pending.decode().replace("\x1b", "^")


W, UP, SHIFT_KEY = key("W", 0x11, "w"), key(0x26, 0x48), key(0x10, 0x2A, state=SHIFT)


@pytest.mark.parametrize(
    "event, classic, kitty",
    [
        (W, "w", "119;1:{}u"),
        (key("W", 0x11, "W", SHIFT), "W", "119:87;2:{}u"),
        (key("W", 0x11, "W", CAPS_LOCK), "W", "119;65:{}u"),
        (key("W", 0x11, "ц"), "ц", "1094::119;1:{}u"),
        (key("Z", 0x11, "z"), "z", "122::119;1:{}u"),
        (key("3", 0x04, "#", SHIFT), "#", "51:35;2:{}u"),
        (key(0xBC, 0x33, "<", SHIFT), "<", "44:60;2:{}u"),
        (key("C", 0x2E, "\x03", LEFT_CTRL), "\x03", "99;5:{}u"),
        (key("X", 0x2D, "x", LEFT_ALT), "^x", "120;3:{}u"),
        (key(0x08, 0x0E, "\b"), "\x7f", "127;1:{}u"),
        (key(0x0D, 0x1C, "\r"), "\r", "13;1:{}u"),
        (key(0x1B, 0x01, "\x1b"), "^", "27;1:{}u"),
        (key(0x09, 0x0F, "\t", SHIFT), "^[Z", "9;2:{}u"),
        (key(0x20, 0x39, " ", LEFT_CTRL), "\0", "32;5:{}u"),
        (UP, "^[A", "1;1:{}A"),
        (key(0x25, 0x4B, state=SHIFT), "^[1;2D", "1;2:{}D"),
        (key(0x2E, 0x53), "^[3~", "3;1:{}~"),
        (key(0x71, 0x3C), "^OQ", "1;1:{}Q"),
        (key(0x7B, 0x58), "^[24~", "24;1:{}~"),
    ],
)
def test_a_key_that_is_held_and_let_go(event, classic, kitty):
    events = [event, event, up(event)]
    assert sent(*events) == 2 * classic
    assert sent(*events, after=b"\x1b[>15u") == "".join("^[" + kitty.format(n) for n in (1, 2, 3))


def test_characters_that_take_several_events():
    assert sent(SHIFT_KEY, up(SHIFT_KEY)) == sent(SHIFT_KEY, after=b"\x1b[>15u") == ""
    assert sent(key("Q", 0x10, "@", ALT_GR)) == "@"
    assert sent(key(0x12, 0x38, state=LEFT_ALT), up(key(0x12, 0x38, "é"))) == "é"
    halves = [key(0, text="\ud83d"), key(0, text="\ude00")]
    assert sent(halves[0], up(halves[0]), halves[1], up(halves[1])) == "😀"


def test_releases_come_only_while_they_are_asked_for():
    assert sent(W, up(W), after=b"\x1b[>1u\x1b[?u") == "^[?0uw"
    assert sent(W, up(W), after=b"\x1b[>15u\x1b[?u\x1b[<u\x1b[<u") == "^[?15uw"
    assert sent(up(W), key("Z", 0x11, "z"), after=b"\x1b[>10u") == "^[122;1:1u"


def test_losing_the_focus_lets_go_of_every_key():
    keyboard = real_keyboard()
    keyboard.take_requests(b"\x1b[>15u")
    keyboard.take_event(W)
    keyboard.take_event(UP)
    keyboard.pending.clear()
    keyboard.lose_focus()
    assert keyboard.pending == b"\x1b[1;1:3A\x1b[119;1:3u"


def test_requests_are_taken_out_of_the_output_wherever_it_is_cut():
    output = b"a\x1b[?25l\x1b[>15ub\x1b[5n\x1b[15m\x1b[u\x1b[?uc"
    for cut in range(len(output)):
        keyboard = real_keyboard()
        rest = keyboard.take_requests(output[:cut]) + keyboard.take_requests(output[cut:])
        assert rest == b"a\x1b[?25lb\x1b[15m\x1b[uc"
        assert keyboard.pending == b"\x1b[0n\x1b[?15u"
