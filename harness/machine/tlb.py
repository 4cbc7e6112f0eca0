"""Keeps Unicorn's TLB, its cache of page-table entries, as large as the program needs.

Unicorn resizes the TLB only when it is flushed, by how full it has been lately. Left alone, it
never grows for a loop over a large array, and it shrinks until a few busy pages share an entry.
Either makes a program several times slower.
"""

from __future__ import annotations

import ctypes

from harness.machine.engine import CTL_TLB_FLUSH, Engine
from harness.machine.internals import find_cpu_state, require_layout

ENTRIES = 256  # at first, and at least
_ENTRY_BYTES = 64
_FULL = 0.7  # Unicorn doubles a TLB that has been fuller than this.
_KEEPS_SIZE = 100  # With so many entries in use, Unicorn chooses a size of ENTRIES.

_WORDS = 512  # The TLBs' fields lie in so many quadwords before the CPU's state.
_TLBS, _USER_TLB = 3, 1  # There is one for each privilege mode.


class Tlb:
    """The TLB for ring 3. Make it before the engine has any memory."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        start = find_cpu_state(engine) - 8 * _WORDS
        memory = (ctypes.c_char * (8 * _WORDS)).from_address(start)
        self._words = memoryview(memory).cast("B").cast("q")
        words = self._words.tolist()
        # A new `CPUTLBDesc` has two words of -1, a time, and three counts that are 0.
        times = [at for at in range(2, _WORDS) if words[at - 1] == -1 and words[at] > 0]
        times = [at for at in times if words[at + 1 : at + 5] == [0, 0, 0, -1]]
        masks = [at for at, word in enumerate(words) if word == (ENTRIES - 1) * _ENTRY_BYTES]
        require_layout(len(times) == len(masks) == _TLBS)
        # Indices into `_words`.
        self._most_used, self._used = times[_USER_TLB] + 1, times[_USER_TLB] + 2
        self._mask = masks[_USER_TLB]
        self._prevent_shrinking()

    def flush(self) -> None:
        """Make Unicorn read the page tables again."""
        self._prevent_shrinking()
        self._engine.control(CTL_TLB_FLUSH)
        self._prevent_shrinking()  # for the flushes that Unicorn makes by itself

    def grow_if_full(self) -> None:
        """Call this now and then in a long run."""
        size = self._words[self._mask] // _ENTRY_BYTES + 1
        if size < ENTRIES or self._words[self._used] > _FULL * size:
            self.flush()

    def _prevent_shrinking(self) -> None:
        if self._words[self._most_used] < _KEEPS_SIZE:
            self._words[self._most_used] = _KEEPS_SIZE
