"""Rays, followed through the grid one cell at a time in exact arithmetic."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.model.voxel.world import SIZE, Vector, World, X, Y, Z, moved

UNIT = 4096  # the length of a block, in the units of a ray's start and direction


class Hit(NamedTuple):
    """A face of a block, and where a ray met it."""

    cell: Vector
    axis: int
    side: int  # +1 or -1: which way the face looks along its axis
    point: Vector  # rounded down to units
    depth: int  # the distance, in 256ths of the length of the ray's direction

    @property
    def front(self) -> Vector:
        """The cell that the face looks into."""
        return moved(self.cell, self.axis, self.side)


def off_the_edges(start: Vector, direction: Vector) -> tuple[Vector, Vector]:
    """Nudge a ray so that it never meets an edge of the grid.

    It would meet one if gap_x * dy == gap_y * dx, where the gaps are its distances to two planes.
    That cannot happen if dx and dy are odd and the gaps have different numbers of factors of 2.
    """
    x, y, z = (part // 8 * 8 for part in start)
    dx, dy, dz = direction
    return (x + 1, y + 2, z + 4), (dx | 1, dy | 1, dz | 1)


def trace(world: World, start: Vector, direction: Vector) -> Hit | None:
    """The first block that a ray enters, from a start in the world."""
    return next(hits(world, start, direction), None)


def hits(world: World, start: Vector, direction: Vector) -> Iterator[Hit]:
    """Every block that a ray would enter if none stopped it, nearest first."""
    start, direction = off_the_edges(start, direction)
    x, y, z = (part // UNIT for part in start)
    step_x, step_y, step_z = steps = [1 if part > 0 else -1 for part in direction]
    dx, dy, dz = [abs(part) for part in direction]

    # The times of the next crossings, over the common denominator dx * dy * dz.
    gap_x, gap_y, gap_z = (-part * step % UNIT for part, step in zip(start, steps, strict=True))
    next_x, next_y, next_z = gap_x * dy * dz, gap_y * dx * dz, gap_z * dx * dy
    while True:
        if next_x < next_y and next_x < next_z:
            axis, time = X, next_x
            x += step_x
            next_x += UNIT * dy * dz
        elif next_y < next_z:
            axis, time = Y, next_y
            y += step_y
            next_y += UNIT * dx * dz
        else:
            axis, time = Z, next_z
            z += step_z
            next_z += UNIT * dx * dy
        if not (0 <= x < SIZE and 0 <= y < SIZE and 0 <= z < SIZE):
            return
        if world.blocks[(y * SIZE + z) * SIZE + x]:
            whole = dx * dy * dz
            px, py, pz = (at + time * d // whole for at, d in zip(start, direction, strict=True))
            yield Hit((x, y, z), axis, -steps[axis], (px, py, pz), time * 256 // whole)
