"""A loaded program, whose routines are called like Python functions."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from threading import RLock
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakSet

from harness.binary.elf import PAGE, READ, WRITE, Image
from harness.errors import Error, UsageError
from harness.linux.settings import Settings
from harness.machine.cpu import Snapshot
from harness.machine.memory import BadAddress
from harness.observe.strict.rules import Strictness
from harness.observe.variables import Variables, Where
from harness.testing.addresses import FENCED_END, HEAP_START, RETURN_PAGE
from harness.testing.call import Call
from harness.testing.caller import Caller
from harness.testing.heap import HeapState
from harness.testing.interrupts import InterruptsHeld
from harness.testing.options import CALL_SECONDS, Options
from harness.testing.replacements import PythonRoutine, Replacement
from harness.testing.result import Result
from harness.testing.values import check_alignment, view_of

if TYPE_CHECKING:
    from harness.observe.steps import Step

_OPTION_NAMES = frozenset(Options._fields)

#: Every program that exists, for the pytest plugin.
loaded: WeakSet[Program] = WeakSet()


class Saved(NamedTuple):
    """A snapshot of all of a program's state, from `Program.snapshot`."""

    owner: Program
    machine: Snapshot
    kernel: object
    time: int  # of the virtual clock
    routines: dict[int, PythonRoutine]
    callbacks: int  # as `Routines.callbacks`
    heap: HeapState


