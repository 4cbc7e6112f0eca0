"""Tells from an instruction's name how it divides a vector register into lanes."""

from __future__ import annotations

import re

from harness.debugger.values import Format
from harness.machine.instruction import Instruction

_LANE_BYTES = {"b": 1, "w": 2, "d": 4, "q": 8}
_FLOAT_BYTES = {"ps": 4, "ss": 4, "pd": 8, "sd": 8}
#: Moves and bitwise operations, which are used on lanes of every kind.
_ANY_LANES = re.compile(r"mov[aun]|movdq|p?(xor|and|or)|lddqu|(perm2|extract|insert)[if]")
#: These are followed by two sizes: that of the source's lanes, and that of the result's.
_RESIZING_PREFIX = re.compile(r"^pmov[sz]x|^pack[su]s")
_SCALAR_SUFFIX = re.compile(r"s[sd]($|2)")  # as in addss, or cvtsd2si


def lane_format(instruction: Instruction, written: bool) -> Format | None:
    """The format of a vector that the instruction reads, or with `written` of one that it writes.

    Returns None if the instruction does not tell.
    """
    name = instruction.mnemonic.removeprefix("v")
    if name.startswith("cvt"):
        source, result = name.removeprefix("cvt").removeprefix("t").split("2")
        kind = result if written else source
        if kind == "dq":  # packed doublewords
            return Format("auto", 4)
        return Format("float", _FLOAT_BYTES[kind]) if kind in _FLOAT_BYTES else None
    if _ANY_LANES.match(name):
        return None
    if name.startswith("p") and not name.startswith(("permp", "permilp")):
        return Format("auto", _integer_lane_bytes(name, written))
    if name[-2:] in _FLOAT_BYTES:
        return Format("float", _FLOAT_BYTES[name[-2:]])
    return Format("auto", _LANE_BYTES[name[-1]]) if name in ("movd", "movq") else None


def _integer_lane_bytes(name: str, written: bool) -> int:
    sizes = _RESIZING_PREFIX.sub("", name)
    is_source_of_resizing = len(sizes) == 2 and not written
    return _LANE_BYTES.get(sizes[0] if is_source_of_resizing else sizes[-1], 1)


def is_scalar(instruction: Instruction) -> bool:
    """Whether the instruction uses only the lowest lane."""
    name = instruction.mnemonic.removeprefix("v")
    return bool(_SCALAR_SUFFIX.search(name)) and not name.startswith(("p", "broadcast"))
