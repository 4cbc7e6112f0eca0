"""Reads NASM's listing: each line as the assembler saw it, after the preprocessor.

`nasm -E` cannot do this, as it fails on any `%if` or `%rep` that uses an `equ`. With the options
below, a listing has a row for each preprocessed line and each call of a macro, marked `;;;`. Its
columns are the line number, the offset in the section, the bytes, the depth and the text:

        23                                   ;;; [macro] load {eax},{table}
         2 00000008 8B048D[00000000]    <1>  ;;;  mov eax, [table + rcx*4]

It does not say which file a line is in. That follows from the `%include` and `%line` rows.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from harness.build.notes import Place

#: Show preprocessed lines and macro calls, even under `.nolist`.
OPTIONS = "-Lefm"

_ROW = re.compile(
    rb"""\n[ ]*(\d+)[ ] (.{8})[ ] .{19} (.{5})    # the line number, offset, bytes and depth
         (?: [ ];;;[ ] (.*)                       # a preprocessed line, or a directive and operand
           | [ \t]* %((?i: include | line | endrep | i?r?macro )) \b[ \t]* (.*) )""",
    re.VERBOSE,
)
_DEPTH_COLUMNS = slice(35, 40)
_QUOTED = re.compile(rb"""(["'`])(.*?)\1""")
_ESCAPE = re.compile(rb"\\x(..)")


class Row(NamedTuple):
    """One preprocessed line."""

    text: str
    offset: int | None  # in its section, if it makes any bytes
    place: Place  # in the user's file; for code from a macro, where the macro is used
    macro: Place | None  # the macro's own line


class _Definition(NamedTuple):
    """Where a macro was defined."""

    file: str | None  # None for NASM's own macros, and for one whose name came from another macro
    hidden: bool  # by `.nolist`


class _Frame(NamedTuple):
    """An included file or a macro's body that is being read."""

    depth: int  # of the line that began it; its own lines are deeper
    file: str | None
    caller: Place | None = None  # for a macro: the line that uses it
    hidden: bool = False


def read_listing(listing: bytes, source: str, locate: Callable[[str], str]) -> Iterator[Row]:
    """`locate` gives the file that an `%include` means by a name."""
    frames = [_Frame(depth=-1, file=source)]
    definitions: dict[bytes, _Definition] = {}
    calls_are_deeper = _calls_are_deeper(listing)
    for found in _ROW.finditer(listing):
        number, offset, level, text, directive, operand = found.groups()
        depth = int(level.strip(b"<> ") or 0)
        if calls_are_deeper and text and text.startswith(b"[macro] "):
            depth -= 1
        while depth <= frames[-1].depth:
            frames.pop()
        frame = frames[-1]
        if directive:
            _apply_directive(directive.lower(), operand, depth, frames, definitions, locate)
        elif text.startswith(b"[macro] "):
            macro_name = text.split()[1].lower()
            file, hidden = definitions.get(macro_name, _Definition(file=None, hidden=False))
            caller = Place(frame.file or "", int(number))
            frames.append(_Frame(depth, file, caller, hidden or frame.hidden))
        else:
            start = None if offset.isspace() else int(offset, 16)
            place = Place(frame.file or "", int(number))
            yield Row(text.decode(errors="replace").strip(), start, *_places(frames, place))


def _calls_are_deeper(listing: bytes) -> bool:
    """Whether a macro's call is listed at the depth of its body, as NASM 2.15 does.

    Later versions list it at the depth of the line that makes the call, which is the row before.
    """
    call = listing.find(b" ;;; [macro] ")
    if call < 0:
        return False
    before, row = listing[: call + 1].rsplit(b"\n", 2)[-2:]
    return before[_DEPTH_COLUMNS] != row[_DEPTH_COLUMNS]


def _apply_directive(
    directive: bytes,
    operand: bytes,
    depth: int,
    frames: list[_Frame],
    definitions: dict[bytes, _Definition],
    locate: Callable[[str], str],
) -> None:
    """Follow a directive. `%endrep` is matched only because its depth ends any macro."""
    quoted = _QUOTED.search(operand)
    if directive == b"include":
        frames.append(_Frame(depth, locate(os.fsdecode(quoted[2])) if quoted else None))
    elif directive == b"line" and len(words := operand.split(None, 1)) == 2:
        name = quoted[2] if quoted else words[1].strip()
        name = _ESCAPE.sub(lambda code: bytes.fromhex(code[1].decode()), name)
        frames[-1] = frames[-1]._replace(file=os.fsdecode(name))
    elif directive.endswith(b"macro") and operand.strip():
        definition = _Definition(frames[-1].file, b".nolist" in operand.lower())
        definitions[operand.split()[0].lower()] = definition


def _places(frames: list[_Frame], innermost: Place) -> tuple[Place, Place | None]:
    """The line in the user's file, and for code from a macro, one line of the macro.

    With nested macros, that is the deepest line in the same file as the use, so that the user's own
    macro is not lost behind those of a header. If there is none, it is the deepest line of all.
    """
    if frames[-1].caller is None:
        return innermost, None
    place, macro_lines = innermost, []
    for frame in reversed(frames):
        if frame.caller is None:
            break
        if not frame.hidden and frame.file:
            macro_lines.append(place)
        place = frame.caller
    candidates = [line for line in macro_lines if line.file == place.file] or macro_lines
    return place, candidates[0] if candidates else None
