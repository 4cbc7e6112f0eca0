"""The C compiler and the C library: the system's, or those in the `ziglang` package."""

from __future__ import annotations

import os
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.build import tools
from harness.build.objects import ARCHIVE_MAGIC, archive_index
from harness.errors import BuildError

_OBJECTS = "OBJECTS.o"  # stands for the user's, in the link line that the compiler prints


class Libc(NamedTuple):
    """What a link with the C library adds."""

    start: Path  # crt1.o, which defines `_start` and calls `main`
    before: list[str]  # the linker's arguments before the user's objects
    after: list[str]
    files: list[Path]  # the archives among those


class Toolchain(ABC):
    #: The command that compiles C and assembles GNU syntax, and whether that is Clang.
    compiler: list[str]
    is_clang: bool

    @abstractmethod
    def linker(self) -> list[str]: ...

    @property
    @abstractmethod
    def libc(self) -> Libc: ...

    @property
    @abstractmethod
    def header_folders(self) -> list[Path]:
        """Where the system's headers are, which any source may include."""

    def defined_by_libc(self, names: Collection[str]) -> set[str]:
        return self.libc_names().intersection(names)

    def libc_names(self) -> set[str]:
        return {name for path in self.libc.files for name in _names_in(path)}


def _names_in(path: Path) -> set[str]:
    """What an archive defines. glibc's libm.a is a linker script that names other archives."""
    with path.open("rb") as file:
        if file.read(len(ARCHIVE_MAGIC)) == ARCHIVE_MAGIC:
            return archive_index(file) if file.peek() else set()
        others = re.findall(rb"(?<=[\s(])/\S+\.a\b", file.read())
    return {name for other in others for name in _names_in(Path(os.fsdecode(other)))}


class SystemToolchain(Toolchain):
    def __init__(self, program: str, about: str) -> None:
        self.compiler = [program]
        self.is_clang = "clang version" in about

    def linker(self) -> list[str]:
        return tools.find_linker()

    @cached_property
    def header_folders(self) -> list[Path]:
        printed = tools.run([*self.compiler, "-E", "-v", "-x", "c", os.devnull])[1]
        listed = printed.partition("<...> search starts here:")[2].partition("End of search")[0]
        return [Path(line.strip()).resolve() for line in listed.strip().splitlines()]

    @cached_property
    def libc(self) -> Libc:
        """Taken from the link line that the compiler would run."""
        printed = tools.run([*self.compiler, "-###", "-static", f"-Wl,{_OBJECTS}", "-lm"])[1]
        line = next((line for line in printed.splitlines() if "crt1.o" in line), "")
        words = shlex.split(line)
        objects = [word for word in words if word.endswith(".o")]
        folders = [Path(word[2:]) for word in words if word.startswith("-L")]
        files = list(_archives([word[2:] for word in words if word.startswith("-l")], folders))
        if _OBJECTS not in objects[1:] or not any(file.name == "libc.a" for file in files):
            raise BuildError(
                f"{self.compiler[0]} has no static C library (libc.a). "
                f"Install it with: {tools.install_command('compiler')}\n{tools.ZIG_ADVICE}"
            )
        middle = objects.index(_OBJECTS)
        group = ["--start-group", *map(str, files), "--end-group"]
        return Libc(Path(objects[0]), objects[1:middle], group + objects[middle + 1 :], files)


def _archives(names: list[str], folders: list[Path]) -> Iterator[Path]:
    for name in dict.fromkeys(names):
        found = (folder / f"lib{name}.a" for folder in folders)
        if path := next(filter(os.path.isfile, found), None):
            yield path


def no_toolchain(need: str) -> BuildError:
    """`need` says what it is wanted for, as in "a.c needs a C compiler"."""
    advice = f"Install one with: {tools.install_command('compiler')}\n{tools.ZIG_ADVICE}"
    if not tools.is_native():
        advice = f"Install one with: {tools.ZIG_INSTALL}"
    return BuildError(f"{need}, and none was found. {advice}")
