"""Replacements for the x87's arithmetic and stack instructions.

Unicorn never looks at the tags, so it knows no stack faults. Each replacement checks the tags,
and whatever else Unicorn would get wrong, and then either lets it run the instruction or calls
Python. The checks change no flag, and those that the block has made needless are left out.
"""

from __future__ import annotations

import re
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

from harness.machine import private
from harness.machine.isa.floating import record, window
from harness.machine.isa.floating.arithmetic import EXTENDED
from harness.machine.isa.floating.state import EMPTY, FULL, NOTE, RECORD
from harness.machine.isa.floating.words import ALL_MASKED
from harness.machine.isa.floating.writing import (
    exact_x87,
    fields,
    or_python,
    python_unless_rcx_is_zero,
    require_usual_x87,
    x87_offset,
)
from harness.machine.isa.history import just_run
from harness.machine.operands import MemoryOperand, Register

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Replacement
    from harness.machine.rewrite.code import Code

_BASIC = re.compile(r"fi?(add|mul|subr?|divr?)(p?)")
_BY_ROUTINE = re.compile(r"f(rndint|scale|xtract|prem1?|sin|cos|sincos|ptan|patan|2xm1|yl2x(p1)?)")
_ROUNDING_STORE = re.compile(r"fi?stt?p?")
_ROUNDED_CONSTANTS = ("fldpi", "fldl2e", "fldl2t", "fldlg2", "fldln2")
#: Some common instructions that always write the record.
_WRITES_RECORD = re.compile(r"f((add|mul|subr?|divr?|u?comi?|st)p?|ld[1z]?|xch|abs|chs|xam|sqrt)")
#: These leave the tags alone, and take them as they are.
_WITHOUT_EFFECT = ("fldcw", "fnstcw", "fnstsw", "fnclex", "fxam")
#: The effect of these on the tags is more than a push or a pop, or is not certain.
_UNPREDICTABLE = re.compile(
    r"f(incstp|decstp|freep?|stpnce|ptan|sincos|ninit|nsave|rstor|ldenv)|f?xrstor.*|emms"
)


def replacement(instruction: Instruction) -> Replacement:
    if instruction.mnemonic in ("fbld", "fbstp"):
        return lambda code, _instruction: code.python(exact_x87)
    return _by_routine if _BY_ROUTINE.fullmatch(instruction.mnemonic) else _by_unicorn


def _by_unicorn(code: Code, instruction: Instruction) -> None:
    """Let Unicorn run the instruction if it passes the checks, and note it in the record."""
    checks = _value_checks(instruction) + _state_checks(code, instruction)
    needs_record = _is_record_needed(code)
    note, overwritten = _note_on_c1(instruction)
    saves_old_value = needs_record and overwritten is not None
    borrowed = ["rcx"] if checks or saves_old_value else []
    loaded = instruction.memory if instruction.mnemonic == "fld" else None
    if loaded and "careful" in code.modes:
        code.emit("wait")  # A pending exception comes before a fault of the check's own load.
    with code.borrow(*borrowed), ExitStack() as quick_path:
        if loaded and loaded.size == 10:
            _touch(code, instruction)
        for check in checks:
            code.emit(check)
            quick_path.enter_context(python_unless_rcx_is_zero(code, exact_x87))
        if needs_record and overwritten is not None:
            _save_old_value(code, overwritten)
        if borrowed and "rcx" in instruction.uses:
            code.emit(f"mov rcx, [{code.saved('rcx')}]")
        if instruction.flags_written:
            code.emit("cmp eax, eax")  # Unicorn's `fcomi` does not clear OF, SF and AF.
        if instruction.memory and _ROUNDING_STORE.fullmatch(instruction.mnemonic):
            _fault_before_rounding(code, instruction.memory)
        code.original()
        if needs_record:
            _write_record(code, note)


def _is_record_needed(code: Code) -> bool:
    """False if the very next instruction writes the record anew, and cannot fault before it has."""
    later = code.instructions[code.position + 1 : code.position + 2]
    if not (later and code.may_combine) or "careful" in code.modes:
        return True
    return bool(later[0].memory) or not _WRITES_RECORD.fullmatch(later[0].mnemonic)


