"""Source files and lines, from DWARF."""

from __future__ import annotations

import codecs
import io
import os
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.binary.elf import Image, printable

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


class Lines:
    """The lines of the user's code. A library's code has none, even if its DWARF is there."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self.files: list[Path] = []
        try:
            self.spans = sorted(span for span in self._read() if not image.is_library(span.start))
        except Exception:  # pyelftools has no one error for damaged DWARF, which is not fatal.
            self.spans = []
        self._starts = [span.start for span in self.spans]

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
            index: find_source(
                self._image, os.fsdecode(os.path.join(folders[file.dir_index], file.name))
            )
            for index, file in enumerate(program["file_entry"], first)
        }
        self.files += files.values()
        base, last = self._image.base, None
        for entry in program.get_entries():
            if entry.is_extended and entry.command == DW_LNE_SET_ADDRESS and last is None:
                last = (entry.args[0], 1, 1)  # NASM writes no row for code on line 1.
            if state := entry.state:
                if last and state.address > last[0]:
                    yield Span(base + last[0], base + state.address, Line(files[last[1]], last[2]))
                last = None if state.end_sequence else (state.address, state.file, state.line)

    def at(self, address: int) -> Line | None:
        index = bisect_right(self._starts, address) - 1
        return self.spans[index].line if index >= 0 and address < self.spans[index].end else None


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
