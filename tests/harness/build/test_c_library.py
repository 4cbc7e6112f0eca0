"""When the C library is linked, C and GNU sources, archives, and the options of a build."""

import argparse
import codecs
import subprocess

import pytest

import harness
from harness.build import options, tools
from harness.build.build import build
from harness.build.options import build_options
from harness.programs import open_image
from tests.support import need
from tests.support.building import EXITS, refusal, write

pytestmark = pytest.mark.usefixtures("folder")

PUTS = "extern puts\nglobal main\nmain: mov edi, text\njmp puts\nsection .data\ntext: db 'hi', 0\n"


def test_a_program_that_needs_no_library_gets_none_and_needs_no_compiler(monkeypatch):
    monkeypatch.setattr(tools, "compilers", list)
    monkeypatch.setattr(tools, "zig", lambda: None)
    monkeypatch.delenv("HARNESS_CC", raising=False)
    assert not open_image(write("a.asm", "global main\nmain: ret\n" + EXITS.format(0))).uses_libc
    assert not open_image(write("b.asm", PUTS), library=True).uses_libc
    for path in (write("b.asm", PUTS), write("c.c", ""), write("d.s", ".text")):
        assert "pip install ziglang" in refusal(path)


def test_the_library_is_told_from_the_users_code(compiler):
    image = open_image(write("a.asm", PUTS + "index: dd 0\ncommon z 8\nsection .text\nstrlen: ret"))
    symbols = image.symbols
    assert image.user_entry == symbols["main"].address != image.entry
    assert [each.name for each in symbols.variables] == ["text", "index", "z"]
    assert [each.name for each in symbols.outer if each.code and not each.library] == [
        "main",
        "strlen",
    ]
    assert image.library_name(symbols["puts"].address) == "puts"
    assert image.is_library(image.entry) and not image.is_library(symbols["strlen"].address)


@pytest.mark.parametrize("command", ["gcc -static", "gcc -no-pie", "musl-gcc -static"])
def test_and_so_it_is_in_an_executable_built_elsewhere(command):
    program, flag = command.split()
    write("a.asm", PUTS + "section .text\nhelper: ret")
    subprocess.run([tools.find_assembler(), "-f", "elf64", "a.asm"], check=True)
    write("b.c", "static int last(void) { return 1; } int (*pointer)(void) = last;")
    subprocess.run([need(program), flag, "-z", "noexecstack", "a.o", "b.c", "-o", "a"], check=True)
    image = open_image("./a")
    own = [each.name for each in image.symbols.outer if each.code and not each.library]
    assert own == ["main", "helper", "last"] and image.facts is None
    assert image.library_name(image.symbols["puts"].address) == "puts"


def test_a_prompt_shows_before_the_program_waits_for_input(compiler):
    text = '#include <stdio.h>\nint main(void) { printf("How many? "); return getchar(); }'
    with harness.start(write("a.c", text)) as session:
        session.step(2)
        assert session.output == b"How many? "
        session.send(b"3\r")
        session.step(2)
        assert session.status == ord("3")


def test_a_forgotten_global_does_not_get_the_librarys_routine():
    main = write("a.asm", "extern strlen\n" + EXITS.format("strlen"))
    assert "Add `global strlen` in" in refusal(main, write("b.asm", "strlen: ret"))


def test_a_routines_externs_are_the_librarys_or_stand_ins(compiler):
    image = open_image(write("a.asm", "extern labs, fetch\nf: call fetch\njmp labs"), library=True)
    assert image.facts.imports == ["labs"]
    assert image.section_at(image.symbols["fetch"].address).name == ".harness.extern"


def test_what_gcc_writes_is_assembled_with_its_lines(compiler):
    write("p.c", "int twice(int x) {\n    return 2 * x;\n}\n")
    for flags, file in (([], "p.s"), (["-g", "-O2"], "p.c"), (["-masm=intel"], "p.s")):
        subprocess.run([need("gcc"), "-S", *flags, "p.c"], check=True)
        program = harness.load("p.s")
        assert program.call("twice", 21).eax == 42
        assert {span.line.path.name for span in program.image.lines.spans} == {file}


