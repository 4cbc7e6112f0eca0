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

# A GIF counts time in hundredths of a second. Keeping every third frame of 60 Hz gives exactly 5.
HUNDREDTHS_PER_PICTURE = 5
LAST_PICTURE_HUNDREDTHS = 100
LONGEST_DELAY = 0xFFFF
GIF_COLOURS = 255  # The palette's last entry is transparent, for pixels that have not changed.
GIF_TRAILER = b";"
LEAVE_IN_PLACE = 1  # GIF's disposal method: each picture is drawn over the one before.


def _tile(char: Char) -> bytes:
    """A cell's pixels, column by column, so that joining the cells' bytes gives a whole row."""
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
        self._encoded = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._encoded.close)
        self._size = (0, 0)
        self._seconds = 0.0
        self._next_capture = 0  # in hundredths, as is `_pending_since`
        self._last_encoded: Image.Image | None = None
        self._pending: Image.Image | None = None  # captured, but its delay is not yet known
        self._pending_since = 0
        self._skipped: Screen | None = None  # the screen, if its last frame was not captured

    def add(self, screen: Screen, seconds: float) -> None:
        """Show the screen, as it is now, for this many seconds."""
        now = round(self._seconds * 100)
        self._seconds += seconds
        self._skipped = screen
        if self._pending is None or round(self._seconds * 100) > self._next_capture:
            self._capture(screen, max(now, self._next_capture))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the GIF. Its last picture stays for at least a second before it starts again."""
        if self._skipped is not None:
            self._capture(self._skipped, self._next_capture)
        if self._pending is None:
            raise UsageError("an animation needs at least one frame")
        delay = max(round(self._seconds * 100) - self._pending_since, LAST_PICTURE_HUNDREDTHS)
        header, _ = GifImagePlugin.getheader(Image.new("P", self._size), info={"loop": 0})
        with _create(path) as file:
            file.writelines(header)
            self._encoded.seek(0)
            shutil.copyfileobj(self._encoded, file)
            file.write(_encode(self._last_encoded, self._pending, delay) + GIF_TRAILER)

    def _capture(self, screen: Screen, now: int) -> None:
        self._skipped = None
        self._next_capture = now + HUNDREDTHS_PER_PICTURE
        picture = render(screen)
        self._size = (max(self._size[0], picture.width), max(self._size[1], picture.height))
        if picture.size != self._size:
            picture = picture.crop((0, 0, *self._size))
        if self._pending is not None:
            if picture == self._pending:
                return
            self._encoded.write(
                _encode(self._last_encoded, self._pending, now - self._pending_since)
            )
        self._last_encoded, self._pending, self._pending_since = self._pending, picture, now


def _encode(before: Image.Image | None, picture: Image.Image, hundredths: int) -> bytes:
    """One picture of a GIF, with its own palette. It is transparent where it equals `before`."""
    area, unchanged = (0, 0, *picture.size), None
    if before is not None and before.size == picture.size:
        difference = ImageChops.difference(before, picture)
        area = difference.getbbox() or area
        # Make every difference large first, or the conversion to grey would round small ones away.
        changed = difference.crop(area).point(lambda level: 255 if level else 0).convert("L")
        unchanged = changed.point(lambda level: 0 if level else 255)
    part = _reduce_colours(picture.crop(area))
    if unchanged is not None:
        part.paste(GIF_COLOURS, mask=unchanged)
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
    """Convert to a palette, with no dithering. If the colours fit, they stay exact."""
    reduced = picture.quantize(GIF_COLOURS, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
    reduced.putpalette(bytes(reduced.getpalette() or []).ljust(3 * (GIF_COLOURS + 1), b"\0"))
    return reduced


def _create(path: str | PathLike[str]) -> BinaryIO:
    try:
        return open(path, "wb")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
