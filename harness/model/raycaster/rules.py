"""A tick of play: the player, doors, things to pick up, and winning."""

from __future__ import annotations

import math
from typing import NamedTuple

from harness.model.maths import clamp
from harness.model.raycaster import weapons
from harness.model.raycaster.bodies import is_occupied, manhattan, slide, step_towards
from harness.model.raycaster.enemies import REACH, update_enemies, update_missiles
from harness.model.raycaster.world import (
    DOOR_TRAVEL,
    FULL_HEALTH,
    Cell,
    Notice,
    Sprite,
    Supply,
    Type,
    World,
    cell_at,
)

WALK_SPEED, DOOR_SPEED = 16, 2  # in one tick
DOOR_PROBES = range(32, 384 + 1, 32)  # the distances ahead at which a door is looked for
MEDKIT_HEALTH, BOX_OF_SHELLS, MAX_SHELLS = 25, 6, 30
TIMERS = (
    "gun_fire_timer",
    "reload_timer",
    "hurt_timer",
    "hurt_mark_timer",
    "blast_timer",
    "notice_timer",
)


class Controls(NamedTuple):
    """What the player asks for in one tick, named as the game's variables are."""

    key_up: int = 0
    key_down: int = 0
    key_strafe_left: int = 0
    key_strafe_right: int = 0
    turn_degrees: int = 0
    key_shoot: int = 0
    key_use: int = 0
    key_swap: int = 0
    key_pistol: int = 0
    key_shotgun: int = 0


def tick(world: World, controls: Controls) -> None:
    """Advance the world by one tick, as `toggle_door` and `update_game` do."""
    if controls.key_use:
        toggle_door(world)
    for timer in TIMERS:
        setattr(world, timer, max(0, getattr(world, timer) - 1))
    slide_doors(world)
    if not world.over:
        world.tick_count += 1
        turn_player(world, controls)
        move_player(world, controls)
        update_things(world)
        choose_weapon(world, controls)
        if controls.key_shoot and not world.gun_fire_timer and not world.reload_timer:
            weapons.fire_gun(world)
        update_enemies(world)
        update_missiles(world)
        if not world.exit_count:
            goals = world.keys_total + world.enemies_total
            world.won = goals > 0 and world.keys_held + world.enemies_dead == goals
    world.update_lights()


def turn_player(world: World, controls: Controls) -> None:
    world.player.angle = (world.player.angle + controls.turn_degrees) % 360


def move_player(world: World, controls: Controls) -> None:
    ahead = controls.key_up - controls.key_down
    aside = controls.key_strafe_right - controls.key_strafe_left
    if ahead or aside:
        bearing = round(math.degrees(math.atan2(aside, ahead)))
        slide(world, world.player, *step_towards((world.player.angle + bearing) % 360, WALK_SPEED))


def update_things(world: World) -> None:
    """Advance each exploding barrel, and pick up what is within reach."""
    for sprite in world.sprites:
        if sprite.type is Type.BLAST:
            weapons.burn(world, sprite)
        elif sprite.type in (Type.KEY, Type.SUPPLY) and manhattan(sprite, world.player) <= REACH:
            _pick_up(world, sprite)


def _pick_up(world: World, thing: Sprite) -> None:
    """Pick up a key or a supply. Health and shells are left while the player has the most."""
    if thing.type is Type.KEY:
        world.keys_held += 1
        world.key_colours |= 1 << thing.kind
    elif thing.kind == Supply.HEALTH:
        if not 0 < world.player.health < FULL_HEALTH:
            return
        world.player.health = min(FULL_HEALTH, world.player.health + MEDKIT_HEALTH)
    else:
        if thing.kind == Supply.SHOTGUN:
            world.has_shotgun, world.weapon = 1, weapons.SHOTGUN
        elif world.shells == MAX_SHELLS:
            return
        world.shells = min(MAX_SHELLS, world.shells + BOX_OF_SHELLS)
    world.announce((Notice.KEY if thing.type is Type.KEY else Notice.SUPPLY) + thing.kind)
    thing.type = Type.NONE


def choose_weapon(world: World, controls: Controls) -> None:
    """Switch to the weapon that is asked for. An empty shotgun is put away after its reload."""
    if controls.key_pistol:
        wanted = False
    elif controls.key_shotgun:
        wanted = True
    elif controls.key_swap:
        wanted = world.weapon == weapons.PISTOL
    else:
        wanted = world.weapon == weapons.SHOTGUN
    usable = world.has_shotgun and (world.shells or world.reload_timer)
    world.weapon = weapons.SHOTGUN if wanted and usable else weapons.PISTOL


def door_ahead(world: World) -> int | None:
    """The cell of the door, the exit or the closed secret wall that the player could use."""
    player = world.player
    for distance in DOOR_PROBES:
        dx, dy = step_towards(player.angle, distance)
        cell = cell_at(player.x + dx, player.y + dy)
        if cell == cell_at(player.x, player.y) or world.map[cell] is Cell.FLOOR:
            continue
        is_open_secret = world.map[cell] >= Cell.SECRET_STONE and world.doors[cell].open
        if not is_open_secret:
            return cell if cell in world.doors else None
    return None


def toggle_door(world: World) -> None:
    """Use what is ahead. A door closes only if no one stands in it."""
    if world.over or (cell := door_ahead(world)) is None:
        return
    door, kind = world.doors[cell], world.map[cell]
    colour = kind - Cell.GOLD_DOOR
    if kind >= Cell.SECRET_STONE:
        door.open = True
        world.secrets_found += 1
        world.announce(Notice.SECRET)
    elif kind is Cell.EXIT and world.bosses_alive:
        world.announce(Notice.SEALED)
    elif kind is Cell.EXIT:
        world.won = True
    elif kind is not Cell.DOOR and not world.has_key(colour):
        world.announce(Notice.LOCKED + colour)
    else:
        door.open = not door.open or is_occupied(world, cell)


def slide_doors(world: World) -> None:
    for door in world.doors.values():
        door.slide = clamp(door.slide + (DOOR_SPEED if door.open else -DOOR_SPEED), 0, DOOR_TRAVEL)
