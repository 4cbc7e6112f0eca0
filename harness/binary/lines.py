"""The source line of each address, from the build's facts or from DWARF, and its text."""

from __future__ import annotations

import codecs
import io
import os
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.binary.facts import Facts
from harness.binary.loadable import LoadableFile
from harness.binary.ranges import Ranges
from harness.binary.text import printable

DW_LNE_SET_ADDRESS = 2
MAX_SOURCE_BYTES = 16 << 20
SOURCE_SUFFIXES = frozenset({".asm", ".nasm", ".inc", ".mac", ".s", ".c", ".h"})


class Line(NamedTuple):
    """A line of a source file, counted from 1."""

    path: Path
    number: int

    def __str__(self) -> str:
        return f"{shown(self.path)}:{self.number}"

    @property
    def text(self) -> str:
        """The line's text, which is empty if the source cannot be read."""
        lines = source_lines(self.path)
        if not 0 < self.number <= len(lines):
            return ""
        return printable(lines[self.number - 1].expandtabs().strip())


class Span(NamedTuple):
    """The addresses of the bytes that one line made."""

    start: int
    end: int
    line: Line
    data: bool = False  # whether they are known to be data or padding, and not instructions


class Lines:
    """The lines of the user's code. A library's code has none, even if its DWARF is there.

    Code from a macro has the line that uses the macro, where the build recorded that.
    """

    def __init__(self, program: LoadableFile, is_library: Callable[[int], bool]) -> None:
        self._program = program
        self.files: list[Path] = []
        self.spans: list[Span] = []
        self._macro_spans: list[Span] = []  # with the macro's own line
        try:
            if program.facts:
                self._add_recorded(program.facts)
            if program.facts is None or program.facts.dwarf_ranges:
                self._add_dwarf(is_library)
        except Exception:  # Damaged DWARF is not fatal, and pyelftools may raise anything for it.
            pass
        self.spans.sort()
        self._macro_spans.sort()
        self._starts = [span.start for span in self.spans]
        self._macro_starts = [span.start for span in self._macro_spans]

    def _add_recorded(self, facts: Facts) -> None:
        paths = [self._allowed_source(name) for name in facts.files]
        self.files += filter(None, paths)
        for code in facts.code:
            start, end = code.start, code.start + code.size
            if path := paths[code.file]:
                self._append_or_extend(Span(start, end, Line(path, code.line), bool(code.data)))
            if code.macro_line and (path := paths[code.macro_file]):
                self._macro_spans.append(Span(start, end, Line(path, code.macro_line)))

    def _append_or_extend(self, span: Span) -> None:
        """The instructions that one use of a macro makes become one span."""
        last = self.spans[-1] if self.spans else None
        if last and last.end == span.start and (last.line, last.data) == (span.line, span.data):
            self.spans[-1] = last._replace(end=span.end)
        else:
            self.spans.append(span)

    def _add_dwarf(self, is_library: Callable[[int], bool]) -> None:
        facts = self._program.facts
        wanted = Ranges(facts.dwarf_ranges) if facts else None
        for span in self._read_dwarf():
            if not is_library(span.start) and (wanted is None or span.start in wanted):
                self.spans.append(span)

    def _allowed_source(self, name: str) -> Path | None:
        """A source's path, or None if the build was not allowed to read that file.

        A `%line` directive can name any file at all, and its text must not be shown.
        """
        path, facts = find_source(self._program, name), self._program.facts
        if facts and facts.readable and os.path.exists(path):
            return path if any(map(path.is_relative_to, facts.readable)) else None
        return path

    def _read_dwarf(self) -> Iterator[Span]:
        if not any(section.name == ".debug_line" for section in self._program.sections):
            return
        from elftools.elf.elffile import ELFFile

        elf: Any = ELFFile(io.BytesIO(self._program.data))
        dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        for unit in dwarf.iter_CUs():
            line_table = dwarf.line_program_for_CU(unit)
            if line_table is not None:
                yield from self._dwarf_spans(line_table)

    def _dwarf_files(self, line_table: Any) -> dict[int, Path | None]:
        """The files of one line table, by their index."""
        folders = list(line_table["include_directory"])
        first_index = 0
        if line_table["version"] < 5:  # Both lists count from 1, and folder 0 is the current one.
            folders.insert(0, b"")
            first_index = 1
        return {
            index: self._allowed_source(
                os.fsdecode(os.path.join(folders[file.dir_index], file.name))
            )
            for index, file in enumerate(line_table["file_entry"], first_index)
        }

    def _dwarf_spans(self, line_table: Any) -> Iterator[Span]:
        """Each row of the table begins a span, which ends at the next row's address."""
        paths, base = self._dwarf_files(line_table), self._program.base
        self.files += filter(None, paths.values())
        open_row = None  # its address, file and line
        for entry in line_table.get_entries():
            if open_row is None and entry.is_extended and entry.command == DW_LNE_SET_ADDRESS:
                open_row = (entry.args[0], 1, 1)  # NASM writes no row for code on line 1.
            row = entry.state
            if not row:
                continue
            if open_row:
                start, file, number = open_row
                if row.address > start and number and (path := paths[file]):
                    yield Span(base + start, base + row.address, Line(path, number))
            open_row = None if row.end_sequence else (row.address, row.file, row.line)

    def at(self, address: int) -> Line | None:
        return _line_at(self.spans, self._starts, address)

    def macro_at(self, address: int) -> Line | None:
        """For code from a macro, the macro's own line. A macro marked `.nolist` has none."""
        return _line_at(self._macro_spans, self._macro_starts, address)


def _line_at(spans: list[Span], starts: list[int], address: int) -> Line | None:
    index = bisect_right(starts, address) - 1
    return spans[index].line if index >= 0 and address < spans[index].end else None


def find_source(program: LoadableFile, name: str) -> Path:
    """The file that a program's debug information means by a name, which may be relative.

    It is looked for beside the program, in the current folder, and then above the program.
    """
    beside, *above = program.path.resolve().parents
    for folder in (beside, Path.cwd(), *above):
        if os.path.isfile(folder / name):
            return (folder / name).resolve()
    return Path(name)


def listed_sources(program: LoadableFile) -> set[Path]:
    """The sources that the harness built it from. Unlike DWARF, this has files of only data."""
    return set(map(Path, program.facts.sources)) if program.facts else set()


@lru_cache(maxsize=256)
def source_lines(path: Path) -> list[str]:
    """A file's lines. It must have a source's suffix, since DWARF can name any file at all."""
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
