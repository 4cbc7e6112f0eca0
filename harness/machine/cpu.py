"""The CPU: a correct x86-64 with named registers, which runs until it needs the outside.

It runs in one of two ways. Free, it is fastest, and pauses only now and then. Counted, it knows
how many instructions it has run and can stop before any one; instruments need that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.machine import engine as uc
from harness.machine.execution import FAULT, HALT, PAUSE, SYSCALL, Execution
from harness.machine.instruction import Instruction
from harness.machine.memory import DEFAULT_LIMIT, MemorySnapshot
from harness.machine.operands import MemoryOperand
from harness.machine.private_memory import Area
from harness.machine.registers import NAMES, PARTS
from harness.machine.rewrite.additions import Additions
from harness.machine.rewrite.counting import SLICE

if TYPE_CHECKING:
    from harness.machine.rewrite.instrument import Instrument
    from harness.machine.rewrite.watch import AccessCallback

__all__ = ["FAULT", "HALT", "PAUSE", "SLICE", "SYSCALL", "Machine", "Probe", "Snapshot"]

#: Called with the address of an instruction, before that runs. If the instruction is begun again,
#: as after a halt, it is called again.
Probe = Callable[[int], None]

_SEGMENT_BASES = {"fs_base": uc.REG_FS_BASE, "gs_base": uc.REG_GS_BASE}
_FLOATING_WORDS = {"mxcsr": "mxcsr", "fctrl": "control", "fstat": "status", "ftag": "tags"}
_IDLE_PROBE_CALLS = 200  # cost about as much as copying the blocks again without those probes


class Snapshot(NamedTuple):
    context: bytes
    registers: bytes
    state: bytes  # the registers that Unicorn lacks
    modes: frozenset[str]
    memory: MemorySnapshot
    executed: int


class Machine(Execution):
    def __init__(self, memory_limit: int = DEFAULT_LIMIT) -> None:
        super().__init__(memory_limit, Additions(frozenset(), False, (), frozenset(), _run_probes))
        self.floating.on_careful = lambda: self.set_mode("careful")
        self._probes: dict[int, list[Probe]] = {}
        self._idle_probe_calls = 0
        self._areas: dict[str, Area] = {}

    @property
    def blocks(self) -> dict[int, tuple[Instruction, ...]]:
        """Every block that has been about to run, by its address."""
        return self._translator.blocks

    def _change_additions(self, **changes: Any) -> None:
        translator = self._translator
        additions = translator.additions._replace(**changes)
        if additions != translator.additions:
            translator.additions = additions
            translator.make_stale()

    def set_mode(self, mode: str) -> None:
        """Change for good how some instructions are carried out. "careful" is for unusual
        floating-point settings, and "released" for recordings of format 1."""
        if mode not in self._translator.additions.modes:
            self._change_additions(modes=self._translator.additions.modes | {mode})

    # Registers by name

    def get(self, name: str) -> int:
        """A general register or a part of one, rip, rflags, fs_base, gs_base, xmm0 to ymm15, mm0
        to mm7, st0 to st7, mxcsr, or the x87's fctrl, fstat or ftag."""
        if name in PARTS:
            index, shift, bits = PARTS[name]
            return self.registers[index] >> shift & (1 << bits) - 1
        if name in NAMES:
            return self.registers[NAMES.index(name)]
        if name in _SEGMENT_BASES:
            return self._engine.get(_SEGMENT_BASES[name])
        if name in _FLOATING_WORDS:
            return int(getattr(self.floating, _FLOATING_WORDS[name]))
        stem = name.rstrip("0123456789")
        return int(getattr(self.floating, stem)(int(name[len(stem) :])))

    def set(self, name: str, value: int) -> None:
        """The rest of the register, where this is a part of one, stays as it is."""
        if name in PARTS:
            index, shift, bits = PARTS[name]
            mask = (1 << bits) - 1 << shift
            self.registers[index] = self.registers[index] & ~mask | value << shift & mask
        elif name in NAMES:
            self.registers[NAMES.index(name)] = value
        elif name in _SEGMENT_BASES:
            self._engine.set(_SEGMENT_BASES[name], value)
        elif name in _FLOATING_WORDS:
            setattr(self.floating, _FLOATING_WORDS[name], value)
        else:
            stem = name.rstrip("0123456789")
            getattr(self.floating, f"set_{stem}")(int(name[len(stem) :]), value)

    def address_of(self, operand: MemoryOperand) -> int:
        base = self.get(f"{operand.segment}_base") if operand.segment else 0
        return operand.address(self.registers, base)

    def private(self, address: int, size: int) -> memoryview:
        """The bytes at an address from `private.state` or `private.scratch`."""
        return self.memory.private.view(address, size)

    # Probes: callbacks before single instructions, which leave the rest at full speed

    def add_probe(self, address: int, probe: Probe) -> None:
        self._probes[address] = [*self._probes.get(address, ()), probe]
        if address not in self._translator.additions.probed:
            self._change_additions(probed=self._translator.additions.probed | {address})

    def remove_probe(self, address: int, probe: Probe) -> None:
        """The copies go on calling Python there for a while, as the probe often comes back."""
        self._probes[address] = [other for other in self._probes[address] if other != probe]
        if not self._probes[address]:
            del self._probes[address]

    def _probe(self, address: int) -> None:
        probes = self._probes.get(address, ())
        for probe in probes:
            probe(address)
        if not probes:
            self._idle_probe_calls += 1
            if self._idle_probe_calls > _IDLE_PROBE_CALLS:
                self._idle_probe_calls = 0
                self._change_additions(probed=frozenset(self._probes))

    # Between runs

    def count_instructions(self, wanted: bool) -> None:
        """Ask for counted runs, or withdraw one such request."""
        self.counting += 1 if wanted else -1
        self._change_additions(counted=self.counting > 0)

    def attach(self, instrument: Instrument) -> None:
        if instrument.counted:
            self.count_instructions(True)
        self._change_additions(instruments=(*self._translator.additions.instruments, instrument))

    def detach(self, instrument: Instrument) -> None:
        attached = self._translator.additions.instruments
        self._change_additions(instruments=tuple(i for i in attached if i is not instrument))
        if instrument.counted:
            self.count_instructions(False)

    @contextmanager
    def instrumented(self, instrument: Instrument) -> Iterator[None]:
        self.attach(instrument)
        try:
            yield
        finally:
            self.detach(instrument)

    def copy_again(self) -> None:
        """For an instrument that would now write other code than it has written so far."""
        self._translator.make_stale()

    @contextmanager
    def watch(
        self, start: int, size: int, reads: bool, writes: bool, callback: AccessCallback
    ) -> Iterator[None]:
        """Call back after each instruction that has used any of these bytes."""
        from harness.machine.rewrite.watch import Watch

        with self.instrumented(Watch(range(start, start + size), reads, writes, callback)):
            yield

    def allocate(self, size: int, saved: bool = False, key: str = "") -> Area:
        """Zeroed memory for an instrument, for as long as the machine lasts. It costs nothing
        until it is used. If it is `saved`, snapshots hold it. With the `key` of an earlier call, it
        is that memory again, as it was left."""
        assert not self._translator.is_translating, "Unicorn cannot take memory while it copies"
        if not key or key not in self._areas:
            self._areas[key] = self.memory.private.allocate(size, saved, self.memory.note_changed)
        return self._areas[key]

    def share(self, memory: memoryview) -> int:
        """Let copies use this memory, which other machines may be using too. Returns its address.
        Its size must be a multiple of 2 MiB."""
        return self.memory.private.share(memory)

    def snapshot(self) -> Snapshot:
        context, state = self._engine.save(), self.memory.private.state.tobytes()
        modes, memory = self._translator.additions.modes, self.memory.snapshot()
        return Snapshot(context, self._bytes.tobytes(), state, modes, memory, self.count)

    def restore(self, snapshot: Snapshot) -> None:
        """The snapshot may be another machine's."""
        self._engine.restore(snapshot.context)
        self._bytes[:] = snapshot.registers
        self.memory.private.state[:] = snapshot.state
        for mode in snapshot.modes:
            self.set_mode(mode)
        self.memory.restore(snapshot.memory)
        self.count = snapshot.executed


def _run_probes(machine: Machine, instruction: Instruction) -> None:
    machine._probe(instruction.address)
