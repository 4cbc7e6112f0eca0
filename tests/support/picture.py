"""The picture that a game means to show, read from its memory, and the one that pyte holds.

In both, a cell is (glyph, ink, paper) in pyte's terms. A space has no ink.
"""

import struct

from pyte import graphics

COLOURS_NONE = 3
NEVER_HALF = 0x8000
RIGHT_HALF = 1


def numbers(read, name, code, count):
    return struct.unpack(f"<{count}{code}", read(name, count * struct.calcsize(code)))


def intended(read):
    """`read(name, size)` gives the first bytes of a variable."""
    columns, rows, pitch, cell_height, depth, rgb_count = (
        numbers(read, name, "I", 1)[0]
        for name in [
            "text_columns",
            "text_rows",
            "cell_pitch",
            "canvas_cell_height",
            "colour_depth",
            "rgb_colour_count",
        ]
    )
    canvas = numbers(read, "canvas", "H", pitch * rows * cell_height)
    text = numbers(read, "text_cells", "Q", pitch * rows)
    brushes = numbers(read, "palette_brushes", "Q", max(canvas) + 1)
    halves = numbers(read, "palette_colours", "H", max(canvas) + 1)
    values = numbers(read, "colour_values", "I", 256 + rgb_count)

    def colour(number):
        if number < 16:
            return (graphics.FG_ANSI | graphics.FG_AIXTERM)[30 + number + 52 * (number >= 8)]
        return graphics.FG_BG_256[number] if number < 256 else f"{values[number]:06x}"

    def cell(glyph, ink, paper):
        if depth == COLOURS_NONE:
            assert glyph == " " or ink == 1
            return plain(glyph, "default", "reversed" if paper else "default")
        return plain(glyph, colour(ink), colour(paper))

    def painted(brush):
        glyph = (brush >> 32).to_bytes(4, "little").rstrip(b"\0").decode()
        return cell(glyph, brush >> 16 & 0xFFFF, brush & 0xFFFF)

    def at(column, row):
        if over := text[row * pitch + column]:
            return None if over == RIGHT_HALF else painted(over)
        top = canvas[row * cell_height * pitch + column]
        bottom = canvas[((row + 1) * cell_height - 1) * pitch + column]
        if halves[top] == halves[bottom] or (halves[top] | halves[bottom]) & NEVER_HALF:
            return painted(brushes[top])
        if depth == COLOURS_NONE and halves[bottom]:
            return cell("▄", 1, 0)
        return cell("▀", halves[top], halves[bottom])

    return [[at(column, row) for column in range(columns)] for row in range(rows)]


def plain(glyph, ink, paper):
    """One spelling for cells that look the same."""
    if glyph == "▄" and ink != "default":
        return "▀", paper, ink
    return glyph, None if glyph == " " else ink, paper


def shown(display):
    """What a `tests.support.pty.Display` holds. The right half of a wide character is None."""

    def cell(char):
        paper = "reversed" if char.reverse else char.bg.replace("bfight", "bright")  # pyte's slip
        return plain(char.data, char.fg, paper) if char.data else None

    screen = display.screen
    return [[cell(screen.buffer[y][x]) for x in range(screen.columns)] for y in range(screen.lines)]
