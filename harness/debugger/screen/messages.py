"""The lines below the panes: what has happened, and what the next instruction will do."""

from __future__ import annotations

import re
import textwrap

from rich.style import Style

from harness.debugger import listing
from harness.debugger.core import Debugger
from harness.debugger.screen import theme
from harness.debugger.screen.theme import Span
from harness.debugger.values import Format, Value
from harness.machine.instruction import CALL, Instruction
from harness.machine.operands import Register

_COMMENT = re.compile(r"(?<!['\"`])[;#] .*")  # but not a ; or # just after a quote
_MORE = [("  v", theme.KEY), (" more", theme.DIM)]


def paragraph(text: str, style: Style, width: int, most: int) -> list[list[Span]]:
    """The first paragraph of a message, wrapped to at most `most` rows. It says if there is
    more.
    """
    summary, _, rest = text.strip().partition("\n\n")
    room = max(width - 2, 10)
    lines = [part for line in summary.split("\n") for part in textwrap.wrap(line, room)]
    rows: list[list[Span]] = [[(f" {line}", style)] for line in lines[:most]]
    if rest or len(lines) > most:
        kept = min(theme.width_of(rows[-1]), width - theme.width_of(_MORE) - 1)
        rows[-1] = [*theme.fitted(rows[-1], kept), *_MORE]
    return rows


def remark(debugger: Debugger) -> list[Span]:
    """A row for when there is no message: the current line's comment, which a pane may cut off."""
    if debugger.execution.furthest == debugger.execution.start:
        return [(" A lower-case key runs forwards, and its upper case backwards.", theme.DIM)]
    line = debugger.sources.line_at(debugger.address)
    comment = _COMMENT.search(line.text) if line and line.path.suffix != ".c" else None
    return [(f" {comment[0]}", theme.COMMENT)] if comment else []


def preview_line(debugger: Debugger, form: Format) -> list[Span]:
    """What the instruction at rip reads, and what it will do."""
    preview, formatter = debugger.preview(), debugger.inspector.formatter
    instruction = debugger.execution.instruction()
    if instruction is None or debugger.ended or debugger.address != instruction.address:
        return []
    if preview.system_call:
        return [(" ▶ ", theme.BRIGHT), (preview.system_call, theme.STRING)]
    spans = [(f" ▶ {_name(debugger, instruction)}", theme.BRIGHT)]
    if preview.decision:
        holds, verdict, reason = preview.decision
        spans.append((" is " if instruction.is_branch else " ", Style()))
        spans.append((verdict, theme.GOOD if holds else theme.NOTICE))
        return [*spans, (f", as {reason}", Style())]
    if preview.target is not None:
        name = debugger.image.library_name(preview.target) or formatter.place(preview.target)
        spans += [(" to ", theme.DIM), (name, theme.POINTER)]
        if instruction.flow != CALL:
            return spans
    for value in preview.inputs:
        spans += [(f"  {value.name}", theme.NAME), ("=", theme.DIM)]
        spans.append((formatter.text(value, form), Style()))
    first = instruction.operands[0] if instruction.operands else None
    if not preview.inputs and isinstance(first, Register):
        spans += [("  writes ", theme.DIM), (first.name, theme.NAME)]
    if preview.written is not None:
        spans += [("  writes to ", theme.DIM), (formatter.place(preview.written), theme.POINTER)]
    return spans


def _name(debugger: Debugger, instruction: Instruction) -> str:
    """The mnemonic; or the whole instruction where the source hides it, as a macro or C does."""
    line = debugger.sources.line_at(instruction.address)
    if line is None or instruction.mnemonic in line.text.lower().split():
        return instruction.mnemonic
    return listing.text_of(debugger.execution, instruction)


def value_line(debugger: Debugger, value: Value) -> list[Span]:
    """The selected value, in each way that it can be read."""
    formatter = debugger.inspector.formatter
    if value.length == 1 and not value.real:
        readings = [formatter.text(value, Format(style)) for style in ("hex", "signed", "unsigned")]
        readings += [formatter.address(value.bits) or "", formatter.hint(value)]
    else:
        readings = [formatter.text(value), hex(value.bits) if value.length == 1 else ""]
    spans = [(f" {value.name}", theme.NAME)]
    for reading in filter(None, dict.fromkeys(readings)):
        spans += [(" = ", theme.DIM), (reading, Style())]
    if value.address is not None:
        spans.append((f"  at {value.address:#x}", theme.DIM))
    return spans
