"""SSE, AVX, FMA and F16C arithmetic in Python: slow, and exact whatever MXCSR says."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from harness.binary.elf import WRITE
from harness.machine.faults import SIMD, GuestFault
from harness.machine.instruction import Instruction
from harness.machine.isa.floating.arithmetic import (
    BEFORE_RESULT,
    DOUBLE,
    EXCEPTIONS,
    FINITE,
    GREATER,
    HALF,
    INEXACT,
    INFINITE,
    LESS,
    ONE,
    RFLAGS_OF_ORDER,
    SINGLE,
    TOWARD_ZERO,
    ZERO,
    Arithmetic,
    Format,
    Value,
    from_integer,
)
from harness.machine.isa.floating.immediates import NEVER_INEXACT, ROUND_BY_MXCSR, predicate
from harness.machine.isa.floating.state import (
    DENORMALS_ARE_ZERO,
    FLUSH_TO_ZERO,
    MASKS_AT,
    ROUNDING_AT,
    TOP_AT,
)
from harness.machine.operands import GENERAL, MMX, Immediate, MemoryOperand, Operand, Register
from harness.machine.registers import ARITHMETIC_FLAGS, RFLAGS, signed

if TYPE_CHECKING:
    from harness.machine.cpu import Machine

_FORMATS = {"ps": SINGLE, "ss": SINGLE, "pd": DOUBLE, "sd": DOUBLE, "ph": HALF}
_BASIC = {
    "add": Arithmetic.add,
    "sub": Arithmetic.subtract,
    "mul": Arithmetic.multiply,
    "div": Arithmetic.divide,
}


def split(bits: int, width: int, count: int) -> list[int]:
    return [bits >> width * lane & (1 << width) - 1 for lane in range(count)]


def join(lanes: list[int], width: int) -> int:
    return sum(bits << width * lane for lane, bits in enumerate(lanes))


def reciprocal(bits: int, of_root: bool, rounding: int) -> int:
    """One lane of `rcpps` or `rsqrtps`. They raise no exception and know no denormals."""
    arithmetic = Arithmetic(rounding)
    arithmetic.denormals_are_zero = arithmetic.flush_to_zero = True
    value = arithmetic.read(SINGLE, bits)
    if of_root:
        value = SINGLE.unpack(arithmetic.write(SINGLE, arithmetic.square_root(value)))
    elif value.kind == FINITE and value.scale >= 126:
        value = Value(INFINITE, value.negative)
    return arithmetic.write(SINGLE, arithmetic.divide(ONE, value))


class _Step:
    """One instruction, while it is carried out."""

    def __init__(self, machine: Machine, instruction: Instruction) -> None:
        self.machine, self.state = machine, machine.floating
        self.is_vex = instruction.mnemonic[0] == "v"
        self.mxcsr = mxcsr = self.state.mxcsr_before_attempt
        self.arithmetic = Arithmetic(mxcsr >> ROUNDING_AT & 3, ~mxcsr >> MASKS_AT & EXCEPTIONS)
        self.arithmetic.flush_to_zero = bool(mxcsr & FLUSH_TO_ZERO)
        self.arithmetic.denormals_are_zero = bool(mxcsr & DENORMALS_ARE_ZERO)
        last = instruction.operands[-1]
        self.immediate = last.value if isinstance(last, Immediate) else 0
        self.operands = [each for each in instruction.operands if not isinstance(each, Immediate)]
        self.destination = self.operands[0]
        #: The two operands that are combined. A scalar result takes its other lanes from `first`.
        self.first, self.second = self.operands[-2:]

    def bits(self, operand: Operand) -> int:
        if isinstance(operand, MemoryOperand):
            data = self.machine.memory.read(self.machine.address_of(operand), operand.size)
            return int.from_bytes(data, "little")
        assert isinstance(operand, Register)
        if operand.kind == GENERAL:
            return self.machine.registers[operand.number]
        return (self.state.mm if operand.kind == MMX else self.state.ymm)(operand.number)

    def values(self, operand: Operand, suffix: str, count: int = 0) -> list[Value]:
        """An operand's lanes; by default, as many as the instruction works on."""
        format = _FORMATS[suffix]
        count = count or (1 if suffix[0] == "s" else self.destination.size // format.size)
        lanes = split(self.bits(operand), format.bits, count)
        return [self.arithmetic.read(format, bits) for bits in lanes]

    def pairs(self, suffix: str) -> list[tuple[Value, Value]]:
        first, second = self.values(self.first, suffix), self.values(self.second, suffix)
        return list(zip(first, second, strict=True))

    def rounded(self, format: Format, values: list[Value]) -> list[int]:
        lanes = [self.arithmetic.write(format, value) for value in values]
        self.raise_flags()
        return lanes

    def raise_flags(self) -> None:
        """An unmasked exception leaves the destination as it was. If it arose from an operand,
        no result was computed, so there are no flags of results."""
        flags, unmasked = self.arithmetic.flags, self.arithmetic.unmasked
        if flags & unmasked & BEFORE_RESULT:
            flags &= BEFORE_RESULT
        self.state.mxcsr = self.mxcsr = self.mxcsr | flags
        self.arithmetic.flags = 0
        if flags & unmasked:
            raise GuestFault(SIMD)

    def store(self, lanes: list[int], width: int, others: Operand | None = None) -> None:
        """Write the destination. The rest of its low 128 bits is that of `others`, or zero."""
        bits, used, target = join(lanes, width), width * len(lanes), self.destination
        if others and used < 128:
            bits |= self.bits(others) % (1 << 128) >> used << used
        if isinstance(target, MemoryOperand):
            data = bits.to_bytes(target.size, "little")
            self.machine.memory.write(self.machine.address_of(target), data)
            return
        assert isinstance(target, Register)
        if target.kind == GENERAL:
            self.machine.registers[target.number] = bits
        elif target.kind == MMX:
            self.state.set_mm(target.number, bits)
        else:
            (self.state.set_ymm if self.is_vex else self.state.set_xmm)(target.number, bits)

    def finish(self, suffix: str, values: list[Value], others: Operand | None = None) -> None:
        format = _FORMATS[suffix]
        self.store(self.rounded(format, values), format.bits, others or self.first)

    # The instructions. Each takes the parts of its mnemonic.

    def basic(self, name: str, suffix: str) -> None:
        self.finish(suffix, [_BASIC[name](self.arithmetic, *pair) for pair in self.pairs(suffix)])

    def alternating(self, suffix: str) -> None:
        operations = (self.arithmetic.subtract, self.arithmetic.add)
        pairs = enumerate(self.pairs(suffix))
        self.finish(suffix, [operations[lane % 2](*pair) for lane, pair in pairs])

    def horizontal(self, name: str, suffix: str) -> None:
        first, second = self.values(self.first, suffix), self.values(self.second, suffix)
        half, results = 16 // _FORMATS[suffix].size, []
        for start in range(0, len(first), half):
            row = first[start : start + half] + second[start : start + half]
            for a, b in zip(row[0::2], row[1::2], strict=True):
                results.append(_BASIC[name](self.arithmetic, a, b))
        self.finish(suffix, results)

    def dot_product(self, suffix: str) -> None:
        """Products and sums are each rounded, and each stage may raise an exception."""
        format, arithmetic, mask = _FORMATS[suffix], self.arithmetic, self.immediate
        half, pairs = 16 // format.size, self.pairs(suffix)
        products = [
            arithmetic.multiply(*pair) if mask >> 4 + lane % half & 1 else ZERO
            for lane, pair in enumerate(pairs)
        ]
        lanes = self.rounded(format, products)
        while len(lanes) > len(pairs) // half:
            terms = [arithmetic.read(format, bits) for bits in lanes]
            lanes = self.rounded(format, list(map(arithmetic.add, terms[0::2], terms[1::2])))
        spread = [lanes[lane // half] * (mask >> lane % half & 1) for lane in range(len(pairs))]
        self.store(spread, format.bits)

    def fused(self, negated: str, name: str, order: str, suffix: str) -> None:
        operands = [self.values(self.operands[int(digit) - 1], suffix) for digit in order]
        results = []
        for lane, (a, b, c) in enumerate(zip(*operands, strict=True)):
            subtracts = (name[:3] if lane % 2 else name[-3:]) == "sub"
            a, c = a.negated() if negated else a, c.negated() if subtracts else c
            results.append(self.arithmetic.multiply_add(a, b, c))
        self.finish(suffix, results, self.destination)

    def square_root(self, suffix: str) -> None:
        values = self.values(self.second, suffix)
        self.finish(suffix, [self.arithmetic.square_root(value) for value in values])

    def _rounding(self) -> int:
        by_mxcsr = self.immediate & ROUND_BY_MXCSR
        return self.arithmetic.rounding if by_mxcsr else self.immediate & 3

    def round(self, suffix: str) -> None:
        values = self.values(self.second, suffix)
        results = [self.arithmetic.round_to_whole(value, self._rounding()) for value in values]
        if self.immediate & NEVER_INEXACT:
            self.arithmetic.flags &= ~INEXACT
        self.finish(suffix, results)

    def extreme(self, name: str, suffix: str) -> None:
        """`min` and `max` give their second operand unless the first one wins outright."""
        format, winning = _FORMATS[suffix], LESS if name == "min" else GREATER
        results = [
            a if self.arithmetic.compare(a, b, quiet=False) == winning else b
            for a, b in self.pairs(suffix)
        ]
        self.raise_flags()
        unflushed = Arithmetic(self.arithmetic.rounding)
        self.store([unflushed.write(format, value) for value in results], format.bits, self.first)

    def compare(self, suffix: str) -> None:
        true_for, quiet = predicate(self.immediate % (32 if self.is_vex else 8))
        orders = [self.arithmetic.compare(a, b, quiet) for a, b in self.pairs(suffix)]
        self.raise_flags()
        width = _FORMATS[suffix].bits
        self.store([(1 << width) - 1 if o in true_for else 0 for o in orders], width, self.first)

    def compare_to_flags(self, quiet: str, suffix: str) -> None:
        order = self.arithmetic.compare(*self.pairs(suffix)[0], quiet=bool(quiet))
        self.raise_flags()
        registers = self.machine.registers
        registers[RFLAGS] = registers[RFLAGS] & ~ARITHMETIC_FLAGS | RFLAGS_OF_ORDER[order]

    def convert(self, truncates: str, source: str, target: str) -> None:
        arithmetic = self.arithmetic
        source_width, target_width = _width(source, self.second), _width(target, self.destination)
        fitting = (8 * self.second.size // source_width, 8 * self.destination.size // target_width)
        count = 1 if source[0] == "s" else min(fitting)
        if source == "ph":
            arithmetic.denormals_are_zero = False
        if source in _FORMATS:
            values = self.values(self.second, source, count)
        else:
            lanes = split(self.bits(self.second), source_width, count)
            values = [from_integer(signed(bits, source_width)) for bits in lanes]
        if any(isinstance(each, Register) and each.kind == MMX for each in self.operands):
            self.state.status &= ~(7 << TOP_AT)
            self.state.tags = 0

        if target not in _FORMATS:
            rounding, limit = (
                TOWARD_ZERO if truncates else arithmetic.rounding,
                1 << target_width - 1,
            )
            numbers = [arithmetic.to_integer(v, -limit, limit - 1, rounding) for v in values]
            self.raise_flags()
            self.store([limit if n is None else n % (2 * limit) for n in numbers], target_width)
            return
        if isinstance(self.destination, MemoryOperand):
            address = self.machine.address_of(self.destination)
            self.machine.memory.require(address, self.destination.size, WRITE)
        if target == "ph":
            arithmetic.rounding, arithmetic.flush_to_zero = self._rounding(), False
        if source == "ph":
            values = [value._replace(denormal=False) for value in values]
        lanes = self.rounded(_FORMATS[target], [arithmetic.convert(value) for value in values])
        self.store(lanes, target_width, self.first if source in ("ss", "sd", "si", "pi") else None)


def _width(kind: str, operand: Operand) -> int:
    """The bits in a lane of one side of a conversion."""
    if kind in _FORMATS:
        return _FORMATS[kind].bits
    return 8 * operand.size if kind == "si" else 32


_METHODS: dict[str, Callable[..., None]] = {
    r"v?(add|sub|mul|div)([ps][sd])": _Step.basic,
    r"v?addsub(p[sd])": _Step.alternating,
    r"v?h(add|sub)(p[sd])": _Step.horizontal,
    r"v?dp(p[sd])": _Step.dot_product,
    r"v?sqrt([ps][sd])": _Step.square_root,
    r"v?round([ps][sd])": _Step.round,
    r"v?(min|max)([ps][sd])": _Step.extreme,
    r"v?cmp([ps][sd])": _Step.compare,
    r"v?(u?)comi(s[sd])": _Step.compare_to_flags,
    r"v?cvt(t?)(\w\w)2(\w\w)": _Step.convert,
    r"vf(n?)m(add|sub|addsub|subadd)(132|213|231)([ps][sd])": _Step.fused,
}


@cache
def _method(mnemonic: str) -> tuple[Callable[..., None], tuple[str, ...]] | None:
    for pattern, method in _METHODS.items():
        if match := re.fullmatch(pattern, mnemonic):
            return method, match.groups()
    return None


def may_raise_exception(instruction: Instruction) -> bool:
    """Whether it is one of the instructions that MXCSR governs."""
    return _method(instruction.mnemonic) is not None and not instruction.is_string


def carry_out(machine: Machine, instruction: Instruction) -> None:
    found = _method(instruction.mnemonic)
    assert found
    method, parts = found
    method(_Step(machine, instruction), *parts)
