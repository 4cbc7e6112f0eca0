"""Which lines and branches of the assembly have run.

A block that still has something to show runs as a copy, which sets a mark on each way out. All
machines of the process share the marks, so a block that is fully covered runs as it is.
"""

from __future__ import annotations

from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

from harness.binary.elf import Image
from harness.linux.process import Process
from harness.machine.instruction import Instruction
from harness.machine.private_memory import zeros
from harness.machine.rewrite.instrument import Instrument

if TYPE_CHECKING:
    from harness.machine.rewrite.code import Code

TAKEN, NOT_TAKEN = 1, 2
MOST_MARKS = 4 << 20
_SECONDS_FOR_MARK = 0.0005  # several times what it costs to copy a block again
_INT3 = b"\xcc"


class Way(NamedTuple):
    """One way through a block."""

    start: int
    end: int
    jump: int = 0  # the address of its conditional jump, if that is measured
    direction: int = 0  # TAKEN or NOT_TAKEN


class Coverage:
    def __init__(self, branches: bool) -> None:
        self.branches = branches
        self.marks = zeros(MOST_MARKS)
        self.programs: dict[Image, dict[Way, int]] = {}  # with the number of each way's mark
        self._used = 0

    def mark_for(self, image: Image, way: Way) -> int:
        ways = self.programs[image]
        if way not in ways:
            ways[way], self._used = self._used, self._used + 1
        return ways[way]

    def ways_taken(self, image: Image) -> list[Way]:
        return [way for way, mark in self.programs[image].items() if self.marks[mark]]


#: While set, every program that is loaded or started is measured.
active: Coverage | None = None


def attach(process: Process) -> None:
    if active is not None:
        active.programs.setdefault(process.image, {})
        process.machine.attach(_Meter(active, process))


class _Meter(Instrument):
    counted = False

    def __init__(self, coverage: Coverage, process: Process) -> None:
        self._coverage, self._image = coverage, process.image
        self._address, self._copy_again = (
            process.machine.share(coverage.marks),
            process.machine.copy_again,
        )
        self._awaited: set[int] = set()  # the marks that this machine's copies set
        self._checked_at = perf_counter()

    def _ways(self, instructions: tuple[Instruction, ...]) -> list[Way]:
        start, last = instructions[0].address, instructions[-1]
        if self._coverage.branches and last.is_branch:
            return [Way(start, last.end, last.address, way) for way in (TAKEN, NOT_TAKEN)]
        return [Way(start, last.end)]

    def wants(self, instructions: tuple[Instruction, ...]) -> bool:
        first, image, coverage = instructions[0], self._image, self._coverage
        is_replaced = first.code == _INT3  # by a Python function
        if is_replaced or image.is_library(first.address) or not image.section_at(first.address):
            return False
        ways = self._ways(instructions)
        return not all(coverage.marks[coverage.mark_for(image, way)] for way in ways)

    def _mark(self, code: Code, way: Way) -> None:
        mark = self._coverage.mark_for(self._image, way)
        if not self._coverage.marks[mark]:
            code.emit(f"mov byte [{self._address + mark}], 1")
            self._awaited.add(mark)

    def resumed(self) -> None:
        """Now and then, have the blocks copied again without the marks that are set."""
        if self._awaited and perf_counter() > self._checked_at + _SECONDS_FOR_MARK * len(
            self._awaited
        ):
            self._checked_at = perf_counter()
            if any(self._coverage.marks[mark] for mark in self._awaited):
                self._awaited.clear()
                self._copy_again()

    def before(self, code: Code, instruction: Instruction) -> None:
        # The last instruction has been reached, even if it faults or never comes back.
        if instruction is code.instructions[-1]:
            ways = self._ways(code.instructions)
            if len(ways) == 1:
                self._mark(code, ways[0])

    def branch(self, code: Code, instruction: Instruction, taken: bool) -> None:
        if self._coverage.branches:
            self._mark(code, self._ways(code.instructions)[0 if taken else 1])

    def interrupted(self, instructions: tuple[Instruction, ...], completed: int) -> None:
        way = Way(instructions[0].address, instructions[completed].end)
        self._coverage.marks[self._coverage.mark_for(self._image, way)] = 1
