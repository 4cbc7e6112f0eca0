"""Cases of many instructions: random loops of vector and integer code.

A replacement may rely on what its block has done before, such as keeping half of a ymm register
elsewhere or having checked an alignment. A single instruction does not test that.
"""

import random
import struct
from functools import cache

from iced_x86 import (
    Decoder,
    Encoder,
    InstructionInfoFactory,
    OpAccess,
    OpKind,
    Register,
    RegisterExt,
)

from harness.machine.rewrite.assembler import assemble
from tests.support.cpu import cases
from tests.support.cpu.forms import encode
from tests.support.cpu.state import CODE, CODE_LIMIT, CODE_SIZE, DATA, INT3, PAGE, XMM0, Case

_OTHER_POINTER, _COUNTER, _POINTER = 13, 14, 15
_FAMILIES = {  # a pattern for the names of forms, and its weight
    r"^VEX_VP(?!GATHER).*YMM": 8,
    r"^VEX_VP(?!GATHER)(?!.*YMM)": 3,
    r"^VEX_V(MOV|LDDQU|SHUF|UNPCK|BLEND|AND|X?OR|INSERT|EXTRACT|BROADCAST|TEST|MASKMOVP|AES)": 4,
    r"^VEX_VMOV(DQA|APS)": 2,
    r"^(P[A-Z]+|MOV(DQ.|APS)|SHA.*)_XMM": 3,
    r"^(ADD|ADC|SUB|CMP|NEG|CMOVL|MOV|CMPXCHG|AD[CO]X|VEX_PDEP|VEX_MULX)_RM?(32|64)_R": 3,
    r"^VEX_VZERO": 0.3,
}
#: With ordinary numbers and no subtraction, all the NaNs that these can make are the same.
_ARITHMETIC = {
    r"^VEX_V(FMADD(132|213|231)|ADD|MUL)PS": 3,
    r"^VEX_V(FMADD231SS|MULSS|MOVAPS|PERMPS|PERM2F128|SHUFPS|BROADCASTSS)|^MULPS": 2,
}
#: What the harness runs a column at a time, if enough of them stand together.
_SIMPLE = {
    r"^VEX_VP((ADD|SUB)[BWDQ]|ANDN?|X?OR|MULUDQ|MULLD|M(IN|AX)[SU]D)_YMM": 8,
    r"^VEX_VPS(LL|RL|RA)[WDQ]_YMM_YMM_IMM8": 4,
    r"^VEX_V(MOV(DQ.|[AU]P.)|(ANDN?|X?OR)P.)_YMM": 5,
    r"^VEX_V(P(ADD|SUB)[BWDQ]|PXOR|MOVDQ.)_XMM": 1,
    r"^VEX_VP(SHUFB|MINSW)_YMM": 0.5,
}
#: Counting that compilers put among those.
_COUNTING = (
    *("add r13, 32", "sub r13, 32", "lea r13, [r13 + 64]", "lea r13, [r15 + 32]", "add r13d, 32"),
    *("inc rax", "add rcx, rdx", "cmp rbx, 5", "dec r11", "lea rsi, [rsi + r15]"),
)
_NOP = Decoder(64, b"\x90").decode()


@cache
def _family(pattern):
    return cases.compared_forms(pattern)


def _instruction(rng, form, vectors, offsets, bases):
    """An encoding that uses only these vector registers, and reaches memory by these bases."""
    while True:
        shape = rng.choice(("registers", "registers", "same", "memory"))
        if form.name.startswith("SHA") and shape == "memory":
            continue  # AMD's CPUs let its operand be misaligned, against the manuals.
        instruction = encode(rng, form, shape, CODE).instruction
        renamed = rng.choices(vectors, k=16)
        for index in range(instruction.op_count):
            if instruction.op_kind(index) == OpKind.MEMORY:
                instruction.segment_prefix = instruction.memory_index = Register.NONE
                instruction.memory_base, instruction.memory_index_scale = rng.choice(bases), 1
                instruction.memory_displacement = rng.choice(offsets)
                instruction.memory_displ_size = 1
            elif instruction.op_kind(index) == OpKind.REGISTER:
                register = instruction.op_register(index)
                is_fixed = form.kinds[index] == "XMM0"
                if RegisterExt.is_vector_register(register) and not is_fixed:
                    number = renamed[RegisterExt.number(register)]
                    instruction.set_op_register(index, RegisterExt.base(register) + number)
        if not _disturbs_the_loop(instruction):
            encoder = Encoder(64)
            encoder.encode(instruction, CODE)
            return encoder.take_buffer()


def _disturbs_the_loop(instruction):
    return any(
        used.access != OpAccess.READ
        and RegisterExt.is_gpr(used.register)
        and RegisterExt.number(RegisterExt.full_register(used.register)) in (_COUNTER, _POINTER)
        for used in InstructionInfoFactory().info(instruction).used_registers()
    )


def _with_ordinary_numbers(rng, state):
    def numbers(count):
        return struct.pack(f"<{count}f", *(rng.uniform(0.25, 1) for _ in range(count)))

    return state.with_fpu(XMM0, numbers(64))._replace(upper=numbers(64), page=numbers(PAGE // 4))


def block_case(pools, number):
    """A loop of up to four rounds. Some meet a misaligned operand, or the end of the page."""
    rng = random.Random(f"block {number}")
    families = (_FAMILIES, _SIMPLE, _FAMILIES, _SIMPLE, _ARITHMETIC)[number % 5]
    vectors = rng.sample(range(16), rng.choice((2, 3, 5, 7, 11, 16)))
    step = rng.choice((32, 32, 32, 32, 64, 16, 8))
    offsets = (0, 32, 64, 96) * 8 + (16, 4)
    start = DATA + 1024
    if rng.random() < 0.15:  # No operand lies partly in the page: see `compare.blur`.
        start, step, offsets = DATA + PAGE - 160, 32, offsets[:4]
    patterns = rng.choices(list(families), list(families.values()), k=rng.choice((2, 6, 14, 36)))
    bases = [Register.R15]
    if families is _SIMPLE and rng.random() < 0.5:  # so that operands overlap in unknown ways
        bases.append(Register.R13)
    forms = [rng.choice(_family(each)) for each in patterns]
    body = [_instruction(rng, form, vectors, offsets, bases) for form in forms]
    if families is _SIMPLE:
        for text in rng.sample(_COUNTING, rng.randrange(3)):
            body.insert(rng.randrange(len(body) + 1), assemble(text).code)
    advance = bytes((0x4D, 0x8D, 0x7F, step))  # lea r15, [r15 + step]
    body.insert(rng.randrange(len(body) + 1), advance)
    code = b"".join(body)
    if rng.random() < 0.7:
        code += b"\x49\xff\xce\x0f\x85" + struct.pack("<i", -len(code) - 9)  # dec r14, jnz
    address = CODE + CODE_SIZE - CODE_LIMIT * (1 + number % 100_000)
    state, _ = cases.random_state(rng, pools, _family("^VEX_VPADDD")[0], address)
    state = state.with_register(_POINTER, start).with_register(_COUNTER, rng.randrange(1, 5))
    state = state.with_register(_OTHER_POINTER, start + rng.choice(offsets))
    if families is _ARITHMETIC:
        state = _with_ordinary_numbers(rng, state)
    return Case(f"BLOCK_{number}", code + INT3, _NOP, None, state)
