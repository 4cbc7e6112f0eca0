"""Expressions, for conditions, watches and edits: `ecx == 3 && scores[1] < dword [rdi + 4]`.

A variable's name gives its value, as `program[name]` does. Between the brackets of a memory
operand it gives its address, as in NASM. The operators are C's.
"""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from harness.debugger.values import Value, computed
from harness.errors import UsageError
from harness.explain.numbers import X87_BYTES
from harness.machine.registers import MASK

#: A parsed expression. Call it to get its value at the current moment.
Expression = Callable[[], Value]

MAX_LENGTH = 400
SIZES = {"byte": 1, "word": 2, "dword": 4, "qword": 8, "tword": X87_BYTES, "oword": 16, "yword": 32}
REAL_SIZES = {"float": 4, "double": 8}

_TOKEN = re.compile(
    r"""\s*(
        \d+\.\d*(?:e[-+]?\d+)?                    # a floating-point number
      | \d\w*                                     # an integer, in any base
      | [$%]?[A-Za-z_.?@][\w.?$@#]*               # a name, perhaps with GDB's $ or AT&T's %
      | '(?:\\.|[^'])+' | "(?:\\.|[^"])*"         # characters or text
      | << | >> | [<>=!]= | && | \|\| | \S        # an operator, or any other character
    )""",
    re.VERBOSE,
)
_SUFFIX_BASES = {"h": 16, "b": 2, "o": 8, "q": 8}  # as in NASM's 1fh


def _divide(left: Any, right: Any) -> Any:
    """Integers round toward zero, as with `idiv`."""
    if isinstance(left, float) or isinstance(right, float):
        return left / right
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


#: The binary operators, from the lowest precedence to the highest. Unlike in C, the bitwise ones
#: come above the comparisons, so `rax & 1 == 0` means what it seems to.
_LEVELS: list[dict[str, Callable[[Any, Any], Any]]] = [
    {"||": operator.or_},
    {"&&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"<<": lambda value, count: value << min(count, 64), ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": lambda left, right: left - right * _divide(left, right)},
]
_PRECEDENCE = {sign: level for level, operators in enumerate(_LEVELS) for sign in operators}
_BINARY = {sign: function for operators in _LEVELS for sign, function in operators.items()}
_UNARY: dict[str, Callable[[Any], Any]] = {
    "-": operator.neg,
    "~": operator.invert,
    "!": operator.not_,
}


class Names(Protocol):
    """What the names in an expression stand for."""

    def lookup(self, name: str, as_address: bool) -> Expression: ...

    def memory_at(self, address: int, count: int, element: int, real: bool) -> Value: ...

    def is_struc(self, name: str) -> bool: ...

    def struc_at(self, name: str, address: int) -> Value: ...


def parse(text: str, names: Names, as_address: bool = False) -> Expression:
    """Parse an expression. An unknown name is an error now, and not when it is evaluated.

    With `as_address`, a variable's name gives its address, and not its value.
    """
    if len(text) > MAX_LENGTH:
        raise UsageError(f"an expression may have {MAX_LENGTH} characters at most")
    try:
        expression = _Parser(text, names, as_address).whole()
    except RecursionError:
        raise UsageError("that expression has too many brackets") from None
    return lambda: expression()._replace(name=text.strip())


