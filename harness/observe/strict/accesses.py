"""The check on each access to memory.

The added code sums, in rcx, several small numbers that are each zero if all is well, and asks
Python only if the sum is not. It changes no flag.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Protocol

from harness import errors
from harness.binary.elf import READ, WRITE
from harness.binary.symbols import Symbol
from harness.machine.conventions import SYSTEM_V
from harness.machine.cpu import Machine
from harness.machine.instruction import CALL, RETURN, Instruction, MemoryAccess
from harness.machine.operands import VECTOR, MemoryOperand, Register
from harness.machine.registers import RAX, RBP, RSP
from harness.machine.rewrite.code import Code
from harness.observe.strict.calls import Calls
from harness.observe.strict.context import Context
from harness.observe.strict.pointers import (
    LARGEST_STEP,
    NONE,
    SIZE,
    START,
    Pointers,
    pointer_registers,
)
from harness.observe.strict.shadow import ENDS, GUARDED, READABLE, WIDEST, on_stack

#: These may touch less than their operand, and the flushes touch nothing.
_PARTIAL = ("maskmov", "vmaskmov", "vpmaskmov", "clflush", "xrstor", "fxrstor")
_LOADS = {8: "mov rsi, [{}]", 4: "mov esi, [{}]", 2: "movzx esi, word [{}]"}
_LOADS[1] = "movzx esi, byte [{}]"
_XSAVE_BYTES = 832  # with the x87, SSE and AVX registers
_STORED = {8: "rsi", 4: "esi", 2: "si", 1: "sil"}

#: Given an access's address and size, and whether it writes: what is wrong with it, if anything.
Judge = Callable[[int, int, bool], tuple[type[errors.Error], str] | None]


class Fences(Protocol):
    """The memory around a call's buffers, which Python code forbids."""

    START: int  # All of it lies between these two.
    END: int

    def forbidden(self, address: int, size: int, writes: bool) -> str | None:
        """What is wrong with an access, in words that follow the routine's name."""

    def take_changes(self) -> Iterator[tuple[int, int, bool]]:
        """(start, end, allowed) for each range whose state is new."""