class Program(Variables):
    """A program made by `harness.load`. Its variables keep their values from call to call.

    Threads may share one: their calls take turns.
    """

    def __init__(self, image: Image, settings: Settings, options: Options, seed: int) -> None:
        self._caller = caller = Caller(image, settings, seed)
        super().__init__(image, caller.memory)
        #: The options for each call that does not give its own.
        self.options = options
        self._lock = RLock()
        self._traces: WeakSet[Generator[Step, None, None]] = WeakSet()
        # Strict mode's memory then belongs to the snapshot, and `restore` need not set it up again.
        caller.set_strict(options)
        self._just_loaded = self.snapshot()
        loaded.add(self)

    @property
    def last_call(self) -> Call | None:
        return self._caller.last_call

    @property
    def strict(self) -> Strictness:
        return self.options.strict

    @strict.setter
    def strict(self, value: Strictness) -> None:
        self.options = self.options.updated({"strict": value})

    @property
    def timeout(self) -> float:
        return self.options.seconds(CALL_SECONDS)

    @timeout.setter
    def timeout(self, value: float) -> None:
        self.options = self.options.updated({"timeout": value})

    # Calls

    def call(self, routine: str | int, /, *arguments: Any, **keywords: Any) -> Result:
        """Call a routine and check that it kept the rules.

        A keyword sets a register or a flag, or is `stdin` or one of the options: `strict`, `abi`,
        `timeout`, `instructions`, `max_output`, `require_global`, `clobbers` and `returns`.
        """
        with self._lock:
            caller, earlier = self._caller, self._caller.last_call
            if caller.busy:
                self._require_idle()
            options = self._take_options(keywords) if keywords else self.options
            try:
                may_be_fast = options is caller.fast_options
                if may_be_fast and (result := caller.try_fast_call(routine, arguments, keywords)):
                    return result
                call = caller.begin(routine, arguments, keywords, options)
                caller.run_to_return(call)
                return caller.finish(call)
            except BaseException as error:
                has_begun = caller.last_call is not earlier
                self._clean_up_after(caller.last_call if has_begun else None, error)
                raise

    def count(self, routine: str | int, /, *arguments: Any, **keywords: Any) -> int:
        """Make the same call as `call`, and return how many instructions it took."""
        with self._lock:
            machine = self._caller.machine
            self._require_idle()
            before = machine.count
            machine.count_instructions(True)
            try:
                self.call(routine, *arguments, **keywords)
            finally:
                machine.count_instructions(False)
            assert self._caller.last_call
            return self._caller.last_call.end_count - before - 1  # without the return stub

    def trace(
        self, routine: str | int, /, *arguments: Any, **keywords: Any
    ) -> Generator[Step, None, None]:
        """Make the same call as `call`, and yield each instruction that it runs.

        With `library=True`, the C library's instructions are included.
        """
        steps = self._trace(routine, arguments, keywords)
        self._traces.add(steps)
        return steps

    def _trace(
        self, routine: str | int, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Generator[Step, None, None]:
        """The generator behind `trace`. The program is busy from its first step until its last."""
        from harness.observe.steps import Stepper

        caller = self._caller
        stepper = Stepper(caller.process, library=keywords.pop("library", False))

        def new_steps() -> Iterator[Step]:
            """The user's code runs between these. Its time does not count, and Ctrl-C stops it."""
            steps = [step for step in stepper.take() if step.address & -PAGE != RETURN_PAGE]
            with caller.run.clocks_stopped(), interrupts.allowed():
                yield from steps

        with InterruptsHeld() as interrupts:
            with self._lock:
                self._require_idle()
                options = self._take_options(keywords)
                try:
                    call = caller.begin(routine, arguments, keywords, options)
                except BaseException as error:
                    self._clean_up_after(None, error)
                    raise
                caller.busy = True
            try:
                stepper.attach()
                try:
                    for _ in caller.run_in_stages(call, interrupts):
                        yield from new_steps()
                    yield from new_steps()
                except Error:
                    yield from new_steps()  # those that led up to the failure
                    raise
                finally:
                    stepper.detach()
                caller.finish(call)
                caller.busy = False
            except BaseException as error:
                self._clean_up_after(call, error)
                raise

    def debug(self, routine: str | int, /, *arguments: Any, **keywords: Any) -> Result:
        """Make the same call as `call`, and then open the debugger at its first instruction."""
        with self._lock:
            earlier, message = self.last_call, ""
            try:
                return self.call(routine, *arguments, **keywords, debuggable=True)
            except Error as error:
                message = str(error)
                raise
            finally:
                call = self.last_call
                if call and call is not earlier and call.recording:
                    call.recording.debug(message)

    def explain_junk(self) -> str | None:
        """If the outcome of the last call depends on junk, return a sentence that says how.

        The call is run again without the junk, on a copy of the program. Only those registers count
        that have been read from the call's result. Under pytest, a failed assertion shows this
        sentence by itself.
        """
        from harness.testing.rerun import junk_behind_result

        with self._lock:
            call = self._caller.last_call
            if call is None or call.result is None:
                return None
            return junk_behind_result(self._caller, call)

    def _take_options(self, keywords: dict[str, Any]) -> Options:
        """Remove the options from a call's keywords, and return the options for that call."""
        if _OPTION_NAMES.isdisjoint(keywords):
            return self.options
        given = {name: keywords.pop(name) for name in _OPTION_NAMES & keywords.keys()}
        return self.options.updated(given)

    def _require_idle(self) -> None:
        if self._caller.busy:
            raise UsageError("this program is in the middle of a call, or of a trace")

    def _clean_up_after(self, call: Call | None, error: BaseException) -> None:
        """Complete the error of a call that has failed, and get ready for the next call."""
        self._caller.busy = False
        if call and call.entry_state and isinstance(error, Error):
            from harness.testing.rerun import add_junk_note

            self._caller.add_output_to(error, call)
            add_junk_note(self._caller, call, error)
        self._caller.recover()

    # State

    def snapshot(self) -> Saved:
        """Save the program's whole state, for `restore`."""
        with self._lock, InterruptsHeld():
            caller = self._caller
            return Saved(
                owner=self,
                machine=caller.machine.snapshot(),
                kernel=caller.kernel.save(),
                time=caller.console.time,
                routines=dict(caller.routines),
                callbacks=caller.routines.callbacks,
                heap=caller.heap.save(),
            )

    def restore(self, saved: Saved | None = None) -> None:
        """Go back to a snapshot; by default, to just after loading. An open trace is ended."""
        saved = saved or self._just_loaded
        if not isinstance(saved, Saved) or saved.owner is not self:
            raise UsageError("restore takes a snapshot of this same program")
        with self._lock, InterruptsHeld():
            for trace in list(self._traces):
                if not trace.gi_running:  # type: ignore[attr-defined]
                    trace.close()
            self._require_idle()
            caller = self._caller
            caller.machine.restore(saved.machine)
            caller.kernel.restore(saved.kernel)
            caller.heap.restore(saved.heap)
            caller.fences.report_heap_again()
            caller.routines.clear()
            caller.routines.update(saved.routines)
            caller.routines.callbacks = saved.callbacks
            caller.console.time = saved.time
            caller.last_call = None
            caller.recover()

    def allocate(self, data: Any, *, align: int | None = None) -> int:
        """Make a block in the program's memory that lasts until `restore`, and return its address.

        `data` is a buffer or text to copy into it, or a number of zero bytes.
        """
        is_size = hasattr(data, "__index__") and not hasattr(data, "__len__")  # no NumPy array
        if is_size:
            if not 0 <= data <= self._memory.limit:
                raise UsageError(f"{data} bytes cannot be allocated")
            content = bytes(int(data))
        else:
            content = view_of(data).tobytes()
        align = check_alignment(align) if align else None
        with self._lock:
            address = self._caller.heap.allocate(content, align)
            self._caller.shorten_journal()
        return address

    def write(self, where: Where, data: bytes | bytearray | str) -> None:
        with self._lock:
            address, heap = self.address(where), self._caller.heap
            if HEAP_START <= address < FENCED_END:
                end = address + view_of(data).nbytes
                for fence_start, _ in heap.fences(address, end):  # It must stay within a block.
                    raise BadAddress(fence_start)
            if self._is_undefined(address):  # Writing an undefined extern defines it.
                page = address & -PAGE
                self._memory.protect(page, page + PAGE, READ | WRITE)
            super().write(where, data)
            self._caller.shorten_journal()

    def _layout(self, name: str) -> Any:
        address = self.address(name)
        if self._is_undefined(address):
            raise UsageError(
                f"{name} is an extern that no file defines. Load its file too, or give it "
                f"its bytes: program.write({name!r}, data)"
            )
        return super()._layout(name)

    def _is_undefined(self, address: int) -> bool:
        """Whether the address is that of an extern which no file defines, and no test has set."""
        return not self._memory.reach(address, 1) and self._caller.routines.is_stand_in(address)

    # Python functions in the guest

    def replace(self, name: str, function: Callable[..., Any]) -> Replacement:
        """Run a Python function in place of a routine or an undefined extern, until `restore`,
        or until the end of a `with` block."""
        with self._lock, InterruptsHeld():
            caller = self._caller
            return Replacement(caller.routines, caller.entry_of(name), function, self._lock)

    def callback(self, function: Callable[..., Any]) -> int:
        """The address of a routine that runs a Python function. It lasts until `restore`."""
        with self._lock:
            return self._caller.routines.add_callback(function)
