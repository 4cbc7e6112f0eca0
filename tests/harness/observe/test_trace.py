import json
import re
import select
import subprocess
from functools import cache
from itertools import islice

import pytest

import harness
from harness.console.virtual import VirtualConsole
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.machine.registers import NAMES
from harness.observe import calltree, trace
from harness.programs import open_image
from harness.running.run import Run
from tests.support import need
from tests.support.programs import COMMAND, ENVIRONMENT, EXIT, PROGRAMS, command, source

WORKLOAD = PROGRAMS / "workload.asm"
LEARNER = PROGRAMS / "learner.asm"
TRAP_AND_RESUME_FLAGS = 0x10100


@cache
def traced(*options):
    done = command("trace", WORKLOAD, *options, input=b"xy")
    assert done.returncode == 3
    return done.stdout.splitlines()


def test_registers_agree_with_gdb_stepping_the_native_program(tmp_path):
    steps = [json.loads(line) for line in traced("--json")]
    names = [name.replace("rflags", "eflags") for name in NAMES]
    show = f'printf "regs{" %lu" * len(names)}\\n", {", ".join(f"${name}" for name in names)}'
    (tmp_path / "in").write_text("xy")
    script = f"starti < in > out\nwhile 1\n{show}\nstepi\nend\n"
    (tmp_path / "script").write_text(script)
    gdb = [need("gdb"), "-nx", "-batch", "-x", "script", open_image(WORKLOAD).path]
    output = subprocess.run(gdb, cwd=tmp_path, capture_output=True, text=True, timeout=100).stdout
    rows = [
        dict(zip(NAMES, map(int, row.split()), strict=True))
        for row in re.findall("^regs(.*)", output, re.M)
    ]
    assert [row.pop("rip") for row in rows] == [step["address"] for step in steps]
    state = rows[0] | {"rflags": 0x202}
    for step, row in zip(steps, rows[1:], strict=False):
        state |= {name: value for name, value in step["registers"].items() if name in NAMES}
        for name in ("rflags", "r11", "rbx"):  # where the flags of a stepped process end up
            if row[name] ^ state[name] in (0x100, 0x10000, TRAP_AND_RESUME_FLAGS):
                row[name] = state[name]
        assert row == state, step


def test_system_calls_read_as_strace_writes_them(tmp_path):
    strace = [need("strace"), "-a0", "-qq", "-o", tmp_path / "log", open_image(WORKLOAD).path]
    subprocess.run(strace, input=b"xy", capture_output=True)
    assert traced("--syscalls") == (tmp_path / "log").read_text().splitlines()[1:]


def test_a_line_has_the_place_the_instruction_and_what_changed():
    lines = [" ".join(line.split()) for line in traced()]
    assert "_start+17 workload.asm:24 mov qword [total], rax [total]<-8" in lines
    assert any(line.endswith("cmp ecx, 9 +CF +PF +AF +SF") for line in lines)
    assert any(line.endswith("movq xmm1, rax xmm1=8") for line in lines)
    assert not any("\x1b" in line for line in lines)


VECTORS = """
    global _start
    section .data
    words: dw -1, 2, 300, 4, 5, 6, 7, 8
    section .text
    _start: movdqu xmm0, [words]
        vpackuswb xmm1, xmm0, [words]
        vpmovzxbd xmm2, xmm1
        movdqu [rsp], xmm2
        ud2
"""


def test_a_vector_is_a_list_of_lanes_with_the_lowest_first(tmp_path):
    lines = command("trace", source(tmp_path, VECTORS)).stdout.splitlines()
    words, packed = "[-1, 2, 300, 4, 5, 6, 7, 8]", "0, 2, 255, 4, 5, 6, 7, 8"
    assert lines[0].endswith(f"xmm0=[0x2ffff, 0x4012c, 0x60005, 0x80007] [words]->{words}")
    assert lines[1].endswith(f"xmm1=[{packed}, {packed}] [words]->{words}")
    assert lines[2].endswith("xmm2=[0, 2, 255, 4]")
    assert lines[3].endswith("[rsp]<-[0, 2, 255, 4]")


def test_a_routine_with_and_without_its_callees():
    whole = traced()
    assert traced("--routine", "fib") == [line for line in whole if line.startswith("fib")]
    assert traced("--routine", "_start") == whole
    own = [line for line in whole if line.startswith("_start")]
    assert traced("--routine", "_start", "--no-callees") == own


