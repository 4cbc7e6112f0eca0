"""Which lines and branches of the assembly have run.

Lines cost nothing: Unicorn translates a block only when it is about to run it. A conditional jump
gets a probe, which is taken off again once the jump has gone both ways.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from harness.binary.elf import Image
from harness.linux.process import Process
from harness.machine.cpu import Machine
from harness.machine.engine import REG_GENERAL, REG_RFLAGS
from harness.machine.registers import ARITHMETIC_FLAGS, FLAGS, RCX, RIP

if TYPE_CHECKING:
    from harness.machine.decode import Instruction

TAKEN, NOT_TAKEN = 1, 2
ADDRESS_SIZE_PREFIX = 0x67  # makes a jump look at ecx


class Hits:
    """What has run of one program, on any machine."""

    def __init__(self) -> None:
        self.blocks: set[tuple[int, int]] = set()  # start and end
        self.branches: dict[int, int] = {}  # TAKEN | NOT_TAKEN


class Coverage:
    def __init__(self, branches: bool) -> None:
        self.branches = branches
        self.programs: dict[Image, Hits] = {}


#: While set, every program that is loaded or started is measured.
active: Coverage | None = None


def attach(process: Process) -> None:
    if active is not None:
        hits = active.programs.setdefault(process.image, Hits())
        _Meter(process.machine, hits, active.branches)


class _Meter:
    def __init__(self, machine: Machine, hits: Hits, branches: bool) -> None:
        self._machine, self._hits, self._branches = machine, hits, branches
        self._newest: tuple[int, int] | None = None
        self._probed: dict[int, Instruction] = {}
        self._values = memoryview(bytearray(16)).cast("Q")
        self._read, _ = machine.engine.batch((REG_RFLAGS, REG_GENERAL[RCX]), self._values)
        machine.translation_listeners.append(self._on_translation)
        machine.stop_listeners.append(self._on_stop)

    def _on_translation(self, address: int, size: int) -> None:
        block = address, address + size
        if self._machine.memory.peek(address, 1) == b"\xcc":  # replaced by a Python function
            return
        if block not in self._hits.blocks:
            self._newest = block
            self._hits.blocks.add(block)
        if self._branches:
            from harness.machine.decode import decode_block

            for last in decode_block(address, self._machine.memory.peek(address, size), size)[-1:]:
                known = self._hits.branches.get(last.address) == TAKEN | NOT_TAKEN
                if last.is_branch and not known and last.address not in self._probed:
                    self._probed[last.address] = last
                    self._machine.add_probe(last.address, self._on_branch)

    def _on_stop(self, unfinished: bool) -> None:
        """A block that faulted the first time did not all run, and is new again the next time."""
        newest, self._newest, rip = self._newest, None, self._machine.registers[RIP]
        faulted = unfinished and self._machine.fault.rip == rip
        if faulted and newest and newest[0] <= rip < newest[1]:
            self._hits.blocks.remove(newest)
            self._hits.blocks.add((newest[0], rip + 1))
            self._machine.add_probe(rip, _nothing)  # one that comes and goes drops the translation
            self._machine.remove_probe(rip, _nothing)

    def _on_branch(self, address: int) -> None:
        jump, branches = self._probed.get(address), self._hits.branches
        if jump is None:
            return
        self._read()
        rflags, rcx = self._values
        rcx = rcx & 0xFFFF_FFFF if jump.code[0] == ADDRESS_SIZE_PREFIX else rcx
        direction = _direction(jump, rflags & ARITHMETIC_FLAGS, min(rcx, 2))
        branches[address] = seen = branches.get(address, 0) | direction
        if seen == TAKEN | NOT_TAKEN:
            del self._probed[address]
            self._machine.remove_probe(address, self._on_branch)
            self._machine.pause()


def _nothing(_address: int) -> None:
    pass


@cache
def _direction(jump: Instruction, rflags: int, rcx: int) -> int:
    """Of rcx it matters only whether it is 0, 1 or more."""
    carry, parity, zero, sign, overflow = (
        bool(rflags & FLAGS[name]) for name in ("cf", "pf", "zf", "sf", "of")
    )
    if jump.mnemonic.startswith("loop"):
        taken = rcx != 1 and {"loope": zero, "loopne": not zero}.get(jump.mnemonic, True)
    elif jump.mnemonic.endswith("cxz"):
        taken = not rcx
    else:
        condition, less = jump.code[-2 if jump.size < 6 else -5] & 15, sign != overflow
        holds = (overflow, carry, zero, carry or zero, sign, parity, less, less or zero)
        taken = holds[condition >> 1] != condition & 1
    return TAKEN if taken else NOT_TAKEN
