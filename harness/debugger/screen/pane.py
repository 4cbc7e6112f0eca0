"""What all panes share: a title, scrolling, and a cursor that picks one value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from harness.debugger.core import Debugger
from harness.debugger.expressions import Expression
from harness.debugger.screen import theme
from harness.debugger.screen.theme import Span
from harness.debugger.values import AUTO, Format, Value
from harness.errors import Error

WHEEL_ROWS = 3
Keys = Sequence[tuple[str, str]]
VALUE_KEYS: Keys = [("o", "origin"), ("w", "watch"), ("e", "edit"), ("x", "format"), ("l", "lanes")]


@dataclass
class View:
    """The debugger, and the user's choices of what to see."""

    debugger: Debugger
    busy: bool = False  # While the program runs, nothing may be read from it.
    level: int = 0  # the frame whose code is shown
    formats: dict[str, Format] = field(default_factory=dict)
    default_format: Format = AUTO
    expressions: dict[str, Expression] = field(default_factory=dict)  # shown with the variables

    def reparse(self) -> None:
        """After a restart, the names in an expression stand for other things, or for none."""
        for text in list(self.expressions):
            try:
                self.expressions[text] = self.debugger.inspector.parse(text)
            except Error:
                del self.expressions[text]


class Cell(NamedTuple):
    """A part of a row. The cursor can pick it if it has a value."""

    spans: list[Span]
    value: Value | None = None
    key: str = ""  # under which its format is kept
    form: Format = AUTO


class Row(NamedTuple):
    cells: list[Cell]
    ground: Style | None = None


