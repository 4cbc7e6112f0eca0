"""Strict mode against a plain run of the same program, and against valgrind's memcheck."""

import shutil
from collections.abc import Iterator

from bench.common import HARNESS, PROGRAMS, Row, fastest
from harness.programs import open_image

MOST_TIMES = 15
RUNS = 3
GAME = ("--keys", "enter " + "w*20 d*18 space a*3 wait*8 " * 20)


def measure() -> Iterator[Row]:
    for name in ("fib.asm", "sieve.asm", "list.asm", "baremetal", "voxel"):
        is_game = "." not in name
        program = [name, *GAME] if is_game else [PROGRAMS / name]
        commands: list[list[object]] = [
            [*HARNESS, "run", *program],
            [*HARNESS, "run", *program, "--strict"],
        ]
        if not is_game and shutil.which("valgrind"):
            commands.append(["valgrind", "--log-fd=1", open_image(PROGRAMS / name).path])
        plain, strict, *memcheck = fastest(commands, RUNS)
        yield Row(f"{name}, against a plain run", strict, plain, MOST_TIMES * plain, "s")
        yield from (Row(f"{name}, against memcheck", strict, each, None, "s") for each in memcheck)
