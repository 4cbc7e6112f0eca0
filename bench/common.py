"""What the benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "bench" / "programs"
HARNESS = (sys.executable, "-m", "harness")


class Row(NamedTuple):
    """One measured figure."""

    label: str
    ours: float
    baseline: float | None
    target: float | None
    unit: str


class Cost(NamedTuple):
    seconds: float
    mebibytes: float  # resident, at the peak


def cost(command: Sequence[object]) -> Cost:
    """What a whole process takes. It must succeed."""
    metered = [sys.executable, "-S", str(ROOT / "bench" / "meter.py"), *map(str, command)]
    done = subprocess.run(metered, stdin=subprocess.DEVNULL, cwd=ROOT, capture_output=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr.decode(errors='replace')}")
    return Cost(*map(float, done.stdout.split()))


def fastest(commands: Sequence[Sequence[object]], runs: int) -> list[float]:
    """The best time of each command. They take turns, since a machine's speed drifts."""
    rounds = [[cost(command).seconds for command in commands] for _ in range(runs)]
    return [min(times) for times in zip(*rounds, strict=True)]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
