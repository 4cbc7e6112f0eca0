"""SSE, AVX, FMA and F16C arithmetic in Python: slow, and exact whatever MXCSR says."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from harness.binary.elf import WRITE
from harness.machine.faults import SIMD, GuestFault
from harness.machine.instruction import Instruction
from harness.machine.isa.floating.arithmetic import (
    DOUBLE,
    FINITE,
    GREATER,
    HALF,
    INFINITE,
    LESS,
    ONE,
    OPERATIONS,
    RFLAGS_OF_ORDER,
    SINGLE,
    ZERO,
    Arithmetic,
    Format,
    Value,
    from_integer,
)
from harness.machine.isa.floating.immediates import NEVER_INEXACT, ROUND_BY_MXCSR, predicate
from harness.machine.isa.floating.mnemonics import Method, find_method
from harness.machine.isa.floating.words import (
    BEFORE_RESULT,
    DENORMALS_ARE_ZERO,
    EXCEPTIONS,
    FLUSH_TO_ZERO,
    INEXACT,
    MASKS_AT,
    ROUNDING_AT,
    TOP_AT,
    TOWARD_ZERO,
)
from harness.machine.operands import GENERAL, MMX, Immediate, MemoryOperand, Operand, Register
from harness.machine.registers import ARITHMETIC_FLAGS, RFLAGS, signed

if TYPE_CHECKING:
    from harness.machine.isa.interfaces import Processor

_FORMATS = {"ps": SINGLE, "ss": SINGLE, "pd": DOUBLE, "sd": DOUBLE, "ph": HALF}


def split(bits: int, width: int, count: int) -> list[int]:
    """The first lanes of a vector, each of `width` bits."""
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

    def __init__(self, machine: Processor, instruction: Instruction) -> None:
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
        """Set the new flags in MXCSR, and fault if one is unmasked. If that one arose from an
        operand, a real CPU computes no result, so the flags of results are dropped."""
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

    # The instructions. Each takes the parts of its mnemonic, as `_METHODS` names them.

    def basic(self, name: str, suffix: str) -> None:
        self.finish(
            suffix, [OPERATIONS[name](self.arithmetic, *pair) for pair in self.pairs(suffix)]
        )

    def alternating(self, suffix: str) -> None:
        operations = (self.arithmetic.subtract, self.arithmetic.add)
        pairs = enumerate(self.pairs(suffix))
        self.finish(suffix, [operations[lane % 2](*pair) for lane, pair in pairs])

    def horizontal(self, name: str, suffix: str) -> None:
        first, second = self.values(self.first, suffix), self.values(self.second, suffix)
        per_half, results = 16 // _FORMATS[suffix].size, []
        for start in range(0, len(first), per_half):
            row = first[start : start + per_half] + second[start : start + per_half]
            for a, b in zip(row[0::2], row[1::2], strict=True):
                results.append(OPERATIONS[name](self.arithmetic, a, b))
        self.finish(suffix, results)

    def dot_product(self, suffix: str) -> None:
        """Products and sums are each rounded, and each stage may raise an exception."""
        format, arithmetic = _FORMATS[suffix], self.arithmetic
        per_half, pairs = 16 // format.size, self.pairs(suffix)
        # In each half, the immediate has a bit for each lane that is multiplied, and below those a
        # bit for each lane that gets the sum.
        multiplied, filled = divmod(self.immediate, 16)
        lane_bits = [1 << lane % per_half for lane in range(len(pairs))]
        products = [
            arithmetic.multiply(*pair) if multiplied & bit else ZERO
            for bit, pair in zip(lane_bits, pairs, strict=True)
        ]
        sums = self.rounded(format, products)
        while len(sums) > len(pairs) // per_half:
            terms = [arithmetic.read(format, bits) for bits in sums]
            sums = self.rounded(format, list(map(arithmetic.add, terms[0::2], terms[1::2])))
        lanes = [sums[n // per_half] if filled & bit else 0 for n, bit in enumerate(lane_bits)]
        self.store(lanes, format.bits)

    def fused(self, is_negated: bool, name: str, order: str, suffix: str) -> None:
        """`order` has the numbers of the two factors and the addend. The name "addsub" means that
        odd lanes add and even lanes subtract."""
        operands = [self.values(self.operands[int(digit) - 1], suffix) for digit in order]
        results = []
        for lane, (a, b, c) in enumerate(zip(*operands, strict=True)):
            subtracts = name.startswith("sub") if lane % 2 else name.endswith("sub")
            if is_negated:
                a = a.negated()
            if subtracts:
                c = c.negated()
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
        all_ones = (1 << width) - 1
        self.store([all_ones if order in true_for else 0 for order in orders], width, self.first)

    def compare_to_flags(self, is_quiet: bool, suffix: str) -> None:
        order = self.arithmetic.compare(*self.pairs(suffix)[0], quiet=is_quiet)
        self.raise_flags()
        registers = self.machine.registers
        registers[RFLAGS] = registers[RFLAGS] & ~ARITHMETIC_FLAGS | RFLAGS_OF_ORDER[order]

    def convert(self, is_truncating: bool, source: str, target: str) -> None:
        """`source` and `target` are the kinds in the mnemonic, such as "ps" and "dq"."""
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
            self.state.status &= ~(7 << TOP_AT)  # As for any MMX instruction, the top is 0
            self.state.tags = 0  # and all registers are full.

        if target not in _FORMATS:
            rounding = TOWARD_ZERO if is_truncating else arithmetic.rounding
            self._store_integers(values, target_width, rounding)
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

    def _store_integers(self, values: list[Value], width: int, rounding: int) -> None:
        """A value that does not fit gives the lowest integer, which has only its sign bit set."""
        sign_bit = 1 << width - 1
        numbers = [self.arithmetic.to_integer(v, -sign_bit, sign_bit - 1, rounding) for v in values]
        self.raise_flags()
        self.store([sign_bit if n is None else n % (1 << width) for n in numbers], width)


def _width(kind: str, operand: Operand) -> int:
    """The bits in a lane of one side of a conversion."""
    if kind in _FORMATS:
        return _FORMATS[kind].bits
    return 8 * operand.size if kind == "si" else 32


_SUFFIX = r"(?P<suffix>[ps][sd])"  # packed or scalar, and single or double
_METHODS: dict[str, Method] = {
    rf"v?(?P<name>add|sub|mul|div){_SUFFIX}": _Step.basic,
    rf"v?addsub{_SUFFIX}": _Step.alternating,
    rf"v?h(?P<name>add|sub){_SUFFIX}": _Step.horizontal,
    rf"v?dp{_SUFFIX}": _Step.dot_product,
    rf"v?sqrt{_SUFFIX}": _Step.square_root,
    rf"v?round{_SUFFIX}": _Step.round,
    rf"v?(?P<name>min|max){_SUFFIX}": _Step.extreme,
    rf"v?cmp{_SUFFIX}": _Step.compare,
    rf"v?(?P<is_quiet>u?)comi{_SUFFIX}": _Step.compare_to_flags,
    r"v?cvt(?P<is_truncating>t?)(?P<source>\w\w)2(?P<target>\w\w)": _Step.convert,
    rf"vf(?P<is_negated>n?)m(?P<name>[a-z]+)(?P<order>132|213|231){_SUFFIX}": _Step.fused,
}


@cache
def _method(mnemonic: str) -> Method | None:
    return find_method(_METHODS, mnemonic)


def may_raise_exception(instruction: Instruction) -> bool:
    """Whether MXCSR governs an instruction. `cmpsd` is also the name of a string instruction."""
    return _method(instruction.mnemonic) is not None and not instruction.is_string


def carry_out(machine: Processor, instruction: Instruction) -> None:
    method = _method(instruction.mnemonic)
    assert method
    method(_Step(machine, instruction))
