"""Builds the games into the wheel. It follows mk/games.mk, and needs no make."""

import contextlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from harness.build import listing, tools  # noqa: E402
from harness.build.prebuilt import annotate  # noqa: E402
from harness.errors import BuildError  # noqa: E402

T = TypeVar("T")
#: The words of each variable in mk/games.mk.
SETTINGS = {
    name: words.split()
    for name, words in re.findall(r"^(\w+) = (.*)", (ROOT / "mk/games.mk").read_text(), re.M)
}


class GamesHook(BuildHookInterface):  # type: ignore[type-arg]
    """Hatchling calls this for a wheel, and for an editable install."""

    def dependencies(self) -> list[str]:
        """Where the system has no linker and none can be fetched, the build uses zig's."""
        try:
            find_linker()
        except BuildError:
            return ["ziglang>=0.17"]
        return []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        games = SETTINGS["GAMES"]
        if version == "editable":  # It runs from the checkout, where make may have built the games.
            folder = ROOT / "harness/games"
            games = [game for game in games if not (folder / game).exists()]
        else:
            self._scratch = tempfile.TemporaryDirectory()  # lasts as long as the hook
            folder = Path(self._scratch.name)
            # The sources go beside the games, for the lines that traces and crash reports show.
            for path in (ROOT / "asm", *(folder / game for game in games)):
                build_data["force_include"][str(path)] = f"harness/games/{path.name}"
        try:
            if games:
                build_games(games, folder)
        except BuildError as error:
            sys.exit(f"The games cannot be built: {error}")


def build_games(games: list[str], folder: Path) -> None:
    nasm = find_or_fetch(tools.find_assembler, "nasm", "nasm")
    linker = find_linker()
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:

        def assemble(source: str) -> str:
            output = str(Path(scratch, source.replace("/", "-") + ".o"))
            run(nasm, *SETTINGS["NASMFLAGS"], "-o", output, source)
            # A second run makes the listing, since its options change the debug information.
            listed = [listing.OPTIONS, "-l", output.removesuffix(".o") + ".lst"]
            run(nasm, *SETTINGS["NASMFLAGS"], *listed, "-o", f"{output}.listed", source)
            return output

        shared = list(pool.map(assemble, sources("LINUX") + sources("LIB")))
        for game in games:
            objects = [*pool.map(assemble, sources(game)), *shared]
            linked, link_map = Path(scratch, game), Path(scratch, f"{game}.map")
            run(*linker, *SETTINGS["LINKFLAGS"], "-Map", str(link_map), "-o", str(linked), *objects)
            include = [flag[2:] for flag in SETTINGS["NASMFLAGS"] if flag.startswith("-I")]
            with contextlib.chdir(ROOT):
                annotate(linked, link_map, folder / game, objects, include)


def sources(part: str) -> list[str]:
    """The files that mk/games.mk lists for a game, or for a part that the games share."""
    paths = (path for pattern in SETTINGS[f"{part}_SOURCES"] for path in ROOT.glob(pattern))
    return sorted(path.relative_to(ROOT).as_posix() for path in paths)


def find_linker() -> list[str]:
    return find_or_fetch(tools.find_linker, "binutils-x86-64-linux-gnu", "x86_64-linux-gnu-ld")


def find_or_fetch(find: Callable[[], T], package: str, program: str) -> T:
    """If `find` fails, try to unpack the distribution's package under build/, and find again."""
    try:
        return find()
    except BuildError:
        if sys.platform == "linux":
            subprocess.run(["/bin/sh", "mk/fetch", package, program], cwd=ROOT)
        return find()


def run(*command: str) -> None:
    succeeded, messages = tools.run(command, ROOT)
    if not succeeded:
        raise BuildError(messages)
