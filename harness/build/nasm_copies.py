"""The copies of a user's files that NASM is given.

Each begins with a `%line` that gives its real name to messages and to DWARF, and each `%include`
and plain `incbin` in it is pointed at another copy.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from harness.binary.text import printable
from harness.build import disguises
from harness.build.workshop import Workshop
from harness.errors import BuildError

_INCLUDE = re.compile(rb"[ \t]*%include(?![\w.$@?#~])[ \t]*(.*)", re.IGNORECASE)
_PLAIN_NAME = re.compile(rb"""(["'`])((?:(?!\1).)+)\1[ \t]*(;.*)?""")
_INCBIN = re.compile(rb"""^([^;"'`]*(?<![\w.$@?])incbin[ \t]*)(["'`])(.+?)\2""", re.IGNORECASE)
_HIDES_LISTING = re.compile(rb"[ \t]*(\[\s*list\s*[-+]\s*\]|%pragma[ \t]+list\b)", re.IGNORECASE)
_READS_SURROUNDINGS = re.compile(rb"__\??(UTC_|POSIX_)?(DATE|TIME)|%pathsearch")
_MAY_CHANGE = re.compile(rb"%|incbin|list", re.IGNORECASE)
_WANTS_FILE = re.compile(r"fatal: harness wants for (\d+): (.*)")


class _Chooser:
    """Stands in for an `%include` whose name a macro gives, and so only NASM can tell.

    It is a small file that picks the copy for each name that we know. At any other name it stops
    NASM with a message, and we then add that name and begin again.
    """

    def __init__(self, number: int, path: Path, top: Path, name: str) -> None:
        self.number, self.path, self.top, self.name = number, path, top, name
        self.copies: dict[str, str] = {}

    def text(self) -> bytes:
        lines = [b"%if 0"]
        for name, copy in self.copies.items():
            lines += [b"%%elifidn __harness_file, %s" % _quoted(name)]
            lines += [b'%%include "%s"' % copy.encode()]
        message = b'%%strcat __harness_file "harness wants for %d: ", __harness_file' % self.number
        return b"\n".join([*lines, b"%else", message, b"%fatal __harness_file", b"%endif\n"])


class Copies:
    def __init__(self, workshop: Workshop) -> None:
        self._workshop = workshop
        self._names: dict[tuple[Path, Path], str] = {}
        self._choosers: list[_Chooser] = []
        self._secret = b"__harness_" + os.urandom(8).hex().encode()
        self._deftok_check = b""

    def name_of(self, path: Path, top: Path) -> str:
        """Bring in a source file and all that it includes. `top` is the main source's folder."""
        if (path, top) in self._names:
            return self._names[path, top]
        workshop = self._workshop
        name = self._names[path, top] = workshop.new_name(path.name)
        text = workshop.read_text(path)
        if _READS_SURROUNDINGS.search(text):
            workshop.inputs_are_known = False
        is_guarded, lines = workshop.is_guarded(path), [_line(path, 0)]
        for number, line in enumerate(_whole_lines(text), 1):
            if not _MAY_CHANGE.search(line):
                lines.append(line)
                continue
            try:
                changed = self._changed(path, top, line, is_guarded)
            except disguises.Disguised as reason:
                workshop.refuse_unless_guarded(path, f"{reason} (line {number})")
                raise
            lines += changed if len(changed) == 1 else [*changed, _line(path, number)]
        (workshop.folder / name).write_bytes(b"\n".join(lines))
        return name

    def add_wanted(self, messages: str) -> bool:
        """If NASM stopped for want of a file that a macro names, bring that in."""
        wanted = _WANTS_FILE.search(messages)
        if wanted is None or int(wanted[1]) >= len(self._choosers):
            return False
        chooser, name = self._choosers[int(wanted[1])], wanted[2]
        found = self._workshop.find(chooser.path, name, [chooser.path.parent, chooser.top])
        if found is None or name in chooser.copies:
            advice = "To search another folder, give it to -I, or to include=."
            message = printable(f'{chooser.path}: unable to open include file "{name}"')
            raise BuildError(f"{message}\n{advice}")
        chooser.copies[name] = self.name_of(found, chooser.top)
        (self._workshop.folder / chooser.name).write_bytes(chooser.text())
        return True

    def _changed(self, path: Path, top: Path, line: bytes, is_guarded: bool) -> list[bytes]:
        """The lines that stand for one line."""
        workshop = self._workshop
        if _HIDES_LISTING.match(line):
            return [b""]
        if include := _INCLUDE.fullmatch(line):
            return self._include(
                path, top, include[1] if is_guarded else disguises.defused(include[1])
            )
        if binary := _INCBIN.match(line):
            found = workshop.find(path, os.fsdecode(binary[3]), [path.parent, top])
            if found:
                copy = workshop.copy_binary(found).encode()
                line = b'%s"%s"%s' % (binary[1], copy, line[binary.end() :])
        if is_guarded:
            return [line]
        if not self._deftok_check:
            self._deftok_check = workshop.write(
                "check", disguises.no_percent(self._secret)
            ).encode()
        deftok = disguises.guarded_deftok(line, self._secret, self._deftok_check)
        return deftok or [disguises.defused(line)]

    def _include(self, path: Path, top: Path, operand: bytes) -> list[bytes]:
        workshop = self._workshop
        if plain := _PLAIN_NAME.fullmatch(operand):
            name = os.fsdecode(plain[2])
            if found := workshop.find(path, name, [path.parent, top]):
                return [b'%%include "%s"' % self.name_of(found, top).encode()]
            # A condition may skip the line, so NASM has to be the one that complains.
            return [b"%%fatal %s" % _quoted(f'unable to open include file "{name}"')]
        chooser = _Chooser(len(self._choosers), path, top, workshop.new_name("choice"))
        self._choosers.append(chooser)
        (workshop.folder / chooser.name).write_bytes(chooser.text())
        return [b"%%xdefine __harness_file %s" % operand, b'%%include "%s"' % chooser.name.encode()]


def _whole_lines(text: bytes) -> Iterator[bytes]:
    """Lines as NASM takes them. One that is continued is joined, and leaves empty ones after it."""
    parts: list[bytes] = []
    for line in text.replace(b"\x1a", b"\n").split(b"\n"):  # Ctrl-Z ends a line too.
        parts.append(line.removesuffix(b"\\"))
        if not line.endswith(b"\\"):
            joined = b"".join(parts)
            yield joined + b" " if joined.endswith(b"\\") else joined
            yield from [b""] * (len(parts) - 1)
            parts = []
    yield b"".join(parts) + b" "


def _line(path: Path, number: int) -> bytes:
    """A directive which says that it stands on this line of this file."""
    return b"%%line %d+1 %s" % (number, _quoted(str(path)))


def _quoted(text: str) -> bytes:
    return b"`%s`" % re.sub(rb"[\\`\0-\x1f]", lambda c: b"\\x%02x" % c[0][0], os.fsencode(text))
