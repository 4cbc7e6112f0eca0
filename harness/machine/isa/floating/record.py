"""The record of the last x87 instruction, which replacements keep in the guest.

Its first 8 bytes hold the instruction's address and opcode, which Unicorn knows only for the
copy, and a note on C1. After an inexact result C1 says whether it was rounded up. Unicorn does
not work that out and programs hardly ever ask, so the note says only what was computed. The
arithmetic is done again when the status word is read (exact_c1.py).
"""

OLD_VALUE = 16  # here lies what the destination held before the instruction
OPCODE_AT, NOTE_AT = 47, 58  # bits of the first word
NOTE_BYTE, NOTE_SHIFT = divmod(NOTE_AT, 8)  # The note is the top of the first word's last byte.
BELOW_NOTE = (1 << NOTE_SHIFT) - 1  # the rest of that byte

# Where the source operand is to be found afterwards. A popped one is st7.
IN_WINDOW, IN_ST0, POPPED, SAME = range(4)  # SAME: it is the destination

C1_IN_STATUS, C1_CLEAR, C1_SET = range(3)  # the notes that need no arithmetic
FIRST_DEFERRED = 4
DEFERRED = (
    *("add", "mul", "sub", "subr", "div", "divr", "sqrt"),
    *("single", "double", "int16", "int32", "int64"),
)


def defer(operation: str, source: int) -> int:
    """The note for an operation, or for a store as "single", "double" or "int16" and so on."""
    return FIRST_DEFERRED + 4 * DEFERRED.index(operation) + source


def pack(address: int, opcode: int, note: int) -> int:
    """The record's first word."""
    return address & (1 << OPCODE_AT) - 1 | (opcode & 0x7FF) << OPCODE_AT | note << NOTE_AT


def unpack(word: int) -> tuple[int, int, int]:
    """The address, the opcode and the note."""
    return word & (1 << OPCODE_AT) - 1, word >> OPCODE_AT & 0x7FF, word >> NOTE_AT


def note_in(last_byte: int) -> int:
    """The note, from the last byte of the first word."""
    return last_byte >> NOTE_SHIFT


def opcode_of(code: bytes) -> int:
    """The 11 bits by which the x87 remembers an instruction. No prefix is from D8 to DF."""
    start = next(index for index, byte in enumerate(code) if 0xD8 <= byte <= 0xDF)
    return (code[start] & 7) << 8 | code[start + 1]
