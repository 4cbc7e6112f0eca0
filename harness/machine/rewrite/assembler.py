"""A small assembler for the code that is added to copies, so that no NASM is needed to run.

It takes NASM's syntax for one instruction a line, with `;` comments, `.labels:` and `db`. A
number is an integer, or sums and products of them. A memory operand needs its size unless the
other operands settle it. x87 instructions name their registers as Intel's manual does
(`fxch st0, st1`). iced-x86 does the encoding.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from functools import cache, lru_cache
from math import prod
from typing import Any, NamedTuple

from harness.machine import iced
from harness.machine.operands import (
    GENERAL,
    SIZE_WORDS,
    Immediate,
    MemoryOperand,
    Operand,
    Register,
    register,
    to_iced,
)
from harness.machine.registers import MASK, signed

#: In the order of their encoding.
CONDITIONS = (
    *("o", "no", "b", "ae", "e", "ne", "be", "a"),
    *("s", "ns", "p", "np", "l", "ge", "le", "g"),
)
_OTHER_SPELLINGS = {"z": "e", "nz": "ne", "c": "b", "nc": "ae", "na": "be", "nb": "ae", "nl": "ge"}
_CONDITIONAL = re.compile(r"(j|set|cmov)(.+)")
_SHORT_JUMPS = {"jrcxz": b"\xe3", "jecxz": b"\x67\xe3", "loop": b"\xe2"}
_SIZES = {word: size for size, word in SIZE_WORDS.items()}
_TERMS = re.compile(r"([+-]?)([^+-]+)")
#: For each kind of immediate in iced's tables: the kind of its operand, and the values that fit.
_IMMEDIATES = {
    "IMM8": ("IMMEDIATE8", range(-0x80, 0x100)),
    "IMM8SEX16": ("IMMEDIATE8TO16", range(-0x80, 0x80)),
    "IMM8SEX32": ("IMMEDIATE8TO32", range(-0x80, 0x80)),
    "IMM8SEX64": ("IMMEDIATE8TO64", range(-0x80, 0x80)),
    "IMM16": ("IMMEDIATE16", range(-0x8000, 0x1_0000)),
    "IMM32": ("IMMEDIATE32", range(-(1 << 31), 1 << 32)),
    "IMM32SEX64": ("IMMEDIATE32TO64", range(-(1 << 31), 1 << 31)),
    "IMM64": ("IMMEDIATE64", range(-(1 << 63), 1 << 63)),
}
#: All the numbers from one of these up to the next fit the same kinds of immediate.
_IMMEDIATE_EDGES = (-(1 << 31), -0x8000, -0x80, 0x80, 0x100, 0x1_0000, 1 << 31, 1 << 32)


class Reference(NamedTuple):
    """A jump whose last bytes must be set to the distance to a label."""

    end: int
    size: int
    label: str


class Piece(NamedTuple):
    """Assembled text."""

    code: bytes
    labels: dict[str, int]
    unresolved: list[Reference]  # to labels that the text does not define
    entries: frozenset[int]  # the labels, and the places after jumps


@lru_cache(maxsize=1 << 14)
def assemble(text: str) -> Piece:
    """Assemble lines of text. Raises ValueError for one that cannot be encoded."""
    code, labels, references = bytearray(), {}, []
    for line in text.splitlines():
        line = line.partition(";")[0].strip()
        if line.startswith("."):
            label, _, line = line.partition(":")
            labels[label] = len(code)
            line = line.strip()
        if not line:
            continue
        mnemonic, _, rest = line.partition(" ")
        rest = rest.strip()
        if rest.startswith("."):
            opcode, size = jump_opcode(mnemonic)
            code += opcode + bytes(size)
            references.append(Reference(len(code), size, rest))
        else:
            code += _assemble_line(mnemonic, rest)
    for reference in references:
        if reference.label in labels:
            resolve(code, reference, labels[reference.label])
    unresolved = [each for each in references if each.label not in labels]
    entries = frozenset((*labels.values(), *(each.end for each in references)))
    return Piece(bytes(code), labels, unresolved, entries)


def resolve(code: bytearray, reference: Reference, target: int) -> None:
    """Make a jump in `code` go to the offset `target`."""
    end, size, _ = reference
    code[end - size : end] = (target - end).to_bytes(size, "little", signed=True)


@cache
def jump_opcode(mnemonic: str) -> tuple[bytes, int]:
    """A jump's bytes up to its displacement, and the size of that."""
    if mnemonic in _SHORT_JUMPS:
        return _SHORT_JUMPS[mnemonic], 1
    if mnemonic == "jmp":
        return b"\xe9", 4
    return bytes((0x0F, 0x80 + CONDITIONS.index(_respelled(mnemonic)[1:]))), 4


def _respelled(mnemonic: str) -> str:
    """iced's spelling of a mnemonic: `je` for `jz`."""
    match = _CONDITIONAL.fullmatch(mnemonic)
    return match[1] + _OTHER_SPELLINGS.get(match[2], match[2]) if match else mnemonic


@lru_cache(maxsize=1 << 15)
def _assemble_line(mnemonic: str, rest: str) -> bytes:
    texts = rest.split(",") if rest else []
    if mnemonic == "db":
        return bytes(int(text, 0) for text in texts)
    try:
        return encode(mnemonic, *map(_parse_operand, texts))
    except (ValueError, KeyError) as error:
        raise ValueError(f"cannot assemble `{mnemonic} {rest}`: {error}") from None


