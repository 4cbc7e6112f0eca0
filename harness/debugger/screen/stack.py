"""The pane of the stack: each frame's name, and then its words."""

from __future__ import annotations

from typing import NamedTuple

from harness.debugger.screen import theme
from harness.debugger.screen.pane import VALUE_KEYS, Cell, Keys, Pane, Row, View
from harness.debugger.screen.theme import Span
from harness.explain.backtrace import MAX_CALLS

FIRST_WORDS, LAST_WORDS = 248, 8  # Of a larger frame, the middle is left out.
NARROW = 46  # columns


class _StackRow(NamedTuple):
    level: int
    address: int | None  # None for the frame's heading


class StackPane(Pane):
    title = "Stack"
    keys: Keys = (("⏎", "show frame"), *VALUE_KEYS)

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self._index: list[_StackRow] = []

    @property
    def level(self) -> int:
        """Of the frame that the cursor is in."""
        return self._index[self.cursor].level

    def heading(self) -> list[Span]:
        depth = len(self.view.debugger.frames)
        count = f"{depth} or more" if depth >= MAX_CALLS else str(depth)
        return [(f" {count} frames ", theme.DIM)] if depth > 1 else []

    def arrive(self) -> None:
        self.top = self.cursor = 0

    def prepare(self) -> None:
        debugger, self._index = self.view.debugger, []
        for level, words in enumerate(debugger.stack.words(debugger.frames)):
            in_library = debugger.image.is_library(debugger.frames[level].address)
            if in_library and level != self.view.level:
                listed = [*words[-1:]]  # its return address
            else:
                listed = [*words[:FIRST_WORDS], *words[FIRST_WORDS:][-LAST_WORDS:]]
            self._index += [_StackRow(level, address) for address in (None, *listed)]

    def count(self) -> int:
        return len(self._index)

    def make_row(self, index: int) -> Row:
        level, address = self._index[index]
        return self._frame_row(level) if address is None else self._word_row(level, address)

    def _frame_row(self, level: int) -> Row:
        frame = self.view.debugger.frames[level]
        line = self.view.debugger.image.lines.at(frame.address)
        mark = "▸" if level == self.view.level else " "
        place = f"  {line.path.name}:{line.number}" if line else ""
        return Row([Cell([(mark, theme.BRIGHT), (frame.name, theme.LABEL), (place, theme.DIM)])])

    def _word_row(self, level: int, address: int) -> Row:
        debugger, form, is_narrow = self.view.debugger, self.format("stack"), self.columns < NARROW
        value, offset = (
            debugger.inspector.memory_at(address, 1, 8),
            address - debugger.execution.rsp,
        )
        name = f"rsp+{offset}" if offset else "rsp"
        notes: list[Span] = []
        if role := debugger.stack.roles(debugger.frames[level]).get(address):
            notes.append(
                (f" {role.removesuffix(' address') if is_narrow else role}", theme.KEYWORD)
            )
        if address == debugger.execution.register("rbp"):
            notes.append((" ←rbp", theme.NAME))
        label, text = [(f" {name:<8}", theme.NAME)], self.hinted(value, form)
        room = self.columns - theme.width_of([*label, *notes]) - 2
        aligned = max(theme.width_of(text), 7 if is_narrow else 16)
        spans = [*label, *theme.fitted(text, min(room, aligned)), *notes]
        return Row([self.watch_mark(value), Cell(spans, value, "stack", form)])
