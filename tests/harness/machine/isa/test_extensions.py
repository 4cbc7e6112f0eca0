"""What the CPU says that it has, and that it refuses all the rest by name."""

import random

import pytest

from harness.machine import faults, isa
from harness.machine.cpu import FAULT
from harness.machine.instruction import decode_all
from harness.machine.isa import extensions
from tests.support.cpu import cases, emulated
from tests.support.cpu.forms import all_forms, encode
from tests.support.cpu.state import CODE, DATA, INT3
from tests.support.machine import run_to_a_stop

CPUID, XGETBV = "0fa2", "0f01d0"


def run(code, mode=None, **registers):
    machine = emulated.machine_with({CODE: bytes.fromhex(code) + INT3})
    if mode:
        machine.set_mode(mode)
    for name, value in (registers | {"rip": CODE}).items():
        machine.set(name, value)
    assert run_to_a_stop(machine) == FAULT
    return machine


def answer(machine):
    assert machine.fault.vector == faults.BREAKPOINT
    return [machine.get(name) for name in ("rax", "rbx", "rcx", "rdx")]


def test_each_form_is_compared_or_refused_or_has_a_test_of_its_own():
    compared = {form.name for form in cases.compared_forms()}
    rest = {form.name for form in all_forms() if form.offered} - compared
    # The kernel answers all but the first two: see tests/harness/linux.
    assert {name.split("_")[0] for name in rest} == {
        *("CPUID", "XGETBV", "SYSCALL", "RDTSC", "RDTSCP", "RDRAND", "RDSEED")
    }
    assert len(compared) > 1900


@pytest.mark.system
def test_a_form_that_is_not_offered_faults_and_changes_nothing():
    rng, pieces = random.Random(0), {}
    for number, form in enumerate(form for form in all_forms() if not form.offered):
        address = CODE + 32 * number
        pieces[address] = encode(rng, form, "registers", address).code + INT3
    machine = emulated.machine_with(pieces)
    for address, code in pieces.items():
        machine.set("rip", address)
        before = list(machine.registers)
        assert run_to_a_stop(machine) == FAULT
        assert machine.fault == faults.Fault(faults.INVALID_OPCODE, address, 0, faults.UNSUPPORTED)
        assert list(machine.registers) == before
        assert isa.refusal(next(decode_all(address, code)))


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("c5f892c8", "AVX-512"),  # kmovw k1, eax, which Unicorn takes for setb
        ("62f17508fec2", "AVX-512"),  # vpaddd xmm0, xmm1, xmm2, in the EVEX encoding
        ("660f38cfc1", "GFNI"),
        ("c4e27849c0", "AMX"),
        ("c4e275dcc2", "VAES"),
        ("c4e27150c2", "AVX-VNNI"),
        ("0f0fc19e", "3DNow!"),
        ("c7f800000000", "TSX"),
        ("c5f5fec2", ""),  # vpaddd ymm0, ymm1, ymm2
        ("f3480f1ec8", ""),  # rdsspq, which does nothing without a shadow stack
    ],
)
def test_a_refusal_names_the_extension(code, name):
    assert isa.refusal(next(decode_all(CODE, bytes.fromhex(code)))) == name


@pytest.mark.parametrize(
    "code",
    [
        "6a23 6a00 48cb",  # push 0x23, push 0, retfq: the usual way into 32-bit code
        "6a2b 54 9c 6a23 6a00 48cf",  # the same by iretq
        "b023 8ed8",  # mov ds, eax
        "6a7b 0fa1",  # pop fs
        "6a23 6a00 480fb50424",  # lgs rax, [rsp]
    ],
)
def test_linuxs_other_segments_are_refused_by_name(code):
    fault = run(code, rsp=DATA + 256).fault
    last = list(decode_all(CODE, bytes.fromhex(code)))[-1]
    assert fault == faults.Fault(faults.INVALID_OPCODE, last.address, 0, faults.UNSUPPORTED)
    assert isa.reason_for_refusal(last) == "32-bit segments" and not isa.refusal(last)


#: Leaf, register (eax, ebx, ecx, edx) and bit, from the manuals, by iced's name for the feature.
FEATURE_BITS = {
    (1, 3): {"FPU": 0, "TSC": 4, "CX8": 8, "SEP": 11, "CMOV": 15, "CLFSH": 19, "MMX": 23,
             "FXSR": 24, "SSE": 25, "SSE2": 26},
    (1, 2): {"SSE3": 0, "PCLMULQDQ": 1, "MONITOR": 3, "SSSE3": 9, "FMA": 12, "CMPXCHG16B": 13,
             "SSE4_1": 19, "SSE4_2": 20, "MOVBE": 22, "POPCNT": 23, "AES": 25, "XSAVE": 26,
             "AVX": 28, "F16C": 29, "RDRAND": 30},
    (7, 1): {"FSGSBASE": 0, "BMI1": 3, "AVX2": 5, "BMI2": 8, "RTM": 11, "AVX512F": 16, "RDSEED": 18,
             "ADX": 19, "CLFLUSHOPT": 23, "CLWB": 24, "SHA": 29},
    (7, 2): {"PKU": 3, "GFNI": 8, "VAES": 9, "VPCLMULQDQ": 10, "RDPID": 22},
    (0x8000_0001, 2): {"LZCNT": 5, "SSE4A": 6, "PREFETCHW": 8, "XOP": 11, "FMA4": 16, "TBM": 21},
    (0x8000_0001, 3): {"SYSCALL": 11, "RDTSCP": 27, "X64": 29, "D3NOW": 31},
}  # fmt: skip


@pytest.mark.parametrize(("leaf", "register"), FEATURE_BITS)
def test_cpuid_reports_what_is_offered_and_no_more(leaf, register):
    word = answer(run(CPUID, rax=leaf | 1 << 40, rbx=-1 % 2**64))[register]
    bits = FEATURE_BITS[leaf, register]
    assert {
        name for name, bit in bits.items() if word >> bit & 1
    } == bits.keys() & extensions.OFFERED


def test_the_system_has_turned_avx_on():
    assert answer(run(CPUID, rax=1))[2] >> 27 & 1
    assert answer(run(XGETBV, rax=1 << 40, rdx=5)) == [7, 0, 0, 0]
    assert answer(run(CPUID, rax=0xD))[:3] == [7, 832, 832]
    assert run(XGETBV, rcx=1).fault.vector == faults.GENERAL_PROTECTION


def test_old_recordings_get_the_cpu_that_they_were_made_with():
    assert answer(run(CPUID, "released", rax=1)) == [0x306C4, 0x800, 0xCED82203, 0x78BFBFD]
    assert answer(run(CPUID, "released", rax=0x14, rcx=2)) == [0x100, 0x240, 0, 0]
    assert run("c4e273f5c2", "released").fault.vector == faults.GENERAL_PROTECTION  # pdep


def test_a_sha_operand_must_be_aligned():
    """The manuals say so, though AMD's CPUs let it pass, so the differential test cannot."""
    fault = run("0f38c900", rax=DATA + 8).fault  # sha1msg1 xmm0, [rax]
    assert fault == faults.Fault(faults.GENERAL_PROTECTION, CODE, DATA + 8, faults.MISALIGNED)
