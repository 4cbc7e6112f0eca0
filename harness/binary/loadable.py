"""One x86-64 ELF executable or shared library: its headers, segments, sections and symbol table.

The headers are unpacked here, since importing pyelftools would double the time of a plain start.
For the same reason, whatever a plain run does not need is read and imported on first use.
"""

import os
import stat
import struct
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from harness.binary.text import printable
from harness.errors import LoadError

if TYPE_CHECKING:
    from pathlib import Path

    from harness.binary.facts import Facts
    from harness.binary.tables import SymbolRow

PAGE = 4096
READ, WRITE, EXECUTE = 1, 2, 4  # the access to a segment, or to any memory
MAX_FILE_BYTES = 512 << 20
MAX_NAME_BYTES = 1024  # of a symbol or a section
PIE_BASE = 0x7FFF_F000_0000  # of a static PIE, or of a dynamic program's first library
DYNAMIC_PIE_BASE = 0x5555_5555_4000  # as on Linux, with room for the heap above it
LOWEST_ADDRESS, HIGHEST_ADDRESS = 0x1000, 0x7FFF_FE00_0000
LIBC_START = "__libc_start_main"

# The names in capitals are those of elf(5).
ELF_MAGIC = b"\x7fELF"
EI_CLASS, EI_DATA, E_MACHINE = 4, 5, slice(18, 20)  # places in the file's header
ELFCLASS64, ELFDATA2MSB = 2, 2
ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
EM_X86_64 = 62
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_GNU_STACK = 1, 2, 3, 0x6474E551
PF_X, PF_W, PF_R = 1, 2, 4
SHT_SYMTAB, SHT_DYNSYM = 2, 11
SHF_ALLOC, SHF_EXECINSTR, SHF_TLS = 2, 4, 0x400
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


def machine_name(number: int) -> str:
    return OTHER_MACHINES.get(number, f"machine {number}")


class FileHeader:
    """The fields that the harness uses of an ELF file's header."""

    def __init__(self, data: bytes) -> None:
        fields: tuple[int, ...] = HEADER.unpack_from(data)
        self.kind, self.machine, _version, self.entry = fields[:4]
        self.program_headers_offset, self.section_headers_offset = fields[4:6]
        self.program_header_size, self.program_header_count = fields[8:10]
        self.section_count, self.section_names_index = fields[11:13]


class Segment(NamedTuple):
    """A part of the file that is loaded. In memory, zeros follow its bytes up to `size`."""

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
    link: int  # for a symbol table, the index of the section with its names

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def loaded(self) -> bool:
        """Whether it is in memory at its address. A thread-local section is only a template."""
        return bool(self.flags & SHF_ALLOC and not self.flags & SHF_TLS)

    @property
    def executable(self) -> bool:
        return bool(self.flags & SHF_EXECINSTR)


