"""Makes small object files without an assembler, for the few routines that a link adds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from harness.binary.editing import SectionHeader
from harness.binary.loadable import (
    ELF_MAGIC,
    EM_X86_64,
    ET_REL,
    HEADER,
    SECTION_HEADER,
    SHF_ALLOC,
    SHF_EXECINSTR,
    SHT_SYMTAB,
)
from harness.binary.tables import (
    RELOCATION,
    SHN_UNDEF,
    SHT_PROGBITS,
    SHT_RELA,
    SHT_STRTAB,
    STB_GLOBAL,
    STT_FUNC,
    STT_NOTYPE,
    SYMBOL,
    join_info,
)

#: Machine code, in pieces. A string stands for the 32-bit distance to the symbol of that name, and
#: must be the last thing in its instruction.
Code = Sequence[bytes | str]

_R_X86_64_PC32 = 2
_DISTANCE_SIZE = 4
_CODE, _SYMBOLS, _STRINGS = 1, 2, 3  # the indices of the sections; 0 is always empty


def code_object(routines: Mapping[str, Code], section: str = ".text", alignment: int = 16) -> bytes:
    """An object file with one section, which holds these routines under global names."""
    strings, code = bytearray(1), bytearray()
    symbols = [bytes(SYMBOL.size)]
    relocations = []

    def add_string(text: str) -> int:
        offset = len(strings)
        strings.extend(text.encode() + b"\0")
        return offset

    def add_symbol(name: str, kind: int, section_index: int, value: int = 0, size: int = 0) -> int:
        info = join_info(STB_GLOBAL, kind)
        symbols.append(SYMBOL.pack(add_string(name), info, 0, section_index, value, size))
        return len(symbols) - 1

    for name, pieces in routines.items():
        start = len(code)
        for piece in pieces:
            if isinstance(piece, str):
                target = add_symbol(piece, STT_NOTYPE, SHN_UNDEF)
                relocations.append(
                    RELOCATION.pack(len(code), _R_X86_64_PC32, target, -_DISTANCE_SIZE)
                )
                code += bytes(_DISTANCE_SIZE)
            else:
                code += piece
        add_symbol(name, STT_FUNC, _CODE, start, size=len(code) - start)

    code_header = SectionHeader(
        add_string(section), SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, alignment=alignment
    )
    first_global = 1
    symbols_header = SectionHeader(
        add_string(".symtab"), SHT_SYMTAB, link=_STRINGS, info=first_global, alignment=8,
        entry_size=SYMBOL.size,
    )  # fmt: skip
    strings_header = SectionHeader(add_string(".strtab"), SHT_STRTAB)
    relocations_header = SectionHeader(
        add_string(f".rela{section}"), SHT_RELA, link=_SYMBOLS, info=_CODE, alignment=8,
        entry_size=RELOCATION.size,
    )  # fmt: skip
    sections = [
        (code_header, bytes(code)),
        (symbols_header, b"".join(symbols)),
        (strings_header, bytes(strings)),
    ]
    if relocations:
        sections.append((relocations_header, b"".join(relocations)))
    return _object_file(sections)


def _object_file(sections: Sequence[tuple[SectionHeader, bytes]]) -> bytes:
    """The file's header, the contents of its sections, and the table of their headers."""
    body, table = b"", bytes(SECTION_HEADER.size)
    for header, contents in sections:
        placed = header._replace(offset=HEADER.size + len(body), size=len(contents))
        table += SECTION_HEADER.pack(*placed)
        body += contents + bytes(-len(contents) % 16)
    file_header = HEADER.pack(
        *(ET_REL, EM_X86_64, 1),  # 1 is ELF's version.
        *(0, 0, HEADER.size + len(body)),  # the entry, the program headers, the section table
        *(0, HEADER.size, 0, 0),  # flags, this header's size, the program headers' size and count
        *(SECTION_HEADER.size, len(sections) + 1, _STRINGS),
    )
    identity = ELF_MAGIC + b"\x02\x01\x01"  # 64-bit, little-endian, version 1
    return identity + file_header[len(identity) :] + body + table
