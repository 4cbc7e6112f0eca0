"""What may differ between two correct CPUs, and how two outcomes do differ."""

import re
import struct
import zlib

from iced_x86 import Mnemonic, OpKind, RegisterExt, RflagsBits

from harness.machine.registers import NAMES
from tests.support.cpu import emulated, floating, native
from tests.support.cpu.state import (
    DATA,
    FCW,
    FSW,
    FTW,
    MXCSR,
    PAGE,
    REGISTERS,
    RFLAGS,
    ST0,
    XMM0,
    Outcome,
    State,
)

BREAKPOINT = 3
CF, PF, AF, ZF, SF, OF = 1, 4, 0x10, 0x40, 0x80, 0x800
ARITHMETIC = CF | PF | AF | ZF | SF | OF
_RESUME_FLAG = 0x10000  # set in the flags that a fault saves
_FLAGS = {
    RflagsBits.CF: CF,
    RflagsBits.PF: PF,
    RflagsBits.AF: AF,
    RflagsBits.ZF: ZF,
    RflagsBits.SF: SF,
    RflagsBits.OF: OF,
}
_UNALIGNED_MOVE = re.compile(r"(VEX_V)?(MOVUP|MOVDQU|LDDQU)|VEX_VEXTRACT.128")
_SHIFT = re.compile(r"(SH[LR]D?|SA[LR]|R[OC][LR])_RM(\d+)_")


def _undefined_by_shift(case, name, bits):
    """The undefined flags, and whether the result is undefined too. They depend on the count."""
    instruction = case.instruction
    by_cl = instruction.op_kind(instruction.op_count - 1) == OpKind.REGISTER
    count = (case.state.registers[1] if by_cl else instruction.immediate8) % max(bits, 32)
    if count == 0:
        return 0, False
    if name in ("SHLD", "SHRD") and count > bits:
        return ARITHMETIC, True
    flags = 0 if count == 1 else OF
    if name.startswith("S"):
        flags |= AF | (CF if count >= bits and name in ("SHL", "SAL", "SHR") else 0)
    return flags, False


def _undefined(case):
    """The flags that the manuals leave undefined, and whether the destination is too."""
    instruction = case.instruction
    if not instruction.is_invalid and (shift := _SHIFT.match(case.form)):
        return _undefined_by_shift(case, shift[1], int(shift[2]))
    undefined = instruction.rflags_undefined
    flags = sum(flag for bit, flag in _FLAGS.items() if undefined & bit) if undefined else 0
    return flags, instruction.mnemonic == Mnemonic.BSWAP and case.form.endswith("16")


def _without_partial_result(case, state):
    """Hide what an instruction may have done before its page fault. It does it again if resumed."""
    instruction = case.instruction
    if case.form.startswith("ENTER"):
        return state._replace(page=b"")
    if not _UNALIGNED_MOVE.match(case.form):
        return state
    if instruction.op0_kind == OpKind.MEMORY:
        return state.with_memory(DATA + PAGE - 32, bytes(32))
    if case.form.startswith("VEX"):
        return state
    return state.with_fpu(XMM0 + 16 * RegisterExt.number(instruction.op0_register), bytes(8))


def blur(case, outcome):
    """The outcome, with what may differ between correct CPUs set to zero."""
    vector, address, (registers, fpu, upper, page) = outcome
    flags, is_result_undefined = _undefined(case)
    registers = (*registers[:RFLAGS], registers[RFLAGS] & ~(flags | _RESUME_FLAG), registers[-1])
    # The last x87 instruction's address and opcode, and the mask of MXCSR, depend on the model.
    fpu = fpu[: FTW + 1] + bytes(MXCSR - FTW - 1) + fpu[MXCSR : MXCSR + 4] + bytes(4) + fpu[ST0:]
    state = State(registers, fpu, upper, page)
    if is_result_undefined and case.instruction.op0_kind == OpKind.REGISTER:
        number = RegisterExt.number(case.instruction.op0_register)
        state = state.with_register(number, registers[number] & ~0xFFFF)
    elif is_result_undefined and case.operand:
        state = state.with_memory(case.operand, bytes(2))
    if (
        case.form in ("BSF_R32_RM32", "BSR_R32_RM32")
        and vector == BREAKPOINT
        and registers[RFLAGS] & ZF
    ):
        number = RegisterExt.number(case.instruction.op0_register)  # undefined for a source of 0
        state = state.with_register(number, registers[number] & 0xFFFF_FFFF)
    if vector == native.PAGE_FAULT:
        state = _without_partial_result(case, state)
    return floating.blur(case, Outcome(vector, address, state))


