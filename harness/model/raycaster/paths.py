"""Lines of sight, and the ways that feet and sound take over the map."""

from __future__ import annotations

from functools import lru_cache

from harness.model.raycaster.level import SIDE, Level, neighbours
from harness.model.raycaster.world import CELL, Body, Cell, World, cell_at

EARSHOT = 12  # steps from cell to cell


def line_is_clear(world: World, start: Body, end: Body, *, on_foot: bool = False) -> bool:
    """Whether each cell that the line enters is passable and, on foot, holds no obstacle."""
    width, height = abs(end.x - start.x), abs(end.y - start.y)
    columns = abs(end.x // CELL - start.x // CELL)
    rows = abs(end.y // CELL - start.y // CELL)
    to_column = CELL - start.x % CELL if end.x >= start.x else start.x % CELL
    to_row = CELL - start.y % CELL if end.y >= start.y else start.y % CELL
    cell = cell_at(start.x, start.y)
    while columns or rows:
        if not rows or (columns and to_column * height < to_row * width):
            cell += 1 if end.x >= start.x else -1
            columns, to_column = columns - 1, to_column + CELL
        else:
            cell += SIDE if end.y >= start.y else -SIDE
            rows, to_row = rows - 1, to_row + CELL
        if not world.is_passable(cell) or (on_foot and cell in world.obstacles):
            return False
    return True


@lru_cache(maxsize=8)
def _steps(level: Level, start: int, barred: frozenset[int], walls: str) -> dict[int, int]:
    steps, queue = {start: 0}, [start]
    for cell in queue:
        for near in neighbours(cell):
            if near not in steps and near not in barred and level.tiles[near] not in walls:
                steps[near] = steps[cell] + 1
                queue.append(near)
    return steps


def steps_to_player(world: World) -> dict[int, int]:
    """From each cell with a way there for an enemy, which can open a plain door."""
    shut = frozenset(
        cell
        for cell, door in world.doors.items()
        if not door.open and world.map[cell] is not Cell.DOOR
    )
    return _steps(world.level, cell_at(world.player.x, world.player.y), shut, "#BMWOI")


def within_earshot(world: World) -> set[int]:
    """Sound goes round corners and past obstacles, but through no closed door."""
    shut = frozenset(cell for cell, door in world.doors.items() if not door.open)
    steps = _steps(world.level, cell_at(world.player.x, world.player.y), shut, "#BMW")
    return {cell for cell, count in steps.items() if count <= EARSHOT}
