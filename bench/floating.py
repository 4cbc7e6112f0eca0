"""Floating-point loops of a static C program, against `qemu-x86_64`."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.common import HARNESS, PROGRAMS, Row, fastest

#: Some of those of programs/floating.c, with their rounds.
LOOPS = {
    "polynomial": 3_000_000,
    "flushing": 3_000_000,
    "sin": 500_000,
    "exp": 1_000_000,
    "printf": 100_000,
    "polynomiall": 1_000_000,
    "logl": 300_000,
}
RUNS = 2


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        program, source = Path(name) / "floating", PROGRAMS / "floating.c"
        subprocess.run(["gcc", "-O2", "-static", "-o", program, source, "-lm"], check=True)
        qemu = shutil.which("qemu-x86_64")
        for loop, rounds in LOOPS.items():
            peer = [[qemu, "-cpu", "max", program, loop, rounds]] if qemu else []
            ours, *others = fastest([[*HARNESS, "run", program, "--", loop, rounds], *peer], RUNS)
            label = f"{loop}, {rounds:,} rounds: qemu-x86_64"
            yield Row(label, ours, others[0] if others else None, None, "s")
