"""Floating point, beyond single instructions. test_differential.py compares those."""

import random
import struct
import subprocess
from pathlib import Path

import mpmath
import pytest
from iced_x86 import Decoder

from harness.binary.elf import EXECUTE, READ, WRITE
from harness.machine.cpu import FAULT, SYSCALL, Machine
from harness.machine.faults import SIMD, X87
from harness.machine.isa.floating import exact_controls, exact_sse, exact_x87
from harness.machine.registers import RAX, RBX, RIP
from harness.machine.rewrite.assembler import assemble
from tests.support import need
from tests.support.cpu import cases, compare, native, values
from tests.support.cpu import state as layout
from tests.support.differential import compare as compare_runs
from tests.support.differential import native_only
from tests.support.machine import run_to_a_stop

CODE, DATA = 0x40_0000, 0x60_5000
INVALID, ZERO_DIVIDE, UNDERFLOW, INEXACT, STACK_FAULT, C1 = 1, 4, 0x10, 0x20, 0x40, 0x200
INDEFINITE = 0xFFFF_C000_0000_0000_0000


def machine_for(text, data=b""):
    """The code ends with `syscall`, and rbx points at the data."""
    machine = Machine()
    machine.memory.map(CODE, CODE + 4096, READ | EXECUTE, "code")
    machine.memory.map(DATA, DATA + 4096, READ | WRITE, "data")
    machine.memory.store(CODE, assemble(text.replace(" | ", "\n") + "\nsyscall").code)
    machine.memory.store(DATA, data)
    machine.registers[RIP], machine.registers[RBX] = CODE, DATA
    return machine


def run(text, data=b""):
    machine = machine_for(text, data)
    assert run_to_a_stop(machine) == SYSCALL
    return machine


def doubles(*numbers):
    return struct.pack(f"<{len(numbers)}d", *numbers)


def extended(number):
    """The 80 bits nearest to a number other than zero."""
    with mpmath.workprec(64):
        sign, significand, exponent, length = (+mpmath.mpf(number))._mpf_
    return sign << 79 | exponent + length + 16382 << 64 | int(significand) << 64 - length


@pytest.fixture
def python_calls(monkeypatch):
    """The instructions that the exact model is asked to carry out."""
    calls = []
    for module in (exact_controls, exact_sse, exact_x87):

        def noting(machine, instruction, carry_out=module.carry_out):
            calls.append(instruction.mnemonic)
            carry_out(machine, instruction)

        monkeypatch.setattr(module, "carry_out", noting)
    return calls


def test_a_division_by_zero_sets_its_flag():
    machine = run("movsd xmm0, [rbx] | divsd xmm0, xmm1 | stmxcsr [rbx]", doubles(1))
    assert machine.memory.read(DATA, 4) == struct.pack("<I", 0x1F80 | ZERO_DIVIDE)


@pytest.mark.parametrize(("divisor", "c1"), [(3, C1), (7, 0)])
def test_c1_says_whether_an_inexact_result_was_rounded_up(divisor, c1):
    machine = run("fld1 | fdiv qword [rbx] | fnstsw ax", doubles(divisor))
    assert machine.registers[RAX] == 7 << 11 | INEXACT | c1


def test_c1_outlasts_an_mmx_instruction_that_overwrites_the_result():
    machine = run("fld1 | fdiv qword [rbx] | pxor mm7, mm7 | emms | fnstsw ax", doubles(3))
    assert machine.registers[RAX] == INEXACT | C1


def test_a_ninth_push_is_a_stack_fault():
    state = run(" | ".join(["fld1"] * 9)).floating
    assert state.st(0) == INDEFINITE and state.status & 0x2FF == C1 | STACK_FAULT | INVALID


def test_a_stack_fault_is_found_again_in_each_round_of_a_loop():
    """Later rounds of a loop check fewer tags than the first."""
    loop = "mov ecx, 5 | .again: fnclex | fld st3 | fnstsw ax | fstp st0 | dec ecx | jnz .again"
    assert run(loop).registers[RAX] & STACK_FAULT


def test_mmx_without_emms_leaves_the_x87_no_numbers():
    machine = run("movq mm0, [rbx] | fxam | fnstsw ax | fsqrt", struct.pack("<Q", 5))
    assert machine.registers[RAX] == C1  # negative, and of no supported kind
    assert machine.floating.st(0) == INDEFINITE and machine.floating.status & 0x7F == INVALID


def test_the_remainder_has_all_64_bits():
    data = struct.pack("<2q", 10, 10**18 + 7)
    assert run("fild qword [rbx] | fild qword [rbx+8] | fprem", data).floating.st(0) == extended(7)


def test_a_new_mxcsr_holds_from_the_next_instruction_on():
    data = struct.pack("<I2f", 0x9F80, 1e-30, 1e-10)
    state = run("movss xmm0, [rbx+4] | ldmxcsr [rbx] | mulss xmm0, [rbx+8]", data).floating
    assert state.xmm(0) == 0 and state.mxcsr == 0x9F80 | UNDERFLOW | INEXACT


