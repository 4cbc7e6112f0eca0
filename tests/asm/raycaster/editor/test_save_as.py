"""Saving under another name, and editing a copy of a built-in level."""

import pytest

import harness
from tests.support.levels import BUILT_IN, ROOM, status, type_keys

CHANGED = ROOM.replace(">.", ">K")
ESCAPE = "esc wait*8"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_later_saves_go_to_the_new_name(edit, folder):
    game = edit("right k n 'other' enter")
    assert status(game) == "Saved."
    assert game.screen.lines[0].rstrip().endswith("│ other.level")
    type_keys(game, "o s")
    assert contents(folder) == {"room.level": ROOM, "other.level": ROOM.replace(">.", ">O")}


def test_a_file_is_replaced_only_on_request(edit, folder):
    (folder / "b.level").write_text("theirs")
    game = edit("right k n 'b.level' enter enter")
    assert status(game).startswith("A file has that name already.")
    type_keys(game, f"{ESCAPE} {ESCAPE} s")
    assert contents(folder) == {"room.level": CHANGED, "b.level": "theirs"}
    type_keys(game, "n 'b' enter r")
    assert contents(folder)["b.level"] == CHANGED


def test_if_it_fails_the_level_keeps_its_name(edit, folder):
    game = edit("right k n enter 'no/where' enter")
    assert status(game).startswith("Not saved: ")
    type_keys(game, "s")
    assert contents(folder) == {"room.level": CHANGED}


def test_an_author_and_comments_are_saved(edit, path):
    path.write_text(ROOM + "; keep me\n")
    edit("t tab 'Ann ' enter s")
    expected = ROOM.replace("A room", "%format 2\nTitle: A room\nAuthor: Ann") + "; keep me\n"
    assert path.read_text() == expected


@pytest.mark.parametrize(("recovered", "keys"), [("T\n\n; x\n#x#", "r s"), (CHANGED, "r u s")])
def test_comments_outlive_a_restoring_that_fails_or_is_undone(edit, path, recovered, keys):
    path.write_text(ROOM + "; keep me\n")
    path.with_name("room.level.recovery").write_text(recovered)
    edit(keys)
    assert path.read_text().endswith("; keep me\n")


def test_the_start_screen_opens_a_copy_that_asks_for_its_name(folder):
    with harness.start("baremetal") as game:
        type_keys(game, "wait down e")
        assert "The Kennels" in game.screen.lines[0]
        type_keys(game, "t '!' enter q s")
        assert (status(game), contents(folder)) == ("Save as: _", {})
        type_keys(game, "'mine' enter wait*10")
        assert game.status == 0
    assert contents(folder) == {
        "mine.level": BUILT_IN[1]
        .read_text()
        .replace("s\n", "s!\n", 1)
        .replace("The", "%format 2\nTitle: The")
    }


def test_a_copy_with_no_name_is_rescued_and_offered_again(folder):
    with harness.start("baremetal") as game:
        type_keys(game, "wait e right k")
        game.signal("HUP")
        game.step(20)
    assert list(contents(folder)) == ["copy.level.recovery"]
    with harness.start("baremetal") as game:
        type_keys(game, "wait e r s 'mine' enter")
    assert list(contents(folder)) == ["mine.level"]
    assert ">K" in contents(folder)["mine.level"]


COMMENTED = "; first\n#####\n; inside\n#>.K#  ; the key\n#####\n; last\n"


@pytest.mark.parametrize(
    ("keys", "saved"),
    [
        ("shift-down*3", COMMENTED),
        ("shift-down*29", COMMENTED),
        ("shift-down*3 shift-up u y", COMMENTED),
        ("shift-down*2 u", COMMENTED),
        ("shift-down*2 up*2 #", COMMENTED.replace("first\n", "first\n #\n")),
    ],
)
def test_comments_move_with_the_map(edit, path, keys, saved):
    path.write_text(f"Title: A\n{COMMENTED}")
    edit(f"{keys} s")
    assert path.read_text() == f"%format 2\nTitle: A\n\n{saved}"
