"""Undo and redo."""

from random import Random

from harness.check.voxel import get_player, set_player
from harness.model.voxel.player import BLOCK
from harness.model.voxel.world import SIZE, Block


def edit(voxel, cell, block):
    voxel.call("edit_block", b"".join(part.to_bytes(4, "little") for part in cell), block)


def begin(voxel):
    voxel.call("start_flat")
    voxel.call("history_clear")


def test_any_mix_of_edits_new_worlds_undo_and_redo_follows_a_list_of_worlds(voxel):
    begin(voxel)
    random, worlds, now = Random(1), [voxel.read("world")], 0
    for step in range(120):
        action = random.choice("eeuuy") if step % 50 != 20 else "g"
        if action == "u":
            voxel.call("play_key", ord("u"))
            now = max(now - 1, 0)
        elif action == "y":
            voxel.call("play_key", ord("y"))
            now = min(now + 1, len(worlds) - 1)
        else:
            if action == "g":
                voxel.call("start_landscape")
            else:
                edit(voxel, (random.randrange(8), random.randrange(SIZE), 0), Block.LAMP)
            if voxel.read("world") != worlds[now]:
                now += 1
                worlds[now:] = [voxel.read("world")]
        assert voxel.read("world") == worlds[now]
        assert not get_player(voxel).blocked()


def test_when_it_is_full_the_oldest_steps_are_forgotten_whole(voxel):
    begin(voxel)
    below_the_player = 16 * SIZE**2
    worlds = [bytes([block]) * below_the_player + bytes(below_the_player) for block in range(2, 8)]
    for world in worlds:
        voxel.call("history_begin")
        voxel.write("world", world)
        voxel.call("history_commit")
    for world in reversed(worlds[1:-1]):  # four steps of half a world fill it
        voxel.call("history_undo")
        assert voxel.read("world") == world
    voxel.call("history_undo")
    assert voxel.read("world") == worlds[1]
    assert voxel.string("notice") == "Nothing to undo"


def test_undoing_lifts_the_player_out_of_a_block_or_says_that_there_is_no_room(voxel):
    begin(voxel)
    for y in range(16, SIZE):
        voxel.call("set_block", 3, y, 3, Block.STONE)
    edit(voxel, (3, 16, 3), Block.AIR)
    edit(voxel, (3, 17, 3), Block.AIR)
    player = get_player(voxel)
    height = player.eye[1]
    player.eye = (7 * BLOCK // 2, height, 7 * BLOCK // 2)
    set_player(voxel, player)
    voxel.call("history_undo")
    assert voxel.string("notice").startswith("No room")
    assert voxel.read("world") == player.world.blocks and get_player(voxel).eye == player.eye

    for y in range(18, SIZE):
        voxel.call("set_block", 3, y, 3, Block.AIR)
    voxel.call("history_undo")
    assert get_player(voxel).eye[1] == height + 2 * BLOCK
