"""A series of simple AVX instructions runs a column at a time, and nobody can tell.

test_differential.py compares random series with a real CPU. These tests are about interruptions.
"""

import random

import pytest

from harness.binary.elf import EXECUTE, PAGE, READ, WRITE
from harness.machine import faults
from harness.machine.cpu import FAULT, PAUSE, SYSCALL, Machine
from harness.machine.instruction import decode_all
from harness.machine.isa.avx import columns
from harness.machine.registers import TRAP_FLAG
from harness.machine.rewrite import translation
from harness.machine.rewrite.assembler import assemble
from tests.support.machine import run_to_a_stop

NEAR, FAR = 0x40_0000, 0x5555_0000_0000
ROUND = """
    vpaddd ymm0, ymm0, [rbx + 32]
    vpxor ymm1, ymm1, ymm0
    vpslld ymm2, ymm1, 7
    vpsrld ymm1, ymm1, 25
    vpor ymm1, ymm1, ymm2
    vmovdqa [rbx + 32], ymm1
"""


def machine_for(code, start=NEAR, mode=None):
    """rbx points at a page of random data, which comes two pages after the start of the code."""
    machine, data = Machine(), start + 2 * PAGE
    machine.memory.map(start, data, READ | EXECUTE, "code")
    machine.memory.map(data, data + PAGE, READ | WRITE, "data")
    machine.memory.store(start, code + b"\x0f\x05")
    machine.memory.store(data, random.Random(0).randbytes(PAGE))
    machine.set("rip", start)
    machine.set("rbx", data)
    if mode:
        machine.set_mode(mode)
    return machine


def state(machine):
    data = machine.memory.read(machine.get("rbx") & -PAGE, PAGE)
    return list(machine.registers), machine.floating.save(), data


@pytest.fixture
def lengths(monkeypatch):
    """The length of each series that is found."""
    found, find_series = [], columns.find_series

    def noting(*arguments):
        series = find_series(*arguments)
        if series:
            found.append(series.length)
        return series

    monkeypatch.setattr(columns, "find_series", noting)
    return found


@pytest.mark.parametrize(
    ("last", "vector"),
    [
        ("vmovdqu [rbx + 4096], ymm0", faults.PAGE_FAULT),
        ("vmovdqu [rbx - 32], ymm0", faults.PAGE_FAULT),  # read-only
        ("vpaddd ymm0, ymm0, [rbx + 4080]", faults.PAGE_FAULT),
        ("vmovdqa ymm0, [rbx + 80]", faults.GENERAL_PROTECTION),
        ("vmovdqa ymm0, [rdx]", faults.GENERAL_PROTECTION),  # not canonical
    ],
)
def test_a_fault_shows_the_instructions_before_it_done(last, vector, lengths):
    code = assemble(ROUND + last).code
    combined, in_order = machine_for(code), machine_for(code, mode="in order")
    for machine in (combined, in_order):
        machine.set("rdx", 1 << 62)
        assert run_to_a_stop(machine) == FAULT
    assert lengths == [7]
    assert (combined.fault.vector, combined.fault.rip) == (vector, NEAR + len(assemble(ROUND).code))
    assert (combined.fault, state(combined)) == (in_order.fault, state(in_order))


def test_operands_relative_to_rip_may_be_far_away(lengths):
    code = b""
    for opcode in ("c5fd fe05", "c5f5 ef0d", "c5fd 7f05", "c5f5 fa0d", "c5fd d405", "c5fd 7f0d"):
        code += bytes.fromhex(opcode) + (2 * PAGE + 32 - len(code) - 8).to_bytes(4, "little")
    combined, in_order = machine_for(code, FAR), machine_for(code, FAR, "in order")
    assert run_to_a_stop(combined) == run_to_a_stop(in_order) == SYSCALL
    assert lengths == [6] and state(combined) == state(in_order)


def test_the_trap_flag_stops_after_each_instruction():
    code = assemble(ROUND).code
    machine = machine_for(code)
    assert run_to_a_stop(machine) == SYSCALL
    machine.set("rip", NEAR)
    machine.set("rflags", machine.get("rflags") | TRAP_FLAG)
    for instruction in decode_all(NEAR, code):
        assert run_to_a_stop(machine) == FAULT
        assert (machine.fault.vector, machine.fault.rip) == (faults.DEBUG, instruction.end)


def test_a_probe_sees_the_instructions_before_it_done():
    machine, seen = machine_for(assemble(ROUND).code), []
    first = int.from_bytes(machine.memory.read(machine.get("rbx") + 32, 32), "little")
    machine.add_probe(NEAR + 5, lambda _: seen.append((machine.get("ymm0"), machine.get("ymm1"))))
    assert run_to_a_stop(machine) == SYSCALL and seen == [(first, 0)]


def test_an_immediate_in_a_series_may_be_patched_again_and_again():
    code = assemble("vpaddd ymm0, ymm0, ymm1\n" * 5).code + bytes.fromhex("4883c001")  # add rax, 1
    machine = machine_for(code)
    machine.memory.protect(NEAR, NEAR + PAGE, READ | WRITE | EXECUTE)
    machine.memory.store(NEAR + PAGE, assemble(f"mov [{NEAR + len(code) - 1}], dl\nsyscall").code)
    for addend in range(1, 9):
        for start in (NEAR + PAGE, NEAR):
            machine.set("rdx", addend)
            machine.set("rip", start)
            assert run_to_a_stop(machine) == SYSCALL
    assert machine.get("rax") == sum(range(1, 9))


def test_a_pause_in_the_middle_waits_for_the_end(monkeypatch, lengths):
    """The series is several of Unicorn's blocks long, and the pause comes at the third."""
    series = assemble(ROUND * 40).code
    code = series + assemble("vpshufb ymm3, ymm1, ymm0\nvpshufb ymm4, ymm3, ymm0").code
    in_order = machine_for(code, mode="in order")
    assert run_to_a_stop(in_order) == SYSCALL
    on_translated, translations = translation.Translator._on_translated, []
    pause = Machine.pause
    monkeypatch.setattr(Machine, "pause", lambda _machine: None)  # The watchdog gets no say.

    def pausing(*arguments):
        on_translated(*arguments)
        translations.append(arguments)
        if len(translations) == 4:
            pause(machine)

    monkeypatch.setattr(translation.Translator, "_on_translated", pausing)
    machine = machine_for(code)
    assert machine.run() == PAUSE and machine.get("rip") == NEAR + len(series)
    assert lengths == [240] and len(translations) < 50  # It did not go on in single steps.
    assert run_to_a_stop(machine) == SYSCALL and state(machine) == state(in_order)
