"""The checks on registers that a call to compiled code, or `syscall`, was free to change.

When compiled code returns to assembly, each scratch register is marked as stale. So are rcx and r11
by `syscall`. Writing to the register clears the mark, and reading it before that is a finding.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness import errors
from harness.machine.conventions import SYSTEM_V
from harness.machine.cpu import Machine
from harness.machine.instruction import Instruction, decode
from harness.machine.operands import GENERAL, VECTOR, Immediate, MemoryOperand, Register
from harness.machine.registers import NAMES, R11, RAX, RBP, RCX, RDX, RSP
from harness.machine.rewrite.code import Code
from harness.observe.strace import Request
from harness.observe.strict import routines, spares
from harness.observe.strict.cells import STALE_XMM0
from harness.observe.strict.context import Author, Context
from harness.observe.strict.frames import FLAGS_SHIFT
from harness.observe.strict.library import Library

#: With one register twice, the result does not depend on it.
_SAME_TWICE = ("sbb", "pcmpeq", "pcmpgt", "psub", "pandn", "andnp", "xor", "pxor", "sub")
#: These keep a part of their destination, or all of it, which the code does not rely on.
_MERGING = (
    *("cmov", "bsf", "bsr", "cvtsi2s", "cvtss2sd", "cvtsd2ss", "sqrts", "rounds", "rcps", "rsqrts"),
    *("movss", "movsd", "movl", "movh", "pinsr", "insertps", "inserti", "insertf"),
)
_SYSTEM_CALL_ARGUMENTS = {"read": 3, "write": 3, "close": 1, "exit": 1, "exit_group": 1}
_READ_NOTHING = ("push", "vzero", "cpuid", "nop")
_CHANGED_BY_SYSCALL = (RCX, R11)
_BY_SYSCALL = 2  # as a mark's value; a call leaves 1
_SIGN_EXTENSIONS = {2: "cwd", 4: "cdq", 8: "cqo"}  # by the size of the divisor


class StaleStep(NamedTuple):
    """What one instruction needs done. A mark is an index into the cells `stale`."""

    checked: list[int]  # the marks to check before it
    cleared: list[int]  # the marks to clear after it
    moved: dict[int, int]  # for `xchg`: the marks to set after it, each from another


class Stale:
    """Writes and judges the checks on stale registers."""

    def __init__(self, context: Context, library: Library) -> None:
        self._context, self._cells, self._image = context, context.cells, context.image
        self._library = library

    def _may_be_stale(self, mark: int) -> bool:
        convention = self._context.convention
        if not self._library.is_present:
            return mark in _CHANGED_BY_SYSCALL
        if mark >= STALE_XMM0:
            return f"xmm{mark - STALE_XMM0}" not in convention.saved_vectors
        return mark not in (RAX, RSP, *convention.callee_saved)

    def plan(self, instructions: Sequence[Instruction]) -> list[StaleStep]:
        """A step for each instruction of a block. No mark is checked or cleared twice.

        An `xchg` may move a mark to a register that is otherwise never stale, such as rax. To check
        those registers everywhere would be slow, so the mark is followed only to the block's end.
        """
        steps: list[StaleStep] = []
        checked: set[int] = set()
        cleared: set[int] = set()
        exchanged: set[int] = set()

        def among(marks: set[int]) -> list[int]:
            followed = (each for each in marks if each in exchanged or self._may_be_stale(each))
            return sorted(each for each in followed if each not in cleared)

        for instruction in instructions:
            writes = set(_marks(instruction.registers_written))
            if _exchanges_registers(instruction):
                moved = {(writes - {source}).pop(): source for source in among(writes)}
                steps.append(StaleStep([], among(writes - moved.keys()), moved))
                exchanged.update(moved)
                checked -= writes
                cleared = (cleared | writes) - moved.keys()
                continue
            count = routines.ARGUMENT_COUNTS.get(self._library.callee(instruction) or "", 0)
            reads = {*_relied_on(instruction), *SYSTEM_V.arguments[:count]} - checked
            if instruction.mnemonic == "vzeroupper":
                writes = set()
            steps.append(StaleStep(among(reads), among(writes), {}))
            checked |= reads
            cleared |= writes
        return steps

    def write_checks(self, code: Code, step: StaleStep) -> None:
        for mark in step.checked:
            (value,) = spares.borrow(code, 1)
            code.emit(f"movzx {value.dword}, byte [{self._cells.stale + mark}]")
            code.python_unless_zero(value.qword, self._context.handler(self.report, mark))

    def write_effects(self, code: Code, instruction: Instruction, step: StaleStep) -> None:
        marks = self._cells.stale
        if step.moved:
            values = spares.borrow(code, len(step.moved))
            for value, source in zip(values, step.moved.values(), strict=True):
                code.emit(f"movzx {value.dword}, byte [{marks + source}]")
            for value, target in zip(values, step.moved, strict=True):
                code.emit(f"mov [{marks + target}], {value.byte}")
        for mark in step.cleared:
            code.emit(f"mov byte [{marks + mark}], 0")
        if instruction.mnemonic == "syscall":
            (site,) = spares.borrow(code, 1)
            code.emit(f"mov {site}, {instruction.address}")
            code.emit(f"mov [{self._cells.system_call_site}], {site}")
            for mark in _CHANGED_BY_SYSCALL:
                code.emit(f"mov byte [{marks + mark}], {_BY_SYSCALL}")

    def _mark(self, mark: int) -> int:
        return self._cells.read(self._cells.stale + mark, 1)[0]

    def is_stale(self, mark: int) -> bool:
        return self._mark(mark) != 0

    def report(self, mark: int, machine: Machine, instruction: Instruction) -> None:
        name = NAMES[mark] if mark < STALE_XMM0 else f"xmm{mark - STALE_XMM0}"
        receiver = self._library.callee(instruction)
        use = f"passes {name} to {receiver}" if receiver else f"uses {name}"
        if self._mark(mark) == _BY_SYSCALL:
            place = self._image.place(self._cells[self._cells.system_call_site])
            culprit, is_own = f"the `syscall` at {place} changed", mark in _CHANGED_BY_SYSCALL
        else:
            culprit, is_own = f"{self._last_call()} was free to change", self._may_be_stale(mark)
        victim = "it" if is_own else "the register that it was exchanged with"
        what = f"{use}, but {culprit} {victim}. {self._remedy(mark, instruction)}"
        if not self._context.report(errors.ScratchRegisterUsed, instruction.address, what):
            self._cells.write(self._cells.stale + mark, b"\0")

    def _last_call(self) -> str:
        """The words for the call that made the registers stale."""
        site = self._cells[self._cells.stale_site] % (1 << FLAGS_SHIFT)
        call = decode(self._context.machine.memory, site)
        callee = call and self._library.callee(call)
        if call and call.target and not callee:
            callee = self._image.symbols.name(call.target)
        return f"the call{f' to {callee}' if callee else ''} at {self._image.place(site)}"

    def _remedy(self, mark: int, instruction: Instruction) -> str:
        if mark == RDX and instruction.mnemonic in ("div", "idiv"):
            divisor = instruction.operands[0]
            if extension := _SIGN_EXTENSIONS.get(divisor.size):
                setting = extension if instruction.mnemonic == "idiv" else "xor edx, edx"
                return f"It holds the upper half of the dividend, so put `{setting}` before this"
        keepers = f", or in one of {self._context.convention.callee_saved_text}"
        return f"Set it again, or keep the value in memory{keepers if mark < STALE_XMM0 else ''}"

    def check_system_call(self, call: Request) -> None:
        """Before the kernel acts. Only the commonest calls, whose arguments are never optional."""
        count = 0 if call.legacy else _SYSTEM_CALL_ARGUMENTS.get(call.name, 0)
        stale = next(filter(self.is_stale, SYSTEM_V.arguments[:count]), None)
        if stale is not None and self._context.author(call.address) is Author.ASSEMBLY:
            machine = self._context.machine
            if instruction := decode(machine.memory, call.address):
                self.report(stale, machine, instruction)


def _exchanges_registers(instruction: Instruction) -> bool:
    match instruction.mnemonic, instruction.operands:
        case "xchg", (Register() as first, Register() as second):
            return first.size >= 4 and first != second
    return False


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
        case (MemoryOperand() as place, Register()) if stem.startswith("mov"):
            is_in_frame = place.base is not None and place.base.number in (RSP, RBP)
            if is_in_frame or (place.size >= 8 and not place.scaled):  # It is only being saved.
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
