"""Judges the accesses to memory that the code of access_code.py has found suspect."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Protocol

from harness import errors
from harness.binary.elf import PAGE, READ, WRITE
from harness.binary.symbols import Symbol
from harness.machine.cpu import Machine
from harness.machine.instruction import Instruction, MemoryAccess
from harness.machine.registers import RSP
from harness.observe.strict.calls import Calls
from harness.observe.strict.context import Context, Finding
from harness.observe.strict.pointers import LARGEST_STEP, NONE, Pointers
from harness.observe.strict.shadow import GUARDED, READABLE, on_stack

_SMALLEST_VECTOR = 16  # bytes
_XSAVE_BYTES = 832  # with the x87, SSE and AVX registers


#: Given an access's address and size, and whether it writes: what is wrong with it, if anything.
Judge = Callable[[int, int, bool], Finding | None]


class Fences(Protocol):
    """The memory around a call's buffers, which Python code forbids."""

    START: int  # All of it lies between these two.
    END: int

    def forbidden(self, address: int, size: int, writes: bool) -> str | None:
        """What is wrong with an access, in words that follow the routine's name."""

    def take_changes(self) -> Iterator[tuple[int, int, bool | bytes | bytearray]]:
        """(start, end, allowed) for each range whose state is new. `allowed` is for the whole
        range, or has 1 or 0 for each of its bytes."""


