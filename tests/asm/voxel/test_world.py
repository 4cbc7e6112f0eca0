"""The blocks, the landscapes and the palette."""

import math
import struct

import pytest

import harness
from harness.check.voxel import get_player
from harness.model.voxel.state import read_art
from harness.model.voxel.world import SIZE, Block, World


def test_the_flat_world(voxel):
    voxel.call("start_flat")
    assert voxel.read("world") == World().blocks
    assert [part / 65536 for part in get_player(voxel).eye] == pytest.approx([16, 17.8, 16], 1e-5)


@pytest.mark.parametrize("cell", [(-1, 0, 0), (32, 0, 0), (0, -1, 0), (0, 32, 0), (0, 0, 32)])
def test_outside_the_world_is_air_that_cannot_be_changed(voxel, cell):
    voxel.call("init_world")
    cell = [harness.i32(part) for part in cell]
    voxel.call("set_block", *cell, Block.STONE)
    assert voxel.call("get_block", *cell).eax == Block.AIR
    assert voxel.read("world") == World().blocks


def test_every_landscape_is_new_and_has_hills_trees_and_room_to_stand(voxel):
    seen = set()
    for _ in range(25):
        voxel.call("start_landscape")
        player = get_player(voxel)
        world = player.world
        seen.add(bytes(world.blocks))
        assert not player.blocked()
        assert player.move(1, -1), "the player is in the air"

        soil = (Block.DIRT, Block.STONE, Block.SAND)
        heights = [sum(b in soil for b in world.blocks[at :: SIZE**2]) for at in range(SIZE**2)]
        assert max(heights) - min(heights) >= 3
        assert world.blocks.count(Block.LOG) >= 8
        assert world.blocks.count(Block.LEAVES) > world.blocks.count(Block.LOG)
        for above, below in zip(world.blocks[SIZE**2 :], world.blocks, strict=False):
            assert below != Block.AIR or above in (Block.AIR, Block.LEAVES), "something floats"
    assert len(seen) == 25


def test_the_palette_serves_every_wanted_colour(voxel):
    art = read_art(voxel.read)
    assert len({art.rgb(colour) for colour in range(256)}) == 256
    errors = [
        math.dist(wanted.colour.to_bytes(3, "big"), art.rgb(colour))
        for wanted, colour in zip(voxel.array("wanted", "Wanted"), art.colour_map, strict=True)
    ]
    assert max(errors) < 32
    assert sum(errors) / len(errors) < 10


@pytest.mark.parametrize("depth", ["COLOURS_TRUE", "COLOURS_256", "COLOURS_16"])
def test_grass_is_green_and_darker_in_shadow_at_each_depth(voxel, depth):
    voxel["colour_depth"] = voxel[depth]
    voxel.call("palette_choose")
    art = read_art(voxel.read)
    for haze in range(8):
        lit, shaded = (art.rgb(art.block_colour(shade, haze)) for shade in (12, 8))
        assert lit[1] > shaded[1] > max(shaded[0], shaded[2])


def test_a_palette_is_fitted_in_strict_mode(voxel):
    colours = [0x102030, 0xFF0000, 0x112030]
    wanted = bytearray(b"".join(struct.pack("<IIHH", colour, 0, 1, 0) for colour in colours))
    palette = bytearray(4 * 256)
    voxel.call("palette_fit", palette, 1, wanted, len(colours), strict=True)
    entries = struct.unpack("<256I", palette)
    assert [entries[entry] for *_, entry in struct.iter_unpack("<IIHH", wanted)] == colours
