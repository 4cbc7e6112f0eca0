"""The CPU: a correct x86-64 with named registers, which runs until it needs the outside.

It runs in one of two ways. A *free* run is fastest, and pauses only now and then. A *counted* run
knows how many instructions it has completed and can stop before any one; instruments need that.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from harness.machine import engine as uc
from harness.machine.execution import FAULT, HALT, PAUSE, SYSCALL, Execution
from harness.machine.instruction import Instruction
from harness.machine.memory import DEFAULT_LIMIT, MemorySnapshot
from harness.machine.operands import MemoryOperand
from harness.machine.private_memory import Area
from harness.machine.registers import NAMES, PARTS, low_bits, split_name
from harness.machine.rewrite.additions import Additions
from harness.machine.rewrite.counting import SLICE
from harness.machine.rewrite.instrument import Instrument

if TYPE_CHECKING:
    from harness.machine.rewrite.watch import AccessCallback

__all__ = ["FAULT", "HALT", "PAUSE", "SLICE", "SYSCALL", "Machine", "Probe", "Snapshot"]

#: Called with the address of an instruction, before that runs. If the instruction is begun again,
#: as after a halt, it is called again.
Probe = Callable[[int], None]

_SEGMENT_BASES = {"fs_base": uc.REG_FS_BASE, "gs_base": uc.REG_GS_BASE}
_FLOATING_WORDS = {"mxcsr": "mxcsr", "fctrl": "control", "fstat": "status", "ftag": "tags"}
#: So many calls for removed probes cost about as much as copying the blocks again without them.
_MOST_IDLE_PROBE_CALLS = 200


class Snapshot(NamedTuple):
    """All of a machine's state."""

    context: bytes  # Unicorn's CPU state
    registers: bytes
    state: bytes  # the registers that Unicorn lacks
    modes: frozenset[str]
    memory: MemorySnapshot
    executed: int  # `Machine.count`


class Machine(Execution):
    """One CPU with its memory. `execution.py` has `run`."""

    def __init__(self, memory_limit: int = DEFAULT_LIMIT) -> None:
        nothing_added = Additions(
            modes=frozenset(), counted=False, instruments=(), probed=frozenset(), probe=_run_probes
        )
        super().__init__(memory_limit, nothing_added)
        self.floating.on_careful = lambda: self.set_mode("careful")
        self._probes: dict[int, list[Probe]] = {}
        self._idle_probe_calls = 0
        self._areas: dict[str, Area] = {}

    @property
    def blocks(self) -> dict[int, tuple[Instruction, ...]]:
        """Every block that has been about to run, by its address."""
        return self._translator.blocks

    # Registers by name

    def get(self, name: str) -> int:
        """A general register or a part of one, rip, rflags, fs_base, gs_base, xmm0 to ymm15, mm0
        to mm7, st0 to st7, mxcsr, or the x87's fctrl, fstat or ftag."""
        if name in PARTS:
            index, shift, bits = PARTS[name]
            return (self.registers[index] >> shift) & low_bits(bits)
        if name in NAMES:
            return self.registers[NAMES.index(name)]
        if name in _SEGMENT_BASES:
            return self._engine.get(_SEGMENT_BASES[name])
        if name in _FLOATING_WORDS:
            return int(getattr(self.floating, _FLOATING_WORDS[name]))
        family, number = split_name(name)
        return int(getattr(self.floating, family)(number))

    def set(self, name: str, value: int) -> None:
        """Set any register that `get` knows. Setting a part, even eax, leaves the rest alone."""
        if name in PARTS:
            index, shift, bits = PARTS[name]
            rest = self.registers[index] & ~(low_bits(bits) << shift)
            self.registers[index] = rest | ((value & low_bits(bits)) << shift)
        elif name in NAMES:
            self.registers[NAMES.index(name)] = value
        elif name in _SEGMENT_BASES:
            self._engine.set(_SEGMENT_BASES[name], value)
        elif name in _FLOATING_WORDS:
            setattr(self.floating, _FLOATING_WORDS[name], value)
        else:
            family, number = split_name(name)
            getattr(self.floating, f"set_{family}")(number, value)

    def address_of(self, operand: MemoryOperand) -> int:
        """Where a memory operand points now."""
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
        """The copies go on calling Python at this address for a while, because a probe is often
        added again soon, and copying is slow."""
        self._probes[address] = [other for other in self._probes[address] if other != probe]
        if not self._probes[address]:
            del self._probes[address]

    def _probe(self, address: int) -> None:
        probes = self._probes.get(address, ())
        for probe in probes:
            probe(address)
        if not probes:
            self._idle_probe_calls += 1
            if self._idle_probe_calls > _MOST_IDLE_PROBE_CALLS:
                self._idle_probe_calls = 0
                self._change_additions(probed=frozenset(self._probes))

    # Between runs

    def count_instructions(self, wanted: bool) -> None:
        """Ask for counted runs, or withdraw one such request."""
        self.counting += 1 if wanted else -1
        self._change_additions(counted=self.counting > 0)

    def attach(self, instrument: Instrument) -> None:
        """Add an instrument's code to the blocks that run from now on."""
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
        """Drop all copies. An instrument calls this when the code that it adds has changed."""
        self._translator.make_stale()

    @contextmanager
    def watch(
        self, start: int, size: int, reads: bool, writes: bool, callback: "AccessCallback"
    ) -> Iterator[None]:
        """Call back after each instruction that has used any of these bytes."""
        from harness.machine.rewrite.watch import Watch

        with self.instrumented(Watch(range(start, start + size), reads, writes, callback)):
            yield

    def allocate(self, size: int, saved: bool = False, key: str = "") -> Area:
        """Zeroed memory for an instrument, which lasts as long as the machine.

        A page costs nothing until it is used. Snapshots hold the memory if it is `saved`. A call
        with the `key` of an earlier one returns the earlier memory, with its contents.
        """
        assert not self._translator.is_translating, "Unicorn cannot take memory while it copies"
        if not key or key not in self._areas:
            self._areas[key] = self.memory.private.allocate(size, saved, self.memory.note_changed)
        return self._areas[key]

    def share(self, memory: memoryview) -> int:
        """Let copies use this memory, which other machines may be using too. Returns its address.
        Its size must be a multiple of 2 MiB."""
        return self.memory.private.share(memory)

    def snapshot(self) -> Snapshot:
        return Snapshot(
            context=self._engine.save(),
            registers=self._register_bytes.tobytes(),
            state=self.memory.private.state.tobytes(),
            modes=self._translator.additions.modes,
            memory=self.memory.snapshot(),
            executed=self.count,
        )

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot, which may have been taken of another machine."""
        self._engine.restore(snapshot.context)
        self._register_bytes[:] = snapshot.registers
        self.memory.private.state[:] = snapshot.state
        for mode in snapshot.modes:
            self.set_mode(mode)
        self.memory.restore(snapshot.memory)
        self.count = snapshot.executed


def _run_probes(machine: Machine, instruction: Instruction) -> None:
    machine._probe(instruction.address)
