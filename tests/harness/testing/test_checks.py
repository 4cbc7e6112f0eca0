"""Each check, with a routine that it catches (at the line marked !) and one that it lets by."""

import re

import pytest

import harness
from tests.support.programs import EXIT, command, marked_line, source

DATA = """
section .data
before: dq 1
table: dd 1, 2, 3, 4
after: dd 5
last: dd 6
section .text
"""
LEAF = "\nglobal leaf\nleaf: ret"
WALK = "lea rsi, [table]\nmov ecx, {}\n.l: mov eax, [rsi] {}\nadd rsi, 4\nloop .l\nret"

EVERY_CALL = {
    "rbx": (
        harness.RegisterClobbered,
        "nop\nmov ebx, 1 ; !\nret",
        "push rbx\nmov ebx, 1\npop rbx\nret",
    ),
    "rbp": (
        harness.RegisterClobbered,
        "mov rbp, rsp ; !\nret",
        "push rbp\nmov rbp, rsp\nleave\nret",
    ),
    "r12": (harness.RegisterClobbered, "inc r12b ; !\nret", "inc r11b\nret"),
    "half of r15": (harness.RegisterClobbered, "mov r15d, r15d ; !\nret", "mov r15, r15\nret"),
    "mxcsr": (
        harness.RegisterClobbered,
        "push 0x7F80\nldmxcsr [rsp] ; !\npop rax\nret",
        "push 0x1F81\nldmxcsr [rsp]\npop rax\nret",
    ),
    "x87": (harness.RegisterClobbered, "fld1\nret ; !", "fld1\nfstp st0\nret"),
    "emms": (harness.RegisterClobbered, "movq mm0, rdi\nret ; !", "movq mm0, rdi\nemms\nret"),
    "push": (harness.StackImbalance, "push rbx\nret ; !", "push rbx\npop rbx\nret"),
    "pop": (harness.StackImbalance, "pop rax\nret ; !", "pop rax\njmp rax"),
    "ret 8": (harness.StackImbalance, "ret 8 ; !", "ret 0"),
    "std": (harness.DirectionFlagSet, "std ; !\nnop\nret", "std\ncld\nret"),
    "caller's stack": (
        harness.CallerStackWritten,
        "mov [rsp + 8], al ; !\nret",
        "mov [rsp - 8], al\nret",
    ),
    "far above": (
        harness.CallerStackWritten,
        "mov [rsp + 4000], al ; !\nret",
        "mov [rsp - 128], al\nret",
    ),
    "stale rdx": (
        harness.Crash,
        "mov eax, 9\nmov ecx, 2\ndiv ecx ; !\nret",
        "mov eax, 9\nmov ecx, 2\nxor edx, edx\ndiv ecx\nret",
    ),
    "stale stack": (
        harness.Crash,
        "mov rax, [rsp - 16]\nmov al, [rax] ; !\nret",
        "push rdi\npop rax\nmov al, [rax]\nret",
    ),
    "write past": (harness.BufferOverrun, "mov [rdi + 5], al ; !\nret", "mov [rdi + 4], al\nret"),
    "read past": (harness.BufferOverrun, "mov eax, [rdi + 2] ; !\nret", "mov eax, [rdi + 1]\nret"),
    "write before": (
        harness.BufferOverrun,
        "mov byte [rdi - 1], 0 ; !\nret",
        "mov byte [rdi], 0\nret",
    ),
    "endless": (harness.LimitReached, "jmp f ; !", "mov ecx, 99999\n.l: loop .l\nret"),
    "avx-512": (
        harness.UnsupportedInstruction,
        "nop\nvpaddd zmm0, zmm1, zmm2 ; !\nret",
        "vpaddd xmm0, xmm1, xmm2\nret",
    ),
    "undefined variable": (
        harness.Crash,
        "mov eax, [missing + 40] ; !\nret\nextern missing",
        "mov eax, missing\nret\nextern missing",
    ),
    "exit": (harness.UnexpectedExit, "mov eax, 60\nsyscall ; !", "mov eax, 39\nsyscall\nret"),
    "no ret": (harness.Crash, "nop\nxor eax, eax ; !", "xor eax, eax\nret"),
}