class Placed(Widget):
    """A widget at a fixed place, which draws itself a line at a time."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Placed { position: absolute; }"

    def __init__(self) -> None:
        super().__init__()
        self.place = Region()
        self.display = False

    def put(self, place: Region) -> None:
        if place != self.place:
            self.place, self.display = place, bool(place.area)
            self.styles.offset = place.offset
            self.styles.width, self.styles.height = place.size


class Pane(Placed):
    title = ""
    keys: Keys = VALUE_KEYS

    class Clicked(Message):
        def __init__(self, pane: Pane, column: int, in_title: bool, twice: bool) -> None:
            super().__init__()
            self.pane, self.column, self.in_title, self.twice = pane, column, in_title, twice

    def __init__(self, view: View, number: int = 0) -> None:
        super().__init__()
        self.view, self.number = view, number
        self.active = False
        self.is_stale = True  # It has not been drawn since the program last moved.
        self.top = self.cursor = 0
        self._picked = 0  # among the values of the cursor's row
        self._rows: dict[int, Row] = {}
        self._drawn: list[Strip] = []

    # A pane overrides these.

    def wanted_rows(self) -> int:
        """Asked at each stop before the panes are placed. With none, it gets no place."""
        return 1000

    def arrive(self) -> None:
        """The program has stopped: scroll to what matters now."""

    def prepare(self) -> None:
        """Work out what the rows are, for the present size."""

    def count(self) -> int:
        raise NotImplementedError

    def make_row(self, index: int) -> Row:
        raise NotImplementedError

    def heading(self) -> list[Span]:
        """What follows the title."""
        return []

    # Drawing

    @property
    def columns(self) -> int:
        """Without the rule that parts it from a pane on its left."""
        return self.place.width - bool(self.place.x)

    @property
    def rows(self) -> int:
        return max(self.place.height - 1, 1)

    def row(self, index: int) -> Row:
        if index not in self._rows:
            self._rows[index] = self.make_row(index) if 0 <= index < self.count() else Row([])
        return self._rows[index]

    def update(self, resized: bool = False) -> None:
        self.prepare()
        if self.is_stale:
            self.is_stale = False
            self.arrive()
        elif resized:
            self.reveal(self.cursor)
        self._rows.clear()
        self.cursor = max(0, min(self.cursor, self.count() - 1))
        self.top = max(0, min(self.top, self.count() - self.rows))
        self.show([self._line(index) for index in range(self.top, self.top + self.rows)])

    def show(self, lines: list[Strip]) -> None:
        """Only the lines that differ go to the terminal."""
        drawn = [self._title(), *lines]
        if self.place.x:
            edges = [theme.strip([(glyph, theme.FAINT)], 1) for glyph in "┌├│"]
            first = edges[self.place.y > 1]
            drawn = [Strip.join((edges[2] if y else first, each)) for y, each in enumerate(drawn)]
        old, self._drawn = self._drawn, drawn
        changed = [y for y, line in enumerate(drawn) if y >= len(old) or line != old[y]]
        if changed:
            self.refresh(*(Region(0, y, self.place.width, 1) for y in changed))

    def fade(self) -> None:
        """What it shows is out of date, since the program is running."""
        self._drawn = [
            theme.strip([(line.text, theme.FAINT)], line.cell_length) for line in self._drawn
        ]
        self.refresh()

    def _title(self) -> Strip:
        title = f"{self.number} {self.title}" if self.number else self.title
        name = theme.chip(title, theme.KEY) if self.active else (f" {title} ", theme.TITLE)
        spans = [("─", theme.FAINT), name, *self.heading()]
        more = "↑" * (self.top > 0) + "↓" * (self.top + self.rows < self.count())
        rule = "─" * (self.columns - theme.width_of(spans) - len(more))
        return theme.strip([*spans, (rule, theme.FAINT), (more, theme.DIM)], self.columns)

    def _line(self, index: int) -> Strip:
        row = self.row(index)
        picked = self.selected if self.active and index == self.cursor else None
        spans: list[Span] = []
        for cell in row.cells:
            spans += _highlighted(cell.spans) if cell is picked else cell.spans
        ground = theme.CURSOR_LINE if self.active and index == self.cursor else None
        return theme.strip(spans, self.columns, row.ground or ground)

    def render_line(self, y: int) -> Strip:
        if y >= len(self._drawn):
            return Strip.blank(self.size.width, theme.PLAIN)
        return self._drawn[y].adjust_cell_length(self.size.width, theme.PLAIN)

    # The cursor

    def _values(self) -> list[Cell]:
        return [cell for cell in self.row(self.cursor).cells if cell.value]

    @property
    def selected(self) -> Cell | None:
        values = self._values()
        return values[min(self._picked, len(values) - 1)] if values else None

    def reveal(self, index: int, margin: int = 0) -> None:
        """Scroll to a row. One that is far off comes to the middle."""
        margin = min(margin, (self.rows - 1) // 2)
        if not self.top - self.rows // 2 <= index < self.top + self.rows * 3 // 2:
            self.top = index - self.rows // 2
        self.top = max(min(self.top, index - margin), index + margin + 1 - self.rows, 0)

    def move(self, key: str) -> bool:
        """Returns whether it is a key for moving."""
        steps = {"up": -1, "down": 1, "pageup": -self.rows, "pagedown": self.rows}
        steps |= {"k": -1, "j": 1, "home": -self.count(), "end": self.count()}
        if key in steps:
            self.cursor = max(0, min(self.cursor + steps[key], self.count() - 1))
            self.reveal(self.cursor)
        elif key in ("left", "right"):
            self.sideways(1 if key == "right" else -1)
        return key in steps or key in ("left", "right")

    def sideways(self, step: int) -> None:
        last = len(self._values()) - 1
        self._picked = max(0, min(min(self._picked, last) + step, last))

    def on_click(self, event: events.Click) -> None:
        column = event.x - bool(self.place.x)
        if event.y and not self.view.busy and self.top + event.y <= self.count():
            self.cursor, self._picked, right = self.top + event.y - 1, -1, 0
            for cell in self.row(self.cursor).cells:
                self._picked += cell.value is not None and right <= column
                right += theme.width_of(cell.spans)
            self._picked = max(self._picked, 0)
        self.post_message(self.Clicked(self, column, not event.y, event.chain == 2))

    def on_mouse_scroll_up(self) -> None:
        self._roll(-WHEEL_ROWS)

    def on_mouse_scroll_down(self) -> None:
        self._roll(WHEEL_ROWS)

    def _roll(self, rows: int) -> None:
        if not self.view.busy:
            self.top += rows
            self.update()

    # Values

    def format(self, key: str, otherwise: Format | None = None) -> Format:
        return self.view.formats.get(key) or otherwise or self.view.default_format

    def written(self, value: Value, form: Format) -> Span:
        """A value as text, coloured by what it is, and marked if it has just changed."""
        inspector = self.view.debugger.inspector
        text = inspector.formatter.text(value, form)
        if inspector.has_changed(value):
            return text, theme.CHANGED
        if text[:1] == '"':
            return text, theme.STRING
        if text[:1].isidentifier() and not value.real:
            return text, theme.POINTER
        return text, Style() if any(value.data) else theme.DIM

    def element(self, value: Value, key: str, form: Format, width: int = 0) -> Cell:
        """One number of several: after a blank, and at the right of its column."""
        text, style = self.written(value, form)
        return Cell(
            [(" " * max(1, width + 1 - len(text)), Style()), (text, style)], value, key, form
        )

    def watch_mark(self, value: Value) -> Cell:
        watchpoints = self.view.debugger.watchpoints
        is_watched = any(each.overlaps(value.address or 0, value.size) for each in watchpoints)
        return plain("◆" if is_watched else " ", theme.BAD)

    def hinted(self, value: Value, form: Format) -> list[Span]:
        hint = self.view.debugger.inspector.formatter.hint(value) if form == AUTO else ""
        return [self.written(value, form), *([(f" {hint}", theme.DIM)] if hint else [])]


def _highlighted(spans: list[Span]) -> list[Span]:
    """The first word of a cell, without the blanks around it."""
    index = next((n for n, (text, _) in enumerate(spans) if text.strip()), 0)
    text = spans[index][0]
    before, word, after = text.partition(text.strip() or text)
    marked = [(before, Style()), (word, theme.SELECTED), (after, Style())]
    return [*spans[:index], *marked, *spans[index + 1 :]]


def plain(text: str, style: Style | None = None) -> Cell:
    return Cell([(text, style or Style())])
