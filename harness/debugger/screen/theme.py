"""The screen's colours, and lines of styled text.

Each colour also looks right when it is rounded to one of 256, as macOS Terminal needs.
"""

from __future__ import annotations

from collections.abc import Iterable

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from harness.binary.elf import printable

Span = tuple[str, Style]  # a piece of text in one style

PAPER = "#17181c"
_BAR = "#24262c"  # Dark enough to become black, and not grey, in a terminal with 16 colours.
_AMBER, _BLUE, _GREEN, _RED, _VIOLET = "#ffc45e", "#6cb6ff", "#8ddb8c", "#ff7b7b", "#d2a8ff"

PLAIN = Style(color="#d0d2d8", bgcolor=PAPER)
BRIGHT = Style(color="#ffffff", bold=True)
DIM = Style(color="#868c9b")
FAINT = Style(color="#484c58")
NAME = Style(color=_BLUE)
POINTER = Style(color="#5fd7d0")
STRING = Style(color=_GREEN)
NUMBER = Style(color="#f0a37a")
KEYWORD = Style(color=_VIOLET)
LABEL = Style(color="#f2e3a0", bold=True)
COMMENT = Style(color="#868c9b", italic=True)
CHANGED = Style(color=_AMBER, bgcolor="#45413a", bold=True)
GOOD = Style(color=_GREEN, bold=True)
BAD = Style(color=_RED, bold=True)
NOTICE = Style(color=_AMBER)

CURRENT_LINE = Style(bgcolor="#194278")
FAILED_LINE = Style(bgcolor="#66202a")
CALLER_LINE = Style(bgcolor="#3b3d49")
CURSOR_LINE = Style(bgcolor="#2c2e36")
SELECTED = Style(color=_BLUE, bgcolor=PAPER, reverse=True)
BAR = Style(bgcolor=_BAR)
KEY = Style(color=_BLUE, bold=True)
TITLE = Style(color="#b0b4bd", bold=True)


def chip(text: str, like: Style) -> Span:
    """A short word on a background that has the colour of `like`."""
    return f" {text} ", Style(color=like.color, bgcolor=PAPER, bold=True, reverse=True)


def width_of(spans: Iterable[Span]) -> int:
    return sum(cell_len(text) for text, _ in spans)


def fitted(spans: Iterable[Span], width: int) -> list[Span]:
    """The spans padded to this width, or cut to it with an ellipsis."""
    spans = list(spans)
    spare = width - width_of(spans)
    if spare >= 0:
        return [*spans, (" " * spare, Style())]
    kept, room = [], width - 1
    for text, style in spans:
        kept.append((set_cell_size(text, min(cell_len(text), max(room, 0))), style))
        room -= cell_len(text)
    return [*kept, ("…", DIM)] if width > 0 else []


def strip(spans: Iterable[Span], width: int, background: Style | None = None) -> Strip:
    """One row of the screen. All text passes through here, where control characters are defused."""
    base = PLAIN + background
    safe = fitted(((printable(text), style) for text, style in spans), width)
    return Strip([Segment(text, base + style) for text, style in safe if text], width)
