"""The buffers that a test has passed to a call. The debugger shows them as variables."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from harness.binary.declarations import Shape
from harness.binary.symbols import Symbol


class Buffer(NamedTuple):
    """A buffer, described as if the program had declared it as a variable."""

    symbol: Symbol
    shape: Shape


def as_variable(name: str, address: int, size: int, source: Any) -> Buffer:
    """Describe a buffer. Its elements have the type of those in `source`, the Python object.

    A `name` such as "argument 1" becomes the variable `arg1`.
    """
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