NOW_AND_THEN = f"""
    global _start
    _start: mov ebx, 3
    .again: mov edi, ebx
        call rare
        mov ecx, 3000
    .wait: dec ecx
        jnz .wait
        dec ebx
        jnz .again
        {EXIT}
    global rare, inner
    rare: call inner
        ret
    inner: lea eax, [rdi + 1]
        ret
"""


@pytest.mark.parametrize(
    ("callees", "expected"), [(True, ["call", "lea", "ret", "ret"]), (False, ["call", "ret"])]
)
def test_a_routine_that_is_called_now_and_then(tmp_path, monkeypatch, callees, expected):
    """Between its calls the log comes off; no call may be lost to that."""
    monkeypatch.setattr(trace, "LINGER", 100)
    with harness.start(source(tmp_path, NOW_AND_THEN)) as session:
        steps = session.trace(routine="rare", callees=callees)
        assert [step.instruction.mnemonic for step in steps] == 3 * expected


def test_the_writes_to_a_variable_include_the_kernels():
    lines = [line.split() for line in traced("--writes", "total")]
    assert [(line[2], line[-1]) for line in lines] == [
        ("mov", "[total]<-8"),
        ("adc", "[total]<-9"),
        ("syscall", '[total]<-"xy"'),
    ]


def test_the_call_tree():
    lines = traced("--calls")
    assert lines[:2] == ["fib(rdi=6)", "  fib(rdi=5)"]
    assert lines[-2:] == ["fib -> 8", "report() -> -9"]
    assert sum("fib(" in line for line in lines) == 25


@cache
def learner(*options):
    """The lines without their places in the source, and what the harness said."""
    done = command("trace", LEARNER, *options, input=b"ab")
    assert done.returncode == 1
    lines = [re.sub(r"\S+ +learner.asm:\d+", "", line) for line in done.stdout.splitlines()]
    return [line if "--calls" in options else " ".join(line.split()) for line in lines], done.stderr


def test_floats_text_and_signals_in_a_trace():
    lines, _ = learner()
    for line in ("fadd st0, st0 st0=3.0", 'int 0x80 rax=2 [name]<-"ab"', "mov edx, 64 rdx=64"):
        assert line in lines
    assert any(line.startswith("movsd xmm0, qword [factor] xmm0=3.0 ") for line in lines)
    signal = lines.index("-- SIGUSR1")
    assert lines[signal - 1] == "syscall rax=0 rcx=kill+8"
    assert lines[signal + 1].startswith("inc dword [caught]")
    assert learner("--routine", "_start")[0] == lines, "though it pops argc"


def test_a_handlers_registers_are_in_the_json():
    (signal,) = (json.loads(line)["signal"] for line in learner("--json")[0] if '"signal"' in line)
    assert (signal["name"], signal["registers"]["rdi"]) == ("SIGUSR1", 10)


def test_the_call_tree_has_handlers_and_ends_what_is_abandoned():
    tree = [re.sub(r"-> \d+$", "->", line) for line in learner("--calls")[0]]
    assert tree == [
        "length(rdi=name) ->",
        "kill(rdi=1000, rsi=10)",
        "  handler() ->",
        "kill ->",
        "trying()",
        "  escape() -> (no return)",
        "trying -> (no return)",
        "nothing() ->",
    ]
    assert len(learner("--calls", "--routine", "_start")[0]) == len(tree) + 1
    assert learner("--calls", "--routine", "handler")[0] == ["handler() -> 0"]


def test_the_calls_of_a_routine_that_is_called_now_and_then(tmp_path, monkeypatch):
    monkeypatch.setattr(calltree, "LINGER", 100)
    monkeypatch.setattr(calltree, "BATCH", 1000)
    image = open_image(source(tmp_path, NOW_AND_THEN))
    whole, narrow = (
        list(calltree.calls(Run(Process(image, VirtualConsole(), Settings())), routine))
        for routine in (None, "rare")
    )
    assert narrow == whole
    assert [call.values for call in whole[-4:]] == [{"rdi": 1}, {"rdi": 1}, {"rax": 2}, {"rax": 2}]
    assert len(whole) == 3 * 4


def test_signals_among_the_system_calls():
    lines = [re.sub(r"0x\w+", "P", line) for line in learner("--syscalls")[0]]
    action = "{sa_handler=P, sa_mask=[], sa_flags=SA_RESTORER, sa_restorer=P}"
    assert lines[1] == f"rt_sigaction(SIGUSR1, {action}, NULL, 8) = 0"
    assert lines[3:6] == ["kill(1000, SIGUSR1) = 0", "--- SIGUSR1 ---", "rt_sigreturn() = 0"]


