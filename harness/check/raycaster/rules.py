"""Comparisons of the routines of asm/raycaster/game, one at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product

from harness.check.comparison import Comparisons, Trial
from harness.check.raycaster import scenes
from harness.check.raycaster.twins import Mirror, Twins, situations
from harness.model.maths import ONE
from harness.model.raycaster import bodies, enemies, paths, rules, weapons
from harness.model.raycaster.level import CELLS, SIDE
from harness.model.raycaster.rules import Controls
from harness.model.raycaster.world import BREEDS, CELL, Body, Breed, Sprite, Type, World, cell_at

comparisons = Comparisons("baremetal")

MOMENTS = "random states, biased toward boundary cases"


def _moments(trial: Trial) -> Iterator[Twins]:
    return situations(trial, levels=10, each=8)


def _enemies(trial: Trial) -> Iterator[tuple[Twins, Sprite, int]]:
    """A few living enemies of each moment, with their numbers."""
    for twins in _moments(trial):
        for enemy in twins.world.all(Type.ENEMY)[:6]:
            yield twins, enemy, twins.world.sprites.index(enemy)


@comparisons.of("init_game", "built-in and generated levels, after play")
def init_game(trial: Trial) -> None:
    for twins in situations(trial, levels=30, each=1):
        trial.program.call("init_game")
        twins.world = World(twins.world.level, twins.world.difficulty)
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


@comparisons.of("cell_of_player", MOMENTS)
def cell_of_player(trial: Trial) -> None:
    for twins in situations(trial, levels=4, each=8):
        player = twins.world.player
        trial.expect(trial.program.call("cell_of_player").rax, cell_at(player.x, player.y))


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
    lengths = (rules.WALK_SPEED, *rules.DOOR_PROBES)
    for angle, length in trial.share_of(product(range(360), lengths)):
        step = trial.program.call("step_towards", edi=angle, esi=length).signed
        expected = bodies.step_towards(angle, length)
        trial.expect((step.rdx, step.rcx), expected, angle=angle, length=length)


def _directions(trial: Trial) -> Iterator[tuple[int, int]]:
    yield from product(range(-3, 4), repeat=2)
    for _ in trial.rounds(500):
        reach = trial.random.choice((20, 400, 2 * SIDE * CELL))
        yield trial.random.randint(-reach, reach), trial.random.randint(-reach, reach)


@comparisons.of("step_along", "short and long vectors, at any speed")
def step_along(trial: Trial) -> None:
    for dx, dy in _directions(trial):
        speed = trial.random.randint(1, 256)
        step = trial.program.call("step_along", edx=dx, ecx=dy, esi=speed).signed
        expected = bodies.step_along(dx, dy, speed)
        trial.expect((step.edx, step.ecx), expected, direction=(dx, dy), speed=speed)


@comparisons.of("veer", "short and long vectors, to either side")
def veer(trial: Trial) -> None:
    for dx, dy in _directions(trial):
        quarters = trial.random.randint(-4, 4)
        way = trial.program.call("veer", edx=dx, ecx=dy, esi=quarters).signed
        expected = bodies.veer(dx, dy, quarters)
        trial.expect((way.edx, way.ecx), expected, direction=(dx, dy), quarters=quarters)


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
    """Add the comparison of a routine that sets the carry flag where the player cannot stand."""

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
        for angle in range(360):
            twins.world.player.angle = angle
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


@comparisons.of("line_is_clear", "lines between the middles, edges and corners of cells")
def line_is_clear(trial: Trial) -> None:
    for twins in situations(trial, levels=8, each=2):
        for on_foot in (False, True) * 25:
            start, end = (Body(*scenes.random_place(twins.world, trial.random)) for _ in "ab")
            ends = {"edi": start.x, "esi": start.y, "edx": end.x, "ecx": end.y}
            clear = trial.program.call("line_is_clear", **ends, r8d=on_foot).eax
            expected = paths.line_is_clear(twins.world, start, end, on_foot=on_foot)
            trial.expect(clear, expected, **ends, on_foot=on_foot)


@comparisons.of("next_cell", "cells of levels with doors open and shut")
def next_cell(trial: Trial) -> None:
    for twins in situations(trial, levels=8, each=2):
        for _ in range(30):
            cell = cell_at(*scenes.random_place(twins.world, trial.random))
            found = trial.program.call("next_cell", edi=cell)
            expected = enemies.next_cell(twins.world, cell)
            trial.expect(found.signed.eax, -1 if expected is None else expected, cell=cell)


@comparisons.of("breed_of", "every enemy of the built-in levels")
def breed_of(trial: Trial) -> None:
    for level in scenes.built_in_levels(trial.program):
        twins = Twins(trial, level)
        for enemy in twins.world.all(Type.ENEMY):
            found = trial.program.call("breed_of", twins.pointer(enemy)).rax
            breed = Breed(**trial.program.struct(found, "Breed").as_dict())
            trial.expect(breed, BREEDS[enemy.kind], kind=enemy.kind)


def _of_enemy(routine: str, answer: Callable[[World, Sprite, bool], bool]) -> None:
    """Add the comparison of a routine that tests an enemy, and may take a flag in esi."""

    @comparisons.of(routine, MOMENTS)
    def compare(trial: Trial) -> None:
        for twins, enemy, number in _enemies(trial):
            flag = trial.random.random() < 0.5
            found = trial.program.call(routine, twins.pointer(enemy), esi=flag).eax
            trial.expect(found, answer(twins.world, enemy, flag), sprite=number, esi=flag)


_of_enemy("is_round_corner", lambda world, enemy, _: enemies.is_round_corner(world, enemy))
_of_enemy("sees_player", lambda world, enemy, flag: enemies.sees_player(world, enemy, on_foot=flag))
_of_enemy(
    "line_to_player",
    lambda world, enemy, flag: paths.line_is_clear(world, enemy, world.player, on_foot=flag),
)
_of_enemy("stands_to_throw", lambda world, enemy, _: enemies.stands_to_throw(world, enemy))


@comparisons.of("next_target", "all the sprites of each level")
def next_target(trial: Trial) -> None:
    for twins in situations(trial, levels=6, each=1):
        found, last = [], trial.program.address("sprites") - trial.program["Sprite_size"]
        while (step := trial.program.call("next_target", last)).cf:
            last = step.rdi
            found.append(last)
        trial.expect(found, [twins.pointer(each) for each in weapons.targets(twins.world)])


@comparisons.of("line_of_fire", MOMENTS)
def line_of_fire(trial: Trial) -> None:
    for twins in _moments(trial):
        for target in weapons.targets(twins.world)[:6]:
            line = trial.program.call("line_of_fire", twins.pointer(target)).signed
            expected = weapons.line_of_fire(twins.world, target)
            trial.expect((line.eax, line.edx), expected, sprite=twins.world.sprites.index(target))


@comparisons.of("find_target", MOMENTS)
def find_target(trial: Trial) -> None:
    for twins in situations(trial, levels=12, each=16):
        target = twins.pointer(weapons.find_target(twins.world))
        trial.expect(trial.program.call("find_target").rax, target)


@comparisons.of("blast_reaches", "places at the rim of a blast")
def blast_reaches(trial: Trial) -> None:
    random = trial.random
    for twins in situations(trial, levels=6, each=4):
        blast = twins.world.player
        trial.program["blast_x"], trial.program["blast_y"] = blast.x, blast.y
        for _ in range(20):
            distance = scenes.near(random, weapons.BLAST_RADIUS, CELL)
            dx, dy = bodies.step_towards(scenes.random_angle(random), distance)
            x, y = blast.x + dx, blast.y + dy
            if scenes.on_the_map(x, y):
                reaches = trial.program.call("blast_reaches", edx=x, ecx=y).eax
                expected = weapons.blast_reaches(twins.world, blast, Body(x, y))
                trial.expect(reaches, expected, x=x, y=y)


def _of_step(routine: str, step: Callable[[World, Controls], None]) -> None:
    """Add the comparison of a routine that changes the world, as `step` does in the model."""

    @comparisons.of(routine, MOMENTS)
    def compare(trial: Trial) -> None:
        for twins in _moments(trial):
            controls = scenes.random_controls(trial.random)._replace(key_use=0)
            twins.press(controls)
            trial.program.call(routine)
            step(twins.world, controls)
            twins.expect_same(controls=controls)


_of_step("turn_player", rules.turn_player)
_of_step("move_player", rules.move_player)
_of_step("update_things", lambda world, _: rules.update_things(world))
_of_step("choose_weapon", rules.choose_weapon)
_of_step("toggle_door", lambda world, _: rules.toggle_door(world))
_of_step("slide_doors", lambda world, _: rules.slide_doors(world))
_of_step("fire_gun", lambda world, _: weapons.fire_gun(world))
_of_step("update_enemies", lambda world, _: enemies.update_enemies(world))
_of_step("update_missiles", lambda world, _: enemies.update_missiles(world))
_of_step("update_game", rules.tick)
