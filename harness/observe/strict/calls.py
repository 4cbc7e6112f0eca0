"""The checks at each call and return, and the marking of stack that they leave unwritten.

The added code keeps the shadow call stack and compares the registers. It leaves a number in rcx,
and only if that is not zero does Python look.
"""

from __future__ import annotations

from collections.abc import Callable

from harness import errors
from harness.binary.elf import EXECUTE
from harness.linux.start import STACK_BOTTOM, STACK_SIZE
from harness.machine.conventions import STACK_ALIGNMENT
from harness.machine.cpu import Machine
from harness.machine.instruction import Instruction
from harness.machine.operands import Immediate, MemoryOperand
from harness.machine.registers import DIRECTION_FLAG, NAMES, RAX, RDX, RFLAGS, RSP
from harness.machine.rewrite.code import TARGET, Code
from harness.observe.strict import heap_code, promises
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
    Frame,
)
from harness.observe.strict.shadow import GUARDED, READABLE, on_stack

RED_ZONE = 128
SAME_STACK = 4096  # a `ret` further than this from its call may have switched to another stack
OWN_CONVENTION = (
    "For code with a convention of its own, declare the registers that each routine changes, "
    'or use --strict-memory or strict="memory".'
)
_CALLER_FLAGS = {
    Author.ASSEMBLY: FROM_USER | FROM_ASSEMBLY,
    Author.COMPILER: FROM_USER,
    Author.LIBRARY: 0,
}
_INT3 = b"\xcc"
_ONES = 0x0101_0101_0101_0101
_NO_FRAME = 2  # in rcx: a return does not match the innermost frame
_GENERAL = [number for number in range(16) if number != RSP]


