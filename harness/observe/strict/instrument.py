"""Chooses which of strict mode's checks go before and after each instruction."""

from __future__ import annotations

from harness import errors
from harness.machine.conventions import Convention
from harness.machine.cpu import Machine
from harness.machine.instruction import CALL, JUMP, NEXT, RETURN, TRAP, Instruction
from harness.machine.isa.alignment import boundary
from harness.machine.operands import MemoryOperand, Register, register
from harness.machine.registers import RBP, RSP
from harness.machine.rewrite.code import Code
from harness.machine.rewrite.instrument import Instrument
from harness.observe.strict import spares, stack
from harness.observe.strict.access_code import AccessCode
from harness.observe.strict.accesses import Accesses, Fences
from harness.observe.strict.call_code import CallCode
from harness.observe.strict.calls import Calls
from harness.observe.strict.cells import STALE_BYTES
from harness.observe.strict.context import Author, Context, Finding
from harness.observe.strict.formats import Formats
from harness.observe.strict.heap import Heap
from harness.observe.strict.library import Library, write_alignment_check
from harness.observe.strict.pointers import Pointers, TagStep
from harness.observe.strict.scans import Scans
from harness.observe.strict.shadow import ends_of, on_stack
from harness.observe.strict.stale import Stale, StaleStep
from harness.running.run import Run

_TOP_OF_STACK = MemoryOperand(register("rsp"))
_DIRECTION = {"cld": 0, "std": 1, "popf": 1, "popfq": 1}  # whether the flag may be set afterwards


