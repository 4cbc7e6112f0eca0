"""The C compiler and the C library: the system's, or those in the `ziglang` package."""

from __future__ import annotations

import os
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.build import tools
from harness.build.objects import ARCHIVE_MAGIC, archive_index
from harness.build.synthetic import Code
from harness.errors import BuildError

_OBJECTS = "OBJECTS.o"  # stands for the user's, in the link line that the compiler prints


class Libc(NamedTuple):
    """What a link with the C library adds."""

    start: Path  # crt1.o, which defines `_start` and calls `main`
    before: list[str]  # the linker's arguments before the user's objects
    after: list[str]  # and after them
    files: list[Path]  # the archives among those
    #: For some of the library's routines, code that runs in their place; see the linker's --wrap.
    wrappers: Mapping[str, Code]


class Toolchain(ABC):
    """A compiler, a linker and a C library that belong together."""

    compiler: list[str]  # the command that compiles C and assembles GNU syntax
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
    """GCC or Clang as installed on x86-64 Linux, with the system's static C library."""

    def __init__(self, program: str, about: str) -> None:
        """`about` is what the compiler prints for `-v`."""
        self.compiler = [program]
        self.is_clang = "clang version" in about

    def linker(self) -> list[str]:
        return tools.find_linker()

    @cached_property
    def header_folders(self) -> list[Path]:
        printed = tools.run([*self.compiler, "-E", "-v", "-x", "c", os.devnull]).messages
        listed = printed.partition("<...> search starts here:")[2].partition("End of search")[0]
        return [Path(line.strip()).resolve() for line in listed.strip().splitlines()]

    @cached_property
    def libc(self) -> Libc:
        """Taken from the link line that the compiler would run."""
        printed = tools.run([*self.compiler, "-###", "-static", f"-Wl,{_OBJECTS}", "-lm"]).messages
        line = next((line for line in printed.splitlines() if "crt1.o" in line), "")
        words = shlex.split(line)
        objects = [word for word in words if word.endswith(".o")]
        folders = [Path(word[2:]) for word in words if word.startswith("-L")]
        files = list(_archives([word[2:] for word in words if word.startswith("-l")], folders))
        if _OBJECTS not in objects[1:] or not any(file.name == "libc.a" for file in files):
            raise BuildError(
                f"{self.compiler[0]} has no static C library (libc.a).\n"
                + tools.install_advice("compiler")
            )
        users_place = objects.index(_OBJECTS)
        start, before, after = objects[0], objects[1:users_place], objects[users_place + 1 :]
        group = ["--start-group", *map(str, files), "--end-group"]
        return Libc(Path(start), before, group + after, files, wrappers={})


def _archives(names: list[str], folders: list[Path]) -> Iterator[Path]:
    """The file that the linker would take for each `-lNAME`."""
    for name in dict.fromkeys(names):
        found = (folder / f"lib{name}.a" for folder in folders)
        if path := next(filter(os.path.isfile, found), None):
            yield path


def no_toolchain(why_needed: str) -> BuildError:
    """`why_needed` is the message's first sentence, as in "a.c is a C file"."""
    advice = tools.install_advice("compiler")
    return BuildError(f"{why_needed}. That takes a C compiler, and none was found.\n{advice}")