def test_writes_by_int_0x80_and_within_a_routine():
    assert learner("--writes", "name")[0] == ['int 0x80 [name]<-"ab"']
    assert len(learner("--writes", "caught", "--routine", "kill")[0]) == 1
    assert learner("--writes", "caught", "--routine", "length") == (
        [],
        "harness: nothing wrote to caught in length\n",
    )


def test_a_trace_in_a_pipe_is_up_to_date_while_the_program_waits():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "trace", LEARNER], env=ENVIRONMENT, **pipes) as process:
        assert select.select([process.stdout], [], [], 60)[0]
        assert b"pop rbp" in process.stdout.readline()
        process.communicate(b"", timeout=60)


def test_a_routine_alone_includes_what_its_jump_table_leads_to(tmp_path):
    text = f"global _start\n_start: call f\n{EXIT}f: jmp [table]\nfirst: call g\nret\ng: ret\n"
    path = source(tmp_path, text + "section .data\ntable: dq first\n")
    lines = command("trace", path, "--routine", "f", "--no-callees").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["f", "first", "first+5"]


PATCHING = """
    global _start
    _start: mov eax, 10                 ; mprotect(_start, 4096, all)
        mov edi, _start
        and edi, -4096
        mov esi, 4096
        mov edx, 7
        syscall
        mov ecx, 3
    again: inc byte [patch + 1]
    patch: mov al, 1
        call f
        loop again
        mov eax, 60
        syscall
    f: ret
"""


def test_code_that_rewrites_its_next_instruction(tmp_path):
    path = source(tmp_path, PATCHING)
    steps = [json.loads(line) for line in command("trace", path, "--json").stdout.splitlines()]
    moves = [step["instruction"] for step in steps if step["symbol"] == "patch"]
    assert moves == ["mov al, 2", "mov al, 3", "mov al, 4"]
    assert len(steps) == 24
    assert command("profile", path).stdout.startswith("24 instructions")
    assert command("trace", path, "--calls").stdout == "f() -> 2\nf() -> 3\nf() -> 4\n"
    assert len(command("trace", path, "--writes", "patch").stdout.splitlines()) == 3


def test_a_range_of_frames():
    options = ("--size", "30x10", "--keys", "enter w*9", "--writes", "player_x", "--json")
    done = command("trace", *options, "--from-frame", "4", "--frames", "7")
    assert [json.loads(line)["frame"] for line in done.stdout.splitlines()] == [4, 5, 6]


@pytest.mark.parametrize("game", ["baremetal", pytest.param("voxel", marks=pytest.mark.exhaustive)])
def test_a_traced_run_ends_as_an_untraced_one(game):
    ends = []
    for tracing in (False, True):
        with harness.start(game, size=(24, 9)) as session:
            session.press("enter w d space w")
            session.step(2)
            if tracing:
                assert sum(1 for _ in session.trace(2)) > 1000
            else:
                session.step(2)
            snapshot = session.process.machine.snapshot()
            ends.append((snapshot.registers, snapshot.memory, session.output))
    assert ends[0] == ends[1]


def test_a_trace_can_be_left_half_way():
    with harness.start(size=(30, 10)) as game:
        assert len(list(islice(game.trace(5), 10))) == 10
        game.press("enter w")
        game.step(5)
        assert game["player_x"] > 15.5 * 256


def test_head_ends_an_endless_trace_quietly(tmp_path):
    path = source(tmp_path, "global _start\n_start: inc eax\njmp _start\n")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "trace", path], env=ENVIRONMENT, **pipes) as process:
        assert b"inc eax" in process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 141)


def test_a_trace_ends_where_the_program_crashes(tmp_path):
    done = command("trace", source(tmp_path, "global _start\n_start: inc eax\ninc ebx\nhlt\n"))
    assert [line.split()[2:4] for line in done.stdout.splitlines()] == [
        ["inc", "eax"],
        ["inc", "ebx"],
    ]
    assert (done.returncode, "only the kernel" in done.stderr) == (139, True)


def test_a_trace_ends_at_a_refused_instruction_on_a_register_that_the_cpu_lacks(tmp_path):
    program = harness.load(source(tmp_path, "f: inc eax\nvmovups ymm17, [rsp]\nret\n"))
    with pytest.raises(harness.Error, match="AVX-512"):
        list(program.trace("f"))


def test_a_source_file_is_not_overwritten(tmp_path):
    path = source(tmp_path, "global _start\n_start: hlt\n")
    for options in (["trace", "-o"], ["profile", "--callgrind"], ["run", "--record"]):
        assert command(*options, path, path).returncode == 2
    assert "hlt" in path.read_text()


