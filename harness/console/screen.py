"""A terminal with no window: bytes go in, and cells can be read."""

import codecs
import pickle
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from pyte import graphics, modes
from pyte.screens import Char, wcwidth

from harness.console import sequences
from harness.console.grid import Grid
from harness.console.sequences import ACROSS, COLOUR, DOWN, GO_TO, LINE_FEED, TEXT, TO_COLUMN
from harness.errors import UsageError

Colour = tuple[int, int, int]

DEFAULT_INK: Colour = (229, 229, 229)
DEFAULT_PAPER: Colour = (0, 0, 0)

# Limits that keep memory constant, whatever a program writes.
PIECE_BYTES = 1 << 16
LONGEST_SEQUENCE = 512
MAX_MEMO_ENTRIES = 1 << 16
MAX_ANSWERS = 1 << 12

# pyte's names for the first sixteen colours, with each one's place in xterm's palette.
NAMED_COLOURS = {
    names_by_code[first_code + n]: first_index + n
    for names_by_code, first_code, first_index in [
        (graphics.FG_ANSI, 30, 0),
        (graphics.FG_AIXTERM, 90, 8),
        (graphics.BG_AIXTERM, 100, 8),
    ]
    for n in range(8)
}

STYLE_FIELDS = slice(3, None)  # of pyte's Char: bold, italics and so on, after the two colours

Key = TypeVar("Key")
Value = TypeVar("Value")


class Cell(NamedTuple):
    """What one place on the screen shows."""

    glyph: str  # empty in the right half of a wide character
    ink: Colour  # the foreground
    paper: Colour  # the background


class Cursor(NamedTuple):
    column: int
    row: int


class Memo(dict[Key, Value]):
    """A cache of a function's results, emptied when full. A hit is a plain dict look-up."""

    __slots__ = ("_compute", "_max_entries")

    def __init__(
        self, compute: Callable[[Key], Value], max_entries: int = MAX_MEMO_ENTRIES
    ) -> None:
        self._compute = compute
        self._max_entries = max_entries

    def __missing__(self, key: Key) -> Value:
        if len(self) >= self._max_entries:
            self.clear()
        value = self[key] = self._compute(key)
        return value


