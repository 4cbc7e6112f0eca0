"""What the instruction at rip is about to do: its inputs, and whether a jump will be taken."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from harness.debugger.conditions import FlagTest, parse_conditional
from harness.debugger.execution import Execution
from harness.debugger.inspector import Inspector
from harness.debugger.values import Format, Value, lane_format
from harness.explain import formats
from harness.explain.lanes import Lanes, Usage, lanes_of, vector_operands
from harness.explain.library import library_name
from harness.machine.conventions import SYSTEM_V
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

SHOWN_ARGUMENTS = 4  # of a library routine whose parameters are not known

_FLAG_MEANINGS = {  # when it is clear, and when it is set
    "zf": ("the result was not zero", "the result was zero"),
    "sf": ("the result was not negative", "the result was negative"),
    "cf": ("there was no carry", "there was a carry"),
    "of": ("there was no signed overflow", "there was a signed overflow"),
}
_VERDICTS = {
    "j": {False: "not taken", True: "taken"},
    "set": {False: "gives 0", True: "gives 1"},
    "cmov": {False: "does not move", True: "moves"},
}
_CMP_SIZES = range(2, 13)  # the lengths in bytes that a `cmp` can have
_RCX_JUMPS = ("loop", "loope", "loopne", "jrcxz", "jecxz")


class Decision(NamedTuple):
    """The way that a conditional instruction will go, and why."""

    holds: bool
    verdict: str  # such as "taken"
    reason: str


class Preview(NamedTuple):
    """What an instruction is about to do."""

    inputs: list[Value]  # the data first, and then the registers that give its address
    decision: Decision | None = None
    target: int | None = None  # of a jump, a call or a return
    written: int | None = None  # the address in its memory operand, if it writes there
    system_call: str = ""  # as strace would show it


class Previewer:
    """Works out the preview of the instruction at rip."""

    def __init__(
        self, execution: Execution, inspector: Inspector, usages: dict[int, Usage]
    ) -> None:
        """`usages` says how the routine uses each vector register at rip."""
        self._execution, self._inspector, self._usages = execution, inspector, usages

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
            inputs = self._library_arguments(target or 0)
        return Preview(inputs, decision, target, self._written_address(instruction))

    def _written_address(self, instruction: Instruction) -> int | None:
        if instruction.memory is None or instruction.flow == CALL:
            return None
        operand = next((access.operand for access in instruction.accesses if access.writes), None)
        return self._execution.address_of(operand) if operand else None

    def _library_arguments(self, entry: int) -> list[Value]:
        """The first few argument registers; for printf or scanf, those that the format uses."""
        registers = [self._inspector.register(NAMES[index]) for index in SYSTEM_V.arguments]
        name = library_name(self._execution.image, entry)
        if name not in formats.FORMAT_POSITION:
            return registers[:SHOWN_ARGUMENTS]
        position = formats.FORMAT_POSITION[name]
        text = formats.read(self._execution.memory, registers[position].bits)
        kinds = [conversion.takes for conversion in formats.conversions(name, text)]
        reals = kinds.count(formats.REAL)
        integers = len(kinds) - reals - kinds.count(formats.LONG_DOUBLE)
        doubles = []
        for number in range(min(reals, SYSTEM_V.vector_arguments)):
            vector = Format("float", 8).apply(self._inspector.register(f"xmm{number}"))
            doubles.append(vector.part(0)._replace(name=vector.name))
        return registers[: position + 1 + integers] + doubles

    def _system_call(self, legacy: bool) -> Preview:
        from harness.observe import strace
        from harness.observe.strace_tables import LEGACY_ORDER, ORDER

        request = strace.request_in([self._execution.register(name) for name in NAMES], legacy)
        arguments = strace.arguments_of(self._execution.memory, request)
        names = [NAMES[index] for index in (LEGACY_ORDER if legacy else ORDER)[: len(arguments)]]
        inputs = [self._inspector.register(name) for name in ("rax", *names)]
        return Preview(inputs, system_call=f"{request.name}({', '.join(arguments)})")

    def _inputs(self, instruction: Instruction) -> list[Value]:
        """The values that the instruction reads: named registers, memory, other registers,
        flags.
        """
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
        """An operand's current value, in the instruction's lanes. None for one that is not
        shown.
        """
        if isinstance(operand, Immediate):
            return Value("", operand.value.to_bytes(operand.size, "little"), operand.size)
        if isinstance(operand, MemoryOperand):
            if not 0 < operand.size <= 32:
                return None
            value = self._inspector.memory_at(
                self._execution.address_of(operand), element=operand.size
            )
            is_vector = operand.size >= 16
        elif operand.kind in (GENERAL, X87, VECTOR) and operand.size <= 32:
            value, is_vector = self._inspector.register(operand.name), operand.kind == VECTOR
        else:
            return None
        if not is_vector:
            return value
        lanes = lanes_of(instruction, written=False)
        shown = lane_format(lanes or self._usual_lanes(operand, instruction)).apply(value)
        return shown.part(0)._replace(name=value.name) if lanes and lanes.is_scalar else shown

    def _usual_lanes(
        self, operand: Register | MemoryOperand, instruction: Instruction
    ) -> Lanes | None:
        """For an instruction that works on any lanes: those that the routine uses the register in.
        Memory is shown in its variable's elements, or else like the instruction's register."""
        if isinstance(operand, Register):
            registers = [operand]
        else:
            address = self._execution.address_of(operand)
            if declared := self._inspector.lanes_at(address):
                return declared
            registers = vector_operands(instruction)
        usages = (self._usages.get(register.number) for register in registers)
        return next((usage.lanes for usage in usages if usage), None)

    # Conditions

    def _decision(self, instruction: Instruction) -> Decision | None:
        """None if the instruction is not conditional."""
        if instruction.mnemonic in _RCX_JUMPS:
            return self._counter_decision(instruction.mnemonic)
        conditional = parse_conditional(instruction)
        if conditional is None:
            return None
        read_flag, test = self._execution.register, conditional.test
        holds = conditional.holds(read_flag)
        flags = " ".join(f"{name.upper()}={read_flag(name)}" for name in test.flags)
        reason = self._comparison(instruction, test)
        if not reason and len(test.flags) == 1 and test.flags[0] in _FLAG_MEANINGS:
            (flag,) = test.flags
            when_clear, when_set = _FLAG_MEANINGS[flag]
            reason = when_set if read_flag(flag) else when_clear
        verdict = _VERDICTS[conditional.operation][holds]
        return Decision(holds, verdict, f"{reason}: {flags}" if reason else flags)

    def _counter_decision(self, mnemonic: str) -> Decision:
        name = "ecx" if mnemonic == "jecxz" else "rcx"
        count, zero = signed(self._execution.register(name)), self._execution.register("zf")
        if mnemonic.startswith("j"):
            holds, reason = count == 0, f"{name} is {count}"
        else:
            holds, reason = count != 1, f"rcx becomes {count - 1}"
        if mnemonic in ("loope", "loopne"):
            wanted_zero = 1 if mnemonic == "loope" else 0
            holds = holds and zero == wanted_zero
            reason += f" and ZF={zero}"
        return Decision(holds, _VERDICTS["j"][holds], reason)

    def _comparison(self, instruction: Instruction, test: FlagTest) -> str:
        """Words such as "eax (1) < ecx (2), signed", if the flags come from a `cmp` just before."""
        if not test.when_true:
            return ""
        for compare in self._compares_before(instruction):
            with suppress(BadAddress):
                left, right = (self._value(each, compare) for each in compare.operands)
                if left and right and self._accounts_for_flags(left, right):
                    is_true = test.is_true(self._execution.register)
                    relation = test.when_true if is_true else test.when_false
                    text = f"{self._operand(left, test)} {relation} {self._operand(right, test)}"
                    return f"{text}, {test.signedness}" if test.signedness else text
        return ""

    def _compares_before(self, instruction: Instruction) -> Iterator[Instruction]:
        """Each way to read the bytes just before an instruction as a `cmp`, the longest first."""
        lines = self._execution.image.lines
        for size in reversed(_CMP_SIZES):
            address = instruction.address - size
            candidate = self._execution.instruction(address)
            if candidate and candidate.mnemonic == "cmp" and candidate.end == instruction.address:
                begins_a_line = lines.at(address) != lines.at(address - 1)
                if begins_a_line or not lines.spans:
                    yield candidate

    def _accounts_for_flags(self, left: Value, right: Value) -> bool:
        """Whether comparing these two would give the flags as they are."""
        flag, bits = self._execution.register, 8 * left.element
        less = signed(left.bits, bits) < signed(right.bits, bits)
        expected = left.bits == right.bits, left.bits < right.bits, less
        return expected == (flag("zf"), flag("cf"), flag("sf") != flag("of"))

    def _operand(self, value: Value, test: FlagTest) -> str:
        formatter = self._inspector.formatter
        text = formatter.address(value.bits) or formatter.text(
            value, Format(test.signedness or "auto")
        )
        return f"{value.name} ({text})" if value.name else text
