"""The options of a build, and how the command line and Python give them."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from harness.errors import UsageError

if TYPE_CHECKING:
    import argparse
    from pathlib import Path
else:  # Every run imports this module, and a plain one does without pathlib.
    Path = os.PathLike

Name = str | os.PathLike[str]
Defines = str | Sequence[str] | Mapping[str, object]

_DEFINE = r"[A-Za-z_][\w.]*(=[^\0\r\n]*)?"


class BuildOptions(NamedTuple):
    """All that a user can choose about a build."""

    include: tuple[Path, ...] = ()  # folders that are searched for includes
    defines: tuple[str, ...] = ()  # NAME or NAME=VALUE
    cflags: tuple[str, ...] = ()  # for C files
    sysroot: Path | None = None  # holds the libraries of a dynamically linked executable
    #: More folders, or single files, that a source may include.
    readable: tuple[Path, ...] = ()
    #: For a stranger's sources. They may include only from `include`, `readable` and their own
    #: folders, and not from the current one. Macros that could hide an include are refused.
    confined: bool = False
    #: The seconds that the tools may take together, or None for the default.
    timeout: float | None = None
    #: For a program with no C library: one of `tools.linkers()`, in place of the first that works.
    linker: str | None = None


NO_OPTIONS = BuildOptions()


def build_options(
    include: Name | Sequence[Name] = (),
    defines: Defines = (),
    cflags: str | Sequence[str] = (),
    sysroot: Name | None = None,
    timeout: float | None = None,
) -> BuildOptions:
    """Check what a user gave. One value may stand for a list, and `defines` may be a dict."""
    folders = [include] if isinstance(include, str | os.PathLike) else include
    return BuildOptions(
        include=tuple(_folder(folder, "includes") for folder in folders),
        defines=_defines(defines),
        cflags=tuple(_words(cflags) if isinstance(cflags, str) else map(os.fspath, cflags)),
        sysroot=None if sysroot is None else _folder(sysroot, "libraries"),
        timeout=timeout,
    )


def _folder(name: Name, contents: str) -> Path:
    import pathlib

    if not isinstance(name, str | os.PathLike) or not os.path.isdir(name):
        raise UsageError(f"cannot look for {contents} in {name}: it is not a folder")
    return pathlib.Path(name)


def _define(name: str, value: object) -> str:
    if value is None:
        return name
    return f"{name}={int(value) if isinstance(value, bool) else value}"


def _defines(defines: Defines) -> tuple[str, ...]:
    if isinstance(defines, Mapping):
        defines = [_define(name, value) for name, value in defines.items()]
    listed = (defines,) if isinstance(defines, str) else tuple(defines)
    for define in listed:
        if not isinstance(define, str) or not re.fullmatch(_DEFINE, define):
            raise UsageError(f"cannot define {define!r}: give NAME or NAME=VALUE")
    return listed


def _words(flags: str) -> list[str]:
    """Split as a shell would, but keep the backslashes of a Windows path."""
    if not flags:
        return []
    import shlex

    try:
        return shlex.split(flags.replace("\\", "\\\\") if os.name == "nt" else flags)
    except ValueError as error:
        raise UsageError(f"cannot read the C flags {flags!r}: {str(error).lower()}") from None


def default_build_arguments() -> dict[str, object]:
    """The value that each option of `add_build_arguments` has when it is not given."""
    return {"include": [], "defines": [], "cflags": [], "sysroot": None}


def add_build_arguments(parser: "argparse.ArgumentParser") -> None:
    parser.set_defaults(**default_build_arguments())
    add = parser.add_argument_group("building").add_argument
    add(
        "-I",
        "--include",
        action="append",
        metavar="DIR",
        help="look for includes here too",
    )
    add(
        "-D",
        "--define",
        dest="defines",
        action="append",
        metavar="NAME[=VALUE]",
        help="define a macro in every source",
    )
    add(
        "--cflags",
        action="append",
        metavar="FLAGS",
        help='options for the C compiler, as in --cflags="-O2 -std=c11"',
    )
    add("--sysroot", metavar="DIR", help="take a dynamic executable's libraries from here")


def from_arguments(arguments: "argparse.Namespace") -> BuildOptions:
    """The options of `add_build_arguments`, and the command's `--timeout` if it has one."""
    return build_options(
        arguments.include,
        arguments.defines,
        " ".join(arguments.cflags),
        arguments.sysroot,
        getattr(arguments, "timeout", None),
    )
