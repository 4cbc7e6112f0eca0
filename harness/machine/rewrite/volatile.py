"""Copies of *volatile* code, which lies on a page that the program also writes to.

Such a copy begins by comparing the block's bytes with those that were copied. If they differ it
faults at `private.CODE_CHANGED`, and the machine makes a new copy.

That is slow, and what programs patch most often is an immediate operand. So once a block has
changed, its copy reads its immediates from the program's code as it runs, and compares the rest.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from harness.machine import private
from harness.machine.instruction import Instruction
from harness.machine.operands import SIZE_WORDS, Immediate, Register, register
from harness.machine.registers import fits_32_bits, signed
from harness.machine.rewrite.code import Code

_ZERO_EXTENDING_LOADS = {4: "mov", 2: "movzx", 1: "movzx"}  # by the size that they read
_SIGN_EXTENDING_LOADS = {8: "mov", 4: "movsxd", 2: "movsx", 1: "movsx"}
#: Each of these can take a register in place of its immediate.
_TAKE_REGISTER = ("mov", "add", "adc", "sub", "sbb", "and", "or", "xor", "cmp", "test")
_HIGH_BYTES = ("ah", "bh", "ch", "dh")  # They cannot stand beside sil or r8b.


def safe_part(instructions: tuple[Instruction, ...]) -> tuple[Instruction, ...]:
    """The instructions up to the first that may write over those after it."""
    for count, instruction in enumerate(instructions, 1):
        rest = range(instruction.end, instructions[-1].end)
        if rest and _may_write_to(instruction, rest):
            return instructions[:count]
    return instructions


def _may_write_to(instruction: Instruction, addresses: range) -> bool:
    for operand, _reads, writes in instruction.accesses:
        if not writes:
            continue
        if not operand.is_fixed or not operand.size:
            return True
        start = operand.address(())
        if start < addresses.stop and addresses.start < start + operand.size:
            return True
    return False


def can_load_immediate(instruction: Instruction) -> bool:
    """Whether `load_immediate` can replace this instruction."""
    if instruction.mnemonic not in _TAKE_REGISTER:
        return False
    destination, source = instruction.operands
    is_high_byte = isinstance(destination, Register) and destination.name in _HIGH_BYTES
    return isinstance(source, Immediate) and not is_high_byte


def load_immediate(code: Code, instruction: Instruction) -> None:
    """Add the instruction, with its immediate read from the program's code at run time."""
    destination, immediate = instruction.operands
    size = code.instructions[code.position].immediate_size
    with code.borrow("general") as (spare,):
        code.emit(f"mov {spare}, {instruction.end - size}")
        code.emit(f"{_SIGN_EXTENDING_LOADS[size]} {spare}, {SIZE_WORDS[size]} [{spare}]")
        code.emit(
            f"{instruction.mnemonic} {destination}, {register(spare).resized(immediate.size)}"
        )


def write_check(code: Code, expected: bytes, loading: Sequence[Instruction]) -> None:
    """Add code that faults unless the block still has these bytes. No flag changes.

    The immediates of the instructions in `loading` are not compared.
    """
    start, end = code.instructions[0].address, code.instructions[-1].end
    is_near = fits_32_bits(end)
    with code.borrow("rax", "rcx", *(() if is_near else ("rdx",))):
        if not is_near:
            code.emit(f"mov rdx, {start}")
        # rcx becomes -1 plus the pieces' differences, each of which is an unsigned dword.
        code.emit("mov rcx, -1")
        for address, size in _pieces(start, end, loading):
            value = int.from_bytes(expected[address - start :][:size], "little")
            place = address if is_near else f"rdx + {address - start}"
            code.emit(f"{_ZERO_EXTENDING_LOADS[size]} eax, {SIZE_WORDS[size]} [{place}]")
            code.emit(f"lea eax, [rax + {signed(-value, 32)}]")
            code.emit("lea rcx, [rcx + rax]")
        # So the top byte of rcx is 255 if all are equal, and otherwise 0.
        code.emit(f"bswap rcx\nmovzx ecx, cl\nmov cl, [rcx + {private.CODE_CHANGED}]")


def _pieces(start: int, end: int, loading: Sequence[Instruction]) -> Iterator[tuple[int, int]]:
    """Addresses and sizes that cover the bytes to compare. They may overlap."""
    run_starts = [start, *(each.end for each in loading)]
    run_ends = [*(each.end - each.immediate_size for each in loading), end]
    for first, stop in zip(run_starts, run_ends, strict=True):
        if first < stop:
            size = max(each for each in _ZERO_EXTENDING_LOADS if each <= stop - first)
            for address in range(first, stop, size):
                yield min(address, stop - size), size
