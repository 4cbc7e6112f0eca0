"""Adds to NASM's messages the line that each is about, and the cause where they lack it."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.binary.elf import printable

GNU_SYNTAX = re.compile(rb"^\s*\.(globl|global|intel_syntax|text|section)\b(?!:)", re.MULTILINE)
SHOWN_COLUMNS = 160

_MESSAGE = re.compile(r"(.+?):(\d+): (?:error|warning|fatal): (.*)")
_STRING_OR_COMMENT = re.compile(r"""(["'`]).*?\1|;.*""")
_MODE = re.compile(rb"^[ \t\[]*(?:bits[ \t]+|use)(16|32|64)\b", re.IGNORECASE | re.MULTILINE)
_ONLY_64 = "only 64-bit Linux code runs here"
_IS_32_BIT = f"This is 32-bit code, and {_ONLY_64}."
_NEEDS_SIZE = "Put byte, word, dword or qword before the brackets."

#: By what NASM says.
_BY_MESSAGE = {
    "not supported in 64-bit mode": _IS_32_BIT,
    "not valid with 32-bit operand size": _IS_32_BIT,
    "unable to open include": "To search another folder, give it to --read, or to read=.",
    "operation size not specified": _NEEDS_SIZE,
}
#: By what the line holds, outside its strings and its comment.
_BY_CODE = {
    r"^\s*\.(model|stack|code|[3-6]86)\b|\w\s+(proc|endp)\b|\bptr\b|\boffset\s+\w": (
        "This is MASM's syntax. NASM writes `dword [x]` for `dword ptr x`, `x` for `offset x`, "
        "`f:` for `f proc`, and `section .text` for `.code`."
    ),
    r"^[\s\[]*org\b": f"`org` is for DOS programs and boot sectors, and {_ONLY_64}.",
    r"(^|\s)(#|//|/\*)": "A comment begins with a semicolon.",
    r"\bmov[sz]x\s+\w+\s*,\s*\[": _NEEDS_SIZE,
    r"\[.*\]\s*,.*\[": "Only one operand can be in memory: go by way of a register.",
}


def explained(messages: str, texts: Mapping[Path, bytes]) -> str:
    """Each piece of advice comes once, at the end."""
    if not messages:
        return ""
    sources = {str(path): text.decode(errors="replace").split("\n") for path, text in texts.items()}
    lines: list[str] = []
    advice: list[str] = []
    for message in messages.splitlines():
        lines.append(message)
        found = _MESSAGE.fullmatch(message)
        if found and 0 < int(found[2]) <= len(sources.get(found[1], ())):
            line = sources[found[1]][int(found[2]) - 1]
            lines.append("    " + line.expandtabs().strip(" ")[:SHOWN_COLUMNS])
            advice += _advice(found[3], _STRING_OR_COMMENT.sub("", line))
    return "\n".join(map(printable, [*lines, *dict.fromkeys(advice)]))


def _advice(message: str, code: str) -> Iterator[str]:
    yield from (advice for words, advice in _BY_MESSAGE.items() if words in message)
    yield from (advice for form, advice in _BY_CODE.items() if re.search(form, code, re.IGNORECASE))
    for pasted in (each for each in code if not each.isascii() and not each.isalnum()):
        name = unicodedata.name(pasted, "a control character").lower()
        yield f"NASM takes U+{ord(pasted):04X} ({name}) for part of a name: type it again in ASCII."


def wrong_mode(path: Path, text: bytes) -> list[str]:
    """NASM puts `bits 32` code into a 64-bit object without a word, and it then means otherwise."""
    modes = list(_MODE.finditer(text))
    if not modes or any(mode[1] == b"64" for mode in modes):
        return []
    line, bits = text.count(b"\n", 0, modes[0].start()) + 1, modes[0][1].decode()
    return [printable(f"{path}:{line}: warning: {bits}-bit code will be misread: {_ONLY_64}")]
