"""The record of one checked call."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.machine.memory import Effect
from harness.testing.blocks import Pointer
from harness.testing.buffers import Buffers
from harness.testing.frame import NOTHING_SPECIAL, Placement
from harness.testing.options import Options

if TYPE_CHECKING:
    from harness.debugger.calls import RecordedCall
    from harness.running.history import Mark
    from harness.testing.result import Result

_numbers = count()


class Answer(NamedTuple):
    """What a Python routine did when the guest called it."""

    address: int
    effects: list[Effect]
    result: dict[str, Any]


class Call:
    """It holds enough to check the return, and to run the call again without its junk."""

    placement: Placement = NOTHING_SPECIAL
    stdin = b""
    callbacks: Sequence[int] = ()  # the addresses of the functions among its arguments
    struct_result: Pointer | None = None
    answers: list[Answer] | None = None
    result: Result | None = None
    recording: RecordedCall | None = None  # for the debugger, if the option `debuggable` is set
    end_count = 0  # the machine's count of instructions at the return

    # The state at the routine's entry.
    entry_state = b""  # the general registers; empty if the call could not begin
    mark: Mark
    program_break: int  # the end of the heap that `brk` gives

    def __init__(self, routine: str | int, options: Options, buffers: Buffers) -> None:
        self.number = next(_numbers)  # which tells the order of calls in different programs
        self.routine = routine
        self.options = options
        self.buffers = buffers

    @property
    def registers(self) -> list[int]:
        """At the routine's entry."""
        return memoryview(self.entry_state).cast("Q").tolist()
