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
    start: int
    size: int
    reads: bool = False
    writes: bool = True
    name: str = ""
    every_write: bool = False  # also one that stores what was there already

    def overlaps(self, address: int, size: int) -> bool:
        return -size < address - self.start < self.size


class Triggers(NamedTuple):
    """Stop before the instruction at one of `addresses` if its condition holds, and at an access
    to watched memory."""

    addresses: Mapping[int, Condition] = {}
    watchpoints: Sequence[Watchpoint] = ()


class Reason(Enum):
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
    address: int
    old: bytes
    new: bytes


class Stop(NamedTuple):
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
