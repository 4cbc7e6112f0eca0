"""What it costs to watch a run: against a plain run, and against valgrind.

bench/debugger.py has the cost of running under the debugger.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import harness
from bench.common import HARNESS, PROGRAMS, Row, fastest, seconds
from harness.observe import coverage
from harness.programs import open_image

RUNS, TESTS, ROUTINES = 3, 300, 5000
KEYS = ("--keys", "enter " + "w*20 d*18 space a*3 wait*8 " * 12)  # 600 frames
#: Each option's target, in times a plain run.
TARGETS = {"--instructions": 2.5, "--record": 2.5, "--strict": 15}
COVERAGE_TARGET = 1.5


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        work = folder / "work"
        subprocess.run(["gcc", "-O2", "-g", "-static", PROGRAMS / "work.c", "-o", work], check=True)
        for label, path in {
            "fib": open_image(PROGRAMS / "fib.asm").path,
            "sieve": open_image(PROGRAMS / "sieve.asm").path,
            "C": work,
        }.items():
            yield from _watched(label, [path], folder, with_valgrind=True)
        # Natively, the games would run in real time.
        yield from _watched("raycaster", ["baremetal", "--size", "160x50", *KEYS], folder)
        yield from _watched("VOXEL", ["voxel", *KEYS], folder)
        yield from _strict("malloc and free", open_image(PROGRAMS / "list.asm").path)
        yield from _strict(f"{ROUTINES:,} routines that run once", _run_once(folder))
    yield _coverage()


def _milliseconds(commands: dict[str, list[object]]) -> dict[str, float]:
    times = fastest([*commands.values()], RUNS)
    return {name: 1000 * time for name, time in zip(commands, times, strict=True)}


def _against_plain(label: str, option: str, ms: dict[str, float]) -> Row:
    target = TARGETS[option] * ms["plain"] if option in TARGETS else None
    return Row(f"{label}, {option}: a plain run", ms[option], ms["plain"], target, "ms")


def _watched(
    label: str, program: list[object], folder: Path, with_valgrind: bool = False
) -> Iterator[Row]:
    run = [*HARNESS, "run", *program]
    commands = {
        "plain": run,
        "--instructions": [*run, "--instructions", 10**12],
        "--record": [*run, "--record", folder / "run.rec"],
        "--strict": [*run, "--strict"],
        "profile": [*HARNESS, "profile", *program],
    }
    if with_valgrind:
        output = f"--callgrind-out-file={folder}/callgrind"
        commands["callgrind"] = ["valgrind", "-q", "--tool=callgrind", output, *program]
        commands["memcheck"] = ["valgrind", f"--log-file={folder}/memcheck", *program]
    ms = _milliseconds(commands)
    for option in (*TARGETS, "profile"):
        yield _against_plain(label, option, ms)
    if with_valgrind:
        yield Row(f"{label}, --strict: memcheck", ms["--strict"], ms["memcheck"], None, "ms")
        callgrind = ms["callgrind"]
        yield Row(f"{label}, profile: callgrind", ms["profile"], callgrind, callgrind, "ms")


def _strict(label: str, program: Path) -> Iterator[Row]:
    run: list[object] = [*HARNESS, "run", program]
    ms = _milliseconds({"plain": run, "--strict": [*run, "--strict"]})
    yield _against_plain(label, "--strict", ms)


def _run_once(folder: Path) -> Path:
    """A program whose whole cost is that of copying its blocks."""
    numbers = range(ROUTINES)
    lines = [
        "global _start\n_start:",
        *(f"call routine{number}" for number in numbers),
        "mov eax, 60\nxor edi, edi\nsyscall",
        *(f"routine{number}: add rax, [variable{number}]\nret" for number in numbers),
        "section .data",
        *(f"variable{number}: dq 1" for number in numbers),
    ]
    source = folder / "once.asm"
    source.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return open_image(source).path


def _coverage() -> Row:
    """As the `program` fixture does it: one load, and a restore before each test. Each run with
    coverage begins with nothing covered."""

    def tests() -> None:
        program = harness.load("baremetal")
        for _ in range(TESTS):
            program.restore()
            program.call("init_game")

    tests()
    plain, covered = [], []
    for _ in range(RUNS):
        plain.append(seconds(tests))
        coverage.active = coverage.Coverage(branches=True)
        covered.append(seconds(tests))
        coverage.active = None
    ours, alone = 1000 * min(covered) / TESTS, 1000 * min(plain) / TESTS
    label = "--asm-cov on a test of init_game: the test alone"
    return Row(label, ours, alone, COVERAGE_TARGET * alone, "ms")
