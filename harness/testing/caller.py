"""Makes one checked call at a time: sets it up, runs it to its return, and checks it.

A routine returns to a stub whose `syscall` stops the machine. In the run's history, all that Python
then does to set up the next call is logged as one event, as if it were the kernel's answer to that
system call. A crash report can therefore replay a call like any other stretch of a run.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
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
from harness.machine.registers import RIP
from harness.observe import coverage
from harness.running.observer import Stop
from harness.running.run import Limits
from harness.testing import c_library, checks
from harness.testing.addresses import FLUSH, RETURN_PAGE, RETURNED, THREAD_BLOCK
from harness.testing.arguments import Arguments
from harness.testing.buffers import SLOTS, Buffers, OnePageSlots
from harness.testing.call import Answer, Call
from harness.testing.call_run import ALL_INSTRUCTIONS, CallRun, limits_of
from harness.testing.capture import MAX_ENDLESS_WAITS, CapturedPipes
from harness.testing.fences import Fences
from harness.testing.frame import ONLY_WHOLE_REGISTERS, Frame, Placement
from harness.testing.heap import Heap
from harness.testing.interrupts import InterruptsHeld
from harness.testing.junk import Junk
from harness.testing.options import Options
from harness.testing.replacements import Routines, return_to_guest
from harness.testing.result import Result
from harness.testing.values import as_input, f32, i32, u32

if TYPE_CHECKING:
    from harness.debugger.calls import RecordedCall
    from harness.testing.strict_calls import StrictCalls

#: After this many changes from Python between two calls, a snapshot is cheaper than their list.
MAX_JOURNAL = 20_000
FLUSH_SECONDS = 5

# The types of argument that the fast path takes, beside int.
_FAST_BUFFERS = frozenset((str, bytes, bytearray, array))
_FAST_NUMBERS = frozenset((i32, u32, float, f32))
_ARGUMENT_NAMES = [f"argument {number}" for number in range(1, SLOTS + 1)]


class Caller:
    """The process behind a `Program`, and the steps of a call."""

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
        self.junk = Junk(seed)
        self.frame = Frame(self.machine, self.junk)
        #: Whether the C library's streams are flushed after each call.
        self.flushes = image.uses_libc and c_library.install_flush(process)
        for section in image.sections:
            if section.name == STAND_IN_SECTION:  # Any use of an undefined extern must fault.
                memory.protect(section.address, section.address + section.size, access=0)
        self.heap = Heap(memory, self.junk)
        self.routines = Routines(image, memory)
        self._no_buffers = Buffers(memory, self.junk)
        self._one_page_slots = OnePageSlots(memory, self.junk)
        self.fences = Fences(self.heap, self._no_buffers)

        self.last_call: Call | None = None
        #: The options of the last call, if a call with the same options may take the fast path.
        self.fast_options: Options | None = None
        #: Whether a trace is open, or a Python function that the guest has called is running.
        self.busy = False
        self._is_ready = False  # False from the start of a call until it has ended normally
        self._entries: dict[str | int, int] = {}  # the address of each routine called so far
        self._strict: StrictCalls | None = None
        self._recording: RecordedCall | None = None  # of the call that is running
        self._journal: list[Effect] = []  # changes from Python since the machine last ran
        process.event_listeners.append(self._record_for_debugger)
        coverage.attach(process)
        self.recover()

    # Between calls

    def _restart_history(self) -> None:
        """Park rip at the return stub and restart the history, so that the next call is logged
        as one event."""
        with InterruptsHeld():
            self.machine.registers[RIP] = RETURN_PAGE
            self.memory.journal = self._journal = []
            self.run.history.restart(self.machine.snapshot())

    def shorten_journal(self) -> None:
        """Call this after changing memory from Python, so that the journal stays small."""
        if len(self._journal) > MAX_JOURNAL and not self.busy:
            self._restart_history()

    def recover(self) -> None:
        """Make the program ready for a call, whatever state the last one was left in."""
        self.busy = self._is_ready = False
        self._recording = None
        self.run.dismiss()
        self.kernel.abandon()
        self.console.take()
        if self.last_call:
            self._drop_callbacks(self.last_call)
        if self.heap.starts:
            self.heap.repair_fences()
        self._restart_history()
        self._is_ready = True

    def _drop_callbacks(self, call: Call) -> None:
        addresses, call.callbacks = call.callbacks, ()
        self.routines.drop_callbacks(addresses)

    def entry_of(self, routine: str | int) -> int:
        """The address of a routine that is given by name or by address. It must be code."""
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

    # The fast path

    def try_fast_call(
        self, routine: str | int, arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> Result | None:
        """Do the work of `begin`, `run_to_return` and `finish` in the least time.

        This is for a routine that has been called before, with `fast_options`, and with simple
        arguments that all go in registers. For any other call it returns None.
        """
        entry, options, machine = self._entries.get(routine), self.fast_options, self.machine
        if entry is None or options is None or not self._is_ready:
            return None
        self._is_ready = False
        registers, frame = machine.registers, self.frame
        registers_at_stop, check = registers.tobytes(), fingerprint(machine)
        if frame.build_for_ints(entry, arguments, keywords):
            call = Call(routine, options, self._no_buffers)
        else:
            call = Call(routine, options, Buffers(self.memory, self.junk))
            placement = None if keywords else self._build_fast(entry, arguments, call.buffers)
            if placement is None:
                registers.cast("B")[:] = registers_at_stop
                self._is_ready = True
                return None
            call.placement = placement
        self.last_call, buffers = call, call.buffers
        call.entry_state = self._log_event(SYSCALL, check)
        call.mark, call.program_break = self.run.history.mark(), self.kernel.heap_end

        stop = machine.run()
        after = registers.tolist()
        has_returned = stop == SYSCALL and after[RIP] == RETURNED
        if (
            has_returned
            and frame.fast_call_kept_the_rules(after)
            and not (buffers.blocks and buffers.copy_back())
            and not (self.heap.starts and self.heap.first_bad_write())
        ):
            call.result = Result(after, frame.vectors.read(), buffers)
            call.end_count = machine.count
            self._is_ready = True
            return call.result

        # The routine needs the kernel, or has gone wrong. Go on as for any other call.
        self.run.routine, self.fences.buffers = routine, buffers
        if not has_returned:
            self.run.stopped(stop)
            self._serve_until_return(call, limits_of(options))
        return self.finish(call)

    def _build_fast(
        self, entry: int, arguments: Sequence[Any], buffers: Buffers
    ) -> Placement | None:
        """Copy the buffers in and set the registers. Returns None if the fast path cannot."""
        if len(arguments) > SLOTS:
            return None
        values, all_are_ints = list(arguments), True
        for index, value in enumerate(arguments):
            kind = type(value)
            if kind in _FAST_BUFFERS:
                values[index] = buffers.place_plain(
                    value, _ARGUMENT_NAMES[index], self._one_page_slots
                )
            elif kind in _FAST_NUMBERS:
                all_are_ints = False
            elif kind is not int:
                return None
        if all_are_ints:
            return ONLY_WHOLE_REGISTERS if self.frame.build_for_ints(entry, values) else None
        return self.frame.build_for_numbers(entry, values)

    # Any call, in three parts: `begin`, then `run_to_return` or `run_in_stages`, then `finish`

    def begin(
        self,
        routine: str | int,
        arguments: Sequence[Any],
        keywords: dict[str, Any],
        options: Options,
    ) -> Call:
        """Set the machine at the routine's entry. If this raises an error, call `recover`."""
        if not self._is_ready:
            self.recover()
        entry = self._entries.get(routine) or self.entry_of(routine)
        if options.require_global:
            self._require_global(routine)
        self._is_ready = False
        self.fast_options = None
        self.run.routine = routine
        call = self.last_call = Call(routine, options, Buffers(self.memory, self.junk))
        check = fingerprint(self.machine)
        self._pass_arguments(call, entry, arguments, keywords)
        self.fences.buffers = call.buffers
        if options.strict or self._strict or self.run.limits.instructions:
            with InterruptsHeld():
                self.set_strict(options)
                if self._strict:
                    self._strict.begin_call(options)
                # If the last call counted instructions and this one does not, this turns that off.
                self.run.set_limits(limits_of(options))
        call.entry_state = self._log_event(SYSCALL, check)
        call.mark, call.program_break = self.run.history.mark(), self.kernel.heap_end
        if options.allow_fast_path and not self.flushes:
            self.fast_options = options
        if options.debuggable:
            from harness.testing.recording import start_recording

            call.recording = self._recording = start_recording(self.process, call, self.heap)
        return call

    def _require_global(self, routine: str | int) -> None:
        if isinstance(routine, str) and not self.image.symbols[routine].exported:
            raise errors.UnknownSymbol(
                f"{routine} is not global, so C could not call it: add `global {routine}`"
            )

    def _pass_arguments(
        self, call: Call, entry: int, arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> None:
        """Convert the arguments, and build the registers and the stack from them."""
        callbacks: list[int] = []

        def add_callback(function: Any) -> int:
            address = self.routines.add_callback(function)
            callbacks.append(address)
            return address

        call.callbacks = callbacks
        if "stdin" in keywords:
            call.stdin = as_input(keywords.pop("stdin"))
            self.console.input += call.stdin
        converted = Arguments(call.buffers, call.options.abi, add_callback)
        if call.options.returns:
            converted.prepare_struct_result(call.options.returns)
        converted.convert(arguments, keywords)
        call.struct_result = converted.result
        values, keywords, convention = converted.values, converted.keywords, call.options.abi
        if convention is not SYSTEM_V or not self.frame.build_for_ints(entry, values, keywords):
            call.placement = self.frame.build(entry, values, keywords, convention)

    def set_strict(self, options: Options) -> None:
        """Attach or detach strict mode, as these options ask."""
        if self._strict and self._strict.strictness != options.strict:
            self._strict.close()
            self._strict = None
        if options.strict and self._strict is None:
            from harness.testing.strict_calls import StrictCalls

            self._strict = StrictCalls(self.run, options, self.fences)

    def _log_event(self, stop: int, check: int) -> bytes:
        """Add to the history what Python has done since the machine stopped, as one event.

        `check` is the fingerprint of the registers at that stop. Returns the registers as now.
        """
        registers = self.machine.registers.tobytes()
        # This is Event(stop, after=0, check, time=0, waiting=False, registers, effects), without
        # the cost of a Python frame for its constructor.
        event = tuple.__new__(Event, (stop, 0, check, 0, False, registers, self._journal))
        self.run.history.add(event)
        if self._recording:
            self._recording.add(event)
        self.memory.journal = self._journal = []
        return registers

    def _record_for_debugger(self, event: Event | None) -> None:
        if self._recording:
            self._recording.add(event)

    def run_to_return(self, call: Call) -> None:
        if not (call.options.instructions or call.options.strict):
            # Most calls stop only once, at their return, and need nothing more than this.
            stop = self.machine.run()
            if stop == SYSCALL and self.machine.registers[RIP] == RETURNED:
                return
            self.run.stopped(stop)
        self._serve_until_return(call, limits_of(call.options))

    def run_in_stages(self, call: Call, interrupts: InterruptsHeld) -> Iterator[None]:
        """Run to the return, and yield after each stop on the way. This is for a trace."""
        self.run.set_limits(limits_of(call.options))
        return self._serve_stops(call, interrupts)

    def _serve_until_return(self, call: Call, limits: Limits) -> None:
        with InterruptsHeld() as interrupts:
            self.run.set_limits(limits)
            for _ in self._serve_stops(call, interrupts):
                interrupts.deliver()

    def _serve_stops(self, call: Call, interrupts: InterruptsHeld) -> Iterator[None]:
        """Deal with each stop up to the routine's return, and yield after each."""
        run, registers = self.run, self.machine.registers
        self.console.max_output = call.options.max_output
        self.console.waits_left = MAX_ENDLESS_WAITS if call.options.instructions else None
        stop = run.pending or run.advance()
        while stop is not Stop.SYSCALL or registers[RIP] != RETURNED:
            if stop is not Stop.CRASH:
                run.serve()
            elif self.machine.fault.vector == BREAKPOINT and registers[RIP] - 1 in self.routines:
                self._run_python_routine(call, registers[RIP] - 1, interrupts)
            else:
                raise self._crash_report()
            if self.kernel.finished:
                raise run.unexpected_exit(self._entries.get(call.routine))
            yield
            stop = run.advance()
        run.dismiss()

    def _run_python_routine(self, call: Call, address: int, interrupts: InterruptsHeld) -> None:
        """The guest has reached the `int3` at `address`, which stands for a Python function."""
        self.run.dismiss()
        machine, routine = self.machine, self.routines[address]
        check, was_busy = fingerprint(machine), self.busy
        self.memory.journal = self._journal = []
        if not routine.redirect_to_original(machine):
            self.busy = True
            with interrupts.allowed():
                result = routine.run(machine, self.frame, call.options.abi)
            self.busy = was_busy
            call.answers = call.answers or []
            call.answers.append(Answer(address, self._journal[:], result))
            return_to_guest(machine, self.frame, call.options.abi, result, junk=True)
        if self._strict:  # The function may have allocated a block, which has new fences.
            self._strict.observer.repaint()
        self._log_event(FAULT, check)
        self.run.check_limits()

    def _crash_report(self) -> errors.Error:
        from harness.explain.crash import explain
        from harness.explain.scene import CheckedCall, Scene

        scene = Scene(self.run.freeze(), CheckedCall(self.fences.describe, self.frame.junk))
        return explain(scene, self.run.name)

    def finish(self, call: Call) -> Result:
        """Check a routine that has returned, and gather its result."""
        self._recording = None
        after: list[int] = self.machine.registers.tolist()
        vector_state = self.frame.vectors.read()
        self._check(call, after, vector_state)
        result = Result(after, vector_state, call.buffers)
        if call.options.clobbers:
            result._x87 = self.frame.vectors.top_of_x87()
        if call.options.returns:
            from harness.testing.structs import returned_struct

            result.value = returned_struct(
                call.options.returns, call.options.abi, call.struct_result, result, call.buffers
            )
            result._used.clear()  # It was not the test that read those registers.
        if call.callbacks:
            self._drop_callbacks(call)
        call.end_count = self.machine.count
        self.memory.journal = self._journal  # Any system call has put in the kernel's own.
        if self.flushes:
            self._flush(call)
        console = self.console
        if console.written[STDOUT] or console.written[STDERR] or console.input:
            result.stdout, result.stderr = console.take()
        call.result = result
        self._is_ready = True
        return result

    def _check(self, call: Call, after: list[int], vector_state: bytes) -> None:
        """Copy the buffers back, and raise an error if the routine has broken a rule."""
        bad_write = call.buffers.copy_back() if call.buffers.blocks else None
        if self.heap.starts:
            bad_write = bad_write or self.heap.first_bad_write()
        violation = checks.check_return(call, self.frame, after, vector_state)
        if self._strict and not violation:
            violation = checks.check_upper_halves(call, self._strict.dirty_ymm_register())
        if violation:
            raise checks.blame(self.run.freeze(), self.run.name, violation)
        if bad_write:
            violation = checks.bad_write(bad_write, self.fences.describe(bad_write))
            raise checks.blame(self.run.freeze(), self.run.name, violation, written=bad_write)

    def _flush(self, call: Call) -> None:
        """Have the C library write out what it has buffered."""
        check = fingerprint(self.machine)
        self.frame.build_for_ints(FLUSH, ())
        if self._strict:
            self._strict.observer.begin_call()
        self._log_event(SYSCALL, check)
        # If instructions are being counted, go on counting: switching that off and on is slow.
        instructions = ALL_INSTRUCTIONS if self.run.limits.instructions else None
        self._serve_until_return(call, Limits(instructions=instructions, computing=FLUSH_SECONDS))
        self.memory.journal = self._journal

    def add_output_to(self, error: errors.Error, call: Call) -> None:
        """Give the error of a failed call what the routine had printed."""
        self._recording = None
        if self.flushes and not self.kernel.finished:
            self.run.dismiss()
            self.kernel.abandon()
            self._restart_history()
            with suppress(errors.Error):
                self._flush(call)
        error.stdout, error.stderr = self.console.take()
