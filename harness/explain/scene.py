"""A process at the moment of its crash, and what can be learned of the way there."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import takewhile

from harness.binary.elf import EXECUTE
from harness.errors import Error
from harness.explain.backtrace import Call, backtrace, is_return_stub
from harness.explain.lookback import Lookback
from harness.machine.faults import PAGE_FAULT
from harness.machine.instruction import decode
from harness.machine.registers import NAMES, RIP, RSP, signed
from harness.observe.routines import Routines
from harness.observe.steps import Step
from harness.running.history import Past

#: Words for an address that lies near a buffer of a checked call, or None for any other.
Describe = Callable[[int], str | None]
#: An explanation: its words, with the kind of error if that is not `Crash`. None if there is none.
Cause = tuple[type[Error], str] | str | None


class Scene:
    def __init__(self, past: Past, describe: Describe | None = None) -> None:
        self._describe = describe
        self.lookback = lookback = Lookback(past)
        self.image, self.machine = past.image, lookback.process.machine
        self.memory, self.fault = self.machine.memory, past.fault
        self.routines = Routines(self.image, self.memory)
        self.registers: list[int] = self.machine.registers.tolist()
        self.rip = self.registers[RIP]
        self.steps = self._of_last_call(lookback.steps)
        if self.steps and all(self.image.is_library(step.address) for step in self.steps):
            self.steps[:0] = self._of_last_call(lookback.users_steps())
        #: Whether Python called a routine, rather than the program starting.
        self.called = any(
            is_return_stub(self.memory, region.start) for region in self.memory.regions
        )
        known = len(self.steps)
        #: Where it went from code into data that lies among the code.
        self.data = self._into_data()
        #: Whether it went straight on past its last instruction.
        self.ran_off = self.data is None and self._ran_off()
        #: Whether it is no longer running the program's code.
        self.lost = self.fault.fetching or self.ran_off or self.data is not None
        self.last = self.steps[-1] if self.steps else None
        #: The instruction that faulted, unless the one to blame is an earlier one.
        self.instruction = (
            None if self.lost or self.fault.completed else decode(self.memory, self.rip)
        )
        self._blamed = self.last if self.lost or self.fault.completed else None
        # How many instructions before the fault the culprit began.
        self._back = known - len(self.steps) + (1 if self._blamed else 0)
        #: The address of the instruction that a report points to.
        self.culprit = self._blamed.address if self._blamed else self.data or self.rip
        if self.ran_off and not self._blamed:
            self.culprit = self._code_end(self.rip) - 1

    def _of_last_call(self, steps: list[Step]) -> list[Step]:
        """Of a series of calls from Python, only the last counts."""
        ends = [
            index for index, step in enumerate(steps) if is_return_stub(self.memory, step.address)
        ]
        return steps[ends[-1] + 1 :] if ends else steps[:]

    def _is_code(self, address: int) -> bool:
        if not self.image.sections:
            return any(0 <= address - s.address < s.size for s in self.image.segments)
        section = self.image.section_at(address)
        return bool(section and section.executable)

    def _labels_data(self, address: int) -> bool:
        """NASM gives a size to the label of a `db`, and none to that of an instruction."""
        symbols = self.image.symbols
        name = symbols.label(address)
        symbol = symbols[name] if symbols.is_unique_label(name) else None
        return bool(symbol and symbol.code and symbol.size and not symbol.declared)

    def _into_data(self) -> int | None:
        """If no line of code has run since it reached a `db`, drop the steps after that."""
        addresses, line_at = [step.address for step in self.steps] + [self.rip], self.image.lines.at
        in_code = [index for index, address in enumerate(addresses) if self._is_code(address)]
        last_line = line_at(addresses[in_code[-1]]) if in_code else None
        on_last_line = takewhile(lambda i: line_at(addresses[i]) == last_line, reversed(in_code))
        first = min((i for i in on_last_line if self._labels_data(addresses[i])), default=None)
        if first is None or not self.image.lines.spans:
            return None
        self.steps = self.steps[:first]
        return addresses[first]

    def _ran_off(self) -> bool:
        """If it went straight on past its last instruction, drop the steps after that."""
        following = [step.address for step in self.steps[1:]] + [self.rip]
        for index, (step, address) in enumerate(zip(self.steps, following, strict=False)):
            straight = address == step.instruction.end
            if straight and self._is_code(step.address) and not self._is_code(address):
                self.steps = self.steps[: index + 1]
                return True
        region = self.memory.region(self.rip - 1)
        in_padding = region and region.name == "program" and region.access & EXECUTE
        if in_padding and self.steps and not any(self._is_code(s.address) for s in self.steps):
            self.steps = []  # It has been running through the zeros for longer than is kept.
            return self._code_end(self.rip) > 0
        return False

    def _code_end(self, address: int) -> int:
        ends = (s.address + s.size for s in self.image.sections if s.executable)
        return max((end for end in ends if end <= address), default=0)

    @cached_property
    def calls(self) -> list[Call]:
        """The calls that had not returned at the culprit, the innermost first."""
        calls = self.lookback.calls(self._back)
        if calls is None:
            rsp = (self._blamed.before if self._blamed else self.registers)[RSP]
            return backtrace(self.image, self.memory, self.culprit, rsp)
        return calls

    @cached_property
    def bad_address(self) -> int | None:
        """The address that the faulting instruction could not use, if that was its trouble."""
        if self.fault.vector == PAGE_FAULT:
            return self.fault.address
        instruction = decode(self.memory, self.rip)
        if instruction is None:
            return None
        tried = [self.machine.address_of(access.operand) for access in instruction.accesses]
        return next((each for each in tried if signed(each, 48) != signed(each)), None)

    def near_buffer(self, address: int) -> str | None:
        return self._describe(address) if self._describe else None

    def name(self, address: int) -> str:
        symbol = self.image.symbols.around(address)
        return symbol.name if symbol else f"the code at {address:#x}"

    def setter(self, register: int, before: Step | None = None) -> Step | None:
        """The last instruction that wrote a register, even if that did not change its value."""
        end = next((i for i, step in enumerate(self.steps) if step is before), None)
        for step in reversed(self.steps[:end]):
            instruction = step.instruction
            named = instruction.mnemonic not in ("syscall", "int") and register != RSP
            if NAMES[register] in step.changes or (named and register in instruction.written):
                return step
        return None

    def where_set(self, register: int, before: Step | None = None) -> str:
        step = self.setter(register, before)
        if step is None:
            return ""
        by = " by the system call" if step.instruction.mnemonic in ("syscall", "int") else ""
        return f" It was set{by} at {self.image.place(step.address)}."
