"""Random play, with the game and the model in lockstep."""

from __future__ import annotations

from random import Random

import harness
from harness.check.comparison import Comparisons, Trial
from harness.check.raycaster import scenes
from harness.check.raycaster.pilot import RandomPilot
from harness.check.raycaster.twins import Mirror, Twins
from harness.model.raycaster import rules, weapons
from harness.model.raycaster.level import Level
from harness.model.raycaster.rules import Controls
from harness.model.raycaster.world import CELL, Type, World

comparisons = Comparisons("baremetal")

AFTERMATH = 12  # the ticks to go on for after a level is over, while its timers run out
KEYS = ("w", "s", "a", "d", "z", "c", "e", "f", "space", "left", "right", "up", "down")


def _play(trial: Trial, level: Level, ticks: int, *, armed: bool = True) -> None:
    """Give the game and the model the same controls, and compare them after every tick."""
    twins = Twins(trial, level)
    pilot, aftermath = RandomPilot(twins.world, trial.random), 0
    twins.expect_same(tick=0)
    for tick in range(1, ticks + 1):
        controls = pilot.controls()
        if not armed:
            controls = controls._replace(key_shoot=0)
        twins.press(controls)
        if controls.key_use:
            trial.program.call("toggle_door")
        trial.program.call("update_game")
        rules.tick(twins.world, controls)
        twins.expect_same(tick=tick, controls=controls)
        if twins.world.over:
            aftermath += 1
        if aftermath > AFTERMATH:
            return


@comparisons.of("play", "ticks of the built-in levels")
def play(trial: Trial) -> None:
    for level in scenes.built_in_levels(trial.program):
        _play(trial, level, len(trial.rounds(500)))


@comparisons.of("play_generated", "ticks of generated levels")
def play_generated(trial: Trial) -> None:
    for number in trial.rounds(12):
        _play(trial, scenes.random_level(trial.random), 400, armed=number % 3 != 2)


@comparisons.of("play_crowded", "ticks of levels with 140 sprites")
def play_crowded(trial: Trial) -> None:
    for number in trial.rounds(2):
        _play(trial, scenes.crowded_level(trial.random), 120, armed=number % 2 == 0)


def _any_key(random: Random) -> str:
    key = random.choice(KEYS)
    return random.choice((key, key, f"hold-{key}", f"release-{key}", f"release-{key}", "wait"))


def _bottom_row(world: World) -> list[str]:
    """The fields that the screen's bottom row should show, after the frame rate."""
    player = world.player
    return [
        f"POS:{player.x // CELL:02},{player.y // CELL:02}",
        f"ANG:{player.angle:03}",
        f"HP:{player.health:03}",
        f"KEYS:{world.keys_held}/{world.keys_total}",
        f"KILLS:{world.enemies_dead}/{world.enemies_total}",
    ]


def _skip_toward_the_end(world: World, random: Random) -> None:
    """Leave the player with 1 health, and sometimes with all done that wins the level."""
    scenes.shuffle(world, random)
    world.player.health = 1
    if random.random() < 0.4:
        world.won = bool(world.exit_count)
        for key in world.all(Type.KEY):
            key.type = Type.NONE
        world.keys_held = world.keys_total
        for enemy in world.all(Type.ENEMY):
            weapons.damage(enemy, enemy.health)


@comparisons.of("play_whole", "frames of the whole program, driven by key presses")
def play_whole(trial: Trial) -> None:
    """The model has no keyboard, so each tick's controls are read from the game."""
    random, levels = trial.random, scenes.built_in_levels(trial.program)
    number, world = 0, World(levels[0])
    with harness.start(
        trial.program.image.path, size=(72, 12), strict=trial.program.strict
    ) as game:
        mirror = Mirror(game)
        game.press("wait enter wait")
        game.step()
        rules.tick(world, Controls())
        for tick in trial.rounds(600):
            if tick % 40 == 39 and not world.over:
                _skip_toward_the_end(world, random)
                mirror.write(world)
            ends = world.over and random.random() < 0.3
            key = random.choice(("r", "enter", "enter")) if ends else _any_key(random)
            game.press(key)
            game.step()
            controls = Controls(*(game[name] for name in Controls._fields))
            if key == "r" or (key == "enter" and world.won):
                if key == "enter":
                    number = (number + 1) % len(levels)
                world = World(levels[number], world.difficulty)
            else:
                rules.tick(world, controls)
            inputs = {"tick": tick, "key": key, "controls": controls, "level": world.level.title}
            mirror.expect(trial, world, **inputs)
            if tick % 10 == 0:
                shown = game.screen.lines[-1].split()[1:6]
                trial.expect({"HUD": shown}, {"HUD": _bottom_row(world)}, **inputs)