def _by_routine(code: Code, instruction: Instruction) -> None:
    """Call a guest routine. It leaves in ecx the note on C1, or -1 to have Python do the work."""
    from harness.machine.isa.floating import x87_routines

    with or_python(code, exact_x87, *x87_routines.registers(instruction.mnemonic)):
        require_usual_x87(code)
        for check in _state_checks(code, instruction):
            code.emit(f"{check}\ntest ecx, ecx\njnz .python")
        code.call(x87_routines.text(instruction.mnemonic))
        code.emit("test ecx, ecx\njs .python")
        _write_record(code, 0)
        code.emit(f"shl ecx, {record.NOTE_SHIFT}\nor [{NOTE}], cl")


def _touch(code: Code, instruction: Instruction) -> None:
    """Read the operand's start before a check reads its end, for a fault to name the start."""
    assert instruction.memory
    code.emit(f"mov rcx, {instruction.memory.part(0, 8)}")
    if "rcx" in instruction.uses:
        code.emit(f"mov rcx, [{code.saved('rcx')}]")


def _fault_before_rounding(code: Code, operand: MemoryOperand) -> None:
    """A store that faults must raise no flag, so a store of zero goes first."""
    if operand.size < 10:
        code.emit(f"mov {operand}, 0")


def _write_record(code: Code, note: int) -> None:
    original = code.instructions[code.position]
    word = record.pack(original.address, record.opcode_of(original.code), note)
    code.emit(f"mov dword [{RECORD}], {word & 0xFFFF_FFFF}")
    code.emit(f"mov dword [{RECORD + 4}], {word >> 32}")


def _note_on_c1(instruction: Instruction) -> tuple[int, int | None]:
    """The note for the record, and the place of the register whose old value it needs."""
    mnemonic, operand = instruction.mnemonic, instruction.memory
    source = record.POPPED if mnemonic.endswith("p") else record.IN_ST0
    if basic := _BASIC.fullmatch(mnemonic):
        target = instruction.operands[0]
        if operand or instruction.form.endswith("ST0_STI"):
            return record.defer(basic[1], record.IN_WINDOW), 0
        assert isinstance(target, Register)
        if target.number:
            return record.defer(basic[1], source), target.number
        return record.defer(basic[1], record.SAME), 0
    if mnemonic == "fsqrt":
        return record.defer("sqrt", record.SAME), 0
    if operand and mnemonic in ("fist", "fistp"):
        return record.defer(f"int{8 * operand.size}", source), None
    if mnemonic in ("fst", "fstp") and operand and operand.size < 10:
        return record.defer("single" if operand.size == 4 else "double", source), None
    return record.C1_IN_STATUS if mnemonic == "fxam" else record.C1_CLEAR, None


def _save_old_value(code: Code, place: int) -> None:
    registers, old = fields().registers, RECORD + record.OLD_VALUE
    for offset in (0, 8):
        code.emit(f"""
            {x87_offset(place)}
            mov rcx, [rcx + {registers + offset}]
            mov [{old + offset}], rcx
        """)


# Checks. Each is code that uses only rcx, and leaves zero there if Unicorn may go ahead, and
# otherwise some other value of at most 16 bits.


def _state_checks(code: Code, instruction: Instruction) -> list[str]:
    """The checks on the tags and, in the careful mode, on the exception masks."""
    wanted = [(place, FULL) for place in sorted(_places_used(instruction))]
    if _stack_change(instruction) < 0 and instruction.mnemonic != "fdecstp":
        wanted.append((7, EMPTY))
    checks = [_has_empty_register()] if "mmx" in code.modes else []
    if "careful" in code.modes:
        masks = (
            f"movzx ecx, byte [{fields().control}]\nlea ecx, [rcx - {ALL_MASKED}]\nmovzx ecx, cl"
        )
        return [*checks, masks, *(_tag_is(*each) for each in wanted)]
    unknown = [(place, tag) for place, tag in wanted if _known_tag(code, place) != tag]
    code.wants_repeat |= bool(unknown)  # If the block is a loop, later rounds may know more.
    return checks + [_tag_is(*each) for each in unknown]


def _has_empty_register() -> str:
    """The check that some register is empty. If none is, MMX may have filled them. FULL is zero,
    so the eight tags as one number, less one, are negative only then."""
    return f"""
        mov rcx, [{fields().tags}]
        lea rcx, [rcx - 1]
        bswap rcx
        movsx ecx, cl
        movzx ecx, ch
    """


