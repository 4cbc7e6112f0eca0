"""Chooses which of strict mode's checks go before and after each instruction."""

from __future__ import annotations

from harness import errors
from harness.machine.conventions import Convention
from harness.machine.cpu import Machine
from harness.machine.instruction import CALL, JUMP, RETURN, TRAP, Instruction
from harness.machine.isa.alignment import boundary
from harness.machine.operands import Immediate, MemoryOperand, Register, register
from harness.machine.registers import RBP, RSP, signed
from harness.machine.rewrite.code import Code
from harness.machine.rewrite.instrument import Instrument
from harness.observe.strict.accesses import Accesses, Fences
from harness.observe.strict.call_code import RED_ZONE, CallCode
from harness.observe.strict.calls import Calls
from harness.observe.strict.context import Author, Context
from harness.observe.strict.heap import Heap
from harness.observe.strict.library import Library, low_bits
from harness.observe.strict.pointers import Pointers, Step
from harness.observe.strict.shadow import on_stack
from harness.running.run import Run

_TOP_OF_STACK = MemoryOperand(register("rsp"))
_DIRECTION = {"cld": 0, "std": 1, "popf": 1, "popfq": 1}  # whether the flag may be set afterwards


class Checks(Instrument):
    def __init__(self, run: Run) -> None:
        self.context = context = Context(run)
        self.calls, self.heap, self.library = Calls(context), Heap(context), Library(context)
        self.pointers, self._call_code = Pointers(context), CallCode(context, self.calls)
        self.accesses = Accesses(context, self.pointers, self.calls, self._judge_forbidden)
        self.calls.on_watched_return = self.heap.on_return
        self.fences: Fences | None = None
        for part in (self, self.calls, self.heap, self.library, self.accesses):
            context.parts[type(part)] = part
        # Of the block that is being copied:
        self._author = Author.ASSEMBLY
        self._tags: list[Step] = []
        self._stale: list[tuple[list[int], list[int]]] = []

    def hold_to(self, convention: Convention, at_own_calls: bool) -> None:
        """Choose the rules. Blocks that are already copied must then be copied again."""
        context = self.context
        context.convention, context.holds_convention = convention, at_own_calls
        layout = context.cells.address, context.shadow.stack_offset, self.pointers.table
        self.key = context.image, convention.name, at_own_calls, layout

    def _judge_forbidden(
        self, address: int, size: int, writes: bool
    ) -> tuple[type[errors.Error], str] | None:
        if self.fences and self.fences.START <= address < self.fences.END:
            what = self.fences.forbidden(address, size, writes)
            return (errors.BufferOverrun, what) if what else None
        what = self.heap.forbidden(address, size, writes)
        return (errors.HeapMisuse, what) if what else None

    def enter(self, code: Code) -> None:
        start = code.instructions[0].address
        self._author = self.context.author(start)
        if self._author is Author.ASSEMBLY:
            self._tags = self.pointers.plan(code.instructions)
            self._stale = self.library.plan(code.instructions) if self.library.is_present else []
            if start in self.calls.promises and self.context.holds_convention:
                self._call_code.write_promise(code, start)
        elif self._author is Author.LIBRARY:
            self.heap.write_hook(code, start)

    def before(self, code: Code, instruction: Instruction) -> None:
        if self._author is Author.LIBRARY:
            self.accesses.write_marks(code, instruction)
        elif self._author is Author.COMPILER:
            self.accesses.write_compiled_checks(code, instruction)
        else:
            self._before_assembly(code, instruction)

    def _before_assembly(self, code: Code, instruction: Instruction) -> None:
        if self._stale:
            self.library.write_check(code, self._stale[code.position][0])
            self.library.write_entry_checks(code, instruction)
        operand = instruction.memory
        base = operand.base.number if operand and operand.base else None
        if operand and base in (RSP, RBP) and (needed := boundary(instruction)):
            self._write_alignment_check(code, operand, needed)
        if operand and base == RSP and operand.displacement < -RED_ZONE:
            self._call_code.write_depth(code, operand._replace(size=0))
        self.accesses.write_checks(code, instruction, self._tags[code.position].known)
        if instruction.flow == TRAP:  # The kernel or Python takes over, and there is no `after`.
            self._write_effects(code, instruction)
            if instruction.mnemonic == "int3":  # as in a routine that Python has replaced
                self._write_forgetting(code, everything=True)

    def after(self, code: Code, instruction: Instruction) -> None:
        author, flow = self._author, instruction.flow
        if flow == CALL:
            flags = self.library.result_flags(instruction) if author is Author.ASSEMBLY else 0
            self._call_code.write_call(code, instruction, author, flags)
        elif flow == RETURN:
            self._call_code.write_return(code, instruction, author)
        elif RSP in instruction.written and self._deepens(code, instruction):
            self._call_code.write_depth(code, _TOP_OF_STACK)
        if author is Author.ASSEMBLY:
            self._write_effects(code, instruction)
        elif flow in (CALL, JUMP) and self._may_enter_assembly(instruction):
            is_longjmp = flow == JUMP and isinstance(instruction.operands[0], Register)
            self._write_forgetting(code, everything=is_longjmp)

    def _write_effects(self, code: Code, instruction: Instruction) -> None:
        self.pointers.write_rules(code, instruction, self._tags[code.position].rules)
        if self._stale:
            self.library.write_clearing(code, self._stale[code.position][1])
        if instruction.mnemonic in _DIRECTION:
            cell, value = self.context.cells.direction, _DIRECTION[instruction.mnemonic]
            code.emit(f"mov qword [{cell}], {value}")

    def _may_enter_assembly(self, instruction: Instruction) -> bool:
        target = instruction.target
        return target is None or self.context.author(target) is Author.ASSEMBLY

    def _write_forgetting(self, code: Code, everything: bool) -> None:
        """Code that is not followed has changed the scratch registers, or all."""
        cells, kept = self.context.cells, self.context.convention.callee_saved
        numbers = [number for number in range(16) if everything or number not in kept]
        code.emit("\n".join(f"mov dword [{self.pointers.cell(n)}], 0" for n in numbers))
        code.emit("\n".join(f"mov qword [{cells.stale + at}], 0" for at in range(0, 32, 8)))

    def _deepens(self, code: Code, instruction: Instruction) -> bool:
        """Whether it may take rsp lower than the next call or return would see."""
        later = [each for each in code.instructions[code.position + 1 :] if RSP in each.written]
        match instruction.mnemonic, instruction.operands:
            case (("pop" | "popfq" | "leave"), _):
                return False
            case ("add" | "sub") as mnemonic, (_, Immediate(value)):
                is_lower = (signed(value) < 0) == (mnemonic == "add")
                return is_lower and not (later and later[0].flow == CALL)
            case (("push" | "pushfq"), _):  # A few are within the red zone, but a loop's are not.
                return self._author is Author.ASSEMBLY and not later
        return True

    def _write_alignment_check(self, code: Code, operand: MemoryOperand, needed: int) -> None:
        with code.borrow("rcx"):
            code.emit(f"lea rcx, {operand._replace(size=0)}")
            code.emit(f"{low_bits(needed)}\njrcxz .fine")
            self.context.python(code, self._judge_alignment)
            code.emit(".fine:")

    def _judge_alignment(self, machine: Machine, instruction: Instruction) -> None:
        """The instruction is about to fault. If a misaligned call is the cause, say so."""
        frame, operand = self.calls.misaligning_call(), instruction.memory
        if frame and operand and on_stack(machine.address_of(operand)):
            image = self.context.image
            what = f"uses {instruction.mnemonic} on the stack, which must be aligned for it, but "
            what += f"{image.symbols.name(frame.entry)} was called at {image.place(frame.site)} "
            what += f"with rsp {(frame.slot + 8) % 16} past a multiple of 16"
            self.context.report(errors.StackMisaligned, instruction.address, what)
