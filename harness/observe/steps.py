"""Each instruction that runs, with all that it changed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from harness.linux.events import Event
from harness.linux.process import Process
from harness.linux.traps import is_crash
from harness.machine.cpu import FAULT, PAUSE, SYSCALL
from harness.machine.faults import DEBUG
from harness.machine.instruction import Instruction
from harness.machine.registers import NAMES, RDI, RFLAGS, RIP, RSP, TRAP_FLAG
from harness.observe import handlers
from harness.observe.log import EMPTY_X87, Log

_CHANGEABLE = NAMES[:RIP]
_INDEX = {name: index for index, name in enumerate(NAMES)}
SIGNAL_FRAME_BYTES = 2048


class Access(NamedTuple):
    """A read or a write of memory, and the value that was read or written."""

    writes: bool
    address: int
    size: int
    value: int


class Delivery(NamedTuple):
    """A signal's handler was entered."""

    signal: int
    changes: dict[str, int]


class Step(NamedTuple):
    """One instruction that has run."""

    instruction: Instruction
    frame: int
    before: list[int]  # the registers, in the order of `machine.registers.NAMES`
    changes: dict[str, int]  # the registers that it changed, with their new values
    accesses: list[Access]
    delivery: Delivery | None = None  # after it

    def __repr__(self) -> str:
        """Without `before`, which is long."""
        changes = ", ".join(f"{name}={value:#x}" for name, value in self.changes.items())
        return f"<Step {self.address:#x}: {self.instruction.text}; {changes}; {self.accesses}>"

    @property
    def address(self) -> int:
        return self.instruction.address

    @property
    def registers(self) -> dict[str, int]:
        """All of them, as they were before it."""
        return dict(zip(NAMES, self.before, strict=True))

    def wrote(self, address: int, size: int) -> bool:
        """Whether it wrote to any of these bytes. A masked store counts for its whole operand."""
        written = [(each.address, each.size) for each in self.accesses if each.writes]
        if "maskmov" in self.instruction.mnemonic:  # The log leaves out its access.
            operands = [each.operand for each in self.instruction.accesses if each.writes]
            written += [(each.address(self.before), each.size) for each in operands]
        return any(start < address + size and address < start + length for start, length in written)


class Stretch(NamedTuple):
    """The instructions between two stops, still as the log has them."""

    frame: int
    registers: list[int]  # at its start
    records: bytes


