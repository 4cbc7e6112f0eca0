"""Pieces of NASM's syntax, for the code that reads declarations."""

import re

NAME = r"[A-Za-z_.?@][\w.?$@#~]*"
STRING = r"""'[^'\n]*'|"[^"\n]*"|`(?:\\.|[^`\\\n])*`"""
#: The bytes in each element of `db`, `dw`, `resd` and so on, by the last letter.
UNITS = dict(zip("bwdqtoyz", (1, 2, 4, 8, 10, 16, 32, 64), strict=True))
#: One of the comma-separated operands of such a directive.
ITEM = re.compile(rf"(?:{STRING}|[^,])+")

_FLOAT = re.compile(
    r"""(.*\bdup\b)? [-+(\ ]*
        ( \d[\d_]* ( \. | e[-+]?\d+ \)? $ )     # 1.5 or 1e5
        | 0x\w* [.p]                            # 0x1.8 or 0x1p4
        | __\?? (inf | [qs]?nan) )              # __?Infinity?__ or __?NaN?__""",
    re.IGNORECASE | re.VERBOSE,
)


def has_floats(operands: str) -> bool:
    """Whether the operands of `dd` or `dq` hold a floating-point number."""
    return any(_FLOAT.match(item.strip()) for item in ITEM.findall(operands))
