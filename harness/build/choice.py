"""Chooses between the system's toolchain and zig's."""

from __future__ import annotations

import os
import re

from harness.build import tools
from harness.build.toolchain import SystemToolchain, Toolchain
from harness.build.zig import ZigToolchain
from harness.errors import BuildError


def find_toolchain() -> Toolchain | None:
    """The system's compiler if it makes x86-64 Linux code, or else zig, if either is there."""
    zig = tools.zig()
    for program in tools.compilers():
        about = tools.run([program, "-v"])[1]
        if re.search(r"^Target: x86_64-.*linux", about, re.MULTILINE):
            system = SystemToolchain(program, about)
            if not zig or os.environ.get("HARNESS_CC") or _has_libc(system):
                return system
    if zig is None or os.environ.get("HARNESS_CC") != "zig":
        tools.refuse_choice("HARNESS_CC", "installed, or is no compiler for x86-64 Linux")
    return ZigToolchain(zig) if zig else None


def _has_libc(toolchain: Toolchain) -> bool:
    try:
        return bool(toolchain.libc)
    except BuildError:
        return False
