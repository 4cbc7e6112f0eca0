"""Adds to the tools' messages the line that each is about, and the cause where they lack it."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.binary.text import printable
from harness.errors import BuildError

SHOWN_COLUMNS, SHOWN_MESSAGES = 160, 200

_MESSAGE = re.compile(
    r"(.+?):(\d+)(?::\d+)?: (?:error|warning|fatal(?: error)?): (.*)", re.IGNORECASE
)
_STRING_OR_COMMENT = re.compile(r"""(["'`]).*?\1|;.*""")
_ONLY_64 = "only 64-bit Linux code runs here"
_IS_32_BIT = f"This is 32-bit code, and {_ONLY_64}."
_NEEDS_SIZE = "Put byte, word, dword or qword before the brackets."

#: By what NASM says.
_BY_MESSAGE = {
    "not supported in 64-bit mode": _IS_32_BIT,
    "not valid with 32-bit operand size": _IS_32_BIT,
    "unable to open include": "To search another folder, give it to -I, or to include=.",
    "' not defined": "A name from another file or from the C library needs `extern NAME`.",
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
    """NASM's messages with their source lines. Each piece of advice comes once, at the end."""
    advice: list[str] = []
    for _, complaint, line in _with_lines(messages, texts):
        if line is not None:
            advice += _advice(complaint, _STRING_OR_COMMENT.sub("", line))
    lines = [with_source_lines(messages, texts), *map(printable, dict.fromkeys(advice))]
    return "\n".join(lines)


def with_source_lines(messages: str, texts: Mapping[Path, bytes]) -> str:
    shown = []
    for message, _, line in _with_lines(messages, texts):
        shown.append(message.expandtabs())
        is_quoted = f"{message}\n{line}\n" in messages  # Clang's assembler does that itself.
        if line is not None and not is_quoted:
            shown.append("    " + line.expandtabs().strip(" ")[:SHOWN_COLUMNS])
    return "\n".join(map(printable, shown))


def _with_lines(
    messages: str, texts: Mapping[Path, bytes]
) -> Iterator[tuple[str, str, str | None]]:
    """Each message, its complaint, and the line of source that it is about, if that is known."""
    if not messages:
        return
    sources = {path: text.decode(errors="replace").split("\n") for path, text in texts.items()}
    every = messages.splitlines()
    for message in every[:SHOWN_MESSAGES]:
        found = _MESSAGE.fullmatch(message)
        if found and 0 < int(found[2]) <= len(lines := sources.get(Path(found[1]), [])):
            yield message, found[3], lines[int(found[2]) - 1]
        else:
            yield message, "", None
    if len(every) > SHOWN_MESSAGES:
        yield f"({len(every) - SHOWN_MESSAGES} more lines of messages)", "", None


def _advice(message: str, code: str) -> Iterator[str]:
    yield from (advice for words, advice in _BY_MESSAGE.items() if words in message)
    yield from (advice for form, advice in _BY_CODE.items() if re.search(form, code, re.IGNORECASE))
    for pasted in (each for each in code if not each.isascii() and not each.isalnum()):
        name = unicodedata.name(pasted, "a control character").lower()
        yield f"NASM takes U+{ord(pasted):04X} ({name}) for part of a name: type it again in ASCII."


def other_mode(place: str, directive: str, bits: str) -> BuildError:
    """An assembler puts 32-bit code into a 64-bit object without a word, and it then runs wrongly.

    Only a file that never goes back to 64 bits is refused, since boot code has both kinds.
    """
    return BuildError(
        printable(f"{place}: `{directive}` makes this {bits}-bit code, and {_ONLY_64}.")
    )
