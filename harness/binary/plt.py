"""The stubs (PLT) and slots (GOT) through which a program calls a library's routines.

A static program has them too, for the routines of which glibc picks a version at run time.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from harness.binary.loadable import SHT_DYNSYM, LoadableFile
from harness.binary.tables import RELOCATION, SHT_RELA, STT_GNU_IFUNC, STUB_SECTIONS, whole_entries

R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT, R_X86_64_IRELATIVE = 6, 7, 37

#: `jmp [rip + distance]`, perhaps after `endbr64` and with a `bnd` prefix.
_STUB = rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(?P<distance>....)"
_STUB_ALIGNMENT = 8


class Stub(NamedTuple):
    routine: str
    start: int
    end: int


def alias_rank(name: str, program: LoadableFile) -> tuple[bool, int, int]:
    """A sort key that puts `printf` before its aliases, such as `_IO_printf`."""
    is_named_by_user = program.facts is not None and name in program.facts.imports
    underscores = len(name) - len(name.lstrip("_"))
    return not is_named_by_user, underscores, len(name)


def slot_names(program: LoadableFile) -> dict[int, str]:
    """By each slot's address, the routine whose address the start-up code will put there."""
    dynamic_symbols = program.read_symbol_table(SHT_DYNSYM) or []
    resolvers = [row for row in program.symbol_rows if row.kind == STT_GNU_IFUNC]
    resolvers.sort(key=lambda row: alias_rank(row.name, program), reverse=True)  # The best wins.
    resolver_names = {row.value: row.name for row in resolvers}
    names = {}
    for section in program.sections:
        if section.kind != SHT_RELA or not section.loaded:
            continue
        for slot, kind, index, addend in whole_entries(program.contents(section), RELOCATION):
            if kind in (R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT) and index < len(dynamic_symbols):
                names[program.base + slot] = dynamic_symbols[index].name
            elif kind == R_X86_64_IRELATIVE and addend in resolver_names:
                names[program.base + slot] = resolver_names[addend]
    return names


def stubs(program: LoadableFile, slots: Mapping[int, str]) -> list[Stub]:
    """Each stub that jumps through one of these slots."""
    found = []
    for section in program.sections:
        if section.name not in STUB_SECTIONS:
            continue
        for match in re.finditer(_STUB, program.contents(section), re.DOTALL):
            end = section.address + match.end()
            routine = slots.get(end + int.from_bytes(match["distance"], "little", signed=True))
            if routine and match.start() % _STUB_ALIGNMENT == 0:
                found.append(Stub(routine, section.address + match.start(), end))
    return found
