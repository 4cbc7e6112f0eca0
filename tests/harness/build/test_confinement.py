"""Nothing from outside the sandbox reaches a program or a message, and the tools have limits."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import harness
from harness.build import confine, disguises, limits, tools, workspace
from harness.build.build import build
from harness.build.options import BuildOptions
from harness.errors import BuildError, LimitReached
from harness.programs import open_image
from tests.support import ROOT, need
from tests.support.building import EXITS, refusal, write
from tests.support.programs import COMMAND, ENVIRONMENT

pytestmark = pytest.mark.usefixtures("folder")

SECRET = "hunter2"
ENDLESS = EXITS.format(0) + "%rep 1000000\n%rep 1000000\n%assign x 1\n%endrep\n%endrep\n"

NASM_WAYS = [
    'incbin "{}"',
    '%include "{}"',
    'incbin "link"',
    '%define F "{}"\nincbin F',
    '%define F "{}"\n%include F',
    '%macro m 1\n%include %1\n%endmacro\nm "{}"',
    'inc%+bin "{}"',
    '%macro m 1.nolist\ninc%+bin %1\n%endmacro\nm "{}"',
    '%define L list\n[L -]\ninc%+bin "{}"',
    '%define L list options -ef\n%pragma L\ninc%+bin "{}"',
    '%macro m 2\n%1 %2\n%endmacro\nm %include, "{}"',
    '%xdefine T %inc %+ lude\n%[T] "{}"',
    '%define E\n%xdefine P % E\n%xdefine T P %+ include\n%[T] "{}"',
    '%macro m 1\n%deftok %1 "x"\n%endmacro\nm T "%include"\n%[T] "{}"',
    'nop\x1a%include "{}"',
    '%deftok T "%include"\n%[T] "{}"',
    '%inc\\\nlude "{}"',
    'nop ; \\\n\n%\\\ninclude "{}"',
]
OTHER_WAYS = [
    ("a.s", '.text\n.incbin "{}"'),
    ("a.s", '.text\n.include "{}"'),
    ("a.s", '.text\n.macro m f\n.incbin "\\f"\n.endm\nm "{}"'),
    ("a.s", '.text\n.macro m x\n.inc\\x "{}"\n.endm\nm bin'),
    ("a.s", '.text\n.macro m x, y\n\\x\\y "{}"\n.endm\nm .i, ncbin'),
    ("a.S", '.text\n#include "{}"'),
    ("a.S", '.text\n#define JOIN(a, b) .a##b\nJOIN(inc, bin) "{}"'),
    ("a.c", '#include "{}"'),
    ("a.c", '#include "{}"\n#include "absent.h"'),
    ("a.c", '__asm__(".inc" "bin \\"{}\\"");'),
    ("a.c", '#define H #\nH include "{}"'),
    ("a.c", '#define H %:\nH include "{}"'),
    ("a.c", '#line 1 "{}"\nnot C at all'),
]


@pytest.fixture
def secret(tmp_path_factory):
    path = write(tmp_path_factory.mktemp("elsewhere") / "secret.inc", f'db "{SECRET}", {SECRET}\n')
    Path("link").symlink_to(path)
    return path


@pytest.fixture(params=["as the system is", "with no Landlock"])
def system(request, monkeypatch):
    if request.param == "with no Landlock":
        for module in (confine, workspace):
            monkeypatch.setattr(module, "can_confine", lambda: False)
    return request.param


@pytest.mark.parametrize("way", NASM_WAYS)
def test_nasm_reads_nothing_from_elsewhere(secret, system, way):
    source = write("a.asm", way.format(secret))
    assert SECRET not in refusal(source, library=True)
    secret.write_text(f'db "{SECRET}"\n')
    assert SECRET not in refusal(source, library=True)
    if system == "with no Landlock":
        allowed = build([source], BuildOptions(readable=(Path("/"),)), library=True)
        assert SECRET.encode() in allowed.read_bytes()  # So the way does work.


@pytest.mark.parametrize("name, way", OTHER_WAYS)
def test_nor_do_the_compiler_and_its_assembler(secret, system, compiler, name, way):
    assert SECRET not in refusal(write(name, way.format(secret)), library=True)


@pytest.mark.parametrize("way", NASM_WAYS[:6])
def test_a_refusal_says_what_would_allow_it(secret, way):
    assert f"--read {secret.parent}" in refusal(write("a.asm", way.format(secret)), library=True)


def test_an_object_cannot_have_the_linker_read_a_file(secret, monkeypatch):
    monkeypatch.setenv("LINKER", need("ld.lld"))
    source = write("a.s", f'.section .deplibs, "MS", @0x6fff4c04, 1\n.asciz "{secret}"')
    assert build([source], library=True).exists()


def test_a_line_directive_shows_no_text_from_elsewhere(secret, compiler):
    files = [
        write("a.asm", f"%line 0+1 {secret}\nf: ret"),
        write("b.s", f'.text\n.file 1 "{secret}"\n.loc 1 1\ng: ret'),
        write("c.asm", "h: ret"),
    ]
    assert [span.line.text for span in open_image(files, library=True).lines.spans] == ["h: ret"]


def test_a_confined_build_has_only_its_own_folder_and_what_it_is_given():
    write("reference.inc", "VALUE equ 1")
    given = write("course/given.inc", "VALUE equ 2")
    write("course/answers.inc", "VALUE equ 3")
    options = BuildOptions(confined=True, readable=(given,))

    def including(name):
        return write("student/a.asm", f'%include "{name}"\n' + EXITS.format("VALUE"))

    assert b"\xbf\x02\0\0\0" in build([including("given.inc")], options).read_bytes()
    for name in ("../reference.inc", "answers.inc"):
        assert refusal(including(name), options=options).endswith(f"may not read {name}")


HIDDEN_INCBIN = '%define L list\n[L -]\ninc%+bin "{}"'


def test_a_hidden_read_cannot_reach_the_shared_folders_of_the_system():
    """A grader's own files often lie in /usr/src or /usr/share."""
    paths = Path("/usr/share").glob("*/*")
    files = (
        path for path in paths if path.is_file() and path.resolve() == path and path.stat().st_size
    )
    assert refusal(write("a.asm", HIDDEN_INCBIN.format(next(files))), library=True)


