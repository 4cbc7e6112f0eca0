"""Finds a *series*: consecutive simple integer instructions that may run a column at a time.

A column is one of the four quadwords of every operand (see columns.py). Taking the columns in turn
changes the order of the memory accesses. So a series ends before an access that might overlap an
earlier one in another column, and all that could fault is tried before the series begins.

Compilers mix a loop's counting in with its vector instructions, so a series may also hold simple
instructions on general registers. They run after the columns.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from harness.binary.elf import PAGE
from harness.machine.isa import alignment
from harness.machine.isa.avx import quadwords
from harness.machine.operands import Immediate, MemoryOperand, Operand
from harness.machine.registers import fits_32_bits, signed

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction

_YMM_BYTES = 32
#: With fewer computing instructions, setting up costs more than the series saves.
_FEWEST_OPERATIONS = 4
_COUNTING = ("add", "sub", "inc", "dec", "cmp", "lea")
#: The rest of the general registers are needed for values.
_MOST_ADDRESS_REGISTERS = 5


class Access(NamedTuple):
    """A memory operand, in terms of the general registers as they are when the series begins."""

    operand: MemoryOperand
    writes: bool
    boundary: int  # what its address must be a multiple of, or 0

    @property
    def registers(self) -> MemoryOperand:
        """The operand without its displacement and size. Two accesses with equal `registers` are
        a known distance apart."""
        return self.operand._replace(displacement=0, size=0)

    @property
    def start(self) -> int:
        return self.operand.displacement

    @property
    def end(self) -> int:
        return self.start + self.operand.size


class Operation(NamedTuple):
    """A vector instruction. Its memory operand is that of its `Access`."""

    mnemonic: str
    target: Operand
    sources: tuple[Operand, ...]


class Series(NamedTuple):
    operations: list[Operation]
    accesses: list[Access]
    counting: list[Instruction]  # the instructions on general registers

    @property
    def length(self) -> int:
        return len(self.operations) + len(self.counting)

    @property
    def sets_all_flags(self) -> bool:
        """If so, the columns need not keep the flags, which no instruction of a series reads."""
        return any(each.mnemonic in ("add", "sub", "cmp") for each in self.counting)

    @property
    def address_registers(self) -> set[str]:
        return _address_registers(self.accesses)

    def bytes_to_try(self) -> list[Access]:
        """A few single bytes. If they can be accessed, then every page that the series uses can."""
        groups: dict[tuple[MemoryOperand, bool], list[Access]] = {}
        for access in sorted(self.accesses, key=lambda access: access.start):
            groups.setdefault((access.registers, access.writes), []).append(access)
        tried = []
        for (registers, writes), accesses in groups.items():
            for start, end in _spans_within_a_page_size(accesses):
                is_in_one_page = any(
                    a.boundary and (a.start, a.end) == (start, end) for a in accesses
                )
                for offset in (start,) if is_in_one_page else (start, end - 1):
                    tried.append(Access(registers.part(offset, 1), writes, boundary=0))
        return tried

    def alignments_to_check(self) -> list[Access]:
        """One of each set of accesses that are all aligned if one of them is."""
        needed = (access for access in self.accesses if access.boundary)
        return list({(a.registers, a.start % a.boundary, a.boundary): a for a in needed}.values())


def find_series(instructions: Sequence[Instruction], lent: set[str]) -> Series | None:
    """The series with which these instructions begin, if it is long enough to be worth having.
    It uses none of the general registers in `lent`."""
    series = Series([], [], [])
    for instruction in instructions:
        if not lent.isdisjoint(instruction.uses):
            break
        if series.operations and _is_counting(instruction):
            series.counting.append(instruction)
        elif not (_has_code(instruction) and _add_operation(series, instruction)):
            break
    computing = sum(each.mnemonic not in quadwords.MOVING for each in series.operations)
    return series if computing >= _FEWEST_OPERATIONS else None


def _is_counting(instruction: Instruction) -> bool:
    if instruction.mnemonic not in _COUNTING or instruction.raw.is_ip_rel_memory_operand:
        return False
    return not instruction.accesses


def _has_code(instruction: Instruction) -> bool:
    mnemonic = instruction.mnemonic
    if mnemonic in quadwords.SHIFTING:
        is_known = isinstance(instruction.operands[-1], Immediate)
    else:
        is_known = mnemonic in quadwords.COMBINING or mnemonic in quadwords.MOVING
    return is_known and instruction.encoding == "VEX"


def _add_operation(series: Series, instruction: Instruction) -> bool:
    """Add a vector instruction to the series. False if its memory operand does not allow that."""
    operands = instruction.operands
    if written := instruction.memory:
        operand = _as_at_start(written, series.counting)
        if operand is None:
            return False
        access = Access(operand, written is operands[0], alignment.boundary(instruction))
        if not _may_join(access, series.accesses):
            return False
        series.accesses.append(access)
        operands = tuple(operand if each is written else each for each in operands)
    series.operations.append(Operation(instruction.mnemonic, operands[0], operands[1:]))
    return True


def _as_at_start(operand: MemoryOperand, counting: list[Instruction]) -> MemoryOperand | None:
    """The operand that has the same address before these instructions, if there is a plain one."""
    scaled_terms = ((operand.base, 1), (operand.scaled, operand.scale))
    terms = [(term, factor) for term, factor in scaled_terms if term]
    if operand.segment or any(term.size != 8 for term, _ in terms):
        return None
    for instruction in counting:
        for term, factor in terms:
            if term.number in instruction.written:
                step = alignment.constant_step(instruction)
                if step is None or not _is_all_64_bits(instruction):
                    return None
                operand = operand.part(signed(step) * factor, operand.size)
    is_near = all(fits_32_bits(operand.displacement + offset) for offset in (0, _YMM_BYTES))
    return operand if is_near or not terms else None


def _is_all_64_bits(instruction: Instruction) -> bool:
    registers = (*instruction.registers_read, instruction.operands[0])
    return all(each.size == 8 for each in registers)


def _may_join(access: Access, earlier: list[Access]) -> bool:
    """Whether an access gives the same result column by column as it does in its turn."""
    everything = [*earlier, access]
    if len(_address_registers(everything)) > _MOST_ADDRESS_REGISTERS:
        return False
    # Where each access lies within 32 bytes. Two with equal phases can meet only in one column.
    aligned = {_phase(each) for each in everything if each.boundary == _YMM_BYTES}
    aligned.add((MemoryOperand(), 0))
    for other in earlier:
        if access.writes or other.writes:
            phases = {_phase(access), _phase(other)}
            is_in_step = len(phases) == 1 or phases <= aligned
            if not (is_in_step or _are_apart(access, other)):
                return False
    return True


def _phase(access: Access) -> tuple[MemoryOperand, int]:
    return access.registers, access.start % _YMM_BYTES


def _are_apart(first: Access, second: Access) -> bool:
    """Whether two accesses share no byte, even if one page is mapped at two addresses."""
    if first.registers != second.registers:
        return False
    distance = (second.start - first.start) % PAGE
    return first.operand.size <= distance <= PAGE - second.operand.size


def _address_registers(accesses: list[Access]) -> set[str]:
    operands = (access.operand for access in accesses)
    return {term.name for operand in operands for term in (operand.base, operand.scaled) if term}


def _spans_within_a_page_size(accesses: list[Access]) -> list[tuple[int, int]]:
    """Cover sorted accesses with spans that are so short that each lies in at most two pages."""
    spans = [(accesses[0].start, accesses[0].end)]
    for access in accesses[1:]:
        start, end = spans[-1]
        if access.end - start <= PAGE:
            spans[-1] = start, max(end, access.end)
        else:
            spans.append((access.start, access.end))
    return spans
