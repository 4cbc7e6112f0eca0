"""Whether a variable is one number or an array.

NASM records only the element's size for `resd 8` and `dd 1, 2, 3`, and padding looks the same as
more elements. The source tells them apart.
"""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path

from harness.binary.elf import Image
from harness.binary.lines import find_source, source_lines
from harness.binary.symbols import Symbol

_DATA = r"(?:times|res[bwdqtoyz]|d[bwdqtoyz]|incbin|istruc)\b"
_DECLARATION = re.compile(rf"^[ \t]*([\w.?$@#~]+):?\s+({_DATA}.*)(\s+{_DATA})?", re.I | re.M)
_ONE = re.compile(r"res[bwdq]\s+1|d[bwdq]\s+(?:'.'|\".\"|(?!.*\bdup\b)[^,'\"`]+)", re.I)


def true_size(image: Image, symbol: Symbol) -> int:
    extent = symbol.end - symbol.address
    if not symbol.size:
        return extent
    if symbol.size == extent or symbol.size > 8:
        return symbol.size
    scalars = _declarations(image)
    return symbol.size if scalars.get(symbol.name, True) else extent


@lru_cache(maxsize=32)
def _declarations(image: Image) -> dict[str, bool]:
    """For each label on plain data, whether it is a single number."""
    found = {}
    for path in _sources(image):
        code = "\n".join(line.partition(";")[0] for line in source_lines(path))
        for name, data, more in _DECLARATION.findall(code):
            found[name] = bool(_ONE.fullmatch(data.strip())) and not more
    return found


def _sources(image: Image) -> set[Path]:
    named = {find_source(image, name) for name in image.symbols.source_names}
    if all(map(source_lines, named)):
        return named
    return named | set(image.lines.files)
