"""Repairs of the general-purpose instructions that Unicorn gets wrong."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from harness.machine import iced
from harness.machine.faults import GENERAL_PROTECTION, GuestFault
from harness.machine.isa import extensions
from harness.machine.operands import MemoryOperand, Register, register
from harness.machine.registers import is_canonical, signed

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Chooser, Processor, Replacement
    from harness.machine.rewrite.code import Code

#: These must fault, though Unicorn would run them. `rdrand` and `rdseed` fault so that the kernel
#: answers them, which makes their results part of a recording.
_ALWAYS_FAULTING = "in out insb insw insd outsb outsw outsd rdpmc rdrand rdseed"
#: These faulted, for the kernel to carry out, when recordings of format 1 were made.
_ONCE_TRAPPED = ("pdep", "bzhi", "blsi")
_LEGACY_PREFIXES = bytes.fromhex("26 2e 36 3e 64 65 66 67 f0 f2 f3")
_REX_WITH_R = (*range(0x44, 0x48), *range(0x4C, 0x50))
_REX_PREFIXES = bytes(range(0x40, 0x50))
_SEGMENT_LOADS = ("retf", "iretq", "lfs", "lgs")
_SEGMENT_LOAD_OPCODES = (b"\x8e", b"\x0f\xa1", b"\x0f\xa9")  # `mov`, `pop fs` and `pop gs`
_PREFETCH_GROUP = b"\x0f\x0d"
_MOV_IMMEDIATE, _TEST_IMMEDIATE = (0xC6, 0xC7), (0xF6, 0xF7)  # the opcodes that have a ModRM byte


def chooser(example: Instruction) -> Chooser | None:
    """The chooser for all instructions of this one's form, if any may need a replacement.

    Forms are told apart by their opcode, since iced's table of opcodes is slow to load.
    """
    mnemonic = extensions.mnemonic_of(example.raw.code)
    opcode = example.code.lstrip(_LEGACY_PREFIXES + _REX_PREFIXES)
    if mnemonic in _ALWAYS_FAULTING.split():
        return lambda _instruction, _modes: general_protection
    # 0F 0D with a register is a `nop` to Intel, but invalid to AMD and to Unicorn.
    if mnemonic.upper() in extensions.HINTS and not opcode.startswith(_PREFETCH_GROUP):
        return lambda _instruction, _modes: _nothing
    if mnemonic in _SEGMENT_LOADS or opcode.startswith(_SEGMENT_LOAD_OPCODES):
        return _choose_for_segment_load
    if mnemonic == "mov" and opcode[0] not in _MOV_IMMEDIATE:
        return None
    if mnemonic == "test" and not _is_second_encoding_of_test(opcode):
        return None
    family = "setcc" if mnemonic.startswith("set") else mnemonic
    if family not in _REPAIRS:
        return None
    repair, is_needed = _REPAIRS[family]

    def choose(instruction: Instruction, modes: frozenset[str]) -> Replacement | None:
        if "released" in modes and mnemonic in _ONCE_TRAPPED:
            return general_protection
        return repair if is_needed(instruction) else None

    return choose


def _choose_for_segment_load(
    instruction: Instruction, _modes: frozenset[str]
) -> Replacement | None:
    from harness.machine.isa import segments

    return segments.load_unless_refused if segments.loads_selector(instruction) else None


def _is_second_encoding_of_test(opcode: bytes) -> bool:
    """The usual encoding has 0 in the reg field of its ModRM byte, and the second has 1."""
    return opcode[0] in _TEST_IMMEDIATE and opcode[1] >> 3 & 7 == 1


def general_protection(code: Code, _instruction: Instruction) -> None:
    code.fault(GENERAL_PROTECTION)


def _nothing(code: Code, _instruction: Instruction) -> None:
    code.emit("nop")


def _copied(code: Code, _instruction: Instruction) -> None:
    """In a copy, no operand is relative to rip, which is all that Unicorn gets wrong here."""
    code.original()


def _first_register(instruction: Instruction) -> Register:
    return cast(Register, instruction.operands[0])


def _cmpxchg(code: Code, instruction: Instruction) -> None:
    """Unicorn writes both eax and the destination, and so clears the upper half of each."""
    destination = instruction.operands[0]
    with code.borrow("general") as (old_rax,):
        code.emit(f"mov {old_rax}, rax")
        if isinstance(destination, Register):
            with code.borrow("general") as (old_destination,):
                code.emit(f"mov {old_destination}, {destination.whole}")
                code.original()
                code.emit(f"cmovne {destination.whole}, {old_destination}")
        else:
            code.original()
        code.emit(f"cmove rax, {old_rax}")


def _cmpxchg_is_wrong(instruction: Instruction) -> bool:
    destination, source = instruction.operands
    return source.size == 4 and destination != register("eax")


def _keep_low_bits(code: Code, result: Register, value: Register, count: Register) -> None:
    """result = the low `count` bits of `value`, with the flags of `and`. This leaves -1 in
    `count` if it was less than the operand's size, and else 0."""
    code.emit(f"""
        mov {result}, -1
        shlx {result}, {result}, {count}
        cmp {count}, {8 * result.size}
        sbb {count}, {count}
        and {result}, {count}
        andn {result}, {result}, {value}""")


