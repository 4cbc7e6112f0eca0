"""Tells from an instruction's name how it divides a vector register into lanes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from harness.machine.instruction import Instruction
from harness.machine.operands import VECTOR, Register

_INTEGER_BYTES = {"b": 1, "w": 2, "d": 4, "q": 8}
_FLOAT_BYTES = {"ps": 4, "ss": 4, "pd": 8, "sd": 8}
#: Moves, bitwise operations and coarse shuffles, which are used on lanes of every kind.
_ANY_LANES = re.compile(
    r"mov[aunhl]|movdq|p?(xor|and|or)|lddqu|(perm2|extract|insert|broadcast)[if]|permq|palignr"
    r"|ps[lr]ldq|ptest"
)
#: These are followed by two sizes: that of the source's lanes, and that of the result's.
_RESIZING_PREFIX = re.compile(r"^(pmov[sz]x|pack[su]s|pmadd|psad|pmulu?(?=dq))")
_SCALAR_SUFFIX = re.compile(r"s[sd]($|2)")  # as in addss, or cvtsd2si


class Lanes(NamedTuple):
    """How a vector is divided."""

    size: int  # of one lane, in bytes
    is_real: bool = False
    is_scalar: bool = False  # whether only the lowest lane is used


class Usage(NamedTuple):
    """How some code uses a vector register."""

    size: int  # 16 or 32 bytes: its widest use
    lanes: Lanes | None


def lanes_of(instruction: Instruction, written: bool) -> Lanes | None:
    """The lanes of a vector that the instruction reads, or with `written` of one that it writes.

    Returns None if the instruction does not tell.
    """
    name = instruction.mnemonic.removeprefix("v")
    if name.startswith("cvt"):
        source, result = name.removeprefix("cvt").removeprefix("t").split("2")
        kind = result if written else source
        if kind in _FLOAT_BYTES:
            return Lanes(_FLOAT_BYTES[kind], is_real=True, is_scalar=kind.startswith("s"))
        return Lanes(4) if kind == "dq" else None  # packed doublewords
    if _ANY_LANES.match(name):
        return None
    if name.startswith("p") and not name.startswith(("permp", "permilp")):
        return Lanes(_integer_lane_bytes(name, written))
    if name[-2:] in _FLOAT_BYTES:
        is_mask = written and name.startswith("cmp")
        is_scalar = bool(_SCALAR_SUFFIX.search(name)) and not name.startswith("broadcast")
        return Lanes(_FLOAT_BYTES[name[-2:]], is_real=not is_mask, is_scalar=is_scalar)
    return Lanes(_INTEGER_BYTES[name[-1]], is_scalar=True) if name in ("movd", "movq") else None


def _integer_lane_bytes(name: str, written: bool) -> int:
    if name.startswith("punpck"):  # as in punpcklbw, whose result still holds the same bytes
        return _INTEGER_BYTES[name[len("punpckl")]]
    if name == "pmaddubsw":
        return 2 if written else 1
    sizes = _RESIZING_PREFIX.sub("", name)
    is_source_of_resizing = len(sizes) == 2 and not written
    return _INTEGER_BYTES.get(sizes[0] if is_source_of_resizing else sizes[-1], 1)


def vector_operands(instruction: Instruction) -> list[Register]:
    """Its xmm and ymm operands, without those that only AVX-512 has."""
    operands = (each for each in instruction.operands if isinstance(each, Register))
    return [each for each in operands if each.kind == VECTOR and each.number < 16]


def usages(done: Sequence[Instruction], to_come: Sequence[Instruction]) -> dict[int, Usage]:
    """By its number, how each vector register that these instructions name is used between them.

    The last use in `done` tells best what a register holds, or failing that the first to come.
    """
    found: dict[int, Usage] = {}
    # In this order, each better use overwrites the others.
    uses = [(each, False) for each in reversed(to_come)] + [(each, True) for each in done]
    for instruction, has_run in uses:
        written = {each.number for each in instruction.registers_written if each.kind == VECTOR}
        for register in vector_operands(instruction):
            size, earlier_lanes = found.get(register.number, Usage(0, None))
            lanes = lanes_of(instruction, written=has_run and register.number in written)
            found[register.number] = Usage(max(size, register.size), lanes or earlier_lanes)
    return dict(sorted(found.items()))
