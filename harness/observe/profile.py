"""Exact instruction counts, by routine, by source line and by frame."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from harness.binary.lines import Line
from harness.errors import Error
from harness.linux.events import Event
from harness.linux.process import Process
from harness.machine.instruction import Instruction
from harness.machine.operands import GENERAL, Register
from harness.machine.registers import RIP, RSP
from harness.machine.rewrite.code import Code
from harness.machine.rewrite.instrument import Instrument
from harness.machine.rewrite.templates import NARROW, Templates
from harness.observe.calls import CallStack, Cost, Edge
from harness.running.observer import Observer, Stop

MOST_BLOCKS = 1 << 20
LIBRARY_ITSELF = "(the C library's start and exit)"
_SET_ALL_FLAGS = ("add", "and", "cmp", "neg", "or", "sub", "test", "xor")

Block = tuple[Instruction, ...]


class Routine(NamedTuple):
    """A row of a profile. The counts are of instructions."""

    name: str
    own: int
    inclusive: int  # with all that it calls
    calls: int


class _Opening(NamedTuple):
    """An instruction that cannot fault, and that overwrites all the flags or a whole register.
    Just before it, its block can be counted without saving anything."""

    position: int
    register: str | None  # None for the flags


class BlockCounter(Instrument):
    """How often each instruction has run."""

    def __init__(self, process: Process) -> None:
        self._area = process.machine.allocate(8 * MOST_BLOCKS)
        self._numbers: dict[tuple[int, int], int] = {}  # by each block's start and length
        self._blocks: list[Block] = []
        self._corrections: Counter[int] = Counter()
        self._templates = Templates()
        self._opening: _Opening | None = None  # in the block that is being copied

    def _counter(self, block: Block) -> int:
        """The address of a block's counter. Code that has changed may be another block."""
        key = block[0].address, len(block)
        known = self._numbers.get(key)
        if known is None or _sizes(self._blocks[known]) != _sizes(block):
            if len(self._blocks) == MOST_BLOCKS:
                raise Error(f"the program has more than {MOST_BLOCKS:,} blocks of code")
            self._numbers[key] = len(self._blocks)
            self._blocks.append(block)
        return self._area.address + 8 * self._numbers[key]

    def enter(self, code: Code) -> None:
        self._opening = _find_opening(code.instructions)
        if self._opening is None:
            counter = self._counter(code.instructions)
            self._templates.paste(code, _count_in_borrowed_register, narrow=[counter])

    def before(self, code: Code, instruction: Instruction) -> None:
        if self._opening and code.position == self._opening.position:
            counter = self._counter(code.instructions)
            self._templates.paste(code, _count, self._opening.register, narrow=[counter])

    def interrupted(self, instructions: Block, completed: int) -> None:
        opening = _find_opening(instructions)
        was_counted = opening is None or opening.position < completed
        if was_counted:
            self._corrections.subtract(each.address for each in instructions[completed:])
        else:
            self._corrections.update(each.address for each in instructions[:completed])

    def count_once_more(self, address: int) -> None:
        self._corrections[address] += 1

    def counts(self) -> Counter[int]:
        """By address."""
        counts = self._corrections.copy()
        for block, runs in zip(self._blocks, self._area.data.cast("Q"), strict=False):
            for instruction in block:
                counts[instruction.address] += runs
        return +counts  # without the zeros


def _sizes(block: Block) -> list[int]:
    return [instruction.size for instruction in block]


def _find_opening(block: Block) -> _Opening | None:
    for position, instruction in enumerate(block):
        mnemonic = instruction.mnemonic
        if mnemonic in _SET_ALL_FLAGS and not instruction.memory:
            return _Opening(position, None)
        if mnemonic == "lea" or (mnemonic == "mov" and not instruction.memory):
            target, source = instruction.operands
            if isinstance(source, Register) and source.kind != GENERAL:
                continue  # To read a control register faults.
            if not isinstance(target, Register) or target.kind != GENERAL or target.size < 4:
                continue
            if target.number != RSP and target.number not in instruction.read:
                return _Opening(position, target.whole)
    return None


def _count(code: Code, register: str | None) -> None:
    """Add 1 to the counter, changing only this register, or if there is none, only the flags."""
    counter = NARROW[0]
    if register is None:
        code.emit(f"add qword [{counter}], 1")
    else:
        code.emit(f"""
            mov     {register}, [{counter}]
            lea     {register}, [{register} + 1]
            mov     [{counter}], {register}
        """)


def _count_in_borrowed_register(code: Code) -> None:
    with code.borrow("rax"):
        _count(code, "rax")


