"""Saving and recovery against the real kernel, where disks fill and terminals hang up."""

import os
import resource
import stat
import tempfile
from pathlib import Path

import pytest

from tests.support.levels import ROOM
from tests.support.pty import GAME, Terminal

RIGHT = "\x1b[C"
NOBODY = 65534
CHANGED = ROOM.replace(">.", ">K")


def edit_and_change(path, game=GAME, **options):
    terminal = Terminal([game, "--edit", path], **options)
    terminal.expect("BAREMETAL editor")
    terminal.send(RIGHT + "k")
    terminal.expect("unsaved")
    return terminal


def names(folder):
    return sorted(entry.name for entry in folder.iterdir())


def test_a_save_is_a_rename_that_keeps_the_permissions(path):
    path.chmod(0o640)
    with path.open() as reader, edit_and_change(path, umask=0o077) as terminal:
        terminal.send("sq")
        assert terminal.wait() == 0
        terminal.assert_restored()
        assert reader.read() == ROOM
    assert path.read_text() == CHANGED
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert names(path.parent) == ["room.level"]


def test_a_new_file_follows_the_umask(tmp_path):
    with edit_and_change(tmp_path / "new.level", umask=0o027) as terminal:
        terminal.send("s")
        terminal.expect("Saved")
    assert stat.S_IMODE((tmp_path / "new.level").stat().st_mode) == 0o640


def test_a_save_goes_through_a_chain_of_links(path, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/relative.level").symlink_to("../room.level")
    (tmp_path / "absolute.level").symlink_to(tmp_path / "links/relative.level")
    (tmp_path / "bare.level").symlink_to("absolute.level")
    with edit_and_change("bare.level", cwd=tmp_path) as terminal:
        terminal.send("s")
        terminal.expect("Saved")
    assert path.read_text() == CHANGED
    assert sum(entry.is_symlink() for entry in tmp_path.rglob("*")) == 3


def test_a_write_cut_short_leaves_the_old_file_and_the_changes(path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, resource.RLIM_INFINITY))

    with edit_and_change(path, preexec_fn=limit) as terminal:
        terminal.send("qs")
        terminal.expect("Not saved: over the limit on file size")
        assert path.read_text() == ROOM
        assert names(path.parent) == ["room.level"]
        resource.prlimit(terminal.process.pid, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        terminal.send("s")
        terminal.expect("Saved")
    assert path.read_text() == CHANGED


@pytest.mark.parametrize(("folder_mode", "file_mode"), [(0o555, 0o666), (0o777, 0o444)])
def test_what_is_read_only_is_reported_and_left_alone(folder_mode, file_mode):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        game, path = folder / "baremetal", folder / "room.level"
        game.write_bytes(GAME.read_bytes())
        game.chmod(0o755)
        path.write_text(ROOM)
        path.chmod(file_mode)
        folder.chmod(folder_mode)
        as_user = {"user": NOBODY} if os.geteuid() == 0 else {}
        with edit_and_change(path, game, **as_user) as terminal:
            terminal.send("s")
            terminal.expect("Not saved: permission denied")
        assert path.read_text() == ROOM
        assert names(folder) == ["baremetal", "room.level"]


def test_a_pipe_is_not_replaced_by_a_file(path):
    with edit_and_change(path) as terminal:
        path.unlink()
        os.mkfifo(path)
        terminal.send("s")
        terminal.expect("Not saved: not an ordinary file")
    assert path.is_fifo()


@pytest.mark.parametrize("ending", ["hang-up", "TERM", "SEGV"])
def test_an_unwilling_end_leaves_a_recovery_file_as_private_as_the_level(path, ending):
    path.chmod(0o600)
    with edit_and_change(path, umask=0o022) as terminal:
        terminal.hang_up() if ending == "hang-up" else terminal.signal(ending)
        assert terminal.wait() != 0
    recovery = path.with_name("room.level.recovery")
    assert recovery.read_text() == CHANGED
    assert stat.S_IMODE(recovery.stat().st_mode) == 0o600
    assert path.read_text() == ROOM
