"""Random levels, and random states of play that are biased toward the rules' boundary cases."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

from harness.model.raycaster import bodies, enemies, rules, weapons
from harness.model.raycaster.level import (
    CELLS,
    MATERIALS,
    MAX_LIGHTS,
    SIDE,
    STARTS,
    Level,
    neighbours,
)
from harness.model.raycaster.level_file import parse
from harness.model.raycaster.world import (
    BREEDS,
    CELL,
    DOOR_TRAVEL,
    FULL_HEALTH,
    HURT_TICKS,
    MAX_MISSILES,
    Body,
    Cell,
    Difficulty,
    Door,
    Missile,
    Sprite,
    State,
    Type,
    World,
    middle,
)

if TYPE_CHECKING:
    from harness.observe.variables import Variables

TRIES = 12  # attempts to find a place where a body fits
CROWD = 140  # sprites: more than two groups of 64
HALF_WIDTH = BREEDS[0].half_width
#: The distances from the player at which some rule changes.
LIMITS = (bodies.GAP, enemies.REACH, enemies.REACH, enemies.SIGHT, weapons.BLAST_RADIUS, 5 * CELL)
#: A random level takes its sprites from one of these.
MIXES = ("EEEEEJJCCZKK([OOIHA/", "E", "EKOI", "OOOOEJ", "CZHA/")


def built_in_levels(game: Variables) -> list[Level]:
    return [parse(text) for text in game.read("builtin_levels").split(b"\0")[:-1]]


def _least_side(sprites: int) -> int:
    """The side of a room that has space for so many sprites."""
    if sprites <= 12:
        return 7
    return 14 if sprites <= 64 else 18


def random_level(random: Random, sprites: int | None = None) -> Level:
    """A room of any size anywhere on the map, strewn with walls, doors, lights and sprites."""
    sprites = random.randint(0, 12) if sprites is None else sprites
    least = _least_side(sprites)
    width = random.choice((least, SIDE, random.randint(least, SIDE)))
    height = random.choice((least, SIDE, random.randint(least, SIDE)))
    left = random.choice((0, SIDE - width))
    tiles, floor = [" "] * CELLS, []
    for row in range(height):
        for column in range(width):
            cell = row * SIDE + left + column
            if row in (0, height - 1) or column in (0, width - 1):
                tiles[cell] = random.choice(MATERIALS)
            else:
                tiles[cell] = random.choice("... ")
                floor.append(cell)
    things = [
        random.choice(STARTS),
        *random.choices(random.choice(MIXES), k=sprites),
        *random.choices("$", k=random.choice((0, 0, 1))),
        *random.choices("*!", k=random.choice((0, 2, 5, MAX_LIGHTS))),
        *random.choices(MATERIALS * 2 + "++++L)]?", k=int(len(floor) * random.uniform(0, 0.3))),
    ]
    random.shuffle(floor)
    for cell, thing in zip(floor, things, strict=False):
        tiles[cell] = thing
    return Level("Generated", "".join(tiles))


def crowded_level(random: Random) -> Level:
    return random_level(random, CROWD)


def random_angle(random: Random) -> int:
    return random.randrange(0, 360, random.choice((1, 1, 45, 90)))


def random_place(world: World, random: Random) -> tuple[int, int]:
    """A place outside the walls: often beside a door, and often just clear of the next cell."""
    cells = neighbours(random.choice([*world.doors])) if world.doors else []
    cell = random.choice(cells) if cells and random.random() < 0.5 else random.randrange(CELLS)
    while Cell.STONE <= world.map[cell] <= Cell.WOOD or world.map[cell] is Cell.EXIT:
        cell = random.randrange(CELLS)
    edges = (0, bodies.RADIUS, CELL // 2, CELL - 1 - bodies.RADIUS)
    x, y = (
        at - CELL // 2 + random.choice((random.randrange(CELL), near(random, *edges) % CELL))
        for at in middle(cell)
    )
    return x, y


def near(random: Random, *values: int) -> int:
    """One of the values, or a number 1 away from it."""
    return random.choice(values) + random.randint(-1, 1)


def place_beside(world: World, random: Random) -> tuple[int, int]:
    """A place near the player where some rule only just applies, or only just does not."""
    player = world.player
    if random.random() < 0.4:
        ahead = random.choice((near(random, 0), near(random, 160, 384), random.randrange(1500)))
        aside = random.choice((0, near(random, -HALF_WIDTH, HALF_WIDTH, 48, 104)))
        dx, dy = bodies.step_towards(player.angle, ahead)
        across, down = bodies.step_towards((player.angle + 90) % 360, aside)
        return player.x + dx + across, player.y + dy + down
    distance = random.choice((near(random, *LIMITS), near(random, *LIMITS), random.randrange(400)))
    dx = random.choice((0, distance, random.randint(0, distance)))
    return player.x + random.choice((dx, -dx)), player.y + random.choice((1, -1)) * (distance - dx)


def on_the_map(x: int, y: int) -> bool:
    return min(x, y) >= CELL and max(x, y) < (SIDE - 1) * CELL


def shuffle(world: World, random: Random) -> None:
    """Change the world to a random state of the same level, with every body where it fits."""
    for cell in world.doors:
        if world.map[cell] is Cell.EXIT:
            continue
        is_open = random.random() < 0.6 or bodies.is_occupied(world, cell)
        world.doors[cell] = Door(is_open, random.randrange(0, DOOR_TRAVEL + 1, rules.DOOR_SPEED))
    player = world.player
    for _ in range(TRIES):
        if _move(world, player, *random_place(world, random)):
            break
    player.angle, player.health = random_angle(random), random.choice((10, 20, 50, FULL_HEALTH))
    for sprite in random.sample(world.sprites, min(len(world.sprites), 8)):
        if sprite.type in (Type.KEY, Type.SUPPLY):
            place = place_beside(world, random)
            if on_the_map(*place):
                sprite.x, sprite.y = place
        elif sprite.type in (Type.ENEMY, Type.CORPSE):
            _shuffle_enemy(world, sprite, random)
        elif sprite.type in (Type.BARREL, Type.BLAST, Type.WRECK):
            sprite.type = random.choice((Type.BARREL, Type.BARREL, Type.BLAST))
            timers = (1, 7, weapons.BLAST_PEAK + 1, weapons.BLAST_PEAK + 1, weapons.BLAST_TICKS)
            sprite.stun_timer = random.choice(timers) if sprite.type is Type.BLAST else 0
    _shuffle_missiles(world, random)
    _shuffle_belongings(world, random)
    world.tick_count, world.won = random.choice((random.randrange(1000), 63, 64)), False
    world.hurt_timer = random.choice((0, 0, random.randint(1, HURT_TICKS)))
    world.difficulty = random.choice([*Difficulty])
    world.update_lights()


def _shuffle_belongings(world: World, random: Random) -> None:
    world.key_colours, world.has_shotgun = random.randrange(8), random.randrange(2)
    world.shells = random.choice((0, 1, 10, rules.MAX_SHELLS - 1, rules.MAX_SHELLS))
    world.weapon = random.randrange(2) if world.has_shotgun and world.shells else weapons.PISTOL
    world.gun_fire_timer = random.choice((0, 1, random.randint(0, weapons.GUN_TICKS)))
    world.reload_timer = random.choice((0, 0, 1, 2))


def _shuffle_missiles(world: World, random: Random) -> None:
    """Put fireballs near the player, in a few of the slots or in nearly all."""
    world.missiles = [Missile(0, 0) for _ in range(MAX_MISSILES)]
    for missile in random.sample(world.missiles, random.choice((0, 0, 2, 2, MAX_MISSILES - 1))):
        dx, dy = bodies.step_towards(random_angle(random), random.choice((64, 80, 300)))
        x, y = world.player.x + dx, world.player.y + dy
        if on_the_map(x, y):
            missile.x, missile.y, missile.type = x, y, Type.FIREBALL
            missile.step_x, missile.step_y = bodies.step_towards(random_angle(random), 20)


def _move(world: World, body: Body, x: int, y: int) -> bool:
    """Put a body at a place if it fits there, and return whether it did."""
    fits = on_the_map(x, y) and bodies.fits(world, body, x, y)
    if fits:
        body.x, body.y = x, y
    return fits


def _shuffle_enemy(world: World, enemy: Sprite, random: Random) -> None:
    if any(_move(world, enemy, *place_beside(world, random)) for _ in range(TRIES)):
        breed = BREEDS[enemy.kind]
        enemy.type, enemy.health = Type.ENEMY, breed.health
        weapons.damage(enemy, random.choice((0, 0, 34, breed.health - 34, breed.health)))
        if enemy.health:
            enemy.state = random.choice((State.INACTIVE, State.CHASING, State.CHASING, State.HURT))
        enemy.stun_timer = random.choice((1, 2, 10)) if enemy.state is State.HURT else 0
        enemy.attack_timer = random.choice((0, 1, 2, near(random, breed.throw_ticks + 1)))
        enemy.detour_timer = random.choice((0, 0, 1, enemies.DETOUR_TICKS))


def random_controls(random: Random) -> rules.Controls:
    return rules.Controls(*random.choices((0, 1), k=4))._replace(
        turn_degrees=random.choice((0, 0, random.randint(-7, 7))),
        key_shoot=int(random.random() < 0.3),
        key_use=int(random.random() < 0.1),
        key_swap=int(random.random() < 0.2),
        key_pistol=int(random.random() < 0.1),
        key_shotgun=int(random.random() < 0.1),
    )


def describe(world: World) -> str:
    """For a report: all of the world that can differ from the level's beginning."""
    doors = {cell: (int(door.open), door.slide) for cell, door in world.doors.items()}
    figures = [f"{name}={value}" for name, value in vars(world).items() if isinstance(value, int)]
    return "\n".join(
        [
            f"{world.player}",
            ", ".join(figures),
            f"door_state and door_slide, by cell: {doors}",
            *(f"sprites[{number}]: {_fields(each)}" for number, each in enumerate(world.sprites)),
            *(
                f"missiles[{number}]: {_fields(each)}"
                for number, each in enumerate(world.missiles)
                if each.type is not Type.NONE
            ),
        ]
    )


def _fields(thing: Body) -> str:
    """The names and the values of the fields that are not 0."""
    shown = {name: getattr(value, "name", value) for name, value in vars(thing).items() if value}
    return ", ".join(f"{name} {value}" for name, value in shown.items())
