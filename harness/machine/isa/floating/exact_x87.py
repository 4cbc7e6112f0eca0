"""The x87's arithmetic and stack instructions in Python: slow, and exact in every state."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from harness.binary.elf import WRITE
from harness.machine.faults import X87, GuestFault
from harness.machine.instruction import Instruction
from harness.machine.isa.floating import functions
from harness.machine.isa.floating.arithmetic import (
    DEFAULT_NAN,
    DOUBLE,
    EXTENDED,
    FINITE,
    INFINITE,
    NAN,
    ONE,
    OPERATIONS,
    RFLAGS_OF_ORDER,
    SINGLE,
    UNORDERED,
    ZERO,
    Arithmetic,
    Value,
    X87Arithmetic,
    from_integer,
)
from harness.machine.isa.floating.mnemonics import Method, find_method
from harness.machine.isa.floating.record import opcode_of
from harness.machine.isa.floating.words import (
    BEFORE_RESULT,
    C0,
    C1,
    C2,
    C3,
    INEXACT,
    INVALID,
    OVERFLOW,
    STACK_FAULT,
    TOP_AT,
    TOWARD_ZERO,
    UNDERFLOW,
    X87_FLAGS,
    quotient_codes,
)
from harness.machine.operands import Register
from harness.machine.registers import ARITHMETIC_FLAGS, FLAGS, RFLAGS, signed

if TYPE_CHECKING:
    from harness.machine.isa.interfaces import Processor

# "Indefinite" is the manuals' word for the result of an invalid operation.
_INDEFINITE = EXTENDED.pack(True, EXTENDED.top_exponent, DEFAULT_NAN.significand)
_DECIMAL_INDEFINITE, _LARGEST_DECIMAL = 0xFFFF_C000 << 48, 10**18 - 1
_FORMATS = {4: SINGLE, 8: DOUBLE, 10: EXTENDED}
_CONDITION_OF_ORDER = (C0, C3, 0, C3 | C2 | C0)  # for LESS, EQUAL, GREATER and UNORDERED
#: By the condition of `fcmov`: the flags, of which any one makes it true.
_FLAGS_OF_MOVE = {"b": "cf", "e": "zf", "be": "cf zf", "u": "pf"}


class _Aborted(Exception):
    """An unmasked exception keeps the instruction from delivering its result."""


class _Step:
    """One instruction, while it is carried out. Registers are named by their place on the stack."""

    def __init__(self, machine: Processor, instruction: Instruction) -> None:
        self.machine, self.state = machine, machine.floating
        self.arithmetic = X87Arithmetic(self.state.control)
        status = self.state.status_without_c1
        self.old_flags, self.top = status & X87_FLAGS, status >> TOP_AT & 7
        self.condition = status & (C0 | C2 | C3)
        self.places = [each.number for each in instruction.operands if isinstance(each, Register)]
        self.size = instruction.memory.size if instruction.memory else 0
        self.address = machine.address_of(instruction.memory) if instruction.memory else 0

    # The stack

    def is_empty(self, place: int) -> bool:
        return self.state.is_empty((self.top + place) % 8)

    def bits(self, place: int) -> int:
        return self.state.register((self.top + place) % 8)

    def value(self, place: int) -> Value:
        return EXTENDED.unpack(self.bits(place))

    def top_value(self) -> Value:
        """The value of st0, or a NaN and a stack fault if it is empty."""
        return DEFAULT_NAN if self.underflows(0) else self.value(0)

    def underflows(self, *places: int) -> bool:
        """Whether one of these registers is empty. If so, this raises the stack-fault flag."""
        empty = any(map(self.is_empty, places))
        if empty:
            self.arithmetic.flags |= INVALID | STACK_FAULT
        return empty

    def overflows(self) -> bool:
        """Whether the stack is too full for a push. If so, this raises the stack-fault flag."""
        full = not self.is_empty(7)
        if full:
            self.arithmetic.flags |= INVALID | STACK_FAULT
            self.condition |= C1
        return full

    def abort_on(self, exceptions: int) -> None:
        if self.arithmetic.flags & self.arithmetic.unmasked & exceptions:
            raise _Aborted

    def rounded(self, value: Value, precision: int = 0) -> int:
        self.abort_on(BEFORE_RESULT)
        bits = self.arithmetic.write(EXTENDED, value, precision)
        self.note_rounding()
        return bits

    def note_rounding(self) -> None:
        if self.arithmetic.rounded_up:
            self.condition |= C1

    def put(self, place: int, bits: int) -> None:
        """Fill a register, unless an unmasked exception has arisen from an operand."""
        self.abort_on(BEFORE_RESULT)
        self.put_regardless(place, bits)

    def put_regardless(self, place: int, bits: int) -> None:
        number = (self.top + place) % 8
        self.state.write_register(number, bits)
        self.state.set_empty(number, empty=False)

    def push(self, bits: int) -> None:
        self.put(7, bits)
        self.top = (self.top - 1) % 8

    def pop(self, count: int) -> None:
        self.abort_on(BEFORE_RESULT)
        for _ in range(count):
            self.state.set_empty(self.top, empty=True)
            self.top = (self.top + 1) % 8

    # Memory

    def read(self) -> int:
        return int.from_bytes(self.machine.memory.read(self.address, self.size), "little")

    def read_number(self, is_integer: bool) -> Value:
        if is_integer:
            return from_integer(signed(self.read(), 8 * self.size))
        return _FORMATS[self.size].unpack(self.read())

    def write(self, bits: int, pops: int) -> None:
        self.machine.memory.require(self.address, self.size, WRITE)
        if self.arithmetic.flags & self.arithmetic.unmasked & (OVERFLOW | UNDERFLOW):
            self.arithmetic.flags &= ~INEXACT
            raise _Aborted
        self.abort_on(BEFORE_RESULT)
        self.machine.memory.write(self.address, bits.to_bytes(self.size, "little"))
        self.note_rounding()
        self.pop(pops)

    # The instructions. Each takes the parts of its mnemonic, as `_METHODS` names them.

    def load(self, is_integer: bool) -> None:
        if self.size == 10:
            bits = self.read()
            self.push(_INDEFINITE if self.overflows() else bits)
        elif self.size:
            value = self.read_number(is_integer)
            value = DEFAULT_NAN if self.overflows() else self.arithmetic.convert(value)
            self.abort_on(INVALID)  # A denormal is loaded even if it traps.
            self.put_regardless(7, Arithmetic(0).write(EXTENDED, value))
            self.top = (self.top - 1) % 8
        else:
            faults = self.underflows(self.places[0]) or self.overflows()
            self.push(_INDEFINITE if faults else self.bits(self.places[0]))

    def load_decimal(self) -> None:
        bits = self.read()
        number = sum((bits >> 4 * digit & 15) * 10**digit for digit in range(18))
        value = Value(FINITE, bool(bits >> 79), number)
        self.push(_INDEFINITE if self.overflows() else self.rounded(value))

    def load_constant(self, name: str) -> None:
        bits = Arithmetic(self.arithmetic.rounding).write(EXTENDED, functions.CONSTANTS[name])
        self.push(_INDEFINITE if self.overflows() else bits)

    def store(self, pops: int) -> None:
        bits = _INDEFINITE if self.underflows(0) else self.bits(0)
        if not self.size:
            self.put(self.places[0], bits)
            self.pop(pops)
        elif self.size == 10:
            self.write(bits, pops)
        else:
            value = self.arithmetic.convert(EXTENDED.unpack(bits)._replace(denormal=False))
            self.write(self.arithmetic.write(_FORMATS[self.size], value), pops)

    def store_unchecked(self) -> None:
        """An undocumented `fstp`, which only pops if st0 is empty."""
        if not self.is_empty(0):
            self.put(self.places[0], self.bits(0))
        self.pop(1)

    def store_integer(self, is_truncating: bool, pops: int) -> None:
        value = self.top_value()
        limit = 1 << 8 * self.size - 1
        rounding = TOWARD_ZERO if is_truncating else self.arithmetic.rounding
        number = self.arithmetic.to_integer(value, -limit, limit - 1, rounding)
        self.write(limit if number is None else number % (2 * limit), pops)

    def store_decimal(self) -> None:
        value, arithmetic = self.top_value(), self.arithmetic
        number = arithmetic.to_integer(
            value, -_LARGEST_DECIMAL, _LARGEST_DECIMAL, arithmetic.rounding
        )
        if number is None:
            self.write(_DECIMAL_INDEFINITE, pops=1)
        else:
            digits = int(str(abs(number)), 16)  # four bits for each decimal digit
            self.write(value.negative << 79 | digits, pops=1)

    def exchange(self) -> None:
        places = (0, self.places[-1])
        first, second = (_INDEFINITE if self.underflows(at) else self.bits(at) for at in places)
        self.put(places[0], second)
        self.put(places[1], first)

    def move_if(self, is_negated: bool, condition: str) -> None:
        rflags = self.machine.registers[RFLAGS]
        holds = any(rflags & FLAGS[name] for name in _FLAGS_OF_MOVE[condition].split())
        if self.underflows(*self.places):
            self.put(0, _INDEFINITE)
        elif holds != is_negated:
            self.put(0, self.bits(self.places[1]))

    def free(self, pops: int) -> None:
        self.state.set_empty((self.top + self.places[0]) % 8, empty=True)
        self.pop(pops)

    def rotate(self, direction: str) -> None:
        self.top = (self.top + (1 if direction == "inc" else -1)) % 8

    def nothing(self) -> None:
        pass

    def change_sign(self, name: str) -> None:
        bits, sign = self.bits(0), 1 << 79
        changed = bits ^ sign if name == "chs" else bits & ~sign
        self.put(0, _INDEFINITE if self.underflows(0) else changed)

    def basic(self, is_integer: bool, name: str, pops: int) -> None:
        target = 0 if self.size else self.places[0]
        source = self.read_number(is_integer) if self.size else self.value(self.places[1])
        result = DEFAULT_NAN
        if not self.underflows(target, *self.places):
            result = OPERATIONS[name](self.arithmetic, self.value(target), source)
        self.put(target, self.rounded(result, self.arithmetic.precision))
        self.pop(pops)

    def square_root(self) -> None:
        root = DEFAULT_NAN if self.underflows(0) else self.arithmetic.square_root(self.value(0))
        self.put(0, self.rounded(root, self.arithmetic.precision))

    def round_to_whole(self) -> None:
        value, arithmetic = self.top_value(), self.arithmetic
        arithmetic.note_denormals(value)
        self.abort_on(BEFORE_RESULT)
        whole = arithmetic.round_to_whole(value, arithmetic.rounding)
        self.note_rounding()
        self.put(0, self.rounded(whole))

    def compare(self, is_integer: bool, is_quiet: bool, is_to_rflags: bool, pops: int) -> None:
        if self.size:
            place, other = 0, self.read_number(is_integer)
        else:
            place = self.places[-1] if self.places else 1  # `fcompp` names no register.
            other = self.value(place)
        order = UNORDERED
        if not self.underflows(0, place):
            order = self.arithmetic.compare(self.value(0), other, quiet=is_quiet)
        if is_to_rflags:
            registers = self.machine.registers
            registers[RFLAGS] = registers[RFLAGS] & ~ARITHMETIC_FLAGS | RFLAGS_OF_ORDER[order]
        else:
            self.condition = _CONDITION_OF_ORDER[order]
        self.pop(pops)

    def test(self) -> None:
        order = self.arithmetic.compare(self.top_value(), ZERO, quiet=False)
        self.condition = _CONDITION_OF_ORDER[order]

    def examine(self) -> None:
        value = self.value(0)
        if self.is_empty(0):
            kind = C3 | C0
        elif value.denormal:
            kind = C3 | C2
        elif value.is_zero:
            kind = C3
        else:
            kind = {FINITE: C2, INFINITE: C2 | C0, NAN: C0}.get(value.kind, 0)
        self.condition = kind | C1 if value.negative else kind

    def scale(self) -> None:
        result = DEFAULT_NAN
        if not self.underflows(0, 1):
            result = functions.scale(self.arithmetic, self.value(0), self.value(1))
        self.put(0, self.rounded(result))

    def extract(self) -> None:
        parts = (DEFAULT_NAN, DEFAULT_NAN)
        if not (self.underflows(0) or self.overflows()):
            parts = functions.extract(self.arithmetic, self.value(0))
        self.put(0, self.rounded(parts[0]))
        self.push(self.rounded(parts[1]))

    def remainder(self, is_to_nearest: bool) -> None:
        self.condition &= ~C2
        if self.underflows(0, 1):
            self.put(0, _INDEFINITE)
            return
        rest, quotient = functions.remainder(
            self.arithmetic, self.value(0), self.value(1), is_to_nearest
        )
        self.put(0, self.rounded(rest))
        if quotient is None:
            self.condition = C2
        elif rest.kind != NAN:
            self.condition = quotient_codes(quotient)

    def trigonometric(self, name: str) -> None:
        pushes = name in ("sincos", "ptan")
        self.condition &= ~C2
        angle = self.value(0)
        if self.underflows(0) or (pushes and self.overflows()):
            angle = DEFAULT_NAN
        elif angle.kind == FINITE and angle.scale >= 63:
            self.condition |= C2  # out of range
            return
        first = {"sincos": "sin", "ptan": "tan"}.get(name, name)
        result = functions.trigonometric(self.arithmetic, first, angle)
        self.put(0, self.rounded(result))
        if name == "sincos":
            if result.kind == FINITE:
                self.condition &= ~C1  # It tells of the cosine's rounding alone.
            self.push(self.rounded(functions.trigonometric(self.arithmetic, "cos", angle)))
        elif name == "ptan":
            self.push(self.rounded(result if result.kind == NAN else ONE))

    def power_minus_one(self) -> None:
        self.put(0, self.rounded(functions.power_minus_one(self.arithmetic, self.top_value())))

    def of_two(self, name: str) -> None:
        result = DEFAULT_NAN
        if not self.underflows(0, 1):
            result = functions.OF_TWO[name](self.arithmetic, self.value(1), self.value(0))
        self.put(1, self.rounded(result))
        self.pop(1)


_METHODS: dict[str, Method] = {
    r"f(?P<is_integer>i?)ld": _Step.load,
    r"fbld": _Step.load_decimal,
    r"fld(?P<name>1|z|pi|l2e|l2t|lg2|ln2)": _Step.load_constant,
    r"fst(?P<pops>p?)": _Step.store,
    r"fstpnce": _Step.store_unchecked,
    r"fist(?P<is_truncating>t?)(?P<pops>p?)": _Step.store_integer,
    r"fbstp": _Step.store_decimal,
    r"fxch": _Step.exchange,
    r"fcmov(?P<is_negated>n?)(?P<condition>b|e|be|u)": _Step.move_if,
    r"ffree(?P<pops>p?)": _Step.free,
    r"f(?P<direction>inc|dec)stp": _Step.rotate,
    r"fnop": _Step.nothing,
    r"f(?P<name>chs|abs)": _Step.change_sign,
    r"f(?P<is_integer>i?)(?P<name>add|mul|subr?|divr?)(?P<pops>p?)": _Step.basic,
    r"fsqrt": _Step.square_root,
    r"frndint": _Step.round_to_whole,
    r"f(?P<is_integer>i?)(?P<is_quiet>u?)com(?P<is_to_rflags>i?)(?P<pops>p*)": _Step.compare,
    r"ftst": _Step.test,
    r"fxam": _Step.examine,
    r"fscale": _Step.scale,
    r"fxtract": _Step.extract,
    r"fprem(?P<is_to_nearest>1?)": _Step.remainder,
    r"f(?P<name>sin|cos|sincos|ptan)": _Step.trigonometric,
    r"f2xm1": _Step.power_minus_one,
    r"(?P<name>fyl2x|fyl2xp1|fpatan)": _Step.of_two,
}


@cache
def _method(mnemonic: str) -> Method:
    method = find_method(_METHODS, mnemonic)
    assert method
    return method


def carry_out(machine: Processor, instruction: Instruction) -> None:
    """Carry out one x87 instruction. If that meets an unmasked exception, the fault comes only
    with the next instruction that waits."""
    state = machine.floating
    if state.x87_pending:
        raise GuestFault(X87)
    if not any(map(state.is_empty, range(8))):  # MMX may have left unusual values.
        state.tags = 0  # All stay full, but each is looked at again.
    step = _Step(machine, instruction)
    try:
        _method(instruction.mnemonic)(step)
    except _Aborted:
        if step.arithmetic.flags & step.arithmetic.unmasked & BEFORE_RESULT:
            step.arithmetic.flags &= BEFORE_RESULT | STACK_FAULT
    state.status = step.condition | step.top << TOP_AT | step.old_flags | step.arithmetic.flags
    operand_address = step.address if step.size else state.last_instruction[2]
    state.last_instruction = opcode_of(instruction.code), instruction.address, operand_address
