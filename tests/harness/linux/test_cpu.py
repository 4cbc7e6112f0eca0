"""Where Unicorn by itself is not a real CPU under Linux, held against one that is."""

import struct
import subprocess

import pytest

from tests.support.differential import compare, emulate, native_only

pytestmark = native_only

#: Prints the signal, its code, the trap's number and the place, and goes on at r15.
CATCH = """jmp begin
handler: mov r12, rdi | mov r13d, [rsi + 8] | mov rbx, rdx | show r12, r13
    mov rax, [rbx + 168] | show rax
    mov rax, [rbx + 96] | mov [rbx + 168], rax | ret
restorer: sys 15
action: dq handler, 0x04000004, restorer, 0
begin:
%assign number 4
%rep 8
    sys 13, number, action, 0, 8
%assign number number + 1
%endrep
"""


def attempts(lines):
    """Each instruction gives a line of output, which is empty unless it faults."""
    tries = (
        f"lea r15, [next{n}] | lea rbx, [buffer + 8] | {line} | next{n}: emms | sys 1, 1, lf, 1"
        for n, line in enumerate(lines)
    )
    return CATCH + "\n".join(tries) + "\nsys 60 | lf: db 10"


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("cli", 139),
        ("hlt", 139),
        ("ud2", 132),
        ("int3", 133),
        ("xor ecx, ecx | div ecx", 136),
        ("movaps xmm0, [buffer + 8]", 139),
        ("again: call again", 139),
        ("sys 62, 0x7fffffff, 0 | show rax | sys 231, 0x1234", 0x34),
        ("pushfq | or r15, rax | or r15, rbx | or r15, rcx | or r15, rdx | or r15, rbp"
         "| pop r14 | lea r13, [rsp] | and r13, 15 | mov r12, [rsp] | show r15, r14, r13, r12", 0),
        ("stc | mov eax, 39 | syscall | mov r12, rcx | mov r13, r11 | show r12, r13", 0),
        ("stmxcsr [buffer] | fnstcw [buffer + 4] | sys 1, 1, buffer, 8", 0),
        ("mov ebx, _start | and ebx, -4096 | sys 10, rbx, 4096, 7 | mov ebx, 3"
         "| again: mov eax, 1 | show rax | inc byte [again + 1] | dec ebx | jnz again", 0),
    ],
)  # fmt: skip
def test_a_whole_program(body, status, assembled, tmp_path):
    assert compare(tmp_path, assembled(body), "odd").status == status


def test_faults_one_after_another(assembled, tmp_path):
    lines = [
        *("cli", "hlt", "mov rax, cr0", "in al, 0x60", "out 0x80, al", "rdmsr", "int 0x21", "int3"),
        *("ud2", "mov al, [abs 0]", "mov byte [_start], 0", "jmp rbx", "xor ecx, ecx | div ecx"),
        *("mov rax, 1 << 62 | mov al, [rax]", "mov rax, -4096 | mov al, [rax]"),
        "mov eax, 1 << 31 | cdq | mov ecx, -1 | idiv ecx",
        "mov dword [rbx], 0x80001F80 | ldmxcsr [rbx]",
    ]
    outcome = compare(tmp_path, assembled(attempts(lines)))
    assert len(b"".join(outcome.stdout)) == 25 * len(lines)


SSE = """movaps movapd movdqa movups movupd movdqu lddqu movss movsd movq movd movlps movhps movddup
    movshdup movntdqa addps addpd addss addsd mulps divpd sqrtps sqrtsd rcpps minps andps andnpd
    xorps orpd unpcklps unpckhpd haddps addsubpd comiss ucomisd cvtps2pd cvtpd2ps cvtdq2pd cvtdq2ps
    cvttps2dq cvtss2sd paddb paddq psubusw pmullw pmuludq pmaddwd pand pxor pcmpeqb pcmpgtd pcmpeqq
    pcmpgtq pminub pmaxsd punpcklbw punpckhqdq packsswb psllw psrlq psadbw pshufb pabsb phaddw ptest
    pmovzxbw pmovsxdq pmulld aesenc"""
WITH_IMMEDIATE = """pshufd pshuflw shufps cmpps cmpss palignr pblendw blendps roundps roundsd dpps
    insertps pinsrw pinsrb pinsrd pcmpistri pcmpestrm mpsadbw"""
STORES = "movaps movdqa movups movdqu movntps movntdq movq movss movhps"


