"""The System V rules for a return, in words. Shared by checked calls and strict mode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from harness import errors
from harness.machine.registers import CALLEE_SAVED, DIRECTION_FLAG, NAMES, RFLAGS, RSP

#: "memory" is strict mode without the calling convention at nested calls.
Strictness = bool | Literal["memory"]


def broken_by_return(
    before: Sequence[int], after: Sequence[int]
) -> tuple[type[errors.Error], str, str] | None:
    """The error, what happened, and the register at fault. `before` is at the routine's entry."""
    if after[RSP] != before[RSP] + 8:
        moved = after[RSP] - before[RSP] - 8
        rule = "a routine must leave rsp as it found it"
        return errors.StackImbalance, f"returned with rsp {moved:+} bytes off: {rule}", "rsp"
    for index in CALLEE_SAVED:
        if after[index] != before[index]:
            name = NAMES[index]
            what = f"changed {name} from {before[index]:#x} to {after[index]:#x}"
            rule = "rbx, rbp and r12-r15 belong to the caller, so push and pop them"
            return errors.RegisterClobbered, f"{what}: {rule}", name
    if after[RFLAGS] & DIRECTION_FLAG:
        rule = "it must be clear at every call and return, so end with cld"
        return errors.DirectionFlagSet, f"returned with the direction flag set: {rule}", "rflags"
    return None
