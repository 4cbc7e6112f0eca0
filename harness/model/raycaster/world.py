"""All that a level in play consists of. Places are Q8: a cell is 256 wide."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from harness.model.raycaster import level as tiles
from harness.model.raycaster.level import SIDE, Level

CELL = 256
FULL_HEALTH = 100
DOOR_TRAVEL = 16


class Cell(IntEnum):
    FLOOR, STONE, BRICK, METAL, WOOD, DOOR = range(6)


class Kind(IntEnum):
    NONE, BARREL, PILLAR, KEY, ENEMY, CORPSE = range(6)


class State(IntEnum):
    INACTIVE, CHASING, HURT, DEAD = range(4)


class Colour(IntEnum):
    WHITE, RED, FLASH = range(3)


CELL_OF = dict(zip(".#BMW+", Cell, strict=True))
KIND_OF = {"O": Kind.BARREL, "I": Kind.PILLAR, "K": Kind.KEY, "E": Kind.ENEMY}
COLOUR_OF = {"*": Colour.WHITE, "!": Colour.RED}
RADII = {Colour.WHITE: 1280, Colour.RED: 1024, Colour.FLASH: 1408}


@dataclass(eq=False)
class Body:
    x: int
    y: int


@dataclass(eq=False)
class Player(Body):
    angle: int  # whole degrees: 0 is east, 90 south
    health: int = FULL_HEALTH


@dataclass(eq=False)
class Sprite(Body):
    type: Kind
    health: int = 0
    state: State = State.INACTIVE
    stun_timer: int = 0
    attack_timer: int = 0


@dataclass
class Light:
    x: int
    y: int
    colour: Colour
    intensity: int = 0

    @property
    def radius_squared(self) -> int:
        return RADII[self.colour] ** 2


@dataclass
class Door:
    open: bool = False
    slide: int = 0  # how far its leaves have parted; only the picture depends on it


def cell_at(x: int, y: int) -> int:
    return y // CELL * SIDE + x // CELL


def middle(cell: int) -> tuple[int, int]:
    return cell % SIDE * CELL + CELL // 2, cell // SIDE * CELL + CELL // 2


class World:
    """A level, as it begins."""

    def __init__(self, level: Level) -> None:
        self.level = level
        inside = level.inside()
        self.map = [
            CELL_OF.get(tile, Cell.FLOOR if cell in inside else Cell.STONE)
            for cell, tile in enumerate(level.tiles)
        ]
        self.doors = {cell: Door() for cell in level.cells(tiles.DOOR)}
        self.obstacles = set(level.cells(tiles.OBSTACLES))
        (start,) = level.cells(tiles.STARTS)
        self.player = Player(*middle(start), angle=90 * tiles.STARTS.index(level.tiles[start]))
        self.sprites = [
            Sprite(*middle(cell), KIND_OF[level.tiles[cell]]) for cell in level.cells(tiles.SPRITES)
        ]
        for enemy in self.all(Kind.ENEMY):
            enemy.health = FULL_HEALTH
        self.lights = [Light(self.player.x, self.player.y, Colour.FLASH)] + [
            Light(*middle(cell), COLOUR_OF[level.tiles[cell]]) for cell in level.cells(tiles.LIGHTS)
        ]
        self.tick_count = self.gun_fire_timer = self.hurt_timer = 0
        self.won = False
        self.update_lights()

    def all(self, kind: Kind) -> list[Sprite]:
        return [sprite for sprite in self.sprites if sprite.type is kind]

    @property
    def bodies(self) -> list[Body]:
        return [self.player, *self.all(Kind.ENEMY)]

    @property
    def keys(self) -> tuple[int, int]:
        """Held, and in all."""
        held = len(self.all(Kind.NONE))
        return held, held + len(self.all(Kind.KEY))

    @property
    def kills(self) -> tuple[int, int]:
        """Dead enemies, and all enemies."""
        dead = len(self.all(Kind.CORPSE))
        return dead, dead + len(self.all(Kind.ENEMY))

    @property
    def lost(self) -> bool:
        return self.player.health == 0

    @property
    def over(self) -> bool:
        return self.won or self.lost

    def is_passable(self, cell: int) -> bool:
        return self.doors[cell].open if cell in self.doors else self.map[cell] is Cell.FLOOR

    def update_lights(self) -> None:
        """The muzzle flash goes with the player and the gun, and red lights blink."""
        self.lights[0].x, self.lights[0].y = self.player.x, self.player.y
        intensities = {
            Colour.FLASH: 10 if self.gun_fire_timer > 4 else 0,
            Colour.WHITE: 4,
            Colour.RED: 6 if self.tick_count % 32 >= 16 else 1,
        }
        for light in self.lights:
            light.intensity = intensities[light.colour]
