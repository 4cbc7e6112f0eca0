"""The panes of the general registers and flags, and of the vector and x87 registers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from harness.debugger.inspector import GENERAL
from harness.debugger.screen import theme
from harness.debugger.screen.pane import Cell, Pane, Row, View, plain
from harness.debugger.values import AUTO, Format, Value, lane_format
from harness.explain.lanes import usages, vector_operands

LABEL_WIDTH = 11  # of a vector's name and type
WIDEST_LANE = 10  # A lane is padded to at most this many columns.
SHORTEST_HINT = len(" 'a'")
SPARE_ROWS_FOR_ALL = 8  # With more rows to spare than this, every ymm register is listed.
_FLAGS = ("cf", "zf", "sf", "of", "pf", "af", "df")


class RegisterPane(Pane):
    """The general registers, two to a row or in a tall pane one, and then a row of flags."""

    title = "Registers"

    @property
    def _one_column(self) -> bool:
        return self.rows > len(GENERAL)

    def row_count(self) -> int:
        # One column has room for rip too. The last row holds the flags.
        register_rows = len(GENERAL) + 1 if self._one_column else len(GENERAL) // 2
        return register_rows + 1

    def make_row(self, index: int) -> Row:
        if index == self.row_count() - 1:
            return Row([self._flag(name) for name in _FLAGS])
        if self._one_column:
            return Row([self._register((*GENERAL, "rip")[index], self.columns, with_hex=True)])
        left = max(self.columns // 2, len(" rsp 0x7fffffffffff"))
        pair = GENERAL[index], GENERAL[index + len(GENERAL) // 2]
        return Row([self._register(pair[0], left), self._register(pair[1], self.columns - left)])

    def _register(self, name: str, width: int, with_hex: bool = False) -> Cell:
        value, form = self.view.debugger.inspector.register(name), self.format_for(name)
        spans = [(f" {name:<3} ", theme.NAME)]
        if with_hex:
            digits = f"{value.bits:016x}"
            zeros = len(digits) - len(digits.lstrip("0"))
            spans += [(digits[:zeros], theme.FAINT), (digits[zeros:] + "  ", theme.DIM)]
        text = self.value_with_hint(value, form)
        number, style = text[0]
        room = width - theme.width_of(spans)
        if len(number) + SHORTEST_HINT > room:
            text = [(number, style)]
        if number.startswith("0x") and len(number) > room > len("0x…0"):
            kept_digits = room - len("0x…")  # The last digits tell more than the first.
            text = [(f"0x…{number[-kept_digits:]}", style)]
        return Cell(theme.fitted([*spans, *text], width), value, name, form)

    def _flag(self, name: str) -> Cell:
        inspector = self.view.debugger.inspector
        value = inspector.register(name)
        style = theme.BRIGHT if value.bits else theme.DIM
        text = f"{name.upper()}={value.bits}"
        spans = [(" ", style), (text, theme.CHANGED if inspector.has_changed(value) else style)]
        return Cell(spans, value, name)


class _Usage(NamedTuple):
    """How a routine uses a vector register."""

    form: Format
    is_scalar: bool = False


_UNUSED = _Usage(Format("hex", 8))


class _VectorRow(NamedTuple):
    """A register, or one 128-bit half of a ymm register that is too long for one row."""

    name: str
    half: int | None = None


class VectorPane(Pane):
    """The vector registers that the current routine names, in the lanes that it uses, and the x87
    registers that hold a value.
    """

    title = "Vectors"

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self._used: dict[str, _Usage] = {}  # by the register's name
        self._listed: list[_VectorRow] = []
        #: For a width of the pane, the registers that have needed two rows. They keep them, so that
        #: the rows stay in place from step to step.
        self._halved: dict[int, set[str]] = defaultdict(set)
        self._next_operands: set[str] = set()  # of the next instruction, by their ymm names

    def wanted_rows(self) -> int:
        debugger = self.view.debugger
        before, after = debugger.stack.code_around(debugger.frames[self.view.level])
        self._used = {}
        for number, (size, lanes) in usages(before, after).items():
            name = f"ymm{number}" if size > 16 else f"xmm{number}"
            self._used[name] = _Usage(lane_format(lanes), bool(lanes and lanes.is_scalar))
        for number in range(debugger.execution.x87_depth):
            self._used[f"st{number}"] = _Usage(AUTO)
        operands = vector_operands(after[0]) if after else []
        self._next_operands = {f"ymm{operand.number}" for operand in operands}
        return len(self._used)

    def wanted_rows_at(self, columns: int) -> int:
        """The same, once the pane's width is known."""
        return len(self._rows_for(self._used, columns))

    def _rows_for(self, names: Iterable[str], columns: int) -> list[_VectorRow]:
        rows, halved = [], self._halved[columns]
        for name in names:
            whole, form = self._value(name)
            if name.startswith("ymm") and form.style != "text":
                widths = (self._width_of(part, form) + 1 for part in _lanes(whole))
                if LABEL_WIDTH + sum(widths) > columns:
                    halved.add(name)
                if name in halved:
                    rows += [_VectorRow(name, half=0), _VectorRow(name, half=1)]
                    continue
            rows.append(_VectorRow(name))
        return rows

    def _value(self, name: str) -> tuple[Value, Format]:
        form = self.format_for(name, self._used.get(name, _UNUSED).form)
        return form.apply(self.view.debugger.inspector.register(name)), form

    def _width_of(self, lane: Value, form: Format) -> int:
        return theme.width_of([self.value_span(lane, form)])

    def prepare(self) -> None:
        self._listed = self._rows_for(self._used, self.columns)
        if self.rows > len(self._listed) + SPARE_ROWS_FOR_ALL or not self._listed:
            used = set(map(_widened, self._used))
            unused = [f"ymm{number}" for number in range(16) if f"ymm{number}" not in used]
            self._listed += self._rows_for(unused, self.columns)

    @property
    def _widest(self) -> int:
        """The most bytes in one row."""
        return 32 if any(name[0] == "y" and half is None for name, half in self._listed) else 16

    def scroll_to_stop(self) -> None:
        """Show the next instruction's operands, and above all the first that has just changed."""
        if self.active:
            return
        inspector, names = self.view.debugger.inspector, [row.name for row in self._listed]
        changed = (name for name in names if inspector.has_changed(inspector.register(name)))
        first_changed = next(changed, None)
        rows = [row for row, name in enumerate(names) if _widened(name) in self._next_operands]
        rows += [row for row, name in enumerate(names) if name == first_changed]
        for row in rows:
            self.reveal_row(row)

    def heading(self) -> list[theme.Span]:
        return [(" lane 0 first ", theme.DIM)]

    def row_count(self) -> int:
        return len(self._listed)

    def make_row(self, index: int) -> Row:
        name, half = self._listed[index]
        whole, form = self._value(name)
        if half == 1:
            cells = [plain("  upper".ljust(LABEL_WIDTH), theme.FAINT)]
        else:
            cells = [Cell([(f" {name:<5} ", theme.NAME)], whole, name, form)]
            cells.append(plain(f"{form.type_name(whole):<4}", theme.DIM))
        if form.style == "text":
            return Row([*cells, Cell([self.value_span(whole, form)])])
        lanes = _lanes(whole)
        per_row = len(lanes) if half is None else len(lanes) // 2
        room = self.columns - LABEL_WIDTH
        # Lanes of one size get one width in every row, so that they line up.
        even_share = room * whole.element // self._widest - 1
        width = max(min(WIDEST_LANE, even_share), *(self._width_of(each, form) for each in lanes))
        if (width + 1) * per_row > room:
            width = 0  # The lanes cannot be aligned.
        lane_cells = [self.element_cell(each, name, form, width) for each in lanes]
        usage = self._used.get(name, _UNUSED)
        if usage.is_scalar and form == usage.form:
            lane_cells[1:] = map(_faded, lane_cells[1:])
        return Row([*cells, *(lane_cells[per_row:] if half == 1 else lane_cells[:per_row])])


def _lanes(vector: Value) -> list[Value]:
    return [vector.part(lane) for lane in range(vector.length)] if vector.length > 1 else [vector]


def _widened(name: str) -> str:
    return name.replace("xmm", "ymm")


def _faded(cell: Cell) -> Cell:
    return cell._replace(spans=[(text, theme.FAINT) for text, _ in cell.spans])
