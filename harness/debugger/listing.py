"""Disassembly around an address."""

from __future__ import annotations

from harness.debugger.execution import Execution
from harness.explain.wording import Wording
from harness.machine.instruction import Instruction

REACH = 4096  # bytes, on either side


def listing(execution: Execution, address: int) -> list[Instruction]:
    """The instructions of the routine there, or of a part of a long one."""
    symbol = execution.image.symbols.around(address)
    end = min(symbol.end, address + REACH) if symbol and symbol.code else address + REACH
    is_first = symbol is not None and symbol.address == address
    return [*([] if is_first else before(execution, address)), *run_of(execution, address, end)]


def before(execution: Execution, address: int) -> list[Instruction]:
    """Some that lead up to an address. Bytes decode rightly only from where one begins."""
    symbol = execution.image.symbols.around(address - 1)
    if symbol and symbol.code and symbol.address >= address - REACH:
        start = symbol.address
    else:
        ran = (each.address for each in execution.code_that_ran())
        start = min((each for each in ran if address - REACH <= each < address), default=address)
    found = run_of(execution, start, address)
    return found if found and found[-1].end == address else []


def run_of(execution: Execution, start: int, end: int) -> list[Instruction]:
    """The instructions that begin in this range, up to the first bytes that are none."""
    found = []
    while start < end and (instruction := execution.instruction(start)):
        found.append(instruction)
        start = instruction.end
    return found


def text_of(execution: Execution, instruction: Instruction) -> str:
    return Wording(execution.image).disassembly(instruction)
