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
from harness.binary.loadable import PAGE
from harness.binary.text import printable
from harness.build import tools
from harness.build.objects import ObjectFile
from harness.build.synthetic import Code, code_object
from harness.build.toolchain import Libc, Toolchain, no_toolchain
from harness.build.workspace import Workspace
from harness.errors import BuildError

ENTRY, MAIN = "_start", "main"
#: The C library's own `_start` is renamed to this where the user has one too.
LIBC_ENTRY = "__libc_entry"
# Routines that the link adds, as `code_object` takes them.
STAND_IN = [b"\x0f\x0b".ljust(PAGE, b"\xcc")]  # ud2, on a page of its own
EMPTY_MAIN = [bytes.fromhex("31c0 c3")]  # xor eax, eax; ret
#: A `main` that gives the user's `_start` the stack and the zeroed registers that Linux would.
MAIN_TO_START: Code = [
    bytes.fromhex("488d66f8"),  # lea rsp, [rsi - 8], where argc lies
    bytes.fromhex("31c0 31c9 31d2 31db 31ed 31f6 31ff"),  # xor eax, eax, and so on to edi
    bytes.fromhex("4531c0 4531c9 4531d2 4531db 4531e4 4531ed 4531f6 4531ff"),  # r8d to r15d
    *(b"\xe9", ENTRY),  # jmp _start
]

LINKER_DEFINES = re.compile(
    r"_?_?etext|_?edata|_?end|__bss_start|__e(hdr|xecutable)_start|_GLOBAL_OFFSET_TABLE_"
    r"|__(start|stop)_\w+|__((preinit|init|fini)_array|rela_iplt)_(start|end)"
)
#: The C library's start files define these.
START_FILES_DEFINE = frozenset({"__dso_handle"})
#: What the harness itself calls or reads, around a test's call of a routine.
FOR_CALLERS = ("fflush", "clearerr", "__fpurge", "stdin")
#: In a linker's message, this means that an address did not fit 8 or 16 bits.
SHORT_ADDRESS = re.compile(r"\bR_X86_64_(8|16)\b")
#: What the entry point is called on other systems, and in some textbooks.
OTHER_ENTRY = re.compile(r"_*(start|c?main)", re.IGNORECASE)
# x86_64-elf-ld would make .rodata executable without `separate-code`.
OPTIONS = ("-static", "--discard-none", "-z", "noexecstack", "-z", "separate-code")


class Linked(NamedTuple):
    program: bytes
    link_map: str
    objects: dict[str, ObjectFile]  # by the name that each has in the map
    imports: list[str]  # the names taken from the C library


class Names:
    """The global, private and missing names in the user's files, each with the first such file."""

    def __init__(self, objects: Sequence[ObjectFile]) -> None:
        backwards = objects[::-1]
        self.exported = {name: obj.origin for obj in backwards for name in obj.exported}
        self.private = {name: obj.origin for obj in backwards for name in obj.private}
        self.missing: dict[str, Path] = {}
        for obj in objects:
            for name in obj.wanted:
                if name not in self.exported and not LINKER_DEFINES.fullmatch(name):
                    self.missing.setdefault(name, obj.origin)
        for name in (ENTRY, MAIN):
            definers = [obj.origin for obj in objects if name in obj.exported]
            if len(definers) > 1:
                raise BuildError(f"both {definers[0]} and {definers[1]} define `{name}`")


def link(
    workspace: Workspace,
    objects: Sequence[ObjectFile],
    find_toolchain: Callable[[], Toolchain | None],
    *,
    library: bool,
) -> Linked:
    """`find_toolchain` takes time, and is called only if the C library may be needed."""
    names = Names(objects)
    if not library:
        _require_entry(objects, names)
        _refuse_unreachable_main(objects, names)
    begins_at_main = not library and ENTRY not in names.exported
    toolchain = find_toolchain() if begins_at_main or names.missing else None
    if begins_at_main and toolchain is None:
        raise no_toolchain(f"{names.exported[MAIN]} begins at `main`, so it needs the C library")
    imports = _imports(toolchain, names, library)
    undefined = [name for name in names.missing if name not in imports]
    if undefined and not library:
        raise _undefined_error(workspace, undefined, names, toolchain)

    by_name = {workspace.write(f"{obj.origin.name}.o", obj.data): obj for obj in objects}
    inputs = list(by_name)
    if undefined:
        stand_ins = code_object(
            dict.fromkeys(undefined, STAND_IN), STAND_IN_SECTION, alignment=PAGE
        )
        inputs.append(workspace.write("externs.o", stand_ins))
    if toolchain and (imports or begins_at_main):
        command = [*toolchain.linker(), *_with_libc(workspace, toolchain.libc, inputs, names)]
        if library:
            command += [f"--undefined={name}" for name in FOR_CALLERS]
    else:
        entry = ENTRY if ENTRY in names.exported else "0"  # A library may have none.
        command = [*tools.find_linker(workspace.options.linker), "-e", entry, *inputs]
    command += ["-m", tools.EMULATION, *OPTIONS, "-Map", "map", "-o", "program"]
    succeeded, messages = workspace.run(command, "linking")
    if not succeeded:
        for name, obj in by_name.items():
            messages = messages.replace(name, str(obj.origin))
        if SHORT_ADDRESS.search(messages):
            messages += "\nA label is an address, too large for 8 or 16 bits; its value is [label]."
        raise BuildError("\n".join(["linking failed:", *map(printable, messages.splitlines())]))
    link_map = (workspace.folder / "map").read_text("utf-8", "replace")
    return Linked((workspace.folder / "program").read_bytes(), link_map, by_name, sorted(imports))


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
    return found | (wanted & START_FILES_DEFINE)


