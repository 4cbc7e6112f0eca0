"""The ways in from Python."""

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


class Common(TypedDict, total=False):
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
LIMITS = ("strict", "timeout", "instructions", "max_output")
_DEFAULT_SIZES = {"memory": DEFAULT_LIMIT, "disk": DEFAULT_DISK}


def listed(names: Names) -> list[Name]:
    """One name is not a list of letters: `write="/tmp/out"` must not begin with "/"."""
    several = isinstance(names, Iterable) and not isinstance(names, str | bytes)
    found: list[Any] = list(names) if several else [names]  # type: ignore[arg-type]
    for name in found:
        if not isinstance(name, str | os.PathLike):
            raise UsageError(f"{name!r} is neither a str nor a path")
    return found


def options_from(given: Mapping[str, Any], **more: Any) -> Options:
    """The limits and checks among the options, on top of pytest's command line."""
    chosen = {name: given.get(name) for name in LIMITS} | more
    base = Options(
        defaults.strict, require_global=defaults.require_global, debuggable=defaults.debuggable
    )
    return base.updated(chosen)


def _prepared(
    program: Names, args: Names, env: Mapping[str, str] | None, given: Common, library: bool = False
) -> tuple[Image, Settings]:
    if unknown := sorted(given.keys() - Common.__annotations__.keys()):
        raise UsageError(f"there is no option {unknown[0]}")
    submissions, names = defaults.submissions, listed(program)
    names, home = submissions.locate(names) if submissions else (names, None)
    sizes = submissions.LIMITS if submissions and home else _DEFAULT_SIZES
    memory, disk = given.get("memory", sizes["memory"]), given.get("disk", sizes["disk"])
    if memory < 1 << 20:
        raise UsageError(f"memory is in bytes, and no program runs in {memory}")
    read, write = listed(given.get("read", ())), listed(given.get("write", ()))
    cwd = given.get("cwd") or home
    include = listed(given.get("include", ()))
    if cwd is not None and not os.path.isdir(cwd):
        raise UsageError(f"cannot run in {cwd}: it is not a folder")
    building = build_options(
        [*include, cwd] if cwd else include,
        given.get("defines", ()),
        given.get("cflags", ()),
        given.get("sysroot"),
        submissions.BUILD_SECONDS if submissions and home else None,
    )._replace(confined=bool(cwd))
    build = partial(open_image, names, building, library=library, readable=[*read, *write])
    image = submissions.build_once(repr(build), build) if submissions and home else build()
    arguments = [os.fspath(each) for each in listed(args)]
    environment = VIRTUAL_ENVIRONMENT | dict(env or {})
    return image, settings_for(
        image, arguments, environment, read, write, memory, cwd=cwd, disk=disk
    )


def load(
    *paths: Names,
    abi: str = "sysv",
    require_global: bool | None = None,
    seed: int = 0,
    **options: Unpack[Common],
) -> Program:
    """Load an executable, a bundled game, or source and object files, to call their routines.

    `timeout` (5 s of computing), `instructions` and `max_output` limit each call. `abi` is "sysv"
    or "win64". With `require_global`, only a global routine can be called. `seed` chooses the junk.
    """
    from harness.testing.program import Program

    limits = options_from(options, abi=abi, require_global=require_global)
    names = [name for each in paths for name in listed(each)]
    return Program(*_prepared(names, (), None, options, library=True), limits, seed)


def start(
    program: Names = "baremetal",
    args: Names = (),
    *,
    size: tuple[int, int] = DEFAULT_SIZE,
    env: Mapping[str, str] | None = None,
    **options: Unpack[Common],
) -> Session:
    """Start a program on a terminal in memory and a virtual clock.

    `env` adds to its environment. `timeout` is the seconds of computing that one frame may take
    (30). `instructions` and `max_output` limit each `step`.
    """
    from harness.testing.session import Session

    limits = options_from(options)
    return Session(*_prepared(program, args, env, options), size, limits)


def run(
    program: Names,
    args: Names = (),
    *,
    stdin: bytes | str = b"",
    env: Mapping[str, str] | None = None,
    **options: Unpack[Common],
) -> Outcome:
    """Run a program to its end, with pipes for its streams and a virtual clock.

    `timeout` is the seconds that all of it may take (30). Raises `Crash` if it crashes.
    """
    from harness.testing.piped import run_piped

    limits = options_from(options)
    return run_piped(*_prepared(program, args, env, options), stdin, limits)
