"""Clocks, sleeps and timers."""

from __future__ import annotations

from harness.console.base import SECOND
from harness.linux.calls import Blocking, Interrupted, Wait, signed_int, syscall, unsigned_int
from harness.linux.kernel import Kernel
from harness.linux.layouts import MICROSECOND, read_time, write_longs, write_time
from harness.linux.numbers import Errno
from harness.linux.start import CLOCK_TICKS_PER_SECOND
from harness.linux.timers import ITIMER_REAL, TIMER_SIGNALS

CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID = 0, 1, 2
CALENDAR_CLOCKS = (0, 5, 8, 11)  # REALTIME, its COARSE and ALARM forms, and TAI
UPTIME_CLOCKS = (1, 4, 6, 7, 9)  # the forms of MONOTONIC and BOOTTIME
CPU_CLOCKS = (2, 3)  # of the process and of its thread
TIMER_ABSTIME = 1
RUSAGE_CHILDREN, RUSAGE_SELF, RUSAGE_THREAD = -1, 0, 1
RUSAGE_LONGS = 18  # the size of a `struct rusage`
CLOCK_TICK = SECOND // CLOCK_TICKS_PER_SECOND


def _read_clock(kernel: Kernel, clock: int) -> int:
    clock = signed_int(clock)
    kernel.console.polled()
    if clock in UPTIME_CLOCKS:
        return kernel.uptime()
    if clock in CALENDAR_CLOCKS:
        return kernel.console.epoch + kernel.now()
    if clock in CPU_CLOCKS:
        return kernel.timers.cpu_time()
    raise Errno("EINVAL")


@syscall
def sys_clock_gettime(kernel: Kernel, clock: int, result: int) -> int:
    write_time(kernel, result, _read_clock(kernel, clock))
    return 0


@syscall
def sys_clock_getres(kernel: Kernel, clock: int, result: int) -> int:
    _read_clock(kernel, clock)  # This fails if there is no such clock.
    if result:
        write_time(kernel, result, nanoseconds=1)
    return 0


@syscall
def sys_gettimeofday(kernel: Kernel, result: int, time_zone: int) -> int:
    if result:
        write_time(kernel, result, _read_clock(kernel, CLOCK_REALTIME), MICROSECOND)
    if time_zone:
        kernel.memory.write(time_zone, bytes(8))  # UTC
    return 0


@syscall
def sys_time(kernel: Kernel, result: int) -> int:
    seconds = _read_clock(kernel, CLOCK_REALTIME) // SECOND
    if result:
        write_longs(kernel, result, seconds)
    return seconds


@syscall
def sys_times(kernel: Kernel, result: int) -> int:
    """All of the CPU time counts as user time."""
    if result:
        write_longs(kernel, result, kernel.timers.cpu_time() // CLOCK_TICK, 0, 0, 0)
    return _read_clock(kernel, CLOCK_MONOTONIC) // CLOCK_TICK


@syscall
def sys_getrusage(kernel: Kernel, who: int, result: int) -> int:
    """Only the first field, the user time, is filled in."""
    if signed_int(who) not in (RUSAGE_CHILDREN, RUSAGE_SELF, RUSAGE_THREAD):
        raise Errno("EINVAL")
    kernel.memory.write(result, bytes(RUSAGE_LONGS * kernel.long_size))
    if signed_int(who) != RUSAGE_CHILDREN:
        write_time(kernel, result, _read_clock(kernel, CLOCK_PROCESS_CPUTIME_ID), MICROSECOND)
    return 0


def _sleep_until(kernel: Kernel, deadline: int, remainder_address: int) -> Blocking:
    try:
        while kernel.now() < deadline:
            yield Wait(deadline)
    except Interrupted:
        if remainder_address:
            write_time(kernel, remainder_address, max(0, deadline - kernel.now()))
        raise
    return 0


@syscall
def sys_nanosleep(kernel: Kernel, request: int, remainder: int) -> Blocking:
    return _sleep_until(kernel, kernel.now() + read_time(kernel, request), remainder)


@syscall
def sys_clock_nanosleep(
    kernel: Kernel, clock: int, flags: int, request: int, remainder: int
) -> Blocking:
    clock_time = _read_clock(kernel, clock)
    if flags & TIMER_ABSTIME:
        deadline = kernel.now() + read_time(kernel, request) - clock_time
        return _sleep_until(kernel, deadline, remainder_address=0)
    return sys_nanosleep(kernel, request, remainder)


@syscall
def sys_alarm(kernel: Kernel, seconds: int) -> int:
    """Returns the seconds that the previous alarm had left, rounded, but 0 only if it had none."""
    remaining, _ = kernel.timers.get(ITIMER_REAL)
    kernel.timers.set(ITIMER_REAL, delay=unsigned_int(seconds) * SECOND, interval=0)
    return max(1, (remaining + SECOND // 2) // SECOND) if remaining else 0


def _checked_timer(argument: int) -> int:
    if unsigned_int(argument) not in TIMER_SIGNALS:
        raise Errno("EINVAL")
    return unsigned_int(argument)


def _it_value(kernel: Kernel, itimerval: int) -> int:
    """The address of the second `timeval` in a `struct itimerval`. The first is the interval."""
    return itimerval + 2 * kernel.long_size


@syscall
def sys_getitimer(kernel: Kernel, timer: int, result: int) -> int:
    remaining, interval = kernel.timers.get(_checked_timer(timer))
    write_time(kernel, result, interval, MICROSECOND)
    write_time(kernel, _it_value(kernel, result), remaining, MICROSECOND)
    return 0


@syscall
def sys_setitimer(kernel: Kernel, timer: int, new: int, old: int) -> int:
    delay = interval = 0
    if new:
        interval = read_time(kernel, new, MICROSECOND)
        delay = read_time(kernel, _it_value(kernel, new), MICROSECOND)
    if old:
        sys_getitimer(kernel, timer, old)
    kernel.timers.set(_checked_timer(timer), delay, interval)
    return 0
