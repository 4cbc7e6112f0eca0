"""Links object files into a static executable, and explains in plain words what prevents it.

The C library is linked only where the program begins at `main`, or uses a name that the library
defines.
"""

from __future__ import annotations

import contextlib
import difflib
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.binary import MAIN_STAND_IN, STAND_IN_SECTION
from harness.binary.editing import ElfFile
from harness.binary.elf import PAGE, printable
from harness.build import tools
from harness.build.objects import Unit, code_object
from harness.build.toolchain import Libc, Toolchain, no_toolchain
from harness.build.workshop import Workshop
from harness.errors import BuildError

ENTRY, MAIN = "_start", "main"
#: The C library's own `_start` is renamed to this where the user has one too.
LIBC_ENTRY = "__libc_entry"
STAND_IN = b"\x0f\x0b".ljust(PAGE, b"\xcc")  # ud2, on a page of its own
EMPTY_MAIN = bytes.fromhex("31c0 c3")  # xor eax, eax; ret
#: A `main` that gives the user's `_start` the stack and the zeroed registers that Linux would.
MAIN_TO_START = bytes.fromhex(
    "488d66f8"  # lea rsp, [rsi - 8], where argc lies
    "31c0 31c9 31d2 31db 31ed 31f6 31ff"  # xor eax, eax, and so on to edi
    "4531c0 4531c9 4531d2 4531db 4531e4 4531ed 4531f6 4531ff"  # r8d to r15d
    "e9 00000000"  # jmp _start
)

LINKER_DEFINES = re.compile(
    r"_?_?etext|_?edata|_?end|__bss_start|__e(hdr|xecutable)_start|_GLOBAL_OFFSET_TABLE_"
    r"|__(start|stop)_\w+|__((preinit|init|fini)_array|rela_iplt)_(start|end)"
)
#: The C library's start files define these.
START_FILES_DEFINE = frozenset({"__dso_handle"})
#: What the harness itself calls or reads, around a test's call of a routine.
FOR_CALLERS = ("fflush", "clearerr", "__fpurge", "stdin")
SHORT_ADDRESS = re.compile(r"\bR_X86_64_(8|16)\b")
OTHER_ENTRY = re.compile(r"_*(start|c?main)", re.IGNORECASE)
# x86_64-elf-ld would make .rodata executable without `separate-code`.
OPTIONS = ("-static", "--discard-none", "-z", "noexecstack", "-z", "separate-code")


class Linked(NamedTuple):
    program: bytes
    link_map: str
    units: dict[str, Unit]  # by the name that each has in the map
    imports: list[str]  # the names taken from the C library


class Names:
    """Each name in the user's files, with the first of the files that has it."""

    def __init__(self, units: Sequence[Unit]) -> None:
        backwards = units[::-1]
        self.exported = {name: unit.origin for unit in backwards for name in unit.exported}
        self.private = {name: unit.origin for unit in backwards for name in unit.private}
        self.missing: dict[str, Path] = {}
        for unit in units:
            for name in unit.wanted:
                if name not in self.exported and not LINKER_DEFINES.fullmatch(name):
                    self.missing.setdefault(name, unit.origin)
        for name in (ENTRY, MAIN):
            definers = [unit.origin for unit in units if name in unit.exported]
            if len(definers) > 1:
                raise BuildError(f"both {definers[0]} and {definers[1]} define `{name}`")


def link(
    workshop: Workshop,
    units: Sequence[Unit],
    find_toolchain: Callable[[], Toolchain | None],
    *,
    library: bool,
) -> Linked:
    names = Names(units)
    if not library:
        _require_entry(units, names)
    begins_at_main = not library and ENTRY not in names.exported
    toolchain = find_toolchain() if begins_at_main or names.missing else None
    if begins_at_main and toolchain is None:
        raise no_toolchain(f"{names.exported[MAIN]} begins at `main`, which needs a C compiler")
    imports = _imports(toolchain, names, library)
    undefined = [name for name in names.missing if name not in imports]
    if undefined and not library:
        raise _undefined(workshop, undefined, names, toolchain)

    named = {workshop.write(f"{unit.origin.name}.o", unit.data): unit for unit in units}
    inputs = list(named)
    if undefined:
        stand_ins = code_object(STAND_IN_SECTION, [(name, STAND_IN) for name in undefined], PAGE)
        inputs.append(workshop.write("externs.o", stand_ins))
    if toolchain and (imports or begins_at_main):
        command = [*toolchain.linker(), *_with_libc(workshop, toolchain.libc, inputs, names)]
        command += [f"--undefined={name}" for name in FOR_CALLERS if library]
    else:
        command = [
            *tools.find_linker(workshop.options.linker),
            "-e",
            ENTRY if ENTRY in names.exported else "0",
            *inputs,
        ]
    command += ["-m", tools.EMULATION, *OPTIONS, "-Map", "map", "-o", "program"]
    succeeded, messages = workshop.run(command, "linking")
    if not succeeded:
        for name, unit in named.items():
            messages = messages.replace(name, str(unit.origin))
        if SHORT_ADDRESS.search(messages):
            messages += "\nA label is an address, too large for 8 or 16 bits; its value is [label]."
        raise BuildError("\n".join(["linking failed:", *map(printable, messages.splitlines())]))
    link_map = (workshop.folder / "map").read_text("utf-8", "replace")
    return Linked((workshop.folder / "program").read_bytes(), link_map, named, sorted(imports))


