"""The part of the pytest plugin that `--asm-cov` switches on."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

from harness.observe import coverage, coverage_report


class CoverageRun:
    """The pytest hooks that measure the assembly's coverage, and report it at the end."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._option = config, config.option
        self._files: coverage_report.Files = {}
        self._coverage = coverage.Coverage(branches=self._option.asm_cov != "lines")
        outer = coverage.active  # in case this pytest runs inside another
        coverage.active = self._coverage
        config.add_cleanup(lambda: setattr(coverage, "active", outer))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Under pytest-xdist, take in what a worker measured."""
        coverage_report.merge(self._files, getattr(node, "workeroutput", {}).get("asm_cov", {}))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        files, option = self._files, self._option
        coverage_report.merge(files, coverage_report.collect(self._coverage))
        if hasattr(self._config, "workeroutput"):  # An xdist worker only passes its results on.
            self._config.workeroutput["asm_cov"] = files
            return
        if option.asm_cov_source:
            source = option.asm_cov_source.resolve()
            for path in [path for path in files if not Path(path).is_relative_to(source)]:
                del files[path]
        if option.asm_cov_omit:
            omitted = option.asm_cov_omit.resolve()
            for path in [path for path in files if Path(path).is_relative_to(omitted)]:
                del files[path]
        if option.asm_cov_lcov:
            option.asm_cov_lcov.write_text(coverage_report.lcov(files), encoding="utf-8")
        if coverage_report.line_percentage(files) < (option.asm_cov_min or 0):
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        files, minimum = self._files, self._option.asm_cov_min or 0
        terminalreporter.section("assembly coverage")
        if files:
            for line in coverage_report.table(files):
                terminalreporter.line(line)
        else:
            terminalreporter.line("nothing ran that has source lines; assemble with -g -F dwarf")
        if (reached := coverage_report.line_percentage(files)) < minimum:
            terminalreporter.line(
                f"{reached:.1f}% of lines is below --asm-cov-min={minimum:g}", red=True
            )
