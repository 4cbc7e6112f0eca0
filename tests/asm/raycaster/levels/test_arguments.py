"""The command line: a level to play, and the one line that refuses one."""

import subprocess

import pytest

import harness
from tests.support.levels import ROOM
from tests.support.pty import GAME

HOLE = "a hole in the rim: walls must go all the way round"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def refusal(*args):
    """The status and the output, which are the same in the harness as on the real kernel."""
    native = subprocess.run([GAME, *args], capture_output=True, stdin=subprocess.DEVNULL)
    with harness.start("baremetal", args=args) as game:
        game.step(1)
        assert game.status == native.returncode
        assert game.output.replace(b"\r\n", b"\n") == native.stderr
    assert native.stdout == b""
    return native.returncode, native.stderr.decode()


def test_a_file_is_played_under_its_title_again_and_again(folder):
    (folder / "a.level").write_text(ROOM.replace("A room", "A \x1b[31mroom"))
    with harness.start("baremetal", args=["a.level"]) as game:
        game.press("enter")
        game.step(2)
        assert "A ?[31mroom" in game.screen.text.splitlines()[0]
        assert (game["enemies_total"], game["last_level_flag"]) == (1, 1)
        game["victory_flag"] = 1
        game.press("enter")
        game.step(2)
        assert (game["enemies_total"], game["victory_flag"]) == (1, 0)


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ("#...E.#", "Find every key. Leave nothing alive."),
        ("#.....#", "Cannot be won: nothing to win: place a key or an enemy"),
        ("#######\n#..K..#", "Cannot be won: a key cannot be reached"),
    ],
)
def test_the_start_screen_says_if_a_level_cannot_be_won(folder, row, note):
    (folder / "a.level").write_text(ROOM.replace("#...E.#", row))
    with harness.start("baremetal", args=["a.level"]) as game:
        game.step(1)
        assert game.screen.lines[-1].strip() == note
        game.step(game.press("enter w") + 1)
        assert game["player_x"] > 2.5 * 256


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (ROOM.replace("E.#", "E.."), "6:7: " + HOLE),
        (ROOM.replace(">", "."), "3:1: no start: place one of > v < ^"),
        (ROOM.replace("E", "<"), "6:5: a second start: a level has only one"),
        (ROOM.replace("#...E.#", "; a\n; b\n#...E.."), "8:7: " + HOLE),
        ("", "1:1: there is no map in this file"),
        ("Only a title\n", "1:1: there is no map in this file"),
        ("\x7fELF\0\0", "1:1: not a text file"),
        ("#" * 1_000_000, "1:1: too large for a level: the limit is 64 KiB"),
    ],
    ids=["hole", "no start", "two starts", "comments", "empty", "no map", "binary", "huge"],
)
def test_a_bad_level_gets_one_line(folder, contents, message):
    (folder / "a.level").write_text(contents)
    assert refusal("a.level") == (1, f"a.level:{message}\n")


def test_the_editor_refuses_what_it_could_not_save_again(folder):
    (folder / "notes.txt").write_text("Shopping\n\nmilk and bread\n")
    status, message = refusal("--edit", "notes.txt")
    assert status == 1
    assert message.startswith("notes.txt:3:7: unknown character 'n'")


def test_a_file_that_cannot_be_read(folder):
    (folder / "levels").mkdir()
    assert refusal("no\x1bne") == (1, "no?ne: no such file or folder\n")
    assert refusal("levels") == refusal("levels", "--edit") == (1, "levels: this is a folder\n")
    assert refusal("x/" * 2001) == (1, "the file's name is longer than 4000 bytes\n")


def test_every_file_is_checked_before_any_is_played(folder):
    (folder / "a.level").write_text(ROOM)
    assert refusal("a.level", "b.level") == (1, "b.level: no such file or folder\n")


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        (["--edit"], "--edit takes one file"),
        (["--edit", "a", "b"], "--edit takes one file"),
        (["-x"], "unknown option: -x"),
        ([""], "a file's name is empty"),
        (["a"] * 100 + ["b"], "more than 100 levels: b"),
    ],
)
def test_a_wrong_argument_gets_its_reason_and_then_the_usage(args, reason):
    status, message = refusal(*args)
    assert status == 2
    assert message.startswith(f"baremetal: {reason}\nusage: baremetal")
