"""The iced-x86 decoder and encoder, loaded a part at a time.

`import iced_x86` loads forty tables of constants, which would add a third to the time that a run
takes to start. `iced.Code` or `iced.Decoder` loads only the file that holds that name.

Where that package is not installed, as on Arm, the same names come from `portable/`. Setting
HARNESS_PORTABLE_DECODER chooses that anywhere.
"""

from __future__ import annotations

import os
import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from iced_x86 import *  # noqa: F403


_package = None if os.environ.get("HARNESS_PORTABLE_DECODER") else PathFinder.find_spec("iced_x86")


def _load(part: str) -> ModuleType | None:
    """One module of the package, or None if it has none of that name."""
    if _package is None:
        from harness.machine.portable import classes

        return classes.table(part)
    name = f"iced_x86.{part}"
    if name not in sys.modules:
        spec = PathFinder.find_spec(name, _package.submodule_search_locations)
        if spec is None or spec.loader is None:
            return None
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[name] = module
    return sys.modules[name]


def _class(name: str) -> object:
    if _package is None:
        from harness.machine.portable import classes

        return classes.make_class(name)
    return getattr(_load("_iced_x86_py"), name)


@cache
def names(table: str) -> dict[int, str]:
    """The name of each constant in one of iced's tables: `names("Register")[53]` is "RAX"."""
    constants = vars(_load(table)).items()
    return {value: name for name, value in constants if type(value) is int}


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        found = _load(name) or _class(name)
        globals()[name] = found
        return found
