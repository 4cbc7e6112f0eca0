"""The checks on jumps into the C library, and on assembly that runs on into compiled code."""

from __future__ import annotations

from collections.abc import Sequence

from harness import errors
from harness.binary.elf import EXECUTE
from harness.machine.conventions import STACK_ALIGNMENT
from harness.machine.cpu import Machine
from harness.machine.instruction import CALL, JUMP, Instruction
from harness.machine.operands import MemoryOperand, register
from harness.machine.registers import RSP
from harness.machine.rewrite.code import Code
from harness.machine.rewrite.sites import Handler
from harness.observe.strict import routines, spares
from harness.observe.strict.context import Author, Context
from harness.observe.strict.frames import NO_RDX, NO_XMM

_CALLERS_RSP = MemoryOperand(register("rsp"), displacement=8)


class Library:
    """Writes and judges the checks on the assembly's use of compiled code."""

    def __init__(self, context: Context) -> None:
        self._context, self._cells, self._image = context, context.cells, context.image
        facts = context.image.facts
        #: Whether the program has compiled code. If not, none of this is needed.
        self.is_present = context.image.uses_libc or bool(facts and facts.compiled_ranges)

    def callee(self, instruction: Instruction) -> str | None:
        """The library routine that a call or a jump goes to, if the instruction says."""
        if not self.is_present or instruction.flow not in (CALL, JUMP):
            return None
        operand, place = instruction.memory, instruction.target
        if operand and not (operand.base or operand.scaled):
            place = operand.displacement
        name = self._image.library_name(place) if place else None
        return routines.plain_name(name) if name else None

    def result_flags(self, call: Instruction) -> int:
        """For a call's frame: the registers in which its routine is known to return nothing."""
        name = self.callee(call)
        if name is None or routines.returns_rdx(name):
            return 0
        is_known = name in routines.ARGUMENT_COUNTS or name in routines.FORMAT_POSITIONS
        return NO_RDX | (NO_XMM if is_known else 0)

    # Calls and jumps into the library

    def write_tail_call_check(self, code: Code, instruction: Instruction) -> None:
        if instruction.flow != JUMP:
            return
        target = instruction.target
        if self.callee(instruction) or (target is not None and not self._is_assembly(target)):
            report = self._context.handler(self._report_tail_call)
            write_alignment_check(self._context, code, _CALLERS_RSP, STACK_ALIGNMENT, report)

    def _report_tail_call(self, machine: Machine, jump: Instruction) -> None:
        name = self.callee(jump) or self._image.symbols.name(jump.target or 0)
        past = (machine.registers[RSP] + 8) % STACK_ALIGNMENT
        what = f"jumps to {name} as if it had been called with rsp {past} past a multiple of 16"
        rule = "the stack must be 16-byte aligned at a call to a library routine"
        self._context.report(errors.StackMisaligned, jump.address, f"{what}: {rule}")

    # Assembly that runs on into compiled code

    def last_of_assembly(self, instructions: Sequence[Instruction]) -> Instruction | None:
        """The instruction of this block of assembly after which compiled code begins, if any."""
        if not self.is_present or self._is_assembly(instructions[-1].end):
            return None
        last = next(each for each in instructions if not self._is_assembly(each.end))
        return last if self._context.machine.memory.allows(last.end, EXECUTE) else None

    def _is_assembly(self, address: int) -> bool:
        return self._context.author(address) is Author.ASSEMBLY

    def write_arrival_check(self, code: Code, start: int) -> None:
        """At a block of compiled code. If it is the padding just after the user's assembly, a call
        or a system call at the very end of that has returned, or a jump has gone to a last label.
        """
        if self._is_assembly(start - 1) and self._image.lines.at(start - 1):
            symbol = self._image.symbols.around(start)
            if symbol is None or symbol.address != start or not (symbol.declared or symbol.library):
                spans = self._image.lines.spans
                last = next(span for span in spans if span.start < start <= span.end)
                self.write_missing_ret(code, last.start)

    def write_missing_ret(self, code: Code, last: int) -> None:
        code.python(self._context.handler(self._report_missing_ret, last))

    def _report_missing_ret(self, last: int, _machine: Machine, _instruction: Instruction) -> None:
        what = "runs on past its last instruction, into other code: a `ret` is missing"
        self._context.report(errors.RuleViolation, last, what)


def write_alignment_check(
    context: Context, code: Code, operand: MemoryOperand, boundary: int, handler: Handler
) -> None:
    """Call the handler unless the operand's address is a multiple of 16 or of 32."""
    (bits,) = spares.borrow(code, 1)
    code.emit(f"""
        lea     {bits}, {operand._replace(size=0)}
        lea     {bits.dword}, [{bits}*8]        ; Shift the bits that matter to the top of a byte.
        lea     {bits.dword}, [{bits}*{32 // boundary}]
        movzx   {bits.dword}, {bits.byte}
    """)
    code.python_unless_zero(bits.qword, handler)
