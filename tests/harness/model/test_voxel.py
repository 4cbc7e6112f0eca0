"""The model of VOXEL, held to floating-point geometry and to the figures of the design."""

import itertools
import math
import random

import pytest

from harness.model.voxel import light
from harness.model.voxel.heading import DEGREE, HEADING_ONE, heading
from harness.model.voxel.picture import View
from harness.model.voxel.player import BLOCK, EYE_HEIGHT, Player
from harness.model.voxel.tracer import UNIT, off_the_edges, trace
from harness.model.voxel.world import SIZE, Block, World, X, Y, Z

ANGLE_ERROR = 0.1  # degrees, between a pixel's ray and the true one: a third of a pixel
POINT_ERROR = 1 / UNIT  # blocks, along each axis


def scattered(rng, count=60):
    cells = {tuple(rng.randrange(10, 22) for _ in range(3)) for _ in range(count)}
    world = World(bytes(SIZE**3))
    for cell in cells:
        world[cell] = Block.STONE
    return world, cells


def first_cube(cells, start, direction):
    """(time, cell, axis) of the nearest cube that a ray enters, by slabs; no grid is walked."""
    hits = []
    for cell in cells:
        slabs = [
            sorted(((low - p) / d, (low + 1 - p) / d))
            for low, p, d in zip(cell, start, direction, strict=True)
        ]
        entry, axis = max((slab[0], axis) for axis, slab in enumerate(slabs))
        if 0 < entry < min(slab[1] for slab in slabs):
            hits.append((entry, cell, axis))
    return min(hits, default=None)


def test_a_ray_meets_the_nearest_cube():
    rng = random.Random(1)
    world, cells = scattered(rng)
    hits = 0
    for _ in range(1000):
        start = tuple(rng.randrange(8 * UNIT, 24 * UNIT) for _ in range(3))
        direction = tuple(rng.randrange(-UNIT, UNIT) for _ in range(3))
        hit = trace(world, start, direction)
        start, direction = ([n / UNIT for n in v] for v in off_the_edges(start, direction))
        true = first_cube(cells, start, direction)
        assert (hit is None) == (true is None)
        if hit:
            hits += 1
            time, cell, axis = true
            assert (hit.cell, hit.axis) == (cell, axis)
            assert hit.side == -math.copysign(1, direction[axis])
            assert hit.depth / 256 == pytest.approx(time, abs=1 / 256)
            point = [p + time * d for p, d in zip(start, direction, strict=True)]
            assert [n / UNIT for n in hit.point] == pytest.approx(point, abs=POINT_ERROR)
    assert hits > 80


def test_no_ray_slips_between_blocks_that_share_an_edge():
    world = World(bytes(SIZE**3))
    world[6, 5, 5] = world[5, 6, 5] = Block.STONE
    middle = 5 * UNIT + UNIT // 2
    assert trace(world, (middle, middle, middle), (UNIT, UNIT, 0))


