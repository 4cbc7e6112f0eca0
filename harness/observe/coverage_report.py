"""Coverage by source line: as data that can be merged, as a table, and as lcov."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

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


def collect(coverage: Coverage) -> Files:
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
    data = span.data or is_data(span.line.text)
    return bool(section and section.executable and section.name[:8] != ".harness" and not data)


def _measure(
    image: Image, span: Span, directions: dict[int, int], ran: set[int], branches: bool
) -> list[int]:
    jumps = [each for each in _instructions(image, span) if each.is_branch] if branches else []
    return [RAN * (span.start in ran), *(directions.get(jump.address, 0) for jump in jumps)]


def _instructions(image: Image, span: Span) -> Iterator[Instruction]:
    section = image.section_at(span.start)
    offset = section.offset - section.address if section else 0
    return decode_all(span.start, image.data[offset + span.start : offset + span.end])


def merge(files: Files, more: Files) -> None:
    for path, lines in more.items():
        for number, found in lines.items():
            known = files.setdefault(path, {}).setdefault(number, [])
            known += [0] * (len(found) - len(known))
            for index, bits in enumerate(found):
                known[index] |= bits


def _counts(lines: list[list[int]]) -> tuple[int, int, int, int]:
    """Lines run, lines, branch directions taken, branch directions."""
    branches = [bits for line in lines for bits in line[1:]]
    return (
        sum(line[0] for line in lines),
        len(lines),
        sum(map(int.bit_count, branches)),
        2 * len(branches),
    )


def line_percentage(files: Files) -> float:
    ran, total, *_ = _counts([line for lines in files.values() for line in lines.values()])
    return 100 * ran / total if total else 0


def table(files: Files) -> list[str]:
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
    runs = (list(run) for ran, run in groupby(sorted(lines), lambda n: lines[n][0]) if not ran)
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def lcov(files: Files) -> str:
    """Counts are 1 or 0: whether it ran, not how often."""
    text = []
    for path, lines in sorted(files.items()):
        text += ["TN:", f"SF:{path}"]
        for number, (ran, *branches) in sorted(lines.items()):
            for block, bits in enumerate(branches):
                for branch, direction in enumerate((TAKEN, NOT_TAKEN)):
                    taken = int(bool(bits & direction)) if ran else "-"
                    text.append(f"BRDA:{number},{block},{branch},{taken}")
        hit, total, directions_hit, directions = _counts([*lines.values()])
        text += [f"BRF:{directions}", f"BRH:{directions_hit}"]
        text += [f"DA:{number},{line[0]}" for number, line in sorted(lines.items())]
        text += [f"LF:{total}", f"LH:{hit}", "end_of_record"]
    return "".join(f"{line}\n" for line in text)
