"""Keeps macros from piecing together a directive that reads a file.

We point each such directive that we can see at a checked copy. Where the system cannot confine the
assembler, there must be no other. So the few ways to make one are either taken out of the source's
copy, or else found, and the source refused.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

_NASM_STRING_OR_COMMENT = rb"""'[^']*'|"[^"]*"|`(?:\\.|[^`\\])*`|;.*"""
#: A `%` that is a token by itself, a directive or a piece of one, or a `%{...}`.
_NASM_TOKEN = re.compile(
    _NASM_STRING_OR_COMMENT + rb"|%%|(%)(?=[\s,;)\]}]|$)|%([a-z][\w.$@?#~]*)|%\{([^}]*)", re.I
)
_NASM_DIRECTIVES = (b"include", b"deftok", b"ideftok", b"tok", b"require")
_DEFTOK = re.compile(rb"[ \t]*%(i?)deftok[ \t]+([^\s;'\"`]+)[ \t]+(.*)", re.IGNORECASE)
_ONE_NAME = re.compile(rb"(%%|%\$+)?[\w.$@?#~]+")
_NO_PERCENT = b"""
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
_GNU_PARAMETER = r"\\\(\)|\\\w+|\\"


class Disguised(Exception):
    """Its text says what the source does."""


def defused(code: bytes) -> bytes:
    """Some NASM code from which no `%include` can be made. It must hold no directive that we check.

    A directive can be joined from pieces only if one of them begins with `%`. The operator `%`
    would do, so it gets a `+` after it, which changes no value.
    """

    def defuse(token: re.Match[bytes]) -> bytes:
        word = (token[2] or token[3] or b"").lower()
        hides_quote = re.search(rb"['\"`;]", word) or token[3] == b""
        if hides_quote or (word and any(each.startswith(word) for each in _NASM_DIRECTIVES)):
            shown = word.decode(errors="replace")
            raise Disguised(f"uses `%{shown}` in a way that could hide which files it reads")
        return b"% +" if token[1] else token[0]

    return _NASM_TOKEN.sub(defuse, code)


def guarded_deftok(line: bytes, name: bytes, check_file: bytes) -> list[bytes] | None:
    """If the line is a `%deftok`, lines that do the same unless its string holds a `%`.

    `name` is one that the source cannot know, and `check_file` holds `no_percent(name)`.
    """
    found = _DEFTOK.fullmatch(line)
    if found is None:
        return None
    any_case, target, operand = found[1], defused(found[2]), defused(found[3])
    check = [b"%%strcat %s %s" % (name, operand), b'%%include "%s"' % check_file]
    if _ONE_NAME.fullmatch(target):
        return [*check, b"%%%sdeftok %s %s" % (any_case, target, name)]
    # A parameter in the target could bring a string of its own.
    tokens = name + b"_tokens"
    define = b"%%%sxdefine %s %s" % (any_case, target, tokens)
    return [*check, b"%%deftok %s %s" % (tokens, name), define]


def no_percent(name: bytes) -> bytes:
    return _NO_PERCENT.replace(b"NAME", name)


def in_gnu(texts: Iterable[bytes]) -> str | None:
    """Why a GNU source is not plain, or None if it is.

    `texts` is all that the assembler will read, without the directives that we have checked.
    """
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
