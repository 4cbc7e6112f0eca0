"""What can be learned of a routine by following its jumps, without running it."""

from __future__ import annotations

import re
from typing import NamedTuple

from harness.binary.elf import EXECUTE, Image
from harness.machine.decode import Instruction, decode
from harness.machine.memory import Memory
from harness.machine.registers import ARGUMENTS, RAX, RBP, RSP, signed

MAX_INSTRUCTIONS = 20_000
_EXIT_NUMBER = re.compile(rb"\xb8[\x3c\xe7]\0\0\0(?!.*\x0f\x05)", re.DOTALL)
_ENDS = ("ret", "jmp", "ud2", "hlt")


class Depth(NamedTuple):
    """Bytes pushed since the routine's entry; None where that is not known."""

    rsp: int | None
    rbp: int | None  # where rbp points, if it is a frame pointer


class Routines:
    def __init__(self, image: Image, memory: Memory) -> None:
        self._image, self._memory = image, memory
        self._bodies: dict[tuple[int, bool], dict[int, Depth]] = {}
        self._arguments: dict[int, frozenset[int]] = {}

    def _at(self, address: int) -> Instruction | None:
        return decode(self._memory, address) if self._memory.reach(address, 1, EXECUTE) else None

    def begins_routine(self, address: int) -> bool:
        symbol = self._image.symbols.around(address)
        return bool(symbol and symbol.address == address and symbol.declared)

    def _exits(self, syscall: Instruction) -> bool:
        """Whether its number, loaded just before, is that of exit or exit_group."""
        region = self._memory.region(syscall.address)
        start = max(syscall.address - 20, region.start if region else 0)
        before = self._memory.peek(start, syscall.address - start)
        return _EXIT_NUMBER.search(before) is not None

    def _successors(self, instruction: Instruction) -> list[int]:
        following = [] if instruction.mnemonic in _ENDS else [instruction.end]
        if instruction.mnemonic == "syscall" and self._exits(instruction):
            return []
        if instruction.mnemonic == "call":  # One that never returns may be the routine's last.
            return [] if self.begins_routine(instruction.end) else following
        return following if instruction.target is None else [instruction.target, *following]

    def body(self, entry: int, tail_calls: bool = True) -> dict[int, Depth]:
        """The instructions that it can reach without a call, and its stack's depth at each."""
        if (entry, tail_calls) not in self._bodies:
            depths: dict[int, Depth] = {}
            todo = [(entry, Depth(0, None))]
            while todo and len(depths) < MAX_INSTRUCTIONS:
                address, depth = todo.pop()
                if address in depths and depths[address].rsp not in (None, depth.rsp):
                    depth = Depth(None, depth.rbp)  # as in a loop that pushes
                elif address in depths:
                    continue
                foreign = not tail_calls and address != entry and self.begins_routine(address)
                if not foreign and (instruction := self._at(address)):
                    depths[address] = depth
                    after = _depth_after(instruction, depth)
                    todo += [(following, after) for following in self._successors(instruction)]
            self._bodies[entry, tail_calls] = depths
        return self._bodies[entry, tail_calls]

    def arguments(self, entry: int) -> list[int]:
        """The argument registers, and rax, that it reads before it writes them."""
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
            used |= instruction.read - written
            if instruction.mnemonic == "call":
                if instruction.target is not None and len(self._arguments) < MAX_INSTRUCTIONS:
                    used |= set(self.arguments(instruction.target)) - written
            else:
                written |= instruction.written
                todo += [(following, written) for following in self._successors(instruction)]
        return frozenset(used)

    def call_before(self, address: int) -> Instruction | None:
        """The call that would push this address."""
        for size in (5, 2, 3, 6, 7, 4, 8):
            found = self._at(address - size) if address > size else None
            if found and found.mnemonic == "call" and found.size == size:
                return found
        return None


def _depth_after(instruction: Instruction, depth: Depth) -> Depth:
    rsp, rbp = depth
    mnemonic, operands = instruction.mnemonic, instruction.operands
    change = None
    if mnemonic.startswith(("push", "pop")) and mnemonic != "popcnt":
        change = 8 if mnemonic.startswith("push") else -8
    elif mnemonic == "leave":
        return Depth(None if rbp is None else rbp - 8, None)
    elif mnemonic == "mov" and operands == ["rbp", "rsp"]:
        return Depth(rsp, rsp)
    elif mnemonic == "mov" and operands == ["rsp", "rbp"]:
        return Depth(rbp, rbp)
    elif operands[:1] != ["rsp"] or mnemonic in ("cmp", "test"):
        return depth
    elif mnemonic in ("add", "sub") and operands[1].lstrip("-")[0].isdigit():
        change = signed(int(operands[1], 0)) * (1 if mnemonic == "sub" else -1)
    elif mnemonic == "lea" and instruction.addresses[0][:2] in ((RSP, None), (RBP, None)):
        rsp = rsp if instruction.addresses[0].base == RSP else rbp
        change = -instruction.addresses[0].displacement
    return Depth(None if rsp is None or change is None else rsp + change, rbp)
