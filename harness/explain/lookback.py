"""The replay of what led to a moment, and the questions that it answers.

The nearer to that moment, the closer it looks: each question has its reach, in instructions.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING

from harness.console.virtual import VirtualConsole
from harness.errors import RecordingError
from harness.explain.backtrace import MAX_CALLS, Call, backtrace, is_return_stub
from harness.linux.events import Event
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.machine.cpu import PAUSE, SLICE, SYSCALL
from harness.machine.instruction import CALL
from harness.machine.registers import RIP, RSP
from harness.observe import handlers
from harness.observe.calls import DIVERTED, CallStack, Edge
from harness.observe.steps import Step, Stepper
from harness.observe.writes import watching
from harness.running.timeline import Timeline

if TYPE_CHECKING:
    from harness.running.history import Past

STEPS, CALLS, WRITES = 2000, 200_000, 1_000_000
_KNOWN = -1  # as the site of a call that was made before the replay could see it


class _Calls(CallStack):
    """The true calls, on top of those that the stack showed when it began to follow them."""

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        self._older: dict[int, Call] = {}  # by slot
        self._stopped_at = rip = self.machine.registers[RIP]
        for call in reversed(
            backtrace(self.image, self.machine.memory, rip, self.machine.registers[RSP])
        ):
            self._push_known(call)

    def _push_known(self, call: Call) -> None:
        self._older[call.slot] = call
        self.push(Edge(_KNOWN, call.entry or 0, DIVERTED), call.slot)

    def stopped(self, cause: int) -> None:
        super().stopped(cause)
        self._stopped_at = self.machine.registers[RIP]

    def on_event(self, event: Event | None) -> None:
        super().on_event(event)
        site, registers = self._stopped_at, self.machine.registers
        if event and event.stop == SYSCALL and is_return_stub(self.machine.memory, site):
            self.unwind()
            self._push_known(Call(site, registers[RIP], registers[RSP], seen=True))

    def calls(self) -> Iterator[Call]:
        for (site, entry, kind), slot in self.frames():
            if site == _KNOWN:
                yield self._older[slot]
            elif kind == CALL:
                yield Call(site, entry, slot, seen=True)
            elif kind == DIVERTED and (saved := handlers.interrupted(self.machine.memory, slot)):
                yield Call(saved[RIP], entry, slot, is_signal=True, seen=True)


class Lookback:
    """Between questions, `process` stands at the moment."""

    def __init__(self, past: Past) -> None:
        self._past = past
        self.process = Process(past.image, VirtualConsole(), Settings(memory=past.memory), iter(()))
        self._machine = self.process.machine
        self._machine.restore(past.start)
        self._timeline = Timeline(self.process, 10 * SLICE, list(past.events))
        self._end = self._timeline.now
        self.steps: list[Step] = []  # the last that it completed
        try:
            self._run(None)
            self._end = self._timeline.now
            self.steps = self._last_steps(STEPS, library=True)
        except RecordingError:  # Python code changed the machine behind the events' back.
            self._arrive()

    def _arrive(self) -> None:
        self._machine.restore(self._past.end)
        self._machine.fault = self._past.fault

    @contextmanager
    def _from(self, reach: int) -> Iterator[None]:
        self._timeline.seek(max(self._timeline.start, self._end - reach))
        try:
            yield
        finally:
            self._arrive()

    def _run(self, until: int | None) -> None:
        """Without `until`, to the stop that no event answers, which is the moment."""
        timeline = self._timeline
        while until is None or timeline.now < until:
            stop = timeline.execute(SLICE if until is None else until - timeline.now)
            if stop != PAUSE and timeline.exhausted:
                return
            timeline.serve(stop)

    def users_steps(self) -> list[Step]:
        """The last steps outside the C library, from further back than `steps` reaches."""
        for reach in (10 * STEPS, CALLS, WRITES) if self.steps else ():
            if steps := self._last_steps(reach, library=False):
                return steps
        return []

    def _last_steps(self, reach: int, library: bool) -> list[Step]:
        with self._from(reach):
            stepper = Stepper(self.process, library)
            stepper.attach()
            try:
                self._run(self._end)
            finally:
                stepper.close()
            return list(deque(stepper.take(), maxlen=STEPS))

    def calls(self, back: int) -> list[Call] | None:
        """Those that had not returned, so many instructions before the moment, innermost first."""
        if not self.steps:
            return None
        with self._from(CALLS):
            stack = _Calls(self.process)
            self.process.event_listeners.append(stack.on_event)
            with self._machine.instrumented(stack):
                self._run(self._end - back)
            self.process.event_listeners.remove(stack.on_event)
            return list(islice(stack.calls(), MAX_CALLS))

    def last_write(self, address: int, size: int) -> Step | None:
        writes = deque((step for step in self.steps if step.wrote(address, size)), maxlen=1)
        if self.steps and not writes:
            with self._from(WRITES), watching(self.process, range(address, address + size), writes):
                self._run(self._end)
        return writes[-1] if writes else None
