"""The writes to a range of memory. Nothing else is hooked, so the steps show no registers."""

from __future__ import annotations

from collections.abc import Iterator, MutableSequence
from contextlib import contextmanager

from harness.linux.process import Process
from harness.machine.decode import decode
from harness.machine.observers import Observer
from harness.machine.registers import RIP
from harness.observe.steps import Access, Step
from harness.observe.strace import CALL_BYTES


@contextmanager
def watching(process: Process, within: range, found: MutableSequence[Step]) -> Iterator[None]:
    """Adds to `found` the instructions and the system calls that write there."""
    machine = process.machine
    stopped_at, latest = machine.registers[RIP], (0, 0, 0)

    def note(rip: int, access: Access) -> None:
        overlaps = access.address < within.stop and access.address + access.size > within.start
        if overlaps and (instruction := decode(machine.memory, rip)):
            found.append(Step(instruction, process.frame, machine.registers.tolist(), {}, [access]))

    def by_program(rip: int, _writes: bool, address: int, size: int, value: int) -> None:
        nonlocal latest
        machine.refresh()
        # Unicorn begins an instruction again if it writes to its own block of code.
        if latest != (rip, address, machine.position - 1):
            note(rip, Access(True, address, size, value & (1 << 8 * size) - 1))
        latest = rip, address, machine.position

    def by_kernel(address: int, size: int) -> None:
        start, stop = max(address, within.start), min(address + size, within.stop)
        if start < stop:
            value = int.from_bytes(machine.memory.peek(start, min(stop - start, 8)), "little")
            note(stopped_at - CALL_BYTES, Access(True, start, stop - start, value))

    def on_stop(_unfinished: bool) -> None:
        nonlocal stopped_at
        stopped_at = machine.registers[RIP]

    observer = Observer(machine)
    observer.accesses(by_program, reads=False, within=within)
    machine.memory.write_listeners.append(by_kernel)
    machine.stop_listeners.append(on_stop)
    try:
        yield
    finally:
        observer.close()
        machine.memory.write_listeners.remove(by_kernel)
        machine.stop_listeners.remove(on_stop)
