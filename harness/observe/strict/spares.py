"""The registers that strict mode's added code works in.

Saving and restoring a register costs as much as a small check. So a spare register stays on loan
from its first use until the program needs it, or the block ends. None is ever a register that the
current instruction uses. Call these functions on no conditional path.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from harness.machine import private
from harness.machine.instruction import Instruction
from harness.machine.operands import register
from harness.machine.rewrite.code import Code
from harness.machine.rewrite.sites import Loan

#: The first three are those that the code at a call or return needs. r11 holds the count.
_CANDIDATES = ("rcx", "rdx", "rax", "rsi", "rdi", "r8", "r9", "r10", "r15", "r14", "r13", "r12")
_LOANS = {name: Loan(name, private.scratch(8)) for name in _CANDIDATES}
_OWN_LOANS = frozenset(_LOANS.values())


class Spare(NamedTuple):
    """A general register's name at each width. As text, it is the 64-bit one."""

    qword: str
    dword: str
    word: str
    byte: str

    def __str__(self) -> str:
        return self.qword

    def sized(self, size: int) -> str:
        return {8: self.qword, 4: self.dword, 2: self.word, 1: self.byte}[size]


@cache
def named(name: str) -> Spare:
    return Spare(*(register(name).resized(size).name for size in (8, 4, 2, 1)))


def held(code: Code) -> list[str]:
    """The spare registers that are on loan now."""
    return [loan.register for loan in code.loans if loan in _OWN_LOANS]


def borrow(code: Code, count: int) -> list[Spare]:
    """Any `count` registers. They hold junk."""
    names = held(code)
    if len(names) < count:
        for name in _unused_for_longest(code, count - len(names), names):
            code.take(_LOANS[name])
            names.append(name)
    return [named(name) for name in names[:count]]


def _unused_for_longest(code: Code, count: int, taken: list[str]) -> list[str]:
    busy = code.instructions[code.position].uses
    free = [name for name in _CANDIDATES if name not in busy and name not in taken]
    for later in code.instructions[code.position + 1 :]:
        still_free = [name for name in free if name not in later.uses]
        if len(still_free) < count:
            break
        free = still_free
    return free[:count]


def borrow_exactly(code: Code, *wanted: str) -> None:
    """These registers and no others, even if the instruction uses them. This is for the end of a
    block: call `release` next."""
    names = held(code)
    for name in names:
        if name not in wanted:
            code.give_back(_LOANS[name])
    for name in wanted:
        if name not in names:
            code.take(_LOANS[name])


def make_way_for(code: Code, instruction: Instruction) -> None:
    """Give back the registers that this instruction uses."""
    for name in held(code):
        if name in instruction.uses:
            code.give_back(_LOANS[name])


def release(code: Code) -> None:
    for name in held(code):
        code.give_back(_LOANS[name])
