"""Faults for misaligned operands. The real CPU is the judge."""

import random

import pytest
from iced_x86 import Decoder

from harness.machine.registers import RBX, RCX, RDI, RSI, RSP
from harness.machine.rewrite.assembler import assemble
from tests.support.cpu import cases, compare, emulated, native, values
from tests.support.cpu.state import CODE, CODE_LIMIT, DATA, INT3, Case

pytestmark = pytest.mark.skipif(not native.model(), reason="needs x86-64-v3 with SHA, on Linux")

BREAKPOINT, GENERAL_PROTECTION, ALIGNMENT_CHECK = 3, 13, 17
LODSQ, STOSD, REP_STOSD = "db 0x48, 0xAD", "db 0xAB", "db 0xF3, 0xAB"
ORDINARY = ["add {r}, 16", "sub {r}, 32", "add {r}, -128", "and {r}, -16", "nop", "jmp .on\n.on:"]
RISKY = ["add {r}, 8", "inc {r}", "and {r}, -8", "lea {r}, [{r} + 4]", "xchg rsi, rdi", LODSQ]
PLACES = ["{r}", "{r} + 16", "{r} - 32", "{r} + rcx * 8", str(DATA)]


def vectors_of_agreeing_runs(programs):
    """Run programs, each a list of lines, on both CPUs. Returns the exception that ends each."""
    pools, group = values.Pools(0), []
    form, nop = cases.compared_forms("^PADDD_XMM")[0], Decoder(64, b"\x90").decode()
    for number, lines in enumerate(programs):
        state, _ = cases.random_state(random.Random(0), pools, form, CODE + CODE_LIMIT * number)
        for register in (RBX, RSP, RSI, RDI):
            state = state.with_register(register, DATA + 2048)
        code = b"".join(assemble(line).code for line in lines) + INT3
        group.append(Case(f"ALIGNMENT_{number}", code, nop, None, state.with_register(RCX, 2)))
    outcomes = native.run(group)
    for case, real, ours in zip(group, outcomes, emulated.run(group), strict=True):
        assert not compare.difference(case, real, ours)
    return [outcome.vector for outcome in outcomes]


def random_block(seed):
    rng, lines = random.Random(seed), []
    for _ in range(10):
        place = rng.choice(PLACES) + (" + 8" if rng.random() < 0.02 else "")
        other = rng.choice(RISKY if rng.random() < 0.2 else ORDINARY)
        for text in (other, f"paddd xmm0, [{place}]", "add ebx, 1"):
            lines.append(text.format(r=rng.choice(["rsi", "rdi"])))
    return lines


def test_a_check_is_left_out_only_where_the_block_proves_it_needless():
    vectors = vectors_of_agreeing_runs(map(random_block, range(100)))
    assert set(vectors) == {BREAKPOINT, GENERAL_PROTECTION}


def test_the_alignment_check_flag_makes_misaligned_data_fault():
    set_flag, clear_flag = "push 0x40202\npopfq", "push 0x202\npopfq"
    faulting = [
        "mov eax, [rbx + 2]",
        "add word [rbx + 1], 1",
        "movsd xmm0, [rbx + 4]",
        "vbroadcastss ymm0, [rbx + 1]",
        "fninit\nfld tword [rbx + 4]",
        "sub rsp, 4\npush rax",
        "sub rsp, 4\nret",
        f"inc rdi\n{STOSD}",
    ]
    passing = [
        "mov eax, [rbx + 4]\nmov al, [rbx + 1]\npush rax",
        "lea rax, [rbx + 1]\nprefetcht0 [rax]\nnop dword [rax]",
        f"inc rdi\nxor ecx, ecx\n{REP_STOSD}",
        f"{clear_flag}\nmov eax, [rbx + 1]",
    ]
    vectors = vectors_of_agreeing_runs([set_flag, text] for text in faulting + passing)
    assert vectors == [ALIGNMENT_CHECK] * len(faulting) + [BREAKPOINT] * len(passing)
