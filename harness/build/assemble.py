"""Runs NASM on clean copies of a user's files.

NASM refuses a byte-order mark, looks for includes only from the current folder, and on Windows
cannot open every name. So each file is copied to a plain name in a scratch folder, under a `%line`
that gives its real name to messages and to DWARF. What is copied is also what the cache must watch.

A stranger's source may read only what the program itself could, and what lies beside it.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from harness.binary.elf import printable
from harness.binary.lines import plain_text
from harness.build import advice, cache, tools
from harness.build.confine import confined, installation
from harness.errors import BuildError

# A line that reads a file: all before the operand, then the name if it is a plain string.
READS_FILE = re.compile(
    rb"""^( (?:[ \t]*%include | [^;"'`\n]*(?<![\w.$@?])incbin) (?![\w.$@?:]) [ \t]* )
         (?: (["'`]) (.+?) \2 )?""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
READS_SURROUNDINGS = re.compile(rb"__\??(UTC_|POSIX_)?(DATE|TIME)|%pathsearch")
STRING = re.compile(rb"""(["'`])([^\0\n]{1,255}?)\1""")
#: All that NASM sees of the environment, which `%!NAME` can put into a program.
ENVIRONMENT = ("PATH", "NASMENV", "LD_LIBRARY_PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT")


class Workshop:
    """A scratch folder, and a record of what was brought into it.

    Includes are looked for beside their source, and then in each folder that is `readable`.
    """

    def __init__(self, folder: Path, readable: Sequence[Path]) -> None:
        self.folder = folder
        self._readable = readable
        self._names_from_macros = False
        self.inputs: cache.Inputs = {}
        self.inputs_are_known = not os.environ.get("NASMENV")
        self.warnings: list[str] = []
        self.texts: dict[Path, bytes] = {}
        self._copies: dict[tuple[Path, Path | None], str] = {}

    def copy_binary(self, path: Path) -> str:
        """Bring in a file as it is. Returns its name in the folder."""
        if (path, None) not in self._copies:
            (self.folder / self._name_copy(path, None)).write_bytes(self._read(path))
        return self._copies[path, None]

    def assemble(self, source: Path) -> str:
        """Returns the name of the object file in the folder."""
        name = self._copy_text(source, source.parent)
        searched = [source.parent, *self._readable]
        if self._names_from_macros:  # Any string may then be the name of a file.
            for path, text in self.texts.items():
                for _, string in STRING.findall(text):
                    self._find(path, os.fsdecode(string), searched)
        self.warnings += advice.wrong_mode(source, self.texts[source])
        try:
            return self.run_nasm(name, *(f"-I{folder}{os.sep}" for folder in searched))
        except BuildError:
            if advice.GNU_SYNTAX.search(self.texts[source]):
                raise BuildError(
                    f"{source} is written for the GNU assembler, and only NASM syntax is assembled "
                    "here. Give the object file that `as` makes of it instead."
                ) from None
            raise

    def run_nasm(self, name: str, *options: str, debug: bool = True) -> str:
        output = f"{name}.o"
        nasm = tools.find_assembler()
        command = [
            nasm,
            "-f",
            "elf64",
            "-w-implicit-abs-deprecated",  # NASM 3 says so of plain `[name]`, which is fine here
            *options,
            "-o",
            output,
            name,
            *["-g", "-F", "dwarf"] * debug,
        ]
        environment = {name: os.environ[name] for name in ENVIRONMENT if name in os.environ}
        succeeded, messages = confined(
            [self.folder, *self._readable, *installation(nasm)],
            lambda: tools.run(command, self.folder, environment),
        )
        messages = advice.explained(messages, self.texts)
        if not succeeded:
            raise BuildError(messages or "NASM failed without a message")
        self.warnings += messages.splitlines()
        # DWARF records the scratch folder. Without its random name, equal builds give equal bytes.
        scratch = os.fsencode(self.folder.name)
        made = self.folder / output
        made.write_bytes(made.read_bytes().replace(scratch, b"_" * len(scratch)))
        return output

    def _copy_text(self, path: Path, top: Path) -> str:
        """Bring in a source file and all that it includes. `top` is the main source's folder."""
        if (path, top) in self._copies:
            return self._copies[path, top]
        name = self._name_copy(path, top)
        text = self.texts[path] = plain_text(self._read(path))
        if b"\0" in text:
            raise BuildError(f"{path} is a binary file, not assembly source")
        if READS_SURROUNDINGS.search(text):
            self.inputs_are_known = False

        def redirect(line: re.Match[bytes]) -> bytes:
            directive, _, operand = line.groups()
            if operand is None:  # a macro gives the name, so only NASM can tell it
                self.inputs_are_known, self._names_from_macros = False, True
                return line[0]
            found = self._find(path, os.fsdecode(operand), [path.parent, top, *self._readable])
            if found is None:  # NASM complains, unless a condition skips the line
                return line[0]
            is_text = b"%include" in directive.lower()
            copy = self._copy_text(found, top) if is_text else self.copy_binary(found)
            return b'%s"%s"' % (directive, copy.encode())

        real_name = re.sub(rb"[\\`\0-\x1f]", lambda c: b"\\x%02x" % c[0][0], os.fsencode(path))
        header = b"%%line 0+1 `%s`\n" % real_name
        (self.folder / name).write_bytes(header + READS_FILE.sub(redirect, text))
        return name

    def _name_copy(self, path: Path, top: Path | None) -> str:
        plain = re.sub(r"[^A-Za-z0-9_.]", "_", path.name)[-64:]
        name = self._copies[path, top] = f"{len(self._copies)}-{plain}"
        return name

    def _find(self, source: Path, name: str, folders: list[Path]) -> Path | None:
        for folder in folders:
            path = folder / name
            if os.path.isfile(path):
                if not any(map(path.resolve().is_relative_to, self._readable)):
                    option = f"--read {path.resolve().parent}"
                    refusal = f"{source} may not read {name}; to allow it, add {option}"
                    raise BuildError(printable(refusal))
                self._read(path)  # by this name too, which may be a link that changes
                return path.resolve()
            self.inputs[str(path)] = None
        return None

    def _read(self, path: Path) -> bytes:
        try:
            data = path.read_bytes()
        except OSError as error:
            raise BuildError(f"{path}: {error.strerror}") from None
        self.inputs[str(path)] = cache.digest(data)
        return data