class LoadableFile:
    """An ELF file that has been checked, and given its address. A bad one raises `LoadError`."""

    def __init__(
        self, path: str | os.PathLike[str], name: str | None = None, library_base: int | None = None
    ) -> None:
        """`name` is what messages call it. With a `library_base`, it is a library loaded there."""
        self.filename = os.fspath(path)
        self.name = name or self.filename
        self.data = self._read()
        self._check_identity()
        self._header = header = FileHeader(self.data)
        self._check_kind(is_library=library_base is not None)
        self.dynamic_section = b""
        #: The path of the dynamic loader, if this is a program that has one.
        self.interpreter: str | None = None
        self.executable_stack = False
        load_headers = self._read_program_headers(is_library=library_base is not None)

        #: The distance between the addresses in the file and those in memory.
        self.base = 0
        if header.kind == ET_DYN:
            self.base = library_base or (DYNAMIC_PIE_BASE if self.interpreter else PIE_BASE)
        self.entry = self.base + header.entry
        self.segments = [self._segment(each) for each in load_headers]
        if not self.segments:
            raise self._refusal("it has no code or data")
        if header.kind == ET_DYN and not header.entry and library_base is None:
            raise self._refusal("it is a shared library")
        # The C library finds the program headers in memory, through the auxiliary vector.
        first = self.segments[0]
        self.header_address = first.address - first.offset + header.program_headers_offset
        self.header_count = header.program_header_count

    @cached_property
    def path(self) -> "Path":
        from pathlib import Path

        return Path(self.filename)

    def _refusal(self, reason: str) -> LoadError:
        return LoadError(f"cannot run {self.name}: {reason}")

    def _read(self) -> bytes:
        try:
            status = os.stat(self.filename)
            if status.st_size > MAX_FILE_BYTES:
                raise self._refusal(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
            if not stat.S_ISREG(status.st_mode):
                raise self._refusal("it is not a regular file")
            with open(self.filename, "rb") as file:
                return file.read()
        except OSError as error:
            raise self._refusal(str(error.strerror).lower()) from None

    def _check_identity(self) -> None:
        data = self.data
        if not data.startswith(ELF_MAGIC):
            known = (what for magic, what in OTHER_FORMATS.items() if data.startswith(magic))
            what = next(known, "not an ELF file" if data else "empty")
            raise self._refusal(f"it is {what}; give an x86-64 Linux program, or its sources")
        if len(data) < HEADER.size:
            raise self._refusal("it is truncated")
        is_big_endian = data[EI_DATA] == ELFDATA2MSB
        machine = int.from_bytes(data[E_MACHINE], "big" if is_big_endian else "little")
        if machine != EM_X86_64:
            raise self._refusal(f"it is for {machine_name(machine)}, not x86-64")
        if data[EI_CLASS] != ELFCLASS64:
            raise self._refusal("it is a 32-bit ELF file; assemble with -f elf64")

    def _check_kind(self, *, is_library: bool) -> None:
        kind = self._header.kind
        if kind == ET_REL:
            raise self._refusal("it is an object file; name it *.o to have it linked")
        if kind not in (ET_EXEC, ET_DYN):
            raise self._refusal("it is an ELF file, but not an executable")
        if is_library and kind != ET_DYN:
            raise self._refusal("it is needed as a shared library, but is not one")

    def _table(self, row: struct.Struct, offset: int, count: int) -> Iterator[tuple[int, ...]]:
        if offset + count * row.size > len(self.data):
            raise self._refusal("it is truncated")
        return row.iter_unpack(self.data[offset : offset + count * row.size])

    def _read_program_headers(self, *, is_library: bool) -> list[tuple[int, ...]]:
        """Take in what the program headers say, and return those of the segments to load."""
        offset, count = self._header.program_headers_offset, self._header.program_header_count
        if not count:  # GNU ld makes such a file from an empty source.
            raise self._refusal("it has no code or data")
        if self._header.program_header_size != PROGRAM_HEADER.size:
            raise self._refusal("its program headers are damaged")
        load_headers = []
        for header in self._table(PROGRAM_HEADER, offset, count):
            kind, flags, offset, _, _, file_size, size, _ = header
            if kind == PT_LOAD and size:
                load_headers.append(header)
            elif kind == PT_DYNAMIC:
                self.dynamic_section = self.data[offset : offset + file_size]
            elif kind == PT_GNU_STACK and flags & PF_X:
                self.executable_stack = True
            elif kind == PT_INTERP and not is_library:
                loader, _, _ = self.data[offset : offset + file_size].partition(b"\0")
                if not loader:
                    raise self._refusal("the name of its dynamic loader is damaged")
                self.interpreter = printable(loader.decode(errors="replace"))
        return load_headers

    def _segment(self, program_header: tuple[int, ...]) -> Segment:
        _, flags, offset, address, _, file_size, size, _ = program_header
        address += self.base
        if file_size and offset + file_size > len(self.data):
            raise self._refusal("it is truncated")
        if file_size > size or (file_size and address % PAGE != offset % PAGE):
            raise self._refusal(f"its segment at {address:#x} is damaged")
        if address < LOWEST_ADDRESS or address + size > HIGHEST_ADDRESS:
            raise self._refusal(f"its segment at {address:#x} lies outside user memory")
        access = (WRITE if flags & PF_W else 0) | (EXECUTE if flags & PF_X else 0)
        if access or flags & PF_R:  # On x86, a page that can be written or executed can be read.
            access |= READ
        return Segment(address, size, offset, file_size, access)

    @property
    def extent(self) -> tuple[int, int]:
        """The start of the first segment, and the end of the last."""
        start = min(segment.address for segment in self.segments)
        end = max(segment.address + segment.size for segment in self.segments)
        return start, end

    @cached_property
    def digest(self) -> str:
        """SHA-256 of what is loaded, so that a rebuild in another folder is the same program."""
        import hashlib

        digest = hashlib.sha256(b"%d" % self.entry)
        for segment in self.segments:
            digest.update(b" %d %d %d " % (segment.address, segment.size, segment.access))
            # Leave out the file's header. It says where the debugging sections end, and that
            # varies with the length of the paths in them.
            start = max(segment.offset, HEADER.size)
            digest.update(self.data[start : segment.offset + segment.file_size])
        return digest.hexdigest()

    @cached_property
    def sections(self) -> list[Section]:
        """Empty if the section table is missing or damaged, since the program runs without it."""
        table, count = self._header.section_headers_offset, self._header.section_count
        names_index = self._header.section_names_index
        if names_index >= count or table + count * SECTION_HEADER.size > len(self.data):
            return []
        rows = list(self._table(SECTION_HEADER, table, count))
        _, _, _, _, names, *_ = rows[names_index]
        return [
            Section(
                self.text_at(names + name), kind, flags, self.base + address, offset, size, link
            )
            for name, kind, flags, address, offset, size, link, *_ in rows
        ]

    def text_at(self, offset: int) -> str:
        """The name at this offset of the file, in one of its string tables. Empty if damaged."""
        offset = min(offset, len(self.data))
        end = self.data.find(b"\0", offset, offset + MAX_NAME_BYTES)
        return printable(self.data[offset:end].decode(errors="replace")) if end >= 0 else ""

    def contents(self, section: Section) -> bytes:
        return self.data[section.offset : section.offset + section.size]

    @cached_property
    def facts(self) -> "Facts | None":
        """What the build recorded, or None for a program that was built elsewhere."""
        from harness.binary import facts

        for section in self.sections:
            if section.name == facts.SECTION:
                return facts.decode(self.contents(section))
        return None

    def read_symbol_table(self, kind: int, *, distinct: bool = False) -> "list[SymbolRow] | None":
        """The rows of the SHT_SYMTAB or SHT_DYNSYM section, or None if there is no such section."""
        from harness.binary.tables import symbol_rows

        table = next((section for section in self.sections if section.kind == kind), None)
        if table is None:
            return None
        if table.link >= len(self.sections):
            return []
        names = self.sections[table.link].offset
        return symbol_rows(self.contents(table), lambda at: self.text_at(names + at), distinct)

    @cached_property
    def symbol_rows(self) -> "list[SymbolRow]":
        """The full symbol table, or the dynamic one if the file has been stripped."""
        # Each object file repeats the constants of its includes, so many rows are equal.
        rows = self.read_symbol_table(SHT_SYMTAB, distinct=True)
        if rows is None:
            rows = self.read_symbol_table(SHT_DYNSYM, distinct=True)
        return rows or []

    @cached_property
    def uses_libc(self) -> bool:
        if self.interpreter:
            return True
        if LIBC_START.encode() not in self.data:  # This spares reading the symbol table.
            return False
        return any(row.name == LIBC_START for row in self.symbol_rows)