def test_an_unmasked_sse_exception_leaves_the_destination():
    data = doubles(1) + struct.pack("<I", 0x1D80)
    machine = machine_for("ldmxcsr [rbx+8] | movsd xmm0, [rbx] | divsd xmm0, xmm1", data)
    assert run_to_a_stop(machine) == FAULT and machine.fault.vector == SIMD
    assert machine.floating.xmm(0).to_bytes(8, "little") == doubles(1)
    assert machine.floating.signal_code(SIMD) == 3  # FPE_FLTDIV


def test_an_unmasked_x87_exception_waits_for_the_next_x87_instruction():
    data = doubles(0) + struct.pack("<H", 0x37B)
    machine = machine_for("fldcw [rbx+8] | fld1 | fdiv qword [rbx] | mov eax, 7 | fldz", data)
    assert run_to_a_stop(machine) == FAULT and machine.fault.vector == X87
    assert machine.registers[RAX] == 7 and machine.floating.st(0) == extended(1)
    assert machine.floating.last_instruction == (0x433, CODE + 5, DATA)  # the fdiv


def test_a_snapshot_holds_the_flags_and_modes_for_another_machine():
    text = (
        "ldmxcsr [rbx+8] | fld1 | fdiv qword [rbx] | syscall | movsd xmm0, [rbx] | divsd xmm0, xmm1"
    )
    first = run(text, doubles(3) + struct.pack("<I", 0x1D80))
    second = Machine()
    second.restore(first.snapshot())
    assert second.floating.status & 0x2FF == C1 | INEXACT
    assert run_to_a_stop(second) == FAULT and second.fault.vector == SIMD


@pytest.mark.parametrize(
    "body",
    [
        "stmxcsr [rbx+64] | ldmxcsr [rbx+64] | roundsd xmm1, [rbx], 9",
        "vfmadd231sd xmm1, xmm0, [rbx] | vfnmadd231ps ymm2, ymm3, ymm3",
        "pcmpeqd xmm1, xmm1 | vfmadd231pd xmm2, xmm1, xmm0",
        "vcvtps2ph xmm1, ymm3, 0 | vcvtph2ps ymm2, xmm1",
        "mulsd xmm0, [rbx] | rsqrtps xmm1, xmm2 | vcmppd xmm3, xmm0, xmm0, 17",
        "fld qword [rbx] | fmul st0, st0 | fstp tword [rbx+64] | fld tword [rbx+64] | fstp st0",
        "fld qword [rbx] | fnstcw [rbx+64] | fldcw [rbx+64] | fistp dword [rbx+72]",
        "fld qword [rbx] | frndint | fnstsw ax | fxam | fnstsw ax | fstp st0",
        "fld qword [rbx] | fsincos | fpatan | fld1 | fprem | fxtract | fscale | fcompp | fstp st0",
        "fld1 | fld qword [rbx] | fyl2x | f2xm1 | fptan | fcompp",
        "fld1 | fldz | fyl2xp1 | fstp st0",
        "movq mm0, [rbx] | paddw mm0, mm0 | emms",
    ],
)
@pytest.mark.parametrize("mxcsr", [0x1F80, 0x9940])
def test_an_ordinary_loop_stays_in_the_guest(body, mxcsr, python_calls):
    if mxcsr != 0x1F80:
        body = body.replace("ldmxcsr [rbx+64] | ", "")
    start = "ldmxcsr [rbx+8] | movsd xmm0, [rbx] | cvtpd2ps xmm3, xmm0 | mov r15d, 50"
    machine = machine_for(
        f"{start} | .again: {body} | dec r15d | jnz .again", doubles(0.7) + struct.pack("<I", mxcsr)
    )
    assert run_to_a_stop(machine) == SYSCALL
    assert len(python_calls) <= 4, python_calls


#: By instruction: the function of st0 and st1, and the exponents from which st0 is drawn.
FUNCTIONS = {
    "fsin": (lambda x, _: mpmath.sin(reduced(x)), range(-40, 30)),
    "fcos": (lambda x, _: mpmath.cos(reduced(x)), range(-40, 30)),
    "fptan | fstp st0": (lambda x, _: mpmath.tan(reduced(x)), range(-40, 30)),
    "f2xm1": (lambda x, _: mpmath.expm1(x * mpmath.ln2), range(-40, 0)),
    "fabs | fyl2x": (lambda x, y: y * mpmath.log(abs(x), 2), range(-4, 4)),
    "fyl2xp1": (lambda x, y: y * mpmath.log1p(x) / mpmath.ln2, range(-40, -2)),
    "fpatan": (lambda x, y: mpmath.atan2(y, x), range(-8, 8)),
}


def reduced(angle):
    """The x87 takes away multiples of a pi that has only 66 bits."""
    short_pi = mpmath.floor(mpmath.pi * 2**64) / 2**64
    quadrant = mpmath.nint(angle / (short_pi / 2))
    return angle + quadrant * (mpmath.pi - short_pi) / 2


