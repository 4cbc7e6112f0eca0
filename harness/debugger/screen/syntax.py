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

#: The first that a token belongs to gives its style.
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
_WORD = re.compile(r"\w\w")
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
    """One line. Where the pane is `narrow`, the blanks that align its columns are left out."""
    spans: list[Span] = []
    shrink = 2 if language == "c" else 4  # of the indentation
    for kind, text in _lexer(language).get_tokens(line[:400].expandtabs(4)):
        style = next(style for family, style in _STYLES if kind in family)
        if language == "c" and style is theme.POINTER:
            style = Style()
        text = text.rstrip("\n")
        if narrow and kind not in token.String:
            text = _BLANKS.sub(" " if spans else " " * max(2, len(text) // shrink), text)
        if (
            spans
            and _WORD.fullmatch(spans[-1][0][-1:] + text[:1])
            and language != "c"
            and style is not theme.STRING
        ):
            spans[-1] = spans[-1][0] + text, theme.POINTER  # Pygments finds `byte` in `bytes`.
        else:
            spans.append((text, style))
    return spans
