"""Building a user's files. The oracles are the real kernel, and pyelftools for what is inside."""

import codecs
import contextlib
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import harness
from harness.build import cache, tools
from harness.build.build import build
from harness.build.options import build_options
from harness.errors import BuildError, LimitReached
from tests.support import need, need_native, sweep
from tests.support.building import EXITS, refusal, write

pytestmark = pytest.mark.usefixtures("folder")

INCLUDES = '%include "value.inc"\n' + EXITS.format("VALUE")


@pytest.fixture(params=["ld", "ld.lld"])
def linker(request, monkeypatch):
    monkeypatch.setenv("LINKER", need(request.param))


def status(*paths):
    need_native()
    return subprocess.run([build(paths)]).returncode


def assembled(text, form="elf64"):
    command = [tools.find_assembler(), "-f", form, "-o", "made.o", write("made.asm", text)]
    subprocess.run(command, check=True)
    return Path("made.o")


def lines_of(program):
    with open(program, "rb") as file:
        dwarf = ELFFile(file).get_dwarf_info()
        tables = [dwarf.line_program_for_CU(unit) for unit in dwarf.iter_CUs()]
        return [
            (table["file_entry"][entry.state.file - 1].name.decode(), entry.state.line)
            for table in tables
            for entry in table.get_entries()
            if entry.state and not entry.state.end_sequence
        ]


def fake_tool(name, prints):
    if sys.platform == "win32":
        pytest.skip("the tool is a shell script")
    path = write(f"bin/{name}", f"#!/bin/sh\necho '{prints}'\n")
    path.chmod(0o755)


def test_sources_and_objects_link_together(linker):
    first = write("a.ASM", "extern two, three\n" + EXITS.format("two + 1"))
    second = write("other/a.s", "global two\ntwo equ 2\n")
    assert status(first, second, assembled("global three\nthree: ret"), first) == 3


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.rstrip().encode(),
    ],
    ids=["plain", "notepad", "powershell", "no last newline"],
)
def test_dwarf_names_the_real_files_and_lines(folder, save, linker):
    inner = write("mes données/sub `dir/é.inc", save("; comment\n\nnop\n"))
    outer = write("mes données/sub `dir/o.inc", save("%INCLUDE 'é.inc' ; beside me\nnop\n"))
    main = write("mes données/пр 1.asm", save('%include "sub `dir/o.inc"\n' + EXITS.format(7)))
    places = [(inner, 3), (outer, 2), (main, 4), (main, 5), (main, 6)]
    assert lines_of(build([main])) == [(str(folder / path), line) for path, line in places]
    assert status(main) == 7


def test_errors_name_the_real_file_and_line(folder):
    write("a b/value.inc", "\ufeff\nmov rax, bl\n")
    assert refusal(write("a b/a.asm", INCLUDES)).startswith(f"{Path('a b/value.inc')}:2: error")
    assert refusal(write("c.asm", INCLUDES)).startswith(
        "c.asm:1: fatal: unable to open include file"
    )
    with contextlib.chdir("a b"):
        assert f"\n{folder / 'c.asm'}:4: error" in refusal(Path("../c.asm"))


def test_warnings_go_to_stderr_each_time(capsys):
    source = write("a.asm", EXITS.format(0) + "rett\n")
    for _ in range(2):
        build([source])
        printed = capsys.readouterr()
        assert printed.err.startswith("a.asm:6: warning") and not printed.out


def test_a_hit_starts_no_process_and_imports_nothing_heavy():
    program = build([write("a.asm", EXITS.format(1))])
    script = (
        "import sys, pathlib; from harness.build.build import build;"
        "print(build([pathlib.Path('a.asm')]), {'subprocess', 'elftools'} & set(sys.modules))"
    )
    environment = {**os.environ, "PYTHONPATH": str(Path(cache.__file__).parents[2])}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed == f"{program} set()\n"


