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
LOOKALIKES = str.maketrans("‘’“”–−◀▶✔✗♦∙АВЕКМНОРСТХаеорсух", "''\"\"--◄►✓×◆·ABEKMHOPCTXaeopcyx")

SHADES = {"░": 64, "▒": 128, "▓": 191}
EIGHTHS = {
    **{"ONE EIGHTH": 1, "ONE QUARTER": 2, "THREE EIGHTHS": 3, "HALF": 4},
    **{"FIVE EIGHTHS": 5, "THREE QUARTERS": 6, "SEVEN EIGHTHS": 7},
}
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]
ACCENT_LIFT = 2  # how much higher an accent stands over a tall letter

# Box drawing: where lines meet, each word's arms, and the steps that lead along an arm.
MIDDLE_X, MIDDLE_Y = 3, 7
ARMS = {"UP": "u", "DOWN": "d", "LEFT": "l", "RIGHT": "r", "VERTICAL": "ud", "HORIZONTAL": "lr"}
WEIGHTS = {"LIGHT": 1, "SINGLE": 1, "HEAVY": 2, "DOUBLE": 3}
DASHES = {"DOUBLE": 2, "TRIPLE": 3, "QUADRUPLE": 4}
DOUBLE = WEIGHTS["DOUBLE"]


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
        return _braille(ord(char) & 0xFF)
    return _letter(glyph)


def _blank(level: int = 0) -> Image.Image:
    return Image.new("L", (WIDTH, HEIGHT), level)


@cache
def _font() -> dict[str, Image.Image]:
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
    font = _font()
    base, *marks = list(unicodedata.normalize("NFD", glyph).translate(LOOKALIKES))
    picture = font.get("ı" if base == "i" and marks else base, font[MISSING])
    for accent in (font[mark] for mark in marks if mark in font):
        if ImageChops.darker(picture, accent).getbbox():
            accent = ImageChops.offset(accent, 0, -ACCENT_LIFT)
        picture = ImageChops.lighter(picture, accent)
    return picture


def _block(char: str) -> Image.Image:
    if char in SHADES:
        return _blank(SHADES[char])
    name = unicodedata.name(char)
    if name.startswith("QUADRANT"):
        parts = name.removeprefix("QUADRANT ").split(" AND ")
        quadrants = [[_side(word, EIGHTHS["HALF"]) for word in part.split()] for part in parts]
        picture = _blank()
        for halves in quadrants:
            picture.paste(SOLID, mask=ImageChops.darker(*halves))
        return picture
    side, _, amount = name.removesuffix(" BLOCK").partition(" ")
    return _side(side, EIGHTHS[amount]) if amount else _blank(SOLID)


def _side(side: str, eighths: int) -> Image.Image:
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
        if dots >> bit & 1:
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
        across, down = (1 if "r" in arms else -1), (1 if "d" in arms else -1)
        path = [(WIDTH, 0), (2, 0), (0, 2), (0, HEIGHT)]
        pen.line([(MIDDLE_X + across * x, MIDDLE_Y + down * y) for x, y in path], SOLID)
        return picture
    _draw_arms(picture, arms)
    if dashed:
        count = DASHES[dashed[1]]
        for gap in range(1, count + 1):
            x, y = WIDTH * gap // count, HEIGHT * gap // count
            picture.paste(0, (x - 1, 0, x, HEIGHT) if "l" in arms else (0, y - 2, WIDTH, y))
    return picture


def _arms(name: str) -> dict[str, int]:
    """The weight of each arm. A clause with no weight has that of the clause before."""
    arms, weight = {}, 0
    for clause in name.split(" AND "):
        words = clause.split()
        weight = next((WEIGHTS[word] for word in words if word in WEIGHTS), weight)
        arms.update({arm: weight for word in words for arm in ARMS.get(word, "")})
    return arms


def _draw_arms(picture: Image.Image, arms: dict[str, int]) -> None:
    """A double arm is a thick one, hollowed out after all the arms are drawn."""

    def span(middle: int, weight: int) -> tuple[int, int]:
        return middle - (weight == DOUBLE), middle + 1 + (weight > 1)

    def stroke(arm: str, weight: int, crossing: int, level: int) -> None:
        upright = arm in "ud"
        left, right = span(MIDDLE_X, weight if upright else crossing)
        top, bottom = span(MIDDLE_Y, crossing if upright else weight)
        left, top = (0 if arm == "l" else left), (0 if arm == "u" else top)
        right, bottom = (WIDTH if arm == "r" else right), (HEIGHT if arm == "d" else bottom)
        picture.paste(level, (left, top, right, bottom))

    for arm, weight in arms.items():
        crossing = max(arms.get(other, 1) for other in ("lr" if arm in "ud" else "ud"))
        stroke(arm, weight, crossing, SOLID)
    single_runs_through = any(arms.get(a) == arms.get(b) == 1 for a, b in ("ud", "lr"))
    for arm in (arm for arm, weight in arms.items() if weight == DOUBLE):
        stroke(arm, 1, 1, 0)
    if single_runs_through:
        for arm in (arm for arm, weight in arms.items() if weight == 1):
            stroke(arm, 1, 1, SOLID)
