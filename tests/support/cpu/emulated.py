"""Run cases on the harness's CPU."""

import re
from array import array

from harness.binary.elf import EXECUTE, READ, WRITE
from harness.machine.cpu import FAULT, PAUSE, Machine
from harness.machine.isa.floating import image
from tests.support.cpu.native import PAGE_FAULT
from tests.support.cpu.state import (
    DATA,
    FCW,
    FPU_SIZE,
    FS_BASE,
    GS_BASE,
    MXCSR,
    PAGE,
    READ_ONLY,
    RIP,
    Outcome,
    State,
)

_LOADS_CONTROL = re.compile("LDMXCSR|FLDCW|FLDENV|RSTOR")
_LOADS_SEGMENT = re.compile("MOV_SREG|POP._[FG]S|L[SFG]S_")


def machine_with(pieces, access=READ | EXECUTE):
    """A machine with the data pages, and with code given as {address: bytes}."""
    machine = Machine()
    memory = machine.memory
    memory.map(DATA, DATA + PAGE, READ | WRITE, "data")
    memory.map(READ_ONLY, READ_ONLY + PAGE, READ, "zeros")
    start, end = min(pieces) & -PAGE, max(pieces) + 2 * PAGE & -PAGE
    memory.map(start, end, READ | WRITE, "code")
    for address, code in pieces.items():
        memory.store(address, code)
    memory.protect(start, end, access)
    return machine


def load(machine, state):
    machine.registers[:] = array("Q", state.registers)
    machine.set("fs_base", FS_BASE)
    machine.set("gs_base", GS_BASE)
    machine.floating.load(state.fpu + image.MIDDLE + state.upper)
    machine.memory.view(DATA, PAGE)[:] = state.page


def _finish(machine, steps):
    while (stop := machine.run(*steps)) == PAUSE:
        pass
    vector = machine.fault.vector if stop == FAULT else stop
    saved = machine.floating.save()
    page = machine.memory.view(DATA, PAGE).tobytes()
    after = State(tuple(machine.registers), saved[:FPU_SIZE], saved[image.YMM_UPPER :], page)
    return Outcome(vector, machine.fault.address if vector == PAGE_FAULT else 0, after)


def _is_unusual(case):
    """Whether it leaves its machine in a slower mode, in which the usual one would go untested."""
    masked = case.state.field(MXCSR) & 0x9FC0 == 0x1F80 and case.state.field(FCW) & 0x3F == 0x3F
    return not masked or bool(_LOADS_CONTROL.search(case.form))


def run(cases, step=None):
    """The outcome of each. With `step`, they run counted, and pause after so many instructions."""
    pieces = {case.state.registers[RIP]: case.code for case in cases}
    machines, outcomes = {}, []
    for case in cases:
        kind = _is_unusual(case)
        if kind not in machines:
            machines[kind] = machine_with(pieces)
            if step:
                machines[kind].count_instructions(True)
        machine = machines[kind]
        load(machine, case.state)
        before = machine.snapshot() if _LOADS_SEGMENT.match(case.form) else None
        outcomes.append(_finish(machine, [step] if step else []))
        if before:
            machine.restore(before)
    return outcomes
