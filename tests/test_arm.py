"""The wheel, in a Python for 64-bit Arm under QEMU: the CPU of most Macs, and another of Unicorn's
code generators. `.ci/arm-tools build/arm` fetches that Python."""

import shutil
import sys

import pytest

from tests.support import ROOT, need
from tests.support.packaging import PLAY, PLAYING, make_package, run

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("arm")]

SYSTEM = ROOT / "build/arm/root"


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    """Runs Python there."""
    python = [need("qemu-aarch64"), "-L", SYSTEM, need(str(SYSTEM / "usr/bin/python3"))]
    version = run(*python, "-V").split()[1]
    folder = tmp_path_factory.mktemp("arm")
    wheel, site = make_package("wheel", ROOT, folder / "wheel"), folder / "site"
    platforms = [f"--platform=manylinux{each}_aarch64" for each in ("2014", "_2_28")]
    foreign = [*platforms, "--python-version", version, "--only-binary", ":all:"]
    run(sys.executable, "-m", "pip", "install", *foreign, "--target", site, wheel)
    environment = {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": ""}
    return lambda *arguments, **options: run(*python, *arguments, env=environment, **options)


def test_play_gives_the_same_screen_and_its_recording_replays_here(arm, tmp_path):
    there = arm(*PLAY, "--record", "run.rec", cwd=tmp_path)
    assert there == run(sys.executable, *PLAY, cwd=ROOT) and PLAYING in there
    replay = ["-m", "harness", "run", "--replay", tmp_path / "run.rec"]
    assert run(sys.executable, *replay, cwd=ROOT) == there


def test_a_trace_and_a_crash_report_are_the_same(arm):
    trace = ["-m", "harness", "trace", "examples/average.asm"]
    there = arm(*trace, cwd=ROOT, succeeds=False)
    assert there == run(sys.executable, *trace, cwd=ROOT, succeeds=False)
    assert "division by zero" in there


def test_the_examples_pass(arm, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    printed = arm("-m", "pytest", "examples", "--asm-cov", cwd=tmp_path)
    assert " passed" in printed and "13/13" in printed
