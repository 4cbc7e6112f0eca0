"""A question on the bottom row, with a line editor for its answer.

Textual's own input widget is not used, since keys that were typed ahead must reach this in order.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from rich.style import Style

from harness.debugger.screen import theme
from harness.debugger.screen.theme import Span

_LAST_WORD = re.compile(r"[\w.]*$")


class Prompt:
    """One question. `answer` is called with the text when the user presses Enter.

    With nothing typed, Enter takes the first of `offers`, and Tab goes through the others.
    Otherwise Tab completes one of `names`.
    """

    def __init__(
        self,
        question: str,
        answer: Callable[[str], None],
        offers: Sequence[str] = (),
        names: Sequence[str] = (),
    ) -> None:
        self.question, self.answer = question, answer
        self._offers, self._names = list(offers), names
        self._before = self._after = ""  # the text on each side of the cursor
        self._choices: list[str] = []  # what Tab goes through

    @property
    def text(self) -> str:
        typed = (self._before + self._after).strip()
        return typed or (self._offers[0] if self._offers else "")

    def press(self, key: str, character: str | None) -> None:
        before, after = self._before, self._after
        if key in ("tab", "down"):
            self._complete()
            return
        # For each editing key, the new text before and after the cursor.
        edits = {
            "backspace": (before[:-1], after),
            "delete": (before, after[1:]),
            "left": (before[:-1], before[-1:] + after),
            "right": (before + after[:1], after[1:]),
            "home": ("", before + after),
            "end": (before + after, ""),
            "ctrl+u": ("", after),
        }
        typed = character if character and character.isprintable() else ""
        self._before, self._after = edits.get(key, (before + typed, after))
        self._choices = []

    def _complete(self) -> None:
        if not self._choices and not self._before:
            self._choices = _rotated(self._offers)  # The first offer is on show already.
        elif not self._choices:
            stem = _LAST_WORD.sub("", self._before)
            whole = (stem + name for name in self._names)
            self._choices = sorted(each for each in whole if each.startswith(self._before))
        if self._choices:
            self._before = self._choices[0]
            self._choices = _rotated(self._choices)

    def spans(self, width: int) -> list[Span]:
        question = [(f" {self.question} ", theme.KEY)]
        if not self._before and not self._after and self._offers:
            first, *others = self._offers
            spans = [*question, (first, theme.SELECTED)]
            if others:
                spans += [("   Tab", theme.KEY), (f" {', '.join(others)}", theme.DIM)]
            return spans
        room = max(1, width - theme.width_of(question) - 2)
        before = self._before[-room:]
        cursor = (self._after[:1] or " ", Style(reverse=True))
        return [*question, (before, theme.BRIGHT), cursor, (self._after[1:], theme.BRIGHT)]


def _rotated(items: list[str]) -> list[str]:
    """The list with its first item moved to the end."""
    return items[1:] + items[:1]
