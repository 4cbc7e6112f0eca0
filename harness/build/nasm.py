"""Runs NASM on clean copies of a user's files.

Each copy begins with a `%line` that gives its real name to messages and to DWARF, and its
`%include` and `incbin` lines are pointed at other copies.
"""

from __future__ import annotations

import os
import re
from functools import cached_property
from pathlib import Path

from harness.build import advice, tools
from harness.build.objects import Unit
from harness.build.workshop import Workshop
from harness.errors import BuildError

# A line that reads a file: all before the operand, then the name if it is a plain string.
READS_FILE = re.compile(
    rb"""^( (?:[ \t]*%include | [^;"'`\n]*(?<![\w.$@?])incbin) (?![\w.$@?:]) [ \t]* )
         (?: (["'`]) (.+?) \2 )?""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
READS_SURROUNDINGS = re.compile(rb"__\??(UTC_|POSIX_)?(DATE|TIME)|%pathsearch")
STRING = re.compile(rb"""(["'`])([^\0\n]{1,255}?)\1""")
# NASM 3 warns of a plain `[name]`, which is fine here.
OPTIONS = ("-f", "elf64", "-w-implicit-abs-deprecated")


class Nasm:
    def __init__(self, workshop: Workshop) -> None:
        self._workshop = workshop
        self._copies: dict[tuple[Path, Path], str] = {}
        self._names_from_macros = False

    @cached_property
    def _program(self) -> str:
        return tools.find_assembler()

    def assemble(self, source: Path) -> Unit:
        workshop = self._workshop
        name = self._copy(source, source.parent)
        if self._names_from_macros:  # Any string may then be the name of a file.
            for path, text in list(workshop.texts.items()):
                for _, string in STRING.findall(text):
                    workshop.find(path, os.fsdecode(string), [source.parent])
        advice.refuse_other_modes(source, workshop.texts[source])
        command = [self._program, *OPTIONS, "-g", "-F", "dwarf", "-o", f"{name}.o", name]
        command += [f"-I{folder}{os.sep}" for folder in (source.parent, *workshop.searched)]
        command += [f"-D{define}" for define in workshop.options.defines]
        succeeded, messages = workshop.run_confined(command, f"assembling {source}")
        messages = advice.explained(messages, workshop.texts)
        if not succeeded:
            raise BuildError(messages or "NASM failed without a message")
        workshop.warnings += messages.splitlines()
        return Unit(source, workshop.object_made(f"{name}.o"))

    def _copy(self, path: Path, top: Path) -> str:
        """Bring in a source file and all that it includes. `top` is the main source's folder."""
        if (path, top) in self._copies:
            return self._copies[path, top]
        workshop = self._workshop
        name = self._copies[path, top] = workshop.new_name(path.name)
        text = workshop.read_text(path)
        if READS_SURROUNDINGS.search(text):
            workshop.inputs_are_known = False

        def redirect(line: re.Match[bytes]) -> bytes:
            directive, _, operand = line.groups()
            if operand is None:  # a macro gives the name, so only NASM can tell it
                workshop.inputs_are_known, self._names_from_macros = False, True
                return line[0]
            found = workshop.find(path, os.fsdecode(operand), [path.parent, top])
            if found is None:  # NASM complains, unless a condition skips the line
                return line[0]
            is_text = b"%include" in directive.lower()
            copy = self._copy(found, top) if is_text else workshop.copy_binary(found)
            return b'%s"%s"' % (directive, copy.encode())

        real_name = re.sub(rb"[\\`\0-\x1f]", lambda c: b"\\x%02x" % c[0][0], os.fsencode(path))
        header = b"%%line 0+1 `%s`\n" % real_name
        (workshop.folder / name).write_bytes(header + READS_FILE.sub(redirect, text))
        return name
