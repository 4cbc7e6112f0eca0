"""The textures and colours that a frame is made of. They are data, read from the program.

A ramp is one material's colours from dark to light, and a shade is one step of it. An ink is a
shade of a ramp. Haze is how much distance has faded a colour.
"""

from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum

TEXTURE_SIZE = 16
SHADES = 16  # an ink is ramp * SHADES + shade
INKS = 8 * SHADES
CLEAR = INKS  # a texel that the ray passes through
HAZES = 8
BACKDROP_INKS = 7
BACKDROP_HAZES = 32
PLANE_SIZE = 128
DARK, WHITE, GOLD = 0, 1, 2  # in the palette


class Texture(IntEnum):
    GRASS = 0
    GRASS_SIDE = 1
    DIRT = 2
    STONE = 3
    BRICK = 4
    PLANKS = 5
    BARK = 6
    RINGS = 7
    LEAVES = 8
    SAND = 9
    WATER = 10
    GLASS = 11
    LAMP = 12


@dataclass(frozen=True)
class Art:
    """The program's tables, each named as its variable is."""

    texture_art: bytes
    sky_plane: bytes
    sea_plane: bytes
    colour_map: bytes
    palette: bytes
    glass_tints: bytes

    def ink(self, texture: Texture, column: int, row: int, blur: int) -> int:
        """A texel's ink. Blurred, it is the commonest ramp of a square, at its mean shade."""
        side = 2**blur
        shades = defaultdict(list)
        for y in range(row - row % side, row - row % side + side):
            first = (texture * TEXTURE_SIZE + y) * TEXTURE_SIZE + column - column % side
            for ink in self.texture_art[first : first + side]:
                shades[ink // SHADES].append(ink % SHADES)
        ramp = max(sorted(shades), key=lambda ramp: len(shades[ramp]))
        return ramp * SHADES + int(sum(shades[ramp]) / len(shades[ramp]) + 0.5)

    def block_colour(self, ink: int, haze: int) -> int:
        return self.colour_map[haze * INKS + ink]

    def backdrop_colour(self, ink: int, haze: int) -> int:
        return self.colour_map[HAZES * INKS + haze * BACKDROP_INKS + ink]

    def rgb(self, colour: int) -> tuple[int, int, int]:
        blue, green, red = self.palette[colour * 4 : colour * 4 + 3]
        return red, green, blue