def test_which_instructions_need_alignment(assembled, tmp_path):
    lines = [f"{name} xmm0, [rbx]" for name in SSE.split()]
    lines += [f"{name} xmm0, [rbx], 1" for name in WITH_IMMEDIATE.split()]
    lines += [f"{name} [rbx], xmm0" for name in STORES.split()]
    lines += ["paddb mm0, [rbx]", "pshufb mm0, [rbx]", "fxsave [rbx]", "cmpxchg16b [rbx]"]
    lines += ["cvtpd2pi mm0, [rbx]", "pextrd [rbx], xmm0, 1", "movaps xmm9, [rbx + 8]"]
    compare(tmp_path, assembled(attempts(lines)))


#: With the flags that each defines.
CF, ZF, SF, OF, ALL = 1, 0x40, 0x80, 0x800, 0x8D5
RESULTS = {
    "popcnt {0}, {1}": ALL,
    "lzcnt {0}, {1}": CF | ZF,
    "tzcnt {0}, {1}": CF | ZF,
    "mov r8d, 5 | bsf {0}, {1}": ZF,
    "mov r8d, 5 | bsr {0}, {1}": ZF,
    "andn {0}, {1}, {2}": CF | ZF | SF | OF,
    "bextr {0}, {1}, {2}": CF | ZF | OF,
    "blsi {0}, {1}": CF | ZF | SF | OF,
    "blsr {0}, {1}": CF | ZF | SF | OF,
    "blsmsk {0}, {1}": CF | ZF | SF | OF,
    "bzhi {0}, {1}, {2}": CF | ZF | SF | OF,
    "mov [buffer], r9 | bzhi {0}, [buffer], {2}": CF | ZF | SF | OF,
    "pdep {0}, {1}, {2}": ALL,
    "pext {0}, {1}, {2}": ALL,
    "mulx {0}, {1}, {2}": ALL,
    "rorx {0}, {1}, 13": ALL,
    "sarx {0}, {1}, {2}": ALL,
    "shlx {0}, {1}, {2}": ALL,
    "shrx {0}, {1}, {2}": ALL,
    "crc32 {0}, {1}": ALL,
    "mov [buffer], r9 | movbe {0}, [buffer]": ALL,
    "movq xmm0, r9 | movq xmm1, r10 | pmulld xmm0, xmm1 | pminsb xmm0, xmm1 | movq r8, xmm0": ALL,
    "movq xmm0, r9 | movq xmm1, r10 | pcmpistri xmm0, xmm1, 12 | mov r8, rcx": ALL,
    "movq xmm0, r9 | movq xmm1, r10 | ptest xmm0, xmm1": ALL,
}
VALUES = (0, 1, 31, 32, 64, 0x0804, 0xFF20, 1 << 31, 1 << 63, 0x123456789ABCDEF0, (1 << 64) - 1)


def test_results_of_bit_and_sse4_instructions(assembled, tmp_path):
    forms = [
        (form.format(*registers), flags)
        for form, flags in RESULTS.items()
        for registers in (("r8", "r9", "r10"), ("r8d", "r9d", "r10d"))
    ]
    pairs = [(a, b) for a in VALUES for b in VALUES]
    body = [
        f"""lea rsi, [pairs] | lea rdi, [buffer + 8] | mov ebx, {len(pairs)}
        again{n}: mov r8, -3 | mov r9, [rsi] | mov r10, [rsi + 8] | mov rdx, r9 | cmp ebx, ebx
        {form} | pushfq | pop rax | and eax, {flags} | stosq | mov rax, r8 | stosq
        add rsi, 16 | dec ebx | jnz again{n} | sys 1, 1, buffer + 8, {16 * len(pairs)}"""
        for n, (form, flags) in enumerate(forms)
    ]
    table = ", ".join(str(value) for pair in pairs for value in pair)
    program = assembled("\n".join(body) + f"\nsys 60 | pairs: dq {table}")
    native = subprocess.run([program], capture_output=True)
    if native.returncode:
        pytest.skip("this CPU lacks some of the instructions")
    cases = [(form, pair) for form, _ in forms for pair in pairs]
    rows = (struct.iter_unpack("QQ", run.stdout) for run in (native, emulate(program)))
    wrong = {
        form: f"{a:#x}, {b:#x}: flags and result {got}, not {wanted}"
        for (form, (a, b)), wanted, got in zip(cases, *rows, strict=True)
        if wanted != got
    }
    assert not wrong, "\n".join(map(str, wrong.items()))


def test_avx_is_not_offered_and_is_refused_by_name(assembled):
    run = emulate(
        assembled("mov eax, 1 | cpuid | and ecx, 1 << 28 | show rcx | vpaddd xmm0, xmm1, xmm2")
    )
    assert (run.returncode, run.stdout) == (132, bytes(8))
    assert b"vpaddd" in run.stderr
