"""Judges the calls and returns that the code of call_code.py has found suspect."""

from __future__ import annotations

from collections.abc import Callable

from harness import errors
from harness.binary.elf import EXECUTE
from harness.machine.cpu import Machine
from harness.machine.instruction import Instruction
from harness.machine.registers import DIRECTION_FLAG, NAMES, RFLAGS, RSP
from harness.machine.rewrite.code import TARGET
from harness.observe.calls import popped_by
from harness.observe.strict import promises, stack
from harness.observe.strict.context import Author, Context
from harness.observe.strict.frames import (
    FROM_ASSEMBLY,
    FROM_OUTSIDE,
    PROMISED,
    VECTORS,
    WATCHED,
    Frame,
)
from harness.observe.strict.shadow import on_stack

SAME_STACK = 4096  # a `ret` further than this from its call may have switched to another stack
OWN_CONVENTION = (
    "For code with a convention of its own, declare the registers that each routine changes, "
    'or use --strict-memory or strict="memory".'
)
_INT3 = b"\xcc"
NO_FRAME = 2  # from the added code: a return does not match the innermost frame
GENERAL_REGISTERS = [number for number in range(16) if number != RSP]


class Calls:
    """Python's part of the checks on calls and returns."""

    def __init__(self, context: Context) -> None:
        self._context, self._image = context, context.image
        self._cells, self._frames = context.cells, context.frames
        self.promises = promises.read(context.image)
        #: Told of the return from a frame that is WATCHED.
        self.on_watched_return: Callable[[Frame], None] = lambda _frame: None

    def _direction_is_set(self, machine: Machine) -> bool:
        """The cell says only that it may be, so this also brings the cell up to date."""
        is_set = bool(machine.registers[RFLAGS] & DIRECTION_FLAG)
        self._cells.set_flag(self._cells.direction, is_set)
        return is_set

    def judge_call(self, machine: Machine, call: Instruction) -> None:
        context, frame = self._context, self._frames.top
        self._frames.make_room()
        if frame is None or not frame.flags & FROM_ASSEMBLY:
            return
        is_library = self._image.is_library(frame.entry)
        held = context.holds_convention or is_library
        callee = f"calls {self.callee_name(frame.entry)}"
        if frame.misalignment:
            if held and self._needs_alignment(frame.entry):
                what = (
                    f"{callee} with rsp {frame.misalignment} past a multiple of 16: "
                    "the stack must be 16-byte aligned at a call to a global or library routine"
                )
                advice = "" if is_library else OWN_CONVENTION
                context.report(errors.StackMisaligned, call.address, what, advice=advice)
            else:
                self._cells.approve(frame.entry, frame.entry)
        if self._direction_is_set(machine) and held:
            what = f"{callee} with the direction flag set: it must be clear at every call"
            context.report(errors.DirectionFlagSet, call.address, what)

    def callee_name(self, entry: int) -> str:
        return self._image.library_name(entry) or self._image.symbols.name(entry)

    def _needs_alignment(self, entry: int) -> bool:
        """A private helper may be called with any alignment, as long as nothing depends on it."""
        is_replaced = self._context.machine.memory.peek(entry, 1) == _INT3
        if is_replaced or self._context.author(entry) is not Author.ASSEMBLY:
            return True
        symbol = self._image.symbols.around(entry)
        is_global = symbol is not None and symbol.address == entry and symbol.exported
        return is_global and entry not in self.promises

    def judge_return(self, machine: Machine, ret: Instruction) -> None:
        slot = machine.registers[RSP] - popped_by(ret)
        if self._cells[self._cells.first] == NO_FRAME:
            frame = next((each for each in self._frames if each.slot == slot), None)
            if frame is None:
                self._judge_stray(machine, ret, slot)
                return
            self._frames.drop(frame)
        else:
            frame = self._frames.just_left
        if frame.flags & WATCHED:
            self.on_watched_return(frame)
            return
        is_assembly = self._context.author(frame.entry) is Author.ASSEMBLY
        if is_assembly and self._context.holds_convention:
            self._judge_registers(machine, ret, frame)

    def _judge_stray(self, machine: Machine, ret: Instruction, slot: int) -> None:
        """A `ret` has taken its address from where no call put one."""
        top = self._frames.top
        if top is None or self._context.author(ret.address) is not Author.ASSEMBLY:
            return
        extra = top.slot - slot
        leads_to_code = machine.memory.reach(machine.memory.private.word(TARGET), 1, EXECUTE)
        if abs(extra) > SAME_STACK and leads_to_code:
            return
        slip = "a push without its pop" if extra > 0 else "a pop without its push"
        what = f"reached ret with rsp {abs(extra)} bytes from its return address: {slip}"
        self._context.report(errors.StackImbalance, ret.address, what, left=top)

    def _reports_broken_promise(self, machine: Machine, ret: Instruction, frame: Frame) -> bool:
        allowed = self.promises[frame.entry]
        for number in GENERAL_REGISTERS:
            name, new = NAMES[number], machine.registers[number]
            old = self._frames.register(frame, number)
            if name not in allowed and old != new:
                listed = ", ".join(sorted(allowed, key=NAMES.index))
                promise = f"changes only {listed}" if listed else "changes no register"
                change = f"changed {name} from {old:#x} to {new:#x}"
                what = f"{change}, but it declares that it {promise}"
                self._context.report(errors.RegisterClobbered, ret.address, what, left=frame)
                return True
        return False

    def _judge_registers(self, machine: Machine, ret: Instruction, frame: Frame) -> None:
        context, frames, after = self._context, self._frames, machine.registers.tolist()
        self._direction_is_set(machine)
        if frame.flags & PROMISED and self._reports_broken_promise(machine, ret, frame):
            return
        if frame.flags & FROM_OUTSIDE:
            return
        before = after.copy()
        before[RSP] = frame.slot
        if not frame.flags & PROMISED:
            for number in context.convention.callee_saved:
                before[number] = frames.register(frame, number)
        broken = context.convention.broken_by_return(before, after)
        for index, name in enumerate(context.convention.saved_vectors):
            old_bytes = frames.read(frame.address + VECTORS + 16 * index, 16)
            if not broken and machine.get(name) != int.from_bytes(old_bytes, "little"):
                broken = context.convention.vector_changed(name)
        if broken and (what := self._overwritten_copy(machine, ret, frame, broken.register)):
            context.report(broken.error, ret.address, what, left=frame)
        elif broken:
            advice = OWN_CONVENTION if broken.error is errors.RegisterClobbered else ""
            context.report(broken.error, ret.address, broken.what, left=frame, advice=advice)

    def _overwritten_copy(
        self, machine: Machine, ret: Instruction, frame: Frame, name: str
    ) -> str | None:
        """What is wrong, if the routine did push and pop this changed register."""
        is_kept = name in (NAMES[number] for number in self._context.convention.callee_saved)
        push = stack.saving_push(machine.memory, frame.entry, name) if is_kept else None
        if push is None:
            return None
        slot = frame.slot + push.offset
        old, new = self._frames.register(frame, NAMES.index(name)), machine.get(name)
        if machine.memory.peek(slot, 8) != new.to_bytes(8, "little"):
            return None
        from harness.observe.strict import overwrites

        writer = overwrites.before_return(self._context.run.freeze(), ret.address, slot, new)
        how = f" {writer.words(self._image)}" if writer else ""
        return (
            f"changed {name} from {old:#x} to {new:#x}: the copy that it pushed at "
            f"{self._image.place(push.address)} was overwritten{how}"
        )

    def misaligning_call(self) -> Frame | None:
        """The call that put the stack out of alignment, if it is out."""
        culprit = None
        for frame in self._frames:
            if not frame.flags & FROM_ASSEMBLY or not frame.misalignment:
                break
            culprit = frame
        return culprit

    def holds_return_address(self, address: int, size: int, rsp: int) -> Frame | None:
        """The call whose return address lies in these bytes, and has not been popped."""
        for frame in self._frames:
            overlaps = address < frame.slot + 8 and frame.slot < address + size
            if overlaps and frame.slot >= rsp and on_stack(frame.slot):
                return None if frame.flags & FROM_OUTSIDE else frame
            if frame.slot >= address + size:
                break
        return None
