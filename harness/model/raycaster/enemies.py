"""What enemies and their fireballs do in a tick."""

from __future__ import annotations

from harness.model.raycaster.bodies import is_within, manhattan, slide, step_along, veer
from harness.model.raycaster.level import neighbours
from harness.model.raycaster.paths import line_is_clear, steps_to_player
from harness.model.raycaster.world import (
    BREEDS,
    CELL,
    Difficulty,
    Missile,
    Sprite,
    State,
    Type,
    World,
    cell_at,
    middle,
)

REACH, SIGHT = 192, 16 * CELL  # Manhattan distances
GLANCE_TICKS = 8  # a sleeping enemy looks for the player this often
DOOR_TICKS = 32  # an enemy at a closed door opens it this often
DETOUR_TICKS = 8  # how long a blocked enemy backs off
DETOUR_SIDE_TICKS = 64  # detours change sides this often
WIND_UP_TICKS = 24  # the warning before a throw
FIREBALL_SPEED, FIREBALL_RADIUS, FIREBALL_DAMAGE = 20, 64, 14
FAN = (0, 1, -1)  # how far each fireball of a throw veers, in quarters
MARK_STEPS = 16  # the arrow for a hit points this many steps back along the fireball's path


def is_round_corner(world: World, enemy: Sprite) -> bool:
    """Whether the corner of a wall or of a closed door keeps the enemy from striking."""
    corners = cell_at(enemy.x, world.player.y), cell_at(world.player.x, enemy.y)
    return not all(map(world.is_passable, corners))


def sees_player(world: World, enemy: Sprite, *, on_foot: bool = False) -> bool:
    return manhattan(enemy, world.player) <= SIGHT and line_is_clear(
        world, enemy, world.player, on_foot=on_foot
    )


def update_enemies(world: World) -> None:
    for number, sprite in enumerate(world.sprites):
        if sprite.type is Type.ENEMY:
            _act(world, sprite, number)


def _act(world: World, enemy: Sprite, number: int) -> None:
    """One enemy's tick. `number` is its index among the sprites, which staggers the enemies."""
    breed = BREEDS[enemy.kind]
    enemy.attack_timer = max(0, enemy.attack_timer - 1)
    if enemy.state is State.HURT:
        enemy.stun_timer -= 1
        if not enemy.stun_timer:
            enemy.state = State.CHASING
        return
    if enemy.state is State.INACTIVE:
        is_looking = (world.tick_count + number) % GLANCE_TICKS == 0
        if not (is_looking and sees_player(world, enemy)):
            return
        enemy.state = State.CHASING
    if manhattan(enemy, world.player) <= REACH and not is_round_corner(world, enemy):
        if not enemy.attack_timer:
            enemy.attack_timer = breed.attack_ticks
            world.hurt_player(breed.damage, enemy.x, enemy.y)
    elif not stands_to_throw(world, enemy):
        _chase(world, enemy, number)


def stands_to_throw(world: World, enemy: Sprite) -> bool:
    """Wind up, throw, or keep a distance. False if the enemy is to walk instead."""
    breed, player = BREEDS[enemy.kind], world.player
    if not breed.fireballs:
        return False
    if enemy.attack_timer == breed.throw_ticks:
        for quarters in FAN[: breed.fireballs]:
            dx, dy = veer(player.x - enemy.x, player.y - enemy.y, quarters)
            step_x, step_y = step_along(dx, dy, FIREBALL_SPEED + 4 * world.difficulty)
            _launch(world, Missile(enemy.x, enemy.y, Type.FIREBALL, step_x, step_y))
    if enemy.attack_timer >= breed.throw_ticks:
        return True
    if not sees_player(world, enemy):
        return False
    if not enemy.attack_timer:
        enemy.attack_timer = breed.throw_ticks + WIND_UP_TICKS
        return True
    return manhattan(enemy, player) <= breed.keeps_off


def _launch(world: World, fireball: Missile) -> None:
    """Put a fireball in the first free slot, if there is one."""
    for slot, missile in enumerate(world.missiles):
        if missile.type is Type.NONE:
            world.missiles[slot] = fireball
            return


def next_cell(world: World, cell: int) -> int | None:
    """The first neighbour that is a step nearer the player, or None if there is no path."""
    steps = steps_to_player(world)
    nearer = steps.get(cell, 0) - 1
    return next((near for near in neighbours(cell) if steps.get(near) == nearer), None)


def _chase(world: World, enemy: Sprite, number: int) -> None:
    """Step toward the player: on a curve if the line is clear, or else along the shortest path."""
    breed, player = BREEDS[enemy.kind], world.player
    dx, dy = player.x - enemy.x, player.y - enemy.y
    if sees_player(world, enemy, on_foot=True):
        dx, dy = veer(dx, dy, -breed.swerve if number % 2 else breed.swerve)
    elif (cell := next_cell(world, cell_at(enemy.x, enemy.y))) is not None:
        if not world.is_passable(cell):
            world.doors[cell].open = world.tick_count % DOOR_TICKS == 0
            return
        x, y = middle(cell)
        dx, dy = x - enemy.x, y - enemy.y

    # An enemy that is blocked backs off to one side for a few ticks, which clears a jam.
    on_detour = enemy.detour_timer > 0
    if on_detour:
        enemy.detour_timer -= 1
        to_the_right = (world.tick_count // DETOUR_SIDE_TICKS + number) % 2 == 1
        dx, dy = veer(-dx, -dy, 4 if to_the_right else -4)
    speed = breed.speed + 1 if world.difficulty is Difficulty.HARD else breed.speed
    x, y = enemy.x, enemy.y
    slide(world, enemy, *step_along(dx, dy, speed))
    distance_moved = abs(enemy.x - x) + abs(enemy.y - y)
    if not on_detour and 2 * distance_moved < speed:
        enemy.detour_timer = DETOUR_TICKS


def update_missiles(world: World) -> None:
    for missile in world.missiles:
        if missile.type is Type.NONE:
            continue
        missile.x += missile.step_x
        missile.y += missile.step_y
        if not world.is_passable(cell_at(missile.x, missile.y)):
            missile.type = Type.NONE
        elif is_within(missile, world.player, FIREBALL_RADIUS):
            missile.type = Type.NONE
            world.hurt_player(
                FIREBALL_DAMAGE,
                missile.x - MARK_STEPS * missile.step_x,
                missile.y - MARK_STEPS * missile.step_y,
            )
