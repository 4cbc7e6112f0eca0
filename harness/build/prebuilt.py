"""Adds the build's facts to a program that was built by make, such as the bundled games.

    python -m harness.build.prebuilt PROGRAM MAP COPY OBJECT... [-I DIR]...

MAP is the linker's map. Beside each `x.o` lies `x.lst`, from `nasm -Lefm -l x.lst`. This needs
only Python's standard library, since make runs it before any package is installed.
"""

from __future__ import annotations

import argparse
import functools
import shutil
from collections.abc import Sequence
from pathlib import Path

from harness.binary.editing import ElfFile
from harness.binary.tables import STT_FILE
from harness.build.annotate import annotated
from harness.build.listing import read_listing
from harness.build.nasm_notes import notes_of
from harness.build.objects import ObjectFile


def annotate(
    program: Path, link_map: Path, copy: Path, objects: Sequence[str], include: Sequence[str]
) -> None:
    """Write a copy of the program that has its facts.

    The sources keep the names that NASM had for them, which are relative to the current folder.
    """

    @functools.cache
    def locate(name: str) -> str:
        paths = (Path(folder, name) for folder in (".", *include))
        return next((path.as_posix() for path in paths if path.is_file()), "")

    by_name = {}
    for name in objects:
        data = Path(name).read_bytes()
        source = next(symbol.name for symbol in ElfFile(data).symbols() if symbol.kind == STT_FILE)
        rows = read_listing(Path(name).with_suffix(".lst").read_bytes(), source, locate)
        by_name[name] = ObjectFile(Path(source), data, notes_of(data, rows))
    copy.write_bytes(annotated(program.read_bytes(), link_map.read_text("utf-8"), by_name))
    shutil.copymode(program, copy)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for argument in ("program", "link_map", "copy"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("objects", nargs="+")
    parser.add_argument("-I", dest="include", action="append", default=[])
    annotate(**vars(parser.parse_args()))
