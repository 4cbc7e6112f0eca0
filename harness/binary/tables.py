"""The rows of an image's symbol table, and the slots and stubs through which it calls a library."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from harness.binary.elf import Image, Section

SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QIIq")  # the place, the type, the symbol's index, the addend
SHT_SYMTAB, SHT_RELA, SHT_DYNSYM = 2, 4, 11
SHN_UNDEF, SHN_ABS = 0, 0xFFF1
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_FILE, STT_GNU_IFUNC = 0, 1, 2, 4, 10
R_GLOB_DAT, R_JUMP_SLOT, R_IRELATIVE = 6, 7, 37
STUB_SECTIONS = (".plt", ".plt.sec", ".plt.got", ".iplt")

#: `jmp [rip + distance]`, perhaps after `endbr64` and with a `bnd` prefix.
_STUB = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(....)", re.DOTALL)
_STUB_ALIGNMENT = 8


class Row(NamedTuple):
    name: str
    kind: int
    exported: bool  # global or weak
    section: int
    value: int
    size: int


def symbol_rows(image: Image) -> list[Row]:
    """From the full symbol table, or from the dynamic one if the file has been stripped."""
    tables = {section.kind: section for section in image.sections}
    table = tables.get(SHT_SYMTAB) or tables.get(SHT_DYNSYM)
    # Each object file repeats the constants of its includes.
    return [] if table is None else _rows(image, table, distinct=True)


def _rows(image: Image, table: Section, distinct: bool = False) -> list[Row]:
    if table.link >= len(image.sections):
        return []
    names = image.sections[table.link].offset
    entries = _entries(image, table, SYMBOL)
    return [
        Row(image.text_at(names + name).partition("@GLIBC")[0], info & 15, info >= 16, *rest)
        for name, info, _, *rest in (dict.fromkeys(entries) if distinct else entries)
    ]


def _entries(image: Image, section: Section, entry: struct.Struct) -> Iterator[tuple[int, ...]]:
    data = image.contents(section)
    return entry.iter_unpack(data[: len(data) - len(data) % entry.size])


def plainest(name: str, image: Image) -> tuple[bool, int, int]:
    """A sort key that puts `printf` before its aliases, such as `_IO_printf`."""
    imported = image.facts is not None and name in image.facts.imports
    return not imported, len(name) - len(name.lstrip("_")), len(name)


def slot_names(image: Image) -> dict[int, str]:
    """The name of the routine whose address the start-up code puts in each slot of the GOT."""
    dynamic = next((_rows(image, s) for s in image.sections if s.kind == SHT_DYNSYM), [])
    resolvers = [row for row in image.symbol_rows if row.kind == STT_GNU_IFUNC]
    resolvers.sort(key=lambda row: plainest(row.name, image), reverse=True)
    resolved = {row.value: row.name for row in resolvers}
    names = {}
    for section in image.sections:
        if section.kind == SHT_RELA and section.loaded:
            for place, kind, index, addend in _entries(image, section, RELOCATION):
                if kind in (R_GLOB_DAT, R_JUMP_SLOT) and index < len(dynamic):
                    names[image.base + place] = dynamic[index].name
                elif kind == R_IRELATIVE and addend in resolved:
                    names[image.base + place] = resolved[addend]
    return names


def stubs(image: Image) -> Iterator[tuple[str, int, int]]:
    """The name, start and end of each stub in the PLT."""
    for section in image.sections:
        if section.name in STUB_SECTIONS:
            for stub in _STUB.finditer(image.contents(section)):
                end = section.address + stub.end()
                name = image.slot_names.get(end + int.from_bytes(stub[1], "little", signed=True))
                if name and stub.start() % _STUB_ALIGNMENT == 0:
                    yield name, section.address + stub.start(), end
