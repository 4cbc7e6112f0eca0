"""The wheel, in a Python for 64-bit Arm under QEMU: the CPU of most Macs, and another of Unicorn's
code generators. `.ci/arm-tools build/arm` fetches that Python."""

import shutil
import sys

import pytest

from tests.support import ROOT, need
from tests.support.packaging import (
    EXAMPLES,
    PLAY,
    PLAYING,
    cache_with_musl,
    install_for_host,
    make_sysroot,
    only_nasm,
    run,
    shared_wheel,
    textbook_command,
    textbook_here,
)

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("arm")]

SYSTEM = ROOT / "build/arm/root"


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    """Runs Python there."""
    python = [need("qemu-aarch64"), "-L", SYSTEM, need(str(SYSTEM / "usr/bin/python3"))]
    version = run(*python, "-V").split()[1]
    folder = tmp_path_factory.mktemp("arm")
    wheel, site = shared_wheel(tmp_path_factory), folder / "site"
    pip_options = [f"--platform=manylinux{each}_aarch64" for each in ("2014", "_2_28")]
    pip_options += ["--python-version", version]
    installed = install_for_host(wheel, site, {"platform_machine": "aarch64"}, pip_options)
    assert {"ziglang", "wasmtime"} <= installed
    # The kernel here cannot start an Arm program by itself, so zig goes through QEMU by a script.
    zig = site / "ziglang/zig"
    zig.rename(zig.with_name("zig-arm"))
    zig.write_text(f'#!/bin/sh\nexec {python[0]} "$0-arm" "$@"\n')
    zig.chmod(0o755)
    environment = {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": ""}
    environment |= cache_with_musl(folder / "cache")
    environment |= {"PATH": only_nasm(folder / "bin")}
    return lambda *arguments, **options: run(*python, *arguments, env=environment, **options)


def test_play_gives_the_same_screen_and_its_recording_replays_here(arm, tmp_path):
    there = arm(*PLAY, "--record", "run.rec", cwd=tmp_path)
    assert there == run(sys.executable, *PLAY, cwd=ROOT) and PLAYING in there
    replay = ["-m", "harness", "run", "--replay", tmp_path / "run.rec"]
    assert run(sys.executable, *replay, cwd=ROOT) == there


def test_a_trace_and_a_crash_report_are_the_same(arm, tmp_path):
    trace = ["-m", "harness", "trace", "examples/average.asm"]
    there = arm(*trace, cwd=ROOT, succeeds=False)
    same_linker = {"PATH": only_nasm(tmp_path / "bin")}  # or the addresses would differ
    assert there == run(sys.executable, *trace, cwd=ROOT, env=same_linker, succeeds=False)
    assert "division by zero" in there


def test_the_examples_pass(arm, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    printed = arm("-m", "pytest", "examples", "--asm-cov", cwd=tmp_path)
    assert " passed" in printed and "13/13" in printed


@pytest.mark.parametrize("names", EXAMPLES)
def test_c_libc_and_gnu_syntax_need_only_nasm_beside_the_wheel(arm, tmp_path, names):
    assert arm(*textbook_command(tmp_path, names), cwd=tmp_path) == textbook_here(tmp_path, names)


@pytest.mark.exhaustive
def test_a_dynamic_program_runs_with_a_sysroot(arm, tmp_path):
    make_sysroot(tmp_path / "libraries", "/bin/echo")
    command = ["-m", "harness", "run", "/bin/echo", "--sysroot", "libraries", "--", "hello"]
    assert arm(*command, cwd=tmp_path) == "hello\n"
