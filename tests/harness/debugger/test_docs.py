"""The tutorial is followed as a reader would follow it."""

import re
import shlex
import subprocess
import sys
from contextlib import ExitStack

import pytest

from harness.debugger.screen.lists import HELP
from tests.harness.debugger.test_terminal import ENV, screen
from tests.support import ROOT
from tests.support.gdb import debugged, run_gdb

TUTORIAL, MANUAL = (
    (ROOT / "docs" / name).read_text("utf-8") for name in ("tutorial.md", "debugger.md")
)
STEP = re.compile(r"^```(\w+)\n(.*?)^```|^\| (`[^|]*`) \| ([^\n]*) \|$", re.M | re.S)


def assert_shows(output, shown):
    """Each line is there, in order; `...` stands for anything."""
    lines = iter(output.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert any(re.fullmatch(pattern, each) for each in lines), f"{line!r} is not in:\n{output}"


def run_console(block, folder):
    command, *shown = block.removeprefix("$ ").splitlines()
    plugin = {"PYTEST_PLUGINS": "harness.testing.plugin", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [sys.executable, "-m", *shlex.split(command)],
        **{"cwd": folder, "env": ENV | plugin, "text": True, "timeout": 300},
        **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT},
    )
    assert_shows(done.stdout, [line for line in shown if line != "..."])


def apply_diff(block, path):
    old, new = ("".join(re.findall(rf"^{sign}(.*\n)", block, re.M)) for sign in (r"\-", r"\+"))
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.system
def test_the_tutorial(tmp_path):
    pressed = 0
    with ExitStack() as stack:
        for language, block, keys, outcome in STEP.findall(TUTORIAL):
            if language in ("nasm", "python"):
                (tmp_path / block.split()[1]).write_text(block)
            elif language == "diff":
                apply_diff(block, tmp_path / "warmest.asm")
            elif language == "console":
                run_console(block, tmp_path)
            elif language == "sh":
                terminal = stack.enter_context(screen(*block.split()[2:], cwd=tmp_path))
                terminal.expect(r"19 ▶ +call printf")
            else:
                terminal.send("".join(re.findall("`(.*?)`", keys)).replace("Enter", "\r"))
                terminal.expect(re.escape(re.findall("`(.*?)`", outcome)[-1]))
                pressed += 1
    assert pressed == 6


@pytest.mark.system
def test_the_manual():
    blocks = {language: block for language, block, _, _ in STEP.findall(MANUAL)}
    run_console(blocks["console"], ROOT)
    with debugged("examples/average.asm", cwd=ROOT) as (_, gdb):
        output = run_gdb(gdb, *re.findall(r"^\(gdb\) (.*)", blocks["gdb"], re.M))
    assert_shows(output, [line for line in blocks["gdb"].splitlines() if "(gdb)" not in line])


def test_the_manual_has_each_letter_of_the_help():
    letters = {key for keys in HELP.values() for row, _ in keys for key in row.split()}
    assert {key for key in letters if len(key) == 1} <= {*re.findall("`(.)`", MANUAL), "3"}
