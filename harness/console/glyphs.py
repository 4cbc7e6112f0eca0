"""The shape of each character in a screenshot. No system font is used, so all systems agree.

Text comes from font.txt. Blocks, box-drawing characters and Braille are worked out from their
Unicode names and numbers, so that they fill their cells and join as in a good terminal.
"""

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw

WIDTH, HEIGHT = 8, 16
SOLID = 255
MISSING = "\ufffd"
#: Characters that the font lacks, and those that are drawn for them. The letters are Cyrillic.
LOOKALIKES = str.maketrans("‘’“”–−◀▶✔✗♦∙АВЕКМНОРСТХаеорсух", "''\"\"--◄►✓×◆·ABEKMHOPCTXaeopcyx")

SHADES = {"░": 64, "▒": 128, "▓": 191}
EIGHTHS = {
    **{"ONE EIGHTH": 1, "ONE QUARTER": 2, "THREE EIGHTHS": 3, "HALF": 4},
    **{"FIVE EIGHTHS": 5, "THREE QUARTERS": 6, "SEVEN EIGHTHS": 7},
}
#: The column and row of the dot for each bit of a Braille character's code.
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]
ACCENT_LIFT = 2  # how much higher an accent stands over a tall letter

# A box-drawing character has up to four arms, each from the middle of the cell to one edge.
MIDDLE_X, MIDDLE_Y = 3, 7
VERTICAL, HORIZONTAL = ("up", "down"), ("left", "right")
LIGHT, HEAVY, DOUBLE = 1, 2, 3  # the weight of an arm, which is also its width in pixels
# What the words in such a character's Unicode name mean.
ARMS = {
    **{arm.upper(): (arm,) for arm in VERTICAL + HORIZONTAL},
    "VERTICAL": VERTICAL,
    "HORIZONTAL": HORIZONTAL,
}
WEIGHTS = {"LIGHT": LIGHT, "SINGLE": LIGHT, "HEAVY": HEAVY, "DOUBLE": DOUBLE}
DASHES = {"DOUBLE": 2, "TRIPLE": 3, "QUADRUPLE": 4}


@lru_cache(4096)
def mask(glyph: str) -> Image.Image:
    """How much ink covers each pixel of the cell, from 0 to 255."""
    if glyph.isspace() or not glyph:
        return _blank()
    char = glyph[0]
    if "─" <= char <= "╿":
        return _box(unicodedata.name(char).removeprefix("BOX DRAWINGS "))
    if "▀" <= char <= "▟":
        return _block(char)
    if "⠀" <= char <= "⣿":
        return _braille(ord(char) - ord("⠀"))
    return _letter(glyph)


def _blank(level: int = 0) -> Image.Image:
    return Image.new("L", (WIDTH, HEIGHT), level)


@cache
def _font() -> dict[str, Image.Image]:
    """The pictures in font.txt, whose first lines describe its format."""
    font = {}
    text = Path(__file__).with_name("font.txt").read_text("utf-8")
    for top, names, pictures in re.findall(r"^(\d+) +(.+)\n((?: {4}.+\n)+)", text, re.MULTILINE):
        rows = [row.split() for row in pictures.splitlines()]
        for name, *picture in zip(names.split(), *rows, strict=True):
            font[name] = _blank()
            for y, row in enumerate(picture, int(top)):
                for dot in re.finditer("#", row):
                    font[name].putpixel((dot.start(), y), SOLID)
    return font


def _letter(glyph: str) -> Image.Image:
    """A letter from the font, with any accents drawn over it."""
    font = _font()
    base, *marks = list(unicodedata.normalize("NFD", glyph).translate(LOOKALIKES))
    if base == "i" and marks:
        base = "ı"  # The accent takes the dot's place.
    picture = font.get(base, font[MISSING])
    for accent in (font[mark] for mark in marks if mark in font):
        if ImageChops.darker(picture, accent).getbbox():  # They would overlap.
            accent = ImageChops.offset(accent, 0, -ACCENT_LIFT)
        picture = ImageChops.lighter(picture, accent)
    return picture


def _block(char: str) -> Image.Image:
    """Draw a block from a name such as `LOWER HALF BLOCK` or `QUADRANT UPPER LEFT`."""
    if char in SHADES:
        return _blank(SHADES[char])
    name = unicodedata.name(char)
    if name.startswith("QUADRANT"):
        picture = _blank()
        for quadrant in name.removeprefix("QUADRANT ").split(" AND "):
            halves = [_side(word, EIGHTHS["HALF"]) for word in quadrant.split()]
            picture.paste(SOLID, mask=ImageChops.darker(*halves))  # where both halves have ink
        return picture
    side, _, amount = name.removesuffix(" BLOCK").partition(" ")
    return _side(side, EIGHTHS[amount]) if amount else _blank(SOLID)


