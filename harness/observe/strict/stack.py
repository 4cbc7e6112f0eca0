"""Keeps track of the stack that the program has released.

After each call and return from or to the user's assembly, all stack below rsp counts as unwritten.
To mark the whole red zone so each time would cost more than the rest of the call. So it is done in
two ways:

- What a block pops just before its call or return is known when the block is copied. Those few
  bytes are marked directly.
- Anything else that leaves written bytes below rsp sets the cell `dirty`, and lowers the cell
  `lowest` if it can say how far. The next call or return then takes the general routine.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from harness.linux.start import STACK_BOTTOM, STACK_SIZE
from harness.machine.instruction import CALL, NEXT, RETURN, Instruction, decode_all
from harness.machine.memory import Memory
from harness.machine.operands import Immediate, MemoryOperand, Register
from harness.machine.registers import NAMES, RSP, signed
from harness.machine.rewrite.blocks import MOST_INSTRUCTIONS
from harness.machine.rewrite.code import Code
from harness.observe.strict import spares
from harness.observe.strict.context import Context
from harness.observe.strict.shadow import STACK_MARGIN
from harness.observe.strict.spares import Spare

RED_ZONE = 128
MOST_MARKED_DIRECTLY = 128  # bytes
_PROLOGUE_BYTES = 128
STACK_BITS = STACK_SIZE.bit_length() - 1
assert STACK_SIZE == 1 << STACK_BITS


class Releases(NamedTuple):
    """How one block releases stack."""

    noted_at: frozenset[int]  # the positions of the instructions before which rsp is noted
    at_end: int  # bytes below rsp that its final call or return must mark as unwritten


def plan_releases(instructions: Sequence[Instruction], is_assembly: bool) -> Releases:
    steps = [rsp_step(each) for each in instructions]
    unmarked, at_end = len(steps), 0  # The final call or return deals with steps[unmarked:].
    if is_assembly and instructions[-1].flow in (CALL, RETURN):
        depth = 0  # of rsp before an instruction, below its value at the end
        for step in reversed(steps):
            if step is None or depth + step > MOST_MARKED_DIRECTLY:
                break
            depth += step
            unmarked, at_end = unmarked - 1, max(at_end, depth)
    noted_at, was_rising = set(), False
    for position, step in enumerate(steps[:unmarked]):
        if step != 0:
            if (step is None or step > 0) and not was_rising:
                noted_at.add(position)
            was_rising = step is not None and step > 0
    return Releases(frozenset(noted_at), at_end)


def rsp_step(instruction: Instruction) -> int | None:
    """What an instruction adds to rsp, or None if that is not a constant."""
    if RSP not in instruction.written:
        return 0
    if instruction.mnemonic in ("push", "pushf", "pushfq", "popf", "popfq", "call", "ret"):
        return int(instruction.raw.stack_pointer_increment)
    match instruction.mnemonic, instruction.operands:
        case "add", (Register("rsp"), Immediate(value)):
            return signed(value)
        case "sub", (Register("rsp"), Immediate(value)):
            return -signed(value)
        case "lea", (Register("rsp"), MemoryOperand(Register("rsp"), None) as source):
            return source.displacement
        case "pop", (Register() as target,) if target.number == RSP:
            return None
        case "pop", _:
            return int(instruction.raw.stack_pointer_increment)
    return None


class Push(NamedTuple):
    address: int  # of the instruction
    offset: int  # of what it pushed, from the return address


def saving_push(memory: Memory, entry: int, name: str) -> Push | None:
    """Where a routine pushes a register, if it does so before it changes that or jumps."""
    offset = 0
    for instruction in decode_all(entry, memory.fetch(entry, _PROLOGUE_BYTES)):
        pushed = "rbp" if instruction.mnemonic == "enter" else None
        match instruction.mnemonic, instruction.operands:
            case "push", (Register() as source,):
                pushed = source.name
        if pushed == name:
            return Push(instruction.address, offset - 8)
        step = rsp_step(instruction)
        if step is None or instruction.flow != NEXT or NAMES.index(name) in instruction.written:
            break
        offset += step
    return None


def is_small_step(instruction: Instruction) -> bool:
    """Whether rsp moves so little that even a whole block of such steps cannot take it further
    from the main stack than the margin of that stack's shadow."""
    step = rsp_step(instruction)
    return step is not None and abs(step) * MOST_INSTRUCTIONS < STACK_MARGIN // 2


def write_note(context: Context, code: Code, operand: MemoryOperand, is_assembly: bool) -> None:
    """Add code which notes that the stack may have been written down to this address.

    The top byte of the address's distance from `lowest` is 255 if the address is lower, and
    otherwise 0. That byte chooses where the address is stored, so no flag and no jump is needed.
    """
    cells = context.cells
    address, distance = spares.borrow(code, 2)
    code.emit(f"""
        lea     {address}, {operand._replace(size=0)}
        mov     {distance}, [{cells.lowest}]
        not     {distance}
        lea     {distance}, [{address} + {distance} + 1]
        rorx    {distance}, {distance}, 56
        movzx   {distance.dword}, {distance.byte}
        mov     [{cells.depths} + {distance}*8], {address}
    """)
    if is_assembly:  # Compiled code deals with it when it passes control to assembly.
        code.emit(set_dirty(context))


def set_dirty(context: Context) -> str:
    return f"mov byte [{context.cells.dirty}], 1"


def set_dirty_if_just_below_rsp(context: Context, address: Spare, work: Spare) -> str:
    """Code for a write through a pointer, which may be to the red zone.

    The second byte of the distance from rsp chooses a byte of a table, of which `dirty` is the
    last. So one far address in 256 sets it too, which does no harm.
    """
    return f"""
        mov     {work}, rsp
        not     {work}
        lea     {work.dword}, [{address} + {work} + 1]
        rorx    {work.dword}, {work.dword}, 8
        movzx   {work.dword}, {work.byte}
        mov     byte [{context.cells.dirty - 255} + {work}], 1
    """


def lower_if_below_rsp(address: MemoryOperand, total: Spare, work: Spare, other: Spare) -> str:
    """Code that subtracts 1 from `total` if the address is in the 64 KiB below rsp."""
    return f"""
        lea     {work}, {address}
        not     {work}
        lea     {work}, [rsp + {work}]      ; how far it lies below the byte under rsp
        mov     {other.dword}, 16
        shrx    {work}, {work}, {other}
        lea     {work}, [{work} - 1]        ; negative only if that was less than 64 KiB
        rorx    {work}, {work}, 56
        movsx   {work}, {work.byte}
        lea     {total}, [{total} + {work}]
    """


def negative_unless_on_main_stack(result: Spare, work: Spare) -> str:
    """Code that leaves 0 in `result` if rsp is in the stack that the kernel made."""
    return f"""
        mov     {result}, {-STACK_BOTTOM}
        lea     {result}, [rsp + {result}]
        mov     {work.dword}, {STACK_BITS}
        shrx    {result}, {result}, {work}
        not     {result}
        lea     {result}, [{result} + 1]
    """
