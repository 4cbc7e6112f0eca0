"""Object files and archives: the names that each defines and needs."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from harness.binary.editing import ElfFile, SectionHeader
from harness.binary.loadable import (
    EM_X86_64,
    ET_REL,
    HEADER,
    OTHER_MACHINES,
    SECTION_HEADER,
    SHT_SYMTAB,
)
from harness.binary.tables import (
    RELOCATION,
    SHN_UNDEF,
    SHT_PROGBITS,
    SHT_RELA,
    SHT_STRTAB,
    STT_FILE,
    STT_FUNC,
    SYMBOL,
)
from harness.binary.text import printable
from harness.build.notes import Notes
from harness.errors import BuildError

STB_LOCAL, STB_GLOBAL = 0, 1
SHT_NOBITS = 8
SHF_ALLOC, SHF_EXECUTE = 2, 4
ARCHIVE_MAGIC = b"!<arch>\n"
OTHER_FORMATS = {
    (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe"): "a macOS (Mach-O) object",
    (b"\x64\x86", b"\x4c\x01", b"\x64\xaa"): "a Windows (COFF) object",
    (b"\x7fELF\x01",): "a 32-bit object",
}

_MEMBER_HEADER = struct.Struct("16s32x10s2x")
_R_X86_64_PC32 = 2
_SHT_DEPENDENT_LIBRARIES, _SHN_COMMON = 0x6FFF_4C04, 0xFFF2


class Unit:
    """An object file, and the user's file that it stands for."""

    def __init__(self, origin: Path, data: bytes, notes: Notes | None = None) -> None:
        self.origin, self.data = origin, data
        self.notes = notes or Notes([], {}, {}, [])
        self.exported: list[str] = []
        self.private: list[str] = []
        self.wanted: list[str] = []
        try:
            self._check_format()
            file = ElfFile(data)
            file.section_names()
            self._mend_for_lld(file)
            for symbol in file.symbols():
                if symbol.section == SHN_UNDEF:
                    if symbol.binding == STB_GLOBAL:  # A weak name may stay undefined.
                        self.wanted.append(symbol.name)
                elif symbol.binding != STB_LOCAL:
                    self.exported.append(symbol.name)
                elif symbol.kind != STT_FILE:
                    self.private.append(symbol.name)
        except (ValueError, IndexError, OverflowError, struct.error):
            raise BuildError(f"{origin} is a truncated or damaged object file") from None

    def _mend_for_lld(self, file: ElfFile) -> None:
        """LLD refuses a `common` with no alignment, which NASM writes. And it would read any file
        that `#pragma comment(lib, ...)` names, and quote it."""
        unaligned = [s for s in file.symbols() if s.section == _SHN_COMMON and not s.value]
        for symbol in unaligned:
            file.set_value(symbol, 1)
        naming = [i for i, s in enumerate(file.sections) if s.kind == _SHT_DEPENDENT_LIBRARIES]
        for index in naming:
            file.sections[index] = file.sections[index]._replace(kind=SHT_PROGBITS)
        if unaligned or naming:
            self.data = file.to_bytes()

    def _check_format(self) -> None:
        for magic, what in OTHER_FORMATS.items():
            if self.data.startswith(magic):
                raise BuildError(f"{self.origin} is {what}. Assemble it with `nasm -f elf64`.")
        if not self.data.startswith(b"\x7fELF"):
            raise BuildError(f"{self.origin} is not an ELF object file")
        kind, machine, *_ = HEADER.unpack_from(self.data)
        if machine != EM_X86_64:
            other = OTHER_MACHINES.get(machine, f"machine {machine}")
            raise BuildError(f"{self.origin} is for {other}, not for x86-64")
        if kind != ET_REL:
            raise BuildError(f"{self.origin} is linked already, and is not an object file")


