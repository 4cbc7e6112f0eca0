"""Copies of the project, and of the machine's programs, for the tests that install it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT

# A short run that ends on a view of the level, and a word that is then on the screen.
PLAY = [
    "-m",
    "harness",
    "run",
    "--size",
    "80x24",
    "--keys",
    "enter w*30 d*9 space",
    "--frames",
    "60",
]
PLAYING = "KILLS"


def run(*command, succeeds=True, **options):
    """All that a command prints. Nothing of the make or the pytest that runs us is passed on."""
    outer = ("MAKE", "MFLAGS", "PYTEST", "PYTHONPATH", "NASM", "LINKER")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(outer)}
    result = subprocess.run(
        [str(word) for word in command],
        env=environment | options.pop("env", {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=600,
        **options,
    )
    assert (result.returncode == 0) == succeeds, result.stdout
    return result.stdout


def fresh_checkout(folder):
    """The sources, with nothing built."""
    built = shutil.ignore_patterns("games", "__pycache__")
    for name in ("asm", "harness", "mk"):
        shutil.copytree(ROOT / name, folder / name, ignore=built)
    for name in ["Makefile", "pyproject.toml", "LICENSE", ".gitignore", *ROOT.glob("*.md")]:
        shutil.copy(ROOT / name, folder)
    return folder


def make_package(target, source, folder, **options):
    """Build the `wheel` or the `sdist`, and return its path."""
    run(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        target,
        "-d",
        folder,
        cwd=source,
        **options,
    )
    return next(folder.iterdir())


def path_without(folder, *patterns):
    """A PATH with all of the system's programs, but for those that match."""
    folder.mkdir()
    programs = {path.name: path for top in ("/bin", "/usr/bin") for path in Path(top).iterdir()}
    for name, path in programs.items():
        if not any(map(path.match, patterns)):
            (folder / name).symlink_to(path)
    return {"PATH": str(folder)}
