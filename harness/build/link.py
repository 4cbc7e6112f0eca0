"""Links object files into a static executable, and explains in plain words what prevents it."""

import io
import os
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from harness.binary import STAND_IN_SECTION
from harness.binary.lines import SOURCES_SECTION
from harness.build import tools
from harness.build.assemble import Workshop
from harness.errors import BuildError

ENTRY = "_start"
STAND_IN_BYTES = 16

LINKER_DEFINES = re.compile(
    r"_?_?etext|_?edata|_?end|__bss_start|__e(hdr|xecutable)_start|_GLOBAL_OFFSET_TABLE_"
    r"|__(start|stop)_\w+|__((preinit|init|fini)_array|rela_iplt)_(start|end)"
)
SHORT_ADDRESS = re.compile(r"\bR_X86_64_(8|16)\b")
OTHER_ENTRY = re.compile(r"_*(start|c?main)", re.IGNORECASE)
WITH_LIBC = (
    "No C library is linked. For one, build with `nasm -f elf64 -g` and `gcc -static`, "
    "and give the executable."
)
OTHER_FORMATS = {
    (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe"): "a macOS (Mach-O) object",
    (b"\x64\x86", b"\x4c\x01", b"\x64\xaa"): "a Windows (COFF) object",
    (b"\x7fELF\x01",): "a 32-bit object",
}


class Unit(NamedTuple):
    """An object file in the workshop, and the user's file that it stands for."""

    name: str
    origin: Path


class Symbols(NamedTuple):
    """Each name, with the first of the user's files that has it."""

    exported: dict[str, Path]
    private: dict[str, Path]
    wanted: dict[str, Path]


def link(workshop: Workshop, units: Sequence[Unit], *, library: bool) -> bytes:
    symbols = _read_symbols(workshop, units)
    missing = {
        name: origin
        for name, origin in symbols.wanted.items()
        if name not in symbols.exported and not LINKER_DEFINES.fullmatch(name)
    }
    objects = [unit.name for unit in units]
    if not library:
        _require_entry(units, symbols)
        _refuse_missing(workshop, missing, symbols)
    if missing or workshop.texts:
        objects.append(_make_additions(workshop, list(missing)))

    entry = ENTRY if ENTRY in symbols.exported else "0"
    options = ["-m", tools.EMULATION, "-static", "--discard-none", "-e", entry]
    options += ["-z", "noexecstack", "-z", "separate-code"]  # or x86_64-elf-ld makes .rodata code
    command = [tools.find_linker(), *options, "-o", "program", *objects]
    succeeded, messages = tools.run(command, workshop.folder)
    if not succeeded:
        for unit in units:
            messages = messages.replace(unit.name, str(unit.origin))
        if SHORT_ADDRESS.search(messages):
            messages += "\nA label is an address, too large for 8 or 16 bits; its value is [label]."
        raise BuildError(f"linking failed:\n{messages}")
    return (workshop.folder / "program").read_bytes()


def _read_symbols(workshop: Workshop, units: Sequence[Unit]) -> Symbols:
    symbols = Symbols({}, {}, {})
    for unit in units:
        data = (workshop.folder / unit.name).read_bytes()
        for name, binding, section in _symbol_table(unit.origin, data):
            if section == "SHN_UNDEF":
                if binding == "STB_GLOBAL":
                    symbols.wanted.setdefault(name, unit.origin)
            elif binding == "STB_LOCAL":
                symbols.private.setdefault(name, unit.origin)
            elif symbols.exported.setdefault(name, unit.origin) != unit.origin and name == ENTRY:
                raise BuildError(f"both {symbols.exported[name]} and {unit.origin} define `{name}`")
    return symbols


def _symbol_table(origin: Path, data: bytes) -> list[tuple[str, str, str | int]]:
    """The name, binding and section of each symbol, if this is an object that can be linked."""
    for magic, kind in OTHER_FORMATS.items():
        if data.startswith(magic):
            raise BuildError(f"{origin} is {kind}. Assemble it with `nasm -f elf64`.")
    if not data.startswith(b"\x7fELF"):
        raise BuildError(f"{origin} is not an ELF object file")
    try:
        elf = ELFFile(io.BytesIO(data))
        if elf["e_machine"] != "EM_X86_64":
            raise BuildError(f"{origin} is for {elf.get_machine_arch()}, not for x86-64")
        if elf["e_type"] != "ET_REL":
            raise BuildError(f"{origin} is linked already, and is not an object file")
        return [
            (symbol.name, symbol["st_info"]["bind"], symbol["st_shndx"])
            for section in elf.iter_sections()
            if isinstance(section, SymbolTableSection)
            for symbol in section.iter_symbols()
        ]
    except (ELFError, ArithmeticError, ValueError, TypeError, struct.error) as error:
        raise BuildError(f"{origin} is a truncated or damaged object file") from error


def _require_entry(units: Sequence[Unit], symbols: Symbols) -> None:
    if ENTRY in symbols.exported:
        return
    if ENTRY in symbols.private:
        raise BuildError(
            f"{symbols.private[ENTRY]}: `{ENTRY}` is not global. Add `global {ENTRY}`."
        )
    files = ", ".join(str(unit.origin) for unit in units)
    message = f"{files}: there is no `{ENTRY}`, the global label where a program begins."
    other = next(filter(OTHER_ENTRY.fullmatch, [*symbols.exported, *symbols.private]), None)
    if other:
        message += f" To begin at `{other}`, rename it, and end it with the exit system call."
    if other == "main":
        message += f" {WITH_LIBC}"
    raise BuildError(message)


def _refuse_missing(workshop: Workshop, missing: dict[str, Path], symbols: Symbols) -> None:
    lines = []
    for name, origin in missing.items():
        if name in symbols.private:
            advice = f"Add `global {name}` to {symbols.private[name]}."
        else:
            advice = "Give the file that defines it too."
        lines.append(f"{_declaration(workshop, name, origin)}: `{name}` is undefined. {advice}")
    if missing.keys() - symbols.private.keys():
        lines.append(WITH_LIBC)
    if lines:
        raise BuildError("\n".join(lines))


def _declaration(workshop: Workshop, name: str, origin: Path) -> str:
    """FILE:LINE of the `extern` for a name, or only the file if it has no such line."""
    pattern = rb"^[ \t\[]*(?i:extern)\b[^;\n]*(?<![\w.])%s(?![\w.])" % re.escape(name.encode())
    found = re.search(pattern, workshop.texts.get(origin, b""), re.MULTILINE)
    if found is None:
        return str(origin)
    line = found.string.count(b"\n", 0, found.start()) + 1
    return f"{origin}:{line}"


def _make_additions(workshop: Workshop, names: Sequence[str]) -> str:
    """An object that lists the sources, and defines each name as a routine which traps, for Python
    to replace."""
    (workshop.folder / "sources").write_bytes(b"\0".join(map(os.fsencode, workshop.texts)))
    lines = [f"section {SOURCES_SECTION} noalloc", 'incbin "sources"']
    if names:
        lines += [f"section {STAND_IN_SECTION} progbits alloc exec nowrite align={STAND_IN_BYTES}"]
    for name in names:
        lines += [
            f"global {name}:function {STAND_IN_BYTES}",  # NASM 3 refuses a $ here
            f"${name}: ud2",
            f"align {STAND_IN_BYTES}, int3",
        ]
    (workshop.folder / "additions").write_text("\n".join(lines), "utf-8")
    return workshop.run_nasm("additions", debug=False)
