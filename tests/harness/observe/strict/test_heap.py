"""Strict mode's checks of the blocks that malloc and its relatives give out."""

import subprocess

import pytest

import harness
from harness import HeapMisuse
from tests.support import need
from tests.support.library_cases import PRELUDE, routine, scan
from tests.support.programs import marked_line, source

HEAD = f"""{PRELUDE}
extern malloc, calloc, realloc, posix_memalign, free, strdup
%macro block 1
    mov edi, %1
    call malloc
    mov rbx, rax
%endmacro
%macro release 0
    mov rdi, rbx
    call free
%endmacro
"""

BROKEN = {
    "past a block": (
        HeapMisuse,
        "writes 1 byte at offset 10, past the end of a block of 10 bytes that was allocated at",
        routine("block 10\nmov [rbx + 10], al ; !"),
    ),
    "past a block that fills its chunk": (
        HeapMisuse,
        "reads 8 bytes at offset 24, past the end",
        routine("block 24\nmov rax, [rbx + 24] ; !"),
    ),
    "past a large block": (
        HeapMisuse,
        "offset 300000, past the end of a block of 300000",
        routine("block 300_000\nmov [rbx + 299_999], al\nmov [rbx + 300_000], al ; !"),
    ),
    "before a block": (
        HeapMisuse,
        "4 before the start of a block of 64",
        routine("block 64\nmov eax, [rbx - 4] ; !"),
    ),
    "past calloc's": (
        HeapMisuse,
        "block of 12 bytes",
        routine("mov edi, 3\nmov esi, 4\ncall calloc\nmov ecx, [rax + 12] ; !"),
    ),
    "past strdup's": (
        HeapMisuse,
        "block of 3 bytes",
        routine("lea rdi, [plain]\ncall strdup\nmov cl, [rax + 3] ; !"),
    ),
    "past posix_memalign's": (
        HeapMisuse,
        "block of 40 bytes",
        routine(
            "mov rdi, rsp\nmov esi, 64\nmov edx, 40\ncall posix_memalign\nmov rax, [rsp]\n"
            "mov [rax + 40], al ; !"
        ),
    ),
    "after free": (
        HeapMisuse,
        "reads 4 bytes at offset 8 of a block of 32 bytes that was freed at",
        routine("block 32\nrelease\nmov eax, [rbx + 8] ; !"),
    ),
    "after realloc shrinks it": (
        HeapMisuse,
        "past the end of a block of 50",
        routine("block 60\nmov rdi, rbx\nmov esi, 50\ncall realloc\nmov [rax + 50], al ; !"),
    ),
    "a second free": (
        HeapMisuse,
        "gives free a block of 32 bytes that was freed at .* only once",
        routine("block 32\nrelease\nmov rdi, rbx\ncall free ; !"),
    ),
    "free of a moved pointer": (
        HeapMisuse,
        "a pointer 16 bytes into a block of 32",
        routine("block 32\nlea rdi, [rbx + 16]\ncall free ; !"),
    ),
    "free of a variable": (
        HeapMisuse,
        "a pointer to number, which did not come from malloc",
        routine("lea rdi, [number]\ncall free ; !"),
    ),
    "a conversion that is too wide for a block": (
        HeapMisuse,
        "past the end of a block of 4",
        routine("block 4\n" + scan("wide", "[rbx]") + " ; !"),
    ),
    "a scanned string that is too long for a block": (
        HeapMisuse,
        "past the end of a block of 2",
        routine("block 2\n" + scan("string", "[rbx]") + " ; !"),
    ),
}

SOUND = {
    "a block used again": routine(
        "block 100\nrelease\nblock 90\nmov rdi, rbx\nmov ecx, 90\nrep stosb\nrelease\n"
        "xor edi, edi\ncall free"
    ),
    "a block that grows": routine(
        "xor ebx, ebx\nmov qword [rsp], 1\n.l: mov rdi, rbx\nmov rsi, [rsp]\ncall realloc\n"
        "mov rbx, rax\nmov rcx, [rsp]\nmov [rbx + rcx - 1], al\nmov [rbx], al\n"
        "lea rcx, [rcx * 2 + 1]\nmov [rsp], rcx\ncmp ecx, 1 << 21\njb .l\nrelease"
    ),
    "an aligned vector at a block's end": routine("block 20\nmovdqa xmm0, [rbx + 16]"),
}


@pytest.mark.parametrize("title", BROKEN)
def test_it_is_caught(cases, title):
    cases.expect(title, *BROKEN[title][:2])


@pytest.mark.parametrize("title", SOUND)
def test_it_passes(cases, title):
    cases.call(title)


def test_each_byte_around_small_blocks(tmp_path):
    """After the first block in a page, the guest does the marking by itself."""
    text = f"""{HEAD}
        section .text
        make: jmp malloc
        drop: jmp free
        peek: mov al, [rdi]
        ret
    """
    program = harness.load(source(tmp_path, text), strict=True)
    program.call("make", 1)

    def readable(address):
        try:
            return program.call("peek", address) is not None
        except HeapMisuse:
            return False

    for size in (0, 1, 7, 12, 13, 16, 24, 29):
        block = program.call("make", size).rax
        offsets = range(-4, size + 4)
        assert [n for n in offsets if readable(block + n)] == [*range(size)]
        program.call("drop", block)
        assert not any(readable(block + n) for n in offsets)


OVERRUN_IN_C = """
    #include <stdlib.h>
    int main(int count, char **words) {
        volatile int *numbers = malloc(3 * sizeof *numbers);
        numbers[count + 1] = 1; // !
        free((void *)numbers);
        return 0;
    }
"""


@pytest.mark.system
@pytest.mark.parametrize("flags", ["-static", "-pie"])
def test_the_heap_of_a_c_program_that_was_built_elsewhere(tmp_path, flags):
    need("x86_64-linux-gnu-gcc")
    path = source(tmp_path, OVERRUN_IN_C, "p.c")
    subprocess.run(
        ["x86_64-linux-gnu-gcc", "-O2", "-g", flags, path, "-o", tmp_path / "p"], check=True
    )
    assert harness.run(tmp_path / "p", strict=True).status == 0
    with pytest.raises(HeapMisuse, match=marked_line(path, "// !")):
        harness.run(tmp_path / "p", ["one"], strict=True)
