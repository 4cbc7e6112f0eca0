"""Uses Linux's Landlock to keep an assembler from reading outside some folders.

The harness checks the directives in a source that read files, but macros can build such a directive
from pieces. See `disguises` for what is done about that where Landlock is missing.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

#: The folders of an installation that hold programs and their libraries. The others, such as
#: /usr/src and /usr/share, may hold a user's own files, and no assembler needs them.
_PROGRAM_FOLDERS = (
    "bin",
    "lib",
    "lib64",
    "libexec",
    "x86_64-pc-linux-gnu",
    "x86_64-conda-linux-gnu",
)
_SYSTEM_PATHS = ("/nix/store", "/snap", "/etc/ld.so.cache", os.devnull)

# Landlock's system calls, which have these numbers on every CPU, and its constants.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_CREATE_RULESET_VERSION = 1
_RULE_PATH_BENEATH = 1
EXECUTE_FILE, READ_FILE = 1, 4
_PR_SET_NO_NEW_PRIVS = 38


def needed_to_start(program: str) -> list[Path]:
    """What a tool must be able to read in order to run: itself, its helpers and its libraries."""
    locations = {Path(program).absolute(), Path(program).resolve()}
    prefixes = {Path("/"), Path("/usr")}
    for location in locations:
        prefix = location.parent.parent
        prefixes |= {
            prefix,
            prefix / "usr",
        }  # `make` unpacks the tools that it fetches in the latter.
    folders = [prefix / name for prefix in prefixes for name in _PROGRAM_FOLDERS]
    zig_folders = [location.parent / "lib" for location in locations]
    return [*locations, *folders, *zig_folders, *map(Path, _SYSTEM_PATHS)]


def _syscall(number: int, *arguments: int | bytes | None) -> int:
    """Each number is passed as a C `long`, since ctypes would pass an `int`."""
    words = [
        ctypes.c_long(each) if isinstance(each, int) else each for each in (number, *arguments)
    ]
    return int(ctypes.CDLL(None).syscall(*words))


def can_confine() -> bool:
    """False on other systems than Linux, and on a kernel before 5.13 or without Landlock."""
    if sys.platform != "linux":
        return False
    return _syscall(_CREATE_RULESET, None, 0, _CREATE_RULESET_VERSION) > 0


def confined(readable: Iterable[Path], work: Callable[[], T]) -> T:
    """Do some work that can read only these paths, as can any process that it starts.

    Landlock's rules cannot be lifted from a thread, so the work gets a thread of its own.
    """
    with ThreadPoolExecutor(1, initializer=restrict, initargs=(readable, READ_FILE)) as thread:
        return thread.submit(work).result()


def restrict(allowed: Iterable[Path], right: int) -> None:
    """From now on, this thread and its children have this right only under these paths."""
    if sys.platform != "linux" or not can_confine():
        return
    attributes = struct.pack("=Q", right)
    ruleset = _syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    for path in filter(os.path.exists, allowed):
        descriptor = os.open(path, os.O_PATH)
        _syscall(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, struct.pack("=Qi", right, descriptor), 0)
        os.close(descriptor)
    # Landlock requires this of a process without privileges.
    ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_long, (1, 0, 0, 0)))
    _syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
