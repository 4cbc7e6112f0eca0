"""The pane of the source, or of the disassembly where there is no source."""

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

NARROW = 64  # In fewer columns than this, lines are shown in a compact form.
SCROLL_COLUMNS, MAX_SCROLL_COLUMNS = 8, 400  # sideways
MARKER_COLUMNS = 3  # one for a breakpoint's dot, and two for the arrows


class CodePane(Pane):
    """Each row is a source line or an instruction."""

    keys: Keys = (
        ("b", "break"),
        ("o", "origin"),
        ("t", "to here"),
        ("p", "print"),
        ("r", "restart"),
    )

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self.disassembles = False  # whether the user wants disassembly even where there is source
        self.path: Path | None = None  # None while it shows instructions
        self._instructions: list[Instruction] = []
        self._language = "nasm"
        self._scrolled_columns = 0  # off to the left
        self._current_row: int | None = None
        self._jump_row: int | None = None  # where the current instruction is about to jump

    @property
    def title(self) -> str:  # type: ignore[override]
        return "Source" if self.path else "Disassembly"

    def heading(self) -> list[Span]:
        if self.path:
            name = self.path.name if self.columns < NARROW else shown(self.path)
            return [(f" {name} ", theme.DIM)]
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
        """The columns on the left in which a click sets a breakpoint."""
        digits = len(str(self.row_count())) if self.path else 1
        return digits + MARKER_COLUMNS

    def scroll_to_stop(self) -> None:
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
        self.reveal_row(self.cursor, margin=max(2, self.rows // 4))
        self.prepare()

    def find(self, text: str) -> bool:
        """Go to the next line that has this text."""
        lines = self.view.debugger.sources.text(self.path) if self.path else []
        rows = range(len(lines))
        order = [*rows[self.cursor + 1 :], *rows[: self.cursor + 1]]  # It wraps round at the end.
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
        self._current_row = self._row_of(debugger.frames[self.view.level].address)
        self._jump_row = None
        preview, instruction = debugger.preview(), debugger.execution.instruction()
        is_taken = preview.decision is None or preview.decision.holds
        is_jump = instruction is not None and instruction.flow not in (CALL, RETURN)
        if preview.target is not None and is_jump and is_taken and self.view.level == 0:
            self._jump_row = self._row_of(preview.target)

    def row_count(self) -> int:
        return len(self.view.debugger.sources.text(self.path) if self.path else self._instructions)

    def move_sideways(self, step: int) -> None:
        columns = self._scrolled_columns + SCROLL_COLUMNS * step
        self._scrolled_columns = max(0, min(columns, MAX_SCROLL_COLUMNS))

    def make_row(self, index: int) -> Row:
        debugger, narrow = self.view.debugger, self.columns < NARROW
        if self.path:
            addresses = debugger.sources.addresses(Line(self.path, index + 1))
            place = str(index + 1).rjust(self.margin - MARKER_COLUMNS)
            text = syntax.coloured(debugger.sources.text(self.path)[index], self._language, narrow)
        else:
            instruction = self._instructions[index]
            addresses = [instruction.address]
            place = f"{instruction.address:x}"
            if narrow:
                place = place[-6:]
            text = self._disassembled(instruction, narrow)
        is_current = index == self._current_row
        place_style = theme.DIM if addresses else theme.FAINT
        spans = [
            (self._breakpoint_dot(addresses), theme.BAD),
            (place, theme.BRIGHT if is_current else place_style),
            self._arrows(index),
            *self._scrolled(text),
        ]
        return Row([Cell(spans)], self._current_background() if is_current else None)

    def _breakpoint_dot(self, addresses: list[int]) -> str:
        points = self.view.debugger.breakpoints.at(*addresses)
        if not points:
            return " "
        return "◐" if all(point.condition for point in points) else "●"

    def _disassembled(self, instruction: Instruction, narrow: bool) -> list[Span]:
        """An instruction's bytes if there is room, its text, and its label if it has one."""
        execution = self.view.debugger.execution
        spans = [] if narrow else [(f" {instruction.code[:8].hex(' '):<24}", theme.FAINT)]
        spans += syntax.coloured(" " + listing.text_of(execution, instruction), "nasm")
        label = execution.image.symbols.label(instruction.address)
        if "+" not in label and not label.startswith("0x"):
            spans.append((f"  ; {label}", theme.COMMENT))
        return spans

    def _scrolled(self, spans: list[Span]) -> list[Span]:
        shifted, hidden = [], self._scrolled_columns
        for text, style in spans:
            shifted.append((text[hidden:], style))
            hidden = max(0, hidden - len(text))
        return shifted

    def _arrows(self, index: int) -> Span:
        """Two columns: the path of a jump that will be taken, and the current line's arrow."""
        source, target = self._current_row, self._jump_row
        if index != source:
            head = "→" if index == target else " "
        elif self.view.debugger.ended:
            head = "■"
        else:
            head = "▶" if self.view.level == 0 else "▷"
        if source is None or target is None or source == target:
            return f" {head if index == source else ' '}", theme.BRIGHT
        top, bottom = sorted((source, target))
        corners = {top: "╭", bottom: "╰"}
        path = "│" if top < index < bottom else corners.get(index, " ")
        return path + head, theme.GOOD

    def _current_background(self) -> Style:
        debugger = self.view.debugger
        if debugger.stop.is_failure:
            return theme.FAILED_LINE
        return theme.CALLER_LINE if self.view.level or debugger.ended else theme.CURRENT_LINE
