"""How long a program takes to build, and to start once it is in the cache."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.common import HARNESS, ROOT, Row, cost, fastest

TEXTBOOK = ROOT / "tests/harness/build/textbook"
PLAIN = "global _start\n_start: mov eax, 60\nxor edi, edi\nsyscall\n"
RUNS = 9
MOST_PLAIN_STARTS = 2.5  # the target for a program that uses the C library


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        plain = Path(name, "plain.asm")
        plain.write_text(PLAIN)
        programs = {
            "a program with no C library": [plain],
            "a `printf` program": [TEXTBOOK / "floats.asm"],
            "C, NASM and GNU syntax together": sorted((TEXTBOOK / "mixed").iterdir()),
        }
        commands = [[*HARNESS, "run", *files] for files in programs.values()]
        start, printf, _ = fastest(commands, RUNS)
        label = "`harness run` of a cached `printf` program"
        yield Row(label, 1e3 * printf, 1e3 * start, MOST_PLAIN_STARTS * 1e3 * start, "ms")
        # A new definition makes each a new build.
        defines = (f"-DRUN_{os.getpid()}_{number}" for number in itertools.count())
        for label, command in zip(programs, commands, strict=True):
            first = min(cost([*command, next(defines)]).seconds for _ in range(RUNS))
            yield Row(f"building and running {label}", 1e3 * first, None, None, "ms")
