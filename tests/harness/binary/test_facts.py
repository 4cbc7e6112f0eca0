"""What a build records in its program. None of it may depend on the source as it is afterwards."""

import json
import random
import zlib

import pytest

import harness
from harness.binary import facts
from harness.binary.declarations import Shape, meant, variable_shape
from harness.binary.elf import Image
from harness.machine.instruction import decode_all
from harness.programs import open_image
from tests.support.programs import source

NASM = """
    %define ALIAS table
    %macro load 1
        mov eax, [%1 + rcx*4 - 4]
    %endmacro
    %macro array 2
        %1: times %2 dw 0
    %endmacro
    COUNT equ 3
    extern other
    section .data
    before: dd 1
    table:  dd 1.0, 2.0
    .last:  dd 3.0
    middle  equ table + 4
    table_end:
    array words, COUNT
    align 16
    text:
    %rep COUNT
        db "ab"
    %endrep
    section .text
    f:  mov eax, [ALIAS + rcx*4 - 4]
        load words
        mov eax, [rel table.last]
        mov eax, [other]
        mov eax, table_end
        mov eax, words - table
        mov eax, 'text'
        mov eax, f
"""
GNU = """
    #define ALIAS table
    .macro load name
        mov \\name-4(,%rcx,4), %eax
    .endm
    .data
    before: .long 1
    table:  .float 1.0, 2.0, 3.0
    table_end:
    words:  .word 0, 0, 0
    .balign 16
    text:   .ascii "ababab"
    .text
    f:  mov ALIAS-4(,%rcx,4), %eax
        load words
        mov table+8(%rip), %eax
        mov other, %eax
        mov $table_end, %eax
        mov $words - table, %eax
        mov $5, %eax
        mov $f, %eax
"""


def built_and_then_lost(*paths):
    image = open_image(paths, library=True)
    for path in paths:
        path.unlink()
    return Image(image.path)


@pytest.mark.parametrize("name, text", [("a.asm", NASM), ("a.S", GNU)])
def test_what_each_instruction_names_and_each_variables_shape(tmp_path, name, text):
    other = source(tmp_path, "section .bss\nglobal other\nother: resq 2", "other.asm")
    image = built_and_then_lost(source(tmp_path, text, name), other)
    f = image.symbols["f"]
    section = image.section_at(f.address)
    code = image.contents(section)[f.address - section.address :]
    named = [meant(image, each.address, each.size) for each in decode_all(f.address, code)]
    assert [each and each.name for each in named[:8]] == ["table", "words", "table", "other"] + [
        None
    ] * 4
    assert {each.name: variable_shape(image, each) for each in image.symbols.variables} == {
        "before": Shape(4, 4),
        "table": Shape(12, 4, real=True),
        "words": Shape(6, 2),
        "text": Shape(6, 1),
        "other": Shape(16, 8),
    }


def test_code_from_a_macro_has_the_line_that_uses_it_and_the_macros_own(tmp_path):
    header = (
        "%macro inner 0\nnop\n%endmacro\n%macro quiet 0.nolist\nnop\n%endmacro\nhelper: inner\n"
    )
    source(tmp_path, header, "m.inc")
    text = """
        %define HEADER "m.inc"
        %include HEADER
        %macro outer 0
            inner
        %endmacro
        f: inner
        %rep 2
            outer
            nop
        %endrep
        quiet
        [list -]
        ret
    """
    image = open_image(source(tmp_path, text), library=True)
    start = image.symbols["helper"].address
    places = [(image.lines.at(at), image.lines.macro_at(at)) for at in range(start, start + 8)]
    assert [[line and f"{line.path.name}:{line.number}" for line in pair] for pair in places] == [
        ["m.inc:7", "m.inc:2"],
        ["p.asm:6", "m.inc:2"],
        *[["p.asm:8", "p.asm:4"], ["p.asm:9", None]] * 2,
        ["p.asm:11", None],
        ["p.asm:13", None],
    ]


def test_the_listing_changes_nothing_in_a_macro_marked_nolist(tmp_path):
    text = "%macro here 0.nolist\nmov eax, __?LINE?__\n%endmacro\n\nf: here\nret"
    assert harness.load(source(tmp_path, text)).call("f").eax == 5


def test_data_and_padding_among_the_code_are_known(tmp_path):
    image = open_image(source(tmp_path, "f: ret\nalign 4\ndd 1\nret"), library=True)
    assert [span.data for span in image.lines.spans] == [False, True, True, False]


@pytest.mark.parametrize("game", ["baremetal", "voxel"])
def test_the_games_carry_their_facts(game):
    image = open_image(game)
    assert len(image.facts.meanings) > 300 and not image.facts.dwarf_ranges
    assert all(meant(image, address, 1) for address in image.facts.meanings)


def test_damaged_facts_count_as_none_or_have_their_types(tmp_path):
    known = open_image(source(tmp_path, NASM), library=True).facts
    assert facts.decode(facts.encode(known)) == known
    assert facts.decode(b"junk") is None
    whole, chance = json.loads(zlib.decompress(facts.encode(known))), random.Random(0)
    for key in whole:
        for junk in (None, 1.5, "x", [[None]], [["a", "b"]], {"a": 1}, [[chance.random()] * 7]):
            decoded = facts.decode(zlib.compress(json.dumps(whole | {key: junk}).encode()))
            assert decoded is None or facts.decode(facts.encode(decoded)) == decoded
