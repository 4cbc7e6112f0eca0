"""Rays from the player. Directions and distances are scaled by 1024."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import merge
from itertools import count, islice
from typing import NamedTuple

from harness.model.maths import COS, ONE, SIN
from harness.model.raycaster.level import CELLS, SIDE
from harness.model.raycaster.world import CELL, DOOR_TRAVEL, Cell, World, cell_at

MAX_CROSSINGS = 64
SIDE_X, SIDE_Y = 0, 1


class Hit(NamedTuple):
    """Where a ray met a wall."""

    distance: int  # in lengths of the direction
    wall: Cell
    side: int  # SIDE_X if it crossed a line of constant x
    u: int  # 0..255, from left to right along the face
    x: int
    y: int


def _crossings(start: int, direction: int, side: int) -> Iterator[tuple[int, int]]:
    """The distances at which a ray crosses the grid's lines along one axis."""
    if direction:
        between = ONE * ONE // abs(direction)
        gap = start % CELL if direction < 0 else CELL - start % CELL
        yield from ((distance, side) for distance in count(gap * between // CELL, between))


def trace(world: World, dx: int, dy: int, *, as_seen: bool = False) -> Hit:
    """Follow a ray from the player to a wall.

    For the rules, the ray passes through a door that is open. With `as_seen`, for the picture,
    it passes through the gap between a door's two sliding halves.
    """
    player = world.player
    cell = cell_at(player.x, player.y)
    steps = {SIDE_X: 1 if dx > 0 else -1, SIDE_Y: SIDE if dy > 0 else -SIDE}

    def hit(distance: int, side: int, wall: Cell) -> Hit:
        x = player.x + distance * dx * CELL // ONE**2
        y = player.y + distance * dy * CELL // ONE**2
        along, backward = (y, dx < 0) if side == SIDE_X else (x, dy > 0)
        u = CELL - 1 - along % CELL if backward else along % CELL
        return Hit(max(1, distance), wall, side, u, x, y)

    # A ray that goes exactly through a corner crosses in y first.
    in_y, in_x = _crossings(player.y, dy, SIDE_Y), _crossings(player.x, dx, SIDE_X)
    for distance, side in islice(merge(in_y, in_x, key=lambda each: each[0]), MAX_CROSSINGS):
        cell = (cell + steps[side]) % CELLS
        if as_seen and cell in world.doors:
            door = hit(distance, side, world.map[cell])
            parted = world.doors[cell].slide * (CELL // 2) // DOOR_TRAVEL
            if door.u < CELL // 2 - parted:
                return door._replace(u=door.u + parted)
            if door.u >= CELL // 2 + parted:
                return door._replace(u=door.u - parted)
        elif not world.is_passable(cell):
            return hit(distance, side, world.map[cell])
    return hit(distance, side, Cell.FLOOR)


def cast(world: World, angle: int) -> Hit:
    """Follow a shot from the player, at an angle in whole degrees."""
    return trace(world, COS[angle], SIN[angle])
