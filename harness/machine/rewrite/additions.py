"""What a machine adds to its copies, and the terms in which a copy describes itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.machine.instruction import Instruction
from harness.machine.rewrite import counting

if TYPE_CHECKING:
    from harness.machine.rewrite.blocks import Block
    from harness.machine.rewrite.instrument import Instrument
    from harness.machine.rewrite.tripwires import AwaitedWay

#: Python that a copy calls, with the `Machine` and the instruction. The machine shows the
#: program's own registers, and changes to them last. The handler may raise `GuestFault` or
#: `BadAddress` to make the instruction fault.
Handler = Callable[[Any, Instruction], None]

# How far an instruction has got at a site.
ENTERING = 0  # the block has not been counted yet
BEFORE = 1  # nothing that the program can see has changed
DURING = 2
COMBINED = 3  # it is being carried out together with later ones: see `Code.combine`
AFTER = 4


class Loan(NamedTuple):
    """A register that the copy uses, while the program's value waits in memory."""

    register: str  # or "flags"
    slot: int  # where the program's value is
    home: int = 0  # if the register stands in for some private memory, the address of that


COUNTER = Loan(counting.REGISTER, counting.SAVED, counting.HOME)


class Site(NamedTuple):
    """A stretch of a copy."""

    position: int  # of the instruction in its block
    phase: int
    loans: tuple[Loan, ...]
    is_boundary: bool = False  # whether the site's first byte lies between two instructions


class Place(NamedTuple):
    """What an address in a copy means to the program."""

    instructions: tuple[Instruction, ...]
    site: Site
    is_boundary: bool


class Additions(NamedTuple):
    modes: frozenset[str]
    counted: bool
    instruments: tuple[Instrument, ...]
    probed: frozenset[int]  # the instructions before which `probe` is called
    probe: Handler

    def wants_copy(self, block: Block) -> bool:
        if self._needs_copy(block):
            return True
        return any(instrument.wants(block.instructions) for instrument in self.instruments)

    def awaited_way(self, block: Block) -> AwaitedWay | None:
        """If the copy is wanted for nothing but to see the block's jump go one way."""
        if self._needs_copy(block):
            return None
        wanting = [each for each in self.instruments if each.wants(block.instructions)]
        return wanting[0].awaited_way(block.instructions) if len(wanting) == 1 else None

    def _needs_copy(self, block: Block) -> bool:
        """Whatever the instruments want."""
        if self.counted or block.needs_copy:
            return True
        return bool(self.probed) and any(each.address in self.probed for each in block.instructions)
