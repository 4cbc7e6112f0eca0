"""Saving, quitting and recovery, through the harness."""

import stat

import pytest

import harness
from harness.linux.numbers import Errno
from tests.support.levels import ROOM, drawn, status, type_keys

CHANGE = "right k"
CHANGED = ROOM.replace(">.", ">K")


def names(path):
    return sorted(entry.name for entry in path.parent.iterdir())


def test_a_save_keeps_the_mode_and_other_temporary_files(edit, path):
    path.chmod(0o640)
    other = path.with_name("room.level.tmp")
    other.write_text("not ours")
    game = edit(f"{CHANGE} ctrl-s", size=(60, 8), strict=True)
    assert status(game) == "Saved."
    assert "unsaved" not in game.screen.text
    assert (path.read_text(), other.read_text()) == (CHANGED, "not ours")
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert names(path) == ["room.level", "room.level.tmp"]


@pytest.mark.parametrize(
    ("error", "said"),
    [(None, "Saved."), ("EINVAL", "Saved."), ("EIO", "Not saved: input/output error")],
)
def test_the_folder_is_synced_after_the_rename(edit, path, meddle, error, said):
    seen = []

    def fsync(descriptor):
        seen.append(names(path))
        if error and len(seen) == 2:
            raise Errno(error)

    meddle("fsync", fsync)
    game = edit(f"{CHANGE} s", read=[path.parent])
    assert seen == [["room.level", "room.level.tmp"], ["room.level"]]
    assert status(game) == said


@pytest.mark.parametrize("exists", [False, True])
def test_a_new_or_empty_file_begins_with_a_room(edit, path, exists):
    path.write_text("") if exists else path.unlink()
    game = edit()
    assert status(game) == "Cannot be won: nothing to win: place a key or an enemy"
    assert path.exists() == exists
    type_keys(game, f"{CHANGE} s")
    assert path.read_text().startswith("Untitled\n\n         ####")
    with harness.start("baremetal", [path]) as played:
        type_keys(played, "enter w*10")
        assert played["victory_flag"]


@pytest.mark.parametrize("keys", ["x", "up .", "up*2 left*2 r k right*31 down*31 enter"])
def test_a_draft_that_cannot_be_played_reopens(edit, keys):
    game = edit(f"{keys} s left")
    assert status(game).startswith("Cannot be played")
    again = edit()
    assert (drawn(again), status(again)) == (drawn(game), status(game))


@pytest.mark.parametrize("link", ["links/near.level", "far.level"])
def test_a_save_goes_through_links(edit, path, tmp_path, link):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/near.level").symlink_to("../room.level")
    (tmp_path / "far.level").symlink_to(tmp_path / "links/near.level")
    on_the_way = [tmp_path / "links"] if link == "far.level" else []
    assert status(edit(f"{CHANGE} s", file=tmp_path / link, read=on_the_way)) == "Saved."
    assert path.read_text() == CHANGED
    assert (tmp_path / link).is_symlink()


def test_a_loop_of_links_is_reported(edit, path):
    game = edit(CHANGE)
    path.unlink()
    path.symlink_to(path.name)
    type_keys(game, "s")
    assert status(game) == "Not saved: too many symbolic links"


def test_a_file_changed_by_another_program_takes_a_second_save(edit, path):
    game = edit(f"{CHANGE} s o s")
    theirs = path.read_text().replace("A room", "A moor")
    path.write_text(theirs)
    type_keys(game, "k q s")
    assert "another program has changed the file" in status(game)
    assert (game.status, path.read_text()) == (None, theirs)
    type_keys(game, "s")
    assert path.read_text() == CHANGED


@pytest.mark.parametrize(
    ("call", "error", "reason"),
    [
        ("write", "ENOSPC", "the disk is full"),
        ("fsync", "EIO", "input/output error"),
        ("rename", "EBUSY", "system error 16"),
    ],
)
def test_a_failed_save_leaves_the_old_file(edit, path, meddle, call, error, reason):
    def fail_but_for_the_terminal(first, *rest):
        if first > 2:
            raise Errno(error)

    game = edit(CHANGE)
    meddle(call, fail_but_for_the_terminal)
    type_keys(game, "q s")
    assert (status(game), game.status) == (f"Not saved: {reason}", None)
    assert "unsaved" in game.screen.text
    assert (path.read_text(), names(path)) == (ROOM, ["room.level"])


@pytest.mark.parametrize(
    ("keys", "exit_status", "text"),
    [
        ("q", 0, ROOM),
        (f"{CHANGE} u ctrl-c", 0, ROOM),
        (f"{CHANGE} q q ctrl-c enter y", None, ROOM),
        (f"{CHANGE} q esc wait*8 d", None, ROOM),
        (f"{CHANGE} ctrl-c d", 0, ROOM),
        (f"{CHANGE} q s", 0, CHANGED),
        ("t x ctrl-c", None, ROOM),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_quitting_with_changes_asks_first(edit, path, keys, exit_status, text):
    assert edit(f"{keys} wait*10").status == exit_status
    assert (path.read_text(), names(path)) == (text, ["room.level"])


def interrupt(game, signal="TERM"):
    game.signal(signal)
    game.step(20)
    assert game.status == 1


@pytest.mark.parametrize(("keys", "signal"), [(CHANGE, "HUP"), (f"{CHANGE} p", "TERM")])
def test_a_signal_leaves_the_changes_beside_the_file(edit, path, keys, signal):
    game = edit(keys, size=(30, 8), strict=signal == "HUP")
    interrupt(game, signal)
    recovery = path.with_name("room.level.recovery")
    assert (path.read_text(), recovery.read_text()) == (ROOM, CHANGED)
    assert f"Unsaved changes are in {recovery}".encode() in game.output


def test_with_no_changes_there_is_no_recovery_file(edit, path):
    interrupt(edit(f"{CHANGE} s"))
    assert names(path) == ["room.level"]


def test_recovery_files_pile_up_and_go_only_once_restored_and_saved(edit, path):
    interrupt(edit(CHANGE))
    interrupt(edit("esc wait*8 right o"))
    both = ["room.level", "room.level.recovery", "room.level.recovery2"]
    for keys in "q", "esc wait*8 s", "r u s", "r q d":
        edit(keys)
        assert (path.read_text(), names(path)) == (ROOM, both)
    edit("r s s")
    assert (path.read_text(), names(path)) == (ROOM.replace(">.", ">O"), both[:2])
    edit("r s")
    assert (path.read_text(), names(path)) == (CHANGED, both[:1])


def test_restoring_puts_the_cursor_on_the_start(edit, path):
    path.with_name("room.level.recovery").write_text(ROOM.replace(">.", ".>"))
    assert edit("r")["editor_cursor"] == 32 + 3


def test_a_damaged_recovery_file_is_reported_and_kept(edit, path):
    path.with_name("room.level.recovery").write_text("Title\n\n#x#")
    game = edit("r")
    assert status(game).startswith("Not restored: unknown character 'x'")
    type_keys(game, "s")
    assert (path.read_text(), len(names(path))) == (ROOM, 2)


def test_with_nowhere_to_write_the_changes_are_printed(edit, path):
    game = edit(CHANGE)
    path.unlink()
    path.parent.rmdir()
    interrupt(game)
    told = "Unsaved changes could not be written: no such file or folder\n\n" + CHANGED
    assert told.encode() in game.output.replace(b"\r\n", b"\n")
