"""The code that is added at each call and return.

It gathers in rax every reason for a closer look, and jumps once. In the usual case it then pushes
or pops a frame of the shadow call stack by itself. Otherwise it calls a routine of
call_routines.py, which in turn may ask Python.
"""

from __future__ import annotations

from collections.abc import Sequence

from harness.linux.start import STACK_BOTTOM
from harness.machine.conventions import STACK_ALIGNMENT
from harness.machine.instruction import Instruction
from harness.machine.registers import NAMES, RAX
from harness.machine.rewrite.code import TARGET, Code
from harness.machine.rewrite.templates import WIDE, Templates
from harness.observe.calls import popped_by
from harness.observe.strict import heap_code, spares
from harness.observe.strict.call_routines import call_routine, entry_routine, return_routine
from harness.observe.strict.calls import GENERAL_REGISTERS, Calls
from harness.observe.strict.context import Author, Context
from harness.observe.strict.frames import (
    ENTRY,
    FLAGS,
    FLAGS_SHIFT,
    FRAME_BYTES,
    FROM_ASSEMBLY,
    FROM_OUTSIDE,
    FROM_USER,
    KEPT,
    PROMISED,
    REGISTERS,
    SITE,
    WATCHED,
)
from harness.observe.strict.shadow import EIGHT_ONES, GUARDED, READABLE
from harness.observe.strict.stack import STACK_BITS

_CALLER_FLAGS = {
    Author.ASSEMBLY: FROM_USER | FROM_ASSEMBLY,
    Author.COMPILER: FROM_USER,
    Author.LIBRARY: 0,
}
_SITE, _ENTRY = WIDE  # They stand for the numbers that differ from place to place.
_UNLESS_ON_MAIN_STACK = f"""
    mov     rax, {-STACK_BOTTOM}
    add     rax, rsp
    shr     rax, {STACK_BITS}
"""


class CallCode:
    """Writes the code at calls and returns. `released` is always the number of bytes below rsp
    that the block has just given up."""

    def __init__(self, context: Context, calls: Calls) -> None:
        self._context, self._calls = context, calls
        #: Clear them when the convention changes.
        self.templates = Templates()

    def write_call(
        self, code: Code, call: Instruction, author: Author, flags: int, released: int
    ) -> None:
        """After the push. `flags` are for the frame."""
        site = call.address + ((flags | _CALLER_FLAGS[author]) << FLAGS_SHIFT)
        is_assembly, is_direct = author is Author.ASSEMBLY, call.target is not None
        numbers = site, call.target or 0
        self.templates.paste(code, self._call, is_assembly, is_direct, released, wide=numbers)

    def _call(self, code: Code, is_assembly: bool, is_direct: bool, released: int) -> None:
        context = self._context
        load_entry = f"mov rdx, {_ENTRY}" if is_direct else f"mov rdx, [{TARGET}]"
        spares.borrow_exactly(code, "rax", "rcx", "rdx")
        with code.borrow_flags():
            if is_assembly:
                code.emit(load_entry)
            code.emit(_test_call(context, is_assembly, released))
            code.emit(f"mov rax, {_SITE}\n{load_entry}")
            code.call(call_routine(context, is_assembly))
            code.emit("test ecx, ecx\njz .done")
            code.python(context.handler(self._calls.judge_call))
            code.emit(f"jmp .done\n.usual:\nmov rax, {_SITE}\n{load_entry}")
            code.emit(_usual_call(context, released))
        spares.release(code)

    def write_entry(self, code: Code) -> None:
        """After a call or a tail call by compiled code, which may lead to assembly."""
        self.templates.paste(code, self._entry)

    def _entry(self, code: Code) -> None:
        spares.borrow_exactly(code, "rax", "rdx")
        with code.borrow_flags():
            code.call(entry_routine(self._context))
        spares.release(code)

    def write_return(self, code: Code, ret: Instruction, author: Author, released: int) -> None:
        """After the pop."""
        kept = self._kept_around(ret) if author is Author.ASSEMBLY else None
        self.templates.paste(code, self._return, author, popped_by(ret), kept, released)

    def _return(
        self, code: Code, author: Author, popped: int, kept: tuple[int, ...] | None, released: int
    ) -> None:
        context, is_assembly = self._context, author is Author.ASSEMBLY
        spares.borrow_exactly(code, "rax", "rcx", "rdx")
        with code.borrow_flags():
            own = _own_values(code)
            code.emit(_test_return(context, is_assembly, popped, own, kept, released))
            code.call(return_routine(context, is_assembly, popped, own))
            code.emit(f"test ecx, ecx\njz .done\nmov [{context.cells.first}], rcx")
            if author is Author.LIBRARY:
                with code.borrow("rsi", "rdi"):
                    code.emit(f"mov rsi, {own[RAX]}")
                    code.call(heap_code.leaving_allocator(context))
                code.emit("test ecx, ecx\njz .done")
            code.python(context.handler(self._calls.judge_return))
            code.emit(_usual_return(context, popped, released))
        spares.release(code)

    def _kept_by(self, entry: int) -> tuple[int, ...]:
        """The registers that the routine at this address has promised not to change."""
        changed = self._calls.promises[entry]
        return tuple(number for number in GENERAL_REGISTERS if NAMES[number] not in changed)

    def _kept_around(self, ret: Instruction) -> tuple[int, ...] | None:
        """The same for the routine that holds this `ret`, or None if that has made no promise."""
        if not (self._calls.promises and self._context.holds_convention):
            return None
        routine = self._context.image.symbols.around(ret.address)
        if routine is None or routine.address not in self._calls.promises:
            return None
        return self._kept_by(routine.address)

    def write_promise(self, code: Code, entry: int) -> None:
        """At a routine that has declared its registers: if it has just been called, save them in
        its frame. If it was reached by a jump, they go to a frame that nothing reads."""
        kept = self._kept_by(entry)
        code.release()
        with code.borrow("rax", "rcx", "rdx"), code.borrow_flags():
            code.emit(f"mov rax, {entry}")
            code.emit(_save_promised(self._context, kept, _own_values(code)))


