"""Copies of the project, and of the machine's programs, for the tests that install it."""

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from harness.build import tools
from harness.build.zig import ZigToolchain
from tests.support import ROOT, textbook

# A short run that ends on a view of the level, and a word that is then on the screen.
PLAY = ["-m", "harness", "run", "--size", "80x24"]
PLAY += ["--keys", "enter w*30 d*9 space", "--frames", "60"]
PLAYING = "KILLS"


def run(*command, succeeds=True, **options):
    """All that a command prints. Nothing of the make or the pytest that runs us is passed on."""
    outer = ("MAKE", "MFLAGS", "PYTEST", "PYTHONPATH", "NASM", "LINKER", "HARNESS_CC")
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
    command = [sys.executable, "-m", "hatchling", "build", "-t", target, "-d", folder]
    run(*command, cwd=source, **options)
    return next(folder.iterdir())


def path_without(folder, *patterns):
    """A PATH with all of the system's programs, but for those that match."""
    folder.mkdir()
    programs = {path.name: path for top in ("/bin", "/usr/bin") for path in Path(top).iterdir()}
    for name, path in programs.items():
        if not any(map(path.match, patterns)):
            (folder / name).symlink_to(path)
    return {"PATH": str(folder)}


#: Prints the status and output of some textbook programs, in one process, since starting is slow.
RUN_TEXTBOOK = """
import json, sys, harness
for files, arguments in json.loads(sys.argv[1]):
    done = harness.run(files, arguments, strict=True)
    print(done.status, done.stdout)
"""


#: For `textbook_command`. Between them, the first two have NASM, GNU syntax, C, libc and AVX.
EXAMPLES = [
    pytest.param(("mixed", "avx_count"), id="two"),
    pytest.param(textbook.ONE_OF_EACH_KIND, id="each kind", marks=pytest.mark.exhaustive),
]


def textbook_command(folder, names):
    """Python's arguments to run these textbook programs. It must start in `folder`."""
    shutil.copytree(textbook.FOLDER, folder, dirs_exist_ok=True)
    (folder / "run.py").write_text(RUN_TEXTBOOK)
    listed = [
        ([file.relative_to(textbook.FOLDER).as_posix() for file in files], arguments)
        for files, arguments, _ in map(textbook.example, names)
    ]
    return ["run.py", json.dumps(listed)]


def textbook_here(folder, names):
    """What they print on this host, with its own compiler."""
    command = textbook_command(folder, names)
    return run(sys.executable, *command, cwd=folder, env={"PYTHONPATH": str(ROOT)})


def cache_with_musl(folder):
    """A cache in which zig's musl is built already. Returns the variables that choose it.

    Building it would take far too long on the emulated Arm, and `zig cc` does not work under Wine.
    """
    musl = ZigToolchain(tools.zig()).libc.start.parent
    shutil.copytree(musl, folder / "harness-musl" / musl.name)
    return {"HARNESS_CACHE": str(folder)}


def shared_wheel(tmp_path_factory):
    """The wheel of this checkout, built once for all of a test run's workers."""
    import fcntl

    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    with open(folder / "wheel.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        built = next(folder.glob("wheel/*.whl"), None)
        return built or make_package("wheel", ROOT, folder / "wheel")


def install_for_host(wheel, site, markers, pip_options, extras=()):
    """Install the wheel and what it requires on another kind of host. Returns their names.

    pip goes by the environment markers of the host that it runs on, so we choose by `markers`.
    """
    options = ["--only-binary", ":all:", *pip_options]
    install = [sys.executable, "-m", "pip", "install", *options, "--no-compile", "--target", site]
    run(*install, "--no-deps", wheel)
    (package,) = importlib.metadata.distributions(path=[str(site)])
    listed = [Requirement(line) for line in package.requires]
    host = markers | {"extra": ""}
    wanted = {each.name: each for each in listed if not each.marker or each.marker.evaluate(host)}
    plain = [f"{name}{each.specifier}" for name, each in wanted.items() if name != "ziglang"]
    run(*install, *plain, *extras)
    if "ziglang" in wanted:
        _install_zig(site, options)
    return set(wanted)


def _install_zig(site, pip_options):
    """The 20,000 files of its `lib` are the same everywhere, so those are linked to this host's."""
    same_zig = f"ziglang=={importlib.metadata.version('ziglang')}"
    run(sys.executable, "-m", "pip", "download", *pip_options, "-d", site, same_zig)
    (wheel,) = site.glob("ziglang-*.whl")
    run("unzip", "-q", wheel, "-x", "ziglang/lib/*", "-d", site)
    wheel.unlink()
    (site / "ziglang/lib").symlink_to(Path(tools.zig()).parent / "lib")


def make_sysroot(folder, program):
    """The host's libraries for a dynamic program, as docs/running.md says to copy them."""
    folder.mkdir()
    for library in re.findall(r"/\S+", run("ldd", program)):
        shutil.copy(library, folder)
    return folder


def only_nasm(folder):
    """A PATH with no compiler and no linker."""
    folder.mkdir()
    (folder / "nasm").symlink_to(tools.find_assembler())
    return str(folder)