class Stepper(Log):
    """While attached, collects what runs. Call `take` or `take_raw` often, to keep that small.

    Without `library`, the C library's own instructions are left out.
    """

    def __init__(self, process: Process, library: bool = True) -> None:
        image = process.image
        hides_library = image.uses_libc and not library
        super().__init__(process.machine, image.is_library if hides_library else None)
        self._process = process
        self._done: list[Stretch | Step | Delivery] = []
        self._begun = Stretch(0, [], b"")
        self._in_kernel: Step | None = None  # an instruction that the kernel is carrying out
        self._interrupted: list[int] | None = None  # the registers when a handler was entered
        self._held: Step | None = None  # the last step, which `take` has not yet given
        self._is_paused = False
        self.attached = False

    def attach(self) -> None:
        self.attached = True
        self._machine.attach(self)
        self._machine.memory.write_listeners.append(self._on_kernel_write)
        self._process.event_listeners.append(self._on_event)

    def close(self) -> None:
        """Stop collecting. What has been collected can still be taken."""
        if self.attached:
            self.attached = self._is_paused = False
            self._machine.detach(self)
            self._machine.memory.write_listeners.remove(self._on_kernel_write)
            self._process.event_listeners.remove(self._on_event)
            self._leave_kernel()

    def detach(self) -> list[Step]:
        """Returns the steps that `take` had not yet given."""
        self.close()
        return list(self.take())

    # As the run goes

    def resumed(self) -> None:
        self._leave_kernel()
        self._begun = Stretch(self._process.frame, self._machine.registers.tolist(), b"")

    def stopped(self, cause: int) -> None:
        machine, self._is_paused = self._machine, cause == PAUSE
        is_complete = cause == SYSCALL or (cause == FAULT and machine.fault.completed)
        # The trap flag's stop comes after an instruction that the log already has whole.
        is_logged = cause == FAULT and machine.fault.vector == DEBUG
        if not is_logged and (is_complete or (cause == FAULT and not is_crash(machine))):
            before = machine.registers.tolist()
            # An address within the instruction: rip is past one that is complete.
            inside = before[RIP] - 1 if is_complete else before[RIP]
            if not (self._is_hidden and self._is_hidden(inside)):
                instruction = self.unfinished()
                before[RIP] = instruction.address
                self._in_kernel = Step(instruction, self._begun.frame, before, {}, [])
        self._done.append(self._begun._replace(records=self.take_records()))

    def _on_kernel_write(self, address: int, size: int) -> None:
        if self._in_kernel:
            value = int.from_bytes(self._machine.memory.peek(address, min(size, 8)), "little")
            self._in_kernel.accesses.append(
                Access(writes=True, address=address, size=size, value=value)
            )

    def _on_event(self, event: Event | None) -> None:
        if handlers.delivers(event):
            self._interrupted = handlers.entering(self._machine.memory, self._machine.registers)

    def _leave_kernel(self) -> None:
        """Finish the step that the kernel has carried out, and note a signal that it delivered."""
        step, interrupted = self._in_kernel, self._interrupted
        now = self._machine.registers.tolist()
        self._in_kernel = self._interrupted = None
        delivery = Delivery(now[RDI], _changes(interrupted, now)) if interrupted else None
        if step:
            # The writes that made the signal's frame are not the instruction's own.
            frames = range(now[RSP], now[RSP] + SIGNAL_FRAME_BYTES) if delivery else range(0)
            own = [each for each in step.accesses if each.size <= 8 or each.address not in frames]
            changes = _changes(step.before, interrupted or now)
            self._done.append(step._replace(changes=changes, accesses=own, delivery=delivery))
        elif delivery:
            self._done.append(delivery)

    # Reading

    def take_raw(self) -> list[Stretch | Step | Delivery]:
        """For a reader that has no need of a `Step` for each instruction: see `Log.convert`."""
        done, self._done = self._done, []
        return done

    def take(self) -> Iterator[Step]:
        """The steps so far. At a pause the last is held back, as a signal may yet follow it."""
        for item in self.take_raw():
            if isinstance(item, Delivery):
                if self._held:
                    self._held = self._held._replace(delivery=item)
                continue
            for step in self._steps(item) if isinstance(item, Stretch) else [item]:
                held, self._held = self._held, step
                if held:
                    yield held
        if self._held and not self._is_paused:
            held, self._held = self._held, None
            yield held

    def _steps(self, stretch: Stretch) -> Iterator[Step]:
        frame, registers, records = stretch
        for layout, values in self.records(records):
            named = dict(zip(layout.fields, values, strict=True))
            registers[RIP] = layout.instruction.address
            before, changes = registers.copy(), {}
            for name in layout.registers:
                index, new = _INDEX[name], named[f"new_{name}"]
                if index == RFLAGS:  # The harness sets the trap flag at times.
                    new = (new & ~TRAP_FLAG) | (before[RFLAGS] & TRAP_FLAG)
                if new != before[index]:
                    registers[index] = changes[name] = new
            if layout.is_resumption:
                continue
            if layout.vector and (layout.vector, named["vector"]) != ("st0", EMPTY_X87):
                changes[layout.vector] = as_number(named["vector"])
            accesses = [
                Access(writes, named[f"address{number}"], size, as_number(named[f"value{number}"]))
                for number, (writes, size) in enumerate(layout.accesses)
            ]
            yield Step(layout.instruction, frame, before, changes, accesses)


def as_number(value: int | bytes) -> int:
    return value if isinstance(value, int) else int.from_bytes(value, "little")


def _changes(before: list[int], after: list[int]) -> dict[str, int]:
    pairs = zip(_CHANGEABLE, before, after, strict=False)
    return {name: new for name, old, new in pairs if old != new}
