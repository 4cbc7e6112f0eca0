"""The pistol, the lights, and how a level ends."""

import math

import pytest

from tests.support.levels import World, centre

INACTIVE, CHASING, HURT, DEAD = range(4)


def test_health_stops_at_zero():
    world = World("E>E")
    world["player_health"] = 10
    world.tick(30)
    assert (world["player_health"], world["game_over_flag"]) == (0, 1)


def test_the_living_block_the_way_and_the_dead_do_not():
    world = World(">E.#K")
    world.tick(20, up=1)
    assert 128 <= math.dist(world.position, (world.sprites[0].x, world.sprites[0].y)) < 144
    world.tick(60, up=1, shoot=1)
    assert world["player_x"] > centre(3)


def test_three_shots_eight_ticks_apart_kill():
    world = World(">....EK")
    enemy, healths = world.sprites[0], []
    for _ in range(26):
        world.tick(shoot=1)
        healths.append(enemy.health)
    assert healths == [66] * 8 + [32] * 8 + [0] * 10
    assert (enemy.state, enemy.type, enemy.x) == (DEAD, world["SPRITE_CORPSE"], centre(6))
    assert (world["enemies_dead"], world["enemies_total"], world["victory_flag"]) == (1, 1, 0)


def test_a_hit_stuns_for_ten_ticks():
    world = World(">....E")
    enemy = world.sprites[0]
    world.tick(shoot=1)
    world.tick(8)
    assert enemy.state == HURT
    world.tick()
    assert (enemy.state, enemy.x) == (CHASING, centre(6))
    world.tick()
    assert enemy.x == centre(6) - 4


@pytest.mark.parametrize(
    ("row", "healths"),
    [
        ("E>.E.E", [100, 66, 100]),
        ("E.E.<E", [100, 66, 100]),
        (">#E", [100]),
        (">+E", [100]),
        (">IE", [66]),
        (">OE", [100]),
    ],
)
def test_a_shot_hits_the_nearest_enemy_before_a_wall(row, healths):
    world = World(row)
    world.tick(shoot=1)
    assert [each.health for each in world.sprites if each.type == world["SPRITE_ENEMY"]] == healths


@pytest.mark.parametrize(("aside", "health"), [(63, 66), (-63, 66), (64, 100), (-64, 100)])
def test_a_shot_is_half_a_cell_wide(aside, health):
    world = World("v", ".", "E")
    world.sprites[0].x += aside
    world.tick(shoot=1)
    assert world.sprites[0].health == health


def test_a_shot_passes_an_open_door():
    world = World(">+E")
    world.use()
    world.tick(shoot=1)
    assert world.sprites[0].health == 66


def test_lights():
    world = World(">*!")
    flash, white, red = lights = world.program.array("lights", "Light", world["light_count"])
    assert [math.sqrt(light.radius_squared) / 256 for light in lights] == [5.5, 5, 4]
    assert [(light.x, light.y) for light in lights] == [(centre(x), 384) for x in (1, 2, 3)]
    seen = []
    for tick in range(40):
        seen.append((flash.intensity, white.intensity, red.intensity))
        world.tick(up=1, shoot=tick == 2)
        assert (flash.x, flash.y) == world.position
    flashes, blinks = [0] * 3 + [10] * 4 + [0] * 33, [1] * 16 + [6] * 16 + [1] * 8
    assert seen == list(zip(flashes, [4] * 40, blinks, strict=True))


def test_a_win_takes_every_key_and_every_enemy_and_stops_the_clock():
    world = World(">K+....E")
    world.tick(8, up=1)
    assert (world["keys_held"], world["victory_flag"]) == (1, 0)
    world.use()
    world.tick(30, shoot=1)
    assert (world["victory_flag"], world["tick_count"]) == (1, 8 + 17)
    world.use()
    assert world.is_open(3, 1)


def test_a_level_with_nothing_to_do_can_be_explored():
    world = World(">.")
    world.tick(2, up=1)
    assert (world["victory_flag"], world["player_x"]) == (0, 384 + 32)


def test_beginning_again_forgets_everything():
    names = """world_map obstacle_map door_state door_slide sprites missiles lights player_x
        player_y player_angle player_health sprite_count light_count door_count tick_count
        gun_fire_timer hurt_timer keys_held keys_total enemies_dead enemies_total
        game_over_flag victory_flag key_colours notice notice_timer
        hurt_mark_timer shells has_shotgun weapon"""
    world = World("E>+K.E!O")
    fresh = {name: world.program.read(name) for name in names.split()}
    world.use()
    world.tick(20, shoot=1)
    world.tick(25, up=1)
    world.tick(turn=5, shoot=1)
    world["game_over_flag"] = world["victory_flag"] = world["hurt_timer"] = 1
    world["player_health"] = 90
    world["shells"] = world["has_shotgun"] = world["weapon"] = 1
    assert (world["keys_held"], world["enemies_dead"]) == (1, 1)
    world.program.call("init_game")
    assert {name: world.program.read(name) for name in fresh} == fresh
