"""Who has handed in what, read from a folder as a course site exports it."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harness.testing.archives import ARCHIVE_SUFFIX, is_archive, is_clutter

_SOURCE_SUFFIX = re.compile(r"\.(asm|nasm|s|c|o)(\.txt)?$", re.IGNORECASE)
#: Blackboard's assignment_user_attempt_date_file. Its receipt has only .txt after the date.
_BLACKBOARD = re.compile(
    r"(?P<student>.+)_attempt_(?P<date>\d{4}(-\d\d){5})(_(?P<file>.+)|\.txt)", re.DOTALL
)
#: Canvas's name_user_upload_file, with two numbers. It has LATE after the name of a late one.
_CANVAS = re.compile(
    r"(?P<student>[^_]+(_LATE|_late)?_\d{3,})_(?P<upload>\d{3,})_(?P<file>.+)", re.DOTALL
)


class Upload(NamedTuple):
    """A file or a folder that a student has handed in."""

    path: Path
    name: str  # its path inside the submission; empty for a folder that is the whole submission


class Submission(NamedTuple):
    """What is graded as one row of the table."""

    uploads: list[Upload]
    notes: list[str]  # about the student's other uploads
    is_loose_source: bool = False  # one source file, whose name is the student's


def find_submissions(root: Path) -> tuple[dict[str, Submission], list[str]]:
    """The submissions in `root` by name, and the names of the files that belong to none."""
    folders: list[tuple[str, Submission]] = []
    blackboard: dict[str, list[re.Match[str]]] = {}
    canvas: dict[str, list[re.Match[str]]] = {}
    files: list[tuple[str, Submission]] = []
    ignored = []
    for entry in entries(root):
        name, path = entry.name, Path(entry.path)
        if entry.is_dir():
            folders.append((name, Submission([Upload(path, "")], [])))
        elif match := _BLACKBOARD.fullmatch(name):
            blackboard.setdefault(match["student"], []).append(match)
        elif match := _CANVAS.fullmatch(name):
            canvas.setdefault(match["student"], []).append(match)
        elif suffix := ARCHIVE_SUFFIX.search(name) or _SOURCE_SUFFIX.search(name):
            submission = Submission([Upload(path, name)], [], is_loose_source=is_source(name))
            files.append((name[: suffix.start()], submission))
        else:
            ignored.append(name)
    exports = [(student, _last_attempt(root, found)) for student, found in blackboard.items()]
    exports += [(student, _last_uploads(root, found)) for student, found in canvas.items()]
    return _by_distinct_name([*folders, *exports], files), ignored


def is_students(path: Path) -> bool:
    """Whether an entry of the class's folder, which may be a Python file, is a student's."""
    return path.is_dir() or any(form.fullmatch(path.name) for form in (_BLACKBOARD, _CANVAS))


def is_source(name: str) -> bool:
    """Notepad saves `sum.asm` as `sum.asm.txt`, so that counts too."""
    return _SOURCE_SUFFIX.search(name) is not None


def entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as found:
        return sorted((e for e in found if not is_clutter(e.name)), key=lambda e: e.name)


def _last_attempt(root: Path, files: list[re.Match[str]]) -> Submission:
    """The last of a student's Blackboard attempts that has code. A later one may be a report."""
    dates = sorted({file["date"] for file in files})
    files = [file for file in files if file["file"]]
    with_code = [f["date"] for f in files if is_source(f["file"]) or is_archive(f["file"])]
    last = max(with_code or dates)
    uploads = [Upload(root / file.string, file["file"]) for file in files if file["date"] == last]
    others = ", ".join(date for date in dates if date != last)
    return Submission(uploads, [f"graded the attempt of {last}, not {others}"] if others else [])


def _last_uploads(root: Path, files: list[re.Match[str]]) -> Submission:
    """A student's Canvas files. Of several with one name, the last has the highest number."""
    files = sorted(files, key=lambda file: int(file["upload"]))
    last = {file["file"]: file.string for file in files}
    notes = [
        f"graded {last[file['file']]}, not {file.string}"
        for file in files
        if file.string != last[file["file"]]
    ]
    return Submission([Upload(root / whole, name) for name, whole in last.items()], notes)


def _by_distinct_name(
    others: list[tuple[str, Submission]], files: list[tuple[str, Submission]]
) -> dict[str, Submission]:
    """Each submission gets a row, even if it shares its student: `ann/` and `ann.zip` get two."""
    counts = Counter(student.casefold() for student, _ in [*others, *files])
    proposed = [(student, student, submission) for student, submission in others]
    for student, submission in files:
        is_shared = counts[student.casefold()] > 1
        proposed.append((student, submission.uploads[0].name if is_shared else student, submission))
    named: dict[str, Submission] = {}
    rows: dict[str, list[str]] = {}  # by student
    for student, name, submission in proposed:
        while name in named:
            name += "+"
        named[name] = submission
        rows.setdefault(student.casefold(), []).append(name)
    for names in rows.values():
        for name in names:
            named[name].notes.extend(f"see also the row {each}" for each in names if each != name)
    return dict(sorted(named.items()))
