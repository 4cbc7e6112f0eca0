"""The `Run` that checked calls use, and its limits."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from time import thread_time

from harness import errors
from harness.machine.registers import RIP
from harness.running.observer import Stop
from harness.running.run import Limits, Run
from harness.testing.options import CALL_SECONDS, Options

#: A limit that is never reached. It serves to have the instructions counted.
ALL_INSTRUCTIONS = 1 << 62

SYSCALL_BYTES = 2


def limits_of(options: Options) -> Limits:
    instructions = options.instructions
    if instructions is not None:
        instructions += 1  # for the return stub's `syscall`
    return Limits(instructions=instructions, computing=options.seconds(CALL_SECONDS))


class CallRun(Run):
    """A run whose messages name the routine that was called."""

    routine: str | int | None = None

    @property
    def name(self) -> str:
        """The name of the routine that was called, or before any call that of the program."""
        if isinstance(self.routine, str | None):
            return self.routine or self.image.name
        return self.image.symbols.name(self.routine)

    def message_at(self, address: int, what: str) -> str:
        """A message: the routine's name followed by `what`, then the source line at `address`."""
        from harness.explain.crash import users_source

        source_lines = users_source(self.machine, self.image, address)
        return "\n".join([f"{self.name} {what}", "", *source_lines])

    def unexpected_exit(self, entry: int | None) -> errors.Error:
        """The error for the routine at `entry`, which has ended the process."""
        from harness.explain.endings import crash_report

        if crash := crash_report(self, self.name):
            return crash
        if entry in (self.image.entry, self.image.user_entry):
            advice = "for a whole program, use harness.run"
        else:
            advice = "it should return"
        what = f"ended the process with status {self.process.system.status}; {advice}"
        syscall = self.machine.registers[RIP] - SYSCALL_BYTES
        return errors.UnexpectedExit(self.message_at(syscall, what))

    def check_limits(self) -> None:
        """Check the time limit. `serve` does that by itself, but `dismiss` does not."""
        self._check_time(Stop.HALT)

    @contextmanager
    def clocks_stopped(self) -> Iterator[None]:
        """The time spent in this `with` block does not count towards the routine's limit."""
        began = thread_time()
        yield
        self._first_computing += thread_time() - began

    def limit_reached(self, what: str) -> errors.LimitReached:
        if self.limits.instructions is not None and "instructions" in what:
            what = f"had not returned after {self.limits.instructions - 1:,} instructions"
        return errors.LimitReached(self.message_at(self.machine.registers[RIP], what))
