"""Level files: reading them, writing them, and what keeps one from being played or won."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

SIDE = 32
CELLS = SIDE * SIDE

BLANK, FLOOR, DOOR, KEY, ENEMY = " .+KE"
WALLS, OBSTACLES, LIGHTS, STARTS = "#BMW", "OI", "*!", ">v<^"
SPRITES = OBSTACLES + KEY + ENEMY
TILES = FLOOR + WALLS + DOOR + SPRITES + LIGHTS + STARTS + BLANK
SPACES = " \t\xa0\ufeff"  # with the no-break space and the byte-order mark

MAX_SPRITES, MAX_LIGHTS, MAX_TITLE_BYTES, MAX_FILE_BYTES = 64, 16, 250, 64 * 1024


class Fault(Exception):
    """What is wrong with a level, as a few words of the game's own message."""

    def __init__(self, words: str, cell: int | None = None) -> None:
        super().__init__(words)
        self.words, self.cell = words, cell


@dataclass(frozen=True)
class Level:
    title: str
    tiles: str  # a character for each cell, in reading order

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

    def text(self) -> str:
        """As the editor saves it."""
        rows = (self.tiles[start : start + SIDE].rstrip() for start in range(0, CELLS, SIDE))
        drawing = "\n".join(rows).strip("\n")
        return f"{self.title or 'Untitled'}\n\n{drawing}\n"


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
    return _NEIGHBOURS[cell]


def tile_of(character: str) -> str | None:
    """Either case will do."""
    cases = (character, character.swapcase()) if character.isascii() else ()
    return next((each for each in cases if each in TILES), None)


def characters(data: bytes) -> Iterator[tuple[str, int]]:
    """Each character and its length: UTF-8, or Latin-1 for a byte that is not."""
    for character in data.decode(errors="surrogateescape"):
        encoded = character.encode(errors="surrogateescape")
        yield encoded.decode("latin-1") if len(encoded) == 1 else character, len(encoded)


def printable(text: str) -> str:
    return re.sub("[\0-\x1f\x7f-\x9f]", "?", text.replace("\t", " "))


def parse(data: bytes) -> Level:
    if len(data) > MAX_FILE_BYTES:
        raise Fault("too large")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise Fault("UTF-16")
    if b"\0" in data:
        raise Fault("not a text file")
    text = "".join(character for character, _ in characters(data)).removeprefix("\ufeff")
    lines = _without_empty_ends([line.rstrip(SPACES) for line in re.split("\r\n|\r|\n", text)])
    first = lines[0].lstrip(SPACES) if lines else ""
    if first.lower().startswith("%format"):
        raise Fault("later version")
    title = ""
    if not any(lines[1:2]) or _reads_as_words(first):
        title, lines = printable(first), _without_empty_ends(lines[1:])
    if len(title.encode()) > MAX_TITLE_BYTES:
        raise Fault("title is longer")
    return Level(title, "".join(_row(*row) for row in enumerate(lines)).ljust(CELLS))


def _without_empty_ends(lines: list[str]) -> list[str]:
    text = "\n".join(lines).strip("\n")
    return text.split("\n") if text else []


def _reads_as_words(line: str) -> bool:
    walls = sum(each in WALLS + WALLS.lower() for each in line)
    letters = sum(each >= "0" for each in line if each not in WALLS + WALLS.lower())
    return letters > 0 and walls <= 3 * letters


def _row(number: int, line: str) -> str:
    if line and number >= SIDE:
        raise Fault("more than 32 rows")
    tiles = ""
    for character in line.replace("\xa0", BLANK):
        if (tile := tile_of(character)) is None:
            raise Fault("a tab" if character == "\t" else "unknown character")
        if len(tiles) >= SIDE and tile != BLANK:
            raise Fault("more than 32 columns")
        tiles += tile
    return tiles.ljust(SIDE)


def check_playable(level: Level) -> None:
    for kinds, limit, words in (
        (STARTS, 1, "a second start"),
        (SPRITES, MAX_SPRITES, "more than 64"),
        (LIGHTS, MAX_LIGHTS, "more than 16"),
    ):
        if len(cells := level.cells(kinds)) > limit:
            raise Fault(words, cells[limit])
    if not level.cells(STARTS):
        raise Fault("no start")
    if any(len(neighbours(cell)) < 4 for cell in level.inside()):
        raise Fault("a hole in the rim")


def check_winnable(level: Level) -> None:
    """A key must be walked to; an enemy may also be shot over barrels and past pillars."""
    if not level.cells(KEY + ENEMY):
        raise Fault("nothing to win")
    for tile, barred, words in (
        (KEY, WALLS + OBSTACLES, "a key cannot be reached"),
        (ENEMY, WALLS, "an enemy is walled in"),
    ):
        reached = level.flood(level.cells(STARTS), barred)
        if cut_off := [cell for cell in level.cells(tile) if cell not in reached]:
            raise Fault(words, cut_off[-1])
