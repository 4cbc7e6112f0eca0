"""Finds the shared libraries of a dynamically linked program, and gives each its address.

The program's dynamic loader still does the linking, but the kernel maps each library at the address
chosen here. So the libraries' symbols are known before the program starts, and in a replay.
"""

from __future__ import annotations

import os
import posixpath
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.binary.elf import Image
from harness.binary.loadable import (
    E_MACHINE,
    EI_CLASS,
    ELF_MAGIC,
    ELFCLASS64,
    EM_X86_64,
    HIGHEST_ADDRESS,
    PIE_BASE,
    LoadableFile,
)
from harness.binary.tables import whole_entries
from harness.binary.text import printable
from harness.errors import LoadError

SYSTEM_FOLDERS = (
    *("/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64"),
    *("/lib", "/usr/lib", "/usr/local/lib", "/usr/local/lib64"),
)
#: A stranger's program could name any file as a library, and so read it. Therefore a library must
#: lie under one of these, or under a folder that the program may read anyway.
SYSTEM_ROOTS = ("/lib", "/lib64", "/usr", "/nix/store")
ALIGNMENT = 2 << 20  # of a library's address; the largest that linkers ask for
MAX_LIBRARIES = 256
MAX_LINKS = 40

DT_NEEDED, DT_STRTAB, DT_RPATH, DT_RUNPATH = 1, 5, 15, 29
_DYNAMIC_ENTRY = struct.Struct("<qQ")  # a tag and a value

Name = str | os.PathLike[str]


def load_libraries(image: Image, sysroot: Name | None, readable: Sequence[Name] = ()) -> None:
    """Fill `image.libraries`, with the loader first. With no `sysroot` they are the host's."""
    assert image.interpreter is not None
    finder = _Finder(image, Path(sysroot) if sysroot else None, [Path(each) for each in readable])
    loader_name = posixpath.basename(image.interpreter)
    libraries = [finder.open(image.interpreter, needed_by=image, base=PIE_BASE)]
    known_names = {loader_name}
    if "musl" in loader_name:  # musl's loader is its C library too.
        known_names |= {"libc.so", "libc.musl-x86_64.so.1"}
    queue = [image]
    for file in queue:  # The queue grows, so this goes breadth first, as the loader does.
        for needed in _dynamic_strings(file, DT_NEEDED):
            if posixpath.basename(needed) in known_names:
                continue
            known_names.add(posixpath.basename(needed))
            _, previous_end = libraries[-1].extent
            base = (previous_end // ALIGNMENT + 1) * ALIGNMENT
            if len(libraries) == MAX_LIBRARIES or base > HIGHEST_ADDRESS:
                raise LoadError(f"cannot run {image.name}: it needs too many libraries")
            library = finder.open(needed, needed_by=file, base=base)
            libraries.append(library)
            queue.append(library)
    image.libraries = libraries


def _dynamic_strings(file: LoadableFile, *tags: int) -> list[str]:
    """The text of each entry of the dynamic section that has one of these tags."""
    entries = list(whole_entries(file.dynamic_section, _DYNAMIC_ENTRY))
    table_address = file.base + next((value for tag, value in entries if tag == DT_STRTAB), 0)
    for segment in file.segments:
        if segment.address <= table_address < segment.address + segment.file_size:
            table_offset = segment.offset + table_address - segment.address
            return [file.text_at(table_offset + value) for tag, value in entries if tag in tags]
    return []


class _Finder:
    """Looks for one program's libraries, much as its loader would."""

    def __init__(self, program: Image, sysroot: Path | None, readable: Sequence[Path]) -> None:
        self._program = program
        self._sysroot = sysroot.resolve() if sysroot else None
        roots = [sysroot] if sysroot else map(Path, SYSTEM_ROOTS)
        self._allowed = [path.resolve() for path in (*roots, *readable, program.path.parent)]

    def open(self, needed: str, *, needed_by: LoadableFile, base: int) -> Image:
        """Find a library. If `needed` is a path that leads nowhere, search for its file name."""
        name, forbidden = posixpath.basename(needed), None
        for path in (*self._candidates(needed, needed_by), *self._candidates(name, needed_by)):
            if not os.path.isfile(path):
                continue
            if not any(map(path.resolve().is_relative_to, self._allowed)):
                forbidden = forbidden or path.resolve()
            elif _is_for_x86_64(path):
                return Image(path.resolve(), name, library_base=base)
        if forbidden:
            advice = f"which it may not read; to allow it, add --read {forbidden.parent}"
        elif self._sysroot:
            advice = f"which is not in {self._sysroot}"
        else:
            advice = "which was not found; give --sysroot DIR, a folder with x86-64 Linux libraries"
        raise LoadError(printable(f"cannot run {self._program.name}: it needs {name}, {advice}"))

    def _candidates(self, name: str, needed_by: LoadableFile) -> Iterator[Path]:
        """The paths to try: the run paths, the system's folders, and the top of the sysroot."""
        if "/" in name:
            yield self._in_sysroot(name) if name.startswith("/") else Path(name)
            return
        for file in (needed_by, self._program):
            run_path = ":".join(_dynamic_strings(file, DT_RPATH, DT_RUNPATH))
            for folder in run_path.split(":"):
                folder = folder.replace("${ORIGIN}", "$ORIGIN")
                if folder.startswith("$ORIGIN"):
                    yield file.path.parent / folder.removeprefix("$ORIGIN").lstrip("/") / name
                elif folder:
                    yield from self._candidates(f"{folder}/{name}", needed_by)
        yield from (self._in_sysroot(f"{folder}/{name}") for folder in SYSTEM_FOLDERS)
        if self._sysroot:
            yield self._in_sysroot(f"/{name}")

    def _in_sysroot(self, name: str) -> Path:
        """An absolute name with the sysroot as its root. Absolute links are followed likewise."""
        name = "/" + name.lstrip("/")  # On Windows, `//server` would be a network share.
        if self._sysroot is None:
            return Path(name)
        path = self._sysroot / name[1:]
        for _ in range(MAX_LINKS):
            if not os.path.islink(path):
                break
            target = os.readlink(path)
            folder = self._sysroot if target.startswith("/") else path.parent
            path = folder / target.lstrip("/")
        return path


def _is_for_x86_64(path: Path) -> bool:
    """A loader skips a library of the right name that is 32-bit, or for another CPU."""
    try:
        with path.open("rb") as file:
            head = file.read(E_MACHINE.stop)
    except OSError:
        return False
    machine = int.from_bytes(head[E_MACHINE], "little")
    return head.startswith(ELF_MAGIC) and machine == EM_X86_64 and head[EI_CLASS] == ELFCLASS64
