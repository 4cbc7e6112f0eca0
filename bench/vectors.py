"""Vector code: aligned SSE against unaligned, and AVX2 against `qemu-x86_64`."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.common import HARNESS, PROGRAMS, Row, fastest

#: Those of programs/avx2.c. Each takes about a second under QEMU.
KERNELS = (
    *("sum", "sad", "blend", "scan", "chacha", "transpose"),
    *("lookup", "xorshift", "median", "prefix", "gather"),
)
MOST_TIMES_QEMU = 2.5
RUNS = 3


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield _aligned(folder)
        program = folder / "avx2"
        options = ["-O2", "-march=haswell", "-static"]
        subprocess.run(["gcc", *options, "-o", program, PROGRAMS / "avx2.c"], check=True)
        qemu = shutil.which("qemu-x86_64")
        for kernel in KERNELS:
            peer = [[qemu, "-cpu", "max", program, kernel]] if qemu else []
            ours, *others = fastest([[*HARNESS, "run", program, "--", kernel], *peer], RUNS)
            theirs = others[0] if others else None
            target = theirs * MOST_TIMES_QEMU if theirs else None
            yield Row(f"AVX2, {kernel}: qemu-x86_64", ours, theirs, target, "s")


def _aligned(folder: Path) -> Row:
    commands = []
    for move in ("movdqa", "movdqu"):
        source = folder / f"{move}.asm"
        source.write_text(f"%define MOVE {move}\n" + (PROGRAMS / "vector_sum.asm").read_text())
        commands.append([*HARNESS, "run", source])
    aligned, unaligned = fastest(commands, RUNS)
    return Row("a sum with movdqa: the same with movdqu", aligned, unaligned, 1.5 * unaligned, "s")
