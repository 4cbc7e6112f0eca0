"""The whole game in a terminal."""

import math
import subprocess

import pytest

import harness
from harness.check.voxel import get_player
from harness.model.voxel import picture
from harness.model.voxel.heading import DEGREE
from harness.model.voxel.player import BLOCK, Player
from harness.model.voxel.state import read_art
from harness.model.voxel.world import Block, World
from tests.support.pty import VOXEL, Terminal, native
from tests.support.worlds import BLANK_DISK, decode, on_disk

LOOK_DOWN = "hold-down wait*25 release-down"
ESC = "esc wait*10"
FOCUS_LOST = b"\x1b[O"


def play(game, keys):
    game.step(game.press(keys) + 2)


@pytest.fixture(scope="module")
def _session():
    env = {"COLORTERM": "truecolor"}
    with harness.start("voxel", size=(60, 20), env=env, strict=True) as session:
        play(session, "enter")
        yield session


@pytest.fixture
def game(_session):
    """The game on a fresh lawn, in strict mode. The tests share one run, as starting is slow."""
    _session.resize(60, 20)
    _session.send(FOCUS_LOST)  # which releases every key
    play(_session, f"1 {ESC} y")
    assert get_player(_session).eye == Player.eye
    return _session


def count(game, block):
    return game.read("world").count(block)


def test_the_splash_lists_the_keys_until_enter():
    with harness.start("voxel") as game:
        play(game, "q w space x")
        for words in "W A S D", "right click", "Esc", "Ctrl-C", "Press Enter to play":
            assert words in game.screen.text
        play(game, "enter")
        assert "Enter" not in game.screen.text
        play(game, "h")
        assert "right click" in game.screen.text
        play(game, "e ctrl-c wait*10")
        assert game.status == 0
        assert game.read("world") == World().blocks


@pytest.mark.parametrize("keys", ["enter hold-w", "hold-w enter", "enter wait h hold-x hold-w"])
def test_a_key_that_is_held_as_play_begins_counts(keys):
    with harness.start("voxel", size=(20, 8)) as game:
        play(game, f"{keys} wait*10")
        assert get_player(game).eye[2] < Player.eye[2] - BLOCK / 3


def test_the_key_that_closes_a_panel_is_not_then_held(game):
    play(game, f"{LOOK_DOWN} h hold-click wait*60 h hold-w wait*5")
    assert game.read("world") == World().blocks
    assert get_player(game).eye == Player.eye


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
    game.struct("game", "Game").update({"flying": 1})  # twice as fast
    game.step(200)
    x, _, z = get_player(game).eye
    assert 31 * BLOCK < x == z < 32 * BLOCK


def test_nothing_is_traced_or_sent_while_nothing_changes(game):
    game.step(10)
    sent = len(game.output)
    game.write("canvas", b"\1\0" * 60)
    play(game, "x - 1 q e wait*60")  # no such keys; the block in hand; nothing aimed at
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


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--castle", "unknown option: --castle"),
        ("--seeds", "unknown option: --seeds"),
        ("--look=blocks", "this game has only one look, and takes no --look"),
        ("a b\a", "only one world can be open, so this is one too many: b?"),
        ("x" * 4001, "the file's name is longer than 4000 bytes"),
        *[
            (f"--seed{n}", "--seed needs a whole number")
            for n in ["", "=", " -1", " 1x", f" {2**32}"]
        ],
    ],
    ids=lambda text: text[:16],
)
def test_an_argument_is_refused_with_the_reason(arguments, reason):
    result = subprocess.run([native(VOXEL), *arguments.split()], capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.startswith(f"voxel: {reason}")
    assert "\nusage: voxel" in result.stderr


def test_the_splash_offers_its_island_and_a_seed_chooses_one(voxel):
    def island(seed):
        voxel.call("landscape_generate", seed)
        return voxel.read("world")

    for arguments, key, seed in ([], "g", 14), (["--seed", "4294967295"], "enter", 2**32 - 1):
        with harness.start("voxel", arguments, size=(60, 20)) as game:
            play(game, key)
            assert game.read("world") == island(seed)
            assert f"Island {seed}" in game.screen.text
            play(game, "g")
            assert game.read("world") == island((seed + 1) % 2**32)


def test_the_mouse_looks_chooses_places_and_removes(game):
    play(game, "mouse@30,4 mouse@45,14 wheel-up wheel-up right-click")
    player = get_player(game)
    assert (player.yaw, player.pitch) == (36 * DEGREE, -48 * DEGREE)
    assert count(game, Block.GLASS) == 1
    play(game, "wheel-down wheel-down wheel-down")
    assert "2 stone" in game.screen.lines[0]
    play(game, "middle-click")
    assert "9 glass" in game.screen.lines[0]
    play(game, "click")
    assert game.read("world") == World().blocks


@pytest.mark.parametrize(
    ("keys", "removed"),
    [
        ("e wait*29 " + "e wait " * 38, 6),  # a terminal's auto-repeat, for 1.75 s
        ("hold-e wait*103 release-e wait*30", 6),
        ("hold-click wait*103 release-click wait*30", 6),
        ("hold-e wait*20 release-e wait*30", 1),
        ("e wait*6 " * 4, 4),  # quick taps
    ],
    ids=["repeated", "held", "mouse", "short", "taps"],
)
def test_a_held_key_digs_gently(game, keys, removed):
    game.struct("game", "Game").update({"pitch": -90 * DEGREE, "flying": 1})
    play(game, keys)
    assert count(game, Block.AIR) == len(World().blocks) // 2 + removed


def test_the_native_program_in_a_real_terminal():
    with Terminal([VOXEL]) as terminal:
        terminal.expect("Press Enter")
        terminal.send("\r4")
        terminal.expect("4 planks")
        terminal.send("\x03")
        assert terminal.wait() == 0
        terminal.assert_restored()


@pytest.mark.parametrize(
    ("blank", "colours"), [(b"", "16"), (BLANK_DISK, "256")], ids=["file", "disk"]
)
def test_a_game_from_the_splash_to_the_saved_world(tmp_path, blank, colours):
    world = tmp_path / "world"
    world.write_bytes(blank)
    with harness.start("voxel", ["--colors", colours, world], size=(40, 16), strict=True) as game:
        play(game, "g mouse@9,3 mouse@9,7 9 q 0 right-click ctrl-s w space e u y mouse@0,15")
        play(game, f"f c h x {ESC} n ctrl-c y wait*10")
        assert game.status == 0
    saved = decode(on_disk(world.read_bytes()) if blank else world.read_bytes())
    assert saved.blocks == game.read("world") and Block.GLASS in saved.blocks
