"""The user's cache of built programs, which any number of processes may share.

Each build has a key, which is a digest of its file names, options and tools. The *manifest*
`KEY.json` lists the files that the build read, with their digests, and names the program that came
out. A program lies in a folder named after its own digest, and never changes.
"""

import atexit
import contextlib
import functools
import hashlib
import json
import os
import sys
import time
from pathlib import Path
from typing import NamedTuple

APPLICATION = "baremetal-harness"
PROGRAMS = "harness-programs"
MAX_ENTRIES = 512  # Each program takes two: its folder and its manifest.
MAX_BYTES = 256 << 20
IN_USE_SECONDS = 60  # An entry that was used this recently stays, as a process may be opening it.

# The digest of each file that a build read, or None where it looked for one and found none.
Inputs = dict[str, str | None]


class Built(NamedTuple):
    program: Path
    warnings: str


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def look_up(key: str) -> Built | None:
    """The result of an earlier build with this key, if every file that it read is unchanged."""
    programs = _cache_folder(PROGRAMS)
    manifest = programs / f"{key}.json"
    try:
        inputs, name, warnings = json.loads(manifest.read_bytes())
        program = programs / name
        if any(_digest_of(path) != known for path, known in inputs.items()):
            return None
        if _digest_of(str(program)) != program.parent.name:
            return None
        os.utime(manifest)  # These times tell `_trim` what was used last.
        os.utime(program.parent)
    except (OSError, ValueError):
        return None
    return Built(program, warnings)


def store(key: str, inputs: Inputs | None, name: str, image: bytes, warnings: str) -> Built:
    """Keep a program. If its `inputs` are not known, `look_up` will never find it."""
    try:
        programs = _cache_folder(PROGRAMS)
        program = programs / digest(image) / name
        write_whole(program, image, 0o777)
        if inputs is not None:
            manifest = [inputs, str(program.relative_to(programs)), warnings]
            write_whole(programs / f"{key}.json", json.dumps(manifest).encode(), 0o666)
        _trim(programs)
    except OSError:  # a home folder that is read-only or full
        program = _temporary_home() / digest(image) / name
        write_whole(program, image, 0o777)
    return Built(program, warnings)


def home(name: str) -> Path:
    """A folder of the cache. If that is empty and read-only, a temporary one stands in for it."""
    with contextlib.suppress(OSError):
        _cache_folder(name).mkdir(parents=True, exist_ok=True)
    usable = os.access(_cache_folder(name), os.W_OK) or any(_cache_folder(name).glob("*"))
    return _cache_folder(name) if usable else _temporary_home()


def _cache_folder(name: str) -> Path:
    chosen = os.environ.get("HARNESS_CACHE")
    return Path(chosen or _default_location()).absolute() / name


def _default_location() -> str:
    """The system's usual place. platformdirs knows it too, but adds 6 ms to every cached start."""
    if sys.platform == "win32":
        local = os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local")
        return os.path.join(local, APPLICATION, "Cache")
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(usual), APPLICATION)


@functools.cache
def _temporary_home() -> Path:
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="harness-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _digest_of(path: str) -> str | None:
    return digest(Path(path).read_bytes()) if os.path.isfile(path) else None


def write_whole(path: Path, data: bytes, mode: int) -> None:
    """Write a file atomically: another process sees all of it or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    os.utime(path.parent)
    partial = path.with_name(f".{os.urandom(8).hex()}")
    try:
        partial.touch(mode)
        partial.write_bytes(data)
        try:
            partial.replace(path)
        except PermissionError:  # On Windows, another process may have an equal file open there.
            if not path.is_file():
                raise
    finally:
        partial.unlink(missing_ok=True)


def _trim(folder: Path) -> None:
    """Remove the entries that were used longest ago, until the rest fit the limits."""
    import shutil  # slow to import, and a cached program does not need it

    entries = []
    for entry in folder.iterdir():
        with contextlib.suppress(OSError):  # Another process may be trimming too.
            files = entry.iterdir() if entry.is_dir() else [entry]
            size = sum(file.stat().st_size for file in files)
            entries.append((entry.stat().st_mtime, size, entry))
    total = 0
    for count, (last_used, size, entry) in enumerate(sorted(entries, reverse=True), 1):
        total += size
        is_over_limit = count > MAX_ENTRIES or total > MAX_BYTES
        if is_over_limit and time.time() - last_used > IN_USE_SECONDS:
            with contextlib.suppress(OSError):
                if entry.is_dir():
                    shutil.rmtree(entry)
                else:
                    entry.unlink()
