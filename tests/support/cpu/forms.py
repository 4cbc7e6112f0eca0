"""The forms in iced's tables, and random encodings of each."""

from functools import cache
from typing import NamedTuple

from iced_x86 import (
    Code,
    Decoder,
    Encoder,
    EncodingKind,
    Instruction,
    MemorySizeExt,
    OpCodeInfo,
    OpCodeOperandKind,
    OpKind,
    Register,
    RegisterExt,
)

from harness.machine.isa.extensions import missing
from harness.machine.registers import RBX, RCX, RDI, RSI, RSP, signed
from tests.support.cpu.state import DATA, FS_BASE, GS_BASE, INT3, PAGE, READ_ONLY


def names(enumeration):
    return {value: name for name, value in vars(enumeration).items() if name.isupper()}


_KINDS = names(OpCodeOperandKind)
_REGISTERS = {  # the start of an operand kind's name: the first such register, and how many
    "R8": (Register.AL, 20),
    "R16": (Register.AX, 16),
    "R32": (Register.EAX, 16),
    "R64": (Register.RAX, 16),
    "XMM": (Register.XMM0, 16),
    "XMMP3": (Register.XMM0, 16),
    "YMM": (Register.YMM0, 16),
    "ZMM": (Register.ZMM0, 16),
    "ZMMP3": (Register.ZMM0, 16),
    "MM": (Register.MM0, 8),
    "STI": (Register.ST0, 8),
    "SEG": (Register.ES, 6),
    "K": (Register.K0, 8),
    "KP1": (Register.K0, 8),
    "TMM": (Register.TMM0, 8),
    "CR": (Register.CR0, 1),
    "DR": (Register.DR0, 8),
}
_IMMEDIATES = {  # iced's kind, and the bits that are encoded
    "IMM8": (OpKind.IMMEDIATE8, 8),
    "IMM16": (OpKind.IMMEDIATE16, 16),
    "IMM32": (OpKind.IMMEDIATE32, 32),
    "IMM64": (OpKind.IMMEDIATE64, 64),
    "IMM8SEX16": (OpKind.IMMEDIATE8TO16, 8),
    "IMM8SEX32": (OpKind.IMMEDIATE8TO32, 8),
    "IMM8SEX64": (OpKind.IMMEDIATE8TO64, 8),
    "IMM32SEX64": (OpKind.IMMEDIATE32TO64, 32),
    "IMM4_M2Z": (OpKind.IMMEDIATE8, 2),
}
_STRINGS = {
    "SEG_RSI": OpKind.MEMORY_SEG_RSI,
    "SEG_RDI": OpKind.MEMORY_SEG_RDI,
    "ES_RDI": OpKind.MEMORY_ESRDI,
}
_SEGMENT_BASES = {Register.FS: FS_BASE, Register.GS: GS_BASE}
_PREFIXES = bytes.fromhex("66 f2 f3 2e 3e 26 36 40 48 41 44 67")
JUMP_DISTANCE = 20


class Form(NamedTuple):
    name: str
    code: int
    info: OpCodeInfo
    kinds: tuple[str, ...]  # of its operands
    offered: bool

    @property
    def takes_memory(self):
        return any("MEM" in kind for kind in self.kinds)

    @property
    def needs_memory(self):
        return any(kind.startswith(("MEM", "SIBMEM")) for kind in self.kinds)


class Encoding(NamedTuple):
    code: bytes
    instruction: Instruction
    pointers: dict[int, int]  # the values that general registers need, to reach the operand
    operand: int | None


@cache
def all_forms():
    """Every form that a 64-bit CPU may have. Those with `wait` are two instructions. Jumps with
    a 16-bit target exist only on AMD's CPUs, and the harness reads them as Intel's do."""
    forms = []
    for code, name in names(Code).items():
        info = OpCodeInfo(code)
        if info.is_instruction and info.mode64 and info.intel_decoder64:
            if info.decoder_option or info.fwait or info.encoding == EncodingKind.MVEX:
                continue
            kinds = tuple(_KINDS[kind] for kind in info.op_kinds())
            if name != "MONTMUL_64":  # iced encodes it, but decodes it as invalid
                forms.append(Form(name, code, info, kinds, not missing(code)))
    return forms