def _test_call(context: Context, is_assembly: bool, released: int) -> str:
    """Puts the innermost frame in rcx, and jumps to `.usual` if the call is a usual one. For
    assembly, rdx must hold the routine's address."""
    cells = context.cells
    lines = [_UNLESS_ON_MAIN_STACK]
    if is_assembly:
        lines.append(f"""
            movzx   ecx, dx
            xor     rdx, [{cells.approved} + rcx*8]     ; 0 if it needs no alignment
            lea     ecx, [rsp + 8]
            cmovz   ecx, edx
            and     ecx, {STACK_ALIGNMENT - 1}
            or      rcx, [{cells.attention}]
            or      rax, rcx
        """)
    lines.append(f"""
            mov     rcx, [{cells.top}]
            cmp     [rcx], rsp
            cmovbe  rax, rcx                ; That call never returned.
            cmp     rcx, {context.frames.limit - FRAME_BYTES}
            cmovae  rax, rcx
    """)
    if not context.compared_vectors:
        lines.append("test rax, rax\njz .usual")
    lines.append(f"mov qword [{cells.just_released}], {released}")
    return "\n".join(lines)


def _usual_call(context: Context, released: int) -> str:
    """rcx is the innermost frame, rax the new frame's SITE, and rdx its ENTRY."""
    saves = (f"mov [rcx + {REGISTERS + 8 * n}], {NAMES[n]}" for n in context.compared_registers)
    return f"""
            add     rcx, {FRAME_BYTES}
            mov     [{context.cells.top}], rcx
            mov     [rcx], rsp
            mov     [rcx + {ENTRY}], rdx
            mov     [rcx + {SITE}], rax
        {_lines(*saves)}
            mov     rcx, {context.shadow.stack_offset}
            mov     rdx, {EIGHT_ONES}
            mov     [rsp + rcx + {READABLE}], rdx
            mov     [rsp + rcx + {GUARDED}], rdx
        {_mark_unwritten(released)}
        .done:
    """


