"""Each classic slip: its cause, its line (marked !), and the real kernel's signal."""

import struct
import subprocess

import pytest

import harness
from harness.build.tools import is_native
from tests.support import need
from tests.support.programs import EXIT, PROGRAMS, command, marked_line, source

SLIPS = {
    "stale rdx": (
        "mov edx, 9\nmov ecx, 2\ndiv rcx ; !",
        "rdx holds a stale 0x9. It was set at _start",
    ),
    "no cdq": ("mov edx, 9\nmov ecx, 2\nidiv ecx ; !", "Put `cdq` before it"),
    "most negative": ("mov eax, 1 << 31\ncdq\nor ecx, -1\nidiv ecx ; !", "divided by -1"),
    "zero": ("div qword [rel zero] ; !\nsection .data\nzero: dq 0", "division by zero"),
    "ret from _start": ("nop\nret ; !", "_start ends with ret"),
    "off the end": ("nop\nmov eax, 1 ; !", "ran off the end"),
    "off the end, far": ("mov rax, rsp ; !\nsection .data\ndb 1", "ran off the end"),
    "to a last label": ("xor eax, eax\njz .end ; !\nnop\n.end:", "ran off the end"),
    "push": (
        f"call f\n{EXIT}f: push rbx\npush rbp\npop rbp\nret ; !",
        "f reached ret with rsp 8 bytes below",
    ),
    "pop": (f"call f\n{EXIT}f: pop rbx\nret ; !", "a pop without its push"),
    "smashed": (f"call f\n{EXIT}f: mov [rsp], rax\nret ; !", "overwritten at f "),
    "read-only": (
        "mov byte [rel m], 1 ; !\nsection .rodata\nm: db 0",
        "wrote to m, which is read-only",
    ),
    "variable in text": ("mov byte [rel m], 1 ; !\nm: db 0", "wrote to m, which is code"),
    "code in data": ("call f ; !\nsection .data\nf: ret", "f is in .data, which is not executable"),
    "movaps": ("push rax\nmovaps xmm0, [rsp] ; !", "multiple of 16"),
    "recursion": ("call f\nf: call f ; !", "endless recursion through f"),
    "pushes": ("nop\n.l: push rax ; !\njmp .l", "a loop that pushes"),
    "null": (
        "mov ebx, 5\nmov al, [rbx] ; !",
        "null pointer, or a number used as an address. rbx is 0x5",
    ),
    "wild": ("mov rbx, 1 << 60\nmov al, [rbx] ; !", "address 0x1000000000000000"),
    "wild call": ("mov eax, 64\ncall rax ; !", "jumped to 0x40"),
    "dos": ("int 0x21 ; !", "DOS"),
    "hlt": ("hlt ; !", "only the kernel"),
    "in": ("in al, 0x60 ; !", "only the kernel"),
    "int3": ("int3 ; !", "breakpoint"),
    "ud2": ("ud2 ; !", "ud2"),
    "jmp for call": ("jmp f\nf: nop\nret ; !", "f ends with ret, but nothing called it"),
    "exit of the other kind": ("mov eax, 60\nint 0x80 ; !", "for `int 0x80`, exit is 1"),
    "smashed after ret 8": (
        f"call g\n{EXIT}g: push 1\ncall f\nmov qword [rsp], 5\nret ; !\nf: ret 8",
        "g's return address was overwritten at g+7",
    ),
    "smashed long ago": (
        f"call f\n{EXIT}f: mov [rsp], rax\nmov ecx, 500_000\n.l: loop .l\nret ; !",
        "not a return address. That word of the stack was written at f ",
    ),
    "ret 8": (f"call g\n{EXIT}g: call f\nret ; !\nf: ret 8", "did `ret 8` at f "),
    "rbp": (
        f"call f\n{EXIT}f: push rbp\nmov rbp, rsp\ncall g\nleave\nret ; !\ng: sub rbp, 64\nret",
        "from rbp, which had changed. It was set at g ",
    ),
    "data in text": ("nop ; !\ntext: db 'Hello', 0", "ran into text, which is data"),
    "brackets": (f"call [rel f] ; !\nf: {EXIT}", "to go to f itself, leave out the brackets"),
    "cqo and div": ("or rax, -1\ncqo\nmov ecx, 2\ndiv rcx ; !", "use idiv"),
    "div rdx": ("mov edx, 3\ndiv rdx ; !", "rdx cannot also be the divisor"),
    "zero already": ("nop\nxor ebx, ebx\ndiv ebx ; !", "ebx is 0. It was set at _start+1"),
    "half a pointer": ("mov esi, esp\nmov al, [rsi] ; !", "low 32 bits of an address on the stack"),
    "failed call": ("mov eax, 3\nmov edi, 99\nsyscall\nmov al, [rax] ; !", "it means EBADF"),
    "text": ("mov rsi, 'contents'\nmov al, [rsi] ; !", "reads as the text 'contents'"),
    "a line of text": ("mov rsi, `hello\\n\\5`\nmov al, [rsi] ; !", "the text 'hello\\n'"),
    "decimal 80": ("int 80 ; !", "the system call is `int 0x80`"),
    "macOS": ("mov eax, 0x2000001\nsyscall ; !", "exit only on macOS"),
    "segment": ("mov eax, 5\nmov ds, eax ; !", "leave the segment registers alone"),
    "pops": ("nop\n.l: pop rax ; !\njmp .l", "just past the end of the stack"),
    "vmovaps": ("and rsp, -32\nvmovaps ymm0, [rsp - 16] ; !", "multiple of 32"),
    "aligned store": ("push rax\nmovdqa [rsp], xmm0 ; !", "or store it with movdqu"),
    "gather": ("vpgatherdd ymm1, [rsp + ymm1*4], ymm2 ; !", "different registers for its result"),
    "lock": ("nop\nlock add eax, ebx ; !", "`lock` needs an instruction that updates memory"),
    "sse exception": (
        "push 0x1F00\nldmxcsr [rsp]\ndivsd xmm0, xmm0 ; !",
        "divsd raised a floating-point exception: an invalid operation",
    ),
    "x87 exception": (
        "push 0x37B\nfldcw [rsp]\nfld1\nfldz\nfdivp\nfwait ; !",
        "shows only at the next one: a division by zero",
    ),
    "alignment check": ("push 0x40202\npopfq\nmov eax, [rsp + 1] ; !", "alignment-check flag"),
    "huge frame": ("sub rsp, 100_000_000\nmov [rsp], al ; !", "or a huge frame"),
}


