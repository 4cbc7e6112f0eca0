"""The two ways in from Python."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from harness.linux.settings import VIRTUAL_ENVIRONMENT
from harness.machine.memory import DEFAULT_LIMIT
from harness.programs import Name, open_image, settings_for

if TYPE_CHECKING:
    from harness.testing.program import Program
    from harness.testing.rules import Strictness
    from harness.testing.session import Session


def _listed(names: Name | Sequence[Name]) -> list[Name]:
    """One name is not a list of letters: `write="/tmp/out"` must not begin with "/"."""
    return [names] if isinstance(names, str | os.PathLike) else list(names)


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

    names = [name for each in paths for name in _listed(each)]
    read, write = _listed(read), _listed(write)
    image = open_image(names, library=True, readable=[*read, *write])
    settings = settings_for(image, (), VIRTUAL_ENVIRONMENT, read, write, memory)
    return Program(image, settings, strict, timeout or Program.DEFAULT_TIMEOUT, seed)


def start(
    program: Name | Sequence[Name] = "baremetal",
    args: Name | Sequence[Name] = (),
    *,
    size: tuple[int, int] = (80, 24),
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

    read, write = _listed(read), _listed(write)
    image = open_image(program, readable=[*read, *write])
    environment = VIRTUAL_ENVIRONMENT | dict(env or {})
    settings = settings_for(
        image, [os.fspath(each) for each in _listed(args)], environment, read, write, memory
    )
    return Session(image, settings, size, strict, timeout)
