"""Faults and the state at the start, compared with a real CPU under Linux."""

import pytest

from tests.support.differential import compare, native_only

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
        ("hlt", 139),
        ("ud2", 132),
        ("push 0x40202 | popfq | mov eax, [rsp + 1]", 135),  # with the alignment-check flag
        ("int3", 133),
        ("xor ecx, ecx | div ecx", 136),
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
    assert compare(tmp_path, assembled(body), "odd", in_process=status < 128).status == status


def test_faults_one_after_another(assembled, tmp_path):
    lines = [
        *("cli", "hlt", "mov rax, cr0", "in al, 0x60", "out 0x80, al", "rdmsr", "int 0x21", "int3"),
        *("ud2", "mov al, [abs 0]", "mov byte [_start], 0", "jmp rbx", "xor ecx, ecx | div ecx"),
        *("mov rax, 1 << 62 | mov al, [rax]", "mov rax, -4096 | mov al, [rax]"),
        "mov eax, 1 << 31 | cdq | mov ecx, -1 | idiv ecx",
        "movaps xmm0, [rbx]",
        "mov dword [rbx], 0x80001F80 | ldmxcsr [rbx]",
    ]
    outcome = compare(tmp_path, assembled(attempts(lines)), in_process=True)
    assert len(b"".join(outcome.stdout)) == 25 * len(lines)
