"""Reads where a linker put each section of each object file, from the map that it writes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

_GNU_LD = re.compile(
    r"^ (?P<section>\S+)\s+0x(?P<address>\w+) +0x(?P<size>\w+) (?P<file>.+\.o)$", re.MULTILINE
)
_LLD = re.compile(
    r"^ *(?P<address>\w+) +\w+ +(?P<size>\w+) +\d+ +(?P<file>\S.*\.o):\((?P<section>.*)\)$",
    re.MULTILINE,
)


class Placed(NamedTuple):
    file: str
    section: str
    address: int
    size: int


def placed_sections(link_map: str, files: Collection[str]) -> Iterator[Placed]:
    """Each section of these files that has bytes. One that is not loaded has a low address."""
    _, is_gnu, placed = link_map.partition("Linker script and memory map")
    for row in _GNU_LD.finditer(placed) if is_gnu else _LLD.finditer(link_map):
        if row["file"] in files and (size := int(row["size"], 16)):
            yield Placed(row["file"], row["section"], int(row["address"], 16), size)
