"""The pane of the user's expressions and the program's variables."""

from __future__ import annotations

from typing import NamedTuple

from harness.binary.symbols import Symbol
from harness.debugger.inspector import Inspector
from harness.debugger.screen import theme
from harness.debugger.screen.pane import VALUE_KEYS, Cell, Keys, Pane, Row, View, plain
from harness.debugger.screen.theme import Span
from harness.debugger.values import Value

MOST_ROWS = 4096  # of one array
MEASURED_ELEMENTS = 128  # The widest of this many sets the width of an array's columns.
INDEX_WIDTH = 8


class _VariableRow(NamedTuple):
    subject: Symbol | str  # a variable, or the text of an expression
    elements: range | None = None  # for a row of an array that has been opened
    field: str = ""  # for a row of a struc that has been opened

    @property
    def name(self) -> str:
        return self.subject if isinstance(self.subject, str) else self.subject.name


class VariablePane(Pane):
    """A row for each expression and variable. Enter opens an array or a struc into more rows."""

    title = "Variables"
    keys: Keys = (("⏎", "open"), *VALUE_KEYS)

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self._opened: set[str] = set()
        self._entries: list[_VariableRow] = []
        self._name_width = 0
        self._variables: list[Symbol] = []
        self._inspector: Inspector | None = None  # whose variables those are

    def _subjects(self) -> list[Symbol | str]:
        inspector = self.view.debugger.inspector
        if inspector is not self._inspector:  # It is the first time, or there is a new build.
            self._inspector = inspector
            # Messages and formats seldom change, so they come last.
            formatter = inspector.formatter
            self._variables = sorted(
                inspector.variables,
                key=lambda each: formatter.is_text(inspector.variable(each, most=256)),
            )
        return [*self.view.expressions, *self._variables]

    def _value(self, row: _VariableRow) -> Value | str:
        """The row's value in the format that the user has chosen, or else why it has none."""
        inspector = self.view.debugger.inspector
        if isinstance(row.subject, str):
            value = inspector.try_evaluate(self.view.expressions[row.subject])
        else:
            value = inspector.listed(row.subject)
        return value if isinstance(value, str) else self.format_for(row.name).apply(value)

    def wanted_rows(self) -> int:
        return len(self._subjects()) + sum(1 for row in self._entries if row.elements or row.field)

    def row_count(self) -> int:
        return len(self._entries)

    def prepare(self) -> None:
        self._entries = []
        for subject in self._subjects():
            row = _VariableRow(subject)
            self._entries.append(row)
            if row.name in self._opened and isinstance(value := self._value(row), Value):
                self._entries += self._opened_rows(subject, value)
        longest = max((len(row.name) for row in self._entries), default=0)
        self._name_width = min(longest, self.columns // 3)

    def _opened_rows(self, subject: Symbol | str, value: Value) -> list[_VariableRow]:
        if value.fields:
            return [_VariableRow(subject, field=each.name) for each in value.fields]
        fitting = (self.columns - INDEX_WIDTH - 1) // (self._element_width(value) + 1)
        per_row = 2 ** (max(fitting, 1).bit_length() - 1)  # the largest power of two that fits
        elements = range(value.length)
        starts = elements[::per_row][:MOST_ROWS]
        return [_VariableRow(subject, elements[start : start + per_row]) for start in starts]

    def _element_width(self, array: Value) -> int:
        formatter, style = self.view.debugger.inspector.formatter, self.format_for(array.name).style
        measured = range(min(array.length, MEASURED_ELEMENTS))
        return max((len(formatter.element(array, n, style)) for n in measured), default=1)

    def scroll_to_stop(self) -> None:
        """Scroll to what has just changed, or else to what is about to be read."""
        if self.active or self.view.expressions or self.row_count() <= self.rows:
            return
        debugger = self.view.debugger
        addresses = (each.address for each in debugger.preview().inputs if each.address)
        about_to_be_read = [debugger.image.symbols.around(address) for address in addresses]
        wanted = debugger.inspector.changed_variables() or about_to_be_read
        rows = [n for n, row in enumerate(self._entries) if row.subject in wanted]
        if rows and not any(self.top <= n < self.top + self.rows for n in rows):
            self.cursor = rows[0]
            self.reveal_row(rows[0])

    def go_to(self, name: str) -> None:
        """Put the cursor on a variable or an expression, and show as many of its rows as fit."""
        self.prepare()
        rows = [n for n, row in enumerate(self._entries) if row.name == name]
        self.cursor = rows[0]
        self.top = min(rows[0], max(self.top, rows[-1] + 1 - self.rows))

    def toggle_open(self) -> None:
        if self._entries:
            name = self._entries[self.cursor].name
            if name in self._opened:
                self._opened.remove(name)
            else:
                self._opened.add(name)
            self.go_to(name)

    def delete(self) -> None:
        if self._entries:
            self.view.expressions.pop(self._entries[self.cursor].name, None)

    def make_row(self, index: int) -> Row:
        row = self._entries[index]
        value, form = self._value(row), self.format_for(row.name)
        style = theme.KEYWORD if isinstance(row.subject, str) else theme.NAME
        label: Span = f"{row.name:<{self._name_width}} ", style
        if isinstance(value, str):  # An expression has failed, and this is the reason.
            return Row([plain(" "), Cell([label, (f" {value}", theme.BAD)])])

        if row.field:  # one field of an opened struc
            member = value.members()[row.field]
            spans = [(f"  .{row.field} ", theme.NAME), *self.value_with_hint(member, form)]
            return Row([self.watch_mark(member), Cell(spans, member, row.name, form)])

        if row.elements:  # some elements of an opened array
            width, first = self._element_width(value), f"[{row.elements.start}]"
            cells = [self.element_cell(value.part(n), row.name, form, width) for n in row.elements]
            return Row([plain(first.rjust(INDEX_WIDTH), theme.DIM), *cells])

        if value.fields:  # a whole struc
            cells = [self.watch_mark(value), Cell([label], value, row.name, form)]
            for name, member in value.members().items():
                cells.append(plain(f" {name}=", theme.DIM))
                cells.append(Cell([self.value_span(member, form)], member, row.name, form))
            return Row(cells)

        if value.length <= 1 or self.view.debugger.inspector.formatter.is_text(value, form):
            spans = [label, (" ", style), *self.value_with_hint(value, form)]
            return Row([self.watch_mark(value), Cell(spans, value, row.name, form)])

        # An array: its first elements unless it is opened, and its length.
        length = f" [{value.size // value.element}]"
        room = self.columns - theme.width_of([label]) - len(length) - len("  …")
        elements = [] if row.name in self._opened else self._first_elements(value, room)
        whole = Cell([label], value, row.name, form)
        return Row([self.watch_mark(value), whole, *elements, plain(length, theme.FAINT)])

    def _first_elements(self, array: Value, room: int) -> list[Cell]:
        """As many elements as fit. The ellipsis for the rest is marked if the array has changed."""
        cells: list[Cell] = []
        for index in range(array.length):
            cell = self.element_cell(array.part(index), array.name, self.format_for(array.name))
            room -= theme.width_of(cell.spans)
            if room < 0:
                has_changed = self.view.debugger.inspector.has_changed(array)
                return [*cells, plain(" …", theme.NOTICE if has_changed else theme.DIM)]
            cells.append(cell)
        return cells
