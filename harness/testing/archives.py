"""Reads zip and tar archives from students, within the limits of one submission.

Nothing is extracted by name: the caller gets each ordinary file's bytes, and a harmless name.
"""

from __future__ import annotations

import importlib
import io
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from harness.errors import BuildError

MAX_FILES, MAX_BYTES, MAX_DEPTH = 2000, 64 << 20, 32  # of one submission
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar(\.(gz|bz2|xz))?|tgz|tbz2?|txz)$", re.IGNORECASE)

_MAX_TAR_BYTES = MAX_BYTES + MAX_FILES * 4096  # with room for the headers and the padding
#: The module that decompresses a tar, by its first bytes. A browser may have done that already.
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_NOT_IN_NAMES = re.compile(r'[\0:<>|"?*]')  # On Windows, `C:` would lead out of the folder.


class Quota:
    """Counts the files of one submission against its limits."""

    def __init__(self) -> None:
        self._files = self._bytes = 0

    def add_file(self, size: int) -> None:
        self._files += 1
        self._bytes += size
        if self._files > MAX_FILES or self._bytes > MAX_BYTES:
            raise _too_large()


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None]


def is_archive(name: str) -> bool:
    return ARCHIVE_SUFFIX.search(name) is not None


def is_clutter(name: str) -> bool:
    """Whether this is a name that version control, Python or macOS leaves in folders, or `..`."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__")


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise BuildError(f"the submission has folders more than {MAX_DEPTH} deep")


def read_archive(path: Path, name: str, quota: Quota) -> dict[str, bytes]:
    """The contents of each file in an archive, by its path there. `name` is the archive's."""
    files = {}
    try:
        for member in _zip_members(path) if name.lower().endswith(".zip") else _tar_members(path):
            # PowerShell writes backslashes.
            parts = [part for part in re.split(r"[/\\]", member.name) if part not in ("", ".")]
            if parts and not any(map(is_clutter, parts)):
                check_depth(len(parts) - 1)
                quota.add_file(member.size)
                with member.open() or io.BytesIO() as file:
                    files[_NOT_IN_NAMES.sub("_", "/".join(parts))] = file.read(member.size)
    except Exception as error:  # Each compression method has errors of its own.
        raise BuildError(f"cannot unpack {name}: {error}") from None
    return files


def _zip_members(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.filename.endswith(("/", "\\")):
                yield _Member(member.filename, member.file_size, partial(archive.open, member))


def _tar_members(path: Path) -> Iterator[_Member]:
    """The tar is decompressed first, since `tarfile` would read a header of any size."""
    data = path.read_bytes()
    for magic, module in _COMPRESSIONS.items():
        if data.startswith(magic):
            with importlib.import_module(module).open(path) as file:
                data = file.read(_MAX_TAR_BYTES + 1)
            break
    if len(data) > _MAX_TAR_BYTES:
        raise _too_large()
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            if member.isfile() and member.size >= 0:
                yield _Member(member.name, member.size, partial(archive.extractfile, member))


def _too_large() -> BuildError:
    return BuildError(f"the submission has more than {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB")