class Accesses:
    def __init__(self, context: Context, pointers: Pointers, calls: Calls, judge: Judge) -> None:
        """`judge` has the last word on memory that the shadow forbids."""
        self._context, self._pointers, self._calls, self._judge = context, pointers, calls, judge
        self._shadow, self._symbols = context.shadow, context.image.symbols

    # The added code

    def write_checks(self, code: Code, instruction: Instruction, known: dict[int, int]) -> None:
        """For the user's assembly. `known` holds the registers' tags that are certain."""
        for access in _accesses(instruction):
            operand = access.operand
            if instruction.mnemonic.startswith(_PARTIAL) or _discards(instruction):
                if access.writes:
                    self._write_mark(code, operand)
            elif abs(operand.displacement) >= LARGEST_STEP:  # an address, with perhaps an index
                self._write_check(code, access, self._pointers.addressed(instruction), ())
            else:
                pointers = pointer_registers(operand)
                if pointers and not operand.scaled and self._adopts(instruction, access):
                    if known.get(pointers[0], NONE) == NONE:
                        self._pointers.write_adoption(code, pointers[0], operand)
                else:
                    pointers = tuple(each for each in pointers if known.get(each) != NONE)
                self._write_check(code, access, NONE, pointers)

    def _adopts(self, instruction: Instruction, access: MemoryAccess) -> bool:
        """A vector load may be aligned so as to read around a string, so it starts no walk."""
        base = access.operand.base
        if base is None or base.number == RSP or not self._pointers.variables:
            return False
        return (access.writes or access.operand.size < 16) and self._pointers.walks(
            instruction, base.number
        )

    def _write_check(
        self, code: Code, access: MemoryAccess, tag: int, pointers: tuple[int, ...]
    ) -> None:
        operand, variable = access.operand, self._pointers.variable(tag)
        ask = partial(self._context.python, code, self._judge_access, access, variable, pointers)
        if not (operand.base or operand.scaled):
            if self._overrun(operand.displacement, operand.size, "", variable, (), False):
                ask()
        elif not 0 < operand.size <= WIDEST:
            ask()
        elif variable:
            with code.borrow("rcx", "rsi"):
                code.emit(f"lea rsi, {operand._replace(size=0)}")
                code.emit(_bounds(f"{-variable.address}", f"{~_size(variable)}", operand.size))
                code.emit("jrcxz .fine")
                ask()
                code.emit(".fine:")
        else:
            with code.borrow("rcx", "rsi", "rdi"):
                code.emit(f"lea rsi, {operand._replace(size=0)}")
                code.emit(self._shadow.look_up())
                code.emit(self._tag_check(pointers, operand.size))
                is_frame = operand.base is not None and operand.base.number == RSP
                code.emit(_shadow_check(operand.size, access.reads, access.writes, not is_frame))
                self._write_ending(code, access, ask)

    def _tag_check(self, pointers: tuple[int, ...], size: int) -> str:
        if not pointers or not self._pointers.variables:
            return "mov ecx, 0"
        table, cell, text = self._pointers.table, self._pointers.cell(pointers[0]), ""
        if len(pointers) > 1:  # rdi is needed for the sum, so it waits in a cell.
            cells = self._context.cells
            text = f"""
                mov     [{cells.second}], rdi
                mov     ecx, [{cell}]
                mov     edi, [{self._pointers.cell(pointers[1])}]
                lea     ecx, [rcx + rdi]
                mov     [{cells.first}], ecx
                mov     rdi, [{cells.second}]
            """
            cell = cells.first
        start, flipped = f"[{table + START} + rcx]", f"[{table + SIZE} + rcx]"
        return text + _bounds(start, flipped, size, f"mov ecx, [{cell}]")

    @staticmethod
    def _write_ending(code: Code, access: MemoryAccess, ask: Callable[[], None]) -> None:
        code.emit("jrcxz .fine")
        ask()
        if access.writes:
            code.emit(f"jmp .judged\n.fine:\n{_marking(access.operand.size)}\n.judged:")
        else:
            code.emit(".fine:")

    def write_compiled_checks(self, code: Code, instruction: Instruction) -> None:
        """For the user's C. A compiler reads unwritten padding and joins variables on purpose."""
        for access in _accesses(instruction):
            operand = access.operand
            base = operand.base.number if operand.base and not operand.scaled else None
            is_frame = base == RSP or (base == RBP and operand.displacement < 0)
            is_partial = instruction.mnemonic.startswith(_PARTIAL)
            if is_frame or is_partial or not 0 < operand.size <= WIDEST:
                if access.writes:
                    self._write_mark(code, operand)
            elif operand.base or operand.scaled:
                with code.borrow("rcx", "rsi", "rdi"):
                    code.emit(f"lea rsi, {operand._replace(size=0)}")
                    code.emit(self._shadow.look_up())
                    code.emit("mov ecx, 0\n" + _shadow_check(operand.size, False, True, False))
                    ask = partial(self._context.python, code, self._judge_compiled, access)
                    self._write_ending(code, access, ask)

    def write_marks(self, code: Code, instruction: Instruction) -> None:
        """For a library: only note the stack that it writes, which may be the user's buffer."""
        for access in _accesses(instruction):
            if access.writes:
                self._write_mark(code, access.operand)

    def _write_mark(self, code: Code, operand: MemoryOperand) -> None:
        if (operand.base or operand.scaled) and 0 < operand.size <= WIDEST:
            with code.borrow("rcx", "rsi", "rdi"):
                code.emit(f"lea rsi, {operand._replace(size=0)}")
                code.emit(self._shadow.look_up(library=True))
                code.emit(_marking(operand.size))

    # Python's part

    def _judge_access(
        self,
        access: MemoryAccess,
        variable: Symbol | None,
        pointers: tuple[int, ...],
        machine: Machine,
        instruction: Instruction,
    ) -> None:
        address, size = machine.address_of(access.operand), access.operand.size or _XSAVE_BYTES
        if machine.memory.reach(address, size, WRITE if access.writes else READ) < size:
            return  # It will crash, and the crash report says more.
        verb = "writes" if access.writes else "reads"
        by_pointer = not access.writes and access.operand.base is not None
        finding: tuple[type[errors.Error], str] | None = None
        if on_stack(address):
            finding = self._stack_fault(access, address, size)
        elif what := self._overrun(address, size, verb, variable, pointers, by_pointer):
            finding = errors.VariableOverrun, what
        else:
            finding = self._forbidden(address, size, access.writes)
        if finding and self._context.report(finding[0], instruction.address, finding[1]):
            return
        if self._context.image.section_at(address) is None:
            for register in pointers:  # It has come to point elsewhere by means that were not seen.
                self._pointers.give_up_on(register)
        if access.writes:
            self.note_written(address, size)

    def _judge_compiled(
        self, access: MemoryAccess, machine: Machine, instruction: Instruction
    ) -> None:
        address, size = machine.address_of(access.operand), access.operand.size
        if on_stack(address):
            finding = self._stack_fault(access._replace(reads=False), address, size)
        else:
            finding = self._forbidden(address, size, access.writes)
        if finding and self._context.report(finding[0], instruction.address, finding[1]):
            return
        if access.writes:
            self.note_written(address, size)

    def _forbidden(
        self, address: int, size: int, writes: bool
    ) -> tuple[type[errors.Error], str] | None:
        is_forbidden = 1 in self._shadow.read(GUARDED, address, size)
        return self._judge(address, size, writes) if is_forbidden else None

    def note_written(self, address: int, size: int) -> None:
        if on_stack(address):
            self._shadow.allow(address, address + size)

    def _stack_fault(
        self, access: MemoryAccess, address: int, size: int
    ) -> tuple[type[errors.Error], str] | None:
        rsp = self._context.machine.registers[RSP]
        if access.writes and (frame := self._calls.holds_return_address(address, size, rsp)):
            name = self._calls.callee_name(frame.entry)
            return errors.CallerStackWritten, f"overwrites the return address of {name}"
        written = self._shadow.read(READABLE, address, size)
        if access.reads and 0 in written and not (1 in written and is_whole_vector(address, size)):
            where = f"[rsp{address - rsp:+}]"
            what = f"reads {_bytes(size)} at {where}, but not all of that stack has been written"
            return errors.UnwrittenStackRead, what
        return None

    def _overrun(
        self,
        address: int,
        size: int,
        verb: str,
        origin: Symbol | None,
        pointers: tuple[int, ...],
        is_read_by_pointer: bool,
    ) -> str | None:
        """An access is wrong if it runs past a variable's end, or lands outside the variable that
        its address was made from."""
        origin = origin or self._origin(pointers)
        if origin is None or origin.address <= address < origin.end:
            if origin is None and is_read_by_pointer and is_whole_vector(address, size):
                return None
            return self.spill(verb, address, size)
        region = self._context.machine.memory.region(address)
        if region is None or region.name != "program":
            return None
        landing = self._symbols.around(address)
        what = (
            f"{verb} {origin.name}{address - origin.address:+}, which is outside {_sized(origin)}"
        )
        return f"{what} and in {landing.name}" if landing else what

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

    def spill(self, verb: str, address: int, size: int) -> str | None:
        """What is wrong if these bytes begin in a variable and run past its end."""
        variable = self._symbols.around(address)
        if variable is None or variable.code or variable.library or address + size <= variable.end:
            return None
        what = f"{verb} {size} bytes at {self._symbols.name(address)}, which runs out of"
        beyond = range(variable.end, min(address + size, variable.end + 4096))
        after = next(filter(None, map(self._symbols.around, beyond)), None)
        return f"{what} {_sized(variable)}" + (f" into {after.name}" if after else "")


