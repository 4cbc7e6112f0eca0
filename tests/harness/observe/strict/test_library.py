"""Strict mode at calls to the C library. build/test_textbook.py has thirty more sound programs."""

import pytest

import harness
from harness import (
    BadLibraryCall,
    CallerStackWritten,
    RegisterClobbered,
    ScratchRegisterUsed,
    StackMisaligned,
    UnwrittenStackRead,
    VariableOverrun,
)
from harness.build import tools
from tests.support import need
from tests.support.library_cases import PRELUDE, routine, scan
from tests.support.programs import EXIT, source

HEAD = f"""{PRELUDE}
extern strlen, ldiv, qsort, printf, puts, sqrt
%macro measure 0
    lea rdi, [plain]
    call strlen
%endmacro
"""


def show(form):
    return f"lea rdi, [{form}]\nxor eax, eax\ncall printf"


SCAN = scan("number", "[rsp]") + "\n"
PRINT_REAL = "lea rdi, [real]\nxorps xmm0, xmm0\n"

BROKEN = {
    "alignment": (StackMisaligned, "calls strlen with rsp 8", "lea rdi, [plain]\ncall strlen ; !"),
    "alignment at a tail call": (
        StackMisaligned,
        "jumps to strlen",
        "call @.g\nret\n@.g: lea rdi, [plain]\njmp strlen ; !",
    ),
    "al too small": (
        BadLibraryCall,
        "al = 0.*`mov eax, 1`",
        routine(PRINT_REAL + "xor eax, eax\ncall printf ; !"),
    ),
    "al not set": (
        BadLibraryCall,
        "al = 77.*`xor eax, eax`",
        routine("lea rdi, [plain]\nmov al, 77\ncall printf ; !"),
    ),
    "a counter in rcx": (
        ScratchRegisterUsed,
        "uses rcx, but the call to strlen at .* was free to change it",
        routine("mov ecx, 3\n.l: measure\nloop .l ; !"),
    ),
    "after a helper's call": (
        ScratchRegisterUsed,
        "uses r11",
        routine("mov r11d, 3\ncall @.g\nmov eax, r11d ; !") + "\n@.g:\n" + routine("measure"),
    ),
    "div": (ScratchRegisterUsed, "uses rdx.*`xor edx, edx`", routine("measure\ndiv eax ; !")),
    "idiv": (ScratchRegisterUsed, "uses rdx.*`cdq`", routine("measure\nidiv eax ; !")),
    "a wide idiv": (ScratchRegisterUsed, "uses rdx.*`cqo`", routine("measure\nidiv rax ; !")),
    "exchanged into rax": (
        ScratchRegisterUsed,
        "uses rax, but the call to strlen .* the register that it was exchanged with",
        routine("measure\nxchg rax, rsi\ninc rsi\ninc rax ; !"),
    ),
    "exchanged into an argument": (
        ScratchRegisterUsed,
        "passes rdi to strlen",
        routine("measure\nmov edi, 0\nxchg rdi, r8\njmp .on\n.on: inc r8\ncall strlen ; !"),
    ),
    "stored as a number": (
        ScratchRegisterUsed,
        "uses rcx",
        routine("measure\nmov [narrow], ecx ; !"),
    ),
    "a call, then a system call": (
        ScratchRegisterUsed,
        "uses r8, but the call to strlen",
        routine("measure\nmov eax, 39\nsyscall\ninc r8 ; !"),
    ),
    "xmm3": (ScratchRegisterUsed, "uses xmm3", routine("call sqrt\naddsd xmm0, xmm3 ; !")),
    "an argument not set again": (
        ScratchRegisterUsed,
        "passes rdi to strlen",
        routine("measure\ncall strlen ; !"),
    ),
    "an argument of a system call": (
        ScratchRegisterUsed,
        "uses rsi",
        routine("lea rsi, [plain]\nmeasure\nmov edx, eax\nmov edi, 1\nmov eax, 1\nsyscall ; !"),
    ),
    "a float not set again": (
        ScratchRegisterUsed,
        "passes xmm0 to printf",
        routine(PRINT_REAL + "measure\nlea rdi, [real]\nmov eax, 1\ncall printf ; !"),
    ),
    "what sscanf did not write": (
        UnwrittenStackRead,
        "reads 8 bytes",
        routine(SCAN + "mov rax, [rsp] ; !"),
    ),
    "a conversion that is too wide": (
        VariableOverrun,
        r"asks sscanf, with %ld, to store 8 bytes at narrow, which runs out of narrow \(4 bytes",
        routine(scan("wide", "[narrow]") + " ; !"),
    ),
    "a good destination, then a bad one": (
        VariableOverrun,
        "4 bytes at narrow\\+1",
        routine("lea rbx, [narrow]\n.l:" + scan("number", "[rbx]") + " ; !\ninc rbx\njmp .l"),
    ),
    "into the library's data": (
        VariableOverrun,
        r"outside open \(2 bytes\) and in the C library's data\.$",
        "extern environ\nlea rax, [open]\nlea rcx, [environ]\npush rcx\nsub [rsp], rax\npop rcx\n"
        "mov al, [abs open + rcx] ; !",
    ),
    "a null destination": (
        BadLibraryCall,
        "store 4 bytes for %d at rdx = 0x0",
        routine(scan("number", "[abs 0]") + " ; !"),
    ),
    "a format with no end": (
        VariableOverrun,
        "no zero byte before the end of open",
        routine(scan("open", "[narrow]") + " ; !"),
    ),
    "a string with no end": (
        VariableOverrun,
        "gives puts a string that has no zero byte before the end of open",
        routine("lea rdi, [plain]\n.l: call puts ; !\nlea rdi, [open]\njmp .l"),
    ),
    "a string with no end for %s": (
        VariableOverrun,
        "gives printf, for %s, a string that has no zero byte before the end of open",
        routine("lea rsi, [plain]\n.l:" + show("string") + " ; !\nlea rsi, [open]\njmp .l"),
    ),
    "a single for %f": (
        BadLibraryCall,
        "the single-precision 0.5 in xmm0.*`cvtss2sd xmm0, xmm0`",
        routine(PRINT_REAL + "movss xmm0, [half]\nmov eax, 1\ncall printf ; !"),
    ),
    "a destination below rsp": (
        BadLibraryCall,
        r"to store 4 bytes at \[rsp-8\], which is below rsp",
        routine("lea rbx, [rsp + 8]\n.l:" + scan("number", "[rbx]") + " ; !\nadd rsp, 16\njmp .l"),
    ),
    "a destination that reaches a return address": (
        CallerStackWritten,
        r"to store 8 bytes at \[rsp\+4\], over the return address of case",
        routine("call @.g") + "\n@.g: push rax\n" + scan("wide", "[rsp + 4]") + " ; !",
    ),
    "a destination that reaches a saved register": (
        RegisterClobbered,
        r"changed rbp .* was overwritten by the call to sscanf at case\d+\+\d+ \(.*cases.asm",
        "call @.g\nret\n@.g: enter 8, 0\n" + scan("number", "[rbp - 2]") + "\nleave\nret ; !",
    ),
    "a scanned string that is too long": (
        VariableOverrun,
        r"let sscanf store 3 bytes at short_, which runs out of short_ \(2 bytes\) into tiny",
        routine(scan("string", "[short_]") + " ; !"),
    ),
    "a scanned string that reaches a return address": (
        CallerStackWritten,
        r"let sscanf store 3 bytes at \[rsp\+6\], over the return address",
        routine("call @.g") + "\n@.g: push rax\n" + scan("string", "[rsp + 6]") + " ; !\nnop",
    ),
}

