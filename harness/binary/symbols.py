"""Names for addresses, and addresses for names."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from harness.binary.ownership import START_VARIABLES, Ranges
from harness.binary.tables import SHN_ABS, STT_FILE, STT_FUNC, STT_NOTYPE, plainest, stubs
from harness.errors import UnknownSymbol

if TYPE_CHECKING:
    from harness.binary.elf import Image

LINKER_MARKS = frozenset({"__bss_start", "_edata", "_end", "_etext", "_GLOBAL_OFFSET_TABLE_"})


class Symbol(NamedTuple):
    name: str
    address: int
    size: int  # as recorded: NASM gives `resb 8` the size 1
    end: int  # where the next label, or the section, cuts it off
    code: bool
    declared: bool  # global, or typed as a function
    exported: bool = False  # global or weak
    library: bool = False  # not the user's


class Symbols:
    """The symbol tables of a program and its libraries.

    NASM leaves every label, `equ` and struc field in them. A name of the user's hides the same name
    in a library.
    """

    def __init__(self, image: Image) -> None:
        self.image = image
        self.constants: dict[str, int] = {}
        self.source_names = [row.name for row in image.symbol_rows if row.kind == STT_FILE]
        self._ambiguous: set[str] = set()
        self._shapes = image.facts.shapes if image.facts else {}
        self._read_constants()
        labels = [label for each in (image, *image.libraries) for label in self._read_labels(each)]
        labels += self._stubs()
        self._by_name: dict[str, Symbol] = {}
        for symbol in sorted(labels, key=lambda symbol: (symbol.library, not symbol.declared)):
            if symbol.library and symbol.name in self.constants:
                continue
            first = self._by_name.setdefault(symbol.name, symbol)
            is_rival = first.address != symbol.address and first.library == symbol.library
            if is_rival and not first.declared:
                self._ambiguous.add(symbol.name)
        for stub in self._stubs():  # glibc chooses some routines at run time, such as strlen.
            self._by_name.setdefault(stub.name.removesuffix("@plt"), stub)
        self._index(labels)

    def _read_constants(self) -> None:
        for row in self.image.symbol_rows:
            if row.section == SHN_ABS and row.kind != STT_FILE:
                value = row.value - ((row.value >> 63) << 64)
                if self.constants.setdefault(row.name, value) != value:
                    self._ambiguous.add(row.name)

    def _read_labels(self, file: Image) -> Iterator[Symbol]:
        """`file` is the program or one of its shared libraries."""
        sections, is_library = file.sections, self.image.is_library
        has_library = file.facts is not None and file.uses_libc
        own = Ranges(file.facts.own_ranges if file.facts and has_library else ())
        for name, kind, exported, index, value, size in file.symbol_rows:
            if name and index < len(sections) and sections[index].loaded and kind <= STT_FUNC:
                section, address = sections[index], file.base + value
                end = section.address + section.size
                if file is not self.image:  # Most of its routines have no name.
                    end = min(end, address + size)
                elif part := own.around(address):
                    end = part.stop
                library = is_library(address)
                if kind == STT_NOTYPE and address - 1 in own:  # It marks a variable's end.
                    library = False
                is_unsure = address not in own or section.name == ".eh_frame"
                if file.uses_libc and is_unsure and not section.executable:
                    library |= name.startswith("_") or name in START_VARIABLES
                declared = kind == STT_FUNC or exported
                yield Symbol(
                    name, address, size, end, section.executable, declared, exported, library
                )

    def _stubs(self) -> list[Symbol]:
        suffix = "@plt" if self.image.interpreter else ""
        return [
            Symbol(name + suffix, start, end - start, end, True, True, True, True)
            for name, start, end in stubs(self.image)
        ]

    def _index(self, labels: list[Symbol]) -> None:
        """Order the routines and variables, which local labels do not split."""
        labels = [s for s in labels if s.name not in LINKER_MARKS and s.address < s.end]
        labels.sort(key=self._rank)
        self._labels = {s.address: s for s in reversed(labels)}
        #: The addresses that have more than one label.
        self.shared = {a.address for a, b in pairwise(labels) if a.address == b.address}
        outer: list[Symbol] = []
        for symbol in labels:
            last = outer[-1] if outer else None
            if last and symbol.address < last.address + self._least_size(last):
                continue
            if last and symbol.address < last.end:
                if self._is_local(symbol):
                    continue
                outer[-1] = last._replace(end=symbol.address)
            outer.append(symbol)
        self.outer = outer
        self._starts = [symbol.address for symbol in outer]

    def _least_size(self, symbol: Symbol) -> int:
        """A label within this distance, such as one made by `equ`, does not begin a variable."""
        if shape := self._shapes.get((symbol.name, symbol.address)):
            return max(shape.size, 1)
        # NASM 2.16 records 32 for a `do`, which has 16 bytes.
        return 16 if symbol.size == 32 and not symbol.declared else max(symbol.size, 1)

    def _rank(self, symbol: Symbol) -> tuple[object, ...]:
        """By address, and then with the best name for that address first."""
        alias = plainest(symbol.name, self.image) if symbol.library else ()
        shape = self._shapes.get((symbol.name, symbol.address))
        is_mark = shape is not None and not shape.size
        return (
            symbol.address,
            is_mark,
            not symbol.declared,
            -symbol.size,
            self._is_local(symbol),
            alias,
        )

    def _is_local(self, symbol: Symbol) -> bool:
        """Whether it is a label such as NASM's `.loop`, inside a routine or variable."""
        name = symbol.name
        if symbol.library or (symbol.code and symbol.declared and symbol.size):  # as `f.cold` is
            return False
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
        own = [each for each, symbol in self._by_name.items() if not symbol.library]
        known = [each for each in (*own, *self.constants) if each not in LINKER_MARKS]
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
            for library in self.image.libraries:
                if address in range(*library.extent):
                    return f"{library.name}+{address - library.base:#x}"
            return f"{address:#x}"
        offset = address - symbol.address
        return f"{symbol.name}+{offset}" if offset else symbol.name

    def label(self, address: int) -> str:
        """Like `name`, but a local label that stands exactly there is preferred."""
        exact = self._labels.get(address)
        return exact.name if exact else self.name(address)

    @cached_property
    def variables(self) -> list[Symbol]:
        """The user's, in the order of their addresses."""
        return [symbol for symbol in self.outer if not symbol.code and not symbol.library]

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
