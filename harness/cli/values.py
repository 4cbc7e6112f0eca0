"""Converters for the values of options, for argparse's `type=`."""

from __future__ import annotations

from argparse import ArgumentTypeError
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path


def path(text: str) -> Path:
    """Like `type=Path`, but pathlib is imported only if the option is given."""
    from pathlib import Path

    return Path(text)


def terminal_size(text: str) -> tuple[int, int]:
    columns, _, rows = text.lower().partition("x")
    if not (columns.isdecimal() and rows.isdecimal()):
        raise ArgumentTypeError(f"{text!r} is not COLUMNSxROWS, such as 80x24")
    return int(columns), int(rows)


def _positive(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if 0 < value < float("inf") else None


def positive_number(text: str) -> float:
    value = _positive(text)
    if value is None:
        raise ArgumentTypeError(f"{text!r} is not a number above 0")
    return value


def positive_integer(text: str) -> int:
    """A large count may be written as in `1e9`."""
    value = _positive(text)
    if value is None or not value.is_integer():
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(value)


def frame_number(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is not a frame's number")
    return int(text)
