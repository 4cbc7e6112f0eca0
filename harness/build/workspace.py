"""The scratch folder of one build, and the rules on what its sources may read.

The tools get clean copies of the user's files, under plain names: they refuse a byte-order mark,
and on Windows they cannot open every name. Each file that is read here is recorded for the cache.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

from harness.binary.lines import plain_text
from harness.binary.text import printable
from harness.build import cache
from harness.build.confine import can_confine, confined, needed_to_start
from harness.build.limits import ToolRunner
from harness.build.options import BuildOptions
from harness.build.tools import Result
from harness.errors import BuildError

MAX_INPUT_BYTES = 512 << 20
MAX_NAME_LENGTH = 64
#: The tools see only these variables, since NASM's `%!NAME` can put any into a program.
ENVIRONMENT = ("PATH", "NASMENV", "LD_LIBRARY_PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT")


class Workspace:
    """What the steps of one build share."""

    def __init__(self, folder: Path, options: BuildOptions, tools: ToolRunner) -> None:
        """`options.readable` lists all that may be read, with no links in the paths."""
        self.folder = folder
        self.options = options
        #: Where includes are looked for, after the folder of the file that names them.
        self.include_folders = list(
            dict.fromkeys(path if path.is_dir() else path.parent for path in options.readable)
        )
        self.inputs: cache.Inputs = {}
        self.inputs_are_known = not os.environ.get("NASMENV")
        self.warnings: list[str] = []
        self.texts: dict[Path, bytes] = {}  # of the sources that have been read
        self.environment = {name: os.environ[name] for name in ENVIRONMENT if name in os.environ}
        self._tools = tools
        self._numbers = itertools.count()
        self._binaries: dict[Path, str] = {}

    def new_name(self, like: str) -> str:
        """An unused name in the folder, which resembles `like` and which every tool can open."""
        plain_name = re.sub(r"[^A-Za-z0-9_.]", "_", like)[-MAX_NAME_LENGTH:]
        return f"{next(self._numbers)}-{plain_name}"

    def write(self, like: str, data: bytes) -> str:
        """Put a new file in the folder, and return its name."""
        name = self.new_name(like)
        (self.folder / name).write_bytes(data)
        return name

    def copy_binary(self, path: Path) -> str:
        """Copy a file for `incbin` into the folder, and return the copy's name."""
        if path not in self._binaries:
            self._binaries[path] = self.write(path.name, self.read(path))
        return self._binaries[path]

    def read(self, path: Path) -> bytes:
        try:
            if path.stat().st_size > MAX_INPUT_BYTES:
                raise BuildError(f"{path} is larger than {MAX_INPUT_BYTES >> 20} MiB")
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
        for folder in dict.fromkeys([*beside, *self.include_folders]):
            path = folder / name
            if not os.path.isfile(path):
                self.inputs[str(path)] = None  # If it appears, the program must be built again.
            elif self.may_read(path):
                self.read(path)  # The cache must watch this name too, as it may be a link.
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

    def is_binary_copy(self, name: str) -> bool:
        """Whether this is a name that `copy_binary` has given."""
        return name in self._binaries.values()

    @cached_property
    def may_hide_reads(self) -> bool:
        """Whether to accept a source whose macros could read a file without the harness seeing it.

        That is harmless if every file may be read. It is accepted too if Landlock confines the
        assembler, but not from a stranger: the system's programs and libraries stay readable then.
        """
        may_read_everything = any(folder == folder.parent for folder in self.options.readable)
        return may_read_everything or (can_confine() and not self.options.confined)

    def hidden_read_error(self, source: Path, reason: str) -> BuildError:
        """`reason` says what the source does, in words that follow its name."""
        if self.options.confined:
            return BuildError(printable(f"{source} {reason}, which is not allowed here"))
        advice = f"If you trust it, add --read {source.anchor}"
        message = f"{source} {reason}, and this system cannot confine the assembler. {advice}"
        return BuildError(printable(message))

    def refuse_hidden_reads(self, source: Path, reason: str) -> None:
        """A source may read files unseen. Refuse it if need be, or else do not cache it."""
        if not self.may_hide_reads:
            raise self.hidden_read_error(source, reason)
        self.inputs_are_known = False

    def run(self, command: Sequence[str], what: str) -> Result:
        return self._tools.run(command, self.environment, what)

    def run_confined(self, command: Sequence[str], what: str) -> Result:
        """Run an assembler. Where there is Landlock, it can read only what a source may."""
        readable = [self.folder, *self.options.readable, *needed_to_start(command[0])]
        return self._tools.run(command, self.environment, what, launch=partial(confined, readable))

    def read_object(self, name: str) -> bytes:
        """An object file, with the folder's random name blanked so that equal builds are equal."""
        scratch = os.fsencode(self.folder.name)
        return (self.folder / name).read_bytes().replace(scratch, b"_" * len(scratch))
