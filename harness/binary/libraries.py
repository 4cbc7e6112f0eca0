"""Finds the shared libraries of a dynamically linked program, and gives each its address.

The guest's own loader then does the linking, and the kernel sees to it that each library lands at
that address. So its symbols are known before the program starts, and in a replay.
"""

from __future__ import annotations

import os
import posixpath
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.binary.elf import HIGHEST_ADDRESS, PIE_BASE, Image, printable
from harness.errors import LoadError

SYSTEM_FOLDERS = (
    *("/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu", "/lib64", "/usr/lib64"),
    *("/lib", "/usr/lib", "/usr/local/lib", "/usr/local/lib64"),
)
#: A program names its own libraries, so it may name only those under these, or under the folders
#: that it could read anyway.
SYSTEM_ROOTS = ("/lib", "/lib64", "/usr", "/nix/store")
ALIGNMENT = 2 << 20  # the largest that linkers ask for
MOST_LIBRARIES, MOST_LINKS = 256, 40

DT_NEEDED, DT_STRTAB, DT_RPATH, DT_RUNPATH = 1, 5, 15, 29
_ENTRY = struct.Struct("<qQ")


def load_libraries(image: Image, sysroot: Path | None, readable: Sequence[Path] = ()) -> None:
    """Fill `image.libraries`, with the loader first. With no `sysroot` they are the host's."""
    assert image.interpreter is not None
    finder = _Finder(image, sysroot, readable)
    loader_name = posixpath.basename(image.interpreter)
    libraries = [finder.open([image.interpreter, loader_name], image, PIE_BASE)]
    known = {loader_name}
    if "musl" in loader_name:  # Its loader is its C library too.
        known |= {"libc.so", "libc.musl-x86_64.so.1"}
    users = [image]
    for user in users:  # The list grows, in the order in which the loader goes through it.
        for needed in _strings(user, DT_NEEDED):
            name = posixpath.basename(needed)
            if name not in known:
                known.add(name)
                base = libraries[-1].extent[1] + ALIGNMENT & -ALIGNMENT
                if len(libraries) == MOST_LIBRARIES or base > HIGHEST_ADDRESS:
                    raise LoadError(f"cannot run {image.name}: it needs too many libraries")
                libraries.append(finder.open([needed, name], user, base))
                users.append(libraries[-1])
    image.libraries = libraries


def _strings(image: Image, *tags: int) -> list[str]:
    """The text of each entry of the dynamic section that has one of these tags."""
    data = image.dynamic_section
    entries = list(_ENTRY.iter_unpack(data[: len(data) - len(data) % _ENTRY.size]))
    table = image.base + dict(entries).get(DT_STRTAB, 0)
    for segment in image.segments:
        if 0 <= table - segment.address < segment.file_size:
            start = segment.offset + table - segment.address
            return [image.text_at(start + value) for tag, value in entries if tag in tags]
    return []


class _Finder:
    def __init__(self, program: Image, sysroot: Path | None, readable: Sequence[Path]) -> None:
        self._program = program
        self._sysroot = sysroot and sysroot.resolve()
        roots = [sysroot] if sysroot else map(Path, SYSTEM_ROOTS)
        self._allowed = [path.resolve() for path in (*roots, *readable, program.path.parent)]

    def open(self, names: Sequence[str], user: Image, base: int) -> Image:
        """The first file that goes by one of these names, for the program or library `user`."""
        name, refused = names[-1], None
        for path in (path for each in names for path in self._candidates(each, user)):
            if not os.path.isfile(path):
                continue
            if not any(map(path.resolve().is_relative_to, self._allowed)):
                refused = refused or path.resolve()
            elif _is_for_x86_64(path):
                return Image(path.resolve(), name, library_base=base)
        if refused:
            advice = f"which it may not read; to allow it, add --read {refused.parent}"
        elif self._sysroot:
            advice = f"which is not in {self._sysroot}"
        else:
            advice = "which was not found; give --sysroot DIR, a folder with x86-64 Linux libraries"
        raise LoadError(printable(f"cannot run {self._program.name}: it needs {name}, {advice}"))

    def _candidates(self, name: str, user: Image) -> Iterator[Path]:
        if "/" in name:
            yield self._rooted(name) if name.startswith("/") else Path(name)
            return
        for image in (user, self._program):
            for folder in ":".join(_strings(image, DT_RPATH, DT_RUNPATH)).split(":"):
                folder = folder.replace("${ORIGIN}", "$ORIGIN")
                if folder.startswith("$ORIGIN"):
                    yield image.path.parent / folder.removeprefix("$ORIGIN").lstrip("/") / name
                elif folder:
                    yield from self._candidates(f"{folder}/{name}", user)
        yield from (self._rooted(f"{folder}/{name}") for folder in SYSTEM_FOLDERS)
        if self._sysroot:
            yield self._rooted(f"/{name}")

    def _rooted(self, name: str) -> Path:
        """An absolute name, as seen from the sysroot. So is a link there to an absolute name."""
        name = "/" + name.lstrip("/")  # On Windows, `//server` would be a network share.
        if self._sysroot is None:
            return Path(name)
        path = self._sysroot / name[1:]
        for _ in range(MOST_LINKS):
            if not os.path.islink(path):
                break
            target = os.readlink(path)
            path = self._sysroot / target.lstrip("/") if target[0] == "/" else path.parent / target
        return path


def _is_for_x86_64(path: Path) -> bool:
    """A loader passes over the 32-bit and foreign libraries that share a name."""
    try:
        with path.open("rb") as file:
            head = file.read(20)
    except OSError:
        return False
    return head.startswith(b"\x7fELF\x02") and head[18:] == b"\x3e\0"
