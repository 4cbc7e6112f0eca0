"""The instruction set: every instruction does what a real CPU does, or is refused by name.

`replacement` decides for each instruction whether Unicorn may run it as it is. If not, it gives
the function that writes a correct version into the copy of the block (see `machine/rewrite`).

    extensions.py   what is offered and what is refused
    identity.py     CPUID and XGETBV
    integer.py      repairs of general-purpose instructions
    segments.py     refuses the segments that the machine lacks
    alignment.py    faults for misaligned vector operands; alignment_flag.py has those of AC
    packed.py       repairs of MMX and SSE integer instructions; strings.py and sha.py have more
    floating/       floating point
    avx/            AVX and AVX2, as pairs of SSE instructions; uppers.py finds the upper halves
    vectors.py      chooses among those parts for a vector or floating-point instruction
    history.py      the instructions that have run earlier in the block
    interfaces.py   shared types

Each part is imported when a program first uses it, since a start would otherwise be slower.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.machine.faults import INVALID_OPCODE, UNSUPPORTED
from harness.machine.isa import extensions, integer

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Chooser, Replacement
    from harness.machine.rewrite.code import Code


_choosers: dict[int, Chooser | None] = {}  # by form


def replacement(instruction: Instruction, modes: frozenset[str]) -> Replacement | None:
    """What to write in place of an instruction, or None if it runs correctly as it is."""
    form = instruction.raw.code
    if form not in _choosers:
        _choosers[form] = _chooser(instruction)
    choose = _choosers[form]
    return choose(instruction, modes) if choose else None


def refusal(instruction: Instruction) -> str:
    """What the CPU lacks to run this instruction, such as "AVX-512", or "" if it is offered."""
    return extensions.missing(instruction.raw.code)


def reason_for_refusal(instruction: Instruction) -> str:
    """What the CPU lacked, given that this instruction has been refused. Unlike `refusal`, this
    covers the instructions that are refused only for some values."""
    from harness.machine.isa import segments

    return refusal(instruction) or (
        segments.MISSING if segments.loads_selector(instruction) else ""
    )


def _chooser(example: Instruction) -> Chooser | None:
    """The chooser for all instructions of this one's form, if any may need a replacement."""
    form = example.raw.code
    if extensions.missing(form):
        return lambda _instruction, _modes: _refuse
    if extensions.is_vector_or_floating(form):
        from harness.machine.isa.vectors import choose

        return choose
    return integer.chooser(example)


def _refuse(code: Code, _instruction: Instruction) -> None:
    code.fault(INVALID_OPCODE, UNSUPPORTED)
