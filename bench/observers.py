"""What it costs to watch a run: against a plain run, and against valgrind."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import harness
from bench.common import HARNESS, PROGRAMS, Row, fastest, seconds
from harness.observe import coverage
from harness.programs import open_image

RUNS, TESTS = 3, 300
PLAY = ("--size", "160x50", "--keys", "enter " + "w*20 d*18 space a*3 wait*8 " * 12)


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        work = folder / "work"
        subprocess.run(["gcc", "-O2", "-g", "-static", PROGRAMS / "work.c", "-o", work], check=True)
        programs = {
            "fib": [open_image(PROGRAMS / "fib.asm").path],
            "sieve": [open_image(PROGRAMS / "sieve.asm").path],
            "C": [work],
            "raycaster": ["baremetal", *PLAY],
        }
        for label, program in programs.items():
            yield from _watched(label, program, folder)
    yield _coverage()


def _watched(label: str, program: list[object], folder: Path) -> Iterator[Row]:
    run = [*HARNESS, "run", *program]
    commands = {
        "plain": run,
        "--instructions": [*run, "--instructions", 10**12],
        "--record": [*run, "--record", folder / "run.rec"],
        "--strict-memory": [*run, "--strict-memory"],
        "profile": [*HARNESS, "profile", *program],
    }
    if label != "raycaster":  # Natively it would run in real time.
        out = f"--callgrind-out-file={folder}/callgrind"
        commands["callgrind"] = ["valgrind", "-q", "--tool=callgrind", out, *program]
        commands["memcheck"] = ["valgrind", f"--log-file={folder}/memcheck", *program]
    times = dict(zip(commands, fastest([*commands.values()], RUNS), strict=True))
    ms = {name: 1000 * time for name, time in times.items()}
    for option, most in (("--instructions", 2.5), ("--record", 2.5), ("--strict-memory", 15)):
        yield Row(
            f"{label}, {option}: a plain run", ms[option], ms["plain"], most * ms["plain"], "ms"
        )
    if "callgrind" in ms:
        yield Row(
            f"{label}, --strict-memory: memcheck", ms["--strict-memory"], ms["memcheck"], None, "ms"
        )
        yield Row(
            f"{label}, profile: callgrind", ms["profile"], ms["callgrind"], ms["callgrind"], "ms"
        )
    else:
        yield Row(f"{label}, profile: a plain run", ms["profile"], ms["plain"], None, "ms")


def _coverage() -> Row:
    """As the `program` fixture does it: one load, and a restore before each test."""

    def tests() -> None:
        program = harness.load("baremetal")
        for _ in range(TESTS):
            program.restore()
            program.call("init_game")

    tests()
    plain = min(seconds(tests) for _ in range(RUNS))
    covered = []
    for _ in range(RUNS):
        coverage.active = coverage.Coverage(branches=True)
        covered.append(seconds(tests))
    coverage.active = None
    ours, theirs = 1000 * min(covered) / TESTS, 1000 * plain / TESTS
    return Row("--asm-cov on a test of init_game: the test alone", ours, theirs, 1.5 * theirs, "ms")
