"""Syntax colour, from Pygments."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from pygments import token
from rich.style import Style

from harness.debugger.screen import theme
from harness.debugger.screen.theme import Span

LONGEST_LINE = 400  # characters that are shown

#: A token gets the style of the first of these families that it belongs to.
_STYLES = [
    (token.Comment.Preproc, theme.KEYWORD),
    (token.Comment, theme.COMMENT),
    (token.String, theme.STRING),
    (token.Number, theme.NUMBER),
    (token.Name.Label, theme.LABEL),
    (token.Name.Builtin, theme.NAME),
    (token.Name.Function, Style(color="#ffffff")),
    (token.Name.Attribute, theme.KEYWORD),
    (token.Keyword, theme.KEYWORD),
    (token.Name, theme.POINTER),
    (token.Token, Style()),
]
_GNU_DIRECTIVE = re.compile(r"\s*\.(text|globl|global|section|intel_syntax)\b")
_TWO_WORD_CHARACTERS = re.compile(r"\w\w")
_BLANKS = re.compile(r" {2,}")


def language_of(path: Path, lines: list[str]) -> str:
    if path.suffix.lower() in (".c", ".h"):
        return "c"
    return "gas" if any(map(_GNU_DIRECTIVE.match, lines[:200])) else "nasm"


@cache
def _lexer(language: str) -> Any:
    if language == "c":
        from pygments.lexers.c_cpp import CLexer

        return CLexer(ensurenl=True, stripnl=False)
    from pygments.lexers.asm import GasLexer, NasmLexer

    return (GasLexer if language == "gas" else NasmLexer)(ensurenl=True, stripnl=False)


@lru_cache(maxsize=4096)
def coloured(line: str, language: str, narrow: bool = False) -> list[Span]:
    """One line of source. For a `narrow` pane, the spaces that align its columns are left out."""
    spans: list[Span] = []
    is_c = language == "c"
    indent_divisor = 2 if is_c else 4
    for kind, text in _lexer(language).get_tokens(line[:LONGEST_LINE].expandtabs(4)):
        style = next(style for family, style in _STYLES if kind in family)
        if is_c and style is theme.POINTER:  # In C, most names are not addresses.
            style = Style()
        text = text.rstrip("\n")
        if narrow and kind not in token.String:
            spaces = 1 if spans else max(2, len(text) // indent_divisor)
            text = _BLANKS.sub(" " * spaces, text)
        previous_text, _ = spans[-1] if spans else ("", None)
        continues_word = _TWO_WORD_CHARACTERS.fullmatch(previous_text[-1:] + text[:1])
        if continues_word and not is_c and style is not theme.STRING:
            # Pygments splits a label such as `bytes` into the keyword `byte` and a rest.
            spans[-1] = previous_text + text, theme.POINTER
        else:
            spans.append((text, style))
    return spans
