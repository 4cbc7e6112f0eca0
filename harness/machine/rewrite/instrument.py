"""How profiles, traces, coverage, watchpoints and strict mode add their code to a program."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, NamedTuple

from harness.machine.instruction import Instruction
from harness.machine.rewrite.counting import SLICE

if TYPE_CHECKING:
    from harness.machine.rewrite.code import Code


class AwaitedWay(NamedTuple):
    """One way out of the conditional jump that ends a block."""

    is_taken: bool
    callback: Callable[[], None]  # may be called more than once


class Instrument:
    """Code that is added to every block that it `wants`.

    The methods up to `leave` are called when a block is copied, not when it runs, and they write
    code through `Code`. A block may be copied again at any time, whole or in part. Keep what lasts
    in `Machine.allocate`'s memory, and use `code.python` only for what is rare. A handler may raise
    an error, which `Machine.run` then raises, or call `Machine.halt`. In `before`, the machine then
    stands before the instruction; in `after`, past it.

    A `rep` instruction is a block of its own. Each round enters that block, and so does the test
    that ends it; `before` and `after` are around each round.
    """

    counted = True  # whether it needs counted runs
    slice = SLICE  # a counted run pauses at least this often
    #: Instruments with equal keys write equal code, whose handlers serve any machine. So their
    #: copies are kept for the next machine. None if that is not so.
    key: Hashable = None

    def wants(self, instructions: tuple[Instruction, ...]) -> bool:
        return True

    def awaited_way(self, instructions: tuple[Instruction, ...]) -> AwaitedWay | None:
        """If all that it `wants` of this block is to hear when the last jump goes one way. The
        block may then get a tripwire in place of a copy."""
        return None

    def enter(self, code: Code) -> None:
        """At the start of the block `code.instructions`."""

    def before(self, code: Code, instruction: Instruction) -> None:
        """This may run again with no `after` between, as when the instruction faults."""

    def after(self, code: Code, instruction: Instruction) -> None:
        """The instruction is complete. A `call` has pushed and a `ret` has popped. Where they or
        a jump go is `instruction.target`, or if that is None, the quadword at `code.TARGET`.

        A conditional jump gets `branch` instead. What enters the kernel gets neither.
        """

    def branch(self, code: Code, instruction: Instruction, taken: bool) -> None:
        """On each of the two ways out of a conditional jump."""

    def leave(self, code: Code) -> None:
        """After the last `after` or `branch` of the block."""

    def interrupted(self, instructions: tuple[Instruction, ...], completed: int) -> None:
        """At run time: this block was entered, but the machine stopped after so many of its
        instructions. The run goes on with a new block from there."""

    def resumed(self) -> None:
        """At run time: `Machine.run` has been called."""

    def stopped(self, cause: int) -> None:
        """At run time: `Machine.run` is about to return this."""