def archive_members(path: Path, data: bytes) -> Iterator[Unit]:
    """The objects in a `.a` file, in GNU's format or in BSD's."""
    if not data.startswith(ARCHIVE_MAGIC):
        thin = data.startswith(b"!<thin>")
        what = "a thin archive, which holds no code" if thin else "not an archive of object files"
        raise BuildError(f"{path} is {what}")
    position, long_names = len(ARCHIVE_MAGIC), b""
    while position < len(data):
        try:
            name, digits = _MEMBER_HEADER.unpack_from(data, position)
            name, size = name.rstrip(), abs(int(digits))
            position += _MEMBER_HEADER.size
            contents = data[position : position + size]
            position += size + size % 2
            if name.startswith(b"#1/"):
                length = int(name[3:])
                name, contents = contents[:length].rstrip(b"\0"), contents[length:]
            elif name[:1] == b"/" and name[1:].isdigit():
                name = long_names[int(name[1:]) :].partition(b"\n")[0]
        except (ValueError, struct.error):
            raise BuildError(f"{path} is a truncated or damaged archive") from None
        if name == b"//":
            long_names = contents
        elif name not in (b"/", b"/SYM64/") and not name.startswith(b"__.SYMDEF"):
            member = printable(name.rstrip(b"/").decode(errors="replace"))
            yield Unit(Path(f"{path}({member})"), contents)


def archive_index(file: BinaryIO) -> set[str]:
    """The names that an archive defines, from the index at its start. The magic has been read."""
    name, digits = _MEMBER_HEADER.unpack(file.read(_MEMBER_HEADER.size))
    if name.rstrip() != b"/":
        return set()
    index = file.read(int(digits))
    count = int.from_bytes(index[:4], "big")
    return set(index[4 + 4 * count :].decode(errors="replace").split("\0"))


def needed_members(
    units: Sequence[Unit], members: Sequence[Unit], also_wanted: Sequence[str]
) -> list[Unit]:
    """The archive members that a linker would take, whatever the order of the files."""
    definer = {name: member for member in reversed(members) for name in member.exported}
    defined = {name for unit in units for name in unit.exported}
    wanted = [*also_wanted, *(name for unit in units for name in unit.wanted)]
    taken = []
    for name in wanted:  # The list grows as members are taken.
        if name not in defined and name in definer:
            member = definer[name]
            taken.append(member)
            defined.update(member.exported)
            wanted += member.wanted
    return taken


def code_object(
    section: str, routines: Sequence[tuple[str, bytes]], alignment: int = 16, jumps_to: str = ""
) -> bytes:
    """An object file with one section of global routines, made without an assembler.

    With `jumps_to`, the code's last four bytes become the distance to that symbol.
    """
    strings, symbols, code = bytearray(1), bytearray(SYMBOL.size), b""

    def string(text: str) -> int:
        offset = len(strings)
        strings.extend(text.encode() + b"\0")
        return offset

    for name, body in routines:
        symbols += SYMBOL.pack(string(name), STB_GLOBAL << 4 | STT_FUNC, 0, 1, len(code), len(body))
        code += body
    table = SectionHeader(string(".symtab"), SHT_SYMTAB, link=3, info=1, entry_size=SYMBOL.size)
    parts: list[tuple[SectionHeader, bytes | bytearray]] = [
        (
            SectionHeader(
                string(section), SHT_PROGBITS, SHF_ALLOC | SHF_EXECUTE, alignment=alignment
            ),
            code,
        ),
        (table._replace(alignment=8), symbols),
        (SectionHeader(string(".strtab"), SHT_STRTAB), strings),
    ]
    if jumps_to:
        relocation = RELOCATION.pack(len(code) - 4, _R_X86_64_PC32, len(routines) + 1, -4)
        symbols += SYMBOL.pack(string(jumps_to), STB_GLOBAL << 4, 0, SHN_UNDEF, 0, 0)
        table = SectionHeader(string(f".rela{section}"), SHT_RELA, link=2, info=1, alignment=8)
        parts.append((table._replace(entry_size=RELOCATION.size), relocation))
    body, headers = b"", bytes(SECTION_HEADER.size)
    for header, contents in parts:
        placed = header._replace(offset=HEADER.size + len(body), size=len(contents))
        headers += SECTION_HEADER.pack(*placed)
        body += contents + bytes(-len(contents) % 16)
    fields = (ET_REL, EM_X86_64, 1, 0, 0, HEADER.size + len(body), 0, HEADER.size, 0, 0)
    identity = b"\x7fELF\x02\x01\x01"  # 64-bit, little-endian, version 1
    head = HEADER.pack(*fields, SECTION_HEADER.size, len(parts) + 1, 3)
    return identity + head[len(identity) :] + body + headers
