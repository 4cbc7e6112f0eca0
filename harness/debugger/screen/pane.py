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
from harness.debugger.screen.layout import ANY_ROWS
from harness.debugger.screen.theme import Span
from harness.debugger.values import AUTO, Format, Value
from harness.errors import Error

WHEEL_ROWS = 3
Keys = Sequence[tuple[str, str]]  # for the bottom row: each key, and a word for what it does
VALUE_KEYS: Keys = [("o", "origin"), ("w", "watch"), ("e", "edit"), ("x", "format"), ("l", "lanes")]


@dataclass
class View:
    """The debugger, and the user's choices of what to see."""

    debugger: Debugger
    busy: bool = False  # whether the program is running; nothing may be read from it then
    level: int = 0  # the frame whose code is shown
    formats: dict[str, Format] = field(default_factory=dict)  # by `Cell.key`
    default_format: Format = AUTO
    expressions: dict[str, Expression] = field(default_factory=dict)  # shown with the variables

    def reparse(self) -> None:
        """Parse the expressions again: after a restart, a name may mean something else, or
        nothing.
        """
        for text in list(self.expressions):
            try:
                self.expressions[text] = self.debugger.inspector.parse(text)
            except Error:
                del self.expressions[text]


class Cell(NamedTuple):
    """A part of a row. The cursor can pick it if it has a value."""

    spans: list[Span]
    value: Value | None = None
    key: str = ""  # Cells with the same key share their format.
    form: Format = AUTO


