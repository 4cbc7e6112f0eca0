"""What a replacement may assume to have happened before it, in its own block."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.rewrite.code import Code

_MOST_INSTRUCTIONS = 64  # so that the time to write a long block does not grow with its square


def is_loop(code: Code) -> bool:
    """Whether the block may jump back to its own start."""
    return code.instructions[-1].target == code.instructions[0].address


def just_run(code: Code) -> tuple[Instruction, ...]:
    """The instructions that lead up to this one, the latest first. In the second round of a loop
    they include those of the first."""
    earlier = code.instructions[: code.position]
    if code.is_repeat:
        earlier = code.instructions + earlier
    return earlier[-_MOST_INSTRUCTIONS:][::-1]
