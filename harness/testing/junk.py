"""The junk that fills whatever a routine should not rely on: registers, stack and fences."""

from __future__ import annotations

from random import Random

from harness.binary.elf import PAGE
from harness.machine.registers import ARITHMETIC_FLAGS, INITIAL_FLAGS

#: The junk is a random pattern that repeats after this many bytes. That is not a multiple of the
#: page size, so two buffers with the same alignment have different fences. Otherwise a copy that
#: ran from one fence into the other would change nothing.
PERIOD = PAGE + 8


class Junk:
    """A pattern of junk bytes, and junk for the flags. The same seed always gives the same junk."""

    def __init__(self, seed: int) -> None:
        random = Random(seed)
        # Each byte is from 0x81 to 0xFE, so no part of a register is small, -1 or a valid address.
        self._pattern = bytes(byte % 0x7E + 0x81 for byte in random.randbytes(PERIOD))
        self._repeated = self._pattern * 3
        self.flags = INITIAL_FLAGS | random.getrandbits(12) & ARITHMETIC_FLAGS

    def at(self, address: int, size: int) -> bytes:
        """The junk for this range of memory."""
        phase = address % PERIOD
        if size <= 2 * PERIOD:
            return self._repeated[phase : phase + size]
        return (self._pattern * (size // PERIOD + 2))[phase : phase + size]
