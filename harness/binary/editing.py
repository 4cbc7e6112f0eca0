"""Reads and changes the section and symbol tables of any ELF file, object files included."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from harness.binary.loadable import SECTION_HEADER, SHT_SYMTAB, FileHeader
from harness.binary.tables import SHT_PROGBITS, SYMBOL, split_info

_E_SHOFF, _E_SHNUM = 0x28, 0x3C  # the offsets of these fields in the file's header
_ST_VALUE = 8  # the offset of this field in a symbol


class SectionHeader(NamedTuple):
    """An entry of the section table, as it is in the file."""

    name: int  # an offset into the table of section names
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
    """An entry of the symbol table, and where in the file it is."""

    name: str
    binding: int
    kind: int
    section: int
    value: int
    size: int
    position: int


class ElfFile:
    """A copy of a file's bytes. A damaged file raises ValueError, IndexError or struct.error."""

    def __init__(self, data: bytes) -> None:
        self._data = bytearray(data)
        header = FileHeader(data)
        table, count = header.section_headers_offset, header.section_count
        self._names_index = header.section_names_index
        if table and not count:  # The true count is then elsewhere, as it does not fit 16 bits.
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
        names = self.contents(self._names_index)
        return [_string(names, section.name) for section in self.sections]

    def symbols(self) -> Iterator[RawSymbol]:
        for index, table in enumerate(self.sections):
            if table.kind == SHT_SYMTAB:
                names, position = self.contents(table.link), table.offset
                for name, info, _, section, value, size in SYMBOL.iter_unpack(self.contents(index)):
                    binding, kind = split_info(info)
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
        struct.pack_into("<Q", self._data, symbol.position + _ST_VALUE, value)

    def add_section(self, name: str, contents: bytes) -> None:
        """Add a section that is not loaded, so that the program runs as it did."""
        self.sections.append(SectionHeader(self._add_string(self._names_index, name), SHT_PROGBITS))
        self._replace(len(self.sections) - 1, contents)

    def set_section(self, name: str, contents: bytes) -> None:
        """Replace the contents of a section that is not loaded, or add it if there is none."""
        names = self.section_names()
        if name in names:
            self._replace(names.index(name), contents)
        else:
            self.add_section(name, contents)

    def _add_string(self, index: int, text: str) -> int:
        """Add a string to a string table, and return its offset there."""
        old = self.contents(index)
        self._replace(index, old + text.encode() + b"\0")
        return len(old)

    def _replace(self, index: int, contents: bytes) -> None:
        """Give a section new contents. They go at the file's end, so that nothing else moves."""
        placed = self.sections[index]._replace(offset=len(self._data), size=len(contents))
        self.sections[index] = placed
        self._data += contents

    def to_bytes(self) -> bytes:
        """The changed file, with a new section table at its end."""
        data = self._data + bytes(-len(self._data) % 8)
        struct.pack_into("<Q", data, _E_SHOFF, len(data))
        struct.pack_into("<H", data, _E_SHNUM, len(self.sections))
        return bytes(data) + b"".join(SECTION_HEADER.pack(*each) for each in self.sections)


def _string(table: bytes, offset: int) -> str:
    return table[offset : table.index(b"\0", offset)].decode(errors="replace")
