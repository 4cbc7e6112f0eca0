"""The general routines for a call and a return, which all copies share.

They keep the shadow call stack, compare the registers, and mark as unwritten the stack that a call
or a return leaves behind. Each may change the flags, rax, rcx and rdx. It leaves a number in rcx,
and calls.py looks only if that is not 0. call_code.py has shorter code for the usual case.
"""

from __future__ import annotations

from harness.linux.start import STACK_BOTTOM, STACK_SIZE
from harness.machine.conventions import STACK_ALIGNMENT
from harness.machine.registers import NAMES, RAX, RDX
from harness.observe.strict.calls import GENERAL_REGISTERS, NO_FRAME
from harness.observe.strict.cells import NOTHING_NOTED, STALE_XMM0
from harness.observe.strict.context import Context
from harness.observe.strict.frames import (
    ENTRY,
    FLAGS,
    FRAME_BYTES,
    FROM_ASSEMBLY,
    FROM_OUTSIDE,
    KEPT,
    NO_RDX,
    NO_XMM,
    PROMISED,
    REGISTERS,
    SITE,
    VECTORS,
    WATCHED,
)
from harness.observe.strict.shadow import EIGHT_ONES, GUARDED, READABLE
from harness.observe.strict.stack import RED_ZONE


def call_routine(context: Context, is_assembly: bool) -> str:
    """After the push. rax is the frame's SITE, and rdx the routine's address."""
    cells = context.cells
    lines = [
        f"""
            mov     rcx, [{cells.top}]
        .drop:                          ; calls that never returned, as after a longjmp
            cmp     [rcx], rsp
            ja      .push
            sub     rcx, {FRAME_BYTES}
            jmp     .drop
        .push:
            add     rcx, {FRAME_BYTES}
            mov     [{cells.top}], rcx
            mov     [rcx], rsp
            mov     [rcx + {ENTRY}], rdx
            mov     [rcx + {SITE}], rax
        """,
        *(f"mov [rcx + {REGISTERS + 8 * n}], {NAMES[n]}" for n in context.compared_registers),
        *(
            f"movdqu [rcx + {VECTORS + 16 * index}], {name}"
            for index, name in enumerate(context.compared_vectors)
        ),
        f"cmp rcx, {context.frames.limit}\nsetae cl\nmovzx ecx, cl",
    ]
    if is_assembly:
        lines.append(f"""
            or      cl, [{cells.direction}]
            lea     eax, [rsp + 8]
            test    al, {STACK_ALIGNMENT - 1}
            jz      .aligned
            movzx   eax, dx
            cmp     [{cells.approved} + rax*8], rdx
            setne   al
            or      cl, al
        .aligned:
        """)
    lines.append(f"""
        {_find_stack_shadow(context)}
            mov     rdx, {EIGHT_ONES}
            mov     [rax + {READABLE}], rdx
            mov     [rax + {GUARDED}], rdx
        {_forget_below(context) if is_assembly else ""}
            ret
    """)
    return "\n".join(lines)


def return_routine(context: Context, is_assembly: bool, popped: int, own: tuple[str, ...]) -> str:
    """After the pop. `own` says where the program's value of each general register is."""
    cells, holds = context.cells, context.holds_convention
    return f"""
            mov     rcx, [{cells.top}]
            lea     rax, [rsp - {popped}]
            xor     edx, edx
            cmp     [rcx], rax
            jne     .no_frame
            test    byte [rcx + {FLAGS}], {PROMISED | FROM_OUTSIDE | WATCHED}
            jnz     .unusual
        {_compare_callee_saved(context, own)}
        .compared:
        {f"or dl, [{cells.direction}]" if holds and is_assembly else ""}
        {"or dl, 1" if holds and popped != 8 else ""}
        {"" if is_assembly else _make_stale(context)}
            sub     rcx, {FRAME_BYTES}
            mov     [{cells.top}], rcx
            xor     ecx, ecx
            test    rdx, rdx
            setnz   cl
        .leave:
        {_find_stack_shadow(context)}
            mov     qword [rax + {GUARDED - popped}], 0
        {"" if is_assembly else _return_unless_to_assembly(context)}
        {_forget_below(context)}
            ret
        .no_frame:
            cmp     rcx, {context.frames.bottom}
            mov     ecx, {NO_FRAME}
            cmove   ecx, edx
            jmp     .leave
        .unusual:
            test    byte [rcx + {FLAGS}], {WATCHED}
            setnz   dl
            test    byte [rcx + {FLAGS}], {PROMISED}
            jz      .compared
        {_compare_all(own)}
            and     edx, [rcx + {KEPT}]
            jmp     .compared
    """


