"""Finds sources whose macros could piece together a directive that reads a file.

We point each such directive that we can see at a checked copy. Where the system cannot confine the
assembler, a source that might hold one which we cannot see is refused. Each function gives the
reason, or None if the source is plain.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

_NASM_STRING_OR_COMMENT = re.compile(rb"""'[^'\n]*'|"[^"\n]*"|`(?:\\.|[^`\\\n])*`|;.*""")
_NASM_PLAIN_INCLUDE = re.compile(rb"^[ \t]*%include(?![\w.$@?#~])", re.MULTILINE)
_NASM_DIRECTIVES = (b"include", b"deftok", b"ideftok", b"tok", b"require")
#: `%` and some letters, where more could be joined on: at the end of an argument or of a
#: definition, or before a parameter or a `%+`.
_NASM_PIECE = re.compile(rb"(?<![%\w])%\{?([a-z]*)\}?(?=[ \t]*(?:[,)\]}]|$|%\+)|%[\[{\d+-])", re.M)
_NASM_WHOLE = re.compile(rb"%\{?(include|i?deftok|tok)(?![\w.$@?#~])")

_GNU_DIRECTIVES = (".incbin", ".include")
_GNU_PARAMETER = r"\\\(\)|\\\w+|\\"


def in_nasm(text: bytes) -> str | None:
    joined = text.lower().replace(b"\\\n", b"")
    plain_includes = len(_NASM_PLAIN_INCLUDE.findall(text.lower()))
    code, found = _NASM_PLAIN_INCLUDE.subn(b"", _NASM_STRING_OR_COMMENT.sub(b'""', joined))
    if found > plain_includes:
        return "breaks an `%include` over two lines"
    if whole := _NASM_WHOLE.search(code):
        return f"uses `%{whole[1].decode()}` in a way that could hide which files it reads"
    for piece in _NASM_PIECE.findall(code.replace(b'""\n', b"\n")):
        if any(directive.startswith(piece) for directive in _NASM_DIRECTIVES):
            return f"has a loose `%{piece.decode()}`, of which macros could make an `%include`"
    return None


def in_gnu(texts: Iterable[bytes]) -> str | None:
    """`texts` is all that the assembler will read, without the directives that we have checked."""
    text = b"\n".join(texts).decode(errors="replace").lower()
    if not re.search(r"\.(macro|irp)", text):
        # With no macros, a directive can only stand at the start of a statement.
        found = re.search(r"(?:^|[;:]|\*/)\s*(\.inc(?:bin|lude))\b", text, re.MULTILINE)
        return found and f"gives `{found[1]}` a name that is not a plain string"
    words = set(re.findall(r"[\w.$]+", re.sub(_GNU_PARAMETER, " ", text)))
    if ".irpc" in text:  # It splits a word into letters.
        words |= set(text)
    templates = {word for word in re.findall(r"(?:\\\(\)|[\w.$\\])+", text) if "\\" in word}
    for directive in _GNU_DIRECTIVES:
        if directive in words:
            return f"gives `{directive}` a name that is not a plain string"
        is_joined = ".altmacro" in text or any(_fits(each, directive) for each in templates)
        if is_joined and _can_be_spelt(directive, words):
            return f"has macros that could piece together `{directive}`"
    return None


def _fits(template: str, word: str) -> bool:
    """Whether a word with parameters in it, such as `.inc\\x`, could become this word."""
    pieces = re.split(_GNU_PARAMETER, template)
    is_one_parameter = pieces == ["", ""]  # That passes a word on, but joins nothing.
    return not is_one_parameter and bool(re.fullmatch(".*".join(map(re.escape, pieces)), word))


def _can_be_spelt(word: str, pieces: set[str]) -> bool:
    ends = range(1, len(word) + 1)
    return not word or any(word[:e] in pieces and _can_be_spelt(word[e:], pieces) for e in ends)