def _side(side: str, eighths: int) -> Image.Image:
    """A cell that is filled from one side, by so many eighths."""
    across, down = WIDTH * eighths // 8, HEIGHT * eighths // 8
    areas = {
        "UPPER": (0, 0, WIDTH, down),
        "LOWER": (0, HEIGHT - down, WIDTH, HEIGHT),
        "LEFT": (0, 0, across, HEIGHT),
        "RIGHT": (WIDTH - across, 0, WIDTH, HEIGHT),
    }
    picture = _blank()
    picture.paste(SOLID, areas[side])
    return picture


def _braille(dots: int) -> Image.Image:
    picture = _blank()
    for bit, (x, y) in enumerate(BRAILLE_DOTS):
        if dots & (1 << bit):
            picture.paste(SOLID, (4 * x + 1, 4 * y + 1, 4 * x + 3, 4 * y + 3))
    return picture


def _box(name: str) -> Image.Image:
    """Draw a name such as `DOWN SINGLE AND RIGHT DOUBLE` or `LIGHT ARC UP AND LEFT`."""
    picture = _blank()
    pen = ImageDraw.Draw(picture)
    if "DIAGONAL" in name:
        if "UPPER RIGHT" not in name:
            pen.line((0, 0, WIDTH - 1, HEIGHT - 1), SOLID)
        if "UPPER LEFT" not in name:
            pen.line((WIDTH - 1, 0, 0, HEIGHT - 1), SOLID)
        return picture
    dashed = re.search(r"(\w+) DASH ", name)
    arms = _arms(name.replace(dashed[0], "") if dashed else name)
    if "ARC" in name:
        across, down = (1 if "right" in arms else -1), (1 if "down" in arms else -1)
        path = [(WIDTH, 0), (2, 0), (0, 2), (0, HEIGHT)]
        pen.line([(MIDDLE_X + across * x, MIDDLE_Y + down * y) for x, y in path], SOLID)
        return picture
    _draw_arms(picture, arms)
    if dashed:
        count = DASHES[dashed[1]]
        for gap in range(1, count + 1):
            x, y = WIDTH * gap // count, HEIGHT * gap // count
            gap_area = (x - 1, 0, x, HEIGHT) if "left" in arms else (0, y - 2, WIDTH, y)
            picture.paste(0, gap_area)
    return picture


def _arms(name: str) -> dict[str, int]:
    """The weight of each arm. A clause with no weight has that of the clause before."""
    arms, weight = {}, 0
    for clause in name.split(" AND "):
        words = clause.split()
        weight = next((WEIGHTS[word] for word in words if word in WEIGHTS), weight)
        arms.update({arm: weight for word in words for arm in ARMS.get(word, ())})
    return arms


def _draw_arms(picture: Image.Image, arms: dict[str, int]) -> None:
    """A double arm is drawn solid, and hollowed out once all the arms are there."""
    for arm, weight in arms.items():
        crossing_arms = HORIZONTAL if arm in VERTICAL else VERTICAL
        crossing_weight = max(arms.get(other, LIGHT) for other in crossing_arms)
        picture.paste(SOLID, _arm_area(arm, weight, crossing_weight))
    for arm, weight in arms.items():
        if weight == DOUBLE:
            picture.paste(0, _arm_area(arm, LIGHT, LIGHT))
    # The hollowing has cut any light line that runs right through the cell.
    if any(arms.get(one) == arms.get(other) == LIGHT for one, other in (VERTICAL, HORIZONTAL)):
        for arm, weight in arms.items():
            if weight == LIGHT:
                picture.paste(SOLID, _arm_area(arm, LIGHT, LIGHT))


def _arm_area(arm: str, weight: int, crossing_weight: int) -> tuple[int, int, int, int]:
    """An arm's rectangle. It runs from its edge to the far side of the line that crosses it."""

    def line_edges(middle: int, line_weight: int) -> tuple[int, int]:
        start = middle - 1 if line_weight == DOUBLE else middle
        return start, start + line_weight

    left, right = line_edges(MIDDLE_X, weight if arm in VERTICAL else crossing_weight)
    top, bottom = line_edges(MIDDLE_Y, crossing_weight if arm in VERTICAL else weight)
    return (
        0 if arm == "left" else left,
        0 if arm == "up" else top,
        WIDTH if arm == "right" else right,
        HEIGHT if arm == "down" else bottom,
    )
