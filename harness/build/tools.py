"""Finds NASM, a linker and a compiler for x86-64 Linux, or says how to install them."""

import importlib.util
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import BuildError

LINKER_NAMES = ("x86_64-linux-gnu-ld", "x86_64-elf-ld", "ld", "ld.lld")
COMPILER_NAMES = ("cc", "gcc", "clang")
EMULATION = "elf_x86_64"  # the linker's name for the output format
ZIG_INSTALL = "pip install ziglang"

# Where `make` unpacks the tools that it fetches, when this package is in a checkout.
FETCHED = Path(__file__).parents[2] / "build" / "tools" / "bin"

# Windows installers do not add themselves to PATH.
WINDOWS_FOLDERS = (r"%LOCALAPPDATA%\bin\NASM", r"%ProgramFiles%\NASM", r"%ProgramFiles%\LLVM\bin")
WINDOWS_ENDINGS = (".exe", ".cmd", ".bat")

# Each package manager's command, and its packages where those are not named as in PACKAGES.
PACKAGES = {"nasm": "nasm", "linker": "lld", "compiler": "gcc"}
PACKAGE_MANAGERS = {
    "apt-get": ("sudo apt-get install", {"compiler": "gcc libc6-dev"}),
    "dnf": ("sudo dnf install", {"compiler": "gcc glibc-static"}),
    "pacman": ("sudo pacman -S", {}),
    "zypper": ("sudo zypper install", {"compiler": "gcc glibc-devel-static"}),
    "apk": ("sudo apk add", {"compiler": "gcc musl-dev"}),
    "brew": ("brew install", {}),
    "winget": ("winget install", {"nasm": "NASM.NASM"}),
    "conda": ("conda install -c conda-forge", {}),
}


class Result(NamedTuple):
    """How a run of a tool went."""

    succeeded: bool
    messages: str  # all that it printed


def is_native() -> bool:
    """Whether this is x86-64 Linux, whose own compiler and libraries serve the guest."""
    return sys.platform == "linux" and os.uname().machine == "x86_64"


def which(name: str) -> str | None:
    """Unlike `shutil.which` on Windows, this never takes a program from the current folder."""
    folders, endings = [*os.get_exec_path(), str(FETCHED)], [""]
    if sys.platform == "win32":
        folders += map(os.path.expandvars, WINDOWS_FOLDERS)
        endings = endings if name.lower().endswith(WINDOWS_ENDINGS) else list(WINDOWS_ENDINGS)
    is_path = bool(os.path.dirname(name))
    for folder in [os.getcwd()] if is_path else filter(os.path.isabs, folders):
        for ending in endings:
            path = os.path.join(folder, name + ending)
            if os.access(path, os.X_OK) and os.path.isfile(path):
                return path
    return None


def candidates(variable: str, names: Sequence[str]) -> list[str]:
    """The program that an environment variable names, or else each of `names` that exists."""
    chosen = os.environ.get(variable)
    found = list(filter(None, map(which, [chosen] if chosen else names)))
    if not found:
        fail_if_set(variable, "a program")
    return found


def fail_if_set(variable: str, wanted: str) -> None:
    """No suitable tool was found. If the user chose one with this variable, blame that choice."""
    if chosen := os.environ.get(variable):
        raise BuildError(f"the variable {variable} names {chosen}, which is not {wanted}")


def assemblers() -> list[str]:
    return candidates("NASM", ["nasm"])


def linkers() -> list[str]:
    return candidates("LINKER", LINKER_NAMES)


def compilers() -> list[str]:
    chosen = os.environ.get("HARNESS_CC")
    if chosen == "zig" or not (chosen or is_native()):
        return []
    return candidates("HARNESS_CC", COMPILER_NAMES)


def zig() -> str | None:
    """The program in the `ziglang` package."""
    package = importlib.util.find_spec("ziglang")
    return which(os.path.join(os.path.dirname(package.origin or ""), "zig")) if package else None


def fingerprint() -> list[tuple[str, int, int]]:
    """A value that changes when a tool is added, removed or upgraded. It starts no process."""
    programs = filter(None, [*assemblers(), *linkers(), *compilers(), zig()])
    found = [(path, os.stat(path)) for path in programs]
    return [(path, status.st_size, status.st_mtime_ns) for path, status in found]


def find_assembler() -> str:
    for path in assemblers():
        # PyPI has an unrelated program of the same name.
        if run([path, "-v"]).messages.startswith("NASM version"):
            return path
    fail_if_set("NASM", "NASM")
    raise BuildError(f"NASM is needed and was not found. {install_advice('nasm')}")


def find_linker(chosen: str | None = None) -> list[str]:
    """The command of the first linker that can do the job, with zig's as the last choice.

    Apple's, MinGW's and an Arm system's `ld` cannot.
    """
    for path in [chosen] if chosen else linkers():
        about = run([path, "-V"]).messages
        if "LLD" in about.split() or EMULATION in about.split():
            return [path]
    fail_if_set("LINKER", "GNU ld or LLD for x86-64 ELF")
    if program := zig():
        return [program, "ld.lld"]
    raise BuildError(
        "a linker for x86-64 ELF (GNU ld or LLD) is needed and was not found.\n"
        + install_advice("linker")
    )


def install_advice(tool: str) -> str:
    """A sentence or two on how to install one of the tools in PACKAGES on this system."""
    zig_has_it = tool != "nasm"
    manager = {"darwin": "brew", "win32": "winget"}.get(sys.platform)
    manager = manager or next(filter(which, PACKAGE_MANAGERS), None)
    if zig_has_it and (manager is None or not is_native()):
        return f"Install one with: {ZIG_INSTALL}"
    if manager is None:
        return "Install your system's package `nasm`, or get it from https://www.nasm.us"
    command, packages = PACKAGE_MANAGERS[manager]
    advice = f"Install it with: {command} {(PACKAGES | packages)[tool]}"
    return f"{advice}\nOr, with no need for root: {ZIG_INSTALL}" if zig_has_it else advice


def run(
    command: Sequence[str], folder: Path | None = None, environment: Mapping[str, str] = os.environ
) -> Result:
    """Run a tool with no limits. It is for a trusted input; see `limits` for a user's."""
    import subprocess

    try:
        result = subprocess.run(
            command,
            cwd=folder,
            env={**environment, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        return Result(succeeded=False, messages=f"{command[0]}: {error.strerror}")
    return Result(result.returncode == 0, result.stdout.strip())
