"""Which lines and branches of the assembly have run.

A block that has never run gets a copy, which sets marks. All machines of the process share the
marks, so a block that is fully covered runs as it is. So does one whose conditional jump has gone
only one way, with a tripwire on the other.
"""

from __future__ import annotations

from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

from harness.binary.elf import Image
from harness.linux.process import Process
from harness.machine.instruction import Instruction
from harness.machine.private_memory import zeros
from harness.machine.rewrite.instrument import AwaitedWay, Instrument

if TYPE_CHECKING:
    from harness.machine.rewrite.code import Code

MOST_MARKS = 4 << 20
_INT3 = b"\xcc"
# To drop the marks that are set from a machine's code, all its blocks must be translated again. So
# the guest must first have run for some seconds for each block. That starts at about the cost of
# translating one, and doubles each time up to many times that.
_SHORTEST_WAIT, _LONGEST_WAIT = 0.00005, 0.002


class Ran(NamedTuple):
    """These addresses have been reached."""

    start: int
    end: int


class Went(NamedTuple):
    """A conditional jump has gone this way."""

    jump: int
    is_taken: bool
    # A tuple of another length is never equal to a `Ran`.
    is_branch: bool = True


Fact = Ran | Went


class Coverage:
    """What has run, in every program that was measured."""

    def __init__(self, branches: bool) -> None:
        self.branches = branches
        self.marks = zeros(MOST_MARKS)  # a byte for each fact: 1 once it is true
        self.programs: dict[Image, dict[Fact, int]] = {}  # with the number of each fact's mark
        #: For each program, the start and end of blocks that have nothing more to show.
        self.finished: dict[Image, set[tuple[int, int]]] = {}
        self._used = 0

    def mark_for(self, image: Image, fact: Fact) -> int:
        numbers = self.programs[image]
        if fact not in numbers:
            numbers[fact] = self._used
            self._used += 1
        return numbers[fact]

    def true_facts(self, image: Image) -> list[Fact]:
        return [fact for fact, mark in self.programs[image].items() if self.marks[mark]]


#: While set, every program that is loaded or started is measured.
active: Coverage | None = None


def attach(process: Process) -> None:
    if active is not None:
        active.programs.setdefault(process.image, {})
        process.machine.attach(_Meter(active, process))


class _Meter(Instrument):
    """Sets the marks in one machine."""

    counted = False

    def __init__(self, coverage: Coverage, process: Process) -> None:
        self._coverage, self._image, self._marks = coverage, process.image, coverage.marks
        self._address = process.machine.share(coverage.marks)
        self._copy_again = process.machine.copy_again
        self._awaited: set[int] = set()  # the marks that this machine's copies and tripwires set
        self._finished = coverage.finished.setdefault(process.image, set())
        self._blocks = process.machine.blocks
        self._wait, self._seconds_run, self._resumed_at = _SHORTEST_WAIT, 0.0, 0.0

    def _mark_for(self, fact: Fact) -> int:
        return self._coverage.mark_for(self._image, fact)

    def _unseen(self, instructions: tuple[Instruction, ...]) -> list[Fact]:
        """What this block can show, and has not yet."""
        last = instructions[-1]
        facts: list[Fact] = [Ran(instructions[0].address, last.end)]
        if self._coverage.branches and last.is_branch:
            facts += [Went(last.address, is_taken=True), Went(last.address, is_taken=False)]
        return [fact for fact in facts if not self._marks[self._mark_for(fact)]]

    def wants(self, instructions: tuple[Instruction, ...]) -> bool:
        first, image = instructions[0], self._image
        extent = first.address, instructions[-1].end
        if extent in self._finished or first.code == _INT3:  # Python has replaced that routine.
            return False
        is_measured = not image.is_library(first.address) and image.section_at(first.address)
        if is_measured and self._unseen(instructions):
            return True
        self._finished.add(extent)
        return False

    def awaited_way(self, instructions: tuple[Instruction, ...]) -> AwaitedWay | None:
        match self._unseen(instructions):
            case [Went() as way]:
                mark = self._mark_for(way)
                self._awaited.add(mark)
                return AwaitedWay(way.is_taken, partial(self._marks.__setitem__, mark, 1))
        return None

    def _write_mark(self, code: Code, fact: Fact) -> None:
        mark = self._mark_for(fact)
        if not self._marks[mark]:
            code.emit(f"mov byte [{self._address + mark}], 1")
            self._awaited.add(mark)

    def before(self, code: Code, instruction: Instruction) -> None:
        # The last instruction has been reached, even if it faults or never comes back.
        if instruction is code.instructions[-1]:
            self._write_mark(code, Ran(code.instructions[0].address, instruction.end))

    def branch(self, code: Code, instruction: Instruction, taken: bool) -> None:
        if self._coverage.branches:
            self._write_mark(code, Went(instruction.address, taken))

    def interrupted(self, instructions: tuple[Instruction, ...], completed: int) -> None:
        reached = Ran(instructions[0].address, instructions[completed].end)
        self._marks[self._mark_for(reached)] = 1

    def resumed(self) -> None:
        """Now and then, have the blocks translated again without the marks that are set."""
        if self._seconds_run > self._wait * len(self._blocks):
            self._seconds_run = 0
            if any(self._marks[mark] for mark in self._awaited):
                self._awaited.clear()
                self._wait = min(2 * self._wait, _LONGEST_WAIT)
                self._copy_again()
        self._resumed_at = perf_counter()

    def stopped(self, cause: int) -> None:
        self._seconds_run += perf_counter() - self._resumed_at
