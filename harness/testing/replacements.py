"""Python functions that the guest calls: replacements for its routines, and callbacks."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from harness.binary import STAND_IN_SECTION
from harness.binary.elf import EXECUTE, PAGE, READ, Image
from harness.errors import UsageError
from harness.machine.conventions import ArgumentCursor, Convention
from harness.machine.cpu import Machine
from harness.machine.memory import Memory
from harness.machine.registers import PARTS, RFLAGS, RIP, RSP, signed
from harness.testing import vectors
from harness.testing.addresses import CALLBACKS, RET
from harness.testing.frame import VECTOR_NAMES, Frame, Placement
from harness.testing.interrupts import InterruptsHeld

INT3 = b"\xcc"
_FORMATS = {"float": "<d", "f32": "<f", "i32": "<i", "u32": "<I"}  # by annotation


class Parameter(NamedTuple):
    name: str
    format: str  # for `struct`


class PythonRoutine:
    """The function gets as many arguments as it has parameters, as signed integers.

    A parameter annotated `float`, `f32`, `i32` or `u32` gets that type. One named after a register
    (`edi`, `rax`, `xmm0`) gets that register. What the function returns goes in rax, or in xmm0 if
    it is a float; a dict sets any registers.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        from inspect import Parameter as Declared
        from inspect import signature

        self._function = function
        self._parameters: list[Parameter] = []
        self._takes_rest = False
        try:
            declared = signature(function).parameters
        except (TypeError, ValueError):
            raise UsageError(f"{function!r} is not a function whose parameters are known") from None
        for name, each in declared.items():
            if each.kind == Declared.VAR_POSITIONAL:
                self._takes_rest = True
            elif each.default is Declared.empty and each.kind < Declared.KEYWORD_ONLY:
                kind = str(getattr(each.annotation, "__name__", each.annotation)).rpartition(".")[2]
                self._parameters.append(Parameter(name, _FORMATS.get(kind, "<q")))
        #: The arguments of each call so far.
        self.calls: list[tuple[Any, ...]] = []

    def pass_on(self, machine: Machine) -> bool:
        """If this call is not for the function, send the machine where it is to go instead."""
        return False

    def run(self, machine: Machine, frame: Frame, convention: Convention) -> dict[str, Any]:
        """Call the function, with the machine at the routine's entry. Returns registers to set."""
        self.calls.append(tuple(self._arguments(machine, frame.vectors.read(), convention)))
        result = self._function(*self.calls[-1])
        if result is None:
            return {}
        if not isinstance(result, dict):
            result = {"xmm0" if isinstance(result, float) else "rax": result}
        for name, value in result.items():
            if name not in VECTOR_NAMES and not isinstance(value, int):
                raise UsageError(f"a replacement cannot return {value!r}; see allocate()")
        return result

    def _arguments(self, machine: Machine, state: bytes, convention: Convention) -> list[Any]:
        registers, cursor = machine.registers, ArgumentCursor(convention)
        slot = registers[RSP] + 8 + convention.home_space
        extra = len(convention.arguments) - len(self._parameters) if self._takes_rest else 0
        values: list[Any] = []
        for name, format in [*self._parameters, *[Parameter("", "<q")] * extra]:
            if name in VECTOR_NAMES:
                cursor.next_vector()
                data = vectors.register(state, *VECTOR_NAMES[name])
                values.append(data if name[0] == "y" else struct.unpack_from("<d", data)[0])
                continue
            if format[1] in "df" and (number := cursor.next_vector()) is not None:
                data = vectors.register(state, number)
            elif format[1] not in "df" and (index := cursor.next_integer()) is not None:
                data = registers[index].to_bytes(8, "little")
            elif name not in PARTS:
                data, slot = machine.memory.read(slot, 8), slot + 8
            if name in PARTS:
                index, shift, bits = PARTS[name]
                values.append(signed(registers[index] >> shift, bits))
            else:
                values.append(struct.unpack_from(format, data)[0])
        return values


