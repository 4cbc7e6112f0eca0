"""The shape of a variable or of a struc's field, from its source as that is on disk now.

This serves programs that were built elsewhere. NASM records only the element's size for `resd 8`
and `dd 1.0, 2.0`, and padding looks the same as more elements; the source tells them apart. Where
only NASM could count, as under `%rep`, a variable reaches to the next label.
"""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from harness.binary.elf import Image
from harness.binary.facts import Shape
from harness.binary.lines import find_source, listed_sources, source_lines
from harness.binary.syntax import ITEM, NAME, STRING, UNITS, has_floats

_COMMENT_OR_CONTINUATION = re.compile(rf"(?P<string>{STRING})|;.*|\\\n")
#: A directive such as `times 4 dd 1, 2`. Its groups: the repeats, `res` or `d`, the size, operands.
_DATA = re.compile(r"(?:times\s+(.+?)\s+)?(res|d)([bwdqtoyz])\b\s*(.*)", re.I)
_MAKES_NO_BYTES = re.compile(
    rf"$|(global|extern|%x?i?define|%assign|%endif)\b|{NAME}:?\s+equ\b", re.I
)
#: A line that cannot belong to the variable before it: padding, a new block, or another label.
_ENDS_VARIABLE = re.compile(
    rf"\[?(alignb?|section|segment|endstruc|struc|%el\w+|%macro)\b|({NAME})(:|\s+{_DATA.pattern})",
    re.I,
)
_DATA_OR_PADDING = re.compile(
    rf"(?:{NAME}(?::\s*|\s+))??(?:(?:alignb?|incbin)\s|{_DATA.pattern})", re.I
)
_LOCAL_LABEL = re.compile(r"^\.[\w.?$@#~]*:?\s*")
#: An operand whose size only NASM can work out: with escapes, a macro, `dup`, or in UTF-16.
_UNCOUNTABLE = re.compile(r"^[`%]|\bdup\b|^__\??utf", re.I)
_FIRST_WORD = re.compile(r"([^\s:]+):?\s*(.*)")
_INCLUDE = re.compile(r"""^%include\s*["'`](.+?)["'`]""", re.I | re.M)
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
}


class _Declaration(NamedTuple):
    size: int | None  # None if only NASM could count it
    units: set[int]  # the sizes of its elements
    real: bool


class _LabelPlace(NamedTuple):
    rest_of_line: str
    file_lines: list[str]
    next_line: int  # an index

    def lines_from_here(self) -> Iterator[str]:
        yield self.rest_of_line
        for index in range(self.next_line, len(self.file_lines)):
            yield self.file_lines[index]


def declared_shape(image: Image, label: str, room: int, struc: str = "") -> Shape | None:
    """A label's shape, at most `room` bytes long. Its size is 0 if no data is seen after it.

    None if the label is declared nowhere, or more than once and in different ways.
    """
    declarations = [
        _read_declaration(place.lines_from_here(), image.symbols.constants, in_struc=bool(struc))
        for place in _labels(image).get((struc, label), ())
    ]
    if not declarations or any(other != declarations[0] for other in declarations):
        return None
    declared = declarations[0]
    size = min(declared.size or room, room) if declared.units else 0
    return Shape.of(size, declared.units, declared.real)


def is_data(line: str) -> bool:
    """Whether a line of source makes data or padding."""
    return bool(_DATA_OR_PADDING.match(line))


def _read_declaration(
    lines: Iterable[str], constants: Mapping[str, int], *, in_struc: bool
) -> _Declaration:
    """The data at the start of these lines, as far as the next label or the next padding."""
    size: int | None = 0
    units, real = set[int](), False
    for number, line in enumerate(lines):
        if number == 0 and line.lower().startswith("equ"):
            break
        if _MAKES_NO_BYTES.match(line):
            continue
        if not in_struc:  # There a local label is a field. Elsewhere it is part of the variable.
            line = _LOCAL_LABEL.sub("", line)
        if data := _DATA.fullmatch(line):
            added = _read_directive(data, constants)
            size = None if size is None or added.size is None else size + added.size
            units |= added.units
            real = real or added.real
        elif _ENDS_VARIABLE.match(line):
            break
        elif line:  # A preprocessor directive or a macro may make any number of bytes.
            size = None
            if not line.startswith("%"):
                break
    return _Declaration(size, units, real)


def _read_directive(data: re.Match[str], constants: Mapping[str, int]) -> _Declaration:
    """What one match of `_DATA` declares."""
    times, kind, size_letter, operands = data.groups()
    unit = UNITS[size_letter.lower()]
    items = [] if kind.lower() == "res" else [item.strip() for item in ITEM.findall(operands)]
    count = _count_elements(items, unit) if items else _evaluate(operands, constants)
    repeats = _evaluate(times or "1", constants)
    size = None if count is None or repeats is None else repeats * count * unit
    return _Declaration(size, {unit}, real=bool(items) and has_floats(operands))


def _count_elements(items: list[str], unit: int) -> int | None:
    count = 0
    for item in items:
        may_be_macro_for_string = unit == 1 and re.fullmatch(NAME, item)
        if may_be_macro_for_string or _UNCOUNTABLE.search(item):
            return None
        if re.fullmatch(STRING, item):  # A string fills as many elements as it needs.
            count += math.ceil(len(item[1:-1].encode()) / unit)
        else:
            count += 1
    return count


def _evaluate(expression: str, constants: Mapping[str, int]) -> int | None:
    """The value of simple arithmetic on numbers and constants, or None for anything else."""

    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name):
                return constants[name]
            case ast.BinOp(left, operation, right):
                return _OPERATORS[type(operation)](value(left), value(right))
        raise ValueError

    try:
        return value(ast.parse(expression, mode="eval").body)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError, RecursionError):
        return None


@lru_cache(maxsize=32)
def _labels(image: Image) -> dict[tuple[str, str], list[_LabelPlace]]:
    """The places where a word begins a line, by the struc around it (or "") and the word."""
    places: dict[tuple[str, str], list[_LabelPlace]] = {}
    for text in _texts(image):
        lines, struc = text.split("\n"), ""
        for number, line in enumerate(lines, 1):
            if found := _FIRST_WORD.match(line):
                word, rest = found.groups()
                if word.lower() in ("struc", "endstruc"):
                    struc = rest
                else:
                    place = _LabelPlace(rest, lines, next_line=number)
                    places.setdefault((struc, word), []).append(place)
    return places


def _texts(image: Image) -> list[str]:
    """Each source and what it includes, with no comments and no indentation."""
    sources = listed_sources(image)
    if not sources:
        sources = {find_source(image, name) for name in image.symbols.source_names}
        if not all(map(source_lines, sources)):
            sources |= set(image.lines.files)
    seen: set[Path] = set()

    def read(path: Path, main_folder: Path) -> Iterator[str]:
        if path not in seen:
            seen.add(path)
            code = _COMMENT_OR_CONTINUATION.sub(r"\g<string>", "\n".join(source_lines(path)))
            text = "\n".join(map(str.strip, code.split("\n")))
            yield text
            for name in _INCLUDE.findall(text):
                for folder in (path.parent, main_folder, Path()):
                    if source_lines(included := (folder / name).resolve()):
                        yield from read(included, main_folder)
                        break

    return [text for path in sorted(sources) for text in read(path, path.parent)]
