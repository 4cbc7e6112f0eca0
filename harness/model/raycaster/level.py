"""A level as its file draws it, and the checks that it can be played and won.

A tile is a character of the map. A cell is an index into the map, in reading order.
"""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import NamedTuple

SIDE = 32
CELLS = SIDE * SIDE

BLANK, FLOOR, DOOR, EXIT, SECRET = " .+$?"
MATERIALS = "#BMW"
WALLS = MATERIALS + EXIT
LOCKS, KEYS = "L)]", "K(["  # gold, red and blue
OBSTACLES, ENEMIES, SUPPLIES = "OI", "EJCZ", "HA/"
BOSS = ENEMIES[-1]
SPRITES = OBSTACLES + KEYS + ENEMIES + SUPPLIES
LIGHTS, STARTS = "*!", ">v<^"
TILES = FLOOR + MATERIALS + DOOR + LOCKS + EXIT + SECRET + SPRITES + LIGHTS + STARTS + BLANK

MAX_SPRITES, MAX_LIGHTS = 192, 60


class Fault(Exception):
    """An error in a level. `words` is a part of the message that the game gives for it."""

    def __init__(self, words: str, cell: int | None = None) -> None:
        super().__init__(words)
        self.words, self.cell = words, cell


class Comment(NamedTuple):
    """A comment of a level's file, which the editor keeps."""

    row: int  # of the map
    beside: bool  # at the end of that row, and not on a line of its own above it
    text: str  # from its semicolon on


@dataclass(frozen=True)
class Level:
    """All that a level's file holds."""

    title: str
    tiles: str  # a character for each cell, in reading order
    author: str = ""
    comments: tuple[Comment, ...] = ()

    def cells(self, kinds: str) -> list[int]:
        """The cells that hold any of these tiles."""
        return [cell for cell, tile in enumerate(self.tiles) if tile in kinds]

    def flood(
        self, starts: Iterable[int], barred: str, closed: Container[int] = ()
    ) -> dict[int, int]:
        """The steps to each cell that can be reached without a barred tile or a closed cell."""
        steps = dict.fromkeys(starts, 0)
        queue = list(steps)
        for cell in queue:
            for near in neighbours(cell):
                if near not in steps and self.tiles[near] not in barred and near not in closed:
                    steps[near] = steps[cell] + 1
                    queue.append(near)
        return steps

    def inside(self) -> set[int]:
        """The cells inside the outer wall: all but walls and blanks, and blanks joined to those."""
        drawn = [cell for cell, tile in enumerate(self.tiles) if tile not in WALLS + BLANK]
        return set(self.flood(drawn, barred=WALLS))


def neighbour(cell: int, direction: int) -> int | None:
    """The next cell east (0), south (1), west (2) or north (3), or None past the map's edge."""
    across, down = ((1, 0), (0, 1), (-1, 0), (0, -1))[direction % 4]
    column, row = cell % SIDE + across, cell // SIDE + down
    return row * SIDE + column if 0 <= column < SIDE and 0 <= row < SIDE else None


_NEIGHBOURS = [
    [near for direction in range(4) if (near := neighbour(cell, direction)) is not None]
    for cell in range(CELLS)
]


def neighbours(cell: int) -> list[int]:
    """The cells beside this one, in the order east, south, west, north."""
    return _NEIGHBOURS[cell]


def check_playable(level: Level) -> None:
    """Raise a `Fault` if the level cannot be played."""
    for kinds, limit, words in (
        (STARTS, 1, "a second start"),
        (SPRITES, MAX_SPRITES, f"more than {MAX_SPRITES}"),
        (LIGHTS, MAX_LIGHTS, f"more than {MAX_LIGHTS}"),
    ):
        if len(cells := level.cells(kinds)) > limit:
            raise Fault(words, cells[limit])
    if not level.cells(STARTS):
        raise Fault("no start")
    if any(len(neighbours(cell)) < 4 for cell in level.inside()):
        raise Fault("a hole in the rim")


def _locks_that_stay_shut(level: Level) -> str:
    """The locked doors whose keys cannot be reached, even through doors that other keys open."""
    shut = LOCKS
    for _ in LOCKS:
        reached = level.flood(level.cells(STARTS), WALLS + OBSTACLES + shut)
        found = {level.tiles[cell] for cell in reached}
        shut = "".join(lock for lock, key in zip(LOCKS, KEYS, strict=True) if key not in found)
    return shut


def _touches(cell: int, region: dict[int, int]) -> bool:
    return any(near in region for near in neighbours(cell))


def check_winnable(level: Level) -> None:
    """Raise a `Fault` if the level cannot be won.

    The player must be able to walk to a key or an exit. An enemy need only be in range, since
    shots pass barrels and pillars.
    """
    if not level.cells(KEYS + ENEMIES + EXIT):
        raise Fault("nothing to win")
    shut, exits = _locks_that_stay_shut(level), level.cells(EXIT)
    walked = level.flood(level.cells(STARTS), WALLS + OBSTACLES + shut)
    in_range = level.flood(level.cells(STARTS), WALLS + shut)
    if not exits:
        lost_keys = [cell for cell in level.cells(KEYS) if cell not in walked]
        fault = Fault("a key cannot be reached", lost_keys[-1]) if lost_keys else None
    elif any(_touches(cell, walked) for cell in exits):
        fault = None
    else:
        fault = Fault("the exit cannot be reached", exits[0])
    must_die = level.cells(BOSS if exits else ENEMIES)
    walled_in = [cell for cell in must_die if cell not in in_range]
    if walled_in and not fault:
        fault = Fault("an enemy is walled in", walled_in[-1])
    if fault:
        # A door that stays locked is the likelier cause, so it is reported instead.
        in_the_way = [cell for cell in level.cells(shut) if _touches(cell, walked)]
        raise Fault("no key to this door", in_the_way[-1]) if in_the_way else fault