class Calls:
    def __init__(self, context: Context) -> None:
        self._context, self._image = context, context.image
        self._cells, self._frames = context.cells, context.frames
        self.promises = promises.read(context.image)
        self._leaving_allocator = heap_code.leaving_allocator(context)
        self._texts: dict[object, str] = {}
        #: Told of the return from a frame that is WATCHED.
        self.on_watched_return: Callable[[Frame], None] = lambda _frame: None

    # The added code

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
            self._context.python(code, self._judge_call)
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
        kept = [number for number in _GENERAL if NAMES[number] not in self.promises[entry]]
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
            code.call(self._text(self._return_routine, is_assembly, _popped(ret), own))
            code.emit(f"jrcxz .fine\nmov [{self._cells.first}], rcx")
            if author is Author.LIBRARY:
                with code.borrow("rsi", "rdi"):
                    code.emit(f"mov rsi, {own[RAX]}")
                    code.call(self._leaving_allocator)
                code.emit("jrcxz .fine")
            self._context.python(code, self._judge_return)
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
                mov     ecx, {_NO_FRAME}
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
        scratch = [n for n in _GENERAL if n not in (RAX, RDX, *convention.callee_saved)]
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

    # Python's part

    def _direction_is_set(self, machine: Machine) -> bool:
        is_set = self._cells[self._cells.direction] = machine.registers[RFLAGS] & DIRECTION_FLAG
        return bool(is_set)

    def _judge_call(self, machine: Machine, call: Instruction) -> None:
        context, frame = self._context, self._frames.top
        self._frames.make_room()
        if frame is None or not frame.flags & FROM_ASSEMBLY:
            return
        is_library = self._image.is_library(frame.entry)
        held = context.holds_convention or is_library
        callee = f"calls {self.callee_name(frame.entry)}"
        if past := (frame.slot + 8) % STACK_ALIGNMENT:
            if held and self._needs_alignment(frame.entry):
                what = f"{callee} with rsp {past} past a multiple of 16"
                rule = "the stack must be 16-byte aligned at a call to a global or library routine"
                advice = "" if is_library else OWN_CONVENTION
                context.report(
                    errors.StackMisaligned, call.address, f"{what}: {rule}", None, advice
                )
            else:
                self._cells.approve(frame.entry, frame.entry)
        if self._direction_is_set(machine) and held:
            what = f"{callee} with the direction flag set: it must be clear at every call"
            context.report(errors.DirectionFlagSet, call.address, what)

    def callee_name(self, entry: int) -> str:
        return self._image.library_name(entry) or self._image.symbols.name(entry)

    def _needs_alignment(self, entry: int) -> bool:
        """A private helper may be called with any alignment, as long as nothing depends on it."""
        is_replaced = self._context.machine.memory.peek(entry, 1) == _INT3
        if is_replaced or self._context.author(entry) is not Author.ASSEMBLY:
            return True
        symbol = self._image.symbols.around(entry)
        is_global = symbol is not None and symbol.address == entry and symbol.exported
        return is_global and entry not in self.promises

    def _judge_return(self, machine: Machine, ret: Instruction) -> None:
        slot = machine.registers[RSP] - _popped(ret)
        if self._cells[self._cells.first] == _NO_FRAME:
            frame = next((each for each in self._frames if each.slot == slot), None)
            if frame is None:
                self._judge_stray(machine, ret, slot)
                return
            self._frames.drop(frame)
        else:
            frame = self._frames.just_left
        if frame.flags & WATCHED:
            self.on_watched_return(frame)
        elif (
            self._context.holds_convention and self._context.author(frame.entry) is Author.ASSEMBLY
        ):
            self._judge_registers(machine, ret, frame)

    def _judge_stray(self, machine: Machine, ret: Instruction, slot: int) -> None:
        """A `ret` has taken its address from where no call put one."""
        top = self._frames.top
        if top is None or self._context.author(ret.address) is not Author.ASSEMBLY:
            return
        extra = top.slot - slot
        leads_to_code = machine.memory.reach(machine.memory.private.word(TARGET), 1, EXECUTE)
        if abs(extra) > SAME_STACK and leads_to_code:
            return
        slip = "a push without its pop" if extra > 0 else "a pop without its push"
        what = f"reached ret with rsp {abs(extra)} bytes from its return address: {slip}"
        self._context.report(errors.StackImbalance, ret.address, what, top)

    def _judge_registers(self, machine: Machine, ret: Instruction, frame: Frame) -> None:
        context, frames, after = self._context, self._frames, machine.registers.tolist()
        self._direction_is_set(machine)
        before = [*after[:RSP], frame.slot, *after[RSP + 1 :]]
        if frame.flags & PROMISED:
            allowed = self.promises[frame.entry]
            for number in _GENERAL:
                old, name = frames.register(frame, number), NAMES[number]
                if name not in allowed and old != after[number]:
                    listed = ", ".join(sorted(allowed, key=NAMES.index))
                    promise = f"changes only {listed}" if listed else "changes no register"
                    what = f"changed {name} from {old:#x} to {after[number]:#x}"
                    what += f", but it declares that it {promise}"
                    context.report(errors.RegisterClobbered, ret.address, what, frame)
                    return
        elif not frame.flags & FROM_OUTSIDE:
            for number in context.convention.callee_saved:
                before[number] = frames.register(frame, number)
        if frame.flags & FROM_OUTSIDE:
            return
        broken = context.convention.broken_by_return(before, after)
        for index, name in enumerate(context.convention.saved_vectors):
            old_bytes = frames.read(frame.address + VECTORS + 16 * index, 16)
            if not broken and machine.get(name) != int.from_bytes(old_bytes, "little"):
                broken = context.convention.vector_changed(name)
        if broken:
            advice = OWN_CONVENTION if broken.error is errors.RegisterClobbered else ""
            context.report(broken.error, ret.address, broken.what, frame, advice)

    def misaligning_call(self) -> Frame | None:
        """The call that put the stack out of alignment, if it is out."""
        culprit = None
        for frame in self._frames:
            if not frame.flags & FROM_ASSEMBLY or not (frame.slot + 8) % STACK_ALIGNMENT:
                break
            culprit = frame
        return culprit

    def holds_return_address(self, address: int, size: int, rsp: int) -> Frame | None:
        """The call whose return address lies in these bytes, and has not been popped."""
        for frame in self._frames:
            if frame.slot >= rsp and -8 < frame.slot - address < size and on_stack(frame.slot):
                return None if frame.flags & FROM_OUTSIDE else frame
            if frame.slot >= address + size:
                break
        return None


def _popped(ret: Instruction) -> int:
    """The bytes that a `ret` takes off the stack."""
    return 8 + sum(each.value for each in ret.operands if isinstance(each, Immediate))


def _own_value(code: Code, number: int) -> str:
    """Where the program's value of a general register is, which may be on loan."""
    name = NAMES[number]
    return next((f"[{loan.slot}]" for loan in code.loans if loan.register == name), name)
