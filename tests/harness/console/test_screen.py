"""The headless screen, compared with plain pyte and against tmux."""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pyte
import pytest

from harness.console.screen import DEFAULT_INK, DEFAULT_PAPER, Screen, appearance
from harness.errors import UsageError
from tests.support import ROOT, need, sweep

COLUMNS, ROWS = 24, 9


def fed(text, columns=COLUMNS, rows=ROWS):
    screen = Screen(columns, rows)
    screen.feed(text.encode() if isinstance(text, str) else text)
    return screen


def cells(screen):
    return [[screen.cell(x, y) for x in range(screen.columns)] for y in range(screen.rows)]


def colour(chance):
    layer, byte = chance.choice("34"), lambda: chance.randrange(256)
    return "\x1b[{}m".format(
        chance.choice(
            [
                f"{layer}8;5;{byte()}",
                f"{layer}8;2;{byte()};{byte()};{byte()}",
                f"38;5;{byte()};48;5;{byte()}",
                f"{layer}{chance.choice('012345679')}",
                f"{chance.choice([90, 100]) + chance.randrange(8)}",
                chance.choice(["", "0", "7", "27", "1;4", "0;31"]),
            ]
        )
    )


def drawing(chance):
    """One of the things that a game sends."""
    count = chance.choice(["", 0, 1, 2, 5, 40])
    return chance.choice(
        [
            "".join(chance.choices("ab ░▓▀é", k=chance.randrange(1, 9))),
            f"\x1b[{chance.randrange(ROWS + 2)};{chance.randrange(COLUMNS + 2)}H",
            f"\x1b[{count}{chance.choice('ABCDGHd')}",
            chance.choice("\r\n\b"),
            colour(chance),
        ]
    )


def editing(chance):
    """One of the things that an editor sends."""
    place = f"\x1b[{chance.randrange(1, ROWS + 1)};{chance.randrange(1, COLUMNS // 2)}H"
    return place + chance.choice(
        [
            "".join(chance.choices("abcdef ", k=chance.randrange(2 * COLUMNS))),
            f"\x1b[{chance.choice(['', 1, 2])}{chance.choice('KKKJ')}",
            f"\x1b[{chance.choice(['', 1, 3])}{chance.choice('@PXSTEFAB')}x",
            f"\x1b[r{place}\x1b[{chance.choice(['', 2])}{chance.choice('LM')}",
            f"\x1b[{chance.randrange(1, 4)};{chance.randrange(5, ROWS + 1)}r",
            chance.choice(["\x1bM", "\x1bD", "\x1bE", "\t", "\x1b7", "\n\n\n"]) + "y",
            chance.choice(["\x1b8z", "\x1b[4hin\x1b[4l", "\x1b[?7l", "\x1b[?7h"]),
            colour(chance),
        ]
    )


@pytest.mark.parametrize("seed", sweep(range(20), in_ci=range(5)))
def test_drawing_equals_plain_pyte_however_the_bytes_are_split(seed):
    chance = random.Random(seed)
    reference = pyte.Screen(COLUMNS, ROWS)
    stream = pyte.ByteStream(reference)
    screen = Screen(COLUMNS, ROWS)
    for _ in range(400):
        data = drawing(chance).encode()
        # pyte scrolls in no colour, and stays past the edge after a move up or down.
        if reference.cursor.y == ROWS - 1 or reference.cursor.x == COLUMNS:
            data = b"\x1b[4;20H"
        stream.feed(data)
        cut = chance.randrange(len(data) + 1)
        screen.feed(data[:cut])
        screen.feed(data[cut:])
        assert screen.cursor == (min(reference.cursor.x, COLUMNS - 1), reference.cursor.y)
    rows = [reference.buffer[y] for y in range(ROWS)]
    assert cells(screen) == [[appearance(row[x]) for x in range(COLUMNS)] for row in rows]


@pytest.mark.parametrize("seed", sweep(range(20), in_ci=range(5)))
def test_the_inner_loop_equals_the_general_path(seed):
    chance = random.Random(seed)
    quick, general = Screen(COLUMNS, ROWS), Screen(COLUMNS, ROWS)
    general._quick_actions = general._general_actions
    for _ in range(30):
        data = (editing(chance) + "".join(drawing(chance) for _ in range(30))).encode()
        quick.feed(data)
        general.feed(data)
        assert (cells(quick), quick.cursor) == (cells(general), general.cursor)


@pytest.fixture
def in_tmux(tmp_path):
    """Gives what tmux shows for some output, as a Screen that was sent only text and colours."""
    command = [need("tmux"), "-u", "-f", "/dev/null", "-S", tmp_path / "s"]

    def tmux(*words):
        return subprocess.check_output([*command, *words]).decode()

    def show(output):
        (tmp_path / "output").write_bytes(output.encode() + b"\x1b]2;finished\x07")
        script = f"stty raw -echo; cat '{tmp_path}/output'; exec sleep 100"
        size = ["-x", str(COLUMNS), "-y", str(ROWS)]
        pane = tmux("set", "-g", "status", "off", ";", "new", "-dP", *size, script).strip()
        deadline = time.monotonic() + 60
        while tmux("display", "-pt", pane, "#{pane_title}") != "finished\n":
            assert time.monotonic() < deadline
        return fed(tmux("capture-pane", "-peNt", pane).removesuffix("\n").replace("\n", "\r\n"))

    yield show
    subprocess.run([*command, "kill-server"])


