"""A crash inside the C library, explained at the user's own call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.binary.elf import READ, WRITE, Image, printable
from harness.explain import formats
from harness.explain.backtrace import is_return_stub
from harness.explain.scene import Scene
from harness.machine import faults
from harness.machine.conventions import STACK_ALIGNMENT, SYSTEM_V, ArgumentCursor
from harness.machine.instruction import CALL, JUMP, RETURN
from harness.machine.operands import Register
from harness.machine.registers import NAMES, RSP, signed
from harness.observe.steps import Step
from harness.observe.strict import routines

NEAR = 256  # bytes: a fault this close to an argument is taken to have come from it
_HEAP_ROUTINES = ("malloc", "calloc", "realloc", "free")
_STREAMS = ("stdin", "stdout", "stderr")


class LibraryCall(NamedTuple):
    """The user's call or jump into the library, from which the library has not returned."""

    site: int
    name: str
    registers: Sequence[int] | None  # at the routine's entry, if they are known
    step: Step | None  # the call itself, if it was recent


class Argument(NamedTuple):
    """An integer or a pointer that was passed to the library."""

    value: int
    register: int | None  # None if it is on the stack

    @property
    def where(self) -> str:
        return "its argument on the stack" if self.register is None else NAMES[self.register]


def users_call(scene: Scene) -> LibraryCall | None:
    """If the crash is in the library, the user's call that led there."""
    image = scene.image
    if not image.is_library(scene.culprit):
        return None
    last = next(
        (step for step in reversed(scene.steps) if not image.is_library(step.address)), None
    )
    if last and last.instruction.flow in (CALL, JUMP):
        registers = list(last.before)
        if last.instruction.flow == CALL:
            registers[RSP] -= 8
        entry = last.instruction.target or _indirect_target(last)
        return LibraryCall(last.address, library_name(image, entry), registers, last)
    # The call was long ago, or a callback has returned since. Its registers are not known.
    for call in scene.calls:
        if not image.is_library(call.site) and not is_return_stub(scene.memory, call.site):
            return LibraryCall(call.site, library_name(image, call.entry), None, None)
    return None


def _indirect_target(step: Step) -> int | None:
    match step.instruction.operands:
        case (Register(number=number),):
            return step.before[number]
    return next((access.value for access in step.accesses if not access.writes), None)


def library_name(image: Image, entry: int | None) -> str:
    return routines.users_name(image, entry) or "the C library"


def this_call(scene: Scene, call: LibraryCall) -> str:
    """The words for a call, such as "this call to printf (line 12)"."""
    line = scene.image.lines.at(call.site)
    return f"this call to {call.name}" + (f" (line {line.number})" if line else "")


def mistake(scene: Scene, call: LibraryCall) -> str | None:
    """What was wrong with the call, if that can be told."""
    registers = call.registers
    if registers is None:
        return None
    misalignment = (registers[RSP] + 8) % STACK_ALIGNMENT
    if misalignment and scene.fault.guard == faults.MISALIGNED:
        return (
            f"rsp is not 16-byte aligned at {this_call(scene, call)}: it is {misalignment} past a "
            "multiple of 16. A routine begins 8 past one, so it needs an odd number of pushes, or "
            "`sub rsp, 8`, before it calls."
        )
    return _format_mistake(scene, call, registers) or _bad_argument(scene, call, registers)


def heap_damage(scene: Scene, call: LibraryCall) -> str | None:
    """The likely cause of any abort or fault inside `malloc` or `free`."""
    if call.name not in _HEAP_ROUTINES:
        return None
    return (
        f"the C library found its heap damaged, in {this_call(scene, call)}. Was a block freed "
        "twice, or overrun, or did the pointer not come from malloc? Strict mode tells which."
    )


def _format_mistake(scene: Scene, call: LibraryCall, registers: Sequence[int]) -> str | None:
    """For printf or scanf: a bad pointer as the format, or as one of the arguments that it
    names.
    """
    if call.name not in formats.FORMAT_POSITION:
        return None
    arguments = _Arguments(scene, registers)
    for _ in range(formats.FORMAT_POSITION[call.name]):
        arguments.integer()  # Skip those before the format.
    format = arguments.integer()
    if not scene.memory.reach(format.value, 1):
        what = f"the format of {this_call(scene, call)} is not a string"
        return f"{what}: {_describe_bad_pointer(scene, call, format)}"
    text = formats.read(scene.memory, format.value)
    for conversion, argument in arguments.taken_by(formats.conversions(call.name, text)):
        shown = printable(conversion.text)
        if conversion.takes == formats.TARGET and not scene.memory.reach(argument.value, 1, WRITE):
            what = f"{this_call(scene, call)} needs an address at which to store {shown}"
            return f"{what}, but {_describe_bad_pointer(scene, call, argument)}"
        is_pointer = conversion.takes in (formats.TARGET, formats.TEXT)
        if is_pointer and (problem := _below_rsp(scene, registers, argument)):
            return f"for {shown} in {this_call(scene, call)}, {problem}"
        # A null pointer is allowed: it prints as "(null)".
        is_bad = argument.value != 0 and not scene.memory.reach(argument.value, 1)
        if conversion.takes == formats.TEXT and is_bad:
            what = f"{this_call(scene, call)} needs the address of a string for {shown}"
            return f"{what}, but {_describe_bad_pointer(scene, call, argument)}"
    return None


