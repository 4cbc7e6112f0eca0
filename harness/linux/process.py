"""A process: a program on a machine, with a kernel or a replay to answer its stops."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from harness.binary.elf import Image
from harness.console.base import FRAME, Console
from harness.linux import start, syscalls, traps
from harness.linux.events import START, WAIT, Event, Replay, System
from harness.linux.kernel import Handlers, Kernel
from harness.linux.settings import Settings
from harness.machine.cpu import FAULT, HALT, PAUSE, SLICE, Machine

HANDLERS = Handlers(syscalls.entry, syscalls.legacy_entry, traps.handle)


class Process:
    """Given `replay`, those events answer the stops, and there is no kernel."""

    def __init__(
        self,
        image: Image,
        console: Console,
        settings: Settings,
        replay: Iterator[Event] | None = None,
    ) -> None:
        self.image = image
        self.console = console
        self.machine = machine = Machine(settings.memory)
        self.system: System
        if replay is None:
            self.system = Kernel(machine, console, image, settings, HANDLERS)
        else:
            start.load(machine.memory, image)
            self.system = Replay(machine, console, replay)
        #: Each is called at a fault, before the kernel acts on it.
        self.fault_listeners: list[Callable[[], None]] = []
        #: Each is called with the event of every stop, or with None if the kernel did nothing.
        self.event_listeners: list[Callable[[Event | None], None]] = []
        self.first_event = self.system.serve(START)

    @property
    def frame(self) -> int:
        """The time since the start, in frames of 1/60 s."""
        return self.system.now() // FRAME

    def close(self) -> None:
        self.system.close()

    def execute(self, limit: int = SLICE) -> int:
        """Run to the next stop, and return its cause. Call `serve` before running on."""
        if self.system.waiting:
            return WAIT
        if self.machine.counting:
            limit = self.system.limit(limit)
        return self.machine.run(limit) if limit else PAUSE

    def serve(self, stop: int) -> None:
        """Have the kernel, or the replay, answer a stop."""
        if stop == HALT:
            return
        if stop == FAULT:
            for fault_listener in self.fault_listeners:
                fault_listener()
            if self.machine.counting and not self.machine.fault.completed:
                # Count the faulting instruction, so that the timeline can tell the moment before
                # the fault from the moment after it.
                self.machine.count += 1
        event = self.system.serve(stop)
        for listener in self.event_listeners:
            listener(event)
