"""Follows pointers from register to register, to know which variable each was made from.

Each general register has a *tag* in private memory. A tag is the offset of a record in a table, and
the record holds the variable's bounds. Tags are numbered so that adding two of them, and looking
the sum up in the same table, gives the tag of the sum:

- NONE is 0: the register holds a number, or a pointer of unknown origin.
- Each variable's tag is more than half of `wild`, and less than `wild`.
- `wild` is for what was made from two pointers, such as a distance. It is never checked.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from harness.binary.declarations import meant, recorded_shape
from harness.binary.symbols import Symbol
from harness.machine.instruction import BRANCH, NEXT, Instruction, decode_all
from harness.machine.operands import GENERAL, Immediate, MemoryOperand, Register
from harness.machine.registers import MASK, RDI, RSI, RSP, signed
from harness.machine.rewrite.code import Code
from harness.observe.strict import spares, terminators
from harness.observe.strict.cells import Words
from harness.observe.strict.context import Context

NONE = 0
#: Minus the start of the bounds; their size with all bits flipped; the tag that this sum stands
#: for; the variable's own offset in the bounds.
_RECORD = struct.Struct("<QQII")
MINUS_START, FLIPPED_SIZE, NORMAL, _OWN_OFFSET = 0, 8, 16, 20
_UNLIMITED = (1 << 56) - 1
_LOOK_AHEAD = 24  # instructions in which a pointer must step, to count as walking
LARGEST_STEP = 0x10000  # a larger number is taken for an address


class Rule(NamedTuple):
    """How an instruction sets one register's tag."""

    kind: str  # "set", "copy", "add", "subtract", "choose" (cmov) or "swap"
    target: int
    sources: tuple[int, ...] = ()
    tag: int = NONE  # for "set"


class TagStep(NamedTuple):
    """What is known of one instruction in a block, when the block is copied."""

    known: dict[int, int]  # the tags that are certain before it, by register
    rules: list[Rule]  # without those that would change nothing, or whose result is never used


