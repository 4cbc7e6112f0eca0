"""Saving, quitting and recovery: the native game on the real kernel, and through the harness."""

import resource
import subprocess
import sys

import pytest

import harness
from harness.model.voxel.world import Block
from tests.support import ROOT
from tests.support.pty import VOXEL, Terminal, native
from tests.support.worlds import BLANK_DISK, Saved, decode, encode, on_disk, sealed

LOOKING_DOWN = Saved(pitch=-30 * 256, block=Block.BRICK)
SAVE, QUIT = "\x13", "\x03"
SIZE = (60, 10)


def bricks(data):
    return decode(data).blocks.count(Block.BRICK)


@pytest.fixture
def world(tmp_path):
    path = tmp_path / "castle"
    path.write_bytes(encode(LOOKING_DOWN))
    return path


def start(folder, *arguments, command=(VOXEL,), **options):
    env = {"PYTHONPATH": str(ROOT)}
    return Terminal([*command, *arguments], size=SIZE, cwd=folder, env=env, **options)


def answer(terminal, question, keys):
    terminal.expect(question)
    terminal.send(keys)


def build(terminal):
    """Begin, look down if the world is new, and place a brick."""
    answer(terminal, "Press Enter", "\r")
    answer(terminal, "H keys", "\x1b[<35;30;3M\x1b[<35;30;6M")
    terminal.ticks(2)
    terminal.send("3q")
    terminal.expect("Ctrl-S save")


def test_a_world_is_begun_saved_and_opened_again_where_the_player_stood(tmp_path):
    with start(tmp_path, "é.voxel") as terminal:
        build(terminal)
        terminal.send(SAVE)
        answer(terminal, "Saved in é.voxel", QUIT)
        assert terminal.wait() == 0
        terminal.assert_restored()
    data = (tmp_path / "é.voxel").read_bytes()
    assert bricks(data) == 1 and decode(data).pitch < 0

    with start(tmp_path, "é.voxel") as terminal:
        answer(terminal, "play on in your world", "\r")
        answer(terminal, "3 brick", "e" + SAVE + QUIT)
        assert terminal.wait() == 0
    assert decode((tmp_path / "é.voxel").read_bytes()) == decode(data)._replace(
        blocks=Saved().blocks
    )
    assert [path.name for path in tmp_path.iterdir()] == ["é.voxel"]


def test_quitting_with_changes_asks_first(world):
    with start(world.parent, world) as terminal:
        build(terminal)
        terminal.send(QUIT * 2)
        answer(terminal, r"Save your changes in castle\?", "x")
        answer(terminal, "H keys", QUIT + "n")
        assert terminal.wait() == 0
    assert bricks(world.read_bytes()) == 0 and len(list(world.parent.iterdir())) == 1


def test_changes_that_were_undone_need_no_question(world):
    with start(world.parent, world) as terminal:
        build(terminal)
        terminal.send("u" + QUIT)
        assert terminal.wait() == 0


def test_with_no_file_named_a_free_name_is_offered(tmp_path):
    (tmp_path / "world.voxel").write_text("someone's")
    with start(tmp_path) as terminal:
        build(terminal)
        terminal.send(QUIT)
        answer(terminal, "Save your changes in world2.voxel", "y")
        assert terminal.wait() == 0
        assert terminal.output.endswith(b"Saved in world2.voxel\r\n")
    assert (tmp_path / "world.voxel").read_text() == "someone's"
    assert bricks((tmp_path / "world2.voxel").read_bytes()) == 1


@pytest.mark.parametrize("ending", ["hang-up", "TERM", "SEGV", "too small"])
def test_an_ending_against_the_player_s_will_leaves_a_recovery_file(tmp_path, ending):
    with start(tmp_path) as terminal:
        build(terminal)
        if ending == "hang-up":
            terminal.hang_up()
        elif ending == "too small":
            terminal.resize(10, 3)
            answer(terminal, "Too small", QUIT)
        else:
            terminal.signal(ending)
        assert terminal.wait() == 1
        if ending != "hang-up":
            assert b"Unsaved changes are in world.voxel.recovery" in terminal.output
            terminal.assert_restored()
    recovery = tmp_path / "world.voxel.recovery"
    assert bricks(recovery.read_bytes()) == 1

    with start(tmp_path) as terminal:
        answer(terminal, "unsaved changes from last time", "\rwy")
        terminal.expect("Restored")
        assert recovery.exists()
        terminal.send(QUIT + "y")
        assert terminal.wait() == 0
    assert bricks((tmp_path / "world.voxel").read_bytes()) == 1 and not recovery.exists()


