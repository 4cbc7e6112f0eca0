"""The layout in which `fxsave` and `xsave` store the floating-point state."""

import struct

LEGACY_SIZE, SIZE = 512, 832  # of fxsave and of xsave
# Offsets in the saved state.
MXCSR, ST0, XMM0, UNUSED, HEADER, YMM_UPPER = 24, 32, 160, 416, 512, 576
# The parts that xsave's mask and header name.
X87_PART, SSE_PART, AVX_PART, ALL_PARTS = 1, 2, 4, 7

INITIAL_CONTROL, INITIAL_MXCSR, MXCSR_MASK = 0x37F, 0x1F80, 0xFFFF

#: Control word, status word, a bit for each register in use, and the last instruction's opcode,
#: address and operand address.
X87_HEAD = struct.Struct("<HHBxHQQ")
SSE_HEAD = struct.Struct("<II")  # MXCSR and its mask
#: What follows the xmm registers, up to the upper halves of the ymm registers.
MIDDLE = bytes(HEADER - UNUSED) + ALL_PARTS.to_bytes(YMM_UPPER - HEADER, "little")

_HEADS = X87_HEAD.pack(INITIAL_CONTROL, 0, 0, 0, 0, 0) + SSE_HEAD.pack(INITIAL_MXCSR, MXCSR_MASK)
INITIAL = (_HEADS.ljust(UNUSED, b"\0") + MIDDLE).ljust(SIZE, b"\0")
