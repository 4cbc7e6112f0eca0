"""What the debugger can be asked to stop at, and why it has stopped."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

Condition = Callable[[], bool]


def always() -> bool:
    return True


def never() -> bool:
    return False


class Watchpoint(NamedTuple):
    """A range of memory, and the kinds of access to it that stop the run."""

    start: int
    size: int
    reads: bool = False
    writes: bool = True
    name: str = ""
    every_write: bool = False  # whether to stop even if the write changes nothing

    def overlaps(self, address: int, size: int) -> bool:
        return address < self.start + self.size and self.start < address + size


class Triggers(NamedTuple):
    """What stops a run: reaching one of `addresses` while its condition holds, or a watchpoint."""

    addresses: Mapping[int, Condition] = {}
    watchpoints: Sequence[Watchpoint] = ()


class Reason(Enum):
    """Why a run has stopped."""

    STEP = auto()
    BREAKPOINT = auto()  # or an `int3`
    WATCHPOINT = auto()
    ORIGIN = auto()  # at the instruction that last wrote a value
    PAUSED = auto()  # by the user
    SIGNAL = auto()  # a crash, or another signal that is about to end the program
    FINDING = auto()  # of strict mode
    START = auto()  # nothing came before this
    END = auto()  # of a recording, a headless run or a call
    EXITED = auto()


class Change(NamedTuple):
    """A write that a watchpoint has seen."""

    address: int
    old: bytes
    new: bytes


class Stop(NamedTuple):
    """Why a run has stopped, with the details that the user is told."""

    reason: Reason
    signal: int = 0
    watchpoint: Watchpoint | None = None
    text: str = ""  # for the user: a summary, then perhaps a blank line and a longer report
    change: Change | None = None  # that the watchpoint saw
    culprit: int | None = None  # the instruction to blame, if it is not the one at rip

    @property
    def summary(self) -> str:
        return self.text.partition("\n\n")[0]

    @property
    def is_failure(self) -> bool:
        return self.reason in (Reason.SIGNAL, Reason.FINDING)
