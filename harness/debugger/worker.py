"""Runs the debugger's commands in a thread, so that a front end can go on listening to the user."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from harness.debugger.core import Debugger

Result = TypeVar("Result")


class Worker:
    """The thread that runs one command at a time."""

    def __init__(self, debugger: Debugger) -> None:
        self._debugger = debugger
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="debugger")

    def start(self, command: Callable[[], Result]) -> Future[Result]:
        self._debugger.pausing = False
        return self._thread.submit(command)

    def pause(self) -> None:
        """Have the command in progress stop soon."""
        self._debugger.pausing = True

    def stop(self) -> None:
        self.pause()
        self._thread.shutdown()
