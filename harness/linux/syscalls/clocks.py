"""Clocks and sleeps."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from harness.console.base import SECOND
from harness.linux.calls import Blocking, Interrupted, Wait, syscall
from harness.linux.numbers import Errno

if TYPE_CHECKING:
    from harness.linux.kernel import Kernel

TIMESPEC = struct.Struct("<qq")
CLOCK_REALTIME = 0


@syscall
def sys_clock_gettime(kernel: Kernel, clock: int, address: int) -> int:
    kernel.console.polled()
    now = kernel.console.epoch + kernel.now() if clock == CLOCK_REALTIME else kernel.uptime()
    kernel.memory.write(address, TIMESPEC.pack(*divmod(now, SECOND)))
    return 0


@syscall
def sys_nanosleep(kernel: Kernel, wanted: int, remaining: int) -> Blocking:
    seconds, nanoseconds = TIMESPEC.unpack(kernel.memory.read(wanted, TIMESPEC.size))
    if seconds < 0 or not 0 <= nanoseconds < SECOND:
        raise Errno("EINVAL")
    deadline = kernel.now() + seconds * SECOND + nanoseconds
    try:
        while kernel.now() < deadline:
            yield Wait(deadline)
    except Interrupted:
        if remaining:
            left = max(0, deadline - kernel.now())
            kernel.memory.write(remaining, TIMESPEC.pack(*divmod(left, SECOND)))
        raise
    return 0