def test_every_input_is_watched():
    source = write("src/a.asm", INCLUDES)
    write("value.inc", "VALUE equ 1")
    assert status(source) == 1
    write("value.inc", "VALUE equ 2")
    assert status(source) == 2
    write("src/value.inc", 'VALUE equ .end - .data\n.data: incbin "blob"\n.end:')
    write("blob", "abc")
    assert status(source) == 3
    write("blob", "abcd")
    assert status(source) == 4
    write(source, EXITS.format(5))
    assert status(source) == 5


def test_a_name_that_a_macro_gives_is_never_stale():
    source = write("src/a.asm", '%define F "value.inc"\n%include F\n' + EXITS.format("VALUE"))
    for value in (1, 2):
        write("src/value.inc", f"VALUE equ {value}")
        assert status(source) == value


def test_a_guarded_include_may_include_itself_and_a_skipped_one_be_absent():
    write("value.inc", '%ifndef VALUE\n%define VALUE 9\n%include "value.inc"\n%endif\n')
    assert status(write("a.asm", '%if 0\n%include "gone"\n%endif\n' + INCLUDES)) == 9


def test_a_change_of_linker_is_seen(monkeypatch):
    source = write("a.asm", EXITS.format(1))
    for name in ("ld", "ld.lld"):
        monkeypatch.setenv("LINKER", need(name))
        assert (b"LLD" in build([source]).read_bytes()) == (name == "ld.lld")


def test_builds_that_race_agree():
    source = write("a.asm", EXITS.format(6))
    with ThreadPoolExecutor(4) as pool:
        programs = set(pool.map(lambda _: build([source]), range(4)))
    assert [program.name for program in programs] == ["a"]
    assert status(source) == 6


def test_a_damaged_cache_is_rebuilt(folder):
    source = write("a.asm", EXITS.format(6))
    build([source]).write_bytes(b"\x7fELF")
    assert status(source) == 6
    next(folder.glob("cache/*/*.json")).write_text("[")
    assert status(source) == 6


def test_a_cache_that_cannot_be_written_is_done_without():
    write("cache", "a file in the way")
    assert status(write("a.asm", EXITS.format(6))) == 6


@pytest.mark.parametrize("limit, value", [("MAX_ENTRIES", 4), ("MAX_BYTES", 2500)])
def test_the_cache_drops_what_was_used_longest_ago(monkeypatch, limit, value):
    monkeypatch.setattr(cache, limit, value)
    for age, name in enumerate("abc"):
        program = cache.store(name, {}, name, name.encode() * 1000, "").program
        for path in (program.parent, program.parent.with_name(f"{name}.json")):
            os.utime(path, (age, age))
        assert cache.look_up("a")
    cache.store("d", {}, "d", b"d" * 1000, "")
    assert [name for name in "abcd" if cache.look_up(name)] == ["a", "d"]


def test_a_library_keeps_its_private_names_and_gets_stand_ins(linker):
    text = "extern é, rax2, _end\nLIMIT equ 5\nf: call é\n.Lo: call rax2 wrt ..plt\ndq _end\n"
    with open(build([write("a.asm", text)], library=True), "rb") as file:
        elf = ELFFile(file)
        symbols = {s.name: s for s in elf.get_section_by_name(".symtab").iter_symbols()}
        stand_ins = elf.get_section_by_name(".harness.extern")
        assert stand_ins.data() == 2 * b"\x0f\x0b".ljust(4096, b"\xcc")
    assert stand_ins["sh_flags"] == 6  # allocated and executable
    offsets = {symbols[name]["st_value"] - stand_ins["sh_addr"] for name in ("é", "rax2")}
    assert offsets == {0, 4096} and stand_ins["sh_addr"] % 4096 == 0
    assert dict(symbols["é"]["st_info"]) == {"bind": "STB_GLOBAL", "type": "STT_FUNC"}
    assert symbols["é"]["st_size"] == 4096
    assert symbols["LIMIT"]["st_value"] == 5
    assert symbols["f.Lo"]["st_value"] == symbols["f"]["st_value"] + 5


