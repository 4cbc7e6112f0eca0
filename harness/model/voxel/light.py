"""What a face looks like: its texture, darkened by its direction, the sun and its neighbours."""

from typing import NamedTuple

from harness.model.voxel.art import SHADES, TEXTURE_SIZE, Art, Texture
from harness.model.voxel.tracer import UNIT, Hit, trace
from harness.model.voxel.world import SIZE, Block, Vector, World, X, Y, Z, moved

SUN = (1, 3, 1)
TEXEL = UNIT // TEXTURE_SIZE
FACE_AXES = {X: (Z, Y), Y: (X, Z), Z: (X, Y)}  # along which a texture's u and v run

# How many shades darker than its texture a face is, by (axis, side).
IN_SUN = {(X, 1): 2, (Y, 1): 0, (Z, 1): 1}
IN_SHADE = {(X, -1): 4, (X, 1): 4, (Y, -1): 6, (Y, 1): 4, (Z, -1): 5, (Z, 1): 5}

SIDES = {
    Block.DIRT: Texture.GRASS_SIDE,
    Block.STONE: Texture.STONE,
    Block.BRICK: Texture.BRICK,
    Block.PLANKS: Texture.PLANKS,
    Block.LOG: Texture.BARK,
    Block.LEAVES: Texture.LEAVES,
    Block.SAND: Texture.SAND,
    Block.WATER: Texture.WATER,
}


class Texel(NamedTuple):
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
        covered = world[moved(texel.cell, Y, 1)] != Block.AIR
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
    return trace(world, start, SUN) is None


def occlusion(world: World, texel: Texel) -> int:
    """Each corner is a shade darker for each block that touches it; between them, a blend."""
    across, along = FACE_AXES[texel.axis]
    u, v = ((place + 0.5) / TEXTURE_SIZE for place in (texel.u, texel.v))
    blend = 0.0
    for du, u_share in (-1, 1 - u), (1, u):
        for dv, v_share in (-1, 1 - v), (1, v):
            beside, beyond = moved(texel.front, across, du), moved(texel.front, along, dv)
            sides = bool(world[beside]) + bool(world[beyond])
            shut = sides == 2 or bool(world[moved(beside, along, dv)])
            blend += (sides + shut) * u_share * v_share
    return int(blend + 0.5)


def lit_ink(world: World, art: Art, texel: Texel, blur: int) -> int:
    darkness = (IN_SUN if in_sun(world, texel) else IN_SHADE)[texel.axis, texel.side]
    darkness += occlusion(world, texel)
    texture, column, row = texture_of(world, texel), texel.u, TEXTURE_SIZE - 1 - texel.v
    if texture == Texture.GRASS:  # each block has its 4x4 squares in an order of its own
        x, _, z = texel.cell
        order = (z * SIZE + x) ** 2 * 0x61C88647 >> 24
        column, row = column ^ order & 12, row ^ order >> 4 & 12
    ink = art.ink(texture, column, row, blur)
    return ink - min(darkness, ink % SHADES)
