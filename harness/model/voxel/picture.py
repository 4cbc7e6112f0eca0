"""A whole frame of play, as rows of palette indices."""

import functools

from harness.model.voxel.art import (
    BACKDROP_HAZES,
    CLEAR,
    DARK,
    GOLD,
    HAZES,
    PLANE_SIZE,
    TEXTURE_SIZE,
    WHITE,
    Art,
)
from harness.model.voxel.heading import HEADING_ONE, heading
from harness.model.voxel.light import SIDES, Texel, lamplight, lit_ink
from harness.model.voxel.player import BLOCK, Player
from harness.model.voxel.tracer import UNIT, Hit
from harness.model.voxel.world import AXES, Block, Vector, X, Y, Z

PIXEL_ONE = 1 << 20
SKY_HEIGHT = 9 * BLOCK
BLUR_WIDTHS = (1.25, 2.5)  # a pixel that covers so many texels is one step more blurred
PLACEABLE = [block for block in Block if block != Block.AIR]
ICON_PANE = 111  # the ink that stands for a clear texel in an icon: the palest of water

Frame = list[list[int]]


class View:
    """The player's view of the world, in which the longer side spans 90 degrees."""

    def __init__(self, player: Player, art: Art, width: int, height: int) -> None:
        self.player, self.art, self.width, self.height = player, art, width, height
        self.pixel = 2 * PIXEL_ONE // max(width, height)
        self.forward, right, up = heading(player.yaw, player.pitch)
        self.right = [part * self.pixel // PIXEL_ONE for part in right]
        self.up = [part * self.pixel // PIXEL_ONE for part in up]
        glow = lamplight(player.world)
        self._lit_ink = functools.cache(functools.partial(lit_ink, player.world, glow, art))

    def direction(self, column: int, row: int) -> Vector:
        """The direction of a pixel's ray."""
        across, above = column - self.width // 2, self.height // 2 - row
        x, y, z = (self.forward[a] + across * self.right[a] + above * self.up[a] for a in AXES)
        return x, y, z

    def length(self, column: int, row: int) -> int:
        """Roughly the length of a pixel's direction, in units: 1 + 13/32 of its offset squared."""
        offsets = column - self.width // 2, self.height // 2 - row
        offsets_in_units = (offset * self.pixel * UNIT // PIXEL_ONE for offset in offsets)
        return UNIT + sum(13 * offset**2 // (32 * UNIT) for offset in offsets_in_units)

    def block_colour(self, hit: Hit, column: int, row: int) -> int | None:
        """The palette index of the texel that a pixel's ray hit, or None if it is transparent."""
        quarters = 4 * hit.depth * self.length(column, row) // (256 * UNIT)  # of a block
        texels_wide = quarters / 4 * self.pixel / PIXEL_ONE * TEXTURE_SIZE
        blur = sum(texels_wide >= width for width in BLUR_WIDTHS)
        haze = min(max(quarters - 20, 0) // 15, HAZES - 1)
        ink = self._lit_ink(Texel.under(hit), blur)
        return None if ink == CLEAR else self.art.block_colour(ink, haze)

    def backdrop_colour(self, column: int, row: int) -> int:
        """The palette index of the sky or the sea, for a pixel whose ray meets no block.

        The sky is a flat map at a fixed height over the eyes, and the sea is one at y = 0.
        """
        first = self.direction(0, row)
        if first[Y] >= 0:
            plane, (x, height, z) = self.art.sky_plane, (0, SKY_HEIGHT, 0)
        else:
            plane, (x, height, z) = self.art.sea_plane, self.player.eye
        ray_y = (first[Y] * UNIT // HEADING_ONE) | 1  # made odd, as the tracer does
        climb = max(abs(ray_y), UNIT // 32)
        away = height * UNIT // climb
        x += first[X] * away // HEADING_ONE + column * (self.right[X] * away // HEADING_ONE)
        z += first[Z] * away // HEADING_ONE + column * (self.right[Z] * away // HEADING_ONE)
        ink = plane[z // BLOCK % PLANE_SIZE * PLANE_SIZE + x // BLOCK % PLANE_SIZE]

        # Haze goes with (1 - sine)^2 of the angle off the horizon; the slant is 32 / sine.
        slant = self.length(column, row) * (256 * UNIT // climb) // (8 * UNIT)
        haze = BACKDROP_HAZES * max(slant - 32, 0) ** 2 // (slant**2 + 1)
        return self.art.backdrop_colour(ink, haze)


def draw(player: Player, art: Art, width: int, height: int, chosen: int = Block.DIRT) -> Frame:
    """The canvas in play, with `chosen` as the block that the hotbar marks."""
    view = View(player, art, width, height)
    aimed = player.aim()
    aimed_axes = {}
    frame = [[0] * width for _ in range(height)]
    for row in range(height):
        for column in range(width):
            colour, behind_glass = None, False
            for hit in player.blocks_along(view.direction(column, row)):
                if aimed and hit.cell == aimed.cell:
                    aimed_axes[column, row] = hit.axis
                colour = view.block_colour(hit, column, row)
                if colour is not None:
                    break
                behind_glass = True
            if colour is None:
                colour = view.backdrop_colour(column, row)
            frame[row][column] = art.glass_tints[colour] if behind_glass else colour
    _outline(frame, aimed_axes)
    _reticle(frame, art)
    _hotbar(frame, art, chosen)
    return frame


def _outline(frame: Frame, axes: dict[tuple[int, int], int]) -> None:
    """Outline the block that is aimed at. `axes` has the axis of the face at each of its pixels.

    This paints its silhouette, and one side of each edge between two of its faces.
    """
    for (column, row), axis in axes.items():
        for x, y in (column - 1, row), (column + 1, row), (column, row - 1), (column, row + 1):
            if 0 <= x < len(frame[0]) and 0 <= y < len(frame) and axes.get((x, y), -1) < axis:
                frame[row][column] = GOLD


def _reticle(frame: Frame, art: Art) -> None:
    """Draw the cross in the middle: dark on light pixels, and white on the others."""
    width, height = len(frame[0]), len(frame)
    column, row, arm = width // 2, height // 2, 1 + min(width, height) // 64
    reach = range(-arm, arm + 1)
    for x, y in {(column + n, row) for n in reach} | {(column, row + n) for n in reach}:
        _, green, _ = art.rgb(frame[y][x])
        frame[y][x] = DARK if green > 160 else WHITE


def _hotbar(frame: Frame, art: Art, chosen: int) -> None:
    """Draw the icons as large as fits. The chosen one comes last, so that its frame is whole."""
    width, height = len(frame[0]), len(frame)
    for blur in range(3):
        side = TEXTURE_SIZE // 2**blur
        if 12 * side <= height and 13 * side <= width:
            break
    else:
        return
    top = height - side - 1
    for block in sorted(PLACEABLE, key=lambda block: block == chosen):
        left = (width - len(PLACEABLE) * (side + 1)) // 2 + (block - 1) * (side + 1) + 1
        for y in range(-1, side + 1):
            for x in range(-1, side + 1):
                colour = WHITE if block == chosen else DARK
                if 0 <= x < side and 0 <= y < side:
                    ink = art.ink(SIDES[block], x << blur, y << blur, blur)
                    colour = art.block_colour(ICON_PANE if ink == CLEAR else ink, 0)
                frame[top + y][left + x] = colour
