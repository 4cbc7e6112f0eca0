"""The panes that show memory: the stack, the variables, and any address."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from harness.binary.symbols import Symbol
from harness.debugger.screen import theme
from harness.debugger.screen.pane import VALUE_KEYS, Cell, Keys, Pane, Row, View, plain
from harness.debugger.screen.theme import Span
from harness.debugger.values import Format, Value
from harness.errors import Error
from harness.explain.backtrace import MAX_CALLS
from harness.machine.memory import Region

FRAME_WORDS = 256  # of a larger frame, only its ends are listed


def watch_mark(pane: Pane, value: Value) -> Span:
    watchpoints = pane.view.debugger.watchpoints
    watched = any(each.overlaps(value.address or 0, len(value.data)) for each in watchpoints)
    return "◆" if watched else " ", theme.BAD


class _StackRow(NamedTuple):
    level: int
    address: int | None  # None for the frame's heading


class StackPane(Pane):
    title = "Stack"
    keys: Keys = (("⏎", "show frame"), *VALUE_KEYS)

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self._index: list[_StackRow] = []

    def heading(self) -> list[Span]:
        depth = len(self.view.debugger.frames)
        return [(f" {depth}{'+' * (depth >= MAX_CALLS)} frames ", theme.DIM)] if depth > 1 else []

    def arrive(self) -> None:
        self.top = self.cursor = 0

    def prepare(self) -> None:
        debugger, self._index = self.view.debugger, []
        for level, words in enumerate(debugger.stack.words(debugger.frames)):
            kept = [*words[: FRAME_WORDS - 8], *words[FRAME_WORDS - 8 :][-8:]]
            if (
                debugger.image.is_library(debugger.frames[level].address)
                and level != self.view.level
            ):
                kept = kept[-1:]
            self._index += [_StackRow(level, address) for address in (None, *kept)]

    def count(self) -> int:
        return len(self._index)

    @property
    def level(self) -> int:
        return self._index[self.cursor].level

    def make_row(self, index: int) -> Row:
        debugger, (level, address) = self.view.debugger, self._index[index]
        frame, execution = debugger.frames[level], debugger.execution
        if address is None:
            line = debugger.image.lines.at(frame.address)
            mark = "▸" if level == self.view.level else " "
            place = f"  {line.path.name}:{line.number}" if line else ""
            return Row(
                [Cell([(mark, theme.BRIGHT), (frame.name, theme.LABEL), (place, theme.DIM)])]
            )
        value = debugger.inspector.memory_at(address, 1, 8)
        offset, role = address - execution.rsp, debugger.stack.roles(frame).get(address, "")
        if self.columns < 46:
            role = role.replace("return address", "return")
        name = f"rsp+{offset}" if offset else "rsp"
        spans = [watch_mark(self, value), (f" {name:<8}", theme.NAME)]
        notes = [(f" {role}", theme.KEYWORD)] if role else []
        notes += [(" ←rbp", theme.NAME)] if address == execution.register("rbp") else []
        room = self.columns - theme.width_of([*spans, *notes])
        text = self.hinted(value, self.format("stack"))
        text = theme.fitted(text, min(room - 1, max(theme.width_of(text), 16 if room > 24 else 7)))
        return Row(
            [
                Cell(spans[:1]),
                Cell([*spans[1:], *text, *notes], value, "stack", self.format("stack")),
            ]
        )


class _VariableRow(NamedTuple):
    what: Symbol | str  # a variable, or the text of an expression
    elements: range | None = None  # for a row of an array that has been opened


class VariablePane(Pane):
    title = "Variables"
    keys: Keys = (("⏎", "open"), *VALUE_KEYS)

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self._opened: set[str] = set()
        self._index: list[_VariableRow] = []
        self._name_width = 0

    def wanted_rows(self) -> int:
        rows = len(self.view.expressions) + len(self.view.debugger.inspector.variables)
        return rows and max(rows, len(self._index) if self._opened else 0)

    def _value(self, what: Symbol | str) -> Value | str:
        inspector = self.view.debugger.inspector
        if isinstance(what, str):
            return inspector.try_evaluate(self.view.expressions[what])
        return inspector.variable(what)

    def prepare(self) -> None:
        self._index = []
        listed: list[Symbol | str] = [
            *self.view.expressions,
            *self.view.debugger.inspector.variables,
        ]
        for what in listed:
            self._index.append(_VariableRow(what))
            if _name(what) in self._opened and isinstance(value := self._value(what), Value):
                length, step = self._shaped(value).length, self._per_row(value)
                starts = range(0, min(length, 4096 * step), step)
                self._index += [_VariableRow(what, range(n, min(n + step, length))) for n in starts]
        longest = max((len(_name(row.what)) for row in self._index), default=0)
        self._name_width = min(longest, self.columns // 3)

    def _shaped(self, value: Value) -> Value:
        return self.format(value.name).apply(value)

    def _per_row(self, value: Value) -> int:
        room = max(1, (self.columns - 9) // (self._element_width(value) + 1))
        return 1 << room.bit_length() - 1

    def _element_width(self, value: Value) -> int:
        formatter, shaped = self.view.debugger.inspector.formatter, self._shaped(value)
        style = self.format(value.name).style
        return max(
            (len(formatter.element(shaped, n, style)) for n in range(min(shaped.length, 128))),
            default=1,
        )

    def arrive(self) -> None:
        """Scroll to what has just changed, or else to what is about to be read."""
        if self.active or self.count() <= self.rows:
            return
        debugger = self.view.debugger
        used = {
            debugger.image.symbols.around(each.address or 0) for each in debugger.preview().inputs
        }
        wanted = debugger.inspector.changed_variables() or used
        rows = [n for n, row in enumerate(self._index) if row.what in wanted and not row.elements]
        if (
            rows
            and not self.view.expressions
            and not any(0 <= n - self.top < self.rows for n in rows)
        ):
            self.cursor = rows[0]
            self.reveal(rows[0])

    def go_to(self, name: str) -> None:
        self.prepare()
        self.cursor = next(n for n, row in enumerate(self._index) if _name(row.what) == name)
        self.reveal(self.cursor)

    def toggle_open(self) -> None:
        if self._index:
            name = _name(self._index[self.cursor].what)
            self._opened ^= {name}
            self.go_to(name)
            last = max(n for n, row in enumerate(self._index) if _name(row.what) == name)
            self.top = min(self.cursor, max(self.top, last + 1 - self.rows))

    def delete(self) -> None:
        if self._index and isinstance(what := self._index[self.cursor].what, str):
            del self.view.expressions[what]

    def count(self) -> int:
        return len(self._index)

    def make_row(self, index: int) -> Row:
        what, elements = self._index[index]
        name, value = _name(what), self._value(what)
        label = (f"{name:<{self._name_width}} ", theme.KEYWORD if name == what else theme.NAME)
        if isinstance(value, str):
            return Row([Cell([(" ", theme.DIM), label, (value, theme.BAD)])])
        form, shaped = self.format(name), self._shaped(value)
        if elements:
            width = self._element_width(value)
            cells = [self._element(shaped, n, form, width) for n in elements]
            return Row([plain(f"{f'[{elements.start}]':>8}", theme.DIM), *cells])
        mark = Cell([watch_mark(self, value)])
        if shaped.length <= 1 or self.view.debugger.inspector.formatter.is_text(value, form):
            return Row(
                [
                    mark,
                    Cell([label, (" ", theme.DIM), *self.hinted(value, form)], shaped, name, form),
                ]
            )
        cells = [mark, Cell([label], shaped, name, form)]
        size = f" [{shaped.length}]"
        room = self.columns - 1 - len(label[0]) - len(size) - 2
        for n in range(0 if name in self._opened else shaped.length):
            cell = self._element(shaped, n, form)
            room -= theme.width_of(cell.spans)
            if room < 0:
                hidden = self.view.debugger.inspector.has_changed(value)
                cells.append(plain(" …", theme.NOTICE if hidden else theme.DIM))
                break
            cells.append(cell)
        return Row([*cells, plain(size, theme.FAINT)])

    def _element(self, array: Value, index: int, form: Format, width: int = 0) -> Cell:
        part = array.part(index)
        text, style = self.written(part, form)
        return Cell(
            [(" " * max(1, width + 1 - len(text)), theme.DIM), (text, style)],
            part,
            array.name,
            form,
        )


def _name(what: Symbol | str) -> str:
    return what if isinstance(what, str) else what.name


class MemoryPane(Pane):
    """It follows an expression, such as `rsi`, from stop to stop."""

    title = "Memory"
    keys: Keys = (("m", "address"), *VALUE_KEYS)

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self.text = ""
        self._address = self._first = 0
        self._region: Region | None = None
        self._row_bytes = 8

    def follow(self, text: str) -> None:
        inspector = self.view.debugger.inspector
        inspector.memory_at(inspector.address(text), 1, 1)
        self.text, self._address = text, 0

    def heading(self) -> list[Span]:
        return [(f" {self.text} ", theme.DIM)]

    @property
    def _format(self) -> Format:
        return self.format("memory", Format("hex", 1))

    def _width(self) -> int:
        style, lane = self._format
        return {"hex": 2 * lane, "binary": 8 * lane, "text": 4 * lane + 2}.get(style, 1 + 3 * lane)

    def prepare(self) -> None:
        debugger = self.view.debugger
        if not self.text:
            variables = debugger.inspector.variables
            self.text = debugger.name_of(variables[0].address) if variables else "rsp"
        address = 0
        with suppress(Error):
            address = debugger.inspector.address(self.text)
        self._region = debugger.execution.memory.region(address)
        lane = self._format.lane or 1
        fitting = (
            n for n in (32, 16, 8, 4) if 9 + n // lane * (self._width() + 1) + n <= self.columns
        )
        row_bytes = max(next(fitting, 1), lane)
        if self._region and (address, row_bytes) != (self._address, self._row_bytes):
            self.top = self.cursor = (address - self._region.start) // row_bytes
            self._first = address - self.top * row_bytes
        self._address, self._row_bytes = address, row_bytes

    def count(self) -> int:
        return -((self._first - self._region.end) // self._row_bytes) if self._region else 1

    def make_row(self, index: int) -> Row:
        debugger, form = self.view.debugger, self._format
        start, lane = self._first + index * self._row_bytes, form.lane or 1
        data = debugger.execution.memory.peek(start, self._row_bytes) if self._region else b""
        if not data:
            return Row([plain(f" nothing can be read at {self._address:#x}", theme.DIM)])
        cells = [
            plain(
                f" {start:06x}"[-7:] if start < 1 << 24 else f"…{start & 0xFFFFFF:06x}", theme.NAME
            )
        ]
        for address in range(start, start + len(data) - lane + 1, lane):
            value = form.apply(debugger.inspector.memory_at(address, 1, lane))
            text, style = self.written(value, form)
            if form.style in ("hex", "binary"):
                text = f"{value.bits:0{self._width()}{form.style[0].replace('h', 'x')}}"
            spans = [(" " * max(1, self._width() + 1 - len(text)), theme.DIM), (text, style)]
            cells.append(Cell(spans, value, "memory", form))
        letters = [
            (chr(byte), theme.STRING) if 32 <= byte < 127 else ("·", theme.FAINT) for byte in data
        ]
        symbol = debugger.image.symbols.around(start)
        name = f"  {debugger.image.symbols.name(start)}" if symbol else ""
        row = [*cells, plain(" "), Cell(letters)]
        fits = sum(theme.width_of(cell.spans) for cell in row) + len(name) <= self.columns
        return Row([*row, plain(name, theme.DIM)] if fits else row)
