"""Keeps the true call stack in the guest, and what each call has cost.

The copies push a frame at each call, and pop it at the `ret` that uses the same stack slot. A jump
to the start of another routine is a tail call: it gets a frame too, which ends with its caller's.
Python runs only for the unusual, such as a `longjmp`. call_stack_code.py has the added code, and
says what a frame, a tally and a state are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from harness.binary.elf import Image
from harness.errors import Error
from harness.linux.events import Event
from harness.linux.process import Process
from harness.machine.cpu import SLICE, Machine
from harness.machine.instruction import CALL, JUMP, RETURN, Instruction
from harness.machine.registers import MASK, RIP, RSP
from harness.machine.rewrite.code import TARGET, Code
from harness.machine.rewrite.instrument import Instrument
from harness.machine.rewrite.templates import Templates
from harness.observe import handlers
from harness.observe.call_stack_code import (
    BOTTOM,
    CACHE_ENTRIES,
    CALLS,
    COST,
    ENTRY_BYTES,
    FRAME_BYTES,
    GROWTH,
    STATE,
    TAIL_CALL,
    TALLY_BYTES,
    CallStackCode,
)
from harness.running.observer import Observer

if TYPE_CHECKING:
    from harness.machine.private_memory import Area

DIVERTED = "diverted"  # as the kind of a call: a signal's handler, or a call from Python

_MOST_FRAMES = 1_500_000
_MOST_WORDS = 2 << 20  # of tallies
_SLOW_RETURNS_FOR_BLOCK = 3  # take Python about as long as it takes to copy one block again
_SPREAD = 40503  # an odd number, which scatters the places of indirect jumps over the cache


class Edge(NamedTuple):
    """A way into a routine."""

    site: int  # the address of the call or the jump; 0 if DIVERTED
    entry: int
    kind: str  # CALL, JUMP or DIVERTED


class Frame(NamedTuple):
    edge: Edge
    slot: int  # where its return address is


class Cost(NamedTuple):
    """The totals for one edge."""

    calls: int
    instructions: int
    outermost: int  # the instructions of those calls that were no recursion


class Change(Enum):
    """What has happened to a frame."""

    BEGUN = auto()
    RETURNED = auto()
    ABANDONED = auto()  # as by `longjmp`


class CallStack(Instrument, Observer):
    """The calls that have not returned, and the cost of those that have."""

    #: If this is set, Python does all the work, and calls it at each change.
    listener: Callable[[Frame, Change], None] | None = None

    def __init__(self, process: Process) -> None:
        self.process, self.image, self.machine = process, process.image, process.machine
        allocate, cache_bytes = self.machine.allocate, ENTRY_BYTES * CACHE_ENTRIES
        self._stack: Area = allocate(FRAME_BYTES * (_MOST_FRAMES + SLICE + 2), key="frames")
        self._data: Area = allocate(8 * _MOST_WORDS + cache_bytes, key="tallies")
        self._frames, self._words = self._stack.data.cast("Q"), self._data.data.cast("Q")
        self._cache = self._data.address + 8 * _MOST_WORDS
        self._data.data[8 * _MOST_WORDS :] = bytes(cache_bytes)
        self._used = 0
        self._top, self._unread = self._reserve(1), self._reserve(1)
        self._write(self._top, self._stack.address)
        self._frames[0] = -BOTTOM & MASK
        #: For an indirect jump that is no tail call: tallies that nothing reads.
        self._no_edge = self._new_tallies(self._unread, growth=0)
        self._tallies: dict[Edge, int] = {}
        self._edges: dict[int, Edge] = {}  # by the address of either tally
        self._states: dict[int, int] = {}  # the address of each routine's state
        self._indirect: dict[int, int] = {}  # a number for each indirect jump or call
        #: The routines that tail calls go to, and other returns that have ended a tail call.
        self._ending_tail_calls: set[int] = set()
        self._slow_returns = 0  # that Python has ended tail calls for, since the last copying
        #: For an edge from a library back into the program, the library routine that was called.
        self.called_back_by: dict[Edge, int] = {}
        self._code = CallStackCode(self._top, self._cache, self._transfer, self._return)
        self._templates = Templates()

    def attach(self) -> None:
        self.machine.attach(self)

    def detach(self) -> None:
        self.machine.detach(self)

    # The tallies

    def _read(self, address: int) -> int:
        return self._words[(address - self._data.address) // 8]

    def _write(self, address: int, value: int) -> None:
        self._words[(address - self._data.address) // 8] = value & MASK

    def _add(self, address: int, amount: int) -> None:
        self._write(address, self._read(address) + amount)

    def _reserve(self, words: int) -> int:
        """The address of so many words, which are zero."""
        start, end = self._used, self._used + words
        if end > _MOST_WORDS:
            raise Error("the program makes too many different calls to follow them")
        self._data.data[8 * start : 8 * end] = bytes(8 * words)
        self._used = end
        return self._data.address + 8 * start

    def _new_tallies(self, state: int, growth: int) -> int:
        first = self._reserve(2 * TALLY_BYTES // 8)
        self._write(first + STATE, state)
        self._write(first + GROWTH, growth)
        self._write(first + TALLY_BYTES + STATE, self._unread)
        return first

    def _tally(self, edge: Edge) -> int:
        """The address of an edge's first tally."""
        if edge not in self._tallies:
            if edge.entry not in self._states:
                self._states[edge.entry] = self._reserve(1)
            first = self._new_tallies(self._states[edge.entry], growth=FRAME_BYTES)
            self._tallies[edge] = first
            self._edges[first] = self._edges[first + TALLY_BYTES] = edge
            if edge.kind == JUMP:
                self._ending_tail_calls.add(edge.entry)
        return self._tallies[edge]

    def costs(self) -> Iterator[tuple[Edge, Cost]]:
        """Right only when no frame is left: see `unwind`."""
        for edge, first in self._tallies.items():
            calls, outermost = self._read(first + CALLS), self._read(first + COST)
            instructions = outermost
            if edge.kind != JUMP:  # A jump to a routine that is running is a loop, and no call.
                calls += self._read(first + TALLY_BYTES + CALLS)
                instructions += self._read(first + TALLY_BYTES + COST)
            if calls:
                yield edge, Cost(calls, instructions, outermost)

    # The stack, from Python

    @property
    def depth(self) -> int:
        return (self._read(self._top) - self._stack.address) // FRAME_BYTES

    def _slot_at(self, level: int) -> int:
        return -self._frames[2 * level] & MASK

    def _tally_at(self, level: int) -> int:
        return self._frames[2 * level + 1]

    def _is_in_tail_call(self) -> bool:
        return self._slot_at(self.depth) == TAIL_CALL

    def frame(self, level: int) -> Frame:
        """1 is the outermost, and `depth` the innermost."""
        edge = self._edges[self._tally_at(level)]
        while self._slot_at(level) == TAIL_CALL:  # It shares its caller's slot.
            level -= 1
        return Frame(edge, self._slot_at(level))

    def frames(self) -> Iterator[Frame]:
        """The innermost first."""
        return map(self.frame, range(self.depth, 0, -1))

    def push(self, edge: Edge, slot: int) -> None:
        tally = self._tally(edge)
        state = self._states[edge.entry]
        if edge.kind == JUMP and self._read(state):
            return
        tally += self._read(state)
        self._write(state, TALLY_BYTES)
        self._add(tally + CALLS, 1)
        self._add(tally + COST, -self.machine.count)
        self._add(self._top, FRAME_BYTES)
        level = self.depth
        self._frames[2 * level] = -(TAIL_CALL if edge.kind == JUMP else slot) & MASK
        self._frames[2 * level + 1] = tally
        if self.listener:
            self.listener(Frame(edge, slot), Change.BEGUN)

    def _pop(self, change: Change) -> None:
        frame, tally = self.frame(self.depth), self._tally_at(self.depth)
        self._add(tally + COST, self.machine.count)
        self._write(self._read(tally + STATE), 0)
        self._add(self._top, -FRAME_BYTES)
        if self.listener:
            self.listener(frame, change)

    def discount_one(self) -> None:
        """Take one instruction off the cost of each call that has not returned."""
        for level in range(1, self.depth + 1):
            self._add(self._tally_at(level) + COST, -1)

    def unwind(self) -> None:
        """End every call now."""
        while self.depth:
            self._pop(Change.ABANDONED)

    def on_event(self, event: Event | None) -> None:
        registers = self.machine.registers
        if handlers.delivers(event) and handlers.entering(self.machine.memory, registers):
            self.push(Edge(0, registers[RIP], DIVERTED), registers[RSP])

    def stopped(self, cause: int) -> None:
        if self.depth > _MOST_FRAMES:  # The program uses `call` as a jump.
            self.unwind()

    def _return(self, machine: Machine, ret: Instruction) -> None:
        if self._is_in_tail_call() and not self.listener:
            self._note_slow_return(ret)
        slot = machine.registers[RSP] - popped_by(ret)
        if any(frame.slot == slot for frame in self.frames()):
            while self.frame(self.depth).slot != slot:
                self._pop(Change.ABANDONED)
            while self.depth > 1 and self.frame(self.depth).edge.kind == JUMP:
                self._pop(Change.RETURNED)
            self._pop(Change.RETURNED)

    def _note_slow_return(self, ret: Instruction) -> None:
        """This `ret` was copied before it was known to end tail calls. Once such returns have cost
        as much as new copies would, make those."""
        self._ending_tail_calls.add(ret.address)
        self._slow_returns += 1
        if self._slow_returns > _SLOW_RETURNS_FOR_BLOCK * len(self.machine.blocks):
            self._slow_returns = 0
            self.machine.copy_again()

    def _transfer(self, machine: Machine, instruction: Instruction) -> None:
        """A call, or a jump that is indirect or a tail call."""
        rsp, target = machine.registers[RSP], instruction.target
        is_indirect = target is None
        target = machine.memory.private.word(TARGET) if target is None else target
        if is_indirect and instruction.flow == JUMP:  # It may be a `longjmp`.
            while self.depth and self.frame(self.depth).slot < rsp:
                self._pop(Change.ABANDONED)
        edge = self._edge(instruction, target)
        if is_indirect:
            self._remember(instruction, target, edge)
        if edge:
            callers_slot = self.frame(self.depth).slot if self.depth else 0
            self.push(edge, rsp if edge.kind == CALL else callers_slot)

    def _edge(self, instruction: Instruction, target: int) -> Edge | None:
        if instruction.flow == CALL:
            return Edge(instruction.address, target, CALL)
        if _is_tail_call(self.image, instruction.address, target):
            return Edge(instruction.address, target, JUMP)
        return None

    def _remember(self, instruction: Instruction, target: int, edge: Edge | None) -> None:
        """Put an indirect jump or call in the cache, so that the added code can repeat it."""
        key = (target + self._key_offset(instruction)) & MASK
        entry = self._cache + ENTRY_BYTES * (key % CACHE_ENTRIES)
        self._write(entry, -key)
        self._write(entry + 8, self._tally(edge) if edge else self._no_edge)
        is_library = self.image.is_library
        if edge and is_library(edge.site) and not is_library(target):
            users_calls = (each.edge for each in self.frames() if not is_library(each.edge.site))
            caller = next(users_calls, None)
            if caller and is_library(caller.entry):
                self.called_back_by.setdefault(edge, caller.entry)

    def _key_offset(self, instruction: Instruction) -> int:
        """Its top bits, which no target has, make each instruction's keys its own."""
        number = self._indirect.setdefault(instruction.address, len(self._indirect) + 1)
        return ((number << 47) + number * _SPREAD % CACHE_ENTRIES) & MASK

    # The same, in the guest

    def after(self, code: Code, instruction: Instruction) -> None:
        if instruction.flow == RETURN:
            self._write_return(code, instruction)
        elif instruction.flow in (CALL, JUMP):
            self._write_transfer(code, instruction)

    def branch(self, code: Code, instruction: Instruction, taken: bool) -> None:
        if taken:
            self._write_transfer(code, instruction)

    def _write_transfer(self, code: Code, instruction: Instruction) -> None:
        target, is_call = instruction.target, instruction.flow == CALL
        edge = None if target is None else self._edge(instruction, target)
        if target is not None and edge is None:
            return
        if self.listener:
            code.python(self._transfer)
        elif edge:
            numbers = self._tally(edge), self._states[edge.entry]
            self._templates.paste(code, self._code.write_direct, is_call, narrow=numbers)
        else:
            offset = self._key_offset(instruction)
            self._templates.paste(code, self._code.write_indirect, is_call, wide=[offset])

    def _write_return(self, code: Code, ret: Instruction) -> None:
        if self.listener:
            code.python(self._return)
            return
        if self._is_in_tail_call():  # A block is copied when it is about to run.
            self._ending_tail_calls.add(ret.address)
        routine, known = self.image.symbols.around(ret.address), self._ending_tail_calls
        ends_tail_calls = ret.address in known or (routine is not None and routine.address in known)
        self._templates.paste(code, self._code.write_return, popped_by(ret), ends_tail_calls)


def popped_by(ret: Instruction) -> int:
    """The bytes that a `ret` takes off the stack."""
    return int(ret.raw.stack_pointer_increment)


def _is_tail_call(image: Image, site: int, target: int) -> bool:
    symbol = image.symbols.around(target)
    begins = symbol is not None and symbol.declared and symbol.address == target
    return begins and image.symbols.around(site) != symbol
