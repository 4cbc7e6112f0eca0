"""Options, time, signals and a random soak, through the harness."""

import random
import subprocess

import pytest

import harness
from tests.support.picture import intended, shown
from tests.support.pty import FRAME_BEGINS, GAME, Display, native

FRAME_NS = 16_666_666
TRUE, XTERM, SIXTEEN, NONE = range(4)


@pytest.mark.parametrize(
    ("args", "env", "depth"),
    [
        ([], {}, XTERM),
        ([], {"COLORTERM": "truecolor"}, TRUE),
        ([], {"COLORTERM": "24bit", "NO_COLOR": "", "NO_COLORS": "1"}, TRUE),
        ([], {"COLORTERM": "rxvt"}, XTERM),
        ([], {"COLORTERM": "truecolor", "TERM": "linux"}, SIXTEEN),
        ([], {"NO_COLOR": "0", "TERM": "linux"}, NONE),
        (["--colors", "true"], {"NO_COLOR": "1"}, TRUE),
        (["--colors=none", "--look=pixels", "--colors", "16"], {}, SIXTEEN),
    ],
)
def test_the_colour_depth(args, env, depth):
    with harness.start(args=args, env={"COLORTERM": "", **env}, size=(20, 8)) as game:
        game.step(1)
        assert game["colour_depth"] == depth


@pytest.mark.parametrize(
    ("args", "status", "text"),
    [
        ("--help", 0, "usage: baremetal"),
        ("-h", 0, "usage: baremetal"),
        ("--version", 0, "baremetal 2.0.0"),
        ("--look", 2, "baremetal: --look needs blocks or pixels\nusage: baremetal"),
        ("--look nice", 2, "baremetal: --look needs blocks or pixels\n"),
        ("--colors 25", 2, "baremetal: --colors needs true, 256, 16 or none\n"),
        ("--colors=16=", 2, "baremetal: --colors needs"),
    ],
)
def test_what_needs_no_terminal(args, status, text):
    result = subprocess.run([native(GAME), *args.split()], capture_output=True, text=True)
    said, unused = (result.stderr, result.stdout) if status else (result.stdout, result.stderr)
    assert (result.returncode, said[: len(text)], unused) == (status, text, "")
    with harness.start(args=args.split()) as game:
        game.step(1)
        assert game.status == status
        assert game.screen.text == said.rstrip()


def test_a_dumb_terminal_is_refused():
    with harness.start(env={"TERM": "dumb"}) as game:
        game.step(1)
        assert game.status == 1
        assert game.screen.text.startswith("baremetal: TERM is dumb")


@pytest.fixture
def game():
    with harness.start(size=(60, 12)) as game:
        game.press("enter")
        game.step(3)
        yield game


def test_sixty_ticks_a_second_whatever_signals_come(game):
    ticks = game["tick_count"]
    for frame in range(60):
        game.resize(60 + frame % 2, 12)
        game.signal("XFSZ")
        game.step(1)
    assert (game["tick_count"] - ticks, game["platform_fps"]) == (60, 60)


def test_late_ticks_are_made_up_to_a_limit(game):
    for late, made_up in [(5, 5), (1000, 30)]:
        game["tick_time"] -= late * FRAME_NS
        ticks, frames = game["tick_count"], game["frames_counted"]
        game.step(3)
        assert game["tick_count"] - ticks == 3 + made_up
        assert game["frames_counted"] - frames <= 4


def test_standing_still_sends_nothing(game):
    game["sprite_count"] = 0
    game.step(2)
    sent = len(game.output)
    game.step(10)
    assert len(game.output) == sent


@pytest.mark.parametrize(
    ("signal", "said"), [("TERM", ""), ("HUP", ""), ("FPE", "baremetal: crashed with SIGFPE at 0x")]
)
def test_a_signal_ends_it(game, signal, said):
    game.signal(signal)
    game.step(3)
    assert (game.status, game.screen.alternate, game.screen.cursor_visible) == (1, False, True)
    assert game.screen.text.rstrip("0123456789abcdef") == said


@pytest.mark.parametrize("key", [b"q", b"\x03"])
def test_q_or_ctrl_c_quits(game, key):
    game.send(key)
    game.step(3)
    assert (game.status, game.screen.alternate) == (0, False)


def test_a_flood_of_input_does_not_hold_a_tick(game):
    ticks = game["tick_count"]
    game.send(b"\x1b[200~" + b"q" * 100_000 + b"\x1b[201~d")
    game.step(1)
    assert (game["tick_count"] - ticks, game["player_angle"]) == (1, 0)
    game.step(3)
    assert game["player_angle"] == 5


