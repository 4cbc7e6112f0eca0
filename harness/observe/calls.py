"""Keeps the true call stack in the guest, and what each call has cost.

The copies push a frame at each call, and pop it at the `ret` that uses the same stack slot. A jump
to the start of another routine is a tail call: it gets a frame too, which ends with its caller's.
Python runs only for the unusual, such as a `longjmp`. None of the added code changes a flag.

A frame is two words: minus the address of its return address (0 for a tail call), and the
address of a tally. A tally is three: the calls, their cost, and the address of a word to clear at
the return. Each edge of the call graph has two tallies. The second is for calls made while the
routine is already running, so that a recursion can be counted once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from harness.binary.elf import Image
from harness.errors import Error
from harness.linux.events import Event
from harness.linux.process import Process
from harness.machine.cpu import SLICE, Machine
from harness.machine.instruction import CALL, JUMP, RETURN, Instruction
from harness.machine.operands import Immediate
from harness.machine.registers import MASK, RIP, RSP
from harness.machine.rewrite import counting
from harness.machine.rewrite.additions import COUNTER
from harness.machine.rewrite.code import TARGET, Code
from harness.machine.rewrite.instrument import Instrument
from harness.observe import handlers
from harness.running.observer import Observer

if TYPE_CHECKING:
    from harness.machine.private_memory import Area

DIVERTED = "diverted"  # as the kind of a call: a signal's handler, or a call from Python

_FRAME, _TALLY = 16, 32  # bytes
_MOST_FRAMES = 1_500_000
_MOST_WORDS = 2 << 20  # of tallies
_CACHE_ENTRIES = 1 << 16  # for indirect jumps and calls: minus a key, and the edge's tallies
_NO_EDGE = 0
_FAR_ABOVE = 1 << 62


class Edge(NamedTuple):
    site: int  # the address of the call or the jump; 0 if DIVERTED
    entry: int
    kind: str  # CALL, JUMP or DIVERTED


class Frame(NamedTuple):
    edge: Edge
    slot: int  # where its return address is


class Cost(NamedTuple):
    calls: int
    instructions: int
    outermost: int  # the instructions of those calls that were no recursion


class CallStack(Instrument, Observer):
    """If a `listener` is set, Python does all the work, and calls it with each frame that begins
    (None), returns (True) or is abandoned (False)."""

    listener: Callable[[Frame, bool | None], None] | None = None

    def __init__(self, process: Process) -> None:
        self.process, self.image, self.machine = process, process.image, process.machine
        allocate = self.machine.allocate
        self._stack: Area = allocate(_FRAME * (_MOST_FRAMES + SLICE + 2), key="frames")
        self._data: Area = allocate(8 * _MOST_WORDS + 16 * _CACHE_ENTRIES, key="tallies")
        self._frames, self._words = self._stack.data.cast("Q"), self._data.data.cast("Q")
        self._cache = self._data.address + 8 * _MOST_WORDS
        self._used = 0
        self._top, self._nowhere = self._reserve(1), self._reserve(1)
        self._tallies: dict[Edge, int] = {}
        self._edges: dict[int, Edge] = {}  # by the address of either tally
        self._states: dict[int, int] = {}  # for each routine: a word that is _TALLY while it runs
        self._indirect: dict[int, int] = {}  # a number for each indirect jump or call
        #: For an edge from a library back into the program, the library routine that was called.
        self.called_back_by: dict[Edge, int] = {}
        self._data.data[8 * _MOST_WORDS :] = bytes(16 * _CACHE_ENTRIES)
        self._write(self._top, self._stack.address)
        self._frames[0] = -_FAR_ABOVE & MASK  # The frame at the bottom matches no `ret`.

    def attach(self) -> None:
        self.machine.attach(self)

    def detach(self) -> None:
        self.machine.detach(self)

    # The tallies

    def _read(self, address: int) -> int:
        return self._words[address - self._data.address >> 3]

    def _write(self, address: int, value: int) -> None:
        self._words[address - self._data.address >> 3] = value & MASK

    def _reserve(self, words: int) -> int:
        address, self._used = self._data.address + 8 * self._used, self._used + words
        if self._used > _MOST_WORDS:
            raise Error("the program makes too many different calls to follow them")
        for offset in range(words):
            self._write(address + 8 * offset, 0)
        return address

    def _tally(self, edge: Edge) -> int:
        if edge not in self._tallies:
            if edge.entry not in self._states:
                self._states[edge.entry] = self._reserve(1)
            self._tallies[edge] = first = self._reserve(2 * _TALLY // 8)
            for tally, cleared in (
                (first, self._states[edge.entry]),
                (first + _TALLY, self._nowhere),
            ):
                self._edges[tally] = edge
                self._write(tally + 16, cleared)
        return self._tallies[edge]

    def costs(self) -> Iterator[tuple[Edge, Cost]]:
        """Right only when no frame is left: see `unwind`."""
        for edge, first in self._tallies.items():
            calls = self._read(first) + self._read(first + _TALLY)
            outermost = self._read(first + 8)
            if calls:
                yield edge, Cost(calls, outermost + self._read(first + _TALLY + 8), outermost)

    # The stack, from Python

    @property
    def depth(self) -> int:
        return (self._read(self._top) - self._stack.address) // _FRAME

    def frame(self, level: int) -> Frame:
        """1 is the outermost, and `depth` the innermost."""
        edge = self._edges[self._frames[2 * level + 1]]
        while not self._frames[2 * level]:  # A tail call shares its caller's slot.
            level -= 1
        return Frame(edge, -self._frames[2 * level] & MASK)

    def frames(self) -> Iterator[Frame]:
        """The innermost first."""
        return map(self.frame, range(self.depth, 0, -1))

    def push(self, edge: Edge, slot: int) -> None:
        tally = self._tally(edge)
        state = self._states[edge.entry]
        if edge.kind == JUMP and self._read(state):
            return
        tally += self._read(state)
        self._write(state, _TALLY)
        self._write(tally, self._read(tally) + 1)
        self._write(tally + 8, self._read(tally + 8) - self.machine.count)
        self._write(self._top, self._read(self._top) + _FRAME)
        level = self.depth
        self._frames[2 * level] = 0 if edge.kind == JUMP else -slot & MASK
        self._frames[2 * level + 1] = tally
        if self.listener:
            self.listener(Frame(edge, slot), None)

    def _pop(self, has_returned: bool) -> None:
        frame, tally = self.frame(self.depth), self._frames[2 * self.depth + 1]
        self._write(tally + 8, self._read(tally + 8) + self.machine.count)
        self._write(self._read(tally + 16), 0)
        self._write(self._top, self._read(self._top) - _FRAME)
        if self.listener:
            self.listener(frame, has_returned)

    def unwind(self) -> None:
        """End every call now."""
        while self.depth:
            self._pop(has_returned=False)

    def on_event(self, event: Event | None) -> None:
        registers = self.machine.registers
        if handlers.delivers(event) and handlers.entering(self.machine.memory, registers):
            self.push(Edge(0, registers[RIP], DIVERTED), registers[RSP])

    def stopped(self, cause: int) -> None:
        if self.depth > _MOST_FRAMES:  # It uses `call` as a jump.
            self.unwind()

    def _return(self, machine: Machine, instruction: Instruction) -> None:
        slot = machine.registers[RSP] - popped_by(instruction)
        if any(frame.slot == slot for frame in self.frames()):
            while self.frame(self.depth).slot != slot:
                self._pop(has_returned=False)
            while self.depth > 1 and self.frame(self.depth).edge.kind == JUMP:
                self._pop(has_returned=True)
            self._pop(has_returned=True)

    def _transfer(self, machine: Machine, instruction: Instruction) -> None:
        """A call, or a jump that is indirect or a tail call."""
        rsp, target = machine.registers[RSP], instruction.target
        is_indirect = target is None
        target = machine.memory.private.word(TARGET) if target is None else target
        if is_indirect and instruction.flow == JUMP:  # It may be a `longjmp`.
            while self.depth and self.frame(self.depth).slot < rsp:
                self._pop(has_returned=False)
        edge = self._edge(instruction, target)
        if is_indirect:
            self._remember(instruction, target, edge)
        if edge:
            top = self.frame(self.depth).slot if self.depth else 0
            self.push(edge, rsp if edge.kind == CALL else top)

    def _edge(self, instruction: Instruction, target: int) -> Edge | None:
        if instruction.flow == CALL:
            return Edge(instruction.address, target, CALL)
        if _is_tail_call(self.image, instruction.address, target):
            return Edge(instruction.address, target, JUMP)
        return None

    def _remember(self, instruction: Instruction, target: int, edge: Edge | None) -> None:
        key = target + self._key_offset(instruction) & MASK
        entry = self._cache + 16 * (key % _CACHE_ENTRIES)
        self._write(entry, -key)
        self._write(entry + 8, self._tally(edge) if edge else _NO_EDGE)
        is_library = self.image.is_library
        if edge and is_library(edge.site) and not is_library(target):
            entries = (each.edge for each in self.frames() if not is_library(each.edge.site))
            if (caller := next(entries, None)) and is_library(caller.entry):
                self.called_back_by.setdefault(edge, caller.entry)

    def _key_offset(self, instruction: Instruction) -> int:
        number = self._indirect.setdefault(instruction.address, len(self._indirect) + 1)
        return (number << 47 | number * 40503 % _CACHE_ENTRIES) & MASK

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
        target = instruction.target
        edge = None if target is None else self._edge(instruction, target)
        if target is not None and edge is None:
            return
        if self.listener:
            code.python(self._transfer)
            return
        with code.borrow("rax", "rcx", "rdx"):
            if edge:
                code.emit(f"mov rax, {self._tally(edge)}\nmov rdx, {self._states[edge.entry]}")
            else:
                self._write_look_up(code, instruction)
            self._emit(code, _PUSH_CALL if instruction.flow == CALL else _PUSH_JUMP)
            self._emit(code, _FINISH_PUSH)

    def _write_look_up(self, code: Code, instruction: Instruction) -> None:
        """Leave the edge's first tally in rax, and the address of its routine's state in rdx."""
        if instruction.flow == JUMP:
            self._emit(code, _UNLESS_FRAME_IS_ABANDONED)
        self._emit(code, _LOOK_UP, offset=self._key_offset(instruction))
        code.python(self._transfer)
        self._emit(code, _FOUND)

    def _write_return(self, code: Code, instruction: Instruction) -> None:
        if self.listener:
            code.python(self._return)
            return
        with code.borrow("rax", "rcx", "rdx"):
            again = code.label()
            self._emit(code, _MATCH, popped=popped_by(instruction))
            code.python(self._return)
            self._emit(code, f"jmp .returned\n.tail_call:{_POP}")
            self._emit(code, f"jmp {again}\n.own:{_POP}.returned:")

    def _emit(self, code: Code, text: str, **values: int) -> None:
        places = {
            "top": self._top,
            "cache": self._cache,
            "target": TARGET,
            "origin": counting.ORIGIN,
        }
        sizes = {"frame": _FRAME, "tally": _TALLY}
        code.emit(text.format(add_count=_add_count(code), **places, **sizes, **values))


def _add_count(code: Code) -> str:
    """Code that adds the count's register to rcx. It may change rdx."""
    if COUNTER in code.loans:
        return f"lea rcx, [rcx + {counting.REGISTER}]"
    return f"mov rdx, [{counting.HOME}]\nlea rcx, [rcx + rdx]"


