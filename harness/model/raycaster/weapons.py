"""The pistol, the shotgun and exploding barrels."""

from __future__ import annotations

from harness.model.maths import COS, ONE, SIN
from harness.model.raycaster import rays
from harness.model.raycaster.bodies import is_within
from harness.model.raycaster.paths import line_is_clear, within_earshot
from harness.model.raycaster.world import BREEDS, CELL, Body, Sprite, State, Type, World, cell_at

PISTOL, SHOTGUN = range(2)
GUN_TICKS, RELOAD_TICKS = 8, 28
SHOT_DAMAGE, BARREL_HALF_WIDTH = 34, 48
BUCKSHOT_DAMAGE, BUCKSHOT_RANGE = 176, 10 * CELL
BLAST_TICKS, BLAST_LIGHT_TICKS = 26, 12
BLAST_PEAK = 20  # the value of a blast's timer at which it does its damage
BLAST_RADIUS, BLAST_DAMAGE, BLAST_DAMAGE_TO_PLAYER = 448, 200, 30


def targets(world: World) -> list[Sprite]:
    return [sprite for sprite in world.sprites if sprite.type in (Type.ENEMY, Type.BARREL)]


def line_of_fire(world: World, target: Sprite) -> tuple[int, int]:
    """How far ahead a target is, and by how much the line misses it: below 0 is a hit."""
    player = world.player
    cos, sin = COS[player.angle], SIN[player.angle]
    dx, dy = target.x - player.x, target.y - player.y
    half_width = BREEDS[target.kind].half_width if target.type is Type.ENEMY else BARREL_HALF_WIDTH
    return (dx * cos + dy * sin) // ONE, abs((dy * cos - dx * sin) // ONE) - half_width


def find_target(world: World) -> Sprite | None:
    """The nearest enemy or barrel in the line of fire; of equals, the first."""
    wall = rays.cast(world, world.player.angle).distance
    in_line = {}
    for target in targets(world):
        forward, miss = line_of_fire(world, target)
        if 0 < forward * ONE // CELL < wall and miss < 0:
            in_line[target] = forward
    return min(in_line, key=in_line.__getitem__, default=None)


def damage(target: Sprite, amount: int) -> None:
    """Set a barrel off, or take health from an enemy and stun or kill it."""
    if target.type is Type.BARREL:
        target.type, target.stun_timer = Type.BLAST, BLAST_TICKS
        return
    target.health = max(0, target.health - amount)
    if not target.health:
        target.state, target.type = State.DEAD, Type.CORPSE
        return
    target.stun_timer = BREEDS[target.kind].stun_ticks
    target.state = State.HURT if target.stun_timer else State.CHASING


def fire_gun(world: World) -> None:
    world.gun_fire_timer = GUN_TICKS
    if world.weapon == SHOTGUN:
        _fire_buckshot(world)
    elif target := find_target(world):
        damage(target, SHOT_DAMAGE)
    heard = within_earshot(world)
    for enemy in world.all(Type.ENEMY):
        if enemy.state is State.INACTIVE and cell_at(enemy.x, enemy.y) in heard:
            enemy.state = State.CHASING


def _fire_buckshot(world: World) -> None:
    """Fire the shotgun. It hits every target in a cone, and does more damage to nearer ones."""
    world.reload_timer, world.shells = RELOAD_TICKS, world.shells - 1
    for target in targets(world):
        forward, miss = line_of_fire(world, target)
        in_cone = 0 < forward < BUCKSHOT_RANGE and miss < forward // 8
        if in_cone and line_is_clear(world, target, world.player):
            damage(target, BUCKSHOT_DAMAGE - forward // 16)


def blast_reaches(world: World, blast: Body, body: Body) -> bool:
    return is_within(blast, body, BLAST_RADIUS) and line_is_clear(world, blast, body)


def burn(world: World, blast: Sprite) -> None:
    """One tick of an exploding barrel."""
    blast.stun_timer -= 1
    if not blast.stun_timer:
        blast.type = Type.WRECK
    if blast.stun_timer != BLAST_PEAK:
        return
    world.blast_timer, world.blast_x, world.blast_y = BLAST_LIGHT_TICKS, blast.x, blast.y
    for target in targets(world):
        if blast_reaches(world, blast, target):
            damage(target, BLAST_DAMAGE)
    if blast_reaches(world, blast, world.player):
        world.hurt_player(BLAST_DAMAGE_TO_PLAYER, blast.x, blast.y)
