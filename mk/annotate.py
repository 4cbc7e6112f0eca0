"""Copies a game, adding the facts that strict mode and the debugger use.

    python mk/annotate.py GAME MAP COPY OBJECT...

MAP is the linker's map. Beside each `x.o` lies `x.lst`, its listing. This needs no packages.
"""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from harness.binary.editing import ElfFile  # noqa: E402
from harness.binary.tables import STT_FILE  # noqa: E402
from harness.build.annotate import annotated  # noqa: E402
from harness.build.listing import read_listing  # noqa: E402
from harness.build.nasm_notes import notes_of  # noqa: E402
from harness.build.objects import Unit  # noqa: E402

INCLUDE_FOLDERS = ("asm/include", "asm", ".")  # as in NASMFLAGS


def locate(name: str) -> str:
    paths = (Path(folder, name) for folder in INCLUDE_FOLDERS)
    return next((path.as_posix() for path in paths if (ROOT / path).is_file()), "")


def unit(path: Path) -> Unit:
    data = path.read_bytes()
    source = next(symbol.name for symbol in ElfFile(data).symbols() if symbol.kind == STT_FILE)
    rows = read_listing(path.with_suffix(".lst").read_bytes(), source, locate)
    return Unit(Path(source), data, notes_of(data, rows))


def annotate(game: Path, link_map: Path, copy: Path, objects: Sequence[str]) -> None:
    units = {name: unit(Path(name)) for name in objects}
    copy.write_bytes(annotated(game.read_bytes(), link_map.read_text("utf-8"), units))
    shutil.copymode(game, copy)


if __name__ == "__main__":
    annotate(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
