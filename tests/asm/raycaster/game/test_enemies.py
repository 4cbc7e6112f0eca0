"""How enemies wake, find their way and attack."""

import itertools
import math
import random

import pytest

from tests.support.levels import World

INACTIVE, CHASING = range(2)


def distance(world, sprite):
    return math.dist(world.position, (sprite.x, sprite.y))


def ticks_until_hurt(world, most):
    while world["player_health"] == 100 and world["tick_count"] < most:
        world.tick()
    return world["tick_count"] if world["player_health"] < 100 else None


def test_enemies_wake_at_the_sight_of_the_player_within_sixteen_cells():
    world = World(">" + "." * 15 + "EE", "#" * 18, "E")
    world.tick(8)
    assert [enemy.state for enemy in world.sprites] == [CHASING, INACTIVE, INACTIVE]


@pytest.mark.parametrize(("gap", "state"), [(".", CHASING), ("O", CHASING), ("+", INACTIVE)])
def test_a_shot_is_heard_round_a_corner_but_not_through_a_door(gap, state):
    world = World("<..", f"##{gap}", "E..", strict=False)
    world.tick(16)
    assert world.enemies[0].state == INACTIVE
    world.tick(shoot=1)
    assert world.enemies[0].state == state


def test_a_shot_is_heard_for_twelve_steps():
    world = World("<....", "####.", ".....", ".####", "EE", strict=False)
    world.tick(shoot=1)
    assert [enemy.state for enemy in world.enemies] == [CHASING, INACTIVE]


@pytest.mark.parametrize(
    "rows",
    [
        ["...", "EI<", "..."],
        ["E#<", ".#.", ".#.", "..."],
        ["E+<"],
        ["OOO.", "JEO<", ".OO.", "...."],
    ],
    ids=["a pillar", "a wall", "a door", "barrels"],
)
def test_an_enemy_finds_its_way_past(rows):
    world = World(*rows, strict=False)
    for enemy in world.enemies:
        enemy.state = CHASING
    assert ticks_until_hurt(world, 600)


@pytest.mark.parametrize("blocker", "#OIL?")
def test_what_stops_an_enemy(blocker):
    world = World(f"E{blocker}<", strict=False)
    world.sprites[0].state = CHASING
    world.tick(70)
    assert world.sprites[0].x <= 512 - 48


def test_a_crowd_gets_through_one_door():
    world = World("EEE.#.", "EEE.+.", "EEE.#<", strict=False)
    world["player_health"] = 1 << 20
    for enemy in world.enemies:
        enemy.state = CHASING
    while world.enemies and world["tick_count"] < 1800:
        world.tick(20)
        for enemy in world.enemies:
            if distance(world, enemy) < 200:
                enemy.type = world["SPRITE_CORPSE"]
    assert not world.enemies


def test_twenty_enemies_are_too_many_for_one_who_stands_and_fires():
    far = "." * 8 + "EEEE"
    world = World("." * 12, far, far, ">" + far[1:], far, far, "." * 12, strict=False)
    while not (world["game_over_flag"] or world["victory_flag"]):
        world.tick(30, shoot=1)
    assert world["game_over_flag"]


def test_a_jackal_comes_over_twice_as_fast():
    grunt, jackal = (ticks_until_hurt(World(f">.....{e}", strict=False), 600) for e in "EJ")
    assert jackal < grunt / 2


@pytest.mark.parametrize(("difficulty", "damage"), [(-1, 5), (0, 10), (1, 15)])
def test_an_enemy_strikes_every_32_ticks_until_the_game_is_over(difficulty, damage):
    world, blows = World(">E", difficulty=difficulty, strict=False), []
    while not world["game_over_flag"]:
        health = world["player_health"]
        world.tick()
        if world["player_health"] != health:
            assert (world["player_health"], world["hurt_timer"]) == (max(0, health - damage), 8)
            blows.append(world["tick_count"])
    assert {after - before for before, after in itertools.pairwise(blows)} == {32}
    assert (world["hurt_x"], world["hurt_y"]) == (world.sprites[0].x, world.sprites[0].y)
    world.tick(10, turn=5, up=1, shoot=1)
    assert (world["tick_count"], world["player_angle"], world["hurt_timer"]) == (blows[-1], 0, 0)
    assert world.sprites[0].health == 100


@pytest.mark.parametrize(("corner", "health"), [("#", 100), (".", 90)])
@pytest.mark.parametrize("mirrored", [False, True])
def test_no_blow_lands_across_a_corner(corner, health, mirrored):
    world = World(">.", f"{corner}E") if mirrored else World(f">{corner}", ".E")
    order = -1 if mirrored else 1
    world.position = (463, 500)[::order]
    x, y = (530, 560)[::order]
    world.sprites[0].update({"x": x, "y": y, "state": CHASING})
    world.tick()
    assert world["player_health"] == health


@pytest.mark.parametrize(("sidestep", "health"), [(0, 86), (5, 100)])
def test_a_casters_fireball_hurts_unless_one_tap_dodges_it(sidestep, health):
    world = World(".", ">....C", ".", strict=False)
    world.tick(8 + 24)
    assert len(world.fireballs) == 1
    world.tick(30)
    world.tick(sidestep, strafe_left=1)
    world.tick(45 - sidestep)
    assert (world["player_health"], world.fireballs) == (health, [])
    assert distance(world, world.enemies[0]) > 4 * 256


def test_a_hit_may_be_marked_as_coming_from_off_the_map():
    world = World(">")
    world.position = 310, 384
    world.program.array("missiles", "Missile")[0] = {"x": 260, "y": 384, "type": 9, "step_x": 20}
    world.tick()
    assert (world["hurt_x"], world["hurt_y"]) == (280 - 16 * 20, 384)


def test_a_closed_door_stops_a_fireball():
    world = World(">+...C", strict=False)
    world.use()
    world.tick(40)
    assert world.fireballs
    world.use()
    world.tick(60)
    assert (world["player_health"], world.fireballs) == (100, [])


def test_the_boss_throws_three_at_once_and_is_never_stunned():
    world = World("........", ">......Z", "........")
    world.tick(shoot=1)
    assert (world.enemies[0].health, world.enemies[0].state) == (2400 - 34, CHASING)
    world.tick(24)
    assert sorted(each.step_y for each in world.fireballs) == [-4, 0, 4]


def test_a_hundred_enemies_never_stand_in_one_another_or_the_player():
    world = World(*["EEEEEJJJJJ"] * 5, "....>", *["EEEEEEEEEE"] * 5, strict=False)
    world["player_health"] = 1 << 20
    chance, closest = random.Random(1), 256
    for _ in range(10):
        world.tick(turn=chance.randrange(360))
        world.tick(5, up=1)
        bodies = [world.position, *((enemy.x, enemy.y) for enemy in world.sprites)]
        closest = min(closest, *itertools.starmap(math.dist, itertools.combinations(bodies, 2)))
    assert 128 <= closest < 132