@pytest.mark.parametrize(
    "text, expected",
    [
        ("", "a.asm: there is no `_start`"),
        ("_start: ret", "Add `global _start`"),
        ("call printf", "needs `extern NAME`"),
        ("extern prinft\n" + EXITS.format("prinft"), "Did you mean `printf`?"),
        ("main: ret", "Add `global main`"),
        ("; extern put\nextern a, put\n" + EXITS.format("put"), "a.asm:2: `put` is undefined"),
        ("\n[BITS 32]\n" + EXITS.format(0), "a.asm:2: `bits 32` makes this 32-bit code"),
        ("bits 64\nbits 32\nmov eax, [rdi]\nbits 16", "a.asm:2: `bits 32` makes this 32-bit code"),
        ("use16\nmov r8d, 1", "a.asm:1: `use16` makes this 16-bit code"),
        (".code32\n.globl _start\n_start: nop", "a.asm:1: `.code32` makes this 32-bit code"),
        (b"\x7fELF\0\0", "binary file"),
        ("start: ret", "To begin at `start`, rename it to `_start`"),
        ("extern _printf\n" + EXITS.format("_printf"), "On Linux it is `printf`"),
        ("nop\n\tpush ebp ; save", "\n    push ebp ; save\nThis is 32-bit code"),
        ("mov eax, dword ptr [rsi]", "MASM's syntax"),
        ("org 100h", "DOS programs"),
        ("mov eax, 1 # one", "begins with a semicolon"),
        ("movzx eax, [rsi]", "Put byte, word"),
        ("mov [rsi], [rdi]", "Only one operand"),
        ("mov al, ‘a’", "typographic quotes"),
        ("\xa0\xa0xor eax, eax", "(no-break space) for part of a name: replace it"),
        ("sum: call summ", "Did you mean `sum` in place of `summ`?"),
        ("count dd 0\nmov eax, [Count]", "Did you mean `count`"),
        ("f:\n.again: nop\ng: jmp .again", "`.again` is known only up to the next"),
    ],
)
def test_mistakes_in_a_source_are_named(text, expected):
    assert expected in refusal(write("a.asm", text))


def test_a_start_that_keeps_a_c_main_from_running_is_refused():
    driver = write("driver.c", "int helper;\nint main(void) { return 0; }")
    alone = write("a.asm", EXITS.format(0))
    with pytest.raises(BuildError, match=r"a.asm defines `_start`, so `main` in driver.c would"):
        build([alone, driver])
    assert build([alone, driver], library=True).exists()
    assert build([alone, write("other.asm", "global main\nmain: ret")]).exists()
    assert build([write("b.asm", "extern helper\n" + EXITS.format("helper")), driver]).exists()


def test_includes_are_found_in_readable_folders():
    main = write("a.asm", INCLUDES)
    write("inc/value.inc", "VALUE equ 7")
    assert "give it to -I" in refusal(main)
    assert b"\xbf\x07\0\0\0" in build([main], build_options(include="inc")).read_bytes()


@pytest.mark.parametrize("variable", ["NASM", "LINKER"])
def test_a_variable_that_names_the_wrong_program(monkeypatch, variable):
    monkeypatch.setenv(variable, need("true"))
    assert f"the variable {variable} names" in refusal(write("a.asm", EXITS.format(0)))


def test_strings_and_comments_get_no_advice():
    assert refusal(write("a.asm", "dbb '# ptr’' ; // org")).endswith("; // org")


def test_slips_that_assemble_are_warned_of(capsys):
    build([write("a.asm", EXITS.format(0) + "\xa0nop")])
    warnings = capsys.readouterr().err
    assert "U+00A0 (no-break space)" in warnings