class Pointers:
    """The table of a program's variables, and the code that keeps the tags up to date."""

    def __init__(self, context: Context) -> None:
        self._context, self._cells, image = context, context.cells, context.image
        shapes = ((each, recorded_shape(image, each)) for each in image.symbols.variables)
        #: Without the labels that only mark a place.
        self.variables = [each for each, shape in shapes if shape is None or shape.size]
        count = len(self.variables)
        self._first, self.wild = (count + 1) * _RECORD.size, 2 * (count + 1) * _RECORD.size
        self._tags = {
            variable.address: self._first + index * _RECORD.size
            for index, variable in enumerate(self.variables)
        }
        records = [_RECORD.pack(0, ~_UNLIMITED & MASK, NONE, 0)] * (count + 1)
        for variable in self.variables:
            bounds, tag = self.bounds(variable), self._tags[variable.address]
            own_offset = variable.address - bounds.start
            records.append(_RECORD.pack(-bounds.start & MASK, ~len(bounds) & MASK, tag, own_offset))
        # A subtraction looks up twice the sum of two tags.
        records += [_RECORD.pack(0, ~_UNLIMITED & MASK, self.wild, 0)] * (6 * (count + 1) + 2)
        area = Words(context.machine, len(records) * _RECORD.size, colour=0x60, saved=False)
        area.write(area.address, b"".join(records))
        self.table = area.address

    def variable(self, tag: int) -> Symbol | None:
        index = (tag - self._first) // _RECORD.size
        return self.variables[index] if 0 <= index < len(self.variables) else None

    def bounds(self, variable: Symbol) -> range:
        """The addresses that a pointer which was made from this variable may be used for."""
        text = terminators.text_before(self._context.image, variable)
        return range((text or variable).address, variable.end)

    def tag_in(self, register: int) -> int:
        return int.from_bytes(self._cells.read(self._cells.tag(register), 4), "little")

    def give_up_on(self, register: int) -> None:
        """Stop checking the accesses through this register, until it is set again."""
        self._cells.write(self._cells.tag(register), self.wild.to_bytes(4, "little"))

    def named(self, instruction: Instruction, skipped: int = 0) -> int:
        """The tag of the variable that an instruction names, not in its last `skipped` bytes."""
        variable = meant(self._context.image, instruction.address, instruction.size - skipped)
        return self._tags.get(variable.address, NONE) if variable else NONE

    def addressed(self, instruction: Instruction) -> int:
        """The same for its memory operand alone. An immediate may be an address too, and is then
        the last four bytes."""
        last = instruction.operands[-1]
        may_be_address = isinstance(last, Immediate) and LARGEST_STEP <= last.value < 1 << 31
        return self.named(instruction, 4 if may_be_address else 0)

    # What each instruction does to the tags

    def plan(self, instructions: Sequence[Instruction]) -> list[TagStep]:
        """A step for each instruction of a block."""
        if not self.variables:
            return [TagStep({}, [])] * len(instructions)
        steps, known = [], {RSP: NONE}
        for instruction in instructions:  # Forwards, to find what is certain.
            rules = [self._simplified(rule, known) for rule in self._rules(instruction)]
            steps.append(TagStep(known, [rule for rule in rules if _changes(rule, known)]))
            known = dict(known)
            for rule in rules:
                for register in (rule.target, *(rule.sources if rule.kind == "swap" else ())):
                    known.pop(register, None)
                if rule.kind == "set":
                    known[rule.target] = rule.tag
        # Backwards, to drop the rules whose tags are set again before anything uses them.
        overwritten: set[int] = set()
        for instruction, step in zip(reversed(instructions), reversed(steps), strict=True):
            step.rules[:] = [
                rule for rule in step.rules if rule.kind == "swap" or rule.target not in overwritten
            ]
            overwritten.update(rule.target for rule in step.rules)
            overwritten -= instruction.read
            overwritten.difference_update(*(rule.sources for rule in step.rules))
        return steps

    def _rules(self, instruction: Instruction) -> list[Rule]:
        written = instruction.written - {RSP}
        if not written:
            return []
        if instruction.is_string:
            written -= {RSI, RDI}
        first = instruction.operands[0] if instruction.operands else None
        if _is_wide(first) and isinstance(first, Register) and first.number != RSP:
            rules = self._rules_for(instruction, first.number)
            if rules is not None:
                return rules
        return [Rule("set", register) for register in written]

    def _rules_for(self, instruction: Instruction, target: int) -> list[Rule] | None:
        """None if the instruction makes no pointer."""
        mnemonic, source = instruction.mnemonic, instruction.operands[-1]
        if mnemonic in ("inc", "dec"):
            return []
        if isinstance(source, Immediate) and mnemonic in ("mov", "add", "sub"):
            tag = self.named(instruction)
            if mnemonic == "mov" or (tag and mnemonic == "add"):
                return [Rule("set", target, tag=tag)]
            return None if tag or _constant_step(instruction) is None else []
        if isinstance(source, MemoryOperand):
            if mnemonic == "lea":
                tag, pointers = self.named(instruction), pointer_registers(source)
                if tag or not pointers or abs(source.displacement) >= LARGEST_STEP:
                    return [Rule("set", target, tag=tag)]
                return [Rule("add", target, pointers)]
            if mnemonic == "sub":
                return [Rule("subtract", target, (target,))]
            return [] if mnemonic == "add" else None
        if not (isinstance(source, Register) and _is_wide(source)):
            return None
        both = (target, source.number)
        if mnemonic == "mov":
            return [Rule("copy", target, both[1:])]
        if mnemonic == "add":
            return [Rule("add", target, both)]
        if mnemonic == "neg" or (mnemonic == "sub" and target != source.number):
            return [Rule("subtract", target, both)]
        if mnemonic.startswith("cmov"):
            return [Rule("choose", target, both)]
        return [Rule("swap", target, both)] if mnemonic == "xchg" and RSP not in both else None

    def _simplified(self, rule: Rule, known: dict[int, int]) -> Rule:
        """Work out now what can be worked out."""
        if rule.kind in ("set", "swap"):
            return rule
        if rule.kind == "choose":
            has_no_pointer = all(known.get(each) == NONE for each in rule.sources)
            return Rule("set", rule.target) if has_no_pointer else rule
        sources = tuple(each for each in rule.sources if known.get(each) != NONE)
        if not sources:
            return Rule("set", rule.target)
        if rule.kind == "subtract" or len(sources) > 1:
            return rule._replace(sources=sources)
        if sources[0] in known:
            return Rule("set", rule.target, tag=known[sources[0]])
        return Rule("copy", rule.target, sources)

    def write_rules(self, code: Code, instruction: Instruction, rules: list[Rule]) -> None:
        """After the instruction. No flag changes."""
        for rule in rules:
            target = self._cells.tag(rule.target)
            if rule.kind == "set":
                code.emit(f"mov dword [{target}], {rule.tag}")
                continue
            sources = [self._cells.tag(register) for register in rule.sources]
            needs_two = len(sources) > 1 and rule.kind != "choose"
            borrowed = spares.borrow(code, 2 if needs_two else 1)
            tag, other = borrowed[0], borrowed[-1]
            lines = [f"mov {tag.dword}, [{sources[0]}]"]
            if needs_two:
                lines.append(f"mov {other.dword}, [{sources[1]}]")
            if rule.kind == "choose":  # The flags are still those that the `cmov` saw.
                lines.append(f"{instruction.mnemonic} {tag.dword}, [{sources[1]}]")
            elif rule.kind == "swap":
                lines += [f"mov [{sources[1]}], {tag.dword}", f"mov {tag.dword}, {other.dword}"]
            elif rule.kind in ("add", "subtract"):
                if needs_two:
                    lines.append(f"lea {tag.dword}, [{tag} + {other}]")
                factor = 2 if rule.kind == "subtract" else 1
                lines.append(f"mov {tag.dword}, [{self.table + NORMAL} + {tag}*{factor}]")
            code.emit("\n".join([*lines, f"mov [{target}], {tag.dword}"]))

    # A pointer of unknown origin that walks belongs to the variable where it starts.

    def walks(self, instruction: Instruction, register: int) -> bool:
        """Whether the code from here on steps this register by a constant."""
        if instruction.is_string:
            return True
        code = self._context.machine.memory.fetch(instruction.address, 8 * _LOOK_AHEAD)
        for each in islice(decode_all(instruction.address, code), _LOOK_AHEAD):
            if register in each.written:
                return each.is_string or _constant_step(each) is not None
            if each.flow not in (NEXT, BRANCH):
                break
        return False

    def write_adoption(self, code: Code, register: int, operand: MemoryOperand) -> None:
        """If the register has no tag, give it that of the variable which the operand is in."""
        cell = self._cells.tag(register)
        is_rax_spare = "rax" in spares.held(code)
        with code.borrow(*([] if is_rax_spare else ["rax"])), code.borrow_flags():
            code.emit(f"cmp dword [{cell}], 0\njne .tagged")
            with code.borrow("rcx", "rsi", "rdi"):
                code.emit(f"mov rax, [{code.saved('rax')}]\nlea rcx, {operand._replace(size=0)}")
                code.call(self._search())
                code.emit(f"mov [{cell}], eax")
            code.emit(".tagged:")

    def _search(self) -> str:
        """A binary search for the variable that holds the address in rcx. Its tag goes in eax."""
        return f"""
                xor     esi, esi
                mov     edi, {len(self.variables)}
                jmp     .test
            .halve:
                lea     eax, [rsi + rdi]
                shr     eax, 1
                imul    eax, eax, {_RECORD.size}
                add     eax, {self._first}
                mov     [{self._cells.first}], rax
                mov     rax, [{self.table + MINUS_START} + rax]
                add     rax, rcx                ; the offset in that variable's bounds
                mov     [{self._cells.second}], rax
                mov     rax, [{self._cells.first}]
                mov     eax, [{self.table + _OWN_OFFSET} + rax]
                cmp     [{self._cells.second}], rax
                jl      .below
                mov     rax, [{self._cells.first}]
                mov     rax, [{self.table + FLIPPED_SIZE} + rax]
                add     rax, [{self._cells.second}]
                inc     rax
                mov     eax, [{self._cells.first}]
                js      .found
                lea     esi, [rsi + rdi + 2]
                shr     esi, 1
                jmp     .test
            .below:
                add     edi, esi
                shr     edi, 1
            .test:
                cmp     esi, edi
                jb      .halve
                mov     eax, {self.wild}
            .found:
                ret
        """


