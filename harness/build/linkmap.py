"""Reads where a linker put each section of each object file, from the map that it writes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

# As in ` .text  0x0000000000401000  0x2c a.o`. After a long name, the rest is on the next line.
_GNU_LD = re.compile(
    r"^ (?P<section>\S+)\s+0x(?P<address>\w+) +0x(?P<size>\w+) (?P<file>.+\.o)$", re.MULTILINE
)
# As in `401000  401000  2c  16  a.o:(.text)`.
_LLD = re.compile(
    r"^ *(?P<address>\w+) +\w+ +(?P<size>\w+) +\d+ +(?P<file>\S.*\.o):\((?P<section>.*)\)$",
    re.MULTILINE,
)


class PlacedSection(NamedTuple):
    file: str
    name: str
    address: int
    size: int


def placed_sections(link_map: str, files: Collection[str]) -> Iterator[PlacedSection]:
    """Each section of these files that is not empty, whether it is loaded or not."""
    _, gnu_heading, gnu_rows = link_map.partition("Linker script and memory map")
    rows = _GNU_LD.finditer(gnu_rows) if gnu_heading else _LLD.finditer(link_map)
    for row in rows:
        if row["file"] in files and (size := int(row["size"], 16)):
            yield PlacedSection(row["file"], row["section"], int(row["address"], 16), size)
