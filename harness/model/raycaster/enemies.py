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

REACH, SIGHT = 192, 16 * CELL  # Manhattan
GLANCE_TICKS, DOOR_TICKS, DETOUR_TICKS, WIND_UP_TICKS = 8, 32, 8, 24
FIREBALL_SPEED, FIREBALL_RADIUS, FIREBALL_DAMAGE = 20, 64, 14
FAN = (0, 1, -1)  # how far each fireball of a throw veers
MARK_STEPS = 16  # a hit is marked as coming from so many steps back


def is_round_corner(world: World, enemy: Sprite) -> bool:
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
    breed = BREEDS[enemy.kind]
    enemy.attack_timer = max(0, enemy.attack_timer - 1)
    if enemy.state is State.HURT:
        enemy.stun_timer -= 1
        if not enemy.stun_timer:
            enemy.state = State.CHASING
        return
    if enemy.state is State.INACTIVE:
        if (world.tick_count + number) % GLANCE_TICKS or not sees_player(world, enemy):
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
            way = veer(player.x - enemy.x, player.y - enemy.y, quarters)
            _launch(world, Missile(enemy.x, enemy.y, Type.FIREBALL, *_fireball_step(world, way)))
    if enemy.attack_timer >= breed.throw_ticks:
        return True
    if not sees_player(world, enemy):
        return False
    if not enemy.attack_timer:
        enemy.attack_timer = breed.throw_ticks + WIND_UP_TICKS
        return True
    return manhattan(enemy, player) <= breed.keeps_off


def _fireball_step(world: World, way: tuple[int, int]) -> tuple[int, int]:
    return step_along(*way, FIREBALL_SPEED + 4 * world.difficulty)


def _launch(world: World, fireball: Missile) -> None:
    """It takes the first free slot, if there is one."""
    for slot, missile in enumerate(world.missiles):
        if missile.type is Type.NONE:
            world.missiles[slot] = fireball
            return


def next_cell(world: World, cell: int) -> int | None:
    """The first neighbour that is a step nearer the player, if there is a way at all."""
    steps = steps_to_player(world)
    nearer = steps.get(cell, 0) - 1
    return next((near for near in neighbours(cell) if steps.get(near) == nearer), None)


def _chase(world: World, enemy: Sprite, number: int) -> None:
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

    # An enemy that is held up backs off to one side for a few ticks, which clears a jam.
    on_detour = enemy.detour_timer > 0
    if on_detour:
        enemy.detour_timer -= 1
        dx, dy = veer(-dx, -dy, 4 if (world.tick_count // 64 + number) % 2 else -4)
    speed = breed.speed + (world.difficulty is Difficulty.HARD)
    x, y = enemy.x, enemy.y
    slide(world, enemy, *step_along(dx, dy, speed))
    if not on_detour and 2 * (abs(enemy.x - x) + abs(enemy.y - y)) < speed:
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
