"""The program's source files: the addresses of each line, and the line that the user means."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from harness.binary.elf import Image
from harness.binary.lines import Line, shown, source_lines
from harness.errors import UsageError

_FILE_AND_LINE = re.compile(r"(?:(.+):)?(\d{1,9})")


class Sources:
    """The source of one build. Each file is read once, so that later edits do not change it."""

    def __init__(self, image: Image) -> None:
        self._image = image
        source_lines.cache_clear()
        self._texts: dict[Path, list[str]] = {}

    def text(self, path: Path) -> list[str]:
        if path not in self._texts:
            lines = source_lines(path)
            self._texts[path] = lines[:-1] if lines[-1:] == [""] else lines
        return self._texts[path]

    def line_at(self, address: int) -> Line | None:
        """The source line of an address. None if it has none, or if the file is missing."""
        line = self._image.lines.at(address)
        return Line(line.path, line.number) if line and self.text(line.path) else None

    def begins_line(self, address: int) -> bool:
        line = self.line_at(address)
        return line is not None and address in self.addresses(line)

    @cached_property
    def _starts(self) -> dict[Path, dict[int, list[int]]]:
        """By file and line number, the addresses at which the line's code begins."""
        starts: dict[Path, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        previous_end, previous_line = None, None
        for span in self._image.lines.spans:
            line = span.line.path, span.line.number
            continues_previous = span.start == previous_end and line == previous_line
            if not continues_previous:
                starts[span.line.path][span.line.number].append(span.start)
            previous_end, previous_line = span.end, line
        return starts

    @property
    def files(self) -> list[Path]:
        return [path for path in self._starts if self.text(path)]

    def addresses(self, line: Line) -> list[int]:
        """Where a line's code begins. A line that has been included twice has two such places."""
        return self._starts.get(line.path, {}).get(line.number, [])

    def with_code(self, line: Line) -> Line:
        """This line, or else the next that has code."""
        self.text(line.path)  # Read it before it is edited, since `moved` will need it.
        numbers = sorted(self._starts.get(line.path, ()))
        index = bisect_left(numbers, line.number)
        if index == len(numbers):
            where = f"at or after line {line.number} of" if numbers else "from"
            raise UsageError(f"the program has no code {where} {shown(line.path)}")
        return Line(line.path, numbers[index])

    def file(self, name: str) -> Path | None:
        """The source file whose path ends in this name."""
        parts = Path(name).parts
        found = [path for path in self.files if path.parts[-len(parts) :] == parts]
        if len(found) > 1:
            raise UsageError(f"{name} may be {' or '.join(map(shown, found))}")
        return found[0] if found else None

    def parse_line(self, text: str, current: Path | None) -> Line | None:
        """The line that `12`, `sort.asm:12` or `sort.asm` means, or None for any other text."""
        match = _FILE_AND_LINE.fullmatch(text)
        if match is None:
            path = self.file(text)
            return Line(path, 1) if path else None
        name, number = match.groups()
        path = self.file(name) if name else current
        if path is None:
            raise UsageError(f"the program has no source file {name or 'here'}")
        return Line(path, int(number))

    def moved(self, line: Line, old: Sources) -> Line:
        """Where a line of an earlier build is, now that its file has been edited."""
        matcher = SequenceMatcher(None, old.text(line.path), self.text(line.path), autojunk=False)
        for _, old_start, old_end, start, end in matcher.get_opcodes():
            if old_start < line.number <= old_end:
                number = start + line.number - old_start
                last = max(end, start + 1)  # If its lines were deleted, take the next one.
                return Line(line.path, min(number, last))
        return line
