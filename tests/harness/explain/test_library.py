"""A crash inside the C library is explained at the user's own call."""

import pytest

import harness
from tests.support.programs import marked_line, source

#: For each mistake: the code up to the call, the call, and what the report must say.
MISTAKES = {
    "misaligned": (
        "push rax\nlea rdi, [real]\nmov eax, 1",
        "printf",
        "rsp is not 16-byte aligned at this call to printf (line LINE): it is 8 past",
    ),
    "format": ("mov rdi, [text]\nxor eax, eax", "printf", "the format of this call to printf"),
    "indirect": ("xor edi, edi\nlea rax, [puts]", "rax", "call to puts (line LINE) has a bad"),
    "string": (
        "lea rdi, [mixed]\nmov esi, 1\nmov edx, 42\nmov eax, 1",
        "printf",
        "the address of a string for %s, but rdx is 42, which is not an address. It was set at",
    ),
    "late_string": (
        "lea rdi, [late]\nmov esi, 42\nmov rax, __?float64?__(1e300)\nmovq xmm0, rax\nmov eax, 1",
        "printf",
        "for %s, but rsi is 42",
    ),
    "value": (
        "lea rdi, [number]\nmov esi, [count]\nxor eax, eax",
        "scanf",
        "at which to store %d, but rsi is 7, which is not an address.* loads the value of count",
    ),
    "read_only": (
        "lea rdi, [number]\nlea rsi, [text]\nxor eax, eax",
        "scanf",
        "which is read-only",
    ),
    "below_rsp": (
        "lea rdi, [number]\nlea rsi, [rsp - 8]\nxor r8d, r8d\nxor eax, eax",
        "scanf",
        "for %d in this call to scanf (line LINE), rsi points to [rsp-8], which is below rsp",
    ),
    "copy_below_rsp": (
        "lea rdi, [rsp - 12]\nlea rsi, [text]",
        "strcpy",
        "argument 1: rdi points to [rsp-12], which is below rsp",
    ),
    "pointer": ("mov edi, 5", "puts", "call to puts (line LINE) has a bad pointer as argument 1"),
    "target": ("xor edi, edi\nlea rsi, [text]", "strcpy", "call to strcpy (line LINE) has a bad"),
    "stream": ("lea rdi, [text]\nlea rsi, [stdout]", "fputs", "so load [stdout]"),
    "twice": (
        "mov edi, 8\ncall malloc\nmov [rsp], rax\nmov rdi, rax\ncall free\nmov rdi, [rsp]",
        "free",
        "this call to free (line LINE)",
    ),
}
ROUTINES = """
default rel
extern printf, fprintf, scanf, puts, strcpy, strlen, fputs, strcmp, malloc, free, stdout
global main
section .rodata
text: db "some text", 0
real: db "%f", 0
mixed: db "%%%d %f %s", 0
late: db "%.200f %s", 0
number: db "%d", 0
word_: db "%s", 0
section .data
count: dd 7
no_stream: times 256 db 0
section .text
main: push rax
call misaligned_from_main
measure: jmp strlen
misaligned_from_main: lea rdi, [real]
mov eax, 1
call printf
smashed: push rax
mov rsi, rsp
lea rdi, [word_]
xor eax, eax
call scanf ; smashed
pop rax
ret
leftover: push rax
lea rdi, [text]
lea rsi, [text]
call strcmp ; leftover
mov al, [rax]
unused: push rax
lea rdi, [no_stream]
lea rsi, [text]
xor r8d, r8d
xor eax, eax
call fprintf
""" + "".join(
    f"{name}: push rax\n{code}\ncall {callee} ; {name}\nud2\n"
    for name, (code, callee, _) in MISTAKES.items()
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return source(tmp_path_factory.mktemp("library"), ROUTINES)


@pytest.fixture(scope="module")
def program(path):
    return harness.load(path)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake(program, path, name):
    program.restore()
    lines = path.read_text().splitlines()
    (line,) = (n for n, text in enumerate(lines, 1) if text.endswith(f"; {name}"))
    with pytest.raises(harness.Crash) as caught:
        program.call(name, stdin="12")
    title, _, place = str(caught.value).splitlines()[:3]
    assert all(part in title for part in MISTAKES[name][2].replace("LINE", str(line)).split(".*"))
    assert place.endswith(f"p.asm:{line})")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("smashed", "return address was overwritten by the call to scanf at smashed+"),
        ("leftover", "It was set by the call to strcmp at leftover+"),
    ],
)
def test_what_the_library_did_is_put_down_to_the_users_call(program, path, name, words):
    program.restore()
    with pytest.raises(harness.Crash) as caught:
        program.call(name, stdin="a" * 15)
    title = str(caught.value).splitlines()[0]
    assert words in title and marked_line(path, f"; {name}") in title


def test_a_register_that_is_no_argument_is_not_blamed(program):
    program.restore()
    with pytest.raises(harness.Crash, match="inside this call to fprintf"):
        program.call("unused")


def test_a_string_with_no_terminator(program):
    program.restore()
    with pytest.raises(harness.BufferOverrun, match=r"inside this call to strlen .* of argument 1"):
        program.call("measure", b"text")


@pytest.mark.system
def test_a_whole_program_shows_only_the_users_frames(path):
    with pytest.raises(harness.Crash, match="rsp is not 16-byte aligned") as caught:
        harness.run(path)
    backtrace = str(caught.value).partition("Backtrace\n")[2].partition("\n\n")[0].splitlines()
    names = [line.split()[0].split("+")[0] for line in backtrace]
    assert names == ["printf,", "misaligned_from_main", "main"]
