"""Chooses the diagnosis for a crash, from those that know the classic mistakes."""

from __future__ import annotations

from harness import errors
from harness.explain import bad_addresses, bad_instructions, bad_jumps
from harness.explain.scene import Cause, Scene

#: Each looks for one kind of mistake. They are tried in order, and the first answer is used.
_EXPLAINERS = (
    bad_addresses.undefined_extern,
    bad_jumps.left_the_code,
    bad_instructions.refused,
    bad_instructions.division,
    bad_instructions.floating_point,
    bad_addresses.stack_overflow,
    bad_addresses.bad_access,
)


def diagnose(scene: Scene) -> tuple[type[errors.Error], str]:
    """The kind of error, and a sentence or two that follow "crashed (SIGSEGV):"."""
    for explainer in _EXPLAINERS:
        found: Cause = explainer(scene)
        if found:
            return found if isinstance(found, tuple) else (errors.Crash, found)
    return errors.Crash, "the CPU refused this instruction."
