"""Choose the replacement for an MMX, SSE, AVX or x87 instruction, from the parts that have one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.machine.isa import alignment, packed

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa import Replacement
    from harness.machine.rewrite.code import Code


def choose(instruction: Instruction, modes: frozenset[str]) -> Replacement | None:
    if instruction.mnemonic.startswith("v"):
        from harness.machine.isa import avx

        inner: Replacement | None = avx.split
    else:
        inner = packed.replacement(instruction)
    if not alignment.may_fault(instruction):
        return inner

    def checked(code: Code, instruction: Instruction) -> None:
        alignment.check(code, instruction)
        if inner:
            inner(code, instruction)
        else:
            code.original()

    return checked
