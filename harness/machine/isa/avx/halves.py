"""Where the two halves of each ymm register are, while a block runs.

The low half is the xmm register. The upper half lives in private memory, but an access to memory
is slow in Unicorn, so a block keeps its busiest upper halves in xmm registers that it does not use.

A *place* is the NASM text for a half: a register such as `xmm3`, or memory in brackets.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from harness.machine import private
from harness.machine.isa import floating, uppers
from harness.machine.isa.history import is_loop
from harness.machine.operands import VECTOR, MemoryOperand, Operand, Register
from harness.machine.rewrite.sites import Loan

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.rewrite.code import Code

LOW, UPPER = 0, 1

_XMM = tuple(f"xmm{number}" for number in range(15, -1, -1))
#: For these, Unicorn loads all 16 bytes of an operand at once. That stalls the host's CPU just
#: after a `movdqu`, which Unicorn stores as two quadwords. A copy by `pshufd` is stored at once.
_LOADS_16_BYTES = re.compile(
    r"vp(add|sub|and|x?or|min|max|avg|mul[lh]|cmp..[bwd]$|s(ll|rl|ra)[wd]$)|v(andn?|x?or)p"
)
_EACH_IN_PLACE = 0b11_10_01_00  # the immediate with which `pshufd` only copies
_USUAL_TEMPORARIES, _MOST_TEMPORARIES = 2, 5
_DISPLACED = private.scratch(16 * _MOST_TEMPORARIES)
#: Keeping a half in a register costs four accesses, which this many uses of it repay.
_USES_WORTH_KEEPING = 4

#: For each block that is being written: its temporaries, by number, that displace a register
#: which the block does use.
_displacing: WeakKeyDictionary[Code, dict[int, Loan]] = WeakKeyDictionary()


def is_register(place: str) -> bool:
    return place.startswith("xmm")


def displaced(place: str, offset: int) -> str:
    """The place in memory that is so many bytes further on."""
    return f"{place.removesuffix(']')} + {offset}]"


class Halves:
    """Writes the code for one VEX instruction in terms of its operands' halves."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.instruction = code.instruction
        self.mnemonic = code.instruction.mnemonic[1:]
        self.emit = code.emit
        if code not in _displacing:
            _displacing[code] = {}
            _keep_busiest_halves(code)
        self._displacing = _displacing[code]

    def place(self, operand: Operand, half: int = LOW) -> str:
        """Where half of an operand is. An operand of 16 bytes or less has only a low half."""
        if isinstance(operand, MemoryOperand):
            return str(operand.part(16 * half, min(16, operand.size)))
        if not (isinstance(operand, Register) and operand.kind == VECTOR):
            return str(operand)
        if half == LOW:
            return operand.whole
        return uppers.place(self.code, operand.number)

    def places(self, operand: Operand) -> list[str]:
        return [self.place(operand, half) for half in halves_of(operand)]

    def loaded(self, operand: Operand, first_temporary: int = 0) -> list[str]:
        """Places for an operand's halves that can be read without a fault. A memory operand is
        loaded now, into the temporaries from `first_temporary` on."""
        if not isinstance(operand, MemoryOperand):
            return self.places(operand)
        copies = [self.temporary(first_temporary + half) for half in halves_of(operand)]
        for copy, place in zip(copies, self.places(operand), strict=True):
            self.move(copy, place)
        return copies

    def operate(
        self, mnemonic: str, target: str, source: str, immediate: int | None = None
    ) -> None:
        """Write one SSE instruction, repaired if Unicorn has it wrong."""
        floating.emit(self.code, mnemonic, target, source, immediate)

    def move(self, target: str, source: str, reader: Instruction | None = None) -> None:
        """Copy a half. From memory to memory it goes through the first temporary. `reader` is the
        instruction that will read the copy, if that is not the present one."""
        if target == source:
            return
        if is_register(target) and _LOADS_16_BYTES.match((reader or self.instruction).mnemonic):
            self.emit(f"pshufd {target}, {source}, {_EACH_IN_PLACE}")
        elif is_register(target) or is_register(source):
            self.emit(f"movdqu {target}, {source}")
        else:
            copy = self.temporary()
            self.emit(f"movdqu {copy}, {source}\nmovdqu {target}, {copy}")

    def assign(self, target: Register, *sources: str) -> None:
        """Give a register its result. With one half, the upper half becomes zero."""
        for half, source in enumerate(sources):
            self.move(self.place(target, half), source)
        if len(sources) == 1:
            self.zero_upper(target.number)

    def zero_upper(self, number: int) -> None:
        uppers.zero(self.code, number)

    # Temporaries

    def temporary(self, number: int = 0) -> str:
        """An xmm register to work in. If the block uses all sixteen, one of them is *displaced*:
        its value waits in memory. Do not first ask for a temporary in code that may be skipped."""
        if number in self._displacing:
            return self._displacing[number].register
        if spare := self.code.keep(("temporary", number)):
            return spare
        loan = Loan(self._register_needed_last(), _DISPLACED + 16 * number)
        self.code.take(loan)
        self._displacing[number] = loan
        return loan.register

    def temporaries(self, count: int) -> list[str]:
        return [self.temporary(number) for number in range(count)]

    def _register_needed_last(self) -> str:
        """The xmm register that the block can do without for longest."""
        lent = {loan.register for loan in self.code.loans} | _named_vectors(self.instruction)
        free = [name for name in _XMM if name not in lent]
        for later in self.code.instructions[self.code.position + 1 :]:
            still_free = [name for name in free if name not in later.uses]
            if not still_free:
                break
            free = still_free
        return free[0]

    def give_back_displaced(self) -> None:
        while self._displacing:
            _, loan = self._displacing.popitem()
            self.code.give_back(loan)

    def finish(self) -> None:
        """Give back each displaced register, unless the next VEX instruction can inherit it."""
        if not self._displacing:
            return
        needed: set[str] = set(_XMM)
        between: set[str] = set()
        for later in self.code.instructions[self.code.position + 1 :]:
            if later.raw.is_save_restore_instruction:
                break
            between |= later.uses
            is_split_in_halves = later.mnemonic.startswith("v") and not floating.replacement(later)
            if is_split_in_halves:
                needed = between
                break
        for number, loan in list(self._displacing.items()):
            if loan.register in needed:
                self.code.give_back(self._displacing.pop(number))


def halves_of(operand: Operand) -> range:
    return range(2 if operand.size == 32 else 1)


def _named_vectors(instruction: Instruction) -> set[str]:
    return {name for name in instruction.uses if name.startswith("xmm")}


def _ymm_operands(instructions: tuple[Instruction, ...]) -> Iterator[int]:
    for instruction in instructions:
        if instruction.mnemonic.startswith("v"):
            for operand in instruction.operands:
                if isinstance(operand, Register) and operand.size == 32:
                    yield operand.number


def _keep_busiest_halves(code: Code) -> None:
    """Load the most used upper halves into the xmm registers that the block leaves free."""
    block = code.instructions
    uses = Counter(_ymm_operands(block))
    if not uses:
        return
    spare = len(set(_XMM).difference(*(instruction.uses for instruction in block)))
    for number, count in uses.most_common(max(0, spare - _USUAL_TEMPORARIES)):
        if is_loop(code) or count >= _USES_WORTH_KEEPING:
            code.keep(uppers.home(number))
