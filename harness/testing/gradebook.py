"""The results of a class: a table for the terminal, a CSV file, and a report for each student."""

from __future__ import annotations

import csv
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.binary.elf import printable

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"  # pytest's own words
_POINTS = {PASSED: 1, FAILED: 0}  # A skipped test leaves its cell empty.
_LEAST_FAILURE_WIDTH = 40  # With less room beside the names, a failure gets a line of its own.

#: Names that a spreadsheet would change, by taking them for a formula, a number or a date.
_NOT_TEXT = re.compile(
    r"[=+\-@ ].*|[\d.][\d\s.,:/%eE+-]*|true|false"
    r"|(\d+[ -]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -]?\d+"
    r"|\d+[ -]?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*",
    re.IGNORECASE | re.DOTALL,
)
_SHORT_INTEGER = re.compile(r"[1-9]\d{0,10}")  # A spreadsheet shows this as it was written.


class Grade(NamedTuple):
    """The result of one test for one submission."""

    outcome: str
    message: str = ""  # why it failed


class GradedFile(NamedTuple):
    """A student's file that a test has built."""

    name: str
    graded_as: str  # the name that the test gave, if that is quite another
    rivals: Sequence[str]  # the files that may be other versions of it


class _Row(NamedTuple):
    """The results of one submission."""

    name: str
    grades: dict[str, Grade]  # by test, in the order of the tests
    passed: int
    total: int  # without the skipped tests
    notes: list[str]


class Gradebook:
    """The grade of each submission in each test."""

    def __init__(self, names: Sequence[str]) -> None:
        self._grades: dict[str, dict[str, Grade]] = {name: {} for name in names}
        self._order: dict[str, int] = {}  # each test's position in the run
        self._notes: dict[str, list[str]] = {}
        self._files: dict[str, list[GradedFile]] = {}

    def add(self, name: str, test: str, position: int, grade: Grade) -> None:
        """Add a grade for a test's set-up, body or tear-down. The first failure is the one kept."""
        self._order[test] = min(position, self._order.get(test, position))
        grades = self._grades.setdefault(name, {})
        if test not in grades or grades[test].outcome == PASSED:
            grades[test] = grade

    def add_notes(self, name: str, notes: Iterable[str], files: Iterable[GradedFile]) -> None:
        """Add what is known of a submission's files. Anything may be added more than once."""
        self._notes[name] = list(dict.fromkeys([*self._notes.get(name, ()), *notes]))
        self._files[name] = list(dict.fromkeys([*self._files.get(name, ()), *files]))

    def _all_notes(self, name: str) -> list[str]:
        notes, files = list(self._notes.get(name, ())), self._files.get(name, [])
        graded = {file.name for file in files}
        for file in files:
            renaming = f" as {file.graded_as}" if file.graded_as else ""
            # `sum_squares.asm` is no version of `sum.asm` if another test has asked for it.
            if rivals := [rival for rival in file.rivals if rival not in graded]:
                notes.append(f"graded {file.name}{renaming}, not {', '.join(rivals)}")
            elif renaming:
                notes.append(f"graded {file.name}{renaming}")
        return [printable(note) for note in dict.fromkeys(notes)]

    @property
    def tests(self) -> list[str]:
        return sorted(self._order, key=self._order.__getitem__)

    def _rows(self) -> Iterator[_Row]:
        """A row for each submission that has been tested."""
        tests = self.tests
        for name, grades in self._grades.items():
            if grades:
                outcomes = [grade.outcome for grade in grades.values()]
                ordered = {test: grades[test] for test in tests if test in grades}
                total = len(grades) - outcomes.count(SKIPPED)
                yield _Row(name, ordered, outcomes.count(PASSED), total, self._all_notes(name))

    def table(self, width: int) -> Iterator[tuple[str, bool]]:
        """Yield each line of the table, and whether its submission has failed a test."""
        rows = list(self._rows())
        name_width = max([len("submission"), *(len(printable(row.name)) for row in rows)])
        heading = f"{'submission':<{name_width}}  {'passed':>7}  "
        is_narrow = width - len(heading) < _LEAST_FAILURE_WIDTH
        yield heading.rstrip() if is_narrow else f"{heading}first failure", False
        for name, grades, passed, total, notes in rows:
            failures = (
                f"{test}: {grade.message}"
                for test, grade in grades.items()
                if grade.outcome == FAILED
            )
            first_failure = printable(next(failures, "").partition("\n")[0])
            score = f"{passed}/{total}"
            line = f"{printable(name):<{name_width}}  {score:>7}"
            if not first_failure:
                yield line, passed < total
            elif is_narrow:
                yield line, True
                yield _shortened(f"    {first_failure}", width), True
            else:
                yield _shortened(f"{line}  {first_failure}", width), True
            for note in notes:
                if note not in first_failure:
                    yield from ((line, False) for line in _wrapped(f"    note: {note}", width))

    def write_csv(self, path: Path) -> None:
        tests = self.tests
        # The byte-order mark tells Excel that this is UTF-8.
        with path.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file:
            writer = csv.writer(file)
            writer.writerow(["submission", "passed", "total", *map(_as_text, tests), "notes"])
            for name, grades, passed, total, notes in self._rows():
                points = {test: _POINTS.get(grade.outcome) for test, grade in grades.items()}
                cells = [_as_text(name), passed, total, *map(points.get, tests)]
                writer.writerow([*cells, _as_text("; ".join(notes))])

    def write_reports(self, folder: Path) -> None:
        for name, grades, passed, total, notes in self._rows():
            lines = [f"{name}: {passed} of {total} tests passed"]
            lines += [*(f"note: {note}" for note in notes), ""]
            lines += [f"{grade.outcome:<8} {test}" for test, grade in grades.items()]
            # Tests that failed in the same way, as after a failed build, share one section.
            by_message: dict[str, list[str]] = {}
            for test, grade in grades.items():
                if grade.outcome == FAILED:
                    by_message.setdefault(grade.message, []).append(test)
            for message, tests in by_message.items():
                others = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
                lines += ["", f"--- {tests[0]}{others} ---", *message.split("\n")]
            text = "".join(printable(line.expandtabs()) + "\n" for line in lines)
            (folder / f"{name}.txt").write_text(text, "utf-8", "backslashreplace")


def _shortened(line: str, width: int) -> str:
    return line if len(line) <= width else f"{line[: width - 3]}..."


def _wrapped(line: str, width: int) -> list[str]:
    """Unlike a failure, a note is shown whole. No file's name is broken, except at a space."""
    return textwrap.wrap(
        line, width, subsequent_indent=" " * 10, break_long_words=False, break_on_hyphens=False
    )


def _as_text(name: str) -> str:
    """The name as a CSV cell. A leading apostrophe keeps a spreadsheet from interpreting it."""
    name = printable(name)
    would_change = _NOT_TEXT.fullmatch(name) and not _SHORT_INTEGER.fullmatch(name)
    return f"'{name}" if would_change else name
