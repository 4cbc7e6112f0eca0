"""AVX and AVX2, which Unicorn lacks, written as SSE instructions on each half of a register.

    halves.py     where the halves are, and the registers that a replacement may work in
    within.py     instructions that do the same to each half; most do
    across.py     those that move data between the halves, or combine them
    elements.py   those that go element by element: variable shifts, gathers, masked moves

Long stretches of simple integer arithmetic run in general registers instead:

    series.py     finds them
    columns.py    writes them
    quadwords.py  the code for each instruction

FMA and F16C are in `isa/floating`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from harness.machine.isa.avx import across, columns, elements, within
from harness.machine.isa.avx.halves import Halves
from harness.machine.operands import MemoryOperand, register
from harness.machine.registers import fits_32_bits

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Replacement
    from harness.machine.rewrite.code import Code

#: By mnemonic, without its `v`. Any other is `within.same_in_each_half`.
_WRITERS: dict[str, Callable[..., None]] = {
    mnemonic: writer
    for table in (within.WRITERS, across.WRITERS, elements.WRITERS)
    for mnemonics, writer in table.items()
    for mnemonic in mnemonics.split()
}


def in_series_or(alone: Replacement | None) -> Replacement:
    """A replacement that writes a whole series if one begins here, and else just `alone`."""
    assert alone

    def write(code: Code, instruction: Instruction) -> None:
        if not columns.write_series(code):
            alone(code, instruction)

    return write


def split(code: Code, instruction: Instruction) -> None:
    """Write the SSE instructions that do the work of a VEX one."""
    halves, operands, memory = Halves(code), instruction.operands, instruction.memory
    write = _WRITERS.get(halves.mnemonic, within.same_in_each_half)
    if memory and not instruction.raw.is_vsib and not fits_32_bits(memory.displacement + 31):
        with code.borrow("general") as (pointer,):  # The later bytes need no displacement then.
            code.load_address(pointer, memory)
            reachable = MemoryOperand(register(pointer), size=memory.size)
            write(halves, *(reachable if each is memory else each for each in operands))
    else:
        write(halves, *operands)
    halves.finish()
