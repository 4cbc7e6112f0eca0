"""The code that is added before each access to memory.

It adds up several numbers, each of which is zero if all is well and negative if not. A negative sum
calls accesses.py to judge. The code has no jump and changes no flag.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from harness.binary.symbols import Symbol
from harness.machine.conventions import SYSTEM_V
from harness.machine.instruction import CALL, RETURN, Instruction, MemoryAccess
from harness.machine.operands import VECTOR, MemoryOperand, Register
from harness.machine.registers import RAX, RBP, RSP
from harness.machine.rewrite.code import Code
from harness.machine.rewrite.sites import Handler
from harness.observe.strict import spares, stack
from harness.observe.strict.accesses import Accesses
from harness.observe.strict.context import Context
from harness.observe.strict.pointers import (
    FLIPPED_SIZE,
    LARGEST_STEP,
    MINUS_START,
    NONE,
    Pointers,
    pointer_registers,
)
from harness.observe.strict.shadow import (
    EIGHT_ONES,
    ENDS,
    GUARDED,
    READABLE,
    STACK_MARGIN,
    WIDEST,
)
from harness.observe.strict.spares import Spare

#: These may touch less than their operand, and the flushes touch nothing.
_PARTIAL = ("maskmov", "vmaskmov", "vpmaskmov", "clflush", "xrstor", "fxrstor")
_CACHED_TEXTS = 1 << 12


class ShadowAt(NamedTuple):
    """How the added code reaches the shadow of one access."""

    prepare: str  # code that must run just before each use of `expression`
    expression: str


class AccessCode:
    """Writes the checks and marks for the accesses of each kind of code."""

    def __init__(
        self, context: Context, pointers: Pointers, accesses: Accesses, on_own_stack: Handler
    ) -> None:
        """`on_own_stack` is called when rsp is first found outside the main stack."""
        self._on_own_stack = on_own_stack
        self._context, self._pointers, self._accesses = context, pointers, accesses
        self._shadow = context.shadow
        #: Whether the block that is being copied has tested that rsp is in the main stack.
        self.rsp_is_tested = False

    # The user's assembly

    def write_checks(self, code: Code, instruction: Instruction, known: dict[int, int]) -> None:
        """`known` holds the registers' tags that are certain."""
        for access in _accesses(instruction):
            operand = access.operand
            if instruction.mnemonic.startswith(_PARTIAL) or _discards(instruction):
                if access.writes:
                    self._write_mark(code, operand)
                    code.emit(stack.set_dirty(self._context))
            elif self._is_near_rsp(operand):
                self._write_stack_check(code, instruction, access)
            elif abs(operand.displacement) >= LARGEST_STEP:  # an address, with perhaps an index
                named = self._pointers.variable(self._pointers.addressed(instruction))
                self._write_check(code, access, named, (), known)
            else:
                pointers = pointer_registers(operand)
                if pointers and not operand.scaled and self._adopts(instruction, access):
                    if known.get(pointers[0], NONE) == NONE:
                        self._pointers.write_adoption(code, pointers[0], operand)
                else:
                    pointers = tuple(each for each in pointers if known.get(each) != NONE)
                self._write_check(code, access, None, pointers, known)

    def _adopts(self, instruction: Instruction, access: MemoryAccess) -> bool:
        """Whether a pointer of unknown origin that is used here belongs to the variable that it
        points into. A vector load may be aligned so as to read around a string, so it does not."""
        base = access.operand.base
        if base is None or base.number == RSP or not self._pointers.variables:
            return False
        if not access.writes and access.operand.size >= 16:
            return False
        return self._pointers.walks(instruction, base.number)

    def _write_stack_check(
        self, code: Code, instruction: Instruction, access: MemoryAccess
    ) -> None:
        operand = access.operand
        shadow, total, work = self._write_stack_look_up(code, operand)
        # No return address that is still needed lies below rsp.
        is_guarded = access.writes and operand.displacement + operand.size > 0
        marking = _marking(shadow, operand.size, total) if access.writes else ""
        judge = self._context.handler(self._accesses.judge, access, None, ())
        if access.reads and operand.displacement < 0 and not self._context.has_red_zone:
            code.python(judge)
        elif access.reads or is_guarded:
            code.emit(f"mov {total.dword}, 0")
            code.emit(_shadow_sum(shadow, operand.size, total, work, access.reads, is_guarded))
            code.python_if_negative(total.qword, judge, otherwise=marking)
        else:
            code.emit(marking)
        is_push = instruction.mnemonic.startswith("push")
        if access.writes and operand.displacement < 0 and not is_push:
            code.emit(stack.set_dirty(self._context))

    def _write_check(
        self,
        code: Code,
        access: MemoryAccess,
        named: Symbol | None,
        pointers: tuple[int, ...],
        known: dict[int, int],
    ) -> None:
        """`named` is the variable that the instruction names. `pointers` are the registers whose
        tags may say which variable it means."""
        operand = access.operand
        judge = self._context.handler(self._accesses.judge, access, named, pointers)
        variable = named
        if len(pointers) == 1 and pointers[0] in known:
            variable = self._pointers.variable(known[pointers[0]])
        if not (operand.base or operand.scaled):
            if self._accesses.is_overrun(access, named):
                code.python(judge)
        elif not 0 < operand.size <= WIDEST:
            code.python(judge)
        elif variable:
            bounds = self._pointers.bounds(variable)
            total, work = spares.borrow(code, 2)
            code.emit(f"lea {total}, {operand._replace(size=0)}")
            code.emit(f"mov {work}, {-bounds.start}\nlea {total}, [{total} + {work}]")
            code.emit(f"mov {work}, {~len(bounds)}")
            code.emit(_bounds_sum(total, work, operand.size))
            code.python_if_negative(total.qword, judge)
        else:
            self._write_pointer_check(code, access, pointers, judge)

    def _write_pointer_check(
        self, code: Code, access: MemoryAccess, pointers: tuple[int, ...], judge: Handler
    ) -> None:
        """For an access that may be to any memory."""
        size, has_variables = access.operand.size, bool(self._pointers.variables)
        total, work, third = spares.borrow(code, 3)
        address = access.operand._replace(size=0)
        has_tag = bool(pointers) and has_variables
        if access.writes or has_tag:
            code.emit(f"lea {total}, {address}")
        if access.writes:
            code.emit(stack.set_dirty_if_just_below_rsp(self._context, total, work))
        if has_tag:
            code.emit(self._tag_sum(pointers, size, total, work, third))
        else:
            code.emit(f"mov {total.dword}, 0")
        if access.reads and not self._context.has_red_zone:
            code.emit(stack.lower_if_below_rsp(address, total, work, third))
        code.emit(self._shadow.look_up(str(address), third, work))
        shadow = ShadowAt("", third.qword)
        if size > 1 and has_variables:
            code.emit(_end_sum(shadow, size, total, work))
        code.emit(_shadow_sum(shadow, size, total, work, access.reads, access.writes))
        marking = _marking(shadow, size, total) if access.writes else ""
        code.python_if_negative(total.qword, judge, otherwise=marking)

    def _tag_sum(
        self, pointers: tuple[int, ...], size: int, total: Spare, work: Spare, tag: Spare
    ) -> str:
        """Code that turns the address in `total` into a negative number if the access is outside
        the variable that the registers' tags stand for, and otherwise into zero."""
        cells, table = self._context.cells, self._pointers.table
        lines = [f"mov {tag.dword}, [{cells.tag(pointers[0])}]"]
        if len(pointers) > 1:
            lines.append(f"mov {work.dword}, [{cells.tag(pointers[1])}]")
            lines.append(f"lea {tag.dword}, [{tag} + {work}]")
        lines += [
            f"mov {work}, [{table + MINUS_START} + {tag}]",
            f"lea {total}, [{total} + {work}]",
            f"mov {work}, [{table + FLIPPED_SIZE} + {tag}]",
            _bounds_sum(total, work, size),
        ]
        return "\n".join(lines)

    # Compiled code

    def write_compiled_checks(self, code: Code, instruction: Instruction) -> None:
        """For the user's C. A compiler reads unwritten padding and joins variables on purpose, so
        only forbidden memory and return addresses are checked."""
        for access in _accesses(instruction):
            operand = access.operand
            base = operand.base.number if operand.base and not operand.scaled else None
            is_frame = base == RSP or (base == RBP and operand.displacement < 0)
            is_partial = instruction.mnemonic.startswith(_PARTIAL)
            if is_frame or is_partial or not 0 < operand.size <= WIDEST:
                if access.writes:
                    self._write_mark(code, operand)
            elif operand.base or operand.scaled:
                total, work, third = spares.borrow(code, 3)
                shadow = ShadowAt("", third.qword)
                code.emit(self._shadow.look_up(str(operand._replace(size=0)), third, work))
                code.emit(f"mov {total.dword}, 0")
                size = operand.size
                code.emit(_shadow_sum(shadow, size, total, work, readable=False, unguarded=True))
                judge = self._context.handler(self._accesses.judge_compiled, access)
                marking = _marking(shadow, size, total) if access.writes else ""
                code.python_if_negative(total.qword, judge, otherwise=marking)

    def write_marks(self, code: Code, instruction: Instruction) -> None:
        """For a library: only note the stack that it writes, which may be the user's buffer."""
        for access in _accesses(instruction):
            if access.writes:
                self._write_mark(code, access.operand)

    def _write_mark(self, code: Code, operand: MemoryOperand) -> None:
        if self._is_near_rsp(operand):
            shadow, value, _ = self._write_stack_look_up(code, operand)
            code.emit(_marking(shadow, operand.size, value))
        elif (operand.base or operand.scaled) and 0 < operand.size <= WIDEST:
            found, work = spares.borrow(code, 2)
            address = str(operand._replace(size=0))
            code.emit(self._shadow.look_up(address, found, work, library=True))
            code.emit(_marking(ShadowAt("", found.qword), operand.size, work))

    # The main stack, whose shadow lies at a fixed distance from it

    def _is_near_rsp(self, operand: MemoryOperand) -> bool:
        """Whether the short way to the stack's shadow serves for this operand."""
        return (
            operand.base is not None
            and operand.base.name == "rsp"
            and operand.scaled is None
            and abs(operand.displacement) < STACK_MARGIN // 2
            and 0 < operand.size <= WIDEST
            and not self._context.has_own_stack
        )

    def _write_stack_look_up(
        self, code: Code, operand: MemoryOperand
    ) -> tuple[ShadowAt, Spare, Spare]:
        """Returns the operand's shadow and two registers. Using the shadow changes the second."""
        total, work = spares.borrow(code, 2)
        if not self.rsp_is_tested:
            code.emit(stack.negative_unless_on_main_stack(total, work))
            code.python_if_negative(total.qword, self._on_own_stack)
            self.rsp_is_tested = True
        prepare = f"mov {work}, {self._shadow.stack_offset}"
        return ShadowAt(prepare, f"rsp + {work} + {operand.displacement}"), total, work


