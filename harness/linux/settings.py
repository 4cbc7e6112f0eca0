"""What a guest is given, and what it may do."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness.machine.memory import DEFAULT_LIMIT

DEFAULT_DISK = 1 << 30
_INHERITED = ("TERM", "COLORTERM", "NO_COLOR", "COLUMNS", "LINES", "LANG", "LANGUAGE")

#: For a virtual terminal, so that a run does not depend on the terminal that starts it.
VIRTUAL_ENVIRONMENT = {"TERM": "xterm-256color", "LANG": "C.UTF-8"}

Name = str | os.PathLike[str]


class Settings(NamedTuple):
    """The arguments, environment, sandbox and limits of one process."""

    arguments: Sequence[str] = ()  # those after the program's name
    environment: Mapping[str, str] = VIRTUAL_ENVIRONMENT
    readable: Sequence[Name] = ()  # folders, besides the current one
    writable: Sequence[Name] = ()  # folders
    #: Files that it may write. For `a.level`, that includes `a.level.tmp` and the like beside it.
    own_files: Sequence[Name] = ()
    memory: int = DEFAULT_LIMIT  # the bytes that it may map
    #: It may also write the files in its first folder whose names match this, such as `*.level*`.
    own_pattern: str | None = None
    cwd: Name | None = None  # the guest's current folder, in place of the host's
    disk: int = DEFAULT_DISK  # the bytes that it may add to the host's files


def host_environment() -> dict[str, str]:
    """The host's variables for the terminal and the locale. The others may hold secrets."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED or name.startswith("LC_")
    }
    if os.name == "nt":  # A Windows console does not set TERM.
        return {"TERM": VIRTUAL_ENVIRONMENT["TERM"]} | kept
    return kept
