"""The three interval timers, and the time that the process has spent computing."""

from __future__ import annotations

from harness.linux.services import Services
from harness.linux.signals import Signal, Signals

ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF = range(3)
TIMER_SIGNALS = {ITIMER_REAL: "ALRM", ITIMER_VIRTUAL: "VTALRM", ITIMER_PROF: "PROF"}
#: A running timer reports at least a microsecond, since 0 would mean that it is not set.
_LEAST_REMAINING = 1000


class Timers:
    """The timers of `setitimer` and `alarm`. All times are in nanoseconds.

    A virtual clock stands still while the guest computes, so a loop could wait for an alarm for
    ever. While a timer runs, each instruction therefore moves that clock on by a nanosecond.
    """

    def __init__(self, services: Services, signals: Signals) -> None:
        self._services = services
        self._signals = signals
        #: For each timer that is set: when it is due, and its interval or 0.
        self.running: dict[int, tuple[int, int]] = {}
        self.time_waited = 0  # in blocked system calls
        self._count_on_clock = 0  # the instruction count when the clock was last moved on

    def cpu_time(self) -> int:
        return self._services.now() - self.time_waited

    def _clock_of(self, timer: int) -> int:
        return self._services.now() if timer == ITIMER_REAL else self.cpu_time()

    def get(self, timer: int) -> tuple[int, int]:
        """The time that remains, and the interval."""
        if timer not in self.running:
            return 0, 0
        due, interval = self.running[timer]
        return max(_LEAST_REMAINING, due - self._clock_of(timer)), interval

    def set(self, timer: int, delay: int, interval: int) -> None:
        """Start a timer, or with a `delay` of 0 stop it."""
        self.running.pop(timer, None)
        if delay:
            self._services.count_instructions()
            self._count_on_clock = self._services.machine.count
            self.running[timer] = self._clock_of(timer) + delay, interval

    def earlier_deadline(self, deadline: int | None) -> int | None:
        """A wait's own deadline, or the time of the next SIGALRM if that comes first."""
        if ITIMER_REAL not in self.running:
            return deadline
        due, _ = self.running[ITIMER_REAL]
        return due if deadline is None else min(deadline, due)

    def instructions_left(self) -> int:
        """On a virtual clock, how many instructions may run before a timer is due."""
        soonest = min(due - self._clock_of(timer) for timer, (due, _) in self.running.items())
        not_yet_on_clock = self._services.machine.count - self._count_on_clock
        return max(1, soonest - not_yet_on_clock)

    def check(self) -> None:
        """Move a virtual clock on, and send the signal of each timer that is due."""
        count = self._services.machine.count
        self._services.console.advance(count - self._count_on_clock)
        self._count_on_clock = count
        for timer, (due, interval) in list(self.running.items()):
            overdue = self._clock_of(timer) - due
            if overdue >= 0:
                del self.running[timer]
                if interval:
                    periods = overdue // interval + 1
                    self.running[timer] = due + periods * interval, interval
                self._signals.send(Signal.from_kernel(TIMER_SIGNALS[timer]))
