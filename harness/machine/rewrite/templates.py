"""Added code that is written once, and then pasted into many copies with other numbers in it.

To assemble a line takes Python far longer than to run it a thousand times. So for code that runs
only once, the cost of an instrument is that of writing its copies.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from harness.machine.registers import MASK
from harness.machine.rewrite.code import Code
from harness.machine.rewrite.sites import Site

#: Stand-ins for numbers that the CPU extends from 32 bits, such as addresses of private memory.
NARROW = (-0x6B3D_59A1, -0x6B3D_59A2)
#: Stand-ins for any numbers. Only `mov` to a 64-bit register can hold one.
WIDE = (0x6B3D_59A7_1C4E_82F1, 0x6B3D_59A7_1C4E_82F2)


class _Template(NamedTuple):
    code: Code
    #: For each stand-in, the offsets at which the code holds it.
    narrow_places: list[list[int]]
    wide_places: list[list[int]]


class Templates:
    """The templates of one instrument."""

    def __init__(self) -> None:
        self._known: dict[Hashable, _Template] = {}

    def clear(self) -> None:
        """Call this when the functions that write them would now write something else."""
        self._known.clear()

    def paste(
        self,
        code: Code,
        write: Callable[..., None],
        *arguments: Hashable,
        narrow: Sequence[int] = (),
        wide: Sequence[int] = (),
    ) -> None:
        """Add what `write(code, *arguments)` adds, with these numbers for the stand-ins.

        That may depend on the loans, but not on the block or its instructions. It may not jump to
        a label outside itself, and may keep no xmm register.
        """
        key = write, arguments, code.loans, code.phase
        template = self._known.get(key)
        if template is None:
            template = self._known[key] = _make(code, write, arguments)
        start = len(code.bytes)
        _append(code, template.code)
        for size, places, values in (
            (4, template.narrow_places, narrow),
            (8, template.wide_places, wide),
        ):
            for offsets, value in zip(places, values, strict=False):
                for offset in offsets:
                    code.bytes[start + offset : start + offset + size] = _encoded(value, size)


def _make(like: Code, write: Callable[..., None], arguments: Sequence[Hashable]) -> _Template:
    code = Code(like.instructions, like.modes)
    code.loans, code.phase = like.loans, like.phase
    write(code, *arguments)
    code.finish()
    narrow_places = [_find_all(code.bytes, _encoded(each, 4)) for each in NARROW]
    wide_places = [_find_all(code.bytes, _encoded(each, 8)) for each in WIDE]
    return _Template(code, narrow_places, wide_places)


def _encoded(number: int, size: int) -> bytes:
    return (number & MASK).to_bytes(8, "little")[:size]


def _find_all(code: bytearray, wanted: bytes) -> list[int]:
    offsets, offset = [], code.find(wanted)
    while offset >= 0:
        offsets.append(offset)
        offset = code.find(wanted, offset + len(wanted))
    return offsets


def _append(code: Code, part: Code) -> None:
    start, position = len(code.bytes), code.position
    code.bytes += part.bytes
    for offset, site in part.sites.items():
        assert offset, "a site at the start would hide whether that is between two instructions"
        code.sites[start + offset] = Site(position, site.phase, site.loans)
    for end, (handler, site) in part.traps.items():
        code.traps[start + end] = handler, Site(position, site.phase, site.loans)
    for offset, end in part.alarms.items():
        code.alarms[start + offset] = start + end
    for end, routine in part.calls:
        code.calls.append((start + end, routine))
    code.entries.update([start + offset for offset in part.entries])
    code.loans = part.loans
