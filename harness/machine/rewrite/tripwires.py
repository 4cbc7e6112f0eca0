"""Reports when a conditional jump first goes one way, at no cost while it goes the other.

The block runs in place, with no copy. While Unicorn translates it, its jump is bent so that the
awaited way leads into the middle of an instruction, where no block begins. That address is the
*tripwire*. When Unicorn comes to translate it, the way has been taken, and a jump to the true
destination is translated there.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from harness.binary.elf import EXECUTE
from harness.machine.instruction import NEXT, Instruction, decode
from harness.machine.memory import Memory
from harness.machine.rewrite.blocks import Block
from harness.machine.rewrite.instrument import AwaitedWay
from harness.machine.rewrite.jumps import JUMP_SIZE

_IGNORED_PREFIX = b"\x3e"
_MOST_PREFIXES = 6


class _Tripwire(NamedTuple):
    destination: int  # where the program really goes
    callback: Callable[[], None]


class Tripwires:
    """The tripwires of one machine."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        #: Those that translated code leads to, by address.
        self.laid: dict[int, _Tripwire] = {}
        self._targets: set[int | None] = set()  # of the program's own direct jumps and calls

    def is_in_the_way_of(self, block: Block) -> bool:
        """Ask this of each new block, since a few programs do jump into an instruction. If so, all
        translations must be dropped, and no tripwire will be laid there again."""
        target = block.instructions[-1].target
        self._targets.add(target)
        return target in self.laid

    def lay(self, jump: Instruction, way: AwaitedWay) -> bytes | None:
        """Returns the bytes to translate in place of the jump, or None if there is no place for a
        tripwire."""
        if jump.raw.is_jcc_short and jump.size == 2:
            width = 1
        elif jump.raw.is_jcc_near and jump.size == 6:
            width = 4
        else:
            return None
        assert jump.target is not None
        if way.is_taken:  # Jump to the jump's own last byte.
            address, destination = jump.end - 1, jump.target
            prefixes, distance = 0, -1
        else:  # Make the jump longer, so that it falls through to a later address.
            address, destination = self._inside_instruction_after(jump), jump.end
            prefixes, distance = address - jump.end, jump.target - address
        fits = address and -(1 << 8 * width - 1) <= distance
        if not fits or address in self._targets or address == jump.target:
            return None
        if self._memory.reach(address, JUMP_SIZE, EXECUTE) < JUMP_SIZE:
            return None
        operand = distance.to_bytes(width, "little", signed=True)
        self.laid[address] = _Tripwire(destination, way.callback)
        return _IGNORED_PREFIX * prefixes + jump.code[:-width] + operand

    def _inside_instruction_after(self, jump: Instruction) -> int:
        """The second byte of the first instruction that has one, or 0 if there is none near."""
        for address in range(jump.end, jump.end + _MOST_PREFIXES):
            following = decode(self._memory, address)
            if following is None or (following.is_branch and following.size == 2):
                break  # That byte may be needed for the tripwire of this other jump.
            if following.size > 1:
                return address + 1
            if following.flow != NEXT:
                break
        return 0

    def trip(self, address: int) -> int:
        """The program has got to this tripwire. Returns where it goes on."""
        tripwire = self.laid[address]
        tripwire.callback()
        return tripwire.destination
