"""What a build knew about a program, kept in a section of its file that is not loaded.

The section holds compressed JSON. A program with no such section, or with one of another version,
counts as built elsewhere.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Collection
from typing import Any, NamedTuple

SECTION = ".debug_harness"  # `strip` removes any section whose name begins with .debug
VERSION = 1
MAX_BYTES = 256 << 20  # once decompressed
NUMBER_SIZES = (1, 2, 4, 8)


class Shape(NamedTuple):
    """How to read a variable: as an array of numbers of one size."""

    size: int  # of the whole, in bytes
    element: int  # the size of each number; 1 for text, and for a mix of sizes
    real: bool = False  # whether the numbers are floating point

    @classmethod
    def of(cls, size: int, units: Collection[int], real: bool) -> Shape:
        """The shape of data that was declared with elements of these sizes."""
        is_uniform = len(units) == 1 and min(units) in NUMBER_SIZES
        element = min(units) if is_uniform else 1
        return cls(size - size % element, element, real and element >= 4)


class Code(NamedTuple):
    """The bytes that one line made. A file is given by its index in `Facts.files`."""

    start: int
    size: int
    file: int
    line: int
    macro_file: int
    macro_line: int  # 0 if it is not from a macro
    data: int  # 1 for data or padding


class Facts(NamedTuple):
    """All that a build records. An extent is a start address, and the address after the end."""

    #: The source files that the build read.
    sources: list[str]
    #: The folders and files that it was allowed to read. No text from elsewhere may be shown.
    readable: list[str]
    #: The extent of each part that came from the user's files, and not from a library.
    own_ranges: list[tuple[int, int]]
    #: Those of the user's parts that a C compiler made.
    compiled_ranges: list[tuple[int, int]]
    #: Those of the user's parts whose lines are not in `code`, and have to be read from DWARF.
    dwarf_ranges: list[tuple[int, int]]
    #: The names that the user's files take from the C library.
    imports: list[str]
    #: The files that `code` refers to.
    files: list[str]
    code: list[Code]
    #: By a label's name and address. A size of 0 means that the label only marks a place.
    shapes: dict[tuple[str, int], Shape]
    #: By `struc.field`. A size of 0 means that the field reaches to the struc's end.
    fields: dict[str, Shape]
    #: From the address of some byte of an instruction, to the address of the variable it names.
    meanings: dict[int, int]


def encode(facts: Facts) -> bytes:
    fields: dict[str, Any] = {"version": VERSION, **facts._asdict()}
    fields["shapes"] = [(*label, *shape) for label, shape in facts.shapes.items()]
    fields["meanings"] = list(facts.meanings.items())
    return zlib.compress(json.dumps(fields, separators=(",", ":")).encode(), 1)


def decode(section: bytes) -> Facts | None:
    """None if the section is damaged, or of another version."""
    try:
        fields = json.loads(zlib.decompressobj().decompress(section, MAX_BYTES))
        return _checked(fields) if fields["version"] == VERSION else None
    except (zlib.error, ValueError, TypeError, LookupError, OverflowError, RecursionError):
        return None


def _checked(fields: dict[str, Any]) -> Facts:
    """The file may be a stranger's, so each value is converted to the type that it should have."""

    def names(key: str) -> list[str]:
        return [str(name) for name in fields[key]]

    def pairs(key: str) -> list[tuple[int, int]]:
        return [(int(first), int(second)) for first, second in fields[key]]

    def shape(size: int, element: int, real: bool) -> Shape:
        return Shape.of(abs(int(size)), [int(element)], bool(real))

    return Facts(
        sources=names("sources"),
        readable=names("readable"),
        own_ranges=pairs("own_ranges"),
        compiled_ranges=pairs("compiled_ranges"),
        dwarf_ranges=pairs("dwarf_ranges"),
        imports=names("imports"),
        files=names("files"),
        code=[Code(*map(int, row)) for row in fields["code"]],
        shapes={
            (str(name), int(address)): shape(*rest) for name, address, *rest in fields["shapes"]
        },
        fields={name: shape(*rest) for name, rest in dict(fields["fields"]).items()},
        meanings=dict(pairs("meanings")),
    )
