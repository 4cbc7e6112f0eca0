"""`Debugger`: a program, its breakpoints, and the commands that the screen and editors give."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import NamedTuple

from harness.binary.lines import Line
from harness.console.base import STDERR
from harness.debugger.breakpoints import Breakpoints
from harness.debugger.buffers import Buffer
from harness.debugger.execution import Execution
from harness.debugger.frames import Frame, Stack
from harness.debugger.inspector import Inspector
from harness.debugger.origin import go_to_last_write
from harness.debugger.preview import Preview, Previewer
from harness.debugger.sources import Sources
from harness.debugger.stepping import Stepping
from harness.debugger.stops import Change, Reason, Stop, Triggers, Watchpoint, always
from harness.debugger.terminal import Terminal
from harness.debugger.transcript import Transcript
from harness.debugger.values import Value
from harness.errors import Error, UsageError
from harness.explain.backtrace import is_return_stub
from harness.explain.lanes import usages
from harness.linux.events import Event
from harness.observe.handlers import signal_name
from harness.running.run import Run

#: Builds the program and starts it on the given terminal. A replay or a headless run ignores that.
Launcher = Callable[[Terminal], AbstractContextManager[Run]]

SYSCALL_BYTES = 2


class _Edit(NamedTuple):
    """A change that the user has made to a register or to memory."""

    moment: int
    target: Value


class Debugger:
    """One debugging session.

    A command that moves the run may take long, so a front end gives it from a worker thread.
    Meanwhile other threads may use only `pausing`, `terminal` and `transcript`, or change the
    breakpoints and then call `triggers_changed`.
    """

    def __init__(
        self,
        launcher: Launcher,
        size: tuple[int, int],
        given: bytes | None = None,
        buffers: Sequence[Buffer] = (),
    ):
        """`size` is that of the program's terminal, and `given` its standard input."""
        self._launcher, self._given, self._buffers = launcher, given, buffers
        self._resources = ExitStack()
        #: Set this to True to have the command in progress stop soon.
        self.pausing = False
        #: Is given the stream and the bytes of each write to the terminal, the first time only.
        self.on_output: Callable[[int, bytes], None] | None = None
        self.watchpoints: list[Watchpoint] = []
        self._start(size)
        self.breakpoints = Breakpoints(self.sources, self.inspector)

    def close(self) -> None:
        self._resources.close()

    def _start(self, size: tuple[int, int]) -> None:
        """Build the program and start a run. If the build fails, the current run is kept."""
        terminal, resources = Terminal(size, self._given), ExitStack()
        run = resources.enter_context(self._launcher(terminal))
        self._resources.close()
        self._resources, self.terminal, self.image = resources, terminal, run.image
        self.execution = execution = Execution(run)
        resources.callback(execution.close)
        self.sources = Sources(run.image)
        self.inspector = Inspector(execution, self.sources, self._buffers)
        self.stack, self.transcript = Stack(execution), Transcript(size)
        self._stepping = Stepping(execution, self.sources, self.stack, self._triggers)
        self._edits: list[_Edit] = []
        self._stepped_by_instruction = False  # in the last command
        self._frames: list[Frame] | None = None
        execution.interrupted = lambda: self.pausing or self._stepping.has_new_triggers
        execution.on_new_event = self._transcribe
        if run.process.first_event:
            self._transcribe(run.process.first_event, execution.now)
        self.stop = self._with_message(self._reach_main())
        self.transcript.show()

    def _reach_main(self) -> Stop:
        """Run the C library's start-up code, and make the user's first instruction the start."""
        execution = self.execution
        if execution.rip == self.image.user_entry or not self.image.is_library(execution.rip):
            return Stop(Reason.START)
        stop = execution.forwards(Triggers({self.image.user_entry: always}))
        if stop.reason is not Reason.BREAKPOINT:
            return stop
        execution.start = execution.now
        return Stop(Reason.START)

    def restart(self) -> Stop:
        """Start again, after a new build if the source has changed. Breakpoints are kept."""
        self._start(self.terminal.size())
        problems = self.breakpoints.move_to_new_build(self.sources, self.inspector)
        earlier, self.watchpoints = self.watchpoints, []
        for watched in earlier:
            if watched.name.startswith("[rsp"):  # This name held only at that moment.
                self.watchpoints.append(watched)
                continue
            try:
                value = self.inspector.evaluate(watched.name)
                self.watch(value, watched.reads, watched.writes)
            except Error as error:
                problems.append(f"The watchpoint on {watched.name} is gone: {error}.")
        if self.stop.reason is Reason.START:
            self.stop = self.stop._replace(text=" ".join(["Restarted.", *problems]))
        return self.stop

    def _transcribe(self, event: Event, moment: int) -> None:
        """Add to the transcript what an event did to the terminal."""
        for effect in event.effects:
            kind = effect[0]
            if kind == "write":
                _, stream, data = effect
                self._output(moment, stream, data, self.execution.process.console.newlines)
            elif kind == "note":
                _, text = effect
                self._output(moment, STDERR, f"harness: {text}\n".encode(), adds_returns=True)
            elif kind == "size":
                _, columns, rows = effect
                if columns and rows:  # A recorded pipe has no size.
                    self.transcript.add_resize(moment, (columns, rows))

    def _output(self, moment: int, stream: int, data: bytes, adds_returns: bool) -> None:
        drawn = data.replace(b"\n", b"\r\n") if adds_returns else data
        if answers := self.transcript.add_output(moment, drawn):
            self.terminal.type(answers)
        if self.on_output:
            self.on_output(stream, data)

    # Where the run is

    @property
    def ended(self) -> bool:
        return self.execution.status is not None or self.stop.reason is Reason.END

    @property
    def address(self) -> int:
        """The address of the instruction to show as the current one. It is not always rip."""
        execution = self.execution
        if self.stop.culprit is not None:
            return self.stop.culprit
        after_syscall = execution.waiting or execution.status is not None
        return execution.rip - SYSCALL_BYTES if after_syscall else execution.rip

    @property
    def frames(self) -> list[Frame]:
        """The stack frames, the innermost first. A frame's *level* is its index here."""
        if self._frames is None:
            stop = self.stop
            ended_normally = stop.reason in (Reason.END, Reason.EXITED) and not stop.signal
            has_returned = ended_normally and stop.culprit is not None
            self._frames = self.stack.frames(self.address, has_returned)
        return self._frames

    @property
    def own_level(self) -> int:
        """The level of the innermost frame that has source."""
        lines = (self.sources.line_at(frame.address) for frame in self.frames)
        return next((level for level, line in enumerate(lines) if line), 0)

    @property
    def shown_level(self) -> int:
        """The level of the frame to show. Only a step by instruction is followed into a library."""
        return 0 if self._stepped_by_instruction else self.own_level

    @property
    def at_breakpoint(self) -> bool:
        return self._stepping.at_breakpoint()

    def preview(self) -> Preview:
        """What the next instruction will do."""
        if self.ended or self.address != self.execution.rip:
            return Preview([])
        vectors = usages(*self.stack.code_around(self.frames[0]))
        return Previewer(self.execution, self.inspector, vectors).preview()

    # Moving

    def triggers_changed(self) -> None:
        """Have a run that is in progress start to use the current breakpoints and watchpoints."""
        self._stepping.has_new_triggers = True

    def _triggers(self) -> Triggers:
        return Triggers(self.breakpoints.conditions(), self.watchpoints)

    def _move(self, command: Callable[[], Stop], backwards: bool) -> Stop:
        """Run a command that moves the run, with all that has to come before and after it."""
        execution = self.execution
        if not backwards and self.stop.reason in (Reason.EXITED, Reason.END):
            raise UsageError("the program has ended: go back, or restart it")
        self.inspector.remember_state()
        self.breakpoints.condition_error = ""
        self._stepping.has_new_triggers = False
        self.terminal.start_clock()
        try:
            stop = command()
        finally:
            self.terminal.stop_clock()
            self._frames, self._stepped_by_instruction = None, False
            self.transcript.show(execution.now)
        self.stop = self._with_message(stop, backwards)
        return self.stop

    def step(self, over: bool = False, backwards: bool = False, by_line: bool = True) -> Stop:
        """Step one line or one instruction. With `over`, a call counts as one step."""
        stepping = self._stepping
        if by_line:
            command = stepping.line_back if backwards else stepping.line
        else:
            command = stepping.instruction_back if backwards else stepping.instruction
        stop = self._move(lambda: command(over), backwards)
        self._stepped_by_instruction = not by_line and stop.reason is Reason.STEP
        return stop

    def step_out(self, backwards: bool = False, level: int = 0) -> Stop:
        """Run until the frame at `level` returns; or backwards, to its call."""
        return self._move(lambda: self._stepping.out(backwards, level), backwards)

    def resume(self, backwards: bool = False) -> Stop:
        return self._move(lambda: self._stepping.run(backwards), backwards)

    def run_to(self, where: Line | int, backwards: bool = False) -> Stop:
        """Run to a line or an address, unless a breakpoint comes first."""
        sources = self.sources
        goals = sources.addresses(sources.with_code(where)) if isinstance(where, Line) else [where]
        return self._move(lambda: self._stepping.run(backwards, goals), backwards)

    def seek(self, moment: int) -> Stop:
        """Go to any moment that the run has reached."""
        execution = self.execution

        def go() -> Stop:
            execution.seek(max(execution.start, min(moment, execution.furthest - 1)))
            return Stop(Reason.STEP)

        return self._move(go, backwards=True)

    def origin(self, value: Value) -> Stop:
        """Go back to the instruction that last wrote a register, a flag or memory."""
        if value.address is None and value.register is None:
            raise UsageError(f"{value.name} is computed: pick a register, a flag or a variable")
        return self._move(lambda: self._find_origin(value), backwards=True)

    def _find_origin(self, value: Value) -> Stop:
        execution, formatter, began_at = (
            self.execution,
            self.inspector.formatter,
            self.execution.now,
        )
        text = formatter.text(value)
        stop = go_to_last_write(execution, value)
        if stop.reason is Reason.PAUSED:
            return stop

        # The user may have changed the value after the program last wrote it.
        earliest = execution.now + 1 if stop.reason is Reason.ORIGIN else execution.start
        for edit in reversed(self._edits):
            if earliest <= edit.moment <= began_at and edit.target.overlaps(value):
                execution.seek(edit.moment)
                return Stop(Reason.ORIGIN, text=f"Here you set {value.name} to {text}.")

        if stop.reason is Reason.START:
            execution.seek(began_at)
            message = f"Nothing has written {value.name}: it has been {text} since the start."
            return Stop(Reason.STEP, text=message)

        self._frames, self.stop = None, stop
        if self.own_level > 0:  # A library wrote it, so go back to the user's call.
            library_frame = self.frames[self.own_level - 1]
            call = library_frame.call
            assert call is not None
            execution.backwards(Triggers({call.site: lambda: execution.rsp > call.slot}))
            message = f"{value.name} becomes {text} inside this call of {library_frame.name}."
            return stop._replace(text=message)

        message = f"Here {value.name} becomes {text}."
        old = self.inspector.read_again(value)
        if old.data != value.data:
            message += f" It was {self.inspector.formatter.text(old)}."
        return stop._replace(text=message)

    # Watching and editing

    def watch(self, value: Value, reads: bool = False, writes: bool = True) -> Watchpoint:
        if value.address is None:
            raise UsageError(f"only memory can be watched, and {value.name} is not in memory")
        watched = Watchpoint(value.address, value.size, reads, writes, value.name)
        self.watchpoints.append(watched)
        return watched

    def edit(self, target: Value, text: str) -> None:
        """Change a register or memory. What came after this moment is forgotten."""
        self.inspector.remember_state()
        self.inspector.assign(target, text)
        self._edited(target)

    def store(self, address: int, data: bytes) -> None:
        self.execution.store(address, data)
        self._edited(Value("", data, element=1, address=address))

    def _edited(self, target: Value) -> None:
        now = self.execution.now
        self.transcript.forget_after(now)
        self._edits = [*(edit for edit in self._edits if edit.moment <= now), _Edit(now, target)]
        self._frames, self.stop = None, Stop(Reason.STEP)

    def name_of(self, address: int) -> str:
        """An expression for the address: by label if possible, since that survives a rebuild."""
        name = self.image.symbols.label(address)
        return name if self.image.symbols.is_unique_label(name.partition("+")[0]) else hex(address)

    def current_file(self) -> Path | None:
        line = self.sources.line_at(self.frames[self.own_level].address)
        return line.path if line else None

    # Saying why it stopped

    def _with_message(self, stop: Stop, backwards: bool = False) -> Stop:
        """The stop, with the text that tells the user about it."""
        execution = self.execution
        if stop.reason in (Reason.SIGNAL, Reason.EXITED):
            stop = execution.explain(stop)
        if stop.reason is Reason.EXITED and stop.signal:
            killed = f"The program was killed by {signal_name(stop.signal)}."
            return stop._replace(text=f"{killed}\n\n{stop.text}".strip(), culprit=self.stop.culprit)
        if stop.reason in (Reason.END, Reason.EXITED):
            stop = stop._replace(culprit=self._last_own_instruction(stop))
        if stop.reason is Reason.END and is_return_stub(execution.memory, execution.rip):
            result = self.inspector.formatter.text(self.inspector.register("rax"))
            return stop._replace(text=f"The call has returned, with rax = {result}.")
        if stop.watchpoint:
            return stop._replace(
                text=self._watchpoint_message(stop.watchpoint, stop.change, backwards)
            )
        if stop.reason is Reason.BREAKPOINT:
            return stop._replace(text=stop.text or self.breakpoints.condition_error)
        texts = {
            Reason.PAUSED: "Paused in a system call." if execution.waiting else "Paused.",
            Reason.SIGNAL: f"The program got {signal_name(stop.signal)}.",
            Reason.START: "This is the start of the run." if backwards else "",
            Reason.END: "This is the end of the run.",
            Reason.EXITED: f"The program exited with status {execution.status}.",
        }
        return stop._replace(text=stop.text or texts.get(stop.reason, ""))

    def _last_own_instruction(self, stop: Stop) -> int | None:
        """If the run has ended outside the user's code, the address of the `ret` that left it."""
        execution, end = self.execution, self.execution.now
        self.stop = stop
        has_source = self.sources.line_at(self.frames[self.own_level].address)
        self._frames = None
        if has_source or execution.waiting or not self.sources.files:
            return None
        self._stepping.back_to_source(Triggers())
        last = execution.rip
        execution.seek(end)
        return last

    def _watchpoint_message(
        self, watched: Watchpoint, change: Change | None, backwards: bool
    ) -> str:
        if change is None:
            return f"This uses {watched.name}." if backwards else f"{watched.name} has been used."
        size = len(change.old)
        place = self.inspector.memory_at(change.address, element=size)
        if size not in (1, 2, 4, 8):
            place = place._replace(name=watched.name, element=1)
        old = self.inspector.formatter.text(place._replace(data=change.old))
        new = self.inspector.formatter.text(place._replace(data=change.new))
        what = f"This changes {place.name}" if backwards else f"{place.name} changed"
        return f"{what} from {old} to {new}."
