"""The conditions of jcc, setcc and cmovcc: how the flags decide each, and words for that."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from harness.machine.instruction import Instruction

#: Gives the value of a flag, by its name.
ReadFlag = Callable[[str], int]


class FlagTest(NamedTuple):
    """A condition code. Its opposite, such as `ne` for `e`, shares this."""

    flags: tuple[str, ...]  # that it reads
    function: Callable[..., object]  # of their values
    # After `cmp a, b`: the relation of a to b if the test is true, and if it is false.
    when_true: str = ""
    when_false: str = ""
    signedness: str = ""

    def is_true(self, read_flag: ReadFlag) -> bool:
        return bool(self.function(*map(read_flag, self.flags)))


_TESTS = {
    "e": FlagTest(("zf",), bool, "=", "≠"),
    "b": FlagTest(("cf",), bool, "<", "≥", "unsigned"),
    "be": FlagTest(("cf", "zf"), lambda cf, zf: cf or zf, "≤", ">", "unsigned"),
    "l": FlagTest(("sf", "of"), lambda sf, of: sf != of, "<", "≥", "signed"),
    "le": FlagTest(("zf", "sf", "of"), lambda zf, sf, of: zf or sf != of, "≤", ">", "signed"),
    "s": FlagTest(("sf",), bool),
    "o": FlagTest(("of",), bool),
    "p": FlagTest(("pf",), bool),
}
_OPPOSITE_OF = {
    "ne": "e",
    "ae": "b",
    "a": "be",
    "ge": "l",
    "g": "le",
    "ns": "s",
    "no": "o",
    "np": "p",
}
_CONDITIONAL = re.compile(rf"(j|set|cmov)({'|'.join([*_TESTS, *_OPPOSITE_OF])})")


class Conditional(NamedTuple):
    """A conditional instruction, taken apart."""

    operation: str  # "j", "set" or "cmov"
    test: FlagTest
    is_negated: bool

    def holds(self, read_flag: ReadFlag) -> bool:
        return self.test.is_true(read_flag) != self.is_negated


def parse_conditional(instruction: Instruction) -> Conditional | None:
    """None if the instruction is not a jcc, setcc or cmovcc."""
    match = _CONDITIONAL.fullmatch(instruction.mnemonic)
    if match is None:
        return None
    operation, code = match.groups()
    return Conditional(operation, _TESTS[_OPPOSITE_OF.get(code, code)], code in _OPPOSITE_OF)


def condition_holds(instruction: Instruction, read_flag: ReadFlag) -> bool:
    """Whether the instruction takes effect with these flags. An unconditional one always does."""
    conditional = parse_conditional(instruction)
    return conditional is None or conditional.holds(read_flag)