def test_a_strangers_source_may_hide_no_read_even_with_landlock():
    source = write("a.asm", HIDDEN_INCBIN.format(tools.find_assembler()))
    options = BuildOptions(confined=True)
    assert "not allowed here" in refusal(source, options=options, library=True)


def test_ordinary_macros_work_with_no_landlock(system):
    text = """
        %macro named 2
            %deftok %%name %2
            %deftok %1 %2
            %%name: db 7 % DIVISOR, -7 %% DIVISOR, "100%" ; %include
        %endmacro
        DIVISOR equ 4
        %ideftok Size "byte"
        named alias, "label"
        section .text
        f: movzx eax, SIZE [alias]
        ret
    """
    program = harness.load(write("a.asm", "section .data" + text))
    assert program["label"] == b"\x03\xfd100%" and program.call("f").eax == 3
    assert program.image.lines.at(program.image.symbols["f"].address).number == 11
    gnu = b".macro op a, b\n\\a\\b %xmm0\np\\a\\()w %xmm0\n.endm\n.size f, .-f\ninc %eax"
    assert disguises.in_gnu([gnu]) is None


def test_a_source_of_our_own_is_the_same_with_no_landlock(system):
    options = BuildOptions(include=(ROOT / "asm/include", ROOT / "asm"))
    image = open_image(ROOT / "asm/lib/strings.asm", options, library=True)
    with open(ROOT / "build/asm/lib/strings.o", "rb") as file:
        size = ELFFile(file).get_section_by_name(".text")["sh_size"]
    assert next(section.size for section in image.sections if section.name == ".text") == size


def test_a_source_does_not_see_the_environment(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    source = write("a.asm", EXITS.format(0) + "%defstr T %!TOKEN\ndb T")
    assert SECRET.encode() not in build([source]).read_bytes()


def test_a_build_without_end_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "MIN_SECONDS", 0)
    with pytest.raises(LimitReached, match=r"assembling .*a\.asm was stopped after 0\.1 s"):
        build([write("a.asm", ENDLESS)], BuildOptions(timeout=0.1))


def test_a_build_has_only_so_much_memory(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MEMORY", 32 << 20)
    with pytest.raises(LimitReached, match="more than 32 MiB of memory"):
        build([write("a.asm", EXITS.format(0) + "%rep 900\ntimes 1000 resb 1000\n%endrep")])


def test_messages_without_end_are_cut_off(folder):
    flood = [sys.executable, "-c", "while True: print('x' * 999)"]
    with (
        closing(limits.ToolRunner(folder)) as tools,
        pytest.raises(BuildError, match="without end"),
    ):
        tools.run(flood, os.environ, "it")
    assert len(refusal(write("a.asm", "%rep 5000\nmov rax, bl\n%endrep")).splitlines()) < 500


@pytest.mark.skipif(sys.platform == "win32", reason="uses a FIFO")
def test_no_tool_outlives_a_harness_that_is_killed(folder):
    os.mkfifo("alive")
    script = '#!/bin/sh\n[ "$1" = -v ] && exec echo NASM version 2\n'
    write("bin/nasm", script + f"exec 3>{folder}/alive\nsleep 100 &\nwait\n").chmod(0o755)
    environment = ENVIRONMENT | {"NASM": str(folder / "bin/nasm")}
    command = [*COMMAND, "run", write("a.asm", "nop")]
    with subprocess.Popen(command, env=environment) as process, open("alive", "rb") as alive:
        process.send_signal(signal.SIGKILL)
        began = time.monotonic()
        assert alive.read() == b""  # This returns when the tool and its child have both gone.
        assert time.monotonic() - began < 90
