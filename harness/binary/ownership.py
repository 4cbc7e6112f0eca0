"""Which parts of a program are the user's, and which belong to the C library.

Our own builds record the answer. For an executable built elsewhere it is worked out from the
symbols, and where they say nothing, all of the file counts as the user's.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from harness.binary import STAND_IN_SECTION
from harness.binary.tables import STT_FILE, STT_FUNC, STT_NOTYPE, STUB_SECTIONS, Row

if TYPE_CHECKING:
    from harness.binary.elf import Image

LIBC_START = "__libc_start_main"
#: The routines of the compiler's start files. The user's code is linked right after them.
START_ROUTINES = frozenset({
    "_start", "_start_c", "_dl_relocate_static_pie", "deregister_tm_clones", "register_tm_clones",
    "__do_global_dtors_aux", "frame_dummy", "__libc_csu_init", "__libc_csu_fini",
})  # fmt: skip
START_VARIABLES = frozenset({"data_start", "completed.0"})

Span = tuple[int, int]


class Ranges:
    """A set of addresses."""

    def __init__(self, spans: Iterable[Span], *, joined: bool = True) -> None:
        """Spans that touch become one, if they are to be `joined`."""
        self.ranges: list[range] = []
        for start, end in sorted(spans):
            if joined and self.ranges and start <= self.ranges[-1].stop:
                last = self.ranges.pop()
                start, end = last.start, max(last.stop, end)
            self.ranges.append(range(start, end))
        self._starts = [each.start for each in self.ranges]

    def around(self, address: int) -> range | None:
        index = bisect_right(self._starts, address) - 1
        return self.ranges[index] if index >= 0 and address < self.ranges[index].stop else None

    def __contains__(self, address: int) -> bool:
        return self.around(address) is not None


def library_spans(image: Image) -> Iterator[Span]:
    for library in image.libraries:
        yield library.extent
    loaded = [s for s in image.sections if s.loaded and s.name != STAND_IN_SECTION]
    if not image.uses_libc:
        return
    if image.facts:
        spans = [(section.address, section.address + section.size) for section in loaded]
        yield from _without(spans, Ranges(image.facts.own_ranges))
        return
    for section in loaded:
        if section.name in (*STUB_SECTIONS, ".init", ".fini"):
            yield section.address, section.address + section.size
    yield from _start_routines(image) if image.interpreter else _static_library(image)


def _without(spans: Iterable[Span], holes: Ranges) -> Iterator[Span]:
    for start, end in spans:
        for hole in holes.ranges:
            if hole.start < end and start < hole.stop:
                if start < hole.start:
                    yield start, hole.start
                start = hole.stop
        if start < end:
            yield start, end


def _routines(image: Image) -> Iterator[tuple[Span, list[Row]]]:
    """Each stretch of code from one label to the next, with the names that it goes by."""
    for index, section in enumerate(image.sections):
        if section.loaded and section.executable:
            rows = [row for row in image.symbol_rows if row.section == index and row.name]
            rows.sort(key=lambda row: row.value)
            groups = [list(group) for _, group in groupby(rows, lambda row: row.value)]
            edges = [image.base + group[0].value for group in groups]
            edges.append(section.address + section.size)
            for number, group in enumerate(groups):
                yield (edges[number], edges[number + 1]), group


def _start_routines(image: Image) -> Iterator[Span]:
    has_start_files = any(row.name == LIBC_START for row in image.symbol_rows)
    for span, rows in _routines(image):
        if has_start_files and any(row.name in START_ROUTINES for row in rows):
            yield span


def _static_library(image: Image) -> Iterator[Span]:
    """The user's code runs from the start files to the first routine that is the library's.

    `main` is the user's too, wherever the compiler put it.
    """
    private = _library_statics(image)
    after_start_files = False
    for span, rows in _routines(image):
        names = [row.name for row in rows]
        if START_ROUTINES.intersection(names):
            after_start_files = True
            yield span
        elif "main" in names or names[0].startswith("main."):
            continue
        elif not after_start_files or any(row in private or _is_reserved(row) for row in rows):
            after_start_files = False
            yield span


def _library_statics(image: Image) -> set[Row]:
    """A private symbol follows the name of its file. glibc's end in `.o`, and the first of musl's
    begins with `__`."""
    found, is_library = set(), False
    for row in image.symbol_rows:
        if row.kind == STT_FILE:
            is_library = row.name.endswith(".o") or row.name.startswith("__")
        elif is_library and row.kind == STT_FUNC and not row.exported:
            found.add(row)
    return found


def _is_reserved(row: Row) -> bool:
    return row.kind != STT_NOTYPE and row.name.startswith(("__", "_IO_", "_dl_", "_nl_"))
