"""Run a program on the host's own kernel and in the harness, and compare all that it leaves."""

import contextlib
import io
import os
import shutil
import stat
import subprocess
import sys
from typing import NamedTuple

import pytest

import harness
from harness.build.tools import is_native
from tests.support import ROOT

HARNESS = [sys.executable, "-P", "-m", "harness", "run"]
ENVIRONMENT = {"LANG": "C", "PYTHONPATH": str(ROOT), "PATH": os.environ["PATH"]}
PATIENCE = 120  # seconds, after which a run counts as hung

native_only = pytest.mark.skipif(not is_native(), reason="needs x86-64 Linux")


class Outcome(NamedTuple):
    status: int
    stdout: list[bytes]
    files: dict


def emulate(program, *arguments, options=(), **keywords):
    """`harness run`, as a process of its own."""
    command = [*HARNESS, *map(str, [program, *options, "--", *arguments])]
    usual = {"env": ENVIRONMENT, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if "input" not in keywords:
        usual["stdin"] = subprocess.DEVNULL
    return subprocess.run(command, timeout=PATIENCE, **usual | keywords)


def files_in(folder):
    """The mode and the contents of everything below a folder."""
    found = {}
    for path in folder.rglob("*"):
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        found[str(path.relative_to(folder))] = (stat.filemode(path.lstat().st_mode), content)
    return found


def compare(folder, program, *arguments, stdin=b"", files=None, in_process=False):
    """Both runs start in the same folder with the same files. Returns the native outcome.

    A run `in_process` is quicker to start, but has a virtual clock and no real pipes.
    """
    work, outcomes = folder / "work", []
    for native in (True, False):
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        for name, content in (files or {}).items():
            (work / name).parent.mkdir(exist_ok=True)
            (work / name).write_bytes(content)
            os.utime(work / name, (10**9, 10**9))
        if native:
            options = {"env": {"LANG": "C"}, "capture_output": True, "timeout": PATIENCE}
            run = subprocess.run([program, *arguments], input=stdin, cwd=work, **options)
        elif in_process:
            given = {"stdin": stdin, "env": {"LANG": "C"}, "cwd": work, "write": work}
            with contextlib.redirect_stderr(io.StringIO()) as said:
                done = harness.run(program, arguments, timeout=PATIENCE, **given)
            notes = said.getvalue().encode()
            run = subprocess.CompletedProcess([], done.status, done.stdout, done.stderr + notes)
        else:
            run = emulate(program, *arguments, options=["--write", "."], input=stdin, cwd=work)
        status = run.returncode if run.returncode >= 0 else 128 - run.returncode
        outcomes.append(Outcome(status, run.stdout.splitlines(keepends=True), files_in(work)))
    expected, actual = outcomes
    assert b"Traceback" not in run.stderr, run.stderr.decode()
    line_pairs = zip(expected.stdout, actual.stdout, strict=False)
    different = [(theirs, ours) for theirs, ours in line_pairs if theirs != ours]
    assert not different, "\n".join(f"Linux: {a!r}\n here: {b!r}" for a, b in different[:40])
    assert actual == expected, run.stderr.decode()
    is_killed = actual.status > 128
    assert is_killed or b"harness:" not in run.stderr, run.stderr.decode()
    return expected
