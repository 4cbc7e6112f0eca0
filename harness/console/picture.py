"""Pictures of a headless screen: one moment as a PNG, or a run as an animated GIF."""

import shutil
import tempfile
import weakref
from os import PathLike
from typing import BinaryIO

from PIL import GifImagePlugin, Image, ImageChops
from pyte.screens import Char

from harness.console import glyphs
from harness.console.screen import Memo, Screen, appearance
from harness.errors import UsageError

UNDERLINE_ROW, STRIKE_ROW = 13, 7

# A GIF counts time in hundredths of a second. One frame in three of 60 Hz is a whole five of them.
HUNDREDTHS_PER_PICTURE = 5
LAST_PICTURE_HUNDREDTHS = 100
LONGEST_DELAY = 0xFFFF
GIF_COLOURS = 255  # and one more for "as before"
LEAVE_IN_PLACE = 1


def _tile(char: Char) -> bytes:
    """A cell's pixels, column by column, so that a row of cells is its tiles joined."""
    glyph, ink, paper = appearance(char)
    tile = Image.new("RGB", (glyphs.WIDTH, glyphs.HEIGHT), paper)
    tile.paste(ink, mask=glyphs.mask(glyph))
    for row, drawn in ((UNDERLINE_ROW, char.underscore), (STRIKE_ROW, char.strikethrough)):
        if drawn:
            tile.paste(ink, (0, row, glyphs.WIDTH, row + 1))
    return tile.transpose(Image.Transpose.TRANSPOSE).tobytes()


_TILES = Memo(_tile)


def render(screen: Screen) -> Image.Image:
    """The screen in RGB, with cells of 8x16 pixels. The cursor is not drawn."""
    width = screen.columns * glyphs.WIDTH
    picture = Image.new("RGB", (width, screen.rows * glyphs.HEIGHT))
    for row in range(screen.rows):
        pixels = b"".join(map(_TILES.__getitem__, screen.characters(row)))
        strip = Image.frombytes("RGB", (glyphs.HEIGHT, width), pixels)
        picture.paste(strip.transpose(Image.Transpose.TRANSPOSE), (0, row * glyphs.HEIGHT))
    return picture


def save_png(screen: Screen, path: str | PathLike[str]) -> None:
    with _create(path) as file:
        render(screen).save(file, "PNG")


class Animation:
    """A GIF that is encoded as it grows, into a temporary file."""

    def __init__(self) -> None:
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        self._size = (0, 0)
        self._seconds = 0.0
        self._next_look = 0
        self._shown: Image.Image | None = None  # the picture that the spool ends on
        self._held: Image.Image | None = None  # the next one, until its delay is known
        self._held_since = 0
        self._skipped: Screen | None = None  # the screen, if its last frame was not looked at

    def add(self, screen: Screen, seconds: float) -> None:
        """Show the screen, as it is now, for so long."""
        now = round(self._seconds * 100)
        self._seconds += seconds
        self._skipped = screen
        if self._held is None or round(self._seconds * 100) > self._next_look:
            self._look(screen, max(now, self._next_look))

    def save(self, path: str | PathLike[str]) -> None:
        """Write all so far. The last picture stays at least a second before the loop restarts."""
        if self._skipped is not None:
            self._look(self._skipped, self._next_look)
        if self._held is None:
            raise UsageError("an animation needs at least one frame")
        delay = max(round(self._seconds * 100) - self._held_since, LAST_PICTURE_HUNDREDTHS)
        header, _ = GifImagePlugin.getheader(Image.new("P", self._size), info={"loop": 0})
        with _create(path) as file:
            file.writelines(header)
            self._spool.seek(0)
            shutil.copyfileobj(self._spool, file)
            file.write(_encode(self._shown, self._held, delay) + b";")

    def _look(self, screen: Screen, now: int) -> None:
        self._skipped = None
        self._next_look = now + HUNDREDTHS_PER_PICTURE
        picture = render(screen)
        self._size = (max(self._size[0], picture.width), max(self._size[1], picture.height))
        if picture.size != self._size:
            picture = picture.crop((0, 0, *self._size))
        if self._held is not None:
            if picture == self._held:
                return
            self._spool.write(_encode(self._shown, self._held, now - self._held_since))
        self._shown, self._held, self._held_since = self._held, picture, now


def _encode(before: Image.Image | None, picture: Image.Image, hundredths: int) -> bytes:
    """One picture of a GIF, with a palette of its own, and transparent where it is as before."""
    area, same = (0, 0, *picture.size), None
    if before is not None and before.size == picture.size:
        difference = ImageChops.difference(before, picture)
        area = difference.getbbox() or area
        same = difference.crop(area).point(lambda level: 255 if level else 0)
        same = same.convert("L").point(lambda level: 0 if level else 255)
    part = _reduce_colours(picture.crop(area))
    if same is not None:
        part.paste(GIF_COLOURS, mask=same)
    pieces = GifImagePlugin.getdata(
        part,
        area[:2],
        duration=10 * min(hundredths, LONGEST_DELAY),
        transparency=GIF_COLOURS,
        disposal=LEAVE_IN_PLACE,
        include_color_table=True,
    )
    return b"".join(pieces)


def _reduce_colours(picture: Image.Image) -> Image.Image:
    """Exact where the colours fit a palette, and never dithered."""
    reduced = picture.quantize(GIF_COLOURS, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
    reduced.putpalette(bytes(reduced.getpalette() or []).ljust(3 * (GIF_COLOURS + 1), b"\0"))
    return reduced


def _create(path: str | PathLike[str]) -> BinaryIO:
    try:
        return open(path, "wb")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
