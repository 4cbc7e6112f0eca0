"""What the instruction at rip is about to do: its inputs, and whether a jump will be taken."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from harness.debugger.execution import Execution
from harness.debugger.inspector import Inspector
from harness.debugger.values import Format, Value
from harness.machine.instruction import CALL, JUMP, RETURN, Instruction
from harness.machine.memory import BadAddress
from harness.machine.operands import (
    GENERAL,
    VECTOR,
    X87,
    Immediate,
    MemoryOperand,
    Operand,
    Register,
)
from harness.machine.registers import FLAGS, NAMES, signed

Flag = Callable[[str], int]


class _Test(NamedTuple):
    holds: Callable[[Flag], object]
    flags: tuple[str, ...]
    when_true: str  # how the operands of a `cmp` then stand to each other
    when_false: str
    kind: str = ""


_TESTS = {
    "e": _Test(lambda f: f("zf"), ("zf",), "=", "≠"),
    "b": _Test(lambda f: f("cf"), ("cf",), "<", "≥", "unsigned"),
    "be": _Test(lambda f: f("cf") or f("zf"), ("cf", "zf"), "≤", ">", "unsigned"),
    "l": _Test(lambda f: f("sf") != f("of"), ("sf", "of"), "<", "≥", "signed"),
    "le": _Test(lambda f: f("zf") or f("sf") != f("of"), ("zf", "sf", "of"), "≤", ">", "signed"),
    "s": _Test(lambda f: f("sf"), ("sf",), "", ""),
    "o": _Test(lambda f: f("of"), ("of",), "", ""),
    "p": _Test(lambda f: f("pf"), ("pf",), "", ""),
}
_OPPOSITES = {
    "ne": "e",
    "ae": "b",
    "a": "be",
    "ge": "l",
    "g": "le",
    "ns": "s",
    "no": "o",
    "np": "p",
}
_CONDITIONAL = re.compile(rf"(j|set|cmov)({'|'.join([*_TESTS, *_OPPOSITES])})")
_FLAG_MEANINGS = {  # when it is clear, and when it is set
    "zf": ("the result was not zero", "the result was zero"),
    "sf": ("the result was not negative", "the result was negative"),
    "cf": ("there was no carry", "there was a carry"),
    "of": ("there was no signed overflow", "there was a signed overflow"),
}
_VERDICTS = {"j": ("not taken", "taken"), "set": ("gives 0", "gives 1")}
_VERDICTS |= {"cmov": ("does not move", "moves")}
_COUNTERS = ("loop", "loope", "loopne", "jrcxz", "jecxz")
_LANE_BYTES = {"b": 1, "w": 2, "d": 4, "q": 8}


class Decision(NamedTuple):
    holds: bool
    verdict: str  # such as "taken"
    reason: str


class Preview(NamedTuple):
    inputs: list[Value]  # the data first, and then the registers that give its address
    decision: Decision | None = None
    target: int | None = None  # of a jump, a call or a return
    written: int | None = None  # the address in its memory operand, if it writes there
    system_call: str = ""


def condition_holds(instruction: Instruction, flag: Flag) -> bool | None:
    """None if it is not a jcc, setcc or cmovcc."""
    match = _CONDITIONAL.fullmatch(instruction.mnemonic)
    if match is None:
        return None
    return bool(_TESTS[_OPPOSITES.get(match[2], match[2])].holds(flag)) != (match[2] in _OPPOSITES)


def lanes(instruction: Instruction, written: bool) -> Format | None:
    """The lanes of a vector that it reads or writes. None for a move, which does not tell."""
    name = instruction.mnemonic.removeprefix("v")
    if name.startswith("cvt"):
        kind = name.removeprefix("cvt").removeprefix("t").split("2")[written]
        name = "pd" if kind == "dq" else f"cvt{kind}"
    elif re.match(r"mov[aun]|movdq|p?(xor|and|or)|lddqu|(perm2|extract|insert)[if]", name):
        return None
    if name.startswith("p") and not name.startswith(("permp", "permilp")):
        sizes = re.sub(r"^pmov[sz]x|^pack[su]s", "", name)
        letter = sizes[-1] if written or len(sizes) != 2 else sizes[0]
        return Format("auto", 4 if name == "pmaddwd" and written else _LANE_BYTES.get(letter, 1))
    if name.endswith(("ps", "ss", "pd", "sd")):
        return Format("float", 4 if name[-1] == "s" else 8)
    return Format("auto", _LANE_BYTES[name[-1]]) if name in ("movd", "movq") else None


def is_scalar(instruction: Instruction) -> bool:
    """Whether it uses only the lowest lane."""
    name = instruction.mnemonic.removeprefix("v")
    return bool(re.search(r"s[sd]($|2)", name)) and not name.startswith(("p", "broadcast"))


class Previewer:
    def __init__(self, execution: Execution, inspector: Inspector) -> None:
        self._execution, self._inspector = execution, inspector

    def preview(self) -> Preview:
        instruction = self._execution.instruction()
        if instruction is None:
            return Preview([])
        if instruction.text in ("syscall", "int 0x80"):
            return self._system_call(legacy=instruction.mnemonic == "int")
        inputs, decision = self._inputs(instruction), self._decision(instruction)
        target = instruction.target
        if target is None and instruction.flow in (CALL, JUMP, RETURN) and inputs:
            target = inputs[0].bits
        if instruction.flow == CALL and self._execution.image.is_library(target or 0):
            inputs = [self._inspector.register(name) for name in ("rdi", "rsi", "rdx", "rcx")]
        operands = (access.operand for access in instruction.accesses if access.writes)
        operand = next(operands, None) if instruction.memory and instruction.flow != CALL else None
        written = self._execution.address_of(operand) if operand else None
        return Preview(inputs, decision, target, written)

    def _system_call(self, legacy: bool) -> Preview:
        from harness.observe import strace
        from harness.observe.strace_tables import LEGACY_ORDER, ORDER

        request = strace.request_in([self._execution.register(name) for name in NAMES], legacy)
        arguments = strace.arguments_of(self._execution.memory, request)
        names = [NAMES[index] for index in (LEGACY_ORDER if legacy else ORDER)[: len(arguments)]]
        inputs = [self._inspector.register(name) for name in ("rax", *names)]
        return Preview(inputs, system_call=f"{request.name}({', '.join(arguments)})")

    def _inputs(self, instruction: Instruction) -> list[Value]:
        read = instruction.registers_read
        named = [each for each in instruction.operands if isinstance(each, Register)]
        implicit = sorted(each for each in read if each not in named and each.name != "rsp")
        memory = [access.operand for access in instruction.accesses if access.reads]
        operands: list[Operand] = [*(each for each in named if each in read), *memory, *implicit]
        inputs = []
        for operand in dict.fromkeys(operands):
            with suppress(BadAddress):  # The instruction is about to crash.
                if value := self._value(operand, instruction):
                    inputs.append(value)
        flags = (name for name, bit in FLAGS.items() if instruction.flags_read & bit)
        return inputs + [self._inspector.register(name) for name in flags]

    def _value(self, operand: Operand, instruction: Instruction) -> Value | None:
        if isinstance(operand, Immediate):
            return Value("", operand.value.to_bytes(operand.size, "little"), operand.size)
        if isinstance(operand, MemoryOperand):
            if not 0 < operand.size <= 32:
                return None
            value = self._inspector.memory_at(self._execution.address_of(operand), 1, operand.size)
            is_vector = operand.size >= 16
        elif operand.kind in (GENERAL, X87, VECTOR) and operand.size <= 32:
            value, is_vector = self._inspector.register(operand.name), operand.kind == VECTOR
        else:
            return None
        if is_vector:
            value = (lanes(instruction, written=False) or Format("auto", 4)).apply(value)
        if is_vector and is_scalar(instruction):
            value = value.part(0)._replace(name=value.name)
        return value

    # Conditions

    def _decision(self, instruction: Instruction) -> Decision | None:
        register = self._execution.register
        if instruction.mnemonic in _COUNTERS:
            return self._counter_decision(instruction.mnemonic)
        match = _CONDITIONAL.fullmatch(instruction.mnemonic)
        if match is None:
            return None
        test = _TESTS[_OPPOSITES.get(match[2], match[2])]
        holds = bool(condition_holds(instruction, register))
        flags = " ".join(f"{name.upper()}={register(name)}" for name in test.flags)
        reason = self._comparison(instruction, test)
        if not reason and len(test.flags) == 1 and test.flags[0] in _FLAG_MEANINGS:
            reason = _FLAG_MEANINGS[test.flags[0]][register(test.flags[0])]
        return Decision(
            holds, _VERDICTS[match[1]][holds], f"{reason}: {flags}" if reason else flags
        )

    def _counter_decision(self, mnemonic: str) -> Decision:
        name = "ecx" if mnemonic == "jecxz" else "rcx"
        count, zero = signed(self._execution.register(name)), self._execution.register("zf")
        if mnemonic.startswith("j"):
            holds, reason = count == 0, f"{name} is {count}"
        else:
            holds, reason = count != 1, f"rcx becomes {count - 1}"
        if mnemonic in ("loope", "loopne"):
            holds, reason = holds and zero == (mnemonic == "loope"), f"{reason} and ZF={zero}"
        return Decision(holds, _VERDICTS["j"][holds], reason)

    def _comparison(self, instruction: Instruction, test: _Test) -> str:
        """The operands of the `cmp` just before, if they account for the flags."""
        candidates = (
            self._execution.instruction(instruction.address - size) for size in range(2, 13)
        )
        found = [each for each in candidates if each and each.end == instruction.address]
        lines = self._execution.image.lines
        for compare in reversed(found):
            begins = lines.at(compare.address) != lines.at(compare.address - 1) or not lines.spans
            if compare.mnemonic == "cmp" and test.when_true and begins:
                with suppress(BadAddress):
                    left, right = (self._value(each, compare) for each in compare.operands)
                    if left and right and self._accounts_for_flags(left, right):
                        holds = test.holds(self._execution.register)
                        sign = test.when_true if holds else test.when_false
                        first, second = (self._operand(each, test) for each in (left, right))
                        return f"{first} {sign} {second}" + (f", {test.kind}" if test.kind else "")
        return ""

    def _accounts_for_flags(self, left: Value, right: Value) -> bool:
        flag, bits = self._execution.register, 8 * left.element
        less = signed(left.bits, bits) < signed(right.bits, bits)
        expected = left.bits == right.bits, left.bits < right.bits, less
        return expected == (flag("zf"), flag("cf"), flag("sf") != flag("of"))

    def _operand(self, value: Value, test: _Test) -> str:
        formatter = self._inspector.formatter
        text = formatter.address(value.bits) or formatter.text(value, Format(test.kind or "auto"))
        return f"{value.name} ({text})" if value.name else text
