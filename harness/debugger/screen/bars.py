"""The rows above and below the panes: the timeline, the message, and the keys."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable
from pathlib import PurePath

from rich.style import Style
from textual import events
from textual.strip import Strip

from harness.debugger import listing
from harness.debugger.core import Debugger
from harness.debugger.screen import theme
from harness.debugger.screen.pane import Keys, Placed
from harness.debugger.screen.theme import Span
from harness.debugger.stops import Reason
from harness.debugger.values import Format, Value
from harness.machine.instruction import BRANCH, CALL
from harness.machine.operands import Register

_COMMENT = re.compile(r"(?<!['\"`])[;#] .*")


class Bar(Placed):
    def __init__(self, ground: Style | None = None) -> None:
        super().__init__()
        self._ground = ground
        self._lines: list[list[Span]] = []

    def show(self, lines: list[list[Span]]) -> None:
        if lines != self._lines:
            self._lines = lines
            self.refresh()

    def render_line(self, y: int) -> Strip:
        spans = self._lines[y] if y < len(self._lines) else []
        return theme.strip(spans, self.size.width, self._ground)


class TitleBar(Bar):
    """The program's state, and where it stands in its run. A click goes to that moment."""

    def __init__(self, seek: Callable[[int], None]) -> None:
        super().__init__(theme.BAR)
        self._seek = seek
        self._track = self._moments = range(0)

    def update(self, debugger: Debugger, running: bool) -> None:
        execution = debugger.execution
        now, last = execution.now - execution.start, execution.furthest - execution.start
        left = [
            _state(debugger, running),
            (
                f" {PurePath(debugger.image.name).name}  ",
                theme.BRIGHT,
            ),
        ]
        count = f"  instruction {now:,}" + (f" of {last:,} " if now < last else " ")
        right = [(count.rjust(len(f"  instruction {last:,} of {last:,} ")), theme.DIM)]
        room = max(0, self.place.width - theme.width_of([*left, *right]))
        done = max(0, now * (room - 1) // last if last else 0)
        track = [("━" * done + "●", theme.KEY), ("─" * (room - done - 1), theme.FAINT)]
        self._track = range(theme.width_of(left), theme.width_of(left) + room)
        self._moments = range(execution.start, execution.furthest)
        self.show([[*left, *(track if room else []), *right]])

    def on_click(self, event: events.Click) -> None:
        if event.x in self._track and self._moments:
            share = (event.x - self._track.start) / max(1, len(self._track) - 1)
            self._seek(self._moments.start + round(share * len(self._moments)))


def _state(debugger: Debugger, running: bool) -> Span:
    execution, reason = debugger.execution, debugger.stop.reason
    if running:
        return theme.chip("RUNNING", theme.GOOD)
    if debugger.stop.is_failure:
        return theme.chip("STRICT " if reason is Reason.FINDING else "CRASHED", theme.BAD)
    if debugger.ended:
        return theme.chip(" ENDED ", theme.TITLE)
    if execution.now < execution.furthest:
        return theme.chip("REWOUND", theme.KEYWORD)
    return theme.chip("STOPPED", theme.NOTICE)


class KeyBar(Bar):
    """The keys that matter now. A click presses one."""

    def __init__(self, press: Callable[[str], None]) -> None:
        super().__init__()
        self._press = press
        self._buttons: dict[range, str] = {}

    def update(self, keys: Keys, last: Keys) -> None:
        """Those of `keys` that fit, and then all of `last`."""
        room = self.place.width - sum(len(key) + len(text) + 3 for key, text in last)
        spans: list[Span] = []
        self._buttons = {}
        for key, text in [*keys, *last]:
            start, width = theme.width_of(spans), len(key) + len(text) + 3
            if (key, text) in last or start + width <= room:
                self._buttons[range(start, start + width)] = key
                spans += [(" " * (1 + bool(start)) + key, theme.KEY), (f" {text}", theme.DIM)]
        self.show([spans])

    def prompt(self, spans: list[Span]) -> None:
        self._buttons = {}
        self.show([spans])

    def on_click(self, event: events.Click) -> None:
        names = {"⏎": "enter", "Esc": "escape", "Del": "delete", "Ctrl-C": "ctrl+c"}
        for place, key in self._buttons.items():
            if event.x in place:
                self._press(names.get(key, key))
                return


def paragraph(text: str, style: Style, width: int, most: int) -> list[list[Span]]:
    """The summary of a message, in so many lines at most. It says so if there is more."""
    summary, _, rest = text.strip().partition("\n\n")
    lines = [
        part for line in summary.split("\n") for part in textwrap.wrap(line, max(width - 2, 10))
    ]
    more = [("  v", theme.KEY), (" more", theme.DIM)] if rest or len(lines) > most else []
    rows: list[list[Span]] = [[(f" {line}", style)] for line in lines[:most]]
    if more and rows:
        room = width - theme.width_of(more) - 1
        rows[-1] = [
            *(theme.fitted(rows[-1], room) if theme.width_of(rows[-1]) > room else rows[-1]),
            *more,
        ]
    return rows


def preview_line(debugger: Debugger, form: Format) -> list[Span]:
    """What the instruction at rip reads, and what it will do."""
    preview, formatter = debugger.preview(), debugger.inspector.formatter
    instruction = debugger.execution.instruction()
    if instruction is None or debugger.ended or debugger.address != instruction.address:
        return []
    spans: list[Span] = [(" ▶ ", theme.BRIGHT)]
    if preview.system_call:
        return [*spans, (preview.system_call, theme.STRING)]
    line = debugger.sources.line_at(instruction.address)
    is_as_written = line is not None and instruction.mnemonic in line.text.lower().split()
    spans.append(
        (
            instruction.mnemonic
            if is_as_written or not line
            else listing.text_of(debugger.execution, instruction),
            theme.BRIGHT,
        )
    )
    if preview.decision:
        holds, verdict, reason = preview.decision
        spans += [
            (f" {'is ' * (instruction.flow == BRANCH)}", Style()),
            (verdict, theme.GOOD if holds else theme.NOTICE),
        ]
        return [*spans, (f", as {reason}", Style())]
    if preview.target is not None:
        name = debugger.image.library_name(preview.target) or formatter.place(preview.target)
        spans += [(" to ", theme.DIM), (name, theme.POINTER)]
        if instruction.flow != CALL:
            return spans
    for value in preview.inputs:
        spans += [
            (f"  {value.name}", theme.NAME),
            ("=", theme.DIM),
            (formatter.text(value, form), Style()),
        ]
    first = instruction.operands[0] if instruction.operands else None
    if not preview.inputs and isinstance(first, Register):
        spans += [("  writes ", theme.DIM), (first.name, theme.NAME)]
    if preview.written is not None:
        spans += [("  writes to ", theme.DIM), (formatter.place(preview.written), theme.POINTER)]
    return spans


def remark(debugger: Debugger) -> list[Span]:
    """With no message to show: the current line's comment, for which a narrow pane has no room."""
    if debugger.execution.furthest == debugger.execution.start:
        return [(" A small letter runs forwards, and its capital backwards.", theme.DIM)]
    line = debugger.sources.line_at(debugger.address)
    comment = _COMMENT.search(line.text) if line and line.path.suffix != ".c" else None
    return [(f" {comment[0]}", theme.COMMENT)] if comment else []


def value_line(debugger: Debugger, value: Value) -> list[Span]:
    """The selected value in each of its readings."""
    formatter = debugger.inspector.formatter
    spans = [(f" {value.name}", theme.NAME)]
    if value.length == 1 and not value.real:
        readings = [formatter.text(value, Format(style)) for style in ("hex", "signed", "unsigned")]
        readings += [formatter.address(value.bits) or "", formatter.hint(value)]
    else:
        readings = [formatter.text(value), hex(value.bits) if value.length == 1 else ""]
    for reading in filter(None, dict.fromkeys(readings)):
        spans += [(" = ", theme.DIM), (reading, Style())]
    return spans + ([(f"  at {value.address:#x}", theme.DIM)] if value.address else [])
