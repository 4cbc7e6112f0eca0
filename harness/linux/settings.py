"""What a guest is given, and what it may do."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.machine.memory import DEFAULT_LIMIT

DEFAULT_DISK = 1 << 30
_INHERITED = ("TERM", "COLORTERM", "NO_COLOR", "COLUMNS", "LINES", "LANG", "LANGUAGE")

#: For a virtual terminal, so that a run does not depend on the terminal that starts it.
VIRTUAL_ENVIRONMENT = {"TERM": "xterm-256color", "LANG": "C.UTF-8"}


class Settings(NamedTuple):
    arguments: Sequence[str] = ()  # after the program's name
    environment: Mapping[str, str] = VIRTUAL_ENVIRONMENT
    readable: Sequence[Path] = ()  # folders, besides the current one
    writable: Sequence[Path] = ()  # folders
    own_files: Sequence[Path] = ()  # writable, with the names beside them that begin the same
    memory: int = DEFAULT_LIMIT
    own_pattern: str | None = None  # names in the current folder that are writable, as `*.level*`
    cwd: Path | None = None  # the guest's current folder, in place of the host's
    disk: int = DEFAULT_DISK  # the bytes that it may add to the host's files


def host_environment() -> dict[str, str]:
    """Only the terminal's and the locale's variables: the rest may hold secrets."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED or name.startswith("LC_")
    }
    return {"TERM": VIRTUAL_ENVIRONMENT["TERM"]} | kept if os.name == "nt" else kept