class Profiler(Observer):
    """Profiles a run while it is attached.

    As in valgrind, each round of a `rep` counts, and so does the test that ends it.

    Without `library`, a call into the C library is one routine, with all that it calls there.
    """

    def __init__(self, process: Process, library: bool = False) -> None:
        self.process, self.image, self._machine = process, process.image, process.machine
        self.frames: Counter[int] = Counter()
        self._counter, self._stack = BlockCounter(process), CallStack(process)
        self._hides_library = not library and self.image.uses_libc
        self._frame, self._counted = process.frame, self._machine.count
        self._addresses: Counter[int] = Counter()
        self._costs: dict[Edge, Cost] = {}
        self._starts: list[int] = []

    @property
    def executed(self) -> int:
        return self._addresses.total()

    def attach(self) -> None:
        self._machine.attach(self._counter)
        self._stack.attach()

    def detach(self) -> None:
        """The results can be read from now on."""
        self._count_frame()
        self._stack.unwind()
        self._stack.detach()
        self._machine.detach(self._counter)
        self._addresses, self._costs = self._counter.counts(), dict(self._stack.costs())
        # A label that is only jumped to is part of the routine before it.
        declared = (s.address for s in self.image.symbols.outer if s.code and s.declared)
        called = (edge.entry for edge in self._costs)
        self._starts = sorted({0, self.image.entry, *called, *declared})

    def on_stop(self, stop: Stop) -> None:
        """`Process.serve` is about to count an instruction that has faulted."""
        if stop not in (Stop.TRAP, Stop.CRASH) or self._machine.fault.completed:
            return
        if stop is Stop.TRAP:  # The kernel carries it out, as it does `rdtsc`.
            self._counter.count_once_more(self._machine.registers[RIP])
        else:  # It has not run.
            self._stack.discount_one()
            self._counted += 1

    def on_event(self, event: Event | None) -> None:
        self._count_frame()
        self._stack.on_event(event)

    def _count_frame(self) -> None:
        self.frames[self._frame] += self._machine.count - self._counted
        self._frame, self._counted = self.process.frame, self._machine.count

    def owner(self, address: int) -> int:
        """The entry of the routine that an instruction is counted for."""
        return self._starts[bisect_right(self._starts, address) - 1]

    def _is_hidden(self, address: int) -> bool:
        return self._hides_library and self.image.is_library(address)

    def routines(self) -> list[Routine]:
        """The busiest first."""
        own: Counter[int] = Counter()
        for address, count in self._addresses.items():
            if not self._is_hidden(address):
                own[self.owner(address)] += count
        calls: Counter[int] = Counter()
        inclusive: Counter[int] = Counter()
        beneath: Counter[int] = Counter()  # the cost of the calls that each routine makes
        for edge, cost in self._costs.items():
            if self._is_hidden(edge.entry):
                if self._is_hidden(edge.site):
                    continue
                own[edge.entry] += cost.instructions
            elif self._hides_library and edge in self._stack.called_back_by:
                own[self._stack.called_back_by[edge]] -= cost.instructions
            calls[edge.entry] += cost.calls
            inclusive[edge.entry] += cost.outermost
            beneath[self.owner(edge.site)] += cost.instructions
        rows = []
        for entry, count in own.items():
            name = self.image.library_name(entry) or self.image.symbols.label(entry)
            # One that was already running when the profile began has no call to go by.
            total = max(count, inclusive[entry]) if calls[entry] else count + beneath[entry]
            rows.append(Routine(name, count, total, calls[entry]))
        rest = self.executed - own.total()
        if rest > 0:
            rows.append(Routine(LIBRARY_ITSELF, rest, rest, 0))
        return sorted(rows, key=lambda row: -row.own)

    def lines(self) -> list[tuple[Line, int]]:
        counts: Counter[Line] = Counter()
        for address, count in self._addresses.items():
            if line := self.image.lines.at(address):
                counts[line] += count
        return counts.most_common()

    def callgrind(self) -> Iterator[str]:
        """The lines of a file for KCachegrind or callgrind_annotate."""
        yield from ("# callgrind format", "version: 1", "creator: baremetal-harness")
        yield from (f"cmd: {self.image.name}", "positions: instr line", "events: Ir")
        yield f"summary: {self.executed}"
        calls = defaultdict(list)
        for edge, cost in self._costs.items():
            calls[edge.site].append((edge.entry, cost))
        routine, current = -1, ""
        for address, count in sorted(self._addresses.items()):
            file, position = self._position(address)
            if self.owner(address) != routine:
                routine = self.owner(address)
                current = self._position(routine)[0]
                yield from ("", f"fl={current}", f"fn={self.image.symbols.label(routine)}")
            if file != current:
                current = file
                yield f"fi={file}"
            yield f"{position} {count}"
            for entry, cost in calls.get(address, ()):
                file, target = self._position(entry)
                yield from (f"cfl={file}", f"cfn={self.image.symbols.label(entry)}")
                yield from (f"calls={cost.calls} {target}", f"{position} {cost.instructions}")

    def _position(self, address: int) -> tuple[str, str]:
        line = self.image.lines.at(address)
        if line is None:
            return "???", f"{address:#x} 0"
        return str(line.path), f"{address:#x} {line.number}"
