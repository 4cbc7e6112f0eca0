"""Debugging a call that a test has made. The call is replayed, so it goes exactly as it went:
with the same arguments and junk, and the same answers from the kernel and from replacements."""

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
    """Make it when rip is at the routine's entry. Then `add` each event of the call.

    `prepare` is given each replay before it starts, to attach what watched the call itself.
    """

    def __init__(self, process: Process, prepare: Callable[[Run], None] | None = None) -> None:
        self._image, self._prepare = process.image, prepare
        self._memory_limit = process.machine.memory.limit
        self._entry = process.machine.snapshot()
        self._events: list[Event] = []
        self.buffers: list[Buffer] = []  # to be shown as variables

    def add(self, event: Event | None) -> None:
        if event:
            self._events.append(event)

    @contextmanager
    def replay(self, _terminal: object = None) -> Iterator[Run]:
        console = VirtualConsole()
        process = Process(self._image, console, Settings(memory=self._memory_limit), iter(()))
        process.machine.restore(self._entry)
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

        open_screen(self.replay, message=message, buffers=self.buffers)
