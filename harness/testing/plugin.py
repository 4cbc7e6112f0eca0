"""The pytest plugin: the fixtures `program` and `submission`, the `asm` marker, and its options.

pytest imports this at every start, so it imports the rest of the harness only when that is used.
"""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.errors import Error

if TYPE_CHECKING:
    from harness.debugger.calls import RecordedCall
    from harness.testing.program import Program

PACKAGE = Path(__file__).parents[1]
KEPT_PROGRAMS = 16  # loaded, for the tests that come next

#: The marker's options that can change without loading the program again.
_CALL_OPTIONS = ("strict", "timeout", "instructions", "max_output", "abi", "require_global")
_FOLDER_OPTIONS = ("read", "write", "include")
_LOAD_OPTIONS = (*_FOLDER_OPTIONS, "cwd", "sysroot", "seed", "memory", "disk", "defines", "cflags")
_LOADED: pytest.StashKey[dict[str, Program]] = pytest.StashKey()
_TO_DEBUG: pytest.StashKey[RecordedCall] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("harness", "assembly").addoption
    add("--asm-strict", action="store_true", help="make every call and every run a strict one")
    add(
        "--asm-strict-memory",
        action="store_const",
        const="memory",
        dest="asm_strict",
        help="the same, for code with a calling convention of its own",
    )
    add("--asm-require-global", action="store_true", help="call only routines that are global")
    add("--asm-debug", action="store_true", help="open the debugger at a failed test's last call")
    add("--asm-submissions", type=Path, metavar="DIR", help="test each subfolder of DIR in turn")
    add("--asm-csv", type=Path, metavar="FILE", help="write the submissions' results as CSV")
    add("--asm-reports", type=Path, metavar="DIR", help="write a report for each submission")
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
        help="the same for lines alone",
    )
    add("--asm-cov-lcov", type=Path, metavar="FILE", help="also write it as lcov")
    add("--asm-cov-min", type=float, metavar="PERCENT", help="fail if fewer of the lines ran")
    add("--asm-cov-source", type=Path, metavar="DIR", help="report the files here; default: all")
    add("--asm-cov-omit", type=Path, metavar="DIR", help="leave the files here out of the report")


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "asm(*paths, **options): what the `program` fixture loads, as harness.load"
    )
    option = config.option
    config.stash[_LOADED] = {}
    config.add_cleanup(config.stash[_LOADED].clear)
    if option.asm_debug and getattr(option, "numprocesses", None):
        raise pytest.UsageError("--asm-debug needs the terminal, so it cannot be used with -n")
    if option.asm_strict or option.asm_require_global or option.asm_debug or option.asm_submissions:
        _set_defaults(config)
    if not option.asm_submissions and (option.asm_csv or option.asm_reports):
        raise pytest.UsageError("--asm-csv and --asm-reports need --asm-submissions")
    if (
        option.asm_cov
        or option.asm_cov_lcov
        or option.asm_cov_source
        or option.asm_cov_min is not None
    ):
        from harness.testing.plugin_coverage import CoverageRun

        if option.asm_cov_source and not option.asm_cov_source.exists():
            raise pytest.UsageError(
                f"--asm-cov-source {option.asm_cov_source}: there is no such folder"
            )
        _prepare_output("--asm-cov-lcov", option.asm_cov_lcov)
        config.pluginmanager.register(CoverageRun(config))
    if sys.platform == "win32":
        # Unicorn commits its code buffer by handling access violations, which this would print.
        import faulthandler

        faulthandler.disable()


def _set_defaults(config: pytest.Config) -> None:
    """These reach every program that a test loads or runs, and not only the fixture's."""
    from harness.testing.options import defaults

    option, before = config.option, dict(vars(defaults))
    config.add_cleanup(lambda: vars(defaults).update(before))
    defaults.strict, defaults.require_global = option.asm_strict or False, option.asm_require_global
    defaults.debuggable = option.asm_debug
    if not option.asm_submissions:
        return
    from harness.testing.plugin_submissions import ClassRun
    from harness.testing.submissions import Submissions

    try:
        defaults.submissions = submissions = Submissions(option.asm_submissions)
    except OSError as error:
        raise pytest.UsageError(
            f"--asm-submissions {option.asm_submissions}: {error.strerror}"
        ) from None
    config.add_cleanup(submissions.close)
    reports = option.asm_reports and option.asm_reports.resolve()
    submissions.names = [name for name in submissions.names if submissions.root / name != reports]
    if not submissions.names:
        problem = "it has no subfolders, and each submission must be one"
        raise pytest.UsageError(f"--asm-submissions {option.asm_submissions}: {problem}")
    _prepare_output("--asm-csv", option.asm_csv)
    _prepare_output("--asm-reports", option.asm_reports, is_folder=True)
    config.pluginmanager.register(ClassRun(config, submissions, config.stash[_LOADED].clear))


def _prepare_output(option: str, path: Path | None, is_folder: bool = False) -> None:
    """A path that cannot be written is better reported before the tests than after."""
    if path is None:
        return
    try:
        (path if is_folder else path.parent).mkdir(parents=True, exist_ok=True)
        if not is_folder:
            path.open("a").close()
    except OSError as error:
        raise pytest.UsageError(f"{option} {path}: {error.strerror}") from None


