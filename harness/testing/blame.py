"""The error for a call that broke a rule, with the instruction that did it.

Nothing is watched while a call runs. When a check fails, the call is replayed under a trace.
"""

from __future__ import annotations

from collections.abc import Callable

from harness.errors import Error
from harness.explain.crash import source
from harness.machine.registers import DIRECTION_FLAG, NAMES, RFLAGS
from harness.observe.steps import Step
from harness.running.history import Past
from harness.testing.arguments import RETURN_PAGE

Suspect = Callable[[Step], bool]


def changed(register: str, original: int) -> Suspect:
    if register == "rflags":
        return lambda step: bool(
            step.changes.get(register, 0) & ~step.before[RFLAGS] & DIRECTION_FLAG
        )
    if register == "rsp":
        return lambda step: register in step.changes
    index = NAMES.index(register)
    return lambda step: register in step.changes and step.before[index] == original


def wrote(start: int, size: int) -> Suspect:
    return lambda step: step.wrote(start, size)


def ran(*mnemonics: str) -> Suspect:
    return lambda step: step.instruction.mnemonic in mnemonics


def blame(past: Past, kind: type[Error], title: str, suspect: Suspect) -> Error:
    """Names the last suspect instruction; or, if that was too long ago, the `ret`."""
    steps = [step for step in past.revisit()[1] if step.address < RETURN_PAGE]
    found = next((step for step in reversed(steps) if suspect(step)), steps[-1] if steps else None)
    where = ["", *source(past.image, found.address)] if found else []
    return kind("\n".join([f"{title}.", *where]))
