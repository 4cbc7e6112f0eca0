"""`harness run --show`: a program's variables, as `program[name]` gives them."""

from __future__ import annotations

from collections.abc import Sequence

from harness.binary.elf import Image
from harness.observe.variables import Variables
from harness.running.run import Run


def checked(image: Image, lists: Sequence[str]) -> list[str]:
    """The names in lists such as `total,count`. Raises an error for one that is unknown."""
    names = [name for each in lists for name in each.replace(",", " ").split()]
    for name in names:  # Each look-up raises an error if the name is unknown or ambiguous.
        if image.symbols.is_label(name):
            image.symbols[name]
        else:
            image.symbols.constant(name)
    return names


def report(run: Run, names: Sequence[str]) -> str:
    variables = Variables(run.image, run.machine.memory)
    return "\n".join(f"{name} = {variables[name]!r}" for name in names)
