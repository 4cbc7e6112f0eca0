"""The fault of a misaligned vector operand, which Unicorn does not raise.

The check runs in the guest. It is left out where the block has already shown the address to be
aligned, so a loop that steps through an array is checked only in its first round.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from harness.machine import iced
from harness.machine.faults import GENERAL_PROTECTION, MISALIGNED, GuestFault
from harness.machine.isa import extensions
from harness.machine.isa.history import just_run
from harness.machine.operands import Immediate, MemoryOperand, Register, register

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Processor, Replacement
    from harness.machine.rewrite.code import Code
    from harness.machine.rewrite.sites import Handler

#: SSE instructions need a 16-byte operand aligned, except these. Unicorn checks `cmpxchg16b`.
_UNALIGNED_SSE = ("movup", "movdqu", "lddqu", "maskmovdqu", "pcmpestr", "pcmpistr", "cmpxchg16b")
#: AVX instructions take any address, except these.
_ALIGNED_AVX = ("vmovap", "vmovdqa", "vmovnt")


@cache
def _boundary_of_form(form: int) -> int:
    info = iced.OpCodeInfo(form)  # type: ignore[arg-type]
    mnemonic, size = extensions.mnemonic_of(form), iced.MemorySizeExt.size(info.memory_size)
    if mnemonic.startswith("v"):
        return size if mnemonic.startswith(_ALIGNED_AVX) else 0
    return 16 if size == 16 and not mnemonic.startswith(_UNALIGNED_SSE) else 0


def boundary(instruction: Instruction) -> int:
    """The number of which the memory operand's address must be a multiple, or 0."""
    needed = _boundary_of_form(instruction.raw.code)
    return needed if needed and instruction.memory else 0


def checked(instruction: Instruction, inner: Replacement | None) -> Replacement | None:
    """An instruction's replacement (`inner`, or None), after the check if it needs one."""
    if not _may_fault(instruction):
        return inner

    def check_first(code: Code, instruction: Instruction) -> None:
        _check(code, instruction)
        if inner:
            inner(code, instruction)
        else:
            code.original()

    return check_first


def _may_fault(instruction: Instruction) -> bool:
    """False if the instruction takes any address, or has a fixed address that is aligned."""
    needed, operand = boundary(instruction), instruction.memory
    if not (needed and operand):
        return False
    return bool(operand.base or operand.scaled or operand.segment or operand.displacement % needed)


def _check(code: Code, instruction: Instruction) -> None:
    needed, operand = boundary(instruction), instruction.memory
    assert operand is not None
    if is_checked_at_run_time(code, operand, needed):
        with code.borrow("general") as (name,):
            python_if_misaligned(code, operand, needed, name, _raise_fault)


def _raise_fault(machine: Processor, instruction: Instruction) -> None:
    assert instruction.memory
    raise GuestFault(GENERAL_PROTECTION, machine.address_of(instruction.memory), MISALIGNED)


def is_checked_at_run_time(code: Code, operand: MemoryOperand, needed: int) -> bool:
    """False if the block so far proves that the operand is a multiple of `needed`."""
    if not operand.segment:
        if not (operand.base or operand.scaled):
            return operand.displacement % needed != 0
        if _is_shown_aligned(operand, needed, just_run(code)):
            return False
    code.wants_repeat = True  # If the block is a loop, later rounds may need no check.
    return True


def python_if_misaligned(
    code: Code, operand: MemoryOperand, needed: int, spare: str, handler: Handler
) -> None:
    """Call the handler unless the operand's address is a multiple of `needed`. `spare` is a
    borrowed general register. No flag changes."""
    low_bits, byte = needed.bit_length() - 1, register(spare).resized(1)
    code.load_address(spare, operand)
    code.emit(f"""
        movzx {spare}, {byte}                   ; `and` would change the flags, so the address's
        rorx {spare}, {spare}, {56 + low_bits}  ; low bits go to the top of the byte,
        movzx {spare}, {byte}                   ; and the rest is dropped
    """)
    code.python_unless_zero(spare, handler)


def _is_shown_aligned(operand: MemoryOperand, needed: int, earlier: Sequence[Instruction]) -> bool:
    """Walk back, following the operand's registers, to an instruction that proves it aligned."""
    offset = operand.displacement  # from the operand's registers, as they were at that point
    terms = [(operand.base, 1), (operand.scaled, operand.scale)]
    # The registers that can make the address misaligned, each with its scale.
    factors = [(term.number, factor) for term, factor in terms if term and factor % needed]
    for instruction in earlier:
        for number, factor in factors:
            if number in instruction.written:
                step = constant_step(instruction)
                if step is None:
                    is_alone = len(factors) == 1
                    return is_alone and offset % needed == 0 and _rounds_down(instruction, needed)
                offset += step * factor
        other = instruction.memory
        if other and boundary(instruction) >= needed and _has_same_registers(other, operand):
            return (offset - other.displacement) % needed == 0
    return False


def _has_same_registers(first: MemoryOperand, second: MemoryOperand) -> bool:
    return first._replace(displacement=0, size=0) == second._replace(displacement=0, size=0)


def constant_step(instruction: Instruction) -> int | None:
    """What an instruction adds to the register that it writes, if that is a constant."""
    match instruction.mnemonic, instruction.operands:
        case "add", (Register(size=4 | 8), Immediate(value)):
            return value
        case "sub", (Register(size=4 | 8), Immediate(value)):
            return -value
        case "inc", (Register(size=4 | 8),):
            return 1
        case "dec", (Register(size=4 | 8),):
            return -1
        case "lea", (Register(size=4 | 8) as target, MemoryOperand(base, None) as source):
            return source.displacement if base and base.number == target.number else None
    return None


def _rounds_down(instruction: Instruction, needed: int) -> bool:
    """Whether an instruction leaves a multiple of `needed` in its register."""
    match instruction.mnemonic, instruction.operands:
        case "and", (Register(size=4 | 8), Immediate(mask)):
            return mask % needed == 0
    return False
