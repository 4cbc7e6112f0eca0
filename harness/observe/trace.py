"""A run's instructions as a stream, narrowed to a window. Outside it nothing is logged."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.binary.declarations import true_size
from harness.binary.elf import EXECUTE, Image
from harness.binary.symbols import Symbol
from harness.errors import Error, UsageError
from harness.machine.instruction import decode
from harness.machine.registers import RSP
from harness.observe.routines import Routines
from harness.observe.steps import Step, Stepper
from harness.observe.writes import watching
from harness.running.observer import Stop
from harness.running.run import Run

#: Taking the log off makes Unicorn translate everything again, so it stays on for this many
#: instructions after a routine, in case it is called again.
LINGER = 20_000
_PLACE = re.compile(r"(?:([^+]+)\+)?(0x[0-9a-fA-F]{1,16}|0|[1-9][0-9]{0,19})")


class Window(NamedTuple):
    """The part of a run to trace."""

    routine: str | None = None
    callees: bool = True  # whether to show what that routine calls
    writes: str | None = None  # only the instructions that write to this variable or address
    library: bool = False  # whether to show the C library's own instructions


def trace(run: Run, window: Window) -> Iterator[Step]:
    """Run the program as the steps are asked for."""
    if not window.writes:
        return (
            _RoutineTrace(run, window).steps()
            if window.routine
            else _everything(run, window.library)
        )
    image = run.image
    byte = _byte_at(image, window.writes)
    symbol = byte or image.symbols[window.writes]
    size = 1 if byte else true_size(image, symbol)
    if window.routine:
        steps = _RoutineTrace(run, window).steps()
        return (step for step in steps if step.wrote(symbol.address, size))
    return _writes(run, range(symbol.address, symbol.address + size))


def _byte_at(image: Image, text: str) -> Symbol | None:
    """The byte at an address or at `name+offset`, as a trace writes them."""
    place = _PLACE.fullmatch(text)
    if place is None:
        return None
    address = (image.symbols[place[1]].address if place[1] else 0) + int(place[2], 0)
    if address >= 1 << 47:
        raise UsageError(f"{text} lies outside a program's memory")
    code = any(
        each.access & EXECUTE and each.address <= address < each.address + each.size
        for each in image.segments
    )
    return Symbol(text, address, 1, address + 1, code, declared=False)


def routine_named(image: Image, name: str) -> Symbol:
    symbol = _byte_at(image, name) or image.symbols[name]
    if not symbol.code:
        raise UsageError(f"{symbol.name} is not code; to follow a variable, use --writes")
    return symbol


def _everything(run: Run, library: bool) -> Iterator[Step]:
    """Steps come out before what a system call prints, and before an error."""
    stepper = Stepper(run.process, library)
    stepper.attach()
    try:
        for _ in run.stops():
            yield from stepper.take()
    except Error:
        yield from stepper.detach()
        raise
    finally:
        stepper.close()
    yield from stepper.take()


class _RoutineTrace:
    """The program runs free until a probe finds it entering the routine, or coming back to it.
    The log is then put on, and its steps are filtered."""

    def __init__(self, run: Run, window: Window) -> None:
        self._run, self._machine = run, run.machine
        symbol = routine_named(run.image, window.routine or "")
        self._routines = Routines(run.image, self._machine.memory)
        self._entry, self._callees = symbol.address, window.callees
        self._openings: set[int] = set()  # where the window can open
        self._body = set(range(symbol.address, symbol.end))
        self._after_indirect_jump = False  # of the routine's own, as through a table
        self._stepper = Stepper(run.process, window.library or run.image.is_library(symbol.address))
        self._slot: int | None = None  # of the return address, while the routine is active
        self._idle = 0  # steps since the last one in the window

    def _on_opening(self, _address: int) -> None:
        if not self._stepper.attached:
            self._machine.halt()

    def _add_openings(self, addresses: set[int]) -> None:
        for address in addresses - self._openings:
            self._machine.add_probe(address, self._on_opening)
        self._openings |= addresses

    def _add_body(self, start: int) -> None:
        """Count the code from here on as the routine's. The window opens after each call in it."""
        body = self._routines.body(start, tail_calls=False)
        calls = (decode(self._machine.memory, address) for address in body)
        self._add_openings({each.end for each in calls if each and each.mnemonic == "call"})
        self._body.update(body)

    def _inside(self, step: Step) -> bool:
        """Whether a step is in the window. It must be given every step, in order."""
        inside = self._is_active(step) if self._callees else self._is_in_body(step)
        self._idle = 0 if inside else self._idle + 1
        return inside

    def _is_in_body(self, step: Step) -> bool:
        if self._after_indirect_jump and not self._routines.begins_routine(step.address):
            self._add_body(step.address)
        inside = step.address in self._body
        self._after_indirect_jump = inside and _is_indirect_jump(step) and not step.delivery
        return inside

    def _is_active(self, step: Step) -> bool:
        """Whether the routine has been entered, and had not returned before this step."""
        if self._slot is None and step.address == self._entry:
            self._slot = step.before[RSP]
        if self._slot is None:
            return False
        rsp = step.changes.get("rsp", step.before[RSP])
        if rsp > self._slot:
            leaves = step.instruction.mnemonic == "ret" or _is_indirect_jump(step)
            self._slot = None if leaves else rsp  # It may only have popped, as `_start` pops argc.
        return True

    def steps(self) -> Iterator[Step]:
        stepper = self._stepper
        self._add_openings({self._entry})
        if not self._callees:
            self._add_body(self._entry)
        try:
            for stop in self._run.stops():
                if stepper.attached:
                    yield from filter(self._inside, stepper.take())
                    if self._idle > LINGER and stop is Stop.PAUSE:
                        yield from filter(self._inside, stepper.detach())
                        if self._idle == 0:  # The very last step was in the window again.
                            stepper.attach()
                elif stop is Stop.HALT:
                    self._idle = 0
                    stepper.attach()
        except Error:
            yield from filter(self._inside, stepper.detach())
            raise
        finally:
            for address in self._openings:
                self._machine.remove_probe(address, self._on_opening)
            stepper.close()
        yield from filter(self._inside, stepper.take())


def _is_indirect_jump(step: Step) -> bool:
    return step.instruction.mnemonic == "jmp" and step.instruction.target is None


def _writes(run: Run, within: range) -> Iterator[Step]:
    found: list[Step] = []
    with watching(run.process, within, found):
        try:
            for _ in run.stops():
                yield from found
                found.clear()
        except Error:
            yield from found
            raise
    yield from found
