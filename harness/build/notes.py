"""Notes: what the source of one object file says, and the object file itself does not."""

from __future__ import annotations

from typing import NamedTuple

from harness.binary.facts import Shape


class Place(NamedTuple):
    """A line of a source file. `file` is empty if it is not known."""

    file: str
    line: int


class Code(NamedTuple):
    """The bytes that one preprocessed line made."""

    section: str
    offset: int
    place: Place  # for code from a macro, the line that uses the macro
    macro: Place | None  # the macro's own line
    data: bool  # whether they are data or padding, and not an instruction


class Mention(NamedTuple):
    """An instruction that names a label."""

    section: str
    offset: int  # of some byte of the instruction
    label: str


class Notes(NamedTuple):
    #: In the order of their offsets, within each section. Empty if the lines are only in DWARF.
    code: list[Code]
    #: For each label. A size of 0 means that it only marks a place.
    shapes: dict[str, Shape]
    #: For each field of a struc. A size of 0 means that it reaches to the struc's end.
    fields: dict[str, Shape]
    mentions: list[Mention]

    @classmethod
    def empty(cls) -> Notes:
        return cls(code=[], shapes={}, fields={}, mentions=[])