class Accesses:
    """Python's part of the checks on memory."""

    def __init__(
        self, context: Context, pointers: Pointers, calls: Calls, judge_forbidden: Judge
    ) -> None:
        """`judge_forbidden` has the last word on memory that the shadow forbids."""
        self._context, self._pointers, self._calls = context, pointers, calls
        self._judge_forbidden = judge_forbidden
        self._shadow, self._symbols = context.shadow, context.image.symbols

    def judge(
        self,
        access: MemoryAccess,
        named: Symbol | None,
        pointers: tuple[int, ...],
        machine: Machine,
        instruction: Instruction,
    ) -> None:
        """For the user's assembly. `named` is the variable that the instruction names, and
        `pointers` are the registers whose tags may say which variable it means."""
        address, size = machine.address_of(access.operand), access.operand.size or _XSAVE_BYTES
        if machine.memory.reach(address, size, WRITE if access.writes else READ) < size:
            return  # It will crash, and the crash report says more.
        if on_stack(address):
            finding = self._stack_finding(access, address, size)
        else:
            finding = self._overrun(access, address, size, named or self._origin(pointers))
            finding = finding or self._forbidden(address, size, access.writes)
        if finding and self._context.report_finding(finding, instruction.address):
            return
        if self._context.image.section_at(address) is None:
            for register in pointers:  # It has come to point elsewhere by means that were not seen.
                self._pointers.give_up_on(register)
        if access.writes:
            self._note_written(address, size)

    def judge_compiled(
        self, access: MemoryAccess, machine: Machine, instruction: Instruction
    ) -> None:
        """For the user's C."""
        address, size = machine.address_of(access.operand), access.operand.size
        if on_stack(address):
            finding = self._stack_finding(access._replace(reads=False), address, size)
        else:
            finding = self._forbidden(address, size, access.writes)
        if finding and self._context.report_finding(finding, instruction.address):
            return
        if access.writes:
            self._note_written(address, size)

    def library_write(self, verb: str, address: int, size: int) -> Finding | None:
        """What is wrong with having the library write to these bytes."""
        if finding := self.spill(verb, address, size):
            return finding
        if not on_stack(address):
            return self._forbidden(address, size, writes=True)
        rsp = self._context.machine.registers[RSP]
        what = f"{verb} {count_of_bytes(size)} at [rsp{address - rsp:+}]"
        if address < rsp and on_stack(rsp):
            problem = "which is below rsp, where the call puts its own data"
            remedy = "Make room with `sub rsp` first"
            return Finding(errors.BadLibraryCall, f"{what}, {problem}. {remedy}")
        if frame := self._calls.holds_return_address(address, size, rsp):
            name = self._calls.callee_name(frame.entry)
            return Finding(errors.CallerStackWritten, f"{what}, over the return address of {name}")
        return None

    def _forbidden(self, address: int, size: int, writes: bool) -> Finding | None:
        is_forbidden = 1 in self._shadow.read(GUARDED, address, size)
        return self._judge_forbidden(address, size, writes) if is_forbidden else None

    def _note_written(self, address: int, size: int) -> None:
        if on_stack(address):
            self._shadow.allow(address, address + size)
            cells = self._context.cells
            cells.set_flag(cells.dirty, True)

    def _stack_finding(self, access: MemoryAccess, address: int, size: int) -> Finding | None:
        rsp = self._context.machine.registers[RSP]
        if access.writes and (frame := self._calls.holds_return_address(address, size, rsp)):
            name = self._calls.callee_name(frame.entry)
            return Finding(errors.CallerStackWritten, f"overwrites the return address of {name}")
        if not access.reads:
            return None
        written = self._shadow.read(READABLE, address, size)
        if address < rsp and on_stack(rsp) and not self._context.has_red_zone:
            problem = (
                f"{self._context.convention.name} has no red zone, so data below rsp may change at "
                "any time. Make room with `sub rsp` first"
            )
        elif all(written) or (any(written) and size >= _SMALLEST_VECTOR):
            return None  # Vector code loads a short tail whole, and ignores the other lanes.
        else:
            problem = "not all of that stack has been written"
        what = f"reads {count_of_bytes(size)} at [rsp{address - rsp:+}], but {problem}"
        return Finding(errors.UnwrittenStackRead, what)

    def is_overrun(self, access: MemoryAccess, named: Symbol | None) -> bool:
        """For an access to a fixed address, which can be judged before it runs."""
        address, size = access.operand.displacement, access.operand.size
        return self._overrun(access, address, size, named) is not None

    def _overrun(
        self, access: MemoryAccess, address: int, size: int, origin: Symbol | None
    ) -> Finding | None:
        """An access is wrong if it runs past a variable's end, or lands outside `origin`: the
        variable that its address was made from."""
        verb = "writes" if access.writes else "reads"
        if origin is None:
            is_read_by_pointer = not access.writes and access.operand.base is not None
            if is_read_by_pointer and is_whole_vector(address, size):
                return None
            return self.spill(verb, address, size)
        if address in self._pointers.bounds(origin):
            return self.spill(verb, address, size) if address + size > origin.end else None
        region = self._context.machine.memory.region(address)
        if region is None or region.name != "program":
            return None
        place = f"{origin.name}{address - origin.address:+}"
        what = f"{verb} {place}, which is outside {_sized(origin)}"
        return _overrun_into(self._symbols.around(address), origin, what, "and in")

    def _origin(self, pointers: tuple[int, ...]) -> Symbol | None:
        """The variable of the one register that has a tag, if that register still is a pointer."""
        tags = {register: self._pointers.tag_in(register) for register in pointers}
        tagged = [register for register in pointers if tags[register] != NONE]
        variable = self._pointers.variable(tags[tagged[0]]) if len(tagged) == 1 else None
        if variable is None:
            return None
        start, end = self._context.image.extent
        if start <= self._context.machine.registers[tagged[0]] < end + LARGEST_STEP:
            return variable
        self._pointers.give_up_on(tagged[0])
        return None

    def spill(self, verb: str, address: int, size: int) -> Finding | None:
        """What is wrong if these bytes begin in a variable and run past its end."""
        variable = self._symbols.around(address)
        if variable is None or variable.code or variable.library or address + size <= variable.end:
            return None
        what = f"{verb} {size} bytes at {self._symbols.name(address)}, which runs out of"
        beyond = range(variable.end, min(address + size, variable.end + PAGE))
        after = next(filter(None, map(self._symbols.around, beyond)), None)
        return _overrun_into(after, variable, f"{what} {_sized(variable)}", "into")


def _overrun_into(other: Symbol | None, variable: Symbol, what: str, link: str) -> Finding:
    """The finding for an access that has left `variable`. `link` leads on to the other's name."""
    if other is None:
        return Finding(errors.VariableOverrun, what)
    if other.library:
        return Finding(errors.VariableOverrun, f"{what} {link} the C library's data")
    first, second = sorted((variable, other), key=lambda each: each.address)
    advice = (
        f"If {second.name} is meant to be a part of {first.name}, "
        f"make it a local label: `.{second.name}`."
    )
    return Finding(
        errors.VariableOverrun, f"{what} {link} {other.name}", "" if other.code else advice
    )


def is_whole_vector(address: int, size: int) -> bool:
    """String routines read the aligned vector that holds a string's end, which cannot fault."""
    return size >= _SMALLEST_VECTOR and address % size == 0


def count_of_bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"


def _sized(variable: Symbol) -> str:
    return f"{variable.name} ({count_of_bytes(variable.end - variable.address)})"
