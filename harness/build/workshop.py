"""The scratch folder of one build, and the rules on what its sources may read.

Files are copied in under plain names, since the tools refuse a byte-order mark and on Windows
cannot open every name. What is read here is also what the cache must watch.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from harness.binary.lines import plain_text
from harness.binary.text import printable
from harness.build import cache
from harness.build.confine import can_confine, confined, installation
from harness.build.limits import Result, Tools
from harness.build.options import BuildOptions
from harness.errors import BuildError

MOST_INPUT_BYTES = 512 << 20
#: All that the tools see of the environment, which NASM's `%!NAME` can put into a program.
ENVIRONMENT = ("PATH", "NASMENV", "LD_LIBRARY_PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT")


class Workshop:
    def __init__(self, folder: Path, options: BuildOptions, tools: Tools) -> None:
        """`options.readable` lists all that may be read, with no links in the paths."""
        self.folder = folder
        self.options = options
        #: Where includes are looked for, after the folder of the file that names them.
        self.searched = list(
            dict.fromkeys(path if path.is_dir() else path.parent for path in options.readable)
        )
        self.inputs: cache.Inputs = {}
        self.inputs_are_known = not os.environ.get("NASMENV")
        self.warnings: list[str] = []
        self.texts: dict[Path, bytes] = {}
        self.environment = {name: os.environ[name] for name in ENVIRONMENT if name in os.environ}
        self._tools = tools
        self._names = 0
        self._binaries: dict[Path, str] = {}

    def new_name(self, like: str) -> str:
        """An unused name in the folder, which every tool can open."""
        self._names += 1
        return f"{self._names - 1}-{re.sub(r'[^A-Za-z0-9_.]', '_', like)[-64:]}"

    def write(self, like: str, data: bytes) -> str:
        """Put a new file in the folder, and return its name."""
        name = self.new_name(like)
        (self.folder / name).write_bytes(data)
        return name

    def copy_binary(self, path: Path) -> str:
        if path not in self._binaries:
            self._binaries[path] = self.write(path.name, self.read(path))
        return self._binaries[path]

    def read(self, path: Path) -> bytes:
        try:
            if path.stat().st_size > MOST_INPUT_BYTES:
                raise BuildError(f"{path} is larger than {MOST_INPUT_BYTES >> 20} MiB")
            data = path.read_bytes()
        except OSError as error:
            raise BuildError(f"{path}: {error.strerror}") from None
        self.inputs[str(path)] = cache.digest(data)
        return data

    def read_text(self, path: Path) -> bytes:
        if path not in self.texts:
            self.texts[path] = plain_text(self.read(path))
        if b"\0" in self.texts[path]:
            raise BuildError(f"{path} is a binary file, not source code")
        return self.texts[path]

    def find(self, source: Path, name: str, beside: Iterable[Path]) -> Path | None:
        """The file that `source` means by a name, looked for first in the folders `beside`.

        A file that may not be read is refused, unless one that may is found further on.
        """
        forbidden = None
        for folder in dict.fromkeys([*beside, *self.searched]):
            path = folder / name
            if not os.path.isfile(path):
                self.inputs[str(path)] = None
            elif self.may_read(path):
                self.read(path)  # by this name too, which may be a link that changes
                return path.resolve()
            else:
                forbidden = forbidden or path
        if forbidden:
            raise self.refusal(source, forbidden, name)
        return None

    def may_read(self, path: Path) -> bool:
        return any(map(path.resolve().is_relative_to, self.options.readable))

    def refusal(self, source: Path, path: Path, name: str | None = None) -> BuildError:
        message = f"{source} may not read {name or path}"
        if not self.options.confined:
            message += f"; to allow it, add --read {path.resolve().parent}"
        return BuildError(printable(message))

    def is_own(self, name: str) -> bool:
        """Whether this is the name of a binary file's copy in the folder."""
        return name in self._binaries.values()

    def is_guarded(self, source: Path) -> bool:
        """Whether no read can go wrong: the system confines the tools, or all may be read."""
        return can_confine() or self.may_read(Path(source.anchor))

    def refuse_unless_guarded(self, source: Path, reason: str) -> None:
        """For a source of which we cannot tell what it will read."""
        if not self.is_guarded(source):
            advice = (
                "" if self.options.confined else f" If you trust it, add --read {source.anchor}"
            )
            message = f"{source} {reason}, and this system cannot confine the assembler.{advice}"
            raise BuildError(printable(message))
        self.inputs_are_known = False

    def run(self, command: Sequence[str], what: str) -> Result:
        return self._tools.run(command, self.environment, what)

    def run_confined(self, command: Sequence[str], what: str) -> Result:
        """Run a tool that the system, where it can, keeps from reading what a source may not."""
        readable = [self.folder, *self.options.readable, *installation(command[0])]
        return self._tools.run(command, self.environment, what, launch=partial(confined, readable))

    def object_made(self, name: str) -> bytes:
        """An object file without the folder's random name, so that equal builds are equal."""
        scratch = os.fsencode(self.folder.name)
        return (self.folder / name).read_bytes().replace(scratch, b"_" * len(scratch))