def is_whole_vector(address: int, size: int) -> bool:
    """String routines read the aligned vector that holds a string's end, which cannot fault."""
    return size >= 16 and address % size == 0


def _discards(instruction: Instruction) -> bool:
    """`pop rcx` is a short way to write `add rsp, 8`. Any scratch register but rax may serve."""
    target = instruction.operands[0] if instruction.mnemonic == "pop" else None
    return isinstance(target, Register) and target.number not in (RAX, RSP, *SYSTEM_V.callee_saved)


def _accesses(instruction: Instruction) -> Iterator[MemoryAccess]:
    """Without thread-local data, gathers, and the return address of a `call` or `ret`."""
    for access in instruction.accesses:
        operand = access.operand
        is_odd = operand.scaled and (operand.scaled.kind == VECTOR or operand.scaled.size == 1)
        is_return_address = instruction.flow == RETURN or (
            instruction.flow == CALL and access.writes
        )
        if not (operand.segment or is_odd or is_return_address) and (access.reads or access.writes):
            yield access


def _bounds(minus_start: str, flipped_size: str, size: int, load_tag: str = "") -> str:
    """Code that leaves rcx not zero if an access at rsi is outside a variable.

    It makes two numbers that are negative only then, and adds their top bytes.
    """
    return f"""
        {load_tag}
        mov     rcx, {minus_start}
        lea     rsi, [rsi + rcx]            ; the offset in the variable
        {load_tag}
        mov     rcx, {flipped_size}
        lea     rcx, [rcx + rsi + {size}]
        not     rcx                         ; the bytes that are left after the access
        bswap   rcx
        bswap   rsi
        movzx   ecx, cl
        movzx   esi, sil
        lea     ecx, [rcx + rsi]
    """


