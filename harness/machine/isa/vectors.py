"""Choose the replacement for an MMX, SSE, AVX or x87 instruction, from the parts that have one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.machine.isa import alignment, floating, packed

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Replacement


def choose(instruction: Instruction, modes: frozenset[str]) -> Replacement | None:
    """The instruction's own replacement, if it has one, with the checks that go around it."""
    inner = floating.replacement(instruction)
    if inner is None and instruction.mnemonic.startswith("v"):
        from harness.machine.isa import avx

        inner = floating.guarded(instruction, avx.split, modes)
        return avx.in_series_or(alignment.checked(instruction, inner))
    inner = floating.guarded(instruction, inner or packed.replacement(instruction), modes)
    inner = alignment.checked(instruction, inner)
    return floating.after_pending_exception(instruction, inner, modes)
