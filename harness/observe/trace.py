"""A run's instructions as a stream, narrowed to a window. Outside it nothing is hooked."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.binary.declarations import true_size
from harness.binary.elf import EXECUTE, Image
from harness.binary.symbols import Symbol
from harness.errors import Error, UsageError
from harness.machine.cpu import HALT
from harness.machine.decode import decode
from harness.machine.registers import RSP
from harness.observe.routines import Routines
from harness.observe.steps import Step, Stepper
from harness.observe.writes import watching
from harness.running.runner import Runner

BATCH = 2000  # instructions between yields
#: Taking the hooks off makes Unicorn translate everything again, so they stay on for this many
#: instructions after a routine, in case it is called again.
LINGER = 4000
_PLACE = re.compile(r"(?:([^+]+)\+)?(0x[0-9a-fA-F]{1,16}|0|[1-9][0-9]{0,19})")


class Window(NamedTuple):
    routine: str | None = None
    callees: bool = True
    writes: str | None = None


def trace(runner: Runner, window: Window) -> Iterator[Step]:
    if not window.writes:
        return _Routine(runner, window).steps() if window.routine else _everything(runner)
    image = runner.process.image
    spot = _spot(image, window.writes)
    symbol = spot or image.symbols[window.writes]
    size = 1 if spot else true_size(image, symbol)
    if window.routine:
        steps = _Routine(runner, window).steps()
        return (step for step in steps if step.wrote(symbol.address, size))
    return _writes(runner, range(symbol.address, symbol.address + size))


def _spot(image: Image, text: str) -> Symbol | None:
    """The byte at an address or at `name+offset`, as a trace writes them."""
    place = _PLACE.fullmatch(text)
    if place is None:
        return None
    address = (image.symbols[place[1]].address if place[1] else 0) + int(place[2], 0)
    if address >> 47:
        raise UsageError(f"{text} lies outside a program's memory")
    code = any(s.access & EXECUTE and 0 <= address - s.address < s.size for s in image.segments)
    return Symbol(text, address, 1, address + 1, code, declared=False)


def routine_named(image: Image, name: str) -> Symbol:
    symbol = _spot(image, name) or image.symbols[name]
    if not symbol.code:
        raise UsageError(f"{symbol.name} is not code; to follow a variable, use --writes")
    return symbol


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
        symbol = routine_named(runner.process.image, window.routine or "")
        self._routines = Routines(runner.process.image, self._machine.memory)
        self._entry, self._callees = symbol.address, window.callees
        self._doors: set[int] = set()  # where the window can open
        self._body = set(range(symbol.address, symbol.end))
        self._leapt = False  # whether the last step was its jump through a table
        self._stepper = Stepper(runner.process)
        self._slot: int | None = None  # of the return address, while the routine is active
        self._idle = 0

    def _on_door(self, _address: int) -> None:
        if not self._stepper.attached:
            self._machine.halt()

    def _add_doors(self, doors: set[int]) -> None:
        for door in doors - self._doors:
            self._machine.add_probe(door, self._on_door)
        self._doors |= doors

    def _add_body(self, start: int) -> None:
        body = self._routines.body(start, tail_calls=False)
        calls = (decode(self._machine.memory, address) for address in body)
        self._add_doors({each.end for each in calls if each and each.mnemonic == "call"})
        self._body.update(body)

    def _inside(self, step: Step) -> bool:
        last = step.instruction
        leaps = last.mnemonic == "jmp" and last.target is None
        if not self._callees:
            if self._leapt and not self._routines.begins_routine(step.address):
                self._add_body(step.address)
            inside = step.address in self._body
            self._leapt = inside and leaps and not step.delivery
        else:
            if self._slot is None and step.address == self._entry:
                self._slot = step.before[RSP]
            inside = self._slot is not None
            if self._slot is not None and step.changes.get("rsp", step.before[RSP]) > self._slot:
                leaves = leaps or last.mnemonic == "ret"
                self._slot = None if leaves else step.changes.get("rsp")  # as it pops argc
        self._idle = 0 if inside else self._idle + 1
        return inside

    def steps(self) -> Iterator[Step]:
        runner, stepper = self._runner, self._stepper
        self._add_doors({self._entry})
        if not self._callees:
            self._add_body(self._entry)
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


def _writes(runner: Runner, within: range) -> Iterator[Step]:
    found: list[Step] = []
    with watching(runner.process, within, found):
        while runner.running:
            stop = runner.execute()
            yield from found
            found.clear()
            runner.serve(stop)
    yield from found
