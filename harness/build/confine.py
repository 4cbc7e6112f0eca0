"""Keeps the assembler from reading outside some folders, by Linux's Landlock.

Macros can disguise an `incbin` past any reading of the source, so only the OS can stop them all.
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

SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/nix", "/snap", "/etc/ld.so.cache", os.devnull)
BESIDE_BIN = ("lib", "lib64", "libexec", "usr", "x86_64-pc-linux-gnu", "x86_64-conda-linux-gnu")
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # on every CPU
EXECUTE_FILE, READ_FILE = 1, 4
_PATH_BENEATH, _NO_NEW_PRIVILEGES = 1, 38


def installation(program: str) -> list[Path]:
    """What a program needs to start: itself, and libraries or a payload beside its `bin`."""
    copies = {Path(program).absolute(), Path(program).resolve()}
    beside = [copy.parent.parent / name for copy in copies for name in BESIDE_BIN]
    beside += [copy.parent / "lib" for copy in copies]  # zig's
    return [*copies, *beside, *map(Path, SYSTEM)]


def can_confine() -> bool:
    """False on other systems than Linux, and on a kernel before 5.13 or without Landlock."""
    if sys.platform != "linux":
        return False
    long = ctypes.c_long
    return bool(ctypes.CDLL(None).syscall(long(_CREATE_RULESET), None, long(0), long(1)) > 0)


def confined(readable: Iterable[Path], work: Callable[[], T]) -> T:
    """Landlock binds a thread and its children for good, so the work gets a thread of its own."""
    with ThreadPoolExecutor(1, initializer=restrict, initargs=(readable, READ_FILE)) as thread:
        return thread.submit(work).result()


def restrict(allowed: Iterable[Path], right: int) -> None:
    """From now on, this thread and its children have this right only under these paths."""
    if sys.platform != "linux" or not can_confine():
        return
    libc, long = ctypes.CDLL(None), ctypes.c_long
    rules = libc.syscall(long(_CREATE_RULESET), struct.pack("=Q", right), long(8), long(0))
    for path in filter(os.path.exists, allowed):
        handle = os.open(path, os.O_PATH)
        rule = struct.pack("=Qi", right, handle)
        libc.syscall(long(_ADD_RULE), long(rules), long(_PATH_BENEATH), rule, long(0))
        os.close(handle)
    libc.prctl(_NO_NEW_PRIVILEGES, long(1), long(0), long(0), long(0))
    libc.syscall(long(_RESTRICT_SELF), long(rules), long(0))
    os.close(rules)