@lru_cache(maxsize=1 << 14)
def _parse_operand(text: str) -> Operand:
    size, bracket, inside = text.strip().partition("[")
    if not bracket and to_iced(size):
        return register(size)
    segment, _, expression = (inside.rstrip("]") if bracket else size).rpartition(":")
    base, scaled, scale, number = None, None, 1, 0
    for sign, term in _TERMS.findall(expression.replace(" ", "").replace("+-", "-")):
        first, *factors = term.split("*")
        if first[0].isdigit():
            number += int(sign + first, 0) * prod(int(factor, 0) for factor in factors)
        elif not to_iced(first) or sign == "-":
            raise ValueError(f"{sign}{first} is neither a register nor a number")
        elif factors or base:
            scaled, scale = register(first), int(factors[0]) if factors else 1
        else:
            base = register(first)
    if not bracket:
        return Immediate(number & MASK, 8)
    size_in_bytes = _SIZES[size.strip()] if size else 0
    return MemoryOperand(base, scaled, scale, signed(number), segment, size_in_bytes)


def encode(mnemonic: str, *operands: Operand) -> bytes:
    """One instruction, from typed operands."""
    code, kinds = _choose_form(mnemonic, tuple(map(_shape, operands)))
    raw = iced.Instruction()
    raw.code = code
    for index, operand in enumerate(operands):
        raw.set_op_kind(index, kinds[index])
        if isinstance(operand, Register):
            raw.set_op_register(index, to_iced(operand.name))
        elif isinstance(operand, Immediate):
            raw.set_immediate_u64(index, operand.value)
        else:
            set_memory(raw, operand)
    encoder = iced.Encoder(64)
    encoder.encode(raw, 0)
    return bytes(encoder.take_buffer())


def set_memory(raw: Any, operand: MemoryOperand) -> None:
    """Set the memory operand of one of iced's instructions."""
    base, scaled, scale, displacement, segment, _ = operand
    term = base or scaled
    is_narrow = term is not None and term.size == 4
    raw.memory_base = to_iced(base.name) if base else 0
    raw.memory_index = to_iced(scaled.name) if scaled else 0
    raw.memory_index_scale = scale
    raw.memory_displacement = displacement & (0xFFFF_FFFF if is_narrow else MASK)
    raw.segment_prefix = to_iced(segment) if segment else 0
    if base:
        raw.memory_displ_size = 1 if displacement else 0  # With 1, iced chooses the shortest.
    else:  # iced wants the size of an address. It encodes 32 bits in either case.
        raw.memory_displ_size = 4 if is_narrow else 8


def _shape(operand: Operand) -> Register | tuple[str, int]:
    """All of an operand that the choice of a form depends on."""
    if isinstance(operand, Register):
        # Some forms take only one register, as shifts take cl. It is always one of the first three.
        is_special = operand.kind != "vector" and operand.number <= 2
        return operand if is_special else (_register_class(operand), 0)
    if isinstance(operand, MemoryOperand):
        return "MEM", operand.size
    value = signed(operand.value)
    return "IMM", max((edge for edge in _IMMEDIATE_EDGES if edge <= value), default=-(1 << 63))


@cache
def _register_class(operand: Register) -> str:
    if operand.kind == GENERAL:
        return f"R{8 * operand.size}"
    stem = operand.name.rstrip("0123456789").upper()
    return "STI" if stem == "ST" else stem


@cache
def _form_names() -> list[str]:
    return sorted(vars(iced.Code))


@cache
def _forms(mnemonic: str) -> list[Any]:
    """iced's description of each form of an instruction, in the order of its table."""
    stem, names, forms = _respelled(mnemonic).upper(), _form_names(), []
    number = getattr(iced.Mnemonic, stem, None)
    for prefix in (stem, f"VEX_{stem}"):
        first, stop = bisect_left(names, prefix), bisect_left(names, prefix + "~")
        for name in names[first:stop]:  # those that begin with the prefix
            form = iced.OpCodeInfo(getattr(iced.Code, name))
            if form.mnemonic == number and form.mode64:
                forms.append(form)
    return sorted(forms, key=lambda form: form.code)


@cache
def _choose_form(mnemonic: str, shapes: tuple[Any, ...]) -> tuple[Any, list[Any]]:
    """iced's Code for an instruction with operands of these shapes, and the OpKind of each."""
    fitting = []
    for form in _forms(mnemonic):
        if form.op_count == len(shapes):
            wanted = [iced.names("OpCodeOperandKind")[kind] for kind in form.op_kinds()]
            size = iced.MemorySizeExt.size(form.memory_size)
            kinds = [_fit(shape, kind, size) for shape, kind in zip(shapes, wanted, strict=True)]
            if all(kinds):
                fitting.append((form, size, kinds))
    if not fitting:
        raise ValueError("no form takes these operands")
    if ("MEM", 0) in shapes and len({size for _, size, _ in fitting}) > 1:
        raise ValueError("the memory operand needs a size")
    # Of `push 1` and its like, take the form that is usual in 64-bit code.
    usual = [(form, size, kinds) for form, size, kinds in fitting if form.operand_size != 16]
    form, _, kinds = (usual or fitting)[0]
    return form.code, [getattr(iced.OpKind, kind) for kind in kinds]


def _fit(shape: Any, wanted: str, memory_size: int) -> str:
    """The name of iced's OpKind if an operand of this shape fits, or else ""."""
    if isinstance(shape, Register):
        if wanted == shape.name.upper():
            return "REGISTER"
        shape = _register_class(shape), 0
    kind, detail = shape
    if kind == "IMM":
        name, values = _IMMEDIATES.get(wanted, ("", ()))
        return name if detail in values else ""
    if kind == "MEM":
        takes_memory = wanted == "MEM" or wanted.endswith("_OR_MEM")
        return "MEMORY" if takes_memory and (detail in (0, memory_size) or not memory_size) else ""
    return "REGISTER" if wanted.startswith(f"{kind}_") else ""
