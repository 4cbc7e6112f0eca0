"""The process's identity, and its end."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.linux.calls import syscall
from harness.linux.start import PROCESS_ID

if TYPE_CHECKING:
    from harness.linux.kernel import Kernel


@syscall
def sys_exit(kernel: Kernel, status: int) -> int:
    kernel.exit(status & 255)
    return 0


@syscall
def sys_exit_group(kernel: Kernel, status: int) -> int:
    return sys_exit(kernel, status)


@syscall
def sys_getpid(kernel: Kernel) -> int:
    return PROCESS_ID