def entry_routine(context: Context) -> str:
    """Compiled code passes control to assembly, which must not read what that has left below
    rsp."""
    return f"""
            mov     qword [{context.cells.just_released}], 0
        {_find_stack_shadow(context)}
        {_forget_below(context)}
            ret
    """


def _compare_callee_saved(context: Context, own: tuple[str, ...]) -> str:
    """Makes rdx not zero if a callee-saved register differs from the frame in rcx."""
    lines = []
    for number in context.compared_registers:
        at = REGISTERS + 8 * number
        lines.append(f"mov rax, [rcx + {at}]\nxor rax, {own[number]}\nor rdx, rax")
    for index, name in enumerate(context.compared_vectors):
        for half, move in enumerate((f"movq rax, {name}", f"pextrq rax, {name}, 1")):
            at = VECTORS + 16 * index + 8 * half
            lines.append(f"{move}\nxor rax, [rcx + {at}]\nor rdx, rax")
    return "\n".join(lines)


def _compare_all(own: tuple[str, ...]) -> str:
    """Shifts into edx a bit for each general register that differs from the frame in rcx."""
    return "\n".join(
        f"mov rax, [rcx + {REGISTERS + 8 * number}]\nsub rax, {own[number]}\nneg rax\nadc edx, edx"
        for number in reversed(range(16))
    )


def _find_stack_shadow(context: Context) -> str:
    """Puts the shadow of [rsp] in rax, or returns if the program has a stack of its own."""
    return f"""
            mov     rax, {-STACK_BOTTOM}
            add     rax, rsp
            cmp     rax, {STACK_SIZE}
            jbe     .on_stack
            ret
        .on_stack:
            lea     rax, [rax + {STACK_BOTTOM + context.shadow.stack_offset}]
    """


def _forget_below(context: Context) -> str:
    """Marks the stack as unwritten, from rsp (whose shadow is in rax) down to the red zone of
    the lowest rsp since the last time. That one is ignored if it was on another stack."""
    cells = context.cells
    red_zone = (f"mov [rax - {offset}], rdx" for offset in range(8, RED_ZONE + 1, 8))
    return f"""
            mov     rdx, rsp
            sub     rdx, [{cells.lowest}]
            mov     dword [{cells.lowest + 4}], {NOTHING_NOTED >> 32}
            mov     byte [{cells.dirty}], 0
            cmp     rdx, [{cells.just_released}]
            jle     .only_just_released
            cmp     rdx, {STACK_SIZE}
            ja      .only_just_released
            sub     rax, rdx
            cmp     rax, {STACK_BOTTOM + context.shadow.stack_offset}
            jge     .more
            add     rax, rdx
        .only_just_released:
            mov     rdx, [{cells.just_released}]
            sub     rax, rdx
        .more:
            mov     qword [rax + rdx - 8], 0
            sub     rdx, 8
            ja      .more
            xor     edx, edx
    """ + "\n".join(red_zone)


def _return_unless_to_assembly(context: Context) -> str:
    return f"""
            mov     rdx, [{context.cells.top}]
            test    byte [rdx + {FRAME_BYTES + FLAGS}], {FROM_ASSEMBLY}
            jnz     .to_assembly
            ret
        .to_assembly:
    """


def _make_stale(context: Context) -> str:
    """Compiled code returns. If to assembly, the scratch registers are undefined from now on."""
    cells, convention = context.cells, context.convention
    scratch = [n for n in GENERAL_REGISTERS if n not in (RAX, RDX, *convention.callee_saved)]
    vectors = [n for n in range(2, 16) if f"xmm{n}" not in convention.saved_vectors]
    stale = bytes(n in scratch for n in range(16)) + bytes(n in vectors for n in range(16))
    lines = [f"test byte [rcx + {FLAGS}], {FROM_ASSEMBLY}\njz .not_stale"]
    for at in range(0, len(stale), 8):
        value = int.from_bytes(stale[at : at + 8], "little")
        lines.append(f"mov rax, {value}\nmov [{cells.stale + at}], rax")
    lines += [f"mov dword [{cells.tag(number)}], 0" for number in (RAX, RDX, *scratch)]
    lines.append(f"""
            mov     rax, [rcx + {SITE}]
            mov     [{cells.stale_site}], rax
            test    byte [rcx + {FLAGS}], {NO_RDX}
            setnz   byte [{cells.stale + RDX}]
            test    byte [rcx + {FLAGS}], {NO_XMM}
            setnz   byte [{cells.stale + STALE_XMM0}]
            setnz   byte [{cells.stale + STALE_XMM0 + 1}]
        .not_stale:
    """)
    return "\n".join(lines)
