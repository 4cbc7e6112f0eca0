"""Each feature on a large job and on a tenth of it. Neither time nor memory may grow faster."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bench.common import HARNESS, PROGRAMS, Row, cost
from bench.raycaster import per_tick

MOST_GROWTH = 12  # for ten times the job, with room for noise
LAP = "w*20 d*18 space a*3 wait*8 "  # 50 frames


def _play(frames: int) -> list[str]:
    return ["--keys", "enter " + LAP * (frames // 50), "--frames", str(frames)]


def _pytest(folder: Path, tests: int, *options: str) -> list[object]:
    path = folder / "test_many.py"
    path.write_text(
        "import pytest\n@pytest.mark.asm('baremetal')\n"
        f"@pytest.mark.parametrize('n', range({tests}))\n"
        "def test_it(program, n):\n    program.call('init_game')\n    program.call('update_game')\n"
    )
    plugins = ("-p", "harness.testing.plugin", "-p", "no:cacheprovider")
    return [sys.executable, "-m", "pytest", "-q", "-c", "/dev/null", *plugins, path, *options]


def _commands(folder: Path) -> dict[str, Callable[[int], Sequence[object]]]:
    """Each makes the command for 1 or for 10 units of its job."""
    run, recording = [*HARNESS, "run"], folder / "run.rec"
    sizes = {1: "316x95", 10: "1000x300"}

    def replay(scale: int) -> list[object]:
        cost([*run, *_play(1000 * scale), "--record", recording])
        return [*run, "--replay", recording]

    def crash(scale: int) -> list[object]:
        source = folder / "crash.asm"
        source.write_text(
            f"global _start\n_start: mov rcx, {5 * scale}0_000_000\n.l: dec rcx\njnz .l\nhlt\n"
        )
        return ["sh", "-c", '"$@" 2>&1 | grep -q jne', "sh", *run, source]

    def large_source(scale: int) -> list[object]:
        source, names = folder / "large.asm", range(1000 * scale)
        lines = ["global _start", "_start:", *(f"call f{n}" for n in names)]
        lines += ["mov eax, 60", "xor edi, edi", "syscall"]
        lines += [f"f{n}: add rax, [v{n}]\nret" for n in names]
        source.write_text("\n".join([*lines, "section .data", *(f"v{n}: dq 1" for n in names)]))
        return [*run, "--strict", source]

    return {
        "headless, 100,000 frames": lambda n: [*run, *_play(10_000 * n)],
        "headless, 300 frames at 1000x300": lambda n: [*run, "--size", sizes[n], *_play(300)],
        "strict, 500 frames": lambda n: [*run, "--strict", *_play(50 * n)],
        "strict, a source of 10,000 routines": large_source,
        "profile, 2,000 frames": lambda n: [*HARNESS, "profile", *_play(200 * n)],
        "trace, 2 million instructions": lambda n: [
            *("sh", "-c", '"$@" 2>/dev/null; test $? = 124', "sh"),
            *(*HARNESS, "trace", PROGRAMS / "fib.asm", "--instructions", 200_000 * n),
        ],
        "trace of one routine, 5,000 frames": lambda n: [
            *(*HARNESS, "trace", "--routine", "fire_gun", *_play(500 * n))
        ],
        "record, 10,000 frames": lambda n: [*run, *_play(1000 * n), "--record", recording],
        "replay, 10,000 frames": replay,
        "a crash after 1,000 million instructions": crash,
        "PNG of 1000x300": lambda n: [
            *run,
            "--size",
            sizes[n],
            *_play(50),
            "--screenshot",
            folder / "s.png",
        ],
        "GIF, 3,000 frames": lambda n: [*run, *_play(300 * n), "--screenshot", folder / "s.gif"],
        "pytest, 5,000 tests": lambda n: _pytest(folder, 500 * n),
        "pytest --asm-cov, 500 tests": lambda n: _pytest(folder, 50 * n, "--asm-cov"),
    }


def _row(label: str, small: float, large: float, unit: str) -> Row:
    return Row(label, large, small, MOST_GROWTH * small, unit)


def _fight(folder: Path, enemies: int) -> float:
    rows = ["#" * 14, *(f"#{'.' * 12}#" for _ in range(9)), "#" * 14]
    cells = [list(row) for row in rows]
    cells[5][1] = ">"
    for index in range(enemies):
        cells[1 + index % 9][3 + index // 9] = "E"
    (folder / "fight.level").write_text("\n".join(map("".join, cells)))
    return per_tick([str(folder / "fight.level")], (240, 67), "d space a space " * 9)[
        "instructions"
    ]


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for label, command in _commands(folder).items():
            small, large = cost(command(1)), cost(command(10))
            yield _row(label, small.seconds, large.seconds, "s")
            yield _row("", small.mebibytes, large.mebibytes, "MiB")
        piped = []
        for megabytes in (10, 100):
            pipe = f'head -c {megabytes}000000 /dev/zero | "$@" | wc -c | grep -q {megabytes}000000'
            piped.append(cost(["sh", "-c", pipe, "sh", *HARNESS, "run", PROGRAMS / "cat.asm"]))
        yield _row("a pipe of 100 MB", piped[0].seconds, piped[1].seconds, "s")
        yield _row("", piped[0].mebibytes, piped[1].mebibytes, "MiB")
        yield _row(
            "a tick at 240x67, 60 enemies", _fight(folder, 6), _fight(folder, 60), "instructions"
        )