class Screen:
    """The screen that a terminal would show for some output. Columns and rows count from 0."""

    def __init__(self, columns: int, rows: int, scrollback: int = 0) -> None:
        _check_size(columns, rows)
        self._grid = Grid(columns, rows, scrollback)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""  # an escape sequence that the last piece of output broke off
        interpreter = sequences.Interpreter(self._grid)
        self._quick_actions = Memo(interpreter.quick)
        self._general_actions = Memo(interpreter.general)
        self._pens = Memo(_make_pen, MAX_MEMO_ENTRIES // 8)

    @property
    def columns(self) -> int:
        return self._grid.columns

    @property
    def rows(self) -> int:
        return self._grid.lines

    @property
    def cursor(self) -> Cursor:
        return Cursor(min(self._grid.cursor.x, self.columns - 1), self._grid.cursor.y)

    @property
    def cursor_visible(self) -> bool:
        return not self._grid.cursor.hidden

    @property
    def alternate(self) -> bool:
        """Whether the alternate screen is showing."""
        return self._grid.hidden_main is not None

    @property
    def lines(self) -> list[str]:
        """Each row's text, at its full width."""
        return ["".join(char.data for char in self.characters(row)) for row in range(self.rows)]

    @property
    def text(self) -> str:
        return "\n".join(line.rstrip(" ") for line in self.lines).rstrip("\n")

    @property
    def scrollback(self) -> Sequence[str]:
        """The text of the rows that have scrolled off the top, oldest first."""
        return self._grid.scrollback

    def save(self) -> bytes:
        """All that the screen holds, for `restore` in this same process."""
        return pickle.dumps((vars(self._grid), self._decoder.getstate(), self._unfinished))

    def restore(self, saved: bytes) -> None:
        grid, decoder, self._unfinished = pickle.loads(saved)
        vars(self._grid).update(grid)
        self._decoder.setstate(decoder)

    def cell(self, column: int, row: int) -> Cell:
        if not (0 <= column < self.columns and 0 <= row < self.rows):
            raise UsageError(f"no cell ({column}, {row}) on a screen of {self.columns}x{self.rows}")
        line = self._grid.buffer[row]
        return appearance(
            _unless_half_overwritten(line[column - 1], line[column], line[column + 1])
        )

    def characters(self, row: int) -> list[Char]:
        """A row as pyte holds it, with the styles that a `Cell` leaves out."""
        chars = list(map(self._grid.buffer[row].__getitem__, range(self.columns)))
        if self._grid.drew_wide:
            edge = [Char(" ")]
            return list(map(_unless_half_overwritten, edge + chars, chars, chars[1:] + edge))
        return chars

    def resize(self, columns: int, rows: int) -> None:
        _check_size(columns, rows)
        self._grid.resize(rows, columns)

    def replies(self) -> bytes:
        """The terminal's answers to queries, since the last call."""
        answers, self._grid.answers = self._grid.answers, []
        return "".join(answers).encode()

    def feed(self, data: bytes) -> None:
        """Take in a program's output."""
        for start in range(0, len(data), PIECE_BYTES):
            text = self._unfinished + self._decoder.decode(data[start : start + PIECE_BYTES])
            end = text.rfind("\x1b")
            if end < 0 or not sequences.UNFINISHED.fullmatch(text, end):
                end = len(text)
            self._unfinished = text[end : end + LONGEST_SEQUENCE]
            self._perform(sequences.TOKEN.findall(text, 0, end))
            del self._grid.answers[MAX_ANSWERS:]

    def _perform(self, tokens: list[str]) -> None:
        """Carry out the tokens. Every character of a game's picture passes through here.

        For speed, the inner loop keeps the cursor and the colours in local variables, and clamps
        with `if` and not with `min`. At a token that it cannot handle, it stores them back and has
        the grid do the work. The kinds of action are described in `sequences`.
        """
        grid, pens = self._grid, self._pens
        last_x, last_y = grid.columns - 1, grid.lines - 1
        remaining = iter(tokens)
        while True:
            cursor, rows = grid.cursor, grid.buffer
            actions = self._quick_actions if grid.is_plain else self._general_actions
            x, y = cursor.x, cursor.y
            ink, paper = cursor.attrs.fg, cursor.attrs.bg
            style = cursor.attrs[STYLE_FIELDS]
            pen = pens[ink, paper, style]
            wraps = modes.DECAWM in grid.mode
            furthest_x = grid.columns if wraps else last_x
            kind = None
            for token in remaining:
                kind, first, second = actions[token]
                if kind == TEXT:
                    if x + second > grid.columns:  # The text does not fit on the row.
                        break
                    row = rows[y]
                    for char in first:
                        row[x] = pen[char]
                        x += 1
                    if x > furthest_x:
                        x = furthest_x
                elif kind == GO_TO:
                    x = first if first < last_x else last_x
                    y = second if second < last_y else last_y
                elif kind == ACROSS:
                    x = (x if x < last_x else last_x) + first
                    if x < 0:
                        x = 0
                    elif x > last_x:
                        x = last_x
                elif kind == COLOUR:
                    ink, paper = first or ink, second or paper
                    pen = pens[ink, paper, style]
                elif kind == LINE_FEED and y < last_y:
                    y += 1
                elif kind == DOWN:
                    x, y = min(x, last_x), max(0, min(y + first, last_y))
                elif kind == TO_COLUMN:
                    x = min(first, last_x)
                else:
                    break
            else:
                kind = None  # No token is left.
            cursor.x, cursor.y, cursor.attrs = x, y, pen[" "]
            if kind is None:
                return
            if kind == TEXT:
                grid.draw(first)
            else:
                first()


def appearance(char: Char) -> Cell:
    """One of pyte's cells, with its colours in RGB."""
    ink, paper = _rgb(char.fg) or DEFAULT_INK, _rgb(char.bg) or DEFAULT_PAPER
    return Cell(char.data, paper, ink) if char.reverse else Cell(char.data, ink, paper)


@lru_cache(MAX_MEMO_ENTRIES)
def _rgb(colour: str) -> Colour | None:
    digits = graphics.FG_BG_256[NAMED_COLOURS[colour]] if colour in NAMED_COLOURS else colour
    if len(digits) != len("rrggbb"):  # the default, or a component past 255
        return None
    red, green, blue = bytes.fromhex(digits)
    return red, green, blue


def _make_pen(look: tuple[Any, ...]) -> Memo[str, Char]:
    """A pen gives the cell for each character, in one pair of colours and one style.

    Cells are shared, so that writing a character makes no new object.
    """
    ink, paper, style = look
    return Memo(lambda char: tuple.__new__(Char, (char, ink, paper, *style)), max_entries=128)


def _unless_half_overwritten(left: Char, char: Char, right: Char) -> Char:
    """A cell, or a blank if it is what remains of a wide character that was half overwritten."""
    has_lost_left_half = not char.data and not _is_wide(left)
    has_lost_right_half = _is_wide(char) and right.data
    return char._replace(data=" ") if has_lost_left_half or has_lost_right_half else char


def _is_wide(char: Char) -> bool:
    return bool(char.data) and wcwidth(char.data[0]) == 2


def _check_size(columns: int, rows: int) -> None:
    if columns < 1 or rows < 1:
        raise UsageError(f"a screen cannot be {columns}x{rows}")
