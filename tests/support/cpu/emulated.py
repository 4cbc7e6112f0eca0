"""Run cases on the harness's CPU."""

import re
from array import array

from harness.binary.elf import EXECUTE, READ, WRITE
from harness.machine.cpu import FAULT, PAUSE, SLICE, Machine
from harness.machine.isa.floating import image
from tests.support.cpu.native import PAGE_FAULT
from tests.support.cpu.state import (
    DATA,
    FPU_SIZE,
    FS_BASE,
    GS_BASE,
    PAGE,
    READ_ONLY,
    RIP,
    Outcome,
    State,
)

_LOADS_SEGMENT = re.compile("MOV_SREG|POP._[FG]S|L[SFG]S_")


def machine_with(pieces, access=READ | EXECUTE):
    """A machine with the data pages, and with code given as {address: bytes}."""
    machine = Machine()
    memory = machine.memory
    memory.map(DATA, DATA + PAGE, READ | WRITE, "data")
    memory.map(READ_ONLY, READ_ONLY + PAGE, READ, "zeros")
    start, end = min(pieces) & -PAGE, (max(pieces) + 2 * PAGE) & -PAGE
    memory.map(start, end, READ | WRITE, "code")
    for address, code in pieces.items():
        memory.store(address, code)
    memory.protect(start, end, access)
    return machine


def _load_floating(machine, state):
    machine.floating.load(state.fpu + image.MIDDLE + state.upper)


def load(machine, state):
    machine.registers[:] = array("Q", state.registers)
    machine.set("fs_base", FS_BASE)
    machine.set("gs_base", GS_BASE)
    _load_floating(machine, state)
    machine.memory.view(DATA, PAGE)[:] = state.page


def _finish(machine, step):
    """Run to the next exception, and return the outcome."""
    while (stop := machine.run(step or SLICE)) == PAUSE:
        pass
    vector = machine.fault.vector if stop == FAULT else stop
    saved = machine.floating.save()
    page = machine.memory.view(DATA, PAGE).tobytes()
    after = State(tuple(machine.registers), saved[:FPU_SIZE], saved[image.YMM_UPPER :], page)
    return Outcome(vector, machine.fault.address if vector == PAGE_FAULT else 0, after)


def run(cases, step=None):
    """The outcome of each. With `step`, they run counted, and pause after so many instructions.

    An unusual floating-point state makes a machine careful for good. Such cases get a machine of
    their own, so that the others test the usual, quicker replacements.
    """
    pieces = {case.state.registers[RIP]: case.code for case in cases}

    def new_machine():
        machine = machine_with(pieces)
        if step:
            machine.count_instructions(True)
        return machine

    usual, careful, outcomes = new_machine(), new_machine(), []
    careful.set_mode("careful")
    for case in cases:
        _load_floating(careful, case.state)
        machine = careful if careful.floating.careful else usual
        load(machine, case.state)
        before = machine.snapshot() if _LOADS_SEGMENT.match(case.form) else None
        outcomes.append(_finish(machine, step))
        if before:
            machine.restore(before)
        if usual.floating.careful:
            usual = new_machine()
    return outcomes
