"""Chooses between the system's toolchain and zig's."""

from __future__ import annotations

import os
import re

from harness.build import tools
from harness.build.toolchain import SystemToolchain, Toolchain
from harness.build.zig import ZigToolchain
from harness.errors import BuildError


def find_toolchain() -> Toolchain | None:
    """The system's compiler if it can make x86-64 Linux programs; or else zig, or None."""
    zig, chosen = tools.zig(), os.environ.get("HARNESS_CC")
    for program in tools.compilers():
        about = tools.run([program, "-v"]).messages
        if re.search(r"^Target: x86_64-.*linux", about, re.MULTILINE):
            system = SystemToolchain(program, about)
            if chosen or not zig or _has_libc(system):
                return system
    if zig is None or chosen != "zig":
        tools.fail_if_set("HARNESS_CC", "an installed compiler for x86-64 Linux")
    return ZigToolchain(zig) if zig else None


def _has_libc(toolchain: Toolchain) -> bool:
    try:
        return bool(toolchain.libc)
    except BuildError:
        return False
