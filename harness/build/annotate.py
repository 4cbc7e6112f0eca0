"""Adds the facts to a linked program: what only its build can know.

The notes on each object file give offsets in its sections. With the linker's map, those become
addresses in the program.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from harness.binary import facts
from harness.binary.editing import ElfFile
from harness.binary.loadable import SHF_ALLOC, SHF_EXECINSTR
from harness.binary.tables import SHN_UNDEF, STB_LOCAL
from harness.build.linkmap import PlacedSection, placed_sections
from harness.build.notes import Place
from harness.build.objects import ObjectFile


def annotated(
    program: bytes,
    link_map: str,
    objects: Mapping[str, ObjectFile],
    *,
    sources: Iterable[Path] = (),
    readable: Iterable[Path] = (),
    imports: Sequence[str] = (),
) -> bytes:
    """The program with its facts. `objects` are the user's, by their names in the linker's map."""
    found = facts.Facts(
        sources=[str(path) for path in sources],
        readable=[str(path) for path in readable],
        imports=list(imports),
        own_ranges=[],
        compiled_ranges=[],
        dwarf_ranges=[],
        files=[],
        code=[],
        shapes={},
        fields={},
        meanings={},
    )
    sections: dict[str, list[PlacedSection]] = {name: [] for name in objects}
    for section in placed_sections(link_map, objects):
        sections[section.file].append(section)
    placed_objects = [_PlacedObject(obj, sections[name]) for name, obj in objects.items()]
    definers = {name: placed for placed in placed_objects for name in placed.exported}
    file_indices: dict[str, int] = {}
    for placed in placed_objects:
        placed.add_ranges(found)
        placed.add_variables(found, definers)
        placed.add_code(found, file_indices)
    found.files.extend(file_indices)
    file = ElfFile(program)
    file.add_section(facts.SECTION, facts.encode(found))
    return file.to_bytes()


class _PlacedObject:
    """An object file, with the addresses that the linker gave its sections."""

    def __init__(self, obj: ObjectFile, placed: Sequence[PlacedSection]) -> None:
        self._notes = obj.notes
        self._placed = placed
        addresses = {section.name: section.address for section in placed}
        file = ElfFile(obj.data)
        names = file.section_names()
        #: The headers of the sections that are loaded, each with its address filled in.
        self._sections = {
            name: header._replace(address=addresses[name])
            for name, header in zip(names, file.sections, strict=True)
            if header.flags & SHF_ALLOC and name in addresses
        }
        # A compiler puts its name in the section `.comment`.
        comment = file.contents(names.index(".comment")) if ".comment" in names else b""
        self._is_compiled = b"GCC" in comment or b"clang" in comment
        self._label_addresses: dict[str, int] = {}
        self.exported: list[str] = []
        for symbol in file.symbols():
            if SHN_UNDEF < symbol.section < len(names) and names[symbol.section] in self._sections:
                self._label_addresses[symbol.name] = addresses[names[symbol.section]] + symbol.value
                if symbol.binding != STB_LOCAL:
                    self.exported.append(symbol.name)

    def add_ranges(self, found: facts.Facts) -> None:
        """Record which addresses this object fills."""
        for placed in self._placed:
            section = self._sections.get(placed.name)
            if section is None and placed.name != "COMMON":  # the map's name for `.comm` variables
                continue
            extent = (placed.address, placed.address + placed.size)
            found.own_ranges.append(extent)
            if self._is_compiled:
                found.compiled_ranges.append(extent)
            if section and section.flags & SHF_EXECINSTR and not self._notes.code:
                found.dwarf_ranges.append(extent)

    def add_variables(self, found: facts.Facts, definers: Mapping[str, _PlacedObject]) -> None:
        """Record shapes, and what each instruction names. `definers` has each global's object."""
        found.fields.update(self._notes.fields)
        for name, shape in self._notes.shapes.items():
            address = self._label_addresses.get(name)
            if address is not None and (shape.size or not self._is_code(address)):
                found.shapes[name, address] = shape
        for section, offset, name in self._notes.mentions:
            definer = self if name in self._label_addresses else definers.get(name)
            if definer and section in self._sections and definer._holds_data(name):
                instruction_byte = self._sections[section].address + offset
                found.meanings[instruction_byte] = definer._label_addresses[name]

    def _is_code(self, address: int) -> bool:
        return any(
            section.flags & SHF_EXECINSTR and 0 <= address - section.address <= section.size
            for section in self._sections.values()
        )

    def _holds_data(self, name: str) -> bool:
        """Whether a label is in a variable. One with no data may only mark a variable's end."""
        addresses, shapes = self._label_addresses, self._notes.shapes
        if self._is_code(addresses[name]):
            return False
        if name in shapes:
            return shapes[name].size > 0
        parent, _, _ = name.partition(".")  # of a local label
        if parent in shapes and parent in addresses:
            return 0 <= addresses[name] - addresses[parent] < shapes[parent].size
        return self._is_compiled

    def add_code(self, found: facts.Facts, file_indices: dict[str, int]) -> None:
        """Record the source line of each instruction. New files are added to `file_indices`."""

        def file_and_line(place: Place | None) -> tuple[int, int]:
            if place is None:
                return 0, 0
            return file_indices.setdefault(place.file, len(file_indices)), place.line

        for name, section in self._sections.items():
            if not section.flags & SHF_EXECINSTR:
                continue
            lines = [code for code in self._notes.code if code.section == name]
            ends = [*(code.offset for code in lines[1:]), section.size]
            found.code.extend(
                facts.Code(
                    section.address + code.offset,
                    end - code.offset,
                    *file_and_line(code.place),
                    *file_and_line(code.macro),
                    int(code.data),
                )
                for code, end in zip(lines, ends, strict=False)
                if code.place.file
            )
