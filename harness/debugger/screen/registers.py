"""The panes of the general registers and flags, and of the vector and x87 registers."""

from __future__ import annotations

from typing import NamedTuple

from harness.debugger.inspector import GENERAL
from harness.debugger.lanes import is_scalar, lane_format
from harness.debugger.screen import theme
from harness.debugger.screen.pane import Cell, Pane, Row, View, plain
from harness.debugger.values import AUTO, Format
from harness.machine.instruction import Instruction
from harness.machine.operands import VECTOR, Register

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


_UNKNOWN_LANES = _Usage(Format("auto", 4))
_UNUSED = _Usage(Format("hex", 8))


class VectorPane(Pane):
    """The vector registers that the current routine names, in the lanes that it uses, and the x87
    registers that hold a value.
    """

    title = "Vectors"

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self._used: dict[str, _Usage] = {}  # by the register's name
        self._names: list[str] = []  # of the register in each row
        self._next_operands: set[str] = set()  # of the next instruction, by their ymm names

    def wanted_rows(self) -> int:
        debugger = self.view.debugger
        frame = debugger.frames[self.view.level]
        code = debugger.stack.code_of(frame)
        before = [each for each in code if each.address < frame.address]
        after = code[len(before) :]
        # The last use before rip tells best what a register holds, or failing that the first use
        # after it. In this order, each better one overwrites the others.
        sizes: dict[int, int] = {}
        usages: dict[int, _Usage] = {}
        for instruction in [*reversed(after), *before]:
            for operand in _vector_operands(instruction):
                sizes[operand.number] = max(operand.size, sizes.get(operand.number, 0))
                if form := lane_format(
                    instruction, written=operand in instruction.registers_written
                ):
                    usages[operand.number] = _Usage(form, is_scalar(instruction))
        self._used = {}
        for number, size in sorted(sizes.items()):
            name = f"ymm{number}" if size > 16 else f"xmm{number}"
            self._used[name] = usages.get(number, _UNKNOWN_LANES)
        for number in range(debugger.execution.x87_depth):
            self._used[f"st{number}"] = _Usage(AUTO)
        operands = _vector_operands(after[0]) if after else []
        self._next_operands = {f"ymm{operand.number}" for operand in operands}
        return len(self._used)

    def prepare(self) -> None:
        self._names = list(self._used)
        if self.rows > len(self._names) + SPARE_ROWS_FOR_ALL or not self._names:
            listed = set(map(_widened, self._names))
            self._names += [f"ymm{number}" for number in range(16) if f"ymm{number}" not in listed]

    @property
    def _widest(self) -> int:
        return 32 if any(name[0] == "y" for name in self._names) else 16

    def scroll_to_stop(self) -> None:
        """Show the next instruction's operands, and above all the first that has just changed."""
        if self.active:
            return
        inspector = self.view.debugger.inspector
        for row, name in enumerate(self._names):
            if _widened(name) in self._next_operands:
                self.reveal_row(row)
        for row, name in enumerate(self._names):
            if inspector.has_changed(inspector.register(name)):
                self.reveal_row(row)
                break

    def heading(self) -> list[theme.Span]:
        return [(" lane 0 first ", theme.DIM)]

    def row_count(self) -> int:
        return len(self._names)

    def make_row(self, index: int) -> Row:
        name = self._names[index]
        usage = self._used.get(name, _UNUSED)
        form = self.format_for(name, usage.form)
        whole = form.apply(self.view.debugger.inspector.register(name))
        cells = [Cell([(f" {name:<5} ", theme.NAME)], whole, name, form)]
        cells.append(plain(f"{form.type_name(whole):<4}", theme.DIM))
        if form.style == "text":
            return Row([*cells, Cell([self.value_span(whole, form)])])
        parts = [whole.part(lane) for lane in range(whole.length)] if whole.length > 1 else [whole]
        room = self.columns - LABEL_WIDTH
        longest = max(theme.width_of([self.value_span(part, form)]) for part in parts)
        # Lanes of one size get one width in every row, so that they line up.
        even_share = room * whole.element // self._widest - 1
        width = max(longest, min(WIDEST_LANE, even_share))
        if (width + 1) * len(parts) > room:
            width = 0  # The lanes cannot be aligned.
        lane_cells = [self.element_cell(part, name, form, width) for part in parts]
        if usage.is_scalar and form == usage.form:
            lane_cells[1:] = map(_faded, lane_cells[1:])
        return Row([*cells, *lane_cells])


def _widened(name: str) -> str:
    return name.replace("xmm", "ymm")


def _faded(cell: Cell) -> Cell:
    return cell._replace(spans=[(text, theme.FAINT) for text, _ in cell.spans])


def _vector_operands(instruction: Instruction) -> list[Register]:
    operands = (each for each in instruction.operands if isinstance(each, Register))
    return [each for each in operands if each.kind == VECTOR and each.number < 16]
