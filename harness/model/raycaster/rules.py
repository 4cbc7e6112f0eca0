"""A tick of play: the player, doors, the gun, enemies and winning."""

from __future__ import annotations

import math
from typing import NamedTuple

from harness.model.maths import COS, ONE, SIN, clamp
from harness.model.raycaster import rays
from harness.model.raycaster.bodies import is_occupied, manhattan, slide, step_towards
from harness.model.raycaster.world import (
    CELL,
    DOOR_TRAVEL,
    Cell,
    Kind,
    Sprite,
    State,
    World,
    cell_at,
)

WALK_SPEED, ENEMY_SPEED, DOOR_SPEED = 16, 4, 2  # a tick
REACH, SIGHT = 192, 16 * CELL  # Manhattan
DOOR_PROBES = range(32, 384 + 1, 32)
SHOT_HALF_WIDTH, SHOT_DAMAGE, BLOW_DAMAGE = 64, 34, 10
GUN_TICKS, STUN_TICKS, ATTACK_TICKS, HURT_TICKS = 8, 10, 32, 8


class Controls(NamedTuple):
    """What the player asks for in one tick, under the game's own names."""

    key_up: int = 0
    key_down: int = 0
    key_strafe_left: int = 0
    key_strafe_right: int = 0
    turn_degrees: int = 0
    key_shoot: int = 0
    key_use: int = 0


def tick(world: World, controls: Controls) -> None:
    if controls.key_use:
        toggle_door(world)
    world.gun_fire_timer = max(0, world.gun_fire_timer - 1)
    world.hurt_timer = max(0, world.hurt_timer - 1)
    slide_doors(world)
    if not world.over:
        world.tick_count += 1
        turn_player(world, controls)
        move_player(world, controls)
        pick_up_keys(world)
        if controls.key_shoot and not world.gun_fire_timer:
            fire_gun(world)
        update_enemies(world)
        done, goals = map(sum, zip(world.keys, world.kills, strict=True))
        world.won = done == goals > 0
    world.update_lights()


def turn_player(world: World, controls: Controls) -> None:
    world.player.angle = (world.player.angle + controls.turn_degrees) % 360


def move_player(world: World, controls: Controls) -> None:
    ahead = controls.key_up - controls.key_down
    aside = controls.key_strafe_right - controls.key_strafe_left
    if ahead or aside:
        bearing = round(math.degrees(math.atan2(aside, ahead)))
        slide(world, world.player, *step_towards((world.player.angle + bearing) % 360, WALK_SPEED))


def pick_up_keys(world: World) -> None:
    for key in world.all(Kind.KEY):
        if manhattan(key, world.player) <= REACH:
            key.type = Kind.NONE


def door_ahead(world: World) -> int | None:
    player = world.player
    for distance in DOOR_PROBES:
        dx, dy = step_towards(player.angle, distance)
        cell = cell_at(player.x + dx, player.y + dy)
        if cell != cell_at(player.x, player.y) and world.map[cell] is not Cell.FLOOR:
            return cell if cell in world.doors else None
    return None


def toggle_door(world: World) -> None:
    if not world.over and (cell := door_ahead(world)) is not None:
        door = world.doors[cell]
        door.open = not door.open or is_occupied(world, cell)


def slide_doors(world: World) -> None:
    for door in world.doors.values():
        door.slide = clamp(door.slide + (DOOR_SPEED if door.open else -DOOR_SPEED), 0, DOOR_TRAVEL)


def find_target(world: World) -> Sprite | None:
    """The nearest living enemy in the line of fire; of equals, the first."""
    player = world.player
    cos, sin = COS[player.angle], SIN[player.angle]
    wall = rays.cast(world, player.angle).distance
    in_line = {}
    for enemy in world.all(Kind.ENEMY):
        dx, dy = enemy.x - player.x, enemy.y - player.y
        forward, aside = (dx * cos + dy * sin) // ONE, (dy * cos - dx * sin) // ONE
        if 0 < forward * ONE // CELL < wall and abs(aside) < SHOT_HALF_WIDTH:
            in_line[enemy] = forward
    return min(in_line, key=in_line.__getitem__, default=None)


def damage(enemy: Sprite, amount: int) -> None:
    enemy.health = max(0, enemy.health - amount)
    if enemy.health:
        enemy.state, enemy.stun_timer = State.HURT, STUN_TICKS
    else:
        enemy.state, enemy.type = State.DEAD, Kind.CORPSE


def fire_gun(world: World) -> None:
    world.gun_fire_timer = GUN_TICKS
    if target := find_target(world):
        damage(target, SHOT_DAMAGE)


def is_round_corner(world: World, enemy: Sprite) -> bool:
    corners = cell_at(enemy.x, world.player.y), cell_at(world.player.x, enemy.y)
    return not all(map(world.is_passable, corners))


def update_enemies(world: World) -> None:
    for enemy in world.all(Kind.ENEMY):
        _act(world, enemy)


def _act(world: World, enemy: Sprite) -> None:
    player = world.player
    enemy.attack_timer = max(0, enemy.attack_timer - 1)
    if enemy.state is State.HURT:
        enemy.stun_timer -= 1
        if not enemy.stun_timer:
            enemy.state = State.CHASING
        return
    distance = manhattan(enemy, player)
    enemy.state = State.CHASING if distance <= SIGHT else State.INACTIVE
    if enemy.state is State.INACTIVE:
        return
    if distance > REACH or is_round_corner(world, enemy):
        way = player.x - enemy.x, player.y - enemy.y
        slide(world, enemy, *(clamp(part, -ENEMY_SPEED, ENEMY_SPEED) for part in way))
    elif not enemy.attack_timer:
        enemy.attack_timer, world.hurt_timer = ATTACK_TICKS, HURT_TICKS
        player.health = max(0, player.health - BLOW_DAMAGE)
