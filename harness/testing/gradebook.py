"""The results of a class: a table for the terminal, a CSV file, and a report for each student."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.binary.elf import printable

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"

#: What a spreadsheet would take for a formula, a date or a number, and so change.
_NOT_TEXT = re.compile(
    r"[=+\-@\t\r\n ].*|[\d.][\d\s.,:/%eE+-]*|true|false"
    r"|(\d+[ -]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -]?\d+"
    r"|\d+[ -]?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*",
    re.IGNORECASE | re.DOTALL,
)
_SHORT_INTEGER = re.compile(r"[1-9]\d{0,10}")  # A spreadsheet shows this as it was written.


class Mark(NamedTuple):
    outcome: str
    message: str = ""  # why it failed


class Gradebook:
    def __init__(self, names: Sequence[str]) -> None:
        self._marks: dict[str, dict[str, Mark]] = {name: {} for name in names}
        self._order: dict[str, int] = {}  # of the tests

    def add(self, name: str, test: str, position: int, mark: Mark) -> None:
        """A test's set-up, body and tear-down each give a mark. The first failure stands."""
        self._order[test] = min(position, self._order.get(test, position))
        marks = self._marks.setdefault(name, {})
        if test not in marks or marks[test].outcome == PASSED:
            marks[test] = mark

    @property
    def tests(self) -> list[str]:
        return sorted(self._order, key=self._order.__getitem__)

    def _rows(self) -> Iterator[tuple[str, dict[str, Mark], int, int]]:
        """Each tested submission's name, its marks in order, and how many passed of how many."""
        tests = self.tests
        for name, marks in self._marks.items():
            if marks:
                outcomes = [mark.outcome for mark in marks.values()]
                ordered = {test: marks[test] for test in tests if test in marks}
                yield name, ordered, outcomes.count(PASSED), len(marks) - outcomes.count(SKIPPED)

    def table(self, width: int) -> Iterator[tuple[str, bool]]:
        """Each line, and whether it is about a submission with a failure."""
        rows = list(self._rows())
        column = max(len("submission"), *(len(printable(row[0])) for row in rows), 0)
        yield f"{'submission':<{column}}  {'passed':>7}  first failure", False
        for name, marks, passed, total in rows:
            failures = (f"{t}: {m.message}" for t, m in marks.items() if m.outcome == FAILED)
            why = next(failures, "").partition("\n")[0]
            line = printable(f"{name:<{column}}  {f'{passed}/{total}':>7}  {why}".rstrip())
            yield line if len(line) <= width else f"{line[: width - 3]}...", passed < total

    def write_csv(self, path: Path) -> None:
        tests = self.tests
        # The byte-order mark tells Excel that this is UTF-8.
        with path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
            writer = csv.writer(file)
            writer.writerow(["submission", "passed", "total", *map(_as_text, tests)])
            for name, marks, passed, total in self._rows():
                points = {test: {PASSED: 1, FAILED: 0}.get(marks[test].outcome) for test in marks}
                writer.writerow([_as_text(name), passed, total, *map(points.get, tests)])

    def write_reports(self, folder: Path) -> None:
        for name, marks, passed, total in self._rows():
            lines = [f"{name}: {passed} of {total} tests passed", ""]
            lines += [f"{mark.outcome:<8} {test}" for test, mark in marks.items()]
            by_message: dict[str, list[str]] = {}  # A failed build is told once.
            for test, mark in marks.items():
                if mark.outcome == FAILED:
                    by_message.setdefault(mark.message, []).append(test)
            for message, tests in by_message.items():
                others = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
                lines += ["", f"--- {tests[0]}{others} ---", *message.split("\n")]
            text = "".join(printable(line.expandtabs()) + "\n" for line in lines)
            (folder / f"{name}.txt").write_text(text, "utf-8", "backslashreplace")


def _as_text(name: str) -> str:
    """A leading apostrophe keeps a spreadsheet from interpreting a cell."""
    changed = _NOT_TEXT.fullmatch(name) and not _SHORT_INTEGER.fullmatch(name)
    return f"'{name}" if changed else name