def pointer_registers(operand: MemoryOperand) -> tuple[int, ...]:
    """The registers of an operand that may hold a pointer: an index that is scaled cannot."""
    terms = (operand.base, operand.scaled if operand.scale == 1 else None)
    return tuple(term.number for term in terms if term and _is_wide(term))


def _is_wide(operand: object) -> bool:
    """Whether it is a register that can hold a pointer."""
    return isinstance(operand, Register) and operand.kind == GENERAL and operand.size >= 4


def _changes(rule: Rule, known: dict[int, int]) -> bool:
    """Whether a rule may change a tag."""
    if rule.kind == "set":
        return known.get(rule.target) != rule.tag
    return rule.kind != "copy" or rule.sources != (rule.target,)


def _constant_step(instruction: Instruction) -> int | None:
    """What an instruction adds to its register, if that is a small constant."""
    match instruction.mnemonic, instruction.operands:
        case (("inc" | "dec"), (Register(),)):
            return 1
        case (("add" | "sub"), (Register(), Immediate(value, size))):
            step = signed(value, 8 * size)
        case "lea", (Register() as target, MemoryOperand(Register() as base, None) as source):
            step = source.displacement if base.number == target.number else LARGEST_STEP
        case _:
            return None
    return step if abs(step) < LARGEST_STEP else None
