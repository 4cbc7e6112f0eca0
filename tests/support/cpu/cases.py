"""Cases for a form: its encodings, each with several states to start from."""

import random
import re
import struct
from typing import NamedTuple

from iced_x86 import FlowControl, Mnemonic, OpKind, Register, RegisterExt, RflagsBits

from harness.machine.rewrite.assembler import assemble
from tests.support.cpu import floating, values
from tests.support.cpu.forms import JUMP_DISTANCE, all_forms, encode
from tests.support.cpu.state import CODE, DATA, INT3, XMM0, Case, State

#: Their results come from the host or its kernel, so each has a test of its own.
NOT_COMPARED = re.compile(r"SYSCALL|CPUID|XGETBV|RDTSCP?|RD(RAND|SEED)_.*")

_SLOT, _MOST_FORMS = 64, 5000  # Each encoding of each form has a slot of code to itself.
_MASK = (1 << 64) - 1
_FPU_HEAD = struct.Struct("<HHB19xI4x")
_RSP, _RBP = 4, 5
_USER_CODE, _USER_DATA = 0x33, 0x2B
_SELECTORS = (0, 3, _USER_CODE, _USER_DATA, 0x1234, 0xFFF8)
_TAKES_SELECTOR = re.compile(r"MOV_SREG|POP._[FG]S|L[SFG]S_")
_TRAP_AND_ALIGNMENT_FLAGS = 0x40100
_ALWAYS_SET_FLAGS, _ARITHMETIC_AND_DIRECTION_FLAGS = 0x202, 0xCD5
_CONDITIONS = {
    "o": RflagsBits.OF,
    "b": RflagsBits.CF,
    "e": RflagsBits.ZF,
    "s": RflagsBits.SF,
    "p": RflagsBits.PF,
    "be": RflagsBits.CF | RflagsBits.ZF,
    "l": RflagsBits.SF | RflagsBits.OF,
    "le": RflagsBits.SF | RflagsBits.OF | RflagsBits.ZF,
}


class Depth(NamedTuple):
    """How many cases a form gets."""

    shapes: tuple[str, ...]  # one encoding for each
    states: int  # for each encoding
    rare_shapes: tuple[str, ...] = ()  # one more encoding, of one of these, with one state


_ODD = ("misaligned", "fault", "read-only", "wild", "lock", "prefix", "rex", "flags")
_USUAL = ("registers", "registers", "same", "memory", "edge")
QUICK = Depth(("registers", "edge"), 2, ("same", "same", *_ODD))
EVERY_SHAPE = Depth(("registers", "same", "memory", "edge", *_ODD), 1)
THOROUGH = Depth(_USUAL + _ODD, 4)
EXHAUSTIVE = Depth((_USUAL * 2 + _ODD + ("flags",) * 3) * 5, 8)


def compared_forms(pattern=""):
    return [
        form
        for form in all_forms()
        if form.offered and not NOT_COMPARED.fullmatch(form.name) and re.search(pattern, form.name)
    ]


def _random_flags(rng):
    return _ALWAYS_SET_FLAGS | rng.getrandbits(12) & _ARITHMETIC_AND_DIRECTION_FLAGS


def random_state(rng, pools, form, address):
    """A state with rip at `address`, and bytes that suit the form's memory operand."""
    general, vectors = pools.general, pools.vectors(values.kind_of(form))
    if rng.random() < 0.15:  # Few values, so that operands are often equal.
        general, vectors = rng.choices(general, k=2), rng.choices(vectors, k=2)
    registers = (*rng.choices(general, k=16), _random_flags(rng), address)
    ymm = rng.choices(vectors, k=16)
    uses_mmx = any(kind.startswith("MM") for kind in form.kinds)
    stack = rng.choices(pools.mmx if uses_mmx else pools.extended, k=8)
    head = _FPU_HEAD.pack(*floating.control(rng, form))
    fpu = b"".join([head, *stack, *[vector[:16] for vector in ymm]])
    state = State(registers, fpu, b"".join([vector[16:] for vector in ymm]), pools.page)
    if any(kind.startswith(("R8", "R16", "R32", "R64")) for kind in form.kinds):
        return state, struct.pack("<2Q", *rng.choices(general, k=2))
    return state, rng.choice(vectors)


def _case(rng, pools, form, encoding, address):
    instruction = encoding.instruction
    state, operand = random_state(rng, pools, form, address)
    registers = list(state.registers)
    if instruction.is_stack_instruction:
        registers[_RSP], registers[_RBP] = DATA + 3072, DATA + 3200
    for index, value in encoding.pointers.items():
        registers[index] = value & _MASK
    state = state._replace(registers=tuple(registers))
    if encoding.operand is not None:
        state = state.with_memory(encoding.operand, operand)
    code = encoding.code.ljust(_SLOT, INT3)
    case = Case(form.name, code, instruction, encoding.operand, state)
    if not instruction.is_invalid:
        case = case._replace(state=_particular_values(rng, case, encoding.pointers))
    return floating.prepare(rng, case)


def _with_operand(case, index, value, size, pointers):
    """The state with a value in a general register or memory operand."""
    if case.instruction.op_kind(index) == OpKind.MEMORY:
        return case.state.with_memory(case.operand, value.to_bytes(size, "little"))
    number = RegisterExt.number(RegisterExt.full_register(case.instruction.op_register(index)))
    return case.state if number in pointers else case.state.with_register(number, value)


