"""Replacements for the instructions that read or load floating-point settings and flags.

A C library runs these on many calls, so the usual cases stay in the guest. The guest cannot clear
a flag that Unicorn has gathered, nor switch to careful mode: that is for Python.
"""

from __future__ import annotations

from array import array
from functools import cache
from typing import TYPE_CHECKING

from harness.machine import private
from harness.machine.isa.floating import image, record, window
from harness.machine.isa.floating.state import NOTE, RECORD
from harness.machine.isa.floating.words import (
    ALL_MASKED,
    C1,
    CONTROL_BITS,
    EXCEPTIONS,
    MODE_BITS,
    PENDING,
)
from harness.machine.isa.floating.writing import (
    fields,
    is_c1_deferred,
    load_environment,
    or_python,
    python_unless_rcx_is_zero,
    require_usual_x87,
    store_environment,
)
from harness.machine.operands import MemoryOperand, register

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Processor, Replacement
    from harness.machine.rewrite.code import Code

_COPY = private.scratch(32)
_ENVIRONMENT_SIZE = 28
_RESERVED_IN_MXCSR = 0xFFFF_0000
#: The bits of a control word other than its rounding, precision and infinity controls.
_FIXED_CONTROL_BITS = 0xFFFF & ~CONTROL_BITS | EXCEPTIONS


def replacement(instruction: Instruction) -> Replacement:
    mnemonic, operand = instruction.mnemonic.removeprefix("v"), instruction.memory
    if mnemonic.endswith("env") and operand and operand.size != _ENVIRONMENT_SIZE:
        return _in_python
    return _WRITERS.get(mnemonic, _in_python)


def _exactly(machine: Processor, instruction: Instruction) -> None:
    from harness.machine.isa.floating.exact_controls import carry_out

    carry_out(machine, instruction)


def _in_python(code: Code, _instruction: Instruction) -> None:
    code.python(_exactly)


def _operand(instruction: Instruction) -> MemoryOperand:
    assert instruction.memory
    return instruction.memory


@cache
def _or_table() -> int:
    """The address of a table that has a | b at 256 * b + a. Here a is the low byte of MXCSR, and
    b is Unicorn's flags. Each row is worked out as one long integer, which is quick."""
    row, ones = int.from_bytes(bytes(range(256))), int.from_bytes(b"\1" * 256)
    return private.constant(b"".join((row | b * ones).to_bytes(256) for b in range(EXCEPTIONS + 1)))


def _store_mxcsr(code: Code, instruction: Instruction) -> None:
    """MXCSR is the value that was last loaded, with the flags that Unicorn has gathered since.
    A table joins the two, since `or` would change rflags."""
    at = fields()
    with code.borrow("general", "general") as (value, flags):
        code.emit(f"""
            movzx {value}, byte [{at.mxcsr}]
            movzx {flags}, byte [{at.sse + window.FLAGS}]
            rorx {flags}, {flags}, 56
            movzx {flags}, byte [{value} + {flags} + {_or_table()}]
            movzx {value}, byte [{at.mxcsr + 1}]
            rorx {value}, {value}, 56
            lea {value}, [{value} + {flags}]
            mov {_operand(instruction)}, {register(value).resized(4)}
        """)


def _load_mxcsr(code: Code, instruction: Instruction) -> None:
    """The guest does it if both the old and the new settings are the usual ones, and no flag has
    to be cleared."""
    at, kept_bits = fields(), _RESERVED_IN_MXCSR | MODE_BITS
    with or_python(code, _exactly, "rax", "rcx"):
        code.emit(f"""
            mov eax, {_operand(instruction)}
            mov [{_COPY}], eax
            mov ecx, [{at.mxcsr}]
            xor ecx, {image.INITIAL_MXCSR}
            xor eax, {image.INITIAL_MXCSR}
            or ecx, eax
            and ecx, {kept_bits}
            not eax
            and al, [{at.sse + window.FLAGS}]   ; the flags that would have to be cleared
            or cl, al
            test ecx, ecx
            jnz .python
            ldmxcsr [{_COPY}]
        """)


def _load_control(code: Code, instruction: Instruction) -> None:
    """C compilers change the rounding around each conversion to an integer, so in the usual mode
    this borrows no flags."""
    if "careful" in code.modes:
        with or_python(code, _exactly, "rcx"):
            require_usual_x87(code)
            code.emit(f"""
                movzx ecx, {_operand(instruction)}
                mov [{_COPY}], ecx
                and ecx, {_FIXED_CONTROL_BITS}
                cmp ecx, {ALL_MASKED}
                jne .python
                fldcw [{_COPY}]
            """)
        return
    # For each high byte of a control word: whether it has reserved bits set.
    has_reserved = private.constant(bytes(byte > CONTROL_BITS >> 8 for byte in range(256)))
    with code.borrow("rcx", "general") as (_, high):
        code.emit(f"""
            movzx ecx, {_operand(instruction)}
            mov [{_COPY}], ecx
            movzx {high}, byte [{_COPY + 1}]
            movzx {high}, byte [{high} + {has_reserved}]
            lea ecx, [rcx - {ALL_MASKED}]
            movzx ecx, cl
            lea rcx, [rcx + {high}]
        """)
        with python_unless_rcx_is_zero(code, _exactly):
            code.emit(f"fldcw [{_COPY}]")