class _Arguments:
    """Takes a variadic call's arguments in order, as the library does."""

    def __init__(self, scene: Scene, registers: Sequence[int]) -> None:
        self._memory, self._registers = scene.memory, registers
        self._cursor, self._next_on_stack = ArgumentCursor(SYSTEM_V), registers[RSP] + 8

    def integer(self) -> Argument:
        """Take the next integer or pointer."""
        if (register := self._cursor.next_integer()) is not None:
            return Argument(self._registers[register], register)
        value = int.from_bytes(self._memory.peek(self._next_on_stack, 8), "little")
        self._next_on_stack += 8
        return Argument(value, register=None)

    def taken_by(
        self, conversions: Iterator[formats.Conversion]
    ) -> Iterator[tuple[formats.Conversion, Argument]]:
        """Yield each conversion with its argument. Floating-point ones are skipped."""
        for conversion in conversions:
            if conversion.takes == formats.LONG_DOUBLE:
                padding = -self._next_on_stack % 16  # It is always on the stack, and aligned.
                self._next_on_stack += padding + 16
            elif conversion.takes != formats.REAL:
                yield conversion, self.integer()
            elif self._cursor.next_vector() is None:
                self._next_on_stack += 8


def _bad_argument(scene: Scene, call: LibraryCall, registers: Sequence[int]) -> str | None:
    """An argument that is not a usable pointer, and is close to the address that faulted."""
    last = scene.last_step
    is_bad_return = scene.is_lost and last and last.instruction.flow == RETURN
    address = None if is_bad_return else scene.bad_address
    may_take_a_stream = call.name.startswith(("f", "get", "put"))
    # If the faulting address can be read, it must have been a write that failed.
    needed_access = WRITE if address is not None and scene.memory.reach(address, 1) else READ
    count = routines.ARGUMENT_COUNTS.get(call.name)
    if call.name in formats.FORMAT_POSITION:  # The format's own arguments have been looked at.
        count = formats.FORMAT_POSITION[call.name] + 1
    for number, register in enumerate(SYSTEM_V.arguments[:count], 1):
        value = registers[register]
        start = f"{this_call(scene, call)} has a bad pointer as argument {number}"
        name = scene.image.symbols.label(value)
        if name in _STREAMS and may_take_a_stream:
            return f"{start}: {name} is a variable that holds the stream, so load [{name}]."
        if count and (problem := _below_rsp(scene, registers, Argument(value, register))):
            return f"{start}: {problem}"
        is_near = address is not None and abs(address - value) < NEAR
        if is_near and not scene.memory.reach(value, 1, needed_access):
            return f"{start}: {_describe_bad_pointer(scene, call, Argument(value, register))}"
    return None


def _below_rsp(scene: Scene, registers: Sequence[int], argument: Argument) -> str | None:
    """What is wrong if an argument points to stack that the call itself uses."""
    depth = registers[RSP] + 8 - argument.value  # below rsp as it was before the call
    region = scene.memory.region(argument.value)
    if depth <= 0 or region is None or region.name != "stack":
        return None
    return (
        f"{argument.where} points to [rsp-{depth}], which is below rsp, where the call puts its "
        "own data. Make room with `sub rsp` first."
    )


def _describe_bad_pointer(scene: Scene, call: LibraryCall, argument: Argument) -> str:
    """What the argument holds, and where it got that value."""
    value, register = argument
    if scene.memory.reach(value, 1):
        what = f"{argument.where} points to {scene.image.symbols.name(value)}, which is read-only."
    elif value == 0:
        what = f"{argument.where} is 0, a null pointer."
    else:
        shown = signed(value) if abs(signed(value)) < 0x10000 else hex(value)
        what = f"{argument.where} is {shown}, which is not an address."
    if register is None or call.step is None:
        return what
    origin = scene.where_set(register, call.step)
    writer = scene.last_write_to(register, call.step)
    loads = [access.address for access in writer.accesses if not access.writes] if writer else []
    if loads and scene.image.symbols.around(loads[0]) and not scene.image.is_compiled(call.site):
        name = scene.image.symbols.label(loads[0])
        origin += f" That loads the value of {name}; for its address, use lea."
    return what + origin
