"""Each instruction that runs, with all that it changed."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from harness.linux.process import Process
from harness.machine.decode import Instruction, decode
from harness.machine.engine import REG_XMM0
from harness.machine.observers import Observer
from harness.machine.registers import NAMES, RCX, RIP

_CHANGEABLE = NAMES[:RIP]


class Access(NamedTuple):
    writes: bool
    address: int
    size: int
    value: int


class Step(NamedTuple):
    instruction: Instruction
    frame: int
    before: list[int]  # the registers, in the order of `machine.registers.NAMES`
    changes: dict[str, int]  # the registers that it changed, with their new values
    accesses: list[Access]

    @property
    def address(self) -> int:
        return self.instruction.address

    @property
    def registers(self) -> dict[str, int]:
        """All of them, as they were before it."""
        return dict(zip(NAMES, self.before, strict=True))

    def wrote(self, address: int, size: int) -> bool:
        return any(a.writes and -a.size < a.address - address < size for a in self.accesses)


class Stepper:
    """While attached, collects steps for `take`. Run in short slices to keep that small."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._machine = machine = process.machine
        self._observer = Observer(machine)
        self._instructions: dict[int, tuple[Instruction | None, int]] = {}
        self._begun: list[list[Any]] = []  # [instruction, frame, before, accesses, vector]
        self._accesses: list[Access] = []
        self._vector = -1  # the SSE register that the last instruction may have changed
        self._frame = 0
        self.attached = False

    def attach(self) -> None:
        self.attached = True
        self._frame = self._process.frame
        self._observer.instructions(self._on_instruction)
        self._observer.accesses(self._on_access)
        for listeners, listener in self._listeners():
            listeners.append(listener)

    def detach(self) -> list[Step]:
        """Returns the steps that `take` had not yet given."""
        self.attached = False
        self._observer.close()
        for listeners, listener in self._listeners():
            listeners.remove(listener)
        self._begin(None, self._machine.registers.tolist())
        steps = list(self.take())
        self._begun.clear()
        return steps

    @property
    def latest(self) -> int | None:
        """The address of the instruction that `take` still holds back."""
        return self._begun[-1][2][RIP] if self._begun else None

    def _listeners(self) -> list[tuple[list[Any], Any]]:
        machine = self._machine
        return [
            (machine.translation_listeners, self._on_translation),
            (machine.stop_listeners, self._on_stop),
            (machine.memory.write_listeners, self._on_kernel_write),
            (self._process.event_listeners, self._on_event),
        ]

    def _on_translation(self, address: int, size: int) -> None:
        for stale in range(address, address + size):
            self._instructions.pop(stale, None)

    def _on_event(self, _event: object) -> None:
        self._frame = self._process.frame

    def _on_stop(self, unfinished: bool) -> None:
        """An instruction that was begun but faulted is no step."""
        last = self._begun[-1] if self._begun else None
        spins = last and last[0] and last[0].target == last[0].address
        if unfinished and last and not spins and last[2] == self._machine.registers.tolist():
            last[0] = None

    def _on_instruction(self, _engine: int, address: int, _size: int, _word: int) -> None:
        machine = self._machine
        machine.refresh()
        if address not in self._instructions:
            found = decode(machine.memory, address)
            first = found.operands[0] if found and found.operands else ""
            vector = int(first[3:]) if first.startswith("xmm") and first[3:].isdigit() else -1
            self._instructions[address] = found, vector
        instruction, vector = self._instructions[address]
        self._begin(instruction, machine.registers.tolist())
        self._vector = vector

    def _begin(self, instruction: Instruction | None, registers: list[int]) -> None:
        if self._vector >= 0 and self._begun:
            value = self._machine.engine.get(REG_XMM0 + self._vector, 16)
            self._begun[-1][4] = {f"xmm{self._vector}": value}
        self._accesses = []
        self._begun.append([instruction, self._frame, registers, self._accesses, None])

    def _on_access(self, _rip: int, writes: bool, address: int, size: int, value: int) -> None:
        if writes:
            value &= (1 << 8 * size) - 1
        else:
            value = int.from_bytes(self._machine.memory.peek(address, size), "little")
        self._accesses.append(Access(writes, address, size, value))

    def _on_kernel_write(self, address: int, size: int) -> None:
        value = int.from_bytes(self._machine.memory.peek(address, min(size, 8)), "little")
        self._accesses.append(Access(True, address, size, value))

    def take(self) -> Iterator[Step]:
        """The steps that are complete: all but the latest, whose result the next one shows."""
        begun = self._begun[:]
        del self._begun[:-1]
        for (instruction, frame, before, accesses, vector), following in pairwise(begun):
            # Unicorn enters a `rep` instruction once more than it repeats.
            if instruction is None or (not before[RCX] and instruction.repeats and not accesses):
                continue
            changes = {
                name: new
                for name, old, new in zip(_CHANGEABLE, before, following[2], strict=False)
                if old != new
            }
            yield Step(
                instruction, frame, before, changes | vector if vector else changes, accesses
            )
