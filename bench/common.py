"""What the benchmarks share."""

import os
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
    label: str
    ours: float
    baseline: float | None
    target: float | None
    unit: str


class Cost(NamedTuple):
    seconds: float
    mebibytes: float  # resident, at the peak


def cost(command: Sequence[object], stdin: Path | None = None) -> Cost:
    """Of a whole process, whose output is thrown away. It must succeed."""
    with open(stdin or os.devnull, "rb") as source:
        started = time.perf_counter()
        process = subprocess.Popen(
            [*map(str, command)], stdin=source, stdout=subprocess.DEVNULL, cwd=ROOT
        )
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(seconds, usage.ru_maxrss / 1024)


def fastest(command: Sequence[object], runs: int) -> float:
    return min(cost(command).seconds for _ in range(runs))


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
