"""How light falls on a surface, and the patterns of the walls."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from harness.model.maths import ONE
from harness.model.raycaster.world import Cell, Colour, World

TILE = 64  # the lights are sampled at the middle of squares this wide: a quarter of a cell
TIER_STARTS = (2 * ONE, 4 * ONE, 8 * ONE)  # shade blocks have four bands of distance, or tiers
HURT_RED = 4
BRIGHTEST_FIGURE = 12

#: The plain wall or door whose colours each wall has.
COLOURED_AS = {
    **{cell: cell for cell in Cell if cell <= Cell.DOOR},
    Cell.GOLD_DOOR: Cell.WOOD,
    Cell.RED_DOOR: Cell.BRICK,
    Cell.BLUE_DOOR: Cell.METAL,
    Cell.EXIT: Cell.DOOR,
    **{cell: Cell(cell - Cell.SECRET_STONE + 1) for cell in Cell if cell >= Cell.SECRET_STONE},
}


class Lighting(NamedTuple):
    """What the lights give to a place."""

    intensity: int  # of the strongest light
    colour: Colour
    glow: int  # of them all, each fading with distance: Q8
    red_glow: int


class Shade(NamedTuple):
    """How something is lit: how red the light is, and how bright."""

    red: int
    level: int  # in pixels, higher is brighter; in shade blocks, darker


class Tone(IntEnum):
    """The parts of a wall's pattern in shade blocks."""

    JOINT, FACE, LOCK = 0, 3, 5


def light_at(world: World, x: int, y: int) -> Lighting:
    intensity, colour, glow, red_glow = 0, Colour.WHITE, 0, 0
    for light in world.lights:
        left = light.radius_squared - (light.x - x) ** 2 - (light.y - y) ** 2
        if left > 0:
            if light.intensity > intensity:
                intensity, colour = light.intensity, light.colour
            share = 256 * light.intensity * left // light.radius_squared
            glow += share
            red_glow += share if light.colour is Colour.RED else 0
    return Lighting(intensity, colour, glow, red_glow)


def side_as_lit(wall: Cell, side: int) -> int:
    """The side whose light a wall gets. A secret wall gets the other's: the only clue to it."""
    return 1 - side if wall >= Cell.SECRET_STONE else side


def surface_shade(world: World, distance: int, side: int, x: int, y: int, *, pixels: bool) -> Shade:
    """The shade of a wall, in the pixel look or else in shade blocks."""
    lit = light_at(world, x - x % TILE + TILE // 2, y - y % TILE + TILE // 2)
    if pixels:
        boost = min(5, (lit.glow - lit.red_glow // 2 + 128) // 256)
        level = distance_level(distance) - 2 * side + boost
        red = min(5, (lit.red_glow + 128) // 256)
    else:
        tier = sum(distance >= start for start in TIER_STARTS)
        level = 2 * max(0, tier - lit.intensity // 2) + side
        red = 0
        if lit.colour is Colour.RED:
            red = 2 if lit.intensity == 1 else 4
    return Shade(red | HURT_RED if world.hurt_timer else red, level)


def distance_level(distance: int) -> int:
    """The brightness that is left, in the pixel look: it halves in eight cells."""
    return 1 + 10 * 8 * ONE // (distance + 8 * ONE)


def figure_shade(world: World, distance: int, x: int, y: int, *, pixels: bool) -> Shade:
    """The shade of a sprite or the gun. They get less red and less glare than walls do."""
    red, level = surface_shade(world, distance, 0, x, y, pixels=pixels)
    return Shade(2 if red >= 4 else 0, min(level, BRIGHTEST_FIGURE))


def wall_pattern(wall: Cell, u: int, v: int) -> Tone:
    """The tone at one point of a wall in shade blocks. u runs across and v down, from 0 to 255."""
    from_edge = min(u, v, 255 - u, 255 - v)
    match wall:
        case Cell.STONE:
            joint = from_edge < 32
        case Cell.BRICK:
            course = v // 64
            joint = v % 64 < 16 or (u + 64 * course) % 128 < 16
        case Cell.METAL:
            joint = (u // 32 + v // 32) % 2 == 0
        case Cell.WOOD:
            joint = u % 32 < 8
        case _:
            joint = from_edge < 24
            if not joint and 112 <= v < 144:
                return Tone.LOCK
    return Tone.JOINT if joint else Tone.FACE
