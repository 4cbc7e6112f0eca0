"""Runs NASM on clean copies of a user's files, and takes notes from its listing.

In the copies, each `%include` names another checked copy. The files that `incbin` read are checked
afterwards, in the listing.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.binary.editing import ElfFile
from harness.binary.loadable import SHF_ALLOC
from harness.binary.tables import SHT_NOBITS
from harness.binary.text import printable
from harness.build import advice, listing, tools
from harness.build.listing import Row
from harness.build.nasm_copies import SourceCopies
from harness.build.nasm_notes import notes_of
from harness.build.objects import ObjectFile
from harness.build.tools import Result
from harness.build.workspace import Workspace
from harness.errors import BuildError

# NASM 3 warns of a plain `[name]`, which is fine here.
OPTIONS = ("-f", "elf64", "-w-implicit-abs-deprecated", "-g", "-F", "dwarf")
MAX_NAMES_FROM_MACROS = 200
_LISTING_WITHOUT_NOLIST = "-Le"

_INCBIN = re.compile(
    r"""(?:[^"'`]*(?<![\w.$@?]))incbin\b\s*(?:(?P<quote>["'`])(?P<name>.*?)\1)?""", re.IGNORECASE
)
_CANNOT_OPEN = re.compile(r"`incbin': unable to open file `(.*)'")
#: A note that an error is in one of NASM's built-in macros, which has no line number to show.
_IN_BUILT_IN_MACRO = re.compile(r"\n.*\D: \.\.\. from macro .*")
_TURNS_OFF_LISTING = re.compile(r"\[\s*list\s*-", re.IGNORECASE)
_MODE = re.compile(r"\[\s*bits\s+(\d+)", re.IGNORECASE)
#: The first line of each assembly. `bits` is a macro marked `.nolist`, so if a listing begins with
#: its expansion, that listing shows such macros too.
_PROLOGUE, _FIRST_ROW = b"bits 64\n", "[bits 64]"


class _Output(NamedTuple):
    """What one run of NASM wrote."""

    data: bytes  # the object file
    listing: bytes


class Nasm:
    """Turns NASM sources into object files."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._copies = SourceCopies(workspace)

    @cached_property
    def _program(self) -> str:
        return tools.find_assembler()

    def assemble(self, source: Path) -> ObjectFile:
        workspace = self._workspace
        copy = workspace.folder / self._copies.name_of(source, source.parent)
        name = workspace.write(source.name, _PROLOGUE + copy.read_bytes())
        succeeded, messages = self._run_until_complete(source, name)
        for unopened in _CANNOT_OPEN.findall(messages):
            # If Landlock was the cause, this raises an error that says how to allow the file.
            workspace.find(source, unopened, [source.parent])
        messages = advice.explained(_IN_BUILT_IN_MACRO.sub("", messages), workspace.texts)
        if not succeeded:
            raise BuildError(messages or "NASM failed without a message")
        workspace.warnings += messages.splitlines()
        made = self._output(name)
        listed = self._listed_in_full(source, name, made) if self._has_nolist else made
        rows = _complete_rows(listed.listing, source)
        self._check_binaries(source, rows)
        rows_show_every_read = rows and _contents(made.data) == _contents(listed.data)
        has_incbin = b"<bin " in made.listing  # NASM's mark for the bytes of an `incbin`
        if has_incbin and not rows_show_every_read:
            workspace.refuse_hidden_reads(source, "hides an `incbin` from NASM's listing")
        _refuse_other_modes(rows[1:])
        return ObjectFile(source, made.data, notes_of(made.data, rows))

    @property
    def _has_nolist(self) -> bool:
        return any(b".nolist" in text.lower() for text in self._workspace.texts.values())

    def _listed_in_full(self, source: Path, name: str, made: _Output) -> _Output:
        """Assemble once more, for a listing that shows the macros marked `.nolist` too.

        That run cannot make the program, as it changes what `__LINE__` and DWARF say in those
        macros. Its listing is of use only if it has the same layout.
        """
        if self._run(source, name, listing.OPTIONS).succeeded:
            again = self._output(name)
            if _section_sizes(again.data) == _section_sizes(made.data):
                return again
        return _Output(made.data, listing=b"")

    def _output(self, name: str) -> _Output:
        text = (self._workspace.folder / f"{name}.lst").read_bytes()
        return _Output(self._workspace.read_object(f"{name}.o"), text)

    def _run(self, source: Path, name: str, listing_options: str) -> Result:
        workspace = self._workspace
        command = [self._program, *OPTIONS, listing_options, "-l", f"{name}.lst"]
        command += [f"-I{folder}{os.sep}" for folder in (source.parent, *workspace.include_folders)]
        command += [f"-D{define}" for define in workspace.options.defines]
        return workspace.run_confined([*command, "-o", f"{name}.o", name], f"assembling {source}")

    def _run_until_complete(self, source: Path, name: str) -> Result:
        """Run NASM again each time that it stops at an `%include` whose name a macro gives."""
        for _ in range(MAX_NAMES_FROM_MACROS):
            result = self._run(
                source, name, _LISTING_WITHOUT_NOLIST if self._has_nolist else listing.OPTIONS
            )
            if result.succeeded or not self._copies.add_requested_include(result.messages):
                return result
        raise BuildError(f"{source} includes over {MAX_NAMES_FROM_MACROS} files named by macros")

    def _check_binaries(self, source: Path, rows: Sequence[Row]) -> None:
        """Each `incbin` must have read a file that is allowed. The cache then watches it."""
        workspace = self._workspace
        for row in rows:
            incbin = _INCBIN.match(row.text) if "incbin" in row.text.lower() else None
            if incbin is None:
                continue
            name = incbin["name"] or ""
            if workspace.is_binary_copy(name):
                continue
            folders = [workspace.folder, source.parent, *workspace.include_folders]  # NASM's order
            path = next(filter(os.path.isfile, (folder / name for folder in folders)), None)
            has_escapes = incbin["quote"] == "`" and "\\" in name
            if path is None or has_escapes:
                if row.offset is not None:  # It did make bytes.
                    raise BuildError(printable(f"{source}: cannot tell what `{row.text}` read"))
            elif workspace.may_read(path):
                workspace.find(source, name, [source.parent])
            else:
                raise workspace.refusal(source, path, name)


def _complete_rows(text: bytes, source: Path) -> list[Row]:
    """The rows of a listing, or none if the source has managed to keep some lines out of it."""
    # Each copy names its own file with `%line`, so there is no need to locate includes.
    rows = list(listing.read_listing(text, str(source), locate=lambda _: ""))
    if not rows or rows[0].text != _FIRST_ROW:
        return []
    return [] if any(_TURNS_OFF_LISTING.match(row.text) for row in rows) else rows


def _refuse_other_modes(rows: Sequence[Row]) -> None:
    modes = [(row.place, mode[1]) for row in rows if (mode := _MODE.match(row.text))]
    if modes and all(bits != "64" for _, bits in modes):
        place, bits = modes[0]
        raise advice.not_64_bit(f"{place.file}:{place.line}", f"bits {bits}", bits)


def _section_sizes(data: bytes) -> list[int]:
    """The size of each loaded section of an object file."""
    return [section.size for section in ElfFile(data).sections if section.flags & SHF_ALLOC]


def _contents(data: bytes) -> list[bytes | int]:
    """The bytes of each loaded section of an object file, or for one like .bss, its size."""
    file = ElfFile(data)
    return [
        section.size if section.kind == SHT_NOBITS else file.contents(index)
        for index, section in enumerate(file.sections)
        if section.flags & SHF_ALLOC
    ]
