"""The structures in which the calls of the `stat` family return a file's status.

Each is written as a list of its fields, and a field as its size in bytes and its value.
"""

from __future__ import annotations

from harness.console.base import SECOND
from harness.linux.files import MINORS_PER_MAJOR, Status
from harness.linux.layouts import truncated
from harness.linux.numbers import Errno
from harness.linux.start import GROUP_ID, USER_ID

_STATX_BASIC_STATS = 0x7FF

Field = tuple[int, int]


def _pack(*fields: Field) -> bytes:
    return b"".join([truncated(value, size) for size, value in fields])


def _padding(size: int) -> Field:
    return size, 0


def _timespecs(size: int, *times: int) -> list[Field]:
    """Two fields for each time: its seconds and its nanoseconds."""
    return [(size, part) for time in times for part in divmod(time, SECOND)]


def _major_and_minor(device: int) -> list[Field]:
    return [(4, part) for part in divmod(device, MINORS_PER_MAJOR)]


def stat(status: Status) -> bytes:
    """`struct stat` of x86-64."""
    return _pack(
        (8, status.device),
        (8, status.inode),
        (8, status.links),
        (4, status.mode),
        (4, USER_ID),
        (4, GROUP_ID),
        _padding(4),
        (8, status.special_device),
        (8, status.size),
        (8, status.block_size),
        (8, status.blocks),
        *_timespecs(8, status.accessed, status.modified, status.changed),
        _padding(24),
    )


def legacy_stat(status: Status) -> bytes:
    """`struct stat` of 32-bit x86."""
    if status.size >= 1 << 31:
        raise Errno("EOVERFLOW")
    return _pack(
        (4, status.device),
        (4, status.inode),
        (2, status.mode),
        (2, status.links),
        (2, USER_ID),
        (2, GROUP_ID),
        (4, status.special_device),
        (4, status.size),
        (4, status.block_size),
        (4, status.blocks),
        *_timespecs(4, status.accessed, status.modified, status.changed),
        _padding(8),
    )


def legacy_stat64(status: Status) -> bytes:
    """`struct stat64` of 32-bit x86. It has the inode twice: cut to 32 bits, and whole."""
    return _pack(
        (8, status.device),
        _padding(4),
        (4, status.inode),
        (4, status.mode),
        (4, status.links),
        (4, USER_ID),
        (4, GROUP_ID),
        (8, status.special_device),
        _padding(4),
        (8, status.size),
        (4, status.block_size),
        (8, status.blocks),
        *_timespecs(4, status.accessed, status.modified, status.changed),
        (8, status.inode),
    )


def statx(status: Status) -> bytes:
    """`struct statx`."""
    created = 0  # not known
    return _pack(
        (4, _STATX_BASIC_STATS),
        (4, status.block_size),
        (8, 0),  # the attributes
        (4, status.links),
        (4, USER_ID),
        (4, GROUP_ID),
        (2, status.mode),
        _padding(2),
        (8, status.inode),
        (8, status.size),
        (8, status.blocks),
        (8, 0),  # which attributes are supported
        *_timespecs(8, status.accessed, created, status.changed, status.modified),
        *_major_and_minor(status.special_device),
        *_major_and_minor(status.device),
        _padding(112),
    )
