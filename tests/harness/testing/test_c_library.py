"""Routines that call the C library, and the options of a build."""

import array

import pytest

import harness
from tests.support.programs import source

ROUTINES = """
    default rel
    extern printf, scanf, malloc, free, strlen, strdup, qsort, exit, sqrt, fetch
    section .rodata
    number: db "%d", 0
    section .text
    show: mov esi, edi
        lea rdi, [number]
        xor eax, eax
        jmp printf
    show_and_crash: push rax
        call show
        ud2
    ask: push 0
        lea rdi, [number]
        mov rsi, rsp
        xor eax, eax
        call scanf
        pop rax
        ret
    measure: jmp strlen
    duplicate: jmp strdup
    reserve: jmp malloc
    sort: mov rcx, rdx
        mov edx, 4
        jmp qsort
    root: jmp sqrt
    quit: push rax
        call exit                       ; here
    fetched: jmp fetch
"""


def test_what_it_prints_is_in_the_result(program):
    assert [program.call("show", n).stdout for n in (12, -3)] == [b"12", b"-3"]
    assert program.call("show", 5, strict=True).stdout == b"5"
    assert program.count("show", 5) == program.count("show", 6)
    with pytest.raises(harness.Crash) as caught:
        program.call("show_and_crash", 7)
    assert caught.value.stdout == b"7"
    assert program.call("show", 8).stdout == b"8"


def test_each_call_has_its_own_input(program):
    assert [program.call("ask", stdin=text).eax for text in ("1 2 3", "", "4")] == [1, 0, 4]


def test_routines_that_need_the_library_to_have_started(program):
    assert program.call("measure", "four").rax == 4
    assert program.string(program.call("duplicate", "text").rax) == "text"
    assert program.call("root", 6.25).f64 == 2.5
    values = array.array("i", [3, -1, 2])

    def compare(a, b):
        return program.array(a, "i32", 1)[0] - program.array(b, "i32", 1)[0]

    program.call("sort", values, 3, compare)
    assert list(values) == [-1, 2, 3]


def test_a_replacement_takes_the_users_calls_only(program):
    with (
        program.replace("malloc", lambda size: 1234) as malloc,
        program.replace("strlen", lambda: 9),
    ):
        assert (program.call("reserve", 8).rax, program.call("measure", "").rax) == (1234, 9)
        assert program.string(program.call("duplicate", "text").rax) == "text"
    assert malloc.calls == [(8,)]
    assert program.call("measure", "").rax == 0
    program.replace("fetch", lambda: 5)
    assert program.call("fetched").rax == 5


def test_an_exit_is_shown_at_the_users_call(program):
    with pytest.raises(harness.UnexpectedExit, match=r"(?s)status 3.*; here"):
        program.call("quit", 3)


def test_includes_and_defines(tmp_path):
    (tmp_path / "headers").mkdir()
    source(tmp_path / "headers", "BASE equ 40", "base.inc")
    path = source(tmp_path, '%include "base.inc"\nf: mov eax, BASE + MORE\nret')
    assert harness.load(path, include=tmp_path / "headers", defines={"MORE": 2}).call("f").rax == 42