SOUND = {
    "printf": routine(
        PRINT_REAL + "mov eax, 1\ncall printf\n" + PRINT_REAL + "mov al, 8\ncall printf"
    ),
    "a double for %f": routine(PRINT_REAL + "cvtss2sd xmm0, [half]\nmov eax, 1\ncall printf"),
    "the least denormal": routine(PRINT_REAL + "mov eax, 1\nmovd xmm0, eax\ncall printf"),
    "a format that runs on into a line end": routine(show("greet")),
    "a string that runs on into digits": routine("inc byte [digits]\nlea rdi, [total]\ncall puts"),
    "a precision for %s": routine("lea rsi, [open]\n" + show("part")),
    "a scanned string that just fits": routine(scan("string", "[saved + 13]")),
    "a string that was not scanned": routine(
        "lea rcx, [narrow]\nlea r8, [open]\n" + scan("both", "[rsp]")
    ),
    "a tail call": "lea rdi, [plain]\njmp strlen",
    "what sscanf wrote": routine(SCAN + "mov eax, [rsp]"),
    "saving is no use": routine("measure\npush rcx\npop rcx\nmov [rsp], rsi\nmovups [rsp], xmm4"),
    "saving in a variable": routine("measure\nmov [saved], rcx\nmovups [saved], xmm4"),
    "exchanged, and back": routine("measure\nxchg rax, rsi\ninc rsi\nxchg rax, rsi\ninc rax"),
    "results that ignore the old value": routine(
        "measure\nxor ecx, ecx\nsbb esi, esi\nor edi, -1\npcmpeqd xmm2, xmm2\ncvtsi2sd xmm3, eax\n"
        "vcvtsi2sd xmm4, xmm4, eax\nmovhlps xmm5, xmm3\nvpxor xmm6, xmm6, xmm6\nvzeroupper\n"
        "add ecx, esi\naddsd xmm3, xmm5"
    ),
    "a result in rdx": routine("mov edi, 7\nmov esi, 2\ncall ldiv\nadd rax, rdx"),
    "a callback": routine(
        "mov qword [rsp], 2\nmov qword [rsp + 8], 1\nmeasure\nmov rdi, rsp\nmov esi, 2\n"
        "mov edx, 8\nlea rcx, [@.g]\ncall qsort"
    )
    + "\n@.g: mov eax, [rdi]\nsub eax, [rsi]\nret",
}


