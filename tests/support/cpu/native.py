"""Run cases on the host's own CPU."""

import platform
import struct
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.support.cpu import state as layout
from tests.support.cpu.state import CODE_LIMIT, FPU_SIZE, PAGE, REGISTERS, Outcome, State

PAGE_FAULT = 14
_NEEDED = {"avx2", "fma", "f16c", "bmi2", "adx", "sha_ni", "aes", "pclmulqdq", "movbe", "fsgsbase"}
_CODE = struct.Struct(f"<Q{CODE_LIMIT}s")
_OUTCOME = struct.Struct(f"<{REGISTERS.size}s{FPU_SIZE}s256s{PAGE}sQQ")


@cache
def model():
    """The maker and family of the host's CPU, or None if it lacks some of what is offered."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return None
    words = Path("/proc/cpuinfo").read_text().split()
    if not _NEEDED.issubset(words):
        return None
    return words[words.index("vendor_id") + 2], int(words[words.index("family") + 2])


@cache
def _runner():
    """The program, and its folder, which lasts as long as it is referred to."""
    folder = tempfile.TemporaryDirectory()
    program = Path(folder.name, "runner")
    names = ("CODE", "CODE_SIZE", "CODE_LIMIT", "DATA", "READ_ONLY", "FS_BASE", "GS_BASE")
    defines = [f"-D{name}={getattr(layout, name)}" for name in names]
    source = Path(__file__).with_name("runner.asm")
    subprocess.run(["nasm", "-felf64", *defines, "-o", f"{program}.o", source], check=True)
    # At an address that no edge value of a register points to.
    subprocess.run(["ld", "-Ttext-segment=0x5b3a0000", "-o", program, f"{program}.o"], check=True)
    return program, folder


def run(cases):
    """The outcome of each."""
    parts = []
    for case in cases:
        registers, *rest = case.state
        parts += [REGISTERS.pack(*registers), *rest, _CODE.pack(len(case.code), case.code)]
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as results:
        given.write(b"".join(parts))
        given.seek(0)
        status = subprocess.run([_runner()[0]], stdin=given, stdout=results, timeout=300).returncode
        results.seek(0)
        outcomes = [
            Outcome(
                vector, address if vector == PAGE_FAULT else 0, State(REGISTERS.unpack(r), *rest)
            )
            for r, *rest, vector, address in _OUTCOME.iter_unpack(results.read())
        ]
    assert len(outcomes) == len(cases), f"status {status} at {cases[len(outcomes)].text}"
    return outcomes