def digest(cases, outcomes):
    """A checksum of all that must not differ."""
    total = 0
    for case, outcome in zip(cases, outcomes, strict=True):
        vector, address, (registers, *rest) = blur(case, outcome)
        for part in (struct.pack("<2Q", vector, address), REGISTERS.pack(*registers), *rest):
            total = zlib.crc32(part, total)
    return f"{total:08x}"


def _fields(state):
    """Each part of a state by name, in hexadecimal."""
    fields = {name: f"{value:x}" for name, value in zip(NAMES, state.registers, strict=False)}
    for name, offset in (("fcw", FCW), ("fsw", FSW), ("ftw", FTW), ("mxcsr", MXCSR)):
        fields[name] = f"{state.field(offset):04x}"
    fields |= {f"st{n}": state.st(n)[::-1].hex(" ", 8) for n in range(8)}
    fields |= {f"ymm{n}": state.ymm(n)[::-1].hex(" ", 4) for n in range(16)}
    rows = range(0, PAGE, 16)
    return fields | {f"[{DATA + at:x}]": state.page[at : at + 16][::-1].hex(" ", 4) for at in rows}


def _inputs(case):
    """The names of the fields that the instruction's text mentions."""
    instruction, found = case.instruction, ["rflags"]
    for index in range(instruction.op_count):
        if instruction.op_kind(index) == OpKind.REGISTER:
            register = instruction.op_register(index)
            number = RegisterExt.number(RegisterExt.full_register(register))
            if RegisterExt.is_gpr(register):
                found.append(NAMES[number])
            elif RegisterExt.is_vector_register(register):
                found += [f"ymm{number}", "mxcsr"]
            elif RegisterExt.is_st(register):
                found.append(f"st{number}")
            elif RegisterExt.is_mm(register):
                found.append(f"st{(number - (case.state.field(FSW) >> 11)) % 8}")
    if case.form.startswith("F"):
        found += ["fcw", "fsw", "ftw", "st0", "st1"]
    if case.operand is not None:
        found += [f"[{(case.operand & -16) + at:x}]" for at in (0, 16)]
    return found


def _is_other_of_two_faults(case, wanted, got):
    """If both operands of a `cmps` are unmapped, Zen 3 reports the one at rdi, and Zen 5 the one at
    rsi."""
    both_fault = wanted.vector == native.PAGE_FAULT and wanted._replace(address=got.address) == got
    return both_fault and case.instruction.is_string_instruction and case.form.startswith("CMPS")


def difference(case, real, ours):
    """A report of how the outcomes differ, or "" if they agree."""
    if real == ours:
        return ""
    wanted, got = blur(case, real), blur(case, ours)
    if wanted == got:
        if floating.close_enough(case, real, ours):
            return ""
        wanted, got = real, ours
    elif _is_other_of_two_faults(case, wanted, got):
        return ""
    before, right, wrong = (_fields(state) for state in (case.state, wanted.state, got.state))
    lines = [f"{case.form}: {case.text}"]
    lines += [f"  given {n:11} {before[n]}" for n in dict.fromkeys(_inputs(case)) if n in before]
    if (wanted.vector, wanted.address) != (got.vector, got.address):
        lines.append(
            f"  exception: native {wanted.vector} at {wanted.address:x},"
            f" emulated {got.vector} at {got.address:x}"
        )
    for name in [name for name in right if right[name] != wrong[name]][:4]:
        lines.append(f"  {name:11} was   {before[name]}")
        lines += [f"{'native':>19} {right[name]}", f"{'emulated':>19} {wrong[name]}"]
    return "\n".join(lines)


def batches(groups):
    """Lists of groups, each with enough cases to be worth a machine of its own."""
    batch, size = [], 0
    for group in groups:
        batch.append(group)
        size += len(group)
        if size >= 2000:
            yield batch
            batch, size = [], 0
    if size:
        yield batch


def differences(groups, step=None):
    """Run groups of cases both ways. Gives the name and the reports of each form that differs."""
    for batch in batches(groups):
        cases = [case for group in batch for case in group]
        reports = {}
        for case, real, ours in zip(
            cases, native.run(cases), emulated.run(cases, step), strict=True
        ):
            if report := difference(case, real, ours):
                reports.setdefault(case.form, []).append(report)
        yield from reports.items()
