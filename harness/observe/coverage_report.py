"""Coverage by source line: as data that can be merged, as a table, and as lcov."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from harness.binary.declarations import is_data
from harness.binary.elf import Image
from harness.binary.lines import Span, shown
from harness.machine.instruction import Instruction, decode_all
from harness.observe.coverage import Coverage, Ran

RAN = 1
TAKEN, NOT_TAKEN = 1, 2
#: For each file, for each line: RAN or 0, then TAKEN | NOT_TAKEN for each of its branches.
#: A line that a macro or `%rep` repeats counts once.
Files = dict[str, dict[int, list[int]]]


class _Counts(NamedTuple):
    lines_run: int
    lines: int
    directions_taken: int
    directions: int  # two for each branch


def collect(coverage: Coverage) -> Files:
    """What has run, by source line."""
    files: Files = {}
    for image in coverage.programs:
        ran: set[int] = set()
        directions: dict[int, int] = {}  # of each conditional jump
        for fact in coverage.true_facts(image):
            if isinstance(fact, Ran):
                ran.update(range(fact.start, fact.end))
            else:
                direction = TAKEN if fact.is_taken else NOT_TAKEN
                directions[fact.jump] = directions.get(fact.jump, 0) | direction
        for span in image.lines.spans:
            if _is_code(image, span):
                found = _measure(image, span, directions, ran, coverage.branches)
                merge(files, {str(span.line.path): {span.line.number: found}})
    return files


def _is_code(image: Image, span: Span) -> bool:
    section = image.section_at(span.start)
    if section is None or not section.executable or section.name.startswith(".harness"):
        return False
    return not (span.data or is_data(span.line.text))


def _measure(
    image: Image, span: Span, directions: dict[int, int], ran: set[int], branches: bool
) -> list[int]:
    jumps = [each for each in _instructions(image, span) if each.is_branch] if branches else []
    has_run = RAN if span.start in ran else 0
    return [has_run, *(directions.get(jump.address, 0) for jump in jumps)]


def _instructions(image: Image, span: Span) -> Iterator[Instruction]:
    section = image.section_at(span.start)
    offset = section.offset - section.address if section else 0
    return decode_all(span.start, image.data[offset + span.start : offset + span.end])


def merge(files: Files, more: Files) -> None:
    """Add to `files` all that has run in `more`."""
    for path, lines in more.items():
        for number, found in lines.items():
            known = files.setdefault(path, {}).setdefault(number, [])
            known += [0] * (len(found) - len(known))
            for index, bits in enumerate(found):
                known[index] |= bits


def _counts(lines: list[list[int]]) -> _Counts:
    branches = [directions for _, *each in lines for directions in each]
    return _Counts(
        lines_run=sum(1 for ran, *_ in lines if ran),
        lines=len(lines),
        directions_taken=sum(directions.bit_count() for directions in branches),
        directions=2 * len(branches),
    )


def line_percentage(files: Files) -> float:
    counts = _counts([line for lines in files.values() for line in lines.values()])
    return 100 * counts.lines_run / counts.lines if counts.lines else 0


def table(files: Files) -> list[str]:
    """The lines of the report for a terminal."""
    rows = [
        (shown(Path(path)), [*files[path].values()], _missing(files[path]))
        for path in sorted(files)
    ]
    rows.append(("total", [line for _, lines, _ in rows for line in lines], ""))
    width = max(len(name) for name, *_ in rows)
    text = [f"{'file':<{width}} {'lines':>17} {'branches':>17}  lines not run"]
    for name, lines, missing in rows:
        ran, total, taken, directions = _counts(lines)
        text.append(f"{name:<{width}} {_share(ran, total)} {_share(taken, directions)}  {missing}")
    return [line.rstrip() for line in text]


def _share(part: int, whole: int) -> str:
    return f"{f'{part}/{whole}':>12} {100 * part // whole:>3}%" if whole else f"{'-':>17}"


def _missing(lines: dict[int, list[int]]) -> str:
    """The lines that have not run, as in "3, 10-14"."""
    ranges = []
    for has_run, group in groupby(sorted(lines), key=lambda number: lines[number][0]):
        first, *others = group
        if not has_run:
            ranges.append(f"{first}-{others[-1]}" if others else str(first))
    return ", ".join(ranges)


def lcov(files: Files) -> str:
    """A tracefile for lcov's tools. Counts are 1 or 0: whether it ran, not how often."""
    text = []
    for path, lines in sorted(files.items()):
        text += ["TN:", f"SF:{path}"]
        for number, (ran, *branches) in sorted(lines.items()):
            for block, bits in enumerate(branches):
                for branch, direction in enumerate((TAKEN, NOT_TAKEN)):
                    taken = "1" if bits & direction else "0"
                    text.append(f"BRDA:{number},{block},{branch},{taken if ran else '-'}")
        hit, total, directions_hit, directions = _counts([*lines.values()])
        text += [f"BRF:{directions}", f"BRH:{directions_hit}"]
        text += [f"DA:{number},{line[0]}" for number, line in sorted(lines.items())]
        text += [f"LF:{total}", f"LH:{hit}", "end_of_record"]
    return "".join(f"{line}\n" for line in text)
