"""The panes of the general registers and flags, and of the vector and x87 registers."""

from __future__ import annotations

from harness.debugger.inspector import GENERAL
from harness.debugger.lanes import is_scalar, lane_format
from harness.debugger.screen import theme
from harness.debugger.screen.pane import Cell, Pane, Row, View, plain
from harness.debugger.values import AUTO, Format, Value
from harness.machine.instruction import Instruction
from harness.machine.operands import VECTOR, Register

LABEL_WIDTH = 11  # of a vector's name and type
_FLAGS = ("cf", "zf", "sf", "of", "pf", "af", "df")


class RegisterPane(Pane):
    title = "Registers"

    @property
    def _one_column(self) -> bool:
        return self.rows > len(GENERAL)

    def count(self) -> int:
        return len(GENERAL) + 2 if self._one_column else len(GENERAL) // 2 + 1

    def make_row(self, index: int) -> Row:
        if index == self.count() - 1:
            return Row([self._flag(name) for name in _FLAGS])
        if self._one_column:
            return Row([self._register((*GENERAL, "rip")[index], self.columns, with_hex=True)])
        left = max(self.columns // 2, len(" rsp 0x7fffffffffff"))
        pair = GENERAL[index], GENERAL[index + len(GENERAL) // 2]
        return Row([self._register(pair[0], left), self._register(pair[1], self.columns - left)])

    def _register(self, name: str, width: int, with_hex: bool = False) -> Cell:
        value, form = self.view.debugger.inspector.register(name), self.format(name)
        spans = [(f" {name:<3} ", theme.NAME)]
        if with_hex:
            digits = f"{value.bits:016x}"
            zeros = len(digits) - len(digits.lstrip("0"))
            spans += [(digits[:zeros], theme.FAINT), (digits[zeros:] + "  ", theme.DIM)]
        text = self.hinted(value, form)
        if theme.width_of([*spans, *text[:1]]) + 4 > width:
            text = text[:1]
        (number, style), room = text[0], width - theme.width_of(spans)
        if number.startswith("0x") and len(number) > room > 4:  # Its last digits tell more.
            text = [(f"0x…{number[3 - room :]}", style)]
        return Cell(theme.fitted([*spans, *text], width), value, name, form)

    def _flag(self, name: str) -> Cell:
        inspector = self.view.debugger.inspector
        value = inspector.register(name)
        style = theme.BRIGHT if value.bits else theme.DIM
        text = f"{name.upper()}={value.bits}"
        spans = [(" ", style), (text, theme.CHANGED if inspector.has_changed(value) else style)]
        return Cell(spans, value, name)


class VectorPane(Pane):
    """It shows the registers that the current routine names, in the lanes that it uses."""

    title = "Vectors"

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self._used: dict[str, tuple[Format, bool]] = {}  # and whether only one lane is used
        self._names: list[str] = []
        self._next: list[str] = []  # those of the instruction at rip

    def wanted_rows(self) -> int:
        debugger = self.view.debugger
        address = debugger.frames[self.view.level].address
        code = debugger.stack.code_of(debugger.frames[self.view.level])
        # Of all that name a register, the latest before rip tells best what it holds.
        after = [each for each in code if each.address >= address]
        sizes: dict[int, int] = {}
        uses: dict[int, tuple[Format, bool]] = {}
        for instruction in [*reversed(after), *code[: len(code) - len(after)]]:
            for each in _vectors(instruction):
                sizes[each.number] = max(each.size, sizes.get(each.number, 0))
                if form := lane_format(instruction, each in instruction.registers_written):
                    uses[each.number] = form, is_scalar(instruction)
        self._used = {
            f"{'y' if size > 16 else 'x'}mm{number}": uses.get(number, (Format("auto", 4), False))
            for number, size in sorted(sizes.items())
        }
        self._used |= {f"st{n}": (AUTO, False) for n in range(debugger.execution.x87_depth)}
        self._next = [f"mm{each.number}" for first in after[:1] for each in _vectors(first)]
        return len(self._used)

    def prepare(self) -> None:
        self._names = list(self._used)
        if self.rows > len(self._names) + 8 or not self._names:  # It fills the screen.
            named = {name[1:] for name in self._names}
            self._names += [f"ymm{n}" for n in range(16) if f"mm{n}" not in named]

    @property
    def _widest(self) -> int:
        return 32 if any(name[0] == "y" for name in self._names) else 16

    def arrive(self) -> None:
        inspector = self.view.debugger.inspector
        upcoming = [index for index, name in enumerate(self._names) if name[1:] in self._next]
        values = map(inspector.register, self._names)
        changed = [index for index, value in enumerate(values) if inspector.has_changed(value)]
        for index in [] if self.active else [*upcoming, *changed[:1]]:
            self.reveal(index)

    def heading(self) -> list[theme.Span]:
        return [(" lane 0 first ", theme.DIM)]

    def count(self) -> int:
        return len(self._names)

    def make_row(self, index: int) -> Row:
        name = self._names[index]
        natural, scalar = self._used.get(name, (Format("hex", 8), False))
        form = self.format(name, natural)
        whole = form.apply(self.view.debugger.inspector.register(name))
        cells = [Cell([(f" {name:<5} ", theme.NAME)], whole, name, form)]
        cells.append(plain(f"{_lane_type(whole, form):<4}", theme.DIM))
        if form.style == "text":
            return Row([*cells, Cell([self.written(whole, form)])])
        parts = [whole.part(lane) for lane in range(whole.length)] if whole.length > 1 else [whole]
        room = self.columns - LABEL_WIDTH
        longest = max(len(self.written(part, form)[0]) for part in parts)
        width = max(longest, min(10, room * whole.element // self._widest - 1))
        if (width + 1) * len(parts) > room:
            width = 0  # The lanes cannot be aligned.
        lane_cells = [self.element(part, name, form, width) for part in parts]
        if scalar and form == natural:
            lane_cells[1:] = map(_faded, lane_cells[1:])
        return Row([*cells, *lane_cells])


def _faded(cell: Cell) -> Cell:
    return cell._replace(spans=[(text, theme.FAINT) for text, _ in cell.spans])


def _vectors(instruction: Instruction) -> list[Register]:
    operands = (each for each in instruction.operands if isinstance(each, Register))
    return [each for each in operands if each.kind == VECTOR and each.number < 16]


def _lane_type(value: Value, form: Format) -> str:
    unsigned = form.style != "signed" and (value.element == 1 or form.style != "auto")
    return f"{'f' if value.real else 'u' if unsigned else 'i'}{8 * value.element}"
