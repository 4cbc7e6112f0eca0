"""A game whose rules stand still, so that a test can set the world and look at its picture."""

import contextlib
import struct

import pytest

import harness
from tests.support.levels import shared_program

RET = b"\xc3"
SIDE = 32


class Stage:
    """Starts in an empty, unlit room of one material, with no minimap."""

    def __init__(self, game):
        self.game = game
        game.write(game.address("update_game"), RET)
        game.step(2)

    def play(self, material="STONE"):
        game = self.game
        game.press("enter")
        game.step(2)
        rim = game[f"CELL_{material}"]
        inside = range(1, SIDE - 1)
        game["world_map"] = [
            0 if x in inside and y in inside else rim for y in range(SIDE) for x in range(SIDE)
        ]
        return self.set(sprite_count=0, light_count=0, minimap_hidden=1, notice_timer=0)

    def set(self, **variables):
        for name, value in variables.items():
            self.game[name] = value
        self.game.step(1)
        return self

    def stand(self, x, y, angle):
        return self.set(player_x=int(x * 256), player_y=int(y * 256), player_angle=angle)

    def cell(self, x, y, value, name="world_map"):
        self.game.array(name, "u8")[y * SIDE + x] = value

    def sprites(self, *sprites):
        """Each is (type, x, y), and perhaps a dict of other fields."""
        for slot, (kind, x, y, *more) in zip(self.game.array("sprites", "Sprite"), sprites):  # noqa: B905
            slot.update({"x": int(x * 256), "y": int(y * 256), "state": 0, "attack_timer": 0})
            slot.kind = 0
            slot.update({"type": self.game[f"SPRITE_{kind}"], **dict(*more)})
        return self.set(sprite_count=len(sprites))

    def lights(self, *lights):
        """Each is (colour, x, y, radius, intensity)."""
        slots = self.game.array("lights", "Light")
        for index, (colour, x, y, radius, intensity) in enumerate(lights):
            slots[index] = {
                "x": int(x * 256),
                "y": int(y * 256),
                "radius_squared": int(radius * 256) ** 2,
                "intensity": intensity,
                "colour": self.game[f"LIGHT_{colour}"],
            }
        return self.set(light_count=len(lights))

    @property
    def width(self):
        return self.game["view_width"]

    @property
    def height(self):
        return self.game["view_height"]

    @property
    def pixels(self):
        """The view's palette indices, by row."""
        origin, stride = self.game["view_origin"], self.game["canvas_stride"]
        row = struct.Struct(f"<{self.width}H")
        data = self.game.read(origin, stride * self.height)
        return [row.unpack_from(data, y * stride) for y in range(self.height)]

    @property
    def depths(self):
        return self.game.array("z_buffer", "u32")[: self.width]

    @property
    def cells(self):
        """How each cell of the terminal looks. A blank's ink is given as its paper."""
        screen = self.game.screen
        rows = [[screen.cell(x, y) for x in range(screen.columns)] for y in range(screen.rows)]
        return [[c._replace(ink=c.paper) if c.glyph == " " else c for c in row] for row in rows]

    def wall_rows(self, column):
        """The rows of a column that show a wall's colour."""
        walls = range(1, self.game["WALL_COLOURS"] + 1)
        bank = self.game["BANK_BIT"]
        pixels = [row[column] for row in self.pixels]
        return [y for y, pixel in enumerate(pixels) if pixel >> 8 in walls and not pixel & bank]

    def changes(self, before):
        """The (x, y) of each pixel that differs from an earlier `pixels`."""
        return {
            (x, y)
            for y, (old, new) in enumerate(zip(before, self.pixels, strict=True))
            for x in range(len(old))
            if old[x] != new[x]
        }


@pytest.fixture
def stage(raycaster):
    with contextlib.ExitStack() as stack:

        def start(size=(80, 24), look="blocks", colours="true", strict=False, arguments=()):
            arguments = ["--look", look, "--colors", colours, *arguments]
            if not strict:
                return Stage(raycaster(*arguments, size=size))
            game = harness.start("baremetal", arguments, size=size, strict=True)
            return Stage(stack.enter_context(game))

        yield start


@pytest.fixture(params=["blocks", "pixels"])
def look(request):
    return request.param


@pytest.fixture
def program():
    """The game's routines, with the first level in place."""
    loaded = shared_program()
    loaded.call("game_arguments", 0, 0)
    loaded.call("init_game")
    return loaded
