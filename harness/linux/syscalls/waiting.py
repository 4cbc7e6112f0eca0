"""Waiting for several descriptors at once."""

from __future__ import annotations

import struct
from collections.abc import Generator
from contextlib import suppress

from harness.linux.calls import Blocking, Interrupted, Wait, syscall
from harness.linux.files import POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT, POLLPRI
from harness.linux.kernel import Kernel
from harness.linux.layouts import MICROSECOND, NANOSECOND, read_longs, read_time, write_time
from harness.linux.numbers import Errno
from harness.machine.memory import BadAddress
from harness.machine.registers import signed

POLLFD = struct.Struct("<ihh")
POLLRDNORM, POLLWRNORM = 0x40, 0x100
_SELECT_WANTS = (POLLIN, POLLOUT, POLLPRI)
_SELECT_COUNTS = (POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI)

Entries = list[tuple[int, int, int]]  # a descriptor, the events wanted, and those that count


def _with_synonyms(events: int) -> int:
    """POLLRDNORM means the same as POLLIN here, and POLLWRNORM the same as POLLOUT."""
    for pair in (POLLIN | POLLRDNORM, POLLOUT | POLLWRNORM):
        if events & pair:
            events |= pair
    return events


def _await(kernel: Kernel, entries: Entries, span: int | None) -> Generator[Wait, None, list[int]]:
    deadline, table = None if span is None else kernel.now() + span, kernel.files.table
    while True:
        found = [
            0 if fd < 0 else table[fd].poll(wanted) & counting if fd in table else POLLNVAL
            for fd, wanted, counting in entries
        ]
        if any(found) or (deadline is not None and kernel.now() >= deadline):
            break
        waits = [table[fd].waits_for(wanted) for fd, wanted, _ in entries if fd >= 0]
        writing = next((wait.writing for wait in waits if wait.writing is not None), None)
        yield Wait(deadline, any(wait.reading for wait in waits), writing)
    if span == 0:
        kernel.console.polled()
    return found


def _poll(kernel: Kernel, address: int, count: int, span: int | None) -> Blocking:
    if count & 0xFFFF_FFFF > kernel.files.limit:
        raise Errno("EINVAL")
    rows = list(POLLFD.iter_unpack(kernel.memory.read(address, POLLFD.size * signed(count, 32))))
    entries = [(fd, _with_synonyms(wanted), -1) for fd, wanted, _ in rows]
    found, packed = (yield from _await(kernel, entries, span)), b""
    for (fd, wanted, _), got in zip(rows, found, strict=True):
        got = _with_synonyms(got)
        packed += POLLFD.pack(fd, wanted, got & (wanted | POLLERR | POLLHUP | POLLNVAL))
    kernel.memory.write(address, packed)
    return sum(map(bool, found))


def _select(kernel: Kernel, count: int, sets: tuple[int, ...], span: int | None) -> Blocking:
    count, memory = min(signed(count, 32), kernel.files.limit), kernel.memory
    if count < 0:
        raise Errno("EINVAL")
    size = -(-count // (8 * kernel.long)) * kernel.long
    asked = [int.from_bytes(memory.read(at, size), "little") if at else 0 for at in sets]
    pairs = [
        (kind, fd)
        for kind, bits in enumerate(asked)
        for fd in range(min(count, bits.bit_length()))
        if bits >> fd & 1
    ]
    if any(fd not in kernel.files.table for _, fd in pairs):
        raise Errno("EBADF")
    entries = [(fd, _SELECT_WANTS[kind], _SELECT_COUNTS[kind]) for kind, fd in pairs]
    found = yield from _await(kernel, entries, span)
    ready = [pair for pair, got in zip(pairs, found, strict=True) if got]
    for index, at in enumerate(sets):
        if at:
            bits = sum(1 << fd for kind, fd in ready if kind == index)
            memory.write(at, bits.to_bytes(size, "little"))
    return len(ready)


def _timed(kernel: Kernel, call: Blocking, timeout: int, unit: int, span: int | None) -> Blocking:
    """Linux leaves the time that remains in the timeout, if it can."""
    start = kernel.now()

    def leave_remainder() -> None:
        with suppress(BadAddress):
            if span:
                write_time(kernel, timeout, max(0, start + span - kernel.now()), unit)

    try:
        result = yield from call
    except Interrupted:
        leave_remainder()
        raise
    leave_remainder()
    return result


@syscall
def sys_poll(kernel: Kernel, address: int, count: int, milliseconds: int) -> Blocking:
    milliseconds = signed(milliseconds, 32)
    return _poll(kernel, address, count, None if milliseconds < 0 else milliseconds * 1_000_000)


@syscall
def sys_ppoll(
    kernel: Kernel, address: int, count: int, timeout: int, mask: int, size: int
) -> Blocking:
    span = read_time(kernel, timeout) if timeout else None
    call = _timed(kernel, _poll(kernel, address, count, span), timeout, NANOSECOND, span)
    return kernel.signals.masked(call, mask, size)


@syscall
def sys_select(
    kernel: Kernel, count: int, reading: int, writing: int, odd: int, timeout: int
) -> Blocking:
    span = None
    if timeout:  # Here alone, the fraction may exceed a second.
        seconds, fraction = read_longs(kernel, timeout, 2)
        if seconds < 0 or fraction < 0:
            raise Errno("EINVAL")
        span = (seconds * 1_000_000 + fraction) * MICROSECOND
    call = _select(kernel, count, (reading, writing, odd), span)
    return _timed(kernel, call, timeout, MICROSECOND, span)


@syscall
def sys_pselect6(
    kernel: Kernel, count: int, reading: int, writing: int, odd: int, timeout: int, masking: int
) -> Blocking:
    span = read_time(kernel, timeout) if timeout else None
    mask, size = read_longs(kernel, masking, 2, signed=False) if masking else (0, 0)
    call = _select(kernel, count, (reading, writing, odd), span)
    return kernel.signals.masked(_timed(kernel, call, timeout, NANOSECOND, span), mask, size)
