"""The copies of a user's files that NASM is given.

Each begins with a `%line` that gives its real name to messages and to DWARF, and each `%include`
and plain `incbin` in it is pointed at another copy.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from harness.binary.text import printable
from harness.build import disguises
from harness.build.advice import INCLUDE_ADVICE
from harness.build.workspace import Workspace
from harness.errors import BuildError

_INCLUDE = re.compile(rb"[ \t]*%include(?![\w.$@?#~])[ \t]*(?P<operand>.*)", re.IGNORECASE)
_PLAIN_STRING = re.compile(rb"""(["'`])(?P<name>(?:(?!\1).)+)\1[ \t]*(;.*)?""")
_INCBIN = re.compile(
    rb"""^(?P<before>[^;"'`]*(?<![\w.$@?])incbin[ \t]*)(["'`])(?P<name>.+?)\2""", re.IGNORECASE
)
_HIDES_LISTING = re.compile(rb"[ \t]*(\[\s*list\s*[-+]\s*\]|%pragma[ \t]+list\b)", re.IGNORECASE)
#: A source with one of these may give another program each time, and so cannot be cached.
_UNCACHEABLE = re.compile(rb"__\??(UTC_|POSIX_)?(DATE|TIME)|%pathsearch")
#: A quick test for the lines that may need a change.
_MAY_CHANGE = re.compile(rb"%|incbin|list", re.IGNORECASE)
_REQUEST = re.compile(r"fatal: harness wants for (?P<number>\d+): (?P<name>.*)")


class _ComputedInclude:
    """Stands in for an `%include` whose file name comes from a macro, which only NASM can expand.

    The name is put in the macro `__harness_file`, and a small generated file is included. That file
    includes the right copy if the name is one that has been seen. Otherwise it stops NASM with a
    message that gives the name; the harness then checks and copies that file, and runs NASM again.
    """

    def __init__(self, workspace: Workspace, number: int, path: Path, main_folder: Path) -> None:
        self.path = path  # of the file with the `%include`
        self.main_folder = main_folder
        self.copies: dict[str, str] = {}  # the copy for each name that has been seen
        self.file_name = workspace.new_name("choice")
        self._file = workspace.folder / self.file_name
        self._number = number
        self.write()

    def write(self) -> None:
        lines = [b"%if 0"]
        for name, copy in self.copies.items():
            lines += [b"%elifidn __harness_file, " + _quoted(name), _include_line(copy)]
        request = f'"harness wants for {self._number}: "'.encode()
        lines += [b"%else", b"%strcat __harness_file " + request + b", __harness_file"]
        lines += [b"%fatal __harness_file", b"%endif\n"]
        self._file.write_bytes(b"\n".join(lines))


class SourceCopies:
    """The copies for one build. Where a method takes `main_folder`, that is the main source's."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._names: dict[tuple[Path, Path], str] = {}
        self._computed_includes: list[_ComputedInclude] = []
        self._secret_macro = b"__harness_" + os.urandom(8).hex().encode()

    def name_of(self, path: Path, main_folder: Path) -> str:
        """Copy a source and all that it includes into the workspace. Returns the copy's name."""
        if (path, main_folder) in self._names:
            return self._names[path, main_folder]
        workspace = self._workspace
        name = self._names[path, main_folder] = workspace.new_name(path.name)
        text = workspace.read_text(path)
        if _UNCACHEABLE.search(text):
            workspace.inputs_are_known = False
        lines = [_line_directive(path, 0)]
        for number, line in enumerate(_logical_lines(text), 1):
            try:
                new_lines = self._rewrite(line, path, main_folder)
            except disguises.Disguised as reason:
                raise workspace.hidden_read_error(path, f"{reason} (line {number})") from None
            lines += new_lines
            if len(new_lines) > 1:  # Put the line numbers right again.
                lines.append(_line_directive(path, number))
        (workspace.folder / name).write_bytes(b"\n".join(lines))
        return name

    def add_requested_include(self, messages: str) -> bool:
        """If NASM was stopped by a `_ComputedInclude`, copy the file that it asks for."""
        request = _REQUEST.search(messages)
        if request is None or int(request["number"]) >= len(self._computed_includes):
            return False
        include, name = self._computed_includes[int(request["number"])], request["name"]
        found = self._workspace.find(include.path, name, [include.path.parent, include.main_folder])
        if found is None or name in include.copies:
            message = printable(f'{include.path}: unable to open include file "{name}"')
            raise BuildError(f"{message}\n{INCLUDE_ADVICE}")
        include.copies[name] = self.name_of(found, include.main_folder)
        include.write()
        return True

    @cached_property
    def _percent_check_file(self) -> bytes:
        return self._workspace.write("check", disguises.percent_check(self._secret_macro)).encode()

    def _rewrite(self, line: bytes, path: Path, main_folder: Path) -> list[bytes]:
        """The lines of the copy that stand for one line of the source."""
        workspace = self._workspace
        if not _MAY_CHANGE.search(line):
            return [line]
        if _HIDES_LISTING.match(line):
            return [b""]
        if include := _INCLUDE.fullmatch(line):
            return self._rewrite_include(include["operand"], path, main_folder)
        if incbin := _INCBIN.match(line):
            found = workspace.find(path, os.fsdecode(incbin["name"]), [path.parent, main_folder])
            if found:
                copy = workspace.copy_binary(found).encode()
                line = incbin["before"] + b'"' + copy + b'"' + line[incbin.end() :]
        if workspace.may_hide_reads:
            return [line]
        deftok = disguises.checked_deftok(line, self._secret_macro, self._percent_check_file)
        return deftok or [disguises.made_harmless(line)]

    def _rewrite_include(self, operand: bytes, path: Path, main_folder: Path) -> list[bytes]:
        workspace = self._workspace
        if not workspace.may_hide_reads:
            operand = disguises.made_harmless(operand)
        if plain := _PLAIN_STRING.fullmatch(operand):
            name = os.fsdecode(plain["name"])
            if found := workspace.find(path, name, [path.parent, main_folder]):
                return [_include_line(self.name_of(found, main_folder))]
            # A condition may skip the line, so NASM has to be the one that complains.
            return [b"%fatal " + _quoted(f'unable to open include file "{name}"')]
        include = _ComputedInclude(workspace, len(self._computed_includes), path, main_folder)
        self._computed_includes.append(include)
        return [b"%xdefine __harness_file " + operand, _include_line(include.file_name)]


def _logical_lines(text: bytes) -> Iterator[bytes]:
    """The lines as NASM sees them. A continued line is joined, and empty ones keep the count."""
    parts: list[bytes] = []
    for line in text.replace(b"\x1a", b"\n").split(b"\n"):  # To NASM, Ctrl-Z ends a line too.
        parts.append(line.removesuffix(b"\\"))
        if not line.endswith(b"\\"):
            joined = b"".join(parts)
            # If it still ends in a backslash, a space keeps NASM from continuing it further.
            yield joined + b" " if joined.endswith(b"\\") else joined
            yield from [b""] * (len(parts) - 1)
            parts = []
    yield b"".join(parts) + b" "


def _include_line(copy_name: str) -> bytes:
    return f'%include "{copy_name}"'.encode()


def _line_directive(path: Path, number: int) -> bytes:
    """A directive which says that it stands on this line of this file."""
    return f"%line {number}+1 ".encode() + _quoted(str(path))


def _quoted(text: str) -> bytes:
    """Any text as a NASM string, with hexadecimal escapes."""
    escaped = re.sub(rb"[\\`\0-\x1f]", lambda byte: b"\\x%02x" % ord(byte[0]), os.fsencode(text))
    return b"`" + escaped + b"`"
