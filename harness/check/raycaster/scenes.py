"""Random levels and moments of play. They lean toward the edges of the rules."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

from harness.model.raycaster import bodies, rules
from harness.model.raycaster.level import (
    CELLS,
    MAX_LIGHTS,
    MAX_SPRITES,
    SIDE,
    STARTS,
    WALLS,
    Level,
    neighbours,
    parse,
)
from harness.model.raycaster.world import (
    CELL,
    DOOR_TRAVEL,
    FULL_HEALTH,
    Body,
    Cell,
    Door,
    Kind,
    Sprite,
    State,
    World,
    middle,
)

if TYPE_CHECKING:
    from harness.observe.variables import Variables

TRIES = 12  # to find a body a place where it fits
LIMITS = (bodies.GAP, rules.REACH, rules.REACH, rules.SIGHT)


def built_in_levels(game: Variables) -> list[Level]:
    return [parse(text) for text in game.read("builtin_levels").split(b"\0")[:-1]]


def random_level(random: Random, sprites: int | None = None) -> Level:
    """A room of any size anywhere on the map, strewn with walls, doors, lights and sprites."""
    sprites = random.randint(0, 12) if sprites is None else sprites
    least = 7 if sprites <= 12 else 14
    width, height = (random.choice((least, SIDE, random.randint(least, SIDE))) for _ in "xy")
    left = random.choice((0, SIDE - width))
    tiles, floor = [" "] * CELLS, []
    for row in range(height):
        for column in range(width):
            cell = row * SIDE + left + column
            if row in (0, height - 1) or column in (0, width - 1):
                tiles[cell] = random.choice(WALLS)
            else:
                tiles[cell] = random.choice("... ")
                floor.append(cell)
    things = [
        random.choice(STARTS),
        *random.choices(random.choice(("EEEEEEKKOI", "E", "EKOI")), k=sprites),
        *random.choices("*!", k=random.choice((0, 2, 5, MAX_LIGHTS))),
        *random.choices(WALLS + "++++", k=int(len(floor) * random.uniform(0, 0.3))),
    ]
    random.shuffle(floor)
    for cell, thing in zip(floor, things, strict=False):
        tiles[cell] = thing
    return Level("Generated", "".join(tiles))


def crowded_level(random: Random) -> Level:
    return random_level(random, MAX_SPRITES)


def random_angle(random: Random) -> int:
    return random.randrange(0, 360, random.choice((1, 1, 45, 90)))


def random_place(world: World, random: Random) -> tuple[int, int]:
    """In a cell with no wall, often beside a door, and often just clear of the next cell."""
    cells = neighbours(random.choice([*world.doors])) if world.doors else []
    cell = random.choice(cells) if cells and random.random() < 0.5 else random.randrange(CELLS)
    while world.map[cell] not in (Cell.FLOOR, Cell.DOOR):
        cell = random.randrange(CELLS)
    edges = (0, bodies.RADIUS, CELL // 2, CELL - 1 - bodies.RADIUS)
    x, y = (
        at - CELL // 2 + random.choice((random.randrange(CELL), near(random, *edges) % CELL))
        for at in middle(cell)
    )
    return x, y


def near(random: Random, *values: int) -> int:
    return random.choice(values) + random.randint(-1, 1)


def place_beside(world: World, random: Random) -> tuple[int, int]:
    """Where some rule about the player is only just met, or only just missed."""
    player = world.player
    if random.random() < 0.4:
        ahead = random.choice((near(random, 0), near(random, 160, 384), random.randrange(1500)))
        aside = random.choice((0, near(random, -rules.SHOT_HALF_WIDTH, rules.SHOT_HALF_WIDTH)))
        dx, dy = bodies.step_towards(player.angle, ahead)
        across, down = bodies.step_towards((player.angle + 90) % 360, aside)
        return player.x + dx + across, player.y + dy + down
    distance = random.choice((near(random, *LIMITS), near(random, *LIMITS), random.randrange(400)))
    dx = random.choice((0, distance, random.randint(0, distance)))
    return player.x + random.choice((dx, -dx)), player.y + random.choice((1, -1)) * (distance - dx)


def on_the_map(x: int, y: int) -> bool:
    return min(x, y) >= CELL and max(x, y) < (SIDE - 1) * CELL


def shuffle(world: World, random: Random) -> None:
    """Jump to some other moment of the same level, with every body where it fits."""
    for cell in world.doors:
        is_open = random.random() < 0.6 or bodies.is_occupied(world, cell)
        world.doors[cell] = Door(is_open, random.randrange(0, DOOR_TRAVEL + 1, rules.DOOR_SPEED))
    player = world.player
    for _ in range(TRIES):
        if _move(world, player, *random_place(world, random)):
            break
    player.angle, player.health = random_angle(random), random.choice((10, 20, 50, FULL_HEALTH))
    for sprite in random.sample(world.sprites, min(len(world.sprites), 8)):
        if sprite.type in (Kind.KEY, Kind.NONE):
            sprite.type = random.choice((Kind.KEY, Kind.KEY, Kind.NONE))
            if on_the_map(*(place := place_beside(world, random))):
                sprite.x, sprite.y = place
        elif sprite.type in (Kind.ENEMY, Kind.CORPSE):
            _shuffle_enemy(world, sprite, random)
    world.tick_count, world.won = random.randrange(1000), False
    world.gun_fire_timer = random.choice((0, 1, random.randint(0, rules.GUN_TICKS)))
    world.hurt_timer = random.choice((0, 0, random.randint(1, rules.HURT_TICKS)))
    world.update_lights()


def _move(world: World, body: Body, x: int, y: int) -> bool:
    if moved := on_the_map(x, y) and bodies.fits(world, body, x, y):
        body.x, body.y = x, y
    return moved


def _shuffle_enemy(world: World, enemy: Sprite, random: Random) -> None:
    if any(_move(world, enemy, *place_beside(world, random)) for _ in range(TRIES)):
        enemy.type, enemy.health = Kind.ENEMY, FULL_HEALTH
        for _ in range(random.choice((0, 0, 1, 2, 2, 3))):
            rules.damage(enemy, rules.SHOT_DAMAGE)
        if enemy.health:
            enemy.state = random.choice((State.INACTIVE, State.CHASING, State.CHASING, State.HURT))
        enemy.stun_timer = random.choice((1, 2, rules.STUN_TICKS)) * (enemy.state is State.HURT)
        enemy.attack_timer = random.choice((0, 1, 2, rules.ATTACK_TICKS))


def random_controls(random: Random) -> rules.Controls:
    return rules.Controls(*random.choices((0, 1), k=4))._replace(
        turn_degrees=random.choice((0, 0, random.randint(-7, 7))),
        key_shoot=int(random.random() < 0.3),
        key_use=int(random.random() < 0.1),
    )


def describe(world: World) -> str:
    """All that can differ from the level's beginning."""
    doors = {cell: (int(door.open), door.slide) for cell, door in world.doors.items()}
    return "\n".join(
        [
            f"{world.player}",
            f"tick_count={world.tick_count}, gun_fire_timer={world.gun_fire_timer}, "
            f"hurt_timer={world.hurt_timer}",
            f"door_state and door_slide, by cell: {doors}",
            *(
                f"sprites[{index}]: {each.type.name} at {each.x}, {each.y}"
                + f", {each.state.name}, health {each.health}, "
                f"stun_timer {each.stun_timer}, attack_timer {each.attack_timer}"
                * (each.type is Kind.ENEMY)
                for index, each in enumerate(world.sprites)
            ),
        ]
    )
