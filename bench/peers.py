"""The harness side by side with Qiling, qemu-x86_64, plain Unicorn and the real CPU."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import harness
from bench.common import HARNESS, PROGRAMS, ROOT, Row, fastest, seconds
from harness.programs import open_image

#: The work, and how many times faster than Qiling it should be.
WORK = {
    "hello": ("start, print, exit", 3),
    "fib": ("recursive fib(32)", 5),
    "sieve": ("sieve over 10 MB", 2.4),
    "writes": ("50,000 one-byte writes", 6),
}
QILING_PYTHON = Path(os.environ.get("QILING_PYTHON", ROOT / "build/qiling/bin/python"))
QILING = """
import sys
from qiling import Qiling
from qiling.const import QL_VERBOSE
guest = Qiling(sys.argv[1:2], "/", verbose=QL_VERBOSE.OFF)
if sys.argv[2:]:
    from qiling.extensions.tracing.utils import collect_trace
    with collect_trace(guest, "tenet", sys.argv[2]):
        guest.run()
else:
    guest.run()
"""
RUNS, CALLS = 5, 50_000


def measure() -> Iterator[Row]:
    qiling = [QILING_PYTHON, "-c", QILING] if QILING_PYTHON.exists() else None
    if not qiling:
        print("Qiling is left out: `make bench` installs it", file=sys.stderr)
    qemu = shutil.which("qemu-x86_64")
    known = {"Qiling": qiling, "qemu-x86_64": [qemu] if qemu else None, "native": []}
    peers = {peer: command for peer, command in known.items() if command is not None}
    for name, (label, times) in WORK.items():
        path = open_image(PROGRAMS / f"{name}.asm").path
        commands = [[*command, path] for command in ([*HARNESS, "run"], *peers.values())]
        ours, *others = (1000 * each for each in fastest(commands, RUNS))
        for peer, theirs in zip(peers, others, strict=True):
            target = theirs / times if peer == "Qiling" else None
            yield Row(f"{label}: {peer}", ours, theirs, target, "ms")
    yield _trace(qiling)
    yield _calls()


def _trace(qiling: list[Any] | None) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        source, log = Path(folder, "fib.asm"), Path(folder, "trace")
        source.write_text(
            "%define N 22\n%define EXPECTED 17711\n" + (PROGRAMS / "fib.asm").read_text()
        )
        path = open_image(source).path
        peer = [[*qiling, path, log.with_name("tenet")]] if qiling else []
        ours, *others = fastest([[*HARNESS, "trace", path, "-o", log], *peer], 2)
        count = len(log.read_bytes().splitlines())
        theirs = count / others[0] if others else None
    return Row(
        "a full trace: Qiling", count / ours, theirs, theirs and 20 * theirs, "instructions/s"
    )


def _calls() -> Row:
    """The same routine, from the harness with every check on, and from Unicorn with none."""
    import unicorn
    from unicorn import x86_const

    program = harness.load("baremetal")
    code, stack, end = 0x1000, 0x3000, 0x1800
    plain: Any = unicorn.Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_64)
    plain.mem_map(code, stack)
    plain.mem_write(code, program.read("lut_mul"))
    plain.mem_write(stack, end.to_bytes(8, "little"))
    names = ("RAX", "RBX", "RCX", "RDX", "RSI", "RDI", "RBP", *(f"R{n}" for n in range(8, 16)))
    registers = [getattr(x86_const, f"UC_X86_REG_{name}") for name in names]

    def through_unicorn() -> None:
        for value in range(CALLS):
            for register in registers:
                plain.reg_write(register, value)
            plain.reg_write(x86_const.UC_X86_REG_RSP, stack)
            plain.emu_start(code, end)
            for register in registers:
                plain.reg_read(register)

    def through_harness() -> None:
        for value in range(CALLS):
            program.call("lut_mul", value, value)

    ours, theirs = CALLS / seconds(through_harness), CALLS / seconds(through_unicorn)
    return Row("a small routine: plain Unicorn", ours, theirs, 5 * theirs, "calls/s")
