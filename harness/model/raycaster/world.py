"""The state of a level in play. Positions are Q8 fixed-point numbers: a cell is 256 wide."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from harness.model.raycaster import level as tiles
from harness.model.raycaster.level import SIDE, Level, neighbours

CELL = 256
FULL_HEALTH = 100
DOOR_TRAVEL = 16
MAX_MISSILES = 32
NOTICE_TICKS, HURT_TICKS, HURT_MARK_TICKS = 180, 8, 48


class Cell(IntEnum):
    """What a cell of the map is. Every kind from DOOR on has a `Door`."""

    FLOOR, STONE, BRICK, METAL, WOOD, DOOR, GOLD_DOOR, RED_DOOR, BLUE_DOOR, EXIT = range(10)
    SECRET_STONE, SECRET_BRICK, SECRET_METAL, SECRET_WOOD = range(10, 14)


class Type(IntEnum):
    """What a sprite is. Keys, enemies, corpses and supplies also have a kind."""

    NONE, BARREL, PILLAR, KEY, ENEMY, CORPSE, SUPPLY, BLAST, WRECK, FIREBALL = range(10)


class Supply(IntEnum):
    HEALTH, SHELLS, SHOTGUN = range(3)


class State(IntEnum):
    """What an enemy is doing. An inactive one is asleep."""

    INACTIVE, CHASING, HURT, DEAD = range(4)


class Colour(IntEnum):
    """The kind of a light. The flash is that of the gun or of a blast."""

    WHITE, RED, FLASH = range(3)


class Difficulty(IntEnum):
    EASY, NORMAL, HARD = range(-1, 2)


class Notice(IntEnum):
    """A message to the player. Add a key's colour to LOCKED or KEY, and a `Supply` to SUPPLY."""

    NONE, FIND_ALL, FIND_EXIT, SEALED, SECRET, LOCKED = range(6)
    KEY, SUPPLY = 8, 11


class Breed(NamedTuple):
    """A kind of enemy."""

    health: int
    speed: int  # in one tick
    swerve: int  # how far it veers from a straight chase, in quarters
    damage: int  # of a blow
    attack_ticks: int
    stun_ticks: int
    half_width: int  # as a target
    fireballs: int = 0  # in one throw
    throw_ticks: int = 0
    keeps_off: int = 0  # it comes no nearer while it sees the player


GRUNT, JACKAL, CASTER, BOSS = range(4)
BREEDS = (
    Breed(100, 4, 1, 10, 32, 10, 64),
    Breed(60, 11, 1, 6, 24, 10, 64),
    Breed(100, 3, 1, 10, 32, 10, 64, fireballs=1, throw_ticks=80, keeps_off=5 * CELL),
    Breed(2400, 8, 0, 25, 40, 0, 104, fireballs=3, throw_ticks=64),
)

CELL_OF = dict(zip(".#BMW+L)]$", Cell, strict=False))
SPRITE_OF = {
    "O": (Type.BARREL, 0),
    "I": (Type.PILLAR, 0),
    **{tile: (Type.KEY, kind) for kind, tile in enumerate(tiles.KEYS)},
    **{tile: (Type.ENEMY, kind) for kind, tile in enumerate(tiles.ENEMIES)},
    **{tile: (Type.SUPPLY, kind) for kind, tile in enumerate(tiles.SUPPLIES)},
}
COLOUR_OF = {"*": Colour.WHITE, "!": Colour.RED}
RADII = {Colour.WHITE: 1280, Colour.RED: 1024, Colour.FLASH: 1408}


@dataclass(eq=False)
class Body:
    """Anything that has a position."""

    x: int
    y: int


@dataclass(eq=False)
class Player(Body):
    angle: int  # whole degrees: 0 is east, 90 south
    health: int = FULL_HEALTH


@dataclass(eq=False)
class Sprite(Body):
    """An enemy, or a thing that stands on the floor."""

    type: Type
    kind: int = 0
    health: int = 0
    state: State = State.INACTIVE
    stun_timer: int = 0  # of a blast too
    attack_timer: int = 0
    detour_timer: int = 0


@dataclass(eq=False)
class Missile(Body):
    """A slot for a fireball in flight. A free one has the type NONE."""

    type: Type = Type.NONE
    step_x: int = 0
    step_y: int = 0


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
    """The state of a door or a secret wall. An exit has one too, but never opens."""

    open: bool = False
    slide: int = 0  # how far its halves have slid apart; only the picture depends on it


def cell_at(x: int, y: int) -> int:
    return y // CELL * SIDE + x // CELL


def middle(cell: int) -> tuple[int, int]:
    return cell % SIDE * CELL + CELL // 2, cell // SIDE * CELL + CELL // 2


