"""A question on the bottom row. Keys that were typed ahead reach it in their order."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from rich.style import Style

from harness.debugger.screen import theme
from harness.debugger.screen.theme import Span

_LAST_WORD = re.compile(r"[\w.]*$")


class Prompt:
    """Enter alone takes the first of `offers`. Tab goes through them, or completes a name."""

    def __init__(
        self,
        question: str,
        answer: Callable[[str], None],
        offers: Sequence[str] = (),
        names: Sequence[str] = (),
    ) -> None:
        self.question, self.answer = question, answer
        self._offers, self._names = list(offers), names
        self._before = self._after = ""  # the cursor
        self._choices: list[str] = []  # what Tab goes through

    @property
    def text(self) -> str:
        return (self._before + self._after).strip() or "".join(self._offers[:1])

    def press(self, key: str, character: str | None) -> None:
        before, after = self._before, self._after
        if key in ("tab", "down"):
            self._complete()
            return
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
            self._choices = self._offers[1:] + self._offers[:1]
        elif not self._choices:
            stem = _LAST_WORD.sub("", self._before)
            whole = (stem + name for name in self._names)
            self._choices = sorted(each for each in whole if each.startswith(self._before))
        if self._choices:
            self._before = self._choices[0]
            self._choices = self._choices[1:] + self._choices[:1]

    def spans(self, width: int) -> list[Span]:
        question = [(f" {self.question} ", theme.KEY)]
        if not self._before and not self._after and self._offers:
            others = [("   Tab", theme.KEY), (f" {', '.join(self._offers[1:])}", theme.DIM)]
            return [
                *question,
                (self._offers[0], theme.SELECTED),
                *(others if self._offers[1:] else []),
            ]
        before = self._before[-max(1, width - theme.width_of(question) - 2) :]
        cursor = (self._after[:1] or " ", Style(reverse=True))
        return [*question, (before, theme.BRIGHT), cursor, (self._after[1:], theme.BRIGHT)]