def popped_by(ret: Instruction) -> int:
    """The bytes that a `ret` takes off the stack."""
    return 8 + sum(each.value for each in ret.operands if isinstance(each, Immediate))


def _is_tail_call(image: Image, site: int, target: int) -> bool:
    symbol = image.symbols.around(target)
    begins = symbol is not None and symbol.declared and symbol.address == target
    return begins and image.symbols.around(site) != symbol


# In these, rax holds the address of a tally, and rdx that of its routine's state, then of a frame.

_PUSH_CALL = """
    mov rcx, [rdx]
    mov qword [rdx], {tally}
    lea rax, [rax + rcx]
    lea rcx, [rsp - 1]
    not rcx
"""
_PUSH_JUMP = """
    mov rcx, [rdx]
    jrcxz .not_running
    jmp .finished
.not_running:
    mov qword [rdx], {tally}
"""
_FINISH_PUSH = """
    mov rdx, [{top}]
    lea rdx, [rdx + {frame}]
    mov [{top}], rdx
    mov [rdx], rcx
    mov [rdx + 8], rax
    mov rcx, [rax]
    lea rcx, [rcx + 1]
    mov [rax], rcx
    mov rcx, [{origin}]
    {add_count}                 ; minus the count of instructions so far
    mov rdx, [rax + 8]
    lea rcx, [rcx + rdx]
    mov [rax + 8], rcx
.finished:
"""
_UNLESS_FRAME_IS_ABANDONED = """
    mov rdx, [{top}]
    mov rcx, [rdx]
    jrcxz .alive
    lea rcx, [rsp + rcx - 1]
    bswap rcx
    movzx ecx, cl               ; 0 if rsp is above the frame's slot
    jrcxz .unknown
.alive:
"""
_LOOK_UP = """
    mov rdx, [{target}]
    mov rax, {offset}
    lea rdx, [rdx + rax]        ; the key
    movzx eax, dx
    lea eax, [rax + rax]
    mov rcx, [rax*8 + {cache}]
    lea rcx, [rcx + rdx]
    jrcxz .found
.unknown:
"""
_FOUND = """
    jmp .finished
.found:
    mov rcx, [rax*8 + {cache} + 8]
    jrcxz .no_edge
    mov rax, rcx
    mov rdx, [rax + 16]
    jmp .push
.no_edge:
    jmp .finished
.push:
"""
_MATCH = """
    mov rdx, [{top}]
    mov rax, [rdx]
    lea rcx, [rsp + rax - {popped}]
    jrcxz .own
    mov rcx, rax
    jrcxz .tail_call
"""
_POP = """
    mov rax, [rdx + 8]
    lea rdx, [rdx - {frame}]
    mov [{top}], rdx
    mov rcx, [{origin}]
    {add_count}
    not rcx
    mov rdx, [rax + 8]
    lea rcx, [rcx + rdx + 1]
    mov [rax + 8], rcx
    mov rax, [rax + 16]
    mov qword [rax], 0
"""
