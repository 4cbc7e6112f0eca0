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
#: A directive that makes data. Its groups are the letter for its size, and its operands.
_DATA = re.compile(r"(?:times\s.*?[\s)])?(?:(?:res|d)([bwdqtoyz])|incbin)\b(.*)", re.IGNORECASE)
_EQU = re.compile(r"equ\b", re.IGNORECASE)
_PADDING = re.compile(r"\(\s*\$\s*-\s*\$\$\s*\)\s*\)*\s*[%&]")  # as `align` computes it
_DIRECTIVE = re.compile(r"\[\s*(\w+)\s*([^\s\]]*)")
#: A name among the operands. Strings are matched only so as to skip them.
_WORD = re.compile(rf"""(["'`]).*?\1|(?<![\w.])\$?({NAME})""")
_ABSOLUTE = ""  # the "section" of a struc's fields


def notes_of(data: bytes, rows: Iterable[Row]) -> Notes:
    """What a listing says of the object file that was made with it."""
    file = ElfFile(data)
    labels = {symbol.name for symbol in file.symbols() if symbol.section != SHN_ABS} - {""}
    named_sections = zip(file.section_names(), file.sections, strict=True)
    sizes = {name: section.size for name, section in named_sections}
    return _Reader(labels, sizes).read(rows)


class _Variable:
    """A label, and what has been seen so far of the data after it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.start: int | None = None  # None until it has data
        self.end: int | None = None  # None until something else follows it
        self.units: set[int] = set()  # the sizes of its elements
        self.real = False

    def shape(self, section_size: int | None) -> Shape:
        """If nothing follows it, it reaches to the end of its section."""
        if self.start is None:
            return Shape(size=0, element=1)
        end = self.end if self.end is not None else section_size
        return Shape.of(0 if end is None else end - self.start, self.units, self.real)


class _Reader:
    """Works through the rows of a listing."""

    def __init__(self, labels: set[str], section_sizes: dict[str, int]) -> None:
        """`labels` holds each name in the object file that is not a plain number."""
        self._labels = labels
        self._section_sizes = section_sizes
        self._section = ".text"
        self._parent_label = ""  # the last one that is not local
        self._variables: list[tuple[str, _Variable]] = []  # each with its section
        #: For each section, the variable that more data would be added to.
        self._growing: dict[str, _Variable] = {}
        #: For each section, the variable that made its latest bytes. Its end is not yet known.
        self._unended: dict[str, _Variable] = {}
        self._notes = Notes.empty()

    def read(self, rows: Iterable[Row]) -> Notes:
        for row in rows:
            if directive := _DIRECTIVE.match(row.text):
                self._take_directive(directive[1].lower(), directive[2])
            else:
                body = self._take_label(row.text)
                if row.offset is not None:
                    self._take_bytes(row, row.offset, body)
        for section, variable in self._variables:
            if section != _ABSOLUTE:
                self._notes.shapes[variable.name] = variable.shape(self._section_sizes.get(section))
            elif variable.start is not None:
                self._notes.fields[variable.name] = variable.shape(None)
        return self._notes

    def _take_directive(self, name: str, operand: str) -> None:
        if name in ("section", "segment"):
            self._section = operand
        elif name == "absolute":
            self._section = _ABSOLUTE
            self._unended.pop(_ABSOLUTE, None)
            self._growing.pop(_ABSOLUTE, None)
        elif name == "sectalign":  # `align` begins with this, even where it adds no padding.
            self._growing.pop(self._section, None)

    def _take_label(self, text: str) -> str:
        """Take note of any label at the start of a line, and return the rest of the line."""
        found = _LABEL.fullmatch(text)
        if found is None:
            return text
        name, colon, rest = found.groups()
        if _EQU.match(rest):
            return ""
        is_local = name.startswith(".")
        if not (colon or is_local or name in self._labels or _is_label_before_data(name, rest)):
            return text
        if name.startswith("..@"):  # a macro's own label
            if name.endswith(".strucstart") and self._section in self._growing:
                self._growing[self._section].units.add(1)  # An `istruc` reads as bytes.
        elif not is_local:
            self._parent_label = name
            self._begin_variable(name)
        elif self._section == _ABSOLUTE:  # a field; elsewhere a local label is inside a variable
            self._begin_variable(self._parent_label + name)
        return rest

    def _begin_variable(self, name: str) -> None:
        variable = self._growing[self._section] = _Variable(name)
        self._variables.append((self._section, variable))

    def _take_bytes(self, row: Row, offset: int, body: str) -> None:
        """Take note of a line that makes bytes. `body` is its text after any label."""
        section = self._section
        is_padding, data = bool(_PADDING.search(body)), _DATA.match(body)
        if is_padding or not data:
            self._growing.pop(section, None)
        variable, previous = self._growing.get(section), self._unended.pop(section, None)
        if previous and previous is not variable:
            previous.end = offset
        if variable and data:
            self._unended[section] = variable
            if variable.start is None:
                variable.start = offset
            size_letter, operands = data.groups()
            unit = UNITS[(size_letter or "b").lower()]  # `incbin` has no letter.
            variable.units.add(unit)
            variable.real = variable.real or (unit >= 4 and has_floats(operands))
        if section != _ABSOLUTE:
            is_data = is_padding or data is not None
            self._notes.code.append(Code(section, offset, row.place, row.macro, is_data))
            if not is_data:
                self._take_operands(offset, body)

    def _take_operands(self, offset: int, instruction: str) -> None:
        """Take note of the label that an instruction names, if there is exactly one."""
        _mnemonic, *operands = instruction.split(maxsplit=1) or [""]
        words = {word for _quote, word in _WORD.findall("".join(operands))}
        full_names = {self._parent_label + word if word.startswith(".") else word for word in words}
        labels = full_names & self._labels
        if len(labels) == 1:  # Two labels give a distance, as in `end - start`.
            self._notes.mentions.append(Mention(self._section, offset, labels.pop()))


def _is_label_before_data(name: str, rest: str) -> bool:
    """Whether a first word with no colon is a label. In a struc, the object file cannot tell."""
    return name.lower() != "times" and bool(_DATA.match(rest))
