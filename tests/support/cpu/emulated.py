"""Run cases on the harness's CPU."""

from array import array

from harness.binary.elf import EXECUTE, READ, WRITE
from harness.machine import engine as uc
from harness.machine import fpu
from harness.machine.cpu import FAULT, PAUSE, Machine
from tests.support.cpu.native import PAGE_FAULT
from tests.support.cpu.state import (
    CODE,
    CODE_SIZE,
    DATA,
    FPU_SIZE,
    FS_BASE,
    GS_BASE,
    PAGE,
    RIP,
    Outcome,
    State,
)


def machine_for(cases):
    machine = Machine()
    machine.memory.map(CODE, CODE + CODE_SIZE, READ | WRITE, "code")
    machine.memory.map(DATA, DATA + PAGE, READ | WRITE, "data")
    for address, code in {case.state.registers[RIP]: case.code for case in cases}.items():
        machine.memory.store(address, code)
    machine.memory.protect(CODE, CODE + CODE_SIZE, READ | EXECUTE)
    return machine


def run_one(machine, state):
    machine.registers[:] = array("Q", state.registers)
    machine.engine.set(uc.REG_FS_BASE, FS_BASE)
    machine.engine.set(uc.REG_GS_BASE, GS_BASE)
    fpu.load(machine.engine, state.fpu)
    page = machine.memory.view(DATA, PAGE)
    page[:] = state.page
    while (stop := machine.run()) == PAUSE:
        pass
    vector = machine.fault.vector if stop == FAULT else stop
    after = State(
        tuple(machine.registers), fpu.save(machine.engine)[:FPU_SIZE], state.upper, page.tobytes()
    )
    return Outcome(vector, machine.fault.address if vector == PAGE_FAULT else 0, after)


def run(cases):
    """The outcome of each."""
    machine = machine_for(cases)
    return [run_one(machine, case.state) for case in cases]
