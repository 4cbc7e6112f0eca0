"""Finds NASM and a linker that writes x86-64 ELF, or says how to install them."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.errors import BuildError

LINKER_NAMES = ("x86_64-linux-gnu-ld", "x86_64-elf-ld", "ld", "ld.lld")
EMULATION = "elf_x86_64"

# Where `make` unpacks the tools that it fetches, when this package is in a checkout.
FETCHED = Path(__file__).parents[2] / "build" / "tools" / "bin"

# Windows installers do not add themselves to PATH.
WINDOWS_FOLDERS = (r"%LOCALAPPDATA%\bin\NASM", r"%ProgramFiles%\NASM", r"%ProgramFiles%\LLVM\bin")
WINDOWS_ENDINGS = (".exe", ".cmd", ".bat")

# Each package manager's command, and its packages for the assembler and the linker.
PACKAGE_MANAGERS = {
    "apt-get": ("sudo apt-get install", "nasm", "lld"),
    "dnf": ("sudo dnf install", "nasm", "lld"),
    "pacman": ("sudo pacman -S", "nasm", "lld"),
    "zypper": ("sudo zypper install", "nasm", "lld"),
    "apk": ("sudo apk add", "nasm", "lld"),
    "brew": ("brew install", "nasm", "x86_64-elf-binutils"),
    "winget": ("winget install", "NASM.NASM", "LLVM.LLVM"),
    "conda": ("conda install -c conda-forge", "nasm", "lld"),
}


def which(name: str) -> str | None:
    """Unlike `shutil.which` on Windows, this never takes a program from the current folder."""
    folders, endings = [*os.get_exec_path(), str(FETCHED)], [""]
    if sys.platform == "win32":
        folders += map(os.path.expandvars, WINDOWS_FOLDERS)
        endings = endings if name.lower().endswith(WINDOWS_ENDINGS) else list(WINDOWS_ENDINGS)
    for folder in [os.getcwd()] if os.path.dirname(name) else filter(os.path.isabs, folders):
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
        _refuse_choice(variable, "a program")
    return found


def _refuse_choice(variable: str, wanted: str) -> None:
    if chosen := os.environ.get(variable):
        raise BuildError(f"the variable {variable} names {chosen}, which is not {wanted}")


def assemblers() -> list[str]:
    return candidates("NASM", ["nasm"])


def linkers() -> list[str]:
    return candidates("LINKER", LINKER_NAMES)


def fingerprint() -> list[tuple[str, int, int]]:
    """A value that changes when a tool is added, removed or upgraded. It starts no process."""
    found = [(path, os.stat(path)) for path in assemblers() + linkers()]
    return [(path, status.st_size, status.st_mtime_ns) for path, status in found]


def find_assembler() -> str:
    for path in assemblers():
        # PyPI has an unrelated program of the same name.
        if run([path, "-v"])[1].startswith("NASM version"):
            return path
    _refuse_choice("NASM", "NASM")
    raise BuildError(f"NASM is needed and was not found. Install it with: {install_command()}")


def find_linker() -> str:
    """The first linker that can do the job. Apple's, MinGW's and an Arm system's `ld` cannot."""
    for path in linkers():
        about = run([path, "-V"])[1]
        if "LLD" in about.split() or EMULATION in about.split():
            return path
    _refuse_choice("LINKER", "GNU ld or LLD for x86-64 ELF")
    raise BuildError(
        "a linker for x86-64 ELF (GNU ld or LLD) is needed and was not found. "
        f"Install one with: {install_command(linker=True)}"
    )


def install_command(*, linker: bool = False) -> str:
    """The command that installs the assembler, or a linker, on this system."""
    usual = {"darwin": "brew", "win32": "winget"}.get(sys.platform)
    manager = usual or next(filter(which, PACKAGE_MANAGERS), "conda")
    command, assembler_package, linker_package = PACKAGE_MANAGERS[manager]
    return f"{command} {linker_package if linker else assembler_package}"


def run(
    command: Sequence[str], folder: Path | None = None, environment: Mapping[str, str] = os.environ
) -> tuple[bool, str]:
    """Run a tool. Returns whether it succeeded, and all that it printed."""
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
        return False, f"{command[0]}: {error.strerror}"
    return result.returncode == 0, result.stdout.strip()
