"""The alignment-check flag (AC). While it is set, a misaligned access to ordinary data faults.

Unicorn ignores the flag, and hardly any program sets it. So the checks are an instrument, which
a machine gets when the flag is first set.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakSet

from harness.machine.faults import ALIGNMENT_CHECK, GuestFault
from harness.machine.isa import alignment
from harness.machine.registers import ALIGNMENT_FLAG, RCX, RFLAGS
from harness.machine.rewrite.instrument import Instrument
from harness.machine.rewrite.sites import BEFORE

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Processor
    from harness.machine.operands import MemoryOperand
    from harness.machine.rewrite.code import Code

_FLAG_BIT = ALIGNMENT_FLAG.bit_length() - 1
#: What an address must be a multiple of, by the size of the access. The manuals leave it to each
#: CPU whether whole vectors are checked. Here, as on Intel CPUs, they are not.
_BOUNDARIES = {2: 2, 4: 4, 6: 4, 8: 8, 10: 8, 14: 2, 28: 4, 94: 2, 108: 4}

_checked_machines: WeakSet[Processor] = WeakSet()


def start_checking(machine: Processor) -> None:
    """Call this before a machine runs with the flag set. A second call does nothing."""
    if machine not in _checked_machines:
        _checked_machines.add(machine)
        machine.attach(_Checks())


def pop_flags(code: Code, _instruction: Instruction) -> None:
    """The replacement for `popfq`, which starts the checks if it is about to set the flag."""
    code.mark(BEFORE)  # so that the instruction begins again, in a copy with the checks
    with code.borrow("rcx"):
        code.emit(f"""
            mov rcx, [rsp]
            rorx ecx, ecx, {_FLAG_BIT - 7}      ; Put the flag in the sign of cl,
            movsx ecx, cl
            movzx ecx, ch                       ; and keep only copies of that sign.
        """)
        code.python_unless_zero("rcx", lambda machine, _instruction: start_checking(machine))
    code.original()


class _Checks(Instrument):
    counted = False

    def wants(self, instructions: tuple[Instruction, ...]) -> bool:
        return any(instruction.accesses for instruction in instructions)

    def before(self, code: Code, instruction: Instruction) -> None:
        if instruction.raw.is_vsib:  # Gathers are exempt.
            return
        for operand, _, _ in instruction.accesses:
            if needed := _BOUNDARIES.get(operand.size):
                with code.borrow("general") as (spare,):
                    handler = partial(_fault_if_flag_is_set, operand=operand)
                    alignment.python_if_misaligned(code, operand, needed, spare, handler)


def _fault_if_flag_is_set(
    machine: Processor, instruction: Instruction, operand: MemoryOperand
) -> None:
    has_no_rounds = instruction.repeats and machine.registers[RCX] == 0
    if machine.registers[RFLAGS] & ALIGNMENT_FLAG and not has_no_rounds:
        raise GuestFault(ALIGNMENT_CHECK, machine.address_of(operand))