class Row(NamedTuple):
    """One line of a pane's content."""

    cells: list[Cell]
    background: Style | None = None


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
    """A title over a list of rows. Only the rows that are on the screen are ever made."""

    title = ""
    keys: Keys = VALUE_KEYS

    class Clicked(Message):
        """Tells the application of a click, after the pane has moved its cursor there."""

        def __init__(self, pane: Pane, column: int, in_title: bool, twice: bool) -> None:
            super().__init__()
            self.pane, self.column, self.in_title, self.twice = pane, column, in_title, twice

    def __init__(self, view: View, number: int = 0) -> None:
        super().__init__()
        self.view = view
        self.number = number  # the key that picks it, or 0 for none
        self.active = False
        self.is_stale = True  # whether the program has moved since it was last drawn
        self.top = 0  # the first row that is on the screen
        self.cursor = 0  # the cursor's row
        self._value_index = 0  # which of that row's values is selected
        self._rows: dict[int, Row] = {}  # those made since the last update
        self._drawn: list[Strip] = []

    # A pane overrides these.

    def wanted_rows(self) -> int:
        """How many rows it could fill. This is asked before the panes are placed, and 0 hides
        it.
        """
        return ANY_ROWS

    def scroll_to_stop(self) -> None:
        """The program has stopped: scroll to what matters now."""

    def prepare(self) -> None:
        """Work out what the rows are, for the present size."""

    def row_count(self) -> int:
        raise NotImplementedError

    def make_row(self, index: int) -> Row:
        raise NotImplementedError

    def heading(self) -> list[Span]:
        """What follows the title."""
        return []

    # Drawing

    @property
    def _border_width(self) -> int:
        """A pane has a vertical line on its left, unless it is at the screen's edge."""
        return 1 if self.place.x else 0

    @property
    def columns(self) -> int:
        """The width of its content."""
        return self.place.width - self._border_width

    @property
    def rows(self) -> int:
        """The height of its content, below the title."""
        return max(self.place.height - 1, 1)

    def row(self, index: int) -> Row:
        if index not in self._rows:
            self._rows[index] = self.make_row(index) if 0 <= index < self.row_count() else Row([])
        return self._rows[index]

    def update(self, resized: bool = False) -> None:
        self.prepare()
        if self.is_stale:
            self.is_stale = False
            self.scroll_to_stop()
        elif resized:
            self.reveal_row(self.cursor)
        self._rows.clear()
        self.cursor = max(0, min(self.cursor, self.row_count() - 1))
        self.top = max(0, min(self.top, self.row_count() - self.rows))
        self.show([self._line(index) for index in range(self.top, self.top + self.rows)])

    def show(self, lines: list[Strip]) -> None:
        """Put these lines under the title. Only those that have changed are sent to the
        terminal.
        """
        drawn = [self._title(), *lines]
        if self._border_width:
            has_pane_above = self.place.y > 1
            corner = theme.strip([("├" if has_pane_above else "┌", theme.FAINT)], 1)
            side = theme.strip([("│", theme.FAINT)], 1)
            drawn = [Strip.join((side if y else corner, line)) for y, line in enumerate(drawn)]
        old, self._drawn = self._drawn, drawn
        changed = [y for y, line in enumerate(drawn) if y >= len(old) or line != old[y]]
        if changed:
            self.refresh(*(Region(0, y, self.place.width, 1) for y in changed))

    def fade(self) -> None:
        """Grey out the content, which is out of date while the program is running."""
        self._drawn = [
            theme.strip([(line.text, theme.FAINT)], line.cell_length) for line in self._drawn
        ]
        self.refresh()

    def _title(self) -> Strip:
        title = f"{self.number} {self.title}" if self.number else self.title
        name = theme.chip(title, theme.KEY) if self.active else (f" {title} ", theme.TITLE)
        spans = [("─", theme.FAINT), name, *self.heading()]
        more = "↑" if self.top > 0 else ""
        if self.top + self.rows < self.row_count():
            more += "↓"
        rule = "─" * (self.columns - theme.width_of(spans) - len(more))
        return theme.strip([*spans, (rule, theme.FAINT), (more, theme.DIM)], self.columns)

    def _line(self, index: int) -> Strip:
        row = self.row(index)
        picked = self.selected if self.active and index == self.cursor else None
        spans: list[Span] = []
        for cell in row.cells:
            spans += _highlighted(cell.spans) if cell is picked else cell.spans
        background = theme.CURSOR_LINE if self.active and index == self.cursor else None
        return theme.strip(spans, self.columns, row.background or background)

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
        return values[min(self._value_index, len(values) - 1)] if values else None

    def reveal_row(self, index: int, margin: int = 0) -> None:
        """Bring a row onto the screen, with `margin` rows around it. A distant one is centred."""
        margin = min(margin, (self.rows - 1) // 2)
        if not self.top - self.rows // 2 <= index < self.top + self.rows * 3 // 2:
            self.top = index - self.rows // 2
        self.top = max(min(self.top, index - margin), index + margin + 1 - self.rows, 0)

    def move(self, key: str) -> bool:
        """Move the cursor for a key. Returns False if it is not a key for that."""
        steps = {"up": -1, "down": 1, "pageup": -self.rows, "pagedown": self.rows}
        steps |= {"k": -1, "j": 1, "home": -self.row_count(), "end": self.row_count()}
        if key in steps:
            self.cursor = max(0, min(self.cursor + steps[key], self.row_count() - 1))
            self.reveal_row(self.cursor)
        elif key in ("left", "right"):
            self.move_sideways(1 if key == "right" else -1)
        return key in steps or key in ("left", "right")

    def scroll_for(self, key: str) -> bool:
        """The `move` of a pane that has no cursor."""
        steps = {"up": -1, "down": 1, "pageup": -self.rows, "pagedown": self.rows}
        self.top += steps.get(key, 0)
        return key in steps

    def move_sideways(self, step: int) -> None:
        last = len(self._values()) - 1
        self._value_index = max(0, min(min(self._value_index, last) + step, last))

    def on_click(self, event: events.Click) -> None:
        column, row = event.x - self._border_width, self.top + event.y - 1
        in_title = event.y == 0
        if not in_title and not self.view.busy and row < self.row_count():
            self.cursor = row
            self._value_index = self._value_index_at(column)
        self.post_message(self.Clicked(self, column, in_title, twice=event.chain == 2))

    def _value_index_at(self, column: int) -> int:
        """Of the values in the cursor's row, the last that begins at or before a column."""
        start, values_begun = 0, 0
        for cell in self.row(self.cursor).cells:
            if cell.value is not None and start <= column:
                values_begun += 1
            start += theme.width_of(cell.spans)
        return max(values_begun - 1, 0)

    def on_mouse_scroll_up(self) -> None:
        self._scroll_by(-WHEEL_ROWS)

    def on_mouse_scroll_down(self) -> None:
        self._scroll_by(WHEEL_ROWS)

    def _scroll_by(self, rows: int) -> None:
        if not self.view.busy:
            self.top += rows
            self.update()

    # Values

    def format_for(self, key: str, otherwise: Format | None = None) -> Format:
        """The format that the user has chosen under this key, if there is one."""
        return self.view.formats.get(key) or otherwise or self.view.default_format

    def value_span(self, value: Value, form: Format) -> Span:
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

    def element_cell(self, value: Value, key: str, form: Format, width: int = 0) -> Cell:
        """One number of several: a space, and then the number right-aligned in `width` columns."""
        text, style = self.value_span(value, form)
        padding = " " * max(1, width + 1 - len(text))
        return Cell([(padding, Style()), (text, style)], value, key, form)

    def watch_mark(self, value: Value) -> Cell:
        watchpoints = self.view.debugger.watchpoints
        is_watched = any(each.overlaps(value.address or 0, value.size) for each in watchpoints)
        return plain("◆" if is_watched else " ", theme.BAD)

    def value_with_hint(self, value: Value, form: Format) -> list[Span]:
        """The value, and then the character that it is or the text that it points to."""
        hint = self.view.debugger.inspector.formatter.hint(value) if form == AUTO else ""
        return [self.value_span(value, form), *([(f" {hint}", theme.DIM)] if hint else [])]


def _highlighted(spans: list[Span]) -> list[Span]:
    """A cell's spans with the first one that has text highlighted, less any spaces around it."""
    index = next((n for n, (text, _) in enumerate(spans) if text.strip()), 0)
    text, _ = spans[index]
    before, word, after = text.partition(text.strip() or text)
    marked = [(before, Style()), (word, theme.SELECTED), (after, Style())]
    return [*spans[:index], *marked, *spans[index + 1 :]]


def plain(text: str, style: Style | None = None) -> Cell:
    """A cell with only text, which the cursor cannot pick."""
    return Cell([(text, style or Style())])
