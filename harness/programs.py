"""From what a user names (a bundled game, an executable, sources or objects) to a program.

Every run imports this module. It uses `os.path`, since importing pathlib takes 3 ms.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

from harness.binary import BUILT_FROM, INCLUDED_SUFFIXES
from harness.binary.elf import Image
from harness.build.options import NO_OPTIONS, BuildOptions
from harness.errors import LoadError, UsageError
from harness.linux.settings import DEFAULT_DISK, Settings

BUNDLED = ("baremetal", "voxel")
#: The folder that holds the bundled games.
GAMES = os.path.join(os.path.dirname(os.path.abspath(__file__)), "games")
#: The names under which each game may save in the current folder, temporary files included.
SAVED_FILES = {"baremetal": "*.level*", "voxel": "*.voxel*"}
GAME_OPTIONS_WITH_VALUES = ("--seed", "--colors", "--look")
DEFAULT_SIZE = (80, 24)  # the columns and rows of a headless terminal

Name = str | os.PathLike[str]
#: A file's inode, size and time of modification. If any changes, the file is read again.
Version = tuple[int, int, int]


def _absolute(name: Name) -> str:
    """Unlike `os.path.abspath` this keeps `..`, which after a link is not the folder before."""
    return os.fspath(name) if os.path.isabs(name) else os.path.join(os.getcwd(), name)


def _suffix(name: Name) -> str:
    return os.path.splitext(name)[1].lower()


def settings_for(
    image: Image,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    read: Sequence[Name],
    write: Sequence[Name],
    memory: int,
    *,
    cwd: Name | None = None,
    disk: int = DEFAULT_DISK,
) -> Settings:
    """Check a user's options for a run, and turn them into the process's settings.

    A bundled game may also write the files that its arguments name, and those in `SAVED_FILES`.
    """
    folders = [*read, *write] if cwd is None else [*read, *write, cwd]
    for folder in folders:
        if not os.path.isdir(folder):
            raise UsageError(f"cannot give access to {folder}: it is not a folder")
    program_folder, program_name = os.path.split(image.filename)
    is_game = program_folder == os.fspath(GAMES)
    return Settings(
        arguments,
        environment,
        readable=[_absolute(folder) for folder in read],
        writable=[_absolute(folder) for folder in write],
        own_files=_files_among(arguments) if is_game else [],
        memory=memory,
        own_pattern=SAVED_FILES.get(program_name) if is_game else None,
        cwd=None if cwd is None else os.path.realpath(cwd),
        disk=disk,
    )


def _files_among(game_arguments: Sequence[str]) -> list[str]:
    """The arguments that are neither an option nor an option's value."""
    return [
        argument
        for previous, argument in pairwise(["", *game_arguments])
        if argument and not argument.startswith("-") and previous not in GAME_OPTIONS_WITH_VALUES
    ]


def open_image(
    program: Name | Sequence[Name],
    options: BuildOptions = NO_OPTIONS,
    *,
    library: bool = False,
    readable: Sequence[Name] = (),
) -> Image:
    """Find or build a program. The string "voxel" is the bundled game, and "./voxel" is a file.

    A `library` needs no entry point, and may leave externs undefined. `readable` gives more folders
    and files from which sources may include, and from which shared libraries may be loaded.
    """
    names = [program] if isinstance(program, str | os.PathLike) else list(program)
    # A shell's `*` matches the headers too. The sources include those themselves.
    names = [name for name in names if _suffix(name) not in INCLUDED_SUFFIXES] or names
    path = _absolute(_find_or_build(names, options, library, readable))
    name = os.fspath(names[0])
    try:
        version = _version(path)
    except OSError as error:
        raise LoadError(f"cannot run {name}: {str(error.strerror).lower()}") from None
    image = _cached_image(path, name, version)
    if image.interpreter is None:
        return image

    current_folder = [] if options.confined else [os.curdir]
    folders = tuple(map(_absolute, (*current_folder, *options.readable, *readable)))
    sysroot = _absolute(options.sysroot) if options.sysroot else None
    image, library_versions = _cached_dynamic_image(path, name, version, sysroot, folders)
    if library_versions != _library_versions(image):  # A library has been rebuilt.
        _cached_dynamic_image.cache_clear()
        image, _ = _cached_dynamic_image(path, name, version, sysroot, folders)
    return image


def _find_or_build(
    names: Sequence[Name], options: BuildOptions, library: bool, readable: Sequence[Name]
) -> Name:
    """The path of the executable."""
    if not names:
        raise UsageError("no program was named")
    if len(names) == 1 and names[0] in BUNDLED:
        path = os.path.join(GAMES, names[0])
        if not os.path.exists(path):
            raise LoadError(f"{names[0]} has not been built: run `make` in the checkout")
        return path
    if all(_suffix(name) in BUILT_FROM for name in names):
        from pathlib import Path

        from harness.build.build import build

        options = options._replace(readable=(*options.readable, *map(Path, readable)))
        return build([Path(name) for name in names], options, library=library)
    if len(names) > 1:
        raise LoadError("give one executable, or source and object files; arguments go after --")
    return names[0]


def _version(path: str) -> Version:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns


def _library_versions(image: Image) -> list[Version] | None:
    """None if one of the libraries has gone."""
    try:
        return [_version(library.filename) for library in image.libraries]
    except OSError:
        return None


# Images are cached, so that symbols and lines are read once however often a program is started.
# The version is only a part of the cache's key.


@lru_cache(maxsize=32)
def _cached_image(path: str, name: str, _version: Version) -> Image:
    return Image(path, name)


@lru_cache(maxsize=8)
def _cached_dynamic_image(
    path: str, name: str, _version: Version, sysroot: str | None, readable: tuple[str, ...]
) -> tuple[Image, list[Version] | None]:
    from harness.binary.libraries import load_libraries

    image = Image(path, name)
    load_libraries(image, sysroot, readable)
    return image, _library_versions(image)
