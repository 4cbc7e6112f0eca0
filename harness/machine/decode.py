"""Instructions, decoded by capstone."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import capstone
from capstone import x86_const

from harness.machine.engine import REG_FS_BASE, REG_GS_BASE
from harness.machine.registers import MASK, PARTS

if TYPE_CHECKING:
    from harness.machine.cpu import Machine
    from harness.machine.memory import Memory

MAX_LENGTH = 15

_plain = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
_detailed = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
_detailed.detail = True

_SEGMENT_BASES = {"fs": REG_FS_BASE, "gs": REG_GS_BASE}
_STRING = re.compile(rb"[\x40-\x4f\x64-\x67\xf2\xf3]*[\xa4-\xa7\xaa-\xaf]")
_NOT_AVX = ("verr", "verw", "vmcall", "vmmcall")
# These take any address, or less than 16 bytes though capstone says otherwise.
_UNALIGNED = re.compile(r"movup[sd]|movdqu|lddqu|pcmp[ei]str[im]|(?!p).*s[sd]|cvtps2pd|cvtdq2pd")


class Address(NamedTuple):
    """A memory operand. Registers are indices into `Machine.registers`."""

    base: int | None
    scaled: int | None
    scale: int
    displacement: int  # absolute, where it was relative to rip
    segment: int | None
    mask: int


class Instruction:
    def __init__(self, address: int, code: bytes, mnemonic: str, operands: str) -> None:
        self.address = address
        self.code = code
        self.size = len(code)
        self.end = address + len(code)
        self.text = f"{mnemonic} {operands}".strip()
        self.prefix, _, self.mnemonic = mnemonic.rpartition(" ")
        self.operands = operands.split(", ") if operands else []

    @cached_property
    def _detail(self) -> Any:
        return next(_detailed.disasm(self.code, self.address))

    @property
    def is_avx(self) -> bool:
        return self.mnemonic.startswith("v") and self.mnemonic not in _NOT_AVX

    @property
    def needs_alignment(self) -> bool:
        if not any(operand.startswith("xmmword") for operand in self.operands):
            return False
        if any(operand.startswith("mm") for operand in self.operands):
            return self.mnemonic.endswith("pd2pi")
        return not _UNALIGNED.fullmatch(self.mnemonic)

    @property
    def is_branch(self) -> bool:
        """Whether it is a conditional jump."""
        return self.mnemonic.startswith(("j", "loop")) and self.mnemonic != "jmp"

    @property
    def is_string(self) -> bool:
        return bool(_STRING.fullmatch(self.code))

    @cached_property
    def repeats(self) -> bool:
        return self.prefix.startswith("rep") and self.is_string

    @cached_property
    def target(self) -> int | None:
        """Where a direct jump or call goes."""
        if self.mnemonic.startswith(("j", "loop", "call")) and self.operands[0][0].isdigit():
            return int(self.operands[0], 0)
        return None

    @cached_property
    def addresses(self) -> list[Address]:
        """The memory operands, as written. The stack of a push or a call is not among them."""
        if "[" not in self.text:
            return []
        detail, found = self._detail, []
        for operand in detail.operands:
            if operand.type == x86_const.X86_OP_MEM:
                memory = operand.mem
                base, index, segment = (
                    detail.reg_name(register, "")
                    for register in (memory.base, memory.index, memory.segment)
                )
                found.append(
                    Address(
                        PARTS[base][0] if base in PARTS else None,
                        PARTS[index][0] if index in PARTS else None,
                        memory.scale,
                        memory.disp + (self.end if base == "rip" else 0),
                        _SEGMENT_BASES.get(segment),
                        MASK if detail.addr_size == 8 else 0xFFFF_FFFF,
                    )
                )
        return found

    def operand_address(self, machine: Machine, which: int = 0) -> int:
        base, index, scale, address, segment, mask = self.addresses[which]
        if base is not None:
            address += machine.registers[base]
        if index is not None:
            address += machine.registers[index] * scale
        return (address & mask) + (machine.engine.get(segment) if segment else 0) & MASK

    @cached_property
    def read(self) -> frozenset[int]:
        """The general registers whose values it uses."""
        if self.mnemonic in ("xor", "sub", "sbb") and self.operands[0] == self.operands[1]:
            return frozenset()
        names = (self._detail.reg_name(register) for register in self._detail.regs_access()[0])
        return frozenset(PARTS[name][0] for name in names if name in PARTS)

    @cached_property
    def written(self) -> frozenset[int]:
        """The general registers that it may change."""
        names = (self._detail.reg_name(register) for register in self._detail.regs_access()[1])
        extra = ("rax", "rcx", "r11") if self.mnemonic in ("syscall", "int") else ()
        return frozenset(PARTS[name][0] for name in (*names, *extra) if name in PARTS)


def decode_all(address: int, code: bytes) -> Iterator[Instruction]:
    """Up to the end of the bytes, or the first that are no instruction."""
    for at, size, mnemonic, operands in _plain.disasm_lite(code, address):
        yield Instruction(at, code[at - address : at - address + size], mnemonic, operands)


@lru_cache(maxsize=1 << 16)
def decode_block(address: int, code: bytes, size: int) -> tuple[Instruction, ...]:
    """The instructions that begin in the first `size` bytes."""
    return tuple(found for found in decode_all(address, code) if found.address < address + size)


def decode(memory: Memory, address: int) -> Instruction | None:
    found = decode_block(address, memory.peek(address, MAX_LENGTH), 1)
    return found[0] if found else None
