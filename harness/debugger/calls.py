"""Debugging a call that a test has made.

The call is replayed, so it goes exactly as it went: with the same arguments and junk, and the same
answers from the kernel and from Python functions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.console.virtual import VirtualConsole
from harness.debugger.buffers import Buffer
from harness.linux.events import Event, Replay
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.running.run import Run


class RecordedCall:
    """A recording of one call. Make it when rip is at the routine's entry, then `add` each
    event.
    """

    def __init__(
        self, process: Process, prepare: Callable[[Run], None] | None, buffers: list[Buffer]
    ) -> None:
        """`prepare` is given each replay before it starts, to attach strict mode."""
        self._image, self._prepare, self._buffers = process.image, prepare, buffers
        self._memory_limit = process.machine.memory.limit
        self._state_at_entry = process.machine.snapshot()
        self._events: list[Event] = []

    def add(self, event: Event | None) -> None:
        if event:
            self._events.append(event)

    @contextmanager
    def replay(self, _terminal: object = None) -> Iterator[Run]:
        """Start a replay. This is a `Launcher`, but a replay needs no terminal."""
        console = VirtualConsole()
        process = Process(self._image, console, Settings(memory=self._memory_limit), iter(()))
        process.machine.restore(self._state_at_entry)
        process.system = Replay(process.machine, console, iter(self._events))
        run = Run(process)
        if self._prepare:
            self._prepare(run)
        yield run

    def debug(self, message: str = "") -> None:
        """Open the debugger's screen at the routine's entry, and return when the user quits.

        It uses the process's own terminal, even while pytest captures the standard streams.
        """
        from harness.debugger.screen import open_screen

        open_screen(self.replay, message=message, buffers=self._buffers)
