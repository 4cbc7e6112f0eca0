"""The whole game in a terminal."""

import math

import pytest

import harness
from harness.check.voxel import get_player
from harness.model.voxel import picture
from harness.model.voxel.player import BLOCK
from harness.model.voxel.state import read_art
from harness.model.voxel.world import Block, World
from tests.support import ROOT
from tests.support.pty import Terminal

LOOK_DOWN = "hold-down wait*25 release-down"
ESC = "esc wait*10"


def play(game, keys):
    game.step(game.press(keys) + 2)


@pytest.fixture
def game():
    with harness.start("voxel", size=(60, 20), env={"COLORTERM": "truecolor"}) as session:
        play(session, "enter")
        yield session


def count(game, block):
    return game.read("world").count(block)


def test_the_splash_lists_the_keys_until_enter():
    with harness.start("voxel") as game:
        play(game, "q w space x")
        for words in "W A S D", "place a block", "Esc", "Ctrl-C", "Press Enter to play":
            assert words in game.screen.text
        play(game, "enter")
        assert "Enter" not in game.screen.text
        play(game, "h")
        assert "place a block" in game.screen.text
        play(game, "e ctrl-c wait*10")
        assert game.status == 0
        assert game.read("world") == World().blocks


def test_the_terminal_shows_the_model_s_frame(game):
    play(game, f"{LOOK_DOWN} 3 q")
    assert "3 brick" in game.screen.lines[0]
    assert count(game, Block.BRICK) == 1
    art = read_art(game.read)
    frame = picture.draw(get_player(game), art, 60, 40, Block.BRICK)
    for row in range(1, 20):
        for column in range(60):
            glyph, ink, paper = game.screen.cell(column, row)[:3]
            halves = {" ": (paper, paper), "▀": (ink, paper), "▄": (paper, ink), "█": (ink, ink)}
            assert halves[glyph] == tuple(art.rgb(frame[2 * row + n][column]) for n in (0, 1))


def test_with_no_colour_the_ground_stands_out_from_a_blank_sky():
    with harness.start("voxel", ["--colors", "none"], size=(60, 20)) as game:
        play(game, "enter")
        lines = game.screen.lines
        assert not "".join(lines[1:8]).strip()
        assert set("".join(lines[13:16])) <= set("▒▓")


def test_walking_aslant_is_no_faster_and_ends_in_the_corner(game):
    before = get_player(game).eye
    play(game, "hold-s hold-d wait*58")
    after = get_player(game).eye
    assert math.dist(before, after) == pytest.approx(3 * BLOCK, rel=0.05)
    game.write(game.address("render_frame"), b"\xc3")
    game.step(600)
    x, _, z = get_player(game).eye
    assert 31 * BLOCK < x == z < 32 * BLOCK


def test_nothing_is_traced_or_sent_while_nothing_changes(game):
    game.step(10)
    sent = len(game.output)
    game.write("canvas", b"\1\0" * 60)
    play(game, "x 9 1 q e wait*60")  # no such keys; the block in hand; nothing aimed at
    assert len(game.output) == sent
    assert game.read("canvas", 120) == b"\1\0" * 60


def test_a_reset_asks_first(game):
    play(game, f"{LOOK_DOWN} 2 q {ESC}")
    assert "Reset the world" in game.screen.text
    play(game, f"{ESC} {ESC} enter {ESC} n")
    assert "Reset the world" not in game.screen.text
    assert count(game, Block.STONE) == 1
    play(game, f"{ESC} y")
    assert game.read("world") == World().blocks
    assert get_player(game).pitch == 0


def test_a_landscape_asks_only_if_work_would_be_lost(game):
    play(game, "g")
    assert count(game, Block.LEAVES)
    play(game, f"{LOOK_DOWN} 3 q g")
    assert "Lose what you built" in game.screen.text
    play(game, "g")
    assert count(game, Block.BRICK) == 1
    play(game, "g y")
    assert count(game, Block.BRICK) == 0


def test_flying(game):
    ground = get_player(game).eye[1]
    play(game, "f hold-space wait*29 release-space wait*30")
    assert "flying" in game.screen.lines[0]
    assert get_player(game).eye[1] - ground == pytest.approx(3 * BLOCK, abs=BLOCK / 100)
    play(game, "f wait*40")
    assert get_player(game).eye[1] == ground


def test_without_releases_a_jump_keeps_the_walk_and_the_opposite_key_ends_it(game):
    play(game, "w wait w wait w space wait*20")
    before = get_player(game).eye[2]
    play(game, "wait*5")
    assert get_player(game).eye[2] < before
    before = get_player(game).eye[2]
    play(game, "s wait*5")
    assert get_player(game).eye[2] > before - BLOCK / 10


def test_any_size_and_a_pause_while_too_small(game):
    play(game, "hold-right")
    for size in (20, 8), (201, 51), (5, 3):
        game.resize(*size)
        game.step(3)
    yaw = get_player(game).yaw
    game.step(5)
    assert get_player(game).yaw == yaw
    game.resize(60, 20)
    game.step(3)
    assert get_player(game).yaw > yaw
    assert "H keys" in game.screen.lines[0]


@pytest.mark.parametrize("argument", ["castle", "--look=blocks"])
def test_an_argument_is_refused(argument):
    with harness.start("voxel", [argument]) as game:
        game.step()
        assert game.status == 2
        assert "usage: voxel" in game.screen.text


def test_the_native_program_in_a_real_terminal():
    with Terminal([ROOT / "voxel"]) as terminal:
        terminal.expect("Press Enter")
        terminal.send("\r4")
        terminal.expect("4 planks")
        terminal.send("\x03")
        assert terminal.wait() == 0
        terminal.assert_restored()


@pytest.mark.system
def test_a_game_in_strict_mode():
    with harness.start("voxel", size=(40, 24), strict=True, timeout=300) as game:
        play(game, f"enter down*9 3 q w space e f c h x {ESC} n ctrl-c wait*10")
        assert game.status == 0
