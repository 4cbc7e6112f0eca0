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
    rb"""\n[ ]*(\d+)[ ] (.{8})[ ] .{19} (.{5})
         (?: [ ];;;[ ] (.*)
           | [ \t]* %((?i: include | line | endrep | i?r?macro )) \b[ \t]* (.*) )""",
    re.VERBOSE,
)
_DEPTH_COLUMNS = slice(35, 40)
_QUOTED = re.compile(rb"""(["'`])(.*?)\1""")
_ESCAPE = re.compile(rb"\\x(..)")


class Row(NamedTuple):
    text: str
    offset: int | None  # in its section, if it makes any bytes
    place: Place  # in the user's file; for code from a macro, where the macro is used
    macro: Place | None  # the macro's own line


class _Definition(NamedTuple):
    file: str | None  # None for NASM's own macros, and one whose name a macro gave
    hidden: bool  # by `.nolist`


class _Frame(NamedTuple):
    """An included file or a macro's body that is being read."""

    depth: int  # of the line that began it; its own lines are deeper
    file: str | None
    caller: Place | None = None  # for a macro: the line that uses it
    hidden: bool = False


def read_listing(listing: bytes, source: str, locate: Callable[[str], str]) -> Iterator[Row]:
    """`locate` gives the file that an `%include` means by a name."""
    frames = [_Frame(-1, source)]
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
            _follow(directive.lower(), operand, depth, frames, definitions, locate)
        elif text.startswith(b"[macro] "):
            file, hidden = definitions.get(text.split()[1].lower(), _Definition(None, False))
            caller = Place(frame.file or "", int(number))
            frames.append(_Frame(depth, file, caller, hidden or frame.hidden))
        else:
            start = None if offset.isspace() else int(offset, 16)
            place = Place(frame.file or "", int(number))
            yield Row(text.decode(errors="replace").strip(), start, *_places(frames, place))


def _calls_are_deeper(listing: bytes) -> bool:
    """NASM 2.15 lists a macro's call at the depth of its body. Later versions list it at that of
    the line that makes it, which is the row before."""
    call = listing.find(b" ;;; [macro] ")
    if call < 0:
        return False
    before, row = listing[: call + 1].rsplit(b"\n", 2)[-2:]
    return before[_DEPTH_COLUMNS] != row[_DEPTH_COLUMNS]


def _follow(
    directive: bytes,
    operand: bytes,
    depth: int,
    frames: list[_Frame],
    definitions: dict[bytes, _Definition],
    locate: Callable[[str], str],
) -> None:
    """Act on a preprocessor directive. `%endrep` needs nothing: its row has ended any macro."""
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
    """The line in the user's file, and the macro's line that says most beside it.

    That is the deepest one in the same file, so that a macro of the user's own is not lost behind
    those of a header. Failing that it is the deepest of all.
    """
    if frames[-1].caller is None:
        return innermost, None
    chain = [innermost]
    visible = []
    for frame in reversed(frames):
        if frame.caller is None:
            break
        if not frame.hidden and frame.file:
            visible.append(chain[-1])
        chain.append(frame.caller)
    use = chain[-1]
    same_file = [place for place in visible if place.file == use.file]
    return use, next(iter(same_file or visible), None)
