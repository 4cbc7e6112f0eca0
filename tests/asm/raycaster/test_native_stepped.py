"""The native game, stepped with ptrace, beside the emulated one."""

import re

import harness
from tests.support.picture import shown
from tests.support.pty import GAME, Display
from tests.support.stepped import CLOCK_GETTIME, NANOSLEEP, POLL, READ, WRITE, Stepped

STATE = ["player_x", "player_y", "player_angle", "player_health", "gun_fire_timer", "tick_count"]
STATE += ["sprites", "door_state", "door_slide", "lights", "enemies_dead"]
LEVEL = "BBBBBBBBB\nB..+...*M\nB>.+..E.M\nB!.+.O.KM\nWWWWWWWWW\n"
SCRIPT = ["\r", "", *"wwwww", "e", *[""] * 9, *" " * 20, *"ddd", "\x1b[D", *"zzm", *"w" * 12]
SCRIPT += ["\x1b[97u", *[""] * 12, "\x1b[97;1:3u", *[""] * 3]


def without_fps(display):
    cells = shown(display)
    assert re.match(r"FPS:\d\d", display.screen.display[-1])
    return [*cells[:-1], cells[-1][6:]]


def test_the_same_keys_give_the_same_state_and_screen(tmp_path):
    (tmp_path / "test.level").write_text(LEVEL)
    args = ["--colors", "true", tmp_path / "test.level"]
    with (
        Stepped([GAME, *args], size=(60, 16)) as native,
        harness.start(args=args, size=(60, 16), strict=True) as emulated,
    ):
        emulated.step(1)
        for keys in SCRIPT:
            native.step(keys)
            emulated.send(keys.encode())
            emulated.step(1)
            for name in STATE:
                assert native.memory(name) == emulated.read(name), name
        assert native["enemies_dead"] == 1 and any(native.memory("door_state"))

        display = Display(60, 16)
        display.feed(emulated.output)
        assert without_fps(native.display) == without_fps(display)


def test_a_tick_writes_at_most_once_and_needs_five_syscalls():
    with Stepped([GAME], size=(40, 12)) as native:
        for keys in [*SCRIPT, "p", "", ""]:
            native.step(keys)
    ticks = native.calls[1:]
    assert {call for tick in ticks for call in tick} == {
        READ,
        WRITE,
        POLL,
        CLOCK_GETTIME,
        NANOSLEEP,
    }
    assert max(tick.count(WRITE) for tick in ticks) == 1
    assert ticks[-1] == [POLL, CLOCK_GETTIME, NANOSLEEP]  # nothing typed, nothing changed
