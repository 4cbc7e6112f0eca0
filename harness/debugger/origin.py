"""Where a value came from: the search for the instruction that last wrote it."""

from __future__ import annotations

from functools import partial

from harness.debugger.execution import Execution
from harness.debugger.preview import condition_holds
from harness.debugger.stops import Reason, Stop, Triggers, Watchpoint
from harness.debugger.values import Value
from harness.machine.instruction import Instruction
from harness.machine.operands import X87, register
from harness.machine.registers import FLAGS, PARTS

RECENT = 48  # So many instructions are looked at one by one. Most values are no older.


def go_to_last_write(execution: Execution, value: Value) -> Stop:
    """Stop just before that instruction, or else at the start of the run."""
    if value.address is not None:
        watched = Watchpoint(value.address, value.size, every_write=True)
        stop = execution.backwards(Triggers({}, [watched]))
    else:
        stop = _RegisterSearch(execution, value.register or "").go()
    found = stop.reason in (Reason.WATCHPOINT, Reason.BREAKPOINT)
    return Stop(Reason.ORIGIN) if found else stop


class _RegisterSearch:
    """Only the instructions that may write the register get a probe, so the rest run fast."""

    def __init__(self, execution: Execution, name: str) -> None:
        self._execution, self._name = execution, name
        # An x87 register's name changes with each push and pop. Its place in the ring does not.
        self._x87_place = self._ring_place(int(name[2:])) if name.startswith("st") else None

    def _ring_place(self, index: int) -> int:
        return (self._execution.x87_top + index) % 8

    def go(self) -> Stop:
        execution = self._execution
        moment = execution.last_moment(lambda: self._writes(execution.instruction()), RECENT)
        if moment is not None:
            execution.seek(moment)
            return Stop(Reason.BREAKPOINT)
        writers = filter(self._may_write, execution.code_that_ran())
        return execution.backwards(Triggers({e.address: partial(self._writes, e) for e in writers}))

    def _may_write(self, instruction: Instruction) -> bool:
        name, written = self._name, instruction.registers_written
        if name in FLAGS or name == "rflags":
            changed = instruction.flags_written & FLAGS.get(name, -1)
            return bool(changed) and instruction.mnemonic not in ("syscall", "int")
        if name in PARTS:
            index, shift, bits = PARTS[name]
            if instruction.mnemonic in ("syscall", "int"):
                return index in instruction.written if instruction.mnemonic != "int" else index == 0
            parts = (PARTS[each.name] for each in written if each.name in PARTS)
            return any(i == index and s < shift + bits and shift < s + b for i, s, b in parts)
        if self._x87_place is not None:
            return instruction.mnemonic.startswith("f")
        same = any(each.whole == register(name).whole for each in written)
        return name == "rip" or (same and instruction.mnemonic != "vzeroupper")

    def _writes(self, instruction: Instruction | None) -> bool:
        """Asked just before the instruction runs."""
        if instruction is None or not self._may_write(instruction):
            return False
        if self._x87_place is not None:
            indices = [each.number for each in instruction.registers_written if each.kind == X87]
            if instruction.raw.fpu_stack_increment_info().increment < 0:
                indices.append(-1)  # It pushes.
            return self._x87_place in map(self._ring_place, indices)
        moves_nothing = condition_holds(instruction, self._execution.register) is False
        return not (moves_nothing and instruction.mnemonic.startswith("cmov"))
