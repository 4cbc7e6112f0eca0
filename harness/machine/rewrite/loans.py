"""Undoes and redoes a copy's loans of registers, so that Python sees the program's own values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from harness.machine.private_memory import PrivateMemory
from harness.machine.registers import ARITHMETIC_FLAGS, FLAGS, NAMES, RFLAGS

if TYPE_CHECKING:
    from harness.machine.isa.floating.state import FloatingState
    from harness.machine.rewrite.sites import Loan

_OVERFLOW = FLAGS["of"]


class Lender:
    """Moves values between the registers and the slots of their loans."""

    def __init__(self, registers: memoryview, floating: FloatingState, memory: PrivateMemory):
        self._registers, self._floating, self._memory = registers, floating, memory

    def undo(self, loans: Sequence[Loan]) -> list[int]:
        """Give the program its registers back. Returns what the copy had in them, for `redo`."""
        held = []
        for name, slot, home in reversed(loans):
            held.append(self._get(name))
            if home:
                self._store(name, home, held[-1])
            self._set(name, self._load(name, slot))
        return held

    def redo(self, loans: Sequence[Loan], held: list[int]) -> None:
        """Take the registers back for the copy, keeping any changes that Python has made."""
        for (name, slot, home), value in zip(loans, reversed(held), strict=True):
            self._store(name, slot, self._get(name))
            self._set(name, self._load(name, home) if home else value)

    def _get(self, name: str) -> int:
        if name == "flags":  # as `lahf` and `seto al` leave them in ax
            rflags = self._registers[RFLAGS]
            overflow = 1 if rflags & _OVERFLOW else 0
            return ((rflags & 0xFF) << 8) | overflow
        if name.startswith("xmm"):
            return self._floating.xmm(int(name[3:]))
        return self._registers[NAMES.index(name)]

    def _set(self, name: str, value: int) -> None:
        if name == "flags":
            overflow = _OVERFLOW if value & 1 else 0
            flags = (((value >> 8) & 0xFF) | overflow) & ARITHMETIC_FLAGS
            self._registers[RFLAGS] = (self._registers[RFLAGS] & ~ARITHMETIC_FLAGS) | flags
        elif name.startswith("xmm"):
            self._floating.set_xmm(int(name[3:]), value)
        else:
            self._registers[NAMES.index(name)] = value

    def _load(self, name: str, address: int) -> int:
        return int.from_bytes(self._memory.view(address, _size(name)), "little")

    def _store(self, name: str, address: int, value: int) -> None:
        self._memory.view(address, _size(name))[:] = value.to_bytes(_size(name), "little")


def _size(name: str) -> int:
    return 16 if name.startswith("xmm") else 8