@pytest.mark.asm("baremetal")
def test_with_no_terminal_there_is_a_default_size_and_no_start(program):
    size = program.call("get_terminal_size")
    assert (size.eax, size.edx) == (80, 24)
    with pytest.raises(harness.UnexpectedExit, match="status 1"):
        program.call("platform_start", 0)


@pytest.mark.asm("baremetal")
@pytest.mark.parametrize(("events", "result"), [(0x01, 0), (0x11, -1)], ids=["POLLIN", "POLLHUP"])
def test_reading_nothing_is_the_end_only_after_a_hang_up(program, events, result):
    program.replace("poll_one", lambda: events)
    assert program.call("read_terminal").signed.eax == result


@pytest.mark.asm("baremetal")
def test_a_stalled_terminal_gets_its_farewell_in_place_of_the_frame(program):
    offered = []

    def stalled():
        offered.append(program.read("output_buffer", program["output_length"]))
        return 0

    program.replace("output_drain", stalled)
    program["terminal_taken"] = 1
    program.call("output_string", rsi="half a frame")
    program.call("restore_terminal")
    first, second = offered
    assert first.startswith(b"half a frame") and first.endswith(b"\x1b[?1049l")
    assert second == first.replace(b"half a frame", b"\x18\x1b[?2026l")


@pytest.mark.parametrize("how", ["\x1a", "TSTP", "CONT"])
def test_the_terminal_is_taken_again_after_a_stop(game, how):
    game.signal(how) if how.isalpha() else game.send(how.encode())
    game.step(3)
    if how != "CONT":
        assert not game.screen.alternate
        game.signal("CONT")
        game.step(3)
    _, between, after = game.output.split(b"\x1b[?1049h")
    assert between.count(b"\x1b[>15u") == between.count(b"\x1b[<u") == 1
    assert b"HP:" in after


@pytest.mark.asm("baremetal")
def test_the_frame_rate_is_of_the_last_sixty_frames(program):
    now = 10**12
    for gap, frames, rate in [(1, 3, 60), (1, 70, 60), (2, 30, 40), (2, 30, 30)]:
        for _ in range(frames):
            now += gap * FRAME_NS
            program.call("fps_count_frame", now)
        assert program["platform_fps"] == rate


@pytest.mark.asm("baremetal")
@pytest.mark.parametrize(
    ("trip", "frame_bytes", "allowed"), [(1, 5000, 1), (1, 900, 5), (6, 5000, 5), (6, 20, 60)]
)
def test_frames_in_flight_follow_the_round_trip(program, trip, frame_bytes, allowed):
    program.call("link_reset")
    program.call("link_ask")
    program["key_clock"] += trip
    program.call("link_answered")
    for _ in range(allowed):
        assert program.call("link_ready").eax
        program["output_length"] = frame_bytes
        program.call("link_ask")
    assert not program.call("link_ready").eax
    program["key_clock"] += trip
    program.call("link_answered")
    assert program.call("link_ready").eax

    program.call("link_ask")
    program["key_clock"] += 280
    assert not program.call("link_ready").eax
    program["key_clock"] += 20  # it has fallen silent
    assert program.call("link_ready").eax


PIECES = [
    *(bytes([key]) for key in b"wasdzcepmvr \r\x1a\x1b[;:u~O"),
    *[b"\x1b[A", b"\x1b[C", b"\x1b[119u", b"\x1b[119;1:3u", b"\x1b[100u", b"\x1b[O", b"\x1b[0n"],
    *[b"\x1b[200~", b"\x1b[201~", b"\x1b[201~", b"\x1b[?15u", b"9" * 30],
]


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(2, 12))]
)
def test_a_soak_of_bytes_resizes_and_signals_in_strict_mode(seed):
    chance = random.Random(seed)
    depth = ["true", "256", "16", "none"][seed % 4]
    with harness.start(args=["--colors", depth], size=(30, 10), strict=True) as game:
        for _ in range(30):
            noise = chance.randbytes(chance.choice([0, 0, 0, 40])).translate(None, b"qQ\x03\x1c")
            game.send(noise + b"".join(chance.choices(PIECES, k=chance.randrange(4))))
            if chance.random() < 0.15:
                game.resize(chance.randrange(1, 50), chance.randrange(1, 18))
            if chance.random() < 0.3:
                game.signal(chance.choice(["WINCH", "CONT", "CONT", "CONT", "TSTP"]))
            game.step(1)
            assert game.status is None

        for _ in range(2):
            game.signal("CONT")
            game.step(2)
        sent = len(game.output)
        game.resize(51, 12)
        game.step(3)
        display = Display(51, 12)
        display.feed(game.output[game.output.index(FRAME_BEGINS, sent) :])
        assert shown(display) == intended(game.read)
        game.signal("TERM")
        game.step(70)
        assert (game.status, game.screen.alternate) == (1, False)
