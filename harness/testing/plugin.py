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
    from harness.testing.submissions import Submissions
PACKAGE = Path(__file__).parents[1]
KEPT_PROGRAMS = 16  # This many of the most recently used programs stay loaded for later tests.

#: The marker's options that can change without loading the program again.
_CALL_OPTIONS = ("strict", "timeout", "instructions", "max_output", "abi", "require_global")
_FOLDER_OPTIONS = ("read", "write", "include")
_LOAD_OPTIONS = (*_FOLDER_OPTIONS, "cwd", "sysroot", "seed", "memory", "disk", "defines", "cflags")

_LOADED: pytest.StashKey[dict[str, Program]] = pytest.StashKey()  # those programs
_TO_DEBUG: pytest.StashKey[RecordedCall] = pytest.StashKey()  # a failed test's last call


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("harness", "assembly").addoption
    add("--asm-strict", action="store_true", help="make every call and every run a strict one")
    add(
        "--asm-strict-memory",
        action="store_const",
        const="memory",
        dest="asm_strict",
        help="like --asm-strict, but check only memory accesses, and not the calling convention",
    )
    add("--asm-require-global", action="store_true", help="call only routines that are global")
    add("--asm-debug", action="store_true", help="open the debugger at a failed test's last call")
    add("--asm-submissions", type=Path, metavar="DIR", help="test each submission in DIR")
    add("--asm-only", action="append", metavar="NAME", help="test only this submission")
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
        help="like --asm-cov, but without branches",
    )
    add("--asm-cov-lcov", type=Path, metavar="FILE", help="also write the coverage as lcov")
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
    if not option.asm_submissions and (option.asm_csv or option.asm_reports or option.asm_only):
        raise pytest.UsageError("--asm-csv, --asm-reports and --asm-only need --asm-submissions")
    coverage_paths = option.asm_cov_lcov, option.asm_cov_source, option.asm_cov_omit
    if option.asm_cov or any(coverage_paths) or option.asm_cov_min is not None:
        _start_coverage(config)
    if sys.platform == "win32":
        # Unicorn commits its code buffer by handling access violations, which this would print.
        import faulthandler

        faulthandler.disable()


def _start_coverage(config: pytest.Config) -> None:
    from harness.testing.plugin_coverage import CoverageRun

    option = config.option
    folders = {"--asm-cov-source": option.asm_cov_source, "--asm-cov-omit": option.asm_cov_omit}
    for name, folder in folders.items():
        if folder and not folder.exists():
            raise pytest.UsageError(f"{name} {folder}: there is no such folder")
    _prepare_output("--asm-cov-lcov", option.asm_cov_lcov)
    config.pluginmanager.register(CoverageRun(config))


def _set_defaults(config: pytest.Config) -> None:
    """Apply the command line to every program that a test loads or runs, not only the fixture's."""
    from harness.testing.options import defaults

    option, before = config.option, dict(vars(defaults))
    config.add_cleanup(lambda: vars(defaults).update(before))
    defaults.strict = option.asm_strict or False
    defaults.require_global = option.asm_require_global
    defaults.debuggable = option.asm_debug
    if option.asm_submissions:
        defaults.submissions = _start_grading(config)


def _start_grading(config: pytest.Config) -> Submissions:
    from harness.testing.plugin_submissions import ClassRun
    from harness.testing.submissions import Submissions

    option = config.option
    given = f"--asm-submissions {option.asm_submissions}"
    try:
        submissions = Submissions(option.asm_submissions)
    except OSError as error:
        raise pytest.UsageError(f"{given}: {error.strerror}") from None
    config.add_cleanup(submissions.close)
    # The results may be written among the submissions, but are not part of them.
    outputs = [path.resolve() for path in (option.asm_reports, option.asm_csv) if path]
    for names in (submissions.names, submissions.ignored):
        names[:] = [name for name in names if submissions.root / name not in outputs]
    if not submissions.names:
        raise pytest.UsageError(
            f"{given}: it holds no submissions. Each must be a subfolder, a source file, a zip or "
            "tar archive, or files named as Canvas or Blackboard exports them"
        )
    if option.asm_only:
        _keep_only(option.asm_only, submissions)
    _prepare_output("--asm-csv", option.asm_csv)
    _prepare_output("--asm-reports", option.asm_reports, is_folder=True)
    config.pluginmanager.register(ClassRun(config, submissions, unload=config.stash[_LOADED].clear))
    return submissions


def _keep_only(names: list[str], submissions: Submissions) -> None:
    from difflib import get_close_matches

    for name in names:
        if name not in submissions.names:
            # An export's names are long, so a part of one is a likely mistake.
            close = [each for each in submissions.names if name.casefold() in each.casefold()]
            close = close or get_close_matches(name, submissions.names)
            advice = f"; did you mean {' or '.join(map(repr, close[:3]))}?" if close else ""
            raise pytest.UsageError(f"--asm-only {name}: no submission has that name{advice}")
    submissions.names = [name for name in submissions.names if name in names]
    submissions.ignored = []