@cache
def _status_word() -> str:
    """Code that puts the true status word in ax, if C1 is not deferred. It uses rcx, and no flag
    changes. A table gives all but the exception flags. Its index is the record's note byte, and
    below that the high byte of Unicorn's status word."""
    table = array("H")
    for note in map(record.note_in, range(record.FIRST_DEFERRED << record.NOTE_SHIFT)):
        for status in range(0, 0x1_0000, 0x100):
            if note != record.C1_IN_STATUS:
                status = status | C1 if note == record.C1_SET else status & ~C1
            table.append(status | PENDING if status & PENDING else status)
    return f"""
        fnstsw ax
        movzx ecx, ah
        mov ch, [{NOTE}]
        mov ax, [rcx*2 + {private.constant(table.tobytes())}]
        movzx ecx, byte [{fields().x87 + window.FLAGS}]
        lea ax, [rax + rcx]
    """


def _store_status(code: Code, instruction: Instruction) -> None:
    with code.borrow("rcx"):
        code.emit(is_c1_deferred())
        with python_unless_rcx_is_zero(code, _exactly):
            if instruction.memory:
                with code.borrow("rax", "general") as (_, spare):
                    word = register(spare).resized(2)
                    code.emit(f"{_status_word()}\nmov {word}, ax")
                    _reload_address(code, instruction)
                    code.emit(f"mov {instruction.memory}, {word}")
            else:
                code.emit(_status_word())


def _reload_address(code: Code, instruction: Instruction) -> None:
    """Give rax and rcx the program's values again, if the operand's address needs them."""
    for name in instruction.uses & {"rax", "rcx"}:
        code.emit(f"mov {name}, [{code.saved(name)}]")


def _clear_flags(code: Code, _instruction: Instruction) -> None:
    """`fnclex` has nothing to do if no flag is set."""
    with code.borrow("rcx"):
        code.emit(f"movzx ecx, byte [{fields().x87 + window.FLAGS}]")
        code.python_unless_zero("rcx", _exactly)


def _initialize(code: Code, _instruction: Instruction) -> None:
    with code.borrow("rcx"):
        code.emit(f"movzx ecx, byte [{fields().x87 + window.FLAGS}]")
        with python_unless_rcx_is_zero(code, _exactly):
            code.emit(f"fninit\nmov qword [{RECORD}], 0")


def _store_environment(code: Code, instruction: Instruction) -> None:
    """Take what Unicorn's `fnstenv` stores, and correct its status word, its reserved bits, and
    the last instruction's address and opcode."""
    operand = _operand(instruction)
    with or_python(code, _exactly, "rax", "rcx", "vector", "vector"):
        first, last = (loan.register for loan in code.loans[-2:])
        require_usual_x87(code)
        code.emit(f"""
            {is_c1_deferred()}
            test ecx, ecx
            jnz .python
            {_status_word()}
            {store_environment(_COPY)}
            or eax, 0xFFFF0000
            mov [{_COPY + 4}], eax
            mov word [{_COPY + 2}], 0xFFFF
            mov word [{_COPY + 10}], 0xFFFF
            mov rax, [{RECORD}]
            mov [{_COPY + 12}], eax
            shr rax, {record.OPCODE_AT - 16}
            and eax, 0x7FF0000
            mov [{_COPY + 16}], eax
            mov dword [{_COPY + 24}], 0xFFFF0000
            movdqu {first}, [{_COPY}]
            movdqu {last}, [{_COPY + 12}]
        """)
        _reload_address(code, instruction)
        # Store nothing unless all can be stored.
        code.emit(f"or {operand.part(0, 1)}, 0\nor {operand.part(operand.size - 1, 1)}, 0")
        code.emit(f"movdqu {operand.part(0, 16)}, {first}\nmovdqu {operand.part(12, 16)}, {last}")


def _load_environment(code: Code, instruction: Instruction) -> None:
    """The guest does it if all exceptions are masked and the exception flags do not change."""
    operand = _operand(instruction)
    with or_python(code, _exactly, "rax", "rcx", "vector"):
        spare = code.loans[-1].register
        require_usual_x87(code)
        for offset in (0, 12):
            code.emit(f"movdqu {spare}, {operand.part(offset, 16)}")
            code.emit(f"movdqu [{_COPY + offset}], {spare}")
        code.emit(f"""
            mov eax, [{_COPY}]
            and eax, {_FIXED_CONTROL_BITS}
            cmp eax, {ALL_MASKED}
            jne .python
            mov al, [{_COPY + 4}]
            cmp al, [{fields().x87 + window.FLAGS}]
            jne .python
            {load_environment(_COPY)}
            movzx eax, word [{_COPY + 18}]
            and eax, 0x7FF
            shl rax, {record.OPCODE_AT}
            mov ecx, [{_COPY + 12}]
            or rax, rcx
            mov [{RECORD}], rax
        """)


_WRITERS: dict[str, Replacement] = {
    "stmxcsr": _store_mxcsr,
    "ldmxcsr": _load_mxcsr,
    "fldcw": _load_control,
    "fnstsw": _store_status,
    "fnclex": _clear_flags,
    "fninit": _initialize,
    "fnstenv": _store_environment,
    "fldenv": _load_environment,
}
