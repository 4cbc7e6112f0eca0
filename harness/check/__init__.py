"""`harness check`: comparisons of the games' machine code with the model in `harness.model`."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib import import_module

from harness.check.comparison import Comparison
from harness.errors import UsageError

#: The modules of this package that have a list named `comparisons`.
MODULES = (
    "raycaster.numbers",
    "raycaster.rules",
    "raycaster.picture",
    "raycaster.levels",
    "raycaster.play",
    "voxel",
)


def select(names: Sequence[str] = ()) -> list[Comparison]:
    """All comparisons, or those with these names: `voxel`, `cast_ray`, `baremetal:play*`."""
    every: list[Comparison] = [
        each for module in MODULES for each in import_module(f"{__name__}.{module}").comparisons
    ]
    for name in names:
        if not any(_is_called(each, name) for each in every):
            raise UsageError(f"no comparison is called {name}; `harness check --list` names them")
    return [each for each in every if not names or any(_is_called(each, name) for name in names)]


def _is_called(comparison: Comparison, pattern: str) -> bool:
    names = comparison.game, comparison.name, str(comparison)
    return any(fnmatchcase(name, pattern) for name in names)
