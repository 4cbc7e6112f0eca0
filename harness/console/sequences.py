"""Splits a terminal's input into tokens, and works out once what each token does.

pyte's own parser takes one character at a time, and misreads sequences such as `CSI > 15 u`.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import pyte
from pyte.screens import Char, wcwidth

from harness.console.grid import Grid

TOKEN = re.compile(
    r"""  [^\x00-\x1f\x7f-\x9f]{1,256}            # text
        | \x1b\[ [0-?]* [ -/]* [@-~]?             # a control sequence
        | \x1b[]PX^_] [^\x07\x18\x1a\x1b]*        # a string, such as a title, less its end mark
        | \x1b [ -/]* [0-~]?                      # another escape
        | .                                       # a control character""",
    re.VERBOSE | re.DOTALL,
)
#: The start of an escape sequence, with its end still to come.
UNFINISHED = re.compile(r"\x1b(\[[0-?]*[ -/]*|[]PX^_][^\x07\x18\x1a]*|[ -/]*)")
CONTROL_SEQUENCE = re.compile(r"\x1b\[(\??)([0-9;:]{0,256})([@-~])")
#: A colour as `38:5:n` or `38:2::r:g:b`. Its groups are the numbers of the form with semicolons.
COLON_COLOUR = re.compile(r"([34]8):(?:(5):(\d*)|(2):(?:\d*:)?(\d*):(\d*):(\d*))")
LARGEST_NUMBER = 9999

# An action is its kind and two operands, which are given below. `Screen._perform` carries out each
# kind itself, except for CALL.
Action = tuple[int, Any, Any]
TEXT = 0  # the characters, each one cell wide; their count
GO_TO = 1  # column; row
ACROSS = 2  # columns to the right; unused
DOWN = 3  # rows down; unused
COLOUR = 4  # ink; paper. Either is None if it does not change.
LINE_FEED = 5  # a function to call if the cursor is on the last row; unused
TO_COLUMN = 6  # column; unused
CALL = 7  # a function to call; unused

#: The grid's method for each escape that is not a control sequence.
ESCAPES = {**pyte.Stream.escape, "E": "next_line", "#8": "alignment_display"}

#: The grid's method for each control sequence's final letter, and the most numbers that it takes.
SEQUENCES = {
    **{letter: (name, 1) for letter, name in pyte.Stream.csi.items()},
    **{letter: (pyte.Stream.csi[letter], 2) for letter in "Hfr"},
    **{letter: (pyte.Stream.csi[letter], None) for letter in "hlm"},
    "?h": ("set_private_modes", None),
    "?l": ("reset_private_modes", None),
    "`": ("cursor_to_column", 1),
    "S": ("scroll_up", 1),
    "T": ("scroll_down", 1),
    "s": ("save_cursor", 0),
    "u": ("restore_cursor", 0),
}

UNSET: Any = None


class Interpreter:
    """Turns a token into an action on one grid."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._scratch = pyte.Screen(1, 1)

    def general(self, token: str) -> Action:
        """An action that is right in any mode."""
        return CALL, self._method(token), None

    def quick(self, token: str) -> Action:
        """An action that is right while the grid `is_plain`."""
        if token == "\n":
            return LINE_FEED, self._grid.linefeed, None
        if token == "\r":
            return TO_COLUMN, 0, None
        if token == "\b":
            return ACROSS, -1, None
        if all(char >= " " and wcwidth(char) == 1 for char in token):
            return TEXT, token, len(token)
        letter, numbers = _parse(token)
        first, second, *_ = [number or 1 for number in (*numbers, 0, 0)]  # Each defaults to 1.
        match letter:
            case "H" | "f":
                return GO_TO, second - 1, first - 1
            case "G":
                return TO_COLUMN, first - 1, None
            case "C" | "D":
                return ACROSS, first if letter == "C" else -first, None
            case "A" | "B":
                return DOWN, first if letter == "B" else -first, None
            case "m":
                # To learn what the sequence sets, have pyte apply it to a cell with nothing set.
                self._scratch.cursor.attrs = Char._make([UNSET] * len(Char._fields))
                self._scratch.select_graphic_rendition(*numbers)
                _, ink, paper, *style = self._scratch.cursor.attrs
                if all(setting is UNSET for setting in style):
                    return COLOUR, ink, paper
        return self.general(token)

    def _method(self, token: str) -> Callable[[], object]:
        """The grid's method for a token, with its arguments. pyte's `debug` does nothing."""
        grid = self._grid
        if not token.startswith("\x1b"):
            name = pyte.Stream.basic.get(token)
            if name is None:
                return partial(grid.draw, token) if token >= " " else grid.debug
        elif token[1:2] in ("(", ")"):
            return partial(grid.define_charset, token[2:], token[1])
        else:
            name = ESCAPES.get(token[1:])
        if name:
            return partial(getattr(grid, name))
        letter, numbers = _parse(token)
        name, max_numbers = SEQUENCES.get(letter, ("debug", 0))
        return partial(getattr(grid, name), *numbers[:max_numbers])


def _parse(token: str) -> tuple[str, list[int]]:
    """A control sequence's final letter, with any `?`, and its numbers; or ("", [])."""
    found = CONTROL_SEQUENCE.fullmatch(token)
    if found is None:
        return "", []
    private, fields, letter = found.groups()
    if ":" in fields:
        fields = COLON_COLOUR.sub(_with_semicolons, fields)
    numbers = [int(field or 0) for field in fields.split(";") if ":" not in field]
    if not numbers:  # It had only fields with colons, such as a curly underline's.
        return "", []
    return private + letter, [min(number, LARGEST_NUMBER) for number in numbers]


def _with_semicolons(colour: re.Match[str]) -> str:
    return ";".join(number for number in colour.groups() if number is not None)
