"""Variables that only end the text before them, as in `digits: resb 20` and then `end: db 0`.

A string may run on into such a *terminator*, and a pointer to it may go back into the text.
"""

from __future__ import annotations

import re

from harness.binary.declarations import recorded_shape
from harness.binary.elf import Image
from harness.binary.symbols import Symbol
from harness.binary.tables import SHT_NOBITS
from harness.machine.memory import Memory

_ENDING = re.compile(rb"\r?\n?\0?")
_LONGEST_ENDING = 3
_USUAL_STRING, _LONGEST_STRING = 256, 1 << 16  # bytes


def text_before(image: Image, variable: Symbol) -> Symbol | None:
    """If this variable is a terminator, the variable that it ends."""
    size = text_size(image, variable)
    if variable.code or variable.library or not 0 < size <= _LONGEST_ENDING:
        return None
    if not _ENDING.fullmatch(initial_bytes(image, variable.address, size)):
        return None
    previous = image.symbols.around(variable.address - 1)
    if previous is None or previous.code or previous.library or not text_size(image, previous):
        return None
    return previous


def fits(image: Image, address: int, size: int) -> bool:
    """Whether these bytes lie in one variable and the terminators that follow it."""
    variable = image.symbols.around(address)
    while variable and address + size > variable.end:
        following = image.symbols.around(variable.end)
        variable = following if following and text_before(image, following) else None
    return variable is not None


def string_at(memory: Memory, address: int) -> bytes:
    """The bytes up to a zero, or the first 64 KiB of them."""
    text, zero, _ = memory.peek(address, _USUAL_STRING).partition(b"\0")
    return text if zero else memory.peek(address, _LONGEST_STRING).partition(b"\0")[0]


def text_size(image: Image, variable: Symbol) -> int:
    """A variable's size, or 0 if it is known to hold something other than bytes."""
    shape = recorded_shape(image, variable)
    if shape is None:
        return variable.end - variable.address
    return shape.size if shape.element == 1 else 0


def initial_bytes(image: Image, address: int, size: int) -> bytes:
    """What a part of a variable held when the program began."""
    section = image.section_at(address)
    if section is None or section.kind == SHT_NOBITS:
        return bytes(size)
    offset = section.offset + address - section.address
    return image.data[offset : offset + size]