def test_each_pixel_looks_the_true_way():
    rng = random.Random(2)
    for _ in range(2000):
        yaw, pitch = rng.randrange(360 * DEGREE), rng.randint(-90 * DEGREE, 90 * DEGREE)
        column, row = rng.randrange(320), rng.randrange(200)
        view = View(Player(World(b"\0"), yaw=yaw, pitch=pitch), None, 320, 200)
        ours = [part * UNIT // HEADING_ONE | 1 for part in view.direction(column, row)]

        x, y, z = (column - 160) / 160, (100 - row) / 160, -1
        up, around = math.radians(pitch / DEGREE), math.radians(yaw / DEGREE)
        y, z = y * math.cos(up) - z * math.sin(up), y * math.sin(up) + z * math.cos(up)
        x, z = (
            x * math.cos(around) - z * math.sin(around),
            x * math.sin(around) + z * math.cos(around),
        )
        cosine = sum(a * b for a, b in zip(ours, (x, y, z), strict=True))
        cosine /= math.hypot(*ours) * math.hypot(x, y, z)
        assert math.degrees(math.acos(min(cosine, 1))) < ANGLE_ERROR


def test_the_heading_at_rest():
    one = HEADING_ONE
    assert heading(0, 0) == ((0, 0, -one), (one, 0, 0), (0, one, 0))


def test_a_shadow_is_where_the_sun_is_hidden():
    world = World()
    cells = [(16, 16, 16), (17, 19, 17)]
    for cell in cells:
        world[cell] = Block.STONE
    shaded = 0
    for x, z, u, v in itertools.product((15, 16, 17), (15, 17), range(16), range(16)):
        start = (x + (u + 0.5) / 16, 16.0005, z + (v + 0.51) / 16)
        hidden = first_cube(cells, start, (1, 3, 1)) is not None
        assert light.in_sun(world, light.Texel((x, 15, z), Y, 1, u, v)) != hidden
        shaded += hidden
    assert shaded > 16 * 16 / 3  # the block on the ground alone shades more


def test_open_grass_has_no_dark_texels():
    world = World()
    for x, u, v in itertools.product((0, 13, 31), range(16), range(16)):
        texel = light.Texel((x, 15, x), Y, 1, u, v)
        assert light.in_sun(world, texel)
        assert light.surroundings(world, {}, texel) == (0, 0)


def run(player, keys, ticks):
    """The eyes' place in blocks after each tick."""
    path = []
    for _ in range(ticks):
        player.tick(keys.split())
        path.append([part / BLOCK for part in player.eye])
    return path


@pytest.mark.parametrize("keys", ["w", "s", "a", "w d", "s a"])
@pytest.mark.parametrize("degrees", [0, 33, 225])
def test_walking_is_three_blocks_a_second_in_every_direction(keys, degrees):
    end = run(Player(World(), yaw=degrees * DEGREE), keys, 60)[-1]
    assert math.dist(end, (16, 17.8, 16)) == pytest.approx(3, abs=0.005)


def test_looking_is_1_2_radians_a_second_and_stops_at_the_vertical():
    player = Player(World())
    run(player, "right up", 60)
    assert math.radians(player.yaw / DEGREE) == pytest.approx(1.2, abs=0.002)
    run(player, "up", 60)
    assert player.pitch == 90 * DEGREE


def test_a_jump_follows_its_parabola_however_long_the_key_is_held():
    heights = [y - 17.8 for _, y, _ in run(Player(World()), "space", 200)]
    for tick, height in enumerate(heights[:48], start=1):
        assert height == pytest.approx(8 * tick / 60 - 10 * (tick / 60) ** 2, abs=0.002)
    assert max(heights) == pytest.approx(1.6, abs=0.002)


def test_the_world_has_walls_a_floor_and_a_ceiling():
    player = Player(World())
    assert run(player, "w d", 600)[-1] == pytest.approx([31.7, 17.8, 0.3], abs=0.001)
    player.world = World(bytes(SIZE**3))
    assert run(player, "", 200)[-1][Y] == pytest.approx(1.8, abs=0.001)
    player.flying = True
    assert run(player, "space", 400)[-1][Y] == pytest.approx(31.9, abs=0.001)


def test_a_wall_is_slid_along_and_a_step_is_jumped():
    player = Player(World(), yaw=30 * DEGREE)
    for x in range(SIZE):
        player.world[x, 16, 14] = Block.BRICK
    end = run(player, "w", 60)[-1]
    assert (end[X], end[Z]) == pytest.approx((17.5, 15.3), abs=0.005)
    run(player, "w space", 20)
    run(player, "", 60)
    assert player.eye[Y] == 17 * BLOCK + EYE_HEIGHT


def test_no_block_is_placed_inside_the_player():
    player = Player(World(), pitch=-90 * DEGREE)
    player.place(Block.STONE)
    assert player.world.blocks == World().blocks
    run(player, "space", 20)
    player.place(Block.STONE)
    assert player.world.blocks.count(Block.STONE) == 1
    assert not player.blocked()
