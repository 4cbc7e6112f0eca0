"""The record of the last x87 instruction, which replacements keep in the guest.

Its first 8 bytes hold the instruction's address and opcode, which Unicorn knows only for the
copy, and a note on C1. After an inexact result C1 says whether it was rounded up. Unicorn does
not work that out and programs hardly ever ask, so the note says only what was computed. The
arithmetic is done again when the status word is read.
"""

from __future__ import annotations

from collections.abc import Callable

from harness.machine.isa.floating.arithmetic import (
    DOUBLE,
    EXTENDED,
    SINGLE,
    Arithmetic,
    Value,
    X87Arithmetic,
)

OLD_VALUE = 16  # here lies what the destination held before the instruction
OPCODE_AT, NOTE_AT = 47, 58  # bits of the first word
NOTE_BYTE, NOTE_SHIFT = divmod(NOTE_AT, 8)  # The note is the top of the first word's last byte.
BELOW_NOTE = (1 << NOTE_SHIFT) - 1  # the rest of that byte

OPERATIONS: dict[str, Callable[[Arithmetic, Value, Value], Value]] = {
    "add": Arithmetic.add,
    "mul": Arithmetic.multiply,
    "sub": Arithmetic.subtract,
    "subr": lambda arithmetic, a, b: arithmetic.subtract(b, a),
    "div": Arithmetic.divide,
    "divr": lambda arithmetic, a, b: arithmetic.divide(b, a),
}

# Where the source operand is to be found afterwards. A popped one is st7.
IN_WINDOW, IN_ST0, POPPED, SAME = range(4)  # SAME: it is the destination

C1_IN_STATUS, C1_CLEAR, C1_SET = range(3)  # the notes that need no arithmetic
FIRST_DEFERRED = 4
_DEFERRED = (*OPERATIONS, "sqrt", "single", "double", "int16", "int32", "int64")


def defer(operation: str, source: int) -> int:
    """The note for an operation, or for a store as "single", "double" or "int16" and so on."""
    return FIRST_DEFERRED + 4 * _DEFERRED.index(operation) + source


def pack(address: int, opcode: int, note: int) -> int:
    """The record's first word."""
    return address & (1 << OPCODE_AT) - 1 | (opcode & 0x7FF) << OPCODE_AT | note << NOTE_AT


def unpack(word: int) -> tuple[int, int, int]:
    """The address, the opcode and the note."""
    return word & (1 << OPCODE_AT) - 1, word >> OPCODE_AT & 0x7FF, word >> NOTE_AT


def note_in(last_byte: int) -> int:
    """The note, from the last byte of the first word."""
    return last_byte >> NOTE_SHIFT


def was_rounded_up(note: int, control: int, old: int, sources: tuple[int, int, int]) -> bool:
    """C1, from a deferred note. `sources` has the values IN_WINDOW, IN_ST0 and POPPED."""
    index, place = divmod(note - FIRST_DEFERRED, 4)
    if not 0 <= index < len(_DEFERRED):
        return False  # The program has written over the record.
    operation, arithmetic = _DEFERRED[index], X87Arithmetic(control)
    destination = EXTENDED.unpack(old)
    source = destination if place == SAME else EXTENDED.unpack(sources[place])
    if operation in OPERATIONS:
        result = OPERATIONS[operation](arithmetic, destination, source)
        arithmetic.write(EXTENDED, result, arithmetic.precision)
    elif operation == "sqrt":
        arithmetic.write(EXTENDED, arithmetic.square_root(destination), arithmetic.precision)
    elif operation.startswith("int"):
        limit = 1 << int(operation[3:]) - 1
        arithmetic.to_integer(source, -limit, limit - 1, arithmetic.rounding)
    else:
        arithmetic.write(SINGLE if operation == "single" else DOUBLE, arithmetic.convert(source))
    return arithmetic.rounded_up


def opcode_of(code: bytes) -> int:
    """The 11 bits by which the x87 remembers an instruction. No prefix is from D8 to DF."""
    start = next(index for index, byte in enumerate(code) if 0xD8 <= byte <= 0xDF)
    return (code[start] & 7) << 8 | code[start + 1]
