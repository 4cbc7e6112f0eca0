"""Going back in time: restore a snapshot, and apply the same events again.

A moment is a count of instructions since the start. No hardware counter is involved.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from time import process_time
from typing import NamedTuple

from harness.linux.events import WAIT, Event, Replay
from harness.linux.process import Process
from harness.machine.cpu import FAULT, PAUSE, SLICE, SYSCALL, Snapshot
from harness.machine.faults import BREAKPOINT
from harness.running.history import Past

FEWEST_MARKS, MOST_MARKS = 12, 200
MARKED_PAGES = 1 << 17  # Marks are kept within this much memory, even if no two share a page.
RUNNING_PER_MARKING = 5  # After a mark, the run gets so many times as long as that took.
EVENTS_BETWEEN_MARKS = 5000
REPORT_REACH = 1_000_000  # instructions that a crash report may look back over
NEAR = 20_000  # instructions that take no longer to run again than a mark takes to make


class Mark(NamedTuple):
    """A snapshot on the timeline."""

    snapshot: Snapshot
    event: int  # the index of the next event to apply
    event_count: int  # the moment of the event before that


class Timeline:
    """Keeps a process's events from now on, beginning with those given, and marks the way."""

    def __init__(self, process: Process, spacing: int, events: list[Event] | None = None) -> None:
        self.process = process
        self.machine = process.machine
        self.machine.count_instructions(True)
        self.ignores_int3 = False
        self._spacing = spacing
        #: Each is called when `seek` has moved the machine to another moment.
        self.rewind_listeners: list[Callable[[], None]] = []
        self._present = process.system  # the real kernel; in the past, a replay stands in for it
        self._events = events or []
        self._next = 0  # the index of the next event
        self._marks = [Mark(self.machine.snapshot(), 0, self.now)]
        self._affordable = 0.0  # the time from which a mark may be made on the way
        self._edits: dict[int, Mark] = {}  # by moment: the state after a change by the debugger
        #: The first moment, and the latest that has been reached.
        self.start = self.frontier = self.machine.count
        process.event_listeners.append(self._keep)
        self._rewind(self._marks[0])

    @property
    def now(self) -> int:
        return self.machine.count

    @property
    def in_the_past(self) -> bool:
        return self.now < self.frontier or self._next < len(self._events)

    @property
    def exhausted(self) -> bool:
        """Whether every event that was kept has been applied."""
        return self._next == len(self._events)

    def _keep(self, event: Event | None) -> None:
        if event is None:
            return
        if self.process.system is self._present:
            # A replay shows no output. Leaving it out also saves memory.
            effects = [effect for effect in event.effects if effect[0] != "write"]
            # As event._replace(effects=effects), at a fifth of the cost.
            self._events.append(tuple.__new__(Event, (*event[:-1], effects)))
        self._next += 1
        self._last_count = self.machine.count

    def _rewind(self, mark: Mark) -> None:
        self.machine.restore(mark.snapshot)
        self._next = mark.event
        events = map(self._events.__getitem__, range(mark.event, len(self._events)))
        replay = Replay(self.machine, self.process.console, events, quiet=True)
        replay.last_count = self._last_count = mark.event_count
        replay.waiting = replay.next is not None and replay.next.stop == WAIT
        self.process.system = replay
        self._catch_up()

    def _catch_up(self) -> None:
        """Go back to the real kernel, if there is no event left to replay."""
        if self.exhausted:
            self.process.system = self._present

    def execute(self, limit: int = SLICE) -> int:
        """As `Process.execute`, but it stops at the next moment that was edited."""
        if not self._edits:
            return self.process.execute(limit)
        edit = min((count for count in self._edits if count > self.now), default=self.now + limit)
        return self.process.execute(min(limit, edit - self.now))

    def serve(self, stop: int) -> None:
        """Have the kernel or the replay answer a stop. This runs at every system call."""
        process = self.process
        if stop == SYSCALL or self._needs_answer(stop):
            process.serve(stop)
        if process.system is not self._present:
            self._catch_up()
        now = self.machine.count
        if now > self.frontier:
            self.frontier = now
        if process.system.waiting:
            return
        if now in self._edits:
            self._rewind(self._edits[now])
        last = self._mark_before(now)
        is_far = now - last.snapshot.executed >= self._spacing
        is_due = is_far or self._next - last.event >= EVENTS_BETWEEN_MARKS
        if is_due and process_time() >= self._affordable:
            self.mark()

    def _needs_answer(self, stop: int) -> bool:
        if stop == PAUSE:
            # The kernel may not add a signal to a stretch that has already been run without one.
            return not self.exhausted or self.now > self.frontier
        is_int3 = stop == FAULT and self.machine.fault.vector == BREAKPOINT
        return not (is_int3 and self.ignores_int3)

    def _mark_before(self, moment: int) -> Mark:
        if self._marks[-1].snapshot.executed <= moment:
            return self._marks[-1]
        return self._marks[bisect_right(self._marks, moment, key=_moment) - 1]

    def mark(self) -> Mark:
        """Make a mark at this moment."""
        started = process_time()
        mark, marks = Mark(self.machine.snapshot(), self._next, self._last_count), self._marks
        self._affordable = started + (process_time() - started) * (1 + RUNNING_PER_MARKING)
        pages = mark.snapshot.memory.pages
        marks[:] = [other for other in marks if _moment(other) != self.now]
        marks.insert(bisect_right(marks, self.now, key=_moment), mark)
        most = max(FEWEST_MARKS, min(MARKED_PAGES // (len(pages) + 1), MOST_MARKS))
        while len(marks) > most:
            del marks[min(range(1, len(marks) - 1), key=self._worth)]
        return mark

    def _worth(self, index: int) -> float:
        """The gap that dropping a mark would leave, over its distance from now. So marks thin out
        with distance."""
        before, here, after = map(_moment, self._marks[index - 1 : index + 2])
        return (after - before) / (abs(self.now - here) + 1)

    def forget_future(self) -> None:
        """Make this moment the present. The kernel must have been put back to it as well."""
        del self._events[self._next :]
        self._marks = [mark for mark in self._marks if _moment(mark) <= self.now]
        self._edits = {moment: mark for moment, mark in self._edits.items() if moment <= self.now}
        self.frontier = self.now
        self._catch_up()

    def edited(self) -> None:
        """The debugger has changed the present: passing here again must repeat that."""
        self._edits[self.now] = self.mark()

    def freeze(self) -> Past:
        """The present moment and the way to it, for a crash report."""
        edits = [moment for moment in self._edits if moment <= self.now]
        start = self._mark_before(max(self.start, self.now - REPORT_REACH))
        if edits and max(edits) >= _moment(start):
            start = self._edits[max(edits)]
        events = self._events[start.event : self._next]
        if events:  # The first now counts its instructions from the mark.
            skipped = _moment(start) - start.event_count
            events[0] = events[0]._replace(after=events[0].after - skipped)
        machine, image = self.machine, self.process.image
        end = machine.snapshot()
        return Past(image, machine.memory.limit, start.snapshot, events, end, machine.fault)

    def seek(self, moment: int) -> None:
        """Go to a moment that has already been reached. The next will be close to it, and earlier,
        so the way there is marked ever more finely."""
        self._rewind(self._mark_before(moment))
        while moment - self.now > NEAR:
            self.run_to(moment - (moment - self.now) // 8)
            self.mark()
        self.run_to(moment)
        for listener in self.rewind_listeners:
            listener()

    def run_to(self, moment: int) -> None:
        while self.now < moment or (self.process.system.waiting and not self.exhausted):
            self.serve(self.execute(moment - self.now))


def _moment(mark: Mark) -> int:
    return mark.snapshot.executed
