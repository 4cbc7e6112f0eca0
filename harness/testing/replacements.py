"""Python functions that the guest calls: replacements for its routines, and callbacks.

Each is marked in the guest by an `int3`. When the CPU stops there, the harness calls the function,
puts its result in the registers, and sends the guest on to a `ret`.
"""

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
from harness.testing.frame import Frame, Placement
from harness.testing.interrupts import InterruptsHeld
from harness.testing.vectors import VECTOR_NAMES, XMM_BYTES

INT3 = b"\xcc"
_JUMP_THROUGH_NEXT_QUADWORD = b"\xff\x25\0\0\0\0"  # jmp [rel $ + 6]
#: The `struct` format of a parameter, by the name of its annotation.
_FORMATS = {"float": "<d", "f32": "<f", "i32": "<i", "u32": "<I"}
_INT64 = "<q"


class Parameter(NamedTuple):
    """A parameter of a Python function that the guest calls."""

    name: str
    format: str  # for `struct`

    @property
    def is_float(self) -> bool:
        return self.format in (_FORMATS["float"], _FORMATS["f32"])


class PythonRoutine:
    """A Python function that the guest can call.

    The function gets as many arguments as it has parameters, as signed integers. A parameter
    annotated `float`, `f32`, `i32` or `u32` gets that type. One named after a register (`edi`,
    `rax`, `xmm0`) gets that register. What the function returns goes in rax, or in xmm0 if it is a
    float; a dict sets any registers.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        from inspect import Parameter as Declared
        from inspect import signature

        self._function = function
        self._parameters: list[Parameter] = []
        self._has_varargs = False
        try:
            declared = signature(function).parameters
        except (TypeError, ValueError):
            raise UsageError(f"{function!r} is not a function whose parameters are known") from None
        for name, each in declared.items():
            if each.kind == Declared.VAR_POSITIONAL:
                self._has_varargs = True
            elif each.default is Declared.empty and each.kind < Declared.KEYWORD_ONLY:
                # The annotation is a type, or a string such as "harness.i32".
                annotation = str(getattr(each.annotation, "__name__", each.annotation))
                type_name = annotation.rpartition(".")[2]
                self._parameters.append(Parameter(name, _FORMATS.get(type_name, _INT64)))
        #: The arguments of each call so far.
        self.calls: list[tuple[Any, ...]] = []

    def redirect_to_original(self, machine: Machine) -> bool:
        """If this call is meant for the routine that was replaced, jump there and return True."""
        return False

    def run(self, machine: Machine, frame: Frame, convention: Convention) -> dict[str, Any]:
        """Call the function, with the machine at the routine's entry. Returns registers to set."""
        arguments = tuple(self._arguments(machine, frame.vectors.read(), convention))
        self.calls.append(arguments)
        result = self._function(*arguments)
        if result is None:
            return {}
        if not isinstance(result, dict):
            result = {"xmm0" if isinstance(result, float) else "rax": result}
        for name, value in result.items():
            if name not in VECTOR_NAMES and not isinstance(value, int):
                raise UsageError(
                    f"a replacement cannot return {value!r}. For a pointer to data, return "
                    "program.allocate(data)"
                )
        return result

    def _arguments(self, machine: Machine, state: bytes, convention: Convention) -> list[Any]:
        """Read the function's arguments from the registers and the stack."""
        registers, cursor = machine.registers, ArgumentCursor(convention)
        next_on_stack = registers[RSP] + 8 + convention.home_space
        parameters = list(self._parameters)
        if self._has_varargs:  # *args gets the argument registers that are left.
            parameters += [Parameter("", _INT64)] * (len(convention.arguments) - len(parameters))
        values: list[Any] = []
        for parameter in parameters:
            name = parameter.name
            if name in VECTOR_NAMES:
                cursor.next_vector()
                data = vectors.register(state, *VECTOR_NAMES[name])
                values.append(data if name.startswith("ymm") else struct.unpack_from("<d", data)[0])
                continue
            # A parameter takes up its place in the order, even if it is named after a register.
            number = cursor.next_vector() if parameter.is_float else cursor.next_integer()
            if name in PARTS:
                index, shift, bits = PARTS[name]
                values.append(signed(registers[index] >> shift, bits))
                continue
            if number is None:
                data = machine.memory.read(next_on_stack, 8)
                next_on_stack += 8
            elif parameter.is_float:
                data = vectors.register(state, number)
            else:
                data = registers[number].to_bytes(8, "little")
            values.append(struct.unpack_from(parameter.format, data)[0])
        return values


