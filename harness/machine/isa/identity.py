"""What the CPU says about itself: CPUID and XGETBV."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from harness.machine.faults import GENERAL_PROTECTION, GuestFault
from harness.machine.registers import RAX, RBX, RCX, RDX

if TYPE_CHECKING:
    from harness.machine.instruction import Instruction
    from harness.machine.isa.interfaces import Processor

Answer = tuple[int, ...]  # eax, ebx, ecx and edx
#: By leaf, or by leaf and subleaf.
Leaves = dict[int | tuple[int, int], Answer]

_EXTENDED = 0x8000_0000
_LOW_HALF = 0xFFFF_FFFF
_NOTHING = (0, 0, 0, 0)
_X87_SSE_AVX = 7
_XSAVE_SIZE = 832


def _bits(**features: int) -> int:
    """A word with these bits set. The keywords only say what each bit means."""
    return sum(1 << position for position in features.values())


def _vendor(highest_leaf: int, name: bytes) -> Answer:
    ebx, edx, ecx = struct.unpack("<3I", name)
    return highest_leaf, ebx, ecx, edx


def _brand(name: bytes) -> Leaves:
    return dict(enumerate(struct.iter_unpack("<4I", name.ljust(48, b"\0")), _EXTENDED + 2))


# fmt: off
_COMMON_EDX = _bits(fpu=0, de=2, pse=3, tsc=4, msr=5, pae=6, mce=7, cx8=8, apic=9, mtrr=12, pge=13,
                    mca=14, cmov=15, pat=16, pse36=17, mmx=23, fxsr=24)
_LEAF_1_EDX = _COMMON_EDX | _bits(clflush=19, sse=25, sse2=26)
_LEAF_1_ECX = _bits(sse3=0, pclmulqdq=1, ssse3=9, fma=12, cx16=13, sse4_1=19, sse4_2=20, movbe=22,
                    popcnt=23, aes=25, xsave=26, osxsave=27, avx=28, f16c=29, rdrand=30,
                    hypervisor=31)
_LEAF_7_EBX = _bits(fsgsbase=0, bmi1=3, avx2=5, bmi2=8, rdseed=18, adx=19, sha=29)
_EXTENDED_ECX = _bits(lahf=0, lzcnt=5, prefetchw=8)
_EXTENDED_EDX = _COMMON_EDX | _bits(syscall=11, nx=20, rdtscp=27, long_mode=29)
# fmt: on

#: AMD's family 0x15, model 0x60: Excavator, which also runs a 256-bit instruction as two halves.
#: glibc knows that, and chooses its SSE2 string functions, which are quicker here too.
_SIGNATURE = 0x0066_0F01

_XSAVE_LEAVES: Leaves = {
    (0xD, 0): (_X87_SSE_AVX, _XSAVE_SIZE, _XSAVE_SIZE, 0),
    (0xD, 1): (_bits(xsaveopt=0), 0, 0, 0),
    (0xD, 2): (256, 576, 0, 0),  # the size and offset of the upper halves of ymm
}
_CACHE_AND_ADDRESS_LEAVES: Leaves = {
    _EXTENDED + 5: (0x01FF_01FF, 0x01FF_01FF, 0x4002_0140, 0x4002_0140),  # two L1 of 64 KiB
    _EXTENDED + 6: (0, 0x4200_4200, 0x0200_8140, 0),  # an L2 of 512 KiB
    _EXTENDED + 8: (0x3028, 0, 0, 0),  # 48 bits of virtual address, 40 of physical
}
_LEAVES: Leaves = {
    0: _vendor(0xD, b"AuthenticAMD"),
    1: (_SIGNATURE, 0x800, _LEAF_1_ECX, _LEAF_1_EDX),  # ebx: cache lines of 64 bytes
    (7, 0): (0, _LEAF_7_EBX, 0, 0),
    _EXTENDED: _vendor(_EXTENDED + 8, b"AuthenticAMD"),
    _EXTENDED + 1: (_SIGNATURE, 0, _EXTENDED_ECX, _EXTENDED_EDX),
    **_brand(b"BAREMETAL harness x86-64-v3"),
    **_XSAVE_LEAVES,
    **_CACHE_AND_ADDRESS_LEAVES,
}

#: The answers with which recordings of format 1 were made: Unicorn's own, as a Haswell.
_RELEASED_LEAVES: Leaves = {
    0: _vendor(0xD, b"GenuineIntel"),
    1: (0x306C4, 0x800, 0xCED8_2203, 0x078B_FBFD),
    2: (1, 0, 0, 0x2C_307D),
    (4, 0): (0x121, 0x1C0_003F, 0x3F, 1),
    (4, 1): (0x122, 0x1C0_003F, 0x3F, 1),
    (4, 2): (0x143, 0x3C0_003F, 0xFFF, 1),
    5: (0, 0, 3, 0),
    6: (4, 0, 0, 0),
    (7, 0): (0, 0x389, 0, 0),
    _EXTENDED: _vendor(_EXTENDED + 8, b"GenuineIntel"),
    _EXTENDED + 1: (0x306C4, 0, 0x21, 0x2810_0800),
    **_brand(b"Intel Core Processor (Haswell)"),
    **_XSAVE_LEAVES,
    (0xD, 0): (_X87_SSE_AVX, 576, _XSAVE_SIZE, 0),
    **_CACHE_AND_ADDRESS_LEAVES,
}
_RELEASED_RANGES = (range(0xE), range(0x4000_0000, 0x4000_0002), range(_EXTENDED, _EXTENDED + 9))


def _answer(machine: Processor, leaves: Leaves, leaf: int) -> None:
    registers = machine.registers
    answer = leaves.get(leaf) or leaves.get((leaf, registers[RCX] & _LOW_HALF), _NOTHING)
    registers[RAX], registers[RBX], registers[RCX], registers[RDX] = answer


def cpuid(machine: Processor, _instruction: Instruction) -> None:
    _answer(machine, _LEAVES, machine.registers[RAX] & _LOW_HALF)


def released_cpuid(machine: Processor, _instruction: Instruction) -> None:
    """CPUID for a recording of format 1. As on Intel's CPUs, a leaf that does not exist gives the
    highest basic one."""
    leaf = machine.registers[RAX] & _LOW_HALF
    exists = any(leaf in known for known in _RELEASED_RANGES)
    _answer(machine, _RELEASED_LEAVES, leaf if exists else 0xD)


def xgetbv(machine: Processor, _instruction: Instruction) -> None:
    registers = machine.registers
    if registers[RCX] & _LOW_HALF:
        raise GuestFault(GENERAL_PROTECTION)
    registers[RAX], registers[RDX] = _X87_SSE_AVX, 0