def _places_used(instruction: Instruction) -> set[int]:
    """The places on the stack that must hold a value: 0 for st0, and so on."""
    named = (each.name for each in instruction.operands if isinstance(each, Register))
    return {int(name[2:]) for name in instruction.uses.union(named) if name.startswith("st")}


def _stack_change(instruction: Instruction) -> int:
    """-1 for a push, and 1 or 2 for pops."""
    return int(instruction.raw.fpu_stack_increment_info().increment)


@cache
def _tag_is(place: int, tag: int) -> str:
    """The check that st(place) has this tag."""
    at = fields()
    return f"""
        mov ecx, [{at.top}]
        lea ecx, [rcx*8 + {8 * place}]
        shrx rcx, [{at.tags}], rcx
        lea ecx, [rcx - {tag}]
        movzx ecx, cl
    """


def _known_tag(code: Code, place: int) -> int | None:
    """The tag of st(place), if earlier instructions of the block settle it. They had no stack
    fault, or the machine would have turned careful and left this copy."""
    for instruction in just_run(code):
        mnemonic = instruction.mnemonic
        if _UNPREDICTABLE.fullmatch(mnemonic) or "_MM" in instruction.form:
            return None
        if mnemonic[0] != "f" or mnemonic in _WITHOUT_EFFECT:
            continue
        change = _stack_change(instruction)
        if change < 0 and place == 0:
            return FULL
        place = (place + change) % 8
        if place < change:
            return EMPTY
        if place in _places_used(instruction):
            return FULL
    return None


def _value_checks(instruction: Instruction) -> list[str]:
    """The check on an operand that Unicorn may mishandle, if there is one. It must come before
    the other checks, while rcx is still the program's."""
    mnemonic, operand, at = instruction.mnemonic, instruction.memory, fields()
    if mnemonic == "fld" and operand:
        if operand.size == 10:
            return [_is_normal_or_zero(operand)]
        return [_is_not_signaling(str(operand), operand.size)]
    if mnemonic in _ROUNDED_CONSTANTS:
        return [f"movzx ecx, byte [{at.x87 + window.ROUNDING}]"]
    if mnemonic == "fsqrt":  # of a negative number
        sign = f"movsx ecx, byte [rcx + {at.registers + 9}]"
        return [f"{x87_offset(0)}\n{sign}\nbswap ecx\nmovzx ecx, cl"]
    if operand and (mnemonic == "fisttp" or (mnemonic.startswith("fist") and operand.size == 2)):
        # Unicorn is wrong about values that do not fit. Rounding up can add one more bit.
        magnitude_bits = 8 * operand.size - 1
        return [_is_below(magnitude_bits if mnemonic == "fisttp" else magnitude_bits - 1)]
    return []


def _is_not_signaling(operand: str, size: int) -> str:
    """The check that a single or a double is no signaling NaN. With its sign shifted out and one
    subtracted, such a NaN alone begins with an exponent of all ones and then a zero."""
    register, bits = ("ecx", 9) if size == 4 else ("rcx", 12)
    return f"""
        mov {register}, {operand}
        lea {register}, [rcx*2 - 1]
        rorx {register}, {register}, {8 * size - 16}
        movzx ecx, cx
        lea ecx, [rcx - {0x1_0000 - (2 << 16 - bits)}]
        rorx ecx, ecx, {16 - bits}
        movzx ecx, cx
        lea ecx, [rcx - 1]
        bswap ecx
        movzx ecx, cl
    """


def _is_normal_or_zero(operand: MemoryOperand) -> str:
    """The check that an 80-bit operand is a normal number, zero or a denormal."""
    return f"""
        mov ecx, {operand.part(6, 4)}
        rorx ecx, ecx, 15
        movzx ecx, cx
        movzx ecx, byte [rcx + {_odd_encodings()}]
    """


@cache
def _odd_encodings() -> int:
    """The address of a table, by exponent and integer bit, that has 1 where that check fails."""
    return private.constant(b"\0\1" + b"\1\0" * (EXTENDED.top_exponent - 1) + b"\1\1")


def _is_below(power: int) -> str:
    """The check that the magnitude of st0 is below 2 ** power."""
    return f"""
        {x87_offset(0)}
        movzx ecx, word [rcx + {fields().registers + 8}]
        lea ecx, [rcx + rcx]
        movzx ecx, cx
        lea ecx, [rcx + {0x1_0000 - 2 * (EXTENDED.bias + power)}]
        rorx ecx, ecx, 16
        movzx ecx, cx
    """
