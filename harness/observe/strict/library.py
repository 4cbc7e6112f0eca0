"""The checks around calls to the C library: its arguments, and the registers that it leaves stale.

When compiled code returns to assembly, each scratch register is marked as stale. Writing to the
register clears the mark, and reading it before that is a finding.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness import errors
from harness.binary.elf import EXECUTE
from harness.machine.conventions import STACK_ALIGNMENT, SYSTEM_V
from harness.machine.cpu import Machine
from harness.machine.instruction import CALL, JUMP, Instruction, decode
from harness.machine.operands import GENERAL, VECTOR, Immediate, MemoryOperand, Register, register
from harness.machine.registers import NAMES, RAX, RBP, RSP
from harness.machine.rewrite.code import Code
from harness.machine.rewrite.sites import Handler
from harness.observe.strace import Request
from harness.observe.strict import routines, spares
from harness.observe.strict.cells import STALE_XMM0
from harness.observe.strict.context import Author, Context
from harness.observe.strict.frames import FLAGS_SHIFT, NO_RDX, NO_XMM

#: With one register twice, the result does not depend on it.
_SAME_TWICE = ("sbb", "pcmpeq", "pcmpgt", "psub", "pandn", "andnp", "xor", "pxor", "sub")
#: These keep a part of their destination, or all of it, which the code does not rely on.
_MERGING = (
    *("cmov", "bsf", "bsr", "cvtsi2s", "cvtss2sd", "cvtsd2ss", "sqrts", "rounds", "rcps", "rsqrts"),
    *("movss", "movsd", "movl", "movh", "pinsr", "insertps", "inserti", "insertf"),
)
_SYSTEM_CALL_ARGUMENTS = {"read": 3, "write": 3, "close": 1, "exit": 1, "exit_group": 1}
_READ_NOTHING = ("push", "vzero", "cpuid", "nop")
_CALLERS_RSP = MemoryOperand(register("rsp"), displacement=8)


class StaleStep(NamedTuple):
    """What one instruction needs done. A mark is an index into the cells `stale`."""

    checked: list[int]  # the marks to check before it
    cleared: list[int]  # the marks to clear after it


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

    # Stale registers

    def _may_be_stale(self, mark: int) -> bool:
        convention = self._context.convention
        if mark >= STALE_XMM0:
            return f"xmm{mark - STALE_XMM0}" not in convention.saved_vectors
        return mark not in (RAX, RSP, *convention.callee_saved)

    def _scratch_among(self, marks: set[int]) -> list[int]:
        return sorted(filter(self._may_be_stale, marks))

    def plan(self, instructions: Sequence[Instruction]) -> list[StaleStep]:
        """A step for each instruction of a block. No mark is checked or cleared twice."""
        steps: list[StaleStep] = []
        checked: set[int] = set()
        cleared: set[int] = set()
        for instruction in instructions:
            count = routines.ARGUMENT_COUNTS.get(self.callee(instruction) or "", 0)
            reads = {*_relied_on(instruction), *SYSTEM_V.arguments[:count]} - checked - cleared
            writes = set(_marks(instruction.registers_written)) - cleared
            if instruction.mnemonic == "vzeroupper":
                writes = set()
            checked |= reads
            cleared |= writes
            steps.append(StaleStep(self._scratch_among(reads), self._scratch_among(writes)))
        return steps

    def write_stale_checks(self, code: Code, marks: list[int]) -> None:
        for mark in marks:
            (value,) = spares.borrow(code, 1)
            code.emit(f"movzx {value.dword}, byte [{self._cells.stale + mark}]")
            code.python_unless_zero(value.qword, self._context.handler(self.report_stale, mark))

    def write_clearing(self, code: Code, marks: Sequence[int]) -> None:
        for mark in marks:
            code.emit(f"mov byte [{self._cells.stale + mark}], 0")

    def is_stale(self, mark: int) -> bool:
        return bool(self._cells.read(self._cells.stale + mark, 1)[0])

    def report_stale(self, mark: int, machine: Machine, instruction: Instruction) -> None:
        site = self._cells[self._cells.stale_site] % (1 << FLAGS_SHIFT)
        call = decode(machine.memory, site)
        callee = call and self.callee(call)
        if call and call.target and not callee:
            callee = self._image.symbols.name(call.target)
        name = NAMES[mark] if mark < STALE_XMM0 else f"xmm{mark - STALE_XMM0}"
        receiver = self.callee(instruction)
        use = f"passes {name} to {receiver}" if receiver else f"uses {name}"
        culprit = f"the call to {callee}" if callee else "the call"
        keepers = self._context.convention.callee_saved_text
        remedy = f"in memory, or in one of {keepers}" if mark < STALE_XMM0 else "in memory"
        what = (
            f"{use}, but {culprit} at {self._image.place(site)} was free to change it. "
            f"Set it again, or keep the value {remedy}"
        )
        if not self._context.report(errors.ScratchRegisterUsed, instruction.address, what):
            self._cells.write(self._cells.stale + mark, b"\0")

    def check_system_call(self, call: Request) -> None:
        """Only the commonest calls, whose arguments are never optional."""
        count = 0 if call.legacy else _SYSTEM_CALL_ARGUMENTS.get(call.name, 0)
        stale = next(filter(self.is_stale, SYSTEM_V.arguments[:count]), None)
        if stale is not None and self._context.author(call.address) is Author.ASSEMBLY:
            machine = self._context.machine
            if instruction := decode(machine.memory, call.address):
                self.report_stale(stale, machine, instruction)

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
        or a system call at the very end of that has returned."""
        if self._is_assembly(start - 1) and self._image.lines.at(start - 1):
            symbol = self._image.symbols.around(start)
            if symbol is None or symbol.address != start:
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


def _marks(registers: frozenset[Register] | Sequence[Register]) -> Iterator[int]:
    for each in registers:
        if each.kind == GENERAL:
            yield each.number
        elif each.kind == VECTOR and each.number < 16:
            yield STALE_XMM0 + each.number


def _relied_on(instruction: Instruction) -> set[int]:
    """The marks of the registers whose values matter to an instruction."""
    mnemonic, operands = instruction.mnemonic, instruction.operands
    if mnemonic.startswith(_READ_NOTHING) and instruction.memory is None:
        return set()
    stem = mnemonic.removeprefix("v")
    registers = [each for each in operands if isinstance(each, Register)]
    ignored: list[Register] = []
    match operands:
        case (MemoryOperand(Register(number=base)), Register()) if base in (RSP, RBP):
            if stem.startswith("mov"):  # It is only being saved.
                ignored = registers
        case (Register(), Immediate(value, size)) if mnemonic in ("or", "and"):
            all_ones = (1 << (8 * size)) - 1
            if (mnemonic, value) in (("or", all_ones), ("and", 0)):
                ignored = registers
        case (*_, Register() as first, Register() as second) if stem.startswith(_SAME_TWICE):
            if first == second:
                ignored = registers
        case (Register() as target, *sources) if stem.startswith(_MERGING):
            has_three_operands = stem != mnemonic and len(sources) > 1  # as AVX's forms have
            merged = sources[0] if has_three_operands else target
            others = [each for each in sources if each is not merged]
            if isinstance(merged, Register) and merged not in others:
                ignored = [merged]
    relied = set(_marks(instruction.registers_read)) - set(_marks(ignored))
    if operand := instruction.memory:
        relied.update(_marks([term for term in (operand.base, operand.scaled) if term]))
    return relied