def test_a_mistyped_name_leaves_the_last_trace(tmp_path):
    (tmp_path / "out").write_text("kept")
    assert command("trace", WORKLOAD, "--routine", "fob", "-o", tmp_path / "out").returncode
    assert (tmp_path / "out").read_text() == "kept"


@pytest.mark.parametrize("name", ["format1.elf", "format1.rec"])
def test_another_program_or_recording_is_not_overwritten(tmp_path, name):
    data = (PROGRAMS.parent / "running" / name).read_bytes()
    (tmp_path / "out").write_bytes(data)
    assert command("trace", WORKLOAD, "-o", tmp_path / "out").returncode == 2
    assert (tmp_path / "out").read_bytes() == data


def test_a_window_at_an_address_or_an_offset(tmp_path):
    code = f"call f\n{EXIT}f: mov [a], al\nmov [a + 2], ax\nret\nsection .bss\na: resb 4"
    path = source(tmp_path, f"global _start\n_start: {code}")
    symbols = open_image(path).symbols

    def shown(**window):
        with harness.start(path) as session:
            return [step.instruction.mnemonic for step in session.trace(**window)]

    assert shown(routine=hex(symbols["f"].address)) == ["mov", "mov", "ret"]
    assert shown(routine=hex(symbols["f"].address), callees=False) == ["mov", "mov", "ret"]
    counts = [len(shown(writes=at)) for at in ("a", hex(symbols["a"].address), "a+1", "a+3")]
    assert counts == [2, 1, 0, 1]
    done = command("trace", path, "--calls", "--routine", hex(symbols["f"].address), "-o", "-")
    assert done.stdout.startswith("f(")


NUMBERS = """
    global _start
    %macro halve 1
        sar %1, 1
    %endmacro
    section .data
    weight: dd -2.5
    debt: dw -7
    lanes: dd 1, -2, 3, 4
    section .text
    _start: mov eax, 5
        sub eax, 9
        halve eax
        mov ebx, [weight]
        movzx ecx, word [debt]
        movdqu xmm0, [lanes]
        vpaddd ymm1, ymm0, ymm0
        cvtdq2ps xmm2, xmm0
        addss xmm2, [weight]
        xor eax, 1
        mov eax, 60
        syscall
"""


def test_negative_and_floating_values_and_a_macros_line(tmp_path):
    lines = command("trace", source(tmp_path, NUMBERS)).stdout.splitlines()
    text = "\n".join(" ".join(line.split()[1:]) for line in lines)
    for expected in (
        "sub eax, 9 eax=-4 ",
        "p.asm:12 (p.asm:3) sar eax, 1 eax=-2 ",
        "[weight]->-2.5\n",
        "rcx=65529 [debt]->-7\n",
        "[lanes]->[1, -2, 3, 4]\n",
        "ymm1=[2, -4, 6, 8, 0, 0, 0, 0]\n",
        "xmm2=[1.0, -2.0, 3.0, 4.0]\n",
        "xmm2=-1.5 [weight]->-2.5\n",
        "xor eax, 1 rax=0xffffffff",
    ):
        assert expected in text


SORTING = """
    global main
    extern qsort
    section .data
    numbers: dd 2, 1
    section .text
    main: push rbx
        mov edi, numbers
        mov esi, 2
        mov edx, 4
        mov ecx, compare
        call qsort
        pop rbx
        xor eax, eax
        ret
    compare: mov eax, [rdi]
        sub eax, [rsi]
        ret
"""


def test_a_library_call_is_one_step_unless_asked(tmp_path):
    path = source(tmp_path, SORTING)
    lines = command("trace", path).stdout.splitlines()
    places = [line.split()[0].partition("+")[0] for line in lines]
    assert places == ["main"] * 6 + ["compare"] * 3 + ["--"] + ["main"] * 3
    assert lines[9].startswith("-- qsort returns rax=")
    whole = command("trace", path, "--library").stdout.splitlines()
    assert [line for line in whole if line in lines] == lines[:9] + lines[10:]

    report = command("profile", path, "--by", "routine").stdout.splitlines()
    rows = {row[5]: row for row in (line.replace(",", "").split() for line in report[3:])}
    assert set(rows) == {"main", "compare", "qsort", "(the"}
    own = {name: int(row[0]) for name, row in rows.items()}
    assert (own["main"], own["compare"], int(rows["qsort"][2])) == (9, 3, own["qsort"] + 3)
    start = next(n for n, line in enumerate(whole) if line == lines[5])
    assert whole.index(lines[10]) - start - 1 <= own["qsort"] + 3 < len(whole) - start
