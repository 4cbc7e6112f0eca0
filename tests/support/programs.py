"""Small programs, written in a test, and the `harness` command to run them with."""

import os
import subprocess
import sys
import textwrap

from tests.support import ROOT

COMMAND = [sys.executable, "-m", "harness"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}
PROGRAMS = ROOT / "tests/harness/programs"
EXIT = "mov eax, 60\nxor edi, edi\nsyscall\n"


def source(folder, text, name="p.asm"):
    """Write a source file, without the indentation that it has in the test. Returns its path."""
    path = folder / name
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def marked_line(path, mark="; !"):
    """`file:line` of the line that carries the mark."""
    (number,) = (n for n, line in enumerate(path.read_text().splitlines(), 1) if mark in line)
    return f"{path.name}:{number}"


def command(*arguments, cwd=None, input=b""):
    """Run `harness`. The result's stdout and stderr are text."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=ENVIRONMENT,
        input=input,
        capture_output=True,
        timeout=120,
    )
    done.stdout, done.stderr = done.stdout.decode(errors="replace"), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done
