"""What has no native counterpart: limits, notes, snapshots, and the virtual clock."""

import contextlib
import io
import random
import struct
import tracemalloc

import pytest

import harness
from harness import cli
from harness.linux import syscalls
from harness.linux.calls import HANDLERS
from harness.linux.numbers import LEGACY_SYSCALLS, SYSCALLS
from tests.support import sweep
from tests.support.differential import emulate


def words(data):
    return [word for (word,) in struct.iter_unpack("<q", data)]


def test_processes_and_sockets_fail_with_one_line_each(assembled):
    run = emulate(assembled("sys 57 | show rax | sys 57 | sys 41 | show rax | sys 334 | show rax"))
    assert words(run.stdout) == [-38] * 3
    assert run.stderr.decode().splitlines() == [
        f"harness: system call {name} is not supported (ENOSYS)" for name in ("fork", "socket")
    ]


def test_memory_is_capped(assembled):
    program = assembled("sys 9, 0, 64 << 20, 3, 0x22 | show rax")
    run = emulate(program, options=["--memory", 32])
    assert words(run.stdout) == [-12] and b"--memory" in run.stderr


def test_every_handler_is_named_after_a_call():
    syscalls.find("none")
    assert set(HANDLERS) <= {*SYSCALLS.values(), *LEGACY_SYSCALLS.values()}


CALLS = """global call64, call32
sys 60
call64: mov eax, [rsp + 8] | mov r10, rcx | syscall | ret
call32: push rbx | push rbp | mov ebx, edi | xchg ecx, esi | mov edi, r8d | mov ebp, r9d
    mov eax, [rsp + 24] | int 0x80 | pop rbp | pop rbx | ret
name: db "file", 0
"""
#: These would wait, end the run, or take its code away.
DISRUPTIVE = "exit kill pause sig sleep poll select futex alarm itimer mprotect munmap mremap read"


@pytest.mark.parametrize(("routine", "table"), [("call64", SYSCALLS), ("call32", LEGACY_SYSCALLS)])
def test_odd_arguments_give_an_error_and_take_little_memory(
    routine, table, assembled, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    program, choose = harness.load(assembled(CALLS), write=["."]), random.Random(5).choice
    values = [0, 0, 1, 2, 3, 8, 66, -1, -100, 4096, 1 << 31, 1 << 40, 1 << 63]
    values += [program.address("buffer"), program.address("name")] * 3
    tracemalloc.start()
    try:
        for number, name in table.items():
            if syscalls.find(name) and not any(word in name for word in DISRUPTIVE.split()):
                for _ in range(5):
                    arguments = [choose(values) for _ in range(6)]
                    program.call(routine, *arguments, number)
                program.restore()
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()


def test_a_snapshot_covers_files_and_pipes(assembled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("abc")
    program = harness.load(assembled(CALLS))
    buffer = program.address("buffer")

    def call(number, *arguments):
        return program.call("call64", *(*arguments, 0, 0, 0, 0, 0, 0)[:6], number).rax

    assert (call(2, program.address("name")), call(22, buffer)) == (3, 0)
    assert (call(0, 3, buffer, 1), call(1, 5, buffer, 7)) == (1, 7)
    saved = program.snapshot()
    for _ in range(2):
        assert (call(0, 3, buffer, 9), call(0, 4, buffer, 9), call(3, 3), call(3, 4)) == (
            2,
            7,
            0,
            0,
        )
        program.restore(saved)


SPIN = """sys 13, 14, action, 0, 8 | sys 38, 0, timer | xor ebx, ebx | spin: inc rbx | jmp spin
handler: show rbx | sys 318, buffer, 8 | sys 228, 0, buffer + 8 | sys 1, 1, buffer, 24 | sys 60
action: dq handler, 0x04000000, handler, 0
timer: dq 0, 0, 0, 1000"""


def test_an_alarm_ends_a_loop_at_the_same_instruction_in_every_run(assembled):
    program, outputs = assembled(SPIN), set()
    for _ in range(2):
        with harness.start(program) as run:
            run.step(2)
            outputs.add(run.output)
    assert run.status == 0 and len(outputs) == 1
    assert words(run.output[:8]) == [500_000]  # 1 ms, at two instructions a round


def test_a_replay_needs_no_files(assembled, tmp_path):
    body = """sys 2, name | sys 9, 0, 4, 1, 2, 3 | mov rbx, [rax] | sys 158, 0x1002, buffer
        sys 318, buffer, 8 | mov r12, [fs:abs 0] | show rbx, r12 | sys 60 | name: db "file", 0"""
    program = assembled(body.replace("fs:abs", "abs fs:"))
    (tmp_path / "file").write_text("text")
    first = emulate(program, options=["--record", "run"], cwd=tmp_path)
    (tmp_path / "file").unlink()
    assert first.stdout.startswith(b"text\0")
    assert emulate(program, options=["--replay", "run"], cwd=tmp_path).stdout == first.stdout


@pytest.mark.parametrize("seed", sweep(range(4), in_ci=[0]))
def test_a_damaged_file_is_refused_or_runs_or_is_reported(seed, assembled, tmp_path):
    original = assembled("call crash | crash: push rbp | mov al, [abs 0]").read_bytes()
    chance, statuses = random.Random(seed), set()
    used = [at for at in range(len(original)) if any(original[max(0, at - 7) : at + 1])]
    for round_ in range(30):
        data = bytearray(original)
        for _ in range(chance.choice((1, 3, 20))):
            at = chance.choice((chance.randrange(300), chance.choice(used)))
            data[at] = chance.choice((0, 0x7F, 0xFF, chance.randrange(256)))
        path = tmp_path / f"damaged{round_}"
        path.write_bytes(data[: chance.randrange(len(data))] if round_ % 10 == 9 else data)
        with contextlib.redirect_stderr(io.StringIO()) as report:
            status = cli.main(["run", str(path), "--frames", "2", "--instructions", "10000"])
        assert status < 124 or report.getvalue().startswith("harness: "), round_
        statuses.add(status)
    assert {126, 139} <= statuses


def test_a_handler_that_cannot_run_is_explained(assembled):
    body = "sys 13, 10, action, 0, 8 | sys 62, 0, 10 | action: dq _start, 0, 0, 0"
    run = emulate(assembled(body))
    assert run.returncode == 139 and b"without SA_RESTORER" in run.stderr
