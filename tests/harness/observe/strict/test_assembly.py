"""Strict mode on programs with no C library. testing/test_checks.py has the basic cases."""

import os
import subprocess

import pytest

import harness
from harness import (
    CallerStackWritten,
    DirectionFlagSet,
    RegisterClobbered,
    ScratchRegisterUsed,
    StackMisaligned,
    UnwrittenStackRead,
    VariableOverrun,
)
from harness.cli import main
from tests.support import need
from tests.support.programs import EXIT, source

HEAD = """
default rel
%macro changes 2
    [section .debug_clobbers noalloc]
    dq %1
    db %2, 0
    __?SECT?__
%endmacro
%define named table
section .data
align 16
before: dq 1, 2
table:  dd 1, 2, 3, 4
after:  dd 5, 6, 7, 8
where:  dq table
flag:   db 0
digits: times 4 db 0
ending: db 10, 0
letter: db 'a'
section .bss
large:  resb 200_000
last:   resd 1
section .text
helper: ret
global public
public: ret
"""
AROUND = "push rax\ncall @.g\npop rax\nret\n@.g: "
FAR = "mov ecx, 300\n.far: jmp .on\n.on: loop .far\n"

BROKEN = {
    "a promise": (
        RegisterClobbered,
        "changed rdx from .* declares that it changes only rax, rcx",
        AROUND + "inc edx\nret ; !\nchanges @.g, 'RCX, eax'",
    ),
    "a promise about r11": (
        RegisterClobbered,
        "changed r11 .* changes no register",
        AROUND + "inc r11\nret ; !\nchanges @.g, ''",
    ),
    "a promise, through a pointer and a tail call": (
        RegisterClobbered,
        "changed rsi",
        "push rax\nlea rax, [@.g]\ncall rax\npop rax\nret\n@.g: jmp @.h\n@.h: inc esi\nret ; !\n"
        "changes @.g, 'rax'",
    ),
    "a promise, in a loop to its start": (
        RegisterClobbered,
        "changed rcx from 0x3 to 0x0",
        "mov ecx, 3\n" + AROUND + "loop @.g\nret ; !\nchanges @.g, 'rax'",
    ),
    "a promise to Python": (RegisterClobbered, "changed rdi", "inc edi\nret ; !\nchanges @, 'rax'"),
    "pops in the wrong order": (
        RegisterClobbered,
        "changed rbx .* so push and pop them",
        AROUND + "push rbx\npush r12\npop rbx\npop r12\nret ; !",
    ),
    "a saved rbp that is overwritten": (
        RegisterClobbered,
        r"changed rbp .*: the copy that it pushed at (case\d+)\+8 .* was overwritten at \1\+12 ",
        AROUND + "push rbp\nmov rbp, rsp\nmov [rbp], ecx\npush rax\nleave\nret ; !",
    ),
    "a saved register that a loop runs over, in the second call": (
        RegisterClobbered,
        r"changed r12 .* was overwritten at case\d+\+29 ",
        "mov edx, 8\ncall @.g\ninc edx\n" + AROUND + "push rbx\npush r12\npush rax\n"
        "mov rdi, rsp\nmov ecx, edx\nrep stosb\npop rax\npop r12\npop rbx\nret ; !",
    ),
    "std at a call": (DirectionFlagSet, "calls helper with", "std\ncall helper ; !\ncld\nret"),
    "popf sets the direction": (
        DirectionFlagSet,
        "calls helper with",
        "push 0x602\npopfq\ncall helper ; !\ncld\nret",
    ),
    "a global, through a pointer": (
        StackMisaligned,
        "calls public with rsp 8 past",
        "lea rax, [public]\ncall rax ; !\nret",
    ),
    "an aligned access in a helper": (
        StackMisaligned,
        "movaps on the stack.* was called at",
        "call @.g\nret\n@.g: movaps [rsp - 24], xmm0 ; !\nret",
    ),
    "a named index": (
        VariableOverrun,
        r"table\+16, which is outside table \(16 bytes\) and in after",
        "mov ecx, 4\nmov eax, [abs named + rcx * 4] ; !\nret",
    ),
    "a store of an address": (
        VariableOverrun,
        r"writes table\+16",
        "lea rdi, [table]\nmov qword [rdi + 16], where ; !\nret",
    ),
    "a store of a large number": (
        VariableOverrun,
        r"writes table\+16",
        "mov ecx, 4\nmov dword [abs table + rcx * 4], 0x12345678 ; !\nret",
    ),
    "a pointer from long ago": (
        VariableOverrun,
        r"table\+20",
        "lea rsi, [table]\n" + FAR + "mov rdi, rsi\nmov eax, [rdi + 20] ; !\nret",
    ),
    "a sum": (
        VariableOverrun,
        r"table-4.* in before",
        "mov rdx, -4\nlea rsi, [table]\n" + FAR + "add rdx, rsi\nmov eax, [rdx] ; !\nret",
    ),
    "a pointer as the index": (
        VariableOverrun,
        r"table\+16",
        "mov edx, 16\nlea rsi, [table]\n" + FAR + "mov al, [rdx + rsi] ; !\nret",
    ),
    "cmov and xchg": (
        VariableOverrun,
        r"table\+16",
        "lea rsi, [table]\nlea rdi, [after]\n" + FAR + "cmp ecx, 0\ncmove rdi, rsi\n"
        "xchg rdi, rdx\nmov al, [rdx + 16] ; !\nret",
    ),
    "a loaded pointer that walks": (
        VariableOverrun,
        r"table\+16",
        "mov rsi, [where]\n.l: cmp byte [rsi], 6 ; !\nje .e\ninc rsi\njmp .l\n.e: ret",
    ),
    "a loaded pointer that straddles": (
        VariableOverrun,
        r"8 bytes at table\+12, which runs out of table",
        "mov rsi, [where]\nmov rax, [rsi + 12] ; !\nret",
    ),
    "back from a terminator, too far": (
        VariableOverrun,
        r"ending-5.* in flag",
        "lea rdi, [ending]\n.l: dec rdi\nmov [rdi], al ; !\njmp .l",
    ),
    "back from a byte that follows numbers": (VariableOverrun, "flag-1", "mov al, [flag - 1] ; !"),
    "back from a letter": (VariableOverrun, "letter-1", "mov al, [letter - 1] ; !"),
    "a loaded pointer that walks on into a terminator": (
        VariableOverrun,
        r"digits\+4",
        "push digits\npop rsi\n.l: mov al, [rsi] ; !\ninc rsi\njmp .l",
    ),
    "a ymm that straddles": (
        VariableOverrun,
        "32 bytes at table,",
        "mov rsi, [where]\nvmovdqu [rsi], ymm0 ; !\nret",
    ),
    "past a large variable": (
        VariableOverrun,
        r"large\+200000.* in last",
        "lea rdi, [large]\nmov ecx, 200_001\nrep stosb ; !\nret",
    ),
    "past the last variable": (
        VariableOverrun,
        r"last\+16, which is outside last \(\d bytes\)\.",
        "mov ecx, 4\nmov [abs last + rcx * 4], eax ; !\nret",
    ),
    "what an earlier call left in a large frame": (
        UnwrittenStackRead,
        r"at \[rsp\+0\]",
        "push rax\ncall @.g\ncall @.h\npop rax\nret\n"
        "@.g: sub rsp, 70_000\nmov [rsp], eax\nadd rsp, 70_000\nret\n"
        "@.h: sub rsp, 70_000\nmov eax, [rsp] ; !\nadd rsp, 70_000\nret",
    ),
    "what many pushes left": (
        UnwrittenStackRead,
        "reads 8 bytes",
        "push rax\ncall @.g\nmov rax, [rsp - 400] ; !\npop rax\nret\n"
        "@.g: mov ecx, 99\n.l: push rcx\nloop .l\nadd rsp, 99 * 8\nret",
    ),
    "far below rsp, across a call": (
        UnwrittenStackRead,
        r"rsp-900",
        "mov [rsp - 900], eax\ncall helper\nmov eax, [rsp - 900] ; !\nret",
    ),
    "a vector of nothing": (UnwrittenStackRead, "reads 16", "movups xmm0, [rsp - 20] ; !\nret"),
    "a counter in rcx across a system call": (
        ScratchRegisterUsed,
        r"uses rcx, but the `syscall` at case\d+\+10 .* changed it\. Set it again",
        "mov ecx, 3\n.l: mov eax, 39\nsyscall\nloop .l ; !\nret",
    ),
    "r11 after a system call": (
        ScratchRegisterUsed,
        "uses r11",
        "mov eax, 39\nsyscall\nmov ecx, 1\nadd rcx, r11 ; !\nret",
    ),
    "adding to nothing": (UnwrittenStackRead, "reads 4", "inc dword [rsp - 8] ; !\nret"),
    "an outer return address": (
        CallerStackWritten,
        "overwrites the return address",
        AROUND + "call @.h\nret\n@.h: mov byte [rsp + 15], 0 ; !\nret",
    ),
}

