"""Replays the run up to a crash, to answer questions about what happened before it.

A replay that watches more closely is slower, so each kind of question has its own limit on how far
back it looks.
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
from harness.observe.strict.overwrites import WRITES_REACH, Overwrite, watching_word
from harness.observe.writes import watching
from harness.running.timeline import Timeline

if TYPE_CHECKING:
    from harness.running.history import Past

# How far back the replay looks for each of these, in instructions.
STEPS_REACH, CALLS_REACH = 2000, 200_000
#: Stands for the site of a call that the replay did not see as a `call` instruction.
_UNSEEN_SITE = -1


class _Calls(CallStack):
    """Follows the calls of a replay, starting from those that a backtrace finds on the stack."""

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        self._unseen: dict[int, Call] = {}  # by the address of their return address
        rip, rsp = self.machine.registers[RIP], self.machine.registers[RSP]
        self._stopped_at = rip
        for call in reversed(backtrace(self.image, self.machine.memory, rip, rsp)):
            self._push_unseen(call)

    def _push_unseen(self, call: Call) -> None:
        self._unseen[call.slot] = call
        self.push(Edge(_UNSEEN_SITE, call.entry or 0, DIVERTED), call.slot)

    def stopped(self, cause: int) -> None:
        super().stopped(cause)
        self._stopped_at = self.machine.registers[RIP]

    def on_event(self, event: Event | None) -> None:
        super().on_event(event)
        site, registers = self._stopped_at, self.machine.registers
        if event and event.stop == SYSCALL and is_return_stub(self.machine.memory, site):
            # Python has begun a new call.
            self.unwind()
            self._push_unseen(Call(site, registers[RIP], registers[RSP], seen=True))

    def calls(self) -> Iterator[Call]:
        """The calls that have not returned, the innermost first."""
        for (site, entry, kind), slot in self.frames():
            if site == _UNSEEN_SITE:
                yield self._unseen[slot]
            elif kind == CALL:
                yield Call(site, entry, slot, seen=True)
            elif kind == DIVERTED and (saved := handlers.interrupted(self.machine.memory, slot)):
                yield Call(saved[RIP], entry, slot, is_signal=True, seen=True)


class Lookback:
    """A spare process that replays the past. Between questions, it stands at the crash."""

    def __init__(self, past: Past) -> None:
        self._past = past
        self.process = Process(past.image, VirtualConsole(), Settings(memory=past.memory), iter(()))
        self._machine = self.process.machine
        self._machine.restore(past.start)
        self._timeline = Timeline(self.process, 10 * SLICE, list(past.events))
        self._end = self._timeline.now
        self.steps: list[Step] = []  # the last instructions that were completed
        try:
            self._run(until=None)
            self._end = self._timeline.now
            self.steps = self._last_steps(STEPS_REACH, library=True)
        except RecordingError:  # Python changed the machine in a way that no event records.
            self._return_to_crash()

    def _return_to_crash(self) -> None:
        self._machine.restore(self._past.end)
        self._machine.fault = self._past.fault

    @contextmanager
    def _replaying_last(self, reach: int) -> Iterator[None]:
        """Go back `reach` instructions for this `with` block, and return to the crash after it."""
        self._timeline.seek(max(self._timeline.start, self._end - reach))
        try:
            yield
        finally:
            self._return_to_crash()

    def _run(self, until: int | None) -> None:
        """Run to a count of instructions. With None, run to the crash: the stop that has no
        event.
        """
        timeline = self._timeline
        while until is None or timeline.now < until:
            stop = timeline.execute(SLICE if until is None else until - timeline.now)
            if stop != PAUSE and timeline.exhausted:
                return
            timeline.serve(stop)

    def users_steps(self) -> list[Step]:
        """The last steps outside the C library, from further back than `steps` reaches."""
        if not self.steps:
            return []
        for reach in (10 * STEPS_REACH, CALLS_REACH, WRITES_REACH):
            if steps := self._last_steps(reach, library=False):
                return steps
        return []

    def _last_steps(self, reach: int, library: bool) -> list[Step]:
        with self._replaying_last(reach):
            stepper = Stepper(self.process, library)
            stepper.attach()
            try:
                self._run(self._end)
            finally:
                stepper.close()
            return list(deque(stepper.take(), maxlen=STEPS_REACH))

    def calls(self, back: int) -> list[Call] | None:
        """The calls that had not returned `back` instructions before the crash, innermost first.

        Returns None if the past cannot be replayed.
        """
        if not self.steps:
            return None
        with self._replaying_last(CALLS_REACH):
            stack = _Calls(self.process)
            self.process.event_listeners.append(stack.on_event)
            with self._machine.instrumented(stack):
                self._run(self._end - back)
            self.process.event_listeners.remove(stack.on_event)
            return list(islice(stack.calls(), MAX_CALLS))

    def last_write(self, address: int, size: int) -> Step | None:
        """The last instruction that wrote any of these bytes, if it is within reach."""
        writes = deque((step for step in self.steps if step.wrote(address, size)), maxlen=1)
        if self.steps and not writes:
            with (
                self._replaying_last(WRITES_REACH),
                watching(self.process, range(address, address + size), writes),
            ):
                self._run(self._end)
        return writes[-1] if writes else None

    def overwrite(self, slot: int) -> Overwrite | None:
        """Like `last_write` for a word, but with the user's call if the library wrote it."""
        if not self.steps:
            return None
        with self._replaying_last(WRITES_REACH), watching_word(self.process, slot) as last:
            self._run(self._end)
        return last.found
