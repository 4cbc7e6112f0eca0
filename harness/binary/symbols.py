"""Names for addresses, and addresses for names."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from harness.binary.loadable import LoadableFile, Section
from harness.binary.ownership import START_VARIABLES
from harness.binary.plt import Stub, alias_rank
from harness.binary.ranges import Ranges
from harness.binary.tables import SHN_ABS, STT_FILE, STT_FUNC, STT_NOTYPE, STT_OBJECT, SymbolRow
from harness.errors import UnknownSymbol

#: The linker defines these to mark places. They are neither routines nor variables.
LINKER_MARKS = frozenset({"__bss_start", "_edata", "_end", "_etext", "_GLOBAL_OFFSET_TABLE_"})


class Symbol(NamedTuple):
    """A label: a name for an address in the program or in one of its libraries."""

    name: str
    address: int
    size: int  # as the symbol table has it: NASM gives `resb 8` the size 1
    end: int  # where the next routine or variable begins, or the section ends
    code: bool  # whether it is in an executable section
    declared: bool  # whether it is global, or typed as a function
    exported: bool = False  # whether it is global or weak
    library: bool = False  # whether it is a library's, and not the user's


class Symbols:
    """The symbol tables of a program and its libraries.

    NASM leaves every label, `equ` and struc field in them. A name of the user's hides the same name
    in a library.
    """

    def __init__(
        self,
        program: LoadableFile,
        libraries: Sequence[LoadableFile],
        library_ranges: Ranges,
        stubs: Sequence[Stub],
    ) -> None:
        self._program = program
        self._libraries = libraries
        self._library_ranges = library_ranges
        self._shapes = program.facts.shapes if program.facts else {}
        self.source_names = [row.name for row in program.symbol_rows if row.kind == STT_FILE]
        self.constants: dict[str, int] = {}
        self._by_name: dict[str, Symbol] = {}
        self._ambiguous: set[str] = set()  # names with different meanings in different files
        self._read_constants()
        stub_labels = [self._stub_label(stub) for stub in stubs]
        labels = [label for file in (program, *libraries) for label in self._read_labels(file)]
        labels += stub_labels
        self._index_by_name(labels)
        for stub in stub_labels:
            # A routine such as glibc's strlen, which is chosen at run time, has only its stub.
            self._by_name.setdefault(stub.name.removesuffix("@plt"), stub)
        self._index_by_address(labels)

    def _read_constants(self) -> None:
        for row in self._program.symbol_rows:
            if row.section == SHN_ABS and row.kind != STT_FILE:
                value = row.value - (1 << 64) if row.value >= 1 << 63 else row.value
                if self.constants.setdefault(row.name, value) != value:
                    self._ambiguous.add(row.name)

    def _read_labels(self, file: LoadableFile) -> Iterator[Symbol]:
        """`file` is the program or one of its shared libraries."""
        sections = file.sections
        users_parts = Ranges(file.facts.own_ranges if file.facts and file.uses_libc else ())
        for row in file.symbol_rows:
            if not row.name or row.kind not in (STT_NOTYPE, STT_OBJECT, STT_FUNC):
                continue
            if row.section >= len(sections) or not sections[row.section].loaded:
                continue
            section, address = sections[row.section], file.base + row.value
            end = section.end
            if file is not self._program:
                # A library names few of its routines, so a label must not reach to the next one.
                end = min(end, address + row.size)
            elif part := users_parts.around(address):
                end = part.stop
            declared = row.kind == STT_FUNC or row.exported
            library = self._belongs_to_library(file, row, section, users_parts)
            yield Symbol(
                row.name,
                address,
                row.size,
                end,
                section.executable,
                declared,
                row.exported,
                library,
            )

    def _belongs_to_library(
        self, file: LoadableFile, row: SymbolRow, section: Section, users_parts: Ranges
    ) -> bool:
        address = file.base + row.value
        # Where the address cannot tell whose data it is, the name has to. The linker merges
        # .eh_frame, so its map is no guide there.
        may_be_library_data = not section.executable and (
            address not in users_parts or section.name == ".eh_frame"
        )
        has_library_name = row.name.startswith("_") or row.name in START_VARIABLES
        if file.uses_libc and may_be_library_data and has_library_name:
            return True
        if row.kind == STT_NOTYPE and address - 1 in users_parts:
            return False  # The label marks the end of the user's last variable.
        return address in self._library_ranges

    def _stub_label(self, stub: Stub) -> Symbol:
        name = f"{stub.routine}@plt" if self._program.interpreter else stub.routine
        size = stub.end - stub.start
        return Symbol(
            name, stub.start, size, stub.end, code=True, declared=True, exported=True, library=True
        )

    def _index_by_name(self, labels: list[Symbol]) -> None:
        """Of labels with one name, the user's comes before a library's, then a declared one."""
        for symbol in sorted(labels, key=lambda symbol: (symbol.library, not symbol.declared)):
            if symbol.library and symbol.name in self.constants:
                continue
            first = self._by_name.setdefault(symbol.name, symbol)
            is_rival = first.address != symbol.address and first.library == symbol.library
            if is_rival and not first.declared:
                self._ambiguous.add(symbol.name)

    def _index_by_address(self, labels: list[Symbol]) -> None:
        labels = [each for each in labels if each.name not in LINKER_MARKS]
        labels = [each for each in labels if each.address < each.end]
        labels.sort(key=self._rank)
        self._best_label_at = {label.address: label for label in reversed(labels)}
        #: The addresses that have more than one label.
        self.shared = {a.address for a, b in pairwise(labels) if a.address == b.address}
        #: The routines and variables, in order. A local label is inside one, and is not listed.
        self.outer: list[Symbol] = []
        for symbol in labels:
            previous = self.outer[-1] if self.outer else None
            if previous and symbol.address < previous.address + self._least_size(previous):
                continue
            if previous and symbol.address < previous.end:
                if self._is_local(symbol):
                    continue
                self.outer[-1] = previous._replace(end=symbol.address)
            self.outer.append(symbol)
        self._starts = [symbol.address for symbol in self.outer]

    def _least_size(self, symbol: Symbol) -> int:
        """A label within this many bytes, such as one made by `equ`, does not begin a variable."""
        if shape := self._shapes.get((symbol.name, symbol.address)):
            return max(shape.size, 1)
        if symbol.size == 32 and not symbol.declared:
            return 16  # NASM 2.16 records a size of 32 for `do`, which makes 16 bytes.
        return max(symbol.size, 1)

    def _rank(self, symbol: Symbol) -> tuple[object, ...]:
        """A sort key: by address, and at one address with the best name for it first."""
        shape = self._shapes.get((symbol.name, symbol.address))
        only_marks_a_place = shape is not None and not shape.size
        return (
            symbol.address,
            only_marks_a_place,
            not symbol.declared,
            -symbol.size,
            self._is_local(symbol),
            alias_rank(symbol.name, self._program) if symbol.library else (),
        )

    def _is_local(self, symbol: Symbol) -> bool:
        """Whether it is a label such as NASM's `.loop`, inside a routine or variable."""
        # A compiler's `f.cold` looks like one, but is a function with a size of its own.
        if symbol.library or (symbol.code and symbol.declared and symbol.size):
            return False
        parent, dot, _ = symbol.name.rpartition(".")
        return symbol.name.startswith(".") or (bool(dot) and parent in self._by_name)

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

        program = self._program.name
        if name in self._ambiguous:
            return UnknownSymbol(f"{name} has different meanings in different files of {program}")
        if name in self.constants:
            return UnknownSymbol(f"{name} is a constant in {program}, not a label")
        # A linker writes no symbol table for empty sources, but the build's facts are still there.
        if not self._by_name and self._program.facts is None:
            return UnknownSymbol(f"{program} has no symbol {name}: it has been stripped")
        users_labels = [each for each, symbol in self._by_name.items() if not symbol.library]
        known = [each for each in (*users_labels, *self.constants) if each not in LINKER_MARKS]
        if not known:
            return UnknownSymbol(f"{program} has no symbol {name}: it defines no labels at all")
        local_labels = [each for each in known if each.endswith("." + name.removeprefix("."))]
        close = local_labels or get_close_matches(name, known, 1)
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
            for library in self._libraries:
                if address in range(*library.extent):
                    return f"{library.name}+{address - library.base:#x}"
            return f"{address:#x}"
        offset = address - symbol.address
        return f"{symbol.name}+{offset}" if offset else symbol.name

    def label(self, address: int) -> str:
        """Like `name`, but a local label at exactly that address is preferred."""
        exact = self._best_label_at.get(address)
        return exact.name if exact else self.name(address)

    @cached_property
    def variables(self) -> list[Symbol]:
        """The user's variables, in the order of their addresses."""
        return [symbol for symbol in self.outer if not symbol.code and not symbol.library]

    def fields(self, struc: str) -> dict[str, tuple[int, int]]:
        """The offset and size of each field of a NASM struc."""
        total, prefix = self.constant(f"{struc}_size"), f"{struc}."
        offsets = {
            name.removeprefix(prefix): offset
            for name, offset in self.constants.items()
            if name.startswith(prefix)
        }
        fields = {}
        for name, offset in offsets.items():
            end = min((other for other in offsets.values() if other > offset), default=total)
            fields[name] = offset, end - offset
        return fields
