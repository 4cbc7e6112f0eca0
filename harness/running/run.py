"""The driver: the one loop that runs a process, and holds it to its limits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from time import perf_counter, thread_time
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from harness.console.base import FRAME
from harness.errors import Error, LimitReached, RuleViolation
from harness.linux.events import WAIT
from harness.linux.numbers import SIGNALS, SYSCALLS
from harness.linux.process import Process
from harness.linux.traps import is_crash, signal_for
from harness.machine.cpu import FAULT, HALT, PAUSE, SLICE, SYSCALL
from harness.machine.faults import LEGACY_SYSCALL, Fault
from harness.machine.registers import RAX, RIP
from harness.running.history import History, Past
from harness.running.observer import Observer, Stop

if TYPE_CHECKING:
    from harness.running.timeline import Timeline

AnyObserver = TypeVar("AnyObserver", bound=Observer)

_STOPS = {SYSCALL: Stop.SYSCALL, PAUSE: Stop.PAUSE, WAIT: Stop.WAIT, HALT: Stop.HALT}
# Looking a member up in an Enum is slow, and these are needed at every system call.
_SYSCALL, _CRASH, _FINDING = Stop.SYSCALL, Stop.CRASH, Stop.FINDING


class Limits(NamedTuple):
    """How long a run may go on. Reaching `frames` just ends the run. Each of the others
    raises `LimitReached`."""

    frames: int | None = None
    seconds: float | None = None  # of real time
    instructions: int | None = None
    stall: float | None = None  # seconds of computing in which no frame passes
    computing: float | None = None  # seconds of computing in all


class Crashed(NamedTuple):
    """How a program died. `explain.crash` turns it into a report."""

    past: Past
    aborted: bool = False  # it sent itself SIGABRT
    handler_status: int | None = None  # a handler caught the signal, and exited with this


class Run:
    """A process, its limits, and the history from which a crash is explained.

    To *serve* a stop is to let the kernel act on it. In `for stop in run.stops():`, each stop is
    served when the loop goes on.
    """

    def __init__(self, process: Process, limits: Limits | None = None) -> None:
        self.process, self.machine, self.image = process, process.machine, process.image
        self.history = History(process)
        self.timeline: Timeline | None = None
        #: The stop that the kernel has not yet acted on, if there is one.
        self.pending: Stop | None = None
        #: The error of a check that has failed, until its stop is served or dismissed.
        self.finding: Error | None = None
        #: The instruction at fault. After a call, a return or a system call, rip is past it.
        self.finding_address: int | None = None
        self.limits = Limits()
        #: What observers keep from one attachment to the next, such as memory in the machine.
        self.resources: dict[object, Any] = {}
        #: Given the run, says where the program is, for the error of a limit.
        self.describe_place: Callable[[Run], str] = place_of_rip
        self._cause = PAUSE  # the pending stop, as the machine numbers it
        self._execute: Callable[[int], int] = process.execute
        self._serve: Callable[[int], None] = process.serve
        self._stop_listeners: list[Callable[[Stop], None]] = []
        self._rewind_listeners: list[Callable[[], None]] = []
        self._fault: Past | None = None  # the last that no handler has returned from
        self._signal = 0  # that the fault became
        self._escaped = False  # whether its handler seems to have left by siglongjmp
        self.set_limits(limits or Limits())

    def set_limits(self, limits: Limits) -> None:
        """Replace the limits. Time and instructions count from now."""
        counted = limits.instructions is not None
        if counted != (self.limits.instructions is not None):
            self.machine.count_instructions(counted)
        self.limits = limits
        self._timed = (limits.seconds, limits.stall, limits.computing) != (None, None, None)
        self._first_count = self.machine.count
        self._started, self._first_computing = perf_counter(), thread_time()
        self._stalled_frame, self._stalled_since = -1, 0.0

    def attach(self, observer: AnyObserver) -> Attachment[AnyObserver]:
        """Start an observer now. It stays until the end of the `with` block, if there is one."""
        lists: dict[str, list[Any]] = {
            "on_stop": self._stop_listeners,
            "on_event": self.process.event_listeners,
            "on_kernel_write": self.machine.memory.write_listeners,
            "on_rewind": self._rewind_listeners,
        }
        entries = [
            (listeners, getattr(observer, name))
            for name, listeners in lists.items()
            if getattr(type(observer), name) is not getattr(Observer, name)
        ]
        return Attachment(observer, entries)

    def keep_timeline(self, spacing: int) -> Timeline:
        """From now on keep all of the past, with a snapshot every `spacing` instructions."""
        from harness.running.timeline import Timeline

        self.process.event_listeners.remove(self.history.add)
        self.timeline = timeline = Timeline(self.process, spacing)
        timeline.rewind_listeners.append(self._on_rewind)
        self._execute, self._serve = timeline.execute, timeline.serve
        return timeline

    def _on_rewind(self) -> None:
        self.pending = self.finding = self._fault = None
        for listener in self._rewind_listeners:
            listener()

    # The loop

    @property
    def running(self) -> bool:
        """Whether there is more to run."""
        if self.timeline and self.timeline.in_the_past:
            return True
        system, frames = self.process.system, self.limits.frames
        return not system.finished and (frames is None or system.now() < frames * FRAME)

    def stops(self, every: int = SLICE, until: Callable[[], bool] | None = None) -> Iterator[Stop]:
        """Run, and yield each stop before the kernel acts on it.

        The stop is served when the loop goes on, unless the body has called `serve` or `dismiss`.
        After a `break` it stays pending for the next loop. If instructions are being counted, there
        is a stop at least `every` so many. `until` is asked after each stop has been served.
        """
        while True:
            if self.pending:
                self.serve()
            if self.finding is None and (not self.running or (until and until())):
                return
            yield self.advance(every)

    def finish(self, until: Callable[[], bool] | None = None) -> None:
        """Run to the end, or until the condition holds."""
        if not (until or self.timeline or self.pending or self.limits != Limits()):
            self._run_unlimited()
        for _ in self.stops(until=until):
            pass

    def _run_unlimited(self) -> None:
        """The same loop with the least work for each system call, up to the end or a finding."""
        system, execute, serve = self.process.system, self._execute, self._serve
        while not (system.finished or self.finding):
            cause = execute(SLICE)
            if cause != SYSCALL or self._fault:
                self.stopped(cause)
                self.serve()
                continue
            for listener in self._stop_listeners:
                listener(_SYSCALL)
            serve(cause)

    def advance(self, limit: int = SLICE) -> Stop:
        """Run to the next stop, for at most `limit` instructions if they are being counted."""
        if self.finding:  # It was found while the last stop was served.
            return self.stopped(HALT)
        if self.limits.instructions is not None and not self.process.system.waiting:
            left = self._first_count + self.limits.instructions - self.machine.count
            if left <= 0:
                most = self.limits.instructions
                raise self.limit_reached(f"reached its limit of {most:,} instructions")
            limit = min(limit, left)
        try:
            return self.stopped(self._execute(limit))
        except RuleViolation as violation:
            self.report(violation)
            return self.stopped(HALT)

    def stopped(self, cause: int) -> Stop:
        """Make a result of `machine.run` the pending stop."""
        if cause == FAULT:
            stop = _CRASH if is_crash(self.machine) else Stop.TRAP
        elif cause == HALT and self.finding:
            stop = _FINDING
        else:
            stop = _STOPS[cause]
        self.pending, self._cause = stop, cause
        return stop

    def report(self, finding: Error, address: int | None = None) -> None:
        """For an observer: a check has failed. While the CPU runs, halt it as well."""
        if self.finding is None:
            self.finding, self.finding_address = finding, address

    def dismiss(self) -> None:
        """Drop the pending stop, which the caller has dealt with in the kernel's place."""
        self.pending = self.finding = None

    def serve(self) -> None:
        """Let the kernel act on the pending stop. A finding is raised."""
        stop, self.pending = self.pending, None
        if stop is None:
            return
        for listener in self._stop_listeners:
            listener(stop)
        if stop is _FINDING and self.finding:
            finding, self.finding = self.finding, None
            raise finding
        if stop is _CRASH:
            self._fault, self._escaped = self.freeze(), False
            self._signal = signal_for(self.machine).number
        elif self._fault and stop is _SYSCALL:
            self._follow_handler(SYSCALLS.get(self.machine.registers[RAX]))
        self._serve(self._cause)
        if self._timed and not self.process.system.finished:
            self._check_time(stop)

    # Limits

    def _check_time(self, stop: Stop) -> None:
        _, seconds, _, stall, computing = self.limits
        if seconds is not None and perf_counter() - self._started > seconds:
            raise self.limit_reached(f"was still running after {seconds:g} s")
        if computing is not None and thread_time() - self._first_computing > computing:
            raise self.limit_reached(f"had not returned after {computing:g} s: an endless loop?")
        if stall is not None and stop is not Stop.WAIT:
            frame = self.process.frame
            if frame != self._stalled_frame:
                self._stalled_frame, self._stalled_since = frame, thread_time()
            elif thread_time() - self._stalled_since > stall:
                what = f"computed for {stall:g} s without waiting: an endless loop?"
                raise self.limit_reached(what)

    def limit_reached(self, what: str) -> LimitReached:
        """The error for a limit, given the words that follow the program's name."""
        return LimitReached(f"{self.image.name} {what}, {self.describe_place(self)}")

    # Crashes

    def freeze(self) -> Past:
        """This moment and the way to it. Call it before the pending stop is served."""
        return (self.timeline or self.history).freeze()

    def _follow_handler(self, syscall: str | None) -> None:
        """Tell from a system call what has become of the handler of the last fault."""
        if syscall == "rt_sigprocmask":
            self._escaped = True
        elif syscall == "rt_sigreturn":  # The handler has dealt with the fault.
            self._fault = None

    def crashed(self) -> Crashed | None:
        """How the program died: of a fault or an abort, or by a handler that gave up and exited."""
        status, signal = self.process.system.status, self.process.system.fatal_signal
        if not status:
            return None
        if self._fault and signal and signal == self._signal:
            return Crashed(self._fault)
        if self._fault and not signal and not self._escaped:
            return Crashed(self._fault, handler_status=status)
        if signal != SIGNALS["ABRT"]:
            return None
        past = self.freeze()
        if not past.events or past.events[-1].stop != SYSCALL:
            return None  # Another process sent it.
        completed = Fault(LEGACY_SYSCALL, self.machine.registers[RIP])  # rip is past the call
        return Crashed(past._replace(events=past.events[:-1], fault=completed), aborted=True)


def place_of_rip(run: Run) -> str:
    return f"at {run.image.place(run.machine.registers[RIP])}"


class Attachment(Generic[AnyObserver]):
    """An observer that is watching a run, until `close` or the end of a `with` block."""

    def __init__(self, observer: AnyObserver, entries: list[tuple[list[Any], Any]]) -> None:
        self.observer, self._entries = observer, entries
        observer.attach()
        for listeners, listener in entries:
            listeners.append(listener)

    def __enter__(self) -> AnyObserver:
        return self.observer

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for listeners, listener in self._entries:
            listeners.remove(listener)
        self.observer.detach()
