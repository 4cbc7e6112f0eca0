"""The pane of breakpoints and watchpoints, and the full-screen pages: a report, or the help."""

from __future__ import annotations

import textwrap
from itertools import zip_longest

from rich.style import Style

from harness.debugger.breakpoints import Breakpoint
from harness.debugger.screen import theme
from harness.debugger.screen.pane import Cell, Keys, Pane, Row, View, plain
from harness.debugger.screen.theme import Span
from harness.debugger.stops import Watchpoint

HELP: dict[str, Keys] = {
    "Run (upper case goes backwards)": [
        ("s S", "step, into calls"),
        ("n N", "next line, over calls"),
        ("i I", "one instruction"),
        ("f F", "finish this routine"),
        ("c C", "continue"),
        ("t T", "run to the cursor's line"),
        ("Ctrl-C", "pause"),
        ("r", "rebuild and restart"),
    ],
    "Stop": [
        ("b", "breakpoint on this line"),
        ("B", "one by name, or with `if`"),
        ("w W", "watch for changes; for any use"),
        ("Delete", "remove the one selected"),
    ],
    "Expressions": [
        ("ecx == 3", "registers, flags, operators"),
        ("a[2] &a", "an element; an address"),
        ("[rsp+8]", "memory, as in NASM"),
        ("byte [a],4", "four bytes from there"),
    ],
    "Values": [
        ("o", "where did it come from?"),
        ("p", "show an expression"),
        ("m", "show memory"),
        ("e", "change it"),
        ("x", "hex, signed, text, float, …"),
        ("l", "lanes of 1, 2, 4 or 8 bytes"),
    ],
    "Look around": [
        ("Tab 1-8", "pick a pane"),
        ("z", "let it fill the screen"),
        ("Esc", "back to the source"),
        ("Enter", "open an array, or a frame"),
        ("g", "go to a line, label or file"),
        ("/", "find text"),
        ("d", "disassembly"),
        ("v", "the whole message or report"),
        ("Click", "a line's number, a value,"),
        ("", "the timeline, or a key"),
        ("q", "quit"),
    ],
}


def _wrapped(line: str, width: int) -> list[str]:
    """Wrap a line of a report. An indented line is a row of a table, and breaks between cells."""
    if len(line) <= width:
        return [line]
    if not line.startswith(" "):
        return textwrap.wrap(line, width)
    # The spaces inside a cell are hidden from textwrap as zero bytes.
    cells = (cell.strip().replace(" ", "\0") for cell in line.split("  ") if cell.strip())
    rows = textwrap.wrap("  ".join(cells), width, initial_indent="  ", subsequent_indent="    ")
    return [row.replace("\0", " ") for row in rows]


class BreakpointPane(Pane):
    """A row for each breakpoint, and then for each watchpoint."""

    title = "Breakpoints"
    keys: Keys = (("⏎", "go there"), ("Del", "remove"), ("B", "add"))

    @property
    def _points(self) -> list[Breakpoint | Watchpoint]:
        return [*self.view.debugger.breakpoints, *self.view.debugger.watchpoints]

    @property
    def point(self) -> Breakpoint | Watchpoint | None:
        return self._points[self.cursor] if self._points else None

    def wanted_rows(self) -> int:
        return len(self._points)

    def row_count(self) -> int:
        return max(1, len(self._points))

    def delete(self) -> None:
        if isinstance(self.point, Breakpoint):
            self.view.debugger.breakpoints.remove(self.point)
        elif self.point:
            self.view.debugger.watchpoints.remove(self.point)

    def make_row(self, index: int) -> Row:
        if not self._points:
            return Row([plain(" None yet: b sets one on a line.", theme.DIM)])
        point = self._points[index]
        if isinstance(point, Watchpoint):
            when = " is used" if point.reads else " changes"
            return Row([plain(" ◆ ", theme.BAD), plain(point.name), plain(when, theme.DIM)])
        name = self.view.debugger.image.symbols.name
        note = f"  {name(point.addresses[0])}" if point.addresses else "  has no code now"
        return Row([plain(" ● ", theme.BAD), plain(str(point)), plain(note, theme.DIM)])


class PagePane(Pane):
    """A page of text, which covers the other panes until it is closed."""

    keys: Keys = (("Esc", "close"), ("↑↓", "scroll"))

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._report: str | None = None
        self._lines: list[list[Span]] = []

    def open_help(self) -> None:
        self.title, self._report = "Keys", None
        self.top = self.cursor = 0

    def open_report(self, report: str) -> None:
        self.title, self._report = "Report", report
        self.top = self.cursor = 0

    def prepare(self) -> None:
        self._lines = self._help() if self._report is None else self._report_lines(self._report)

    def move(self, key: str) -> bool:
        return self.scroll_for(key)

    def _report_lines(self, report: str) -> list[list[Span]]:
        lines: list[list[Span]] = []
        for line in report.split("\n"):
            style = Style() if line.startswith(" ") else theme.BRIGHT
            parts = _wrapped(line, max(self.columns - 2, 10))
            lines += [[(f" {part}", style)] for part in parts]
        return lines

    def _help(self) -> list[list[Span]]:
        lines: list[list[Span]] = []
        for topic, keys in HELP.items():
            width = max(len(key) for key, _ in keys)
            lines.append([(f" {topic}", theme.LABEL)])
            lines += [[(f" {key:<{width}}  ", theme.KEY), (text, Style())] for key, text in keys]
            lines.append([])
        if self.columns < 80:
            return lines
        # There is room for two columns.
        second_column = lines.index([(" Values", theme.LABEL)])
        width = min(self.columns // 2 + 2, 50)
        blank: list[Span] = []
        pairs = zip_longest(lines[: second_column - 1], lines[second_column:-1], fillvalue=blank)
        return [[*theme.fitted(left, width), *right] for left, right in pairs]

    def row_count(self) -> int:
        return len(self._lines)

    def make_row(self, index: int) -> Row:
        return Row([Cell(self._lines[index])], Style(bgcolor=theme.PAPER))
