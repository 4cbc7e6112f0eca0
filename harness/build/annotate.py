"""Records in a linked program what only its build can know."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from harness.binary import facts
from harness.binary.editing import ElfFile
from harness.binary.tables import SHN_UNDEF
from harness.build.linkmap import Placed, placed_sections
from harness.build.notes import Place
from harness.build.objects import SHF_ALLOC, SHF_EXECUTE, STB_LOCAL, Unit


def annotated(
    program: bytes,
    link_map: str,
    units: Mapping[str, Unit],
    *,
    sources: Iterable[Path] = (),
    readable: Iterable[Path] = (),
    imports: Sequence[str] = (),
) -> bytes:
    """`units` has each of the user's object files, by the name that it has in the map."""
    found = facts.Facts(
        [*map(str, sources)], [*map(str, readable)], [], [], [], [*imports], [], [], {}, {}, {}
    )
    parts: dict[str, list[Placed]] = {name: [] for name in units}
    for part in placed_sections(link_map, units):
        parts[part.file].append(part)
    placed = [_PlacedUnit(unit, parts[name]) for name, unit in units.items()]
    exported = {name: each for each in placed for name in each.exported}
    files: dict[str, int] = {}
    for each in placed:
        each.add_ranges(found)
        each.add_variables(found, exported)
        each.add_code(found, files)
    found.files.extend(files)
    file = ElfFile(program)
    file.add_section(facts.SECTION, facts.encode(found))
    return file.to_bytes()


class _PlacedUnit:
    """An object file, with the addresses that the linker gave its sections."""

    def __init__(self, unit: Unit, parts: Sequence[Placed]) -> None:
        self._notes, self._parts = unit.notes, parts
        addresses = {part.section: part.address for part in parts}
        file = ElfFile(unit.data)
        names = file.section_names()
        self._sections = {
            name: header._replace(address=addresses[name])
            for name, header in zip(names, file.sections, strict=True)
            if header.flags & SHF_ALLOC and name in addresses
        }
        # A compiler signs its work in `.comment`.
        comment = file.contents(names.index(".comment")) if ".comment" in names else b""
        self._is_compiled = b"GCC" in comment or b"clang" in comment
        self._labels: dict[str, int] = {}
        self.exported: list[str] = []
        for symbol in file.symbols():
            if SHN_UNDEF < symbol.section < len(names) and names[symbol.section] in self._sections:
                self._labels[symbol.name] = addresses[names[symbol.section]] + symbol.value
                if symbol.binding != STB_LOCAL:
                    self.exported.append(symbol.name)

    def add_ranges(self, found: facts.Facts) -> None:
        for part in self._parts:
            section = self._sections.get(part.section)
            if section is None and part.section != "COMMON":  # the place of `.comm` variables
                continue
            span = (part.address, part.address + part.size)
            found.own_ranges.append(span)
            if self._is_compiled:
                found.compiled_ranges.append(span)
            if section and section.flags & SHF_EXECUTE and not self._notes.code:
                found.dwarf_ranges.append(span)

    def add_variables(self, found: facts.Facts, exported: Mapping[str, _PlacedUnit]) -> None:
        found.fields.update(self._notes.fields)
        for name, shape in self._notes.shapes.items():
            if name in self._labels and (shape.size or not self._is_code(self._labels[name])):
                found.shapes[name, self._labels[name]] = shape
        for section, offset, name in self._notes.mentions:
            owner = self if name in self._labels else exported.get(name)
            if owner and section in self._sections and owner._holds_data(name):
                found.meanings[self._sections[section].address + offset] = owner._labels[name]

    def _is_code(self, address: int) -> bool:
        code = (each for each in self._sections.values() if each.flags & SHF_EXECUTE)
        return any(0 <= address - section.address <= section.size for section in code)

    def _holds_data(self, name: str) -> bool:
        """A label with no data of its own may mark the end of the variable before it."""
        if self._is_code(self._labels[name]):
            return False
        shapes = self._notes.shapes
        if name in shapes:
            return shapes[name].size > 0
        outer = name.partition(".")[0]  # of a local label
        if outer in shapes and outer in self._labels:
            return 0 <= self._labels[name] - self._labels[outer] < shapes[outer].size
        return self._is_compiled

    def add_code(self, found: facts.Facts, files: dict[str, int]) -> None:
        def numbers(place: Place | None) -> tuple[int, int]:
            return (files.setdefault(place.file, len(files)), place.line) if place else (0, 0)

        for name, section in self._sections.items():
            if section.flags & SHF_EXECUTE:
                rows = [row for row in self._notes.code if row.section == name]
                ends = [*(row.offset for row in rows), section.size][1:]
                found.code.extend(
                    facts.Code(
                        section.address + row.offset,
                        end - row.offset,
                        *numbers(row.place),
                        *numbers(row.macro),
                        int(row.data),
                    )
                    for row, end in zip(rows, ends, strict=True)
                    if row.place.file
                )
