"""Alignment checks are left out where a block proves them needless. The real CPU is the judge."""

import random
import signal
import subprocess

import pytest

import harness
from tests.support.differential import native_only
from tests.support.programs import EXIT, source

ORDINARY = ["add {r}, 16", "sub {r}, 32", "add {r}, -128", "and {r}, -16", "nop", "jmp $+2"]
RISKY = ["add {r}, 8", "inc {r}", "and {r}, -8", "lea {r}, [{r} + 4]", "xchg rsi, rdi", "lodsq"]
PLACES = ["{r}", "{r} + 16", "{r} - 32", "{r} + rcx * 8", "rel area"]


@native_only
@pytest.mark.system
@pytest.mark.parametrize("seed", range(24))
def test_a_random_block_faults_where_the_cpu_does(tmp_path, seed):
    rng, lines = random.Random(seed), []
    for _ in range(10):
        place = rng.choice(PLACES) + (" + 8" if rng.random() < 0.02 else "")
        other = rng.choice(RISKY if rng.random() < 0.2 else ORDINARY)
        lines += [
            text.format(r=rng.choice(["rsi", "rdi"])) for text in (other, f"paddd xmm0, [{place}]")
        ]
        lines.append("inc ebx")
    path = source(
        tmp_path,
        "global _start\nsection .data\nalign 16\narea: times 4096 db 0\n"
        "action: dq caught, 0x04000000, caught, 0\nsection .text\n"
        "caught: mov edi, ebx\nmov eax, 60\nsyscall\n"
        f"_start: mov eax, 13\nmov edi, {signal.SIGSEGV:d}\nmov esi, action\nmov r10d, 8\nsyscall\n"
        "mov ebx, 1\nmov ecx, 2\nmov esi, area + 2048\nmov edi, esi\n"
        + "\n".join(lines)
        + f"\n{EXIT}",
    )
    with harness.start(path) as session:
        try:
            session.step()
        except harness.Crash as crash:
            assert "multiple of 16" in str(crash)
    assert session.status == subprocess.run([session.image.path]).returncode