STRICT = {
    "no vzeroupper": (
        harness.UpperHalvesDirty,
        "vpcmpeqb ymm3, ymm3, ymm3\nret ; !",
        "vpcmpeqb ymm3, ymm3, ymm3\nvzeroupper\nvpcmpeqb xmm1, xmm1, xmm1\nret",
    ),
    "no vzeroupper after zeros": (
        harness.UpperHalvesDirty,
        "vzeroupper\nvpxor ymm3, ymm3, ymm3\njmp .l\n.l: ret ; !",
        "vpxor xmm3, xmm3, xmm3\nvptest ymm3, ymm3\nvmovdqu [rsp - 32], ymm3\nret",
    ),
    "read before": (harness.BufferOverrun, "mov al, [rdi - 1] ; !\nret", "mov al, [rdi]\nret"),
    "inner rbx": (
        harness.RegisterClobbered,
        "push rbx\ncall g\npop rbx\nret\ng: xor ebx, ebx\nret ; !",
        "push rbx\nxor ebx, ebx\ncall g\npop rbx\nret\ng: ret",
    ),
    "inner std": (
        harness.DirectionFlagSet,
        "push rax\ncall g\ncld\npop rax\nret\ng: std\nret ; !",
        "push rax\ncall g\npop rax\nret\ng: std\ncld\nret",
    ),
    "inner ret 8": (
        harness.StackImbalance,
        "push rax\ncall g\nret\ng: ret 8 ; !",
        "push rax\ncall g\npop rax\nret\ng: jmp leaf" + LEAF,
    ),
    "alignment": (
        harness.StackMisaligned,
        "call leaf ; !\nret" + LEAF,
        "push rax\ncall leaf\npop rax\nret" + LEAF,
    ),
    "unwritten": (
        harness.UnwrittenStackRead,
        "mov [rsp - 8], eax\nmov rax, [rsp - 8] ; !\nret",
        "mov [rsp - 8], rax\nmov eax, [rsp - 4]\nret",
    ),
    "pop of nothing": (
        harness.UnwrittenStackRead,
        "sub rsp, 8\npop rax ; !\nret",
        "sub rsp, 8\ncall leaf\npop rcx\nret" + LEAF,
    ),
    "after a label": (
        harness.VariableOverrun,
        "mov eax, [table + 16] ; !\nret",
        "mov eax, [table + 12]\nret",
    ),
    "red zone over a call": (
        harness.UnwrittenStackRead,
        "push rax\nmov [rsp - 32], rax\ncall leaf\nmov rax, [rsp - 32] ; !\npop rax\nret" + LEAF,
        "sub rsp, 40\nmov [rsp], rax\ncall leaf\nmov rax, [rsp]\nadd rsp, 40\nret" + LEAF,
    ),
    "return address": (
        harness.CallerStackWritten,
        "push rax\ncall g\npop rax\nret\ng: mov rax, [rsp]\nmov [rsp], rax ; !\nret",
        "push rax\nmov rdi, rsp\ncall g\npop rax\nret\ng: mov [rdi], rax\nret",
    ),
    "too wide": (harness.VariableOverrun, "mov rax, [after] ; !\nret", "mov rax, [table + 8]\nret"),
    "index": (
        harness.VariableOverrun,
        "mov ecx, 4\nmov eax, [table + rcx * 4] ; !\nret",
        "mov ecx, 4\nmov eax, [table - 4 + rcx * 4]\n"
        "mov ecx, 2\nmov eax, [table - 8 + rcx * 4]\nret",
    ),
    "negative index": (
        harness.VariableOverrun,
        "mov rcx, -1\nlea rdx, [rel table]\nmov eax, [rdx + rcx * 4] ; !\nret",
        "mov ecx, 2\nlea rdx, [rel table - 8]\nmov eax, [rdx + rcx * 4]\nret",
    ),
    "walk": (harness.VariableOverrun, WALK.format(5, "; !"), WALK.format(4, "")),
    "rep": (
        harness.VariableOverrun,
        "mov edi, table\nmov ecx, 17\nrep stosb ; !\nret",
        "mov edi, table\nmov ecx, 16\nrep stosb\nmov edi, after\nmov ecx, 4\nrep stosb\nret",
    ),
    "walk in a callee": (
        harness.VariableOverrun,
        "push rax\nmov edi, table\nmov ecx, 5\ncall g\npop rax\nret\ng: stosd ; !\nloop g\nret",
        "push rax\nmov edi, table\nmov ecx, 4\ncall g\nmov edi, after\ninc ecx\ncall g\n"
        "pop rax\nret\ng: stosd\nloop g\nret",
    ),
}

CHECKS = EVERY_CALL | STRICT

#: These mistakes change state that the harness checks, so they are also made a second time.
LEAVE_STATE_BEHIND = {
    *("rbx", "mxcsr", "x87", "std", "caller's stack", "write before", "endless", "exit"),
    *("no vzeroupper", "read before", "inner rbx", "unwritten", "walk"),
}


