"""Collision: where a body (the player or a living enemy) may stand, and how it moves."""

from __future__ import annotations

from harness.model.maths import COS, ONE, SIN, to_nearest
from harness.model.raycaster.world import Body, Sprite, Type, World, cell_at

RADIUS = 48  # half the side of the square that a body keeps out of walls
GAP = 128  # the least distance between two bodies


def scale_evenly(length: int, table_value: int) -> int:
    return to_nearest(length * table_value, ONE)


def step_towards(angle: int, length: int) -> tuple[int, int]:
    return scale_evenly(length, COS[angle]), scale_evenly(length, SIN[angle])


def step_along(dx: int, dy: int, speed: int) -> tuple[int, int]:
    """Scale a direction to a step about `speed` long, estimating its length without a root."""
    length = max(abs(dx), abs(dy), 1) + min(abs(dx), abs(dy)) // 2
    return to_nearest(dx * speed, length), to_nearest(dy * speed, length)


def veer(dx: int, dy: int, quarters: int) -> tuple[int, int]:
    """Turn a direction to its right, by adding so many quarters of its perpendicular."""
    return dx - dy * quarters // 4, dy + dx * quarters // 4


def is_within(one: Body, other: Body, radius: int) -> bool:
    return (one.x - other.x) ** 2 + (one.y - other.y) ** 2 < radius**2


def manhattan(one: Body, other: Body) -> int:
    return abs(one.x - other.x) + abs(one.y - other.y)


def cells_under(x: int, y: int) -> set[int]:
    """The cells that a body at this place overlaps."""
    return {cell_at(x + dx, y + dy) for dx in (-RADIUS, RADIUS) for dy in (-RADIUS, RADIUS)}


def is_occupied(world: World, cell: int) -> bool:
    return any(cell in cells_under(body.x, body.y) for body in world.bodies)


def clear_of_walls(world: World, x: int, y: int) -> bool:
    return all(
        world.is_passable(cell) and cell not in world.obstacles for cell in cells_under(x, y)
    )


def _is_solid(body: Body) -> bool:
    return not isinstance(body, Sprite) or body.type is Type.ENEMY


def clear_of_bodies(world: World, body: Body, x: int, y: int) -> bool:
    return all(
        (other.x - x) ** 2 + (other.y - y) ** 2 >= GAP**2
        for other in (world.player, *world.sprites)
        if abs(other.x - x) < GAP and other is not body and _is_solid(other)
    )


def fits(world: World, body: Body, x: int, y: int) -> bool:
    return clear_of_walls(world, x, y) and clear_of_bodies(world, body, x, y)


def slide(world: World, body: Body, dx: int, dy: int) -> None:
    """Move along x if the body fits there, and then along y if it fits there."""
    if dx and fits(world, body, body.x + dx, body.y):
        body.x += dx
    if dy and fits(world, body, body.x, body.y + dy):
        body.y += dy
