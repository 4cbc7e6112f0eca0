"""The section and symbol tables of an ELF file, read and changed at the level of bytes."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from harness.binary.elf import HEADER, SECTION_HEADER
from harness.binary.tables import SHT_SYMTAB, SYMBOL

SHT_PROGBITS, SHT_STRTAB = 1, 3
_TABLE_OFFSET_AT, _TABLE_COUNT_AT = 0x28, 0x3C  # e_shoff and e_shnum, in the file's header


class SectionHeader(NamedTuple):
    name: int
    kind: int
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 1
    entry_size: int = 0


class RawSymbol(NamedTuple):
    name: str
    binding: int
    kind: int
    section: int
    value: int
    size: int
    position: int  # of its entry, in the file


class ElfFile:
    """A damaged file raises ValueError, IndexError or struct.error."""

    def __init__(self, data: bytes) -> None:
        self._data = bytearray(data)
        *_, table, _, _, _, _, _, count, self._names = HEADER.unpack_from(data)
        if table and not count:
            raise ValueError("it has too many sections")
        self.sections = [
            SectionHeader(*SECTION_HEADER.unpack_from(data, table + index * SECTION_HEADER.size))
            for index in range(count)
        ]

    def contents(self, index: int) -> bytes:
        section = self.sections[index]
        if section.offset + section.size > len(self._data):
            raise ValueError("a section lies beyond the file's end")
        return bytes(self._data[section.offset : section.offset + section.size])

    def section_names(self) -> list[str]:
        names = self.contents(self._names)
        return [_string(names, section.name) for section in self.sections]

    def symbols(self, table_kind: int = SHT_SYMTAB) -> Iterator[RawSymbol]:
        for index, table in enumerate(self.sections):
            if table.kind == table_kind:
                names, position = self.contents(table.link), table.offset
                for name, info, _, section, value, size in SYMBOL.iter_unpack(self.contents(index)):
                    binding, kind = divmod(info, 16)
                    text = _string(names, name)
                    yield RawSymbol(text, binding, kind, section, value, size, position)
                    position += SYMBOL.size

    def rename_symbols(self, new_names: Mapping[str, str]) -> None:
        strings = next(table.link for table in self.sections if table.kind == SHT_SYMTAB)
        for symbol in list(self.symbols()):
            if symbol.name in new_names:
                offset = self._add_string(strings, new_names[symbol.name])
                struct.pack_into("<I", self._data, symbol.position, offset)

    def set_value(self, symbol: RawSymbol, value: int) -> None:
        struct.pack_into("<Q", self._data, symbol.position + 8, value)

    def add_section(self, name: str, contents: bytes) -> None:
        """Add a section that is not loaded, so that the program runs as it did."""
        self.sections.append(SectionHeader(self._add_string(self._names, name), SHT_PROGBITS))
        self._replace(len(self.sections) - 1, contents)

    def _add_string(self, index: int, text: str) -> int:
        old = self.contents(index)
        self._replace(index, old + text.encode() + b"\0")
        return len(old)

    def _replace(self, index: int, contents: bytes) -> None:
        placed = self.sections[index]._replace(offset=len(self._data), size=len(contents))
        self.sections[index] = placed
        self._data += contents

    def to_bytes(self) -> bytes:
        data = self._data + bytes(-len(self._data) % 8)
        struct.pack_into("<Q", data, _TABLE_OFFSET_AT, len(data))
        struct.pack_into("<H", data, _TABLE_COUNT_AT, len(self.sections))
        return bytes(data) + b"".join(SECTION_HEADER.pack(*each) for each in self.sections)


def _string(table: bytes, offset: int) -> str:
    return table[offset : table.index(b"\0", offset)].decode(errors="replace")
