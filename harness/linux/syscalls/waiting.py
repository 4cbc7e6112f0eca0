"""Waiting for several descriptors at once: `poll` and `select`.

A `duration` is a timeout in nanoseconds, or None for no timeout.
"""

from __future__ import annotations

import struct
from collections.abc import Generator
from contextlib import suppress

from harness.linux.calls import Blocking, Interrupted, Wait, signed_int, syscall, unsigned_int
from harness.linux.files import POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT, POLLPRI
from harness.linux.kernel import Kernel
from harness.linux.layouts import MICROSECOND, NANOSECOND, read_longs, read_time, write_time
from harness.linux.numbers import Errno
from harness.machine.memory import BadAddress

POLLFD = struct.Struct("<ihh")  # the descriptor, the events wanted, and the events found
POLLRDNORM, POLLWRNORM = 0x40, 0x100
MILLISECOND = 1000 * MICROSECOND
_ALL_EVENTS = ~0
_ALWAYS_REPORTED = POLLERR | POLLHUP | POLLNVAL
#: For each of select's three sets: the event to ask for, and the events that count as ready.
_SELECT_EVENTS = (
    (POLLIN, POLLIN | POLLHUP | POLLERR),
    (POLLOUT, POLLOUT | POLLERR),
    (POLLPRI, POLLPRI),
)

Watch = tuple[int, int, int]  # a descriptor, the events to ask for, and those that count as ready


def _with_synonyms(events: int) -> int:
    """POLLRDNORM means the same as POLLIN here, and POLLWRNORM the same as POLLOUT."""
    for pair in (POLLIN | POLLRDNORM, POLLOUT | POLLWRNORM):
        if events & pair:
            events |= pair
    return events


def _ready_events(kernel: Kernel, watch: Watch) -> int:
    descriptor, wanted, counted = watch
    if descriptor < 0:  # `poll` skips such an entry.
        return 0
    file = kernel.files.table.get(descriptor)
    return POLLNVAL if file is None else file.poll(wanted) & counted


def _wait_for_events(
    kernel: Kernel, watches: list[Watch], duration: int | None
) -> Generator[Wait, None, list[int]]:
    """Wait until any descriptor is ready or the time is up. Returns the events of each."""
    deadline = None if duration is None else kernel.now() + duration
    while True:
        found = [_ready_events(kernel, watch) for watch in watches]
        if any(found) or (deadline is not None and kernel.now() >= deadline):
            break
        waits = [kernel.files[fd].wait_for(wanted) for fd, wanted, _ in watches if fd >= 0]
        writing = next((wait.writing for wait in waits if wait.writing is not None), None)
        yield Wait(deadline, reading=any(wait.reading for wait in waits), writing=writing)
    if duration == 0:
        kernel.console.polled()
    return found


def _poll(kernel: Kernel, array: int, count: int, duration: int | None) -> Blocking:
    count = unsigned_int(count)
    if count > kernel.files.limit:
        raise Errno("EINVAL")
    entries = list(POLLFD.iter_unpack(kernel.memory.read(array, POLLFD.size * count)))
    watches = [(fd, _with_synonyms(wanted), _ALL_EVENTS) for fd, wanted, _ in entries]
    found = yield from _wait_for_events(kernel, watches, duration)
    results = b""
    for (fd, wanted, _), events in zip(entries, found, strict=True):
        results += POLLFD.pack(fd, wanted, _with_synonyms(events) & (wanted | _ALWAYS_REPORTED))
    kernel.memory.write(array, results)
    return len(found) - found.count(0)


def _select(kernel: Kernel, count: int, sets: tuple[int, ...], duration: int | None) -> Blocking:
    """`sets` are the addresses of three bit sets, each of which may be 0."""
    count, memory = min(signed_int(count), kernel.files.limit), kernel.memory
    if count < 0:
        raise Errno("EINVAL")
    bits_per_long = 8 * kernel.long_size
    set_size = (count + bits_per_long - 1) // bits_per_long * kernel.long_size
    members = []  # the index of a set, and a descriptor in it
    for index, address in enumerate(sets):
        bits = int.from_bytes(memory.read(address, set_size), "little") if address else 0
        members += [(index, fd) for fd in range(min(count, bits.bit_length())) if bits & (1 << fd)]
    for _, fd in members:
        kernel.files.require_open(fd)
    watches = [(fd, *_SELECT_EVENTS[index]) for index, fd in members]
    found = yield from _wait_for_events(kernel, watches, duration)
    ready = [member for member, events in zip(members, found, strict=True) if events]
    for index, address in enumerate(sets):
        if address:
            bits = sum(1 << fd for set_index, fd in ready if set_index == index)
            memory.write(address, bits.to_bytes(set_size, "little"))
    return len(ready)


def _updating_timeout(
    kernel: Kernel, call: Blocking, timeout_address: int, unit: int, duration: int | None
) -> Blocking:
    """Run a call, and then store in its timeout the time that was left, as Linux does."""
    started = kernel.now()

    def store_time_left() -> None:
        if duration:
            with suppress(BadAddress):  # The timeout may be in read-only memory.
                write_time(kernel, timeout_address, max(0, started + duration - kernel.now()), unit)

    try:
        result = yield from call
    except Interrupted:
        store_time_left()
        raise
    store_time_left()
    return result


@syscall
def sys_poll(kernel: Kernel, array: int, count: int, milliseconds: int) -> Blocking:
    milliseconds = signed_int(milliseconds)
    return _poll(kernel, array, count, None if milliseconds < 0 else milliseconds * MILLISECOND)


@syscall
def sys_ppoll(
    kernel: Kernel, array: int, count: int, timeout: int, mask: int, mask_size: int
) -> Blocking:
    duration = read_time(kernel, timeout) if timeout else None
    call = _poll(kernel, array, count, duration)
    call = _updating_timeout(kernel, call, timeout, NANOSECOND, duration)
    return kernel.signals.with_mask(call, mask, mask_size)


@syscall
def sys_select(
    kernel: Kernel, count: int, read_set: int, write_set: int, except_set: int, timeout: int
) -> Blocking:
    duration = None
    if timeout:  # Unlike other calls, this one takes a million microseconds or more.
        seconds, microseconds = read_longs(kernel, timeout, 2)
        if seconds < 0 or microseconds < 0:
            raise Errno("EINVAL")
        duration = (seconds * 1_000_000 + microseconds) * MICROSECOND
    call = _select(kernel, count, (read_set, write_set, except_set), duration)
    return _updating_timeout(kernel, call, timeout, MICROSECOND, duration)


@syscall
def sys_pselect6(
    kernel: Kernel,
    count: int,
    read_set: int,
    write_set: int,
    except_set: int,
    timeout: int,
    mask_and_size: int,
) -> Blocking:
    duration = read_time(kernel, timeout) if timeout else None
    mask = mask_size = 0
    if mask_and_size:
        mask, mask_size = read_longs(kernel, mask_and_size, 2, signed=False)
    call = _select(kernel, count, (read_set, write_set, except_set), duration)
    call = _updating_timeout(kernel, call, timeout, NANOSECOND, duration)
    return kernel.signals.with_mask(call, mask, mask_size)
