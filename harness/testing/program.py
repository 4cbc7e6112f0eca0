"""A loaded program, whose routines are called like Python functions."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from time import thread_time
from typing import TYPE_CHECKING, Any, NamedTuple

from harness import errors
from harness.binary.elf import EXECUTE, Image
from harness.console.base import STDERR, STDOUT
from harness.console.virtual import VirtualConsole
from harness.linux.events import Event, fingerprint
from harness.linux.kernel import Kernel
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.linux.traps import is_crash
from harness.machine import fpu
from harness.machine.boot import INITIAL_FPCW, INITIAL_MXCSR
from harness.machine.cpu import FAULT, SLICE, SYSCALL, Snapshot
from harness.machine.faults import BREAKPOINT
from harness.machine.memory import Effect
from harness.machine.registers import DIRECTION_FLAG, NAMES, PARTS, R12, RBP, RBX, RFLAGS, RIP, RSP
from harness.observe import coverage
from harness.observe.strict.rules import Strictness, broken_by_return
from harness.observe.variables import Variables, as_bytes
from harness.running.history import History
from harness.testing.arguments import (
    CALL_TOP,
    CALLER_BYTES,
    FENCE_BYTES,
    RETURN_PAGE,
    RETURNED,
    X87_EMPTY,
    Frame,
    as_input,
)
from harness.testing.replacements import Replacement
from harness.testing.result import Result

if TYPE_CHECKING:
    from harness.observe.steps import Step
    from harness.observe.strict.strict import Strict

FIRST_ALLOCATION = 1024  # the slots below are the calls' own
_CONTROLS = struct.Struct("<32xI12xH30xH")
_MXCSR_STATUS = 0x3F
_X87 = -1  # among the clobbers


class Saved(NamedTuple):
    """All of a program's state."""

    owner: Program
    machine: Snapshot
    kernel: object
    time: int
    replacements: dict[int, Replacement]
    allocations: int


def _clobbered(names: str | Sequence[str]) -> list[int]:
    names = names.replace(",", " ").split() if isinstance(names, str) else names
    for name in names:
        if name != "x87" and (name not in PARTS or PARTS[name][0] == RSP):
            raise errors.UsageError(f"clobbers takes general registers and x87, not {name}")
    return [_X87 if name == "x87" else PARTS[name][0] for name in names]


