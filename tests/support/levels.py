"""Levels for tests, and ways to put one into the raycaster."""

import functools

import harness
from tests.support import ROOT

BUILT_IN = sorted((ROOT / "asm/raycaster/levels").glob("*.level"))
TILES = ".#BMW+L)]$?OIK([EJCZHA/*!>v<^ "

ROOM = """\
A room

#######
#.>...#
#.....#
#...E.#
#######
"""


@functools.cache
def _loaded(game, strict):
    return harness.load(game, strict=strict)


def shared_program(game="baremetal", *, strict=False):
    """The game as if just loaded. All tests share one copy, so its code is translated only once.

    Each call resets that copy, so a test can use only one at a time.
    """
    program = _loaded(game, strict)
    program.restore()
    return program


def walled(*rows):
    """A map of these rows with a rim around them, so that the first cell is at 1,1."""
    width = max(map(len, rows))
    edge = "#" * (width + 2)
    return "\n".join([edge, *(f"#{row:.<{width}}#" for row in rows), edge]) + "\n"


def centre(cell):
    """The Q8 coordinate of a column's or a row's middle."""
    return cell * 256 + 128


def parse(program, text):
    """Run the parser. None if all is well, else (line, column, message)."""
    data = text.encode() if isinstance(text, str) else text
    result = program.call("level_parse", data + b"\0", len(data))
    if result.eax == 0:
        return None
    return result.edx, result.ecx, program.string(result.eax)


def title(program):
    return program.struct("level", "Level").title.split(b"\0")[0].decode()


def author(program):
    return program.struct("level", "Level").author.split(b"\0")[0].decode()


def fault(program, check):
    """None, or the check's message with the column and the row that it points at."""
    result = program.call(check)
    if result.eax == 0:
        return None
    place = None if result.edx == 0xFFFFFFFF else divmod(result.edx, 32)[::-1]
    return program.string(result.eax), place


def written(program):
    """The level's text, as it would be saved."""
    buffer = bytearray(program["LEVEL_TEXT_ROOM"])
    program.call("level_format", buffer)
    return bytes(buffer).partition(b"\0")[0]


def drawn(program):
    """The level's map as lines of text, without blanks after them or empty lines below."""
    text = "".join(TILES[tile] for tile in program.struct("level", "Level").tiles)
    return "\n".join(text[at : at + 32].rstrip() for at in range(0, 1024, 32)).rstrip().split("\n")


def type_keys(game, script):
    game.step(game.press(script) + 1)


def status(game):
    """The editor's status line."""
    return game.screen.lines[-3].strip()


class World:
    """The rules alone, at the start of a level. By default, calls are in strict mode.

    Making a new one resets the last: see `shared_program`.
    """

    def __init__(self, *rows, difficulty=0, strict=True):
        self.program = shared_program(strict=strict)
        self.program["difficulty"] = difficulty
        assert parse(self.program, walled(*rows)) is None
        self.program["own_level_flag"] = 1
        self.program.call("init_game")
        self.sprites = self.program.array("sprites", "Sprite", self["sprite_count"])

    def __getitem__(self, name):
        return self.program[name]

    def __setitem__(self, name, value):
        self.program[name] = value

    @property
    def enemies(self):
        return [each for each in self.sprites if each.type == self["SPRITE_ENEMY"]]

    @property
    def fireballs(self):
        return [each for each in self.program.array("missiles", "Missile") if each.type]

    @property
    def position(self):
        return self["player_x"], self["player_y"]

    @position.setter
    def position(self, point):
        self["player_x"], self["player_y"] = point

    def tick(self, count=1, turn=0, **keys):
        self["turn_degrees"] = turn
        for key in (
            "up",
            "down",
            "strafe_left",
            "strafe_right",
            "shoot",
            "swap",
            "pistol",
            "shotgun",
        ):
            self[f"key_{key}"] = keys.pop(key, 0)
        assert not keys
        for _ in range(count):
            self.program.call("update_game")

    def use(self):
        self.program.call("toggle_door")

    def is_open(self, column, row):
        return self["door_state"][row * 32 + column] == 1
