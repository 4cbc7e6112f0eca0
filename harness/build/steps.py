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
from harness.build.limits import Tools
from harness.build.link import ENTRY, MAIN, link
from harness.build.nasm import Nasm
from harness.build.objects import Unit, archive_members, needed_members
from harness.build.options import BuildOptions
from harness.build.toolchain import Toolchain, no_toolchain
from harness.build.workshop import Workshop


class Made(NamedTuple):
    inputs: cache.Inputs | None  # None if they cannot all be known
    name: str
    program: bytes
    warnings: str


def build_afresh(files: Sequence[Path], options: BuildOptions, library: bool) -> Made:
    with (
        tempfile.TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True) as scratch,
        contextlib.closing(Tools(Path(scratch), options.timeout)) as tools,
    ):
        workshop = Workshop(Path(scratch), options, tools)
        toolchain = functools.cache(find_toolchain)
        units = _units(workshop, files, toolchain, library)
        linked = link(workshop, units, toolchain, library=library)
        program = annotated(
            linked.program,
            linked.link_map,
            linked.units,
            sources=workshop.texts,
            readable=options.readable,
            imports=linked.imports,
        )
    inputs = workshop.inputs if workshop.inputs_are_known else None
    return Made(inputs, files[0].stem, program, "\n".join(workshop.warnings))


def _units(
    workshop: Workshop,
    files: Sequence[Path],
    toolchain: Callable[[], Toolchain | None],
    library: bool,
) -> list[Unit]:
    """An object file for each source, and the members of archives that are needed."""
    nasm = Nasm(workshop)

    def gnu(need: str) -> Gnu:
        if found := toolchain():
            return Gnu(workshop, found)
        raise no_toolchain(need)

    units: list[Unit] = []
    members: list[Unit] = []
    for file in files:
        suffix = file.suffix.lower()
        if suffix == ".a":
            members += archive_members(file, workshop.read(file))
        elif suffix == ".c":
            units.append(gnu(f"{file} needs a C compiler").compile(file))
        elif suffix not in ASSEMBLY_SUFFIXES:
            units.append(Unit(file, workshop.read(file)))
        elif is_gnu_syntax(workshop.read_text(file)):
            need = f"{file} is for the GNU assembler, which comes with a C compiler"
            units.append(gnu(need).assemble(file))
        else:
            units.append(nasm.assemble(file))
    has_entry = any(name in unit.exported for unit in units for name in (ENTRY, MAIN))
    wanted = [] if has_entry else [ENTRY, MAIN]
    if library:  # Any of its routines may be called.
        wanted = [name for member in members for name in member.exported]
    return units + needed_members(units, members, wanted)
