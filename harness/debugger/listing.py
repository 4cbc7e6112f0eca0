"""Disassembly around an address."""

from __future__ import annotations

from harness.debugger.execution import Execution
from harness.explain.wording import Wording
from harness.machine.instruction import Instruction

REACH = 4096  # bytes, on either side


def listing(execution: Execution, address: int) -> list[Instruction]:
    """The instructions of the routine at an address; of a long routine, only the nearby ones."""
    symbol = execution.image.symbols.around(address)
    end = min(symbol.end, address + REACH) if symbol and symbol.code else address + REACH
    following = instructions_in(execution, address, end)
    if symbol and symbol.address == address:
        return following
    return instructions_before(execution, address) + following


def instructions_before(execution: Execution, address: int) -> list[Instruction]:
    """Some instructions that lead up to an address.

    x86 cannot be decoded backwards, so this starts from a label or an instruction that has run.
    """
    symbol = execution.image.symbols.around(address - 1)
    if symbol and symbol.code and symbol.address >= address - REACH:
        start = symbol.address
    else:
        ran = (each.address for each in execution.code_that_ran())
        start = min((each for each in ran if address - REACH <= each < address), default=address)
    found = instructions_in(execution, start, address)
    return found if found and found[-1].end == address else []


def instructions_in(execution: Execution, start: int, end: int) -> list[Instruction]:
    """The instructions that begin in this range, up to the first invalid one."""
    found = []
    while start < end and (instruction := execution.instruction(start)):
        found.append(instruction)
        start = instruction.end
    return found


def text_of(execution: Execution, instruction: Instruction) -> str:
    return Wording(execution.image).disassembly(instruction)