def load(tmp_path, body):
    path = source(tmp_path, f"{DATA}fine: mov eax, 7\nret\nf: {body}\n")
    return path, harness.load(path)


@pytest.mark.parametrize("name", CHECKS)
def test_the_broken_routine_is_caught(tmp_path, name):
    kind, broken, _ = CHECKS[name]
    path, program = load(tmp_path, broken)
    if name in STRICT:
        program.call("f", bytearray(5))
    for _ in range(2 if name in LEAVE_STATE_BEHIND else 1):
        with pytest.raises(harness.Error) as caught:
            program.call(
                "f", bytearray(5), strict=name in STRICT, timeout=0.02 if name == "endless" else 20
            )
        title, _, place = str(caught.value).splitlines()[:3]
        assert caught.type is kind
        assert title.split()[0] in ("f", "g")
        assert place.endswith(marked_line(path) + ")")
        assert program.call("fine").rax == 7


@pytest.fixture(scope="module")
def sound_routines(tmp_path_factory):
    """One program with the sound routine of every check. The nth is named fn."""
    text = DATA
    for number, (_, _, body) in enumerate(CHECKS.values()):
        text += re.sub(r"\b(f|g|leaf)\b", rf"\g<1>{number}", f"f: {body}\n")
    return harness.load(source(tmp_path_factory.mktemp("sound"), text))


@pytest.mark.parametrize("name", CHECKS)
def test_the_sound_routine_passes(sound_routines, name):
    routine = f"f{list(CHECKS).index(name)}"
    sound_routines.restore()
    for strict in (False, True, False):
        assert sound_routines.call(routine, bytearray(5), strict=strict).rsp % 16 == 0


@pytest.mark.parametrize("name", ["rbx", "mxcsr", "x87", "ret 8", "std", "caller's stack", "exit"])
def test_a_repeated_call_with_only_integers_is_checked_too(tmp_path, name):
    kind, broken, _ = EVERY_CALL[name]
    _, program = load(tmp_path, f"test edi, edi\njz fine\n{broken}")
    assert [program.call("f", 0).rax for _ in range(2)] == [7, 7]
    with pytest.raises(kind, match=r"^f "):
        program.call("f", 1)


def test_an_overrun_names_both_variables(tmp_path):
    _, program = load(tmp_path, WALK.format(5, ""))
    with pytest.raises(harness.VariableOverrun, match=r"table\+16.*table \(16 bytes\).* in after"):
        program.call("f", strict=True)


def test_a_routine_that_sleeps_for_ever_is_given_up(tmp_path):
    _, program = load(tmp_path, "mov eax, 34\nsyscall\nret")
    with pytest.raises(harness.LimitReached):
        program.call("f", timeout=0.1)
    assert program.call("fine").rax == 7


def test_a_whole_run(tmp_path):
    path = source(tmp_path, f"global _start\n{DATA}_start: mov rax, [after] ; !\n{EXIT}")
    assert harness.run(path).status == 0
    done = command("run", path, "--strict")
    assert done.returncode == 125
    assert "runs out of after (4 bytes) into last" in done.stderr
    assert marked_line(path) in done.stderr


def test_signals_that_arrive_together_raise_no_alarm():
    with harness.start(strict=True, size=(30, 10)) as game:
        game.step(1)
        game.signal("WINCH")
        game.signal("CONT")
        game.step(2)
        assert (game.status, game.frame) == (None, 3)


def test_a_pointer_is_not_blamed_on_an_earlier_call(tmp_path):
    _, program = load(tmp_path, "mov edi, table\nret\ng: mov eax, [rdi]\nret")
    program.call("f", strict=True)
    assert program.call("g", program.address("after"), strict=True).rax == 5


