"""The assembler for copies, held against NASM."""

import subprocess

import pytest

from harness.machine.instruction import decode_all
from harness.machine.rewrite.assembler import assemble
from tests.support import need

LINES = """
    mov rax, [rbx + rcx*8 - 24]
    mov [0xffffffffa5a00000], r11
    mov r9, 0x123456789abc
    mov rdx, -5
    mov ecx, 0xffffffff
    mov byte [r11], 200
    mov qword [rsp], -1
    mov eax, [fs:rdi + 8]
    mov eax, [esi + ebx*2 - 4]
    mov sil, [r13]
    mov r8b, al
    lea rcx, [rcx*4 + 3*8]
    movzx edx, word [rbp]
    movsxd rax, dword [r12]
    add al, 0x7f
    and eax, 0xffff0000
    sub qword [rax], 1000
    imul r8, r9, 77
    shl r10, cl
    shr ebx, 5
    shld rax, rdx, cl
    setz dl
    cmovnc rax, r8
    push 5
    push qword [rax]
    pop qword [rdi]
    jmp qword [rax]
    lahf
    bswap r14
    andn rax, rbx, [rcx]
    rdfsbase rsi
    movdqu [rax], xmm15
    movq rax, xmm3
    movd xmm0, eax
    pshufd xmm1, [rsi], 0xe4
    pextrb eax, xmm9, 3
    psrldq xmm2, 8
    paddb mm1, mm2
    cvtsi2sd xmm0, qword [rdi]
    fld tword [rax]
    fadd st0, st3
    fnstsw ax
    stmxcsr [rax]
    fxsave [rax]
"""
JUMPS = """
    .again: dec ecx ; a comment
    jnz near .again
    jrcxz .out
    jmp near .again
    .out: ret
"""


def meaning(code):
    return [each.text for each in decode_all(0, code)]


@pytest.mark.parametrize("text", [LINES, JUMPS], ids=["operands", "jumps"])
def test_it_assembles_as_nasm_does(tmp_path, text):
    (tmp_path / "p.asm").write_text(f"bits 64\nstart:\n{text}")
    subprocess.run([need("nasm"), "p.asm", "-o", "p"], cwd=tmp_path, check=True)
    expected = meaning((tmp_path / "p").read_bytes())
    assert len(expected) == len(text.strip().splitlines())
    assert meaning(assemble(text.replace("near ", "")).code) == expected


@pytest.mark.parametrize(
    "line", ["inc [rax]", "mov eax, rbx", "frob rax", "add rax, 0x80000000", "mov rax, [nowhere]"]
)
def test_it_refuses_what_it_cannot_encode(line):
    with pytest.raises(ValueError, match="cannot assemble"):
        assemble(line)
