"""Finds the block at an address, and whether Unicorn may run it as it is.

Every instruction is decoded here before Unicorn sees it, so Unicorn gets only those that it is
known to carry out rightly.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.machine import iced, isa
from harness.machine.faults import (
    BREAKPOINT,
    GENERAL_PROTECTION,
    INVALID_OPCODE,
    LEGACY_SYSCALL,
    OVERFLOW,
    PAGE_FAULT,
)
from harness.machine.instruction import MAX_LENGTH, Instruction
from harness.machine.operands import MemoryOperand

if TYPE_CHECKING:
    from harness.machine.memory import Memory
    from harness.machine.rewrite.code import Code

Replacement = Callable[["Code", Instruction], None]

# Unicorn ends a block at these limits at the latest, so it never reads past what was decoded.
MOST_INSTRUCTIONS = 512
MOST_BYTES = 4096 - 32
_MOST_REMEMBERED = 100_000

#: Prefixes that Unicorn does not take as a CPU does: REX.R on an MMX register, a REX that is not
#: last, two that choose between SSE instructions, a segment that is overridden again, and a 16-bit
#: jump, call or return.
_ODD_PREFIXES = re.compile(
    rb"[\x26\x2e\x36\x3e\x64\x65\x67]*[\x44-\x47\x4c-\x4f]\x0f[\x38\x3a]"
    rb"|[\x26\x2e\x36\x3e\x64-\x67\xf0\xf2\xf3]*(?:"
    rb"[\x40-\x4f][\x26\x2e\x36\x3e\x40-\x4f\x64-\x67\xf0\xf2\xf3]"
    rb"|[\xf2\xf3][\x26\x2e\x36\x3e\x64\x65\x67\xf0]*[\x66\xf2\xf3]"
    rb"|\x66[\x26\x2e\x36\x3e\x64-\x67\xf0]*[\xf2\xf3]"
    rb"|[\x64\x65][\x66\x67\xf0\xf2\xf3]*[\x26\x2e\x36\x3e]"
    rb"|\x66[\x26\x2e\x36\x3e\x40-\x4f\x64-\x67]*(?:[\x70-\x7f\xc2\xc3\xe0-\xe3\xe8\xe9\xeb]"
    rb"|\x0f[\x80-\x8f]|\xff[\x10-\x17\x20-\x27\x50-\x57\x60-\x67\x90-\x97\xa0-\xa7\xd0-\xe7]))"
)
_POPF = 0x9D
_OPEN_GATES = (BREAKPOINT, OVERFLOW, LEGACY_SYSCALL)  # what Linux lets `int` reach


class Block(NamedTuple):
    """Instructions up to the first that can jump."""

    code: bytes
    instructions: tuple[Instruction, ...]
    replacements: dict[Instruction, Replacement]
    needs_copy: bool


#: Shared by all machines, since tests load the same program again and again.
_known: dict[tuple[int, frozenset[str]], Block] = {}


def find_block(memory: Memory, address: int, modes: frozenset[str]) -> Block:
    block = _known.get((address, modes))
    if block is None or memory.fetch(address, len(block.code)) != block.code:
        block, is_whole = _decode(address, memory.fetch(address, MOST_BYTES + MAX_LENGTH), modes)
        if len(_known) > _MOST_REMEMBERED:
            _known.clear()
        if is_whole:
            _known[address, modes] = block
    return block


def _decode(address: int, code: bytes, modes: frozenset[str]) -> tuple[Block, bool]:
    """The block, and whether it ends before the executable memory does."""
    instructions: list[Instruction] = []
    replacements: dict[Instruction, Replacement] = {}
    decoder = iced.Decoder(64, code, ip=address)
    size, needs_copy, is_whole = 0, False, True
    while size < MOST_BYTES and len(instructions) < MOST_INSTRUCTIONS:
        raw = decoder.decode()
        instruction = Instruction(raw, code[size : size + raw.len])
        if raw.is_invalid:
            is_whole = decoder.last_error != iced.DecoderError.NO_MORE_BYTES
            if is_whole or not instructions:
                replacements[instruction] = _fault_for(raw, is_whole, address + len(code))
                instructions.append(instruction)
                size += raw.len
            needs_copy = True
            break
        size += raw.len
        if _ODD_PREFIXES.match(instruction.code):
            instruction, needs_copy = instruction.encoded_again(raw), True
        instructions.append(instruction)
        if replacement := isa.replacement(instruction, modes):
            replacements[instruction] = replacement
        if raw.flow_control:
            if instruction.mnemonic == "int" and raw.immediate8 not in _OPEN_GATES:
                replacements[instruction] = lambda code, _: code.fault(GENERAL_PROTECTION)
            elif instruction.mnemonic == "ret" and raw.op_count:
                replacements.pop(instruction, None)
                needs_copy = True  # Unicorn takes its operand for signed.
            elif instruction.mnemonic in ("loope", "loopne"):
                needs_copy = True  # It loses flags that were set in the same block.
            break
        if raw.is_string_instruction and instruction.repeats:
            break
        if instruction.code[-1] == _POPF and instruction.mnemonic.startswith("popf"):
            needs_copy = True  # It may set the trap flag, which the machine must notice.
            break
    block = Block(code[:size], tuple(instructions), replacements, needs_copy or bool(replacements))
    return block, is_whole


def _fault_for(raw: Any, is_whole: bool, end_of_code: int) -> Replacement:
    """What a CPU does at bytes that are no instruction."""
    if not is_whole:
        return lambda code, _: code.fault(PAGE_FAULT, at=MemoryOperand(displacement=end_of_code))
    vector = GENERAL_PROTECTION if raw.len == MAX_LENGTH else INVALID_OPCODE
    return lambda code, _: code.fault(vector)
