"""Notes on an object file from the GNU assembler, which writes no listing that we could use.

A relocation against a private label names only its section. So the source is assembled a second
time with every label global, and with a label before each piece of padding.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator

from harness.binary.editing import ElfFile, RawSymbol
from harness.binary.facts import Shape
from harness.binary.tables import RELOCATION, SHN_UNDEF, SHT_RELA, STT_FUNC
from harness.build.notes import Mention, Notes
from harness.build.objects import SHF_ALLOC, SHF_EXECUTE

_PADDING_LABEL = "__harness_padding"
_ALIGN = re.compile(rb"^(?=[ \t]*\.(?:p2|b)?align)", re.MULTILINE)
#: Clang does not let these become global afterwards.
_PRIVATE_COMMON = re.compile(rb"^[ \t]*(?:(\.lcomm)\b|\.local[ \t].*)", re.MULTILINE)
_NAME = r"[A-Za-z_$][\w.$]*"
_LABEL_OR_DIRECTIVE = re.compile(rf'"(?:\\.|[^"\\\n])*"|#.*|({_NAME}):|(?<![\w.])\.(\w+)')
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
        if SHN_UNDEF < symbol.section < len(file.sections) and symbol.kind < STT_FUNC:
            flags = file.sections[symbol.section].flags
            if flags & (SHF_ALLOC | SHF_EXECUTE) == SHF_ALLOC and re.fullmatch(_NAME, symbol.name):
                yield symbol


def revealing_text(text: bytes, data: bytes) -> bytes | None:
    """The source for the second run, given the first run's object. None if it has no variables."""
    names = [symbol.name for symbol in _variables(ElfFile(data))]
    if not names:
        return None
    numbers = itertools.count()
    marked = _ALIGN.sub(lambda _: f".set {_PADDING_LABEL}{next(numbers)}, .\n".encode(), text)
    marked = _PRIVATE_COMMON.sub(lambda found: b".comm" if found[1] else b"", marked)
    return marked + "".join(f".globl {name}\n" for name in names).encode()


def notes_of(data: bytes, revealed: bytes, texts: Iterable[bytes]) -> Notes:
    """`data` and `revealed` are the object files of the first run and the second."""
    first, second = ElfFile(data), ElfFile(revealed)
    declared = _declarations(b"\n".join(texts).decode(errors="replace"))
    shapes = dict(_shapes(first, declared)) | dict(_shapes(second, declared))
    return Notes([], shapes, {}, list(_mentions(second)))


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
        inside = list(group)
        edges = sorted({file.sections[section].size, *(symbol.value for symbol in inside)})
        following = dict(itertools.pairwise(edges))
        sharers = {symbol.value for symbol in inside if declared.get(symbol.name)}
        for symbol in inside:
            directives = declared.get(symbol.name)
            size = symbol.size or following.get(symbol.value, symbol.value) - symbol.value
            if directives == [] and not symbol.size and symbol.value in sharers:
                size = 0
            if directives is not None or symbol.size:
                units = {_UNITS[each] for each in directives or () if each in _UNITS}
                if not units and symbol.size in (2, 4, 8):
                    units = {symbol.size}
                real = any(each in _FLOATS for each in directives or ())
                yield symbol.name, Shape.of(size, units, real)


def _mentions(file: ElfFile) -> Iterator[Mention]:
    names, symbols = file.section_names(), list(file.symbols())
    for index, section in enumerate(file.sections):
        if section.kind == SHT_RELA and file.sections[section.info].flags & SHF_EXECUTE:
            for offset, _, symbol, _ in RELOCATION.iter_unpack(file.contents(index)):
                if symbols[symbol].name:
                    yield Mention(names[section.info], offset, symbols[symbol].name)
