"""Coverage of jumps that have gone only one way. testing/test_plugin.py has the reports."""

import random
from itertools import pairwise

import pytest

import harness
from harness.observe import coverage
from tests.support.programs import source

FALLING_THROUGH = ["", "inc eax", "nop\nnop\ninc eax", "times 200 inc eax", "ret", "js .{n}"]


@pytest.fixture
def measured(monkeypatch):
    """Each machine drops the marks that are set whenever it resumes."""
    monkeypatch.setattr(coverage, "active", coverage.Coverage(branches=True))
    monkeypatch.setattr(coverage, "_SHORTEST_WAIT", -1)
    return coverage.active


def ways(measured, program):
    facts = measured.true_facts(program.image)
    return {(fact.jump, fact.is_taken) for fact in facts if isinstance(fact, coverage.Went)}


@pytest.mark.parametrize("seed", range(2))
def test_the_ways_are_those_that_a_trace_shows(tmp_path, measured, monkeypatch, seed):
    rng, lines = random.Random(seed), ["f: xor eax, eax"]
    for n in range(16):
        between = FALLING_THROUGH[n % len(FALLING_THROUGH)].format(n=n)
        jump = "jz" if between == "ret" else rng.choice(["jz", "jnz", "jz near", "jnz near"])
        lines.append(f"test edi, {1 << n}\n{jump} .{n}\n{between}\n.{n}: lea eax, [rax * 3 + 1]")
    path = source(tmp_path, "\n".join([*lines, "ret"]))
    program = harness.load(path)
    monkeypatch.setattr(coverage, "active", None)
    traced, expected = harness.load(path), set()
    for argument in [0, 0, *(1 << n for n in rng.sample(range(16), 16))]:
        steps = list(traced.trace("f", argument))
        for step, following in pairwise(steps):
            jump = step.instruction
            if jump.is_branch:
                flag = 0x80 if jump.mnemonic == "js" else 0x40
                is_taken = bool(step.registers["rflags"] & flag) != (jump.mnemonic == "jne")
                assert following.address == (jump.target if is_taken else jump.end)
                expected.add((jump.address, is_taken))
        assert program.call("f", argument).rax == steps[-1].registers["rax"]
        assert ways(measured, program) == expected


def test_a_jump_into_an_instruction_is_not_taken_for_a_tripwire(tmp_path, measured):
    text = """
        f:  test edi, edi
            jz .zero
        .b: mov eax, 0xC3C0FF90     ; from its second byte: nop, inc eax, ret
        .zero: ret
        g:  mov eax, 6
            jmp f.b + 1
    """
    program = harness.load(source(tmp_path, text))
    for _ in range(3):
        program.call("f", 0)
    assert program.call("g").rax == 7
    assert [is_taken for _, is_taken in ways(measured, program)] == [True]


def test_a_stop_on_a_tripwire_shows_the_true_destination(tmp_path, measured):
    text = """
        f:  test edi, edi
            pushfq
            or [rsp], esi
            popfq
            jnz .there
            ret
        .there: ret
    """
    program = harness.load(source(tmp_path, text))
    for _ in range(3):
        program.call("f", 0, 0)
    with pytest.raises(harness.Crash):
        program.call("f", 1, 0x100)  # The trap flag stops it after the jump.
    assert {is_taken for _, is_taken in ways(measured, program)} == {True, False}
