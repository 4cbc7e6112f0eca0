"""Each classic slip: its cause, its line (marked !), and the real kernel's signal."""

import subprocess

import pytest

import harness
from tests.support.programs import EXIT, command, marked_line, source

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
    "int3": ("int3 ; !\nnop", "breakpoint"),
    "ud2": ("ud2 ; !", "ud2"),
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
    if name != "off the end, far":  # What the bytes past the end do is anybody's guess.
        assert session.status == 128 - subprocess.run([session.image.path]).returncode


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
    subprocess.run(["strip", "-o", stripped, harness.start(source(tmp_path, NESTED)).image.path])
    assert len(section(crash(stripped)[1], "Backtrace")) == 5


LATE = """
    global _start
    _start: mov ebx, 30000
    .again: mov eax, 1                  ; write(1, rsp, 1)
        mov edi, 1
        mov rsi, rsp
        mov edx, 1
        syscall
        dec ebx
        jnz .again
        mov ecx, 50_000_000
    .spin: loop .spin
        push 0
        xor eax, eax                    ; read(0, rsp, 1)
        xor edi, edi
        mov rsi, rsp
        syscall
        pop rbx
        mov al, [rbx]
"""


def test_the_history_of_a_long_run_is_found_with_no_outside_effects(tmp_path):
    done = command("run", source(tmp_path, LATE), input=b"AB")
    assert (done.returncode, len(done.stdout)) == (139, 30000)
    steps = section(done.stderr, "Last instructions")
    assert "pop rbx" in steps[-2] and "rbx=65" in steps[-2]
    assert "loop" in steps[0]
    assert "rbx 0000000000000041" in done.stderr


def test_a_crash_that_the_game_catches_is_explained_all_the_same():
    with harness.start() as game:
        game.press("enter w")
        game.step()
        game["sprite_count"] = 1 << 40
        game.press("w*3")
        with pytest.raises(harness.Crash) as caught:
            game.step()
    assert game.status == 1
    assert section(str(caught.value), "Backtrace")[-1].split()[0].startswith("_start")
    assert len(section(str(caught.value), "Last instructions")) == 11


def test_names_in_a_report_stay_text(tmp_path):
    path = source(tmp_path, "global _start\n_start: hlt ; \x1b]0;title\x07\n")
    assert "\x1b" not in crash(path)[1]
