"""The layout of ELF's tables of symbols and relocations. The names are those of elf(5)."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

SYMBOL = struct.Struct("<IBBHQQ")  # the name, the binding and type, 0, the section, value and size
RELOCATION = struct.Struct("<QIIq")  # the place, the type, the symbol's index, the addend
SHT_PROGBITS, SHT_STRTAB, SHT_RELA, SHT_NOBITS = 1, 3, 4, 8
SHN_UNDEF, SHN_ABS, SHN_COMMON = 0, 0xFFF1, 0xFFF2
STB_LOCAL, STB_GLOBAL = 0, 1
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_FILE, STT_GNU_IFUNC = 0, 1, 2, 4, 10
STUB_SECTIONS = (".plt", ".plt.sec", ".plt.got", ".iplt")


class SymbolRow(NamedTuple):
    """One entry of a symbol table."""

    name: str
    kind: int  # STT_FUNC and so on
    exported: bool  # global or weak
    section: int  # an index, or SHN_ABS and so on
    value: int
    size: int


def split_info(info: int) -> tuple[int, int]:
    """The binding and the type, from a symbol's `st_info`."""
    return divmod(info, 16)


def join_info(binding: int, kind: int) -> int:
    return binding * 16 + kind


def whole_entries(table: bytes, entry: struct.Struct) -> Iterator[tuple[int, ...]]:
    """Unpack a table. A damaged one may end in part of an entry, which is left out."""
    return entry.iter_unpack(table[: len(table) - len(table) % entry.size])


def symbol_rows(table: bytes, name_at: Callable[[int], str], distinct: bool) -> list[SymbolRow]:
    """`name_at` reads the string table. With `distinct`, equal entries are given only once."""
    entries: Iterable[tuple[int, ...]] = whole_entries(table, SYMBOL)
    if distinct:
        entries = dict.fromkeys(entries)
    rows = []
    for name_offset, info, _other, section, value, size in entries:
        name, _, _version = name_at(name_offset).partition("@GLIBC")
        binding, kind = split_info(info)
        rows.append(SymbolRow(name, kind, binding != STB_LOCAL, section, value, size))
    return rows
