"""From what a user names to an image: a bundled game, an executable, sources or objects."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from harness.binary import BUILT_FROM
from harness.binary.elf import Image
from harness.build.options import NO_OPTIONS, BuildOptions
from harness.errors import LoadError, UsageError
from harness.linux.settings import Settings

BUNDLED = ("baremetal", "voxel")
GAMES = Path(__file__).absolute().parent / "games"
DEFAULT_SIZE = (80, 24)  # of a terminal in memory

Name = str | os.PathLike[str]


def settings_for(
    image: Image,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    read: Sequence[Name],
    write: Sequence[Name],
    memory: int,
) -> Settings:
    """The bundled games are trusted with the files that they are given."""
    readable, writable = [*map(Path, read)], [*map(Path, write)]
    for folder in readable + writable:
        if not os.path.isdir(folder):
            raise UsageError(f"cannot give access to {folder}: it is not a folder")
    named = [Path(argument) for argument in arguments if argument[:1] not in "-"]
    own_files = named if image.path.parent == GAMES else []
    return Settings(arguments, environment, readable, writable, own_files, memory)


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
    return _image(path.absolute(), name, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=32)
def _image(path: Path, name: str, _version: tuple[int, ...]) -> Image:
    """Cached, so that symbols and lines are read once however often a program is started."""
    return Image(path, name)
