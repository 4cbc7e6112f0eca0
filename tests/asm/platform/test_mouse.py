"""The mouse in a terminal: from its reports to events and turns, and turning it on and off."""

import struct

import pytest

import harness
from harness.console.keys import parse
from tests.support.pty import VOXEL, Terminal

LEFT, MIDDLE, RIGHT, POINTER, WHEEL_UP, WHEEL_DOWN = range(132, 138)
PRESSED, RELEASED, MOVED = 1, 3, 4
CURSOR, LOOK = 1, 2
ON, OFF = b"\x1b[?1003h", b"\x1b[?1003l"


@pytest.fixture(scope="module")
def loaded():
    program = harness.load("voxel")
    program["text_columns"], program["text_rows"] = 80, 24
    return program, program.snapshot()


@pytest.fixture
def program(loaded):
    loaded[0].restore(loaded[1])
    return loaded[0]


def tick(program, typed=b""):
    program.call("keys_begin_tick")
    for byte in typed:
        program.call("read_byte", byte)
    program.call("look_from_margins")


def events(program, typed):
    """(key, action, column, row) for each."""
    program["pointer_mode"] = CURSOR
    tick(program, typed if isinstance(typed, bytes) else b"".join(parse(typed)))
    keys = struct.iter_unpack("2B2x", program.read("key_events"))
    places = struct.iter_unpack("2H", program.read("pointer_places"))
    return [key + place for key, place in zip(keys, places, strict=True)][
        : program["key_event_count"]
    ]


def turn(program, script):
    """Degrees to the right and up."""
    program["pointer_mode"] = LOOK
    right = up = 0
    for typed in parse(script):
        tick(program, typed)
        right += struct.unpack("i", program.read("pointer_turn_right"))[0]
        up += struct.unpack("i", program.read("pointer_turn_up"))[0]
    return right / 256, up / 256


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("click@3,4", [(LEFT, PRESSED, 3, 4), (LEFT, RELEASED, 3, 4)]),
        ("hold-right-click@0,0 right-drag@1,0", [(RIGHT, PRESSED, 0, 0), (POINTER, MOVED, 1, 0)]),
        ("mouse@9,9 mouse hold-middle-click", [(POINTER, MOVED, 9, 9), (MIDDLE, PRESSED, 9, 9)]),
        ("wheel-up@2,2 wheel-down", [(WHEEL_UP, PRESSED, 2, 2), (WHEEL_DOWN, PRESSED, 2, 2)]),
        (b"\x1b[<16;999999999999;25M", [(LEFT, PRESSED, 79, 23)]),  # with Ctrl, outside
        (b"\x1b[<0M", [(LEFT, PRESSED, 0, 0)]),
        (b"\x1b[<66;1;1M\x1b[<128;1;1M\x1b[<3;1;1M", []),  # sideways, and other buttons
        (b"\x1b[M qqw", [(ord("w"), PRESSED, 0, 0)]),  # the old form, whose bytes are no keys
    ],
)
def test_reports_become_events_with_their_places(program, typed, expected):
    assert events(program, typed) == expected


def test_a_flood_of_movements_leaves_room_for_a_key(program):
    assert events(program, "mouse@1,1 mouse@2,2 " * 130 + "q")[-1][0] == ord("q")


def test_reports_are_ignored_while_the_mouse_is_off(program):
    tick(program, b"".join(parse("click@3,4")))
    assert program["key_event_count"] == 0


@pytest.mark.parametrize(
    ("script", "degrees"),
    [
        ("mouse@40,12 wait*30", (0, 0)),
        ("mouse@40,12 mouse@50,9 wait*30", (18, 12)),
        ("mouse@40,12 click@60,12 mouse@40,12", (0, 0)),
        ("mouse@20,12 wait*20 mouse@60,12", (0, 0)),  # it left the window, and came back in
        ("mouse@20,12 wait*20 mouse@25,12", (9, 0)),
        ("mouse@79,12 wait*59", (150, 0)),
        ("mouse@4,12 wait*59", (-75, 0)),
        ("mouse@40,23 wait*59", (0, -60)),
        ("mouse@79,12 wait*300", (360, 0)),
        (
            "mouse@79,12 wait*9 mouse@71,12 wait*30",
            (25, 0),
        ),  # leaving the margin turns nothing back
    ],
)
def test_looking(program, script, degrees):
    assert turn(program, script) == pytest.approx(degrees, abs=0.01)


def test_losing_the_focus_ends_a_turn(program):
    turn(program, "mouse@79,12")
    tick(program, b"\x1b[O")
    assert turn(program, "wait*5") == (0, 0)


@pytest.mark.parametrize("signal", ["TERM", "SEGV"])
def test_the_mouse_is_off_while_stopped_and_however_the_game_ends(signal):
    with Terminal([VOXEL], size=(20, 8)) as terminal:
        terminal.until(lambda: ON in terminal.output)
        terminal.signal("TSTP")
        terminal.until(lambda: OFF in terminal.output)
        terminal.until(lambda: terminal.signal("CONT") or terminal.output.count(ON) >= 2)
        terminal.signal(signal)
        assert terminal.wait() == 1
        terminal.assert_restored()


def test_no_mouse_leaves_it_off():
    with Terminal([VOXEL, "--no-mouse"], size=(60, 10)) as terminal:
        terminal.expect("Press Enter")
        terminal.send("\x03")
        assert terminal.wait() == 0
        assert b"?1003" not in terminal.output
