"""Lines of sight, the enemies' paths to the player, and how far the sound of a shot carries."""

from __future__ import annotations

from functools import lru_cache

from harness.model.raycaster.level import MATERIALS, OBSTACLES, SIDE, Level
from harness.model.raycaster.world import CELL, Body, Cell, World, cell_at

EARSHOT = 12  # steps from cell to cell


def line_is_clear(world: World, start: Body, end: Body, *, on_foot: bool = False) -> bool:
    """Whether each cell that the line enters is passable and, on foot, holds no obstacle."""
    # `columns` and `rows` count the grid lines that are left to cross. `to_column` and `to_row`
    # are the distances from the start to the next ones, along x and along y.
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
def _steps_from(level: Level, start: int, barred: str, closed: frozenset[int]) -> dict[int, int]:
    return level.flood([start], barred, closed)


def steps_to_player(world: World) -> dict[int, int]:
    """An enemy's steps to the player, from each cell that has a path. It can open plain doors."""
    shut = frozenset(
        cell
        for cell, door in world.doors.items()
        if not door.open and world.map[cell] is not Cell.DOOR
    )
    start = cell_at(world.player.x, world.player.y)
    return _steps_from(world.level, start, MATERIALS + OBSTACLES, shut)


def within_earshot(world: World) -> set[int]:
    """The cells where a shot is heard. Sound passes corners and obstacles, but no closed door."""
    shut = frozenset(cell for cell, door in world.doors.items() if not door.open)
    steps = _steps_from(world.level, cell_at(world.player.x, world.player.y), MATERIALS, shut)
    return {cell for cell, count in steps.items() if count <= EARSHOT}
