"""When a call goes wrong only because of the junk that we planted, the message says which junk."""

import pytest

import harness
from harness import i32

ROUTINES = """
    extern fetch
    section .data
    total: dq 0
    section .text
    index: movzx eax, byte [rdi + rsi]
        ret
    countdown: dec rdi
        jnz countdown
        ret
    seventh: mov rcx, [rsp + 8]
    .again: loop .again
        ret
    forever: jmp forever
    null: mov al, [0]
        ret
    sum: add rax, rdi
        ret
    both: lea rax, [r10 + r11]
        ret
    low_byte: mov al, 7
        ret
    carried: adc rdi, 0
        mov rax, rdi
        ret
    local: add qword [rsp - 8], 1
        mov rax, [rsp - 8]
        mov [rdi], rax
        ret
    accumulate: addsd xmm3, xmm0
        movsd xmm0, xmm3
        ret
    store: add [total], rcx
        ret
    across: push rbx
        mov ecx, 5
        call fetch
        add rax, rcx
        pop rbx
        ret
    say: push rcx
        mov eax, 1
        mov edi, 1
        mov rsi, rsp
        mov edx, 1
        syscall
        pop rcx
        ret
    clobber: xor ebx, ebx
        ret
"""
NOTE = "returns normally without the junk that the harness put in "


@pytest.mark.parametrize(
    ("routine", "arguments", "error", "junk"),
    [
        ("index", [b"abc", i32(1)], harness.Crash, "the upper half of rsi"),
        ("countdown", [i32(3)], harness.LimitReached, "the upper half of rdi"),
        (
            "seventh",
            [0] * 6 + [i32(3)],
            harness.LimitReached,
            "the upper half of the 32-bit argument",
        ),
        ("forever", [], harness.LimitReached, None),
        ("null", [], harness.Crash, None),
        ("clobber", [], harness.RegisterClobbered, None),
    ],
)
@pytest.mark.parametrize("limit", [{"instructions": 1000}, {"timeout": 0.05}])
def test_a_call_that_fails(program, routine, arguments, error, junk, limit):
    with pytest.raises(error) as caught:
        program.call(routine, *arguments, **limit)
    assert NOTE + junk in str(caught.value) if junk else "junk" not in str(caught.value)
    assert ", and in" not in str(caught.value)


@pytest.mark.parametrize(
    ("routine", "arguments", "looks_at", "words"),
    [
        ("sum", [5], "rax", "in rax, which holds no argument: rax is 0x* with it, and 5 without."),
        ("both", [], "rax", "in r10, which holds no argument, and in r11, which*"),
        ("low_byte", [], "eax", "in rax, *and 7 without."),
        ("local", [bytearray(8)], None, "in the stack below rsp*what it writes to argument 1 *"),
        ("accumulate", [1.5], "f64", "in xmm3 *and 1.5 without."),
        ("store", [], None, "in rcx, *what it writes to memory*"),
        ("across", [], "rax", "in the scratch registers after *and 6 without."),
        ("say", [], None, "in rcx, *stdout is*"),
        ("low_byte", [], "al", None),
        ("index", [b"abc", 1], "rax", None),
    ],
)
def test_a_call_that_gives_a_wrong_value(program, routine, arguments, looks_at, words):
    from fnmatch import fnmatchcase

    fetch = program.replace("fetch", lambda: 1)
    program.call("store", rcx=3)  # The call in question is not the first.
    result = program.call(routine, *arguments)
    getattr(result, looks_at or "stdout")
    total, calls = program["total"], len(fetch.calls)
    note = program.explain_junk()
    if words:
        assert fnmatchcase(note, f"{routine} depends on the junk that the harness put {words}")
    else:
        assert note is None
    assert (program["total"], len(fetch.calls)) == (total, calls)


def test_junk_is_blamed_on_the_fast_path_too(program):
    program.call("index", b"abc", 1)
    with pytest.raises(harness.Crash, match=f"{NOTE}the upper half of rsi"):
        program.call("index", b"abc", i32(1))


def test_a_flag_that_was_never_set(program):
    assert program.call("carried", 1).rax == 2  # With this seed, the junk sets the carry.
    assert "in the flags: rax is 2 with it, and 1 without" in program.explain_junk()
    assert program.call("carried", 1, cf=True).rax == 2
    assert program.explain_junk() is None
