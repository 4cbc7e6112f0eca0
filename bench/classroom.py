"""Checked calls with buffers, many allocated blocks, and a whole class's submissions."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import harness
from bench.common import ROOT, Row, seconds

ASSIGNMENT = ROOT / "examples" / "assignment"
SUBMISSIONS, CALLS, BLOCKS = 200, 10_000, 1_000_000
TESTS = """
import random
from array import array

import pytest

import harness

pytestmark = pytest.mark.asm("largest.asm", instructions=100_000, require_global=True)


@pytest.mark.parametrize("seed", range(20))
def test_largest(program, seed):
    values = random.Random(seed).choices(range(-99, 20), k=1 + seed)
    result = program.call("largest", array("i", values), harness.i32(len(values)))
    assert result.signed.eax == max(values)
"""


def measure() -> Iterator[Row]:
    yield from _calls()
    yield Row(
        "200 submissions of 20 tests, half of them wrong, -n 2",
        _seconds_to_grade_a_class(),
        None,
        60,
        "s",
    )


def _calls() -> Iterator[Row]:
    words = harness.load(ROOT / "examples" / "count_words.asm")
    time = seconds(lambda: [words.call("count_words", "to be or not") for _ in range(CALLS)])
    yield Row("a call with a string", CALLS / time, None, None, "calls/s")

    blend = harness.load(ROOT / "examples" / "blend.asm")
    images = np.zeros((2, 16, 64), np.uint8)

    def blend_blocks() -> None:
        for _ in range(CALLS):
            dst, src = (harness.buffer(image, stride=96) for image in images)
            blend.call("blend", dst, 96, src, 96, 64, 16, 32)

    yield Row(
        "an AVX2 blend of two 64x16 blocks", CALLS / seconds(blend_blocks), None, None, "calls/s"
    )
    time = seconds(lambda: [words.allocate(16) for _ in range(BLOCKS)])
    yield Row("allocate a million blocks", time, None, None, "s")


def _seconds_to_grade_a_class() -> float:
    """Every other submission is correct, and the rest have the example's mistakes in turn."""
    correct = ASSIGNMENT / "submissions" / "correct"
    wrong = sorted(set((ASSIGNMENT / "submissions").iterdir()) - {correct})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "test_largest.py").write_text(TESTS)
        for number in range(SUBMISSIONS):
            original = wrong[number // 2 % len(wrong)] if number % 2 else correct
            shutil.copytree(original, folder / "class" / f"s{number:03}")
        plugin = ["-p", "harness.testing.plugin"]
        options = ["-q", "-n", "2", "--asm-submissions=class", "--asm-csv=marks.csv"]
        command = [sys.executable, "-m", "pytest", *plugin, *options]
        time = seconds(lambda: subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL))
        rows = (folder / "marks.csv").read_text("utf-8").splitlines()
    assert sum(",20,20," in row for row in rows) == SUBMISSIONS // 2
    return time
