"""Writes the copy of one block: its instructions or their replacements, and what is added.

The program never sees a copy's address. A `call` pushes the original return address, and `ret`
and indirect jumps go to original addresses, from where Unicorn is led to their copies.
"""

from __future__ import annotations

from harness.machine import private
from harness.machine.instruction import BRANCH, CALL, NEXT, RETURN, TRAP, Instruction
from harness.machine.operands import register
from harness.machine.registers import fits_32_bits
from harness.machine.rewrite import counting, volatile
from harness.machine.rewrite.additions import Additions
from harness.machine.rewrite.assembler import CONDITIONS, set_memory
from harness.machine.rewrite.blocks import Block
from harness.machine.rewrite.code import TARGET, Code
from harness.machine.rewrite.jumps import JUMP, low_half
from harness.machine.rewrite.sites import AFTER, BEFORE, COUNTER, DURING, ENTERING, Loan

# A block's stability: see `volatile.py`.
FIXED = "fixed"  # a write to it would fault
VOLATILE = "volatile"
CHANGED = "changed"  # volatile, and it has changed since it was first copied

_JUMP = JUMP + bytes(4)  # Its distance is filled in when the copy is placed.
_PUSH_DWORD = b"\x68"
_JUMP_TO_NEXT = b"\xeb\0"  # ends one of Unicorn's blocks
_MOST_REMEMBERED = 20_000
_REPEATED_BY_ZERO_FLAG = ("cmps", "scas")


def copy_of(block: Block, additions: Additions, most: int, stability: str) -> Copier:
    """The copy of up to `most` instructions of a block.

    A copy that depends on nothing in its machine is written only once in the process.
    """
    instructions = block.instructions[:most]
    if len(instructions) > 1 and instructions[-1].repeats:
        instructions = instructions[:-1]  # A `rep` instruction is a block of its own.
    if stability != FIXED:
        instructions = volatile.safe_part(instructions)
    instruments = tuple(each for each in additions.instruments if each.wants(instructions))
    additions = additions._replace(instruments=instruments)
    instrument_keys = tuple(each.key for each in instruments)
    if None in instrument_keys:
        return Copier(block, additions, instructions, stability)
    probed = additions.probed and additions.probed.intersection(i.address for i in instructions)
    key = instructions, additions.counted, probed, stability, instrument_keys
    if key not in _written:
        if len(_written) > _MOST_REMEMBERED:
            _written.clear()
        _written[key] = Copier(block, additions, instructions, stability)
    return _written[key]


_written: dict[object, Copier] = {}


