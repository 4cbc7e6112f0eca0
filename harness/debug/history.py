"""What led to a crash, at almost no cost to a run that does not crash.

A run keeps its last two snapshots and the events since. Only after a crash are they replayed,
on a machine of their own and with no outside effects, this time under a trace.
"""

from __future__ import annotations

from time import perf_counter
from typing import TYPE_CHECKING

from harness.errors import RecordingError
from harness.linux.events import Event
from harness.linux.process import Process
from harness.machine.cpu import PAUSE, Snapshot

if TYPE_CHECKING:
    from harness.debug.steps import Step

PERIOD = 0.1  # seconds between snapshots, which also bounds the events kept
MAX_OVERHEAD = 0.02  # the share of the time that snapshots may take
MAX_BYTES = 32 << 20  # of input kept, whatever the time
STEPS = 2000  # how many instructions are recovered


class History:
    def __init__(self, process: Process) -> None:
        self._process = process
        process.event_listeners.append(self.add)
        self.restart(process.machine.snapshot())

    def restart(self, snapshot: Snapshot) -> None:
        """Forget the past. The machine is now as in this snapshot."""
        self._spans: list[tuple[Snapshot, list[Event]]] = [(snapshot, [])]
        self._events = self._spans[0][1]
        self._due = perf_counter() + PERIOD
        self._bytes = 0

    def add(self, event: Event | None) -> None:
        machine = self._process.machine
        if event is not None:
            if event.stop == PAUSE:  # Nobody counted the instructions up to this.
                self.restart(machine.snapshot())
                return
            self._events.append(event)
            for effect in event.effects:
                self._bytes += len(effect[2]) if effect[0] in ("store", "write") else 0
        now = perf_counter()
        if (now >= self._due or self._bytes > MAX_BYTES) and not self._process.system.waiting:
            self._events, self._bytes = [], 0
            self._spans = [self._spans[-1], (machine.snapshot(), self._events)]
            self._due = now + max(PERIOD, (perf_counter() - now) / MAX_OVERHEAD)

    def freeze(self) -> Past:
        """Call at the stop that is to be explained, before it is served."""
        events = [event for _, span in self._spans for event in span]
        return Past(self._process, self._spans[0][0], events)


class Past:
    """A moment of a run, and the way there."""

    def __init__(self, process: Process, start: Snapshot, events: list[Event]) -> None:
        from harness.linux.settings import Settings

        self.image = process.image
        self.fault = process.machine.fault
        self._settings = Settings(memory=process.machine.memory.limit)
        self._start, self._events, self._end = start, events, process.machine.snapshot()

    def revisit(self) -> tuple[Process, list[Step]]:
        """A process that stands at that moment, and the last instructions that it completed."""
        from harness.console.virtual import VirtualConsole

        process = Process(self.image, VirtualConsole(), self._settings, iter(()))
        process.machine.restore(self._start)
        try:
            steps = self._last_steps(process)
        except RecordingError:  # Python code changed the machine behind the events' back.
            steps = []
        process.machine.restore(self._end)
        process.machine.fault = self.fault
        return process, steps

    def _last_steps(self, process: Process) -> list[Step]:
        from harness.debug.steps import Stepper
        from harness.debug.timeline import Timeline
        from harness.machine.cpu import SLICE

        timeline = Timeline(process, 10 * SLICE, self._events)
        while (stop := timeline.execute()) == PAUSE or not timeline.exhausted:
            timeline.serve(stop)
        end = timeline.now
        timeline.seek(max(timeline.start, end - STEPS))
        stepper = Stepper(process)
        stepper.attach()
        while timeline.now < end:
            stop = timeline.execute(end - timeline.now)
            if stop == PAUSE or not timeline.exhausted:
                timeline.serve(stop)
        return [*stepper.take(), *stepper.detach()]