def _marker_options(node: pytest.Item) -> dict[str, Any]:
    marker = node.get_closest_marker("asm")
    options = dict(marker.kwargs) if marker else {}
    if unknown := sorted(options.keys() - {*_CALL_OPTIONS, *_LOAD_OPTIONS, "provides"}):
        pytest.fail(f"the asm marker has no option {unknown[0]}", pytrace=False)
    return options


@pytest.fixture(name="submission")
def submission_folder(_asm_folder: Path) -> Path:
    """The folder with the files under test: a submission's, or else the test's own."""
    return _asm_folder


@pytest.fixture
def _asm_folder(request: pytest.FixtureRequest) -> Path:
    """The same under a private name, as a suite may have a `submission` fixture of its own."""
    from harness.testing.api import listed
    from harness.testing.options import defaults

    if defaults.submissions is None or not hasattr(request, "param"):
        return request.path.parent
    try:
        provides = listed(_marker_options(request.node).get("provides", ()))
        return defaults.submissions.folder(request.param, request.path.parent, provides)
    except Error as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


@pytest.fixture(name="program")
def fresh_program(request: pytest.FixtureRequest, _asm_folder: Path) -> Program:
    """The program of the `asm` marker, or else `x.asm` beside `test_x.py`, as just loaded."""
    from harness.programs import BUNDLED
    from harness.testing.api import listed, options_from
    from harness.testing.options import defaults

    marker, options = request.node.get_closest_marker("asm"), _marker_options(request.node)
    folder = _asm_folder
    default = request.path.stem.removeprefix("test_").removesuffix("_test") + ".asm"
    try:
        names = [name for each in (marker and marker.args) or [default] for name in listed(each)]
        paths = [name if name in BUNDLED else str(folder / name) for name in names]
        loading = {name: options[name] for name in _LOAD_OPTIONS if name in options}
        for name in loading.keys() & _FOLDER_OPTIONS:
            loading[name] = [folder / each for each in listed(loading[name])]
        if loading.get("cwd"):
            loading["cwd"] = folder / loading["cwd"]
        if loading.get("sysroot"):
            loading["sysroot"] = request.path.parent / loading["sysroot"]
        program = _loaded(request.config.stash[_LOADED], paths, loading)
        program.restore()
        program.options = options_from({}, **{name: options.get(name) for name in _CALL_OPTIONS})
    except Error as error:
        named = marker or defaults.submissions
        hint = "" if named else '\nName the file with: pytestmark = pytest.mark.asm("FILE")'
        raise pytest.fail.Exception(f"{error}{hint}", pytrace=False) from None
    return program


def _loaded(kept: dict[str, Program], paths: list[Any], options: dict[str, Any]) -> Program:
    from harness.testing.api import load

    key = repr((paths, options))
    kept[key] = kept.pop(key) if key in kept else load(*paths, **options)  # The newest is last.
    if len(kept) > KEPT_PROGRAMS:
        del kept[next(iter(kept))]
    return kept[key]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """When an assertion fails, say whether the last call depended on the junk that we planted."""
    last_calls = {program: program.last_call for program in _programs()}
    try:
        with _fresh_for_each_example(item):
            return (yield)
    except (Exception, pytest.fail.Exception) as failure:
        called = [
            (p, call)
            for p in _programs()
            if (call := p.last_call) and call is not last_calls.get(p)
        ]
        for program, call in sorted(called, key=lambda pair: pair[1].number):
            if call.recording:
                item.stash[_TO_DEBUG] = call.recording
            if isinstance(failure, AssertionError):
                with suppress(Error):
                    if note := program.explain_junk():
                        failure.add_note(note)
        raise


def pytest_exception_interact(node: pytest.Item, call: pytest.CallInfo[None]) -> None:
    if _TO_DEBUG in node.stash and call.excinfo:
        try:
            node.stash[_TO_DEBUG].debug(f"{node.nodeid}: {call.excinfo.exconly()}")
        except Error as error:
            node.config.get_terminal_writer().line(f"\n--asm-debug: {error}")


def _programs() -> list[Program]:
    """Every program that is loaded now."""
    module = sys.modules.get("harness.testing.program")
    return list(getattr(module, "loaded", ()))


@contextmanager
def _fresh_for_each_example(item: pytest.Item) -> Iterator[None]:
    """Hypothesis runs many examples in one test: give each the program as the test found it."""
    test: Any = getattr(item, "obj", None)
    program = getattr(item, "funcargs", {}).get("program")
    if not hasattr(test, "hypothesis") or not any(program is each for each in _programs()):
        yield
        return
    from hypothesis import HealthCheck, settings

    assert program is not None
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
    if item.config.option.asm_submissions:  # A method runs once for each, on a new instance.
        quiet.append(HealthCheck.differing_executors)
    owner._hypothesis_internal_use_settings = settings(
        old, suppress_health_check=quiet, deadline=None
    )
    test.hypothesis.inner_test = example
    try:
        yield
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
