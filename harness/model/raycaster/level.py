"""A level as it is drawn, and what keeps one from being played or won."""

from __future__ import annotations

from collections.abc import Iterable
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
    """What is wrong with a level, as a few words of the game's own message."""

    def __init__(self, words: str, cell: int | None = None) -> None:
        super().__init__(words)
        self.words, self.cell = words, cell


class Comment(NamedTuple):
    row: int  # of the map
    beside: bool  # at the end of that row, and not on a line of its own above it
    text: str  # from its semicolon on


@dataclass(frozen=True)
class Level:
    title: str
    tiles: str  # a character for each cell, in reading order
    author: str = ""
    comments: tuple[Comment, ...] = ()

    def cells(self, kinds: str) -> list[int]:
        return [cell for cell, tile in enumerate(self.tiles) if tile in kinds]

    def flood(self, starts: Iterable[int], barred: str) -> dict[int, int]:
        """Each cell that can be reached without entering a barred tile, and in how many steps."""
        steps = dict.fromkeys(starts, 0)
        queue = list(steps)
        for cell in queue:
            for near in neighbours(cell):
                if near not in steps and self.tiles[near] not in barred:
                    steps[near] = steps[cell] + 1
                    queue.append(near)
        return steps

    def inside(self) -> set[int]:
        """All that is drawn but the walls, and the blanks joined to it."""
        drawn = [cell for cell, tile in enumerate(self.tiles) if tile not in WALLS + BLANK]
        return set(self.flood(drawn, barred=WALLS))


def neighbour(cell: int, direction: int) -> int | None:
    """East is 0 and south 1. There is none past the map's edge."""
    across, down = ((1, 0), (0, 1), (-1, 0), (0, -1))[direction % 4]
    column, row = cell % SIDE + across, cell // SIDE + down
    return row * SIDE + column if 0 <= column < SIDE and 0 <= row < SIDE else None


_NEIGHBOURS = [
    [near for direction in range(4) if (near := neighbour(cell, direction)) is not None]
    for cell in range(CELLS)
]


def neighbours(cell: int) -> list[int]:
    """In the order east, south, west, north."""
    return _NEIGHBOURS[cell]


def check_playable(level: Level) -> None:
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
    """Walk wherever the keys so far allow, until no new key turns up."""
    shut = LOCKS
    for _ in LOCKS:
        reached = level.flood(level.cells(STARTS), WALLS + OBSTACLES + shut)
        found = {level.tiles[cell] for cell in reached}
        shut = "".join(lock for lock, key in zip(LOCKS, KEYS, strict=True) if key not in found)
    return shut


def _touches(cell: int, region: dict[int, int]) -> bool:
    return any(near in region for near in neighbours(cell))


def check_winnable(level: Level) -> None:
    """A key or an exit must be walked to. An enemy may also be shot past barrels and pillars."""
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
    safe = [cell for cell in level.cells(BOSS if exits else ENEMIES) if cell not in in_range]
    if safe and not fault:
        fault = Fault("an enemy is walled in", safe[-1])
    if fault:
        in_the_way = [cell for cell in level.cells(shut) if _touches(cell, walked)]
        raise Fault("no key to this door", in_the_way[-1]) if in_the_way else fault
