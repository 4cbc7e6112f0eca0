"""Object files and archives: the names that each defines and needs."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from harness.binary.editing import ElfFile
from harness.binary.loadable import ELF_MAGIC, EM_X86_64, ET_REL, FileHeader, machine_name
from harness.binary.tables import (
    SHN_COMMON,
    SHN_UNDEF,
    SHT_PROGBITS,
    STB_GLOBAL,
    STB_LOCAL,
    STT_FILE,
)
from harness.binary.text import printable
from harness.build.notes import Notes
from harness.errors import BuildError

ARCHIVE_MAGIC = b"!<arch>\n"
OTHER_FORMATS = {
    (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe"): "a macOS (Mach-O) object",
    (b"\x64\x86", b"\x4c\x01", b"\x64\xaa"): "a Windows (COFF) object",
    (b"\x7fELF\x01",): "a 32-bit object",
}

_MEMBER_HEADER = struct.Struct("16s32x10s2x")  # its name, and its size in decimal digits
# The names of an archive's members that are not objects.
_LONG_NAMES = b"//"
_GNU_INDEX, _GNU_INDEX_64, _BSD_INDEX = b"/", b"/SYM64/", b"__.SYMDEF"
_SHT_LLVM_DEPENDENT_LIBRARIES = 0x6FFF_4C04


class ObjectFile:
    """An object file that has been checked. `origin` is the user's file that it came from."""

    def __init__(self, origin: Path, data: bytes, notes: Notes | None = None) -> None:
        self.origin = origin
        self.data = data
        self.notes = notes or Notes.empty()
        # The names that it defines for other files, defines for itself, and needs from others.
        self.exported: list[str] = []
        self.private: list[str] = []
        self.wanted: list[str] = []
        try:
            self._check_format()
            file = ElfFile(data)
            file.section_names()  # This fails now, and not later, if the names are damaged.
            self._prepare_for_lld(file)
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

    def _prepare_for_lld(self, file: ElfFile) -> None:
        # NASM writes a `common` with no alignment, which LLD refuses.
        unaligned = [
            each for each in file.symbols() if each.section == SHN_COMMON and not each.value
        ]
        for symbol in unaligned:
            file.set_value(symbol, 1)  # A common symbol's value is its alignment.
        # LLD would read any file that `#pragma comment(lib, ...)` names, and quote it in an error.
        names_libraries = False
        for index, section in enumerate(file.sections):
            if section.kind == _SHT_LLVM_DEPENDENT_LIBRARIES:
                file.sections[index] = section._replace(kind=SHT_PROGBITS)
                names_libraries = True
        if unaligned or names_libraries:
            self.data = file.to_bytes()

    def _check_format(self) -> None:
        for magic, what in OTHER_FORMATS.items():
            if self.data.startswith(magic):
                raise BuildError(f"{self.origin} is {what}. Assemble it with `nasm -f elf64`.")
        if not self.data.startswith(ELF_MAGIC):
            raise BuildError(f"{self.origin} is not an ELF object file")
        header = FileHeader(self.data)
        if header.machine != EM_X86_64:
            other = machine_name(header.machine)
            raise BuildError(f"{self.origin} is for {other}, not for x86-64")
        if header.kind != ET_REL:
            raise BuildError(f"{self.origin} is linked already, and is not an object file")


def archive_members(path: Path, data: bytes) -> Iterator[ObjectFile]:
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
            position += size + size % 2  # Members begin at even offsets.
            if name.startswith(b"#1/"):  # BSD: the contents begin with a name of this length.
                length = int(name[3:])
                name, contents = contents[:length].rstrip(b"\0"), contents[length:]
            elif name[:1] == b"/" and name[1:].isdigit():  # GNU: an offset into the long names
                name = long_names[int(name[1:]) :].partition(b"\n")[0]
        except (ValueError, struct.error):
            raise BuildError(f"{path} is a truncated or damaged archive") from None
        if name == _LONG_NAMES:
            long_names = contents
        elif name not in (_GNU_INDEX, _GNU_INDEX_64) and not name.startswith(_BSD_INDEX):
            member = printable(name.rstrip(b"/").decode(errors="replace"))
            yield ObjectFile(Path(f"{path}({member})"), contents)


def archive_index(file: BinaryIO) -> set[str]:
    """The names that an archive defines, from its index. The file's position is past the magic."""
    name, digits = _MEMBER_HEADER.unpack(file.read(_MEMBER_HEADER.size))
    if name.rstrip() != _GNU_INDEX:
        return set()
    index = file.read(int(digits))
    count = int.from_bytes(index[:4], "big")  # So many 4-byte offsets follow, and then the names.
    return set(index[4 + 4 * count :].decode(errors="replace").split("\0"))


def needed_members(
    objects: Sequence[ObjectFile], members: Sequence[ObjectFile], also_wanted: Sequence[str]
) -> list[ObjectFile]:
    """The archive members that a linker would take, whatever the order of the files."""
    definer = {name: member for member in reversed(members) for name in member.exported}
    defined = {name for obj in objects for name in obj.exported}
    wanted = [*also_wanted, *(name for obj in objects for name in obj.wanted)]
    taken = []
    for name in wanted:  # The list grows as members are taken.
        if name not in defined and name in definer:
            member = definer[name]
            taken.append(member)
            defined.update(member.exported)
            wanted += member.wanted
    return taken
