"""A class's submissions, each copied to a folder of its own with the files that a test provides.

A submission is built and run in that copy, and can reach nothing outside it. The teacher's files
replace any of the same name, and links are not copied, so neither can be used to cheat.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeVar

from harness.errors import BuildError, Error, UsageError
from harness.testing.uploads import copy_file, copy_uploads, files_under, find_uploads

SHOWN_FILES = 8
#: What a browser or a course site adds to the name of a second copy: `sum (1).asm`, `sum-1.asm`.
_COPY_NUMBER = re.compile(r"( ?\(\d+\)|-\d+)+$")

Name = str | os.PathLike[str]
Built = TypeVar("Built")


class _Copy(NamedTuple):
    """The working copy of one submission."""

    folder: Path
    contents: list[tuple[str, int, int]]  # `_contents` of the folder, when it was made


def _contents(folder: Path) -> list[tuple[str, int, int]]:
    """Each file's name, size and time of change: enough to notice that a test has altered one."""
    return [
        (str(path), status.st_size, max(status.st_ctime_ns, status.st_mtime_ns))
        for path, status in files_under(folder)
    ]


class Submissions:
    """The submissions in `root`, one for each student, and their temporary copies."""

    BUILD_SECONDS = 20
    #: The default limits of a submission. They are low, since explaining a crash takes several
    #: copies of the program's memory.
    LIMITS: ClassVar = {"memory": 128 << 20, "disk": 64 << 20}

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._uploads = find_uploads(self.root)
        self.names = list(self._uploads)
        self._temporary = Path(tempfile.mkdtemp(prefix="harness-class-")).resolve()
        self._copies: dict[tuple[str, Path, tuple[str, ...]], _Copy] = {}
        self._failed_builds: dict[str, Error] = {}

    def close(self) -> None:
        shutil.rmtree(self._temporary, ignore_errors=True)

    def folder(self, name: str, teacher: Path, provides: Sequence[Name]) -> Path:
        """The copy of one submission. If a test has changed it, it is made afresh.

        `teacher` is the test's own folder, and `provides` the files there that are added to the
        copy.
        """
        key = name, teacher, tuple(os.fspath(each) for each in provides)
        copy = self._copies.get(key)
        if copy is None or _contents(copy.folder) != copy.contents:
            folder = copy.folder if copy else Path(tempfile.mkdtemp(dir=self._temporary))
            shutil.rmtree(folder)
            folder.mkdir()
            try:
                copy_uploads(self._uploads[name], folder)
                for provided in provides:
                    _provide(teacher, provided, folder)
            except OSError as error:
                raise BuildError(f"cannot copy {error.filename}: {error.strerror}") from None
            copy = self._copies[key] = _Copy(folder, _contents(folder))
        return copy.folder

    def locate(self, names: Sequence[Name]) -> tuple[list[Name], Path | None]:
        """Find a program's files, even if the student has changed their letter case or folder.

        Returns their paths, and the copy that they are in, or None if they are not from a
        submission.
        """
        found: list[Name] = []
        home = None
        for name in names:
            path = Path(os.path.abspath(name))
            if not path.is_relative_to(self._temporary):
                found.append(name)
                continue
            home = self._temporary / path.relative_to(self._temporary).parts[0]
            found.append(path if path.is_file() else _find(home, path))
        if home and not all(Path(name).is_relative_to(home) for name in found):
            raise UsageError(
                "a submission can be built only with files in its own folder: name the others in "
                "the marker's provides=, and find them in that folder too"
            )
        return found, home

    def build_once(self, key: str, build: Callable[[], Built]) -> Built:
        """Call `build`, unless it has failed before: a build that times out would for each test."""
        if key not in self._failed_builds:
            try:
                return build()
            except Error as error:
                self._failed_builds[key] = error
        failure = self._failed_builds[key]
        raise type(failure)(str(failure))

    def without_paths(self, text: str) -> str:
        """The text with the temporary folder removed from each path in it."""
        return re.sub(re.escape(str(self._temporary)) + r"[/\\][^/\\\s]+[/\\]?", "", text)


def _provide(teacher: Path, name: Name, folder: Path) -> None:
    """Copy one of the teacher's files or folders into the copy of a submission."""
    source = Path(os.path.abspath(teacher / name))
    if not source.exists():
        raise UsageError(f"the test provides {name}, and there is no such file in {teacher}")
    inside = source.is_relative_to(teacher)
    target = folder / (source.relative_to(teacher) if inside else source.name)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
    else:
        copy_file(source, target)


def _find(home: Path, wanted: Path) -> Path:
    """The one file that comes closest: in another letter case, another folder, or numbered."""
    files = [path for path, _ in files_under(home)]
    name = wanted.name.casefold()
    same_name = [path for path in files if path.name.casefold() == name]
    numbered = [path for path in files if _without_copy_number(path).casefold() == name]
    candidates = same_name or numbered
    folder = str(wanted.parent).casefold()
    found = [path for path in candidates if str(path.parent).casefold() == folder] or candidates
    if len(found) == 1:
        return found[0]
    names = [path.relative_to(home).as_posix() for path in found or files]
    listing = ", ".join(names[:SHOWN_FILES])
    if len(names) > SHOWN_FILES:
        listing += ", ..."
    shown = wanted.relative_to(home).as_posix()
    if found:
        raise BuildError(f"more than one file could be {shown}: {listing}")
    raise BuildError(f"{shown} is missing; the folder has {listing or 'nothing'}")


def _without_copy_number(path: Path) -> str:
    return _COPY_NUMBER.sub("", path.stem) + path.suffix
