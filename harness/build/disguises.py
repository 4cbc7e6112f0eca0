"""Keeps a source's macros from piecing together a directive that reads a file.

The build points each `%include`, `.include` and `.incbin` that it can see at a checked copy of the
file. But macros can make such a directive from pieces, as in `%inc %+ lude`. Where that is not
acceptable (see `Workspace.may_hide_reads`), each way to do so is either made harmless in the copy
that the assembler reads, or else found, and the source refused.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

_NASM_TOKEN = re.compile(
    rb"""  '[^']*' | "[^"]*" | `(?:\\.|[^`\\])*` | ;.*      # Strings and comments stay as they are,
         | %%                                               # and so does this operator or prefix.
         | (?P<alone> % ) (?= [\s,;)\]}] | $ )              # a `%` that is a token by itself
         | % (?P<word> [a-z][\w.$@?\#~]* )                  # a directive, or a piece of one
         | %\{ (?P<braced> [^}]* )                          # the same, in braces""",
    re.IGNORECASE | re.VERBOSE,
)
#: These read a file, or turn a string into tokens, which could then be a directive.
_NASM_DIRECTIVES = (b"include", b"deftok", b"ideftok", b"tok", b"require")
_DEFTOK = re.compile(
    rb"[ \t]*%(?P<any_case>i?)deftok[ \t]+(?P<target>[^\s;'\"`]+)[ \t]+(?P<string>.*)",
    re.IGNORECASE,
)
_ONE_NAME = re.compile(rb"(%%|%\$+)?[\w.$@?#~]+")
_PERCENT_CHECK = b"""
%strlen NAME_length NAME
%assign NAME_at 0
%rep NAME_length
    %assign NAME_at NAME_at + 1
    %substr NAME_letter NAME NAME_at
    %ifidn NAME_letter, "%"
        %fatal "a `%deftok` may not make a `%` here, as that could hide which files are read"
    %endif
%endrep
"""

_GNU_DIRECTIVES = (".incbin", ".include")
_GNU_PARAMETER = r"\\\(\)|\\\w+|\\"  # `\name`, or the separator `\()`


class Disguised(Exception):
    """A source could hide a read. The message says how, in words that follow the file's name."""


def made_harmless(code: bytes) -> bytes:
    """A line of NASM code, changed so that no `%include` can be made from it.

    A directive can be joined from pieces only if the first piece begins with `%`. A piece such as
    `%inc` raises `Disguised`, as does a whole directive, so the caller must first take out those
    that it checks. The remainder operator `%` could be such a piece too. It becomes `% +`, which
    has the same value and cannot be joined to a word.
    """

    def replace(token: re.Match[bytes]) -> bytes:
        if token["alone"]:
            return b"% +"
        word = (token["word"] or token["braced"] or b"").lower()
        # A quote in braces would make NASM and this pattern disagree on where strings are.
        is_unclear = token["braced"] == b"" or re.search(rb"['\"`;]", word)
        begins_directive = word and any(each.startswith(word) for each in _NASM_DIRECTIVES)
        if is_unclear or begins_directive:
            shown = word.decode(errors="replace")
            raise Disguised(f"uses `%{shown}` in a way that could hide which files it reads")
        return token[0]

    return _NASM_TOKEN.sub(replace, code)


def checked_deftok(line: bytes, secret_name: bytes, check_file: bytes) -> list[bytes] | None:
    """If the line is a `%deftok`, lines that do the same, but fail if its string holds a `%`.

    `secret_name` is a macro name that the source cannot know. The file `check_file` holds
    `percent_check(secret_name)`.
    """
    deftok = _DEFTOK.fullmatch(line)
    if deftok is None:
        return None
    directive_prefix = b"%" + deftok["any_case"]
    target, string = made_harmless(deftok["target"]), made_harmless(deftok["string"])
    lines = [b"%strcat " + secret_name + b" " + string, b'%include "' + check_file + b'"']
    if _ONE_NAME.fullmatch(target):
        return [*lines, directive_prefix + b"deftok " + target + b" " + secret_name]
    # The target holds a macro's parameter, which could expand to a name and an unchecked string.
    # So the tokens are made under a name of our own, and only then given to the target.
    tokens_name = secret_name + b"_tokens"
    lines.append(b"%deftok " + tokens_name + b" " + secret_name)
    return [*lines, directive_prefix + b"xdefine " + target + b" " + tokens_name]


def percent_check(macro_name: bytes) -> bytes:
    """NASM code that stops the assembly if the string in this macro holds a `%`."""
    return _PERCENT_CHECK.replace(b"NAME", macro_name)


def in_gnu(texts: Iterable[bytes]) -> str | None:
    """How a GNU assembler source could hide a read, or None if it cannot.

    `texts` are all that the assembler will read, without the directives that have been checked.
    """
    text = b"\n".join(texts).decode(errors="replace").lower()
    if not re.search(r"\.(macro|irp)", text):
        # With no macros, a directive can only stand at the start of a statement.
        found = re.search(r"(?:^|[;:]|\*/)\s*(\.inc(?:bin|lude))\b", text, re.MULTILINE)
        return f"gives `{found[1]}` a name that is not a plain string" if found else None
    # Any word of the source could become a macro's argument.
    words = set(re.findall(r"[\w.$]+", re.sub(_GNU_PARAMETER, " ", text)))
    if ".irpc" in text:  # It splits a word into letters.
        words |= set(text)
    templates = {word for word in re.findall(r"(?:\\\(\)|[\w.$\\])+", text) if "\\" in word}
    for directive in _GNU_DIRECTIVES:
        if directive in words:
            return f"gives `{directive}` a name that is not a plain string"
        # Under `.altmacro` a parameter needs no backslash, so any word may be a template.
        can_join = ".altmacro" in text or any(_could_become(each, directive) for each in templates)
        if can_join and _can_be_spelt(directive, words):
            return f"has macros that could piece together `{directive}`"
    return None


def _could_become(template: str, word: str) -> bool:
    """Whether a word with parameters in it, such as `.inc\\x`, could expand to this word."""
    fixed_parts = re.split(_GNU_PARAMETER, template)
    if fixed_parts == ["", ""]:  # One parameter alone passes a word on, but joins nothing.
        return False
    return bool(re.fullmatch(".*".join(map(re.escape, fixed_parts)), word))


def _can_be_spelt(word: str, pieces: set[str]) -> bool:
    """Whether the word can be made by joining some of the pieces."""
    if not word:
        return True
    splits = ((word[:length], word[length:]) for length in range(1, len(word) + 1))
    return any(first in pieces and _can_be_spelt(rest, pieces) for first, rest in splits)
