"""The entry points of the Python API: `load`, `start` and `run`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

from harness.build.options import Defines, build_options
from harness.errors import UsageError
from harness.linux.settings import DEFAULT_DISK, VIRTUAL_ENVIRONMENT, Settings
from harness.machine.memory import DEFAULT_LIMIT
from harness.programs import DEFAULT_SIZE, Name, open_image, settings_for
from harness.testing.options import Options, defaults

if TYPE_CHECKING:
    from typing import Unpack

    from harness.binary.elf import Image
    from harness.observe.strict.rules import Strictness
    from harness.testing.piped import Outcome
    from harness.testing.program import Program
    from harness.testing.session import Session

Names = Name | Sequence[Name]


class CommonOptions(TypedDict, total=False):
    """The options that `load`, `run` and `start` all take."""

    strict: Strictness
    timeout: float | None  # in seconds
    instructions: int | None  # a limit that does not depend on the machine's speed
    max_output: int  # in bytes
    memory: int  # in bytes
    disk: int  # how many bytes its files may grow by
    read: Names  # folders that the program may use
    write: Names
    cwd: Name | None  # its own folder, in place of the current one
    include: Names  # folders to search for includes
    defines: Defines
    cflags: str | Sequence[str]
    sysroot: Name | None  # holds the libraries of a dynamically linked executable


#: Those of the common options that a single call can change.
PER_CALL_OPTIONS = ("strict", "timeout", "instructions", "max_output")
_DEFAULT_LIMITS = {"memory": DEFAULT_LIMIT, "disk": DEFAULT_DISK}


def listed(names: Names) -> list[Name]:
    """A list of paths, from one path or several. A single str is one path, not its characters."""
    is_several = isinstance(names, Iterable) and not isinstance(names, str | bytes)
    paths: list[Any] = list(names) if is_several else [names]  # type: ignore[arg-type]
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"{path!r} is neither a str nor a path")
    return paths


def options_from(given: Mapping[str, Any], **more: Any) -> Options:
    """The per-call options in `given` and `more`. pytest's command line supplies the defaults."""
    chosen = {name: given.get(name) for name in PER_CALL_OPTIONS} | more
    base = Options(
        strict=defaults.strict,
        require_global=defaults.require_global,
        debuggable=defaults.debuggable,
    )
    return base.updated(chosen)


def _build_program(
    program: Names,
    args: Names,
    env: Mapping[str, str] | None,
    given: CommonOptions,
    library: bool = False,
) -> tuple[Image, Settings]:
    """Build or open the program. Returns its image, and the settings of its process.

    With `library`, it needs no entry point, and may have externs that no file defines.
    """
    if unknown := sorted(given.keys() - CommonOptions.__annotations__.keys()):
        raise UsageError(f"there is no option {unknown[0]}")

    # A student's submission gets smaller limits, and is confined to its own folder.
    names, submission_folder = listed(program), None
    if defaults.submissions:
        names, submission_folder = defaults.submissions.locate(names)
    submissions = defaults.submissions if submission_folder else None
    limits = submissions.LIMITS if submissions else _DEFAULT_LIMITS

    memory, disk = given.get("memory", limits["memory"]), given.get("disk", limits["disk"])
    if memory < 1 << 20:
        raise UsageError(f"memory is in bytes, and {memory} bytes are too few for any program")
    read, write = listed(given.get("read", ())), listed(given.get("write", ()))
    cwd = given.get("cwd") or submission_folder
    include = listed(given.get("include", ()))
    if cwd is not None and not os.path.isdir(cwd):
        raise UsageError(f"cannot run in {cwd}: it is not a folder")

    how_to_build = build_options(
        [*include, cwd] if cwd else include,
        given.get("defines", ()),
        given.get("cflags", ()),
        given.get("sysroot"),
        submissions.BUILD_SECONDS if submissions else None,
    )._replace(confined=bool(cwd))
    build = partial(open_image, names, how_to_build, library=library, readable=[*read, *write])
    image = submissions.build_once(repr(build), build) if submissions else build()

    arguments = [os.fspath(each) for each in listed(args)]
    environment = VIRTUAL_ENVIRONMENT | dict(env or {})
    settings = settings_for(image, arguments, environment, read, write, memory, cwd=cwd, disk=disk)
    return image, settings


def load(
    *paths: Names,
    abi: str = "sysv",
    require_global: bool | None = None,
    seed: int = 0,
    **options: Unpack[CommonOptions],
) -> Program:
    """Load an executable, a bundled game, or source and object files, to call their routines.

    `timeout` (5 s of computing), `instructions` and `max_output` limit each call. `abi` is "sysv"
    or "win64". With `require_global`, only a global routine can be called. `seed` chooses the junk.
    """
    from harness.testing.program import Program

    call_options = options_from(options, abi=abi, require_global=require_global)
    names = [name for each in paths for name in listed(each)]
    image, settings = _build_program(names, args=(), env=None, given=options, library=True)
    return Program(image, settings, call_options, seed)


def start(
    program: Names = "baremetal",
    args: Names = (),
    *,
    size: tuple[int, int] = DEFAULT_SIZE,
    env: Mapping[str, str] | None = None,
    **options: Unpack[CommonOptions],
) -> Session:
    """Start a program on an emulated terminal, with a virtual clock.

    `env` adds to its environment. `timeout` is the seconds of computing that one frame may take
    (30). `instructions` and `max_output` limit each `step`.
    """
    from harness.testing.session import Session

    run_options = options_from(options)
    image, settings = _build_program(program, args, env, options)
    return Session(image, settings, size, run_options)


def run(
    program: Names,
    args: Names = (),
    *,
    stdin: bytes | str = b"",
    env: Mapping[str, str] | None = None,
    **options: Unpack[CommonOptions],
) -> Outcome:
    """Run a program to its end, with pipes for its streams and a virtual clock.

    `timeout` is the seconds that all of it may take (30). Raises `Crash` if it crashes.
    """
    from harness.testing.piped import run_piped

    run_options = options_from(options)
    image, settings = _build_program(program, args, env, options)
    return run_piped(image, settings, stdin, run_options)