def crash(path, frames=1):
    with harness.start(path) as session, pytest.raises(harness.Error) as caught:
        session.step(frames)
    return session, str(caught.value)


def section(report, heading):
    return report.partition(f"\n{heading}\n")[2].partition("\n\n")[0].splitlines()


@pytest.mark.parametrize("name", SLIPS)
def test_slip(tmp_path, name):
    body, cause = SLIPS[name]
    path = source(tmp_path, f"global _start\n_start: {body}\n")
    session, report = crash(path)
    title, _, place = report.splitlines()[:3]
    assert cause in title
    assert place.endswith(marked_line(path) + ")")
    # What the bytes past the end do is anybody's guess.
    if is_native() and name != "off the end, far":
        assert session.status == 128 - subprocess.run([session.image.path]).returncode


@pytest.mark.parametrize(
    ("code", "extension"),
    [
        ("vpaddd zmm0, zmm1, zmm2", "AVX-512"),
        ("kmovw k1, eax", "AVX-512"),
        ("gf2p8mulb xmm0, xmm1", "GFNI"),
    ],
)
def test_a_refused_extension_is_named(tmp_path, code, extension):
    with pytest.raises(harness.UnsupportedInstruction, match=f"`{code}` needs {extension}, "):
        harness.load(source(tmp_path, f"f: {code}\nret")).call("f")


def test_a_report_shows_the_vector_registers_in_use(tmp_path):
    program = harness.load(source(tmp_path, "f: vmovdqu ymm3, [rdi]\nmovd xmm1, esi\nud2"))
    with pytest.raises(harness.Crash) as caught:
        program.call("f", bytes(range(32)), 5)
    assert section(str(caught.value), "Vector registers") == [
        "   xmm1 5",
        "   ymm3 [0x3020100, 0x7060504, 0xb0a0908, 0xf0e0d0c, 0x13121110, 0x17161514, 0x1b1a1918, "
        "0x1f1e1d1c]",
    ]


