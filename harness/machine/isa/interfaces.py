"""The types that the parts of the instruction set share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.floating.state import FloatingState
    from harness.machine.memory import Memory
    from harness.machine.operands import MemoryOperand
    from harness.machine.rewrite.code import Code
    from harness.machine.rewrite.instrument import Instrument

#: A function that writes the code which stands for one instruction in the copy of its block.
Replacement = Callable[["Code", "Instruction"], None]
#: A function that gives an instruction's replacement in the machine's modes, or None if Unicorn
#: may run the instruction as it is.
Chooser = Callable[["Instruction", frozenset[str]], Replacement | None]


class Processor(Protocol):
    """The part of `Machine` that Python needs to carry out an instruction."""

    registers: memoryview
    memory: Memory
    floating: FloatingState

    def address_of(self, operand: MemoryOperand) -> int: ...
    def private(self, address: int, size: int) -> memoryview: ...
    def attach(self, instrument: Instrument) -> None: ...
    def set_mode(self, mode: str) -> None: ...
