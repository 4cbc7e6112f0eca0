"""Finds what overwrote a word of the stack, by a replay. Crash reports use this too."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from harness.binary.elf import Image
from harness.errors import RecordingError
from harness.linux.process import Process
from harness.machine.cpu import HALT, PAUSE, SLICE
from harness.observe.calls import DIVERTED, CallStack, Edge
from harness.observe.steps import Step
from harness.observe.strict import routines
from harness.observe.writes import watching
from harness.running.history import Past, spare_process
from harness.running.timeline import Timeline

WRITES_REACH = 1_000_000  # how far back a write is looked for, in instructions


class Overwrite(NamedTuple):
    """An instruction that wrote to memory."""

    address: int
    call: Edge | None  # if it is the library's: the user's call that led to it, if that was seen

    def words(self, image: Image) -> str:
        """What follows "was overwritten"."""
        if not image.is_library(self.address):
            return f"at {image.place(self.address)}"
        if self.call is None:
            return "by the C library"
        return f"by {routines.call_words(image, self.call.site, self.call.entry)}"


class LastWrite(deque[Step]):
    """Takes each write from `watching`, and keeps the last with the call that it was made in."""

    def __init__(self, stack: CallStack) -> None:
        super().__init__()
        self._stack = stack
        self.found: Overwrite | None = None

    def append(self, step: Step) -> None:
        edges = (frame.edge for frame in self._stack.frames() if frame.edge.kind != DIVERTED)
        users = (edge for edge in edges if not self._stack.image.is_library(edge.site))
        call = next(users, None)
        leads_to_library = call is not None and self._stack.image.is_library(call.entry)
        self.found = Overwrite(step.address, call if leads_to_library else None)


@contextmanager
def watching_word(process: Process, slot: int) -> Iterator[LastWrite]:
    stack = CallStack(process)
    last = LastWrite(stack)
    with process.machine.instrumented(stack), watching(process, range(slot, slot + 8), last):
        yield last


def before_return(past: Past, ret: int, slot: int, value: int) -> Overwrite | None:
    """The last write to `slot` before the `ret` at this address ran with `value` in that slot."""
    process = spare_process(past.image, past.memory, past.start)
    machine, timeline = process.machine, Timeline(process, 10 * SLICE, list(past.events))

    def halt_if_reached(_address: int) -> None:
        if timeline.exhausted and machine.memory.word(slot) == value:
            machine.halt()

    def run_to_ret() -> bool:
        while (stop := timeline.execute(SLICE)) == PAUSE or not timeline.exhausted:
            timeline.serve(stop)
        return stop == HALT

    machine.add_probe(ret, halt_if_reached)
    try:
        if not run_to_ret():
            return None
        timeline.seek(max(timeline.start, timeline.now - WRITES_REACH))
        with watching_word(process, slot) as last:
            run_to_ret()
    except RecordingError:  # Python changed the machine in a way that no event records.
        return None
    return last.found