def test_vector_registers_are_shown_in_the_lanes_that_were_used(tmp_path):
    program = harness.load(source(tmp_path, "f: addps xmm0, xmm0\nmovaps xmm0, xmm0\nud2"))
    with pytest.raises(harness.Crash) as caught:
        program.call("f", xmm0=struct.pack("<4f", 1, 2, 3, 0.25))
    assert section(str(caught.value), "Vector registers") == ["   xmm0 [2.0, 4.0, 6.0, 0.5]"]


def test_the_registers_of_a_bad_address_are_told_apart(tmp_path):
    code = "f: mov eax, edx\nmov al, [rdi + rax]\nret"
    program = harness.load(source(tmp_path, code))
    with pytest.raises(harness.Crash, match=r"rdi is 0x\w+: junk, since the call") as caught:
        program.call("f", rdx=0)
    assert "rax is" not in str(caught.value)
    with pytest.raises(harness.Crash, match=r"rdi is 0x5\. rax is 0x3\. rax was set at f "):
        program.call("f", 5, rdx=3)


@pytest.mark.parametrize(
    "last",
    ["inc eax ; !", "call leaf ; !", "jz .done ; !\nnop\n.done:", "jmp .done ; !\nnop\n.done:"],
)
def test_a_missing_ret_before_the_linkers_padding_or_other_code(tmp_path, last):
    path = source(tmp_path, f"leaf: ret\nf: xor eax, eax\nagain: {last}")
    source(tmp_path, "int3", "padding.asm")  # With no line numbers, it is not the user's code.
    subprocess.run([need("nasm"), "-felf64", "padding.asm"], cwd=tmp_path, check=True)
    with pytest.raises(harness.Crash, match="Is a `ret` missing at the end of f") as caught:
        harness.load(path, tmp_path / "padding.o").call("f")
    assert marked_line(path) in str(caught.value).splitlines()[2]


def test_a_loop_that_reads_down_from_a_buffer(tmp_path):
    program = harness.load(source(tmp_path, "f: mov al, [rdi]\ndec rdi\njmp f"))
    with pytest.raises(harness.BufferOverrun, match="before the start of argument 1"):
        program.call("f", "text")


def test_a_program_that_is_all_in_data(tmp_path):
    path = source(tmp_path, f"section .data\nglobal _start\n_start: {EXIT}")
    assert "_start is in .data" in crash(path)[1]


NESTED = """
    global _start
    _start: call deep
        call outer
    deep: call deeper
        ret
    deeper: call deepest
        ret
    deepest: call leaf
    leaf: ret
    outer: sub rsp, 40                  ; over the return addresses that `deep` left
        lea rax, [rel middle]
        call rax
        ret
    middle: push rbp
        mov rbp, rsp
        and rsp, -64
        mov ecx, 3
        call again
        leave
        ret
    again: dec ecx
        jz tail
        call again
        ret
    tail: push rbx
        ud2
"""


def test_the_backtrace_skips_stale_return_addresses(tmp_path):
    frames = section(crash(source(tmp_path, NESTED))[1], "Backtrace")
    assert [frame.split()[0].split("+")[0] for frame in frames] == (
        ["tail", "again", "middle", "outer", "_start"]
    )
    assert frames[1].endswith("2 times")


def test_a_stripped_program_has_a_backtrace_too(tmp_path):
    stripped = tmp_path / "stripped"
    subprocess.run(
        [need("strip"), "-o", stripped, harness.start(source(tmp_path, NESTED)).image.path]
    )
    assert len(section(crash(stripped)[1], "Backtrace")) == 5


def names(report):
    return [frame.split()[0].split("+")[0] for frame in section(report, "Backtrace")]


def test_calls_from_long_ago_are_found_on_the_stack(tmp_path):
    late = NESTED.replace("ud2", "mov ecx, 300_000\n.l: loop .l\nud2")
    assert names(crash(source(tmp_path, late))[1]) == ["tail", "again", "middle", "outer", "_start"]