def _immediate(rng, bits):
    if bits == 8 and rng.random() < 0.3:
        return rng.choice((0, 1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 128, 255))
    return rng.getrandbits(rng.choice((bits, bits, min(bits, 6))))


def _operand_address(rng, size, shape):
    """In the page and aligned, unless the shape says otherwise."""
    if shape == "edge":  # It ends where the page ends, so that a wider access would fault.
        return DATA + PAGE - size
    if shape == "wild":
        return 1 << 62 | DATA
    if shape == "read-only":
        return READ_ONLY + 64
    if shape == "fault":
        return DATA + PAGE - rng.choice((0, size // 2))
    aligned = DATA + 1024 + 64 * rng.randrange(16)
    return aligned + rng.choice((1, 4, 8, 16)) if shape == "misaligned" else aligned


def _set_memory(rng, instruction, kind, target):
    """Choose an addressing mode, and return the register values with which it reaches `target`."""
    if rng.random() < 0.1:
        instruction.segment_prefix = rng.choice(list(_SEGMENT_BASES))
        target -= _SEGMENT_BASES[instruction.segment_prefix]
    mode = rng.random()
    is_near = target < 1 << 31
    if kind == "MEM_OFFS" or (is_near and mode < 0.25 and "SIB" not in kind):
        relative = kind != "MEM_OFFS" and mode < 0.2
        instruction.memory_base = Register.RIP if relative else Register.NONE
        instruction.memory_displacement, instruction.memory_displ_size = target, 8
        return {}
    narrow = is_near and rng.random() < 0.08
    first, garbage = (Register.EAX, 0x5A5A << 40) if narrow else (Register.RAX, 0)
    base, index = rng.sample(range(16), 2)
    displacement = rng.choice((0, 0, 16, -32, 8, 1, 0x1230, -0x7FF8))
    instruction.memory_base = first + base
    instruction.memory_displacement = displacement % (1 << (32 if narrow else 64))
    instruction.memory_displ_size = 1 if displacement else 0
    pointers = {}
    if "VSIB" in kind:
        vectors = {"X": Register.XMM0, "Y": Register.YMM0, "Z": Register.ZMM0}[kind[-1]]
        instruction.memory_index = vectors + index
        instruction.memory_index_scale = rng.choice((1, 2, 4, 8))
    elif mode < 0.55 and index != RSP:
        instruction.memory_index = first + index
        instruction.memory_index_scale = scale = rng.choice((1, 2, 4, 8))
        pointers[index] = rng.randrange(-9, 40)
        target -= pointers[index] * scale
    return pointers | {base: target - displacement + garbage}


def _build(rng, form, shape, address):
    """An instruction with random operands, the values that its pointer registers need, and the
    address of its memory operand."""
    instruction = Instruction()
    instruction.code = form.code
    pointers, operand, immediates = {}, None, 0
    shared = rng.randrange(16)  # the register that the shape "same" repeats
    in_memory = form.needs_memory or shape not in ("registers", "same")
    if shape in ("lock", "prefix", "rex"):
        in_memory = form.needs_memory or rng.random() < 0.6
    for index, kind in enumerate(form.kinds):
        family = kind.split("_")[0]
        if kind in _STRINGS:
            instruction.set_op_kind(index, _STRINGS[kind])
            operand = _operand_address(rng, 16, shape)
            pointers[RSI if kind == "SEG_RSI" else RDI] = operand
        elif kind == "SEG_RBX_AL":
            instruction.set_op_kind(index, OpKind.MEMORY)
            instruction.memory_base, instruction.memory_index = Register.RBX, Register.AL
            pointers[RBX] = _operand_address(rng, 16, shape)
        elif "MEM" in kind and in_memory and not kind.endswith("REG_MEM"):
            instruction.set_op_kind(index, OpKind.MEMORY)
            size = MemorySizeExt.size(form.info.memory_size) or 64
            operand = _operand_address(rng, size, shape)
            pointers = _set_memory(rng, instruction, kind, operand)
        elif family in _REGISTERS:
            first, count = _REGISTERS[family]
            repeat = shape == "same" and (len(form.kinds) < 3 or rng.random() < 0.75)
            instruction.set_op_register(
                index, first + (shared if repeat else rng.randrange(80)) % count
            )
        elif kind in _IMMEDIATES:
            op_kind, bits = _IMMEDIATES[kind]
            value = _immediate(rng, bits)
            if "SEX" in kind:
                value = signed(value, bits) % (1 << 64)
            instruction.set_op_kind(index, OpKind.IMMEDIATE8_2ND if immediates else op_kind)
            instruction.set_immediate_u64(index, value)
            immediates += 1
        elif kind == "IMM8_CONST_1":
            instruction.set_op_kind(index, OpKind.IMMEDIATE8)
            instruction.immediate8 = 1
        elif family in ("BR64", "XBEGIN"):
            instruction.set_op_kind(index, OpKind.NEAR_BRANCH64)
            instruction.near_branch64 = address + JUMP_DISTANCE
        else:
            instruction.set_op_register(index, getattr(Register, kind))
    if form.info.require_op_mask_register:
        instruction.op_mask = Register.K1
    if instruction.is_string_instruction and rng.random() < 0.6:
        instruction.has_repe_prefix = rng.random() < 0.6
        instruction.has_repne_prefix = not instruction.has_repe_prefix
        pointers[RCX] = rng.randrange(12)
    instruction.has_lock_prefix = shape == "lock"
    return instruction, pointers, operand


def _with_idle_rex_bits(code, address):
    """The same instruction, with each bit of REX set that does not change its meaning."""

    def meaning(candidate):
        return f"{Decoder(64, candidate, ip=address).decode():n}"

    at = len(code) - len(code.lstrip(b"\x64\x65\x66\x67\xf2\xf3"))
    has_rex = code[at] >> 4 == 4
    result, rex = code, code[at] if has_rex else 0x40
    for bit in (0, 1, 2, 4, 8):
        candidate = code[:at] + bytes([rex | bit]) + code[at + has_rex :]
        if meaning(candidate) == meaning(code):
            result, rex = candidate, rex | bit
    return result


def _pointers(instruction):
    """The registers of its memory operand. An added REX prefix could change them."""
    terms = (instruction.memory_base, instruction.memory_index)
    return [RegisterExt.full_register(term) for term in terms]


def encode(rng, form, shape, address):
    """A random encoding, to lie at `address`. None if the form has none of this shape.

    The shapes: "registers"; "same" (one register twice); "memory"; "misaligned"; "edge" and
    "fault" (the operand ends at, or runs past, the end of its page); "read-only"; "wild" (not
    canonical); "lock"; "rex" (with idle bits in REX); and "prefix" (with a prefix or a VEX bit
    that should mean nothing, or make it invalid).
    """
    for _ in range(100):
        instruction, pointers, operand = _build(rng, form, shape, address)
        encoder = Encoder(64)
        extra = b""
        if shape == "prefix":
            if form.info.encoding == EncodingKind.VEX and rng.random() < 0.7:
                encoder.prevent_vex2 = True
                encoder.vex_wig, encoder.vex_lig = rng.getrandbits(1), rng.getrandbits(1)
            else:
                extra = bytes(rng.choices(_PREFIXES, k=rng.choice((1, 1, 2))))
        try:
            encoder.encode(instruction, address + len(extra))
        except ValueError:  # such as ah together with r8b
            continue
        code = extra + encoder.take_buffer()
        if shape == "rex":
            code = _with_idle_rex_bits(code, address)
        decoded = Decoder(64, code + INT3 * 4, ip=address).decode()
        invalid_on_purpose = decoded.is_invalid and shape in ("lock", "prefix", "same")
        is_intact = (decoded.code, decoded.len) == (form.code, len(code))
        if invalid_on_purpose or (is_intact and _pointers(decoded) == _pointers(instruction)):
            return Encoding(code, decoded, pointers, operand)
    return None
