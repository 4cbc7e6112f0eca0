"""C programs built for a Haswell print what they print natively."""

import subprocess
from pathlib import Path

import pytest

from tests.support import need
from tests.support.differential import compare, native_only

pytestmark = [native_only, pytest.mark.system]

PROGRAMS = Path(__file__).parent / "programs"


@pytest.mark.parametrize(
    ("name", "linking"),
    [
        ("vectorized", "-static-pie"),
        ("library", "-static"),
        pytest.param("vectorized", "-static", marks=pytest.mark.exhaustive),
        pytest.param("library", "-static-pie", marks=pytest.mark.exhaustive),
    ],
)
def test_a_program_built_for_haswell(name, linking, tmp_path):
    program, source = tmp_path / name, PROGRAMS / f"{name}.c"
    options = ["-O3", "-march=haswell", linking]
    subprocess.run([need("gcc"), *options, source, "-lm", "-o", program], check=True)
    outcome = compare(tmp_path, program)
    assert outcome.status == 0 and len(outcome.stdout) > 10
