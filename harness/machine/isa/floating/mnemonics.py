"""Finds the method of the exact model that carries out an instruction, from its mnemonic."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

Method = Callable[..., None]


def find_method(methods: dict[str, Method], mnemonic: str) -> Method | None:
    """The method whose regular expression matches, with its keyword arguments filled in.

    Each named group is an argument. A group whose name begins with `is_` gives a bool: whether it
    matched any letters. The group `pops` gives the number of its letters, which is 2 for `fcompp`.
    Any other group gives its text.
    """
    for pattern, method in methods.items():
        if match := re.fullmatch(pattern, mnemonic):
            groups = match.groupdict().items()
            return partial(method, **{name: _argument(name, text) for name, text in groups})
    return None


def _argument(name: str, text: str) -> bool | int | str:
    if name.startswith("is_"):
        return bool(text)
    return len(text) if name == "pops" else text
