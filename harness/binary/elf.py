"""An x86-64 ELF executable or shared library, read as far as the kernel would read it."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness.binary import MAIN_STAND_IN
from harness.binary.text import printable as printable
from harness.errors import LoadError

if TYPE_CHECKING:
    from harness.binary.facts import Facts
    from harness.binary.lines import Lines
    from harness.binary.ownership import Ranges
    from harness.binary.symbols import Symbols
    from harness.binary.tables import Row

PAGE = 4096
READ, WRITE, EXECUTE = 1, 2, 4
MAX_FILE_BYTES = 512 << 20
PIE_BASE = 0x7FFF_F000_0000  # of a static PIE, or of a dynamic program's first library
DYNAMIC_PIE_BASE = 0x5555_5555_4000  # as on Linux, with room for the heap above it
LOWEST_ADDRESS, HIGHEST_ADDRESS = 0x1000, 0x7FFF_FE00_0000

ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_GNU_STACK = 1, 2, 3, 0x6474E551
PF_X, PF_W, PF_R = 1, 2, 4
EM_X86_64 = 62
HEADER = struct.Struct("<16xHHIQQQIHHHHHH")
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")

OTHER_FORMATS = {
    b"MZ": "a Windows program",
    b"\xcf\xfa\xed\xfe": "a macOS program (Mach-O)",
    b"\xca\xfe\xba\xbe": "a macOS program (Mach-O)",
    b"#!": "a script",
}
OTHER_MACHINES = {3: "32-bit x86", 8: "MIPS", 21: "PowerPC", 40: "ARM", 183: "ARM64", 243: "RISC-V"}


def page_down(address: int) -> int:
    return address - address % PAGE


def page_up(address: int) -> int:
    return page_down(address + PAGE - 1)


class Segment(NamedTuple):
    address: int
    size: int
    offset: int
    file_size: int
    access: int


class Section(NamedTuple):
    name: str
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int

    @property
    def loaded(self) -> bool:
        return self.flags & 0x402 == 2  # SHF_ALLOC, and not SHF_TLS

    @property
    def executable(self) -> bool:
        return bool(self.flags & 4)


class Image:
    """The file's segments and entry point. Symbols and source lines are read on first use.

    Headers are unpacked directly: importing pyelftools would double a plain start.
    """

    def __init__(
        self, path: Path, name: str | None = None, library_base: int | None = None
    ) -> None:
        """With a `library_base` it is a shared library, at that address."""
        self.path = path
        self.name = name or str(path)
        self.data = self._read()
        self._check_identity()
        kind, _, _, entry, table, _, _, _, entry_size, count, *_ = HEADER.unpack_from(self.data)
        if kind not in (ET_EXEC, ET_DYN):
            what = "an object file; name it *.o to have it linked" if kind == ET_REL else ""
            raise self._refuse(f"it is {what or 'an ELF file, but no executable'}")
        if entry_size != PROGRAM_HEADER.size or not count:
            raise self._refuse("its program headers are damaged")
        headers = list(self._table(PROGRAM_HEADER, table, count))
        parts = {h[0]: self.data[h[2] : h[2] + h[5]] for h in headers if h[0] != PT_LOAD}
        self.dynamic_section = parts.get(PT_DYNAMIC, b"")
        #: The name of the dynamic loader, if the program has one.
        self.interpreter: str | None = None
        if PT_INTERP in parts and library_base is None:
            self.interpreter = printable(parts[PT_INTERP].split(b"\0")[0].decode(errors="replace"))
            if not self.interpreter:
                raise self._refuse("the name of its dynamic loader is damaged")
        #: The loader and the shared libraries; see `load_libraries`.
        self.libraries: list[Image] = []
        if library_base and kind != ET_DYN:
            raise self._refuse("it is needed as a shared library, but is not one")
        pie_base = library_base or (DYNAMIC_PIE_BASE if self.interpreter else PIE_BASE)
        self.base = pie_base if kind == ET_DYN else 0
        self.entry: int = self.base + entry
        self.segments = [self._segment(h) for h in headers if h[0] == PT_LOAD and h[6]]
        if not self.segments:
            raise self._refuse("it has nothing to load")
        if self.base and not entry and not library_base:
            raise self._refuse("it is a shared library")
        self.executable_stack = any(h[0] == PT_GNU_STACK and h[1] & 1 for h in headers)
        self.header_count: int = count
        self.header_address: int = self.segments[0].address - self.segments[0].offset + table

    def _refuse(self, reason: str) -> LoadError:
        return LoadError(f"cannot run {self.name}: {reason}")

    def _read(self) -> bytes:
        try:
            if os.stat(self.path).st_size > MAX_FILE_BYTES:
                raise self._refuse(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
            if not self.path.is_file():
                raise self._refuse("it is not a regular file")
            return self.path.read_bytes()
        except OSError as error:
            raise self._refuse(str(error.strerror).lower()) from None

    def _check_identity(self) -> None:
        data = self.data
        if not data.startswith(b"\x7fELF"):
            known = (what for magic, what in OTHER_FORMATS.items() if data.startswith(magic))
            what = next(known, "not an ELF file" if data else "empty")
            raise self._refuse(f"it is {what}; give an x86-64 Linux program, or its sources")
        if len(data) < HEADER.size:
            raise self._refuse("it is truncated")
        machine = int.from_bytes(data[18:20], "big" if data[5] == 2 else "little")
        if machine != EM_X86_64:
            other = OTHER_MACHINES.get(machine, f"machine {machine}")
            raise self._refuse(f"it is for {other}, not x86-64")
        if data[4] != 2:
            raise self._refuse("it is a 32-bit ELF file; assemble with -f elf64")

    def _table(self, row: struct.Struct, offset: int, count: int) -> Iterator[tuple[int, ...]]:
        if offset + count * row.size > len(self.data):
            raise self._refuse("it is truncated")
        return row.iter_unpack(self.data[offset : offset + count * row.size])

    def _segment(self, header: tuple[int, ...]) -> Segment:
        _, flags, offset, address, _, file_size, size, _ = header
        address += self.base
        if file_size and offset + file_size > len(self.data):
            raise self._refuse("it is truncated")
        if file_size > size or (file_size and (address - offset) % PAGE):
            raise self._refuse(f"its segment at {address:#x} is damaged")
        if address < LOWEST_ADDRESS or address + size > HIGHEST_ADDRESS:
            raise self._refuse(f"its segment at {address:#x} lies outside user memory")
        access = (WRITE if flags & PF_W else 0) | (EXECUTE if flags & PF_X else 0)
        if access or flags & PF_R:  # An x86 page that is there at all can be read.
            access |= READ
        return Segment(address, size, offset, file_size, access)

    @cached_property
    def sections(self) -> list[Section]:
        """Empty where they are missing or damaged, since the program runs without them."""
        *_, table, _, _, _, _, _, count, names_index = HEADER.unpack_from(self.data)
        if names_index >= count or table + count * SECTION_HEADER.size > len(self.data):
            return []
        rows = list(self._table(SECTION_HEADER, table, count))
        names = rows[names_index][4]
        return [
            Section(self.text_at(names + row[0]), row[1], row[2], self.base + row[3], *row[4:7])
            for row in rows
        ]

    def text_at(self, offset: int) -> str:
        """A name from one of the file's string tables."""
        offset = min(offset, len(self.data))
        end = self.data.find(b"\0", offset, offset + 1024)
        return printable(self.data[offset : max(end, offset)].decode(errors="replace"))

    def contents(self, section: Section) -> bytes:
        return self.data[section.offset : section.offset + section.size]

    @property
    def extent(self) -> tuple[int, int]:
        """The start of the first segment, and the end of the last."""
        ends = [segment.address + segment.size for segment in self.segments]
        return min(segment.address for segment in self.segments), max(ends)

    @cached_property
    def facts(self) -> Facts | None:
        """What the build recorded, or None for a program that was built elsewhere."""
        from harness.binary import facts

        found = (self.contents(s) for s in self.sections if s.name == facts.SECTION)
        return next(map(facts.decode, found), None)

    @cached_property
    def symbol_rows(self) -> list[Row]:
        from harness.binary.tables import symbol_rows

        return symbol_rows(self)

    @cached_property
    def slot_names(self) -> dict[int, str]:
        from harness.binary.tables import slot_names

        return slot_names(self)

    @cached_property
    def uses_libc(self) -> bool:
        if self.interpreter:
            return True
        name = "__libc_start_main"
        return name.encode() in self.data and any(row.name == name for row in self.symbol_rows)

    @cached_property
    def user_entry(self) -> int:
        """Where the user's code begins, with the C library ready: `main`, or else `_start`.

        If it has neither, this is a `main` that only returns.
        """
        if not self.uses_libc:
            return self.entry
        exported = {row.name: self.base + row.value for row in self.symbol_rows if row.exported}
        if "_start" in exported and not self.is_library(exported["_start"]):
            return exported["_start"]
        return exported.get(MAIN_STAND_IN) or exported.get("main") or self.entry

    @cached_property
    def library_ranges(self) -> Ranges:
        from harness.binary.ownership import Ranges, library_spans

        return Ranges(library_spans(self))

    def is_library(self, address: int) -> bool:
        """Whether an address is in the C library, its start files, the PLT or a shared library."""
        return address in self.library_ranges

    def library_name(self, address: int) -> str | None:
        """The library routine that begins at an address, or that a stub or slot there names."""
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
        sections = (s for image in (self, *self.libraries) for s in image.sections)
        inside = (s for s in sections if s.loaded and 0 <= address - s.address < s.size)
        return next(inside, None)

    @cached_property
    def symbols(self) -> Symbols:
        from harness.binary.symbols import Symbols

        return Symbols(self)

    @cached_property
    def lines(self) -> Lines:
        from harness.binary.lines import Lines

        return Lines(self)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of what is loaded, so that a rebuild in another folder is the same program."""
        import hashlib

        digest = hashlib.sha256(b"%d" % self.entry)
        for segment in self.segments:
            digest.update(b" %d %d %d " % (segment.address, segment.size, segment.access))
            # The file header says where the debugging sections end, which varies with the paths.
            start = max(segment.offset, HEADER.size)
            digest.update(self.data[start : segment.offset + segment.file_size])
        return digest.hexdigest()

    def place(self, address: int) -> str:
        """`routine+offset (file:line, macro at file:line)`, or as much of it as is known."""
        line, macro = self.lines.at(address), self.lines.macro_at(address)
        name = self.symbols.name(address)
        if line and macro:
            return f"{name} ({line}, macro at {macro})"
        return f"{name} ({line})" if line else name
