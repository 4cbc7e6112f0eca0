"""The code that is added at each call and return.

It keeps the shadow call stack, compares the registers, and marks as unwritten the stack that a call
or a return leaves behind. It leaves a number in rcx, and calls.py looks only if that is not 0.
"""

from __future__ import annotations

from collections.abc import Callable

from harness.linux.start import STACK_BOTTOM, STACK_SIZE
from harness.machine.conventions import STACK_ALIGNMENT
from harness.machine.instruction import Instruction
from harness.machine.operands import MemoryOperand
from harness.machine.registers import NAMES, RAX, RDX
from harness.machine.rewrite.code import TARGET, Code
from harness.observe.strict import heap_code
from harness.observe.strict.calls import GENERAL_REGISTERS, NO_FRAME, Calls, popped_by
from harness.observe.strict.context import Author, Context
from harness.observe.strict.frames import (
    ENTRY,
    FLAGS,
    FRAME_BYTES,
    FROM_ASSEMBLY,
    FROM_OUTSIDE,
    FROM_USER,
    KEPT,
    NO_RDX,
    NO_XMM,
    PROMISED,
    REGISTERS,
    SITE,
    VECTORS,
    WATCHED,
)
from harness.observe.strict.shadow import GUARDED, READABLE

RED_ZONE = 128
_CALLER_FLAGS = {
    Author.ASSEMBLY: FROM_USER | FROM_ASSEMBLY,
    Author.COMPILER: FROM_USER,
    Author.LIBRARY: 0,
}
_ONES = 0x0101_0101_0101_0101


