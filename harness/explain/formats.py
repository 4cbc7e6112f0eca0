"""What the format of a printf or a scanf asks of the arguments after it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

#: For each function with a format, which of its arguments that is, from 0.
FORMAT_POSITION = {
    **dict.fromkeys(("printf", "scanf"), 0),
    **dict.fromkeys(("fprintf", "dprintf", "sprintf", "asprintf", "fscanf", "sscanf"), 1),
    "snprintf": 2,
}

_PRINTED = re.compile(r"%[-+ #0']*(\*|\d*)(?:\.(\*|\d*))?(hh|ll|[hljztLq])?(.)", re.DOTALL)
_SCANNED = re.compile(r"%(\*?)\d*m?(?:hh|ll|[hljztLq])?(\[\^?\]?[^\]]*\]|.)", re.DOTALL)

INTEGER, REAL, LONG_DOUBLE, TEXT, TARGET = "integer", "real", "long double", "text", "target"


class Conversion(NamedTuple):
    text: str  # such as "%5d"
    takes: str  # TEXT is a pointer that it reads, and TARGET is one that it writes


def conversions(function: str, format: str) -> Iterator[Conversion]:
    """One for each argument that the format uses, in order."""
    if function.endswith("scanf"):
        for found in _SCANNED.finditer(format):
            if not found[1] and found[2] != "%":
                yield Conversion(found[0], TARGET)
        return
    for found in _PRINTED.finditer(format):
        width, precision, length, letter = found.groups()
        yield from (Conversion(found[0], INTEGER) for part in (width, precision) if part == "*")
        if letter in "aAeEfFgG":
            yield Conversion(found[0], LONG_DOUBLE if length == "L" else REAL)
        elif letter in "diouxXcpsn":
            yield Conversion(found[0], {"s": TEXT, "n": TARGET}.get(letter, INTEGER))
