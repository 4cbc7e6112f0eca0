"""`harness.run`: a whole program between pipes."""

import pytest

import harness
from tests.support import ROOT
from tests.support.programs import source

#: Copies its input, writes two bytes of its argument to stderr, and exits with argc.
ECHO = """
    global _start
    _start: xor eax, eax
        xor edi, edi
        lea rsi, [rsp - 64]
        mov edx, 64
        syscall
        mov edx, eax
        mov eax, 1
        mov edi, 1
        syscall
        mov eax, 1
        mov edi, 2
        mov rsi, [rsp + 16]
        mov edx, 2
        syscall
        mov eax, 60
        mov rdi, [rsp]
        syscall
"""


def test_its_streams_and_status(tmp_path):
    path = source(tmp_path, ECHO)
    assert harness.run(path, ["abc", "d"], stdin="é\n") == (3, "é\n".encode(), b"ab")
    with pytest.raises(harness.UnexpectedExit, match=r"use harness\.run"):
        harness.load(path).call("_start")


def test_text_can_be_typed_at_the_same_program(tmp_path):
    with harness.start(source(tmp_path, ECHO), "abc") as session:
        session.send("hi\n")
        session.step()
    assert (session.status, session.output) == (2, b"hi\r\nhi\r\nab")


def test_its_failures(tmp_path):
    with pytest.raises(harness.Crash, match="division by zero"):
        harness.run(ROOT / "examples/average.asm")
    with pytest.raises(harness.VariableOverrun):
        harness.run(ROOT / "examples/average.asm", strict=True)
    for body in ("jmp _start", "mov eax, 34\nsyscall"):  # It spins; it waits for ever.
        with pytest.raises(harness.LimitReached):
            harness.run(source(tmp_path, f"global _start\n_start: {body}"), timeout=0.05)