@pytest.mark.parametrize(("key", "said"), [("n", "your world"), ("y", "Not restored: this is not")])
def test_a_recovery_file_that_is_not_taken_up_stays(world, key, said):
    recovery = world.with_name("castle.recovery")
    recovery.write_text("junk")
    with start(world.parent, world) as terminal:
        answer(terminal, "unsaved changes from last time", key)
        answer(terminal, said, "\r" + SAVE + QUIT)
        assert terminal.wait() == 0
    assert recovery.read_text() == "junk" and decode(world.read_bytes()) == LOOKING_DOWN


def test_a_failed_save_loses_nothing(world):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, resource.RLIM_INFINITY))

    with start(world.parent, world, preexec_fn=limit) as terminal:
        build(terminal)
        terminal.send(QUIT + "y")
        terminal.expect("Not saved: over the limit on file size")
        assert decode(world.read_bytes()) == LOOKING_DOWN and len(list(world.parent.iterdir())) == 1
        resource.prlimit(terminal.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        terminal.send("s")
        assert terminal.wait() == 0
    assert bricks(world.read_bytes()) == 1


@pytest.mark.parametrize(("key", "saved_in"), [("s", "castle"), ("a", "world.voxel")])
def test_another_program_s_change_is_not_overwritten_unasked(world, key, saved_in):
    with start(world.parent, world) as terminal:
        build(terminal)
        world.write_text("theirs")
        terminal.send(SAVE)
        terminal.expect(r"another program has changed it[\s\S]*overwrite[\s\S]*as world.voxel")
        assert world.read_text() == "theirs"
        terminal.send(key)
        terminal.expect(f"Saved in {saved_in}")
    assert bricks(world.with_name(saved_in).read_bytes()) == 1


def test_changes_that_cannot_be_rescued_beside_their_file_go_to_the_current_folder(tmp_path):
    with start(tmp_path, "no such folder/castle") as terminal:
        build(terminal)
        terminal.signal("HUP")
        assert terminal.wait() == 1
    assert bricks((tmp_path / "world.voxel.recovery").read_bytes()) == 1


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (encode(Saved())[:-1], "this world is damaged"),
        (b"\x89PNG" * 20_000, "this is not a VOXEL world"),
        (sealed(b"", version=2), "this world needs a later version of VOXEL"),
        (BLANK_DISK.replace(b"1", b"2"), "it needs a later version"),
        (BLANK_DISK[:9000], "it is damaged"),
    ],
    ids=["damaged", "foreign", "later", "later disk", "short disk"],
)
def test_a_bad_file_is_refused_by_name_and_left_alone(world, data, reason):
    world.write_bytes(data)
    result = subprocess.run([native(VOXEL), world], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, f"{world}: {reason}\n")
    assert world.read_bytes() == data


def test_a_seed_does_not_replace_a_world(world):
    result = subprocess.run([native(VOXEL), "--seed=3", world], capture_output=True, text=True)
    assert result.returncode == 2 and f"there is one already in: {world}" in result.stderr


def test_a_disk_image_keeps_the_world_and_rescued_changes_in_place(tmp_path):
    disk = tmp_path / "disk"
    disk.write_bytes(BLANK_DISK)
    with start(tmp_path, disk) as terminal:
        build(terminal)
        terminal.send(SAVE)
        answer(terminal, "Saved in disk", "e")
        terminal.expect("Ctrl-S save")
        terminal.signal("TERM")
        assert terminal.wait() == 1
    assert [bricks(on_disk(disk.read_bytes(), slots)) for slots in [(0, 1), (2, 3)]] == [1, 0]
    with start(tmp_path, disk) as terminal:
        answer(terminal, "unsaved changes from last time", "y" + QUIT + "y")
        assert terminal.wait() == 0
    assert bricks(on_disk(disk.read_bytes())) == 0 and list(tmp_path.iterdir()) == [disk]


def test_the_harness_saves_and_rescues_a_world_that_was_not_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with harness.start("voxel", size=SIZE) as game:
        game.step(game.press("enter mouse@30,2 mouse@30,5 3 q ctrl-s wait*9 e") + 1)
        game.signal("HUP")
        game.step(2)
        assert (game.status, game.notes) == (1, [])
    assert [bricks(path.read_bytes()) for path in sorted(tmp_path.iterdir())] == [1, 0]


@pytest.mark.parametrize("name", ["XCPU", pytest.param("ABRT", marks=pytest.mark.system)])
def test_a_signal_to_the_harness_reaches_the_game(world, name):
    command = sys.executable, "-m", "harness", "run", "voxel", "--"
    with start(world.parent, world, command=command) as terminal:
        answer(terminal, "Press Enter", "\rq")
        terminal.expect("Ctrl-S save")
        terminal.signal(name)
        assert terminal.wait() == 1
        terminal.assert_restored()
    assert bricks(world.with_name("castle.recovery").read_bytes()) == 1
