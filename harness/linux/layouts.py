"""Reading and writing C's numbers and times in guest memory.

A `long` has 8 bytes, or 4 in a system call that was made with `int 0x80`.
"""

from __future__ import annotations

import struct

from harness.console.base import SECOND
from harness.linux.kernel import Kernel
from harness.linux.numbers import Errno

#: In nanoseconds, the unit of the fraction in a `timespec`, and in a `timeval`.
NANOSECOND, MICROSECOND = 1, 1000


def truncated(value: int, size: int) -> bytes:
    """The lowest `size` bytes of a number, which may be negative."""
    return (value % (1 << 8 * size)).to_bytes(size, "little")


def read_longs(kernel: Kernel, address: int, count: int, signed: bool = True) -> tuple[int, ...]:
    code = "q" if kernel.long_size == 8 else "i"
    data = kernel.memory.read(address, count * kernel.long_size)
    return struct.unpack(f"<{count}{code if signed else code.upper()}", data)


def write_longs(kernel: Kernel, address: int, *values: int) -> None:
    size = kernel.long_size
    kernel.memory.write(address, b"".join([truncated(value, size) for value in values]))


def write_ints(kernel: Kernel, address: int, *values: int) -> None:
    kernel.memory.write(address, b"".join([truncated(value, 4) for value in values]))


def read_time(kernel: Kernel, address: int, unit: int = NANOSECOND) -> int:
    """A `timespec` or a `timeval`, in nanoseconds."""
    seconds, fraction = read_longs(kernel, address, 2)
    if seconds < 0 or not 0 <= fraction * unit < SECOND:
        raise Errno("EINVAL")
    return seconds * SECOND + fraction * unit


def write_time(kernel: Kernel, address: int, nanoseconds: int, unit: int = NANOSECOND) -> None:
    seconds, fraction = divmod(nanoseconds, SECOND)
    write_longs(kernel, address, seconds, fraction // unit)