class Checks(Instrument):
    """The instrument of strict mode. It owns the parts that write code and that judge."""

    def __init__(self, run: Run) -> None:
        self.context = context = Context(run)
        self.calls, self.heap, self.pointers = Calls(context), Heap(context), Pointers(context)
        self.variable_ends = ends_of(self.pointers.variables)
        self.accesses = Accesses(context, self.pointers, self.calls, self._judge_forbidden)
        self.library = Library(context)
        self.stale = Stale(context, self.library)
        self.scans = Scans(context, self.library, self.accesses)
        self.formats = Formats(context, self.library, self.stale, self.scans)
        self.calls.on_watched_return = self.heap.on_return
        self.fences: Fences | None = None
        parts = self, self.calls, self.heap, self.accesses, self.library, self.stale, self.scans
        context.parts.update((type(part), part) for part in (*parts, self.formats))
        self._call_code = CallCode(context, self.calls)
        on_own_stack = context.handler(self._on_own_stack)
        self._access_code = AccessCode(context, self.pointers, self.accesses, on_own_stack)
        # Of the block that is being copied:
        self._author = Author.ASSEMBLY
        self._tags: list[TagStep] = []
        self._marks: list[StaleStep] = []
        self._releases = stack.Releases(frozenset(), 0)
        self._last_of_assembly: Instruction | None = None  # if compiled code comes after it

    def hold_to(self, convention: Convention, at_own_calls: bool) -> None:
        """Choose the rules. Blocks that are already copied must then be copied again."""
        self.context.convention, self.context.holds_convention = convention, at_own_calls
        self._call_code.templates.clear()
        self._update_key()

    def _update_key(self) -> None:
        context = self.context
        rules = context.convention.name, context.holds_convention, context.has_own_stack
        layout = context.cells.address, context.shadow.stack_offset, self.pointers.table
        self.key = context.image, rules, layout

    # When a block is copied

    def enter(self, code: Code) -> None:
        start = code.instructions[0].address
        self._author = self.context.author(start)
        is_assembly = self._author is Author.ASSEMBLY
        self._access_code.rsp_is_tested = False
        self._releases = stack.plan_releases(code.instructions, is_assembly)
        self._last_of_assembly = None
        if is_assembly:
            self._last_of_assembly = self.library.last_of_assembly(code.instructions)
            self._tags = self.pointers.plan(code.instructions)
            self._marks = self.stale.plan(code.instructions)
            if start in self.calls.promises and self.context.holds_convention:
                self._call_code.write_promise(code, start)
            return
        self.library.write_arrival_check(code, start)
        if self._author is Author.LIBRARY:
            self.heap.write_hook(code, start)

    def before(self, code: Code, instruction: Instruction) -> None:
        if code.position in self._releases.noted_at:
            stack.write_note(self.context, code, _TOP_OF_STACK, self._author is Author.ASSEMBLY)
        if self._author is Author.LIBRARY:
            self._access_code.write_marks(code, instruction)
        elif self._author is Author.COMPILER:
            self._access_code.write_compiled_checks(code, instruction)
        else:
            self._before_assembly(code, instruction)
        # After any other kind of instruction, the copy may end without a call of `after`.
        if instruction.flow not in (NEXT, CALL) and instruction.mnemonic != "ret":
            spares.release(code)

    def _before_assembly(self, code: Code, instruction: Instruction) -> None:
        if code.position == 0 and self.library.is_present:
            self.scans.write_return_check(code, instruction.address)
        self.stale.write_checks(code, self._marks[code.position])
        if self.library.is_present:
            self.library.write_tail_call_check(code, instruction)
            self.formats.write_check(code, instruction)
        operand = instruction.memory
        base = operand.base.number if operand and operand.base else None
        if operand and base in (RSP, RBP) and (needed := boundary(instruction)):
            judge = self.context.handler(self._judge_alignment)
            write_alignment_check(self.context, code, operand, needed, judge)
        if operand and base == RSP and operand.displacement < -stack.RED_ZONE:
            stack.write_note(self.context, code, operand, is_assembly=True)
        self._access_code.write_checks(code, instruction, self._tags[code.position].known)
        if instruction.flow == TRAP:  # The kernel or Python takes over, and there is no `after`.
            self._write_effects(code, instruction)
            if instruction.mnemonic == "int3":  # as in a routine that Python has replaced
                self._write_forgetting(code, everything=True)

    def after(self, code: Code, instruction: Instruction) -> None:
        author, flow, released = self._author, instruction.flow, self._releases.at_end
        if flow == CALL:
            flags = self.library.result_flags(instruction) if author is Author.ASSEMBLY else 0
            self._call_code.write_call(code, instruction, author, flags, released)
        elif flow == RETURN:
            self._call_code.write_return(code, instruction, author, released)
        elif RSP in instruction.written and not stack.is_small_step(instruction):
            self._access_code.rsp_is_tested = False
        if author is Author.ASSEMBLY:
            self._write_effects(code, instruction)
            if flow == NEXT and instruction is self._last_of_assembly:
                self.library.write_missing_ret(code, instruction.address)
        elif flow in (CALL, JUMP) and self._may_enter_assembly(instruction):
            is_longjmp = flow == JUMP and isinstance(instruction.operands[0], Register)
            self._write_forgetting(code, everything=is_longjmp)
            if flow == CALL or instruction.target is not None:
                self._call_code.write_entry(code)
            else:  # Nearly always a jump table or the PLT, which must stay quick.
                code.emit(stack.set_dirty(self.context))
        if code.position + 1 < len(code.instructions):
            spares.make_way_for(code, code.instructions[code.position + 1])
        else:
            spares.release(code)

    def branch(self, code: Code, instruction: Instruction, taken: bool) -> None:
        if not taken and instruction is self._last_of_assembly:
            self.library.write_missing_ret(code, instruction.address)

    def _write_effects(self, code: Code, instruction: Instruction) -> None:
        self.pointers.write_rules(code, instruction, self._tags[code.position].rules)
        self.stale.write_effects(code, instruction, self._marks[code.position])
        if instruction.mnemonic in _DIRECTION:
            cell, value = self.context.cells.direction, _DIRECTION[instruction.mnemonic]
            code.emit(f"mov byte [{cell}], {value}")

    def _may_enter_assembly(self, instruction: Instruction) -> bool:
        target = instruction.target
        return target is None or self.context.author(target) is Author.ASSEMBLY

    def _write_forgetting(self, code: Code, everything: bool) -> None:
        """Code that is not followed has changed the scratch registers, or all."""
        cells, kept = self.context.cells, self.context.convention.callee_saved
        numbers = [number for number in range(16) if everything or number not in kept]
        code.emit("\n".join(f"mov dword [{cells.tag(number)}], 0" for number in numbers))
        offsets = range(0, STALE_BYTES, 8)
        code.emit("\n".join(f"mov qword [{cells.stale + offset}], 0" for offset in offsets))

    # As the program runs

    def interrupted(self, instructions: tuple[Instruction, ...], completed: int) -> None:
        """The block may have released stack that its last instruction was to mark."""
        rsp = self.context.machine.registers[RSP]
        self.context.cells.note_depth(rsp - stack.MOST_MARKED_DIRECTLY)
        self.context.cells.set_flag(self.context.cells.dirty, True)

    def stopped(self, cause: int) -> None:
        """The kernel or Python may now raise rsp, as `rt_sigreturn` and an abandoned call do."""
        self.context.cells.note_depth(self.context.machine.registers[RSP])

    def _on_own_stack(self, machine: Machine, _instruction: Instruction) -> None:
        self.context.has_own_stack = True
        self._update_key()
        machine.copy_again()

    def _judge_forbidden(self, address: int, size: int, writes: bool) -> Finding | None:
        if self.fences and self.fences.START <= address < self.fences.END:
            what = self.fences.forbidden(address, size, writes)
            return Finding(errors.BufferOverrun, what) if what else None
        what = self.heap.forbidden(address, size, writes)
        return Finding(errors.HeapMisuse, what) if what else None

    def _judge_alignment(self, machine: Machine, instruction: Instruction) -> None:
        """The instruction is about to fault. If a misaligned call is the cause, say so."""
        frame, operand = self.calls.misaligning_call(), instruction.memory
        if frame and operand and on_stack(machine.address_of(operand)):
            image = self.context.image
            what = (
                f"uses {instruction.mnemonic} on the stack, which must be aligned for it, but "
                f"{image.symbols.name(frame.entry)} was called at {image.place(frame.site)} "
                f"with rsp {frame.misalignment} past a multiple of 16"
            )
            self.context.report(errors.StackMisaligned, instruction.address, what)
