"""Each instruction that runs, with all that it changed."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from harness.linux.events import Event
from harness.linux.process import Process
from harness.machine import fpu
from harness.machine.decode import Instruction, decode
from harness.machine.engine import REG_FP0, REG_FPSW, REG_FPTAG, REG_XMM0
from harness.machine.observers import Observer
from harness.machine.registers import NAMES, RCX, RDI, RIP, RSP
from harness.observe import handlers

_CHANGEABLE = NAMES[:RIP]
_EMPTY = 3  # an x87 register's tag
SIGNAL_FRAME_BYTES = 1024


class Access(NamedTuple):
    writes: bool
    address: int
    size: int
    value: int


class Delivery(NamedTuple):
    """A signal's handler was entered."""

    signal: int
    changes: dict[str, int]


class Step(NamedTuple):
    instruction: Instruction
    frame: int
    before: list[int]  # the registers, in the order of `machine.registers.NAMES`
    changes: dict[str, int]  # the registers that it changed, with their new values
    accesses: list[Access]
    delivery: Delivery | None = None  # after it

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
        self._instructions: dict[int, tuple[Instruction | None, str]] = {}
        # Each is [instruction, frame, before, accesses, floats, the registers before a delivery].
        self._begun: list[list[Any]] = []
        self._accesses: list[Access] = []
        self._float = ""  # the SSE or x87 register that the last instruction may have changed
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

    def _on_event(self, event: Event | None) -> None:
        self._frame, machine = self._process.frame, self._machine
        if self._begun and handlers.delivers(event):
            self._begun[-1][5] = saved = handlers.entering(machine.memory, machine.registers)
            frames = range(machine.registers[RSP], machine.registers[RSP] + SIGNAL_FRAME_BYTES)
            self._accesses[:] = [
                each
                for each in self._accesses
                if not (saved and each.size > 8 and each.address in frames)
            ]

    def _on_stop(self, unfinished: bool) -> None:
        """An instruction that was begun but faulted is no step."""
        self._note_float()  # before the kernel can change it
        last = self._begun[-1] if self._begun else None
        spins = last and last[0] and last[0].target == last[0].address
        if unfinished and last and not spins and last[2] == self._machine.registers.tolist():
            last[0] = None

    def _on_instruction(self, _engine: int, address: int, _size: int, _word: int) -> None:
        machine = self._machine
        machine.refresh()
        if True:
            found = decode(machine.memory, address)
            self._instructions[address] = found, _float_written(found) if found else ""
        instruction, written = self._instructions[address]
        self._begin(instruction, machine.registers.tolist())
        self._float = written

    def _note_float(self) -> None:
        name, self._float, engine = self._float, "", self._machine.engine
        if name == "st0":
            register = fpu.stack_register(engine.get(REG_FPSW), 0)
            if engine.get(REG_FPTAG) >> 2 * (register - REG_FP0) & 3 != _EMPTY:
                self._begun[-1][4] = {name: engine.get(register, 10)}
        elif name:
            self._begun[-1][4] = {name: engine.get(REG_XMM0 + int(name[3:]), 16)}

    def _begin(self, instruction: Instruction | None, registers: list[int]) -> None:
        if self._float:
            self._note_float()
        self._accesses = []
        self._begun.append([instruction, self._frame, registers, self._accesses, None, None])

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
        for (instruction, frame, before, accesses, floats, saved), following in pairwise(begun):
            # Unicorn enters a `rep` instruction once more than it repeats.
            if instruction is None or (not before[RCX] and instruction.repeats and not accesses):
                continue
            after = following[2]
            if accesses and after == before and accesses[-1].writes:
                continue  # It wrote to its own block of code, so Unicorn begins it again.
            changes = _changes(before, saved or after)
            delivery = Delivery(after[RDI], _changes(saved, after)) if saved else None
            yield Step(
                instruction,
                frame,
                before,
                changes | floats if floats else changes,
                accesses,
                delivery,
            )


def _changes(before: list[int], after: list[int]) -> dict[str, int]:
    pairs = zip(_CHANGEABLE, before, after, strict=False)
    return {name: new for name, old, new in pairs if old != new}


def _float_written(instruction: Instruction) -> str:
    first = instruction.operands[0] if instruction.operands else ""
    if instruction.mnemonic.startswith("f"):
        return "st0"
    return first if first.startswith("xmm") and first[3:].isdigit() else ""
