"""Each feature on a large job and on a tenth of it. Neither CPU time nor memory may grow faster.

A job is a whole process with an empty cache, so it includes starting Python and building.
"""

import os
import resource
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from bench import scaling_jobs
from bench.common import HARNESS, PROGRAMS, ROOT, Cost, Row, cost
from bench.scaling_jobs import many_routines

MOST_GROWTH = 12  # for ten times the job, with room for noise
LAP, FRAMES_IN_A_LAP = "w*20 d*18 space a*3 wait*8 ", 50
RUN = (*HARNESS, "run")
ASSIGNMENT = ROOT / "examples" / "assignment"
TESTS_FAILED, LIMIT_REACHED, CRASHED = 1, 124, 139  # exit statuses

Command = Sequence[object]


class Job(NamedTuple):
    label: str  # with {} for the size
    size: int
    #: Writes the job's files in an empty folder, and gives its command.
    prepare: Callable[[Path, int], Command]


def _expecting(status: int, command: Command) -> Command:
    """The command, made to succeed only with that status, and with its stderr dropped too."""
    return ["sh", "-c", f'"$@" 2>&1; test $? = {status}', "sh", *command]


def _written(path: Path, lines: Sequence[str]) -> Path:
    path.write_text("\n".join(lines) + "\n")
    return path


