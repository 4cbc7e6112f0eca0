"""The DDA, against geometry in floating point."""

import math
import random

import pytest


def first_wall(cells, x, y, dx, dy):
    """(distance, cell), by meeting the ray with every solid cell's box."""
    hits = []
    for index, cell in enumerate(cells):
        if cell:
            near, far = 0, math.inf
            for low, start, step in ((index % 32, x, dx), (index // 32, y, dy)):
                ends = sorted((edge - start) / (step or 1e-12) for edge in (low, low + 1))
                near, far = max(near, ends[0]), min(far, ends[1])
            if near < far:
                hits.append((near, cell))
    return min(hits)


def test_rays_end_where_geometry_says(program):
    chance = random.Random(1)
    cells = program["world_map"]
    floor = [index for index, cell in enumerate(cells) if not cell]
    for _ in range(100):
        row, column = divmod(chance.choice(floor), 32)
        x, y = column * 256 + chance.randrange(1, 256), row * 256 + chance.randrange(1, 256)
        angle = chance.choice([0, 90, 180, 270, *chance.sample(range(360), 12)])
        program["player_x"], program["player_y"] = x, y
        dx, dy = (round(1024 * f(math.radians(angle))) / 1024 for f in (math.cos, math.sin))
        distance, cell = first_wall(cells, x / 256, y / 256, dx, dy)
        hit = program.call("cast_ray", angle)
        assert hit.rax / 1024 == pytest.approx(distance, rel=0.002, abs=0.002)
        assert hit.rdx == cell
        across = (x / 256 + distance * dx, y / 256 + distance * dy)[hit.rcx]
        assert across == pytest.approx(round(across))


def room(program, **cells):
    """Put the player in the middle of cell (8, 8), with these cells to each side."""
    world = bytearray(1024)
    for name, step in {"east": 1, "south": 32, "west": -1, "north": -32}.items():
        world[8 * 33 + step] = cells.get(name, 1)
    program["world_map"] = world
    program["player_x"] = program["player_y"] = 8 * 256 + 128


@pytest.mark.parametrize("facing", [(1024, 0), (0, 1024), (-1024, 0), (0, -1024)])
def test_u_runs_from_left_to_right_on_every_face(program, facing):
    room(program)
    dx, dy = facing
    found = [program.call("ray_trace", dx - dy * k // 8, dy + dx * k // 8, 0).rsi for k in (-6, 6)]
    assert found == pytest.approx([32, 224], abs=1)


def test_shots_follow_the_state_of_a_door_and_the_picture_its_leaves(program):
    room(program, east=program["CELL_DOOR"])
    door = 8 * 33 + 1
    program.array("world_map", "u8")[door + 1] = program["CELL_WOOD"]

    def seen(dy):
        hit = program.call("ray_trace", 1024, dy, program["DOORS_AS_SEEN"])
        return hit.rsi if hit.rdx == program["CELL_DOOR"] else None

    assert program.call("cast_ray", 0).rax == 512
    program.array("door_state", "u8")[door] = program["DOOR_OPEN"]
    assert program.call("cast_ray", 0).rax == 1536
    assert [seen(dy) for dy in (-768, -256, 256, 768)] == [32, 96, 160, 224]
    program.array("door_slide", "u8")[door] = program["DOOR_TRAVEL"] // 2
    assert [seen(dy) for dy in (-768, -256, 256, 768)] == [96, None, None, 160]
    program.array("door_slide", "u8")[door] = program["DOOR_TRAVEL"]
    assert {seen(dy) for dy in range(-1000, 1000, 50)} == {None}


@pytest.mark.parametrize("filling", ["CELL_FLOOR", "CELL_DOOR"])
@pytest.mark.parametrize("angle", [0, 90, 225])
def test_a_ray_that_meets_nothing_stops_inside_the_map(program, filling, angle):
    program["world_map"] = [program[filling]] * 1024
    program["door_state"] = [program["DOOR_OPEN"]] * 1024
    hit = program.call("cast_ray", angle, strict=True)
    assert hit.rdx == program["CELL_FLOOR"]
    assert 40 < hit.rax / 1024 < 64


def test_the_distance_is_at_least_one(program):
    room(program)
    program["player_x"] = 8 * 256
    assert program.call("cast_ray", 180).rax == 1
