"""From what a user names to an image: a bundled game, an executable, sources or objects."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from harness.binary import BUILT_FROM, INCLUDED_SUFFIXES
from harness.binary.elf import Image
from harness.build.options import NO_OPTIONS, BuildOptions
from harness.errors import LoadError, UsageError
from harness.linux.settings import DEFAULT_DISK, Settings

BUNDLED = ("baremetal", "voxel")
#: The names under which each game may save in the current folder, with their temporary files.
SAVED_FILES = {"baremetal": "*.level*", "voxel": "*.voxel*"}
GAME_OPTIONS_WITH_VALUES = ("--seed", "--colors", "--look")
GAMES = Path(__file__).absolute().parent / "games"
DEFAULT_SIZE = (80, 24)  # of a terminal in memory

Name = str | os.PathLike[str]
Version = tuple[int, int, int]  # of a file: its inode, size and time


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
    """A bundled game is trusted with the files that it is given, and with those of its own kind."""
    for folder in (*read, *write, *([] if cwd is None else [cwd])):
        if not os.path.isdir(folder):
            raise UsageError(f"cannot give access to {folder}: it is not a folder")
    is_game = image.path.parent == GAMES
    named = [
        Path(argument)
        for before, argument in pairwise(["", *arguments])
        if argument[:1] not in "-" and before not in GAME_OPTIONS_WITH_VALUES
    ]
    return Settings(
        arguments,
        environment,
        readable=[Path(folder).absolute() for folder in read],
        writable=[Path(folder).absolute() for folder in write],
        own_files=named if is_game else [],
        memory=memory,
        own_pattern=SAVED_FILES.get(image.path.name) if is_game else None,
        cwd=None if cwd is None else Path(cwd).resolve(),
        disk=disk,
    )


def open_image(
    program: Name | Sequence[Name],
    options: BuildOptions = NO_OPTIONS,
    *,
    library: bool = False,
    readable: Sequence[Name] = (),
) -> Image:
    """A bare string that names a bundled game is that game; `./voxel` is a file.

    A `library` needs no entry point, and may leave externs undefined. Sources may also include
    from the folders and files that are `readable`.
    """
    names = [program] if isinstance(program, str | os.PathLike) else list(program)
    # A shell's `*` names the headers too. The sources include those themselves.
    names = [name for name in names if Path(name).suffix.lower() not in INCLUDED_SUFFIXES] or names
    paths = [Path(name) for name in names]
    if len(names) == 1 and names[0] in BUNDLED:
        path = GAMES / paths[0]
        if not path.exists():
            raise LoadError(f"{names[0]} has not been built: run `make` in the checkout")
    elif paths and all(path.suffix.lower() in BUILT_FROM for path in paths):
        from harness.build.build import build

        options = options._replace(readable=(*options.readable, *map(Path, readable)))
        path = build(paths, options, library=library)
    elif len(paths) == 1:
        path = paths[0]
    elif not paths:
        raise UsageError("no program was named")
    else:
        raise LoadError("give one executable, or source and object files; arguments go after --")
    name = os.fspath(names[0])
    try:
        status = path.stat()
    except OSError as error:
        raise LoadError(f"cannot run {name}: {str(error.strerror).lower()}") from None
    version = (status.st_ino, status.st_size, status.st_mtime_ns)
    image = _static_image(path.absolute(), name, version)
    if image.interpreter is None:
        return image
    current = [] if options.confined else [Path()]
    folders = tuple(Path(each).absolute() for each in (*current, *options.readable, *readable))
    sysroot = options.sysroot and options.sysroot.absolute()
    for _ in range(2):
        image, versions = _dynamic_image(path.absolute(), name, version, sysroot, folders)
        if versions == [_version(library.path) for library in image.libraries]:
            break
        _dynamic_image.cache_clear()  # A library has been rebuilt.
    return image


def _version(path: Path) -> Version | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


@lru_cache(maxsize=32)
def _static_image(path: Path, name: str, _version: Version) -> Image:
    """Cached, so that symbols and lines are read once however often a program is started."""
    return Image(path, name)


@lru_cache(maxsize=8)
def _dynamic_image(
    path: Path, name: str, _: Version, sysroot: Path | None, readable: tuple[Path, ...]
) -> tuple[Image, list[Version | None]]:
    from harness.binary.libraries import load_libraries

    image = Image(path, name)
    load_libraries(image, sysroot, readable)
    return image, [_version(library.path) for library in image.libraries]
