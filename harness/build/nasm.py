"""Runs NASM on clean copies of a user's files, and takes notes from its listing.

The copies see to it that NASM includes nothing that we have not read first. The files that `incbin`
took are checked afterwards, in the listing.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from harness.binary.editing import ElfFile
from harness.binary.text import printable
from harness.build import advice, listing, tools
from harness.build.limits import Result
from harness.build.listing import Row
from harness.build.nasm_copies import Copies
from harness.build.nasm_notes import notes_of
from harness.build.objects import SHF_ALLOC, SHT_NOBITS, Unit
from harness.build.workshop import Workshop
from harness.errors import BuildError

# NASM 3 warns of a plain `[name]`, which is fine here.
OPTIONS = ("-f", "elf64", "-w-implicit-abs-deprecated", "-g", "-F", "dwarf")
MOST_NAMES_FROM_MACROS = 200

_TOOK_FILE = re.compile(r"""(?:[^"'`]*(?<![\w.$@?]))incbin\b\s*(?:(["'`])(.*?)\1)?""", re.I)
_CANNOT_OPEN = re.compile(r"`incbin': unable to open file `(.*)'")
_IN_OWN_MACRO = re.compile(r"\n.*\D: \.\.\. from macro .*")  # one of NASM's, which has no line
_TURNS_OFF_LISTING = re.compile(r"\[\s*list\s*-", re.IGNORECASE)
_MODE = re.compile(r"\[\s*bits\s+(\d+)", re.IGNORECASE)
#: The first line of each assembly. It is a hidden macro, so a full listing begins with its row.
_PROLOGUE, _FIRST_ROW = b"bits 64\n", "[bits 64]"


class _Made(NamedTuple):
    data: bytes  # the object file
    listing: bytes


class Nasm:
    def __init__(self, workshop: Workshop) -> None:
        self._workshop = workshop
        self._copies = Copies(workshop)

    @cached_property
    def _program(self) -> str:
        return tools.find_assembler()

    def assemble(self, source: Path) -> Unit:
        workshop = self._workshop
        copy = workshop.folder / self._copies.name_of(source, source.parent)
        name = workshop.write(source.name, _PROLOGUE + copy.read_bytes())
        succeeded, messages = self._run_until_complete(source, name)
        for unopened in _CANNOT_OPEN.findall(messages):  # The system may have refused it.
            workshop.find(source, unopened, [source.parent])
        messages = advice.explained(_IN_OWN_MACRO.sub("", messages), workshop.texts)
        if not succeeded:
            raise BuildError(messages or "NASM failed without a message")
        workshop.warnings += messages.splitlines()
        made = self._made(name)
        listed = self._listed_in_full(source, name, made) if self._has_nolist else made
        rows = list(listing.read_listing(listed.listing, str(source), lambda _: ""))
        is_whole = bool(rows) and rows[0].text == _FIRST_ROW
        if not is_whole or any(_TURNS_OFF_LISTING.match(row.text) for row in rows):
            is_whole, rows = False, []
        self._check_binaries(source, rows)
        is_checked = is_whole and _contents(made.data) == _contents(listed.data)
        if not is_checked and b"<bin " in made.listing:
            workshop.refuse_unless_guarded(source, "hides an `incbin` from NASM's listing")
        _refuse_other_modes(rows[1:])
        return Unit(source, made.data, notes_of(made.data, rows))

    @property
    def _has_nolist(self) -> bool:
        return any(b".nolist" in text.lower() for text in self._workshop.texts.values())

    def _listed_in_full(self, source: Path, name: str, made: _Made) -> _Made:
        """Assemble once more, for a listing that shows the macros marked `.nolist` too.

        That run cannot make the program, as it changes what `__LINE__` and DWARF say in those
        macros. Its listing is of use only if it has the same layout.
        """
        if self._run(source, name, listing.OPTIONS).succeeded:
            again = self._made(name)
            if [*map(len, _contents(again.data))] == [*map(len, _contents(made.data))]:
                return again
        return _Made(made.data, b"")

    def _made(self, name: str) -> _Made:
        text = (self._workshop.folder / f"{name}.lst").read_bytes()
        return _Made(self._workshop.object_made(f"{name}.o"), text)

    def _run(self, source: Path, name: str, listing_options: str) -> Result:
        workshop = self._workshop
        command = [self._program, *OPTIONS, listing_options, "-l", f"{name}.lst"]
        command += [f"-I{folder}{os.sep}" for folder in (source.parent, *workshop.searched)]
        command += [f"-D{define}" for define in workshop.options.defines]
        return workshop.run_confined([*command, "-o", f"{name}.o", name], f"assembling {source}")

    def _run_until_complete(self, source: Path, name: str) -> Result:
        for _ in range(MOST_NAMES_FROM_MACROS):
            result = self._run(source, name, "-Le" if self._has_nolist else listing.OPTIONS)
            if result.succeeded or not self._copies.add_wanted(result.messages):
                return result
        raise BuildError(f"{source} includes over {MOST_NAMES_FROM_MACROS} files named by macros")

    def _check_binaries(self, source: Path, rows: Sequence[Row]) -> None:
        """Each `incbin` must have taken a file that may be read. The cache then watches it."""
        workshop = self._workshop
        for row in rows:
            if "incbin" in row.text.lower() and (took := _TOOK_FILE.match(row.text)):
                name = took[2] or ""
                if workshop.is_own(name):
                    continue
                folders = [workshop.folder, source.parent, *workshop.searched]  # in NASM's order
                tried = (folder / name for folder in folders)
                path = next(filter(os.path.isfile, tried), None)
                if path is None or (took[1] == "`" and "\\" in name):
                    if row.offset is not None:
                        raise BuildError(printable(f"{source}: cannot tell what `{row.text}` read"))
                elif not workshop.may_read(path):
                    raise workshop.refusal(source, path, name)
                else:
                    workshop.find(source, name, [source.parent])


def _refuse_other_modes(rows: Sequence[Row]) -> None:
    modes = [(row, mode[1]) for row in rows if (mode := _MODE.match(row.text))]
    if modes and all(bits != "64" for _, bits in modes):
        (file, line), bits = modes[0][0].place, modes[0][1]
        raise advice.other_mode(f"{file}:{line}", f"bits {bits}", bits)


def _contents(data: bytes) -> list[bytes | range]:
    """What each loaded section of an object file holds. A range stands for so many zeros."""
    file = ElfFile(data)
    loaded = [(i, s) for i, s in enumerate(file.sections) if s.flags & SHF_ALLOC]
    return [range(s.size) if s.kind == SHT_NOBITS else file.contents(i) for i, s in loaded]