def _secret_wall(level: Level, cell: int) -> Cell:
    """A secret wall looks like the first plain wall beside it, or else like stone."""
    beside = (level.tiles[near] for near in neighbours(cell))
    material = next((tile for tile in beside if tile in tiles.MATERIALS), "#")
    return Cell(Cell.SECRET_STONE + tiles.MATERIALS.index(material))


class World:
    """A level in play. A new one is at the level's first tick."""

    def __init__(self, level: Level, difficulty: Difficulty = Difficulty.NORMAL) -> None:
        self.level, self.difficulty = level, difficulty
        inside = level.inside()
        self.map = [
            CELL_OF.get(tile, Cell.FLOOR if cell in inside else Cell.STONE)
            for cell, tile in enumerate(level.tiles)
        ]
        for cell in level.cells(tiles.SECRET):
            self.map[cell] = _secret_wall(level, cell)
        self.doors = {cell: Door() for cell, kind in enumerate(self.map) if kind >= Cell.DOOR}
        self.obstacles = set(level.cells(tiles.OBSTACLES))
        (start,) = level.cells(tiles.STARTS)
        self.player = Player(*middle(start), angle=90 * tiles.STARTS.index(level.tiles[start]))
        self.sprites = [
            Sprite(*middle(cell), *SPRITE_OF[level.tiles[cell]])
            for cell in level.cells(tiles.SPRITES)
        ]
        for enemy in self.all(Type.ENEMY):
            enemy.health = BREEDS[enemy.kind].health
        self.missiles = [Missile(0, 0) for _ in range(MAX_MISSILES)]
        self.lights = [Light(self.player.x, self.player.y, Colour.FLASH)] + [
            Light(*middle(cell), COLOUR_OF[level.tiles[cell]]) for cell in level.cells(tiles.LIGHTS)
        ]
        self.keys_total, self.enemies_total = len(self.all(Type.KEY)), len(self.all(Type.ENEMY))
        self.secrets_total = level.tiles.count(tiles.SECRET)
        self.exit_count = level.tiles.count(tiles.EXIT)
        self.keys_held = self.key_colours = self.secrets_found = 0
        self.weapon = self.has_shotgun = self.shells = 0
        self.tick_count = self.gun_fire_timer = self.reload_timer = 0
        self.hurt_timer = self.hurt_mark_timer = self.hurt_x = self.hurt_y = 0
        self.blast_timer = self.blast_x = self.blast_y = 0
        self.won = False
        self.announce(Notice.FIND_EXIT if self.exit_count else Notice.FIND_ALL)
        self.update_lights()

    def all(self, type_: Type) -> list[Sprite]:
        return [sprite for sprite in self.sprites if sprite.type is type_]

    @property
    def bodies(self) -> list[Body]:
        return [self.player, *self.all(Type.ENEMY)]

    @property
    def enemies_dead(self) -> int:
        return len(self.all(Type.CORPSE))

    @property
    def bosses_alive(self) -> int:
        return sum(enemy.kind == BOSS for enemy in self.all(Type.ENEMY))

    @property
    def lost(self) -> bool:
        return self.player.health == 0

    @property
    def over(self) -> bool:
        return self.won or self.lost

    def has_key(self, colour: int) -> bool:
        """Whether the gold (0), red (1) or blue (2) key is held."""
        return bool(self.key_colours & 1 << colour)

    def is_passable(self, cell: int) -> bool:
        return self.doors[cell].open if cell in self.doors else self.map[cell] is Cell.FLOOR

    def announce(self, notice: int) -> None:
        self.notice, self.notice_timer = notice, NOTICE_TICKS

    def hurt_player(self, damage: int, from_x: int, from_y: int) -> None:
        damage = damage * (2 + self.difficulty) // 2  # half on easy, one and a half times on hard
        self.player.health = max(0, self.player.health - damage)
        self.hurt_timer, self.hurt_mark_timer = HURT_TICKS, HURT_MARK_TICKS
        self.hurt_x, self.hurt_y = from_x, from_y

    def update_lights(self) -> None:
        """Put the flash at the last blast or else at the gun, and blink the red lights."""
        flash = self.lights[0]
        if self.blast_timer:
            flash.x, flash.y = self.blast_x, self.blast_y
        else:
            flash.x, flash.y = self.player.x, self.player.y
        intensities = {
            Colour.FLASH: 10 if self.blast_timer or self.gun_fire_timer > 4 else 0,
            Colour.WHITE: 4,
            Colour.RED: 6 if self.tick_count % 32 >= 16 else 1,
        }
        for light in self.lights:
            light.intensity = intensities[light.colour]
