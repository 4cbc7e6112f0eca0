"""What a machine adds to its copies."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from harness.machine.rewrite.blocks import Block
    from harness.machine.rewrite.instrument import AwaitedWay, Instrument
    from harness.machine.rewrite.sites import Handler


class Additions(NamedTuple):
    """All that a copy depends on, apart from its block."""

    modes: frozenset[str]  # see `Machine.set_mode`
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
