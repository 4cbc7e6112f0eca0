"""The buffers that a test has given to a call. The debugger shows them as variables."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from harness.binary.declarations import Shape
from harness.binary.symbols import Symbol


class Buffer(NamedTuple):
    symbol: Symbol
    shape: Shape


def buffer(name: str, address: int, size: int, source: Any) -> Buffer:
    """`name` is such as "argument 1". Its elements are those of `source`, the Python object."""
    element, is_real = 1, False
    try:
        view = memoryview(source)
    except (TypeError, ValueError):  # text, or a list of pointers
        element = 8 if isinstance(source, list | tuple) else 1
    else:
        if view.itemsize in (2, 4, 8) and size % view.itemsize == 0:
            element, is_real = view.itemsize, view.format.lstrip("@=<") in ("f", "d")
    identifier = re.sub(r"\W+", "_", name.replace("argument ", "arg"))
    symbol = Symbol(identifier, address, size, address + size, code=False, declared=True)
    return Buffer(symbol, Shape(size, element, is_real))
