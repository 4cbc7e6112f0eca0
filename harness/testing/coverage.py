"""Which lines and branches of the assembly have run.

Lines cost nothing: Unicorn translates a block only when it is about to run it. A conditional jump
gets a probe, which is taken off again once the jump has gone both ways.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.binary.elf import Image
from harness.linux.process import Process
from harness.machine.cpu import Machine
from harness.machine.registers import FLAGS, RCX, RFLAGS, RIP

if TYPE_CHECKING:
    from harness.machine.decode import Instruction

TAKEN, NOT_TAKEN = 1, 2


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
        """A block that faulted the first time did not all run."""
        newest, self._newest, rip = self._newest, None, self._machine.registers[RIP]
        faulted = unfinished and self._machine.fault.rip == rip
        if faulted and newest and newest[0] <= rip < newest[1]:
            self._hits.blocks.remove(newest)
            self._hits.blocks.add((newest[0], rip + 1))

    def _on_branch(self, address: int) -> None:
        machine, branches = self._machine, self._hits.branches
        if address in self._probed:
            machine.refresh()
            taken = is_taken(
                self._probed[address], machine.registers[RFLAGS], machine.registers[RCX]
            )
            branches[address] = branches.get(address, 0) | (TAKEN if taken else NOT_TAKEN)
            if branches[address] == TAKEN | NOT_TAKEN:
                del self._probed[address]
                machine.remove_probe(address, self._on_branch)
                machine.pause()


def is_taken(jump: Instruction, rflags: int, rcx: int) -> bool:
    carry, parity, zero, sign, overflow = (
        bool(rflags & FLAGS[name]) for name in ("cf", "pf", "zf", "sf", "of")
    )
    if jump.mnemonic.startswith("loop"):
        return rcx != 1 and {"loope": zero, "loopne": not zero}.get(jump.mnemonic, True)
    if jump.mnemonic.endswith("cxz"):
        return not (rcx & 0xFFFF_FFFF if jump.mnemonic == "jecxz" else rcx)
    condition = jump.code[-2 if jump.size < 6 else -5] & 15
    less = sign != overflow
    holds = (overflow, carry, zero, carry or zero, sign, parity, less, less or zero)
    return holds[condition >> 1] != condition & 1
