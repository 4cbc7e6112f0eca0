"""Finds the block at an address, and whether Unicorn may run it as it is.

Every instruction is decoded here before Unicorn sees it, so Unicorn gets only those that it is
known to execute correctly.
"""

from typing import Any, NamedTuple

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
from harness.machine.isa.interfaces import Replacement
from harness.machine.memory import Memory
from harness.machine.operands import MemoryOperand
from harness.machine.rewrite.prefixes import has_odd_prefixes

# Unicorn ends a block at these limits at the latest, so it never reads past what was decoded.
MOST_INSTRUCTIONS = 512
MOST_BYTES = 4096 - 32
_MOST_REMEMBERED = 100_000

_POPF = 0x9D  # its opcode
_OPEN_GATES = (BREAKPOINT, OVERFLOW, LEGACY_SYSCALL)  # what Linux lets `int` reach


class Block(NamedTuple):
    """Instructions up to the first that can jump."""

    code: bytes
    instructions: tuple[Instruction, ...]
    replacements: dict[Instruction, Replacement]
    needs_copy: bool  # whether Unicorn would get it wrong


#: Shared by all machines, since tests load the same program again and again.
_known: dict[tuple[int, frozenset[str]], Block] = {}


def find_block(memory: Memory, address: int, modes: frozenset[str]) -> Block:
    """The block that begins at an address, as the bytes there are now."""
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
            # An instruction that is cut off is left for a block of its own.
            if is_whole or not instructions:
                replacements[instruction] = _fault_for(raw, is_whole, address + len(code))
                instructions.append(instruction)
                size += raw.len
            needs_copy = True
            break
        size += raw.len
        if has_odd_prefixes(instruction):
            instruction, needs_copy = instruction.encoded_again(raw), True
        instructions.append(instruction)
        if replacement := isa.replacement(instruction, modes):
            replacements[instruction] = replacement
        if raw.flow_control:  # It does not simply go on to the next.
            if instruction.mnemonic == "int" and raw.immediate8 not in _OPEN_GATES:
                replacements[instruction] = lambda code, _: code.fault(GENERAL_PROTECTION)
            elif instruction.mnemonic == "ret" and raw.op_count:
                replacements.pop(instruction, None)
                needs_copy = True  # Unicorn treats the operand of `ret` as signed.
            elif instruction.mnemonic in ("loope", "loopne"):
                needs_copy = True  # Unicorn loses flags that were set in the same block.
            break
        if raw.is_string_instruction and instruction.repeats:
            break
        if instruction.code[-1] == _POPF and instruction.mnemonic.startswith("popf"):
            needs_copy = True  # It may set the trap flag, which the machine must notice.
            break
    block = Block(code[:size], tuple(instructions), replacements, needs_copy or bool(replacements))
    return block, is_whole


def _fault_for(raw: Any, is_whole: bool, end_of_code: int) -> Replacement:
    """The replacement for bytes that are not an instruction: the fault that a CPU raises."""
    if not is_whole:
        return lambda code, _: code.fault(PAGE_FAULT, at=MemoryOperand(displacement=end_of_code))
    vector = GENERAL_PROTECTION if raw.len == MAX_LENGTH else INVALID_OPCODE
    return lambda code, _: code.fault(vector)