SOUND = {
    "a promise that is kept": AROUND + "inc eax\ninc r11\ndec r11\nret\nchanges @.g, 'rax'",
    "a declared convention": "push rbx\npush rbx\ncall @_g\npop rbx\npop rbx\nret\n"
    "global @_g\n@_g: inc ebx\nret\nchanges @_g, 'rbx'",
    "one variable's address in another": "mov qword [abs where], table\nret",
    "back from a terminator": "lea rdi, [ending]\nmov [rdi - 1], al\nmov [ending - 4], al\n"
    "mov ecx, 4\n.l: dec rdi\nmov [rdi], al\nloop .l\nret",
    "a helper at any alignment": "call helper\nlea rax, [helper]\ncall rax\nret",
    "a distance": "lea rsi, [table]\nlea rdi, [after]\nsub rdi, rsi\n" + FAR + "mov ecx, 16\n"
    ".l: mov al, [rsi]\nmov [rsi + rdi], al\ninc rsi\nloop .l\nret",
    "a length": "lea rax, [table + 4]\nsub rax, [where]\n"
    "lea rdi, [after]\nmov al, [rdi + rax]\nret",
    "a register used again": "lea rsi, [before]\n" + FAR + "mov rsi, [where]\nmov al, [rsi]\nret",
    "a cmov that is not taken": "lea rsi, [table]\nlea rdi, [after]\n" + FAR + "cmp ecx, 1\n"
    "cmove rdi, rsi\nmov al, [rdi + 15]\nret",
    "rcx across int 0x80": "mov ecx, 2\n.l: mov eax, 20\nint 0x80\nloop .l\nret",
    "an aligned vector around a string": "mov rsi, [where]\nand rsi, -32\nvmovdqa ymm0, [rsi]\n"
    "vzeroupper\nret",
    "a vector with a short tail": "mov [rsp - 36], eax\nvmovdqu ymm0, [rsp - 36]\nvzeroupper\nret",
    "across pages of the shadow": "lea rdi, [large]\nmov ecx, 199_000 / 7\n"
    ".l: mov [rdi], rax\nmov rax, [rdi]\nadd rdi, 7\nloop .l\nret",
    "deep recursion": "mov ecx, 150_000\n@.g: dec ecx\njz .e\ncall @.g\n.e: ret",
    "a longjmp": "push rbx\nmov rbx, rsp\ncall @.g\n@.back: push rax\npop rax\npop rbx\nret\n"
    "@.g: call @.h\n@.h: mov rsp, rbx\njmp @.back",
    "a call that only finds rip": "mov ecx, 70_000\n.l: call .n\n.n: pop rax\nloop .l\nret",
    "a stack of its own": "push rbx\nmov rbx, rsp\nlea rsp, [large + 4096]\ncall helper\n"
    "mov rsp, rbx\ncall helper\npop rbx\nret",
}


