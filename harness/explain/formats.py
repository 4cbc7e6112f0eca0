"""Parses the format of a printf or a scanf, to learn what kind each further argument must be."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.machine.memory import Memory

MAX_FORMAT = 4096  # bytes

#: For each function with a format, which of its arguments that is, from 0.
FORMAT_POSITION = {
    **dict.fromkeys(("printf", "scanf"), 0),
    **dict.fromkeys(("fprintf", "dprintf", "sprintf", "asprintf", "fscanf", "sscanf"), 1),
    "snprintf": 2,
}

_LENGTH = r"(?P<length>hh|ll|[hljztLq])?"
_PRINTF_CONVERSION = re.compile(
    rf"%[-+ #0']*(?P<width>\*|\d*)(?:\.(?P<precision>\*|\d*))?{_LENGTH}(?P<letter>.)", re.DOTALL
)
_SCANF_CONVERSION = re.compile(  # Its "letter" may be a set of characters, such as [^,].
    rf"%(?P<discard>\*?)\d*m?{_LENGTH}(?P<letter>\[\^?\]?[^\]]*\]|.)", re.DOTALL
)

# The kinds of argument. TEXT is a pointer that is read, and TARGET is one that is written.
INTEGER, REAL, LONG_DOUBLE, TEXT, TARGET = "integer", "real", "long double", "text", "target"
_PRINTF_KINDS = {
    **dict.fromkeys("diouxXcp", INTEGER),
    **dict.fromkeys("aAeEfFgG", REAL),
    "s": TEXT,
    "n": TARGET,
}


class Conversion(NamedTuple):
    """A conversion specification in a format."""

    text: str  # such as "%5d"
    takes: str  # the kind of its argument


def read(memory: Memory, address: int) -> str:
    """The format at an address, or as much of it as can be read."""
    return memory.peek(address, MAX_FORMAT).partition(b"\0")[0].decode(errors="replace")


def conversions(function: str, format: str) -> Iterator[Conversion]:
    """Yield a conversion for each argument that the format uses, in order."""
    if function.endswith("scanf"):
        for match in _SCANF_CONVERSION.finditer(format):
            if not match["discard"] and match["letter"] != "%":
                yield Conversion(match[0], TARGET)
        return
    for match in _PRINTF_CONVERSION.finditer(format):
        for part in ("width", "precision"):
            if match[part] == "*":
                yield Conversion(match[0], INTEGER)
        kind = _PRINTF_KINDS.get(match["letter"])
        if kind == REAL and match["length"] == "L":
            kind = LONG_DOUBLE
        if kind:
            yield Conversion(match[0], kind)
