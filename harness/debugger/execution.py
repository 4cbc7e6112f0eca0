"""Moving a run forwards and backwards. No other part of the debugger drives the machine.

A moment is a count of instructions since the start. Going forwards, a watchpoint stops just after
the access; going backwards, just before it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from harness.debugger.stops import Change, Condition, Reason, Stop, Triggers, Watchpoint, never
from harness.debugger.terminal import Terminal
from harness.errors import UsageError
from harness.linux.events import Event, Replay
from harness.linux.kernel import Kernel
from harness.linux.numbers import SIGNAL_NAMES, SIGNALS
from harness.linux.traps import signal_for
from harness.machine.cpu import PAUSE, SLICE, Probe
from harness.machine.faults import BREAKPOINT
from harness.machine.instruction import Instruction, decode
from harness.machine.operands import MemoryOperand
from harness.machine.registers import FLAGS, RFLAGS, RIP, RSP, USER_FLAGS
from harness.running.observer import Stop as RunStop
from harness.running.run import Run

MARK_SPACING = 1_000_000  # instructions: the most that a step backwards has to run again
FIRST_SEARCH, WIDEST_SEARCH = 1000, 20_000_000  # instructions looked through at a time
KEPT_KERNELS = 300  # an edit can undo so many system calls
NOTHING = Triggers()


class _Hit(NamedTuple):
    moment: int  # before its instruction
    stop: Stop


class _KernelState(NamedTuple):
    moments: range  # at which the kernel was in this state
    state: object
    input_position: int


class Execution:
    def __init__(self, run: Run) -> None:
        self.run, self.process, self.image = run, run.process, run.image
        self._machine = machine = run.machine
        self.memory = machine.memory
        self._present = system = run.process.system
        self._kernel = system if isinstance(system, Kernel) else None  # A replay has none.
        self._timeline = run.keep_timeline(MARK_SPACING)
        self._timeline.ignores_int3 = self._kernel is not None
        #: Asked often during a long run, from the thread that runs it. True means pause.
        self.interrupted: Condition = never
        #: Is told of each event once, however often the run passes it.
        self.on_new_event: Callable[[Event], None] | None = None
        self.start = self._timeline.start
        self._hits: list[_Hit] = []
        self._reported = 0  # the signal of the last stop
        # Adding a watch makes the machine translate its code again, so one stays between commands.
        self._watches: dict[Watchpoint, ExitStack] = {}
        self._seen: dict[Watchpoint, bytearray] = {}  # what each that is armed last held
        self._halts = False  # whether a watchpoint's hit stops the machine
        self._kernel_states: deque[_KernelState] = deque(maxlen=KEPT_KERNELS)
        self._last_event = self.now
        self.memory.write_listeners.append(self._on_kernel_write)
        self.process.event_listeners.append(self._on_event)

    def close(self) -> None:
        """Give the process its own kernel back, wherever in the past the run stands."""
        self.process.system = self._present

    def _on_event(self, event: Event | None) -> None:
        if event and self.process.system is self._present:
            self._last_event = self.now
            if self.on_new_event:
                self.on_new_event(event)

    # The state at this moment

    @property
    def now(self) -> int:
        return self._timeline.now

    @property
    def furthest(self) -> int:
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
        return self.register("fstat") >> 11 & 7

    @property
    def x87_depth(self) -> int:
        """How many registers of the x87 stack are in use."""
        tags = self.register("ftag")
        return sum(tags >> 2 * place & 3 != 3 for place in range(8))

    def address_of(self, operand: MemoryOperand) -> int:
        return self._machine.address_of(operand)

    def code_that_ran(self) -> Iterable[Instruction]:
        """Every instruction that has run so far, and some that were about to."""
        blocks = self._machine.blocks.values()
        return {each.address: each for block in blocks for each in block}.values()

    # Edits

    def set_register(self, name: str, value: int) -> None:
        registers = self._machine.registers
        with self._editing():
            if name in FLAGS or name == "rflags":
                mask = FLAGS.get(name, USER_FLAGS)
                wanted = value if name == "rflags" else mask if value else 0
                registers[RFLAGS] = registers[RFLAGS] & ~mask | wanted & mask
            else:
                self._machine.set(name, value)

    def store(self, address: int, data: bytes) -> None:
        if self.memory.reach(address, len(data)) < len(data):
            raise UsageError(f"the program has no memory at {address:#x}")
        with self._editing():
            self.memory.store(address, data)

    @contextmanager
    def _editing(self) -> Iterator[None]:
        """An edit in the past begins another future, so the old one is forgotten."""
        if self._kernel is None:
            raise UsageError("this is a replay, and what has been recorded cannot be changed")
        if self.waiting or self.status is not None:
            where = "is inside a system call" if self.waiting else "has ended"
            raise UsageError(f"the program {where}: step back first")
        if not self._timeline.exhausted:
            self._restore_kernel(self._kernel)
        self._timeline.forget_future()
        self.run.dismiss()
        self._reported = 0
        yield
        self._timeline.edited()

    def _save_kernel(self, kernel: Kernel, stop: RunStop) -> None:
        """Only our own terminal can take back its input and output."""
        if isinstance(terminal := self.process.console, Terminal):
            completed = stop is RunStop.SYSCALL or self._machine.fault.completed
            moments = range(self._last_event, self.now if completed else self.now + 1)
            self._kernel_states.append(_KernelState(moments, kernel.save(), terminal.position))

    def _restore_kernel(self, kernel: Kernel) -> None:
        saved = next((each for each in self._kernel_states if self.now in each.moments), None)
        terminal = self.process.console
        if saved is None or not isinstance(terminal, Terminal):
            raise UsageError("the system calls that came after this moment cannot be undone")
        kernel.restore(saved.state)
        terminal.position = saved.input_position
        self._last_event = saved.moments.start
        while self._kernel_states and self._kernel_states[-1].moments.stop > self.now:
            self._kernel_states.pop()

    # Triggers

    @contextmanager
    def _armed(self, triggers: Triggers, probe: Probe, halts: bool) -> Iterator[None]:
        machine, wanted = self._machine, triggers.watchpoints
        for watched in [each for each in self._watches if each not in wanted]:
            self._watches.pop(watched).close()
        for watched in (each for each in wanted if each not in self._watches):
            self._watches[watched] = stack = ExitStack()
            stack.enter_context(machine.watch(*watched[:4], partial(self._on_access, watched)))
        self._seen = {each: bytearray(self.memory.peek(each.start, each.size)) for each in wanted}
        self._hits, self._halts = [], halts
        for address in triggers.addresses:
            machine.add_probe(address, probe)
        try:
            yield
        finally:
            self._seen = {}
            for address in triggers.addresses:
                machine.remove_probe(address, probe)

    def _on_access(
        self, watched: Watchpoint, _instruction: Instruction, _writes: bool, at: int, size: int
    ) -> None:
        if watched in self._seen and (stop := self._stop_for(watched, at, size)):
            self._hits.append(_Hit(self._machine.position, stop))
            if self._halts:
                self._machine.halt()

    def _on_kernel_write(self, at: int, size: int) -> None:
        for watched in self._seen:
            written = watched.writes and watched.overlaps(at, size)
            if written and (stop := self._stop_for(watched, at, size)):
                self._hits.append(_Hit(self.now - 1, stop))

    def _stop_for(self, watched: Watchpoint, at: int, size: int) -> Stop | None:
        """The stop for an access that has just been made, unless it is a write of no effect."""
        first, end = max(at, watched.start), min(at + size, watched.start + watched.size)
        part, seen = slice(first - watched.start, end - watched.start), self._seen[watched]
        old, new = bytes(seen[part]), self.memory.peek(first, end - first)
        if old != new and len(old) == len(new):
            seen[part] = new
            return Stop(Reason.WATCHPOINT, 0, watched, change=Change(first, old, new))
        return Stop(Reason.WATCHPOINT, 0, watched) if watched.reads or watched.every_write else None

    # Forwards

    def forwards(
        self, triggers: Triggers, steps: int | None = None, signal: int | None = None
    ) -> Stop:
        """Run on, for so many instructions if `steps` is given.

        The program gets the signal that it stopped for. Another `signal` takes its place, and
        0 means none.
        """
        machine, run = self._machine, self.run
        until = None if steps is None else self.now + steps
        passed = self.now, self.rip  # A breakpoint does not stop again where the run begins.
        signal = self._reported if signal is None else signal
        if self.at_fault and (signal == self._reported or machine.fault.completed):
            run.serve()
        else:
            run.dismiss()  # a finding, or a fault that is to be tried again
            if signal:
                self._send(signal)
        self._reported = signal or self._reported

        def on_address(address: int) -> None:
            nonlocal passed
            if passed == (machine.position - 1, address) and self._repeats(address):
                passed = machine.position, address  # the next round of a `rep`
            if passed != (machine.position, address) and triggers.addresses[address]():
                machine.halt()

        with self._armed(triggers, on_address, halts=True):
            stop = self._run_until(until)
        if self._hits and stop.reason in (Reason.STEP, Reason.BREAKPOINT):
            stop = self._hits[0].stop
        self._reported = stop.signal if stop.reason is Reason.SIGNAL else 0
        return stop

    def _repeats(self, address: int) -> bool:
        instruction = self.instruction(address)
        return instruction is not None and instruction.repeats

    def _send(self, signal: int) -> None:
        """A signal of the user's own, which only the present can take."""
        if self._kernel and not self._timeline.in_the_past and not self._kernel.finished:
            self.process.console.signals.append(SIGNAL_NAMES[signal])
            if not self.waiting:
                self.process.serve(PAUSE)

    def _run_until(self, until: int | None) -> Stop:
        run, saves_left = self.run, KEPT_KERNELS
        while not self._hits or self.waiting:
            system = self.process.system
            if system.status is not None:
                if system.fatal_signal not in (0, self._reported):  # as from abort: a last look
                    return Stop(Reason.SIGNAL, system.fatal_signal)
                return Stop(Reason.EXITED, system.fatal_signal)
            if not run.running:
                return Stop(Reason.END)
            if until is not None and self.now >= until and not system.waiting:
                return Stop(Reason.STEP)
            if self.interrupted():
                return Stop(Reason.PAUSED)
            stop = run.advance(SLICE if until is None else max(1, until - self.now))
            if stop is RunStop.CRASH and not self._at_replacement():
                return Stop(Reason.SIGNAL, signal_for(self._machine).number)
            if stop is RunStop.FINDING:
                return Stop(Reason.FINDING, text=str(run.finding), culprit=run.finding_address)
            if saves_left and system is self._kernel and stop in (RunStop.SYSCALL, RunStop.TRAP):
                saves_left -= 1
                self._save_kernel(system, stop)
            run.serve()
            if stop is RunStop.HALT:
                return Stop(Reason.BREAKPOINT)
            if self.now == until and self._repeats(self.rip) and not self.register("rcx"):
                until += 1  # The machine counts the test that ends a `rep` as a round.
        return Stop(Reason.STEP)

    def _at_replacement(self) -> bool:
        """In the replay of a test's call, an `int3` marks a routine that Python stood in for."""
        system = self.process.system
        answered = self._kernel is None and isinstance(system, Replay) and system.next is not None
        return answered and self._machine.fault.vector == BREAKPOINT

    # Backwards

    def seek(self, moment: int) -> None:
        """Go to a moment that has been reached before."""
        self._reported = 0
        self._timeline.seek(moment)
        if not self.waiting:
            self._timeline.mark()

    def step_back(self, triggers: Triggers = NOTHING) -> Stop:
        end = self.now
        if end <= self.start:
            return Stop(Reason.START)
        hits = self._scan(Triggers({}, triggers.watchpoints), end - 1, end)
        self.seek(end - 1)
        return hits[0].stop if hits else Stop(Reason.STEP)

    def backwards(self, triggers: Triggers) -> Stop:
        """Go back to the latest hit, or else to the start."""
        end, span = self.now, FIRST_SEARCH
        while end > self.start and (triggers.addresses or triggers.watchpoints):
            start = max(self.start, end - span)
            if hits := self._scan(triggers, start, end):
                self.seek(hits[-1].moment)
                return hits[-1].stop
            if self.interrupted():
                self.seek(start)
                return Stop(Reason.PAUSED)
            end, span = start, min(8 * span, WIDEST_SEARCH)
        self.seek(self.start)
        return Stop(Reason.START)

    def _scan(self, triggers: Triggers, start: int, end: int) -> list[_Hit]:
        if not triggers.addresses and not triggers.watchpoints:
            return []
        self._timeline.seek(start)
        breakpoint_hit = Stop(Reason.BREAKPOINT)

        def on_address(address: int) -> None:
            if triggers.addresses[address]():
                self._hits.append(_Hit(self._machine.position, breakpoint_hit))

        with self._armed(triggers, on_address, halts=False):
            self._timeline.run_to(end)
        return [hit for hit in self._hits if hit.moment < end]

    def last_moment(self, condition: Condition, within: int) -> int | None:
        """The latest of the last few moments at which a condition held. The run stays here."""
        end, found = self.now, None
        self._timeline.seek(max(self.start, end - within))
        while self.now < end:
            found = self.now if condition() else found
            self._timeline.run_to(self.now + 1)
        return found

    def back_to_first_round(self) -> None:
        """If the run is part of the way through a `rep`, go to where that began."""
        if not self._repeats(self.rip):
            return
        rip, rcx, end = self.rip, self.register("rcx"), self.now

        def within(rounds: int) -> bool:
            if end - rounds < self.start:
                return False
            self._timeline.seek(end - rounds)
            return (self.rip, self.register("rcx")) == (rip, rcx + rounds)

        known, beyond = 0, 1
        while within(beyond):
            known, beyond = beyond, 2 * beyond
        while beyond - known > 1:
            middle = (known + beyond) // 2
            known, beyond = (middle, beyond) if within(middle) else (known, middle)
        self.seek(end - known)

    # Crashes

    def explain(self, stop: Stop) -> Stop:
        """A stop for a signal or an exit, with the crash report if there is one."""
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
