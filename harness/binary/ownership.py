"""Which parts of a program are the user's, and which belong to the C library.

The harness's own builds record the answer. For an executable that was built elsewhere, it is worked
out from the symbols. If it has none, all of the file counts as the user's.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from harness.binary import STAND_IN_SECTION
from harness.binary.loadable import LIBC_START, LoadableFile
from harness.binary.ranges import Extent, Ranges
from harness.binary.tables import STT_FILE, STT_FUNC, STT_NOTYPE, STUB_SECTIONS, SymbolRow

#: The routines of the compiler's start files (crt1.o and so on). The user's code is linked next.
START_ROUTINES = frozenset({
    "_start", "_start_c", "_dl_relocate_static_pie", "deregister_tm_clones", "register_tm_clones",
    "__do_global_dtors_aux", "frame_dummy", "__libc_csu_init", "__libc_csu_fini",
})  # fmt: skip
#: Those variables of the start files whose names do not begin with an underscore.
START_VARIABLES = frozenset({"data_start", "completed.0"})
_RESERVED_PREFIXES = ("__", "_IO_", "_dl_", "_nl_")


def library_extents(program: LoadableFile) -> Iterator[Extent]:
    """The parts of a program's file that are from the C library, its start files or the PLT."""
    if not program.uses_libc:
        return
    loaded = [each for each in program.sections if each.loaded and each.name != STAND_IN_SECTION]
    if program.facts:
        users_code = Ranges(program.facts.own_ranges)
        for section in loaded:
            yield from users_code.gaps(section.address, section.end)
        return
    for section in loaded:
        if section.name in (*STUB_SECTIONS, ".init", ".fini"):
            yield section.address, section.end
    if program.interpreter:
        yield from _start_routines(program)
    else:
        yield from _static_library_routines(program)


def _routines(program: LoadableFile) -> Iterator[tuple[Extent, list[SymbolRow]]]:
    """Each stretch of code from one label to the next, with all the symbols at its start."""
    for index, section in enumerate(program.sections):
        if section.loaded and section.executable:
            rows = [row for row in program.symbol_rows if row.section == index and row.name]
            rows.sort(key=lambda row: row.value)
            aliases = [list(group) for _, group in groupby(rows, lambda row: row.value)]
            starts = [program.base + group[0].value for group in aliases]
            ends = [*starts[1:], section.end]
            for start, end, group in zip(starts, ends, aliases, strict=False):
                yield (start, end), group


def _start_routines(program: LoadableFile) -> Iterator[Extent]:
    """In a dynamic program, only the start files' routines are not the user's."""
    has_start_files = any(row.name == LIBC_START for row in program.symbol_rows)
    for extent, rows in _routines(program):
        if has_start_files and any(row.name in START_ROUTINES for row in rows):
            yield extent


def _static_library_routines(program: LoadableFile) -> Iterator[Extent]:
    """In a static program, the linker lays out the start files, the user's code, then the library.

    So the user's code ends at the first routine that is plainly the library's. `main` is the user's
    wherever it lies, since a compiler may put it in a section of its own.
    """
    library_statics = _library_statics(program)
    in_users_code = False
    for extent, rows in _routines(program):
        names = [row.name for row in rows]
        if START_ROUTINES.intersection(names):
            in_users_code = True  # from the next routine on
            yield extent
        elif "main" in names or names[0].startswith("main."):
            continue
        elif not in_users_code or any(row in library_statics or _is_reserved(row) for row in rows):
            in_users_code = False
            yield extent


def _library_statics(program: LoadableFile) -> set[SymbolRow]:
    """The C library's private functions.

    In the symbol table, each file's private symbols follow its name. The names of glibc's files end
    in `.o`, and the name of the first of musl's begins with `__`.
    """
    statics, in_library_file = set(), False
    for row in program.symbol_rows:
        if row.kind == STT_FILE:
            in_library_file = row.name.endswith(".o") or row.name.startswith("__")
        elif in_library_file and row.kind == STT_FUNC and not row.exported:
            statics.add(row)
    return statics


def _is_reserved(row: SymbolRow) -> bool:
    """Whether a symbol is named as only a C library names its own. NASM's labels have no type."""
    return row.kind != STT_NOTYPE and row.name.startswith(_RESERVED_PREFIXES)
