"""The terms in which a copy says how to get from it back to the program's own state."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from harness.machine.instruction import Instruction
from harness.machine.rewrite import counting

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
