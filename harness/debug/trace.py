"""A run's instructions as a stream, narrowed to a window. Outside it nothing is hooked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from harness.binary.declarations import true_size
from harness.debug.routines import Routines
from harness.debug.runner import Runner
from harness.debug.steps import Access, Step, Stepper
from harness.errors import Error, UsageError
from harness.machine.cpu import HALT, SYSCALL
from harness.machine.decode import decode
from harness.machine.observers import Observer
from harness.machine.registers import RIP, RSP

BATCH = 2000  # instructions between yields
#: Taking the hooks off makes Unicorn translate everything again, so they stay on for this many
#: instructions after a routine, in case it is called again.
LINGER = 4000


class Window(NamedTuple):
    routine: str | None = None
    callees: bool = True
    writes: str | None = None


def trace(runner: Runner, window: Window) -> Iterator[Step]:
    if window.writes and window.routine:
        raise UsageError("a trace is narrowed to a routine or to a variable, not both")
    if window.writes:
        return _writes(runner, window.writes)
    return _Routine(runner, window).steps() if window.routine else _everything(runner)


def _batch(runner: Runner, stepper: Stepper) -> Iterator[Step]:
    """Steps come out before what a system call prints, and before an error."""
    try:
        stop = runner.execute(BATCH)
    except Error:
        yield from stepper.take()
        raise
    yield from stepper.take()
    runner.serve(stop)


def _everything(runner: Runner) -> Iterator[Step]:
    stepper = Stepper(runner.process)
    stepper.attach()
    try:
        while runner.running:
            yield from _batch(runner, stepper)
    finally:
        last = stepper.detach()
    yield from last


class _Routine:
    def __init__(self, runner: Runner, window: Window) -> None:
        self._runner, self._machine = runner, runner.process.machine
        image, memory = runner.process.image, self._machine.memory
        symbol = image.symbols[window.routine or ""]
        if not symbol.code:
            raise UsageError(f"{symbol.name} is not code; to follow a variable, use --writes")
        self._entry, self._callees = symbol.address, window.callees
        self._doors = {symbol.address}  # where the window can open
        self._body: set[int] = set()
        if not window.callees:
            self._body = {*Routines(image, memory).body(symbol.address, tail_calls=False)}
            calls = (decode(memory, address) for address in self._body)
            self._doors |= {each.end for each in calls if each and each.mnemonic == "call"}
            self._body.update(range(symbol.address, symbol.end))
        self._stepper = Stepper(runner.process)
        self._slot: int | None = None  # of the return address, while the routine is active
        self._idle = 0

    def _on_door(self, _address: int) -> None:
        if not self._stepper.attached:
            self._machine.halt()

    def _inside(self, step: Step) -> bool:
        if not self._callees:
            inside = step.address in self._body
        else:
            if self._slot is not None and step.before[RSP] > self._slot:
                self._slot = None
            if self._slot is None and step.address == self._entry:
                self._slot = step.before[RSP]
            inside = self._slot is not None
        self._idle = 0 if inside else self._idle + 1
        return inside

    def steps(self) -> Iterator[Step]:
        runner, stepper = self._runner, self._stepper
        for door in self._doors:
            self._machine.add_probe(door, self._on_door)
        try:
            while runner.running:
                if stepper.attached:
                    yield from filter(self._inside, _batch(runner, stepper))
                    if self._idle > LINGER and stepper.latest not in self._doors:
                        yield from filter(self._inside, stepper.detach())
                elif (stop := runner.execute()) == HALT:
                    self._idle = 0
                    stepper.attach()
                else:
                    runner.serve(stop)
        finally:
            for door in self._doors:
                self._machine.remove_probe(door, self._on_door)
            last = stepper.detach() if stepper.attached else []
        yield from filter(self._inside, last)


def _writes(runner: Runner, name: str) -> Iterator[Step]:
    """Only the variable's memory is hooked, so these steps show no changes to registers."""
    process, machine = runner.process, runner.process.machine
    symbol = process.image.symbols[name]
    within = range(symbol.address, symbol.address + true_size(process.image, symbol))
    found: list[Step] = []

    def note(rip: int, address: int, size: int, value: int) -> None:
        instruction = decode(machine.memory, rip)
        if instruction and address < within.stop and address + size > within.start:
            access = Access(True, address, size, value & (1 << 8 * min(size, 8)) - 1)
            found.append(Step(instruction, process.frame, machine.registers.tolist(), {}, [access]))

    def by_program(rip: int, _writes: bool, address: int, size: int, value: int) -> None:
        machine.refresh()
        note(rip, address, size, value)

    def by_kernel(address: int, size: int) -> None:
        value = int.from_bytes(machine.memory.peek(address, 8), "little")
        note(called_at, address, size, value)

    observer, called_at = Observer(machine), machine.registers[RIP] - 2
    observer.accesses(by_program, reads=False, within=within)
    machine.memory.write_listeners.append(by_kernel)
    try:
        while runner.running:
            stop = runner.execute()
            if stop == SYSCALL:
                called_at = machine.registers[RIP] - 2
            runner.serve(stop)
            yield from found
            found.clear()
    finally:
        observer.close()
        machine.memory.write_listeners.remove(by_kernel)
