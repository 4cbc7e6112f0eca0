"""What each student has handed in, read from a folder as a course site exports it."""

from __future__ import annotations

import os
import re
import shutil
import stat
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness.errors import BuildError

MAX_FILES, MAX_BYTES, MAX_DEPTH = 2000, 64 << 20, 32  # of one submission

_SOURCE_SUFFIXES = (".asm", ".nasm", ".s", ".c", ".o")
#: The names of the files in an export that has no folder for each student.
_LOOSE_FILE_NAMES = [
    # Blackboard: assignment_user_attempt_date_file
    re.compile(r"(?P<student>.+)_attempt_\d{4}(-\d\d){5}_(?P<file>.+)"),
    # Canvas: name_user_upload_file, with two numbers. It has LATE after the name of a late one.
    re.compile(r"(?P<student>[^_]+(_LATE|_late)?_\d{3,})_\d{3,}_(?P<file>.+)"),
]


class Upload(NamedTuple):
    """A file or a folder that a student has handed in."""

    path: Path
    name: str  # its path inside the submission; empty for a folder that is the whole submission


def find_uploads(root: Path) -> dict[str, list[Upload]]:
    """The uploads of each student. Any other file in `root` is the teacher's."""
    uploads: dict[str, list[Upload]] = {}
    for entry in _entries(root):
        path = Path(entry.path)
        if entry.is_dir():
            uploads.setdefault(entry.name, []).append(Upload(path, ""))
        elif match := _match_loose_file(entry.name):
            uploads.setdefault(match["student"], []).append(Upload(path, match["file"]))
        elif _is_zip(path):
            uploads.setdefault(path.stem, []).append(Upload(path, entry.name))
    return uploads


def is_students(path: Path) -> bool:
    """Whether an entry of the class's folder, which may be a Python file, is a student's."""
    return path.is_dir() or _match_loose_file(path.name) is not None


def copy_uploads(uploads: list[Upload], folder: Path) -> None:
    """Copy one student's files into an empty folder, and unpack them if they are zipped."""
    sources: dict[str, Path] = {}  # by the name in the copy
    size = 0
    for upload in uploads:
        for name, path, status in _files_of(upload):
            sources[name] = path
            size += status.st_size
            _check_limits(len(sources), size)
    if any(_is_source(name) for name in sources):
        archives = []  # Beside sources, an archive is a backup or data.
    else:
        archives = [path for path in sources.values() if _is_zip(path)]
    for name, path in sources.items():
        if path not in archives:
            copy_file(path, folder / name)
    for archive in archives:
        _unpack(archive, folder)
    _drop_notepad_suffixes(folder)
    _copy_only_folder_to_top(folder)


def files_under(folder: Path, depth: int = 0) -> Iterator[tuple[Path, os.stat_result]]:
    """The ordinary files under a folder: no links, pipes or devices."""
    if depth > MAX_DEPTH:
        raise BuildError(f"the submission has folders more than {MAX_DEPTH} deep")
    for entry in _entries(folder):
        status = entry.stat(follow_symlinks=False)
        if stat.S_ISREG(status.st_mode):
            yield Path(entry.path), status
        elif stat.S_ISDIR(status.st_mode) and not getattr(status, "st_reparse_tag", 0):
            yield from files_under(Path(entry.path), depth + 1)


def copy_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _is_clutter(name: str) -> bool:
    """Whether this is a name that version control, Python or macOS leaves in folders."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__")


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _is_source(name: str) -> bool:
    return name.lower().removesuffix(".txt").endswith(_SOURCE_SUFFIXES)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted((e for e in entries if not _is_clutter(e.name)), key=lambda e: e.name)


def _match_loose_file(name: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(name) for pattern in _LOOSE_FILE_NAMES)), None)


def _files_of(upload: Upload) -> Iterator[tuple[str, Path, os.stat_result]]:
    """Each ordinary file of an upload, after its name in the copy."""
    if not upload.name:
        for path, status in files_under(upload.path):
            yield path.relative_to(upload.path).as_posix(), path, status
    elif stat.S_ISREG((status := upload.path.lstat()).st_mode) and not _is_clutter(upload.name):
        yield upload.name, upload.path, status


def _check_limits(count: int, size: int) -> None:
    if count > MAX_FILES or size > MAX_BYTES:
        limits = f"{MAX_FILES:,} files or {MAX_BYTES >> 20} MiB"
        raise BuildError(f"the submission has more than {limits}")


def _unpack(path: Path, folder: Path) -> None:
    """`zipfile` keeps each member inside the folder and its stated size, and makes no link."""
    sizes = [status.st_size for _, status in files_under(folder)]
    try:
        with zipfile.ZipFile(path) as archive:
            members = []
            for member in archive.infolist():
                member.filename = member.filename.replace("\\", "/")  # as PowerShell writes it
                parts = member.filename.split("/")
                if not member.is_dir() and not any(_is_clutter(p) for p in parts if p != "."):
                    members.append(member)
            sizes += [member.file_size for member in members]
            _check_limits(len(sizes), sum(sizes))
            archive.extractall(folder, members)
    except BuildError:
        raise
    except Exception as error:  # Each compression method has errors of its own.
        raise BuildError(f"cannot unpack {path.name}: {error}") from None


def _drop_notepad_suffixes(folder: Path) -> None:
    """Notepad saves `sum.asm` as `sum.asm.txt`, and Windows hides the second suffix."""
    for path, _ in list(files_under(folder)):
        is_renamed = path.suffix.lower() == ".txt" and _is_source(path.name)
        if is_renamed and not path.with_suffix("").exists():
            path.rename(path.with_suffix(""))


def _copy_only_folder_to_top(folder: Path) -> None:
    """An archive often has everything in one folder. Offer its files at the top as well."""
    files = [path for path, _ in files_under(folder)]
    if not files:
        return
    common = Path(os.path.commonpath([path.parent for path in files]))
    for path in files:
        target = folder / path.relative_to(common)
        if not target.exists():
            copy_file(path, target)
