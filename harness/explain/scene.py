"""A process at the moment of its crash, and the facts about how it got there."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from harness.binary.elf import EXECUTE
from harness.errors import Error
from harness.explain.backtrace import Call, backtrace, is_return_stub
from harness.explain.lookback import Lookback
from harness.machine.faults import PAGE_FAULT
from harness.machine.instruction import BRANCH, CALL, RETURN, decode
from harness.machine.registers import NAMES, RIP, RSP, is_canonical
from harness.observe.routines import Routines
from harness.observe.steps import Step
from harness.observe.strict.routines import call_words
from harness.running.history import Past

#: A diagnosis: a sentence or two, with the type of error if that is not `Crash`. None means that
#: the crash is not of the kind that was looked for.
Cause = tuple[type[Error], str] | str | None

_SYSTEM_CALLS = ("syscall", "int")


class CheckedCall(NamedTuple):
    """What is known only when the crash is in a call from Python."""

    #: Describes an address near one of the call's buffers, and gives None for any other.
    describe_address: Callable[[int], str | None]
    junk: Sequence[int]  # that the harness puts in each general register


class Scene:
    """The state at a crash, the last instructions before it, and the instruction to blame."""

    def __init__(self, past: Past, checked_call: CheckedCall | None = None) -> None:
        self._checked_call = checked_call
        self.lookback = Lookback(past)
        self.image, self.fault = past.image, past.fault
        self.machine = self.lookback.process.machine
        self.memory = self.machine.memory
        self.routines = Routines(self.image, self.memory)
        self.registers: list[int] = self.machine.registers.tolist()
        self.rip = self.registers[RIP]
        self.called_from_python = any(
            is_return_stub(self.memory, region.start) for region in self.memory.regions
        )

        #: The last instructions that ran. If the program left its code, they end there.
        self.steps = self._of_last_call(self.lookback.steps)
        if self.steps and all(self.image.is_library(step.address) for step in self.steps):
            self.steps = self._of_last_call(self.lookback.users_steps()) + self.steps
        step_count = len(self.steps)
        #: If it ran into data that lies among the code, the address of that data.
        self.data_address = self._cut_steps_at_data()
        #: Whether it went straight on past the last instruction of the user's code.
        self.ran_off_end = self.data_address is None and self._cut_steps_at_end_of_code()
        #: Whether it is no longer running the program's code.
        self.is_lost = self.fault.fetching or self.ran_off_end or self.data_address is not None
        self.last_step = self.steps[-1] if self.steps else None

        is_earlier_one_to_blame = self.is_lost or self.fault.completed
        #: The instruction that faulted, unless an earlier one is to blame.
        self.instruction = None if is_earlier_one_to_blame else decode(self.memory, self.rip)
        self._blamed_step = self.last_step if is_earlier_one_to_blame else None
        self._steps_since_culprit = step_count - len(self.steps) + (1 if self._blamed_step else 0)
        #: The address of the instruction that a report points to.
        self.culprit = self._find_culprit()

    def _find_culprit(self) -> int:
        if self._blamed_step:
            return self._blamed_step.address
        if self.ran_off_end:
            return self._end_of_code_before(self.rip) - 1
        return self.data_address or self.rip

    def _of_last_call(self, steps: list[Step]) -> list[Step]:
        """Leave out the steps of any earlier calls from Python."""
        for index in reversed(range(len(steps))):
            if is_return_stub(self.memory, steps[index].address):
                return steps[index + 1 :]
        return steps[:]

    # Whether it has left its code

    def _is_code(self, address: int) -> bool:
        if not self.image.sections:
            return any(0 <= address - each.address < each.size for each in self.image.segments)
        section = self.image.section_at(address)
        return bool(section and section.executable)

    def _is_data_label(self, address: int) -> bool:
        """NASM gives a size to the label of a `db`, and none to that of an instruction."""
        symbols = self.image.symbols
        name = symbols.label(address)
        symbol = symbols[name] if symbols.is_unique_label(name) else None
        return bool(symbol and symbol.code and symbol.size and not symbol.declared)

    def _cut_steps_at_data(self) -> int | None:
        """If the last source line to run was a `db`, drop its steps and return its address."""
        addresses = [*(step.address for step in self.steps), self.rip]
        in_code = [index for index, address in enumerate(addresses) if self._is_code(address)]
        if not in_code or not self.image.lines.spans:
            return None
        line_at = self.image.lines.at
        last_line = line_at(addresses[in_code[-1]])
        on_last_line = takewhile(lambda i: line_at(addresses[i]) == last_line, reversed(in_code))
        first = min((i for i in on_last_line if self._is_data_label(addresses[i])), default=None)
        if first is None:
            return None
        self.steps = self.steps[:first]
        return addresses[first]

    def _cut_steps_at_end_of_code(self) -> bool:
        """If it ran past its last instruction, drop the steps after that and return True."""
        destinations = [*(step.address for step in self.steps[1:]), self.rip]
        if self.fault.completed:  # The last step was a trap, such as `int3`, and went nowhere.
            destinations.pop()
        calls: dict[int, int] = {}  # by its return address, the index of each call
        for index, (step, destination) in enumerate(zip(self.steps, destinations, strict=False)):
            instruction = step.instruction
            if instruction.flow == CALL:
                calls[instruction.end] = index
            # The step that led to the destination: by going on, or by a jump to a last label.
            if instruction.flow == RETURN:
                previous = calls.get(destination)
            else:
                previous = index if destination in (instruction.end, instruction.target) else None
            if previous is not None and self._leaves_code(self.steps[previous], destination):
                self.steps = self.steps[: previous + 1]
                return True

        # It may have been running through zeros after the code for longer than steps are kept.
        region = self.memory.region(self.rip - 1)
        in_padding = region and region.name == "program" and region.access & EXECUTE
        if in_padding and self.steps and not any(self._is_code(s.address) for s in self.steps):
            self.steps = []
            return self._end_of_code_before(self.rip) > 0
        return False

    def _leaves_code(self, step: Step, following: int) -> bool:
        """Whether the step leads to the very end of a section, or of the user's assembly."""
        image, instruction = self.image, step.instruction
        if not (self._is_code(step.address) and self._is_code(following - 1)):
            return False
        if not self._is_code(following):
            return True
        is_call = instruction.target == following and instruction.flow != BRANCH
        if is_call and image.library_name(following):
            return False  # It calls a library routine that happens to come next.
        # What follows may be the linker's padding, or the C library. Neither has source lines.
        is_users = image.lines.at(following - 1) and not image.is_library(following - 1)
        is_followed = image.lines.at(following) and not image.is_library(following)
        return bool(is_users and not is_followed and not image.is_compiled(step.address))

    def _end_of_code_before(self, address: int) -> int:
        ends = (each.address + each.size for each in self.image.sections if each.executable)
        return max((end for end in ends if end <= address), default=0)

    # Questions for a diagnosis

    @cached_property
    def calls(self) -> list[Call]:
        """The calls that had not returned at the culprit, the innermost first."""
        calls = self.lookback.calls(self._steps_since_culprit)
        if calls is None:
            registers = self._blamed_step.before if self._blamed_step else self.registers
            return backtrace(self.image, self.memory, self.culprit, registers[RSP])
        return calls

    @cached_property
    def bad_address(self) -> int | None:
        """The address that the faulting instruction could not access, if that was its trouble."""
        if self.fault.vector == PAGE_FAULT:
            return self.fault.address
        instruction = decode(self.memory, self.rip)
        if instruction is None:
            return None
        tried = [self.machine.address_of(access.operand) for access in instruction.accesses]
        return next((address for address in tried if not is_canonical(address)), None)

    def near_buffer(self, address: int) -> str | None:
        """Describe an address that is near a buffer of a checked call. Otherwise None."""
        return self._checked_call.describe_address(address) if self._checked_call else None

    def holds_junk(self, register: int) -> bool:
        """Whether a general register still has the junk that a checked call put in it."""
        if self._checked_call is None or register == RSP:
            return False
        return self.registers[register] == self._checked_call.junk[register]

    def routine_name(self, address: int) -> str:
        symbol = self.image.symbols.around(address)
        return symbol.name if symbol else f"the code at {address:#x}"

    def last_write_to(self, register: int, before: Step | None = None) -> Step | None:
        """The last step that wrote a general register, even if that did not change its value."""
        end = next((index for index, step in enumerate(self.steps) if step is before), None)
        for step in reversed(self.steps[:end]):
            if NAMES[register] in step.changes:
                return step
            # A system call and a use of the stack count only if they changed the register.
            instruction = step.instruction
            is_implicit = instruction.mnemonic in _SYSTEM_CALLS or register == RSP
            if register in instruction.written and not is_implicit:
                return step
        return None

    def where_set(self, register: int, before: Step | None = None, subject: str = "It") -> str:
        """A sentence, with a space before it, on where a register was last written; or ""."""
        step = self.last_write_to(register, before)
        if step is None:
            return ""
        if self.image.is_library(step.address):
            return f" {subject} was set {self._by_library(step)}."
        by = " by the system call" if step.instruction.mnemonic in _SYSTEM_CALLS else ""
        return f" {subject} was set{by} at {self.image.place(step.address)}."

    def _by_library(self, step: Step) -> str:
        """Words for a step of the library's, with the user's call if that has returned since."""
        index = next(index for index, each in enumerate(self.steps) if each is step)
        *_, last = takewhile(lambda each: self.image.is_library(each.address), self.steps[index:])
        has_returned = last.instruction.flow == RETURN and last.accesses
        call = self.routines.call_before(last.accesses[0].value) if has_returned else None
        if call is None or self.image.is_library(call.address):
            return "inside the C library"
        slot = call.memory.displacement if call.memory else None  # for a call through the GOT
        return f"by {call_words(self.image, call.address, call.target or slot)}"

    def where_written(self, writer: Step, slot: int) -> str:
        """Words that follow "was written", for the last write to a word of memory."""
        if not self.image.is_library(writer.address):
            return f"at {self.image.place(writer.address)}"
        overwrite = self.lookback.overwrite(slot)
        return overwrite.words(self.image) if overwrite else "by the C library"
