"""Turning, walking, doors and keys."""

import math

import pytest

from tests.support.levels import World, centre


@pytest.mark.parametrize(("start", "angle"), [(">", 0), ("v", 90), ("<", 180), ("^", 270)])
def test_the_start_gives_the_place_and_the_angle(start, angle):
    world = World("..", f".{start}")
    assert (*world.position, world["player_angle"]) == (centre(2), centre(2), angle)


def test_the_angle_wraps_both_ways():
    world = World(">")
    for turn, angle in (-5, 355), (4, 359), (1, 0), (725, 5), (-730, 355):
        world.tick(turn=turn)
        assert world["player_angle"] == angle


def test_a_step_is_rounded_alike_in_all_directions():
    world, steps = World(">"), []
    for angle in range(360):
        world.position, world["player_angle"] = (384, 384), angle
        world.tick(up=1)
        steps.append([axis - 384 for axis in world.position])
        exact = 16 * math.cos(math.radians(angle)), 16 * math.sin(math.radians(angle))
        assert steps[-1] == pytest.approx(exact, abs=0.51)
    assert steps[90:] + steps[:90] == [[-y, x] for x, y in steps]


@pytest.mark.parametrize(
    ("keys", "step"),
    [
        ("down", (0, 16)),
        ("strafe_left", (-16, 0)),
        ("strafe_right", (16, 0)),
        ("up strafe_left", (-11, -11)),
        ("up strafe_right", (11, -11)),
        ("down strafe_left", (-11, 11)),
        ("down strafe_right", (11, 11)),
        ("up down strafe_left strafe_right", (0, 0)),
    ],
)
def test_strafing_is_no_faster_than_walking(keys, step):
    world = World("^")
    world.tick(**dict.fromkeys(keys.split(), 1))
    assert world.position == (384 + step[0], 384 + step[1])


@pytest.mark.parametrize("blocker", "#BMW+OI")
def test_what_blocks_the_way(blocker):
    world = World(f">{blocker}.")
    world.tick(20, up=1)
    assert world.position == (512 - 64, 384)


@pytest.mark.parametrize(("angle", "corner"), [(45, (461, 461)), (225, (307, 307))])
def test_one_keeps_a_distance_from_every_wall(angle, corner):
    world = World(">")
    world.tick(turn=angle)
    world.tick(20, up=1)
    assert world.position == corner


def test_one_slides_along_a_wall():
    world = World(">....")
    world.tick(turn=45)
    world.tick(30, up=1)
    assert world.position == (384 + 30 * 11, 461)


def test_is_passable():
    world = World(">+O")
    cells = {32: 0, 33: 1, 34: 0, 35: 1, 1023: 0, 1024: 0, -1: 0}
    assert {cell: world.program.call("is_passable", rax=cell).rax for cell in cells} == cells
    world.use()
    assert world.program.call("is_passable", rax=34).rax == 1


def test_a_door_opens_at_once_and_its_panel_follows():
    world = World(">+.")
    for state, slides in (True, range(2, 17, 2)), (False, range(14, -1, -2)):
        world.use()
        assert world.is_open(2, 1) == state
        for slide in [*slides, slides[-1]]:
            world.tick()
            assert world["door_slide"][34] == slide


@pytest.mark.parametrize(("x", "opens"), [(384, True), (383, False)])
def test_a_door_is_reached_from_a_cell_and_a_half(x, opens):
    world = World(">.+")
    world.position = x, 384
    world.use()
    assert world.is_open(3, 1) == opens


def test_no_door_is_reached_through_a_wall_or_behind():
    world = World("+>#+")
    world.position = centre(2) + 64, 384
    world.use()
    assert not any(world["door_state"])


def test_from_a_doorway_one_opens_the_next_door():
    world = World(">++")
    world.use()
    world.tick(16, up=1)
    world.use()
    assert world.is_open(2, 1)
    assert world.is_open(3, 1)


@pytest.mark.parametrize(("x", "closes"), [(463, True), (464, False)])
def test_a_door_does_not_close_on_the_player(x, closes):
    world = World(">+.")
    world.use()
    world.position = x, 384
    world.use()
    assert world.is_open(2, 1) != closes


@pytest.mark.parametrize(("x", "closes"), [(816, True), (815, False)])
def test_a_door_does_not_close_on_an_enemy(x, closes):
    world = World(">+EK")
    world.use()
    world.sprites[0].x = x
    world.use()
    assert world.is_open(2, 1) != closes


def test_a_key_is_picked_up_once_from_three_quarters_of_a_cell():
    world = World(">.K.K")
    world.tick(19, up=1)
    assert world["keys_held"] == 0
    world.tick(up=1)
    assert world["keys_held"] == 1
    world.tick(5)
    assert (world["keys_held"], world["keys_total"], world["victory_flag"]) == (1, 2, 0)
    assert [key.type for key in world.sprites] == [world["SPRITE_NONE"], world["SPRITE_KEY"]]
