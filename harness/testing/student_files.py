"""The files of one submission: what they are, where each goes in a copy, and which is graded."""

from __future__ import annotations

import filecmp
import os
import posixpath
import re
import stat
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.binary import ASSEMBLY_SUFFIXES
from harness.errors import BuildError
from harness.testing.archives import Quota, check_depth, is_archive, is_clutter, read_archive
from harness.testing.uploads import Upload, entries, is_source

MAX_ARCHIVES = 16  # of one submission, with those inside other archives
SHOWN_FILES = 8
#: What a browser or a course site adds to the name of a second copy: `sum (1).asm`, `sum-1.asm`.
_COPY_NUMBER = re.compile(r"( ?\(\d+\)|-\d+)+$")


class File(NamedTuple):
    """One file that a student has handed in."""

    name: str  # as in `lab/sum.asm`, or `hw.zip/lab/sum.asm` inside an archive
    path: Path  # where it can be read
    archives: tuple[str, ...] = ()  # the names of those that it is in, the outermost first


class Choice(NamedTuple):
    """The file that is graded for a name that a test gives."""

    file: File
    rivals: list[str]  # the names of files that may be other versions of it
    is_renamed: bool  # Its name differs enough from the test's to be worth a note.


def files_under(folder: Path, depth: int = 0) -> Iterator[tuple[Path, os.stat_result]]:
    """The ordinary files under a folder: no links, pipes or devices."""
    check_depth(depth)
    for entry in entries(folder):
        status = entry.stat(follow_symlinks=False)
        if stat.S_ISREG(status.st_mode):
            yield Path(entry.path), status
        elif stat.S_ISDIR(status.st_mode) and not getattr(status, "st_reparse_tag", 0):
            yield from files_under(Path(entry.path), depth + 1)


def read_uploads(uploads: Sequence[Upload], scratch: Path) -> tuple[list[File], list[str]]:
    """A submission's files, and the error for each archive that cannot be unpacked.

    An archive gives way to the files in it, which are kept in `scratch`.
    """
    quota = Quota()
    waiting = []
    for upload in uploads:
        for file, size in _files_of(upload):
            quota.add_file(size)
            waiting.append(file)
    files, errors = [], []
    archive_count = 0
    while waiting:
        file = waiting.pop(0)
        if not is_archive(file.name):
            files.append(file)
            continue
        archive_count += 1
        try:
            if archive_count > MAX_ARCHIVES:
                raise BuildError(f"only {MAX_ARCHIVES} archives of a submission are unpacked")
            members = read_archive(file.path, file.name, quota)
        except BuildError as error:
            files.append(file)
            errors.append(str(error))
            continue
        for number, (name, data) in enumerate(members.items()):
            path = scratch / f"{archive_count}-{number}"
            path.write_bytes(data)
            waiting.append(File(f"{file.name}/{name}", path, (*file.archives, file.name)))
    return files, list(dict.fromkeys(errors))


def _files_of(upload: Upload) -> Iterator[tuple[File, int]]:
    """Each ordinary file of an upload, and its size."""
    if not upload.name:
        for path, status in files_under(upload.path):
            yield File(path.relative_to(upload.path).as_posix(), path), status.st_size
    elif stat.S_ISREG((status := upload.path.lstat()).st_mode) and not is_clutter(upload.name):
        yield File(upload.name, upload.path), status.st_size


def lay_out(files: Sequence[File], sources: Collection[File]) -> dict[str, File]:
    """The file for each path in a copy. `sources` are the student's own, and not the teacher's.

    If the work is in one archive, or all in one folder, it is put at the top. Any other archive
    becomes a folder of the same name.
    """
    least_packed = min((len(file.archives) for file in sources), default=0)
    holders = {file.archives for file in sources if len(file.archives) == least_packed}
    holder = holders.pop() if len(holders) == 1 else ()
    prefix = f"{holder[-1]}/" if holder else ""
    work = {file.name.removeprefix(prefix): file for file in files if file.archives == holder}
    places = {file.name: file for file in files if file.archives != holder} | work
    # The folder itself stays too, for a test that names it.
    top = posixpath.commonpath([posixpath.dirname(place) for place in work] or [""])
    if top:
        for place, file in work.items():
            places.setdefault(place.removeprefix(f"{top}/"), file)
    for place, file in list(places.items()):
        if (new_place := _without_txt(place)) not in places:
            places[new_place] = file
            del places[place]
    return places


def choose(places: dict[str, File], wanted: str, any_name: bool) -> Choice | None:
    """The file that comes closest to the path `wanted`, or None if none is close enough.

    With `any_name`, a source in the right language will do.
    """
    target = PurePosixPath(wanted)
    stem = target.stem.casefold()
    ranks: dict[File, tuple[int, ...]] = {}  # The lowest is the best.
    alike: dict[File, None] = {}  # Their names hold the wanted one, as `sum_v2.asm` does.
    for place, file in places.items():
        path = PurePosixPath(_without_txt(place))
        if _language(path) != _language(target):
            continue
        if re.search(rf"(?<![a-z]){re.escape(stem)}", path.stem.casefold()):
            alike[file] = None
        if any_name or stem in (path.stem.casefold(), _COPY_NUMBER.sub("", path.stem).casefold()):
            rank = (
                len(file.archives),
                path.suffix.casefold() != target.suffix.casefold(),
                path.stem.casefold() != stem,
                str(path.parent).casefold() != str(target.parent).casefold(),
                place != str(path),  # It has kept its .txt, as another file has the plain name.
                place != wanted,
            )
            ranks[file] = min(rank, ranks.get(file, rank))
    if not ranks:
        return None
    best = min(ranks, key=ranks.__getitem__)
    rivals = [file for file in alike if not filecmp.cmp(file.path, best.path, shallow=False)]
    if tied := [file for file in rivals if ranks.get(file) == ranks[best]]:
        raise BuildError(f"more than one file could be {wanted}: {listing([best, *tied])}")
    chosen = PurePosixPath(_without_txt(best.name).casefold())
    # `part1/main.asm` may have been taken for `part2/main.asm`.
    is_elsewhere = target.parent.name.casefold() not in ("", chosen.parent.name)
    is_renamed = any_name or is_elsewhere or chosen.suffix != target.suffix.casefold()
    return Choice(best, [file.name for file in rivals], is_renamed)


def listing(files: Sequence[File]) -> str:
    """The names of some files for a message, with the sources first."""
    names = sorted((file.name for file in files), key=lambda name: not is_source(name))
    return ", ".join(names[:SHOWN_FILES]) + (", ..." if len(names) > SHOWN_FILES else "")


def _without_txt(name: str) -> str:
    """Notepad saves `sum.asm` as `sum.asm.txt`, and Windows hides the second suffix."""
    return name[: -len(".txt")] if is_source(name) and name.lower().endswith(".txt") else name


def _language(path: PurePosixPath) -> str:
    """All assembly counts as one language, since a build detects a file's syntax."""
    suffix = path.suffix.casefold()
    return ".asm" if suffix in ASSEMBLY_SUFFIXES else suffix
