"""Makes one checked call at a time: sets it up, runs it to its return, and judges it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from harness import errors
from harness.binary import STAND_IN_SECTION
from harness.binary.elf import EXECUTE, Image
from harness.console.base import STDERR, STDOUT
from harness.linux.events import Event, fingerprint
from harness.linux.kernel import Kernel
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.machine.conventions import SYSTEM_V
from harness.machine.cpu import FAULT, SYSCALL
from harness.machine.faults import BREAKPOINT
from harness.machine.memory import Effect
from harness.machine.registers import RAX, RDX, RIP
from harness.observe import coverage
from harness.running.observer import Stop
from harness.running.run import Attachment, Limits, Run
from harness.testing import c_library, checks, vectors
from harness.testing.addresses import FLUSH, RETURN_PAGE, RETURNED, THREAD_BLOCK
from harness.testing.arguments import Arguments
from harness.testing.buffers import Buffers
from harness.testing.call import Answer, Call
from harness.testing.call_run import CallRun, limits_of
from harness.testing.capture import MAX_ENDLESS_WAITS, CapturedPipes
from harness.testing.fences import Fences
from harness.testing.frame import Frame
from harness.testing.heap import Heap
from harness.testing.interrupts import InterruptsHeld
from harness.testing.junk import Junk
from harness.testing.options import Options
from harness.testing.replacements import Routines, return_to_guest
from harness.testing.result import Result
from harness.testing.values import as_input

if TYPE_CHECKING:
    from harness.debugger.calls import RecordedCall
    from harness.observe.strict.strict import Strict
    from harness.testing.rerun import Setting

MAX_PENDING = 20_000  # changes from Python, beyond which a snapshot is cheaper than their list
FLUSH_SECONDS = 5
MAX_RERUN_MEMORY = 256 << 20  # A rerun takes two more copies of it.
_MAY_COME_FROM_JUNK = (errors.Crash, errors.LimitReached, errors.CallerStackWritten)


class Caller:
    def __init__(self, image: Image, settings: Settings, seed: int) -> None:
        self.image, self.settings = image, settings
        self.console = CapturedPipes()
        self.process = process = Process(image, self.console, settings)
        assert isinstance(process.system, Kernel)
        self.kernel, self.machine = process.system, process.machine
        self.memory = memory = self.machine.memory
        self.run = CallRun(process)
        self.console.limit_reached = self.run.limit_reached
        if image.uses_libc and image.user_entry != image.entry:
            c_library.start(self.run)
        else:
            self.machine.set("fs_base", THREAD_BLOCK)
        self._junk = Junk(seed)
        self.frame = Frame(self.machine, self._junk)
        self.flushes = image.uses_libc and c_library.install_flush(process)
        for section in image.sections:
            if section.name == STAND_IN_SECTION:  # Any use of an undefined extern must fault.
                memory.protect(section.address, section.address + section.size, 0)
        self.heap = Heap(memory, self._junk)
        self.routines = Routines(image, memory)
        self._no_buffers = Buffers(memory, self._junk)
        #: The options of the last call, if those let the next one take the short way.
        self.plain_options: Options | None = None
        self.fences = Fences(self.heap, self._no_buffers)
        self.last: Call | None = None
        #: Whether a trace is open, or a Python routine is running.
        self.busy = False
        self._settled = False  # False from the start of a call until it has ended in good order
        self._entries: dict[str | int, int] = {}
        self._strict: Attachment[Strict] | None = None
        self._recording: RecordedCall | None = None  # of the call that is running
        process.event_listeners.append(self._record)
        self._pending: list[Effect] = []  # changes from Python since the machine last ran
        coverage.attach(process)
        self.recover()

    # Between calls

    def settle(self) -> None:
        """Park rip at the return stub and restart the history, so that the next call is logged
        as one event."""
        with InterruptsHeld():
            self.machine.registers[RIP] = RETURN_PAGE
            self.memory.journal = self._pending = []
            self.run.history.restart(self.machine.snapshot())

    def shorten_journal(self) -> None:
        if len(self._pending) > MAX_PENDING and not self.busy:
            self.settle()

    def recover(self) -> None:
        """Leave the program ready for a call, whatever state the last one was left in."""
        self.busy = self._settled = False
        self._recording = None
        self.run.dismiss()
        self.kernel.abandon()
        self.console.take()
        if self.last:
            self._drop_callbacks(self.last)
        if self.heap.starts:
            self.heap.mend()
        self.settle()
        self._settled = True

    def _drop_callbacks(self, call: Call) -> None:
        addresses, call.callbacks = call.callbacks, ()
        self.routines.drop_callbacks(addresses)

    def entry(self, routine: str | int) -> int:
        if isinstance(routine, str):
            entry = self.image.symbols[routine].address
        elif hasattr(routine, "__index__"):
            entry = routine.__index__()
        else:
            raise errors.UsageError(f"{routine!r} is neither a name nor an address")
        if not (self.memory.reach(entry, 1, EXECUTE) or self.routines.is_stand_in(entry)):
            raise errors.UsageError(f"{routine} is not code: is it after `section .text`?")
        self._entries[routine] = entry
        return entry

    # The commonest call

    def call_plainly(
        self, routine: str | int, arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> Result | None:
        """The short way through `begin`, `run_quickly` and `finish`, for `plain_options` and
        ints, strings and bytearrays in registers. For any other call it returns None."""
        entry, options, machine = self._entries.get(routine), self.plain_options, self.machine
        if entry is None or options is None or not self._settled:
            return None
        self._settled, registers, buffers = False, machine.registers, self._no_buffers
        earlier, check = registers.tobytes(), fingerprint(machine)
        if not self.frame.build_simple(entry, arguments, keywords):
            buffers = Buffers(self.memory, self._junk)
            values = None if keywords else buffers.add_plain(arguments)
            if values is None or not self.frame.build_simple(entry, values, keywords):
                registers.cast("B")[:], self._settled = earlier, True
                return None
        call = self.last = Call(routine, options, buffers)
        call.entry_state = self._log(SYSCALL, check)
        call.mark, call.program_break = self.run.history.mark(), self.kernel.heap_end
        stop = machine.run()
        after = registers.tolist()
        returned = stop == SYSCALL and after[RIP] == RETURNED
        is_sound = returned and self.frame.simple_call_kept_the_rules(after)
        if is_sound and not self.heap.starts and not (buffers.blocks and buffers.copy_back()):
            call.result = Result(after, self.frame.vectors.read(), buffers)
            call.end_count, self._settled = machine.count, True
            return call.result
        self.run.routine, self.fences.buffers = routine, buffers
        if not returned:
            self.run.stopped(stop)
            self._run_to_return(call, limits_of(options))
        return self.finish(call)

    # Any call, in three parts: `begin`, then `run_quickly` or `run_slowly`, then `finish`

    def begin(
        self,
        routine: str | int,
        arguments: Sequence[Any],
        keywords: dict[str, Any],
        options: Options,
    ) -> Call:
        """Set the machine at the routine's entry. If this fails, call `recover`."""
        if not self._settled:
            self.recover()
        entry = self._entries.get(routine) or self.entry(routine)
        if options.require_global:
            self._require_global(routine)
        self._settled, self.run.routine = False, routine
        call = self.last = Call(routine, options, Buffers(self.memory, self._junk))
        self.plain_options = None
        check = fingerprint(self.machine)
        self._build(call, entry, arguments, keywords)
        self.fences.buffers = call.buffers
        if options.strict or self._strict or self.run.limits.instructions:
            with InterruptsHeld():
                self._set_strict(options)
                self.run.set_limits(limits_of(options))  # It may switch counting off.
        call.entry_state = self._log(SYSCALL, check)
        call.mark, call.program_break = self.run.history.mark(), self.kernel.heap_end
        if options.are_plain and not self.flushes:
            self.plain_options = options
        if options.debuggable:
            from harness.debugger.buffers import buffer
            from harness.debugger.calls import RecordedCall

            call.recording = self._recording = RecordedCall(self.process, self._strict_replay(call))
            call.recording.buffers = [
                buffer(each.name, each.origin + each.low, each.high - each.low, each.source)
                for each in call.buffers.blocks
            ]
        return call

    def _require_global(self, routine: str | int) -> None:
        if isinstance(routine, str) and not self.image.symbols[routine].exported:
            raise errors.UnknownSymbol(
                f"{routine} is not global, so C could not call it: add `global {routine}`"
            )

    def _build(
        self, call: Call, entry: int, arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> None:
        callbacks: list[int] = []

        def callback(function: Any) -> int:
            callbacks.append(self.routines.add_callback(function))
            return callbacks[-1]

        call.callbacks = callbacks
        if "stdin" in keywords:
            call.stdin = as_input(keywords.pop("stdin"))
            self.console.input += call.stdin
        converted = Arguments(call.buffers, call.options.abi, callback)
        if call.options.returns:
            converted.expect(call.options.returns)
        converted.convert(arguments, keywords)
        call.struct_result = converted.result
        values, keywords, convention = converted.values, converted.keywords, call.options.abi
        if convention is not SYSTEM_V or not self.frame.build_simple(entry, values, keywords):
            call.placement = self.frame.build(entry, values, keywords, convention)

    def _set_strict(self, options: Options) -> None:
        from harness.observe.strict.strict import Strict

        if self._strict and self._strict.observer.strictness != options.strict:
            self._strict.close()
            self._strict = None
        if options.strict:
            if self._strict is None:
                self._strict = self.run.attach(Strict(self.run, options.strict, options.abi))
                self._strict.observer.fences = self.fences
                self.fences.forget_painted_heap()
            self._strict.observer.begin_call(options.abi)

    def _strict_replay(self, call: Call) -> Callable[[Run], None] | None:
        """What makes a replay of this call as strict as the call itself."""

        def prepare(run: Run) -> None:
            from harness.observe.strict.strict import Strict

            strict = run.attach(Strict(run, call.options.strict, call.options.abi)).observer
            strict.fences = Fences(self.heap, call.buffers)
            strict.begin_call()

        return prepare if call.options.strict else None

    def _log(self, stop: int, check: int) -> bytes:
        """Tell the history what Python has done since this stop. Returns the registers."""
        registers = self.machine.registers.tobytes()
        # As Event(...), without a Python frame for its constructor.
        event = tuple.__new__(Event, (stop, 0, check, 0, False, registers, self._pending))
        self.run.history.add(event)
        if self._recording:
            self._recording.add(event)
        self.memory.journal = self._pending = []
        return registers

    def _record(self, event: Event | None) -> None:
        if self._recording:
            self._recording.add(event)

    def run_quickly(self, call: Call) -> None:
        """Most calls return at the first stop, and never need the driver."""
        if not (call.options.instructions or call.options.strict):
            stop = self.machine.run()
            if stop == SYSCALL and self.machine.registers[RIP] == RETURNED:
                return
            self.run.stopped(stop)
        self._run_to_return(call, limits_of(call.options))

    def run_slowly(self, call: Call) -> Iterator[None]:
        """Run to the return, and yield after each stop on the way."""
        self.run.set_limits(limits_of(call.options))
        return self._drive(call, InterruptsHeld())

    def _run_to_return(self, call: Call, limits: Limits) -> None:
        with InterruptsHeld() as interrupts:
            self.run.set_limits(limits)
            for _ in self._drive(call, interrupts):
                interrupts.deliver()

    def _drive(self, call: Call, interrupts: InterruptsHeld) -> Iterator[None]:
        run, registers = self.run, self.machine.registers
        self.console.max_output = call.options.max_output
        self.console.waits_left = MAX_ENDLESS_WAITS if call.options.instructions else None
        stop = run.pending or run.advance()
        while stop is not Stop.SYSCALL or registers[RIP] != RETURNED:
            if stop is not Stop.CRASH:
                run.serve()
            elif self.machine.fault.vector == BREAKPOINT and registers[RIP] - 1 in self.routines:
                self._answer_from_python(call, registers[RIP] - 1, interrupts)
            else:
                from harness.explain.crash import explain

                raise explain(run.freeze(), run.name, describe=self.fences.describe)
            if self.kernel.finished:
                raise self._unexpected_exit(call)
            yield
            stop = run.advance()
        run.dismiss()

    def _answer_from_python(self, call: Call, address: int, interrupts: InterruptsHeld) -> None:
        self.run.dismiss()
        machine, routine = self.machine, self.routines[address]
        check, was_busy = fingerprint(machine), self.busy
        self.memory.journal = self._pending = []
        if not routine.pass_on(machine):
            self.busy = True
            with interrupts.allowed():
                result = routine.run(machine, self.frame, call.options.abi)
            self.busy = was_busy
            call.answers = call.answers or []
            call.answers.append(Answer(address, self._pending[:], result))
            return_to_guest(machine, self.frame, call.options.abi, result, junk=True)
        if self._strict:  # The function may have allocated a block.
            self._strict.observer.repaint()
        self._log(FAULT, check)
        self.run.check_limits()

    def _unexpected_exit(self, call: Call) -> errors.Error:
        from harness.explain.endings import crash_report

        if crash := crash_report(self.run, self.run.name):
            return crash
        what = f"ended the process with status {self.kernel.status}"
        whole = self._entries.get(call.routine) in (self.image.entry, self.image.user_entry)
        advice = "for a whole program, use harness.run" if whole else "it should return"
        syscall = self.machine.registers[RIP] - 2
        return errors.UnexpectedExit(self.run.at(syscall, f"{what}; {advice}"))

    def finish(self, call: Call) -> Result:
        """Check a routine that has returned, and gather its result."""
        self._recording = None
        after: list[int] = self.machine.registers.tolist()
        state = self.frame.vectors.read()
        bad_write = call.buffers.copy_back() if call.buffers.blocks else None
        if self.heap.starts:
            bad_write = bad_write or self.heap.first_bad_write()
        if finding := checks.check_return(call, self.frame, after, state):
            raise checks.blame(self.run.freeze(), self.run.name, finding)
        if bad_write:
            finding = checks.bad_write(bad_write, self.fences.describe(bad_write))
            raise checks.blame(self.run.freeze(), self.run.name, finding, bad_write)
        result = Result(after, state, call.buffers)
        if call.options.clobbers:
            result._x87 = self.frame.vectors.top_of_x87()
        if call.options.returns:
            result.value = self._struct_result(call, after, state)
        if call.callbacks:
            self._drop_callbacks(call)
        call.end_count = self.machine.count
        self.memory.journal = self._pending
        if self.flushes:
            self._flush(call)
        console = self.console
        if console.written[STDOUT] or console.written[STDERR] or console.input:
            result.stdout, result.stderr = console.take()
        call.result, self._settled = result, True
        return result

    def _struct_result(self, call: Call, after: list[int], state: bytes) -> Any:
        from harness.testing import structs

        kind = call.options.returns
        if call.struct_result:
            content = call.struct_result.block.source.view.tobytes()
        else:
            floating = [vectors.register(state, 0), vectors.register(state, 1)]
            content = structs.returned(kind, call.options.abi, [after[RAX], after[RDX]], floating)
        return structs.rebuilt(kind, content, call.buffers)

    def _flush(self, call: Call) -> None:
        """Have the C library write out what it has buffered."""
        check = fingerprint(self.machine)
        self.frame.build_simple(FLUSH, ())
        if self._strict:
            self._strict.observer.begin_call()
        self._log(SYSCALL, check)
        counted = self.run.limits.instructions and 1 << 62  # Switching the count off is slow.
        self._run_to_return(call, Limits(instructions=counted, computing=FLUSH_SECONDS))
        self.memory.journal = self._pending

    def fail(self, call: Call, error: errors.Error) -> None:
        """Complete the error of a call with what it printed, and with the junk that caused it."""
        self._recording = None
        if self.flushes and not self.kernel.finished:
            self.run.dismiss()
            self.kernel.abandon()
            self.settle()
            with suppress(errors.Error):
                self._flush(call)
        error.stdout, error.stderr = self.console.take()
        mapped = sum(region.end - region.start for region in self.memory.regions if region.access)
        if isinstance(error, _MAY_COME_FROM_JUNK) and mapped <= MAX_RERUN_MEMORY:
            from harness.testing.rerun import junk_behind_failure

            if note := junk_behind_failure(self.rerun_setting(), call, error):
                title, newline, rest = str(error).partition("\n")
                error.args = (f"{title}{'' if title[-1] in '.?' else '.'} {note}{newline}{rest}",)

    def rerun_setting(self) -> Setting:
        from harness.testing.rerun import Setting

        return Setting(self.image, self.settings, self._junk, self.routines, self.flushes)