@pytest.mark.parametrize("text", FUNCTIONS)
@pytest.mark.parametrize("count", [60, pytest.param(20_000, marks=pytest.mark.exhaustive)])
def test_transcendental_functions_are_nearly_always_rounded_correctly(text, count, python_calls):
    function, exponents = FUNCTIONS[text]
    rng, misrounded = random.Random(text), 0
    machine = machine_for(f"fninit | fld tword [rbx+10] | fld tword [rbx] | {text}")
    with mpmath.workprec(200):
        for _ in range(count):
            x, y = (
                rng.choice((1, -1)) * mpmath.ldexp(rng.getrandbits(63) | 1 << 63, exponent - 63)
                for exponent in (rng.choice(exponents), rng.randrange(-3, 3))
            )
            machine.memory.store(DATA, (extended(x) | extended(y) << 80).to_bytes(20, "little"))
            machine.registers[RIP] = CODE
            assert run_to_a_stop(machine) == SYSCALL
            error = abs(machine.floating.st(0) - extended(function(x, y)))
            assert error <= 1, (x, y)
            misrounded += error
    assert misrounded <= count // 1000 and set(python_calls) <= {"fninit"}


def _x87_loop(pools, number):
    """Random x87 and MMX instructions in a row, so that replacements rely on earlier ones."""
    rng = random.Random(number)
    place = rng.randrange
    pushes = ["fld1", "fldpi", "fld qword [rbx]", "fild word [rbx+8]", "fld st{}"]
    pops = ["fstp st{}", "faddp st{}, st0", "fdivrp st{}, st0", "fstp dword [rbx+32]"]
    pops += ["fistp dword [rbx+40]", "fstp tword [rbx+48]", "fcomp st0, st{}"]
    others = ["fxch st0, st{}", "fmul st0, st{}", "fsub st{}, st0", "fdiv qword [rbx]", "fst st{}"]
    others += ["fchs", "fsqrt", "frndint", "fxam", "fscale"]
    rare = ["ffree st{}", "fninit", "paddw mm{}, [rbx]", "emms", "fnclex"]
    lines, depth = [], 0
    for _ in range(rng.choice((4, 10, 24))):
        group = rng.choices((pushes, pops, others, rare), (6 - depth, 3 + depth, 6, 0.3))[0]
        depth = max(-2, min(5, depth + (group is pushes) - (group is pops)))
        lines.append(rng.choice(group).format(place(8 if rng.random() < 0.05 else 3)))
        if group is not rare and rng.random() < 0.2:
            lines.append(
                f"fnstsw ax\nand ah, 0xBA\nand al, 0xFD\nmov [rbx+{64 + 2 * place(30)}], ax"
            )
    code = assemble("\n".join([".again:", *lines, "dec r14", "jnz .again", "fldz"])).code
    address = layout.CODE + layout.CODE_LIMIT * number
    state, _ = cases.random_state(rng, pools, cases.compared_forms("^FSQRT")[0], address)
    top, control = place(8), 0x7F | rng.choice((3, 3, 2, 0)) << 8 | place(4) << 10
    head = struct.pack("<HHB19xI", control, top << 11, 0x0F0F >> 8 - top & 0xFF, 0x1F80)
    stack = [extended(rng.uniform(-9, 9)).to_bytes(16, "little") for _ in range(8)]
    state = state.with_fpu(0, head).with_fpu(layout.ST0, b"".join(stack))
    state = state.with_register(RBX, layout.DATA).with_register(14, place(1, 4))
    state = state.with_memory(layout.DATA, doubles(rng.uniform(-9, 9)))
    first = Decoder(64, b"\xd9\xee").decode()  # The conditions that `fldz` leaves undefined.
    return layout.Case(f"FLDZ_{number}", code + layout.INT3, first, None, state)


@pytest.mark.skipif(not native.model(), reason="needs x86-64-v3 with SHA, on Linux")
@pytest.mark.parametrize("step", [None, 3])
@pytest.mark.parametrize("count", [12, pytest.param(400, marks=pytest.mark.exhaustive)])
def test_random_x87_loops_end_as_on_the_real_cpu(count, step):
    pools = values.Pools(0)
    wrong = dict(compare.differences(([_x87_loop(pools, n)] for n in range(count)), step))
    assert not wrong, next(iter(wrong.values()))[0]


@native_only
@pytest.mark.system
@pytest.mark.parametrize("options", [["-O0"], ["-O2", "-march=haswell"]])
def test_flags_and_signals_in_a_c_program(options, tmp_path):
    program, source = tmp_path / "exceptions", Path(__file__).parent / "programs" / "exceptions.c"
    subprocess.run([need("gcc"), *options, "-static", source, "-lm", "-o", program], check=True)
    outcome = compare_runs(tmp_path, program)
    assert outcome.status == 0 and sum(b"signal 8" in line for line in outcome.stdout) > 40
