"""The three interval timers, and the time that the process has spent computing."""

from __future__ import annotations

from harness.linux.services import Services
from harness.linux.signals import SI_KERNEL, Signal, Signals

REAL = 0
SIGNAL_OF = ("ALRM", "VTALRM", "PROF")


class Timers:
    """A virtual clock stands still while the guest computes, so a loop could wait for an alarm for
    ever. While a timer runs, each instruction therefore takes a nanosecond there."""

    def __init__(self, services: Services, signals: Signals) -> None:
        self._services, self._signals = services, signals
        self.running: dict[int, tuple[int, int]] = {}  # when it is due, and its interval
        self.waited = 0
        self._charged = 0  # the instructions that have been turned into time

    def computed(self) -> int:
        return self._services.now() - self.waited

    def _clock(self, which: int) -> int:
        return self._services.now() if which == REAL else self.computed()

    def get(self, which: int) -> tuple[int, int]:
        """The time that remains, and the interval."""
        if which not in self.running:
            return 0, 0
        due, interval = self.running[which]
        return max(1000, due - self._clock(which)), interval

    def set(self, which: int, span: int, interval: int) -> None:
        self.running.pop(which, None)
        if span:
            self._services.count_instructions()
            self._charged = self._services.machine.count
            self.running[which] = self._clock(which) + span, interval

    def deadline(self, other: int | None) -> int | None:
        """When a wait must end."""
        if REAL not in self.running:
            return other
        return self.running[REAL][0] if other is None else min(other, self.running[REAL][0])

    def instructions_left(self) -> int:
        soonest = min(due - self._clock(which) for which, (due, _) in self.running.items())
        return max(1, soonest - (self._services.machine.count - self._charged))

    def check(self) -> None:
        services = self._services
        services.console.advance(services.machine.count - self._charged)
        self._charged = services.machine.count
        for which, (due, interval) in list(self.running.items()):
            late = self._clock(which) - due
            if late >= 0:
                del self.running[which]
                if interval:
                    self.running[which] = due + (late // interval + 1) * interval, interval
                self._signals.send(Signal.named(SIGNAL_OF[which], SI_KERNEL, 0))
