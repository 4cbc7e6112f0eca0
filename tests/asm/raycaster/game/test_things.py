"""Locks, secret walls, the exit, supplies, the shotgun and barrels."""

import pytest

from tests.support.levels import World


def notice(world):
    return world.program.read("notices").split(b"\0")[world["notice"] - 1].decode().strip()


@pytest.mark.parametrize(("lock", "colour"), [("L", "gold"), (")", "red"), ("]", "blue")])
@pytest.mark.parametrize("key", "K([")
def test_a_locked_door_opens_only_to_the_key_of_its_colour(key, lock, colour):
    world = World(f">{key}{lock}E", strict=False)
    world.tick(16, up=1)
    world.use()
    fits = "K([".index(key) == "L)]".index(lock)
    assert world.is_open(3, 1) == fits
    assert notice(world) == (f"The {colour} key." if fits else f"Needs the {colour} key.")


def test_a_secret_wall_looks_like_its_neighbour_and_opens_once_for_good():
    world = World(".B.", ">?+", ".B.")
    assert world["world_map"][2 * 32 + 2] == world["CELL_SECRET"] + 1
    for door_is_open in False, True:  # the second time, the door beyond is what is used
        world.use()
        assert (world.is_open(2, 2), world.is_open(3, 2)) == (True, door_is_open)
    assert (world["secrets_found"], world["secrets_total"]) == (1, 1)


def test_with_an_exit_only_the_exit_wins():
    world = World("$<.K#E")
    assert notice(world) == "Find the exit, and press E."
    world["keys_held"] = world["enemies_dead"] = 1
    world.tick(8, up=1)
    assert not world["victory_flag"]
    world["keys_held"] = world["enemies_dead"] = 0
    world.use()
    assert world["victory_flag"]


def test_the_exit_is_sealed_while_a_boss_lives():
    world = World("$<.Z")
    world.use()
    assert (world["victory_flag"], notice(world)) == (0, "The exit is sealed while the boss lives.")
    world.sprites[0].health = 1
    world.tick(turn=180, shoot=1)
    world.tick(turn=180)
    world.use()
    assert world["victory_flag"]


@pytest.mark.parametrize(("before", "after", "left"), [(100, 100, 1), (99, 100, 0), (10, 35, 0)])
def test_health_is_taken_only_when_it_helps(before, after, left):
    world = World(">H", strict=False)
    world["player_health"] = before
    world.tick(8, up=1)
    assert (world["player_health"], world.sprites[0].type != 0) == (after, left)


def test_shells_stop_at_thirty_and_the_rest_stay():
    world = World(">AAAAAA", strict=False)
    world.tick(100, up=1)
    assert (world["shells"], [each.type != 0 for each in world.sprites]) == (30, [0] * 5 + [1])
    world.tick(swap=1)
    assert world["weapon"] == world["WEAPON_PISTOL"]


def test_the_shotgun_is_slow_runs_out_and_gives_way_to_the_pistol():
    world = World(">/", strict=False)
    world.tick(8, up=1)
    for keys, weapon in ({}, 1), ({"swap": 1}, 0), ({"swap": 1}, 1), ({"pistol": 1}, 0):
        world.tick(**keys)
        assert world["weapon"] == weapon
    world.tick(shotgun=1)
    shells = []
    for _ in range(6):
        world.tick(28, shoot=1)
        shells.append((world["shells"], world["weapon"]))
    assert shells == [(left, 1) for left in range(5, -1, -1)]
    world.tick(shoot=1, shotgun=1)
    assert (world["shells"], world["weapon"], world["gun_fire_timer"]) == (0, 0, 8)


def test_buckshot_hits_all_in_its_cone_and_the_nearer_harder():
    world = World("..E....E.", ">.E....E#E", "." * 9)
    world["has_shotgun"] = world["weapon"] = world["shells"] = 1
    world.tick(shoot=1)
    assert [each.health for each in world.sprites] == [100, 36, 0, 36, 100]


def test_a_barrel_sets_off_the_next_and_kills_what_is_near_but_not_behind_a_wall():
    world = World("....E", "....#", ">...OO..E", ".....E")
    for enemy in world.enemies:
        enemy.update({"state": world["ENEMY_HURT"], "stun_timer": 255})  # so that they stay put
    world.sprites[0].y += 100
    world.tick(shoot=1)
    world.tick(6)
    assert world.program.array("lights", "Light")[0].x == world.sprites[1].x
    world.tick(30)
    alive, wreck, dead = (world[f"SPRITE_{each}"] for each in ("ENEMY", "WRECK", "CORPSE"))
    assert [each.type for each in world.sprites] == [alive, wreck, wreck, alive, dead]
    assert world["player_health"] == 100


def test_a_blast_hurts_the_player_and_its_wreck_stops_feet_but_not_shots():
    world = World(">O..E", strict=False)
    world.tick(shoot=1)
    world.tick(30, up=1)
    assert (world["player_health"], world["player_x"]) == (70, 512 - 64)
    world.enemies[0].y = world["player_y"]
    world.tick(shoot=1)
    assert world.enemies[0].health == 66