def return_to_guest(
    machine: Machine, frame: Frame, convention: Convention, result: Mapping[str, Any], junk: bool
) -> None:
    """Set the result. With `junk`, fill the other registers that a callee may change with junk."""
    if junk:
        for index in (*convention.scratch, RFLAGS):
            machine.registers[index] = frame.junk[index]
        state = frame.vectors.read()
        saved = (VECTOR_NAMES[name][0] for name in convention.saved_vectors)
        frame.vectors.reset()
        frame.vectors.set({number: vectors.register(state, number, 16) for number in saved})
    placement = Placement()
    for name, value in result.items():
        frame.set_register(name, value, placement)
    frame.vectors.set(placement.vectors)
    machine.registers[RIP] = RET


class Routines(dict[int, PythonRoutine]):
    """The Python routines of a program, by the address of the `int3` that leads to each."""

    def __init__(self, image: Image, memory: Memory) -> None:
        super().__init__()
        self.image, self.memory = image, memory
        self.callbacks = 0  # how many addresses from CALLBACKS on are taken

    def add_callback(self, function: Callable[..., Any]) -> int:
        routine, address = PythonRoutine(function), CALLBACKS + self.callbacks
        if not self.memory.reach(address, 1, EXECUTE):
            with InterruptsHeld():
                self.memory.map(address, address + PAGE, READ | EXECUTE, "callbacks")
                self.memory.store(address, INT3 * PAGE)
        self[address] = routine
        self.callbacks += 1
        return address

    def drop_callbacks(self, addresses: Sequence[int]) -> None:
        """Their addresses are used again, unless a later callback has been kept."""
        for address in addresses:
            self.pop(address, None)
        while self.callbacks and CALLBACKS + self.callbacks - 1 not in self:
            self.callbacks -= 1

    def is_stand_in(self, address: int) -> bool:
        """Whether it belongs to an `extern` that no file defines."""
        section = self.image.section_at(address)
        return bool(section and section.name == STAND_IN_SECTION)


class Replacement(PythonRoutine):
    """A Python function in place of a routine, until `restore` or the end of a `with` block.

    The C library's own calls of one of its routines still reach the original.
    """

    def __init__(
        self,
        routines: Routines,
        address: int,
        function: Callable[..., Any],
        lock: AbstractContextManager[Any],
    ) -> None:
        super().__init__(function)
        self._routines, self._address, self._lock = routines, address, lock
        memory = self._memory = routines.memory
        self._hidden = routines.get(address)
        self._was_accessible = bool(memory.reach(address, 1))
        self._original_entry: int | None = None
        if not self._was_accessible:  # an `extern` that no file defines
            self._protect(READ | EXECUTE)
        elif isinstance(self._hidden, Replacement):
            self._original_entry = self._hidden._original_entry
        elif routines.image.is_library(address):
            self._original_entry = _trampoline(memory, address)
        self._original = memory.read(address, 1)
        routines[address] = self
        memory.store(address, INT3)

    def pass_on(self, machine: Machine) -> bool:
        if self._original_entry is None:
            return False
        caller = int.from_bytes(machine.memory.peek(machine.registers[RSP], 8), "little")
        if not self._routines.image.is_library(caller):
            return False
        machine.registers[RIP] = self._original_entry
        return True

    def _protect(self, access: int) -> None:
        page = self._address & -PAGE
        self._memory.protect(page, page + PAGE, access)

    def __enter__(self) -> Replacement:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock, InterruptsHeld():
            self._routines.pop(self._address, None)
            if self._hidden:
                self._routines[self._address] = self._hidden
            self._memory.store(self._address, self._original)
            if not self._was_accessible:
                self._protect(0)


def _trampoline(memory: Memory, entry: int) -> int | None:
    """Another way into a routine: a copy of its first instruction, and a jump to the second."""
    from harness.machine import iced
    from harness.machine.instruction import decode

    if (first := decode(memory, entry)) is None:
        return None
    page = entry & -PAGE  # It must be near, for an instruction that is relative to rip.
    while region := memory.region(page):
        page = region.start - PAGE
    encoder = iced.BlockEncoder(64)
    encoder.add(first.raw)
    jump = b"\xff\x25\0\0\0\0" + first.end.to_bytes(8, "little")  # jmp [rel next]; dq
    memory.map(page, page + PAGE, READ | EXECUTE, "trampoline")
    memory.store(page, encoder.encode(page) + jump)
    return page
