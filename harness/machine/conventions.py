"""Calling conventions: where arguments go, and what a routine must leave as it found it.

Checked calls and strict mode both take their rules from here.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from harness import errors
from harness.machine.registers import (
    DIRECTION_FLAG,
    NAMES,
    R8,
    R9,
    R12,
    R13,
    R14,
    R15,
    RBP,
    RBX,
    RCX,
    RDI,
    RDX,
    RFLAGS,
    RSI,
    RSP,
)

STACK_ALIGNMENT = 16  # of rsp, just before a `call`


class BrokenRule(NamedTuple):
    """What a routine did wrong."""

    error: type[errors.Error]
    what: str  # a sentence without its subject, which is the routine's name
    register: str


class Convention(NamedTuple):
    """One ABI. General registers are given by their index in `Machine.registers`."""

    name: str  # as written in `abi=`
    arguments: tuple[int, ...]  # for integers and pointers, in order
    vector_arguments: int  # how many of xmm0, xmm1... carry arguments
    #: Whether the nth argument takes the nth register of its kind, leaving the other kind's unused.
    by_position: bool
    callee_saved: tuple[int, ...]
    callee_saved_text: str  # the same, as messages list them
    saved_vectors: tuple[str, ...]  # callee-saved too; the upper halves of their ymm are not
    home_space: int  # bytes above the return address that the callee may use
    red_zone: int  # bytes below rsp that the callee may use

    @property
    def scratch(self) -> tuple[int, ...]:
        """The general registers that a callee may change."""
        return tuple(i for i in range(16) if i != RSP and i not in self.callee_saved)

    def broken_by_return(self, before: Sequence[int], after: Sequence[int]) -> BrokenRule | None:
        """Compare the general registers at a routine's entry with those after its `ret`."""
        if moved := after[RSP] - before[RSP] - 8:
            rule = "a routine must leave rsp as it found it"
            what = f"returned with rsp {moved:+} bytes off: {rule}"
            return BrokenRule(errors.StackImbalance, what, "rsp")
        for index in self.callee_saved:
            if after[index] != before[index]:
                change = f"changed {NAMES[index]} from {before[index]:#x} to {after[index]:#x}"
                rule = f"{self.callee_saved_text} belong to the caller, so push and pop them"
                return BrokenRule(errors.RegisterClobbered, f"{change}: {rule}", NAMES[index])
        if after[RFLAGS] & DIRECTION_FLAG:
            rule = "it must be clear at every call and return, so end with cld"
            what = f"returned with the direction flag set: {rule}"
            return BrokenRule(errors.DirectionFlagSet, what, "rflags")
        return None

    def vector_changed(self, name: str) -> BrokenRule:
        """The rule that a routine broke by changing one of `saved_vectors`."""
        saved = f"{self.saved_vectors[0]}-{self.saved_vectors[-1]}"
        rule = f"in {self.name}, {saved} belong to the caller, so save and restore them"
        return BrokenRule(errors.RegisterClobbered, f"changed {name}: {rule}", name)


SYSTEM_V = Convention(
    name="sysv",
    arguments=(RDI, RSI, RDX, RCX, R8, R9),
    vector_arguments=8,
    by_position=False,
    callee_saved=(RBX, RBP, R12, R13, R14, R15),
    callee_saved_text="rbx, rbp and r12-r15",
    saved_vectors=(),
    home_space=0,
    red_zone=128,
)

WIN64 = Convention(
    name="win64",
    arguments=(RCX, RDX, R8, R9),
    vector_arguments=4,
    by_position=True,
    callee_saved=(RBX, RBP, RSI, RDI, R12, R13, R14, R15),
    callee_saved_text="in win64, rbx, rbp, rsi, rdi and r12-r15",
    saved_vectors=tuple(f"xmm{number}" for number in range(6, 16)),
    home_space=32,
    red_zone=0,
)


def convention_named(abi: str) -> Convention:
    for convention in (SYSTEM_V, WIN64):
        if abi == convention.name:
            return convention
    raise errors.UsageError(f'abi is "sysv" or "win64", not {abi!r}')


class ArgumentCursor:
    """Hands out the argument registers of one call, in order. None means the stack."""

    def __init__(self, convention: Convention) -> None:
        self._convention = convention
        self._integers = self._vectors = 0  # how many of each have been taken

    def has_room(self, integers: int, vectors: int) -> bool:
        return (
            self._integers + integers <= len(self._convention.arguments)
            and self._vectors + vectors <= self._convention.vector_arguments
        )

    def next_integer(self) -> int | None:
        """An index into `Machine.registers`."""
        if self._integers >= len(self._convention.arguments):
            return None
        self._integers += 1
        if self._convention.by_position:
            self._vectors += 1
        return self._convention.arguments[self._integers - 1]

    def next_vector(self) -> int | None:
        """The number of an xmm register."""
        if self._vectors >= self._convention.vector_arguments:
            return None
        self._vectors += 1
        if self._convention.by_position:
            self._integers += 1
        return self._vectors - 1
