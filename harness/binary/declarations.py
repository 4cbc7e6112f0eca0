"""The shapes of variables, and which variable an instruction means.

The answers come from the facts that the build recorded. Only a shape, and only where the build did
not record it, is looked for in the source as it is now.
"""

from __future__ import annotations

from harness.binary.elf import Image
from harness.binary.facts import NUMBER_SIZES
from harness.binary.facts import Shape as Shape
from harness.binary.source_scan import declared_shape
from harness.binary.source_scan import is_data as is_data
from harness.binary.symbols import Symbol


def meant(image: Image, address: int, length: int) -> Symbol | None:
    """The variable that the instruction at an address names, if it names just one.

    The address in the instruction cannot tell: `[table - 8 + rax*8]` lies in the variable before.
    """
    meanings = image.facts.meanings if image.facts else {}
    named = (meanings[byte] for byte in range(address, address + length) if byte in meanings)
    variable = next(map(image.symbols.around, named), None)
    return None if variable is None or variable.code or variable.library else variable


def recorded_shape(image: Image, symbol: Symbol) -> Shape | None:
    """Its size leaves out the padding that follows. It is 0 if the label only marks a place."""
    return image.facts.shapes.get((symbol.name, symbol.address)) if image.facts else None


def variable_shape(image: Image, symbol: Symbol) -> Shape:
    room = symbol.end - symbol.address
    recorded = recorded_shape(image, symbol)
    if recorded is None and not symbol.library and not image.is_compiled(symbol.address):
        outer = image.symbols.around(symbol.address)
        if outer is None or recorded_shape(image, outer) is None:
            recorded = declared_shape(image, symbol.name, room)
    if recorded and recorded.size and not _is_reserved_number(image, symbol, recorded):
        return _within(recorded, room)
    is_mark = recorded is not None and not recorded.size
    size = min(symbol.size, room) if symbol.size and not is_mark else room
    is_number = symbol.size in NUMBER_SIZES and not size % symbol.size
    return Shape(size, symbol.size if is_number else 1)


def _is_reserved_number(image: Image, symbol: Symbol, shape: Shape) -> bool:
    """`resb 8` is eight bytes, but with `global x:data 8` beside it, it is one number."""
    if shape.element > 1 or symbol.size != shape.size or symbol.size not in NUMBER_SIZES:
        return False
    section = image.section_at(symbol.address)
    return section is not None and section.name.startswith(".bss")


def true_size(image: Image, symbol: Symbol) -> int:
    return variable_shape(image, symbol).size


def field_shape(image: Image, struc: str, field: str, room: int) -> Shape:
    """`room` is the distance to the next field, or to the struc's end."""
    if image.facts and f"{struc}.{field}" in image.facts.fields:
        return _within(image.facts.fields[f"{struc}.{field}"], room)
    declared = declared_shape(image, f".{field}", room, struc)
    if declared and declared.size:
        return declared
    return Shape(room, room if room in NUMBER_SIZES else 1)


def _within(shape: Shape, room: int) -> Shape:
    return Shape.of(min(shape.size or room, room), [shape.element], shape.real)
