"""The iced-x86 decoder and encoder, loaded a part at a time.

`import iced_x86` loads forty tables of constants, which would add a third to the time that a run
takes to start. `iced.Code` or `iced.Decoder` loads only the file that holds that name.
"""

from __future__ import annotations

import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING

from harness.errors import Error

if TYPE_CHECKING:
    from iced_x86 import *  # noqa: F403


def _load(part: str) -> ModuleType | None:
    name = f"iced_x86.{part}"
    if name not in sys.modules:
        package = PathFinder.find_spec("iced_x86")
        if package is None:
            raise Error("iced-x86 is not installed: pip install iced-x86")
        spec = PathFinder.find_spec(name, package.submodule_search_locations)
        if spec is None or spec.loader is None:
            return None
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[name] = module
    return sys.modules[name]


@cache
def names(table: str) -> dict[int, str]:
    """The name of each constant in one of iced's tables: `names("Register")[53]` is "RAX"."""
    constants = vars(_load(table)).items()
    return {value: name for name, value in constants if type(value) is int}


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        found = _load(name) or getattr(_load("_iced_x86_py"), name)  # a table, or a class
        globals()[name] = found
        return found
