"""The part of the pytest plugin that `--asm-submissions` switches on."""

from __future__ import annotations

import gc
import re
import sys
import unicodedata
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

from harness.errors import Error
from harness.testing.gradebook import FAILED, PASSED, SKIPPED, Gradebook, Mark
from harness.testing.submissions import Submissions

FIXTURE = "_asm_folder"
SLOW_TEST = 0.2  # seconds; a quicker one cannot have filled much memory
MAX_MESSAGE, MAX_PRINTED = 8000, 1000  # characters of each, in a report
_PLACE: pytest.StashKey[tuple[str, str, int]] = pytest.StashKey()  # submission, test, position


class ClassRun:
    def __init__(
        self, config: pytest.Config, submissions: Submissions, unload: Callable[[], None]
    ) -> None:
        self._config, self._submissions, self._unload = config, submissions, unload
        self._current: str | None = None  # the submission of the last test
        self._was_slow = False
        self._book = Gradebook(submissions.names)
        self._ids = _ids(submissions.names)
        if config.option.tbstyle == "auto":  # The table says enough, where thousands may fail.
            config.option.tbstyle = "no"

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """A student's test_x.py or conftest.py is never imported."""
        root = self._submissions.root
        paths = (collection_path, collection_path.parent.resolve() / collection_path.name)
        if any(path.parent == root for path in paths):
            return collection_path.is_dir() or None
        return root in collection_path.resolve().parent.parents or None

    @pytest.hookimpl(tryfirst=True)  # so that the submission comes first in each test's id
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if FIXTURE in metafunc.fixturenames:
            metafunc.parametrize(FIXTURE, [*self._ids], ids=[*self._ids.values()], indirect=True)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Take one submission at a time, so that each is built and loaded once."""
        one_file = len({item.path for item in items}) == 1
        ranks = {name: rank for rank, name in enumerate(self._ids)}
        for position, item in enumerate(items):
            name = item.callspec.params.get(FIXTURE) if hasattr(item, "callspec") else None
            if name in ranks:
                test = _without(item.nodeid, self._ids[name])
                item.stash[_PLACE] = name, test.partition("::")[2] if one_file else test, position
        items.sort(key=lambda item: ranks[item.stash[_PLACE][0]] if _PLACE in item.stash else -1)

    def pytest_collection_finish(self) -> None:
        gc.freeze()  # Later collections then skip the thousands of test items.
        self._config.add_cleanup(gc.unfreeze)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Give back the memory that earlier tests took, which may be a gigabyte each."""
        name = item.stash[_PLACE][0] if _PLACE in item.stash else None
        if name != self._current:
            self._current = name
            self._unload()
        elif not self._was_slow:
            return
        self._was_slow = False
        gc.collect()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, pytest.TestReport]:
        """Put what the gradebook needs in the report, which xdist sends to the main process."""
        report: pytest.TestReport = yield
        self._was_slow |= call.duration > SLOW_TEST
        if _PLACE in item.stash and (call.when == "call" or not report.passed):
            message = ""
            if report.failed and call.excinfo:
                message = self._submissions.without_paths(_message(call.excinfo.value))
            vars(report)["asm_mark"] = (*item.stash[_PLACE], message)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if mark := getattr(report, "asm_mark", None):
            name, test, position, message = mark
            outcome = PASSED if report.passed else FAILED if report.failed else SKIPPED
            self._book.add(name, test, position, Mark(outcome, message))
        elif report.failed:
            self._add_lost_test(report.nodeid)

    def _add_lost_test(self, nodeid: str) -> None:
        """If a worker of xdist dies, its test is reported by id alone. It still counts."""
        names = [name for name, own in self._ids.items() if _without(nodeid, own) != nodeid]
        if names:
            name = max(names, key=lambda name: len(self._ids[name]))
            test = _without(nodeid, self._ids[name])
            has_files = any("::" in each and ".py" in each for each in self._book.tests)
            mark = Mark(FAILED, "the process that ran this test died")
            self._book.add(name, test if has_files else test.partition("::")[2], sys.maxsize, mark)

    def pytest_sessionfinish(self) -> None:
        option = self._config.option
        if hasattr(self._config, "workeroutput") or not self._book.tests:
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
        if self._config.option.tbstyle == "no":  # Nor a line for each failure, after the table.
            terminalreporter.reportchars = ""
        for line, failed in self._book.table(self._config.get_terminal_writer().fullwidth):
            terminalreporter.line(line, red=failed)


def _without(nodeid: str, own: str) -> str:
    """A test's id without a submission's, which is the first of its parameters."""
    test, _, parameters = nodeid.partition("::")[2].partition("[")
    start = f"{nodeid.partition('::')[0]}::{test}"
    if parameters == f"{own}]":
        return start
    is_first = parameters.startswith(f"{own}-")
    return f"{start}[{parameters.removeprefix(f'{own}-')}" if is_first else nodeid


def _ids(names: list[str]) -> dict[str, str]:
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


def _message(error: BaseException) -> str:
    """Why a test failed, without the test's own source."""
    plain = isinstance(error, Error | AssertionError | pytest.fail.Exception)
    text = str(error) if plain and str(error) else f"{type(error).__name__}: {error}"
    if len(text) > MAX_MESSAGE:
        text = f"{text[:MAX_MESSAGE]}\n[{len(text) - MAX_MESSAGE:,} more characters]"
    parts = [text, *getattr(error, "__notes__", ())]
    if isinstance(error, Error) and (printed := error.stdout + error.stderr):
        more = "\n[...]" if len(printed) > MAX_PRINTED else ""
        parts.append(f"\nIt had printed:\n{printed[:MAX_PRINTED].decode(errors='replace')}{more}")
    return "\n".join(parts)
