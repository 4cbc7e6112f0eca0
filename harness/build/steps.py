"""The steps of one build: translate each file, link, and record the facts in the program."""

from __future__ import annotations

import contextlib
import functools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.binary import ASSEMBLY_SUFFIXES
from harness.build import cache
from harness.build.annotate import annotated
from harness.build.choice import find_toolchain
from harness.build.gnu import Gnu, is_gnu_syntax
from harness.build.limits import ToolRunner
from harness.build.link import ENTRY, MAIN, link
from harness.build.nasm import Nasm
from harness.build.objects import ObjectFile, archive_members, needed_members
from harness.build.options import BuildOptions
from harness.build.toolchain import Toolchain, no_toolchain
from harness.build.workspace import Workspace


class BuildResult(NamedTuple):
    """A new program, and all that the cache keeps with it."""

    inputs: cache.Inputs | None  # None if they cannot all be known
    name: str
    program: bytes
    warnings: str


def build_afresh(files: Sequence[Path], options: BuildOptions, library: bool) -> BuildResult:
    """Build without the cache."""
    with (
        tempfile.TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True) as scratch,
        contextlib.closing(ToolRunner(Path(scratch), options.timeout)) as tools,
    ):
        workspace = Workspace(Path(scratch), options, tools)
        toolchain = functools.cache(find_toolchain)
        objects = _object_files(workspace, files, toolchain, library)
        linked = link(workspace, objects, toolchain, library=library)
        program = annotated(
            linked.program,
            linked.link_map,
            linked.objects,
            sources=workspace.texts,
            readable=options.readable,
            imports=linked.imports,
        )
    inputs = workspace.inputs if workspace.inputs_are_known else None
    return BuildResult(inputs, files[0].stem, program, "\n".join(workspace.warnings))


def _object_files(
    workspace: Workspace,
    files: Sequence[Path],
    toolchain: Callable[[], Toolchain | None],
    library: bool,
) -> list[ObjectFile]:
    """An object file for each source, and the members of archives that are needed."""
    nasm = Nasm(workspace)

    def gnu(why_needed: str) -> Gnu:
        if found := toolchain():
            return Gnu(workspace, found)
        raise no_toolchain(why_needed)

    objects: list[ObjectFile] = []
    members: list[ObjectFile] = []
    for file in files:
        suffix = file.suffix.lower()
        if suffix == ".a":
            members += archive_members(file, workspace.read(file))
        elif suffix == ".c":
            objects.append(gnu(f"{file} is a C file").compile(file))
        elif suffix not in ASSEMBLY_SUFFIXES:
            objects.append(ObjectFile(file, workspace.read(file)))
        elif is_gnu_syntax(workspace.read_text(file)):
            objects.append(gnu(f"{file} needs the GNU assembler").assemble(file))
        else:
            objects.append(nasm.assemble(file))
    has_entry = any(name in obj.exported for obj in objects for name in (ENTRY, MAIN))
    if library:  # Any of its routines may be called.
        wanted = [name for member in members for name in member.exported]
    else:
        wanted = [] if has_entry else [ENTRY, MAIN]
    return objects + needed_members(objects, members, wanted)
