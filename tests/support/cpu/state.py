"""Cases and outcomes, and where they lie in memory."""

import struct
from typing import NamedTuple

from iced_x86 import Decoder, Instruction

PAGE = 4096
CODE, CODE_SIZE = 0x1000_0000, 0x0800_0000
DATA = 0x2345_6000  # one page, with nothing mapped on either side
READ_ONLY = 0x2345_9000  # one page of zeros
FS_BASE, GS_BASE = 0x1230, 0x4568
CODE_LIMIT = 512
INT3 = b"\xcc"

REGISTERS = struct.Struct("<18Q")  # rax to r15 in the CPU's order, rflags, rip
RFLAGS, RIP = 16, 17
# Offsets in the image that `fxsave` writes, of which a state holds the part that is in use.
FCW, FSW, FTW, MXCSR, ST0, XMM0, FPU_SIZE = 0, 2, 4, 24, 32, 160, 416


class State(NamedTuple):
    """All that a case starts from, and all that is compared at its end."""

    registers: tuple[int, ...]
    fpu: bytes  # the x87 and SSE registers, as `fxsave` lays them out
    upper: bytes  # the upper halves of ymm0 to ymm15
    page: bytes  # the memory at DATA

    def ymm(self, number):
        at = 16 * number
        return self.fpu[XMM0 + at : XMM0 + at + 16] + self.upper[at : at + 16]

    def st(self, number):
        return self.fpu[ST0 + 16 * number :][:10]

    def field(self, offset, size=2):
        return int.from_bytes(self.fpu[offset : offset + size], "little")

    def with_fpu(self, offset, data):
        return self._replace(fpu=self.fpu[:offset] + data + self.fpu[offset + len(data) :])

    def with_register(self, index, value):
        registers = self.registers
        return self._replace(registers=(*registers[:index], value, *registers[index + 1 :]))

    def with_memory(self, address, data):
        """Bytes that fall outside the page are dropped."""
        at = address - DATA
        if not 0 <= at < PAGE:
            return self
        return self._replace(page=(self.page[:at] + data + self.page[at + len(data) :])[:PAGE])


class Case(NamedTuple):
    form: str
    code: bytes  # it lies at the state's rip, and ends with int3
    instruction: Instruction  # the first in `code`
    operand: int | None  # the address of its memory operand
    state: State

    @property
    def text(self):
        code = self.code.rstrip(INT3)
        decoder = Decoder(64, self.code, ip=self.state.registers[RIP])
        end = self.state.registers[RIP] + len(code)
        lines = [f"{instruction:n}" for instruction in decoder if instruction.ip < end]
        return f"{' | '.join(lines)}  ({code.hex()})"


class Outcome(NamedTuple):
    vector: int  # of the exception that ended the case
    address: int  # of a page fault
    state: State
