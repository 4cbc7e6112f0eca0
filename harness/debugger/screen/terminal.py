"""The pane of the program's own terminal. It shows cells, so no byte of the program's gets out."""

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
from harness.debugger.screen.pane import Cell, Keys, Pane, Row, View, plain
from harness.debugger.screen.theme import Span

_INK_SHARES = {" ": 0.0, "": 0.0, "░": 0.25, "▒": 0.5, "▓": 0.75, "█": 1.0, "▀": 0.5, "▄": 0.5}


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


def _harmless(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _spans(chars: list[Char]) -> list[Span]:
    runs = groupby(chars, key=lambda char: char[1:])
    return [("".join(char.data for char in run), _style(look)) for look, run in runs]


@lru_cache(maxsize=1 << 14)
def _blend(char: Char) -> Colour:
    """The colour of a cell, seen from afar."""
    glyph, ink, paper = appearance(char)
    share = _INK_SHARES.get(glyph, 0.4)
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
        self._cache: dict[int, tuple[list[Char], Strip]] = {}

    def wanted_rows(self) -> int:
        """It grows with the output, and does not shrink when the run goes back."""
        transcript = self.view.debugger.transcript
        if not (transcript.has_output or self.typing):
            self._most_rows = 0
        elif transcript.screen.alternate or transcript.screen.scrollback:
            self._most_rows = 1000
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
            follows = self.is_stale or resized or self.view.busy
            self._lines = self._miniature(screen) if screen.alternate else self._text(screen)
        if follows:
            self.top = len(self._lines)
        super().update()

    @property
    def _indent(self) -> int:
        """None where a line may need the whole width."""
        return int(self.columns != self.view.debugger.transcript.screen.columns or self.rows < 8)

    def _full_row(self, screen: Screen, y: int) -> Strip:
        chars = screen.characters(y)
        if y not in self._cache or self._cache[y][0] != chars:
            segments = [Segment(_harmless(text), style) for text, style in _spans(chars)]
            self._cache[y] = chars, Strip(segments)
        return self._cache[y][1]

    def _text(self, screen: Screen) -> list[list[Span]]:
        """Lines that are too long for the pane are wrapped."""
        width, lines = max(self.columns - self._indent, 1), []
        history = list(screen.scrollback)[-self.rows if self.view.busy else 0 :]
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
        steps = {"up": -1, "down": 1, "pageup": -self.rows, "pagedown": self.rows}
        self.top += steps.get(key, 0)
        return key in steps

    def count(self) -> int:
        return len(self._lines)

    def make_row(self, index: int) -> Row:
        return Row(
            [plain(" " * self._indent), Cell(self._lines[index])], Style(bgcolor=theme.PAPER)
        )