class CallCode:
    def __init__(self, context: Context, calls: Calls) -> None:
        self._context, self._calls = context, calls
        self._cells, self._frames = context.cells, context.frames
        self._leaving_allocator = heap_code.leaving_allocator(context)
        self._texts: dict[object, str] = {}

    def _text(self, routine: Callable[..., str], *arguments: object) -> str:
        context = self._context
        key = routine.__name__, arguments, context.convention.name, context.holds_convention
        if key not in self._texts:
            self._texts[key] = routine(*arguments)
        return self._texts[key]

    def write_call(self, code: Code, call: Instruction, author: Author, flags: int) -> None:
        """After the push."""
        is_assembly = author is Author.ASSEMBLY
        site = call.address | (flags | _CALLER_FLAGS[author]) << 48
        target = f"[{TARGET}]" if call.target is None else call.target
        with code.borrow("flags", "rax", "rcx", "rdx"):
            code.emit(f"mov rax, {site}")
            code.emit(f"mov rdx, {target}")
            code.call(self._text(self._call_routine, is_assembly))
            code.emit("jrcxz .fine")
            self._context.python(code, self._calls.judge_call)
            code.emit(".fine:")

    def _call_routine(self, is_assembly: bool) -> str:
        """rax is the frame's SITE, and rdx the routine's address."""
        cells, context = self._cells, self._context
        saved = context.convention.callee_saved if context.holds_convention else ()
        vectors = context.convention.saved_vectors if context.holds_convention else ()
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
            *(f"mov [rcx + {REGISTERS + 8 * number}], {NAMES[number]}" for number in saved),
            *(f"movdqu [rcx + {VECTORS + 16 * n}], {name}" for n, name in enumerate(vectors)),
            f"cmp rcx, {self._frames.limit}\nsetae cl\nmovzx ecx, cl",
        ]
        if is_assembly:
            lines.append(f"""
                or      ecx, [{cells.direction}]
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
            {self._find_stack_shadow()}
                mov     rdx, {_ONES}
                mov     [rax + {READABLE}], rdx
                mov     [rax + {GUARDED}], rdx
            {self._forget_below() if is_assembly else self._lower()}
                ret
        """)
        return "\n".join(lines)

    def _find_stack_shadow(self) -> str:
        """Puts the shadow of [rsp] in rax, or returns if the program has a stack of its own."""
        return f"""
                mov     rax, {-STACK_BOTTOM}
                add     rax, rsp
                cmp     rax, {STACK_SIZE}
                jbe     .on_stack
                ret
            .on_stack:
                lea     rax, [rax + {STACK_BOTTOM + self._context.shadow.stack_offset}]
        """

    def _lower(self) -> str:
        return f"""
                cmp     rsp, [{self._cells.lowest}]
                jae     .higher
                mov     [{self._cells.lowest}], rsp
            .higher:
        """

    def _forget_below(self) -> str:
        """Marks the stack as unwritten, from rsp (whose shadow is in rax) down to the red zone of
        the lowest rsp so far. That one is ignored if it was on another stack."""
        lowest = self._cells.lowest
        red_zone = (f"mov [rax - {n}], rdx" for n in range(8, RED_ZONE + 1, 8))
        return f"""
                mov     rdx, rsp
                sub     rdx, [{lowest}]
                mov     [{lowest}], rsp
                jbe     .red_zone
                sub     rax, rdx
                cmp     rdx, {STACK_SIZE}
                ja      .elsewhere
                cmp     rax, {STACK_BOTTOM + self._context.shadow.stack_offset}
                jl      .elsewhere
            .more:
                mov     qword [rax + rdx - 8], 0
                sub     rdx, 8
                ja      .more
                jmp     .red_zone
            .elsewhere:
                add     rax, rdx
            .red_zone:
                xor     edx, edx
        """ + "\n".join(red_zone)

    def write_depth(self, code: Code, lowest: MemoryOperand) -> None:
        """Note that the stack is in use down to this address.

        The top byte of its distance from the lowest so far is 255 if it is lower, and otherwise 0.
        That byte chooses where it is stored, so no flag and no jump is needed.
        """
        with code.borrow("rcx", "rsi"):
            code.emit(f"lea rsi, {lowest}")
            code.emit(f"""
                mov     rcx, [{self._cells.lowest}]
                not     rcx
                lea     rcx, [rsi + rcx + 1]
                bswap   rcx
                movzx   ecx, cl
                mov     [{self._cells.depths} + rcx*8], rsi
            """)

    def write_promise(self, code: Code, entry: int) -> None:
        """At a routine that has declared its registers: if it has just been called, save them."""
        kept = [
            number
            for number in GENERAL_REGISTERS
            if NAMES[number] not in self._calls.promises[entry]
        ]
        code.release()
        with code.borrow("flags", "rax", "rcx"):
            saves = []
            for number in kept:
                saves.append(f"mov rax, {_own_value(code, number)}")
                saves.append(f"mov [rcx + {REGISTERS + 8 * number}], rax")
            code.emit(f"""
                mov     rcx, [{self._cells.top}]
                mov     rax, {entry}
                cmp     [rcx + {ENTRY}], rax
                jne     .not_called
                cmp     [rcx], rsp
                jne     .not_called
                bts     dword [rcx + {FLAGS}], {PROMISED.bit_length() - 1}
                jc      .not_called         ; but a loop back to its first instruction
                mov     qword [rcx + {KEPT}], {sum(1 << number for number in kept)}
            """)
            code.emit("\n".join(saves))
            code.emit(".not_called:")

    def write_return(self, code: Code, ret: Instruction, author: Author) -> None:
        """After the pop."""
        with code.borrow("flags", "rax", "rcx", "rdx"):
            own = tuple(_own_value(code, number) for number in range(16))
            is_assembly = author is Author.ASSEMBLY
            code.call(self._text(self._return_routine, is_assembly, popped_by(ret), own))
            code.emit(f"jrcxz .fine\nmov [{self._cells.first}], rcx")
            if author is Author.LIBRARY:
                with code.borrow("rsi", "rdi"):
                    code.emit(f"mov rsi, {own[RAX]}")
                    code.call(self._leaving_allocator)
                code.emit("jrcxz .fine")
            self._context.python(code, self._calls.judge_return)
            code.emit(".fine:")

    def _return_routine(self, is_assembly: bool, popped: int, own: tuple[str, ...]) -> str:
        cells, context = self._cells, self._context
        holds = context.holds_convention
        changed = []  # Leaves in rdx whether any callee-saved register has changed.
        for number in context.convention.callee_saved if holds else ():
            at = REGISTERS + 8 * number
            changed.append(f"mov rax, [rcx + {at}]\nxor rax, {own[number]}\nor rdx, rax")
        for index, name in enumerate(context.convention.saved_vectors if holds else ()):
            for half, move in enumerate((f"movq rax, {name}", f"pextrq rax, {name}, 1")):
                at = VECTORS + 16 * index + 8 * half
                changed.append(f"{move}\nxor rax, [rcx + {at}]\nor rdx, rax")
        broken = []  # Leaves in edx a bit for each register that has changed.
        for number in reversed(range(16)):
            at = REGISTERS + 8 * number
            broken.append(f"mov rax, [rcx + {at}]\nsub rax, {own[number]}\nneg rax\nadc edx, edx")
        newline = "\n"
        return f"""
                mov     rcx, [{cells.top}]
                lea     rax, [rsp - {popped}]
                xor     edx, edx
                cmp     [rcx], rax
                jne     .no_frame
                test    byte [rcx + {FLAGS}], {PROMISED | FROM_OUTSIDE | WATCHED}
                jnz     .unusual
            .compare:
            {newline.join(changed)}
            .compared:
            {f"or rdx, [{cells.direction}]" if holds and is_assembly else ""}
            {"or edx, 1" if holds and popped != 8 else ""}
            {"" if is_assembly else self._make_stale()}
                sub     rcx, {FRAME_BYTES}
                mov     [{cells.top}], rcx
                xor     ecx, ecx
                test    rdx, rdx
                setnz   cl
            .leave:
            {self._find_stack_shadow()}
                mov     qword [rax + {GUARDED - popped}], 0
            {"" if is_assembly else self._return_unless_to_assembly()}
            {self._forget_below()}
                ret
            .no_frame:
                cmp     rcx, {self._frames.bottom}
                mov     ecx, {NO_FRAME}
                cmove   ecx, edx
                jmp     .leave
            .unusual:
                test    byte [rcx + {FLAGS}], {WATCHED}
                setnz   dl
                test    byte [rcx + {FLAGS}], {PROMISED}
                jz      .compared
            {newline.join(broken)}
                and     edx, [rcx + {KEPT}]
                jmp     .compared
        """

    def _return_unless_to_assembly(self) -> str:
        return f"""
                mov     rdx, [{self._cells.top}]
                test    byte [rdx + {FRAME_BYTES + FLAGS}], {FROM_ASSEMBLY}
                jnz     .to_assembly
                ret
            .to_assembly:
        """

    def _make_stale(self) -> str:
        """Compiled code returns. If to assembly, the scratch registers hold junk from now on."""
        cells, convention = self._cells, self._context.convention
        scratch = [n for n in GENERAL_REGISTERS if n not in (RAX, RDX, *convention.callee_saved)]
        vectors = [n for n in range(2, 16) if f"xmm{n}" not in convention.saved_vectors]
        stale = bytes(n in scratch for n in range(16)) + bytes(n in vectors for n in range(16))
        lines = [f"test byte [rcx + {FLAGS}], {FROM_ASSEMBLY}\njz .not_stale"]
        for at in range(0, len(stale), 8):
            value = int.from_bytes(stale[at : at + 8], "little")
            lines.append(f"mov rax, {value}\nmov [{cells.stale + at}], rax")
        lines += [f"mov dword [{cells.tags + 4 * n}], 0" for n in (RAX, RDX, *scratch)]
        lines.append(f"""
                mov     rax, [rcx + {SITE}]
                mov     [{cells.stale_site}], rax
                test    byte [rcx + {FLAGS}], {NO_RDX}
                setnz   byte [{cells.stale + RDX}]
                test    byte [rcx + {FLAGS}], {NO_XMM}
                setnz   byte [{cells.stale + 16}]
                setnz   byte [{cells.stale + 17}]
            .not_stale:
        """)
        return "\n".join(lines)


def _own_value(code: Code, number: int) -> str:
    """Where the program's value of a general register is, which may be on loan."""
    name = NAMES[number]
    return next((f"[{loan.slot}]" for loan in code.loans if loan.register == name), name)
