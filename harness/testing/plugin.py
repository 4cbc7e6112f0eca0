"""The pytest plugin: the `program` fixture, the `asm` marker and `--asm-cov`."""

from __future__ import annotations

import sys
from collections.abc import Generator
from functools import cache, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.errors import Error

if TYPE_CHECKING:
    from harness.observe.coverage_report import Files
    from harness.testing.program import Program

PACKAGE = Path(__file__).parents[1]
MEASURED: pytest.StashKey[Files] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("harness", "assembly").addoption
    add("--asm-strict", action="store_true", help="make every call of `program` a strict one")
    add(
        "--asm-strict-memory",
        action="store_const",
        const="memory",
        dest="asm_strict",
        help="the same, for code with a calling convention of its own",
    )
    add(
        "--asm-cov",
        action="store_const",
        const="branches",
        help="report which lines and branches of the assembly ran",
    )
    add(
        "--asm-cov-lines",
        action="store_const",
        const="lines",
        dest="asm_cov",
        help="the same for lines alone, which costs no time",
    )
    add("--asm-cov-lcov", type=Path, metavar="FILE", help="also write it as lcov")
    add("--asm-cov-min", type=float, metavar="PERCENT", help="fail if fewer of the lines ran")
    add("--asm-cov-source", type=Path, metavar="DIR", help="report the files here; default: all")


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "asm(*paths, **options): what the `program` fixture loads, as harness.load"
    )
    option = config.option
    files_named = option.asm_cov_lcov or option.asm_cov_source
    if option.asm_cov or files_named or option.asm_cov_min is not None:
        from harness.observe import coverage

        _prepare_paths(option.asm_cov_source, option.asm_cov_lcov)
        outer, coverage.active = coverage.active, coverage.Coverage(option.asm_cov != "lines")
        config.add_cleanup(lambda: setattr(coverage, "active", outer))
        config.stash[MEASURED] = {}
    config.add_cleanup(_loaded.cache_clear)
    if sys.platform == "win32":
        # Unicorn commits its code buffer by handling access violations, which this would print.
        import faulthandler

        faulthandler.disable()


def _prepare_paths(source: Path | None, lcov: Path | None) -> None:
    """A slip in either is better told before the tests than after."""
    if source and not source.exists():
        raise pytest.UsageError(f"--asm-cov-source {source}: there is no such folder")
    if lcov:
        try:
            lcov.parent.mkdir(parents=True, exist_ok=True)
            lcov.open("a").close()
        except OSError as error:
            raise pytest.UsageError(f"--asm-cov-lcov {lcov}: {error.strerror}") from None


@cache
def _loaded(paths: tuple[str, ...], options: tuple[tuple[str, Any], ...]) -> Program:
    from harness.testing.api import load

    return load(*paths, **dict(options))


@pytest.fixture(name="program")
def fresh_program(request: pytest.FixtureRequest) -> Program:
    """The program of the `asm` marker, or else `x.asm` beside `test_x.py`, as just loaded."""
    from harness.programs import BUNDLED
    from harness.testing.api import listed

    marker = request.node.get_closest_marker("asm")
    default = request.path.stem.removeprefix("test_").removesuffix("_test") + ".asm"
    names = [name for each in (marker and marker.args) or [default] for name in listed(each)]
    options = dict(marker.kwargs) if marker else {}
    strict = options.pop("strict", request.config.option.asm_strict)
    timeout = options.pop("timeout", None)
    paths = tuple(name if name in BUNDLED else str(request.path.parent / name) for name in names)
    for key in options.keys() & {"read", "write"}:
        options[key] = tuple(request.path.parent / folder for folder in listed(options[key]))
    if unknown := sorted(options.keys() - {"seed", "read", "write", "memory"}):
        pytest.fail(f"the asm marker has no option {unknown[0]}", pytrace=False)
    frozen = tuple(sorted(options.items()))
    try:
        program = _loaded(paths, frozen)
    except Error as error:
        hint = "" if marker else '\nName the file with: pytestmark = pytest.mark.asm("FILE")'
        raise pytest.fail.Exception(f"{error}{hint}", pytrace=False) from None
    program.restore()
    program.strict, program.timeout = strict, timeout or program.DEFAULT_TIMEOUT
    return program


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Hypothesis runs many examples in one test: give each the program as the test found it."""
    test: Any = getattr(item, "obj", None)
    program = getattr(item, "funcargs", {}).get("program")
    if program is None or not hasattr(test, "hypothesis"):
        return (yield)
    from harness.testing.program import Program

    if not isinstance(program, Program):
        return (yield)
    from hypothesis import HealthCheck, settings

    inner, saved = test.hypothesis.inner_test, program.snapshot()

    @wraps(inner)
    def example(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        program.restore(saved)
        return inner(*arguments, **keywords)

    # So its warning about fixtures that are not reset does not apply; nor does its deadline,
    # which a first call, with its translation, would trip.
    owner = getattr(test, "__func__", test)
    old = owner._hypothesis_internal_use_settings
    quiet = [*old.suppress_health_check, HealthCheck.function_scoped_fixture]
    owner._hypothesis_internal_use_settings = settings(
        old, suppress_health_check=quiet, deadline=None
    )
    test.hypothesis.inner_test = example
    try:
        return (yield)
    finally:
        test.hypothesis.inner_test = inner


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    """The harness's errors say it all, so a failure shows none of its code."""
    failure = call.excinfo
    if failure and failure.errisinstance(Error) and not item.config.option.fulltrace:
        kept = failure.tb
        while following := kept.tb_next:
            if Path(following.tb_frame.f_code.co_filename).is_relative_to(PACKAGE):
                kept.tb_next = following.tb_next
            else:
                kept = following


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """Under pytest-xdist, take in what a worker measured."""
    if MEASURED in node.config.stash:
        from harness.observe.coverage_report import merge

        merge(node.config.stash[MEASURED], getattr(node, "workeroutput", {}).get("asm_cov", {}))


def pytest_sessionfinish(session: pytest.Session) -> None:
    config, option = session.config, session.config.option
    if MEASURED not in config.stash:
        return
    from harness.observe import coverage, coverage_report

    files = config.stash[MEASURED]
    assert coverage.active is not None
    coverage_report.merge(files, coverage_report.collect(coverage.active))
    if hasattr(config, "workeroutput"):
        config.workeroutput["asm_cov"] = files
        return
    if option.asm_cov_source:
        for path in [
            p for p in files if not Path(p).is_relative_to(option.asm_cov_source.resolve())
        ]:
            del files[path]
    if option.asm_cov_lcov:
        option.asm_cov_lcov.write_text(coverage_report.lcov(files), encoding="utf-8")
    if coverage_report.line_percentage(files) < (option.asm_cov_min or 0):
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if MEASURED not in config.stash:
        return
    from harness.observe.coverage_report import line_percentage, table

    files, minimum = config.stash[MEASURED], config.option.asm_cov_min or 0
    terminalreporter.section("assembly coverage")
    none = ["nothing ran that has source lines; assemble with -g -F dwarf"]
    for line in table(files) if files else none:
        terminalreporter.line(line)
    if (reached := line_percentage(files)) < minimum:
        terminalreporter.line(
            f"{reached:.1f}% of lines is below --asm-cov-min={minimum:g}", red=True
        )
