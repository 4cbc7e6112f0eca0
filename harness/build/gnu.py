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
from harness.build.objects import ObjectFile
from harness.build.toolchain import Toolchain
from harness.build.tools import Result
from harness.build.workspace import Workspace
from harness.errors import BuildError

#: The user's flags come after these, and so win.
C_FLAGS = ("-g", "-fno-pie")
#: The program is always linked the same way, so these mean nothing here.
LINK_FLAGS = re.compile(r"-l(m|c|pthread|rt|dl)|-static|-no-pie|-c")

#: Directives that only NASM has.
_NASM_SYNTAX = re.compile(
    rb"^[ \t\[]*(%(define|include|macro)|section|segment|global|extern|bits|default)[ \t]+[^\s=:]",
    re.IGNORECASE | re.MULTILINE,
)
_GNU_SYNTAX = re.compile(
    # A GNU directive, unless it is a NASM label such as `.text: resb 1`; a directive of the C
    # preprocessor; or a register in AT&T syntax.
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
#: This finds a line that begins with `#` in any of its spellings, or that is continued.
_MADE_DIRECTIVE = re.compile(rb"^[^\S\n]*(#(?! \d+ |pragma |ident )|%:|\?\?=)|(\\|\?\?/)\s*$", re.M)
#: What `-H` prints: a line for each header, and then advice that is of no use here.
_OPENED_HEADER = re.compile(r"^\.+ (.*)\n?", re.MULTILINE)
_GUARD_ADVICE = re.compile(r"Multiple include guards may be useful for:\n(\S[^:\n]*(\n|$))*")


def is_gnu_syntax(text: bytes) -> bool:
    """Whether an assembly source is for the GNU assembler. If in doubt, it is for NASM."""
    code = _BLOCK_COMMENT.sub(b"", text)
    return not _NASM_SYNTAX.search(code) and bool(_GNU_SYNTAX.search(code))


class Gnu:
    """Turns C and GNU assembler sources into object files, with GCC or Clang."""

    def __init__(self, workspace: Workspace, toolchain: Toolchain) -> None:
        self._workspace, self._toolchain = workspace, toolchain
        #: The name of each include's copy, by its path and the main source's folder.
        self._copies: dict[tuple[Path, Path], str] = {}
        # Turn off the compiler's quoting of source lines, as it would quote any file that a `#line`
        # names. `advice` quotes only what may be read.
        if toolchain.is_clang:
            self._command = [*toolchain.compiler, "-fno-caret-diagnostics", "-Qunused-arguments"]
        else:
            self._command = [*toolchain.compiler, "-fno-diagnostics-show-caret"]

    def compile(self, source: Path) -> ObjectFile:
        cflags = [flag for flag in self._workspace.options.cflags if not LINK_FLAGS.fullmatch(flag)]
        flags = [*C_FLAGS, *cflags]
        name = self._preprocess(source, "c", flags)
        if self._toolchain.is_clang:
            if _MADE_DIRECTIVE.search((self._workspace.folder / name).read_bytes()):
                raise BuildError(printable(f"{source}: a macro may not make a `#` directive"))
            # Its own assembler would carry out an inline `.incbin` at this step, unchecked.
            flags.append("-fno-integrated-as")
        self._run(source, [*flags, "-S", "-x", "cpp-output", name, "-o", f"{name}.s"])
        text = (self._workspace.folder / f"{name}.s").read_bytes()
        return self._assemble(source, text, add_lines=False)

    def assemble(self, source: Path) -> ObjectFile:
        text = self._workspace.read_text(source)
        modes = list(_MODE.finditer(text))
        if modes and all(mode[1] != b"64" for mode in modes):
            line, bits = text.count(b"\n", 0, modes[0].start()) + 1, modes[0][1].decode()
            raise advice.not_64_bit(f"{source}:{line}", f".code{bits}", bits)
        # The output of `gcc -S -g` already has line numbers, which are those of the C file.
        add_lines = not _HAS_OWN_LINES.search(text)
        if source.suffix == ".S":
            name = self._preprocess(source, "assembler-with-cpp", [])
            return self._assemble(source, (self._workspace.folder / name).read_bytes(), add_lines)
        defines = (define.partition("=") for define in self._workspace.options.defines)
        symbols = "".join(f".set {name}, {value or 1}\n" for name, _, value in defines)
        if add_lines:
            text = _RENAMES_SOURCE.sub(b"", text)
        elif self._toolchain.is_clang:
            text = _for_clang(text)
        return self._assemble(source, symbols.encode() + _line_marker(source, 1) + text, add_lines)

    def _preprocess(self, source: Path, language: str, flags: Sequence[str]) -> str:
        """Run the C preprocessor, and check each header that it read. Returns its output's name."""
        workspace = self._workspace
        text = workspace.read_text(source)
        name = workspace.write(source.name, b"#line 1 %s\n%s\n" % (_quoted(source), text))
        command = [*self._command, "-E", "-H", "-MD", "-MF", f"{name}.d", "-MT", "all"]
        command += [f"-iquote{source.parent}", *(f"-I{each}" for each in workspace.options.include)]
        command += [f"-iquote{folder}" for folder in workspace.include_folders]
        command += [f"-D{define}" for define in workspace.options.defines]
        command += [*_with_absolute_paths(flags), "-x", language, name, "-o", f"{name}.i"]
        succeeded, messages = workspace.run(command, f"preprocessing {source}")
        # -H names each header as it is opened, even if the run fails. Only -MD knows of #embed.
        opened = [os.fsdecode(_unescaped(line)) for line in _OPENED_HEADER.findall(messages)]
        if succeeded:
            opened += _dependencies((workspace.folder / f"{name}.d").read_bytes())
        for each in dict.fromkeys(opened):
            if each != name:
                self._check_header(source, workspace.folder / each)
        self._report(succeeded, _GUARD_ADVICE.sub("", _OPENED_HEADER.sub("", messages)))
        return f"{name}.i"

    def _check_header(self, source: Path, path: Path) -> None:
        """Refuse a header that may not be read. Have the cache watch one of the user's."""
        workspace = self._workspace
        if workspace.may_read(path):
            if b"\0" not in workspace.read(path):  # `#embed` may have read a binary file.
                workspace.read_text(path.resolve())
            # If a file of this name appeared in another of the folders, it might be taken instead.
            for folder in (source.parent, *workspace.include_folders):
                if not os.path.exists(folder / path.name):
                    workspace.inputs[str(folder / path.name)] = None
        elif not any(map(path.resolve().is_relative_to, self._toolchain.header_folders)):
            raise workspace.refusal(source, path)

    def _assemble(self, source: Path, text: bytes, add_lines: bool) -> ObjectFile:
        workspace = self._workspace
        text = self._with_reads_redirected(source, text, source.parent)
        texts = [text, *((workspace.folder / name).read_bytes() for name in self._copies.values())]
        if reason := disguises.in_gnu(_READS_FILE.sub(b"", each) for each in texts):
            workspace.refuse_hidden_reads(source, reason)
        result, data = self._run_assembler(source, text, add_lines)
        self._report(*result)
        second_object = b""
        if second_text := gnu_notes.text_for_second_run(text, data):
            _, second_object = self._run_assembler(source, second_text, add_lines=False)
        return ObjectFile(source, data, gnu_notes.notes_of(data, second_object or data, texts))

    def _run_assembler(self, source: Path, text: bytes, add_lines: bool) -> tuple[Result, bytes]:
        """Returns the result, and the object file, which is empty if the assembler failed."""
        workspace = self._workspace
        name = workspace.write(source.name, text)
        command = [*self._command, "-c", "-x", "assembler", name]
        if add_lines:
            command.append("-g")
        if self._toolchain.is_clang and b".file 0" not in text.replace(b"\t", b" "):
            command.append("-fdebug-default-version=4")  # DWARF 5 needs that `.file 0`.
        command += [f"-I{folder}" for folder in (source.parent, *workspace.include_folders)]
        result = workspace.run_confined([*command, "-o", f"{name}.o"], f"assembling {source}")
        return result, workspace.read_object(f"{name}.o") if result.succeeded else b""

    def _with_reads_redirected(self, path: Path, text: bytes, main_folder: Path) -> bytes:
        """The text with each `.include` and `.incbin` pointed at a copy in the workspace."""
        workspace = self._workspace

        def redirect(line: re.Match[bytes]) -> bytes:
            directive, name = line.groups()
            found = workspace.find(path, os.fsdecode(name), [path.parent, main_folder])
            if found is None:  # A condition may skip the line, so the assembler has to complain.
                return b'%s"%s (not found)"' % (directive, os.path.basename(name))
            if b"bin" in directive.lower():
                return b'%s"%s"' % (directive, workspace.copy_binary(found).encode())
            resumption = _line_marker(path, text.count(b"\n", 0, line.start()))
            return b'%s"%s"\n%s' % (directive, self._copy(found, main_folder).encode(), resumption)

        return _READS_FILE.sub(redirect, text) + b"\n"

    def _copy(self, path: Path, main_folder: Path) -> str:
        """Copy an include into the workspace, unless it is there already. Returns its name."""
        if (path, main_folder) not in self._copies:
            name = self._copies[path, main_folder] = self._workspace.new_name(path.name)
            text = self._with_reads_redirected(
                path, _line_marker(path, 1) + self._workspace.read_text(path), main_folder
            )
            (self._workspace.folder / name).write_bytes(text)
        return self._copies[path, main_folder]

    def _run(self, source: Path, arguments: Sequence[str]) -> None:
        self._report(*self._workspace.run([*self._command, *arguments], f"compiling {source}"))

    def _report(self, succeeded: bool, messages: str) -> None:
        """Raise a tool's messages if it failed, or else keep them as warnings."""
        messages = advice.with_source_lines(messages.strip(), self._workspace.texts)
        if not succeeded:
            raise BuildError(messages or printable(f"{self._command[0]} failed without a message"))
        self._workspace.warnings += messages.splitlines()


def _for_clang(text: bytes) -> bytes:
    """What `gcc -S -g` writes, without the two things in it that Clang cannot read.

    Those are DWARF 5's file 0, and the "views" of its lines.
    """
    text = re.sub(rb"(?m)^[ \t]*\.file 0 .*", b"", text)
    text = re.sub(rb"(\.loc .*) view (\.LVU\d+)", rb"\1; .set \2, 0", text)
    return re.sub(rb"(\.loc .*) view -0", rb"\1", text)


def _quoted(path: Path) -> bytes:
    """A path as a string of C, with octal escapes."""
    name = os.fsencode(path.as_posix())
    return b'"%s"' % re.sub(rb'["\\\0-\x1f]', lambda byte: b"\\%03o" % ord(byte[0]), name)


def _line_marker(path: Path, number: int) -> bytes:
    """A line which tells the assembler that the next one is this line of this file."""
    return b"# %d %s\n" % (number, _quoted(path))


def _unescaped(name: str) -> str:
    """Clang doubles the backslashes of a header's name."""
    return name.replace("\\\\", "\\")


def _dependencies(rule: bytes) -> list[str]:
    """The files in the Makefile rule that `-MD` writes, with make's escapes undone."""
    words = re.findall(r"(?:\\[ #]|\S)+", os.fsdecode(rule).partition(":")[2])
    return [re.sub(r"\\(?=[ #])|\$(?=\$)", "", word) for word in words if word != "\\"]


def _with_absolute_paths(flags: Sequence[str]) -> Iterator[str]:
    """The compiler runs in the workspace, but the user's paths start from the current folder."""
    path_follows = False
    for flag in flags:
        parts = re.fullmatch(r"(?P<option>-I|-isystem|-iquote|-include)(?P<path>.*)", flag)
        if path_follows:
            yield os.path.abspath(flag)
        elif parts and parts["path"]:
            yield parts["option"] + os.path.abspath(parts["path"])
        else:
            yield flag
        path_follows = parts is not None and not parts["path"]