def _prepare_output(option: str, path: Path | None, is_folder: bool = False) -> None:
    """Create an output file or folder now, so that a bad path is reported before the tests run."""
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
    """The same folder under a private name, as a suite may define its own `submission` fixture."""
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
    default_name = request.path.stem.removeprefix("test_").removesuffix("_test") + ".asm"
    given_names = marker.args if marker and marker.args else [default_name]
    try:
        names = [name for each in given_names for name in listed(each)]
        paths = [name if name in BUNDLED else str(_asm_folder / name) for name in names]
        load_options = _load_options(options, _asm_folder, request.path.parent)
        program = _load_or_reuse(request.config.stash[_LOADED], paths, load_options)
        program.restore()
        program.options = options_from({}, **{name: options.get(name) for name in _CALL_OPTIONS})
    except Error as error:
        message = str(error)
        if not marker and not defaults.submissions and not (_asm_folder / default_name).exists():
            message += '\nName the file with: pytestmark = pytest.mark.asm("FILE")'
        raise pytest.fail.Exception(message, pytrace=False) from None
    return program


def _load_options(marker: dict[str, Any], folder: Path, test_folder: Path) -> dict[str, Any]:
    """The marker's options for `harness.load`. `folder` has the files under test."""
    from harness.testing.api import listed

    options = {name: marker[name] for name in _LOAD_OPTIONS if name in marker}
    for name in options.keys() & _FOLDER_OPTIONS:
        options[name] = [folder / each for each in listed(options[name])]
    if options.get("cwd"):
        options["cwd"] = folder / options["cwd"]
    if options.get("sysroot"):
        options["sysroot"] = test_folder / options["sysroot"]
    return options


def _load_or_reuse(kept: dict[str, Program], paths: list[Any], options: dict[str, Any]) -> Program:
    """`kept` is a cache, in order from the least recently used program to the most."""
    from harness.testing.api import load

    key = repr((paths, options))
    program = kept.pop(key) if key in kept else load(*paths, **options)
    kept[key] = program
    if len(kept) > KEPT_PROGRAMS:
        del kept[next(iter(kept))]
    return program


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """When a test fails, say whether its last call depended on junk, and keep it for debugging."""
    calls_before = {program: program.last_call for program in _programs()}
    try:
        with _fresh_for_each_example(item):
            return (yield)
    except (Exception, pytest.fail.Exception) as failure:
        # The last call of each program that this test has called.
        last_calls = {}
        for program in _programs():
            call = program.last_call
            if call and call is not calls_before.get(program):
                last_calls[call] = program
        for call in sorted(last_calls, key=lambda call: call.number):
            if call.recording:
                item.stash[_TO_DEBUG] = call.recording
            if isinstance(failure, AssertionError):
                with suppress(Error):
                    if note := last_calls[call].explain_junk():
                        failure.add_note(note)
        raise


def pytest_exception_interact(node: pytest.Item, call: pytest.CallInfo[None]) -> None:
    """Under `--asm-debug`, open the debugger on the last call of a test that has failed."""
    if _TO_DEBUG in node.stash and call.excinfo:
        try:
            node.stash[_TO_DEBUG].debug(f"{node.nodeid}: {call.excinfo.exconly()}")
        except Error as error:
            node.config.get_terminal_writer().line(f"\n--asm-debug: {error}")


def _programs() -> list[Program]:
    """Every program that is loaded now. If its module has not been imported, there is none."""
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

    # Hypothesis's warning about fixtures that are not reset no longer applies. Its deadline is
    # turned off too, since the first call of a routine is slow while its code is translated.
    function = getattr(test, "__func__", test)
    old = function._hypothesis_internal_use_settings
    suppressed = [*old.suppress_health_check, HealthCheck.function_scoped_fixture]
    if item.config.option.asm_submissions:
        # A test method runs once for each submission, each time on a new instance.
        suppressed.append(HealthCheck.differing_executors)
    function._hypothesis_internal_use_settings = settings(
        old, suppress_health_check=suppressed, deadline=None
    )
    test.hypothesis.inner_test = example
    try:
        yield
    finally:
        test.hypothesis.inner_test = inner


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    """Remove the harness's own frames from the traceback of its errors. The message says it all."""
    failure = call.excinfo
    if failure and failure.errisinstance(Error) and not item.config.option.fulltrace:
        last_kept = failure.tb
        while following := last_kept.tb_next:
            if Path(following.tb_frame.f_code.co_filename).is_relative_to(PACKAGE):
                last_kept.tb_next = following.tb_next
            else:
                last_kept = following