class _Parser:
    """A recursive-descent parser. Each method returns a function that evaluates what it parsed."""

    def __init__(self, text: str, names: Names, as_address: bool) -> None:
        self._tokens: list[str] = _TOKEN.findall(text)[::-1]  # the next one last
        self._names, self._as_address = names, as_address

    def whole(self) -> Expression:
        expression = self._binary()
        if self._next == "=":
            raise UsageError("to compare two values, write == and not =")
        if self._next:
            raise UsageError(f"{self._next!r} was not expected there")
        return expression

    @property
    def _next(self) -> str:
        return self._tokens[-1] if self._tokens else ""

    def _take(self) -> str:
        if not self._tokens:
            raise UsageError("the expression is not complete")
        return self._tokens.pop()

    def _expect(self, token: str) -> None:
        if self._next != token:
            raise UsageError(f"a {token} is missing")
        self._take()

    def _binary(self, lowest: int = 0) -> Expression:
        """Operands joined by operators whose precedence is at least `lowest`."""
        left = self._unary()
        while self._next in _BINARY and _PRECEDENCE[self._next] >= lowest:
            sign = self._take()
            right = self._binary(_PRECEDENCE[sign] + 1)
            left = partial(_combine, sign, left, right)
        return left

    def _unary(self) -> Expression:
        if self._next in _UNARY:
            sign, operand = self._take(), self._unary()
            return lambda: _calculate(sign, _UNARY[sign], _scalar(operand()))
        if self._next == "&":
            self._take()
            return partial(_address_of, self._unary())
        expression = self._primary()
        while self._next == "[" or self._next.startswith("."):
            if (token := self._take()) == "[":
                expression = partial(_element, expression, self._enclosed("]", as_address=False))
            else:
                expression = partial(member, expression, token[1:])
        return expression

    def _enclosed(self, closing: str, as_address: bool) -> Expression:
        """The expression after an opening bracket, and the closing one."""
        outer, self._as_address = self._as_address, as_address
        inside = self._binary()
        self._as_address = outer
        self._expect(closing)
        return inside

    def _primary(self) -> Expression:
        """A bracketed expression, a memory operand, a struc at an address, a constant or a name."""
        token = self._take()
        if token == "(":
            return self._enclosed(")", self._as_address)
        if token == "[":
            return self._memory(element=0, real=False)
        word = token.lower()
        if self._next == "[" and (word in SIZES or word in REAL_SIZES):
            self._take()
            is_real = word in REAL_SIZES or word == "tword"
            return self._memory(element=(SIZES | REAL_SIZES)[word], real=is_real)
        if self._next == "(" and self._names.is_struc(token):
            self._take()
            address = self._enclosed(")", as_address=True)
            return lambda: self._names.struc_at(token, int(_scalar(address())) & MASK)
        if token[0].isdigit() or token[0] in "'\"":
            constant = _number(token) if token[0].isdigit() else _characters(token)
            return lambda: constant
        if len(token) == 1 and not token.isidentifier():
            raise UsageError(f"{token!r} was not expected there")
        return self._names.lookup(token.lstrip("$%"), self._as_address)

    def _memory(self, element: int, real: bool) -> Expression:
        """A memory operand, after its `[`. `dword [rdi], 4` means four dwords.

        An `element` of 0 means that no size was given, so the variable at that address decides.
        """
        if self._next.lower() == "rel":
            self._take()
        address = self._enclosed("]", as_address=True)
        count: Expression = partial(computed, "", 1)
        if self._next == ",":
            self._take()
            count = self._binary()

        def read() -> Value:
            at, times = int(_scalar(address())) & MASK, int(_scalar(count()))
            return self._names.memory_at(at, times, element, real)

        return read


def _number(token: str) -> Value:
    text = token.lower()
    try:
        if "." in text:
            return computed(token, float(text))
        if text[-1] in _SUFFIX_BASES and not text.startswith("0x"):
            number = int(text[:-1], _SUFFIX_BASES[text[-1]])
        else:
            number = int(text, 10 if text.isdecimal() else 0)
    except ValueError:
        raise UsageError(f"{token} is not a number") from None
    if number > MASK:
        raise UsageError(f"{token} does not fit in 64 bits")
    return computed(token, number)


def _characters(token: str) -> Value:
    try:
        data = ast.literal_eval(token).encode()
    except (SyntaxError, ValueError):
        raise UsageError(f"{token} is not a valid string") from None
    return Value(token, data, element=1)


def _scalar(value: Value) -> int | float:
    """The value as one number. An array is an error."""
    if value.length == 1:
        return value.number
    if value.address is None and value.register is None and value.length <= 8:
        return value.bits  # 'ab', as in NASM
    raise UsageError(f"{value.name} has {value.length} elements: pick one, as in {value.name}[0]")


def _calculate(sign: str, operation: Callable[..., Any], *numbers: int | float) -> Value:
    try:
        return computed("", operation(*numbers))
    except ZeroDivisionError:
        raise UsageError("that divides by zero") from None
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"{sign} cannot take {' and '.join(map(str, numbers))}") from None


def _combine(sign: str, left: Expression, right: Expression) -> Value:
    first = left()
    # As in C, the right side of these two is evaluated only if the left does not decide.
    if sign == "&&":
        return computed("", bool(_scalar(first) and _scalar(right())))
    if sign == "||":
        return computed("", bool(_scalar(first) or _scalar(right())))
    second = right()
    if sign == "==":
        return computed("", _equal(first, second))
    if sign == "!=":
        return computed("", not _equal(first, second))
    return _calculate(sign, _BINARY[sign], _scalar(first), _scalar(second))


def _equal(first: Value, second: Value) -> bool:
    """Compare at the width of the narrower side, so that `eax == -1` means `eax == 0xffffffff`."""
    left, right = _scalar(first), _scalar(second)
    if isinstance(left, float) or isinstance(right, float):
        return left == right
    bits = 8 * min(len(first.data), len(second.data))
    both_fit = all(-(1 << (bits - 1)) <= number < (1 << bits) for number in (left, right))
    return (left - right) % (1 << bits) == 0 if both_fit else left == right


def _address_of(operand: Expression) -> Value:
    value = operand()
    if value.address is None:
        raise UsageError(f"{value.name or 'that'} is not in memory, so it has no address")
    return computed("", value.address)


def member(struc: Expression, name: str) -> Value:
    value = struc()
    members = value.members()
    if name not in members:
        raise UsageError(f"{value.name} has no field {name}")
    return members[name]


def _element(array: Expression, index: Expression) -> Value:
    value, number = array(), _scalar(index())
    if value.address is None and value.length == 1:
        raise UsageError(f"{value.name} is not an array; for memory, write dword [{value.name}]")
    if not isinstance(number, int) or not -value.length <= number < value.length:
        raise UsageError(f"{value.name} has elements 0 to {value.length - 1}, and no {number}")
    return value.part(number % value.length)
