"""The usual `malloc` and `free`, followed in the guest: of a block within one page of shadow.

Each routine leaves rcx zero if it has done all the work. Otherwise heap.py does it. They may change
the flags, rax, rcx, rdx, rsi and rdi.
"""

from __future__ import annotations

from harness.observe.strict import spares
from harness.observe.strict.context import Context
from harness.observe.strict.frames import FLAGS, FRAME_BYTES, FROM_USER, REGISTERS, SITE, WATCHED
from harness.observe.strict.shadow import EIGHT_ONES, GUARDED, NOTES, PAGE_BYTES, READABLE, WIDEST

ALIGNMENT, GAP = 16, 4
LIVE, FREED = 1, 2
#: A block's record is its size with the state in the top byte, then the address of a call.
STATE_SHIFT = 56

#: In the frame of an allocator's routine, among the registers that are not compared.
SIZE, POINTER = REGISTERS, REGISTERS + 8

_ENDINGS = """
    .done:
        xor     ecx, ecx
        ret
    .python:
        mov     ecx, 1
        ret
"""


def _look_up(context: Context) -> str:
    """Puts in rdi the shadow of the address in rsi."""
    return context.shadow.look_up("[rsi]", spares.named("rdi"), spares.named("rcx"))


def _outermost(context: Context) -> str:
    """Puts the frame in rdx. There is nothing to do if one of these routines has called another."""
    return f"""
        mov     rdx, [{context.cells.top}]
        cmp     [rdx], rsp
        jne     .done
        mov     rax, [{context.cells.allocating}]
        test    rax, rax
        jz      .outermost
        cmp     rax, rdx
        ja      .outermost
        test    byte [rax + {FLAGS}], {WATCHED}
        jnz     .done
    .outermost:
    """


def _keep_site(context: Context) -> str:
    """Puts the user's innermost call, from the frame in rdx outwards, in the record at rdi."""
    return f"""
    .outwards:
        test    byte [rdx + {FLAGS}], {FROM_USER}
        jnz     .users
        sub     rdx, {FRAME_BYTES}
        cmp     rdx, {context.frames.bottom}
        ja      .outwards
    .users:
        mov     rax, [rdx + {SITE}]
        shl     rax, 16
        shr     rax, 16
        mov     [rdi + {NOTES + 8}], rax
    """


def _within_page(size: str) -> str:
    """Leaves to Python a block at rsi whose gaps come near the edge of a page of shadow."""
    return f"""
        test    sil, {ALIGNMENT - 1}
        jnz     .python
        movzx   ecx, si
        cmp     ecx, {2 * WIDEST}
        jb      .python
        cmp     {size}, {PAGE_BYTES}
        ja      .python
        add     rcx, {size}
        cmp     ecx, {PAGE_BYTES - 2 * WIDEST}
        ja      .python
    """


def entering_allocator(context: Context, is_calloc: bool) -> str:
    """At the entry of `malloc` or `calloc`: have the return watched."""
    return f"""
        {_outermost(context)}
        {"imul rdi, rsi" if is_calloc else ""}
        mov     [rdx + {SIZE}], rdi
        mov     qword [rdx + {POINTER}], 0
        or      byte [rdx + {FLAGS}], {WATCHED}
        mov     [{context.cells.allocating}], rdx
        {_ENDINGS}
    """


def leaving_allocator(context: Context) -> str:
    """After a return that needs a second look, with its result in rsi."""
    return f"""
        cmp     ecx, 1
        jne     .python
        mov     rdx, [{context.cells.top}]
        add     rdx, {FRAME_BYTES}
        test    byte [rdx + {FLAGS}], {WATCHED}
        jz      .python
        cmp     qword [rdx + {POINTER}], 0
        jne     .python
        mov     rax, [rdx + {SIZE}]
        {_within_page("rax")}
        {_look_up(context)}
        lea     rcx, [rdi + {-context.shadow.plain}]
        cmp     rcx, {PAGE_BYTES}
        jb      .python                     ; The page has no shadow of its own yet.
        lea     ecx, [rax + {GAP + ALIGNMENT - 1}]
        and     ecx, {-ALIGNMENT}           ; where its gap ends
        mov     esi, ecx
        mov     rax, {EIGHT_ONES}
    .allow:
        mov     [rdi + rsi + {READABLE - 8}], rax
        mov     qword [rdi + rsi + {GUARDED - 8}], 0
        mov     qword [rdi + rsi + {NOTES - 8}], 0
        sub     esi, 8
        jnz     .allow
        mov     dword [rdi + {READABLE - GAP}], 0
        mov     [rdi + {GUARDED - GAP}], eax
        mov     rsi, [rdx + {SIZE}]
        mov     [rdi + {NOTES}], rsi
        mov     byte [rdi + {NOTES + STATE_SHIFT // 8}], {LIVE}
        sub     ecx, 4
    .forbid:                                ; four bytes at a time; the last four may overlap
        cmp     esi, ecx
        cmova   esi, ecx
        mov     dword [rdi + rsi + {READABLE}], 0
        mov     [rdi + rsi + {GUARDED}], eax
        lea     esi, [rsi + 4]
        jb      .forbid
        mov     qword [{context.cells.allocating}], 0
        {_keep_site(context)}
        {_ENDINGS}
    """


def entering_free(context: Context) -> str:
    return f"""
        test    rdi, rdi
        jz      .done
        {_outermost(context)}
        mov     rsi, rdi
        {_look_up(context)}
        mov     rax, {-(LIVE << STATE_SHIFT)}
        add     rax, [rdi + {NOTES}]        ; its size, if it is a live block
        {_within_page("rax")}
        mov     byte [rdi + {NOTES + STATE_SHIFT // 8}], {FREED}
        mov     rcx, {EIGHT_ONES}
        and     eax, -8                     ; What follows the block is forbidden already.
    .forbid:
        mov     qword [rdi + rax + {READABLE}], 0
        mov     [rdi + rax + {GUARDED}], rcx
        sub     eax, 8
        jae     .forbid
        {_keep_site(context)}
        {_ENDINGS}
    """