class Program(Variables):
    """Made by `harness.load`. Its variables keep their values from call to call."""

    DEFAULT_TIMEOUT = 5

    def __init__(
        self, image: Image, settings: Settings, strict: Strictness, timeout: float, seed: int
    ) -> None:
        self._console = VirtualConsole()
        self._process = Process(image, self._console, settings)
        self._machine = machine = self._process.machine
        super().__init__(image, machine.memory)
        self.strict, self.timeout = strict, timeout
        self.replacements: dict[int, Replacement] = {}
        self._frame = Frame(machine, seed)
        self._entries: dict[str | int, int] = {}
        self._allocations = 0
        self._strict: Strict | None = None
        self._busy = False
        self._clobbers: Sequence[int] = ()
        self._pending: list[Effect] = []  # changes from Python since the machine last ran
        self._history = History(self._process)
        coverage.attach(self._process)
        self._settle()
        self._loaded = self.snapshot()

    @property
    def _kernel(self) -> Kernel:
        assert isinstance(self._process.system, Kernel)
        return self._process.system

    def _settle(self) -> None:
        """Stand just before the `syscall` that ends a call. To the history, each call is then
        the kernel's answer to the end of the one before."""
        self._machine.registers[RIP] = RETURN_PAGE
        self._memory.journal = self._pending = []
        self._history.restart(self._machine.snapshot())

    def snapshot(self) -> Saved:
        machine, time = self._machine.snapshot(), self._console.time
        kernel, replacements = self._kernel.save(), dict(self.replacements)
        return Saved(self, machine, kernel, time, replacements, self._allocations)

    def restore(self, saved: Saved | None = None) -> None:
        """Go back to a snapshot; by default, to just after loading."""
        saved = saved or self._loaded
        if not isinstance(saved, Saved) or saved.owner is not self:
            raise errors.UsageError("restore takes a snapshot of this same program")
        self._machine.restore(saved.machine)
        self._kernel.restore(saved.kernel)
        self._console.time, self._allocations = saved.time, saved.allocations
        self.replacements = dict(saved.replacements)
        self._settle()

    def count(self, routine: str | int, /, *arguments: Any, **keywords: Any) -> int:
        """Make the same call as `call`, and return how many instructions it took."""
        machine, before = self._machine, self._machine.count
        machine.count_instructions(True)
        try:
            self.call(routine, *arguments, **keywords)
        finally:
            machine.count_instructions(False)
        return machine.count - before - 1  # less the one that it returned to

    def allocate(self, data: bytes | bytearray | str | int) -> int:
        """The address of bytes, text or so many zeros, in memory that outlasts a call."""
        if isinstance(data, int):
            if not 0 <= data <= self._memory.limit:
                raise errors.UsageError(f"{data} bytes cannot be allocated")
            data = bytes(data)
        self._allocations += 1
        name = f"buffer {self._allocations} from allocate()"
        return self._frame.place(FIRST_ALLOCATION + self._allocations, as_bytes(data), name)

    def replace(self, name: str, function: Callable[..., Any]) -> Replacement:
        """Run a Python function in place of a routine or an undefined extern, until `restore`,
        or until the end of a `with` block."""
        return Replacement(self, self._entry(name), function)

    def _entry(self, routine: str | int) -> int:
        entry = self.address(routine)
        if not self._memory.reach(entry, 1, EXECUTE):
            raise errors.UsageError(f"{routine} is not code: is it after `section .text`?")
        self._entries[routine] = entry
        return entry

    def call(self, routine: str | int, /, *arguments: Any, **keywords: Any) -> Result:
        """Call a routine and check that it kept the rules.

        Keywords set registers and flags, apart from `stdin`, `clobbers`, `strict` and `timeout`.
        """
        before, timeout = self._begin(routine, arguments, keywords)
        try:
            stop = self._machine.run()
            if stop != SYSCALL or self._machine.registers[RIP] != RETURNED:
                for _ in self._continue(routine, stop, timeout, SLICE):
                    pass
            return self._finish(routine, before)
        except BaseException:
            self._recover()
            raise

    def trace(self, routine: str | int, /, *arguments: Any, **keywords: Any) -> Iterator[Step]:
        """The same call, an instruction at a time."""
        from harness.observe.steps import Stepper
        from harness.observe.trace import BATCH

        before, timeout = self._begin(routine, arguments, keywords)
        stepper = Stepper(self._process)
        stepper.attach()
        try:
            try:
                for _ in self._continue(routine, self._machine.run(BATCH), timeout, BATCH):
                    yield from (step for step in stepper.take() if step.address < RETURN_PAGE)
            except errors.Error:
                yield from stepper.take()
                raise
            yield from (step for step in stepper.take() if step.address < RETURN_PAGE)
            self._finish(routine, before)
        except BaseException:
            self._recover()
            raise
        finally:
            stepper.detach()

    def _begin(
        self, routine: str | int, arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> tuple[list[int], float]:
        if self._busy:
            raise errors.UsageError("this program is in the middle of a call, or of a trace")
        machine, strict, timeout = self._machine, self.strict, self.timeout
        self._clobbers = ()
        if keywords:
            self._clobbers = _clobbered(keywords.pop("clobbers", ()))
            strict, timeout = keywords.pop("strict", strict), keywords.pop("timeout", 0) or timeout
            if "stdin" in keywords:
                self._console.input += as_input(keywords.pop("stdin"))
        check = fingerprint(machine)
        try:
            self._frame.build(
                self._entries.get(routine) or self._entry(routine), arguments, keywords
            )
            if strict or self._strict:
                self._set_strict(strict)
        except errors.Error:
            self._recover()
            raise
        self._answer(SYSCALL, check)
        self._busy = True
        return machine.registers.tolist(), timeout

    def _answer(self, stop: int, check: int) -> None:
        """Tell the history what Python has done to the machine since this stop."""
        registers = self._machine.registers.tobytes()
        self._history.add(Event(stop, 0, check, 0, False, registers, self._pending))
        self._memory.journal = self._pending = []

    def _set_strict(self, strict: Strictness) -> None:
        from harness.observe.strict.strict import Strict

        if self._strict and self._strict.strictness != strict:
            self._strict.detach()
            self._strict = None
        if strict:
            if self._strict is None:
                self._strict = Strict(self._process, strict)
                self._strict.attach()
            self._strict.begin_call()

    def _continue(
        self, routine: str | int, stop: int, timeout: float, limit: int
    ) -> Iterator[None]:
        """Serve the stops on the way to the return, and yield after each."""
        machine, process = self._machine, self._process
        registers, left = machine.registers, timeout
        while stop != SYSCALL or registers[RIP] != RETURNED:
            started = thread_time()
            if stop != FAULT or not is_crash(machine):
                process.serve(stop)
            elif machine.fault.vector == BREAKPOINT and registers[RIP] - 1 in self.replacements:
                check = fingerprint(machine)
                self._memory.journal = self._pending = []
                self.replacements[registers[RIP] - 1].run(machine, self._frame)
                self._answer(FAULT, check)
            else:
                from harness.explain.crash import explain

                raise explain(self._history.freeze(), self._name(routine))
            if process.system.finished:
                what = f"ended the process with status {process.system.status}"
                whole = self._entries[routine] == self.image.entry
                advice = "for a whole program, use harness.run" if whole else "it should return"
                raise errors.UnexpectedExit(self._at_rip(routine, f"{what}; {advice}"))
            if left < 0:
                what = f"had not returned after {timeout:g} s: an endless loop?"
                raise errors.LimitReached(self._at_rip(routine, what))
            stop = process.execute(limit)
            left -= thread_time() - started
            yield

    def _name(self, routine: str | int) -> str:
        return routine if isinstance(routine, str) else self.image.symbols.name(routine)

    def _at_rip(self, routine: str | int, what: str) -> str:
        from harness.explain.crash import source

        rip = self._machine.registers[RIP] - 2 * self._process.system.finished
        return "\n".join([f"{self._name(routine)} {what}", "", *source(self.image, rip)])

    def _finish(self, routine: str | int, before: list[int]) -> Result:
        frame, written = self._frame, self._console.written
        after: list[int] = self._machine.registers.tolist()
        for index in self._clobbers:
            if index != _X87:
                before[index] = after[index]
        frame.read_vectors()
        vectors = frame.vectors.tobytes()
        mxcsr, control, tags = _CONTROLS.unpack_from(vectors)
        if tags != X87_EMPTY and _X87 in self._clobbers:
            vectors, tags = vectors + fpu.save(self._machine.engine)[fpu.ST0 :][:10], X87_EMPTY
        fence = frame.copy_back() if frame.buffers else None
        if (
            after[RSP] != before[RSP] + 8
            or after[RBX] != before[RBX]
            or after[RBP] != before[RBP]
            or after[R12:RFLAGS] != before[R12:RFLAGS]
            or after[RFLAGS] & DIRECTION_FLAG
            or frame.caller_now != frame.caller
            or mxcsr & ~_MXCSR_STATUS != INITIAL_MXCSR
            or control != INITIAL_FPCW
            or tags != X87_EMPTY
            or fence
        ):
            raise self._violation(routine, before, after, fence)
        self._memory.journal, self._busy = self._pending, False
        self._console.input.clear()
        if not (written[STDOUT] or written[STDERR]):
            return Result(after, vectors, frame.buffers)
        output = bytes(written[STDOUT]), bytes(written[STDERR])
        self._clear_streams()
        return Result(after, vectors, frame.buffers, *output)

    def _violation(
        self, routine: str | int, before: list[int], after: list[int], fence: int | None
    ) -> errors.Error:
        from harness.testing import blame

        kind: type[errors.Error]
        mxcsr, control, _ = _CONTROLS.unpack_from(self._frame.vectors)
        if broken := broken_by_return(before, after):
            kind, what, register = broken
            suspect = blame.changed(register, before[NAMES.index(register)])
        elif fence:
            kind, what = errors.BufferOverrun, "wrote before the start of a buffer"
            suspect = blame.wrote(fence, FENCE_BYTES)
        elif self._frame.caller_now != self._frame.caller:
            kind, suspect = (
                errors.CallerStackWritten,
                blame.wrote(CALL_TOP - CALLER_BYTES, CALLER_BYTES),
            )
            what = "wrote to its caller's stack, above its return address and its own arguments"
        elif mxcsr & ~_MXCSR_STATUS != INITIAL_MXCSR or control != INITIAL_FPCW:
            kind, suspect = errors.RegisterClobbered, blame.ran("ldmxcsr", "fldcw")
            what = "changed MXCSR or the x87 control word, which belong to the caller"
        else:
            kind, suspect = errors.RegisterClobbered, blame.ran("ret")
            what = (
                "returned with the x87 stack in use: pop what it loaded, or after MMX end with "
                'emms. For a result in st0, or a caller that does the emms, give clobbers="x87"'
            )
        return blame.blame(self._history.freeze(), kind, f"{self._name(routine)} {what}", suspect)

    def _clear_streams(self) -> None:
        for stream in (self._console.input, *self._console.written.values()):
            stream.clear()

    def _recover(self) -> None:
        """After a failure, leave the program ready for another call."""
        self._busy = False
        self._kernel.abandon()
        self._clear_streams()
        self._settle()
