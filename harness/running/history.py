"""What led to a crash, at almost no cost to a run that does not crash.

A run keeps its last two snapshots and the events since. Only after a crash are they replayed,
on a machine of their own and with no outside effects, this time under a trace.
"""

from __future__ import annotations

from time import perf_counter, process_time
from typing import NamedTuple

from harness.binary.elf import Image
from harness.linux.events import Event, Replay
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.machine.cpu import PAUSE, Snapshot
from harness.machine.faults import Fault

PERIOD = 0.1  # seconds of computing between snapshots
MANY_EVENTS = 2048  # After so many, the next snapshot comes early: a long list slows the run down.
MAX_OVERHEAD = 0.02  # the share of the time that snapshots may take
MAX_BYTES = 32 << 20  # of input and output in the events; more forces a snapshot, whatever it costs


class History:
    """The recent past of a run. A *span* is a snapshot and the events after it."""

    def __init__(self, process: Process) -> None:
        self._process = process
        process.event_listeners.append(self.add)
        self.restart(process.machine.snapshot())

    def restart(self, snapshot: Snapshot) -> None:
        """Forget the past. The machine is now as in this snapshot."""
        self._spans: list[tuple[Snapshot, list[Event]]] = [(snapshot, [])]
        self._events = self._spans[0][1]
        self._affordable = perf_counter()  # the earliest time for the next snapshot
        self._due = self._affordable + PERIOD  # when to consider it
        self._began = process_time()  # of the last span
        self._bytes = 0

    def add(self, event: Event | None) -> None:
        if event is not None:
            if event.stop == PAUSE:  # Nobody counted the instructions up to this.
                self.restart(self._process.machine.snapshot())
                return
            self._events.append(event)
            for effect in event.effects:
                if effect[0] in ("write", "store"):
                    self._bytes += len(effect[2])
            if len(self._events) == MANY_EVENTS:
                self._due = self._affordable
        if perf_counter() >= self._due or self._bytes > MAX_BYTES:
            self._begin_span()

    def _begin_span(self) -> None:
        """Take a snapshot and drop the older span, unless it is too early after all."""
        if self._process.system.waiting:
            return
        now = perf_counter()
        left = self._began + PERIOD - process_time()  # seconds of computing
        if left > 0 and len(self._events) < MANY_EVENTS and self._bytes <= MAX_BYTES:
            self._due = now + left  # It has slept for some of the time.
            return
        self._events, self._bytes = [], 0
        self._spans = [self._spans[-1], (self._process.machine.snapshot(), self._events)]
        self._affordable = now + (perf_counter() - now) / MAX_OVERHEAD
        self._began = process_time()
        self._due = max(now + PERIOD, self._affordable)

    def mark(self) -> Mark:
        """The moment just after the last event. This costs next to nothing, and stays valid."""
        # As Mark(...), without a Python frame for its constructor.
        return tuple.__new__(Mark, (self._process, self._spans[-1], len(self._events)))

    def freeze(self) -> Past:
        """Call at the stop that is to be explained, before it is served."""
        image, machine = self._process.image, self._process.machine
        events = [event for _, span in self._spans for event in span]
        start, _ = self._spans[0]
        return Past(image, machine.memory.limit, start, events, machine.snapshot(), machine.fault)


class Mark(NamedTuple):
    """A moment whose state is only worked out if it is needed."""

    process: Process
    span: tuple[Snapshot, list[Event]]
    applied: int  # how many of the span's events had happened

    def snapshot(self) -> Snapshot:
        """The machine's state at that moment, found by a replay on a spare machine."""
        start, events = self.span
        spare = spare_process(self.process.image, self.process.machine.memory.limit, start)
        replay = Replay(spare.machine, spare.console, iter(events[: self.applied]), quiet=True)
        spare.system = replay
        while replay.next is not None:
            spare.serve(spare.execute())
        return spare.machine.snapshot()


def spare_process(image: Image, memory: int, state: Snapshot) -> Process:
    """A process in this state that has no kernel, and so no effect on the outside."""
    from harness.console.virtual import VirtualConsole

    process = Process(image, VirtualConsole(), Settings(memory=memory), iter(()))
    process.machine.restore(state)
    return process


class Past(NamedTuple):
    """A moment of a run, and the way there."""

    image: Image
    memory: int  # the machine's limit, in bytes
    start: Snapshot
    events: list[Event]
    end: Snapshot
    fault: Fault
