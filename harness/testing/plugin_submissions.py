"""The part of the pytest plugin that `--asm-submissions` switches on."""

from __future__ import annotations

import gc
import json
import re
import sys
import unicodedata
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from harness.binary.text import printable
from harness.testing.failure_text import compare_outputs, failure_text
from harness.testing.gradebook import FAILED, Grade, Gradebook, GradedFile
from harness.testing.submissions import Submissions
from harness.testing.uploads import is_students

FIXTURE = "_asm_folder"  # A test that depends on this fixture runs once for each submission.
SLOW_TEST = 0.2  # seconds; a quicker test cannot have filled much memory


class _Cell(NamedTuple):
    """Where a test's grade goes in the gradebook."""

    submission: str
    test: str
    position: int  # of the test, in the order of collection


_CELL: pytest.StashKey[_Cell] = pytest.StashKey()


class ClassRun:
    """The pytest hooks that run each test on each submission, and collect the grades."""

    def __init__(
        self, config: pytest.Config, submissions: Submissions, unload: Callable[[], None]
    ) -> None:
        """`unload` drops the programs that the `program` fixture keeps loaded."""
        self._config, self._submissions, self._unload = config, submissions, unload
        self._current: str | None = None  # the submission of the last test
        self._last_test_was_slow = False
        self._book = Gradebook(submissions.names)
        self._test_ids = _test_ids(submissions.names)
        if config.option.tbstyle == "auto":  # Thousands may fail, and the table says enough.
            config.option.tbstyle = "short" if config.option.asm_only else "no"

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Never import a student's test_x.py or conftest.py. None leaves the choice to pytest."""
        root = self._submissions.root
        if root in (collection_path.parent, collection_path.parent.resolve()):
            ignored = is_students(collection_path)  # even if it is a link to elsewhere
        else:
            ignored = root in collection_path.resolve().parent.parents
        return True if ignored else None

    @pytest.hookimpl(tryfirst=True)  # so that the submission comes first in each test's id
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if FIXTURE in metafunc.fixturenames:
            metafunc.parametrize(
                FIXTURE, [*self._test_ids], ids=[*self._test_ids.values()], indirect=True
            )

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Order the tests by submission, so that each is built and loaded once."""
        is_one_file = len({item.path for item in items}) == 1
        ranks = {name: rank for rank, name in enumerate(self._test_ids)}
        for position, item in enumerate(items):
            name = item.callspec.params.get(FIXTURE) if hasattr(item, "callspec") else None
            if name in ranks:
                test = _without_submission(item.nodeid, self._test_ids[name])
                item.stash[_CELL] = _Cell(
                    name, _without_file(test) if is_one_file else test, position
                )

        def rank(item: pytest.Item) -> int:
            return ranks[item.stash[_CELL].submission] if _CELL in item.stash else -1

        items.sort(key=rank)

    def pytest_collection_finish(self) -> None:
        gc.freeze()  # The garbage collector then skips the thousands of test items.
        self._config.add_cleanup(gc.unfreeze)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Give back the memory that earlier tests took, which may be a gigabyte each."""
        name = item.stash[_CELL].submission if _CELL in item.stash else None
        if name != self._current:
            self._current = name
            self._unload()
        elif not self._last_test_was_slow:
            return
        self._last_test_was_slow = False
        gc.collect()

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> list[str] | None:
        """pytest would cut out the middle of a long output, and name one byte of it."""
        if op == "==" and isinstance(left, bytes) and isinstance(right, bytes):
            return compare_outputs(left, right)
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, pytest.TestReport]:
        """Put what the gradebook needs in the report, which xdist sends to the main process."""
        report: pytest.TestReport = yield
        self._last_test_was_slow |= call.duration > SLOW_TEST
        if _CELL in item.stash and (call.when == "call" or not report.passed):
            message = ""
            if report.failed and call.excinfo:
                message = self._submissions.without_paths(failure_text(call.excinfo.value))
            cell = item.stash[_CELL]
            notes = self._submissions.notes(cell.submission)
            files = self._submissions.graded_files(cell.submission)
            # As JSON, since xdist cannot send a name that is not valid Unicode, nor a named tuple.
            vars(report)["asm_grade"] = json.dumps([*cell, message, notes, files])
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if fields := getattr(report, "asm_grade", None):
            name, test, position, message, notes, files = json.loads(fields)
            self._book.add(name, test, position, Grade(report.outcome, message))
            graded = [GradedFile(file, wanted, tuple(rivals)) for file, wanted, rivals in files]
            self._book.add_notes(name, notes, graded)
        elif report.failed:
            self._add_lost_test(report.nodeid)

    def _add_lost_test(self, nodeid: str) -> None:
        """If an xdist worker dies, its test is reported by id alone. It still counts as failed."""
        ids = self._test_ids
        candidates = [name for name in ids if _without_submission(nodeid, ids[name]) != nodeid]
        if not candidates:
            return
        name = max(candidates, key=lambda name: len(ids[name]))  # "ann-2" rather than "ann"
        test = _without_submission(nodeid, ids[name])
        others_name_their_file = any("::" in each and ".py" in each for each in self._book.tests)
        if not others_name_their_file:
            test = _without_file(test)
        self._book.add(
            name, test, sys.maxsize, Grade(FAILED, "the process that ran this test died")
        )

    def pytest_sessionfinish(self) -> None:
        option = self._config.option
        is_xdist_worker = hasattr(self._config, "workeroutput")
        if is_xdist_worker or not self._book.tests:
            return
        if option.asm_csv:
            self._book.write_csv(option.asm_csv)
        if option.asm_reports:
            self._book.write_reports(option.asm_reports)

    @pytest.hookimpl(tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._config.option.collectonly:
            return
        terminalreporter.section("submissions")
        if not self._book.tests:
            terminalreporter.line("no test that ran uses the fixture `program` or `submission`")
            return
        if self._config.option.tbstyle == "no":  # Leave out the line for each failure too.
            terminalreporter.reportchars = ""
        for line, failed in self._book.table(self._config.get_terminal_writer().fullwidth):
            terminalreporter.line(line, red=failed)
        if self._submissions.ignored:
            terminalreporter.line("\nNot graded, as these are no folders, sources, zips or tars:")
            for name in self._submissions.ignored:
                terminalreporter.line(f"    {printable(name)}", yellow=True)


def _without_file(nodeid: str) -> str:
    return nodeid.partition("::")[2]


def _without_submission(nodeid: str, submission_id: str) -> str:
    """A test's id without the submission, which is its first parameter.

    For "ann", `a.py::test[ann-3]` becomes `a.py::test[3]`, and `a.py::test[ann]` `a.py::test`.
    """
    file, _, rest = nodeid.partition("::")
    test, _, parameters = rest.partition("[")
    if parameters == f"{submission_id}]":
        return f"{file}::{test}"
    if parameters.startswith(f"{submission_id}-"):
        other_parameters = parameters.removeprefix(f"{submission_id}-")
        return f"{file}::{test}[{other_parameters}"
    return nodeid


def _test_ids(names: list[str]) -> dict[str, str]:
    """For each submission, a distinct word that pytest leaves as it is in a test's id."""
    ids: dict[str, str] = {}
    taken: set[str] = set()
    for name in names:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        word = re.sub(r"[^\w.-]", "_", plain) or "_"
        while word in taken:
            word += "_"
        ids[name] = word
        taken.add(word)
    return ids