def _particular_values(rng, case, pointers):
    """With random values these forms would nearly always fault, or never take some path."""
    instruction, state, name = case.instruction, case.state, case.form
    flow, stack = instruction.flow_control, state.registers[_RSP]
    target = instruction.ip + JUMP_DISTANCE
    if flow in (FlowControl.INDIRECT_BRANCH, FlowControl.INDIRECT_CALL):
        return _with_operand(case, 0, target, 8, pointers)
    if flow == FlowControl.RETURN and name.startswith(("RET", "IRET")):
        size = {"W": 2, "D": 4, "Q": 8}[name[4]]  # as in RETNQ and IRETD
        frame = (target, _USER_CODE, _random_flags(rng), DATA, _USER_DATA)
        return state.with_memory(stack, b"".join(n.to_bytes(8, "little")[:size] for n in frame))
    if name.startswith("POPF"):
        flags = rng.getrandbits(64) & ~_TRAP_AND_ALIGNMENT_FLAGS
        return state.with_memory(stack, flags.to_bytes(8, "little"))
    if _TAKES_SELECTOR.match(name):
        selector = rng.choice(_SELECTORS)
        if name.startswith("POP"):
            return state.with_memory(stack, selector.to_bytes(8, "little"))
        if far := re.search(r"_M16(\d\d)", name):
            return state.with_memory(
                case.operand + int(far[1]) // 8, selector.to_bytes(2, "little")
            )
        return _with_operand(case, instruction.op_count - 1, selector, 2, pointers)
    if name.startswith("BT") and "IMM" not in name and case.operand:
        return _with_operand(case, 1, rng.randrange(-3000, 3000) & _MASK, 8, pointers)
    if instruction.mnemonic in (Mnemonic.CMPXCHG8B, Mnemonic.CMPXCHG16B) and rng.random() < 0.5:
        size = 4 if instruction.mnemonic == Mnemonic.CMPXCHG8B else 8
        pair = (state.registers[n].to_bytes(8, "little")[:size] for n in (0, 2))
        return state.with_memory(case.operand, b"".join(pair))
    if instruction.is_vsib:
        return _with_gather_indices(rng, case)
    return state


def _with_gather_indices(rng, case):
    size = 4 if case.instruction.is_vsib32 else 8
    indices = b"".join(
        rng.randrange(-100, 20).to_bytes(size, "little", signed=True) for _ in range(32 // size)
    )
    at = 16 * RegisterExt.number(case.instruction.memory_index)
    state = case.state.with_fpu(XMM0 + at, indices[:16])
    return state._replace(upper=state.upper[:at] + indices[16:] + state.upper[at + 16 :])


def _is_comparable(form, shape, encoding):
    """False where real CPUs disagree, and the harness does not follow AMD's."""
    instruction, code = encoding.instruction, encoding.code
    if form.name == "INT_IMM8" and code.endswith(b"\xcd\x80"):
        return False  # a system call
    if form.name == "CALL_RM64" and instruction.op0_register == Register.RSP:
        return False  # It would push into its own code, which only the native runner allows.
    if shape == "prefix" and instruction.flow_control != FlowControl.NEXT:
        is_loop = form.name.startswith("LOOP")
        return not set(code[:2]) & ({0x66, 0xF2, 0xF3} if is_loop else {0x66})
    if shape == "lock":
        return "_CR" not in form.name
    if form.name.startswith("SHA") and encoding.operand:
        return encoding.operand % 16 == 0
    if shape in ("fault", "read-only", "wild") and "_RDI_" in form.name:
        return False  # Which bytes of `maskmovdqu` can fault is up to each model.
    # So is which of two faults comes first.
    return not (shape == "wild" and form.info.must_be_cpl0)


def _flag_setter(rng):
    """Unicorn works out the flags only when they are read, in a way that depends on the pair of
    instructions. So the shape "flags" puts one that sets them before, and a reader after."""
    size = rng.choice(("byte", "word", "dword", "qword"))
    operation = rng.choice(("add", "sub", "adc", "sbb", "cmp", "inc", "dec", "neg"))
    operand = "" if operation in ("inc", "dec", "neg") else f", {rng.randrange(-128, 128)}"
    return assemble(f"{operation} {size} [{DATA + 8 * rng.randrange(32)}]{operand}").code


def _flag_reader(rng, form, instruction):
    undefined = instruction.rflags_undefined
    if re.match(r"SH[LR]D?_|SA[LR]_|R[OC][LR]_", form.name):
        # What a shift leaves undefined depends on its count. For a 16-bit `shld` it may be all.
        undefined |= -1 if "D_RM16" in form.name else RflagsBits.OF | RflagsBits.CF
    defined = [name for name, flags in _CONDITIONS.items() if not flags & undefined]
    is_possible = defined and instruction.flow_control == FlowControl.NEXT
    return assemble(f"set{rng.choice(defined)} byte [{DATA + 512}]").code if is_possible else b""


def cases_of(form, depth, pools, seed):
    """The cases of one form. The same seed always gives the same ones."""
    rng = random.Random(f"{seed} {form.name}")
    plan = [(shape, depth.states) for shape in depth.shapes]
    if depth.rare_shapes:
        plan.append((rng.choice(depth.rare_shapes), 1))
    cases = []
    for slot, (shape, count) in enumerate(plan):
        address = CODE + (form.code + slot * _MOST_FORMS) * _SLOT
        before, actual_shape = b"", shape
        if shape == "flags":
            before = _flag_setter(rng)
            actual_shape = rng.choice(("registers", "memory", "memory", "fault", "read-only"))
        encoding = encode(rng, form, actual_shape, address + len(before))
        if encoding and _is_comparable(form, actual_shape, encoding):
            if before:
                after = _flag_reader(rng, form, encoding.instruction)
                encoding = encoding._replace(code=before + encoding.code + after)
            cases += [_case(rng, pools, form, encoding, address) for _ in range(count)]
    return cases