@pytest.mark.parametrize("title", BROKEN)
def test_it_is_caught(cases, title):
    cases.expect(title, *BROKEN[title][:2])


@pytest.mark.parametrize("title", SOUND)
def test_it_passes(cases, title):
    cases.call(title)


@pytest.mark.parametrize(
    ("title", "first", "second"),
    [("a sum", "before", "table"), ("a loaded pointer that straddles", "table", "after")],
)
def test_an_overrun_says_how_to_join_two_variables(cases, title, first, second):
    with pytest.raises(VariableOverrun, match=rf"part of {first}, .* local label: `\.{second}`"):
        cases.call(title)


def test_a_helper_is_held_to_alignment_once_it_is_replaced(cases):
    cases.call("a helper at any alignment")
    with cases.program.replace("helper", lambda: 0), pytest.raises(StackMisaligned):
        cases.call("a helper at any alignment")


def test_a_snapshot_from_before_the_first_strict_call(cases):
    for _ in range(2):
        cases.program.restore()
        cases.expect("a loaded pointer that straddles", VariableOverrun, "runs out of")
        cases.call("a distance")


def test_the_stack_is_still_checked_once_the_program_has_used_one_of_its_own(tmp_path):
    text = """
        own: mov rdx, rsp
        lea rsp, [rel space + 64]
        push rax
        pop rax
        mov rsp, rdx
        ret
        stale: push rax
        pop rax
        call own
        mov rax, [rsp - 8]
        ret
        section .bss
        space: resb 64
    """
    program = harness.load(source(tmp_path, text), strict=True)
    program.call("own")
    with pytest.raises(UnwrittenStackRead, match=r"^stale reads 8 bytes at \[rsp-8\]"):
        program.call("stale")