def return_to_guest(
    machine: Machine, frame: Frame, convention: Convention, result: Mapping[str, Any], junk: bool
) -> None:
    """Put a Python function's result in the registers, and have the guest return from it.

    With `junk`, the other registers that a callee may change are filled with junk.
    """
    if junk:
        for index in (*convention.scratch, RFLAGS):
            machine.registers[index] = frame.junk[index]
        state = frame.vectors.read()
        saved = (VECTOR_NAMES[name].number for name in convention.saved_vectors)
        frame.vectors.reset()
        frame.vectors.set({number: vectors.register(state, number, XMM_BYTES) for number in saved})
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
        """Give the function an address at which the guest can call it."""
        routine, address = PythonRoutine(function), CALLBACKS + self.callbacks
        if not self.memory.reach(address, 1, EXECUTE):
            with InterruptsHeld():
                self.memory.map(address, address + PAGE, READ | EXECUTE, "callbacks")
                self.memory.store(address, INT3 * PAGE)
        self[address] = routine
        self.callbacks += 1
        return address

    def drop_callbacks(self, addresses: Sequence[int]) -> None:
        """Remove these callbacks. Their addresses are reused, unless a later one is still kept."""
        for address in addresses:
            self.pop(address, None)
        while self.callbacks and CALLBACKS + self.callbacks - 1 not in self:
            self.callbacks -= 1

    def is_stand_in(self, address: int) -> bool:
        """Whether the address belongs to an `extern` that no file defines."""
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
        self._previous = routines.get(address)  # an earlier replacement of the same routine
        self._was_accessible = bool(memory.reach(address, 1))
        self._original_entry: int | None = None  # where the C library's own calls are sent
        if not self._was_accessible:  # an `extern` that no file defines
            self._protect(READ | EXECUTE)
        elif isinstance(self._previous, Replacement):
            self._original_entry = self._previous._original_entry
        elif routines.image.is_library(address):
            self._original_entry = _trampoline(memory, address)
        self._original_byte = memory.read(address, 1)
        routines[address] = self
        memory.store(address, INT3)

    def redirect_to_original(self, machine: Machine) -> bool:
        if self._original_entry is None:
            return False
        return_address = int.from_bytes(machine.memory.peek(machine.registers[RSP], 8), "little")
        if not self._routines.image.is_library(return_address):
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
            if self._previous:
                self._routines[self._address] = self._previous
            self._memory.store(self._address, self._original_byte)
            if not self._was_accessible:
                self._protect(0)


def _trampoline(memory: Memory, entry: int) -> int | None:
    """Make a way into a routine that avoids the `int3` on its first byte, and return its address.

    The trampoline is a copy of the routine's first instruction, and a jump to its second.
    """
    from harness.machine import iced
    from harness.machine.instruction import decode

    if (first := decode(memory, entry)) is None:
        return None
    # Take the nearest free page below, so that an operand relative to rip can still be encoded.
    page = entry & -PAGE
    while region := memory.region(page):
        page = region.start - PAGE
    encoder = iced.BlockEncoder(64)
    encoder.add(first.raw)
    jump = _JUMP_THROUGH_NEXT_QUADWORD + first.end.to_bytes(8, "little")
    memory.map(page, page + PAGE, READ | EXECUTE, "trampoline")
    memory.store(page, encoder.encode(page) + jump)
    return page
