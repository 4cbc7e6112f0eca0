"""The assembly equals the model, in cases beyond those of `harness check`."""

import itertools
from random import Random

import pytest

from harness.check import voxel as check
from harness.model.voxel import picture
from harness.model.voxel.heading import DEGREE
from harness.model.voxel.player import BLOCK, Player
from harness.model.voxel.state import read_art
from harness.model.voxel.world import Block, World


def assert_same_frame(voxel, player, width, height):
    check.set_player(voxel, player)
    expected = picture.draw(player, read_art(voxel.read), width, height)
    assert check.drawn(voxel, width, height) == expected


@pytest.mark.parametrize(
    "size",
    [
        pytest.param((128, 80), marks=pytest.mark.system),
        pytest.param((320, 200), marks=pytest.mark.exhaustive),
    ],
)
def test_a_whole_frame_of_a_landscape(voxel, size):
    voxel.call("start_landscape")
    player = check.get_player(voxel)
    player.yaw, player.pitch = 10 * DEGREE, -3 * DEGREE
    assert_same_frame(voxel, player, *size)


@pytest.mark.parametrize(
    ("size", "pitch"),
    [((20, 16), -90), ((21, 17), -90), ((21, 17), 0), ((1024, 16), 90), ((20, 640), 0)],
)
def test_the_extremes_of_size_and_pitch(voxel, size, pitch):
    world = World()
    world[0, 30, 31] = world[31, 16, 0] = Block.LOG
    check.set_world(voxel, world)
    corner = (BLOCK // 3, 28 * BLOCK, 32 * BLOCK - BLOCK // 3)
    assert_same_frame(voxel, Player(world, corner, 45 * DEGREE, pitch * DEGREE), *size)


def test_eyes_under_water_see_out_of_it(voxel):
    world = World()
    world[16, 17, 16] = world[16, 17, 14] = Block.WATER
    check.set_world(voxel, world)
    assert_same_frame(voxel, Player(world), 40, 30)


def test_the_boxes_after_edits_are_those_of_a_fresh_start(voxel):
    random = Random(2)
    check.make_scene(voxel, random, "landscape")
    for _ in range(12):
        cell = [random.choice([0, 31, random.randrange(32)]) for _ in range(3)]
        voxel.call("set_block", *cell, int(voxel.call("get_block", *cell).eax == Block.AIR))
        voxel.call("boxes_refresh")
    updated = voxel.read("boxes")
    voxel.call("boxes_init")
    check.set_world(voxel, World(voxel.read("world")))
    assert voxel.read("boxes") == updated


@pytest.mark.parametrize(
    "height", [17, 31, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(18, 31))]
)
def test_a_pillar_s_shadow_is_whole(voxel, height):
    """Faces in the open skip their shadow rays, and this shadow lies at the rim of that."""
    world = World()
    drift = (height - 16) // 3
    for y in range(16, height + 1):
        world[16 + drift, y, 16 + drift] = Block.STONE
    check.set_world(voxel, world)
    eye = (15 * BLOCK, 19 * BLOCK, 15 * BLOCK)
    assert_same_frame(voxel, Player(world, eye, pitch=-90 * DEGREE), 72, 72)


def test_a_lamp_lights_a_room_and_the_sun_comes_in_by_the_glass(voxel):
    world = World()
    for x, y, z in itertools.product(range(12, 20), range(16, 21), range(9, 19)):
        if x in (12, 19) or y == 20 or z in (9, 18):
            world[x, y, z] = Block.GLASS if x > 16 else Block.BRICK
    pictures = []
    for block in Block.STONE, Block.LAMP:
        world[13, 16, 11] = block
        check.set_world(voxel, world)
        assert_same_frame(voxel, Player(world, pitch=-20 * DEGREE), 60, 40)
        pictures.append(check.drawn(voxel, 60, 40))

    art = read_art(voxel.read)
    dark, lit = ([sum(art.rgb(row[4])) for row in frame[:32]] for frame in pictures)
    assert sum(lit) > 1.2 * sum(dark)
