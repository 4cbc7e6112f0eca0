"""What a build knew about a program, kept in a section of its file that is not loaded.

The section holds compressed JSON. A program with no such section, or with one of another version,
counts as built elsewhere.
"""

from __future__ import annotations

import json
import zlib
from typing import NamedTuple

SECTION = ".debug_harness"  # `strip` removes it by this name
VERSION = 1
MOST_BYTES = 256 << 20


class Facts(NamedTuple):
    #: The source files that the build read. DWARF does not name one that holds only data.
    sources: list[str]
    #: The start and end of each part that came from the user's files, and not from a library.
    own_ranges: list[tuple[int, int]]
    #: Those of them that a C compiler made.
    compiled_ranges: list[tuple[int, int]]
    #: The names that the user's files take from the C library.
    imports: list[str]


def encode(facts: Facts) -> bytes:
    fields = {"version": VERSION, **facts._asdict()}
    return zlib.compress(json.dumps(fields, separators=(",", ":")).encode(), 1)


def decode(section: bytes) -> Facts | None:
    try:
        fields = json.loads(zlib.decompressobj().decompress(section, MOST_BYTES))
        if fields["version"] != VERSION:
            return None
        return Facts(
            sources=[str(name) for name in fields["sources"]],
            own_ranges=[(int(start), int(end)) for start, end in fields["own_ranges"]],
            compiled_ranges=[(int(start), int(end)) for start, end in fields["compiled_ranges"]],
            imports=[str(name) for name in fields["imports"]],
        )
    except (zlib.error, ValueError, TypeError, LookupError, OverflowError, RecursionError):
        return None