def _bzhi(code: Code, instruction: Instruction) -> None:
    """Unicorn clears the top bit for an index past the operand's size, and has CF wrong."""
    result, source, index = cast(tuple[Register, ...], instruction.operands)
    with code.borrow("general", "general") as names:
        value, count = (register(name).resized(result.size) for name in names)
        code.emit(f"mov {value}, {source}\nmovzx {count}, {index.resized(1)}")
        _keep_low_bits(code, result, value, count)
        code.emit(f"not {count}\nadcx {count}, {count}")  # sets CF and no other flag


def _bextr(code: Code, instruction: Instruction) -> None:
    """Unicorn loses the top bit of a field that is as wide as the operand."""
    result, source, control = cast(tuple[Register, ...], instruction.operands)
    with code.borrow("general", "general") as names:
        value, count = (register(name).resized(result.size) for name in names)
        code.emit(f"""
            mov {value}, {source}
            movzx {count}, {control.resized(1)}
            shrx {value}, {value}, {count}
            cmp {count}, {8 * result.size}
            sbb {count}, {count}
            and {value}, {count}
            movzx {count}, {control.resized(2)}
            shr {count}, 8""")
        _keep_low_bits(code, result, value, count)


def _blsi(code: Code, _instruction: Instruction) -> None:
    """Unicorn sets CF as `blsr` does, which is the opposite."""
    code.original()
    code.emit("cmc")


def _pdep(code: Code, instruction: Instruction) -> None:
    """With 32-bit operands, Unicorn uses all 64 bits of the mask."""
    result = _first_register(instruction)
    code.original()
    code.emit(f"mov {result}, {result}")


def _test(code: Code, instruction: Instruction) -> None:
    """`test` with an immediate has a second encoding, which Unicorn does not know."""
    operand, immediate = instruction.operands
    value = signed(instruction.raw.immediate(1), 8 * immediate.size)
    code.emit(f"test {operand}, {value}")


def _enter(code: Code, instruction: Instruction) -> None:
    """A real CPU faults if the new top of the stack cannot be written."""
    size = instruction.raw.stack_pointer_increment
    _require_writable(code, MemoryOperand(register("rsp"), displacement=size, size=1))
    code.original()


def _with_flags_worked_out(code: Code, _instruction: Instruction) -> None:
    """Unicorn works out the flags only when they are read. If the instruction that reads them
    then faults, the flags are left wrong. Two `cmc` make it work them out beforehand."""
    code.emit("cmc\ncmc")
    code.original()


def _with_flags_stored(code: Code, _instruction: Instruction) -> None:
    """Unicorn's `cmpxchg8b` reads the flags from the CPU state, where they are stored only at the
    end of a block. So a jump ends the block first."""
    code.emit("cmc\ncmc\njmp .stored\n.stored:")
    code.original()


def _write_before_flags(code: Code, instruction: Instruction) -> None:
    """Unicorn changes the flags before it finds that the operand is read-only."""
    assert instruction.memory is not None
    _require_writable(code, instruction.memory)
    code.original()


def _require_writable(code: Code, operand: MemoryOperand) -> None:
    """Write the operand's own value back to it, which faults if it is read-only."""
    with code.borrow("general") as (name,):
        value = register(name).resized(operand.size)
        code.emit(f"mov {value}, {operand}\nmov {operand}, {value}")