def test_python_files_in_the_current_folder_are_not_imported(tmp_path):
    for name in ("argparse", "random", "capstone"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(99)")
    assert (
        command("run", source(tmp_path, "global _start\n_start: hlt"), cwd=tmp_path).returncode
        == 139
    )


def test_a_routine_with_a_convention_of_its_own(tmp_path):
    _, program = load(tmp_path, "mov ebx, 1\nmov r12d, 2\nret")
    assert program.call("f", clobbers="rbx, r12").r12 == 2
    with pytest.raises(harness.RegisterClobbered, match="r12"):
        program.call("f", clobbers=["ebx"])
    with pytest.raises(harness.RegisterClobbered, match="rbx"):
        program.call("f")


@pytest.mark.parametrize(
    "end",
    [
        "digits_end:\nnext: resq 1",
        "digits_end:\nalignb 16\nnext: resq 1",
        "digits_end equ $\nalignb 16\nnext: resq 1",
        "global digits_end\ndigits_end:\nnext: resq 1",
    ],
)
def test_a_label_that_marks_an_end_is_no_variable(tmp_path, end):
    body = "mov esi, digits_end\ndec rsi\nmov [rsi], al\nmov [digits_end - 2], al\nret\n"
    _, program = load(tmp_path, f"{body}section .bss\nalignb 16\ndigits: resb 8\n{end}")
    program.call("f", rax=7, strict=True)
    assert program["digits"] == bytes(6) + b"\7\7"


def test_the_variable_after_an_end_label_is_checked(tmp_path):
    data = "section .bss\na: resb 8\na_end:\nb: resb 8\nc: resb 8"
    _, program = load(tmp_path, f"mov al, [b + 8]\nret\n{data}")
    with pytest.raises(harness.VariableOverrun, match=r"b\+8.* in c"):
        program.call("f", strict=True)


def test_memory_alone_can_be_strict(tmp_path):
    body = "push rbx\npush rbx\ncall g\npop rbx\npop rbx\nret\n"
    body += "global g\ng: mov ebx, [table + rdi * 4]\nret"
    _, program = load(tmp_path, body)
    with pytest.raises(harness.StackMisaligned, match='strict="memory"'):
        program.call("f", 3, strict=True)
    program.call("f", 3, strict="memory")
    with pytest.raises(harness.VariableOverrun):
        program.call("f", 4, strict="memory")
    with pytest.raises(harness.UsageError, match="strict is"):
        program.call("f", 3, strict="very")
    program.call("f", 4)


def test_memory_alone_can_be_strict_in_a_whole_run(tmp_path):
    body = "push rbx\ncall g\nmov eax, 60\nsyscall\nglobal g\ng: mov edi, [a + 4]\nret"
    path = source(tmp_path, f"global _start\n_start: {body}\nsection .data\na: dd 1\nb: dd 2")
    assert harness.run(path).status == 2
    with pytest.raises(harness.StackMisaligned, match="--strict-memory"):
        harness.run(path, strict=True)
    assert "outside a (4 bytes) and in b" in command("run", path, "--strict-memory").stderr


@pytest.mark.parametrize("value", [3.25, -1e-310, 0.0, float("inf"), float("nan")])
def test_a_result_on_the_x87_stack(tmp_path, value):
    _, program = load(tmp_path, "fldpi\nmovsd [rsp - 8], xmm0\nfld qword [rsp - 8]\nret")
    assert repr(program.call("f", value, clobbers="x87").st0) == repr(value)
    with pytest.raises(harness.UsageError, match="nothing on the x87"):
        _ = program.call("fine").st0


def test_an_oword_does_not_hide_the_variable_after_it(tmp_path):
    _, program = load(tmp_path, "movups xmm0, [a + 4]\nret\nsection .data\na: do 1.0\nb: do 2.0")
    with pytest.raises(harness.VariableOverrun, match=r"a \(16 bytes\) into b"):
        program.call("f", strict=True)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("mov eax, 1\nmov rsi, [table]\nsyscall ; !", "gives write a bad .* without brackets"),
        ("mov eax, 4\nmov ebx, 1\nmov ecx, esp\nint 0x80 ; !", "too few to reach the stack"),
        ("mov eax, 4\nsyscall ; !", "gives stat a bad .* 4 is write only for `int 0x80`"),
    ],
)
def test_a_bad_pointer_in_a_system_call(tmp_path, body, cause):
    path, program = load(tmp_path, f"{body}\nret")
    assert program.call("f", 1, rdx=4, clobbers="rbx").signed.eax == -14
    with pytest.raises(harness.BadPointer, match=cause) as caught:
        program.call("f", 1, rdx=4, strict="memory")
    assert marked_line(path) in str(caught.value)


def test_input_that_overruns_its_buffer(tmp_path):
    body = "xor eax, eax\nxor edi, edi\nmov esi, a\nmov edx, 32\nsyscall ; !\n"
    data = "section .bss\na: resb 4\nb: resb 1"
    path = source(tmp_path, f"global _start\n_start: {body}{EXIT}{data}")
    with harness.start(path, strict=True) as session:
        session.press("'abc' enter")
        session.step(9)
        assert (session.status, session["a"]) == (0, b"abc\n")
    cause = r"takes in 7 bytes at a, which runs out of a \(4 bytes\) into b"
    with harness.start(path, strict=True) as session:
        session.press("'abcdef' enter")
        with pytest.raises(harness.VariableOverrun, match=cause) as caught:
            session.step(9)
    assert marked_line(path) in str(caught.value)
