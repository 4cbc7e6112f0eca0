"""The driver, as checked calls use it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from time import thread_time

from harness import errors
from harness.machine.registers import RIP
from harness.running.observer import Stop
from harness.running.run import Limits, Run
from harness.testing.options import CALL_SECONDS, Options


def limits_of(options: Options) -> Limits:
    # One more instruction than the routine may run, for the `syscall` that it returns to.
    most = options.instructions and options.instructions + 1
    return Limits(instructions=most, computing=options.seconds(CALL_SECONDS))


class CallRun(Run):
    """A run whose messages name the routine that was called."""

    routine: str | int | None = None

    @property
    def name(self) -> str:
        if isinstance(self.routine, str | None):
            return self.routine or self.image.name
        return self.image.symbols.name(self.routine)

    def at(self, address: int, what: str) -> str:
        from harness.explain.crash import users_source

        return "\n".join(
            [f"{self.name} {what}", "", *users_source(self.machine, self.image, address)]
        )

    def check_limits(self) -> None:
        """For a stop that was dismissed, and so not served."""
        self._check_time(Stop.HALT)

    @contextmanager
    def clocks_stopped(self) -> Iterator[None]:
        """The time spent in this block is not the routine's."""
        began = thread_time()
        yield
        self._first_computing += thread_time() - began

    def limit_reached(self, what: str) -> errors.LimitReached:
        if self.limits.instructions is not None and "instructions" in what:
            what = f"had not returned after {self.limits.instructions - 1:,} instructions"
        return errors.LimitReached(self.at(self.machine.registers[RIP], what))