def _without_lock(code: Code, instruction: Instruction) -> None:
    """Unicorn has the flags of `lock neg` wrong. With one CPU, the prefix changes nothing."""
    unlocked = instruction.raw.copy()
    unlocked.has_lock_prefix = False
    code.bytes += instruction.encoded_again(unlocked).code


def _clflush(code: Code, instruction: Instruction) -> None:
    """There is no cache, but the address must be readable."""
    assert instruction.memory is not None
    with code.borrow("general") as (name,):
        code.emit(f"movzx {name}, {instruction.memory.part(0, 1)}")


def _encoded_again(code: Code, instruction: Instruction) -> None:
    code.bytes += instruction.encoded_again(instruction.raw).code


def _without_prefixes(code: Code, instruction: Instruction) -> None:
    """After a REX prefix, Unicorn takes the ah of `lahf` and `sahf` for spl."""
    code.emit(instruction.mnemonic)


def _write_segment_base(code: Code, _instruction: Instruction) -> None:
    """Unicorn accepts a base that is not canonical."""

    def require_canonical(machine: Processor, instruction: Instruction) -> None:
        base = machine.registers[_first_register(instruction).number]
        if not is_canonical(base):
            raise GuestFault(GENERAL_PROTECTION)

    code.python(require_canonical)
    code.original()


def _pop_flags(code: Code, instruction: Instruction) -> None:
    from harness.machine.isa import alignment_flag

    alignment_flag.pop_flags(code, instruction)


def _cpuid(code: Code, _instruction: Instruction) -> None:
    from harness.machine.isa import identity

    code.python(identity.released_cpuid if "released" in code.modes else identity.cpuid)


def _always(_instruction: Instruction) -> bool:
    return True


def _has_memory(instruction: Instruction) -> bool:
    return instruction.memory is not None


def _has_prefix(instruction: Instruction) -> bool:
    return instruction.size > 1


def _has_idle_rex_r(instruction: Instruction) -> bool:
    """REX.R means nothing to `mov` of an immediate, but Unicorn takes it for another opcode."""
    first = instruction.code.lstrip(_LEGACY_PREFIXES)[0]
    return first in _REX_WITH_R


def _is_locked(instruction: Instruction) -> bool:
    return bool(instruction.raw.has_lock_prefix)


def _has_size(size: int) -> Callable[[Instruction], bool]:
    return lambda instruction: instruction.operands[0].size == size


def _has_immediate_after_rip(instruction: Instruction) -> bool:
    """In `shld`, `shrd` and `rorx`, Unicorn reckons a rip-relative address from the byte before
    the immediate, and so is one byte off."""
    raw = instruction.raw
    return bool(raw.is_ip_rel_memory_operand and raw.op2_kind == iced.OpKind.IMMEDIATE8)


#: By mnemonic: the repair, and whether an instruction needs it.
_REPAIRS: dict[str, tuple[Replacement, Callable[[Instruction], bool]]] = {
    "cmpxchg": (_cmpxchg, _cmpxchg_is_wrong),
    "bzhi": (_bzhi, _always),
    "bextr": (_bextr, _always),
    "blsi": (_blsi, _always),
    "pdep": (_pdep, _has_size(4)),
    "mov": (_encoded_again, _has_idle_rex_r),
    "test": (_test, _always),
    "shld": (_copied, _has_immediate_after_rip),
    "shrd": (_copied, _has_immediate_after_rip),
    "rorx": (_copied, _has_immediate_after_rip),
    "cmpxchg8b": (_with_flags_stored, _always),
    "cmpxchg16b": (_with_flags_stored, _always),
    "setcc": (_with_flags_worked_out, _has_memory),
    "neg": (_without_lock, _is_locked),
    "rcl": (_write_before_flags, _has_memory),
    "rcr": (_write_before_flags, _has_memory),
    "enter": (_enter, _always),
    "clflush": (_clflush, _always),
    "lahf": (_without_prefixes, _has_prefix),
    "sahf": (_without_prefixes, _has_prefix),
    "wrfsbase": (_write_segment_base, _has_size(8)),
    "wrgsbase": (_write_segment_base, _has_size(8)),
    "popfq": (_pop_flags, _always),
    "cpuid": (_cpuid, _always),
}