@pytest.mark.parametrize("title", BROKEN)
def test_it_is_caught(cases, title):
    cases.expect(title, *BROKEN[title][:2])


@pytest.mark.parametrize("title", SOUND)
def test_it_passes(cases, title):
    cases.call(title)


def test_a_string_with_no_end_may_be_meant_so(cases):
    with pytest.raises(VariableOverrun, match=r"run on into real, .* local label: `\.real`"):
        cases.call("a format with no end")


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("zig", marks=pytest.mark.system)])
def test_output_that_the_exit_system_call_loses(tmp_path, monkeypatch, compiler):
    need("gcc" if compiler == "gcc" else tools.zig() or "ziglang")
    monkeypatch.setenv("HARNESS_CC", compiler)
    text = f"""
        extern putchar
        global main
        main: push rax
        dec edi
        jz .exit
        mov edi, '?'
        call putchar
        .exit: {EXIT}
    """
    path = source(tmp_path, text)
    assert harness.run(path, strict=True) == (0, b"", b"")
    status, output, notes = harness.run(path, ["print"], strict=True)
    assert (status, output) == (0, b"")
    assert b"loses 1 byte that the C library has not yet printed" in notes


@pytest.mark.parametrize("last", ["inc eax", "jz f", "jnz .end\n.end:", "call getpid", "syscall"])
def test_a_missing_ret_at_the_end_of_the_assembly(tmp_path, last):
    text = f"extern getpid\nf: push getpid\nmov eax, 39\ntest eax, eax\n{last}\n"
    with pytest.raises(harness.RuleViolation, match=r"^f runs on past(.|\n)*p.asm:5"):
        harness.load(source(tmp_path, text), strict=True).call("f")


def test_the_library_is_owed_its_rules_even_by_code_with_its_own(cases):
    cases.expect("alignment", StackMisaligned, "calls strlen", strict="memory")


DRIVER = """
    int peek(void);
    __attribute__((noinline)) static void fill(void) {
        volatile char bytes[512];
        for (int i = 0; i < 512; i++) bytes[i] = 1;
    }
    int direct(void) { fill(); return peek() + 1; }
    int indirect(void) { int (*volatile routine)(void) = peek; fill(); return routine() + 1; }
    __attribute__((naked)) void tail(void) { __asm__("movl $1, -8(%rsp); jmp peek"); }
"""
PEEK = """
    global peek, main
    main:
    peek: sub rsp, 24
    mov eax, [rsp + 16]
    add rsp, 24
    ret
"""


def test_what_compiled_code_left_on_the_stack_counts_as_unwritten(tmp_path):
    paths = source(tmp_path, PEEK), source(tmp_path, DRIVER, "driver.c")
    program = harness.load(*paths, strict=True)
    words = r"reads 4 bytes at \[rsp\+16\]"
    for caller in ("direct", "indirect", "tail"):
        with pytest.raises(UnwrittenStackRead, match=words):
            program.call(caller)
    with pytest.raises(UnwrittenStackRead, match=words):
        harness.run(paths, strict=True)
