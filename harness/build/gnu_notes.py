"""Notes on an object file from the GNU assembler, which writes no listing that we could use.

Relocations tell which variable an instruction names, but for a private label they name only its
section. So the source is assembled a second time, with every variable made global. That run also
gets a label before each piece of padding, which shows where the variable before it ends.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator

from harness.binary.editing import ElfFile, RawSymbol
from harness.binary.facts import Shape
from harness.binary.loadable import SHF_ALLOC, SHF_EXECINSTR
from harness.binary.tables import RELOCATION, SHN_UNDEF, SHT_RELA, STT_NOTYPE, STT_OBJECT
from harness.build.notes import Mention, Notes

_PADDING_LABEL = "__harness_padding"
_ALIGN = re.compile(rb"^(?=[ \t]*\.(?:p2|b)?align)", re.MULTILINE)
#: `.lcomm` and `.local`. Clang does not let the names that they declare become global afterwards.
_PRIVATE_COMMON = re.compile(rb"^[ \t]*(?:(\.lcomm)\b|\.local[ \t].*)", re.MULTILINE)
_NAME = r"[A-Za-z_$][\w.$]*"
#: Strings and comments are matched only so as to skip them.
_LABEL_OR_DIRECTIVE = re.compile(rf'"(?:\\.|[^"\\\n])*"|#.*|({_NAME}):|(?<![\w.])\.(\w+)')
#: The size of the elements that each data directive makes. 1 also stands for "read as bytes".
_UNITS = {
    **dict.fromkeys(("byte", "ascii", "asciz", "string", "incbin", "octa", "tfloat"), 1),
    **dict.fromkeys(("word", "short", "value", "hword", "2byte"), 2),
    **dict.fromkeys(("long", "int", "float", "single", "4byte"), 4),
    **dict.fromkeys(("quad", "double", "8byte"), 8),
}
_FLOATS = ("float", "single", "double")
_UNTYPED = ("zero", "skip", "space", "fill", "rept", "irp")
_ENDS_VARIABLE = ("align", "balign", "p2align", "section", "text", "data", "bss")


def _variables(file: ElfFile) -> Iterator[RawSymbol]:
    for symbol in file.symbols():
        has_section = SHN_UNDEF < symbol.section < len(file.sections)
        if has_section and symbol.kind in (STT_NOTYPE, STT_OBJECT):
            flags = file.sections[symbol.section].flags
            is_data = flags & SHF_ALLOC and not flags & SHF_EXECINSTR
            if is_data and re.fullmatch(_NAME, symbol.name):
                yield symbol


def text_for_second_run(text: bytes, first_object: bytes) -> bytes | None:
    """The changed source, or None if it has no variables and needs no second run."""
    names = [symbol.name for symbol in _variables(ElfFile(first_object))]
    if not names:
        return None
    numbers = itertools.count()
    marked = _ALIGN.sub(lambda _: f".set {_PADDING_LABEL}{next(numbers)}, .\n".encode(), text)
    marked = _PRIVATE_COMMON.sub(lambda found: b".comm" if found[1] else b"", marked)
    return marked + "".join(f".globl {name}\n" for name in names).encode()


def notes_of(first_object: bytes, second_object: bytes, texts: Iterable[bytes]) -> Notes:
    """The notes, from the object files of both runs and all the text that was assembled."""
    first, second = ElfFile(first_object), ElfFile(second_object)
    declared = _declarations(b"\n".join(texts).decode(errors="replace"))
    shapes = dict(_shapes(first, declared)) | dict(_shapes(second, declared))
    return Notes(code=[], shapes=shapes, fields={}, mentions=list(_mentions(second)))


def _declarations(text: str) -> dict[str, list[str]]:
    """The data directives that follow each label."""
    declared: dict[str, list[str]] = {}
    current: list[str] = []
    for label, directive in _LABEL_OR_DIRECTIVE.findall(text):
        if label:
            current = declared[label] = []
        elif directive in _ENDS_VARIABLE:
            current = []
        elif directive in _UNITS or directive in _UNTYPED:
            current.append(directive)
    return declared


def _shapes(file: ElfFile, declared: dict[str, list[str]]) -> Iterator[tuple[str, Shape]]:
    symbols = sorted(_variables(file), key=lambda symbol: (symbol.section, symbol.value))
    for section, group in itertools.groupby(symbols, lambda symbol: symbol.section):
        labels = list(group)
        offsets = sorted({file.sections[section].size, *(label.value for label in labels)})
        next_offset = dict(itertools.pairwise(offsets))
        offsets_with_data = {label.value for label in labels if declared.get(label.name)}
        for label in labels:
            if label.size:  # from `.size` or `.comm`
                size = label.size
            elif label.name not in declared:
                continue
            elif not declared[label.name] and label.value in offsets_with_data:
                size = 0  # The data belongs to another label at the same place.
            else:
                size = next_offset.get(label.value, label.value) - label.value
            yield label.name, _shape(size, label, declared.get(label.name, []))


def _shape(size: int, label: RawSymbol, directives: list[str]) -> Shape:
    units = {_UNITS[directive] for directive in directives if directive in _UNITS}
    if not units and label.size in (2, 4, 8):  # as for a C `int` in .bss
        units = {label.size}
    return Shape.of(size, units, real=any(directive in _FLOATS for directive in directives))


def _mentions(file: ElfFile) -> Iterator[Mention]:
    """The label that each relocation in the code refers to."""
    section_names, symbols = file.section_names(), list(file.symbols())
    for index, section in enumerate(file.sections):
        if section.kind != SHT_RELA:
            continue
        target = section.info  # the index of the section that these relocations apply to
        if file.sections[target].flags & SHF_EXECINSTR:
            for offset, _, symbol_index, _ in RELOCATION.iter_unpack(file.contents(index)):
                if name := symbols[symbol_index].name:
                    yield Mention(section_names[target], offset, name)
