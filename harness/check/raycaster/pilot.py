"""Automatic players for the model: one plays to win, and one also presses keys at random."""

from __future__ import annotations

import math
from random import Random

from harness.check.raycaster.scenes import random_controls
from harness.model.raycaster import enemies, rules, weapons
from harness.model.raycaster.bodies import is_within, manhattan
from harness.model.raycaster.level import neighbours
from harness.model.raycaster.rules import Controls
from harness.model.raycaster.world import (
    BOSS,
    CELL,
    Cell,
    Sprite,
    State,
    Supply,
    Type,
    World,
    cell_at,
    middle,
)

TURN, AIM = 5, 1  # degrees for a tap of A or D, and of an arrow
FIGHTING_RANGE, SHOTGUN_RANGE, SAFE_DISTANCE = 12 * CELL, 5 * CELL, 3 * CELL
HALF_VIEW = 30  # degrees
WOUNDED, FEW_SHELLS = 75, 6


class Pilot:
    """Plays as a person at a keyboard might, and does not look for secret walls.

    It looks for enemies once in `reaction` ticks, and notices only those in view, unless it has
    just been hit. It turns by key presses at the pace of auto-repeat, and dodges the fireballs
    that it can see.
    """

    def __init__(self, world: World, reaction: int = 12) -> None:
        self._world, self._reaction = world, reaction
        self._target: Sprite | None = None
        self._route: list[int] = []  # the cells to walk through, with the next one last

    def controls(self) -> Controls:
        world = self._world
        if world.tick_count % self._reaction == 0:
            self._target = self._noticed_enemy()
        if self._target and self._target.type is Type.ENEMY:
            self._route = []
            return self._fight(self._target)
        return self._explore()

    def _noticed_enemy(self) -> Sprite | None:
        world = self._world
        by_distance = sorted(world.all(Type.ENEMY), key=lambda each: manhattan(each, world.player))
        for enemy in by_distance:
            if manhattan(enemy, world.player) > FIGHTING_RANGE:
                break
            in_view = abs(self._error(enemy.x, enemy.y)) < HALF_VIEW
            noticed = in_view or enemy is self._target or world.hurt_mark_timer
            if noticed and enemies.sees_player(world, enemy):
                return enemy
        return None

    def _fight(self, enemy: Sprite) -> Controls:
        world, player = self._world, self._world.player
        distance = manhattan(enemy, player)
        forward, miss = weapons.line_of_fire(world, enemy)
        spread = forward // 8 if world.weapon == weapons.SHOTGUN else 0
        on_target = forward > 0 and miss < spread
        in_line = weapons.find_target(world) if on_target else None
        would_blow_itself_up = (
            in_line is not None
            and in_line.type is Type.BARREL
            and is_within(in_line, player, 2 * CELL)
        )
        grazes_a_wall = on_target and not in_line and not spread
        sidestep = self._sidestep()
        if would_blow_itself_up and not sidestep:
            sidestep = 1
        return Controls(
            key_up=int(grazes_a_wall and distance > CELL),
            key_down=int(enemy.kind == BOSS and distance < SAFE_DISTANCE and not grazes_a_wall),
            key_strafe_left=int(sidestep < 0),
            key_strafe_right=int(sidestep > 0),
            turn_degrees=self._tap_towards(enemy.x, enemy.y),
            key_shoot=int(on_target and not would_blow_itself_up),
            key_pistol=int(distance > SHOTGUN_RANGE),
            key_shotgun=int(distance <= SHOTGUN_RANGE),
        )

    def _sidestep(self) -> int:
        """1 to step right or -1 to step left, out of the path of a fireball; 0 if none will hit."""
        player = self._world.player
        for missile in self._world.missiles:
            if missile.type is Type.NONE:
                continue
            dx, dy = player.x - missile.x, player.y - missile.y
            speed = math.hypot(missile.step_x, missile.step_y)
            ticks_away = (dx * missile.step_x + dy * missile.step_y) / speed**2
            aside = (dx * missile.step_y - dy * missile.step_x) / speed
            on_course = 0 < ticks_away < 20 and abs(aside) < enemies.FIREBALL_RADIUS + 16
            if on_course and abs(self._error(missile.x, missile.y)) < HALF_VIEW:
                return 1 if aside >= 0 else -1
        return 0

    def _explore(self) -> Controls:
        """Walk toward the nearest goal, and open the doors on the way."""
        world, player = self._world, self._world.player
        here = cell_at(player.x, player.y)
        if self._route and self._route[-1] == here:
            self._route.pop()
        if not self._route or self._route[-1] not in neighbours(here):
            self._route = self._route_to_a_goal(here)
        if not self._route:
            return Controls(turn_degrees=TURN)
        ahead = self._route[-1]
        turn, error = self._tap_towards(*middle(ahead)), abs(self._error(*middle(ahead)))
        if not world.is_passable(ahead):
            return Controls(turn_degrees=turn, key_use=int(rules.door_ahead(world) == ahead))
        return Controls(key_up=int(error < 30), turn_degrees=turn)

    def _goals(self) -> set[int]:
        """The cells worth going to: keys, needed supplies, enemies to kill, and a usable exit."""
        world = self._world
        wanted = {
            Supply.HEALTH: world.player.health <= WOUNDED,
            Supply.SHELLS: world.shells <= FEW_SHELLS,
            Supply.SHOTGUN: True,
        }
        supplies = [each for each in world.all(Type.SUPPLY) if wanted[Supply(each.kind)]]
        hunted = world.all(Type.ENEMY)
        if world.exit_count:  # Then only a boss must die, and sleeping enemies can be left.
            hunted = [e for e in hunted if e.kind == BOSS or e.state is not State.INACTIVE]
        things = [*world.all(Type.KEY), *supplies, *hunted]
        exits = [] if world.bosses_alive else world.level.cells("$")
        return {*exits, *(cell_at(each.x, each.y) for each in things)}

    def _route_to_a_goal(self, here: int) -> list[int]:
        goals = self._goals() - {here}
        came_from, queue = {here: here}, [here]
        for cell in queue:
            if cell in goals:
                route = [cell]
                while came_from[route[-1]] != here:
                    route.append(came_from[route[-1]])
                return route
            for near in neighbours(cell):
                if near not in came_from and self._can_enter(near, goals):
                    came_from[near] = cell
                    queue.append(near)
        return []

    def _can_enter(self, cell: int, goals: set[int]) -> bool:
        world, kind = self._world, self._world.map[cell]
        if Cell.GOLD_DOOR <= kind <= Cell.BLUE_DOOR:
            return world.has_key(kind - Cell.GOLD_DOOR)
        if kind is Cell.EXIT:
            return cell in goals
        return (kind is Cell.DOOR or world.is_passable(cell)) and cell not in world.obstacles

    def _error(self, x: int, y: int) -> float:
        """The degrees to turn to face a point."""
        player = self._world.player
        bearing = math.degrees(math.atan2(y - player.y, x - player.x))
        return (bearing - player.angle + 180) % 360 - 180

    def _tap_towards(self, x: int, y: int) -> int:
        """The turn toward a point in this tick. A key is pressed in every other tick."""
        error = self._error(x, y)
        if self._world.tick_count % 2 or abs(error) < 0.6:
            return 0
        return int(math.copysign(TURN if abs(error) >= 4 else AIM, error))


class RandomPilot:
    """Alternates between spells of a quick `Pilot` and spells of holding keys at random."""

    def __init__(self, world: World, random: Random) -> None:
        self._pilot, self._random = Pilot(world, reaction=4), random
        self._spell = 0  # the ticks left of the current spell
        self._held: Controls | None = None

    def controls(self) -> Controls:
        if not self._spell:
            self._held = random_controls(self._random) if self._random.random() < 0.3 else None
            self._spell = self._random.randint(1, 20 if self._held else 60)
        self._spell -= 1
        return self._held or self._pilot.controls()
