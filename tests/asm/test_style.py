"""The conventions of docs/assembly.md, checked in the sources."""

import re
import subprocess

import pytest

from harness.build import tools
from tests.support import ROOT

ROUTINE = re.compile(r"^((?:;.*\n)*)(?:proc|leaf) (\w+).*\n((?:.*\n)*?)endproc", re.MULTILINE)
REGISTER = re.compile(r"(?<![.\w])(?:[re]?([abcd])[xlh]|[re]?(si|di|bp)l?|(r\d+)[dwb]?)\b")


def routines():
    """The banner, the name and the body of each."""
    for path in sorted(ROOT.glob("asm/**/*.asm")):
        yield from ROUTINE.findall(path.read_text("utf-8"))


def registers_in(line):
    """Whatever their width: al, eax and rax all give "a"."""
    return {"".join(groups) for groups in REGISTER.findall(line)}


def second_names(body):
    """The lines that use a register's own name between its alias and the last use of that."""
    lines = [line.partition(";")[0].strip() for line in body.splitlines()]
    for first, line in enumerate(lines):
        if alias := re.match(r"alias +(\w+), (\w+)", line):
            use = re.compile(rf"(?<![.\w]){alias[1]}\b")
            last = max(number for number, each in enumerate(lines) if use.search(each))
            between = lines[first + 1 : last + 1]
            yield from (each for each in between if registers_in(each) & registers_in(alias[2]))


def test_every_routine_has_a_banner_that_begins_with_what_it_does():
    found = list(routines())
    assert len(found) > 500
    assert [name for banner, name, _ in found if not re.match(r"; (?!in[:,]|out:)", banner)] == []


def test_a_register_has_one_name_at_a_time():
    assert list(second_names("alias row, rbx\nmov row, 1\ninc bl\ndec row")) == ["inc bl"]
    assert [(name, line) for _, name, body in routines() for line in second_names(body)] == []


@pytest.mark.parametrize(
    ("ending", "complaint"),
    [
        ("return\nendproc never_returns", "f has a return or a tail_call"),
        ("endproc noreturn", "endproc takes after_jump, after_exit or never_returns"),
    ],
)
def test_a_wrong_word_after_endproc_is_an_error(tmp_path, ending, complaint):
    (tmp_path / "f.asm").write_text(f'%include "macros.inc"\nleaf f\n{ending}\n')
    command = [tools.which("nasm"), "-felf64", f"-I{ROOT}/asm/include/", tmp_path / "f.asm"]
    assert complaint in subprocess.run(command, capture_output=True, text=True).stderr
