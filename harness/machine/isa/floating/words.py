"""The bits of MXCSR, and of the x87's status word and control word.

A name that ends in _AT is the position of a field's lowest bit.
"""

# The exception flags, at their places in MXCSR and in the x87 status word.
INVALID, DENORMAL, ZERO_DIVIDE, OVERFLOW, UNDERFLOW, INEXACT = 1, 2, 4, 8, 16, 32
EXCEPTIONS = 0x3F
BEFORE_RESULT = INVALID | DENORMAL | ZERO_DIVIDE  # found from the operands alone

NEAREST, DOWN, UP, TOWARD_ZERO = range(4)  # the values of a rounding field

# MXCSR
DENORMALS_ARE_ZERO, FLUSH_TO_ZERO = 0x40, 0x8000
ROUNDING_AT, MASKS_AT = 13, 7
#: With other values than the initial ones in these bits, Unicorn's arithmetic needs watching.
MODE_BITS = FLUSH_TO_ZERO | EXCEPTIONS << MASKS_AT | DENORMALS_ARE_ZERO

# The x87 status word
STACK_FAULT, PENDING = 0x40, 0x8080
X87_FLAGS = EXCEPTIONS | STACK_FAULT
C0, C1, C2, C3 = 0x100, 0x200, 0x400, 0x4000
CONDITION = C0 | C1 | C2 | C3
TOP_AT = 11

# The x87 control word
CONTROL_BITS, CONTROL_ALWAYS_SET = 0x1F3F, 0x40
ALL_MASKED = CONTROL_ALWAYS_SET | EXCEPTIONS  # its usual low byte


def quotient_codes(quotient: int) -> int:
    """The condition codes in which `fprem` reports the low three bits of its quotient."""
    return sum(code for bit, code in ((1, C1), (2, C3), (4, C0)) if quotient & bit)
