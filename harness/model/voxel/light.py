"""What a face of a block looks like.

Its texture is darkened by the way that it faces and by the blocks around it, and lit by the sun
and by lamps. Darkness is counted in shades: see art.py.
"""

from collections.abc import Mapping
from typing import NamedTuple

from harness.model.maths import clamp
from harness.model.voxel.art import CLEAR, SHADES, TEXTURE_SIZE, Art, Texture
from harness.model.voxel.tracer import UNIT, Hit, hits
from harness.model.voxel.world import AXES, SIZE, Block, Vector, World, X, Y, Z, inside, moved

SUN = (1, 3, 1)
TEXEL = UNIT // TEXTURE_SIZE
FACE_AXES = {X: (Z, Y), Y: (X, Z), Z: (X, Y)}  # along which a texture's u and v run

# How many shades darker than its texture a face is, by (axis, side).
IN_SUN = {(X, 1): 2, (Y, 1): 0, (Z, 1): 1}
IN_SHADE = {(X, -1): 4, (X, 1): 4, (Y, -1): 6, (Y, 1): 4, (Z, -1): 5, (Z, 1): 5}

LAMP_GLOW = 9  # in a lamp's own cell
UNLAMPED = 6  # the darkness by lamplight is this, less the glow,
BRIGHTEST = -2  # but at least this
GRASS_HASH = 0x61C88647

Glow = Mapping[Vector, int]  # the lamplight in each cell that has any

SIDES = {
    Block.DIRT: Texture.GRASS_SIDE,
    Block.STONE: Texture.STONE,
    Block.BRICK: Texture.BRICK,
    Block.PLANKS: Texture.PLANKS,
    Block.LOG: Texture.BARK,
    Block.LEAVES: Texture.LEAVES,
    Block.SAND: Texture.SAND,
    Block.WATER: Texture.WATER,
    Block.GLASS: Texture.GLASS,
    Block.LAMP: Texture.LAMP,
}


class Texel(NamedTuple):
    """One of the 16x16 dots of a face."""

    cell: Vector
    axis: int
    side: int
    u: int
    v: int

    @classmethod
    def under(cls, hit: Hit) -> "Texel":
        u, v = (hit.point[axis] % UNIT // TEXEL for axis in FACE_AXES[hit.axis])
        return cls(hit.cell, hit.axis, hit.side, u, v)

    @property
    def front(self) -> Vector:
        return moved(self.cell, self.axis, self.side)


def texture_of(world: World, texel: Texel) -> Texture:
    block = Block(world[texel.cell])
    if block == Block.DIRT:
        covered = world.stops_light(moved(texel.cell, Y, 1))
        if covered or (texel.axis, texel.side) == (Y, -1):
            return Texture.DIRT
        if texel.axis == Y:
            return Texture.GRASS
    if block == Block.LOG and texel.axis == Y:
        return Texture.RINGS
    return SIDES[block]


def in_sun(world: World, texel: Texel) -> bool:
    """Whether a ray from the texel's middle toward the sun gets out of the world."""
    if texel.side < 0:
        return False
    x, y, z = texel.front
    start = (x * UNIT, y * UNIT, z * UNIT)
    for axis, place in zip(FACE_AXES[texel.axis], (texel.u, texel.v), strict=True):
        start = moved(start, axis, place * TEXEL + TEXEL // 2)
    return not any(world.stops_light(hit.cell) for hit in hits(world, start, SUN))


def lamplight(world: World) -> Glow:
    """The glow of each cell that has any: a step fainter for each cell on the way from a lamp."""
    lamps = (index for index, block in enumerate(world.blocks) if block == Block.LAMP)
    frontier = {(index % SIZE, index // SIZE**2, index // SIZE % SIZE) for index in lamps}
    glow: dict[Vector, int] = {}
    for level in range(LAMP_GLOW, 0, -1):
        glow |= dict.fromkeys(frontier, level)
        around = {moved(cell, axis, way) for cell in frontier for axis in AXES for way in (-1, 1)}
        unlit = around - glow.keys()
        frontier = {cell for cell in unlit if inside(cell) and not world.stops_light(cell)}
    return glow


def surroundings(world: World, glow: Glow, texel: Texel) -> tuple[int, int]:
    """A texel's darkness from the blocks around it, and its glow, blended from the face's corners.

    A corner is a shade darker for each block that touches it, and has the glow of the brightest
    cell that does. Two blocks that meet there hide the cell behind them.
    """
    across, along = FACE_AXES[texel.axis]
    u, v = ((place + 0.5) / TEXTURE_SIZE for place in (texel.u, texel.v))
    darkness = brightness = 0.0
    for du, u_share in (-1, 1 - u), (1, u):
        for dv, v_share in (-1, 1 - v), (1, v):
            sides = [moved(texel.front, across, du), moved(texel.front, along, dv)]
            shut = all(map(world.stops_light, sides))
            touching = sides if shut else [*sides, moved(sides[0], along, dv)]
            share = u_share * v_share
            darkness += share * (3 if shut else sum(map(world.stops_light, touching)))
            brightness += share * max(glow.get(cell, 0) for cell in (texel.front, *touching))
    return int(darkness + 0.5), int(brightness + 0.5)


def darkness_of(world: World, glow: Glow, texel: Texel) -> int:
    """How many shades darker than its texture a texel is. The sun or lamps light it, not both."""
    if world[texel.cell] == Block.LAMP:
        return 0
    by_sun = (IN_SUN if in_sun(world, texel) else IN_SHADE)[texel.axis, texel.side]
    by_blocks, brightness = surroundings(world, glow, texel)
    return by_blocks + min(by_sun, max(UNLAMPED - brightness, BRIGHTEST))


def shuffled_grass(cell: Vector, column: int, row: int) -> tuple[int, int]:
    """Reorder the 4x4 squares of the grass differently on each block, so a lawn has no pattern."""
    x, _, z = cell
    order = ((z * SIZE + x) ** 2 * GRASS_HASH) >> 24
    square_bits = 0b1100  # the bits of a column or a row that choose a square
    return column ^ (order & square_bits), row ^ ((order >> 4) & square_bits)


def lit_ink(world: World, glow: Glow, art: Art, texel: Texel, blur: int) -> int:
    """A texel's ink with its light applied, or CLEAR if it is transparent."""
    texture, column, row = texture_of(world, texel), texel.u, TEXTURE_SIZE - 1 - texel.v
    if texture == Texture.GLASS:
        if world[texel.front] == Block.GLASS:
            return CLEAR
        blur = min(blur, 1)
    if texture == Texture.GRASS:
        column, row = shuffled_grass(texel.cell, column, row)
    ink = art.ink(texture, column, row, blur)
    if ink == CLEAR:
        return ink
    ramp, shade = divmod(ink, SHADES)
    return ramp * SHADES + clamp(shade - darkness_of(world, glow, texel), 0, SHADES - 1)
