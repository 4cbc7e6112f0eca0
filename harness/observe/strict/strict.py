"""Strict mode as an observer of a run. docs/strict.md says what it checks."""

from __future__ import annotations

from harness import errors
from harness.linux.events import Event
from harness.linux.start import STACK_BOTTOM, STACK_TOP
from harness.machine.conventions import SYSTEM_V, Convention
from harness.machine.registers import DIRECTION_FLAG, RAX, RFLAGS, RIP, RSP, signed
from harness.observe import handlers
from harness.observe.strace import CALL_BYTES, Request, request
from harness.observe.strict import system_calls
from harness.observe.strict.accesses import Fences
from harness.observe.strict.cells import NOTHING_NOTED
from harness.observe.strict.frames import FROM_OUTSIDE
from harness.observe.strict.instrument import Checks
from harness.observe.strict.rules import Strictness
from harness.observe.strict.shadow import GUARDED, READABLE, on_stack
from harness.observe.strict.stack import RED_ZONE
from harness.running.observer import Observer, Stop
from harness.running.run import Run

CALLERS_STACK = 1 << 16  # bytes above a call from Python that count as written
BUILT_ELSEWHERE = (
    "{} was not built by the harness, so strict mode cannot tell which variable an instruction "
    "means, and does not check indexes"
)


class Strict(Observer):
    """`with run.attach(Strict(run)):` makes each finding a stop of the run."""

    def __init__(
        self, run: Run, strictness: Strictness = True, convention: Convention = SYSTEM_V
    ) -> None:
        if strictness not in (True, "memory"):
            raise errors.UsageError(f'strict is True, False or "memory", not {strictness!r}')
        self.strictness, self._convention = strictness, convention
        self._run, self._machine = run, run.machine
        self._is_first = Checks not in run.resources
        if self._is_first:
            run.resources[Checks] = Checks(run)
        self._checks: Checks = run.resources[Checks]
        self._context = self._checks.context
        self._cells, self._shadow = self._context.cells, self._context.shadow
        #: For calls from Python: the memory around their buffers.
        self.fences: Fences | None = None
        self._request: Request | None = None

    def attach(self) -> None:
        image, console = self._run.image, self._run.process.console
        if self._is_first and image.facts is None:
            console.note(BUILT_ELSEWHERE.format(image.name))
        self._checks.hold_to(self._convention, at_own_calls=self.strictness != "memory")
        self._start_afresh()
        self._machine.attach(self._checks)

    def detach(self) -> None:
        self._machine.detach(self._checks)

    def _start_afresh(self) -> None:
        """Assume that all is well so far: the stack above rsp is written, and no call is open."""
        cells, shadow, rsp = self._cells, self._shadow, self._machine.registers[RSP]
        if cells[cells.ready]:
            cells.forget_approvals()
        shadow.reset()
        shadow.mark_ends(self._checks.variable_ends)
        self._begin(rsp if on_stack(rsp) else STACK_TOP, STACK_TOP)
        cells[cells.ready] = 1

    def _begin(self, rsp: int, written_end: int) -> None:
        """Mark the stack as written from rsp up to `written_end`, and as unwritten below rsp."""
        cells, shadow = self._cells, self._shadow
        lowest = cells[cells.lowest] if on_stack(cells[cells.lowest]) else rsp
        start = max(STACK_BOTTOM, min(lowest, rsp) - 2 * RED_ZONE)
        shadow.fill(READABLE, start, rsp, value=False)
        shadow.fill(GUARDED, start, rsp, value=False)
        shadow.allow(rsp, written_end)
        cells[cells.lowest], cells[cells.allocating] = NOTHING_NOTED, 0
        self._context.frames.clear()
        self._context.forget_reports()
        self._forget_registers()

    def _forget_registers(self) -> None:
        self._cells.forget_registers()
        is_backwards = bool(self._machine.registers[RFLAGS] & DIRECTION_FLAG)
        self._cells.set_flag(self._cells.direction, is_backwards)

    # Calls from Python

    def begin_call(self, convention: Convention | None = None) -> None:
        """The machine stands at the entry of a routine that Python calls."""
        cells, registers = self._cells, self._machine.registers
        if convention and convention != self._context.convention:
            self._checks.hold_to(convention, at_own_calls=self.strictness != "memory")
            self._machine.copy_again()
        if not cells[cells.ready]:  # A snapshot from before strict mode began has been restored.
            self._start_afresh()
        rsp = registers[RSP]
        self._begin(rsp, min(STACK_TOP, rsp + CALLERS_STACK))
        if home_space := self._context.convention.home_space:
            self._shadow.fill(READABLE, rsp + 8, rsp + 8 + home_space, value=False)
        self._context.frames.push(rsp, registers[RIP], FROM_OUTSIDE)
        self.repaint()

    def repaint(self) -> None:
        """Bring the shadow up to date with `fences`."""
        self._checks.fences = self.fences
        for start, end, allowed in self.fences.take_changes() if self.fences else ():
            if not isinstance(allowed, bool):
                self._shadow.paint(start, allowed)
            elif allowed:
                self._shadow.allow(start, end)
            elif start < end:
                self._shadow.forbid(start, end)

    # The kernel

    def on_kernel_write(self, address: int, size: int) -> None:
        if on_stack(address):
            self._shadow.fill(READABLE, address, address + size, value=True)
            self._cells.set_flag(self._cells.dirty, True)
        elif size == 1:  # Python may have replaced a routine, which is then held to alignment.
            self._cells.withdraw_approval(address)

    def on_stop(self, stop: Stop) -> None:
        if stop is not Stop.WAIT:
            self._request = request(self._machine, stop)
            if self._request and self._checks.library.is_present:
                self._checks.stale.check_system_call(self._request)
                system_calls.note_lost_output(self._context, self._request)

    def on_event(self, event: Event | None) -> None:
        if event is None:
            return
        registers, call = self._machine.registers, self._request
        if self._checks.heap.is_used:
            for kind, *fields in event.effects:
                if kind in ("map", "unmap"):
                    start, end = fields[:2]
                    self._checks.heap.forget(start, end)
        if event.waiting:
            return
        self._request = None
        if handlers.delivers(event):
            self._enter_handlers(registers.tolist())
        elif call and registers[RIP] == call.address + CALL_BYTES:
            system_calls.check(self._context, self._checks.accesses, call, signed(registers[RAX]))
        elif call:  # as `rt_sigreturn` does
            self._cells.set_flag(self._cells.dirty, True)
            self._forget_registers()

    def _enter_handlers(self, registers: list[int]) -> None:
        """Push a frame for each signal that has just been delivered. The last one runs first."""
        memory, frames, entered = self._machine.memory, self._context.frames, []
        top = frames.top
        while saved := handlers.entering(memory, registers):
            if saved[RSP] == registers[RSP] or (top and top.slot == registers[RSP]):
                break
            entered.append(registers)
            registers = saved
        for each in reversed(entered):
            frames.push(each[RSP], each[RIP], FROM_OUTSIDE)
        self._cells[self._cells.lowest] = NOTHING_NOTED  # It may have been on another stack.
        self._forget_registers()

    def on_rewind(self) -> None:
        self._context.forget_reports()
        self._request = None
