"""Compiles C, and assembles sources in the GNU assembler's syntax.

The steps run one at a time (preprocess, compile, assemble), so that what each is about to read, or
has read, can be checked before any of its output is used.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.binary.text import printable
from harness.build import advice, disguises, gnu_notes
from harness.build.limits import Result
from harness.build.objects import Unit
from harness.build.toolchain import Toolchain
from harness.build.workshop import Workshop
from harness.errors import BuildError

#: The user's flags come after these, and so win.
C_FLAGS = ("-g", "-fno-pie")
#: The program is always linked the same way, so these mean nothing here.
LINK_FLAGS = re.compile(r"-l(m|c|pthread|rt|dl)|-static|-no-pie|-c")

_NASM_SYNTAX = re.compile(
    rb"^[ \t\[]*(%(define|include|macro)|section|segment|global|extern|bits|default)[ \t]+[^\s=:]",
    re.IGNORECASE | re.MULTILINE,
)
_GNU_SYNTAX = re.compile(
    rb"""^[ \t]* ( \.(globa?l|text|section|(intel|att)_syntax|include|macro|file) \b
                     (?![ \t]*(:|(d|res)[bwdq]\b|equ\b))
                 | \#[ \t]*(include|define)\b
                 | [^;\n'"]* [\s,(]%(r[a-ds]x|[re][sd]i|[re][sb]p|e[a-d]x|xmm\d)\b )""",
    re.MULTILINE | re.VERBOSE,
)
_MODE = re.compile(rb"^[ \t]*\.code(16|32|64)", re.MULTILINE)
_BLOCK_COMMENT = re.compile(rb"/\*.*?\*/", re.DOTALL)
_READS_FILE = re.compile(rb'(?i)(\.inc(?:bin|lude)[ \t]*)"([^"\\\n]+)"')
_HAS_OWN_LINES = re.compile(rb"^[ \t]*\.loc[ \t]", re.MULTILINE)
_RENAMES_SOURCE = re.compile(rb'^[ \t]*\.file[ \t]+".*|^# \d+ ".*', re.MULTILINE)
#: Clang preprocesses a file again as it compiles it, and would obey a directive that a macro made.
_MADE_DIRECTIVE = re.compile(rb"^[^\S\n]*(#(?! \d+ |pragma |ident )|%:|\?\?=)|(\\|\?\?/)\s*$", re.M)
_OPENED_HEADER = re.compile(r"^\.+ (.*)\n?", re.MULTILINE)
_GUARD_ADVICE = re.compile(r"Multiple include guards may be useful for:\n(\S[^:\n]*(\n|$))*")


def is_gnu_syntax(text: bytes) -> bool:
    code = _BLOCK_COMMENT.sub(b"", text)
    return not _NASM_SYNTAX.search(code) and bool(_GNU_SYNTAX.search(code))


class Gnu:
    def __init__(self, workshop: Workshop, toolchain: Toolchain) -> None:
        self._workshop, self._toolchain = workshop, toolchain
        self._copies: dict[tuple[Path, Path], str] = {}
        # A tool would quote any file that a `#line` names. We quote only what may be read.
        if toolchain.is_clang:
            self._command = [*toolchain.compiler, "-fno-caret-diagnostics", "-Qunused-arguments"]
        else:
            self._command = [*toolchain.compiler, "-fno-diagnostics-show-caret"]

    def compile(self, source: Path) -> Unit:
        cflags = [flag for flag in self._workshop.options.cflags if not LINK_FLAGS.fullmatch(flag)]
        flags = [*C_FLAGS, *cflags]
        name = self._preprocess(source, "c", flags)
        if self._toolchain.is_clang:
            if _MADE_DIRECTIVE.search((self._workshop.folder / name).read_bytes()):
                raise BuildError(printable(f"{source}: a macro may not make a `#` directive"))
            # Its own assembler would carry out an inline `.incbin` at this step, unchecked.
            flags.append("-fno-integrated-as")
        self._run(source, [*flags, "-S", "-x", "cpp-output", name, "-o", f"{name}.s"])
        text = (self._workshop.folder / f"{name}.s").read_bytes()
        return self._assemble(source, text, add_lines=False)

    def assemble(self, source: Path) -> Unit:
        text = self._workshop.read_text(source)
        modes = list(_MODE.finditer(text))
        if modes and all(mode[1] != b"64" for mode in modes):
            line, bits = text.count(b"\n", 0, modes[0].start()) + 1, modes[0][1].decode()
            raise advice.other_mode(f"{source}:{line}", f".code{bits}", bits)
        add_lines = not _HAS_OWN_LINES.search(text)  # `gcc -S -g` gives the lines of the C file
        if source.suffix == ".S":
            name = self._preprocess(source, "assembler-with-cpp", [])
            return self._assemble(source, (self._workshop.folder / name).read_bytes(), add_lines)
        defines = (define.partition("=") for define in self._workshop.options.defines)
        symbols = "".join(f".set {name}, {value or 1}\n" for name, _, value in defines)
        if add_lines:
            text = _RENAMES_SOURCE.sub(b"", text)
        elif self._toolchain.is_clang:
            text = _for_clang(text)
        return self._assemble(source, symbols.encode() + _marker(source, 1) + text, add_lines)

    def _preprocess(self, source: Path, language: str, flags: Sequence[str]) -> str:
        """Returns the name of the result, once all that went into it is known to be allowed."""
        workshop = self._workshop
        text = workshop.read_text(source)
        name = workshop.write(source.name, b"#line 1 %s\n%s\n" % (_quoted(source), text))
        command = [*self._command, "-E", "-H", "-MD", "-MF", f"{name}.d", "-MT", "all"]
        command += [f"-iquote{source.parent}", *(f"-I{each}" for each in workshop.options.include)]
        command += [f"-iquote{folder}" for folder in workshop.searched]
        command += [f"-D{define}" for define in workshop.options.defines]
        command += [*_with_absolute_paths(flags), "-x", language, name, "-o", f"{name}.i"]
        succeeded, messages = workshop.run(command, f"preprocessing {source}")
        # -H names each header as it is opened, even if the run fails. Only -MD knows of #embed.
        opened = [os.fsdecode(_unescaped(line)) for line in _OPENED_HEADER.findall(messages)]
        if succeeded:
            opened += _dependencies((workshop.folder / f"{name}.d").read_bytes())
        for each in dict.fromkeys(opened):
            if each != name:
                self._note_header(source, workshop.folder / each)
        self._report(succeeded, _GUARD_ADVICE.sub("", _OPENED_HEADER.sub("", messages)))
        return f"{name}.i"

    def _note_header(self, source: Path, path: Path) -> None:
        workshop = self._workshop
        if workshop.may_read(path):
            if b"\0" not in workshop.read(path):
                workshop.read_text(path.resolve())
            for folder in (source.parent, *workshop.searched):  # A new file there would hide it.
                if not os.path.exists(folder / path.name):
                    workshop.inputs[str(folder / path.name)] = None
        elif not any(map(path.resolve().is_relative_to, self._toolchain.header_folders)):
            raise workshop.refusal(source, path)

    def _assemble(self, source: Path, text: bytes, add_lines: bool) -> Unit:
        workshop = self._workshop
        text = self._redirected(source, text, source.parent)
        texts = [text, *((workshop.folder / name).read_bytes() for name in self._copies.values())]
        if reason := disguises.in_gnu(_READS_FILE.sub(b"", each) for each in texts):
            workshop.refuse_unless_guarded(source, reason)
        result, data = self._run_assembler(source, text, add_lines)
        self._report(*result)
        revealing = gnu_notes.revealing_text(text, data)
        revealed = self._run_assembler(source, revealing, False)[1] if revealing else b""
        return Unit(source, data, gnu_notes.notes_of(data, revealed or data, texts))

    def _run_assembler(self, source: Path, text: bytes, add_lines: bool) -> tuple[Result, bytes]:
        """The object file is empty if it failed."""
        workshop = self._workshop
        name = workshop.write(source.name, text)
        command = [*self._command, "-c", "-x", "assembler", name]
        if add_lines:
            command.append("-g")
        if self._toolchain.is_clang and b".file 0" not in text.replace(b"\t", b" "):
            command.append("-fdebug-default-version=4")
        command += [f"-I{folder}" for folder in (source.parent, *workshop.searched)]
        result = workshop.run_confined([*command, "-o", f"{name}.o"], f"assembling {source}")
        return result, workshop.object_made(f"{name}.o") if result.succeeded else b""

    def _redirected(self, path: Path, text: bytes, top: Path) -> bytes:
        """The text with each `.include` and `.incbin` pointed at a copy in the workshop."""
        workshop = self._workshop

        def redirect(line: re.Match[bytes]) -> bytes:
            directive, name = line.groups()
            found = workshop.find(path, os.fsdecode(name), [path.parent, top])
            if found is None:  # A condition may skip the line, so the assembler has to complain.
                return b'%s"%s (not found)"' % (directive, os.path.basename(name))
            if b"bin" in directive.lower():
                return b'%s"%s"' % (directive, workshop.copy_binary(found).encode())
            after = _marker(path, text.count(b"\n", 0, line.start()))
            return b'%s"%s"\n%s' % (directive, self._copy(found, top).encode(), after)

        return _READS_FILE.sub(redirect, text) + b"\n"

    def _copy(self, path: Path, top: Path) -> str:
        if (path, top) not in self._copies:
            name = self._copies[path, top] = self._workshop.new_name(path.name)
            text = self._redirected(path, _marker(path, 1) + self._workshop.read_text(path), top)
            (self._workshop.folder / name).write_bytes(text)
        return self._copies[path, top]

    def _run(self, source: Path, arguments: Sequence[str]) -> None:
        self._report(*self._workshop.run([*self._command, *arguments], f"compiling {source}"))

    def _report(self, succeeded: bool, messages: str) -> None:
        messages = advice.with_source_lines(messages.strip(), self._workshop.texts)
        if not succeeded:
            raise BuildError(messages or printable(f"{self._command[0]} failed without a message"))
        self._workshop.warnings += messages.splitlines()


def _for_clang(text: bytes) -> bytes:
    """What `gcc -S -g` writes, without the two things in it that Clang cannot read.

    Those are DWARF 5's file 0, and the "views" of its lines.
    """
    text = re.sub(rb"(?m)^[ \t]*\.file 0 .*", b"", text)
    text = re.sub(rb"(\.loc .*) view (\.LVU\d+)", rb"\1; .set \2, 0", text)
    return re.sub(rb"(\.loc .*) view -0", rb"\1", text)


def _quoted(path: Path) -> bytes:
    return b'"%s"' % re.sub(
        rb'["\\\0-\x1f]', lambda c: b"\\%03o" % c[0][0], os.fsencode(path.as_posix())
    )


def _marker(path: Path, number: int) -> bytes:
    """A line which tells the assembler that the next one is this line of this file."""
    return b"# %d %s\n" % (number, _quoted(path))


def _unescaped(name: str) -> str:
    """Clang doubles the backslashes of a header's name."""
    return name.replace("\\\\", "\\")


def _dependencies(rule: bytes) -> list[str]:
    """The files that a rule for make names."""
    words = re.findall(r"(?:\\[ #]|\S)+", os.fsdecode(rule).partition(":")[2])
    return [re.sub(r"\\(?=[ #])|\$(?=\$)", "", word) for word in words if word != "\\"]


def _with_absolute_paths(flags: Sequence[str]) -> Iterator[str]:
    """The compiler runs in the workshop, but the user's paths start from the current folder."""
    path_follows = False
    for flag in flags:
        joined = re.fullmatch(r"(-I|-isystem|-iquote|-include)(.*)", flag)
        if path_follows:
            yield os.path.abspath(flag)
        else:
            yield joined[1] + os.path.abspath(joined[2]) if joined and joined[2] else flag
        path_follows = bool(joined and not joined[2])
