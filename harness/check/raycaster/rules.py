"""The routines of asm/raycaster/game, one at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

from harness.check.comparison import Comparisons, Trial
from harness.check.raycaster import scenes
from harness.check.raycaster.twins import Mirror, Twins, situations
from harness.model.maths import ONE
from harness.model.raycaster import bodies, rules
from harness.model.raycaster.level import CELLS, SIDE
from harness.model.raycaster.rules import Controls
from harness.model.raycaster.world import CELL, Kind, Sprite, World, cell_at

comparisons = Comparisons("baremetal")

MOMENTS = "random moments, at the edges of the rules"


def _moments(trial: Trial) -> Iterator[Twins]:
    return situations(trial, levels=12, each=16)


def _enemies(trial: Trial) -> Iterator[tuple[Twins, Sprite, int]]:
    """A few living enemies of each moment, with their numbers."""
    for twins in _moments(trial):
        for enemy in twins.world.all(Kind.ENEMY)[:6]:
            yield twins, enemy, twins.world.sprites.index(enemy)


@comparisons.of("init_game", "built-in and generated levels, after play")
def init_game(trial: Trial) -> None:
    for twins in situations(trial, levels=30, each=1):
        trial.program.call("init_game")
        twins.world = World(twins.world.level)
        twins.expect_same()
        trial.expect(trial.program.string("level_title"), twins.world.level.title)


@comparisons.of("next_level", "twice round the built-in levels")
def next_level(trial: Trial) -> None:
    program, levels = trial.program, scenes.built_in_levels(trial.program)
    for number, level in enumerate(levels * 2):
        program.call("next_level" if number else "init_game")
        Mirror(program).expect(trial, World(level), level=level.title)
        trial.expect(program["last_level_flag"], level == levels[-1], level=level.title)


@comparisons.of("cell_at", "each cell's first and last point")
def cells(trial: Trial) -> None:
    for cell in range(CELLS):
        for within in (0, CELL - 1):
            x, y = cell % SIDE * CELL + within, cell // SIDE * CELL + within
            trial.expect(trial.program.call("cell_at", edi=x, esi=y).rax, cell_at(x, y), x=x, y=y)


@comparisons.of("is_passable", "every cell of each level")
def is_passable(trial: Trial) -> None:
    for twins in situations(trial, levels=2, each=1):
        for cell in range(-1, CELLS + 1):
            expected = 0 <= cell < CELLS and twins.world.is_passable(cell)
            trial.expect(trial.program.call("is_passable", rax=cell).rax, expected, rax=cell)


@comparisons.of("scale_evenly", "every table value")
def scale_evenly(trial: Trial) -> None:
    for factor in range(-ONE, ONE + 1):
        for length in (rules.WALK_SPEED, trial.random.randrange(1000)):
            scaled = trial.program.call("scale_evenly", length, factor).signed.rax
            trial.expect(scaled, bodies.scale_evenly(length, factor), rdi=length, rsi=factor)


@comparisons.of("step_towards", "all 360 angles, each length in use")
def step_towards(trial: Trial) -> None:
    trial.program.call("init_trig")
    for angle in range(360):
        for length in (rules.WALK_SPEED, *rules.DOOR_PROBES):
            step = trial.program.call("step_towards", edi=angle, esi=length).signed
            expected = bodies.step_towards(angle, length)
            trial.expect((step.rdx, step.rcx), expected, angle=angle, length=length)


@comparisons.of("way_to_player", MOMENTS)
def way_to_player(trial: Trial) -> None:
    for twins, enemy, number in _enemies(trial):
        way, player = trial.program.call("way_to_player", twins.pointer(enemy)), twins.world.player
        trial.expect(
            (way.eax, way.signed.edx, way.signed.ecx),
            (bodies.manhattan(enemy, player), player.x - enemy.x, player.y - enemy.y),
            sprite=number,
        )


def _of_place(routine: str, allows: Callable[[World, int, int], bool]) -> None:
    """For a routine that sets the carry flag where the player could not stand."""

    @comparisons.of(routine, "places beside walls and beside enemies")
    def compare(trial: Trial) -> None:
        random = trial.random
        for twins in situations(trial, levels=12, each=4):
            world = twins.world
            trial.program.call("crowd_gather")
            for other in random.choices(world.bodies, k=20):
                gap = bodies.step_towards(scenes.random_angle(random), scenes.near(random, 128))
                for x, y in (
                    scenes.random_place(world, random),
                    (other.x + gap[0], other.y + gap[1]),
                ):
                    refused = trial.program.call(routine, edi=x, esi=y, r8d=0).cf
                    trial.expect(refused, not allows(world, x, y), x=x, y=y)


_of_place("body_fits", lambda world, x, y: bodies.fits(world, world.player, x, y))
_of_place("clear_of_bodies", lambda world, x, y: bodies.clear_of_bodies(world, world.player, x, y))


@comparisons.of("slide", "steps of up to 16 each way")
def slide(trial: Trial) -> None:
    for twins in _moments(trial):
        trial.program.call("crowd_gather")
        for _ in range(8):
            player, (dx, dy) = twins.world.player, trial.random.choices(range(-16, 17), k=2)
            x, y = player.x, player.y
            end = trial.program.call("slide", edi=x, esi=y, edx=dx, ecx=dy, r8d=0)
            bodies.slide(twins.world, player, dx, dy)
            trial.expect((end.edi, end.esi), (player.x, player.y), start=(x, y), step=(dx, dy))


@comparisons.of("door_ahead", "all 360 angles from places near doors")
def door_ahead(trial: Trial) -> None:
    for twins in situations(trial, levels=4, each=2):
        for twins.world.player.angle in range(360):
            twins.place_player()
            cell = rules.door_ahead(twins.world)
            trial.expect(trial.program.call("door_ahead").signed.eax, -1 if cell is None else cell)


@comparisons.of("cell_is_occupied", "the cells around the bodies")
def cell_is_occupied(trial: Trial) -> None:
    for twins in _moments(trial):
        some = twins.world.player, trial.random.choice(twins.world.sprites or twins.world.bodies)
        for body, x, y in product(some, (-128, 127), (-128, 127)):
            cell = cell_at(body.x + x, body.y + y)
            found = trial.program.call("cell_is_occupied", edi=cell).eax
            trial.expect(found, bodies.is_occupied(twins.world, cell), cell=cell)


@comparisons.of("is_round_corner", MOMENTS)
def is_round_corner(trial: Trial) -> None:
    for twins, enemy, number in _enemies(trial):
        found = trial.program.call("is_round_corner", twins.pointer(enemy)).eax
        trial.expect(found, rules.is_round_corner(twins.world, enemy), sprite=number)


@comparisons.of("find_target", MOMENTS)
def find_target(trial: Trial) -> None:
    for twins in situations(trial, levels=16, each=30):
        target = twins.pointer(rules.find_target(twins.world))
        trial.expect(trial.program.call("find_target").rax, target)


@comparisons.of("enemy_damage", "every health, against a shot and its like")
def enemy_damage(trial: Trial) -> None:
    twins = Twins(trial, scenes.built_in_levels(trial.program)[0])
    sprites = twins.world.sprites
    number = sprites.index(twins.world.all(Kind.ENEMY)[0])
    for health in range(1, 101):
        for amount in (rules.SHOT_DAMAGE, health - 1, health):
            enemy = sprites[number] = replace(sprites[number], type=Kind.ENEMY, health=health)
            twins.push()
            killed = trial.program.call("enemy_damage", twins.pointer(enemy), esi=amount).eax
            rules.damage(enemy, amount)
            actual = trial.program.struct(twins.pointer(enemy), "Sprite").as_dict()
            expected = vars(enemy) | {"killed": enemy.type is Kind.CORPSE}
            trial.expect(actual | {"killed": killed}, expected, damage=amount)


def _of_step(routine: str, step: Callable[[World, Controls], None], gather: bool = False) -> None:
    """For a routine that changes the world. Some count on `crowd_gather` having been called."""

    @comparisons.of(routine, MOMENTS)
    def compare(trial: Trial) -> None:
        for twins in _moments(trial):
            controls = scenes.random_controls(trial.random)._replace(key_use=0)
            twins.press(controls)
            if gather:
                trial.program.call("crowd_gather")
            trial.program.call(routine)
            step(twins.world, controls)
            twins.expect_same(controls=controls)


_of_step("turn_player", rules.turn_player)
_of_step("move_player", rules.move_player, gather=True)
_of_step("pick_up_keys", lambda world, _: rules.pick_up_keys(world))
_of_step("toggle_door", lambda world, _: rules.toggle_door(world))
_of_step("slide_doors", lambda world, _: rules.slide_doors(world))
_of_step("fire_gun", lambda world, _: rules.fire_gun(world))
_of_step("update_enemies", lambda world, _: rules.update_enemies(world), gather=True)
_of_step("update_game", rules.tick)
