"""Notes on an object file from NASM, taken from the rows of its listing."""

from __future__ import annotations

import re
from collections.abc import Iterable

from harness.binary.editing import ElfFile
from harness.binary.facts import Shape
from harness.binary.syntax import NAME, UNITS, has_floats
from harness.binary.tables import SHN_ABS
from harness.build.listing import Row
from harness.build.notes import Code, Mention, Notes

_LABEL = re.compile(rf"\$?({NAME})\s*(:?)\s*(.*)")
_DATA = re.compile(r"(?:times\s.*?[\s)])?(?:(?:res|d)([bwdqtoyz])|incbin)\b(.*)", re.IGNORECASE)
_EQU = re.compile(r"equ\b", re.IGNORECASE)
_PADDING = re.compile(r"\(\s*\$\s*-\s*\$\$\s*\)\s*\)*\s*[%&]")  # as `align` computes it
_DIRECTIVE = re.compile(r"\[\s*(\w+)\s*([^\s\]]*)")
_WORD = re.compile(rf"""(["'`]).*?\1|(?<![\w.])\$?({NAME})""")
_ABSOLUTE = ""  # the "section" of a struc's fields


def notes_of(data: bytes, rows: Iterable[Row]) -> Notes:
    """What a listing says of the object file that was made with it."""
    file = ElfFile(data)
    labels = {symbol.name for symbol in file.symbols() if symbol.section != SHN_ABS} - {""}
    sizes = {name: s.size for name, s in zip(file.section_names(), file.sections, strict=True)}
    return _Reader(labels, sizes).read(rows)


class _Variable:
    def __init__(self, name: str) -> None:
        self.name = name
        self.start: int | None = None  # None until it has data
        self.end: int | None = None  # None until something else follows it
        self.units: set[int] = set()
        self.real = False

    def shape(self, section_size: int | None) -> Shape:
        if self.start is None:
            return Shape(0, 1)
        end = self.end if self.end is not None else section_size
        return Shape.of(0 if end is None else end - self.start, self.units, self.real)


class _Reader:
    """Works through the rows of a listing."""

    def __init__(self, labels: set[str], section_sizes: dict[str, int]) -> None:
        """`labels` holds each name in the object file that is not a plain number."""
        self._labels, self._section_sizes = labels, section_sizes
        self._section, self._scope = ".text", ""
        self._variables: list[tuple[str, _Variable]] = []
        self._open: dict[str, _Variable] = {}  # by section: the variable that more data would join
        self._last: dict[str, _Variable] = {}  # and the one that made the section's last bytes
        self._notes = Notes([], {}, {}, [])

    def read(self, rows: Iterable[Row]) -> Notes:
        for row in rows:
            if directive := _DIRECTIVE.match(row.text):
                self._directive(directive[1].lower(), directive[2])
            else:
                body = self._without_label(row.text)
                if row.offset is not None:
                    self._bytes(row, row.offset, body)
        for section, variable in self._variables:
            if section != _ABSOLUTE:
                self._notes.shapes[variable.name] = variable.shape(self._section_sizes.get(section))
            elif variable.start is not None:
                self._notes.fields[variable.name] = variable.shape(None)
        return self._notes

    def _directive(self, name: str, operand: str) -> None:
        if name in ("section", "segment"):
            self._section = operand
        elif name == "absolute":
            self._section = _ABSOLUTE
            self._last.pop(_ABSOLUTE, None)
            self._open.pop(_ABSOLUTE, None)
        elif name == "sectalign":  # `align` begins with this, even where it adds no padding.
            self._open.pop(self._section, None)

    def _without_label(self, text: str) -> str:
        found = _LABEL.fullmatch(text)
        if found is None:
            return text
        name, colon, rest = found.groups()
        if _EQU.match(rest):
            return ""
        if not (colon or name[0] == "." or name in self._labels or _has_field(name, rest)):
            return text
        if name.startswith("..@"):  # a macro's own label
            if name.endswith(".strucstart") and self._section in self._open:
                self._open[self._section].units.add(1)  # An `istruc` reads as bytes.
        elif name[0] != ".":
            self._scope = name
            self._begin(name)
        elif self._section == _ABSOLUTE:  # Elsewhere a local label splits nothing.
            self._begin(self._scope + name)
        return rest

    def _begin(self, name: str) -> None:
        variable = self._open[self._section] = _Variable(name)
        self._variables.append((self._section, variable))

    def _bytes(self, row: Row, offset: int, body: str) -> None:
        section = self._section
        is_padding, data = bool(_PADDING.search(body)), _DATA.match(body)
        if is_padding or not data:
            self._open.pop(section, None)
        variable, last = self._open.get(section), self._last.pop(section, None)
        if last and last is not variable:
            last.end = offset
        if variable and data:
            self._last[section] = variable
            variable.start = offset if variable.start is None else variable.start
            unit = UNITS[(data[1] or "b").lower()]
            variable.units.add(unit)
            variable.real = variable.real or (unit >= 4 and has_floats(data[2]))
        if section != _ABSOLUTE:
            is_data = is_padding or data is not None
            self._notes.code.append(Code(section, offset, row.place, row.macro, is_data))
            if not is_data:
                self._mention(offset, body)

    def _mention(self, offset: int, instruction: str) -> None:
        operands = instruction.split(None, 1)[1:]
        words = {word for _, word in _WORD.findall(operands[0] if operands else "")}
        names = {self._scope + word if word[:1] == "." else word for word in words} & self._labels
        if len(names) == 1:  # Two give a distance, as in `end - start`.
            self._notes.mentions.append(Mention(self._section, offset, names.pop()))


def _has_field(name: str, rest: str) -> bool:
    """Whether `name rest` is a label with no colon, before data. A struc's is not in `labels`."""
    return name.lower() != "times" and bool(_DATA.match(rest))
