"""Records in a linked program what only its build can know."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from harness.binary import facts
from harness.binary.editing import ElfFile
from harness.build.link import Linked
from harness.build.linkmap import placed_sections

SHF_ALLOC = 2


def annotated(linked: Linked, sources: Iterable[Path]) -> bytes:
    loaded = {name: _loaded_sections(unit.data) for name, unit in linked.units.items()}
    found = facts.Facts([*map(str, sources)], [], [], linked.imports)
    for placed in placed_sections(linked.link_map, linked.units):
        if placed.section in loaded[placed.file]:
            span = (placed.address, placed.address + placed.size)
            found.own_ranges.append(span)
            if _is_compiled(linked.units[placed.file].data):
                found.compiled_ranges.append(span)
    program = ElfFile(linked.program)
    program.add_section(facts.SECTION, facts.encode(found))
    return program.to_bytes()


def _loaded_sections(data: bytes) -> set[str]:
    file = ElfFile(data)
    named = zip(file.section_names(), file.sections, strict=True)
    return {"COMMON", *(name for name, section in named if section.flags & SHF_ALLOC)}


def _is_compiled(data: bytes) -> bool:
    """A compiler signs its work in the section `.comment`."""
    file = ElfFile(data)
    comments = (index for index, name in enumerate(file.section_names()) if name == ".comment")
    return any(word in file.contents(i) for i in comments for word in (b"GCC", b"clang"))