@pytest.mark.parametrize("rounds", [1, 300_000])
def test_the_backtrace_goes_through_a_handler(tmp_path, rounds):
    text = (PROGRAMS / "learner.asm").read_text()
    text = text.replace("inc     dword [caught]", f"mov ecx, {rounds}\n.l: loop .l\nhlt")
    with pytest.raises(harness.Crash) as caught:
        harness.run(source(tmp_path, text))
    report = str(caught.value)
    assert names(report) == ["handler", "kill", "_start"]
    assert "where a signal came" in section(report, "Backtrace")[1]


IN_LIBC = """
    #include <assert.h>
    #include <setjmp.h>
    #include <signal.h>
    #include <string.h>
    sigjmp_buf back;
    void recover(int signal) { siglongjmp(back, 1); }
    void copy(char *text) { char room[8]; strcpy(room, text); }
    int main(int count, char **words) {
        assert(count > 1);
        if (count == 2) copy(words[1]);
        if (count == 4) signal(SIGSEGV, recover);
        if (sigsetjmp(back, 1)) return 5;
        return strlen(words[count]);
    }
"""


@pytest.mark.system
def test_crashes_in_compiled_code(tmp_path):
    flags = ["-g", "-static", "-fno-stack-protector", "-o", tmp_path / "p"]
    subprocess.run([need("gcc"), *flags, source(tmp_path, IN_LIBC, "p.c")], check=True)
    for arguments, cause, line in (
        ([], "(SIGABRT): it aborted itself", "assert(count > 1);"),
        (["a" * 60], "was overwritten by the call to strcpy at copy+", "strcpy(room, text);"),
        (["a", "b"], "a null pointer", "return strlen(words[count]);"),
    ):
        with pytest.raises(harness.Crash) as caught:
            harness.run(tmp_path / "p", arguments)
        report = str(caught.value)
        assert cause in report and line in report and "main" in names(report)
    assert harness.run(tmp_path / "p", ["a", "b", "c"]) == (5, b"", b"")


def test_a_called_routine_is_diagnosed_as_in_a_run(tmp_path):
    program = harness.load(
        source(tmp_path, "f: mov qword [rsp], 5\nret\ng: push rbx\nret\nh: ret\n")
    )
    for routine, cause in (("f", "f's return address was overwritten"), ("g", "8 bytes below")):
        program.call("h")
        with pytest.raises(harness.Error, match=cause) as caught:
            program.call(routine)
        assert names(str(caught.value)) == [routine]


LATE = """
    global _start
    _start: mov ebx, 5000
    .again: mov eax, 1                  ; write(1, rsp, 1)
        mov edi, 1
        mov rsi, rsp
        mov edx, 1
        syscall
        dec ebx
        jnz .again
        mov ecx, 20_000_000
    .spin: loop .spin
        push 0
        xor eax, eax                    ; read(0, rsp, 1)
        xor edi, edi
        mov rsi, rsp
        syscall
        pop rbx
        mov al, [rbx]
"""


@pytest.mark.system
def test_the_history_of_a_long_run_is_found_with_no_outside_effects(tmp_path):
    done = command("run", source(tmp_path, LATE), input=b"AB")
    assert (done.returncode, len(done.stdout)) == (139, 5000)
    steps = section(done.stderr, "Last instructions")
    assert "pop rbx" in steps[-2] and "rbx=65" in steps[-2]
    assert "loop" in steps[0]
    assert "rbx 0000000000000041" in done.stderr


def test_a_crash_that_the_game_catches_is_explained_all_the_same():
    with harness.start(size=(40, 12)) as game:
        game.press("enter w")
        game.step()
        game["sprite_count"] = 1 << 40
        game.press("w*3")
        with pytest.raises(harness.Crash) as caught:
            game.step()
    assert game.status == 1
    assert "A handler caught the signal" in str(caught.value)
    assert section(str(caught.value), "Backtrace")[-1].split()[0].startswith("_start")
    assert len(section(str(caught.value), "Last instructions")) == 11


def test_names_in_a_report_stay_text(tmp_path):
    path = source(tmp_path, "global _start\n_start: hlt ; \x1b]0;title\x07\n")
    assert "\x1b" not in crash(path)[1]
