"""Finds the instructions whose prefixes Unicorn reads differently from a real CPU.

Such an instruction is run from a copy, where it is encoded again in the usual way.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise

from harness.machine.instruction import Instruction

_OPERAND_SIZE, _ADDRESS_SIZE, _LOCK, _REPNE, _REP = 0x66, 0x67, 0xF0, 0xF2, 0xF3
_FS_AND_GS = bytes.fromhex("64 65")
_IDLE_SEGMENTS = bytes.fromhex("26 2e 36 3e")  # es, cs, ss and ds, which 64-bit code ignores
_SEGMENTS = _FS_AND_GS + _IDLE_SEGMENTS
_REX = bytes(range(0x40, 0x50))
_REX_R = 0x04
_SSE_SELECTORS = bytes([_OPERAND_SIZE, _REPNE, _REP])  # each chooses between SSE instructions
_PREFIXES = _SEGMENTS + _REX + _SSE_SELECTORS + bytes([_ADDRESS_SIZE, _LOCK])
_THREE_BYTE_OPCODES = (b"\x0f\x38", b"\x0f\x3a")


def has_odd_prefixes(instruction: Instruction) -> bool:
    code = instruction.code
    opcode = code.lstrip(_PREFIXES)
    if len(opcode) == len(code):
        return False
    prefixes = code[: -len(opcode)]
    if _OPERAND_SIZE in prefixes and instruction.raw.flow_control:
        return True  # a jump, call or return, which Unicorn would cut to 16 bits
    return _are_odd(prefixes, opcode.startswith(_THREE_BYTE_OPCODES))


@lru_cache(maxsize=1024)
def _are_odd(prefixes: bytes, has_three_byte_opcode: bool) -> bool:
    *earlier, last = prefixes
    selectors = [prefix for prefix in prefixes if prefix in _SSE_SELECTORS]
    segments = [prefix for prefix in prefixes if prefix in _SEGMENTS]
    has_ignored_rex = any(prefix in _REX for prefix in earlier)
    has_two_selectors = len(selectors) > 1 and set(selectors) != {_OPERAND_SIZE}
    overrides_fs_or_gs = any(
        first in _FS_AND_GS and second in _IDLE_SEGMENTS for first, second in pairwise(segments)
    )
    # With no selector these opcodes use MMX registers, of which there are only eight.
    may_be_mmx = has_three_byte_opcode and not selectors
    extends_mmx_register = may_be_mmx and last in _REX and bool(last & _REX_R)
    return has_ignored_rex or has_two_selectors or overrides_fs_or_gs or extends_mmx_register