def _play(frames: int) -> list[str]:
    return ["--keys", "enter " + LAP * (frames // FRAMES_IN_A_LAP), "--frames", str(frames)]


def _on_routines(*words: str) -> Callable[[Path, int], Command]:
    return lambda folder, count: _expecting(0, [*HARNESS, *words, many_routines(folder, count)])


def _c_functions(folder: Path, count: int) -> Command:
    lines = ["#include <stdio.h>"]
    lines += [f'void f{n}(int x) {{ printf("%d\\n", x * {n}); }}' for n in range(count)]
    lines += ["int main(int count) {", *(f"f{n}(count);" for n in range(count)), "}"]
    return [*RUN, _written(folder / "functions.c", lines)]


def _many_files(folder: Path, count: int) -> Command:
    files = [_written(folder / f"f{n}.asm", [f"global f{n}", f"f{n}: ret"]) for n in range(count)]
    calls = [f"extern f{n}\ncall f{n}" for n in range(count)]
    main = ["global main", "main: push rax", *calls, "pop rcx", "xor eax, eax", "ret"]
    return [*RUN, _written(folder / "main.asm", main), *files]


def _heap_blocks(folder: Path, count: int) -> Command:
    source = f"""
        #include <stdlib.h>
        char *blocks[{count}];
        int main(void) {{
            for (int i = 0; i < {count}; i++) *(blocks[i] = malloc(1 + i % 100)) = 1;
            for (int i = 0; i < {count}; i++) free(blocks[i]);
        }}"""
    return [*RUN, "--strict", _written(folder / "heap.c", [source])]


def _unrolled_avx2(folder: Path, count: int) -> Command:
    names = ["vpaddd", "vpshufb", "vpmullw", "vfmadd231ps", "vpermd", "vpunpcklbw", "vmulps"]
    body = [f"{names[n % 7]} ymm{n % 16}, ymm{n % 13}, ymm{n % 11}" for n in range(count)]
    lines = ["global main", "main:", *body, "vzeroupper", "xor eax, eax", "ret"]
    return [*RUN, _written(folder / "unrolled.asm", lines)]


def _long_trace(folder: Path, instructions: int) -> Command:
    trace = [*HARNESS, "trace", PROGRAMS / "fib.asm", "--instructions", instructions]
    return _expecting(LIMIT_REACHED, trace)


def _late_crash(folder: Path, millions: int) -> Command:
    lines = ["global _start", f"_start: mov rcx, {millions * 500_000}", ".next: dec rcx"]
    source = _written(folder / "crash.asm", [*lines, "jnz .next", "hlt"])
    return _expecting(CRASHED, [*RUN, source])


def _record(folder: Path, frames: int) -> Command:
    return [*RUN, *_play(frames), "--record", folder / "run.rec"]


def _replay(folder: Path, frames: int) -> Command:
    cost(_record(folder, frames))
    return [*RUN, "--replay", folder / "run.rec"]


def _pipe(folder: Path, megabytes: int) -> Command:
    size = megabytes * 1_000_000
    script = f'test $(head -c {size} /dev/zero | "$@" | wc -c) = {size}'
    return ["sh", "-c", script, "sh", *RUN, PROGRAMS / "cat.asm"]


def _large_screenshot(folder: Path, cells: int) -> Command:
    rows = round((cells / 3) ** 0.5)
    return [*RUN, "--size", f"{3 * rows}x{rows}", *_play(50), "--screenshot", folder / "last.png"]


def _gif(folder: Path, frames: int) -> Command:
    return [*RUN, *_play(frames), "--screenshot", folder / "all.gif"]


def _pytest(folder: Path, *options: object) -> Command:
    """Of the tests in a folder, with no plugin but ours."""
    settings = _written(folder / "pytest.ini", ["[pytest]"])
    plugins = ["--disable-plugin-autoload", "-p", "harness.testing.plugin"]
    return [sys.executable, "-m", "pytest", "-q", "-c", settings, *plugins, folder, *options]


def _tests_of_routines(*options: str) -> Callable[[Path, int], Command]:
    """A test for each routine, so that the program grows with the tests."""

    def prepare(folder: Path, count: int) -> Command:
        source = many_routines(folder, count)
        test = [
            "import pytest",
            f"@pytest.mark.parametrize('n', range({count}))",
            "def test_it(program, n):",
            "    assert program.call(f'routine{n}').stdout == b'%d\\n' % n",
        ]
        _written(folder / f"test_{source.stem}.py", test)
        return _pytest(folder, *options)

    return prepare


def _class(folder: Path, count: int) -> Command:
    """The example's submissions in turn, each with a comment of its own so that it is built."""
    for name in ("test_largest.py", "largest.asm", "driver.c"):
        shutil.copy(ASSIGNMENT / name, folder)
    originals = sorted(ASSIGNMENT.glob("submissions/*/*.asm"))
    for number in range(count):
        original = originals[number % len(originals)]
        submission = folder / "class" / f"student {number}"
        submission.mkdir(parents=True)
        _written(submission / original.name, [original.read_text(), f"; {number}"])
    options = [f"--asm-submissions={folder / 'class'}", f"--asm-reports={folder / 'reports'}"]
    return _expecting(TESTS_FAILED, _pytest(folder, *options))


def _python(job: Callable[[Path, int], None]) -> Callable[[Path, int], Command]:
    module = scaling_jobs.__name__
    return lambda folder, size: [sys.executable, "-m", module, job.__name__, folder, size]


JOBS = [
    # NASM's own time grows with the square of this size, and is the larger part past 3,000.
    Job("run: {} NASM routines that call printf", 2_000, _on_routines("run")),
    Job("run: {} C functions", 2_000, _c_functions),
    Job("run: {} files", 200, _many_files),
    Job("run: {} AVX2 instructions with no jump", 10_000, _unrolled_avx2),
    Job("run: a pipe of {} MB", 100, _pipe),
    Job("run: a crash after {} million instructions", 500, _late_crash),
    Job("run: a PNG of {} cells", 100_000, _large_screenshot),
    Job("run: a GIF of {} frames", 500, _gif),
    Job("run --record: {} frames", 3_000, _record),
    Job("run --replay: {} frames", 3_000, _replay),
    Job("run --strict: {} routines", 2_000, _on_routines("run", "--strict")),
    Job("run --strict: {} heap blocks", 500_000, _heap_blocks),
    Job("profile: {} routines", 2_000, _on_routines("profile")),
    Job("trace: {} routines", 2_000, _on_routines("trace")),
    Job("trace: {} instructions of a recursion", 1_000_000, _long_trace),
    Job("debug: {} routines, to the end and back", 2_000, _python(scaling_jobs.debug_routines)),
    Job("Python: an AVX2 call on {} rows of 3,840", 2_000, _python(scaling_jobs.blend_frame)),
    Job("Python: a strict call on one channel of {} rows", 500, _python(scaling_jobs.one_channel)),
    Job("Python: {} strict AVX2 calls", 3_000, _python(scaling_jobs.strict_calls)),
    Job("Python: a trace of a call on {} words", 10_000, _python(scaling_jobs.trace_call)),
    Job("Python: {} runs of a printf program", 50, _python(scaling_jobs.whole_runs)),
    Job("pytest --asm-cov: {} routines and tests", 1_000, _tests_of_routines("--asm-cov")),
    Job("pytest --asm-strict: {} routines and tests", 1_000, _tests_of_routines("--asm-strict")),
    Job("pytest --asm-submissions: a class of {}", 50, _class),
]


def _cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_cost(job: Job, size: int) -> Cost:
    """The job's CPU time, with that of the tools that it starts, and its peak memory."""
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, HARNESS_CACHE=cache),
    ):
        command = job.prepare(Path(folder), size)
        before = _cpu_seconds_of_children()
        mebibytes = cost(command).mebibytes
        return Cost(_cpu_seconds_of_children() - before, mebibytes)


def measure() -> Iterator[Row]:
    for job in JOBS:
        small, large = cpu_cost(job, job.size // 10), cpu_cost(job, job.size)
        label = job.label.format(f"{job.size:,}")
        yield Row(label, large.seconds, small.seconds, MOST_GROWTH * small.seconds, "s of CPU")
        yield Row("", large.mebibytes, small.mebibytes, MOST_GROWTH * small.mebibytes, "MiB")