@pytest.mark.parametrize("save", ["utf-8-sig", "utf-16"])
def test_sources_as_notepad_saves_them_keep_their_lines(compiler, save):
    texts = {
        "é dir/a.s": '.globl f\n.include "b.inc"\nf: jmp g\n',
        "é dir/b.inc": "\nnop\n",
        "é dir/c.S": "#define RESULT 7\n.globl h\nh: mov $RESULT, %eax\nret\n",
        "é dir/d.c": "int h(void);\nint g(void) { return h(); }\n",
    }
    paths = [
        write(name, codecs.encode(text.replace("\n", "\r\n"), save)) for name, text in texts.items()
    ]
    program = harness.load(*paths)
    assert program.call("f").eax == 7
    lines = {(span.line.path.name, span.line.number) for span in program.image.lines.spans}
    assert lines == {("b.inc", 2), ("a.s", 3), ("c.S", 3), ("c.S", 4), ("d.c", 2)}


@pytest.mark.parametrize(
    "name, text",
    [("a.s", ".text\nmovq %rax\n"), ("a.S", ".text\nmovq %rax\n"), ("a.c", "\nint x = y;")],
)
def test_a_mistake_is_shown_with_its_file_and_line(compiler, name, text):
    message = refusal(write(name, text))
    assert f"{name}:2:" in message and message.count(text.splitlines()[1]) == 1


def test_includes_and_defines_reach_every_kind_of_source(compiler):
    write("inc/n.inc", "N equ 100")
    write("inc/g.inc", ".set G, 20")
    write("inc/c.h", "#define C 3")
    files = [
        write("a.asm", '%include "n.inc"\nglobal a\na: mov eax, N + X\nret'),
        write("b.s", '.include "g.inc"\n.globl b\nb: mov $G + X, %eax\nret'),
        write("c.c", "#include <c.h>\nint c(void) { return C + X + FLAG + EXTRA; }"),
    ]
    given = {"include": "inc", "defines": {"X": 1000, "FLAG": None}, "cflags": "-O2 -DEXTRA=50 -lm"}
    program = harness.load(*files, **given)
    assert [program.call(name).eax for name in "abc"] == [1100, 1020, 1054]
    write("inc/c.h", "#define C 4")
    assert harness.load(*files, **given).call("c").eax == 1055


def test_the_command_line_gives_the_same_options():
    write("inc/x", "")
    parser = argparse.ArgumentParser()
    options.add_build_arguments(parser)
    given = parser.parse_args(["-Iinc", "-DA", "-D", "B=1 + 2", "--cflags=-O2 '-DS=a b'"])
    assert options.from_arguments(given) == build_options(
        "inc", ["A", "B=1 + 2"], ["-O2", "-DS=a b"]
    )


@pytest.mark.parametrize(
    "wrong", [{"include": "absent"}, {"defines": "1x"}, {"defines": "A=\n"}, {"cflags": "'"}]
)
def test_wrong_options_are_named(wrong):
    with pytest.raises(harness.UsageError):
        build_options(**wrong)


def test_an_archive_gives_the_members_that_are_needed_in_any_order():
    members = {"first": "extern second\njmp second", "second": "ret", "unused": "extern x\njmp x"}
    for name, body in members.items():
        source = write(f"{name}_with_a_long_name.asm", f"global {name}\n{name}:\n{body}")
        subprocess.run([tools.find_assembler(), "-f", "elf64", "-g", source], check=True)
    objects = [f"{name}_with_a_long_name.o" for name in reversed(members)]
    subprocess.run([need("ar"), "rc", "lib.a", *objects], check=True)
    main = write("main.asm", "extern first\n" + EXITS.format("first"))
    image = open_image(["lib.a", main])
    assert "second" in image.symbols and "unused" not in image.symbols
    assert image.lines.at(image.symbols["second"].address).text == "ret"
    assert "unused" in open_image("lib.a", library=True).symbols
    with open("lib.a", "rb") as whole:
        assert "damaged" in refusal(main, write("cut.a", whole.read()[:-700]))
    assert "not an archive" in refusal(main, write("text.a", "ret"))


@pytest.mark.parametrize(
    "text",
    ["section .text\n.text: ret", "struc p\n.file resb 1\n.text: resb 1\nendstruc\nf: ret ; %rax"],
)
def test_a_dot_s_file_in_nasms_syntax_is_still_nasms(text):
    assert build([write("a.s", text)], library=True).exists()
