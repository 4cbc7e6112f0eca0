"""The ways in from Python."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from harness.errors import UsageError
from harness.linux.settings import VIRTUAL_ENVIRONMENT, Settings
from harness.machine.memory import DEFAULT_LIMIT
from harness.programs import DEFAULT_SIZE, Name, open_image, settings_for

if TYPE_CHECKING:
    from harness.binary.elf import Image
    from harness.observe.strict.rules import Strictness
    from harness.testing.piped import Outcome
    from harness.testing.program import Program
    from harness.testing.session import Session


def listed(names: Name | Sequence[Name]) -> list[Name]:
    """One name is not a list of letters: `write="/tmp/out"` must not begin with "/"."""
    several = isinstance(names, Iterable) and not isinstance(names, str | bytes)
    found: list[Any] = list(names) if several else [names]  # type: ignore[arg-type]
    for name in found:
        if not isinstance(name, str | os.PathLike):
            raise UsageError(f"{name!r} is neither a str nor a path")
    return found


def _prepared(
    program: Name | Sequence[Name],
    args: Name | Sequence[Name],
    env: Mapping[str, str] | None,
    read: Name | Sequence[Name],
    write: Name | Sequence[Name],
    memory: int,
    library: bool = False,
) -> tuple[Image, Settings]:
    if memory < 1 << 20:
        raise UsageError(f"memory is in bytes, and no program runs in {memory}")
    read, write = listed(read), listed(write)
    image = open_image(listed(program), library=library, readable=[*read, *write])
    arguments = [os.fspath(each) for each in listed(args)]
    environment = VIRTUAL_ENVIRONMENT | dict(env or {})
    return image, settings_for(image, arguments, environment, read, write, memory)


def load(
    *paths: Name | Sequence[Name],
    strict: Strictness = False,
    timeout: float | None = None,
    seed: int = 0,
    read: Name | Sequence[Name] = (),
    write: Name | Sequence[Name] = (),
    memory: int = DEFAULT_LIMIT,
) -> Program:
    """Load an executable, a bundled game, or .asm and .o files, to call their routines.

    `timeout` is the seconds of computing after which a call is given up (5), and `seed` chooses the
    junk in unused registers. `read` and `write` are folders that it may use.
    """
    from harness.testing.program import Program

    names = [name for each in paths for name in listed(each)]
    image, settings = _prepared(names, (), None, read, write, memory, library=True)
    return Program(image, settings, strict, timeout or Program.DEFAULT_TIMEOUT, seed)


def start(
    program: Name | Sequence[Name] = "baremetal",
    args: Name | Sequence[Name] = (),
    *,
    size: tuple[int, int] = DEFAULT_SIZE,
    env: Mapping[str, str] | None = None,
    strict: Strictness = False,
    timeout: float = 30,
    read: Name | Sequence[Name] = (),
    write: Name | Sequence[Name] = (),
    memory: int = DEFAULT_LIMIT,
) -> Session:
    """Start a program on a terminal in memory and a virtual clock.

    `env` adds to its environment. `timeout` is the seconds of computing that one frame may take.
    """
    from harness.testing.session import Session

    return Session(*_prepared(program, args, env, read, write, memory), size, strict, timeout)


def run(
    program: Name | Sequence[Name],
    args: Name | Sequence[Name] = (),
    *,
    stdin: bytes | str = b"",
    env: Mapping[str, str] | None = None,
    strict: Strictness = False,
    timeout: float = 30,
    read: Name | Sequence[Name] = (),
    write: Name | Sequence[Name] = (),
    memory: int = DEFAULT_LIMIT,
) -> Outcome:
    """Run a program to its end, with pipes for its streams and a virtual clock.

    `timeout` is the seconds that all of it may take. Raises `Crash` if it crashes.
    """
    from harness.testing.piped import run_piped

    return run_piped(*_prepared(program, args, env, read, write, memory), stdin, strict, timeout)
