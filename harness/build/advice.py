"""Makes the tools' messages easier to act on: it adds the source line, and the likely cause."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from harness.binary.syntax import NAME
from harness.binary.text import printable
from harness.errors import BuildError

MAX_COLUMNS = 160  # of a source line
MAX_MESSAGES = 200
MAX_ALIKE = 3  # of warnings with the same text
INCLUDE_ADVICE = "To search another folder, give it to -I, or to include=."

_MESSAGE = re.compile(
    r"(?P<file>.+?):(?P<line>\d+)(?::\d+)?: "
    r"(?P<severity>error|warning|fatal(?: error)?): (?P<complaint>.*)",
    re.IGNORECASE,
)
_STRING_OR_COMMENT = re.compile(r"""(["'`]).*?\1|;.*""")
_UNDEFINED = re.compile(r"symbol `(.+)' not defined")
#: A label with its colon, or one with none before data or `equ`.
_LABEL = re.compile(
    rf"^[ \t]*({NAME})(?::|[ \t]+(?:times|equ|d[bwdq]|res[bwdq])\b)", re.MULTILINE | re.IGNORECASE
)
_MODE = re.compile(r"[\s\[]*(?P<directive>(?:bits\s+|use)(?P<bits>16|32|64))\b", re.IGNORECASE)
#: NASM's complaints about 64-bit code in another mode.
_WRONG_MODE = re.compile(r"(16|32|non-64)-bit mode|invalid (16|32)-bit effective address")
_TYPOGRAPHIC_QUOTES = "‘’“”"

_ONLY_64 = "only 64-bit Linux code runs here"
_IS_32_BIT = f"This is 32-bit code, and {_ONLY_64}."
_NEEDS_SIZE = "Put byte, word, dword or qword before the brackets."
_NEEDS_EXTERN = "A name from another file or from the C library needs `extern NAME`."
#: Advice, by words in NASM's message.
_BY_COMPLAINT = {
    "not supported in 64-bit mode": _IS_32_BIT,
    "not valid with 32-bit operand size": _IS_32_BIT,
    "unable to open include": INCLUDE_ADVICE,
    "operation size not specified": _NEEDS_SIZE,
    "attempt to initialize memory in BSS": (
        "`section .bss` holds only `resb` and the like. "
        "Put `section .text` before code, and `section .data` before `db`."
    ),
}
#: Advice, by a pattern in the source line outside its strings and its comment.
_BY_CODE = {
    r"^\s*\.(model|stack|code|[3-6]86)\b|\w\s+(proc|endp)\b|\bptr\b|\boffset\s+\w": (
        "This is MASM's syntax. NASM writes `dword [x]` for `dword ptr x`, `x` for `offset x`, "
        "`f:` for `f proc`, and `section .text` for `.code`."
    ),
    r"^[\s\[]*org\b": f"`org` is for DOS programs and boot sectors, and {_ONLY_64}.",
    r"(^|\s)(#|//|/\*)": "A comment begins with a semicolon.",
    r"\bmov[sz]x\s+\w+\s*,\s*\[": _NEEDS_SIZE,
    r"\[.*\]\s*,.*\[": "Only one operand can be in memory: load the other into a register first.",
}

#: The text of each source file.
Texts = Mapping[Path, bytes]


class _Message(NamedTuple):
    """One line that a tool printed."""

    text: str
    complaint: str = ""  # the part after `error:` or `warning:`
    source_line: str | None = None  # the line that it is about, if that is known


def explained(messages: str, texts: Texts) -> str:
    """NASM's messages with their source lines. Each piece of advice comes once, at the end."""
    advice: list[str] = []
    for message in _parse(messages, texts):
        if message.source_line is not None:
            code = _STRING_OR_COMMENT.sub("", message.source_line)
            advice += _advice(message.complaint, code, texts)
    lines = [with_source_lines(messages, texts), *map(printable, dict.fromkeys(advice))]
    if cause := _wrong_mode(messages, texts):
        lines.insert(0, cause)
    return "\n".join(lines)


def _wrong_mode(messages: str, texts: Texts) -> str | None:
    """If NASM refuses 64-bit code because of a `bits 32`, a message about that line."""
    parsed = filter(None, map(_MESSAGE.fullmatch, messages.splitlines()))
    error = next((each for each in parsed if _WRONG_MODE.search(each["complaint"])), None)
    if error is None:
        return None
    file = Path(error["file"])
    # The last directive before the error counts. With none there, it is in another file.
    own_lines = texts.get(file, b"").split(b"\n")[: int(error["line"])]
    others = [(path, text.split(b"\n")) for path, text in texts.items() if path != file]
    for path, lines in [(file, own_lines), *others]:
        for number, line in reversed(list(enumerate(lines, 1))):
            if mode := _MODE.match(line.decode(errors="replace")):
                if mode["bits"] != "64":
                    cause = not_64_bit(f"{path}:{number}", mode["directive"], mode["bits"])
                    return f"{cause} Change it to `bits 64`."
                if path == file:
                    return None
    return None


def with_source_lines(messages: str, texts: Texts) -> str:
    """Any tool's messages, each followed by the source line that it is about."""
    shown = []
    for text, _, line in _parse(messages, texts):
        shown.append(text.expandtabs())
        is_quoted_already = f"{text}\n{line}\n" in messages  # Clang's assembler does that.
        if line is not None and not is_quoted_already:
            shown.append("    " + line.expandtabs().strip(" ")[:MAX_COLUMNS])
    return "\n".join(map(printable, shown))


def _parse(messages: str, texts: Texts) -> Iterator[_Message]:
    if not messages:
        return
    sources = {path: text.decode(errors="replace").split("\n") for path, text in texts.items()}
    lines = _without_repeated_warnings(messages.splitlines())
    for text in lines[:MAX_MESSAGES]:
        parts = _MESSAGE.fullmatch(text)
        source = sources.get(Path(parts["file"]), []) if parts else []
        if parts and 0 < int(parts["line"]) <= len(source):
            yield _Message(text, parts["complaint"], source[int(parts["line"]) - 1])
        else:
            yield _Message(text)
    if len(lines) > MAX_MESSAGES:
        yield _Message(f"({len(lines) - MAX_MESSAGES} more lines of messages)")


def _without_repeated_warnings(lines: list[str]) -> list[str]:
    """One slip can draw the same warning on every later line, and would scroll out of sight."""
    kept: list[str] = []
    seen: set[str] = set()
    counts: Counter[str] = Counter()
    for text in lines:
        parts = _MESSAGE.fullmatch(text)
        if parts is None or parts["severity"].lower() != "warning":
            kept.append(text)
        elif text not in seen:
            seen.add(text)
            counts[parts["complaint"]] += 1
            if counts[parts["complaint"]] <= MAX_ALIKE:
                kept.append(text)
    for complaint, count in counts.items():
        if count > MAX_ALIKE:
            kept.append(f"(and on {count - MAX_ALIKE} more lines: {complaint})")
    return kept


def _advice(complaint: str, code: str, texts: Texts) -> Iterator[str]:
    # A character pasted from a document confuses NASM, whose complaint would only mislead.
    pasted = [each for each in code if not each.isascii() and not each.isalnum()]
    if pasted:
        yield from map(_pasted_character_advice, pasted)
        return
    if undefined := _UNDEFINED.search(complaint):
        yield _undefined_advice(undefined[1], texts)
    yield from (advice for words, advice in _BY_COMPLAINT.items() if words in complaint)
    yield from (advice for form, advice in _BY_CODE.items() if re.search(form, code, re.IGNORECASE))


def _pasted_character_advice(character: str) -> str:
    if character in _TYPOGRAPHIC_QUOTES:
        return "This line has typographic quotes (‘ ’ or “ ”). NASM needs plain ones: ' or \"."
    name = unicodedata.name(character, "a control character").lower()
    fix = "replace it with an ordinary space" if character.isspace() else "type it again in ASCII"
    return f"NASM takes U+{ord(character):04X} ({name}) for part of a name: {fix}."


def _undefined_advice(name: str, texts: Texts) -> str:
    sources = b"\n".join(texts.values()).decode(errors="replace")
    labels = set(_LABEL.findall(sources))
    if "." in name:  # NASM names a local label in full, as in `main.loop`.
        name = name[name.rindex(".") :]
        if name in labels:
            return f"A local label such as `{name}` is known only up to the next ordinary label."
    by_lower_case = {label.lower(): label for label in sorted(labels - {name})}
    if close := difflib.get_close_matches(name.lower(), by_lower_case, 1, cutoff=0.8):
        return f"Did you mean `{by_lower_case[close[0]]}` in place of `{name}`?"
    return _NEEDS_EXTERN


def not_64_bit(place: str, directive: str, bits: str) -> BuildError:
    """An assembler puts 32-bit code into a 64-bit object without a warning, and it runs wrongly.

    Only a file that never goes back to 64 bits is refused, since boot code has both kinds.
    """
    return BuildError(
        printable(f"{place}: `{directive}` makes this {bits}-bit code, and {_ONLY_64}.")
    )
