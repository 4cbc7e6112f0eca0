"""A player for random play, who gets far enough to open doors, take keys, win and die."""

from __future__ import annotations

import math
from random import Random

from harness.check.raycaster.scenes import random_controls
from harness.model.maths import clamp
from harness.model.raycaster import rules
from harness.model.raycaster.level import OBSTACLES, WALLS, neighbours
from harness.model.raycaster.rules import Controls
from harness.model.raycaster.world import Kind, World, cell_at, middle

FASTEST_TURN = 7  # A and Left together


class Pilot:
    """Makes for the nearest key or enemy, between spells of holding keys at random."""

    def __init__(self, world: World, random: Random) -> None:
        self._world, self._random = world, random
        self._spell = 0  # ticks left of it
        self._held: Controls | None = None
        self._steps: dict[int, int] = {}  # from each cell to the nearest goal

    def controls(self) -> Controls:
        world, random = self._world, self._random
        if not self._spell:
            self._held = random_controls(random) if random.random() < 0.3 else None
            self._spell = random.randint(1, 20 if self._held else 60)
            goals = world.all(Kind.KEY) + world.all(Kind.ENEMY)
            self._steps = world.level.flood((cell_at(g.x, g.y) for g in goals), WALLS + OBSTACLES)
        self._spell -= 1
        return self._held or self._pursue()

    def _pursue(self) -> Controls:
        world, player = self._world, self._world.player
        here = cell_at(player.x, player.y)
        for enemy in world.all(Kind.ENEMY):
            if (there := cell_at(enemy.x, enemy.y)) == here or there in neighbours(here):
                return Controls(turn_degrees=self._turn_to(enemy.x, enemy.y), key_shoot=1)
        ahead = min(neighbours(here), key=lambda cell: self._steps.get(cell, math.inf))
        turn, door = self._turn_to(*middle(ahead)), rules.door_ahead(world)
        return Controls(
            key_up=int(abs(turn) < FASTEST_TURN),
            turn_degrees=turn,
            key_shoot=int(rules.find_target(world) is not None),
            key_use=int(door is not None and not world.doors[door].open),
        )

    def _turn_to(self, x: int, y: int) -> int:
        player = self._world.player
        bearing = round(math.degrees(math.atan2(y - player.y, x - player.x)))
        return clamp((bearing - player.angle + 180) % 360 - 180, -FASTEST_TURN, FASTEST_TURN)
