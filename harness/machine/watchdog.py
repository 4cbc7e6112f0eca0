"""Keeps a run interruptible, by Ctrl-C or by a time limit.

A loop with no system call never comes back to Python, so a thread pauses any run that lasts.

ctypes cannot raise an exception through C. It reports one in a hook, Ctrl-C included, as
"unraisable". Those are caught here, to be raised once the run has stopped.
"""

from __future__ import annotations

import _thread
import os
import sys
import time
from typing import Any, Protocol

PERIOD = 0.04  # seconds between the thread's looks


class Running(Protocol):
    """What the watchdog needs of a machine."""

    runs: int
    is_tuning_due: bool

    def pause(self) -> None: ...
    def fail(self, error: BaseException) -> None: ...


running: dict[int, Running] = {}  # by thread
_watching = False
_next_hook = sys.__unraisablehook__


def _watch() -> None:
    seen: set[tuple[int, int]] = set()
    while True:
        time.sleep(PERIOD)
        seen = _pause_lasting(seen)


def _pause_lasting(seen: set[tuple[int, int]]) -> set[tuple[int, int]]:
    """Pause the runs that were `seen` at the last look too. Returns those that are running now."""
    now = {(id(machine), machine.runs): machine for machine in list(running.values())}
    for run, machine in now.items():
        machine.is_tuning_due = True
        if run in seen:
            machine.pause()
    return set(now)


def catch_unraisable(unraisable: Any) -> None:
    machine = running.get(_thread.get_ident())
    if machine is not None and "ctypes callback" in (unraisable.err_msg or ""):
        machine.fail(unraisable.exc_value)
    else:
        _next_hook(unraisable)


def install() -> None:
    """Call whenever `sys.unraisablehook` is not ours: pytest replaces it."""
    global _next_hook, _watching
    _next_hook, sys.unraisablehook = sys.unraisablehook, catch_unraisable
    if not _watching:
        _watching = True
        _thread.start_new_thread(_watch, ())


def _forget_thread() -> None:
    """A forked child has no watchdog thread, so its first run must start one."""
    global _watching
    _watching = False
    if sys.unraisablehook is catch_unraisable:
        sys.unraisablehook = _next_hook


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_thread)
