"""What the floating-point replacements have in common."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from harness.machine import private
from harness.machine.isa.floating import record, window
from harness.machine.isa.floating.state import NOTE, UNUSUAL
from harness.machine.isa.floating.words import ALL_MASKED

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Processor, Replacement
    from harness.machine.rewrite.code import Code
    from harness.machine.rewrite.sites import Handler


@cache
def fields() -> window.Layout:
    """The addresses at which the guest reads the fields of the window."""
    return window.Layout(*(private.WINDOWS + offset for offset in window.layout()))


def dwords(*lanes: int) -> str:
    """A constant vector, as an operand. One value fills all four lanes."""
    return f"[{private.constant(struct.pack('<4I', *lanes * (4 // len(lanes))))}]"


@cache
def x87_offset(place: int) -> str:
    """Code that puts in rcx the offset of st(place) among the x87's registers. No flag changes."""
    return f"""
        mov ecx, [{fields().top}]
        lea ecx, [rcx + {place}]
        rorx ecx, ecx, 27
        movzx ecx, cl
        rorx ecx, ecx, 1
    """


@cache
def is_c1_deferred() -> str:
    """Code that leaves zero in rcx unless Python has yet to work out C1. No flag changes."""
    table = bytes(record.note_in(byte) >= record.FIRST_DEFERRED for byte in range(256))
    return f"movzx ecx, byte [{NOTE}]\nmovzx ecx, byte [rcx + {private.constant(table)}]"


def store_environment(address: int) -> str:
    """Unicorn's own `fnstenv`, as bytes, since the assembler cannot tell its two sizes apart."""
    return _with_address("0xD9, 0x34", address)


def load_environment(address: int) -> str:
    """Unicorn's own `fldenv`."""
    return _with_address("0xD9, 0x24", address)


def _with_address(opcode: str, address: int) -> str:
    return f"db {opcode}, 0x25, {', '.join(map(str, address.to_bytes(8, 'little')[:4]))}"


def run_inner(code: Code, instruction: Instruction, inner: Replacement | None) -> None:
    """Write an instruction's replacement, or the instruction itself if it has none."""
    if inner:
        inner(code, instruction)
    else:
        code.original()


@contextmanager
def or_python(code: Code, handler: Handler, *borrowed: str) -> Iterator[None]:
    """Write a quick path, with the flags and these registers borrowed. It may jump to `.python`
    to have the handler carry out the instruction instead."""
    with code.borrow("flags", *borrowed):
        yield
        code.emit("jmp .carried_out\n.python:")
        code.python(handler)
        code.emit(".carried_out:")


def require_usual_x87(code: Code) -> None:
    """Within `or_python`: call Python if an x87 exception is unmasked or a value is unusual."""
    if "careful" in code.modes:
        at = fields()
        code.emit(f"""
            cmp byte [{at.control}], {ALL_MASKED}
            jne .python
            test dword [{at.tags}], {UNUSUAL * 0x0101_0101}
            jnz .python
            test dword [{at.tags + 4}], {UNUSUAL * 0x0101_0101}
            jnz .python
        """)


def python_unless_rcx_is_zero(code: Code, handler: Handler) -> AbstractContextManager[None]:
    """As `or_python`, but without the flags, which cost more to borrow than most instructions take.
    The `with` block is the quick path. rcx must be borrowed, and its value fit in 16 bits."""
    return code.python_instead_unless_zero("rcx", handler)


# These handlers import the exact model only when it is needed, which for most programs is never.


def exact_sse(machine: Processor, instruction: Instruction) -> None:
    from harness.machine.isa.floating.exact_sse import carry_out

    carry_out(machine, instruction)


def exact_x87(machine: Processor, instruction: Instruction) -> None:
    from harness.machine.isa.floating.exact_x87 import carry_out

    carry_out(machine, instruction)
