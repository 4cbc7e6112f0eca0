"""The vector registers and floating-point controls of a call, set and read all at once.

A *state* is a copy of all of them, as `Machine.floating.checkpoint` gives it.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from harness.machine.cpu import Machine
from harness.machine.isa.floating import image
from harness.machine.isa.floating.state import FloatingState
from harness.testing.junk import Junk

XMM_BYTES, YMM_BYTES = 16, 32
MXCSR_FLAGS = 0x3F  # the exception flags, which any routine may set
_JUNK_OFFSET = 1024  # in the junk pattern: away from the part that fills the general registers


class VectorRegister(NamedTuple):
    """What a name such as ymm3 stands for."""

    number: int
    size: int  # in bytes


VECTOR_NAMES = {
    f"{kind}{number}": VectorRegister(number, size)
    for kind, size in (("xmm", XMM_BYTES), ("ymm", YMM_BYTES))
    for number in range(16)
}


def register(state: bytes, number: int, size: int = YMM_BYTES) -> bytes:
    """The low `size` bytes of one vector register in a state."""
    return FloatingState.ymm_in(state, number)[:size]


class Vectors:
    """One machine's vector registers. Each change is also noted in the memory's journal."""

    def __init__(self, machine: Machine, junk: Junk) -> None:
        self._floating, self._memory = machine.floating, machine.memory
        #: Returns the state as it is now.
        self.read = self._floating.checkpoint
        #: Returns whether the control words are unchanged, and the x87 stack is empty.
        self.has_initial_controls = self._floating.has_initial_controls
        self._floating.load(image.INITIAL)
        for number in range(16):
            content = junk.at(_JUNK_OFFSET + YMM_BYTES * number, YMM_BYTES)
            self._floating.set_ymm(number, int.from_bytes(content, "little"))
        #: The state before any argument is put in it.
        self.junk = self.read()
        #: The entry for the journal that brings that state about.
        self.junk_effect = "fpu", self._floating.save()

    def reset(self) -> None:
        """Fill the registers with junk, and give the controls their initial values."""
        self._floating.rewind(self.junk)
        if self._memory.journal is not None:
            self._memory.journal.append(self.junk_effect)

    def set(self, values: Mapping[int, bytes]) -> None:
        """Put each value in the low bytes of the register of that number. The rest is kept."""
        floating, journal = self._floating, self._memory.journal
        for number, value in values.items():
            if len(value) <= XMM_BYTES:  # This is the usual case, and the quicker one.
                name, whole = f"xmm{number}", _with_low_bytes(floating.xmm(number), value)
                floating.set_xmm(number, whole)
            else:
                name, whole = f"ymm{number}", _with_low_bytes(floating.ymm(number), value)
                floating.set_ymm(number, whole)
            if journal is not None:
                journal.append(("register", name, whole))

    def controls_changed(self) -> bool:
        """Whether MXCSR's control bits or the x87 control word differ from their initial values."""
        mxcsr, control = self._floating.mxcsr & ~MXCSR_FLAGS, self._floating.control
        return (mxcsr, control) != (image.INITIAL_MXCSR, image.INITIAL_CONTROL)

    def top_of_x87(self) -> int | None:
        """The 80 bits of st0, or None if the x87 stack is empty."""
        return None if self._floating.x87_is_empty() else self._floating.st(0)


def _with_low_bytes(number: int, low_bytes: bytes) -> int:
    bits = 8 * len(low_bytes)
    upper_part = (number >> bits) << bits
    return upper_part | int.from_bytes(low_bytes, "little")
