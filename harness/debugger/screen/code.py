"""The source, or the disassembly where there is none."""

from __future__ import annotations

from bisect import bisect_right
from pathlib import Path

from rich.style import Style

from harness.binary.lines import Line, shown
from harness.debugger import listing
from harness.debugger.screen import syntax, theme
from harness.debugger.screen.pane import Cell, Keys, Pane, Row, View
from harness.debugger.screen.theme import Span
from harness.machine.instruction import CALL, RETURN, Instruction

NARROW = 64  # columns
SIDEWAYS = 8


class CodePane(Pane):
    keys: Keys = (
        ("b", "break"),
        ("o", "origin"),
        ("t", "to here"),
        ("p", "print"),
        ("r", "restart"),
    )

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self.disassembles = False  # even where there is source
        self.path: Path | None = None  # None while it shows instructions
        self._instructions: list[Instruction] = []
        self._language = "nasm"
        self._shift = 0  # columns scrolled off to the left
        self._current: int | None = None
        self._jump: int | None = None  # the row to which the current one is about to jump

    @property
    def title(self) -> str:  # type: ignore[override]
        return "Source" if self.path else "Disassembly"

    def heading(self) -> list[Span]:
        if self.path:
            return [
                (f" {self.path.name if self.columns < NARROW else shown(self.path)} ", theme.DIM)
            ]
        symbols = self.view.debugger.image.symbols
        symbol = symbols.around(self._instructions[0].address) if self._instructions else None
        return [(f" {symbol.name} ", theme.DIM)] if symbol else []

    @property
    def where(self) -> Line | int | None:
        """The cursor's line or address."""
        if self.path:
            return Line(self.path, self.cursor + 1)
        return self._instructions[self.cursor].address if self._instructions else None

    @property
    def margin(self) -> int:
        return len(str(self.count())) + 3 if self.path else 4

    def arrive(self) -> None:
        self.go_to(self.view.debugger.frames[self.view.level].address)

    def go_to(self, where: Line | int) -> None:
        debugger = self.view.debugger
        line = where if isinstance(where, Line) else debugger.sources.line_at(where)
        if isinstance(where, int) and (self.disassembles or line is None):
            self.path, self._instructions = None, listing.listing(debugger.execution, where)
            self.cursor = self._row_of(where) or 0
        elif line:
            self.path, self.cursor = line.path, line.number - 1
            self._language = syntax.language_of(line.path, debugger.sources.text(line.path))
        self.reveal(self.cursor, margin=max(2, self.rows // 4))
        self.prepare()

    def find(self, text: str) -> bool:
        """Go to the next line that has this text."""
        lines = self.view.debugger.sources.text(self.path) if self.path else []
        order = [*range(self.cursor + 1, len(lines)), *range(min(self.cursor + 1, len(lines)))]
        found = next((index for index in order if text.lower() in lines[index].lower()), None)
        if self.path and found is not None:
            self.go_to(Line(self.path, found + 1))
        return found is not None

    def _row_of(self, address: int) -> int | None:
        if self.path:
            line = self.view.debugger.sources.line_at(address)
            return line.number - 1 if line and line.path == self.path else None
        index = bisect_right(self._instructions, address, key=lambda each: each.address) - 1
        return index if index >= 0 and address < self._instructions[index].end else None

    def prepare(self) -> None:
        debugger = self.view.debugger
        self._current = self._row_of(debugger.frames[self.view.level].address)
        preview, instruction = debugger.preview(), debugger.execution.instruction()
        taken = preview.decision is None or preview.decision.holds
        is_jump = instruction is not None and instruction.flow not in (CALL, RETURN)
        jumps = preview.target is not None and taken and is_jump and not self.view.level
        self._jump = self._row_of(preview.target or 0) if jumps else None

    def count(self) -> int:
        return len(self.view.debugger.sources.text(self.path) if self.path else self._instructions)

    def sideways(self, step: int) -> None:
        self._shift = max(0, min(self._shift + SIDEWAYS * step, 400))

    def make_row(self, index: int) -> Row:
        debugger, narrow = self.view.debugger, self.columns < NARROW
        if self.path:
            addresses = debugger.sources.addresses(Line(self.path, index + 1))
            place = f"{index + 1:>{self.margin - 3}}"
            text = syntax.coloured(debugger.sources.text(self.path)[index], self._language, narrow)
        else:
            instruction = self._instructions[index]
            addresses = [instruction.address]
            place = f"{instruction.address:x}"[-6 if narrow else 0 :]
            text = self._disassembled(instruction, narrow)
        points = debugger.breakpoints.at(*addresses)
        dot = " " if not points else "◐" if all(point.condition for point in points) else "●"
        is_current = index == self._current
        number = theme.BRIGHT if is_current else theme.DIM if addresses else theme.FAINT
        spans = [(dot, theme.BAD), (place, number), self._marker(index), *self._shifted(text)]
        return Row([Cell(spans)], self._ground() if is_current else None)

    def _disassembled(self, instruction: Instruction, narrow: bool) -> list[Span]:
        execution = self.view.debugger.execution
        text = syntax.coloured(" " + listing.text_of(execution, instruction), "nasm")
        label = execution.image.symbols.label(instruction.address)
        named = [] if "+" in label or label.startswith("0x") else [(f"  ; {label}", theme.COMMENT)]
        code = [] if narrow else [(f" {instruction.code[:8].hex(' '):<24}", theme.FAINT)]
        return [*code, *text, *named]

    def _shifted(self, spans: list[Span]) -> list[Span]:
        shifted, hidden = [], self._shift
        for text, style in spans:
            shifted.append((text[hidden:], style))
            hidden = max(0, hidden - len(text))
        return shifted

    def _marker(self, index: int) -> Span:
        """The current line's arrow, and the path of a jump that will be taken."""
        here, there = self._current, self._jump
        arrow = "■" if self.view.debugger.ended else "▷" if self.view.level else "▶"
        if here is None or there is None or here == there:
            return (f" {arrow}" if index == here else "  "), theme.BRIGHT
        first, last = sorted((here, there))
        line = (
            "╭"
            if index == first
            else "╰"
            if index == last
            else "│"
            if first < index < last
            else " "
        )
        return line + (arrow if index == here else "→" if index == there else " "), theme.GOOD

    def _ground(self) -> Style:
        debugger = self.view.debugger
        if debugger.stop.is_failure:
            return theme.FAILED_LINE
        return theme.CALLER_LINE if self.view.level or debugger.ended else theme.CURRENT_LINE
