"""No bytes, run as code, end or hang Python."""

import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.parametrize(
    ("seed", "count"),
    [
        (0, 30),
        pytest.param(1, 120, marks=pytest.mark.system),
        *(pytest.param(seed, 3000, marks=pytest.mark.exhaustive) for seed in range(2, 8)),
    ],
)
def test_random_bytes(seed, count):
    command = [sys.executable, "-m", "tests.support.cpu.fuzz", str(seed), str(count)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=1200)
    begun = done.stdout.splitlines()
    assert (done.returncode, done.stderr, len(begun)) == (0, "", count), begun[-1:]
