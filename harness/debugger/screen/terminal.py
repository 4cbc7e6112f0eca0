"""The pane of the program's own terminal.

It draws the cells of an emulated screen, so none of the program's bytes reach the real terminal.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import groupby

from pyte.screens import Char
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.strip import Strip

from harness.console import keys
from harness.console.screen import DEFAULT_INK, DEFAULT_PAPER, Colour, Screen, appearance
from harness.debugger.screen import theme
from harness.debugger.screen.layout import ANY_ROWS
from harness.debugger.screen.pane import Cell, Keys, Pane, Row, View, plain
from harness.debugger.screen.theme import Span

#: How much of a cell each glyph covers. Any other is taken to cover INK_OF_A_LETTER.
_INK_SHARES = {" ": 0.0, "": 0.0, "░": 0.25, "▒": 0.5, "▓": 0.75, "█": 1.0, "▀": 0.5, "▄": 0.5}

INK_OF_A_LETTER = 0.4


def typed_bytes(event: events.Key) -> bytes:
    """What a terminal sends for a key."""
    name = event.key.replace("+", "-")
    return (keys.NAMED.get(name) or event.character or "").encode()


@lru_cache(maxsize=1 << 14)
def _style(look: tuple[object, ...]) -> Style:
    """`look` is a `Char` without its text."""
    char = Char(" ", *look)  # type: ignore[arg-type]
    _, ink, paper = appearance(char)
    return theme.PLAIN + Style(
        color=None if ink == DEFAULT_INK else Color.from_rgb(*ink),
        bgcolor=None if paper == DEFAULT_PAPER and char.bg == "default" else Color.from_rgb(*paper),
        bold=char.bold or None,
        italic=char.italics or None,
        underline=char.underscore or None,
    )


def _without_controls(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _spans(chars: list[Char]) -> list[Span]:
    """Join adjacent characters that have the same attributes."""
    runs = groupby(chars, key=lambda char: char[1:])
    return [("".join(char.data for char in run), _style(look)) for look, run in runs]


@lru_cache(maxsize=1 << 14)
def _blend(char: Char) -> Colour:
    """The one colour that a cell seems to have from a distance."""
    glyph, ink, paper = appearance(char)
    share = _INK_SHARES.get(glyph, INK_OF_A_LETTER)
    red, green, blue = (round(a * share + b * (1 - share)) for a, b in zip(ink, paper, strict=True))
    return red, green, blue


class TerminalPane(Pane):
    """A small pane shows the latest lines of text, or a full-screen program in miniature."""

    title = "Terminal"
    keys: Keys = (("z", "zoom"), ("↑↓", "scroll"))

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self.typing = False  # whether keys go to the program
        self._most_rows = 0
        self._lines: list[list[Span]] = []
        self._drawn_rows: dict[int, tuple[list[Char], Strip]] = {}

    def wanted_rows(self) -> int:
        """The pane grows with the output, and does not shrink when the run goes back."""
        transcript = self.view.debugger.transcript
        if not (transcript.has_output or self.typing):
            self._most_rows = 0
        elif transcript.screen.alternate or transcript.screen.scrollback:
            self._most_rows = ANY_ROWS
        else:
            self._most_rows = max(self._most_rows, transcript.screen.cursor.row + 1)
        return self._most_rows

    def heading(self) -> list[Span]:
        return [(" keys go to the program ", theme.NOTICE)] if self.typing else []

    def update(self, resized: bool = False) -> None:
        """This pane alone may be updated while the program runs."""
        transcript = self.view.debugger.transcript
        with transcript.lock:
            screen = transcript.screen
            if screen.alternate and screen.columns <= self.columns and screen.rows <= self.rows:
                self._lines, self.top = [], 0
                self.show([self._full_row(screen, y) for y in range(screen.rows)])
                return
            scrolls_to_end = self.is_stale or resized or self.view.busy
            self._lines = self._miniature(screen) if screen.alternate else self._text(screen)
        if scrolls_to_end:
            self.top = len(self._lines)
        super().update()

    @property
    def _indent(self) -> int:
        """The text is indented by one column, except in a tall pane that is just wide enough."""
        is_full_size = (
            self.columns == self.view.debugger.transcript.screen.columns and self.rows >= 8
        )
        return 0 if is_full_size else 1

    def _full_row(self, screen: Screen, y: int) -> Strip:
        """One row of a full-screen program. A game draws often, so unchanged rows are reused."""
        chars = screen.characters(y)
        old_chars, strip = self._drawn_rows.get(y, (None, None))
        if strip is None or old_chars != chars:
            strip = Strip(
                [Segment(_without_controls(text), style) for text, style in _spans(chars)]
            )
            self._drawn_rows[y] = chars, strip
        return strip

    def _text(self, screen: Screen) -> list[list[Span]]:
        """The scrollback and then the screen, wrapped to the pane's width."""
        width = max(self.columns - self._indent, 1)
        lines: list[list[Span]] = []
        history = list(screen.scrollback)
        if self.view.busy:  # Nobody can scroll back now, so do only as much as can be seen.
            history = history[-self.rows :]
        for text in history:
            lines += [[(text[x : x + width], Style())] for x in range(0, len(text) or 1, width)]
        rows = [screen.characters(y) for y in range(screen.rows)]
        if self.typing and screen.cursor_visible:
            x, y = screen.cursor
            rows[y][x] = rows[y][x]._replace(reverse=True)
        for chars in rows:
            while chars and chars[-1] == Char(" "):
                chars.pop()
        while rows and not rows[-1]:
            rows.pop()
        for chars in rows:
            lines += [_spans(chars[x : x + width]) for x in range(0, len(chars) or 1, width)]
        return lines

    def _miniature(self, screen: Screen) -> list[list[Span]]:
        """A scaled-down picture of the screen, with two pixels to a cell."""
        scale = max(screen.columns / max(self.columns - 1, 1), screen.rows / self.rows)
        columns = [int(x * scale) for x in range(int(screen.columns / scale))]
        lines = []
        for y in range(int(screen.rows / scale)):
            upper, lower = (screen.characters(int((y + part) * scale)) for part in (0.25, 0.75))
            pairs = ((_blend(upper[x]), _blend(lower[x])) for x in columns)
            styles = (Style.from_color(*(Color.from_rgb(*each) for each in pair)) for pair in pairs)
            lines.append([("▀", style) for style in styles])
        return lines

    def move(self, key: str) -> bool:
        return self.scroll_for(key)

    def row_count(self) -> int:
        return len(self._lines)

    def make_row(self, index: int) -> Row:
        return Row(
            [plain(" " * self._indent), Cell(self._lines[index])], Style(bgcolor=theme.PAPER)
        )
