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

from harness.debugger.values import X87_BYTES, Value, computed
from harness.errors import UsageError
from harness.machine.registers import MASK

Expression = Callable[[], Value]

MAX_LENGTH = 400
SIZES = {"byte": 1, "word": 2, "dword": 4, "qword": 8, "tword": X87_BYTES, "oword": 16, "yword": 32}
REAL_SIZES = {"float": 4, "double": 8}

_TOKEN = re.compile(
    r"""\s*(\d+\.\d*(?:e[-+]?\d+)?|\d\w*|[$%]?[A-Za-z_.?@][\w.?$@#]*"""
    r"""|'(?:\\.|[^'])+'|"(?:\\.|[^"])*"|<<|>>|[<>=!]=|&&|\|\||\S)"""
)
_SUFFIX_BASES = {"h": 16, "b": 2, "o": 8, "q": 8}


def _divide(left: Any, right: Any) -> Any:
    """Integers round toward zero, as with `idiv`."""
    if isinstance(left, float) or isinstance(right, float):
        return left / right
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


#: From the loosest to the tightest. Unlike in C, `rax & 1 == 0` means what it seems to.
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
_BINARY = {sign: (level, do) for level, signs in enumerate(_LEVELS) for sign, do in signs.items()}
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
    """An unknown name is an error now. With `as_address`, a label gives its address."""
    if len(text) > MAX_LENGTH:
        raise UsageError(f"an expression may have {MAX_LENGTH} characters at most")
    try:
        expression = _Parser(text, names, as_address).whole()
    except RecursionError:
        raise UsageError("that expression has too many brackets") from None
    return lambda: expression()._replace(name=text.strip())


class _Parser:
    def __init__(self, text: str, names: Names, as_address: bool) -> None:
        self._tokens: list[str] = _TOKEN.findall(text)[::-1]
        self._names, self._as_address = names, as_address

    def whole(self) -> Expression:
        expression = self._binary(0)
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

    def _binary(self, level: int) -> Expression:
        left = self._unary()
        while self._next in _BINARY and _BINARY[self._next][0] >= level:
            sign = self._take()
            left = partial(_combine, sign, left, self._binary(_BINARY[sign][0] + 1))
        return left

    def _unary(self) -> Expression:
        if self._next in _UNARY:
            sign, operand = self._take(), self._unary()
            return lambda: _calculate(sign, _UNARY[sign], _single(operand()))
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
        outer, self._as_address = self._as_address, as_address
        inside = self._binary(0)
        self._as_address = outer
        self._expect(closing)
        return inside

    def _primary(self) -> Expression:
        token = self._take()
        if token == "(":
            return self._enclosed(")", self._as_address)
        if token == "[":
            return self._memory(0, real=False)
        word = token.lower()
        if self._next == "[" and (word in SIZES or word in REAL_SIZES):
            self._take()
            return self._memory((SIZES | REAL_SIZES)[word], word in (*REAL_SIZES, "tword"))
        if self._next == "(" and self._names.is_struc(token):
            self._take()
            address = self._enclosed(")", as_address=True)
            return lambda: self._names.struc_at(token, int(_single(address())) & MASK)
        if token[0].isdigit() or token[0] in "'\"":
            constant = _number(token) if token[0].isdigit() else _characters(token)
            return lambda: constant
        if len(token) == 1 and not token.isidentifier():
            raise UsageError(f"{token!r} was not expected there")
        return self._names.lookup(token.lstrip("$%"), self._as_address)

    def _memory(self, element: int, real: bool) -> Expression:
        """After a `[`. `dword [rdi], 4` is four of them. With no size, memory says what it is."""
        if self._next.lower() == "rel":
            self._take()
        address = self._enclosed("]", as_address=True)
        count: Expression = partial(computed, "", 1)
        if self._next == ",":
            self._take()
            count = self._binary(0)

        def read() -> Value:
            at, times = int(_single(address())) & MASK, int(_single(count()))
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
        raise UsageError(f"{token} is not text that can be read") from None
    return Value(token, data, 1)


def _single(value: Value) -> int | float:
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
    if sign in ("&&", "||"):
        decided = bool(_single(first)) == (sign == "||")
        return computed("", bool(_single(first if decided else right())))
    second = right()
    if sign in ("==", "!="):
        return computed("", _equal(first, second) == (sign == "=="))
    return _calculate(sign, _BINARY[sign][1], _single(first), _single(second))


def _equal(first: Value, second: Value) -> bool:
    """`eax == -1` and `eax == 0xffffffff` are both true of the same bits."""
    left, right = _single(first), _single(second)
    if isinstance(left, float) or isinstance(right, float):
        return left == right
    bits = 8 * min(len(first.data), len(second.data))
    both_fit = all(-(1 << bits - 1) <= number < 1 << bits for number in (left, right))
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
    value, number = array(), _single(index())
    if value.address is None and value.length == 1:
        raise UsageError(f"{value.name} is not an array; for memory, write dword [{value.name}]")
    if not isinstance(number, int) or not -value.length <= number < value.length:
        raise UsageError(f"{value.name} has elements 0 to {value.length - 1}, and no {number}")
    return value.part(number % value.length)
