"""Moves a run forwards and backwards. No other part of the debugger drives the machine.

Going forwards, a watchpoint stops just after the access; going backwards, just before it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from harness.debugger.stops import Condition, Reason, Stop, Triggers, never
from harness.debugger.terminal import Terminal
from harness.debugger.triggers import Hit, TriggerMonitor
from harness.errors import UsageError
from harness.linux.events import Event, Replay
from harness.linux.kernel import Kernel
from harness.linux.numbers import SIGNAL_NAMES, SIGNALS
from harness.linux.traps import signal_for
from harness.machine.cpu import PAUSE
from harness.machine.faults import BREAKPOINT
from harness.machine.instruction import Instruction, decode
from harness.machine.operands import MemoryOperand
from harness.machine.registers import FLAGS, RFLAGS, RIP, RSP, USER_FLAGS
from harness.running.observer import Stop as RunStop
from harness.running.run import Run

MARK_SPACING = 1_000_000  # instructions: the most that a step backwards has to run again
# A search backwards replays one stretch at a time. The stretches grow, between these lengths.
FIRST_SEARCH, WIDEST_SEARCH = 1000, 20_000_000
SEARCH_GROWTH = 8
#: The kernel's state is saved before this many system calls of each command, and the latest this
#: many states are kept. An edit in the past needs the state that the kernel had then.
KEPT_KERNEL_STATES = 300
CALLS_BETWEEN_PAUSES = 16  # system calls that a long run makes before it looks for a pause
NO_TRIGGERS = Triggers()
_EMPTY_X87_TAG = 3

# Looking a member up in an Enum is slow, and this one is needed at every system call.
_SYSCALL_STOP = RunStop.SYSCALL


class _KernelState(NamedTuple):
    moments: range  # at which the kernel was in this state
    state: object
    input_position: int


class Execution:
    """A run with a timeline: its state at the current moment, and the ways to move it."""

    def __init__(self, run: Run) -> None:
        self.run, self.process, self.image = run, run.process, run.image
        self._machine, self.memory = run.machine, run.machine.memory
        # What answers system calls in the present: the kernel, or for a recording its replay.
        self._live_system = run.process.system
        self._kernel = self._live_system if isinstance(self._live_system, Kernel) else None
        self._timeline = run.keep_timeline(MARK_SPACING)
        self._timeline.ignores_int3 = self._kernel is not None
        self._monitor = TriggerMonitor(self._machine)
        #: Asked often during a long run, from the thread that runs it. True means pause.
        self.interrupted: Condition = never
        #: Is given each event with its moment: once, however often the run passes that moment.
        self.on_new_event: Callable[[Event, int], None] | None = None
        self.start = self._timeline.start  # the earliest moment that the user can go to
        self._last_signal = 0  # that the last stop was for
        self._kernel_states: deque[_KernelState] = deque(maxlen=KEPT_KERNEL_STATES)
        self._last_event_moment = self.now
        self.process.event_listeners.append(self._on_event)

    def close(self) -> None:
        """Give the process its own kernel back, wherever in the past the run stands."""
        self.process.system = self._live_system

    def _on_event(self, event: Event | None) -> None:
        if event and self.process.system is self._live_system:
            self._last_event_moment = moment = self._machine.count
            if self.on_new_event:
                self.on_new_event(event, moment)

    # The state at this moment

    @property
    def now(self) -> int:
        """The current moment."""
        return self._machine.count

    @property
    def furthest(self) -> int:
        """The latest moment that the run has reached."""
        return max(self._timeline.frontier, self.now)

    @property
    def rip(self) -> int:
        return self._machine.registers[RIP]

    @property
    def rsp(self) -> int:
        return self._machine.registers[RSP]

    @property
    def waiting(self) -> bool:
        """Whether the program is blocked in the system call just before rip."""
        return self.process.system.waiting

    @property
    def status(self) -> int | None:
        """The exit status, once the program has ended."""
        return self.process.system.status

    @property
    def at_fault(self) -> bool:
        """Whether the instruction at rip has faulted, and the program has yet to get its signal."""
        return self.run.pending is RunStop.CRASH

    def instruction(self, address: int | None = None) -> Instruction | None:
        return decode(self.memory, self.rip if address is None else address)

    def register(self, name: str) -> int:
        """Any register, part of one, or flag."""
        if name in FLAGS:
            return int(bool(self._machine.registers[RFLAGS] & FLAGS[name]))
        return self._machine.get(name)

    @property
    def x87_top(self) -> int:
        """The number of the physical x87 register that is st0."""
        return self._machine.floating.top

    @property
    def x87_depth(self) -> int:
        """How many registers of the x87 stack are in use."""
        tags = self.register("ftag")
        return sum((tags >> (2 * number)) & 3 != _EMPTY_X87_TAG for number in range(8))

    def address_of(self, operand: MemoryOperand) -> int:
        return self._machine.address_of(operand)

    def code_that_ran(self) -> Iterable[Instruction]:
        """Every instruction that has run so far, and some that were about to."""
        blocks = self._machine.blocks.values()
        return {each.address: each for block in blocks for each in block}.values()

    # Edits

    def set_register(self, name: str, value: int) -> None:
        """Set any register, part of one, or flag."""
        with self._editing():
            if name in FLAGS:
                self._set_flags(FLAGS[name], FLAGS[name] if value else 0)
            elif name == "rflags":
                self._set_flags(USER_FLAGS, value)
            else:
                self._machine.set(name, value)

    def _set_flags(self, mask: int, bits: int) -> None:
        registers = self._machine.registers
        registers[RFLAGS] = (registers[RFLAGS] & ~mask) | (bits & mask)

    def store(self, address: int, data: bytes) -> None:
        if self.memory.reach(address, len(data)) < len(data):
            raise UsageError(f"the program has no memory at {address:#x}")
        with self._editing():
            self.memory.store(address, data)

    @contextmanager
    def _editing(self) -> Iterator[None]:
        """Make this moment the present, for an edit. Whatever came after it is forgotten."""
        if self._kernel is None:
            raise UsageError("this is a replay, and what has been recorded cannot be changed")
        if self.waiting or self.status is not None:
            where = "is inside a system call" if self.waiting else "has ended"
            raise UsageError(f"the program {where}: step back first")
        if not self._timeline.exhausted:
            self._restore_kernel(self._kernel)
        self._timeline.forget_future()
        self.run.dismiss()
        self._last_signal = 0
        yield
        self._timeline.edited()

    def _save_kernel(self, kernel: Kernel, stop: RunStop) -> None:
        """Save the kernel's state before it serves a stop, so that an edit can undo that."""
        terminal = self.process.console
        if not isinstance(terminal, Terminal):  # No other console can take back input and output.
            return
        is_instruction_done = stop is RunStop.SYSCALL or self._machine.fault.completed
        moments = range(self._last_event_moment, self.now if is_instruction_done else self.now + 1)
        self._kernel_states.append(_KernelState(moments, kernel.save(), terminal.input_position))

    def _restore_kernel(self, kernel: Kernel) -> None:
        saved = next((each for each in self._kernel_states if self.now in each.moments), None)
        terminal = self.process.console
        if saved is None or not isinstance(terminal, Terminal):
            raise UsageError("the system calls that came after this moment cannot be undone")
        kernel.restore(saved.state)
        terminal.input_position = saved.input_position
        self._last_event_moment = saved.moments.start
        while self._kernel_states and self._kernel_states[-1].moments.stop > self.now:
            self._kernel_states.pop()

    # Forwards

    def forwards(
        self, triggers: Triggers, steps: int | None = None, signal: int | None = None
    ) -> Stop:
        """Run until a trigger or the end, or for `steps` instructions if that is given.

        If the last stop was for a signal, the program now gets it. As in GDB, `signal` gives it
        another instead, and 0 gives it none.
        """
        machine = self._machine
        until = None if steps is None else self.now + steps
        # A breakpoint does not stop the run again at the moment and address where it begins.
        beginning = self.now, self.rip
        self._deliver(self._last_signal if signal is None else signal)

        def on_address(address: int) -> None:
            nonlocal beginning
            if beginning == (machine.position - 1, address) and self._repeats(address):
                beginning = machine.position, address  # It is the next round of the same `rep`.
            if beginning != (machine.position, address) and triggers.addresses[address]():
                machine.halt()

        with self._monitor.armed(triggers, on_address, halt_at_hit=True):
            stop = self._run_until(until)
        if self._monitor.hits and stop.reason in (Reason.STEP, Reason.BREAKPOINT):
            stop = self._monitor.hits[0].stop
        self._last_signal = stop.signal if stop.reason is Reason.SIGNAL else 0
        return stop

    def _deliver(self, signal: int) -> None:
        """Deal with the pending stop before the run goes on, and give the program this signal."""
        if self.at_fault and (signal == self._last_signal or self._machine.fault.completed):
            self.run.serve()  # The kernel turns the fault into its signal.
        else:
            self.run.dismiss()  # It is a finding, or a fault whose instruction is tried again.
            if signal:
                self._send_signal(signal)
        self._last_signal = signal or self._last_signal

    def _repeats(self, address: int) -> bool:
        """Whether the instruction there has a `rep` prefix."""
        instruction = self.instruction(address)
        return instruction is not None and instruction.repeats

    def _send_signal(self, signal: int) -> None:
        """Send a signal that the user has asked for. In the past, it is ignored."""
        if self._kernel and not self._timeline.in_the_past and not self._kernel.finished:
            self.process.console.signals.append(SIGNAL_NAMES[signal])
            if not self.waiting:
                self.process.serve(PAUSE)

    def _run_until(self, until: int | None) -> Stop:
        """Run to that moment, or to the first reason to stop. A watchpoint's hit gives a STEP."""
        run, saves_left = self.run, KEPT_KERNEL_STATES
        while not self._monitor.hits or self.waiting:
            if reason_to_stop := self._stop_before_running(until):
                return reason_to_stop
            stop: RunStop | None
            if until is not None:
                stop = run.advance(max(1, until - self.now))
            elif saves_left:
                stop = run.advance()
            else:
                stop = self._pass_system_calls()
            if stop is RunStop.CRASH and not self._is_at_python_routine():
                return Stop(Reason.SIGNAL, signal_for(self._machine).number)
            if stop is RunStop.FINDING:
                return Stop(Reason.FINDING, text=str(run.finding), culprit=run.finding_address)
            kernel = self._kernel if self.process.system is self._kernel else None
            if saves_left and kernel and (stop is RunStop.SYSCALL or stop is RunStop.TRAP):
                saves_left -= 1
                self._save_kernel(kernel, stop)
            run.serve()
            if stop is RunStop.HALT:
                return Stop(Reason.BREAKPOINT)
            if self.now == until and self._repeats(self.rip) and not self.register("rcx"):
                until += 1  # The machine counts the test that ends a `rep` as a round.
        return Stop(Reason.STEP)

    def _stop_before_running(self, until: int | None) -> Stop | None:
        system = self.process.system
        if system.status is not None:
            # A signal that has killed it, as from `abort`, first gets a stop of its own.
            if system.fatal_signal not in (0, self._last_signal):
                return Stop(Reason.SIGNAL, system.fatal_signal)
            return Stop(Reason.EXITED, system.fatal_signal)
        if not self.run.running:
            return Stop(Reason.END)
        if until is not None and self.now >= until and not system.waiting:
            return Stop(Reason.STEP)
        return Stop(Reason.PAUSED) if self.interrupted() else None

    def _pass_system_calls(self) -> RunStop | None:
        """The loop of `_run_until`, with the least work for a long series of system calls.

        Returns the first stop of another kind, which is then pending. Returns None sooner if there
        may be a reason to stop, and after a while so that the caller can look for a pause.
        """
        run, system, hits = self.run, self._live_system, self._monitor.hits
        has_frame_limit = run.limits.frames is not None
        for _ in range(1 if has_frame_limit else CALLS_BETWEEN_PAUSES):
            stop = run.advance()
            if stop is not _SYSCALL_STOP:
                return stop
            run.serve()
            if hits or system.finished:
                break
        return None

    def _is_at_python_routine(self) -> bool:
        """In the replay of a test's call, an `int3` with an event stands for a Python function."""
        system = self.process.system
        has_event = self._kernel is None and isinstance(system, Replay) and system.next is not None
        return has_event and self._machine.fault.vector == BREAKPOINT

    # Backwards

    def seek(self, moment: int) -> None:
        """Go to a moment that has been reached before."""
        self._last_signal = 0
        self._timeline.seek(moment)
        if not self.waiting:
            self._timeline.mark()

    def step_back(self, triggers: Triggers = NO_TRIGGERS) -> Stop:
        """Go back one instruction. Of the triggers, only the watchpoints count."""
        end = self.now
        if end <= self.start:
            return Stop(Reason.START)
        hits = self._hits_between(Triggers(watchpoints=triggers.watchpoints), end - 1, end)
        self.seek(end - 1)
        return hits[0].stop if hits else Stop(Reason.STEP)

    def backwards(self, triggers: Triggers) -> Stop:
        """Go back to the latest hit, or else to the start."""
        end, span = self.now, FIRST_SEARCH
        while end > self.start and (triggers.addresses or triggers.watchpoints):
            start = max(self.start, end - span)
            if hits := self._hits_between(triggers, start, end):
                self.seek(hits[-1].moment)
                return hits[-1].stop
            if self.interrupted():
                self.seek(start)
                return Stop(Reason.PAUSED)
            end, span = start, min(SEARCH_GROWTH * span, WIDEST_SEARCH)
        self.seek(self.start)
        return Stop(Reason.START)

    def _hits_between(self, triggers: Triggers, start: int, end: int) -> list[Hit]:
        """Replay from `start` to `end`, and return each hit on the way."""
        if not triggers.addresses and not triggers.watchpoints:
            return []
        self._timeline.seek(start)
        breakpoint_hit = Stop(Reason.BREAKPOINT)

        def on_address(address: int) -> None:
            if triggers.addresses[address]():
                self._monitor.hits.append(Hit(self._machine.position, breakpoint_hit))

        with self._monitor.armed(triggers, on_address, halt_at_hit=False):
            self._timeline.run_to(end)
        return [hit for hit in self._monitor.hits if hit.moment < end]

    def last_moment(self, condition: Condition, within: int) -> int | None:
        """The latest of the last `within` moments at which a condition held.

        The run is back at the current moment afterwards.
        """
        end, found = self.now, None
        self._timeline.seek(max(self.start, end - within))
        while self.now < end:
            if condition():
                found = self.now
            self._timeline.run_to(self.now + 1)
        return found

    def back_to_first_round(self) -> None:
        """If the run is part of the way through a `rep`, go back to where that began."""
        if not self._repeats(self.rip):
            return
        rip, rcx, end = self.rip, self.register("rcx"), self.now

        def had_begun(rounds_ago: int) -> bool:
            if end - rounds_ago < self.start:
                return False
            self._timeline.seek(end - rounds_ago)
            return (self.rip, self.register("rcx")) == (rip, rcx + rounds_ago)

        # Double the distance until it is too far, and then bisect.
        inside, too_far = 0, 1
        while had_begun(too_far):
            inside, too_far = too_far, 2 * too_far
        while too_far - inside > 1:
            middle = (inside + too_far) // 2
            if had_begun(middle):
                inside = middle
            else:
                too_far = middle
        self.seek(end - inside)

    # Crashes

    def explain(self, stop: Stop) -> Stop:
        """Add the crash report, if there is one, to a stop for a signal or an exit."""
        from harness.explain import crash
        from harness.explain.endings import crash_report
        from harness.explain.scene import Scene

        if stop.reason is Reason.FINDING:
            return stop
        if not self.at_fault:
            report = crash_report(self.run)
            return stop._replace(text=str(report)) if report else stop
        if stop.signal == SIGNALS["TRAP"]:
            return Stop(Reason.BREAKPOINT, text="Stopped by int3.")
        scene = Scene(self.run.freeze())
        # Inside the library, the stack's frames already lead to the user's call.
        is_in_library_call = self.image.is_library(self.rip) and not scene.ran_off_end
        culprit = None if is_in_library_call else scene.culprit
        return stop._replace(text=str(crash.explain(scene)), culprit=culprit)
