"""A class's submissions, each copied to a folder of its own with the files that a test provides.

A submission is built and run in that copy, and can reach nothing outside it. The teacher's files
replace any of the same name, and links are not copied, so neither can be used to cheat.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeVar

from harness.errors import BuildError, Error, UsageError
from harness.testing.gradebook import GradedFile
from harness.testing.student_files import File, choose, files_under, lay_out, listing, read_uploads
from harness.testing.uploads import find_submissions, is_source

Name = str | os.PathLike[str]
Built = TypeVar("Built")


class _Copy(NamedTuple):
    """The working copy of one submission."""

    name: str
    folder: Path
    places: dict[str, File]  # the student's own files, by their paths in the folder
    provided: dict[str, Path]  # the teacher's, likewise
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
        #: `ignored` has the names of the files in `root` that are part of no submission.
        self._submissions, self.ignored = find_submissions(self.root)
        self.names = list(self._submissions)
        self._temporary = Path(tempfile.mkdtemp(prefix="harness-class-")).resolve()
        self._copies: dict[tuple[str, Path, tuple[str, ...]], _Copy] = {}
        self._failed_builds: dict[str, Error] = {}
        self._files: dict[str, tuple[list[File], list[str]]] = {}  # from `read_uploads`
        self._graded: dict[str, dict[GradedFile, None]] = {}  # in order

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
                copy = self._copies[key] = self._make_copy(name, folder, teacher, provides)
            except OSError as error:
                raise BuildError(f"cannot copy {error.filename}: {error.strerror}") from None
        return copy.folder

    def _make_copy(self, name: str, folder: Path, teacher: Path, provides: Sequence[Name]) -> _Copy:
        if name not in self._files:
            scratch = Path(tempfile.mkdtemp(dir=self._temporary))
            self._files[name] = read_uploads(self._submissions[name].uploads, scratch)
        files, archive_errors = self._files[name]
        provided = dict(each for given in provides for each in _provided(teacher, given))
        # A student's version of a provided file is replaced in any folder, since an include is
        # looked for beside the source first.
        teachers = {file: _teachers_version(file, provided) for file in files}
        sources = [file for file in files if is_source(file.name) and not teachers[file]]
        if archive_errors and not sources:
            raise BuildError("\n".join(archive_errors))
        places = lay_out(files, sources)
        for place, file in places.items():
            _copy(teachers[file] or file.path, folder / place)
        for place, path in provided.items():
            _copy(path, folder / place)
        own = {place: file for place, file in places.items() if not teachers[file]}
        return _Copy(name, folder, own, provided, _contents(folder))

    def locate(self, names: Sequence[Name]) -> tuple[list[Name], Path | None]:
        """Find a program's files, even if the student has named or placed them otherwise.

        Returns their paths, and the copy that they are in, or None if they are not from a
        submission.
        """
        paths = [Path(os.path.abspath(name)) for name in names]
        inside = [path for path in paths if path.is_relative_to(self._temporary)]
        if not inside:
            return list(names), None
        home = self._temporary / inside[0].relative_to(self._temporary).parts[0]
        copy = next((each for each in self._copies.values() if each.folder == home), None)
        if copy is None or not all(path.is_relative_to(home) for path in paths):
            raise UsageError(
                "a submission can be built only with files in its own folder: name the others in "
                "the marker's provides=, and find them in that folder too"
            )
        places = [path.relative_to(home).as_posix() for path in paths]
        wanted = [place for place in places if not _is_teachers(copy, place)]
        any_name = self._submissions[copy.name].is_loose_source and len(wanted) == 1
        found = {place: self._find(copy, place, any_name) for place in wanted}
        return [home / found.get(place, place) for place in places], home

    def _find(self, copy: _Copy, wanted: str, any_name: bool) -> str:
        """The path in the copy of the file that is graded as `wanted`."""
        choice = choose(copy.places, wanted, any_name)
        if choice is None:
            files, _ = self._files[copy.name]
            raise BuildError(
                f"{wanted} is missing; the submission has {listing(files) or 'no files'}"
            )
        graded_as = wanted if choice.is_renamed else ""
        graded = GradedFile(choice.file.name, graded_as, tuple(choice.rivals))
        self._graded.setdefault(copy.name, {})[graded] = None
        places = [place for place, file in copy.places.items() if file == choice.file]
        return wanted if wanted in places else min(places, key=len)

    def notes(self, name: str) -> list[str]:
        """What the teacher should know of a submission's uploads."""
        _, archive_errors = self._files.get(name, ([], []))
        return [*self._submissions[name].notes, *archive_errors]

    def graded_files(self, name: str) -> list[GradedFile]:
        """The files of a submission that the tests have asked for so far."""
        return list(self._graded.get(name, ()))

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
        return re.sub(re.escape(str(self._temporary)) + r"[/\\]\w+[/\\]?", "", text)


def _provided(teacher: Path, name: Name) -> Iterator[tuple[str, Path]]:
    """One of the teacher's files, or a folder and all in it, each after its path in a copy."""
    source = Path(os.path.abspath(teacher / name))
    if not source.exists():
        raise UsageError(f"the test provides {name}, and there is no such file in {teacher}")
    base = teacher if source.is_relative_to(teacher) else source.parent
    yield source.relative_to(base).as_posix(), source
    for parent, folders, files in os.walk(source, followlinks=True):
        for path in (Path(parent, each) for each in [*folders, *files]):
            yield path.relative_to(base).as_posix(), path


def _teachers_version(file: File, provided: dict[str, Path]) -> Path | None:
    """The provided file whose path the student's file ends with, if there is one."""
    parts = file.name.split("/")
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    paths = (provided[ending] for ending in endings if ending in provided)
    return next((path for path in paths if path.is_file()), None)


def _is_teachers(copy: _Copy, place: str) -> bool:
    """Whether the file at a path in a copy is provided, or has been written by the test."""
    if place in copy.provided:
        return True
    path = copy.folder / place
    copied = (name.casefold() for name, _, _ in copy.contents)
    return path.is_file() and str(path).casefold() not in copied


def _copy(source: Path, target: Path) -> None:
    """Copy a file, or a folder without its contents."""
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
