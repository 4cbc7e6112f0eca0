"""Turns a user's source and object files into a static executable."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.binary import SOURCE_SUFFIXES
from harness.build import cache, tools
from harness.errors import BuildError

# The modules whose text decides what comes out, and so belongs in the cache's key.
RULES = (
    "__init__.py",
    "build.py",
    "assemble.py",
    "advice.py",
    "../binary/lines.py",
    "link.py",
    "cache.py",
)


def build(paths: Sequence[Path], *, library: bool = False, readable: Sequence[Path] = ()) -> Path:
    """Assemble and link, or find the result in the cache. NASM's warnings go to stderr.

    A `library` needs no `_start`, and each extern that it leaves undefined becomes a routine of
    16 bytes in the section `.harness.extern`, beginning with `ud2`. Sources may include
    what is under their own folders, the current one, and those that are `readable`.
    """
    if not paths:
        raise BuildError("there is no file to build")
    for path in paths:
        if not os.path.isfile(path):
            raise BuildError(f"{path}: {'not a file' if os.path.exists(path) else 'no such file'}")
    files = list(dict.fromkeys(Path(path).resolve() for path in paths))
    rules = [cache.digest((Path(__file__).parent / name).read_bytes()) for name in RULES]
    readable = [path.resolve() for path in (Path(), *readable, *(file.parent for file in files))]
    facts = (files, library, readable, os.environ.get("NASMENV"), tools.fingerprint(), rules)
    request = cache.digest(ascii(facts).encode())
    built = cache.look_up(request) or _build_afresh(request, files, library, readable)
    if built.warnings:
        print(built.warnings, file=sys.stderr)
    return built.program


def _build_afresh(
    request: str, files: Sequence[Path], library: bool, readable: Sequence[Path]
) -> cache.Built:
    import tempfile

    from harness.build.assemble import Workshop
    from harness.build.link import Unit, link

    with tempfile.TemporaryDirectory(prefix="harness-") as folder:
        workshop = Workshop(Path(folder), readable)
        units = [
            Unit(workshop.assemble(file), file)
            if file.suffix.lower() in SOURCE_SUFFIXES
            else Unit(workshop.copy_binary(file), file)
            for file in files
        ]
        image = link(workshop, units, library=library)
    inputs = workshop.inputs if workshop.inputs_are_known else None
    return cache.store(request, inputs, files[0].stem, image, "\n".join(workshop.warnings))
