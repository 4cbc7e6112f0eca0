"""The user's cache of built programs, which any number of processes may share.

A *recipe* is a JSON file named after a request. It lists the files that the build read, and names
the program that came out. A program lies in a folder named after its content, and never changes.
"""

import atexit
import contextlib
import functools
import hashlib
import json
import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple

PROGRAMS = "harness-programs"
MOST_ENTRIES = 512
MOST_BYTES = 256 << 20
IN_USE_SECONDS = 60  # what was handed out this recently may be about to be opened

# The digest of each file that a build read, or None where it looked for one and found none.
Inputs = dict[str, str | None]


class Built(NamedTuple):
    program: Path
    warnings: str


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def look_up(request: str) -> Built | None:
    """What an earlier build made of this request, if all that it read is still the same."""
    programs = _place(PROGRAMS)
    recipe = programs / f"{request}.json"
    try:
        inputs, name, warnings = json.loads(recipe.read_bytes())
        program = programs / name
        if any(_digest_of(path) != known for path, known in inputs.items()):
            return None
        if _digest_of(str(program)) != program.parent.name:
            return None
        os.utime(recipe)
        os.utime(program.parent)
    except (OSError, ValueError):
        return None
    return Built(program, warnings)


def store(request: str, inputs: Inputs | None, name: str, image: bytes, warnings: str) -> Built:
    """Keep a program. With no `inputs` they are unknown, and it will never be looked up."""
    try:
        programs = _place(PROGRAMS)
        program = programs / digest(image) / name
        write_whole(program, image, 0o777)
        if inputs is not None:
            recipe = [inputs, str(program.relative_to(programs)), warnings]
            write_whole(programs / f"{request}.json", json.dumps(recipe).encode(), 0o666)
        _trim(programs)
    except OSError:  # a home folder that is read-only or full
        program = _temporary_home() / digest(image) / name
        write_whole(program, image, 0o777)
    return Built(program, warnings)


def home(name: str) -> Path:
    """A folder of the cache that can be written, even if only for the life of this process."""
    with contextlib.suppress(OSError):
        _place(name).mkdir(parents=True, exist_ok=True)
    usable = os.access(_place(name), os.W_OK) or any(_place(name).glob("*"))
    return _place(name) if usable else _temporary_home()


def _place(name: str) -> Path:
    chosen = os.environ.get("HARNESS_CACHE")
    if not chosen:
        from platformdirs import user_cache_dir

        chosen = user_cache_dir("baremetal-harness", appauthor=False)
    return Path(chosen).absolute() / name


@functools.cache
def _temporary_home() -> Path:
    import tempfile

    folder = tempfile.mkdtemp(prefix="harness-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _digest_of(path: str) -> str | None:
    return digest(Path(path).read_bytes()) if os.path.isfile(path) else None


def write_whole(path: Path, data: bytes, mode: int) -> None:
    """Make a file appear whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    os.utime(path.parent)
    partial = path.with_name(f".{os.urandom(8).hex()}")
    try:
        partial.touch(mode)
        partial.write_bytes(data)
        try:
            partial.replace(path)
        except PermissionError:  # on Windows, another process has its own copy open
            if not path.is_file():
                raise
    finally:
        partial.unlink(missing_ok=True)


def _trim(folder: Path) -> None:
    """Remove the entries that were used longest ago, until the rest fit the limits."""
    entries = []
    for entry in folder.iterdir():
        with contextlib.suppress(OSError):  # another process is trimming too
            files = entry.iterdir() if entry.is_dir() else [entry]
            size = sum(file.stat().st_size for file in files)
            entries.append((entry.stat().st_mtime, size, entry))
    total = 0
    for count, (used, size, entry) in enumerate(sorted(entries, reverse=True), 1):
        total += size
        if (count > MOST_ENTRIES or total > MOST_BYTES) and time.time() - used > IN_USE_SECONDS:
            with contextlib.suppress(OSError):
                (shutil.rmtree if entry.is_dir() else os.unlink)(entry)