def test_win64(tmp_path):
    text = f"""
        rsi_: {AROUND.replace("@", "a")} inc esi\nret
        xmm_: {AROUND.replace("@", "b")} pinsrb xmm7, ecx, 15\nret
        below: mov [rsp - 8], rcx\nmov rax, [rsp - 8]\nret
        below_rbp: enter 8, 0\nmov [rbp - 9], cl\nmov al, [rbp - 9]\nleave\nret
        framed: enter 8, 0\nmov [rbp - 8], cl\nmov al, [rbp - 8]\nleave\nret
        home: mov rax, [rsp + 8]\nret
        sound: mov [rsp + 8], rcx\nmov rax, [rsp + 8]\n{AROUND.replace("@", "c")}
        pxor xmm5, xmm5\nret
    """
    program = harness.load(source(tmp_path, text), strict=True)
    for routine in ("rsi_", "xmm_"):
        program.call(routine, 1)
    with pytest.raises(RegisterClobbered, match=r"^a\.g changed rsi"):
        program.call("rsi_", abi="win64")
    program.call("sound", 1, abi="win64")
    with pytest.raises(RegisterClobbered, match=r"changed xmm7(.|\n)*called from xmm_"):
        program.call("xmm_", 1, abi="win64")
    with pytest.raises(UnwrittenStackRead):
        program.call("home", abi="win64")
    program.call("framed", abi="win64")
    for routine in ("below", "below_rbp"):
        program.call(routine)
        with pytest.raises(UnwrittenStackRead, match="win64 has no red zone"):
            program.call(routine, abi="win64")


OVERRUN = f"""
    global _start
    _start: mov ecx, 1
    mov eax, [table + rcx * 4]
    {EXIT}
    section .data
    table: dd 1
    other: dd 2
"""


def test_the_verdict_does_not_depend_on_the_source(tmp_path):
    built = harness.load(path := source(tmp_path, OVERRUN)).image
    (tmp_path / "p").write_bytes(built.data)
    path.unlink()
    with pytest.raises(VariableOverrun, match=r"table\+4"):
        harness.run(tmp_path / "p", strict=True)


def test_a_program_built_elsewhere_is_told_what_is_not_checked(tmp_path, capfd):
    need("x86_64-linux-gnu-ld")
    path = source(tmp_path, OVERRUN.replace("mov eax, [t", "mov eax, [other]\nmov rax, [t-4 + t"))
    path.write_text(path.read_text().replace("t-4 + table", "table - 4"))
    subprocess.run(["nasm", "-f", "elf64", path, "-o", tmp_path / "p.o"], check=True)
    subprocess.run(["x86_64-linux-gnu-ld", "p.o", "-o", "p"], cwd=tmp_path, check=True)
    assert main(["run", os.fspath(tmp_path / "p"), "--strict"]) == 125
    errors = capfd.readouterr().err
    assert errors.count("does not check indexes") == 1 and "runs out of table" in errors


def test_a_promise_in_gnu_syntax(tmp_path):
    text = """
        f:  incl %edx
            ret
        .pushsection .debug_clobbers, ""
            .quad f
            .asciz "{}"
        .popsection
    """
    with pytest.raises(RegisterClobbered, match="changed rdx"):
        harness.load(source(tmp_path, text.format("rax"), "a.s")).call("f", strict=True)
    with pytest.raises(harness.LoadError, match="f changes rzx, which is not a general register"):
        harness.load(source(tmp_path, text.format("rzx"), "b.s")).call("f", strict=True)