def _discards(instruction: Instruction) -> bool:
    """`pop rcx` is a short way to write `add rsp, 8`. Any scratch register but rax may serve."""
    target = instruction.operands[0] if instruction.mnemonic == "pop" else None
    return isinstance(target, Register) and target.number not in (RAX, RSP, *SYSTEM_V.callee_saved)


def _accesses(instruction: Instruction) -> Iterator[MemoryAccess]:
    """Without thread-local data, gathers, `xlat`, and the return address of a `call` or `ret`."""
    flow = instruction.flow
    for access in instruction.accesses:
        index = access.operand.scaled
        has_odd_index = index is not None and (index.kind == VECTOR or index.size == 1)
        is_return_address = flow == RETURN or (flow == CALL and access.writes)
        if access.operand.segment or has_odd_index or is_return_address:
            continue
        if access.reads or access.writes:
            yield access


@lru_cache(_CACHED_TEXTS)
def _bounds_sum(offset: Spare, flipped_size: Spare, size: int) -> str:
    """Given an access's offset in a variable, and the variable's size with all bits flipped: code
    that leaves `offset` negative if the access is outside the variable, and otherwise zero."""
    left = flipped_size
    return f"""
        lea     {left}, [{flipped_size} + {offset} + {size}]
        not     {left}                      ; the bytes that are left after the access
        rorx    {left}, {left}, 56
        movsx   {left}, {left.byte}         ; its top byte: -1 if it is negative, or else 0
        rorx    {offset}, {offset}, 56
        movsx   {offset}, {offset.byte}
        lea     {offset}, [{offset} + {left}]
    """


