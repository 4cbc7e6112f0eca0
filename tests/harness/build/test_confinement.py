"""No content of a file outside the sandbox reaches a program or a message, and tools have limits."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness.build import confine, disguises, limits, workshop
from harness.build.build import build
from harness.build.options import BuildOptions
from harness.errors import BuildError, LimitReached
from harness.programs import open_image
from tests.support import ROOT
from tests.support.building import EXITS, refusal, write
from tests.support.programs import COMMAND, ENVIRONMENT

pytestmark = pytest.mark.usefixtures("folder")

SECRET = "hunter2"
ENDLESS = EXITS.format(0) + "%rep 1000000\n%rep 1000000\n%endrep\n%endrep\n"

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
    '%macro m 1\n%inc%1 "{}"\n%endmacro\nm lude',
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
        for module in (confine, workshop):
            monkeypatch.setattr(module, "can_confine", lambda: False)


@pytest.mark.parametrize("way", NASM_WAYS)
def test_nasm_reads_nothing_from_elsewhere(secret, system, way):
    source = write("a.asm", f"{SECRET[::-1]}: nop\n" + way.format(secret))
    assert SECRET not in refusal(source, library=True)
    secret.write_text(f'db "{SECRET}"\n')
    assert SECRET not in refusal(source, library=True)
    allowed = build([source], BuildOptions(readable=(Path("/"),)), library=True)
    assert SECRET.encode() in allowed.read_bytes()  # So the way does work.


@pytest.mark.parametrize("name, way", OTHER_WAYS)
def test_nor_do_the_compiler_and_its_assembler(secret, system, compiler, name, way):
    assert SECRET not in refusal(write(name, way.format(secret)), library=True)


@pytest.mark.parametrize("way", NASM_WAYS[:6])
def test_a_refusal_says_what_would_allow_it(secret, way):
    assert f"--read {secret.parent}" in refusal(write("a.asm", way.format(secret)), library=True)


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


def test_ordinary_macros_are_not_taken_for_disguises():
    for path in (*ROOT.glob("asm/**/*.asm"), *ROOT.glob("asm/**/*.inc")):
        assert disguises.in_nasm(path.read_bytes()) is None, path
    nasm = b'%macro op 2\n%1 m%2, [x + %2 % 4]\n%%a: v%1 %+ w %[i]\ndb "100%", 0 ; %include\n'
    assert disguises.in_nasm(nasm) is None
    gnu = b".macro op a, b\n\\a\\b %xmm0, %xmm1\np\\a\\()w %xmm0, %xmm1\n.endm\n.size f, .-f\ninc %eax"
    assert disguises.in_gnu([gnu]) is None


def test_a_source_does_not_see_the_environment(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    source = write("a.asm", EXITS.format(0) + "%defstr T %!TOKEN\ndb T")
    assert SECRET.encode() not in build([source]).read_bytes()


def test_a_build_without_end_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "LEAST_SECONDS", 0)
    with pytest.raises(LimitReached, match=r"assembling .*a\.asm was stopped after 0\.1 s"):
        build([write("a.asm", ENDLESS)], BuildOptions(timeout=0.1))


def test_a_build_has_only_so_much_memory(monkeypatch):
    monkeypatch.setattr(limits, "MOST_MEMORY", 32 << 20)
    with pytest.raises(LimitReached, match="more than 32 MiB of memory"):
        build([write("a.asm", EXITS.format(0) + "%rep 900\ntimes 1000 resb 1000\n%endrep")])


def test_messages_without_end_are_cut_off():
    with pytest.raises(BuildError) as caught:
        build([write("a.asm", "%rep 1000000\n%rep 1000000\n%error no\n%endrep\n%endrep\n")])
    assert len(str(caught.value)) < 50_000


@pytest.mark.skipif(sys.platform == "win32", reason="uses a FIFO")
def test_no_tool_outlives_a_harness_that_is_killed(folder):
    os.mkfifo("alive")
    script = '#!/bin/sh\n[ "$1" = -v ] && exec echo NASM version 2\n'
    write("bin/nasm", script + f"exec 3>{folder}/alive\nsleep 100 &\nwait\n").chmod(0o755)
    environment = ENVIRONMENT | {"NASM": str(folder / "bin/nasm")}
    command = [*COMMAND, "run", write("a.asm", "nop")]
    with subprocess.Popen(command, env=environment) as harness, open("alive", "rb") as alive:
        harness.send_signal(signal.SIGKILL)
        began = time.monotonic()
        assert alive.read() == b""  # This returns when the tool and its child have both gone.
        assert time.monotonic() - began < 90
