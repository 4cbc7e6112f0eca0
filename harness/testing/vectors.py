"""The vector registers and floating-point controls of a call, set and read all at once.

A *state* is a checkpoint of `Machine.floating`.
"""

from __future__ import annotations

from collections.abc import Mapping

from harness.machine.cpu import Machine
from harness.machine.isa.floating import image
from harness.machine.isa.floating.state import FloatingState
from harness.testing.junk import Junk

SIZE = 32  # bytes of a register
MXCSR_FLAGS = 0x3F  # any routine may set these


def register(state: bytes, number: int, size: int = SIZE) -> bytes:
    return FloatingState.ymm_in(state, number)[:size]


class Vectors:
    def __init__(self, machine: Machine, junk: Junk) -> None:
        self._floating, self._memory = machine.floating, machine.memory
        #: The state as it is now.
        self.read = self._floating.checkpoint
        #: Whether the controls are unchanged, and the x87 stack is empty.
        self.are_in_order = self._floating.has_initial_controls
        self._floating.load(image.INITIAL)
        for number in range(16):
            self._set(number, junk.at(1024 + SIZE * number, SIZE))
        #: The state before any argument is put in it.
        self.junk = self.read()
        self.junk_effect = "fpu", self._floating.save()

    def reset(self) -> None:
        """Fill the registers with junk, and give the controls their initial values."""
        self._floating.rewind(self.junk)
        if self._memory.journal is not None:
            self._memory.journal.append(self.junk_effect)

    def set(self, values: Mapping[int, bytes]) -> None:
        """Put these values in the low bytes of their registers."""
        for number, value in values.items():
            whole = self._set(number, value)
            if self._memory.journal is not None:
                self._memory.journal.append(("register", f"ymm{number}", whole))

    def _set(self, number: int, value: bytes) -> int:
        bits = 8 * len(value)
        whole = self._floating.ymm(number) >> bits << bits | int.from_bytes(value, "little")
        self._floating.set_ymm(number, whole)
        return whole

    def controls_changed(self) -> bool:
        mxcsr, control = self._floating.mxcsr & ~MXCSR_FLAGS, self._floating.control
        return (mxcsr, control) != (image.INITIAL_MXCSR, image.INITIAL_CONTROL)

    def top_of_x87(self) -> int | None:
        return None if self._floating.x87_is_empty() else self._floating.st(0)
