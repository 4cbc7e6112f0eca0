"""Works out the x87's C1 flag from the record of the last instruction. See record.py."""

from __future__ import annotations

from harness.machine.isa.floating import record
from harness.machine.isa.floating.arithmetic import (
    DOUBLE,
    EXTENDED,
    OPERATIONS,
    SINGLE,
    X87Arithmetic,
)


def was_rounded_up(note: int, control: int, old: int, sources: tuple[int, int, int]) -> bool:
    """Do again the arithmetic that a deferred note names. `old` is the destination's old value,
    and `sources` has the values IN_WINDOW, IN_ST0 and POPPED."""
    index, place = divmod(note - record.FIRST_DEFERRED, 4)
    if not 0 <= index < len(record.DEFERRED):
        return False  # The program has written over the record.
    operation, arithmetic = record.DEFERRED[index], X87Arithmetic(control)
    destination = EXTENDED.unpack(old)
    source = destination if place == record.SAME else EXTENDED.unpack(sources[place])
    if operation in OPERATIONS:
        result = OPERATIONS[operation](arithmetic, destination, source)
        arithmetic.write(EXTENDED, result, arithmetic.precision)
    elif operation == "sqrt":
        arithmetic.write(EXTENDED, arithmetic.square_root(destination), arithmetic.precision)
    elif operation.startswith("int"):
        limit = 1 << int(operation.removeprefix("int")) - 1
        arithmetic.to_integer(source, -limit, limit - 1, arithmetic.rounding)
    else:
        arithmetic.write(SINGLE if operation == "single" else DOUBLE, arithmetic.convert(source))
    return arithmetic.rounded_up
