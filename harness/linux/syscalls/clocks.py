"""Clocks, sleeps and timers."""

from __future__ import annotations

from harness.console.base import SECOND
from harness.linux.calls import Blocking, Interrupted, Wait, syscall
from harness.linux.kernel import Kernel
from harness.linux.layouts import MICROSECOND, read_time, write_longs, write_time
from harness.linux.numbers import Errno
from harness.linux.timers import REAL, SIGNAL_OF
from harness.machine.registers import signed

CLOCK_REALTIME, CLOCK_MONOTONIC, TIMER_ABSTIME = 0, 1, 1
CALENDAR_CLOCKS, UPTIME_CLOCKS, CPU_CLOCKS = (0, 5, 8, 11), (1, 4, 6, 7, 9), (2, 3)
TICK = SECOND // 100


def _read_clock(kernel: Kernel, clock: int) -> int:
    clock = signed(clock, 32)
    kernel.console.polled()
    if clock in UPTIME_CLOCKS:
        return kernel.uptime()
    if clock in CALENDAR_CLOCKS:
        return kernel.console.epoch + kernel.now()
    if clock in CPU_CLOCKS:
        return kernel.timers.computed()
    raise Errno("EINVAL")


@syscall
def sys_clock_gettime(kernel: Kernel, clock: int, address: int) -> int:
    write_time(kernel, address, _read_clock(kernel, clock))
    return 0


@syscall
def sys_clock_getres(kernel: Kernel, clock: int, address: int) -> int:
    _read_clock(kernel, clock)
    if address:
        write_time(kernel, address, 1)
    return 0


@syscall
def sys_gettimeofday(kernel: Kernel, address: int, zone: int) -> int:
    if address:
        write_time(kernel, address, _read_clock(kernel, CLOCK_REALTIME), MICROSECOND)
    if zone:
        kernel.memory.write(zone, bytes(8))
    return 0


@syscall
def sys_time(kernel: Kernel, address: int) -> int:
    seconds = _read_clock(kernel, CLOCK_REALTIME) // SECOND
    if address:
        write_longs(kernel, address, seconds)
    return seconds


@syscall
def sys_times(kernel: Kernel, address: int) -> int:
    if address:
        write_longs(kernel, address, kernel.timers.computed() // TICK, 0, 0, 0)
    return _read_clock(kernel, CLOCK_MONOTONIC) // TICK


@syscall
def sys_getrusage(kernel: Kernel, who: int, address: int) -> int:
    if signed(who, 32) not in (-1, 0, 1):  # the children, the process, the thread
        raise Errno("EINVAL")
    kernel.memory.write(address, bytes(18 * kernel.long))
    if signed(who, 32) >= 0:
        write_time(kernel, address, _read_clock(kernel, CPU_CLOCKS[0]), MICROSECOND)
    return 0


def _sleep(kernel: Kernel, deadline: int, remaining: int) -> Blocking:
    try:
        while kernel.now() < deadline:
            yield Wait(deadline)
    except Interrupted:
        if remaining:
            write_time(kernel, remaining, max(0, deadline - kernel.now()))
        raise
    return 0


@syscall
def sys_nanosleep(kernel: Kernel, wanted: int, remaining: int) -> Blocking:
    return _sleep(kernel, kernel.now() + read_time(kernel, wanted), remaining)


@syscall
def sys_clock_nanosleep(
    kernel: Kernel, clock: int, flags: int, wanted: int, remaining: int
) -> Blocking:
    reading = _read_clock(kernel, clock)
    if flags & TIMER_ABSTIME:
        return _sleep(kernel, kernel.now() + read_time(kernel, wanted) - reading, 0)
    return sys_nanosleep(kernel, wanted, remaining)


@syscall
def sys_alarm(kernel: Kernel, seconds: int) -> int:
    left, _ = kernel.timers.get(REAL)
    kernel.timers.set(REAL, (seconds & 0xFFFF_FFFF) * SECOND, 0)
    return left and max(1, (left + SECOND // 2) // SECOND)


def _timer(which: int) -> int:
    if which & 0xFFFF_FFFF >= len(SIGNAL_OF):
        raise Errno("EINVAL")
    return which & 0xFFFF_FFFF


@syscall
def sys_getitimer(kernel: Kernel, which: int, address: int) -> int:
    left, interval = kernel.timers.get(_timer(which))
    write_time(kernel, address, interval, MICROSECOND)
    write_time(kernel, address + 2 * kernel.long, left, MICROSECOND)
    return 0


@syscall
def sys_setitimer(kernel: Kernel, which: int, new: int, old: int) -> int:
    interval = new and read_time(kernel, new, MICROSECOND)
    span = new and read_time(kernel, new + 2 * kernel.long, MICROSECOND)
    if old:
        sys_getitimer(kernel, which, old)
    kernel.timers.set(_timer(which), span, interval)
    return 0
