"""The shape of a variable or of a struc's field, from its source as that is on disk now.

This serves programs that were built elsewhere. NASM records only the element's size for `resd 8`
and `dd 1.0, 2.0`, and padding looks the same as more elements; the source tells them apart. Where
only NASM could count, as under `%rep`, a variable reaches to the next label.
"""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from harness.binary.elf import Image
from harness.binary.facts import Shape
from harness.binary.lines import find_source, listed_sources, source_lines
from harness.binary.syntax import ITEM, NAME, STRING, UNITS, has_floats

_COMMENT = re.compile(rf"({STRING})|;.*|\\\n")
_DATA = re.compile(r"(?:times\s+(.+?)\s+)?(res|d)([bwdqtoyz])\b\s*(.*)", re.I)
_NO_BYTES = re.compile(rf"$|(global|extern|%x?i?define|%assign|%endif)\b|{NAME}:?\s+equ\b", re.I)
_BOUNDARY = re.compile(
    rf"\[?(alignb?|section|segment|endstruc|struc|%el\w+|%macro)\b|({NAME})(:|\s+{_DATA.pattern})",
    re.I,
)
_NOT_CODE = re.compile(rf"(?:{NAME}(?::\s*|\s+))??(?:(?:alignb?|incbin)\s|{_DATA.pattern})", re.I)
_FIRST_WORD = re.compile(r"([^\s:]+):?\s*(.*)")
_INCLUDE = re.compile(r"""^%include\s*["'`](.+?)["'`]""", re.I | re.M)
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
}


class _Declared(NamedTuple):
    size: int | None
    units: set[int]
    real: bool


class _Place(NamedTuple):
    rest: str  # of a label's own line
    lines: list[str]
    after: range  # the lines that follow it


def declared_shape(image: Image, label: str, room: int, struc: str = "") -> Shape | None:
    """Its size is 0 if the label has no data that we can see. None if it is declared nowhere."""
    declared = _declared(image, label, struc)
    if declared is None:
        return None
    size = min(declared.size or room, room) if declared.units else 0
    return Shape.of(size, declared.units, declared.real)


def is_data(line: str) -> bool:
    """Whether a line of source makes data or padding."""
    return bool(_NOT_CODE.match(line))


def _declared(image: Image, label: str, struc: str = "") -> _Declared | None:
    """Nothing if the label is declared nowhere, or in two ways."""
    found = [
        _read(chain([rest], map(lines.__getitem__, after)), image.symbols.constants, bool(struc))
        for rest, lines, after in _labels(image).get((struc, label), ())
    ]
    return found[0] if found and all(each == found[0] for each in found) else None


def _read(lines: Iterable[str], constants: Mapping[str, int], in_struc: bool) -> _Declared:
    """The data at the start of these lines, as far as the next label or the next padding."""
    size: int | None = 0
    units, real = set[int](), False
    for number, line in enumerate(lines):
        if number == 0 and line.lower().startswith("equ"):
            break
        if _NO_BYTES.match(line):
            continue
        if not in_struc:
            line = re.sub(r"^\.[\w.?$@#~]*:?\s*", "", line)  # a local label splits nothing
        if data := _DATA.fullmatch(line):
            times, kind, letter, operands = data.groups()
            unit = UNITS[letter.lower()]
            items = [] if kind.lower() == "res" else [*map(str.strip, ITEM.findall(operands))]
            count = _count(items, unit) if items else _evaluate(operands, constants)
            repeats = _evaluate(times or "1", constants)
            known = size is not None and count is not None and repeats is not None
            size = (size or 0) + (repeats or 0) * (count or 0) * unit if known else None
            units.add(unit)
            real = real or (bool(items) and has_floats(operands))
        elif line:
            if _BOUNDARY.match(line):
                break
            size = None
            if not line.startswith("%"):
                break
    return _Declared(size, units, real)


def _count(items: list[str], unit: int) -> int | None:
    """A string fills as many elements as it needs."""
    if any(re.search(r"^[`%]|\bdup\b|^__\??utf", item, re.I) for item in items):
        return None
    if unit == 1 and any(re.fullmatch(NAME, item) for item in items):
        return None  # a macro may stand for a string
    return sum(
        -(-len(item[1:-1].encode()) // unit) if re.fullmatch(STRING, item) else 1 for item in items
    )


def _evaluate(expression: str, constants: Mapping[str, int]) -> int | None:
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
def _labels(image: Image) -> dict[tuple[str, str], list[_Place]]:
    """Each word that begins a line, by the struc that it is in, if any."""
    places: dict[tuple[str, str], list[_Place]] = {}
    for text in _texts(image):
        lines, struc = text.split("\n"), ""
        for number, line in enumerate(lines, 1):
            if found := _FIRST_WORD.match(line):
                word, rest = found.groups()
                if word.lower() in ("struc", "endstruc"):
                    struc = rest
                else:
                    place = _Place(rest, lines, range(number, len(lines)))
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

    def read(path: Path, top: Path) -> Iterator[str]:
        if path not in seen:
            seen.add(path)
            code = _COMMENT.sub(r"\1", "\n".join(source_lines(path)))
            text = "\n".join(map(str.strip, code.split("\n")))
            yield text
            for name in _INCLUDE.findall(text):
                for folder in (path.parent, top, Path()):
                    if source_lines(included := (folder / name).resolve()):
                        yield from read(included, top)
                        break

    return [text for path in sorted(sources) for text in read(path, path.parent)]
