"""What the tests share."""

import os
import shutil
from pathlib import Path

import pytest

from harness.build import tools

ROOT = Path(__file__).resolve().parents[2]

#: Elsewhere than on x86-64 Linux, a program of one of these names is for another CPU or another
#: format of executable, such as Apple's `ld`.
NATIVE_TOOLS = frozenset({
    "gcc", "musl-gcc", "ld", "ar", "as", "strip", "objdump", "objcopy", "addr2line", "readelf",
    "gdb", "strace", "valgrind", "busybox", "wine",
})  # fmt: skip


def need_native():
    """Skip the test unless this host can execute x86-64 Linux programs."""
    if not tools.is_native():
        pytest.skip("needs x86-64 Linux")


def need(program):
    """The path of an optional program. Without it a test is skipped, or in CI fails."""
    if program in NATIVE_TOOLS:
        need_native()
    path = shutil.which(program)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path


def sweep(cases, *, in_ci):
    """Cases for `parametrize`. All but those `in_ci` run only in `make test-exhaustive`."""
    assert all(case in cases for case in in_ci)
    exhaustive = pytest.mark.exhaustive
    return [case if case in in_ci else pytest.param(case, marks=exhaustive) for case in cases]
