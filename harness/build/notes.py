"""What the source of one object file says, that the object file itself does not."""

from __future__ import annotations

from typing import NamedTuple

from harness.binary.facts import Shape


class Place(NamedTuple):
    file: str
    line: int


class Code(NamedTuple):
    """The bytes that one preprocessed line made."""

    section: str
    offset: int
    place: Place
    macro: Place | None
    data: bool  # or padding; not an instruction


class Mention(NamedTuple):
    """An instruction names a label."""

    section: str
    offset: int  # of some byte of the instruction
    label: str


class Notes(NamedTuple):
    #: In the order of their offsets, within each section. Empty if DWARF has to say.
    code: list[Code]
    #: For each label. A size of 0 means that it only marks a place.
    shapes: dict[str, Shape]
    #: For each field of a struc. A size of 0 means that it reaches to the struc's end.
    fields: dict[str, Shape]
    mentions: list[Mention]
