"""The rows above and below the panes: the timeline, a message, and the keys."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import PurePath

from rich.style import Style
from textual import events
from textual.strip import Strip

from harness.debugger.core import Debugger
from harness.debugger.screen import theme
from harness.debugger.screen.pane import Keys, Placed
from harness.debugger.screen.theme import Span
from harness.debugger.stops import Reason

#: Textual's names for the keys whose labels differ.
_KEY_NAMES = {"Tab": "tab", "⏎": "enter", "Esc": "escape", "Del": "delete", "Ctrl-C": "ctrl+c"}


class Bar(Placed):
    """Some rows of text across the whole screen."""

    def __init__(self, background: Style | None = None) -> None:
        super().__init__()
        self._background = background
        self._lines: list[list[Span]] = []

    def show(self, lines: list[list[Span]]) -> None:
        if lines != self._lines:
            self._lines = lines
            self.refresh()

    def render_line(self, y: int) -> Strip:
        spans = self._lines[y] if y < len(self._lines) else []
        return theme.strip(spans, self.size.width, self._background)


class TitleBar(Bar):
    """The program's state, and a timeline of its run. A click on that goes to the moment."""

    def __init__(self, seek: Callable[[int], None]) -> None:
        super().__init__(theme.BAR)
        self._seek = seek
        self._track = range(0)  # the columns of the timeline
        self._moments = range(0)  # that it covers

    def update(self, debugger: Debugger, running: bool) -> None:
        execution = debugger.execution
        now, last = execution.now - execution.start, execution.furthest - execution.start
        name = PurePath(debugger.image.name).name
        left = [_state(debugger, running), (f" {name}  ", theme.BRIGHT)]
        count = f"  instruction {now:,} of {last:,} " if now < last else f"  instruction {now:,} "
        longest_count = f"  instruction {last:,} of {last:,} "  # Its width keeps the track still.
        right = [(count.rjust(len(longest_count)), theme.DIM)]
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
    """The bottom row: the keys that apply now, or a prompt. A click on a key presses it."""

    def __init__(self, press: Callable[[str], None]) -> None:
        super().__init__()
        self._press = press
        self._buttons: dict[range, str] = {}

    def update(self, optional: Keys, required: Keys) -> None:
        """Show those of `optional` that fit, and then all of `required`."""
        room = self.place.width - sum(_button_width(key, text) for key, text in required)
        spans: list[Span] = []
        self._buttons = {}
        for key, text in [*optional, *required]:
            start = theme.width_of(spans)
            end = start + _button_width(key, text)
            if (key, text) in required or end <= room:
                self._buttons[range(start, end)] = key
                gap = "  " if spans else " "
                spans += [(gap + key, theme.KEY), (f" {text}", theme.DIM)]
        self.show([spans])

    def prompt(self, spans: list[Span]) -> None:
        self._buttons = {}
        self.show([spans])

    def on_click(self, event: events.Click) -> None:
        for columns, key in self._buttons.items():
            if event.x in columns:
                self._press(_KEY_NAMES.get(key, key))
                return


def _button_width(key: str, text: str) -> int:
    return len(f"  {key} {text}")
