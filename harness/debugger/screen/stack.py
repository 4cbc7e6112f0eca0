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
    """The frames, the innermost first."""

    title = "Stack"
    keys: Keys = (("⏎", "show frame"), *VALUE_KEYS)

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self._entries: list[_StackRow] = []

    @property
    def level(self) -> int:
        """The level of the frame that the cursor is in."""
        return self._entries[self.cursor].level

    def heading(self) -> list[Span]:
        depth = len(self.view.debugger.frames)
        count = f"{depth} or more" if depth >= MAX_CALLS else str(depth)
        return [(f" {count} frames ", theme.DIM)] if depth > 1 else []

    def scroll_to_stop(self) -> None:
        self.top = self.cursor = 0

    def prepare(self) -> None:
        debugger, self._entries = self.view.debugger, []
        for level, words in enumerate(debugger.stack.words(debugger.frames)):
            in_library = debugger.image.is_library(debugger.frames[level].address)
            if in_library and level != self.view.level:
                listed = [*words[-1:]]  # its return address
            else:
                listed = [*words[:FIRST_WORDS], *words[FIRST_WORDS:][-LAST_WORDS:]]
            self._entries += [_StackRow(level, address) for address in (None, *listed)]

    def row_count(self) -> int:
        return len(self._entries)

    def make_row(self, index: int) -> Row:
        level, address = self._entries[index]
        return self._frame_row(level) if address is None else self._word_row(level, address)

    def _frame_row(self, level: int) -> Row:
        frame = self.view.debugger.frames[level]
        line = self.view.debugger.image.lines.at(frame.address)
        mark = "▸" if level == self.view.level else " "
        place = f"  {line.path.name}:{line.number}" if line else ""
        return Row([Cell([(mark, theme.BRIGHT), (frame.name, theme.LABEL), (place, theme.DIM)])])

    def _word_row(self, level: int, address: int) -> Row:
        debugger, form = self.view.debugger, self.format_for("stack")
        is_narrow = self.columns < NARROW
        value = debugger.inspector.memory_at(address, element=8)
        offset = address - debugger.execution.rsp
        name = f"rsp+{offset}" if offset else "rsp"
        label = [(f" {name:<8}", theme.NAME)]

        notes: list[Span] = []
        if role := debugger.stack.roles(debugger.frames[level]).get(address):
            if is_narrow:
                role = role.removesuffix(" address")
            notes.append((f" {role}", theme.KEYWORD))
        if address == debugger.execution.register("rbp"):
            notes.append((" ←rbp", theme.NAME))

        # Short values are padded so that the notes line up, and long ones cut so that they fit.
        text = self.value_with_hint(value, form)
        room = self.columns - theme.width_of([*label, *notes]) - 2
        padded_width = max(theme.width_of(text), 7 if is_narrow else 16)
        spans = [*label, *theme.fitted(text, min(room, padded_width)), *notes]
        return Row([self.watch_mark(value), Cell(spans, value, "stack", form)])
