"""The shapes of variables, and which variable an instruction means.

The answers come from the facts that the build recorded. Where the build recorded no shape, that is
looked for in the source as it is now.
"""

from __future__ import annotations

from harness.binary.elf import Image
from harness.binary.facts import NUMBER_SIZES
from harness.binary.facts import Shape as Shape
from harness.binary.source_scan import declared_shape
from harness.binary.source_scan import is_data as is_data
from harness.binary.symbols import Symbol


def meant(image: Image, address: int, length: int) -> Symbol | None:
    """The variable that an instruction names in its source, if it names exactly one.

    The address in the instruction cannot tell: `[table - 8 + rax*8]` lies in the variable before.
    """
    meanings = image.facts.meanings if image.facts else {}
    for byte_address in range(address, address + length):
        if byte_address in meanings:
            variable = image.symbols.around(meanings[byte_address])
            return None if variable is None or variable.code or variable.library else variable
    return None


def recorded_shape(image: Image, symbol: Symbol) -> Shape | None:
    """The shape that the build recorded, without padding. A label that has no data has size 0."""
    return image.facts.shapes.get((symbol.name, symbol.address)) if image.facts else None


def variable_shape(image: Image, symbol: Symbol) -> Shape:
    """A variable's shape: from its declaration if that is known, or else from its symbol."""
    room = symbol.end - symbol.address
    declared = recorded_shape(image, symbol) or _shape_from_source(image, symbol, room)
    if declared and declared.size and not _is_reserved_number(image, symbol, declared):
        return _cut_to(declared, room)
    only_marks_a_place = declared is not None and not declared.size
    size = min(symbol.size, room) if symbol.size and not only_marks_a_place else room
    holds_numbers = symbol.size in NUMBER_SIZES and size % symbol.size == 0
    return Shape(size, symbol.size if holds_numbers else 1)


def _shape_from_source(image: Image, symbol: Symbol, room: int) -> Shape | None:
    """Only assembly sources are read, and only those that the build has not described."""
    if symbol.library or image.is_compiled(symbol.address):
        return None
    enclosing = image.symbols.around(symbol.address)
    if enclosing and recorded_shape(image, enclosing):
        return None
    return declared_shape(image, symbol.name, room)


def _is_reserved_number(image: Image, symbol: Symbol, shape: Shape) -> bool:
    """`resb 8` is eight bytes, but with `global x:data 8` beside it, it is one number."""
    if shape.element > 1 or symbol.size != shape.size or symbol.size not in NUMBER_SIZES:
        return False
    section = image.section_at(symbol.address)
    return section is not None and section.name.startswith(".bss")


def true_size(image: Image, symbol: Symbol) -> int:
    """A variable's size, without the padding after it."""
    return variable_shape(image, symbol).size


def field_shape(image: Image, struc: str, field: str, room: int) -> Shape:
    """`room` is the distance to the next field, or to the struc's end."""
    if image.facts and f"{struc}.{field}" in image.facts.fields:
        return _cut_to(image.facts.fields[f"{struc}.{field}"], room)
    declared = declared_shape(image, f".{field}", room, struc)
    if declared and declared.size:
        return declared
    return Shape(room, room if room in NUMBER_SIZES else 1)


def _cut_to(shape: Shape, room: int) -> Shape:
    """The shape, no larger than the room. A shape of size 0 fills the room."""
    return Shape.of(min(shape.size or room, room), [shape.element], shape.real)