def _parts(size: int) -> Iterator[tuple[int, int]]:
    """The offset and size of each load that covers so many bytes."""
    offset = 0
    while offset < size:
        part = next(part for part in (8, 4, 2, 1) if part <= size - offset)
        yield offset, part
        offset += part


def _load(target: Spare, shadow: ShadowAt, offset: int, size: int) -> str:
    source = f"[{shadow.expression} + {offset}]"
    if size >= 4:
        return f"{shadow.prepare}\nmov {target.sized(size)}, {source}"
    return f"{shadow.prepare}\nmovzx {target.dword}, {'word' if size == 2 else 'byte'} {source}"


@lru_cache(_CACHED_TEXTS)
def _shadow_sum(
    shadow: ShadowAt, size: int, total: Spare, work: Spare, readable: bool, unguarded: bool
) -> str:
    """Code that lowers `total` unless all the bytes are as the last two arguments require."""
    lines, constant = [], 0
    for offset, part in _parts(size):
        if readable:  # Add the shadow's bytes, and subtract what they should be.
            lines += [_load(work, shadow, READABLE + offset, part)]
            lines += [f"lea {total}, [{total} + {work}]"]
            constant -= int.from_bytes(b"\1" * part, "little")
        if unguarded:  # Subtract the shadow's bytes, which should be zero.
            lines += [_load(work, shadow, GUARDED + offset, part), f"not {work}"]
            lines += [f"lea {total}, [{total} + {work} + 1]"]
    if constant:
        lines += [f"mov {work}, {constant}", f"lea {total}, [{total} + {work}]"]
    return "\n".join(lines)


@lru_cache(_CACHED_TEXTS)
def _end_sum(shadow: ShadowAt, size: int, total: Spare, work: Spare) -> str:
    """Code that lowers `total` if the access may run past the end of a variable."""
    bit = (size - 1).bit_length() - 1
    return f"""
        {_load(work, shadow, ENDS, 1)}
        rorx    {work.dword}, {work.dword}, {25 + bit}      ; Move that bit to bit 7.
        movsx   {work}, {work.byte}
        lea     {total}, [{total} + {work}]
    """


@lru_cache(_CACHED_TEXTS)
def _marking(shadow: ShadowAt, size: int, value: Spare) -> str:
    """Code that marks the bytes as written."""
    stores = (
        f"mov [{shadow.expression} + {READABLE + offset}], {value.sized(part)}"
        for offset, part in _parts(size)
    )
    return "\n".join([shadow.prepare, f"mov {value}, {EIGHT_ONES}", *stores])
