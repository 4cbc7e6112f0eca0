"""Keeping the same world in two places, the game's variables and the model, to compare them."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from harness.check.comparison import Trial
from harness.check.raycaster import scenes
from harness.model.raycaster import level_file
from harness.model.raycaster.bodies import GAP, step_towards
from harness.model.raycaster.level import CELLS, Level
from harness.model.raycaster.rules import Controls
from harness.model.raycaster.world import FULL_HEALTH, Colour, Light, Sprite, Type, World

if TYPE_CHECKING:
    from harness.observe.variables import Variables

State = dict[str, Any]

#: The game's arrays, and the `struc` of each one's items.
STRUCS = {"sprites": "Sprite", "missiles": "Missile", "lights": "Light"}
#: Variables that have the same name in the game and in the model.
FIGURES = (
    *("difficulty", "tick_count", "weapon", "has_shotgun", "shells", "key_colours"),
    *("keys_held", "keys_total", "enemies_dead", "enemies_total", "bosses_alive", "exit_count"),
    *("secrets_found", "secrets_total", "gun_fire_timer", "reload_timer", "hurt_timer"),
    *("hurt_mark_timer", "hurt_x", "hurt_y", "blast_timer", "blast_x", "blast_y"),
    *("notice", "notice_timer"),
)
CODES = {1: "B", 2: "h", 4: "i", 8: "q"}  # the `struct` module's, for a field of each size


def per_cell(values: Iterable[tuple[int, int]]) -> bytes:
    """A byte for each cell of the map, from pairs of a cell and its value. The rest are 0."""
    table = bytearray(CELLS)
    for cell, value in values:
        table[cell] = value
    return bytes(table)


class Mirror:
    """Copies the model's world into the game's variables, or compares it with them."""

    def __init__(self, game: Variables) -> None:
        self._game = game
        self._fields: dict[str, list[str]] = {}
        self._layouts: dict[str, struct.Struct] = {}
        for name, struc in STRUCS.items():
            fields = game.image.symbols.fields(struc)
            in_order = sorted((offset, size, field) for field, (offset, size) in fields.items())
            sizes = {field: size for _, size, field in in_order if field != "unused"}
            self._fields[name] = list(sizes)
            layout = "<" + "".join(CODES[size] for size in sizes.values())
            padding = game[f"{struc}_size"] - struct.calcsize(layout)
            self._layouts[name] = struct.Struct(f"{layout}{padding}x")

    def expected(self, world: World) -> State:
        """The value that each of the game's variables should have for this world."""
        player, doors = world.player, world.doors.items()
        return {
            "player_x": player.x,
            "player_y": player.y,
            "player_angle": player.angle,
            "player_health": player.health,
            **{name: getattr(world, name) for name in FIGURES},
            "game_over_flag": int(world.lost),
            "victory_flag": int(world.won),
            "sprite_count": len(world.sprites),
            "sprites": self._pack("sprites", world.sprites),
            "missiles": self._pack("missiles", world.missiles),
            "light_count": len(world.lights),
            "lights": self._pack("lights", world.lights),
            "door_state": per_cell((cell, door.open) for cell, door in doors),
            "door_slide": per_cell((cell, door.slide) for cell, door in doors),
            "world_map": bytes(world.map),
            "obstacle_map": per_cell((cell, 1) for cell in world.obstacles),
        }

    def _pack(self, name: str, items: Iterable[object]) -> bytes:
        pack, values_of = self._layouts[name].pack, attrgetter(*self._fields[name])
        return b"".join(pack(*values_of(item)) for item in items)

    def _unpack(self, name: str, packed: bytes) -> list[State]:
        records = self._layouts[name].iter_unpack(packed)
        return [dict(zip(self._fields[name], record, strict=True)) for record in records]

    def write(self, world: World) -> None:
        """Set the game's variables to this world.

        The first unused sprite and light are filled too, as a larger level would have left them.
        A loop that runs one item too far then gives a mismatch.
        """
        player = world.player
        dx, dy = step_towards(player.angle, GAP)
        kind = Type.KEY if world.tick_count % 2 else Type.ENEMY
        leftovers = {
            "sprites": Sprite(player.x + dx, player.y + dy, kind, health=FULL_HEALTH),
            "lights": Light(player.x, player.y, Colour.RED, intensity=6),
        }
        for name, value in self.expected(world).items():
            if name in leftovers and len(getattr(world, name)) < self._game[f"MAX_{name.upper()}"]:
                value += self._pack(name, [leftovers[name]])
            self._game[name] = value
        self._game["path_goal"] = 0

    def expect(self, trial: Trial, world: World, **inputs: Any) -> None:
        """Raise `Mismatch` unless every variable of the world is as the model has it."""
        __tracebackhide__ = True
        expected, game = self.expected(world), self._game
        actual = {
            name: game.read(name, len(value)) if name in STRUCS else game[name]
            for name, value in expected.items()
        }
        for name in STRUCS:
            if actual[name] != expected[name]:  # so that the mismatch names the field
                actual[name] = self._unpack(name, actual[name])
                expected[name] = self._unpack(name, expected[name])
        trial.expect(actual, expected, **inputs)


class Twins:
    """The same level, begun both in the trial's program and in the model."""

    def __init__(self, trial: Trial, level: Level) -> None:
        self.trial, self.program = trial, trial.program
        self.mirror, self.world = Mirror(self.program), World(level)
        text = level_file.text(level)
        trial.setting = {"level": text}
        self.program.call("level_parse", text, len(text.encode()))
        self.program["own_level_flag"], self.program["difficulty"] = 1, self.world.difficulty
        self.program.call("init_game")

    def push(self) -> None:
        """Copy the model's world into the game. The report of a mismatch will show this state."""
        self.mirror.write(self.world)
        self.trial.setting["before"] = scenes.describe(self.world)

    def place_player(self) -> None:
        """Copy only the player's position and angle into the game, which is much quicker."""
        player = self.world.player
        place = {"player_x": player.x, "player_y": player.y, "player_angle": player.angle}
        for name, value in place.items():
            self.program[name] = value
        self.trial.setting |= place

    def press(self, controls: Controls) -> None:
        for name, value in controls._asdict().items():
            self.program[name] = value

    def pointer(self, sprite: Sprite | None) -> int:
        """The address in the game of one of the model's sprites, or 0 for None."""
        if sprite is None:
            return 0
        return int(self.program.array("sprites", "Sprite")[self.world.sprites.index(sprite)])

    def expect_same(self, **inputs: Any) -> None:
        __tracebackhide__ = True
        self.mirror.expect(self.trial, self.world, **inputs)


def situations(trial: Trial, levels: int, each: int) -> Iterator[Twins]:
    """`each` random states of play in two built-in levels, and in `levels` generated ones."""
    generated = (scenes.random_level(trial.random) for _ in trial.rounds(levels))
    for level in (*trial.random.sample(scenes.built_in_levels(trial.program), 2), *generated):
        twins = Twins(trial, level)
        for _ in range(each):
            scenes.shuffle(twins.world, trial.random)
            twins.push()
            yield twins