def _test_return(
    context: Context,
    is_assembly: bool,
    popped: int,
    own: tuple[str, ...],
    kept: tuple[int, ...] | None,
    released: int,
) -> str:
    """Puts the innermost frame in rcx, and jumps to `.usual` if the return is a usual one.

    `kept` are the registers that the routine is expected to have promised, if any.
    """
    cells = context.cells
    note_released = f"mov qword [{cells.just_released}], {released}"
    if context.compared_vectors or (context.holds_convention and popped != 8):
        return note_released
    tested_flags = PROMISED | FROM_OUTSIDE | WATCHED | (0 if is_assembly else FROM_ASSEMBLY)
    expected_flags = 0 if kept is None else PROMISED
    # Each of these leaves rdx zero if all is as expected.
    tests = [
        f"lea rdx, [rsp - {popped}]\nxor rdx, [rcx]",
        f"movzx edx, byte [rcx + {FLAGS}]\nand edx, {tested_flags}\nxor edx, {expected_flags}",
    ]
    if is_assembly:
        tests.append(f"mov rdx, [{cells.attention}]")
    if kept is not None:
        tests.append(f"mov rdx, [rcx + {KEPT}]\nxor rdx, {_bit_for_each(kept)}")
    for number in context.compared_registers if kept is None else kept:
        tests.append(f"mov rdx, [rcx + {REGISTERS + 8 * number}]\nxor rdx, {own[number]}")
    return _lines(
        _UNLESS_ON_MAIN_STACK,
        f"mov rcx, [{cells.top}]",
        *(f"{test}\nor rax, rdx" for test in tests),
        "jz .usual",
        note_released,
    )


def _usual_return(context: Context, popped: int, released: int) -> str:
    """rcx is the innermost frame."""
    return f"""
            jmp     .done
        .usual:
            sub     rcx, {FRAME_BYTES}
            mov     [{context.cells.top}], rcx
            mov     rcx, {context.shadow.stack_offset}
            mov     qword [rsp + rcx + {GUARDED - popped}], 0
        {_mark_unwritten(released)}
        .done:
    """


def _mark_unwritten(size: int) -> str:
    """For so many bytes below rsp. rcx is the distance from the stack to its shadow."""
    offsets = range(READABLE - 8, READABLE - size - 8, -8)
    return _lines(*(f"mov qword [rsp + rcx + {offset}], 0" for offset in offsets))


def _save_promised(context: Context, kept: tuple[int, ...], own: tuple[str, ...]) -> str:
    """rax is the routine's address."""
    saves = []
    for number in kept:
        field = f"[rcx + {REGISTERS + 8 * number}]"
        if own[number] == NAMES[number]:
            saves.append(f"mov {field}, {own[number]}")
        else:
            saves.append(f"mov rax, {own[number]}\nmov {field}, rax")
    return f"""
            mov     rcx, [{context.cells.top}]
            xor     rax, [rcx + {ENTRY}]
            mov     rdx, rsp
            xor     rdx, [rcx]
            or      rax, rdx
            movzx   edx, byte [rcx + {FLAGS}]
            and     edx, {PROMISED}         ; set if this is a loop back to its first instruction
            or      rax, rdx
            mov     rax, {context.frames.unread}
            cmovnz  rcx, rax
            or      byte [rcx + {FLAGS}], {PROMISED}
            mov     qword [rcx + {KEPT}], {_bit_for_each(kept)}
        {_lines(*saves)}
    """


def _bit_for_each(registers: Sequence[int]) -> int:
    return sum(1 << number for number in registers)


def _lines(*lines: str) -> str:
    return "\n".join(lines)


def _own_values(code: Code) -> tuple[str, ...]:
    """Where the program's value of each general register is, since some are on loan."""
    slots = {loan.register: f"[{loan.slot}]" for loan in reversed(code.loans)}
    return tuple([slots.get(name, name) for name in NAMES[:16]])
