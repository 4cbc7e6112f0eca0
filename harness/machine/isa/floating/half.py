"""F16C: conversions between singles and halves, in the guest's integer instructions.

They raise no flag themselves. Python takes an instruction that would raise a new one or trap.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from harness.machine.isa.floating import lanes, window
from harness.machine.isa.floating.immediates import ROUND_BY_MXCSR
from harness.machine.isa.floating.words import INEXACT, MASKS_AT, NEAREST, UNDERFLOW, UP
from harness.machine.isa.floating.writing import exact_sse, fields, or_python
from harness.machine.operands import Immediate, MemoryOperand, Register

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Replacement
    from harness.machine.rewrite.code import Code

_REBIAS = 127 - 15  # the exponent bias of a single, less that of a half


def replacement(instruction: Instruction) -> Replacement:
    return _widen if instruction.mnemonic == "vcvtph2ps" else _narrow


def _widen(code: Code, instruction: Instruction) -> None:
    target, source = instruction.operands
    assert isinstance(target, Register)
    with or_python(code, exact_sse, "rax", "rcx", "rdx", "rbx", "vector"):
        spare = code.loans[-1].register
        lanes.copy_in(code, lanes.FIRST, source, spare, source.size)
        code.emit(f"mov ebx, {target.size // 4 - 1}")
        code.call(_WIDENING)
        code.emit("test ebx, ebx\njns .python")
        lanes.copy_out(code, target, target.size, spare)


#: A guest routine that converts the halves of FIRST to singles in RESULT, from lane rbx down to the
#: first. rbx ends negative unless a lane is a signaling NaN.
_WIDENING = f"""
    .lane:
    movzx eax, word [rbx*2 + {lanes.FIRST}]
    mov edx, eax
    and eax, 0x7FFF
    xor edx, eax
    shl edx, 16                                 ; the sign
    cmp eax, 0x400
    jb .small
    shl eax, 13
    add eax, {_REBIAS << 23}
    cmp eax, {31 + _REBIAS << 23}
    jb .store
    lea ecx, [rax - {(31 + _REBIAS << 23) + 1}]
    cmp ecx, 0x3FFFFF
    jb .leave
    or eax, 0x7F800000
    jmp .store
    .small:
    bsr ecx, eax
    jz .store
    ror eax, cl
    shr eax, 9
    add ecx, {127 - 24}
    shl ecx, 23
    or eax, ecx
    .store:
    or eax, edx
    mov [rbx*4 + {lanes.RESULT}], eax
    dec ebx
    jns .lane
    .leave:
    ret
"""


def _narrow(code: Code, instruction: Instruction) -> None:
    target, source, mode = instruction.operands
    assert isinstance(mode, Immediate)
    size, at = source.size // 2, fields()
    registers = ("rax", "rcx", "rdx", "rbx", "rsi", "rdi", "r8", "r9")
    with or_python(code, exact_sse, *registers, "vector"):
        spare = code.loans[-1].register
        lanes.copy_in(code, lanes.FIRST, source, spare, source.size)
        if mode.value & ROUND_BY_MXCSR:
            code.emit(f"movzx edi, byte [{at.sse + window.ROUNDING}]")
        else:
            code.emit(f"mov edi, {mode.value & 3}")
        code.emit(f"mov ebx, {size // 2 - 1}")
        code.call(_narrowing())
        code.emit("test r9d, r9d\njnz .python")
        if isinstance(target, MemoryOperand):
            for name in instruction.uses.intersection(registers):
                code.emit(f"mov {name}, [{code.saved(name)}]")
            lanes.load(code, spare, f"[{lanes.RESULT}]", size)
            code.emit(f"{'movq' if size == 8 else 'movdqu'} {target}, {spare}")
        else:
            assert isinstance(target, Register)
            lanes.copy_out(code, target, size, spare)


@cache
def _narrowing() -> str:
    """A guest routine that converts the singles of FIRST to halves in RESULT, from lane rbx down to
    the first, rounding as edi says. r9d ends zero unless Python is needed."""
    at, to_python = fields(), 0x100
    return f"""
        xor r9d, r9d                            ; the flags that the lanes raise
        .lane:
        mov eax, [rbx*4 + {lanes.FIRST}]
        mov esi, eax
        shr esi, 31                             ; the sign
        and eax, 0x7FFFFFFF
        jz .store
        mov ecx, eax
        shr ecx, 23
        cmp ecx, {_REBIAS}
        jbe .small
        cmp ecx, 255
        je .not_finite
        sub eax, {_REBIAS << 23}
        mov ecx, 13                             ; the bits to drop
        mov r8d, {INEXACT}                      ; the flags that a loss raises
        jmp .round

        .not_finite:
        cmp eax, 0x7F800000
        mov eax, 0x7C00
        je .store
        .give_up:
        or r9d, {to_python}
        jmp .leave

        .small:
        test dword [{at.mxcsr}], {UNDERFLOW << MASKS_AT}
        jz .give_up
        test ecx, ecx
        jz .give_up
        cmp eax, {(_REBIAS + 1 << 23) - 0x2000}  ; This may round up to a normal number.
        ja .give_up
        and eax, 0x7FFFFF
        or eax, 0x800000
        neg ecx
        add ecx, {_REBIAS + 14}
        mov edx, 30
        cmp ecx, edx
        cmova ecx, edx
        mov r8d, {INEXACT | UNDERFLOW}

        .round:
        mov edx, 1
        shl edx, cl
        dec edx
        test eax, edx
        jz .cut
        or r9d, r8d
        lea r8d, [rdi + rsi]
        cmp edi, {NEAREST}
        je .nearest
        cmp r8d, {UP}                           ; up if positive, or down if negative
        jne .cut
        add eax, edx
        jmp .cut
        .nearest:
        shr edx, 1
        bt eax, ecx
        adc eax, edx
        .cut:
        shr eax, cl
        cmp eax, 0x7C00
        jae .give_up

        .store:
        shl esi, 15
        or eax, esi
        mov [rbx*2 + {lanes.RESULT}], ax
        dec ebx
        jns .lane

        mov eax, [{at.mxcsr}]                   ; Drop the flags that are both set and masked.
        mov edx, eax
        shr edx, {MASKS_AT}
        or al, [{at.sse + window.FLAGS}]
        and eax, edx
        not eax
        and r9d, eax
        .leave:
        ret
    """
