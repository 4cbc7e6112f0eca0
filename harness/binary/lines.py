"""Source files and lines, from DWARF."""

from __future__ import annotations

import codecs
import io
import os
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.binary.facts import Facts
from harness.binary.ownership import Ranges
from harness.binary.text import printable

if TYPE_CHECKING:
    from harness.binary.elf import Image

DW_LNE_SET_ADDRESS = 2
MAX_SOURCE_BYTES = 16 << 20
SOURCE_SUFFIXES = frozenset({".asm", ".nasm", ".inc", ".mac", ".s", ".c", ".h"})


class Line(NamedTuple):
    path: Path
    number: int

    def __str__(self) -> str:
        return f"{shown(self.path)}:{self.number}"

    @property
    def text(self) -> str:
        """The line itself, or nothing where the source is not at hand."""
        lines = source_lines(self.path)
        if not 0 < self.number <= len(lines):
            return ""
        return printable(lines[self.number - 1].expandtabs().strip())


class Span(NamedTuple):
    start: int
    end: int
    line: Line
    data: bool = False  # known to be data or padding, and not instructions


class Lines:
    """The lines of the user's code. A library's code has none, even if its DWARF is there.

    Code from a macro has the line that uses the macro, where the build recorded that.
    """

    def __init__(self, image: Image) -> None:
        self._image = image
        self.files: list[Path] = []
        self.spans: list[Span] = []
        self._macros: list[Span] = []
        try:
            if image.facts:
                self._add_recorded(image.facts)
            if image.facts is None or image.facts.dwarf_ranges:
                self._add_dwarf()
        except Exception:  # pyelftools has no one error for damaged DWARF, which is not fatal.
            pass
        self.spans.sort()
        self._macros.sort()
        self._starts = [span.start for span in self.spans]

    def _add_recorded(self, facts: Facts) -> None:
        files = [self._source(name) for name in facts.files]
        self.files += filter(None, files)
        for start, size, file, number, macro_file, macro_line, data in facts.code:
            if path := files[file]:
                span = Span(start, start + size, Line(path, number), bool(data))
                last = self.spans[-1] if self.spans else None
                if last and (last.end, last.line, last.data) == (start, span.line, span.data):
                    span = span._replace(start=self.spans.pop().start)
                self.spans.append(span)
            if macro_line and (path := files[macro_file]):
                self._macros.append(Span(start, start + size, Line(path, macro_line)))

    def _add_dwarf(self) -> None:
        image = self._image
        wanted = Ranges(image.facts.dwarf_ranges) if image.facts else None
        for span in self._read():
            if not image.is_library(span.start) and (wanted is None or span.start in wanted):
                self.spans.append(span)

    def _source(self, name: str) -> Path | None:
        """None for a file that the build might not read: `%line` can name any file at all."""
        path, facts = find_source(self._image, name), self._image.facts
        if facts and facts.readable and os.path.exists(path):
            return path if any(map(path.is_relative_to, facts.readable)) else None
        return path

    def _read(self) -> Iterator[Span]:
        if not any(section.name == ".debug_line" for section in self._image.sections):
            return
        from elftools.elf.elffile import ELFFile

        elf: Any = ELFFile(io.BytesIO(self._image.data))
        dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        for unit in dwarf.iter_CUs():
            program = dwarf.line_program_for_CU(unit)
            if program is not None:
                yield from self._spans(program)

    def _spans(self, program: Any) -> Iterator[Span]:
        first = 0 if program["version"] >= 5 else 1
        folders = [b""] * first + list(program["include_directory"])
        files = {
            index: self._source(os.fsdecode(os.path.join(folders[file.dir_index], file.name)))
            for index, file in enumerate(program["file_entry"], first)
        }
        self.files += filter(None, files.values())
        base, last = self._image.base, None
        for entry in program.get_entries():
            if entry.is_extended and entry.command == DW_LNE_SET_ADDRESS and last is None:
                last = (entry.args[0], 1, 1)  # NASM writes no row for code on line 1.
            if state := entry.state:
                if last and state.address > last[0] and last[2] and (path := files[last[1]]):
                    yield Span(base + last[0], base + state.address, Line(path, last[2]))
                last = None if state.end_sequence else (state.address, state.file, state.line)

    def at(self, address: int) -> Line | None:
        index = bisect_right(self._starts, address) - 1
        return self.spans[index].line if index >= 0 and address < self.spans[index].end else None

    def macro_at(self, address: int) -> Line | None:
        """For code from a macro, the macro's own line. A macro marked `.nolist` has none."""
        index = bisect_right(self._macros, address, key=lambda span: span.start) - 1
        return (
            self._macros[index].line if index >= 0 and address < self._macros[index].end else None
        )


def find_source(image: Image, name: str) -> Path:
    """NASM records names as it was given them: look beside the program, here, then above it."""
    beside, *above = image.path.resolve().parents
    for folder in (beside, Path.cwd(), *above):
        if os.path.isfile(folder / name):
            return (folder / name).resolve()
    return Path(name)


def listed_sources(image: Image) -> set[Path]:
    """What the harness built it from. DWARF does not name a file that holds only data."""
    return set(map(Path, image.facts.sources)) if image.facts else set()


@lru_cache(maxsize=256)
def source_lines(path: Path) -> list[str]:
    """Only what is named like source is read: a program can name any file in its DWARF."""
    if path.suffix.lower() not in SOURCE_SUFFIXES or not os.path.isfile(path):
        return []
    try:
        with path.open("rb") as file:
            return plain_text(file.read(MAX_SOURCE_BYTES)).decode(errors="replace").split("\n")
    except OSError:
        return []


def plain_text(data: bytes) -> bytes:
    """The text with no byte-order mark, with Unix line ends, and not in UTF-16."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def shown(path: Path) -> str:
    """A path as the user would type it."""
    here = Path.cwd()
    return printable((path.relative_to(here) if path.is_relative_to(here) else path).as_posix())
