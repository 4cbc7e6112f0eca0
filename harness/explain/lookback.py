"""The replay of what led to a moment, and the questions that it answers.

The nearer to that moment, the closer it looks: each kind of hook has its reach, in instructions.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from harness.console.virtual import VirtualConsole
from harness.errors import RecordingError
from harness.explain.backtrace import MAX_CALLS, Call, backtrace, is_python
from harness.linux.events import Event
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.machine.cpu import PAUSE, SLICE, SYSCALL
from harness.machine.registers import RIP, RSP
from harness.observe import handlers
from harness.observe.flow import DIVERTED, JUMP, Activation, Flow
from harness.observe.steps import Step, Stepper
from harness.observe.writes import watching
from harness.running.timeline import Timeline

if TYPE_CHECKING:
    from harness.running.history import Past

STEPS, CALLS, WRITES = 2000, 200_000, 1_000_000


class _Calls(Flow):
    """The true calls, on top of those that the stack showed when it began to follow them."""

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        self.calls: dict[Activation, Call] = {}
        rip, rsp = self.machine.registers[RIP], self.machine.registers[RSP]
        for call in reversed(backtrace(self.image, self.machine.memory, rip, rsp)):
            activation = Activation(DIVERTED, None, self.machine.registers.tolist(), 0)
            activation.slot = call.slot
            self.stack.append(activation)
            self.calls[activation] = call

    def listeners(self) -> list[tuple[list[Any], Any]]:
        return [*super().listeners(), (self.process.event_listeners, self._on_event)]

    def _on_event(self, event: Event | None) -> None:
        site = self._resumes_at[0]
        if event and event.stop == SYSCALL and is_python(self.machine.memory, site):
            self.begin_call()
            self.calls = {each: Call(site, each.entry, each.slot, seen=True) for each in self.stack}

    def entered(self, activation: Activation) -> None:
        entry, slot = activation.entry, activation.slot
        if activation.site and activation.kind != JUMP:
            self.calls[activation] = Call(activation.site.address, entry, slot, seen=True)
        elif not activation.site and (saved := handlers.interrupted(self.machine.memory, slot)):
            self.calls[activation] = Call(saved[RIP], entry, slot, is_signal=True, seen=True)

    def left(self, activation: Activation) -> None:
        self.calls.pop(activation, None)

    abandoned = left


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
            with self._from(STEPS):
                stepper = Stepper(self.process)
                stepper.attach()
                self._run(self._end)
                self.steps = stepper.detach()
        except RecordingError:  # Python code changed the machine behind the events' back.
            self._arrive()

    def _arrive(self) -> None:
        self._machine.restore(self._past.end)
        self._machine.fault = self._past.fault

    @contextmanager
    def _from(self, reach: int) -> Iterator[None]:
        self._timeline.seek(max(self._timeline.start, self._end - reach))
        yield
        self._arrive()

    def _run(self, until: int | None) -> None:
        """Without `until`, to the stop that no event answers, which is the moment."""
        timeline = self._timeline
        while until is None or timeline.now < until:
            stop = timeline.execute(SLICE if until is None else until - timeline.now)
            if stop != PAUSE and timeline.exhausted:
                return
            timeline.serve(stop)

    def calls(self, back: int) -> list[Call] | None:
        """Those that had not returned, so many instructions before the moment, innermost first."""
        if not self.steps:
            return None
        with self._from(CALLS):
            flow = _Calls(self.process)
            flow.attach()
            self._run(self._end - back)
            flow.detach()
        return [*reversed(flow.calls.values())][:MAX_CALLS]

    def last_write(self, address: int, size: int) -> Step | None:
        writes = deque((step for step in self.steps if step.wrote(address, size)), maxlen=1)
        if self.steps and not writes:
            with self._from(WRITES), watching(self.process, range(address, address + size), writes):
                self._run(self._end)
        return writes[-1] if writes else None