def _parts(size: int) -> Iterator[tuple[int, int]]:
    """The offset and size of each load that covers so many bytes."""
    offset = 0
    while offset < size:
        part = next(part for part in _LOADS if part <= size - offset)
        yield offset, part
        offset += part


def _ones(size: int) -> int:
    return int.from_bytes(b"\1" * size, "little")


@cache
def _shadow_check(size: int, reads: bool, writes: bool, may_be_static: bool) -> str:
    """Code that adds to rcx what the shadow at rdi has against an access."""
    add, lines = "lea rcx, [rcx + rsi]", []
    for offset, part in _parts(size):
        if reads:  # Add 1 for each byte, less the 1 that each readable byte has.
            lines += [_LOADS[part].format(f"rdi + {READABLE + offset}"), "not rsi", add]
            lines += [f"mov rsi, {_ones(part) + 1}", add]
        if writes:
            lines += [_LOADS[part].format(f"rdi + {GUARDED + offset}"), add]
    if size > 1 and may_be_static:
        bit = (size - 1).bit_length() - 1  # Move that bit to bit 7, and drop the ones above it.
        lines += [_LOADS[1].format(f"rdi + {ENDS}"), f"rorx esi, esi, {25 + bit}"]
        lines += ["movzx esi, sil", add]
    return "\n".join(lines)


@cache
def _marking(size: int) -> str:
    """Code that marks the shadow at rdi as written."""
    stores = (f"mov [rdi + {READABLE + at}], {_STORED[part]}" for at, part in _parts(size))
    return "\n".join([f"mov rsi, {_ones(8)}", *stores])


def _size(variable: Symbol) -> int:
    return variable.end - variable.address


def _bytes(count: int) -> str:
    return f"{count} byte{'' if count == 1 else 's'}"


def _sized(variable: Symbol) -> str:
    return f"{variable.name} ({_bytes(_size(variable))})"
