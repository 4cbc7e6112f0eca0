"""Names for addresses, and addresses for names."""

from __future__ import annotations

import struct
from bisect import bisect_right
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from harness.errors import UnknownSymbol

if TYPE_CHECKING:
    from harness.binary.elf import Image

SYMBOL = struct.Struct("<IBBHQQ")
SHT_SYMTAB, SHN_ABS = 2, 0xFFF1
STT_FUNC, STT_FILE = 2, 4
LINKER_MARKS = frozenset({"__bss_start", "_edata", "_end", "_etext", "_GLOBAL_OFFSET_TABLE_"})


class Symbol(NamedTuple):
    name: str
    address: int
    size: int  # as recorded: NASM gives `resb 8` the size 1
    end: int  # where the next label, or the section, cuts it off
    code: bool
    declared: bool  # global, or typed as a function


class Symbols:
    """The symbol table. NASM leaves every label, `equ` and struc field in it."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.constants: dict[str, int] = {}
        self.source_names: list[str] = []
        self._ambiguous: set[str] = set()
        labels = self._read()
        self._by_name: dict[str, Symbol] = {}
        for symbol in sorted(labels, key=lambda symbol: not symbol.declared):
            first = self._by_name.setdefault(symbol.name, symbol)
            if first.address != symbol.address and not first.declared:
                self._ambiguous.add(symbol.name)
        self._index(labels)

    def _read(self) -> list[Symbol]:
        image, sections = self.image, self.image.sections
        table = next((s for s in sections if s.kind == SHT_SYMTAB), None)
        if table is None or table.link >= len(sections):
            return []
        names = sections[table.link].offset
        rows = image.data[table.offset : table.offset + table.size]
        rows = rows[: len(rows) - len(rows) % SYMBOL.size]
        labels = []
        # Each object repeats the constants of its includes.
        for offset, info, _, index, value, size in dict.fromkeys(SYMBOL.iter_unpack(rows)):
            name, kind = image.text_at(names + offset), info & 15
            if kind == STT_FILE:
                self.source_names.append(name)
            elif index == SHN_ABS:
                value -= (value >> 63) << 64
                if self.constants.setdefault(name, value) != value:
                    self._ambiguous.add(name)
            elif name and index < len(sections) and sections[index].loaded and kind <= STT_FUNC:
                section = sections[index]
                end, declared = section.address + section.size, kind == STT_FUNC or info >= 16
                labels.append(
                    Symbol(name, image.base + value, size, end, section.executable, declared)
                )
        return labels

    def _index(self, labels: list[Symbol]) -> None:
        """Order the routines and variables, which local labels do not split."""
        labels = [s for s in labels if s.name not in LINKER_MARKS and s.address < s.end]
        labels.sort(key=lambda s: (s.address, not s.declared, -s.size, self._is_local(s.name)))
        self._labels = {s.address: s for s in reversed(labels)}
        #: The addresses that have more than one label.
        self.shared = {a.address for a, b in pairwise(labels) if a.address == b.address}
        outer: list[Symbol] = []
        for symbol in labels:
            last = outer[-1] if outer else None
            if last and symbol.address < last.address + _least_size(last):
                continue
            if last and symbol.address < last.end:
                if self._is_local(symbol.name):
                    continue
                outer[-1] = last._replace(end=symbol.address)
            outer.append(symbol)
        self.outer = outer
        self._starts = [symbol.address for symbol in outer]

    def _is_local(self, name: str) -> bool:
        return name.startswith(".") or ("." in name and name.rpartition(".")[0] in self._by_name)

    def __contains__(self, name: str) -> bool:
        return name in self._by_name or name in self.constants

    def __getitem__(self, name: str) -> Symbol:
        symbol = self._by_name.get(name)
        if symbol is None or (name in self._ambiguous and not symbol.declared):
            raise self._unknown(name)
        outer = self.around(symbol.address)
        return symbol._replace(end=outer.end) if outer else symbol

    def constant(self, name: str) -> int:
        if name in self._ambiguous or name not in self.constants:
            raise self._unknown(name)
        return self.constants[name]

    def is_label(self, name: str) -> bool:
        return name in self._by_name

    def is_unique_label(self, name: str) -> bool:
        return name in self._by_name and name not in self._ambiguous

    def _unknown(self, name: str) -> UnknownSymbol:
        from difflib import get_close_matches

        program = self.image.name
        if name in self._ambiguous:
            return UnknownSymbol(f"{name} has different meanings in different files of {program}")
        if name in self.constants:
            return UnknownSymbol(f"{name} is a constant in {program}, not a label")
        if not self._by_name:
            return UnknownSymbol(f"{program} has no symbol {name}: it has been stripped")
        known = [each for each in (*self._by_name, *self.constants) if each not in LINKER_MARKS]
        local = [each for each in known if each.endswith(f".{name.removeprefix('.')}")]
        close = local or get_close_matches(name, known, 1)
        hint = f"; did you mean {close[0]}?" if close else ""
        return UnknownSymbol(f"{program} has no symbol {name}{hint}")

    def around(self, address: int) -> Symbol | None:
        """The routine or variable that holds this address."""
        index = bisect_right(self._starts, address) - 1
        return self.outer[index] if index >= 0 and address < self.outer[index].end else None

    def name(self, address: int) -> str:
        """`symbol+offset`, or the address in hex."""
        symbol = self.around(address)
        if symbol is None:
            return f"{address:#x}"
        offset = address - symbol.address
        return f"{symbol.name}+{offset}" if offset else symbol.name

    def label(self, address: int) -> str:
        """Like `name`, but a local label that stands exactly there is preferred."""
        exact = self._labels.get(address)
        return exact.name if exact else self.name(address)

    @cached_property
    def variables(self) -> list[Symbol]:
        return [symbol for symbol in self.outer if not symbol.code]

    def fields(self, struc: str) -> dict[str, tuple[int, int]]:
        """The offset and size of each field of a NASM struc."""
        total, prefix = self.constant(f"{struc}_size"), f"{struc}."
        offsets = {
            name.removeprefix(prefix): offset
            for name, offset in self.constants.items()
            if name.startswith(prefix)
        }
        return {
            name: (offset, min((o for o in offsets.values() if o > offset), default=total) - offset)
            for name, offset in offsets.items()
        }


def _least_size(symbol: Symbol) -> int:
    """NASM 2.16 records 32 for a `do`, which has 16 bytes."""
    return 16 if symbol.size == 32 and not symbol.declared else max(symbol.size, 1)
