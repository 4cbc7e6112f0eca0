"""Why a test failed, in words for a student who has not seen the test."""

from __future__ import annotations

import re

import pytest

from harness.errors import Error

MAX_MESSAGE = 8000  # characters of a failure's message
MAX_PRINTED = 1000  # bytes of the program's output
MAX_COMPARED = 60  # bytes of each side of a comparison

#: pytest's account of one value in an `assert`. A deeper one explains a part of the one above.
_STEP = re.compile(r" *\+(?P<indent> +)(?:where|and) +(?P<text>.*)")
_ADVICE_ON_OPTIONS = re.compile(r"\s*(Use -v to get more diff)?")
_SHOW_MORE = re.compile(r",? use '?-v+'? to show")
_FUNCTION = re.compile(r"<function (\w+) at 0x\w+>")
#: How pytest shows `submission / "sum.asm"`, or any other path.
_PATH = re.compile(r"\(\w+Path\('[^']*'\) / ('[^']*')\)|\w+Path\(('[^']*')\)")
_PYTHON_OBJECT = re.compile(r"<(class|module) '| at 0x\w+>")


def failure_text(error: BaseException) -> str:
    """The error's message and notes, and what the program had printed."""
    explains_itself = isinstance(error, Error | AssertionError | pytest.fail.Exception)
    text = str(error) if explains_itself and str(error) else f"{type(error).__name__}: {error}"
    if isinstance(error, AssertionError):
        text = _plain_assertion(text)
    if len(text) > MAX_MESSAGE:
        text = f"{text[:MAX_MESSAGE]}\n[{len(text) - MAX_MESSAGE:,} more characters]"
    parts = [text, *getattr(error, "__notes__", ())]
    if isinstance(error, Error) and (printed := error.stdout + error.stderr):
        more = "\n[...]" if len(printed) > MAX_PRINTED else ""
        parts.append(f"\nIt had printed:\n{printed[:MAX_PRINTED].decode(errors='replace')}{more}")
    return "\n".join(parts)


def compare_outputs(left: bytes, right: bytes) -> list[str]:
    """The lines that explain a failed `left == right`: both sides, or where they first differ."""
    if max(len(left), len(right)) <= MAX_COMPARED:
        return [f"{left!r} == {right!r}"]
    shorter = min(len(left), len(right))
    same = next((at for at in range(shorter) if left[at] != right[at]), shorter)
    line_start = left.rfind(b"\n", 0, same) + 1
    start = max(line_start, same - MAX_COMPARED // 2)
    line = left.count(b"\n", 0, same) + 1
    return [
        f"{_excerpt(left, start)} == {_excerpt(right, start)}",
        f"They first differ in line {line:,}, after {same:,} bytes.",
    ]


def _excerpt(data: bytes, start: int) -> str:
    end = start + MAX_COMPARED
    return f"{'...' if start else ''}{data[start:end]!r}{'...' if end < len(data) else ''}"


def _plain_assertion(text: str) -> str:
    """pytest's message, with one line for each compared value, and no advice on its options."""
    lines: list[str] = []
    steps: list[tuple[int, str]] = []  # each one's depth and text
    for line in text.split("\n"):
        if step := _STEP.fullmatch(line):
            steps.append((len(step["indent"]), step["text"]))
        elif not line or not _ADVICE_ON_OPTIONS.fullmatch(line):
            lines.append(_SHOW_MORE.sub("", line))
    for index, (depth, _) in enumerate(steps):
        if depth == steps[0][0]:
            origin = _PATH.sub(r"\1\2", _FUNCTION.sub(r"\1", _origin(steps[index:])))
            value, _, expression = origin.partition(" = ")
            if value != expression and not _PYTHON_OBJECT.search(origin):
                lines.append(f"  where {origin}")
    return "\n".join(lines)


def _origin(steps: list[tuple[int, str]]) -> str:
    """The first step, with each object whose attribute it reads replaced by where that came from.

    `7 = Result(...).eax` and then `Result(...) = call('f')` give `7 = call('f').eax`.
    """
    depth, text = steps[0]
    for next_depth, next_text in steps[1:]:
        value, _, expression = next_text.partition(" = ")
        if next_depth <= depth or f" = {value}." not in text:
            break
        depth, text = next_depth, text.replace(f" = {value}.", f" = {expression}.", 1)
    return text
