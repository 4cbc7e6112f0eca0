"""The writes to a range of memory. Nothing else is logged, so its steps show no registers."""

from __future__ import annotations

from collections.abc import Iterator, MutableSequence
from contextlib import contextmanager

from harness.linux.process import Process
from harness.machine.instruction import Instruction, decode
from harness.machine.registers import RIP, RSP
from harness.machine.rewrite.instrument import Instrument
from harness.observe.steps import Access, Step
from harness.observe.strace import CALL_BYTES

_WIDEST_VALUE, _KERNELS_VALUE = 32, 8  # bytes that are kept of what was written


class _LastStop(Instrument):
    """Remembers rip at the last stop, since the kernel may change it before it writes."""

    def __init__(self, registers: memoryview) -> None:
        self._registers, self.rip = registers, registers[RIP]

    def stopped(self, cause: int) -> None:
        self.rip = self._registers[RIP]


@contextmanager
def watching(process: Process, within: range, found: MutableSequence[Step]) -> Iterator[None]:
    """Adds to `found` the instructions and the system calls that write there."""
    machine = process.machine
    last_stop = _LastStop(machine.registers)

    def note(instruction: Instruction, address: int, size: int, shown: int) -> None:
        value = int.from_bytes(machine.memory.peek(address, min(size, shown)), "little")
        registers = machine.registers.tolist()
        registers[RSP] -= instruction.raw.stack_pointer_increment
        registers[RIP] = instruction.address
        access = Access(writes=True, address=address, size=size, value=value)
        found.append(Step(instruction, process.frame, registers, {}, [access]))

    def by_program(instruction: Instruction, _writes: bool, address: int, size: int) -> None:
        note(instruction, address, size, _WIDEST_VALUE)

    def by_kernel(address: int, size: int) -> None:
        start, stop = max(address, within.start), min(address + size, within.stop)
        if start < stop and (instruction := decode(machine.memory, last_stop.rip - CALL_BYTES)):
            note(instruction, start, stop - start, _KERNELS_VALUE)

    machine.memory.write_listeners.append(by_kernel)
    try:
        with (
            machine.instrumented(last_stop),
            machine.watch(within.start, len(within), reads=False, writes=True, callback=by_program),
        ):
            yield
    finally:
        machine.memory.write_listeners.remove(by_kernel)