def _imports(toolchain: Toolchain | None, names: Names, library: bool) -> set[str]:
    """The missing names that the C library has.

    A name that another of the user's files defines, but did not make global, is left missing: a
    forgotten `global strlen` must not quietly get the library's.
    """
    wanted = names.missing.keys() - names.private.keys()
    if toolchain is None or not wanted:
        return set()
    try:
        found = toolchain.defined_by_libc(wanted)
    except BuildError:
        if library:  # Its externs can still be replaced.
            return set()
        raise
    return found | wanted & START_FILES_DEFINE


def _with_libc(workshop: Workshop, libc: Libc, objects: list[str], names: Names) -> list[str]:
    """The linker's arguments. The library always starts first, since it cannot work otherwise."""
    start, entry = ElfFile(libc.start.read_bytes()), ENTRY
    main = None
    if ENTRY in names.exported:
        entry = LIBC_ENTRY
        main = code_object(".text", [(MAIN_STAND_IN, MAIN_TO_START)], jumps_to=ENTRY)
    elif MAIN not in names.exported:
        main = code_object(".text", [(MAIN_STAND_IN, EMPTY_MAIN)])
    if main:
        start.rename_symbols({ENTRY: entry, MAIN: MAIN_STAND_IN})
        objects = [*objects, workshop.write("main.o", main)]
    crt1 = workshop.write("crt1.o", start.to_bytes())
    return ["-e", entry, crt1, *libc.before, *objects, *libc.after]


def _require_entry(units: Sequence[Unit], names: Names) -> None:
    if ENTRY in names.exported or MAIN in names.exported:
        return
    for name in (ENTRY, MAIN):
        if name in names.private:
            origin = names.private[name]
            raise BuildError(f"{origin}: `{name}` is not global. {_make_global(name, origin)}.")
    files = ", ".join(dict.fromkeys(str(unit.origin) for unit in units)) or "the archive"
    message = (
        f"{files}: there is no `{ENTRY}` or `{MAIN}`, the global label where a program begins."
    )
    if other := next(filter(OTHER_ENTRY.fullmatch, [*names.exported, *names.private]), None):
        new_name = MAIN if MAIN in other.lower() else ENTRY
        message += f" To begin at `{other}`, rename it to `{new_name}`."
    raise BuildError(message)


def _make_global(name: str, origin: Path) -> str:
    if origin.suffix == ".c":
        return f"Remove `static` from `{name}`"
    return f"Add `{'.globl' if origin.suffix.lower() == '.s' else 'global'} {name}`"


def _undefined(
    workshop: Workshop, undefined: Sequence[str], names: Names, toolchain: Toolchain | None
) -> BuildError:
    lines, known = [], set(names.exported)
    with contextlib.suppress(BuildError):  # The compiler may have no C library.
        known |= toolchain.libc_names() if toolchain else set()
    for name in undefined:
        if name in names.private:
            origin = names.private[name]
            advice = f"{_make_global(name, origin)} in {origin}."
        elif name[0] == "_" and name[1:] in known:
            advice = f"On Linux it is `{name[1:]}`, with no underscore."
        elif close := difflib.get_close_matches(name, known, 1, cutoff=0.8):
            advice = f"Did you mean `{close[0]}`? If not, give the file that defines it too."
        else:
            advice = "Give the file that defines it too."
        place = _first_mention(workshop, name, names.missing[name])
        lines.append(printable(f"{place}: `{name}` is undefined. {advice}"))
    if toolchain is None and not set(undefined) <= names.private.keys():
        lines.append(str(no_toolchain("A routine of the C library needs a C compiler")))
    return BuildError("\n".join(lines))


def _first_mention(workshop: Workshop, name: str, origin: Path) -> str:
    """FILE:LINE where a name first stands outside a comment, or only the file."""
    pattern = rb"^(?:(?!//)[^;#\n])*(?<![\w.])%s(?![\w.])" % re.escape(name.encode())
    found = re.search(pattern, workshop.texts.get(origin, b""), re.MULTILINE)
    if found is None:
        return str(origin)
    line = found.string.count(b"\n", 0, found.start()) + 1
    return f"{origin}:{line}"
