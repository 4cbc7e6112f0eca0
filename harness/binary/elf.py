"""A whole program: its ELF file, its shared libraries, and its symbols and source lines."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from harness.binary import MAIN_STAND_IN
from harness.binary.loadable import (
    EXECUTE,
    HEADER,
    PAGE,
    READ,
    SECTION_HEADER,
    WRITE,
    LoadableFile,
    Section,
    Segment,
    page_down,
    page_up,
)
from harness.binary.text import printable

if TYPE_CHECKING:
    from harness.binary.lines import Lines
    from harness.binary.ranges import Ranges
    from harness.binary.symbols import Symbols

__all__ = [
    "EXECUTE",
    "HEADER",
    "PAGE",
    "READ",
    "SECTION_HEADER",
    "WRITE",
    "Image",
    "Section",
    "Segment",
    "page_down",
    "page_up",
    "printable",
]


class Image(LoadableFile):
    """A program that can be run. Its symbols and lines are read on first use."""

    #: For a dynamic program: the loader, and then the shared libraries. See `load_libraries`.
    libraries: Sequence[Image] = ()

    @cached_property
    def symbols(self) -> Symbols:
        from harness.binary.plt import stubs
        from harness.binary.symbols import Symbols

        return Symbols(self, self.libraries, self.library_ranges, stubs(self, self.slot_names))

    @cached_property
    def lines(self) -> Lines:
        from harness.binary.lines import Lines

        return Lines(self, self.is_library)

    @cached_property
    def slot_names(self) -> dict[int, str]:
        """By the address of each slot in the GOT, the name of the routine that it will point to."""
        from harness.binary.plt import slot_names

        return slot_names(self)

    @cached_property
    def library_ranges(self) -> Ranges:
        from harness.binary.ownership import library_extents
        from harness.binary.ranges import Ranges

        return Ranges([*(library.extent for library in self.libraries), *library_extents(self)])

    @cached_property
    def user_entry(self) -> int:
        """Where the user's code begins, once the C library is ready: its `_start`, or `main`.

        If the user's code has neither, this is a `main` that only returns.
        """
        if not self.uses_libc:
            return self.entry
        exported = {row.name: self.base + row.value for row in self.symbol_rows if row.exported}
        if "_start" in exported and not self.is_library(exported["_start"]):
            return exported["_start"]
        return exported.get(MAIN_STAND_IN) or exported.get("main") or self.entry

    def is_library(self, address: int) -> bool:
        """Whether an address is in the C library, its start files, the PLT or a shared library."""
        return address in self.library_ranges

    def library_name(self, address: int) -> str | None:
        """The library routine that begins at an address, or that a stub or slot there leads to."""
        if address in self.slot_names:
            return self.slot_names[address]
        symbol = self.symbols.around(address)
        if symbol and symbol.address == address and symbol.code and symbol.library:
            return symbol.name.removesuffix("@plt")
        return None

    def is_compiled(self, address: int) -> bool:
        """Whether the user's code at an address was compiled from C."""
        if self.facts:
            return any(start <= address < end for start, end in self.facts.compiled_ranges)
        line = self.lines.at(address)
        return line is not None and line.path.suffix in (".c", ".h")

    def section_at(self, address: int) -> Section | None:
        """The section of the program, or of one of its libraries, that holds an address."""
        for file in (self, *self.libraries):
            for section in file.sections:
                if section.loaded and section.address <= address < section.end:
                    return section
        return None

    def place(self, address: int) -> str:
        """`routine+offset (file:line, macro at file:line)`, or as much of that as is known."""
        line, macro = self.lines.at(address), self.lines.macro_at(address)
        name = self.symbols.name(address)
        if line and macro:
            return f"{name} ({line}, macro at {macro})"
        return f"{name} ({line})" if line else name
