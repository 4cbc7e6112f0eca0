"""The pane of the user's expressions and the program's variables."""

from __future__ import annotations

from typing import NamedTuple

from harness.binary.symbols import Symbol
from harness.debugger.screen import theme
from harness.debugger.screen.pane import VALUE_KEYS, Cell, Keys, Pane, Row, View, plain
from harness.debugger.screen.theme import Span
from harness.debugger.values import Value

MOST_ROWS = 4096  # of one array
MEASURED_ELEMENTS = 128  # The widest of so many sets the width of an array's columns.
INDEX_WIDTH = 8


class _VariableRow(NamedTuple):
    subject: Symbol | str  # a variable, or the text of an expression
    elements: range | None = None  # for a row of an array that has been opened
    field: str = ""  # likewise, of a struc

    @property
    def name(self) -> str:
        return self.subject if isinstance(self.subject, str) else self.subject.name


class VariablePane(Pane):
    title = "Variables"
    keys: Keys = (("⏎", "open"), *VALUE_KEYS)

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self._opened: set[str] = set()
        self._index: list[_VariableRow] = []
        self._name_width = 0

    def _subjects(self) -> list[Symbol | str]:
        return [*self.view.expressions, *self.view.debugger.inspector.variables]

    def _value(self, row: _VariableRow) -> Value | str:
        """In the format that the user has chosen, or else the reason why there is none."""
        inspector = self.view.debugger.inspector
        if isinstance(row.subject, str):
            value = inspector.try_evaluate(self.view.expressions[row.subject])
        else:
            value = inspector.listed(row.subject)
        return value if isinstance(value, str) else self.format(row.name).apply(value)

    def wanted_rows(self) -> int:
        return len(self._subjects()) + sum(1 for row in self._index if row.elements or row.field)

    def count(self) -> int:
        return len(self._index)

    def prepare(self) -> None:
        self._index = []
        for subject in self._subjects():
            row = _VariableRow(subject)
            self._index.append(row)
            if row.name in self._opened and isinstance(array := self._value(row), Value):
                if array.fields:
                    self._index += [_VariableRow(subject, field=each.name) for each in array.fields]
                    continue
                fitting = (self.columns - INDEX_WIDTH - 1) // (self._element_width(array) + 1)
                step, elements = 1 << max(fitting, 1).bit_length() - 1, range(array.length)
                starts = elements[::step][:MOST_ROWS]
                self._index += [_VariableRow(subject, elements[n : n + step]) for n in starts]
        longest = max((len(row.name) for row in self._index), default=0)
        self._name_width = min(longest, self.columns // 3)

    def _element_width(self, array: Value) -> int:
        formatter, style = self.view.debugger.inspector.formatter, self.format(array.name).style
        measured = range(min(array.length, MEASURED_ELEMENTS))
        return max((len(formatter.element(array, n, style)) for n in measured), default=1)

    def arrive(self) -> None:
        """Scroll to what has just changed, or else to what is about to be read."""
        if self.active or self.view.expressions or self.count() <= self.rows:
            return
        debugger = self.view.debugger
        addresses = (each.address for each in debugger.preview().inputs if each.address)
        about_to_be_read = [debugger.image.symbols.around(address) for address in addresses]
        wanted = debugger.inspector.changed_variables() or about_to_be_read
        rows = [n for n, row in enumerate(self._index) if row.subject in wanted]
        if rows and not any(self.top <= n < self.top + self.rows for n in rows):
            self.cursor = rows[0]
            self.reveal(rows[0])

    def go_to(self, name: str) -> None:
        """Show as many of its rows as there is room for."""
        self.prepare()
        rows = [n for n, row in enumerate(self._index) if row.name == name]
        self.cursor = rows[0]
        self.top = min(rows[0], max(self.top, rows[-1] + 1 - self.rows))

    def toggle_open(self) -> None:
        if self._index:
            name = self._index[self.cursor].name
            self._opened ^= {name}
            self.go_to(name)

    def delete(self) -> None:
        if self._index:
            self.view.expressions.pop(self._index[self.cursor].name, None)

    def make_row(self, index: int) -> Row:
        row = self._index[index]
        value, form = self._value(row), self.format(row.name)
        style = theme.KEYWORD if isinstance(row.subject, str) else theme.NAME
        label: Span = f"{row.name:<{self._name_width}} ", style
        if isinstance(value, str):
            return Row([plain(" "), Cell([label, (f" {value}", theme.BAD)])])
        if row.field:
            member = value.members()[row.field]
            spans = [(f"  .{row.field} ", theme.NAME), *self.hinted(member, form)]
            return Row([self.watch_mark(member), Cell(spans, member, row.name, form)])
        if row.elements:
            width, first = self._element_width(value), f"[{row.elements.start}]"
            cells = [self.element(value.part(n), row.name, form, width) for n in row.elements]
            return Row([plain(first.rjust(INDEX_WIDTH), theme.DIM), *cells])
        if value.fields:
            cells = [self.watch_mark(value), Cell([label], value, row.name, form)]
            for name, member in value.members().items():
                cells.append(plain(f" {name}=", theme.DIM))
                cells.append(Cell([self.written(member, form)], member, row.name, form))
            return Row(cells)
        if value.length <= 1 or self.view.debugger.inspector.formatter.is_text(value, form):
            spans = [label, (" ", style), *self.hinted(value, form)]
            return Row([self.watch_mark(value), Cell(spans, value, row.name, form)])
        length = f" [{value.size // value.element}]"
        room = self.columns - theme.width_of([label]) - len(length) - len("  …")
        elements = [] if row.name in self._opened else self._first_elements(value, room)
        whole = Cell([label], value, row.name, form)
        return Row([self.watch_mark(value), whole, *elements, plain(length, theme.FAINT)])

    def _first_elements(self, array: Value, room: int) -> list[Cell]:
        cells: list[Cell] = []
        for index in range(array.length):
            cell = self.element(array.part(index), array.name, self.format(array.name))
            room -= theme.width_of(cell.spans)
            if room < 0:
                has_changed = self.view.debugger.inspector.has_changed(array)
                return [*cells, plain(" …", theme.NOTICE if has_changed else theme.DIM)]
            cells.append(cell)
        return cells
