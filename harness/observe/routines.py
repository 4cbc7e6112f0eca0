"""What can be learned of a routine by following its jumps, without running it."""

from __future__ import annotations

import re
from typing import NamedTuple

from harness.binary.elf import EXECUTE, Image
from harness.linux.numbers import LEGACY_SYSCALLS, SYSCALLS
from harness.machine.instruction import Instruction, decode
from harness.machine.memory import Memory
from harness.machine.operands import Immediate, MemoryOperand, Register
from harness.machine.registers import ARGUMENTS, RAX, RSP, signed
from harness.observe.strace_tables import LEGACY_ORDER, ORDER, SIGNATURES

MAX_INSTRUCTIONS = 20_000
_NUMBERS = {"syscall": SYSCALLS, "int 0x80": LEGACY_SYSCALLS}
#: The last `mov eax, number` (and not `mov r8d`), with no system call after it.
_LOADED = re.compile(rb".*(?<!\x41)\xb8(.[\0\1])\0\0(?!.*(?:\x0f\x05|\xcd\x80))", re.DOTALL)
_LOOK_BACK = 40  # bytes before a system call in which to find that
_ENDS = ("ret", "jmp", "ud2", "hlt")  # These never go on to the next instruction.
_CALL_SIZES = (5, 2, 3, 6, 7, 4, 8)  # the likeliest first


class Depth(NamedTuple):
    """Bytes pushed since the routine's entry; None where that is not known."""

    rsp: int | None
    rbp: int | None  # where rbp points, if it is a frame pointer


class Routines:
    """Answers questions about the routines of one program, each given by its entry."""

    def __init__(self, image: Image, memory: Memory) -> None:
        self._image, self._memory = image, memory
        self._bodies: dict[tuple[int, bool], dict[int, Depth]] = {}
        self._arguments: dict[int, frozenset[int]] = {}

    def _at(self, address: int) -> Instruction | None:
        return decode(self._memory, address) if self._memory.reach(address, 1, EXECUTE) else None

    def begins_routine(self, address: int) -> bool:
        symbol = self._image.symbols.around(address)
        return bool(symbol and symbol.address == address and symbol.declared)

    def _system_call(self, instruction: Instruction) -> str | None:
        """The name of the system call that an instruction makes. That is "" if its number is not
        loaded just before it, and None if the instruction is no system call."""
        if instruction.text not in _NUMBERS:
            return None
        region = self._memory.region(instruction.address)
        start = max(instruction.address - _LOOK_BACK, region.start if region else 0)
        loaded = _LOADED.match(self._memory.peek(start, instruction.address - start))
        number = int.from_bytes(loaded[1], "little") if loaded else -1
        return _NUMBERS[instruction.text].get(number, "")

    def _reads(self, instruction: Instruction) -> frozenset[int]:
        name = self._system_call(instruction)
        if name is None:
            return instruction.read
        order = LEGACY_ORDER if instruction.mnemonic == "int" else ORDER
        return frozenset((RAX, *order[: len(SIGNATURES.get(name, "").split())]))

    def destination(self, call: Instruction) -> int | None:
        """A call's target, unless that is only a stub which jumps on through a pointer."""
        first = self._at(call.target) if call.target is not None else None
        if first and first.mnemonic == "endbr64":
            first = self._at(first.end)
        is_stub = first is not None and first.mnemonic == "jmp" and first.target is None
        return None if is_stub else call.target

    def _successors(self, instruction: Instruction) -> list[int]:
        following = [] if instruction.mnemonic in _ENDS else [instruction.end]
        if self._system_call(instruction) in ("exit", "exit_group"):
            return []
        if instruction.mnemonic == "call":  # One that never returns may be the routine's last.
            return [] if self.begins_routine(instruction.end) else following
        return following if instruction.target is None else [instruction.target, *following]

    def body(self, entry: int, tail_calls: bool = True) -> dict[int, Depth]:
        """The instructions that a routine can reach without a call, and its depth at each."""
        if (entry, tail_calls) not in self._bodies:
            self._bodies[entry, tail_calls] = self._explore(entry, tail_calls)
        return self._bodies[entry, tail_calls]

    def _explore(self, entry: int, tail_calls: bool) -> dict[int, Depth]:
        depths: dict[int, Depth] = {}
        todo = [(entry, Depth(0, None))]
        while todo and len(depths) < MAX_INSTRUCTIONS:
            address, depth = todo.pop()
            if address in depths:
                if depths[address].rsp in (None, depth.rsp):
                    continue
                depth = Depth(None, depth.rbp)  # Two ways here disagree, as in a loop that pushes.
            if not tail_calls and address != entry and self.begins_routine(address):
                continue
            if instruction := self._at(address):
                depths[address] = depth
                after = _depth_after(instruction, depth)
                todo += [(following, after) for following in self._successors(instruction)]
        return depths

    def arguments(self, entry: int) -> list[int]:
        """The argument registers, and rax, that a routine reads before it writes them."""
        if entry not in self._arguments:
            self._arguments[entry] = frozenset()  # for a recursive call
            self._arguments[entry] = self._read_first(entry)
        return [index for index in (*ARGUMENTS, RAX) if index in self._arguments[entry]]

    def _read_first(self, entry: int) -> frozenset[int]:
        used: set[int] = set()
        seen: set[int] = set()
        todo = [(entry, frozenset[int]())]
        while todo and len(seen) < MAX_INSTRUCTIONS:
            address, written = todo.pop()
            if address in seen or not (instruction := self._at(address)):
                continue
            seen.add(address)
            used |= self._reads(instruction) - written
            if instruction.mnemonic == "call":
                if instruction.target is not None and len(self._arguments) < MAX_INSTRUCTIONS:
                    used |= set(self.arguments(instruction.target)) - written
            else:
                written |= instruction.written
                todo += [(following, written) for following in self._successors(instruction)]
        return frozenset(used)

    def call_before(self, address: int) -> Instruction | None:
        """The call that would push this address."""
        for size in _CALL_SIZES:
            found = self._at(address - size) if address > size else None
            if found and found.mnemonic == "call" and found.size == size:
                return found
        return None


def _depth_after(instruction: Instruction, depth: Depth) -> Depth:
    rsp, rbp = depth
    change = None
    match instruction.mnemonic, instruction.operands:
        case mnemonic, _ if mnemonic.startswith(("push", "pop")) and mnemonic != "popcnt":
            change = -instruction.raw.stack_pointer_increment
        case "leave", _:
            return Depth(None if rbp is None else rbp - 8, None)
        case "mov", (Register("rbp"), Register("rsp")):
            return Depth(rsp, rsp)
        case "mov", (Register("rsp"), Register("rbp")):
            return Depth(rbp, rbp)
        case "sub", (Register("rsp"), Immediate(value)):
            change = signed(value)
        case "add", (Register("rsp"), Immediate(value)):
            change = -signed(value)
        case "lea", (Register("rsp"), MemoryOperand(Register("rsp"), None) as source):
            change = -source.displacement
        case "lea", (Register("rsp"), MemoryOperand(Register("rbp"), None) as source):
            rsp, change = rbp, -source.displacement
        case "call" | "ret", _:
            return depth
        case _ if RSP not in instruction.written:
            return depth
    return Depth(None if rsp is None or change is None else rsp + change, rbp)
