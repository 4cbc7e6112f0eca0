"""Where a value came from: the search for the instruction that last wrote it."""

from __future__ import annotations

from functools import partial

from harness.debugger.conditions import condition_holds
from harness.debugger.execution import Execution
from harness.debugger.stops import Reason, Stop, Triggers, Watchpoint
from harness.debugger.values import Value
from harness.machine.instruction import Instruction
from harness.machine.operands import X87, register
from harness.machine.registers import FLAGS, PARTS, RAX

RECENT = 48  # This many of the last instructions are looked at first, as most values are that new.
_SYSTEM_CALLS = ("syscall", "int")


def go_to_last_write(execution: Execution, value: Value) -> Stop:
    """Go back to just before the instruction that last wrote the value, or else to the start."""
    if value.address is not None:
        watched = Watchpoint(value.address, value.size, every_write=True)
        stop = execution.backwards(Triggers(watchpoints=[watched]))
    else:
        stop = _RegisterSearch(execution, value.register or "").go()
    found = stop.reason in (Reason.WATCHPOINT, Reason.BREAKPOINT)
    return Stop(Reason.ORIGIN) if found else stop


class _RegisterSearch:
    """The search for the last write to a register or a flag.

    Only the instructions that may write it get a breakpoint, so the rest run at full speed.
    """

    def __init__(self, execution: Execution, name: str) -> None:
        self._execution, self._name = execution, name
        # An x87 register's name changes with each push and pop. Its physical number does not.
        self._x87_physical = self._physical_number(int(name[2:])) if name.startswith("st") else None

    def _physical_number(self, index: int) -> int:
        return (self._execution.x87_top + index) % 8

    def go(self) -> Stop:
        execution = self._execution
        moment = execution.last_moment(lambda: self._writes(execution.instruction()), RECENT)
        if moment is not None:
            execution.seek(moment)
            return Stop(Reason.BREAKPOINT)
        writers = filter(self._may_write, execution.code_that_ran())
        conditions = {each.address: partial(self._writes, each) for each in writers}
        return execution.backwards(Triggers(conditions))

    def _may_write(self, instruction: Instruction) -> bool:
        """Whether the instruction can write the register, going by its decoding alone."""
        name = self._name
        if name == "rip":
            return True
        if name in FLAGS or name == "rflags":
            flags = instruction.flags_written
            is_written = flags & FLAGS[name] if name in FLAGS else flags
            return bool(is_written) and instruction.mnemonic not in _SYSTEM_CALLS
        if name in PARTS:
            return self._may_write_general(instruction)
        if self._x87_physical is not None:
            return instruction.mnemonic.startswith("f")
        wholes = {each.whole for each in instruction.registers_written}
        return register(name).whole in wholes and instruction.mnemonic != "vzeroupper"

    def _may_write_general(self, instruction: Instruction) -> bool:
        index, shift, bits = PARTS[self._name]
        if instruction.mnemonic == "syscall":
            return index in instruction.written
        if instruction.mnemonic == "int":
            return index == RAX
        for written in instruction.registers_written:
            if written.name in PARTS:
                other_index, other_shift, other_bits = PARTS[written.name]
                overlaps = other_shift < shift + bits and shift < other_shift + other_bits
                if other_index == index and overlaps:
                    return True
        return False

    def _writes(self, instruction: Instruction | None) -> bool:
        """Whether the instruction, which is about to run, writes the register this time."""
        if instruction is None or not self._may_write(instruction):
            return False
        if self._x87_physical is not None:
            indices = [each.number for each in instruction.registers_written if each.kind == X87]
            if instruction.raw.fpu_stack_increment_info().increment < 0:
                indices.append(-1)  # It pushes.
            return self._x87_physical in map(self._physical_number, indices)
        if instruction.mnemonic.startswith("cmov"):
            return condition_holds(instruction, self._execution.register)
        return True
