"""Choose the replacement for an MMX, SSE, AVX or x87 instruction, from the parts that have one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.machine.isa import alignment, floating, packed

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Replacement
    from harness.machine.rewrite.code import Code


def choose(instruction: Instruction, modes: frozenset[str]) -> Replacement | None:
    """The instruction's own replacement, if it has one, with the checks that go around it."""
    inner = floating.replacement(instruction)
    if inner is None and instruction.mnemonic.startswith("v"):
        from harness.machine.isa import avx

        inner = avx.split
    elif inner is None:
        inner = packed.replacement(instruction)
    inner = floating.guarded(instruction, inner, modes)
    if not alignment.may_fault(instruction):
        return inner

    def checked(code: Code, instruction: Instruction) -> None:
        alignment.check(code, instruction)
        if inner:
            inner(code, instruction)
        else:
            code.original()

    return checked
