"""The record of one checked call."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.machine.memory import Effect
from harness.testing.blocks import Pointer
from harness.testing.buffers import Buffers
from harness.testing.frame import ONLY_WHOLE_REGISTERS, Placement
from harness.testing.options import Options

if TYPE_CHECKING:
    from harness.debugger.calls import RecordedCall
    from harness.running.history import Mark
    from harness.testing.result import Result

_call_numbers = count()


class Answer(NamedTuple):
    """What a Python function did when the guest called it. A rerun repeats this in its place."""

    address: int  # of the `int3` that stands for the function
    effects: list[Effect]  # its changes to the guest's memory
    result: dict[str, Any]  # the registers that it returned, by name


class Call:
    """One checked call: enough to check its return, and to run it again without its junk."""

    placement: Placement = ONLY_WHOLE_REGISTERS
    stdin = b""
    callbacks: Sequence[int] = ()  # the addresses of the functions among its arguments
    struct_result: Pointer | None = None  # the room for a structure that is returned in memory
    answers: list[Answer] | None = None
    result: Result | None = None
    recording: RecordedCall | None = None  # for the debugger, if the option `debuggable` is set
    end_count = 0  # the machine's count of instructions at the return

    # The state at the routine's entry.
    entry_state = b""  # the general registers; empty if the call could not begin
    mark: Mark  # the moment in the history, from which the memory can be rebuilt
    program_break: int  # the end of the heap that `brk` gives

    def __init__(self, routine: str | int, options: Options, buffers: Buffers) -> None:
        self.number = next(_call_numbers)  # orders the calls of different programs
        self.routine = routine
        self.options = options
        self.buffers = buffers

    @property
    def registers(self) -> list[int]:
        """The general registers at the routine's entry, indexed like `Machine.registers`."""
        return memoryview(self.entry_state).cast("Q").tolist()
