"""The registers that strict mode's added code works in.

Saving and restoring a register costs as much as a small check. So a spare register stays on loan
from its first use until the program needs it, or the block ends.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from harness.machine import private
from harness.machine.instruction import Instruction
from harness.machine.operands import register
from harness.machine.rewrite.additions import Loan
from harness.machine.rewrite.code import Code

#: The first three are those that the code at a call or return needs. r11 holds the count.
_CANDIDATES = ("rcx", "rdx", "rax", "rsi", "rdi", "r8", "r9", "r10", "r15", "r14", "r13", "r12")
_LOANS = {name: Loan(name, private.scratch(8)) for name in _CANDIDATES}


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
def spare(name: str) -> Spare:
    return Spare(*(register(name).resized(size).name for size in (8, 4, 2, 1)))


class Spares:
    """The spare registers of the block that is being copied.

    None is ever a register that the current instruction uses. Borrow on no conditional path.
    """

    def __init__(self) -> None:
        self._held: list[str] = []

    def begin_block(self) -> None:
        """Forget any loans of a block whose copying was cut short, as by Ctrl-C."""
        self._held.clear()

    def __contains__(self, name: str) -> bool:
        return name in self._held

    def borrow(self, code: Code, count: int) -> list[Spare]:
        """Any `count` registers. They hold junk."""
        missing = count - len(self._held)
        if missing > 0:
            for name in self._unused_for_longest(code, missing):
                self._take(code, name)
        return [spare(name) for name in self._held[:count]]

    def _unused_for_longest(self, code: Code, count: int) -> list[str]:
        busy = code.instructions[code.position].uses
        free = [name for name in _CANDIDATES if name not in busy and name not in self._held]
        for later in code.instructions[code.position + 1 :]:
            still_free = [name for name in free if name not in later.uses]
            if len(still_free) < count:
                break
            free = still_free
        return free[:count]

    def borrow_exactly(self, code: Code, *names: str) -> None:
        """These registers and no others, even if the instruction uses them. This is for the end of
        a block: call `release` next."""
        self._give_back(code, [name for name in self._held if name not in names])
        for name in names:
            if name not in self._held:
                self._take(code, name)

    def make_way_for(self, code: Code, instruction: Instruction) -> None:
        """Give back the registers that this instruction uses."""
        if self._held:
            self._give_back(code, [name for name in self._held if name in instruction.uses])

    def release(self, code: Code) -> None:
        self._give_back(code, self._held.copy())

    def _take(self, code: Code, name: str) -> None:
        code.take(_LOANS[name])
        self._held.append(name)

    def _give_back(self, code: Code, names: list[str]) -> None:
        for name in names:
            code.give_back(_LOANS[name])
            self._held.remove(name)