def inked(screen):
    """tmux does not report the colour of an erased cell."""
    return [[cell if cell.glyph != " " else None for cell in row] for row in cells(screen)]


def test_a_game_looks_as_in_tmux(in_tmux):
    for seed in range(8):
        chance = random.Random(seed)
        start = "before\x1b[?1049h\x1b[?7l\x1b[>15u\x1b[?u\x1b[?2026h"
        output = start + "".join(drawing(chance) for _ in range(600)) + "\x1b[<u"
        assert inked(fed(output)) == inked(in_tmux(output))
    output += "\x1b[?1049l\x1b[?7hafter"
    assert fed(output).text == in_tmux(output).text == "beforeafter"


def test_an_editor_looks_as_in_tmux(in_tmux):
    for seed in range(12):
        chance = random.Random(seed)
        output = "".join(editing(chance) for _ in range(120))
        assert inked(fed(output)) == inked(in_tmux(output)), seed


def test_wide_characters_look_as_in_tmux(in_tmux):
    output = "日本語\x1b[2Gx\r\n日本\x1b[3Gy\r\n" + "a" * (COLUMNS - 1) + "語z"
    assert fed(output).text == " x本語\n日y\n" + "a" * (COLUMNS - 1) + "\n語z"
    assert fed(output).lines[1:] == in_tmux(output).lines[1:]


@pytest.mark.parametrize(
    "setting, ink, paper",
    [
        ("", DEFAULT_INK, DEFAULT_PAPER),
        ("31;105", (205, 0, 0), (255, 0, 255)),
        ("38;5;67;48;5;244", (95, 135, 175), (128, 128, 128)),
        ("38;2;1;2;3;7", DEFAULT_PAPER, (1, 2, 3)),
        ("38:2::1:2:3;4:3;48:5:196", (1, 2, 3), (255, 0, 0)),
        ("38;2;1;2;300", DEFAULT_INK, DEFAULT_PAPER),
    ],
)
def test_colours(setting, ink, paper):
    assert fed(f"\x1b[{setting}mx").cell(0, 0) == ("x", ink, paper)


def test_erasing_uses_the_paper():
    assert fed("\x1b[44;7m\x1b[2J").cell(5, 5) == (" ", DEFAULT_INK, (0, 0, 238))


def test_text_lines_marks_and_line_drawing():
    screen = fed("e\u0301\u200d  \r\n\n \x1b(0lqk\x1b(Bq\xff".encode()[:-1] + b"!", 8, 4)
    assert screen.text == "é\u200d\n\n ┌─┐q\ufffd!"
    assert screen.lines[3] == " " * 8


def test_replies():
    screen = fed("\x1b[5n\x1b[3;99Hx\x1b[6n\x1b[?u\x1b[>c\x1b[c")
    assert screen.replies() == b"\x1b[0n\x1b[3;24R\x1b[?6c"
    assert screen.replies() == b""


def test_resizing_keeps_the_cursors_row():
    screen = fed("one\r\ntwo\r\nthree\x1b[?1049h\x1b[?25l\x1b[Hgame\r\n\nfoot\x1b[H")
    screen.resize(3, 2)
    assert (screen.text, screen.alternate, screen.cursor_visible) == ("gam", True, False)
    screen.feed(b"\x1b[?1049l")
    assert (screen.text, screen.cursor) == ("two\nthr", (2, 1))
    screen.resize(9, 9)
    assert screen.text == "two\nthr"


def test_sizes_and_places_that_do_not_exist_are_refused():
    for attempt in (
        lambda: Screen(0, 1),
        lambda: fed("").resize(1, 0),
        lambda: fed("").cell(-1, 0),
    ):
        with pytest.raises(UsageError):
            attempt()


def test_noise_breaks_nothing():
    chance = random.Random(1)
    words = [*"\x1b[" * 9, "\x1b[", "\x1b[?", *"0123456789;;;:?>#(", "1049", "日", "\u0301"]
    words += map(chr, range(160))
    for size in [(1, 1), (2, 3), (20, 5)]:
        screen = Screen(*size)
        for _ in range(120):
            screen.feed("".join(chance.choices(words, k=200)).encode())
            screen.feed(f"\x1b[?{chance.randrange(8)}{chance.choice('hl')}".encode())
            screen.cell(*screen.cursor)
        assert len(screen.lines) == size[1]


def test_memory_is_bounded():
    probe = Path(__file__).with_name("memory_probe.py")
    output = subprocess.check_output(
        [sys.executable, probe], env={**os.environ, "PYTHONPATH": str(ROOT)}
    )
    colours, title, marks, planted_leak = map(int, output.split())
    assert colours < 30_000 and title < 3000 and marks < 3000
    assert planted_leak > 30_000
