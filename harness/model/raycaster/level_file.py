"""Reading and writing level files, in formats 1 and 2."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harness.model.raycaster.level import (
    BLANK,
    CELLS,
    LIGHTS,
    MATERIALS,
    SIDE,
    SPRITES,
    TILES,
    WALLS,
    Comment,
    Fault,
    Level,
    neighbour,
)

FORMAT_1_TILES = frozenset(".#BMW+OIKE*!>v<^ ")
FORMAT_1_SPRITES, FORMAT_1_LIGHTS = 64, 16
ANY_START = "P"  # faces the first way that is no wall
OTHER_SPELLINGS = {"D": "+", "P": ANY_START, "@": ANY_START}
SPACES = " \t\xa0\ufeff"  # with the no-break space and the byte-order mark
MAX_TITLE_BYTES, MAX_COMMENT_BYTES, MAX_FILE_BYTES = 250, 32 * 1024, 64 * 1024

LABEL = re.compile(r"(title:|author:|by[: ])[ \t]*(.*)", re.IGNORECASE | re.ASCII | re.DOTALL)
VERSION_LINE = re.compile(r"%format[ \t]*(.*)", re.IGNORECASE | re.ASCII | re.DOTALL)


def tile_of(character: str) -> str | None:
    """The tile that a character stands for, in upper or lower case, or None."""
    cases = (character, character.swapcase()) if character.isascii() else ()
    return next((each for each in cases if each in TILES), None)


def characters(data: bytes) -> Iterator[tuple[str, int]]:
    """Each character and its length in bytes. A byte that is not UTF-8 is read as Latin-1."""
    for character in data.decode(errors="surrogateescape"):
        encoded = character.encode(errors="surrogateescape")
        yield encoded.decode("latin-1") if len(encoded) == 1 else character, len(encoded)


def printable(text: str) -> str:
    """The text with a space for each tab, and "?" for each other control character."""
    return re.sub("[\0-\x1f\x7f-\x9f]", "?", text.replace("\t", " "))


def parse(data: bytes) -> Level:
    """Read a level's file. Format 1 is tried first, so that every old file keeps its meaning."""
    if len(data) > MAX_FILE_BYTES:
        raise Fault("too large")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise Fault("UTF-16")
    if b"\0" in data:
        raise Fault("not a text file")
    text = "".join(character for character, _ in characters(data)).removeprefix("\ufeff")
    lines = [line.rstrip(SPACES) for line in re.split("\r\n|\r|\n", text)]
    try:
        return _Reader(version=1).read(lines)
    except Fault:
        return _Reader(version=2).read(lines)


class _Reader:
    """Reads the lines of a file in one format, and raises a `Fault` at the first error."""

    def __init__(self, version: int) -> None:
        self.version = version
        self.title = self.author = ""
        self.rows: list[str] = []
        self.comments: list[Comment] = []

    def read(self, lines: list[str]) -> Level:
        for line, following in zip(lines, [*lines[1:], ""], strict=True):
            words = line.lstrip(SPACES)
            if self.version == 2 and words.startswith(";"):
                self._keep_comment(words, beside=False)
            elif self.rows:
                self._read_row(line)
            elif words:
                is_heading = self._read_heading(words, following)
                if not is_heading:
                    self._read_row(line)
        tiles = "".join(self.rows).ljust(CELLS)[:CELLS]
        tiles = "".join(
            _start_facing_the_open(tiles, cell) if tile == ANY_START else tile
            for cell, tile in enumerate(tiles)
        )
        return Level(self.title, tiles, self.author, tuple(self.comments))

    def _keep_comment(self, words: str, *, beside: bool) -> None:
        self.comments.append(Comment(min(len(self.rows), SIDE), beside, printable(words)))
        # The game stores each comment with a byte before it and a zero byte after it.
        if sum(len(each.text.encode()) + 2 for each in self.comments) > MAX_COMMENT_BYTES:
            raise Fault("of comments")

    def _read_heading(self, words: str, following: str) -> bool:
        """Read a line as the version, the title or the author. False if it is the map's top row."""
        if version_line := VERSION_LINE.match(words):
            if self.version == 1 or version_line[1] not in ("1", "2"):
                raise Fault("later version")
            return True
        label = LABEL.match(words) if self.version == 2 else None
        name = label[1].lower() if label else ""
        if label and name == "title:":
            self.title = _name(label[2])
        elif label and (self.title or name != "by "):
            self.author = _name(label[2])
        elif not self.title and (not following or self._reads_as_words(words)):
            self.title = _name(words)
        else:
            return False
        return True

    def _reads_as_words(self, line: str) -> bool:
        """Whether a line looks like a title, and not like a row of walls with a typing error."""
        if self.version == 2:
            line = line.partition(";")[0]
        materials = MATERIALS + MATERIALS.lower()
        walls = sum(each in materials for each in line)
        letters = sum(each >= "0" for each in line if each not in materials)
        return letters > 0 and walls <= 3 * letters

    def _read_row(self, line: str) -> None:
        if line and len(self.rows) >= SIDE:
            raise Fault("more than 32 rows")
        if self.version == 2 and ";" in line:
            line, _, comment = line.partition(";")
            line = line.rstrip(" \t")
            self._keep_comment(";" + comment, beside=True)
        tiles = ""
        for character in line.replace("\xa0", BLANK):
            tile = tile_of(character) or OTHER_SPELLINGS.get(character.upper())
            if tile is None or (self.version == 1 and tile_of(character) not in FORMAT_1_TILES):
                raise Fault("a tab" if character == "\t" else "unknown character")
            if len(tiles) >= SIDE and tile != BLANK:
                raise Fault("more than 32 columns")
            tiles += tile
        self.rows.append(tiles.ljust(SIDE)[:SIDE])


def _name(words: str) -> str:
    if len((name := printable(words)).encode()) > MAX_TITLE_BYTES:
        raise Fault("longer than 250 bytes")
    return name


def _start_facing_the_open(tiles: str, cell: int) -> str:
    for direction, start in enumerate(">v<"):
        if (ahead := neighbour(cell, direction)) is not None and tiles[ahead] not in WALLS:
            return start
    return "^"


def needs_format_2(level: Level) -> bool:
    return bool(
        level.author
        or level.comments
        or level.title.startswith("%")
        or set(level.tiles) - FORMAT_1_TILES
        or len(level.cells(SPRITES)) > FORMAT_1_SPRITES
        or len(level.cells(LIGHTS)) > FORMAT_1_LIGHTS
    )


def text(level: Level) -> str:
    """The level's file as the editor saves it: in format 1, if that can hold it."""
    heading = f"{level.title or 'Untitled'}\n"
    if needs_format_2(level):
        heading = f"%format 2\nTitle: {heading}"
    if level.author:
        heading += f"Author: {level.author}\n"
    lines, map_has_begun = [], False
    for row in range(SIDE + 1):
        drawn = level.tiles[row * SIDE : (row + 1) * SIDE].rstrip()
        for comment in level.comments:
            if comment.row == row and comment.beside and drawn:
                drawn += f"  {comment.text}"
            elif comment.row == row:
                lines.append(comment.text)
        map_has_begun = map_has_begun or bool(drawn)
        if map_has_begun:
            lines.append(drawn)
    return "\n".join([heading, *lines]).rstrip("\n") + "\n"
