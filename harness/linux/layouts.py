"""Structures in guest memory. A `long` has 4 bytes in a call made with `int 0x80`."""

from __future__ import annotations

import struct

from harness.console.base import SECOND
from harness.linux.files import Status
from harness.linux.kernel import Kernel
from harness.linux.numbers import Errno
from harness.linux.start import USER_ID

NANOSECOND, MICROSECOND = 1, 1000  # the unit of a timespec, and of a timeval
_STATX_BASIC_STATS = 0x7FF


def read_longs(kernel: Kernel, address: int, count: int, signed: bool = True) -> tuple[int, ...]:
    code = "q" if kernel.long == 8 else "i"
    data = kernel.memory.read(address, count * kernel.long)
    return struct.unpack(f"<{count}{code if signed else code.upper()}", data)


def write_longs(kernel: Kernel, address: int, *values: int) -> None:
    size = kernel.long
    mask = (1 << 8 * size) - 1
    kernel.memory.write(address, b"".join([(v & mask).to_bytes(size, "little") for v in values]))


def write_ints(kernel: Kernel, address: int, *values: int) -> None:
    kernel.memory.write(address, b"".join([(v % (1 << 32)).to_bytes(4, "little") for v in values]))


def read_time(kernel: Kernel, address: int, unit: int = NANOSECOND) -> int:
    seconds, fraction = read_longs(kernel, address, 2)
    if seconds < 0 or not 0 <= fraction * unit < SECOND:
        raise Errno("EINVAL")
    return seconds * SECOND + fraction * unit


def write_time(kernel: Kernel, address: int, time: int, unit: int = NANOSECOND) -> None:
    write_longs(kernel, address, time // SECOND, time % SECOND // unit)


def _times(*times: int) -> list[int]:
    return [part for time in times for part in divmod(time, SECOND)]


def _packed(layout: str, *values: int) -> bytes:
    """Each value is cut to its field, which must be unsigned."""
    sizes = [struct.calcsize(f"<{code}") for code in layout if code in "HIQ"]
    cut = (value % (1 << 8 * size) for value, size in zip(values, sizes, strict=True))
    return struct.pack(f"<{layout}", *cut)


def stat(s: Status) -> bytes:
    return _packed(
        "QQQIII4xQQQQ QQQQQQ24x",
        *(s.device, s.inode, s.links, s.mode, USER_ID, USER_ID, s.special, s.size),
        *(s.block_size, s.blocks, *_times(s.accessed, s.modified, s.changed)),
    )


def legacy_stat(s: Status) -> bytes:
    if s.size >> 31:
        raise Errno("EOVERFLOW")
    return _packed(
        "IIHHHHIIII IIIIII8x",
        *(s.device, s.inode, s.mode, s.links, USER_ID, USER_ID, s.special, s.size),
        *(s.block_size, s.blocks, *_times(s.accessed, s.modified, s.changed)),
    )


def legacy_stat64(s: Status) -> bytes:
    return _packed(
        "Q4xIIIIIQ4xQIQ IIIIIIQ",
        *(s.device, s.inode, s.mode, s.links, USER_ID, USER_ID, s.special, s.size),
        *(s.block_size, s.blocks, *_times(s.accessed, s.modified, s.changed), s.inode),
    )


def statx(s: Status) -> bytes:
    return _packed(
        "II8xIIIH2xQQQ8x QQQQQQQQ IIII112x",
        *(_STATX_BASIC_STATS, s.block_size, s.links, USER_ID, USER_ID, s.mode, s.inode, s.size),
        *(s.blocks, *_times(s.accessed, 0, s.changed, s.modified)),
        *(*divmod(s.special, 256), *divmod(s.device, 256)),
    )
