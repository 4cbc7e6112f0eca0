"""From the terminal's bytes to key events."""

import pytest

pytestmark = pytest.mark.asm("baremetal")

PRESSED, REPEATED, RELEASED = 1, 2, 3
SHIFT, CTRL = 1, 4
UP, DOWN, RIGHT, LEFT = "\x80\x81\x82\x83"


def events(program, typed, silence=0):
    """(key, action, modifiers, character) for each, with a tick between any two bytes."""
    found = []
    for byte in [*typed.encode(), *[None] * silence]:
        program.call("keys_begin_tick")
        if byte is not None:
            program["last_input_at"] = program["key_clock"]
            program.call("read_byte", byte)
        program.call("notice_silence")
        for place in range(program["key_event_count"]):
            key, action, modifiers, character = program.read("key_events")[place * 4 :][:4]
            found.append((chr(key), action, modifiers, chr(character) if character else ""))
    return found


MEANINGS = {
    "w": ("w", PRESSED, 0, "w"),
    "W": ("w", PRESSED, SHIFT, "W"),
    "#": ("#", PRESSED, 0, "#"),
    " ": (" ", PRESSED, 0, " "),
    "\r": ("\r", PRESSED, 0, ""),
    "\n": ("\r", PRESSED, 0, ""),
    "\t": ("\t", PRESSED, 0, ""),
    "\b": ("\x7f", PRESSED, 0, ""),
    "\x7f": ("\x7f", PRESSED, 0, ""),
    "\x13": ("s", PRESSED, CTRL, ""),
    "\x1b[Z": ("\t", PRESSED, SHIFT, ""),
    "\x1b[A": (UP, PRESSED, 0, ""),
    "\x1bOD": (LEFT, PRESSED, 0, ""),
    "\x1b[1;2C": (RIGHT, PRESSED, SHIFT, ""),
    "\x1b[1;1:3B": (DOWN, RELEASED, 0, ""),
    "\x1b[119u": ("w", PRESSED, 0, "w"),
    "\x1b[119;129:2u": ("w", REPEATED, 0, "w"),
    "\x1b[119;3:3u": ("w", RELEASED, 2, "w"),  # let go while Alt is down
    "\x1b[119;65u": ("w", PRESSED, 0, "W"),
    "\x1b[119:87;2u": ("w", PRESSED, SHIFT, "W"),
    "\x1b[119:87;66u": ("w", PRESSED, SHIFT, "w"),
    "\x1b[51:35;2u": ("3", PRESSED, SHIFT, "#"),
    "\x1b[51;129u": ("3", PRESSED, 0, "3"),
    "\x1b[122::119u": ("w", PRESSED, 0, "z"),  # AZERTY
    "\x1b[1094:1062:119;2u": ("w", PRESSED, SHIFT, ""),  # Cyrillic
    "\x1b[115::59;5u": ("s", PRESSED, CTRL, ""),  # Dvorak
    "\x1b[119:0:0:7;1:1;119;5u": ("w", PRESSED, 0, "w"),
    "\x1b[27u": ("\x1b", PRESSED, 0, ""),
    "\x1b[57400;129u": ("1", PRESSED, 0, "1"),  # the keypad
    "\x1b[57414u": ("\r", PRESSED, 0, ""),
    "\x1b[57419u": (UP, PRESSED, 0, ""),
}
MEANINGLESS = [
    *["\0", "\x1c", "ц", "\x1bq", "\x1bOQ", "\x1b[15~", "\x1b[[A", "\x1b[3$", "\x1b[I"],
    *["\x1b[1;3A", "\x1b[113;9u", "\x1b[57441;2u", "\x1b[1094u", "\x1b[119;1:4u", "\x1b[u"],
    *["\x1b[4294967415u", "\x1b[?62;4c", "\x1b[>1u", "\x1b[?1u", "\x1b[<0;1;1M", "\x1b[0n"],
    "\x1b[200~q\x03\x1b[A\x1b[201~",
]


@pytest.mark.parametrize("typed", MEANINGS)
def test_a_key_split_at_every_byte(program, typed):
    assert events(program, typed) == [MEANINGS[typed]]


@pytest.mark.parametrize("typed", MEANINGLESS)
def test_what_is_no_key_is_passed_over(program, typed):
    assert events(program, typed + "w") == [MEANINGS["w"]]
    assert not program["interrupt_flag"]


def test_escape_alone_is_the_key(program):
    escape = MEANINGS["\x1b[27u"]
    assert events(program, "\x1b", silence=5) == []
    assert events(program, "", silence=1) == [escape]
    assert events(program, "\x1b\x1b[A") == [escape, MEANINGS["\x1b[A"]]


@pytest.mark.parametrize(("begun", "silence"), [("\x1b[1;", 30), ("\x1b[200~", 120)])
def test_what_is_never_finished_is_given_up(program, begun, silence):
    events(program, begun, silence)
    assert events(program, "w") == [MEANINGS["w"]]


@pytest.mark.parametrize(("answer", "held"), [("\x1b[?15u", 1), ("\x1b[?1u", 0), ("", 0)])
def test_an_arrow_stays_down_only_if_its_release_will_come(program, answer, held):
    events(program, answer + "\x1b[A", silence=10)
    assert program.call("key_is_held", ord(UP)).eax == held


def test_events_past_the_limit_are_dropped(program):
    for _ in range(300):
        program.call("read_byte", ord("x"))
    assert program["key_event_count"] == 256