def test_a_warning_on_many_lines_is_shown_only_a_few_times(capsys):
    build([write("a.asm", EXITS.format(0) + "section .bss\n" + "mov eax, 1\n" * 50)])
    warnings = capsys.readouterr().err
    assert warnings.count("warning") == 3 and "(and on 47 more lines" in warnings
    assert "Put `section .text` before code" in warnings


def test_an_empty_source_is_called_that(linker):
    with pytest.raises(harness.Error, match=r"no code or data|no labels at all"):
        harness.load(write("a.asm", "; your code here\n")).call("f")


def test_mistakes_between_files_are_named(linker):
    main = write("a.asm", "extern helper\n" + EXITS.format("helper"))
    private = write("b.asm", "helper: ret")
    assert "Add `global helper` in b.asm" in refusal(main, private)
    assert "both" in refusal(main, write("c.asm", EXITS.format(0)))
    assert "[label]" in refusal(write("f.asm", EXITS.format(0) + "mov bl, _start"))
    twins = [write(name, "global helper\nhelper: ret") for name in ("d.asm", "e.asm")]
    assert all(word in refusal(main, *twins) for word in ("helper", "e.asm"))


@pytest.mark.parametrize(
    "form, expected", [("elf32", "32-bit"), ("macho64", "Mach-O"), ("win64", "COFF")]
)
def test_objects_of_other_formats_are_named(form, expected):
    assert expected in refusal(assembled("ret", form))


def test_other_wrong_files_are_named():
    whole = assembled("ret").read_bytes()
    assert "ARM64" in refusal(write("arm.o", whole[:18] + b"\xb7\0" + whole[20:]))
    assert "truncated" in refusal(write("cut.o", whole[:100]))
    assert "not an ELF" in refusal(write("text.o", "ret"))
    assert "linked already" in refusal(build([write("a.asm", EXITS.format(0))]))
    assert "no such file" in refusal(Path("gone.asm"))
    assert "not a file" in refusal(Path("."))


@pytest.mark.parametrize("seed", sweep(range(5), in_ci=[1]))
def test_a_damaged_object_gives_only_build_errors(seed):
    whole = assembled("extern absent\ncall absent\n").read_bytes()
    chance = random.Random(seed)
    for _ in range(20):
        damaged = bytearray(whole)
        for _ in range(6):
            damaged[chance.randrange(len(whole))] = chance.choice([0, 1, 0x7F, 0xFF])
        with contextlib.suppress(BuildError, LimitReached):
            assert build([write("damaged.o", bytes(damaged))], library=True).exists()


def test_only_a_linker_for_x86_64_elf_is_taken(folder, monkeypatch):
    lld = need("ld.lld")
    monkeypatch.delenv("LINKER", raising=False)
    monkeypatch.setattr(tools, "zig", lambda: None)
    monkeypatch.setattr(tools, "FETCHED", folder / "fetched")
    monkeypatch.setenv("PATH", str(folder / "bin"))
    for about in ("@(#)PROGRAM:ld PROJECT:ld-1053", "GNU ld 2.42 i386pep", "GNU ld aarch64linux"):
        fake_tool("ld", about)
        with pytest.raises(BuildError, match="GNU ld or LLD"):
            tools.find_linker()
    tools.FETCHED.mkdir()
    (tools.FETCHED / "ld.lld").symlink_to(lld)
    assert tools.find_linker() == [str(tools.FETCHED / "ld.lld")]


def test_a_missing_assembler_comes_with_its_install_command(folder, monkeypatch):
    source = write("a.asm", EXITS.format(0))
    for variable in ("NASM", "LINKER"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(tools, "FETCHED", folder)
    monkeypatch.setenv("PATH", str(folder / "bin"))
    fake_tool("nasm", "some other program")
    fake_tool("dnf", "")
    assert refusal(source).endswith("sudo dnf install nasm")
    monkeypatch.setattr(sys, "platform", "darwin")
    assert refusal(source).endswith("brew install nasm")
    monkeypatch.setenv("NASM", "nowhere")
    assert "NASM names nowhere" in refusal(source)
