"""Runs a series of simple integer instructions in general registers, a column at a time.

Unicorn calls a C function for nearly every SSE instruction, but translates general-register
instructions to the host's own. So long stretches of vector arithmetic, as in ciphers and hashes,
are far quicker as four passes: the first does the whole series on the lowest quadword of every
operand, the second on the next quadword, and so on. Such a quadword is a *column*.

series.py finds the instructions, and quadwords.py has the code for each.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.machine import private
from harness.machine.isa import alignment, uppers
from harness.machine.isa.avx import quadwords
from harness.machine.isa.avx.halves import Halves, displaced, is_register
from harness.machine.isa.avx.series import Operation, Series, find_series
from harness.machine.isa.history import is_loop
from harness.machine.operands import Immediate, MemoryOperand, Operand, Register, register
from harness.machine.registers import NAMES, RFLAGS, fits_32_bits
from harness.machine.rewrite import counting
from harness.machine.rewrite.sites import BEFORE

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Processor
    from harness.machine.rewrite.code import Code

_COLUMNS = 4
_GENERAL = [name for name in NAMES[:RFLAGS] if name not in ("rsp", counting.REGISTER)]
_SAVED = private.scratch(8 * len(_GENERAL))
_NEVER = 1 << 30  # as the position at which a value is next read


def write_series(code: Code) -> bool:
    """Write the series that begins at the current instruction. False if there is none."""
    if not code.may_combine:
        return False
    lent = {loan.register for loan in code.loans}.intersection(_GENERAL) | {counting.REGISTER}
    series = find_series(code.instructions[code.position :], lent)
    if series is None:
        return False
    Halves(code).give_back_displaced()
    taken = series.address_registers | lent
    work, mask, *available = (name for name in _GENERAL if name not in taken)
    columns = [_Column(code, series, number, available, mask, work) for number in range(_COLUMNS)]
    used = [name for name in available if any(name in column.used for column in columns)]
    save, restore = _saving(code, [mask, *used])

    code.mark(BEFORE)
    with code.borrow(work):
        _try_accesses(code, series, work)
        flags = [] if series.sets_all_flags else ["flags"]
        with code.borrow(*flags), code.combine(series.length, spare=work):
            code.emit(save)
            for column in columns:
                for text in column.code:
                    code.emit(text)
            code.emit(restore)
    for instruction in series.counting:
        code.bytes += instruction.code
    return True


def _saving(code: Code, names: list[str]) -> tuple[str, str]:
    """Code that saves these general registers, and code that restores them. Nothing can look at
    them in between, so they need not be borrowed. A loop keeps them in spare xmm registers."""
    save, restore = [], []
    for index, name in enumerate(names):
        number, quadword = divmod(index, 2)
        stash = code.keep(("temporary", number)) if is_loop(code) else None
        if stash:
            save.append(f"pinsrq {stash}, {name}, {quadword}")
            restore.append(f"pextrq {name}, {stash}, {quadword}")
        else:
            save.append(f"mov [{_SAVED + 8 * index}], {name}")
            restore.append(f"mov {name}, [{_SAVED + 8 * index}]")
    return "\n".join(save), "\n".join(restore)


def _try_accesses(code: Code, series: Series, work: str) -> None:
    """If any instruction of the series would fault, have them all run one by one instead."""
    for operand, _, boundary in series.alignments_to_check():
        if alignment.is_checked_at_run_time(code, operand, boundary):
            alignment.python_if_misaligned(code, operand, boundary, work, _run_in_order)
    value = register(work).resized(1)
    for operand, writes, _ in series.bytes_to_try():
        if fits_32_bits(operand.displacement):
            code.python_if_faults(f"mov {value}, {operand}", _run_in_order)
            if writes:
                code.python_if_faults(f"mov {operand}, {value}", _run_in_order)
        else:  # `work` must hold the address, which leaves no register for the value.
            mnemonic = "or" if writes else "cmp"
            with code.borrow("flags"):
                code.emit(f"mov {work}, {operand.displacement}")
                code.python_if_faults(f"{mnemonic} byte [{work}], 0", _run_in_order)


def _run_in_order(machine: Processor, _instruction: Instruction) -> None:
    machine.set_mode("in order")


class _Column:
    """The code for one column. A vector register's quadword is fetched into a general register
    when it is first read, and put back at the end, or when the general register is needed."""

    def __init__(
        self, code: Code, series: Series, number: int, available: list[str], mask: str, work: str
    ) -> None:
        self.code: list[str] = []
        self.used: set[str] = set()  # those of the available registers that the code changes
        self._number, self._mask, self._work = number, mask, work
        self._places = [f"xmm{n}" if number < 2 else uppers.place(code, n) for n in range(16)]
        self._free = available[::-1]
        self._held: dict[int, str] = {}  # by the number of the vector register
        self._changed: set[int] = set()  # those whose held value is newer than their place's
        self._operations = series.operations
        self._position = 0
        for operation in series.operations:
            self._write(operation)
            self._position += 1
        for vector in list(self._held):
            self._put_back(vector)

    def _write(self, operation: Operation) -> None:
        mnemonic, target, sources = operation
        if 8 * self._number >= target.size:  # An instruction on xmm registers clears this column.
            if isinstance(target, Register):
                result = self._take_register()
                self.code.append(f"mov {result}, 0")
                self._assign(target.number, result)
            return
        values = [self._read(source) for source in sources]
        if isinstance(target, MemoryOperand):
            self._access(target, f"mov {{}}, {values[0]}")
            return
        assert isinstance(target, Register)
        result = self._take_register()
        if mnemonic in quadwords.MOVING:
            self.code.append(f"mov {result}, {values[0]}")
        else:
            write = quadwords.COMBINING.get(mnemonic) or quadwords.SHIFTING[mnemonic]
            first, second = values
            self.code.append(write(quadwords.Step(result, first, second, self._mask, self._work)))
        if isinstance(sources[-1], MemoryOperand):
            self._free.append(values[-1])
        self._assign(target.number, result)

    def _read(self, source: Operand) -> str:
        """The general register that has this column of a source, or an immediate's text."""
        if isinstance(source, Immediate):
            return str(source)
        if isinstance(source, MemoryOperand):
            value = self._take_register()
            self._access(source, f"mov {value}, {{}}")
            return value
        if source.number not in self._held:
            value, place = self._take_register(), self._places[source.number]
            if is_register(place):
                self.code.append(f"pextrq {value}, {place}, {self._number % 2}")
            else:
                self.code.append(f"mov {value}, {displaced(place, self._number % 2 * 8)}")
            self._held[source.number] = value
        return self._held[source.number]

    def _access(self, operand: MemoryOperand, template: str) -> None:
        """Add an instruction that has this column of the operand in place of its braces."""
        quadword = operand.part(8 * self._number, 8)
        if not fits_32_bits(quadword.displacement):
            self.code.append(f"mov {self._work}, {quadword.displacement}")
            quadword = MemoryOperand(register(self._work), size=8)
        self.code.append(template.format(quadword))

    def _assign(self, vector: int, value: str) -> None:
        if vector in self._held:
            self._free.append(self._held[vector])
        self._held[vector] = value
        self._changed.add(vector)

    def _take_register(self) -> str:
        """A free general register. Each one that is used must be saved, so a value that is not
        read again gives up its register before a new one is taken. If there is no new one, the
        value that is read last gives up its register."""
        can_reuse = bool(self._free) and self._free[-1] in self.used
        if self._held and not can_reuse:
            vector = max(self._held, key=self._next_read)
            if not self._free or self._next_read(vector) >= _NEVER:
                self._put_back(vector)
        self.used.add(self._free[-1])
        return self._free.pop()

    def _next_read(self, vector: int) -> int:
        """The position of the instruction that next reads a register's present value. It is _NEVER
        if only later code may, and more than that if the series overwrites the value first."""
        for position in range(self._position, len(self._operations)):
            _, target, sources = self._operations[position]
            if any(isinstance(each, Register) and each.number == vector for each in sources):
                return position
            if isinstance(target, Register) and target.number == vector:
                return _NEVER + 1
        return _NEVER

    def _put_back(self, vector: int) -> None:
        """Free a value's register, and store the value unless the series overwrites it unread."""
        value, place = self._held.pop(vector), self._places[vector]
        self._free.append(value)
        if vector in self._changed and self._next_read(vector) <= _NEVER:
            if is_register(place):
                self.code.append(f"pinsrq {place}, {value}, {self._number % 2}")
            else:
                self.code.append(f"mov {displaced(place, self._number % 2 * 8)}, {value}")
        self._changed.discard(vector)