def _with_libc(workspace: Workspace, libc: Libc, objects: list[str], names: Names) -> list[str]:
    """The linker's arguments for a program with the C library.

    The library's own `_start` always runs first, since nothing in it works otherwise. If the user
    has a `_start` too, or has no `main`, the library calls a stand-in in place of `main`.
    """
    start, entry = ElfFile(libc.start.read_bytes()), ENTRY
    main = None
    if ENTRY in names.exported:
        entry = LIBC_ENTRY
        main = code_object({MAIN_STAND_IN: MAIN_TO_START})
    elif MAIN not in names.exported:
        main = code_object({MAIN_STAND_IN: EMPTY_MAIN})
    if main:
        start.rename_symbols({ENTRY: entry, MAIN: MAIN_STAND_IN})
        objects = [*objects, workspace.write("main.o", main)]
    crt1 = workspace.write("crt1.o", start.to_bytes())
    additions = []
    for symbol, wrapper in libc.wrappers.items():
        name = workspace.write("wrapper.o", code_object({f"__wrap_{symbol}": wrapper}))
        # As if in an archive, so that it is linked only if the symbol is used.
        additions += [f"--wrap={symbol}", "--start-lib", name, "--end-lib"]
    return ["-e", entry, crt1, *libc.before, *objects, *additions, *libc.after]


def _require_entry(objects: Sequence[ObjectFile], names: Names) -> None:
    if ENTRY in names.exported or MAIN in names.exported:
        return
    for name in (ENTRY, MAIN):
        if name in names.private:
            origin = names.private[name]
            raise BuildError(f"{origin}: `{name}` is not global. {_how_to_export(name, origin)}.")
    files = ", ".join(dict.fromkeys(str(obj.origin) for obj in objects)) or "the archive"
    message = (
        f"{files}: there is no `{ENTRY}` or `{MAIN}`, the global label where a program begins."
    )
    if other := next(filter(OTHER_ENTRY.fullmatch, [*names.exported, *names.private]), None):
        new_name = MAIN if MAIN in other.lower() else ENTRY
        message += f" To begin at `{other}`, rename it to `{new_name}`."
    raise BuildError(message)


def _refuse_unreachable_main(objects: Sequence[ObjectFile], names: Names) -> None:
    """A `_start` left in one file would silently keep a C driver from running."""
    if ENTRY not in names.exported or MAIN not in names.exported:
        return
    driver = next(obj for obj in objects if MAIN in obj.exported)
    used = {ENTRY, *(name for obj in objects for name in obj.wanted)}
    if driver.origin.suffix == ".c" and used.isdisjoint(driver.exported):
        raise BuildError(
            f"{names.exported[ENTRY]} defines `{ENTRY}`, so `{MAIN}` in {driver.origin} would "
            f"never run. Remove `{ENTRY}`, or call `{MAIN}` from it."
        )


def _how_to_export(name: str, origin: Path) -> str:
    if origin.suffix == ".c":
        return f"Remove `static` from `{name}`"
    return f"Add `{'.globl' if origin.suffix.lower() == '.s' else 'global'} {name}`"


def _undefined_error(
    workspace: Workspace, undefined: Sequence[str], names: Names, toolchain: Toolchain | None
) -> BuildError:
    lines, known = [], set(names.exported)
    with contextlib.suppress(BuildError):  # The compiler may have no C library.
        known |= toolchain.libc_names() if toolchain else set()
    for name in undefined:
        if name in names.private:
            origin = names.private[name]
            advice = f"{_how_to_export(name, origin)} in {origin}."
        elif name.startswith("_") and name[1:] in known:
            advice = f"On Linux it is `{name[1:]}`, with no underscore."
        elif close := difflib.get_close_matches(name, known, 1, cutoff=0.8):
            advice = f"Did you mean `{close[0]}`? If not, give the file that defines it too."
        else:
            advice = "Give the file that defines it too."
        place = _first_mention(workspace, name, names.missing[name])
        lines.append(printable(f"{place}: `{name}` is undefined. {advice}"))
    if toolchain is None and not set(undefined) <= names.private.keys():
        lines.append(str(no_toolchain("If it is a routine such as printf, it needs the C library")))
    return BuildError("\n".join(lines))


def _first_mention(workspace: Workspace, name: str, origin: Path) -> str:
    """FILE:LINE where a name first stands outside a comment, or only FILE."""
    pattern = rb"^(?:(?!//)[^;#\n])*(?<![\w.])%s(?![\w.])" % re.escape(name.encode())
    found = re.search(pattern, workspace.texts.get(origin, b""), re.MULTILINE)
    if found is None:
        return str(origin)
    line = found.string.count(b"\n", 0, found.start()) + 1
    return f"{origin}:{line}"