class Copier:
    """Writes one copy, as it is constructed. The public attributes describe the result."""

    def __init__(
        self,
        block: Block,
        additions: Additions,
        instructions: tuple[Instruction, ...],
        stability: str,
    ) -> None:
        self.code = Code(instructions, additions.modes)
        self.exits: list[tuple[int, int]] = []  # the offset past a 32-bit jump, and its target
        self.ends_with_jump = False  # whether its last instruction is the `jmp` of an exit
        self.ends_with_branch = False  # whether its last instruction is the `jcc` of an exit
        #: If the CPU can run off its end: the program's address at which to go on.
        self.runs_into: int | None = None
        self.returns: list[tuple[int, int]] = []  # the offset past `push [slot]`, and the value
        self._replacements, self._additions = block.replacements, additions
        self._instruments = additions.instruments
        self._start, self._is_volatile = instructions[0].address, stability != FIXED
        self._loop: tuple[str, set[Loan]] | None = None  # the second round's label and loans
        self.code.loans = self._usual_loans = (COUNTER,) if additions.counted else ()
        is_probed = any(each.address in additions.probed for each in instructions)
        is_observed = self._instruments or is_probed or "in order" in additions.modes
        self.code.may_combine = not is_observed and stability != CHANGED
        self.code.mark(ENTERING, is_boundary=True)
        if self._is_volatile:
            self._write_check(block, has_changed=stability == CHANGED)
        self._write_block()
        self.code.finish()
        del self._additions, self._instruments  # A copy that is kept must not keep its machine.

    def _write_check(self, block: Block, has_changed: bool) -> None:
        loading = []
        if has_changed and not self._instruments:  # Instruments need the immediates as decoded.
            unrepaired = (each for each in self.code.instructions if each not in self._replacements)
            loading = list(filter(volatile.can_load_immediate, unrepaired))
        self._replacements = self._replacements | dict.fromkeys(loading, volatile.load_immediate)
        volatile.write_check(self.code, block.code, loading)

    def _write_block(self) -> None:
        code, instructions = self.code, self.code.instructions
        if self._additions.counted:
            code.emit(counting.count(len(instructions)))
        code.combined = range(0)
        for position, instruction in enumerate(instructions):
            if position in code.combined:
                continue
            code.position, code.instruction = position, instruction
            code.mark(BEFORE, is_boundary=position > 0)
            if position == 0:
                for instrument in self._instruments:
                    instrument.enter(code)
            if instruction.address in self._additions.probed:
                code.python(self._additions.probe)
            is_replaced = instruction in self._replacements
            if instruction.repeats and self._additions.counted and not is_replaced:
                self._write_round(instruction)
                return
            self._before(instruction)
            flow = NEXT if is_replaced else instruction.flow
            if flow in (NEXT, TRAP):
                self._write_plain(instruction, flow)
            elif flow == BRANCH:
                self._write_branch(instruction)
                return
            else:
                self._write_transfer(instruction)
                return
        if flow == NEXT:
            self._leave()
            self._end_at(instruction.end)
        else:  # The CPU stops here, with rip just past the instruction.
            self.runs_into = instruction.end

    # One instruction

    def _before(self, instruction: Instruction) -> None:
        code = self.code
        uses_counter = COUNTER in code.loans and counting.REGISTER in instruction.uses
        if uses_counter and instruction.flow != TRAP:
            code.give_back(COUNTER)
        for instrument in self._instruments:
            instrument.before(code, instruction)

    def _after(self, instruction: Instruction) -> None:
        self.code.instruction = instruction
        if self._instruments:
            self.code.mark(AFTER)
            self.code.release()
        for instrument in self._instruments:
            instrument.after(self.code, instruction)

    def _write_plain(self, instruction: Instruction, flow: str) -> None:
        """An instruction that does not jump."""
        code = self.code
        if flow == TRAP:
            self._leave()
        if instruction.raw.is_ip_rel_memory_operand or instruction in self._replacements:
            self._write_with_operand(instruction)
        else:
            code.original()
        if flow == NEXT:
            self._after(instruction)

    def _write_with_operand(self, instruction: Instruction) -> None:
        """An operand relative to rip becomes absolute, or if it is too far, goes in a register."""
        code, operand = self.code, instruction.memory
        if operand is None or operand.base or operand.scaled:
            self._write_or_replace(instruction)
        elif fits_32_bits(operand.displacement):
            code.instruction = _with_operand(instruction, None)
            self._write_or_replace(instruction)
        else:
            with code.borrow(code.unused()) as (base,):
                code.emit(f"mov {base}, {operand.displacement}")
                code.instruction = _with_operand(instruction, base)
                self._write_or_replace(instruction)

    def _write_or_replace(self, instruction: Instruction) -> None:
        code = self.code
        code.mark(DURING)
        if instruction in self._replacements:
            self._replacements[instruction](code, code.instruction)
        else:
            code.original()

    def _write_round(self, instruction: Instruction) -> None:
        """One round of a `rep` instruction, so that each is counted."""
        code, raw = self.code, instruction.raw.copy()
        raw.has_rep_prefix = raw.has_repne_prefix = False
        is_narrow = register("ecx") in instruction.registers_read
        counter = "ecx" if is_narrow else "rcx"
        code.emit(f"j{counter}z .none\njmp .round\n.none: jmp .done\n.round:")
        self._before(instruction)
        code.bytes += instruction.encoded_again(raw).code
        code.mark(AFTER)
        code.emit(f"lea {counter}, [rcx - 1]")
        self._after(instruction)
        if instruction.mnemonic.startswith(_REPEATED_BY_ZERO_FLAG):
            code.emit("je .done" if instruction.raw.has_repne_prefix else "jne .done")
        self._leave()
        self._jump(instruction.address)
        code.emit(".done:")
        self._leave()
        self._end_at(instruction.end)

    # Ways out

    def _leave(self) -> None:
        """Add what must come before any jump out of the copy."""
        self.code.mark(self.code.phase if self.code.instruction.flow == TRAP else AFTER)
        for instrument in self._instruments:
            instrument.leave(self.code)
        self._settle_loans()

    def _settle_loans(self, keep: bool = False) -> None:
        """Put the registers as the next block expects them. With `keep`, those from `Code.keep`
        stay on loan."""
        if not keep:
            self.code.release()
        if self._usual_loans and COUNTER not in self.code.loans:
            self.code.take(COUNTER)

    def _jump(self, target: int, opcode: bytes = _JUMP) -> None:
        """Add an exit: a jump to one of the program's addresses."""
        self.code.bytes += opcode
        self.exits.append((len(self.code.bytes), target))
        self.code.entries.add(len(self.code.bytes))

    def _end_at(self, target: int) -> None:
        self._jump(target)
        self.ends_with_jump = True

    def _write_branch(self, instruction: Instruction) -> None:
        """A conditional jump."""
        code, target = self.code, instruction.target or 0
        is_jcc = instruction.raw.is_jcc_short_or_near  # and not `loop` or `jrcxz`
        self._settle_loans(keep=True)
        if is_jcc and target == self._start and self._write_loop(instruction):
            return
        self._settle_loans()
        code.mark(BEFORE if is_jcc else DURING)
        if self._adds_code_if_taken(instruction):
            if is_jcc:
                code.emit(f"{instruction.mnemonic} .taken_branch")
            else:
                code.bytes += _conditional_jump(instruction).removesuffix(_JUMP)
                code.emit("jmp .taken_branch")
            self._write_way_out(code, instruction, taken=False)
            self._jump(instruction.end)
            code.emit(".taken_branch:")
            self._write_way_out(code, instruction, taken=True)
            self._end_at(target)
            return
        self._jump(target, _conditional_jump(instruction))
        size = len(code.bytes)
        self._write_way_out(code, instruction, taken=False)
        if len(code.bytes) > size:
            self._end_at(instruction.end)
        else:  # The jump has ended one of Unicorn's blocks, so a landing can follow at once.
            self.runs_into = instruction.end
            self.ends_with_branch = bool(is_jcc)

    def _write_loop(self, instruction: Instruction) -> bool:
        """End a block that jumps to its own start, so that it keeps its borrowed registers from
        round to round. Returns False, having added nothing, if that cannot or need not be."""
        code = self.code
        is_worth_it = code.wants_repeat or code.loans != self._usual_loans
        if self._instruments or self._is_volatile or not is_worth_it:
            return False
        if self._loop is None:
            self._write_second_round(instruction)
            return True
        label, loans = self._loop
        if loans != set(code.loans):
            return False
        code.emit(f"{instruction.mnemonic} {label}")
        self._leave()
        self._end_at(instruction.end)
        return True

    def _adds_code_if_taken(self, instruction: Instruction) -> bool:
        """Whether an instrument adds code on the way to this conditional jump's target."""
        if not self._instruments:
            return False
        code = self.code
        trial = Code(code.instructions, code.modes)
        trial.loans, trial.position, trial.instruction = code.loans, code.position, instruction
        self._write_way_out(trial, instruction, taken=True)
        return bool(trial.bytes)

    def _write_way_out(self, code: Code, instruction: Instruction, taken: bool) -> None:
        code.mark(AFTER)
        for instrument in self._instruments:
            instrument.branch(code, instruction, taken)
        for instrument in self._instruments:
            instrument.leave(code)

    def _write_second_round(self, instruction: Instruction) -> None:
        """Write a loop's block again, this time beginning with the registers that it keeps."""
        code = self.code
        code.emit(f"{instruction.mnemonic} .second_round")
        with code.aside():
            self._leave()
            self._jump(instruction.end)
        code.emit(".second_round:")
        code.position, code.is_repeat = 0, True
        code.mark(ENTERING, is_boundary=True)
        self._loop = code.label(), set(code.loans)
        self._write_block()

    def _write_transfer(self, instruction: Instruction) -> None:
        """A `jmp`, `call` or `ret`."""
        code, target = self.code, instruction.target
        if self._runs_as_it_is(instruction):
            self._settle_loans()
            code.original()
            return
        code.mark(DURING)
        if instruction.flow == RETURN:
            code.emit(f"pop qword [{TARGET}]")
            if instruction.operands:
                code.emit(f"lea rsp, [rsp + {instruction.operands[0]}]")
        elif target is None:
            self._load_target(instruction)
        if instruction.flow == CALL:
            self._push(instruction.end)
        self._after(instruction)
        self._leave()
        if target is None:
            code.emit(f"jmp qword [{TARGET}]")
        else:
            self._end_at(target)

    def _runs_as_it_is(self, instruction: Instruction) -> bool:
        """Whether a jump or return can stand in the copy unchanged."""
        if instruction.flow == CALL or instruction.target is not None:
            return False
        raw = instruction.raw
        if not (raw.is_jmp_near_indirect or instruction.mnemonic == "ret"):
            return True  # It is far, as `iretq` is, and we cannot do it in its place.
        pops_arguments = instruction.flow == RETURN and raw.op_count > 0
        uses_counter = counting.REGISTER in instruction.uses
        is_relative = raw.is_ip_rel_memory_operand
        return not (self._instruments or pops_arguments or uses_counter or is_relative)

    def _load_target(self, instruction: Instruction) -> None:
        """Put where an indirect jump or call goes in TARGET."""
        code, operand = self.code, instruction.memory
        if operand is None:
            code.emit(f"mov [{TARGET}], {instruction.operands[0]}")
            return
        with code.borrow("general") as (spare,):
            if not (operand.base or operand.scaled):
                code.emit(f"mov {spare}, {operand.displacement}")
                operand = operand._replace(base=register(spare), displacement=0)
            code.emit(f"mov {spare}, {operand}\nmov [{TARGET}], {spare}")

    def _push(self, address: int) -> None:
        if fits_32_bits(address):
            self.code.bytes += _PUSH_DWORD + low_half(address)
        else:
            self.code.emit(f"push qword [{private.CODE}]")  # This becomes a slot's address.
            self.returns.append((len(self.code.bytes), address))


def _with_operand(instruction: Instruction, base: str | None) -> Instruction:
    """The same instruction, with its fixed address absolute, or in this register."""
    operand, raw = instruction.memory, instruction.raw.copy()
    if operand is None or not (raw.is_ip_rel_memory_operand or base):
        return instruction
    set_memory(raw, operand._replace(base=register(base), displacement=0) if base else operand)
    return instruction.encoded_again(raw)


def _conditional_jump(instruction: Instruction) -> bytes:
    """Code that ends with a 32-bit displacement, by which it jumps if the instruction would."""
    if instruction.raw.is_jcc_short_or_near:
        return bytes((0x0F, 0x80 + CONDITIONS.index(instruction.mnemonic[1:]), 0, 0, 0, 0))
    # `loop` and `jrcxz` reach only 127 bytes, so this is `loop .taken`, `jmp short .past`,
    # `.taken: jmp target`, `.past:`.
    return _JUMP_TO_NEXT + instruction.code[:-1] + b"\x02\xeb\x05" + _JUMP
